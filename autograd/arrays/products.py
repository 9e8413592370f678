"""Sums and products of matrices, with one node for each entry of the result."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..engine import Value
from ..functions import vectors
from ..numerics.operation import OPERATIONS, Scalar
from ..value import mode
from .scalars import boxed, each

_DOT = OPERATIONS["dot"]


def along(
    function: Callable[[list[Scalar]], Any], x: Any, axis: Any, keepdims: bool = False
) -> Any:
    """`function` of each list of scalars that runs along `axis`: one axis, several, or None."""
    x = boxed(x)
    axes = tuple(range(x.ndim)) if axis is None else tuple(np.atleast_1d(axis).tolist())
    kept = x.ndim - len(axes)
    moved = np.moveaxis(x, axes, range(kept, x.ndim))
    lanes = moved.reshape(math.prod(moved.shape[:kept]), math.prod(moved.shape[kept:])).tolist()
    results = _filled(list(map(function, lanes)), moved.shape[:kept])
    return (np.expand_dims(results, axes) if keepdims else results)[()]


def _filled(scalars: Sequence[Scalar], shape: Sequence[int]) -> Any:
    return np.fromiter(scalars, object, len(scalars)).reshape(shape)


class _Vector(NamedTuple):
    """A row or a column, read once however many products it is in."""

    operands: tuple[Scalar, ...]
    seen: tuple[float, ...]
    has_values: bool

    @classmethod
    def of(cls, scalars: list[Scalar]) -> _Vector:
        seen = tuple([x.peek() if isinstance(x, Value) else _DOT.number(x) for x in scalars])
        return cls(tuple(scalars), seen, any(isinstance(x, Value) for x in scalars))

    def dot(self, other: _Vector) -> Scalar:
        if self.has_values or other.has_values:
            _count_operands(len(self.seen))
            operands, seen = self.operands + other.operands, self.seen + other.seen
            return Value(_DOT.evaluate(seen), "", True, _DOT, operands, seen)
        return _DOT.evaluate(self.seen + other.seen)


def _count_operands(n: int) -> None:
    """So that a trace refuses a product that is too large, before it has taken the memory."""
    if trace := mode.tracing():
        trace.count_operands(n)


def _vectors(x: Any, axis: int) -> Any:
    _count_operands(x.size)
    return np.squeeze(along(_Vector.of, x, axis, keepdims=True), axis)


def _require_one_length(a: Any, b: Any, axis_of_b: int, name: str) -> None:
    if not (a.ndim and b.ndim and a.shape[-1] == b.shape[axis_of_b]):
        raise ValueError(f"{name} cannot multiply shapes {a.shape} and {b.shape}")


def vecdot(a: Any, b: Any) -> Any:
    a, b = boxed(a), boxed(b)
    _require_one_length(a, b, -1, "vecdot")
    return each(_Vector.dot, _vectors(a, -1), _vectors(b, -1))


def matmul(a: Any, b: Any) -> Any:
    a, b = boxed(a), boxed(b)
    axis = -min(b.ndim, 2)
    _require_one_length(a, b, axis, "matmul")
    rows, columns = _vectors(a, -1), _vectors(b, axis)
    if a.ndim > 1 and b.ndim > 1:
        rows, columns = rows[..., :, None], columns[..., None, :]
    elif a.ndim > 1:
        columns = columns[..., None]
    return each(_Vector.dot, rows, columns)


def _each_with_each(a: Any, b: Any, axis_of_b: int, name: str) -> Any:
    a, b = boxed(a), boxed(b)
    if not (a.ndim and b.ndim):
        return each(operator.mul, a, b)
    _require_one_length(a, b, axis_of_b, name)
    rows, columns = _vectors(a, -1), _vectors(b, axis_of_b)
    return each(_Vector.dot, rows.reshape(rows.shape + (1,) * columns.ndim), columns)


def dot(a: Any, b: Any) -> Any:
    return _each_with_each(a, b, -min(boxed(b).ndim, 2), "dot")


def inner(a: Any, b: Any) -> Any:
    return _each_with_each(a, b, -1, "inner")


def vdot(a: Any, b: Any) -> Any:
    return matmul(boxed(a).ravel(), boxed(b).ravel())


class _Unworked:
    """A sum of products that only notes its terms. NumPy's einsum then tells us what they are."""

    def __init__(self, factors: tuple[Scalar, ...]) -> None:
        self.terms = [factors]

    def __mul__(self, other: _Unworked) -> _Unworked:
        return _Unworked(self.terms[0] + other.terms[0])

    def __add__(self, other: _Unworked) -> _Unworked:
        self.terms += other.terms
        return self

    def __radd__(self, zero: int) -> _Unworked:
        return _Unworked(self.terms[0])  # a sum starts at 0, and must not add to its first term


def _worked_out(entry: _Unworked | int) -> Scalar:
    if isinstance(entry, int):  # a sum of no terms
        return 0.0
    lasts = [factors[-1] for factors in entry.terms]
    if len(entry.terms[0]) == 1:
        return lasts[0] if len(lasts) == 1 else vectors.sum(lasts)
    firsts = [functools.reduce(operator.mul, factors[:-1]) for factors in entry.terms]
    return vectors.dot(firsts, lasts)


def einsum(*operands: Any, optimize: Any = False, dtype: Any = None) -> Any:
    # Without a string, each array is followed by a list of its axes, and so may the last list be.
    has_string = isinstance(operands[0], str)
    places = range(1, len(operands)) if has_string else range(0, len(operands) - 1, 2)
    _count_operands(sum(np.asarray(operands[i]).size for i in places))
    noted = [
        boxed(each(lambda x: _Unworked((x,)), operand)) if i in places else operand
        for i, operand in enumerate(operands)
    ]
    return each(_worked_out, np.einsum(*noted))
