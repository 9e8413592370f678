"""Every operation, defined once: its symbol, its value and one derivative per operand.

A derivative is written with arithmetic and the functions of this file, never with `if`, so it
runs on anything. On floats it is the backward pass, on `Value`s it gives higher derivatives and
the compiler's input, and on symbols it is the formula in an explanation.
"""

# The derivatives refer to each other, which mypy cannot follow.
# mypy: disable-error-code="has-type"
from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from math import inf, nan
from typing import Any

from . import floats

Scalar = Any  # a float, a Value or a symbol
Function = Callable[..., Scalar]

OPERATIONS: dict[str, Operation] = {}


class Operation:
    """A function of scalars and its derivatives.

    `edge` gives IEEE's answer where `forward` would raise. An operation that `selects` passes
    an operand on or ignores it; its slope of 0 is exact, and stops even an infinite gradient.
    """

    def __init__(
        self,
        name: str,
        symbol: str,
        forward: Function,
        *derivatives: Function,
        edge: Function | None = None,
        selects: bool = False,
    ) -> None:
        self.name, self.symbol = name, symbol
        self.forward, self.derivatives = forward, derivatives
        self.edge, self.selects = edge or forward, selects

    @property
    def is_built_in(self) -> bool:
        """A user's primitive may be named anything, so the name alone does not tell."""
        return OPERATIONS.get(self.name) is self

    def evaluate(self, values: Sequence[float]) -> Scalar:
        try:
            return self.forward(*values)
        except (ArithmeticError, ValueError):
            return self.edge(*values)

    def slopes(self, operands: Sequence[Scalar], wanted: Sequence[object]) -> Sequence[Scalar]:
        """The derivative in each operand. One whose `wanted` is None may be left as 0."""
        return [0.0 if w is None else d(*operands) for d, w in zip(self.derivatives, wanted)]

    def __call__(self, *operands: Scalar) -> Scalar:
        """Apply to numbers, to anything with a `_record` method, or along lists and arrays."""
        recorder = None
        for operand in operands:
            if type(operand) is float:
                continue
            if hasattr(operand, "_record"):
                recorder = operand
            elif isinstance(operand, (list, tuple)) or getattr(operand, "ndim", 0) > 0:
                return self._along(operands)
        if recorder is not None:
            return recorder._record(self, operands)
        return self.evaluate([self.number(operand) for operand in operands])

    def _along(self, operands: Sequence[Scalar]) -> Scalar:
        import numpy

        with numpy.errstate(all="ignore"):
            each = numpy.frompyfunc(self, len(operands), 1)(*operands)
        if not any(getattr(operand, "ndim", 0) for operand in operands):
            return each.tolist()
        return each.astype(float) if all(type(x) is float for x in numpy.ravel(each)) else each

    def number(self, operand: object) -> float:
        if type(operand) is float:
            return operand
        if (number := floats.as_float(operand)) is None:
            raise TypeError(f"{self.name} takes numbers and Values, not {type(operand).__name__}")
        return number

    def __str__(self) -> str:
        return self.symbol

    def __repr__(self) -> str:
        return f"<operation {self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _look_up, (self.name,)


class Reduction(Operation):
    """An operation on one or two vectors, with one derivative (a list of slopes) per vector.

    Its operands are the first vector and then the second.
    """

    def vectors(self, operands: Sequence[Scalar]) -> tuple[Sequence[Scalar], ...]:
        return (operands,) if len(self.derivatives) == 1 else two_vectors(operands)

    def evaluate(self, values: Sequence[float]) -> Scalar:
        return self.forward(*self.vectors(values))

    def slopes(self, operands: Sequence[Scalar], wanted: Sequence[object]) -> Sequence[Scalar]:
        vectors = self.vectors(operands)
        return [slope for derivative in self.derivatives for slope in derivative(*vectors)]


