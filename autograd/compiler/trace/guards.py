"""Guard: note each number that leaves the graph, so that machine code can check that it recurs."""

from __future__ import annotations

import contextlib
import itertools
import math
import operator
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ... import engine
from ...arrays.scalars import is_condition
from ...engine import Value, topological_sort
from ...numerics.operation import Scalar
from ...operations import divide
from ...rules.choices import maximum, minimum, where
from ...rules.probabilities import largest
from ...rules.rounding import floor
from ...transforms.derivatives import ancestors, argument
from ...transforms.nodes import now
from ...value import mode
from ...value.errors import OUR_FOLDER, NotCompilable, is_installed, users_line
from .forms import Form
from .reach import Reach

COMPARISONS = {"<", "<=", ">", ">=", "=="}
ROUNDINGS = {"floor", "ceil", "trunc", "rint"}
_OPERATORS = {"add", "subtract", "multiply", "negate", "absolute", "power", "remainder"}
_KEEP_WHOLE = _OPERATORS | {"floor_divide", "identity", "minimum", "maximum", "where", "sum", "dot"}
EXACT = 2.0**53 - 1  # a float holds every integer up to here


class Guard(NamedTuple):
    condition: Value
    expected: bool
    number: str = ""  # what the condition compares with, if it pins a number down

    @property
    def decision(self) -> tuple[bool, str]:
        return self.expected, self.number


