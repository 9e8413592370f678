"""Each ufunc as a function of scalars.

A ufunc that has the name of a row in the table of operations is that row. The rest are below. None
of them branches: a condition is a bool, or in traced code a `Value` that is 0 or 1.
"""

from __future__ import annotations

import functools
import math
import operator
import sys
from typing import Any

import numpy as np

from ..engine import Value
from ..numerics.operation import OPERATIONS, Function, Scalar
from ..operations import exp, log, sigmoid
from ..rules.choices import maximum, minimum, where
from ..rules.elementary import log1p, logaddexp, normal_cdf, softplus
from ..rules.gamma import digamma, lgamma
from ..rules.rounding import copysign, floor
from ..value import mode
from .advice import unsupported

_COMPARISONS = {OPERATIONS[name] for name in ("<", "<=", ">", ">=", "==")}


def is_condition(x: Scalar) -> bool:
    return x.op in _COMPARISONS if isinstance(x, Value) else isinstance(x, (bool, np.bool_))


def choose(condition: Scalar, x: Scalar, y: Scalar) -> Scalar:
    """`where`, which makes no node if the condition is known."""
    if isinstance(condition, Value):
        return where(condition, x, y)
    return x if condition else y


def truth(x: Scalar) -> Scalar:
    return x if is_condition(x) else x != 0


def negation(x: Scalar) -> Scalar:
    return x == 0


def both(x: Scalar, y: Scalar) -> Scalar:
    return truth(choose(truth(x), truth(y), False))


def either(x: Scalar, y: Scalar) -> Scalar:
    return truth(choose(truth(x), True, truth(y)))


def differ(x: Scalar, y: Scalar) -> Scalar:
    return truth(x) != truth(y)


def is_nan(x: Scalar) -> Scalar:
    return negation(x >= -math.inf)


def goes_wrong(condition: Scalar) -> bool:
    """For a rare case. Compiled code does not branch on it, but hands the call to the engine."""
    if isinstance(condition, Value) and (trace := mode.tracing()):
        trace.must_be_finite.append(where(condition, math.nan, 0.0))
        return False
    return bool(condition)


def _row(name: str, on_values: Function | None = None) -> Function:
    """An operation, by its quickest route. Python's own operators would raise on 1.0 / 0.0."""
    op = OPERATIONS[name]
    if on_values is not None:
        return lambda x, y: (
            on_values(x, y) if isinstance(x, Value) or isinstance(y, Value) else op(x, y)
        )
    return op


_divide, _power = _row("divide", operator.truediv), _row("power", operator.pow)


def _times_log(x: Scalar, logarithm: Scalar) -> Scalar:
    """x × a logarithm, taken as 0 where that would be 0 × ∞."""
    return choose(both(x == 0, abs(logarithm) == math.inf), 0.0, x * logarithm)


def _logit(p: Scalar) -> Scalar:
    near_half = log1p(2.0 * p - 1.0) - log1p(1.0 - 2.0 * p)  # where the quotient would lose digits
    return choose(abs(p - 0.5) < 0.2, near_half, log(_divide(p, 1.0 - p)))


def _log_normal_cdf(x: Scalar) -> Scalar:
    step, series = _divide(-1.0, x * x), 0.0
    for odd in range(15, 0, -2):
        series = (series + 1.0) * step * odd
    far = -0.5 * x * x - log(-x * math.sqrt(2 * math.pi)) + log1p(series)  # Φ itself underflows
    return choose(x > 0, log1p(-normal_cdf(-x)), choose(x < -30, far, log(normal_cdf(x))))


def _gamma(x: Scalar) -> Scalar:
    sign = choose(x == floor(x), math.nan, 1.0 - 2.0 * (floor(x) % 2.0))
    return exp(lgamma(x)) * choose(x < 0, sign, 1.0)


# On arrays of bools, NumPy takes these for logic.
ON_CONDITIONS: dict[str, Function] = {
    "add": either,
    "maximum": either,
    "bitwise_or": either,
    "multiply": both,
    "minimum": both,
    "bitwise_and": both,
    "subtract": differ,  # as in np.diff
    "bitwise_xor": differ,
    "invert": negation,
}

PREDICATES: dict[str, Function] = {
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "isnan": is_nan,
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: abs(x) < math.inf,
    "signbit": lambda x: copysign(1.0, x) < 0,
    "logical_and": both,
    "logical_or": either,
    "logical_xor": differ,
    "logical_not": negation,
}

