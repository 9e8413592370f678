"""Functions of many scalars, and users' own operations."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

from . import operations as ops
from .engine import Value, read, record
from .floats import as_float
from .operations import Function, Operation, Scalar

_OUT_OF_DOMAIN = "math domain error", "expected a "  # how `math` says NaN, by Python version


def sum(xs: Iterable[Scalar]) -> Scalar:
    """The sum of `xs`, as one node however many there are."""
    return _reduce("sum", as_list(xs, "sum"))


def mean(xs: Iterable[Scalar]) -> Scalar:
    """The arithmetic mean of `xs`."""
    xs = as_list(xs, "mean", allow_empty=False)
    return sum(xs) / len(xs)


def dot(xs: Iterable[Scalar], ys: Iterable[Scalar]) -> Scalar:
    """The sum of `x * y` over pairs, as one node however many there are."""
    xs, ys = as_list(xs, "dot"), as_list(ys, "dot")
    if len(xs) != len(ys):
        raise ValueError(f"dot needs two vectors of one length, not {len(xs)} and {len(ys)}")
    return _reduce("dot", xs + ys)


def logsumexp(xs: Iterable[Scalar]) -> Scalar:
    """log Σ exp(x), without overflow."""
    top, _, _, one, rest = _shift(as_list(xs, "logsumexp", allow_empty=False))
    return choose(abs(top) == math.inf, top, top + ops.log1p(rest + (one - 1.0)))


def softmax(xs: Iterable[Scalar]) -> list[Scalar]:
    """exp(x) / Σ exp(x) for each x, without overflow."""
    _, ones, others, one, rest = _shift(as_list(xs, "softmax", allow_empty=False))
    whole = rest + one
    return [choose(is_top, 1.0, other) / whole for is_top, other in zip(ones, others)]


def _shift(xs: list[Scalar]) -> tuple[Scalar, list[Scalar], list[Scalar], Scalar, Scalar]:
    """exp(x − max) for each x. A lone maximum's is exactly 1, and is kept apart from the rest:
    beside it their sum, and their slopes, would round away."""
    top = _reduce("largest", xs)
    wins = [ops.where(x >= top, 1.0, 0.0) for x in xs]
    one = ops.where(sum(wins) == 1, 1.0, 0.0)
    ones = [win * one for win in wins]
    others = [choose(is_top, 0.0, ops.exp(x - top)) for x, is_top in zip(xs, ones)]
    return top, ones, others, one, sum(others)


def choose(condition: Scalar, x: Scalar, y: Scalar) -> Scalar:
    """`where` for a rare case: unless it applies, or may, the graph shows no sign of it."""
    return ops.where(condition, x, y) if isinstance(condition, Value) or condition else y


def _reduce(name: str, xs: list[Scalar]) -> Scalar:
    op = ops.OPERATIONS[name]
    parents, values = read(op, xs)
    for parent in parents:
        if parent is not None:
            return record(op, parents, values)
    return op.evaluate(values)


def as_list(xs: Any, user: str, allow_empty: bool = True) -> list[Scalar]:
    """A list, tuple, iterator, array or series of scalars, as a list."""
    if type(xs) is not list:
        if getattr(xs, "ndim", 1) != 1:
            raise ValueError(f"{user} takes a flat sequence, not an array of shape {xs.shape}")
        if isinstance(xs, (str, bytes, dict, set)) or not hasattr(xs, "__iter__"):
            raise TypeError(f"{user} takes a sequence of numbers, not {type(xs).__name__}")
        xs = xs.tolist() if hasattr(xs, "tolist") else list(xs)
    if not (xs or allow_empty):
        raise ValueError(f"{user} needs at least one number")
    return xs  # type: ignore[no-any-return]


class Primitive(Operation):
    """A user's operation, held to the same numeric rules as ours."""

    def evaluate(self, values: Sequence[float]) -> Scalar:
        if len(values) != len(self.derivatives):
            raise TypeError(
                f"{self.name} has {len(self.derivatives)} derivative(s), one per argument, "
                f"but was given {len(values)} argument(s)"
            )
        return self._on_floats(self.forward, values)

    def slopes(self, operands: Sequence[Scalar], wanted: Sequence[object]) -> Sequence[Scalar]:
        if not all(type(operand) is float for operand in operands):
            try:
                return super().slopes(operands, wanted)
            except TypeError as error:
                raise self.not_traceable("derivative") from error
        pairs = zip(self.derivatives, wanted)
        return [0.0 if w is None else self._on_floats(d, operands) for d, w in pairs]

    def not_traceable(self, part: str) -> TypeError:
        return TypeError(
            f"the {part} of the primitive {self.name!r} works on plain numbers only. To compile "
            "it or differentiate it again, write it with arithmetic and autograd's functions: "
            "ag.exp for math.exp, ag.where for if."
        )

    def _on_floats(self, function: Function, values: Sequence[float]) -> float:
        try:
            result = function(*values)
        except ArithmeticError:
            result = 0j
        except ValueError as error:
            if not str(error).startswith(_OUT_OF_DOMAIN):
                raise
            return math.nan
        if isinstance(result, complex):  # Python's floats gave up; Values follow IEEE
            try:
                result = function(*map(Value, values))
            except TypeError:
                return math.nan
            result = result._data if isinstance(result, Value) else result
        if (number := as_float(result)) is None:
            raise TypeError(
                f"the primitive {self.name!r} must give one real number, not "
                f"{type(result).__name__}. Every Value that it uses must be an argument."
            )
        return number

    def __reduce__(self) -> tuple[Any, ...]:
        return Primitive, (self.name, self.symbol, self.forward, *self.derivatives)


def primitive(name: str, forward: Function, *derivatives: Function) -> Function:
    """Define an operation by its value and one derivative per argument.

    Each derivative takes the same arguments as `forward`:

    >>> cube = primitive("cube", lambda x: x**3, lambda x: 3 * x**2)
    """
    if not (isinstance(name, str) and name):
        raise TypeError("a primitive's first argument is its name")
    if not (derivatives and all(map(callable, (forward, *derivatives)))):
        raise TypeError(f"{name} needs a forward function and one derivative function per argument")
    return Primitive(name, name, forward, *derivatives)
