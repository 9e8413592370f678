"""Users' own operations."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from ..engine import Value
from ..numerics.floats import as_float
from ..numerics.operation import Operation

UserFunction = Callable[..., Any]  # a user's: of numbers, and perhaps of Values too

_OUT_OF_DOMAIN = "math domain error", "expected a "  # how `math` says NaN, by Python version


class Primitive(Operation):
    """A user's operation, held to the same numeric rules as ours."""

    def __init__(
        self, name: str, symbol: str, forward: UserFunction, *derivatives: UserFunction
    ) -> None:
        super().__init__(name, symbol, self._forward, self._slopes)
        self.function, self.derivatives = forward, derivatives

    def __call__(self, *operands: Any) -> Any:
        # The derivative in a plain number is never asked for, and so need not work.
        used = [d if as_float(x) is None else _flat for d, x in zip(self.derivatives, operands)]
        if len(operands) == len(self.derivatives) and tuple(used) != self.derivatives:
            return Operation.__call__(
                Primitive(self.name, self.symbol, self.function, *used), *operands
            )
        return super().__call__(*operands)

    def evaluate(self, numbers: Sequence[float]) -> float:
        if len(numbers) != len(self.derivatives):
            raise TypeError(
                f"{self.name} has {len(self.derivatives)} derivative(s), one per argument, "
                f"but was given {len(numbers)} argument(s)"
            )
        return self._on_floats(self.function, numbers)

    def _forward(self, *operands: float) -> float:
        if all(type(operand) is float for operand in operands):
            return self.evaluate(operands)
        return self.function(*operands)  # type: ignore[no-any-return]  # as the compiler asks

    def _slopes(self, *operands: float) -> Sequence[float]:
        if all(type(operand) is float for operand in operands):
            return [self._on_floats(derivative, operands) for derivative in self.derivatives]
        try:
            slopes = [derivative(*operands) for derivative in self.derivatives]
        except TypeError as error:
            raise self.not_traceable("derivative") from error
        return [x if (number := as_float(x)) is None else number for x in slopes]

    def not_traceable(self, part: str) -> TypeError:
        return TypeError(
            f"the {part} of the primitive {self.name!r} works on plain numbers only. To compile "
            "it or differentiate it again, write it with arithmetic and autograd's functions: "
            "ag.exp for math.exp, ag.where for if."
        )

    def _on_floats(self, function: UserFunction, values: Sequence[float]) -> float:
        try:
            result = function(*values)
        except ArithmeticError:
            result = 0j
        except ValueError as error:
            if not str(error).startswith(_OUT_OF_DOMAIN):
                raise
            return math.nan
        if isinstance(result, complex):  # Python's floats gave up; Values follow IEEE
            try:
                result = function(*map(Value, values))
            except TypeError:
                return math.nan
            result = result.peek() if isinstance(result, Value) else result
        if (number := as_float(result)) is None:
            raise TypeError(
                f"the primitive {self.name!r} must give one real number, not "
                f"{type(result).__name__}. Every Value that it uses must be an argument."
            )
        return number

    def __reduce__(self) -> tuple[object, ...]:
        return primitive, (self.name, self.function, *self.derivatives)


def _flat(*_: float) -> float:
    return 0.0


def primitive(name: str, forward: UserFunction, *derivatives: UserFunction) -> Operation:
    """Define an operation by its value and one derivative per argument.

    Each derivative takes the same arguments as `forward`:

    >>> cube = primitive("cube", lambda x: x**3, lambda x: 3 * x**2)
    >>> x = Value(2.0)
    >>> cube(x).backward()
    >>> x.grad
    12.0
    """
    if not (isinstance(name, str) and name):
        raise TypeError("a primitive's first argument is its name")
    if not (derivatives and all(map(callable, (forward, *derivatives)))):
        raise TypeError(f"{name} needs a forward function and one derivative function per argument")
    return Primitive(name, name, forward, *derivatives)
