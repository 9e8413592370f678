"""Each operation's forward value as machine instructions. No derivative appears here."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Container

from ...numerics import floats
from ...numerics.operation import OPERATIONS
from ..ir.program import Program, sides
from . import vector_math
from .ir import Register


def _maximum(x: Register, y: Register) -> Register:
    return ((x > y) | x.differs(x)).select(x, y)


def _minimum(x: Register, y: Register) -> Register:
    return ((x < y) | x.differs(x)).select(x, y)


def _comparison(test: Callable[[Register, Register], Register]) -> Callable[..., Register]:
    return lambda x, y: test(x, y).select(1.0, 0.0)


# A reduction's value when it has no terms (-0.0 + x is always x), and how it takes in one more.
FOLDS: dict[str, tuple[float, Callable[..., Register]]] = {
    "sum": (-0.0, operator.add),
    "largest": (-math.inf, _maximum),
    "dot": (-0.0, lambda so_far, x, y: x.times_plus(y, so_far)),
}


def _reduction(op: str, *operands: Register) -> Register:
    first, *rest = zip(*sides(op, operands))
    result: Register = functools.reduce(operator.mul, first)
    for term in rest:
        result = FOLDS[op][1](result, *term)
    return result


# fmt: off
POLYNOMIALS = (
    "exp", "expm1", "log", "log1p", "sin", "cos", "erf", "tanh", "sech2", "sigmoid", "softplus",
    "gelu", "normal_cdf",
)
_IN_C = (
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cos", "cosh", "erf",
    "erfc", "exp", "exp2", "expm1", "fmod", "hypot", "lgamma", "log", "log10", "log1p", "log2",
    "nextafter", "pow", "remainder", "sin", "sinh", "tan", "tanh",
)
_IN_LLVM = "ceil", "copysign", "fabs", "floor", "rint", "sqrt", "trunc"
# fmt: on


def _intrinsic(name: str, x: Register, *others: Register) -> Register:
    return x.intrinsic(name, *others)


def _twins(
    call: Callable[..., Register], names: Container[str]
) -> dict[object, Callable[..., Register]]:
    functions = [*vars(math).items(), *vars(floats).items()]
    return {
        function: functools.partial(call, name) for name, function in functions if name in names
    }


# The machine's own version of each function in `math` and `floats` that has one.
_TWINS = _twins(vector_math.lane_by_lane, _IN_C) | _twins(_intrinsic, _IN_LLVM)
_TWINS[math.gamma] = functools.partial(vector_math.lane_by_lane, "tgamma")

# An operation that is not here compiles as whatever its `forward` does to Values.
INSTRUCTIONS: dict[str, Callable[..., Register]] = {
    **{name: _TWINS[op.forward] for name, op in OPERATIONS.items() if op.forward in _TWINS},
    **dict.fromkeys(["copy", "output", "detach"], lambda x: x),
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negate": operator.neg,
    "absolute": abs,
    "relu": lambda x: (x <= 0.0).select(0.0, x),
    "leaky_relu": lambda x, slope: (x > 0.0).select(x, slope * x),
    "maximum": _maximum,
    "minimum": _minimum,
    "clip": lambda x, low, high: _minimum(_maximum(x, low), high),
    "where": lambda condition, x, y: condition.differs(0.0).select(x, y),
    "times": lambda grad, slope: grad.equals(0.0).select(0.0, grad * slope),
    "<": _comparison(operator.lt),
    "<=": _comparison(operator.le),
    ">": _comparison(operator.gt),
    ">=": _comparison(operator.ge),
    "==": _comparison(Register.equals),
    **{op: functools.partial(_reduction, op) for op in FOLDS},
    **{op: getattr(vector_math, f"write_{op}") for op in POLYNOMIALS},
}


def write_what_is_ready(program: Program, values: dict[int, Register]) -> None:
    """Add to `values` each instruction whose operands are there, as straight-line code.

    Called before a loop and again inside it, this leaves outside whatever does not change.
    """
    for i, (op, args) in enumerate(zip(program.ops, program.args)):
        if i not in values and args and all(arg in values for arg in args):
            lanes = max(values[arg].lanes for arg in args)
            values[i] = INSTRUCTIONS[op](*[values[arg].broadcast(lanes) for arg in args])