def two_vectors(operands: Sequence[Scalar]) -> tuple[Sequence[Scalar], Sequence[Scalar]]:
    """The operands of a dot product. A bias is the last of the first vector, and has no partner."""
    half = (len(operands) + 1) // 2
    return operands[:half], operands[half:]


def _look_up(name: str) -> Operation:
    return OPERATIONS[name]


def define(
    name: str, *definition: Any, kind: type[Operation] = Operation, **rules: Any
) -> Function:
    """Enter an operation in the table, and return a function that applies it."""
    op = OPERATIONS[name] = kind(name, *definition, **rules)
    forward, edge = op.forward, op.edge

    # The backward pass calls these on floats, so that case comes first.
    def unary(x: Scalar) -> Scalar:
        if type(x) is not float:
            return getattr(x, name)() if hasattr(type(x), name) else op(x)
        try:
            return forward(x)
        except (ArithmeticError, ValueError):
            return edge(x)

    def binary(x: Scalar, y: Scalar) -> Scalar:
        if type(x) is not float or type(y) is not float:
            return op(x, y)
        try:
            return forward(x, y)
        except (ArithmeticError, ValueError):
            return edge(x, y)

    if kind is Reduction or len(op.derivatives) > 2:
        return op
    function: Function = unary if len(op.derivatives) == 1 else binary
    function.__name__ = function.__qualname__ = name
    return function


def where(condition: Scalar, x: Scalar, y: Scalar) -> Scalar:
    """`x` if `condition` holds, else `y`. The branch not taken cannot spoil a gradient."""
    if type(condition) is bool and type(x) is float and type(y) is float:
        return x if condition else y
    return OPERATIONS["where"](condition, x, y)


def leaky_relu(x: Scalar, slope: Scalar = 0.01) -> Scalar:
    """`x` where it is positive, else `slope * x`."""
    return _leaky_relu(x, slope)


def _share(x: Scalar, y: Scalar) -> Scalar:
    return where(x > y, 1.0, where(x < y, 0.0, 0.5))


def _shares(xs: Sequence[Scalar]) -> list[Scalar]:
    top = largest(*xs)
    wins = [where(x >= top, 1.0, 0.0) for x in xs]
    share = divide(1.0, total(*wins))
    return [win * share for win in wins]


def _bell(x: Scalar) -> Scalar:
    return exp(-0.5 * x * x) / math.sqrt(2 * math.pi)


def _dot(xs: Sequence[float], ys: Sequence[float]) -> float:
    return sum(map(operator.mul, xs, ys), 0.0)


# fmt: off
define("add", "+", operator.add, lambda x, y: 1.0, lambda x, y: 1.0)
define("subtract", "−", operator.sub, lambda x, y: 1.0, lambda x, y: -1.0)
define("multiply", "×", operator.mul, lambda x, y: y, lambda x, y: x)
define("negate", "−", operator.neg, lambda x: -1.0)
divide = define("divide", "÷", operator.truediv,
                lambda x, y: divide(1.0, y),
                lambda x, y: -divide(divide(x, y), y),  # y·y could overflow
                edge=floats.divide_by_zero)
power = define("power", "**", math.pow,
               lambda x, y: times(y, power(x, y - 1.0)),
               lambda x, y: times(power(x, y), log(where(x == 0, where(y > 1, 1.0, x), x))),
               edge=floats.power_out_of_range)

exp = define("exp", "exp", math.exp, lambda x: exp(x), edge=lambda x: inf)
expm1 = define("expm1", "expm1", math.expm1, lambda x: exp(x), edge=lambda x: inf)
log = define("log", "log", math.log, lambda x: divide(1.0, x),
             edge=lambda x: -inf if x == 0 else nan)
log1p = define("log1p", "log1p", math.log1p, lambda x: divide(1.0, 1.0 + x),
               edge=lambda x: -inf if x == -1 else nan)
