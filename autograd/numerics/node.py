"""`Node`: what any pass over a graph needs to know of a `Value`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING

from .operation import Operand, Operation
from .wide import float_slopes

if TYPE_CHECKING:
    from typing_extensions import Self

by_order = attrgetter("order")  # a key that sorts nodes as they were made


class Node(Operand):
    """The first base class of `Value`, whose `__init__` fills these in and says what they are."""

    __slots__ = ("_data", "op", "operands", "order", "seen")
    _data: float
    op: Operation | None
    operands: Sequence[Node | float]
    seen: Sequence[float]
    order: int

    def peek(self) -> float:
        """The number, for the library's own use. Unlike `.data`, it does not tell the compiler."""
        return self._data

    @property
    def parents(self) -> tuple[Self, ...]:
        """The operands that are `Value`s. `x * x` has `x` twice.

        >>> from autograd import Value
        >>> (2 * Value(3.0, "x")).parents
        (Value(data=3.0, grad=0.0, label='x'),)
        """
        return tuple([x for x in self.operands if isinstance(x, Node)])  # type: ignore[misc]

    def edges(self) -> Iterator[tuple[int, Self, float]]:
        """For each parent: its place among the operands, itself, and the local derivative."""
        slopes = float_slopes(self.op, self.seen) if self.op else ()
        for place, (operand, slope) in enumerate(zip(self.operands, slopes)):
            if isinstance(operand, Node):
                yield place, operand, slope  # type: ignore[misc]