_OPERATORS: dict[str, Function] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": _divide,
    "negative": operator.neg,
    **dict.fromkeys(["power", "float_power"], _power),
    **dict.fromkeys(["positive", "conjugate"], operator.pos),
    **dict.fromkeys(["absolute", "fabs"], abs),
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "invert": operator.invert,
    "left_shift": operator.lshift,
    "right_shift": operator.rshift,
}

_COMPOSED: dict[str, Function] = {
    "square": lambda x: x * x,
    "reciprocal": lambda x: _divide(1.0, x),
    **dict.fromkeys(["degrees", "rad2deg"], lambda x: x * (180.0 / math.pi)),
    **dict.fromkeys(["radians", "deg2rad"], lambda x: x * (math.pi / 180.0)),
    "logaddexp2": lambda x, y: logaddexp(x * math.log(2), y * math.log(2)) / math.log(2),
    "fmax": lambda x, y: choose(is_nan(x), y, choose(is_nan(y), x, maximum(x, y))),
    "fmin": lambda x, y: choose(is_nan(x), y, choose(is_nan(y), x, minimum(x, y))),
    "heaviside": lambda x, at_zero: choose(x == 0, at_zero, choose(is_nan(x), x, 1.0 * (x > 0))),
    "ldexp": lambda x, n: x * _power(2.0, n),
    # scipy.special
    "gammaln": lgamma,
    "gamma": _gamma,
    "loggamma": lambda x: choose(x < 0, math.nan, lgamma(x)),
    "psi": digamma,
    "ndtr": normal_cdf,
    "log_ndtr": _log_normal_cdf,
    "expit": sigmoid,
    "log_expit": lambda x: -softplus(-x),
    "logit": _logit,
    "xlogy": lambda x, y: _times_log(x, log(y)),
    "xlog1py": lambda x, y: _times_log(x, log1p(y)),
}


@functools.lru_cache(maxsize=512)
def function_for(ufunc: np.ufunc) -> Function:
    name = ufunc.__name__
    if ufunc.types == [f"{'O' * ufunc.nin}->O"]:  # from np.frompyfunc or np.vectorize
        return lambda *xs: ufunc(*map(boxed, xs))
    homes = np, sys.modules.get("scipy.special")
    if name == "clip" or any(getattr(home, name, None) is ufunc for home in homes):
        if function := PREDICATES.get(name) or _OPERATORS.get(name):
            return function
        if (row := name.replace("arc", "a")) in OPERATIONS:
            if OPERATIONS[row].slopes.__code__.co_argcount == ufunc.nin:
                return _row(row)
        elif name in _COMPOSED:
            return _COMPOSED[name]
    raise unsupported(name)


def boxed(x: Any) -> Any:
    """`x` as a plain object array, which NumPy does not hand back to us."""
    return np.asarray(x, dtype=object)


def each(function: Function, *operands: Any) -> Any:
    """`function` on each element, broadcast. Elements that are not arrays give a scalar."""
    with np.errstate(all="ignore"):  # or NumPy would warn of Python's own overflows
        return np.frompyfunc(function, len(operands), 1)(*map(boxed, operands))


def is_mask(x: Any) -> bool:
    """Whether `x` stands for bools. A mask shows in its elements, so no reshaping can lose it."""
    x = np.asarray(x)
    if x.dtype != object or not x.size:
        return bool(x.dtype == bool)
    return all(map(is_condition, x.flat))


def holds_values(x: Any) -> bool:
    return any(isinstance(item, Value) for item in boxed(x).flat)


def is_traced(*arrays: Any) -> bool:
    """Whether code that serves other numbers too is being made from these."""
    return mode.tracing() is not None and any(map(holds_values, arrays))


def settled(conditions: Any) -> Any:
    """Conditions as NumPy's own bools, unless they are yet to be known."""
    return conditions if is_traced(conditions) else np.asarray(conditions, dtype=bool)[()]


def numbers(x: Any) -> Any:
    """The numbers in `x`, for a result that has no gradient. Compiled code checks every one."""
    if (x := np.asarray(x)).dtype != object:
        return x
    return np.asarray(each(lambda v: v.data if isinstance(v, Value) else v, x), dtype=float)
