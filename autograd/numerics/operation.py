"""`Operation`, the table of them, and how one is applied to numbers, `Value`s and arrays."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, overload

from .floats import as_float

if TYPE_CHECKING:
    from typing_extensions import Self

T = TypeVar("T")

OPERATIONS: dict[str, Operation] = {}


class Operand:
    """What an operation takes besides plain numbers: a `Value`, a wide number or a symbol."""

    __slots__ = ()

    def apply_operation(self, op: Operation, operands: Sequence[Self | float]) -> Self:
        """`op` of these operands, of which this is one."""
        raise NotImplementedError

    if TYPE_CHECKING:

        def __mul__(self, other: Self | float) -> Self: ...
        def __rmul__(self, other: float) -> Self: ...


class Operation:
    """A function of scalars, and the closure that gives its slope in each of them.

    `forward` and `slopes` are written for floats. One that `selects` passes an operand on or
    ignores it, so a slope of 0 means that the result does not depend on that operand at all.
    """

    def __init__(
        self,
        name: str,
        symbol: str,
        forward: Callable[..., float],
        slopes: Callable[..., Sequence[float]],
        selects: bool = False,
    ) -> None:
        self.name, self.symbol = name, symbol
        self.forward, self.slopes, self.selects = forward, slopes, selects

    @property
    def is_built_in(self) -> bool:
        """A user's primitive may be named anything, so the name alone does not tell."""
        return OPERATIONS.get(self.name) is self

    def evaluate(self, numbers: Sequence[float]) -> float:
        """The value. Where Python would raise, it is the infinity or NaN that NumPy gives."""
        try:
            return self.forward(*numbers)
        except (ArithmeticError, ValueError):
            import numpy

            ufunc = getattr(numpy, self.name, None)
            with numpy.errstate(all="ignore"):
                return float(ufunc(*numbers)) if isinstance(ufunc, numpy.ufunc) else math.nan

    @overload
    def __call__(self, *operands: float) -> float: ...
    @overload
    def __call__(self, *operands: T | float) -> T: ...
    def __call__(self, *operands: Any) -> object:
        """Apply to plain numbers, to `Operand`s, or to each element of lists and arrays."""
        for x in operands:
            if type(x) is not float:
                break
        else:
            return self.evaluate(operands)
        first = None
        for x in operands:
            if isinstance(x, Operand):
                first = x
            elif type(x) is not float:
                if is_sequence(x):
                    return self._elementwise(operands)
                self.number(x)  # it raises for anything else
        if first is not None:
            return first.apply_operation(self, operands)
        return self.evaluate(list(map(self.number, operands)))

    def _elementwise(self, operands: Sequence[Any]) -> object:
        import numpy

        with numpy.errstate(all="ignore"):
            each = numpy.frompyfunc(self, len(operands), 1)(*operands)
        if not any(getattr(operand, "ndim", 0) for operand in operands):
            return each.tolist()
        return each.astype(float) if all(type(x) is float for x in numpy.ravel(each)) else each

    def number(self, operand: object) -> float:
        """A plain operand as a float."""
        if (number := as_float(operand)) is None:
            raise TypeError(f"{self.name} takes numbers and Values, not {type(operand).__name__}")
        return number

    def __str__(self) -> str:
        return self.symbol

    def __repr__(self) -> str:
        return f"<operation {self.name}>"

    def __reduce__(self) -> tuple[object, ...]:
        return operation_named, (self.name,)


def define(
    name: str,
    symbol: str,
    forward: Callable[..., float],
    slopes: Callable[..., Sequence[float]],
    selects: bool = False,
) -> Operation:
    """Make an operation and enter it in the table, where pickles and the compiler find it."""
    OPERATIONS[name] = Operation(name, symbol, forward, slopes, selects)
    return OPERATIONS[name]


def operation_named(name: str) -> Operation:
    """How a pickle refers to an operation."""
    return OPERATIONS[name]


def is_sequence(thing: object) -> bool:
    """Whether it is a list, a tuple, a range or an array with at least one axis."""
    return isinstance(thing, (list, tuple, range)) or getattr(thing, "ndim", 0) > 0


def two_vectors(operands: Sequence[T]) -> tuple[Sequence[T], Sequence[T]]:
    """The operands of a dot product. A bias is the last of the first vector, and has no partner."""
    half = (len(operands) + 1) // 2
    return operands[:half], operands[half:]
