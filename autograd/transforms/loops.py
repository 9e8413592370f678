"""`scan`: a loop with a carried state, which compiled code runs as a real loop."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

from ..numerics.floats import count
from ..numerics.operation import is_sequence
from . import trees

StepFunction = Callable[[Any, Any], Any]


def scan(step: StepFunction, start: Any, xs: Any = None, length: int | None = None) -> Any:
    """Run `carry, y = step(carry, x)` for each x in `xs`, or `length` times with x as None.

    Gives the last carry and the ys, stacked along axis 0. `xs` is a list or an array, or a tuple
    or dict of those. Under `jit`, `vmap` and `fit` the step is traced once, however long the loop.
    """
    if not callable(step):
        raise TypeError(f"scan's first argument is the function of one step, not {step!r}")
    sequences: list[Any] = []
    loop = Loop(step, start, _arrange(xs, sequences), sequences, _length(sequences, length))
    return (runner.get() or Loop.run)(loop)


class Loop(NamedTuple):
    step: StepFunction
    start: Any
    x_from: Callable[[Sequence[Any]], Any]  # given an item of each sequence, one step's x
    sequences: list[Any]
    length: int

    def run(self, steps: int | None = None) -> tuple[Any, Any]:
        carry, ys = self.start, []
        for t in range(self.length if steps is None else steps):
            carry, y = self.take_step(carry, self.items(t))
            ys.append(y)
        return carry, stack(ys)

    def items(self, t: int) -> list[Any]:
        return [_item(sequence, t) for sequence in self.sequences]

    def take_step(self, carry: Any, items: Sequence[Any]) -> tuple[Any, Any]:
        result = self.step(carry, self.x_from(items))
        if not isinstance(result, (tuple, list)) or len(result) != 2:
            raise TypeError(
                "scan's step must return (carry, y); if there is no y, return carry, None"
            )
        return result[0], result[1]


# While it traces, the compiler puts its own way of running a loop here.
runner: ContextVar[Callable[[Loop], Any] | None] = ContextVar("runner", default=None)


def stack(ys: list[Any]) -> Any:
    """Numbers, lists and arrays become one array. Tuples and dicts are stacked item by item."""
    if not ys or all(y is None for y in ys):
        return None
    first = ys[0]
    try:
        if not isinstance(first, (tuple, dict)):
            import numpy

            array = numpy.array(ys)  # so that ints and bools stay what they are
            return array if array.dtype.kind in "iub" else trees.array_of(array)
        if any(type(y) is not type(first) or len(y) != len(first) for y in ys):
            raise ValueError
        return each_part(lambda *parts: stack(list(parts)), *ys)
    except (ValueError, TypeError, KeyError) as error:
        raise ValueError(
            "every step of a scan must give a y of one form, made of numbers"
        ) from error


def each_part(f: Callable[..., Any], first: Any, *others: Any) -> Any:
    """`f` of the matching items of some tuples or dicts, in a tuple or dict like the first."""
    if isinstance(first, dict):
        return {key: f(first[key], *[other[key] for other in others]) for key in first}
    return getattr(first, "_make", tuple)(map(f, first, *others))


def _arrange(xs: Any, sequences: list[Any]) -> Callable[[Sequence[Any]], Any]:
    """Add the sequences in `xs` to the list, and give the function that makes an x of items."""
    if xs is None:
        return lambda items: None
    if isinstance(xs, Mapping) or (isinstance(xs, tuple) and xs and all(map(is_sequence, xs))):
        makers = each_part(
            lambda x: _arrange(x, sequences), dict(xs) if isinstance(xs, Mapping) else xs
        )
        return lambda items: each_part(lambda make: make(items), makers)
    if not is_sequence(xs):
        raise TypeError(
            f"scan runs along a list or an array, not a {type(xs).__name__}; for a number of "
            "steps, write length=…"
        )
    place = len(sequences)
    sequences.append(xs.to_numpy() if hasattr(xs, "to_numpy") else xs)
    return lambda items: items[place]


def _item(sequence: Any, t: int) -> Any:
    """An array's number comes as Python's own, as it would from a list."""
    return sequence.item(t) if getattr(sequence, "ndim", 0) == 1 else sequence[t]


def _length(sequences: list[Any], length: int | None) -> int:
    lengths = set(map(len, sequences)) | (
        {count(length, "length", 0)} if length is not None else set()
    )
    if not lengths:
        raise ValueError("scan needs xs or a length")
    if len(lengths) > 1:
        raise ValueError(f"scan's xs and length must agree, but have the lengths {sorted(lengths)}")
    return lengths.pop()
