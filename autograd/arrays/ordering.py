"""Sorting and searching. In traced code a position is a `Value`, found with no branch."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..functions import vectors
from ..numerics.operation import Scalar
from ..rules.rounding import trunc
from .advice import unsupported
from .products import along
from .scalars import boxed, choose, each, is_nan, is_traced, negation, numbers


def _comes_before(x: Scalar, y: Scalar) -> Scalar:
    """NumPy's order, in which NaN is last."""
    return choose(is_nan(y), negation(is_nan(x)), x < y)


def _exchanges(n: int) -> Iterator[tuple[int, int]]:
    """Batcher's merge exchange: pairs to put in order, which sort any n numbers."""
    top = p = 1 << (n - 1).bit_length() >> 1
    while p:
        q, r, gap = top, 0, p
        while gap:
            yield from ((i, i + gap) for i in range(n - gap) if i & p == r)
            q, r, gap = q // 2, p, q - p
        p //= 2


def _sorted_and_order(x: Any, axis: int | None) -> tuple[Any, Any]:
    x, axis = (boxed(x).ravel(), 0) if axis is None else (boxed(x), axis)
    if not is_traced(x):
        order = np.argsort(numbers(x), axis, kind="stable")
        return np.take_along_axis(x, order, axis), order
    result, order = x.copy(), np.empty(x.shape, object)
    for lane in np.ndindex(np.moveaxis(x, axis, -1).shape[:-1]):
        xs, places = np.moveaxis(result, axis, -1)[lane], np.moveaxis(order, axis, -1)[lane]
        places[:] = range(len(xs))
        for i, j in _exchanges(len(xs)):
            # Equal numbers keep their order, so that their gradients go where the engine's do.
            unless_before = negation(_comes_before(xs[i], xs[j]))
            swap = choose(places[i] > places[j], unless_before, _comes_before(xs[j], xs[i]))
            for row in xs, places:
                row[i], row[j] = choose(swap, row[j], row[i]), choose(swap, row[i], row[j])
    return result, order


def sort(a: Any, axis: int | None = -1, kind: Any = None, stable: Any = None) -> Any:
    return _sorted_and_order(a, axis)[0]


def argsort(a: Any, axis: int | None = -1, kind: Any = None, stable: Any = None) -> Any:
    return _sorted_and_order(a, axis)[1]


def _arg_best(beats: Callable[[Any, Any], Any], in_numpy: Callable[..., Any]) -> Callable[..., Any]:
    def place_of_best(xs: list[Scalar]) -> Scalar:
        best, place = xs[0], 0
        for i, x in enumerate(xs[1:], 1):
            wins = choose(is_nan(best), False, choose(is_nan(x), True, beats(x, best)))
            best, place = choose(wins, x, best), choose(wins, i, place)
        return trunc(place) if len(xs) > 1 else 0

    def arg_best(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
        if is_traced(a):
            return along(place_of_best, a, axis, keepdims)
        return in_numpy(numbers(a), axis, keepdims=keepdims)

    return arg_best


argmax, argmin = _arg_best(operator.gt, np.argmax), _arg_best(operator.lt, np.argmin)


def searchsorted(a: Any, v: Any, side: Any = "left") -> Any:
    if not is_traced(a, v) or side not in ("left", "right"):
        return np.searchsorted(numbers(a), numbers(v), side)
    knots = boxed(a).tolist()

    def place(x: Scalar) -> Scalar:
        if side == "left":
            return trunc(vectors.sum([_comes_before(knot, x) for knot in knots]))
        return trunc(len(knots) - vectors.sum([_comes_before(x, knot) for knot in knots]))

    return each(place, v)


def quantile(
    a: Any, q: Any, axis: Any = None, *, method: str = "linear", keepdims: bool = False
) -> Any:
    if method != "linear":
        raise unsupported("quantile", f" with method={method!r}")
    if boxed(q).ndim:
        return np.array([quantile(a, share, axis, keepdims=keepdims) for share in q], object)
    if not 0 <= q <= 1:
        raise ValueError("a quantile is from 0 to 1, and a percentile from 0 to 100")

    def of_lane(xs: list[Scalar]) -> Scalar:
        xs, position = sort(xs).tolist(), q * (len(xs) - 1)
        below = int(position)
        share = position - below
        found = xs[below] + share * (xs[below + 1] - xs[below]) if share else xs[below]
        return choose(is_nan(xs[-1]), xs[-1], found)

    return along(of_lane, a, axis, keepdims)


def percentile(a: Any, q: Any, axis: Any = None, **options: Any) -> Any:
    return quantile(a, np.divide(q, 100), axis, **options)


def median(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return quantile(a, 0.5, axis, keepdims=keepdims)
