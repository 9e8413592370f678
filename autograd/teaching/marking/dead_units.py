"""Keeps the units that `np.where(z > 0, z, 0)` switches off in the graph.

They add nothing to the true gradient, but a backward pass that forgets the mask goes through them.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ...arrays.scalars import each
from ...arrays.value_array import ValueArray, as_value_array, call_function, call_ufunc
from ...engine import Scalar, Value
from ...rules.choices import where


class KeepsDeadUnits(ValueArray):
    """The arrays that are computed from one of these are of this class too."""

    def __array_ufunc__(self, *args: Any, **options: Any) -> Any:
        return _keeping(call_ufunc(self, *args, **options))

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function is np.where and len(args) == 3:
            return _keeping(as_value_array(each(_choose, *args)))
        return _keeping(call_function(self, function, types, args, options))


def _keeping(result: Any) -> Any:
    return result.view(KeepsDeadUnits) if type(result) is ValueArray else result


def _choose(condition: Scalar, x: Scalar, y: Scalar) -> Scalar:
    if isinstance(x, Value) != isinstance(y, Value):
        return where(float(bool(condition)), x, y)
    return x if condition else y