class Recorder:
    """The `mode.Trace` of one run."""

    def __init__(self, reach: Reach) -> None:
        self.reach, self.first_node = reach, now()
        self.must_be_finite: list[Any] = []
        self.follows: dict[int, Value] = {}
        self.refusal: NotCompilable | None = None
        self.guards: list[Guard] = []
        self.last_branch = ""  # these two are places in the user's code, for messages
        self.reads_number = ""  # where it took a number that is unlikely to come again
        self.dtypes = set(reach.dtypes)
        self._operands = 0
        # Nodes that stand for integers, and for NumPy's scalars. A bool is always a comparison.
        self._integers: set[int] = set()
        self._numpys: set[int] = set()

    def argument(self, number: Any) -> Value:
        """The leaf that stands for a plain number."""
        leaf = argument(float(number))
        if type(number) is not float:
            if isinstance(number, np.generic):
                self.dtypes.add(number.dtype)
                self._numpys.add(leaf.order)
            if type(number) is int or isinstance(number, np.integer):
                self._integers.add(leaf.order)
        return leaf

    def stand_in(self, number: Any, leaf: Value) -> Any:
        """What the function is given. Nothing can pass for True in `flag is True`: so, a guard."""
        if type(number) is bool and leaf == number:
            return number
        return leaf > 0 if type(number) is np.bool_ else leaf

    def refuse_stores_that_may_round(self, arguments: Form) -> None:
        """An array of integers cuts short what is stored in it. One of Values cannot know to."""
        for leaf in arguments.leaves() if self.reach.stores_items else ():
            kind = leaf.kind if leaf.dtype is None else leaf.dtype
            may_be_array = leaf.kind is np.ndarray or self.reach.may_name("array", "asarray")
            if may_be_array and np.dtype(kind).kind in "iub":
                mode.refuse(
                    f"store items {self.reach.stores_items} in what may be an array of integers",
                    "Pass floats, or build the array in one go.",
                )

    def is_integer(self, x: Any) -> bool:
        return (
            x.order in self._integers if isinstance(x, Value) else isinstance(x, (int, np.integer))
        )

    def note_integer(self, node: Value) -> None:
        self._integers.add(node.order)

    def notes(self) -> tuple[int, ...]:
        """Changes whenever anything is noted."""
        return len(self.guards), len(self.follows), len(self.must_be_finite)

    def count_operands(self, n: int) -> None:
        self._operands += n
        mode.check_size(self._operands // 4)  # four take as much memory as a node

    def on_value_read(self, node: Any, how: str) -> None:
        if how == "bool":
            self.guards.append(Guard(node, node.peek() != 0))
            self.last_branch = self.last_branch if len(self.guards) > 99 else users_line()
        elif how not in ("data", "index", "text"):
            mode.refuse(
                "set a Value's number, or use .grad or backward()",
                "Use ag.grad or ag.gradients, and return what you need.",
            )
        elif how != "text" or not self._is_printing():
            self._pin(node, how)

    def _pin(self, node: Value, how: str) -> None:
        number = node.peek()
        if how == "index" and not number.is_integer():
            mode.refuse("turn a traced number into a float", "Write ag.exp(x) for math.exp(x).")
        is_whole = is_condition(node) or _name(node) in ROUNDINGS or bool(self._integers)
        is_whole = is_whole or (how == "index" and node.op is not None)
        if not (is_whole and number.is_integer()):
            self.reads_number = self.reads_number or users_line() or " "
        same: Any = node + 0.0 == node if number != number else +node == number
        if (
            number == 0 and _name(node) not in ROUNDINGS
        ):  # -0 is another number, to `math.atan2` or in print
            same = minimum(same, divide(1.0, node) == divide(1.0, number))
        self.guards.append(Guard(same, number == number, repr(number)))
        self.last_branch = self.last_branch if len(self.guards) > 99 else users_line()

    def _is_printing(self) -> bool:
        frame = _caller()
        return (frame.f_code, frame.f_lineno) in self.reach.printing

    # `&`, `|`, `^`, `~`, `<<` and `>>`. The plain run has shown that the operands have them.

    def bitwise(self, symbol: str, x: Any, y: Any = None) -> Any:
        if symbol == "~":
            return self._invert(x)
        if symbol in "<<>>":
            return x * 2 ** _index(y) if symbol == "<<" else x // 2 ** _index(y)
        if is_condition(x) and is_condition(y):
            return x != y if symbol == "^" else (minimum if symbol == "&" else maximum)(x, y) > 0
        x, y = (x, y) if isinstance(x, Value) else (y, x)
        both = _masked(x, 1) * y if is_condition(y) else _masked(x, _index(y))
        return both if symbol == "&" else x + y - both * (1 if symbol == "|" else 2)

    def _invert(self, x: Value) -> Any:
        """`~` is "not" for NumPy's bools, but -1 - x for Python's."""
        if not (is_condition(x) and self.dtypes):
            return -1 - x
        is_array = sys._getframe(3).f_code.co_filename.startswith(OUR_FOLDER)
        if not is_array and not all(
            node.order in self._numpys
            or _name(node) in _OPERATORS | COMPARISONS | {"divide", "minimum", "maximum"}
            for node in topological_sort(x)
        ):
            bool(x)  # it may be either, so have each outcome compared with a plain run
        return x == 0

    def guard_arithmetic(
        self, results: Sequence[Scalar], ints: list[Scalar], ops: set[str]
    ) -> None:
        """Where bools and integers would not behave as floats do, leave the call to Python.

        `ints` are the results that must be integers. `ops` are the operations in the graph.
        """
        if not (self._integers or ints or ops & ROUNDINGS or (self.dtypes and ops & COMPARISONS)):
            return
        roots = [*results, *self.follows.values(), *[guard.condition for guard in self.guards]]
        integers = [x for x in ints if isinstance(x, Value)]
        for node in ancestors([x for x in roots if isinstance(x, Value)], self.first_node):
            name = _name(node)
            if (
                name == "add"
                and self.dtypes
                and len(node.parents) == 2
                and all(map(is_condition, node.parents))
            ):
                bool(minimum(*node.operands))  # True + True is 2 in Python, and True in NumPy
            elif name in ROUNDINGS:
                self._integers.add(node.order)
            elif node.order in self._integers or self._stays_whole(node):
                self._integers.add(node.order)
                integers.append(node)
        for result in ints:
            is_whole = floor(result) == result  # 2 ** n is an int only for some n
            if isinstance(result, Value) and self.is_integer(result) and math.isnan(result.peek()):
                # It comes from a scan, and has no number yet to branch on.
                self.must_be_finite.append(where(is_whole, 0.0, math.nan))
            else:
                bool(is_whole)
        if integers:
            limits = [np.iinfo(dtype) for dtype in self.dtypes if dtype.kind in "iu"]
            high = min([EXACT, *[limit.max for limit in limits]])
            sizes = [abs(node) for node in integers]
            if any(limit.min == 0 for limit in limits):
                sizes += [high - node for node in integers]
            self.must_be_finite.append(where(largest(*sizes) <= high, 0.0, math.nan))

    def _stays_whole(self, node: Value) -> bool:
        if not self._integers or _name(node) not in _KEEP_WHOLE:
            return False
        found = False
        for parent, number in zip(*node.sources()):
            if parent is not None and parent.order in self._integers:
                found = True
            elif not (number.is_integer() if parent is None else is_condition(parent)):
                return False
        return found


def _name(node: Value) -> str:
    return node.op.name if node.op else ""


def _index(n: Any) -> int:
    return int(n) if isinstance(n, np.bool_) else operator.index(n)


def _masked(n: Any, mask: int) -> Any:
    """n & mask, as arithmetic."""
    if mask < 0:
        return n - _masked(n, ~mask)
    if mask & (mask + 1) == 0:
        return n % (mask + 1)
    return sum(n // 2**bit % 2 * 2**bit for bit in range(mask.bit_length()) if mask >> bit & 1)


def _caller() -> Any:
    """The innermost frame that is not a library's."""
    frame: Any = sys._getframe()
    while frame.f_back and is_installed(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


class _PastTheLimit:
    """The clock once a trace has used up its nodes. Other threads still get their numbers."""

    def __init__(self, clock: Iterator[int]) -> None:
        self.clock, self.thread = clock, threading.get_ident()

    def __iter__(self) -> Iterator[int]:
        return self

    def __next__(self) -> int:
        if threading.get_ident() == self.thread:
            mode.check_size(mode.MAX_TRACED_NODES + 1)
        return next(self.clock)


@contextlib.contextmanager
def node_limit() -> Iterator[None]:
    """Refuse a graph as it grows, at no cost to the engine."""
    with mode.one_trace_at_a_time:
        clock = engine.counter
        allowed = itertools.islice(clock, mode.MAX_TRACED_NODES)
        try:
            engine.counter = itertools.chain(allowed, _PastTheLimit(clock))
            yield
        finally:
            engine.counter = clock
