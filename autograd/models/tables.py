"""Turn samples and targets, as people give them, into checked arrays."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays.scalars import as_numbers
from ..arrays.value_array import as_real_array
from ..functions.vectors import place_in
from ..numerics.operation import is_sequence

Array = NDArray[np.float64]  # or a table of int64, which serves wherever floats do
Order = NDArray[np.int32]  # the numbers of some samples


def table(data: Any, name: str) -> Array:
    """One row per sample, as float64. Ints stay int64, since a model may use them as indices."""
    if hasattr(data, "toarray"):
        raise TypeError(f"{name} is a sparse matrix; pass {name}.toarray()")
    if isinstance(data, np.ndarray) and hasattr(data, "filled"):  # masked: missing, not numbers
        data = as_real_array(data, name)
    if hasattr(data, "__next__"):
        data = list(data)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(_ragged(data, name)) from error
    if array.ndim == 0:
        raise TypeError(f"{name} must have one row per sample, not be a {type(data).__name__}")
    if array.size == 0:
        raise ValueError(f"{name} is empty: its shape is {array.shape}")
    if array.dtype.kind in "iub" and np.can_cast(array.dtype, np.int64):
        return np.ascontiguousarray(array, np.int64)
    if array.dtype.kind not in "uf":
        array = _numbers(np.asarray(data, dtype=object), name)
    array = np.ascontiguousarray(array, np.float64)
    if not np.isfinite(array).all():
        i = int(np.argmin(np.isfinite(array)))
        found = "NaN" if np.isnan(array.flat[i]) else "an infinity"
        raise ValueError(
            f"{name} has {found} at {place_in(array.shape, i)}; remove or fill it first"
        )
    return array


def samples_and_targets(X: object, y: object, of: str = "") -> tuple[Array, Array]:
    samples, targets = table(X, f"{of}X"), table(y, f"{of}y")
    if len(samples) != len(targets):
        raise ValueError(f"{of}X has {len(samples)} samples but y has {len(targets)} targets")
    return samples, targets[:, 0] if targets.shape[1:] == (1,) else targets


def column_names(data: object) -> tuple[str, ...] | None:
    """A DataFrame's, as text. Other tables have none."""
    if hasattr(data, "columns") and hasattr(data, "dtypes"):
        return tuple(map(str, data.columns))
    return None


def by_name(data: Any, wanted: Sequence[str] | None, name: str = "X") -> Any:
    """Those columns of a DataFrame, in that order. Where either has no names, go by position."""
    given = column_names(data)
    if wanted is None or given is None or given == (wanted := tuple(map(str, wanted))):
        return data
    counts = Counter(given)
    if missing := [column for column in wanted if column not in counts]:
        if wanted == tuple(map(str, range(len(wanted)))):  # what pandas gives to unnamed columns
            return data
        raise ValueError(
            f"{name} lacks the columns {missing}, which the model was fitted on. To match columns "
            f"by position, pass {name}.to_numpy()."
        )
    counts |= Counter(wanted)
    if repeated := [column for column in wanted if counts[column] > 1]:
        raise ValueError(f"two columns are named {repeated[0]!r}, so {name}'s cannot be matched")
    labels = dict(zip(given, data.columns))
    return data[[labels[column] for column in wanted]]


def row_by_name(row: Any, wanted: Sequence[str]) -> list[float]:
    """Those entries of a Series, in that order. One that is only numbered goes by position."""
    labels = list(map(str, row.index))
    if labels == list(map(str, range(len(row)))) and not set(wanted) <= set(labels):
        return list(row.tolist())
    return list(by_name(row.to_frame().T, wanted, "x").iloc[0].tolist())


def two_classes(labels: Array) -> tuple[int, int]:
    """(-1, 1) or (0, 1), whichever the labels are."""
    found = set(labels.ravel().tolist())
    if labels.ndim != 1 or not (found <= {0, 1} or found <= {-1, 1}):
        raise ValueError(f"one output takes one label a sample, ±1 or 0/1, not {sorted(found)[:6]}")
    return -1 if -1 in found else 0, 1


def _numbers(cells: Array, name: str) -> Array:
    for i, cell in enumerate(cells.flat):
        if is_sequence(cell):  # as in a Series of lists
            return table(cells.tolist(), name)
        if cell is None or type(cell).__name__ == "NAType":
            place = place_in(cells.shape, i)
            raise ValueError(f"{name} has a missing value (NaN) at {place}; remove or fill it")
    return as_numbers(as_real_array(cells, name))


def _ragged(data: Sequence[object], name: str) -> str:
    lengths = [len(row) if hasattr(row, "__len__") else "no" for row in data]
    for i, length in enumerate(lengths):
        if length != lengths[0]:
            return f"row {i} of {name} has {length} items, but row 0 has {lengths[0]}"
    return f"the rows of {name} differ in shape"
