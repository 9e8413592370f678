"""How a `Value` compares, and how it answers when Python asks for a plain number."""

from __future__ import annotations

from ..numerics.floats import as_float
from ..numerics.node import Node
from ..numerics.operation import Operation
from ..rules import choices
from ..rules.rounding import trunc
from . import mode
from .attributes import Attributes
from .transform_state import transforming


class Comparisons(Attributes):
    __slots__ = ()

    def _compare(self, op: Operation, other: object) -> bool:
        """A plain bool, except that traced code records the comparison as a node."""
        number = other._data if isinstance(other, Node) else as_float(other)
        if number is None:
            return NotImplemented  # type: ignore[no-any-return]
        if mode.tracing():
            return op(self, other)  # type: ignore[return-value]
        return op.forward(self._data, number) == 1.0

    def __lt__(self, other: Node | float) -> bool:
        return self._compare(choices.less, other)

    def __le__(self, other: Node | float) -> bool:
        return self._compare(choices.less_equal, other)

    def __gt__(self, other: Node | float) -> bool:
        return self._compare(choices.greater, other)

    def __ge__(self, other: Node | float) -> bool:
        return self._compare(choices.greater_equal, other)

    def _is_users_leaf(self) -> bool:
        """Such a node is a thing in its own right. Any other stands for a number."""
        return self.op is None and self.role != "argument"

    def __eq__(self, other: object) -> bool:
        """By number; but by identity between two of the user's leaves, for `p in params`."""
        if isinstance(other, Comparisons) and self._is_users_leaf() and other._is_users_leaf():
            return self is other
        return self._compare(choices.equal, other)

    def __ne__(self, other: object) -> bool:
        equal = self.__eq__(other)
        return equal if equal is NotImplemented else equal == 0

    def __hash__(self) -> int:
        if transforming.get() and not self._is_users_leaf():
            if mode.tracing():
                return hash(self.data)
            raise TypeError(
                "a dict or a set cannot find a Value by its number. Write `x in [1, 2]` for "
                "`x in {1, 2}`, or use x.data as the key; to tell nodes apart, use id(x)."
            )
        return self.order

    def item(self) -> float:
        """The number as a plain float.

        >>> from autograd import Value
        >>> Value(2).item()
        2.0
        """
        return self.data

    def __bool__(self) -> bool:
        mode.on_value_read(self, "bool")
        return self._data != 0

    def __int__(self) -> int:
        return int(trunc(self).data)  # so compiled code depends on the whole part alone

    def __index__(self) -> int:
        # With no __float__, this is also what float(v) and math.exp(v) ask for.
        if not mode.tracing():
            raise TypeError(
                "turning a Value into a plain number would drop its gradient. Write ag.exp(v) for "
                "math.exp(v), and so on. To store it in an array, make that with dtype=object."
            )
        mode.on_value_read(self, "index")
        return int(self._data)
