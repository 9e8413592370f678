"""Run a ufunc, or its `reduce`, `accumulate`, `outer` or `at`, over object arrays."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..functions import vectors
from ..functions.vectors import logsumexp
from ..numerics.operation import Function, Scalar
from ..rules.probabilities import largest
from . import indexing, products
from .advice import cannot_store, unsupported
from .scalars import (
    ON_CONDITIONS,
    PREDICATES,
    boxed,
    choose,
    each,
    function_for,
    is_mask,
    negation,
    settled,
    truth,
)

_WHOLE_ARRAYS: dict[str, Function] = {
    "matmul": products.matmul,
    "vecdot": products.vecdot,
    "matvec": lambda a, x: products.vecdot(a, boxed(x)[..., None, :]),
    "vecmat": lambda x, a: products.vecdot(boxed(x)[..., None, :], np.swapaxes(a, -1, -2)),
    "divmod": lambda x, y: (_call(np.floor_divide, x, y), _call(np.remainder, x, y)),
    "modf": lambda x: (_call(np.fmod, x, 1.0), _call(np.trunc, x)),
}

# The reductions that need not go two terms at a time.
_AT_ONCE: dict[str, Callable[[list[Scalar]], Scalar]] = {
    "add": vectors.sum,
    "maximum": lambda xs: largest(*xs),
    "minimum": lambda xs: -largest(*[-x for x in xs]),
    "logaddexp": logsumexp,
    "logical_or": lambda xs: vectors.sum(map(truth, xs)) > 0,
    "logical_and": lambda xs: vectors.sum(map(negation, xs)) == 0,
}


def run(ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **options: Any) -> Any:
    """`inputs` are plain arrays. `out` is a tuple of arrays to fill."""
    dtype = options.pop("dtype", None)
    if dtype is not None and np.dtype(dtype).kind not in "fOb" and not is_mask(inputs[0]):
        raise cannot_store(np.dtype(dtype))
    for hint in "casting", "order", "subok":  # these say nothing about an object array's numbers
        options.pop(hint, None)
    wanted = options.pop("where", True) if method == "__call__" else True
    result = _METHODS[method](ufunc, *inputs, **options)
    if out is None:
        return result
    for target, part in zip(out, result if ufunc.nout > 1 else [result]):
        if target.dtype != object and np.asarray(part).dtype == object:
            raise cannot_store(target.dtype)
        np.asarray(target)[...] = part if wanted is True else each(choose, wanted, part, target)
    return out if ufunc.nout > 1 else out[0]


def _call(ufunc: np.ufunc, *inputs: Any, **options: Any) -> Any:
    name = ufunc.__name__
    if options:
        raise unsupported(name, f" with {', '.join(options)}=")
    if name in _WHOLE_ARRAYS:
        return _WHOLE_ARRAYS[name](*inputs)
    if name in ON_CONDITIONS and all(map(is_mask, inputs)):
        return settled(each(ON_CONDITIONS[name], *inputs))
    result = each(function_for(ufunc), *inputs)
    return settled(result) if name in PREDICATES else result


def _reduce(
    ufunc: np.ufunc,
    x: Any,
    axis: Any = 0,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    name = ufunc.__name__
    if name in ("maximum", "minimum", "bitwise_or", "bitwise_and") and is_mask(x):
        name = "logical_or" if name in ("maximum", "bitwise_or") else "logical_and"
    start = [] if initial is None or initial is np._NoValue else [initial]
    neutral = start[0] if ufunc.identity is None and start else ufunc.identity

    def reduce(xs: list[Scalar]) -> Scalar:
        if not (xs := start + xs):
            if neutral is None:
                raise ValueError(f"the {name} of no numbers is not defined")
            return float(neutral)
        return _AT_ONCE[name](xs) if name in _AT_ONCE else functools.reduce(function_for(ufunc), xs)

    if where is not True:
        if neutral is None:
            raise ValueError(f"the {name} with where= needs initial= too")
        x = each(choose, where, x, neutral)
    result = products.along(reduce, x, axis if x.ndim else None, keepdims)
    return settled(result) if name in PREDICATES else result


def _accumulate(ufunc: np.ufunc, x: Any, axis: int = 0) -> Any:
    result, function = boxed(x).copy(), function_for(ufunc)
    lanes = np.moveaxis(result, axis, -1)
    for place in np.ndindex(lanes.shape[:-1]):
        lanes[place] = list(itertools.accumulate(lanes[place], function))
    if ufunc.__name__ in PREDICATES:
        return settled(each(truth, result))
    return each(lambda x: x * 1, result) if is_mask(x) else result  # a count is not a mask


def _outer(ufunc: np.ufunc, x: Any, y: Any) -> Any:
    return _call(ufunc, x.reshape(x.shape + (1,) * y.ndim), y)


def _at(ufunc: np.ufunc, target: Any, index: Any, *others: Any) -> None:
    if target.dtype != object:
        raise cannot_store(target.dtype)
    each_pair = np.frompyfunc(function_for(ufunc), ufunc.nin, 1)
    with np.errstate(all="ignore"):
        each_pair.at(target, indexing.known(index), *map(boxed, others))


def _reduceat(ufunc: np.ufunc, x: Any, starts: Any, axis: int = 0) -> Any:
    each_pair = np.frompyfunc(function_for(ufunc), 2, 1)
    with np.errstate(all="ignore"):
        return each_pair.reduceat(boxed(x), indexing.known(starts), axis)


_METHODS: dict[str, Function] = {
    "__call__": _call,
    "reduce": _reduce,
    "accumulate": _accumulate,
    "outer": _outer,
    "at": _at,
    "reduceat": _reduceat,
}
