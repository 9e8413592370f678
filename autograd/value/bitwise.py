"""`&`, `|` and their kin. A `Value` has them only where it stands for a traced bool or integer."""

from __future__ import annotations

from ..numerics.floats import as_float
from ..numerics.node import Node
from . import mode


def _bitwise(symbol: str, *operands: object) -> object:
    if (trace := mode.tracing()) and all(
        isinstance(x, Node) or as_float(x) is not None for x in operands
    ):
        return trace.bitwise(symbol, *operands)
    return NotImplemented


class Bitwise:
    __slots__ = ()

    def __and__(self, other: object) -> object:
        return _bitwise("&", self, other)

    def __rand__(self, other: object) -> object:
        return _bitwise("&", other, self)

    def __or__(self, other: object) -> object:
        return _bitwise("|", self, other)

    def __ror__(self, other: object) -> object:
        return _bitwise("|", other, self)

    def __xor__(self, other: object) -> object:
        return _bitwise("^", self, other)

    def __rxor__(self, other: object) -> object:
        return _bitwise("^", other, self)

    def __lshift__(self, other: object) -> object:
        return _bitwise("<<", self, other)

    def __rlshift__(self, other: object) -> object:
        return _bitwise("<<", other, self)

    def __rshift__(self, other: object) -> object:
        return _bitwise(">>", self, other)

    def __rrshift__(self, other: object) -> object:
        return _bitwise(">>", other, self)

    def __invert__(self) -> object:
        if trace := mode.tracing():
            return trace.bitwise("~", self)
        raise TypeError("~ takes a bool or an integer, not a Value")
