"""`x[mask]` in traced code, where nobody knows yet which entries are in it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..engine import Value
from ..numerics.operation import Scalar
from . import indexing
from .scalars import goes_wrong

# For each reduction, what an entry that is left out may count as.
_NEUTRAL = {"sum": 0.0, "prod": 1.0, "max": -math.inf, "min": math.inf, "any": False, "all": True}


class Selection(np.lib.mixins.NDArrayOperatorsMixin):
    """All the entries, with the mask beside them.

    Arithmetic, reductions and `y[mask] = …` then need no branch. Anything else picks the entries
    out, and so holds for that one mask.
    """

    ndim = 1

    def __init__(self, entries: Any, mask: Any) -> None:
        self.entries, self.mask = entries, mask
        self._picked: Any = None

    def picked(self) -> Any:
        if self._picked is None:
            self._picked = self.entries[indexing.known(self.mask)]
        return self._picked

    def goes_with(self, mask: Any) -> bool:
        """Whether `mask` must be the same as ours, as `x > 0` is if it is written twice."""
        if self._picked is not None or mask.shape != self.mask.shape:
            return False
        return all(map(_must_be_equal, mask.flat, self.mask.flat))

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        in_place = len(options.get("out", ())) == 1 and options["out"][0] is self
        is_simple = method == "__call__" and ufunc.nout == 1 and not ufunc.signature
        if is_simple and len(options) == in_place and all(fits(x, self.mask) for x in inputs):
            entries = ufunc(*[x.entries if isinstance(x, Selection) else x for x in inputs])
            if in_place:
                self.entries = entries
            return self if in_place else Selection(entries, self.mask)
        return getattr(ufunc, method)(*picked(inputs), **picked(options))

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function.__name__ in (*_NEUTRAL, "mean") and len(args) == 1 and not options:
            return self._reduce(function.__name__)
        return function(*picked(args), **picked(options))

    def _reduce(self, name: str, *args: Any, **options: Any) -> Any:
        if args or options or self._picked is not None:
            return getattr(self.picked(), name)(*args, **options)
        if name == "mean":
            return self._reduce("sum") / self.mask.sum()
        if name in ("max", "min") and goes_wrong(self.mask.sum() == 0):
            raise ValueError(f"the {name} of no numbers is not defined")
        return getattr(np.where(self.mask, self.entries, _NEUTRAL[name]), name)()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in (*_NEUTRAL, "mean"):
            return lambda *args, **options: self._reduce(name, *args, **options)
        return len(self) if name == "size" else getattr(self.picked(), name)

    def __len__(self) -> int:
        return int(self.mask.sum())

    def __bool__(self) -> bool:
        return bool(self.picked())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.picked(), dtype) if copy else np.asarray(self.picked(), dtype)

    def __iter__(self) -> Any:
        return iter(self.picked())

    def __getitem__(self, index: Any) -> Any:
        return self.picked()[picked(index)]

    def __setitem__(self, index: Any, value: Any) -> None:
        self.picked()[picked(index)] = value


def fits(x: Any, mask: Any) -> bool:
    """Whether `x` has a number for each entry that `mask` selects, whichever those are."""
    return x.goes_with(mask) if isinstance(x, Selection) else np.asarray(x).ndim == 0


def picked(x: Any) -> Any:
    """Arguments, with each selection among them as an array."""
    if type(x) in (list, tuple):
        return type(x)(map(picked, x))
    if type(x) is dict:
        return {key: picked(item) for key, item in x.items()}
    return x.picked() if isinstance(x, Selection) else x


def _must_be_equal(x: Scalar, y: Scalar, depth: int = 5) -> bool:
    if not (isinstance(x, Value) and isinstance(y, Value)):
        return not (isinstance(x, Value) or isinstance(y, Value)) and bool(x == y)
    if x is y or not (depth and x.op and x.op is y.op and len(x.operands) == len(y.operands) <= 3):
        return x is y
    return all(_must_be_equal(a, b, depth - 1) for a, b in zip(x.operands, y.operands))
