"""Guard: note each number that leaves the graph, so that machine code can check that it recurs."""

from __future__ import annotations

import contextlib
import itertools
import math
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ... import engine
from ...arrays.scalars import is_condition
from ...engine import Scalar, Value, topological_sort
from ...numerics.operation import OPERATIONS, Operation
from ...operations import add
from ...rules.choices import COMPARISONS, minimum, where
from ...rules.probabilities import largest
from ...rules.rounding import copysign, floor
from ...transforms.nodes import argument, now
from ...value import mode
from ...value.errors import NotCompilable, is_installed, users_line
from . import forms, safe
from .reach import Reach
from .reader import unvisited


def _operations(names: str) -> set[Operation]:
    return {OPERATIONS[name] for name in names.split()}


_ALWAYS_WHOLE = COMPARISONS | _operations("floor ceil trunc rint")
_OPERATORS = _operations("add subtract multiply negate absolute power remainder floor_divide")
_OPERATORS |= _operations("identity minimum maximum")
_KEEP_WHOLE = _OPERATORS | _operations("where sum dot")
_KEEP_NUMPYS_TYPE = _OPERATORS | COMPARISONS | _operations("divide")
_PASS_FLOATS = "Use floats, or build the array in one go."


class Guard(NamedTuple):
    condition: Value
    expected: bool
    number: str = ""  # what the condition compares with, if it pins a number down


