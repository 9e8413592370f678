"""`&`, `|`, `^` and `~`. A `Value` has them only where it is a traced comparison."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..numerics.node import Node
from ..numerics.operation import Operation, is_sequence
from ..rules import choices
from . import mode

if TYPE_CHECKING:
    from typing_extensions import Self


def _is_bool(x: object) -> bool:
    if isinstance(x, Node):
        return x.op in choices.COMPARISONS
    return type(x) is bool or getattr(getattr(x, "dtype", None), "kind", "") == "b"


class Bitwise(Node):
    __slots__ = ()

    def _logic(self, op: Operation, other: Self | bool, if_true: float) -> Self:
        """The comparison of `op(self, other)` with `if_true`."""
        if not (_is_bool(self) and _is_bool(other)) or is_sequence(other):
            return NotImplemented  # type: ignore[no-any-return]
        return choices.equal(op(self, other), if_true)

    def __and__(self, other: Self | bool) -> Self:
        return self._logic(choices.minimum, other, 1.0)

    def __or__(self, other: Self | bool) -> Self:
        return self._logic(choices.maximum, other, 1.0)

    def __xor__(self, other: Self | bool) -> Self:
        return self._logic(choices.equal, other, 0.0)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    def __invert__(self) -> Self:
        if not _is_bool(self):
            raise TypeError("~ takes a bool or an integer, not a Value")
        mode.on_value_read(self, "~")
        return choices.equal(self, 0.0)
