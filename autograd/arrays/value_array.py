"""`ValueArray`, and the two doors by which NumPy hands us a call."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..engine import Value
from ..numerics.floats import as_float
from ..rules.rounding import trunc
from ..value import mode
from . import indexing, routines, scalars, selection, ufuncs
from .advice import cannot_store, unsupported
from .scalars import boxed, each
from .selection import Selection

_SCALARS = {Value, float, int, np.float64}
_NO_OVERRIDES = np.empty(0)


def call_ufunc(self: Any, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    is_simple = method == "__call__" and not options and ufunc.nout == 1 and not ufunc.signature
    if is_simple and _SCALARS.issuperset(map(type, inputs)):
        numbers = [float(x) if type(x) is np.float64 else x for x in inputs]
        return scalars.function_for(ufunc)(*numbers)
    everything = (*inputs, *options.get("out", ()))
    if any(isinstance(x, Selection) for x in everything):
        return NotImplemented
    if any(map(_has_ways_of_its_own, everything)):  # pandas, say, which lines its operands up first
        if "out" in options:
            options["out"] = tuple(map(_undressed, options["out"]))
        return getattr(ufunc, method)(*map(_undressed, inputs), **options)
    operands = [x if (method, i) == ("at", 1) else _operand(x) for i, x in enumerate(inputs)]
    result = ufuncs.run(ufunc, method, *operands, **options)
    if "out" in options:
        return result
    return dressed(_of_numpys_type(result, getattr(ufunc, method), inputs, options))


def _has_ways_of_its_own(x: Any) -> bool:
    if isinstance(x, (np.matrix, np.ma.MaskedArray)):
        return True
    return hasattr(x, "__array_ufunc__") and not isinstance(x, (np.ndarray, Value))


def _undressed(x: Any) -> Any:
    return boxed(x) if isinstance(x, (Value, ValueArray)) else x


def _operand(x: Any) -> Any:
    if (array := np.asarray(x)).dtype.kind not in "Obiuf":
        raise TypeError(
            f"Values are real numbers, and do not mix with {array.dtype}. For a complex number, "
            "work with its real and imaginary parts."
        )
    return array


def call_function(self: Any, function: Any, types: Any, args: Any, options: Any) -> Any:
    if Selection in types:
        return NotImplemented
    args, options = selection.picked(args), selection.picked(options)
    out = None if function in routines.AS_THEY_ARE else options.pop("out", None)
    result = _of_numpys_type(_run_routine(function, args, options), function, args, options)
    return routines.into(out, dressed(result))


def _run_routine(function: Any, args: Any, options: Any) -> Any:
    if function in routines.AS_THEY_ARE:
        return _NO_OVERRIDES.__array_function__(function, (np.ndarray,), args, options)
    if (routine := routines.ROUTINES.get(function)) is None:
        raise unsupported(function.__name__)
    try:
        return routine(*map(dressed, args), **options)
    except TypeError:
        try:
            inspect.signature(routine).bind(*args, **options)
        except TypeError as error:
            raise unsupported(function.__name__, f", called so ({error}),") from None
        raise


def _of_numpys_type(result: Any, function: Any, args: Any, options: Any) -> Any:
    """Of masks, `np.pad` and `np.outer` give a mask and `np.sum` a count. NumPy tells us which."""
    if not mode.tracing() or result is None or isinstance(result, (list, tuple)):
        return result
    ours = [x for x in _arrays_in([*args, *options.values()]) if indexing.is_ours(x)]
    if not (ours and all(map(scalars.is_mask, ours))) or scalars.is_mask(result):
        return result

    def stand_in(x: Any) -> Any:
        if type(x) in (list, tuple):
            return type(x)(map(stand_in, x))
        return np.ones(boxed(x).shape, bool) if indexing.is_ours(x) else x

    with np.errstate(all="ignore"):
        example = function(*stand_in(args), **{key: stand_in(x) for key, x in options.items()})
    return each(scalars.truth, result) if np.asarray(example).dtype == bool else result


def _arrays_in(things: Any) -> Iterator[Any]:
    for thing in things:
        yield from _arrays_in(thing) if type(thing) in (list, tuple) else [thing]


def dressed(x: Any) -> Any:
    """`x`, with each plain object array in it as a `ValueArray`."""
    if type(x) is np.ndarray:
        return x.view(ValueArray) if x.dtype == object else x
    if isinstance(x, (list, tuple)):
        return getattr(x, "_make", type(x))(map(dressed, x))
    return x


def array_of(given: Any) -> Any:
    array = np.array(given)
    if array.dtype != object:
        return _operand(array).astype(float)
    if not scalars.holds_values(array):
        return array.astype(float)
    for item in array.flat:
        if not isinstance(item, Value) and type(item) is not float and as_float(item) is None:
            raise TypeError(f"an array must hold real numbers or Values, not {item!r}")
    return array.view(ValueArray)


def _method(function: Any) -> Any:
    return lambda self, *args, **options: function(self, *args, **options)


class ValueArray(np.ndarray[Any, Any]):
    """An object array of `Value`s and numbers, in any mixture, that stands for one of floats."""

    __array_ufunc__ = call_ufunc
    __array_function__ = call_function  # type: ignore[assignment]

    # What NumPy makes of these two on an object array differs between its versions.
    real = property(lambda self: self)
    imag = property(lambda self: np.broadcast_to(0.0, self.shape))

    def __getitem__(self, index: Any) -> Any:
        if type(index) is int:
            return super().__getitem__(index)
        if not indexing.is_ours(index := selection.picked(index)):
            return super().__getitem__(index)
        if indexing.is_open_mask(index, self):
            return Selection(self.copy(), dressed(index.copy()))
        return dressed(indexing.get(boxed(self), index))

    def __setitem__(self, index: Any, value: Any) -> None:
        index = selection.picked(index)
        if indexing.is_open_mask(index, self) and selection.fits(value, index):
            entries = value.entries if isinstance(value, Selection) else value
            index, value = ..., routines.where(index, entries, self)
        index, value = indexing.known(index), selection.picked(value)
        is_array = isinstance(value, (np.ndarray, list, tuple))
        if is_array and not isinstance(super().__getitem__(index), np.ndarray):
            value = boxed(value).item()  # or NumPy would store the array itself in the one place
        super().__setitem__(index, value)

    def __iter__(self) -> Any:
        return self.flat if self.ndim == 1 else map(dressed, boxed(self))

    def __imatmul__(self, other: Any) -> Any:  # type: ignore[misc]
        if (product := np.matmul(self, other)).shape != self.shape:
            raise ValueError(f"@= cannot store a product of shape {product.shape} in {self.shape}")
        self[...] = product
        return self

    def astype(self, dtype: Any, *_: Any, **options: Any) -> Any:
        kind = np.dtype(dtype).kind
        if kind == "b":
            return self != 0
        if kind in "iu":
            return (
                dressed(each(trunc, self)) if scalars.is_traced(self) else boxed(self).astype(dtype)
            )
        if kind not in "fO":
            raise cannot_store(np.dtype(dtype))
        return self * 1.0 if kind == "f" and scalars.is_mask(self) else self.copy()

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> Any:  # type: ignore[override]
        return np.clip(self, min, max, out=out)

    def sort(self, axis: int = -1, **options: Any) -> None:  # type: ignore[override]
        self[...] = np.sort(self, axis, **options)

    # NumPy writes these methods in C, where they would not come back to us.
    argmax, argmin, argsort, dot, round, searchsorted, take = (
        _method(function)
        for function in (
            np.argmax, np.argmin, np.argsort, np.dot, np.round, np.searchsorted, np.take
        )
    )  # fmt: skip