class Recorder:
    """The `mode.Trace` of one run."""

    def __init__(self, reach: Reach) -> None:
        self.reach, self.first_node = reach, now()
        self.must_be_finite: list[Scalar] = []
        self.refusal: NotCompilable | None = None
        self.guards: list[Guard] = []
        self.last_branch = ""  # these two are places in the user's code, for messages
        self.reads_number = ""  # where it took a number that is unlikely to come again
        self.whole: dict[int, bool] = {}  # whether a node stands for an integer or a bool
        self._numpys: set[int] = set()  # the leaves that stand for NumPy's scalars
        self._operands = 0
        self._frozen: dict[int, tuple[object, object, str]] = {}

    def argument(self, number: float) -> Value:
        """The leaf that stands for a plain number."""
        leaf = argument(float(number))
        if isinstance(number, np.generic):
            self._numpys.add(leaf.order)
        if not isinstance(number, float):
            self.whole[leaf.order] = True
        return leaf

    def uses_numpy(self) -> bool:
        return bool(self._numpys) or self.reach.uses_numpy

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        token = mode.trace.set(self)
        try:
            with np.errstate(all="ignore"):
                yield
            while self._frozen:
                tree, contents, name = self._frozen.popitem()[1]
                if forms.contents(tree) != contents:
                    mode.refuse(f"change {name} in place", "Build a new one, as with np.where.")
        finally:
            mode.trace.reset(token)
            if self.refusal:
                raise self.refusal

    def forbid_change(self, tree: object, name: str) -> None:
        if id(tree) not in self._frozen:
            self._frozen[id(tree)] = tree, forms.contents(tree), name

    def count_operands(self, n: int) -> None:
        self._operands += n
        mode.check_size(self._operands // 4)  # four take as much memory as a node

    def on_numpy_call(self, operands: Iterable[object], options: Mapping[str, DTypeLike]) -> None:
        forms.check_dtype(np.dtype(options.get("dtype")))
        for thing in operands:
            if isinstance(thing, (list, tuple)):
                self.on_numpy_call(thing, options)
            elif isinstance(thing, (np.ndarray, np.generic)):
                forms.check_dtype(thing.dtype)
                first = np.asarray(thing).flat[0] if thing.size else None
                if isinstance(first, Value) and self.is_whole(first):
                    if options.keys() & {"casting", "constant_values"}:  # these store in it
                        mode.refuse("store that in an array of integers or bools", _PASS_FLOATS)
                    if not is_condition(first):
                        self._refuse_any_store()

    def on_store(self, array: Iterable[Scalar], items: Iterable[Scalar]) -> None:
        """An array of integers or bools rounds what it is given. One of Values cannot know to."""
        for has_type in self.is_whole, is_condition:
            if all(map(has_type, array)) and not all(map(has_type, items)):
                mode.refuse("store that in an array of integers or bools", _PASS_FLOATS)

    def _refuse_any_store(self) -> None:
        """The trace has integers, which may be in an array that `on_store` does not hear of."""
        reach = self.reach
        if reach.uses(*safe.STORES) and reach.uses(*safe.UNSEEN_ARRAYS) and self.uses_numpy():
            mode.refuse("store items in what may be an array of integers", _PASS_FLOATS)

    def on_value_read(self, node: Value, how: str) -> None:
        if how == "bool":
            self._guard(Guard(node, node.peek() != 0))
        elif how == "array":  # NumPy is putting it in an array, perhaps for the user's `np.array`
            if not is_installed(sys._getframe(3).f_code.co_filename) and self.is_whole(node):
                self._refuse_any_store()
        elif how == "~":
            self._require_numpys_bool(node)
        elif how not in ("data", "index", "text"):
            mode.refuse(
                "set a Value's number, or use .grad or backward()",
                "Use ag.grad or ag.gradients, and return what you need.",
            )
        elif how != "text" or not self._is_printing():
            self._pin(node, how)

    def _guard(self, guard: Guard) -> None:
        self.guards.append(guard)
        if len(self.guards) < 100:  # finding the line is slow
            self.last_branch = users_line()

    def _pin(self, node: Value, how: str) -> None:
        """Guard that the node has this very number."""
        number = node.peek()
        if how == "index" and not number.is_integer():
            mode.refuse("turn a traced number into a float", "Write ag.exp(x) for math.exp(x).")
        is_whole = self.is_whole(node) or (how == "index" and node.op is not None)
        if not (is_whole and number.is_integer()):
            self.reads_number = self.reads_number or users_line() or " "
        is_same: Value = +node == (node if math.isnan(number) else number)  # type: ignore[assignment]
        if number == 0 and not self.is_whole(node):  # -0 is another number, to `math.atan2` say
            is_same = minimum(is_same, copysign(1.0, node) == copysign(1.0, number))
        self._guard(Guard(is_same, not math.isnan(number), repr(number)))

    def _is_printing(self) -> bool:
        frame = sys._getframe()
        while frame.f_back and is_installed(frame.f_code.co_filename):
            frame = frame.f_back
        return (frame.f_code, frame.f_lineno) in self.reach.printing

    def _require_numpys_bool(self, condition: Value) -> None:
        """`~` is "not" for NumPy's bools, but -1 - x for Python's."""
        if self.reach.may_name("item", "tolist") or not all(
            node.order in self._numpys or node.op in _KEEP_NUMPYS_TYPE
            for node in topological_sort(condition)
        ):
            mode.refuse("tell whether ~ means `not` here", "Write `== 0` after the comparison.")

    def is_whole(self, x: Scalar) -> bool:
        """Whether a plain run may have an integer or a bool here."""
        if not isinstance(x, Value):
            return isinstance(x, (int, np.integer, np.bool_))
        if x.order not in self.whole:
            self._find_whole(unvisited([x], self.whole, self.first_node))
        return self.whole[x.order]

    def _find_whole(self, nodes: list[Value]) -> list[Value]:
        """Those of these sorted nodes that stand for integers or bools."""
        for node in nodes:
            op = node.op if node.order >= self.first_node else None
            terms = node.operands[1:] if op is where else node.operands
            is_whole = all(map(self.is_whole, terms)) if op in _KEEP_WHOLE else op in _ALWAYS_WHOLE
            self.whole.setdefault(node.order, is_whole)
        return [node for node in nodes if self.whole[node.order]]

    def check_integers(self, nodes: list[Value]) -> None:
        """Where sorted nodes would not behave as floats do, leave the call to Python."""
        integers = [node for node in self._find_whole(nodes) if not is_condition(node)]
        for node in integers if self.uses_numpy() else ():
            if node.op is add and all(map(is_condition, node.operands)):
                mode.refuse("tell whether True + True is 2 or True", "Write 1 * a + b, or a | b.")
        if integers:
            self._refuse_any_store()
            is_exact = largest(*map(abs, integers)) <= forms.EXACT
            self.must_be_finite.append(where(is_exact, 0.0, math.nan))

    def require_integer(self, result: Value) -> None:
        """The plain run gave an int here, but 2 ** n, for one, is an int only for some n."""
        is_integer = floor(result) == result
        if self.is_whole(result) and math.isnan(result.peek()):  # a scan's has no number yet
            self.must_be_finite.append(where(is_integer, 0.0, math.nan))
        else:
            bool(is_integer)


@contextlib.contextmanager
def node_limit() -> Iterator[None]:
    """Refuse a graph as it grows, at no cost to the engine."""

    def past_the_limit() -> int:
        if threading.get_ident() == thread:  # other threads still get their numbers
            mode.check_size(mode.MAX_TRACED_NODES + 1)
        return next(counter)

    with mode.one_trace_at_a_time:
        counter, thread = engine.counter, threading.get_ident()
        allowed = itertools.islice(counter, mode.MAX_TRACED_NODES)
        try:
            engine.counter = itertools.chain(allowed, iter(past_the_limit, None))
            yield
        finally:
            engine.counter = counter
