"""Index an object array by masks and whole numbers that are themselves `Value`s."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..engine import Value
from ..functions.lookup import take
from ..numerics.operation import Scalar
from .scalars import boxed, each, is_mask, is_traced


def is_ours(index: Any) -> bool:
    """Whether NumPy would refuse this index, or a part of it, for holding Values."""
    if isinstance(index, np.ndarray):
        return bool(index.dtype == object)
    return any(map(is_ours, index)) if type(index) in (tuple, list) else isinstance(index, Value)


def _whole(x: Scalar) -> int:
    if (whole := int(x)) != x:
        raise IndexError("an index must be a whole number or a bool")
    return whole


def known(index: Any) -> Any:
    """The index as NumPy's own bools and integers. Compiled code checks that they stay so."""
    if not is_ours(index):
        return index
    if type(index) is tuple:
        return tuple(map(known, index))
    kind, convert = (bool, bool) if is_mask(index) else (np.intp, _whole)
    return np.asarray(each(convert, index), dtype=kind)[()]


def _is_open(part: Any) -> bool:
    return is_ours(part) and is_traced(part) and not is_mask(part)


def get(table: Any, index: Any) -> Any:
    """`table[index]`. In traced code, whole numbers are looked up with no branch."""
    parts = [p if _is_open(p) else known(p) for p in (index if type(index) is tuple else [index])]
    place = next((i for i, part in enumerate(parts) if _is_open(part)), None)
    if place is None:
        return table[tuple(parts)]
    axis, chosen = _axis_of(place, parts, table.ndim), boxed(parts[place])

    def at(source: Any, stand_in: Any, others: list[Any]) -> Any:
        return get(source, (*others[:place], stand_in, *others[place + 1 :]))

    # NumPy's own rules tell us which entry of `chosen` governs each entry of the result, and what
    # that entry would be for each index in turn.
    spread = chosen.reshape([-1 if i == axis else 1 for i in range(table.ndim)])
    spread = np.broadcast_to(spread, (*table.shape[:axis], chosen.size, *table.shape[axis + 1 :]))
    fixed = [np.zeros(boxed(part).shape, int) if _is_open(part) else part for part in parts]
    governing = at(spread, np.arange(chosen.size).reshape(chosen.shape), fixed)
    candidates = [at(table, np.full(chosen.shape, k), parts) for k in range(table.shape[axis])]
    result = np.empty(boxed(governing).shape, object)
    options = np.array(candidates, object).reshape(len(candidates), result.size)
    for i, number in enumerate(boxed(governing).flat):
        result.flat[i] = take(options[:, i].tolist(), number)
    return (each(lambda x: x != 0, result) if is_mask(table) else result)[()]


def _axis_of(place: int, parts: list[Any], n_axes: int) -> int:
    def width(part: Any) -> int:
        return 0 if part is None else np.ndim(part) if is_mask(part) else 1

    if any(part is Ellipsis for part in parts[:place]):
        return n_axes - sum(map(width, parts[place:]))
    return sum(map(width, parts[:place]))


def is_open_mask(index: Any, table: Any) -> bool:
    """Whether `index` has a bool for each entry of `table`, and they are yet to be known."""
    fits = isinstance(index, np.ndarray) and index.dtype == object and index.shape == table.shape
    return fits and is_traced(index) and is_mask(index)
