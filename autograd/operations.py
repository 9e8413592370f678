"""Lesson 1: every operation, as a value and its local derivatives.

Each row below defines one operation. Read `multiply` first: its value is x·y, and its slopes are
(y, x), the derivative in each operand. An operation is an object with these two uses:

>>> multiply.evaluate([2.0, 3.0])
6.0
>>> multiply.slopes(2.0, 3.0)
(3.0, 2.0)

It can also be called, as in `exp(x)`. So a slope uses only arithmetic and other operations, and
runs on anything. On floats it serves the backward pass, on `Value`s it gives higher derivatives,
and on symbols it writes a formula.
"""

# The slopes refer to each other, which mypy cannot follow.
# mypy: disable-error-code="has-type"
from __future__ import annotations

import math
import operator

from .numerics import floats  # functions of floats that `math` lacks, such as the sigmoid
from .numerics.operation import define

# fmt: off
#                  name        symbol  value             slopes
add      = define("add",       "+",    operator.add,     lambda x, y: (1.0, 1.0))
subtract = define("subtract",  "−",    operator.sub,     lambda x, y: (1.0, -1.0))
multiply = define("multiply",  "×",    operator.mul,     lambda x, y: (y, x))
divide   = define("divide",    "÷",    operator.truediv, lambda x, y: (1 / y, -(x / y) * (1 / y)))
negate   = define("negate",    "−",    operator.neg,     lambda x: (-1.0,))

exp      = define("exp",       "exp",  math.exp,         lambda x: (exp(x),))
log      = define("log",       "log",  math.log,         lambda x: (1.0 / x,))
sqrt     = define("sqrt",      "sqrt", math.sqrt,        lambda x: (0.5 / sqrt(x),))
sin      = define("sin",       "sin",  math.sin,         lambda x: (cos(x),))
cos      = define("cos",       "cos",  math.cos,         lambda x: (-sin(x),))

# Books write σ′ = σ·(1 − σ) and tanh′ = 1 − tanh². These forms are equal to those, and stay
# accurate for large x, where the subtraction would round to 0.
sigmoid  = define("sigmoid",   "σ",     floats.sigmoid,  lambda x: (sigmoid(x) * sigmoid(-x),))
tanh     = define("tanh",      "tanh",  math.tanh,       lambda x: (sech2(x),))
sech2    = define("sech2",     "sech²", floats.sech2,    lambda x: (-2.0 * tanh(x) * sech2(x),))

# `selects` says that it passes its operand on or ignores it, as an `if` would.
relu     = define("relu", "relu", floats.relu, lambda x: (1.0 * (x > 0.0),), selects=True)

# The slopes of xʸ are y·xʸ⁻¹ and xʸ·log x. `times` and `power_log` are those two products. They
# give 0 where plain arithmetic would meet 0 × ∞, as it does for x⁰ and 0ʸ.
power     = define("power", "**", math.pow,
                   lambda x, y: (times(y, power(x, y - 1.0)), power_log(x, y)))
times     = define("times", "×", lambda x, y: x * y if x else 0.0, lambda x, y: (y, x))
power_log = define("power_log", "power_log", floats.power_log,
                   lambda x, y: (y * power_log(x, y - 1.0) + power(x, y - 1.0),
                                 power_log(x, y / 2.0) ** 2))
# fmt: on

# A sum or a dot product is one node, however many operands it has. The operands of w·x are the
# weights and then the inputs. Those of w·x + b are the weights, the bias, and then the inputs.


def dot_value(*operands: float) -> float:
    n = len(operands) // 2
    weights, inputs = operands[:n], operands[n:]
    return sum(map(operator.mul, weights, inputs), 0.0)


def dot_slopes(*operands: float) -> tuple[float, ...]:
    n = len(operands) // 2
    weights, inputs = operands[:n], operands[n:]
    return *inputs, *weights  # a weight's slope is its input, and an input's is its weight


def affine_value(*operands: float) -> float:
    n = len(operands) // 2
    weights, bias, inputs = operands[:n], operands[n], operands[n + 1 :]
    return sum(map(operator.mul, weights, inputs), 0.0) + bias


def affine_slopes(*operands: float) -> tuple[float, ...]:
    n = len(operands) // 2
    weights, inputs = operands[:n], operands[n + 1 :]
    return *inputs, 1.0, *weights


total = define("sum", "Σ", lambda *xs: sum(xs, 0.0), lambda *xs: (1.0,) * len(xs))
dot = define("dot", "dot", dot_value, dot_slopes)
affine = define("affine", "w·x + b", affine_value, affine_slopes)