sqrt = define("sqrt", "sqrt", math.sqrt, lambda x: divide(0.5, sqrt(x)), edge=lambda x: nan)
sin = define("sin", "sin", math.sin, lambda x: cos(x), edge=lambda x: nan)
cos = define("cos", "cos", math.cos, lambda x: -sin(x), edge=lambda x: nan)
tan = define("tan", "tan", math.tan, lambda x: 1.0 + tan(x) ** 2, edge=lambda x: nan)
atan = define("atan", "atan", math.atan, lambda x: 1.0 / (1.0 + x * x))
erf = define("erf", "erf", math.erf, lambda x: 2 / math.sqrt(math.pi) * exp(-(x * x)))

# These slopes come from the input: 1 − σ(x) and 1 − tanh²(x) would round to 0 as x grows.
sigmoid = define("sigmoid", "σ", floats.sigmoid, lambda x: sigmoid(x) * sigmoid(-x))
tanh = define("tanh", "tanh", math.tanh, lambda x: sech2(x))
sech2 = define("sech2", "sech²", floats.sech2, lambda x: -2.0 * tanh(x) * sech2(x))
softplus = define("softplus", "softplus", floats.softplus, lambda x: sigmoid(x))
gelu = define("gelu", "gelu", floats.gelu, lambda x: normal_cdf(x) + times(_bell(x), x))
normal_cdf = define("normal_cdf", "Φ", floats.normal_cdf, _bell)

relu = define("relu", "relu", lambda x: 0.0 if x <= 0.0 else x,
              lambda x: 1.0 * (x > 0.0), selects=True)
_leaky_relu = define("leaky_relu", "leaky_relu", lambda x, slope: x if x > 0 else slope * x,
                     lambda x, slope: where(x > 0, 1.0, slope),
                     lambda x, slope: where(x > 0, 0.0, x))
define("absolute", "abs", abs, lambda x: where(x > 0, 1.0, where(x < 0, -1.0, 0.0)))
maximum = define("maximum", "max", floats.maximum, _share, lambda x, y: _share(y, x), selects=True)
minimum = define("minimum", "min", floats.minimum, lambda x, y: _share(y, x), _share, selects=True)
clip = define("clip", "clip", lambda x, low, high: floats.minimum(floats.maximum(x, low), high),
              lambda x, low, high: where(x > low, where(x < high, 1.0, 0.0), 0.0),
              lambda x, low, high: where(x > low, 0.0, where(low < high, 1.0, 0.0)),
              lambda x, low, high: where(maximum(x, low) < high, 0.0, 1.0), selects=True)
define("where", "where", lambda condition, x, y: x if condition else y,
       lambda condition, x, y: 0.0,
       lambda condition, x, y: where(condition, 1.0, 0.0),
       lambda condition, x, y: where(condition, 0.0, 1.0), selects=True)

total = define("sum", "Σ", lambda xs: sum(xs, 0.0), lambda xs: [1.0] * len(xs), kind=Reduction)
define("dot", "dot", _dot, lambda xs, ys: ys, lambda xs, ys: xs, kind=Reduction)
# A neuron's sum. The bias is the last of the weights, and has no input.
define("affine", "w·x + b", lambda ws, xs: sum(map(operator.mul, ws, xs), 0.0) + ws[-1],
       lambda ws, xs: [*xs, 1.0], lambda ws, xs: ws[:-1], kind=Reduction)
largest = define("largest", "max", floats.largest, _shares, kind=Reduction, selects=True)

# The chain rule's own product and sum of products: a first factor of 0 gives 0, even beside NaN.
times = define("times", "×", lambda x, y: x * y if x else 0.0, lambda x, y: y, lambda x, y: x)
define("chain", "dot", lambda xs, ys: sum([x * y for x, y in zip(xs, ys) if x], 0.0),
       lambda xs, ys: ys, lambda xs, ys: xs, kind=Reduction)
define("identity", "=", operator.pos, lambda x: 1.0)
define("detach", "detach", operator.pos, lambda x: 0.0, selects=True)
# fmt: on
