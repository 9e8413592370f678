"""NumPy code runs on `Value`s as written, through NumPy's own protocols.

NumPy hands a call to any argument that has `__array_ufunc__` or `__array_function__`. `Value` and
`ValueArray` have both. What comes back is still a graph of scalars.

This file loads no library. The others import NumPy, and load on first use.
"""

from __future__ import annotations

from typing import Any


def array(scalars: Any) -> Any:
    """As `np.array`, but NumPy's functions work on the result whatever mixture it holds.

    It is a float64 array if there are only numbers, and a `ValueArray` if there are `Value`s.
    """
    from .value_array import array_of

    return array_of(scalars)
