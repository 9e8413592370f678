"""NumPy code runs on `Value`s as written, through NumPy's own protocols.

NumPy hands a call to any argument that has `__array_ufunc__` or `__array_function__`. `Value` and
`ValueArray` have both. What comes back is still a graph of scalars.

This file and `advice.py` load no library. The others import NumPy, and load on first use.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .value_array import ValueArray as ValueArray
    from .value_array import as_real_array as as_real_array

    RealArray = NDArray[Any]  # of floats, or a ValueArray


def array(scalars: object) -> RealArray:
    """As `np.array`, but NumPy's functions work on the result whatever mixture it holds.

    It is a float64 array if there are only numbers, and a `ValueArray` if there are `Value`s.

    >>> import numpy as np
    >>> from autograd import grad
    >>> array([1, 2])
    array([1., 2.])
    >>> grad(lambda x: np.exp(array([x, 1.0])).sum())(0.0)
    1.0
    """
    from .value_array import as_real_array

    return as_real_array(scalars).copy("K")


def __getattr__(name: str) -> object:
    if name not in ("ValueArray", "as_real_array"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(".value_array", __name__), name)
