"""Gradients through numbers that lie outside float64's range, against mpmath."""

import math
from decimal import Decimal

import mpmath as mp
import pytest

import autograd as ag
from autograd import losses
from autograd.numerics.operation import OPERATIONS
from autograd.numerics.wide import Wide

TINY = "sin tan asin atan sinh tanh asinh atanh erf expm1 log1p cbrt sqrt"


def softplus(x):
    return mp.log1p(mp.exp(x))


def slope_of_log(exact, x):
    with mp.workdps(60):
        step = mp.mpf(10) ** -20
        return float((mp.log(abs(exact(x + step))) - mp.log(abs(exact(x - step)))) / (2 * step))


@pytest.mark.parametrize(
    ("f", "exact", "x"),
    [
        (ag.erfc, mp.erfc, 26.6),
        (ag.erfc, mp.erfc, 27.1),
        (ag.normal_cdf, mp.ncdf, -38.3),
        (ag.gelu, lambda x: x * mp.ncdf(x), -38.3),
        (ag.exp2, lambda x: 2**x, -1070.3),
        (ag.cosh, mp.cosh, 710.3),
        (ag.sinh, mp.sinh, -710.3),
        (lambda x: ag.softmax([0.0, x])[1], lambda x: 1 / (1 + mp.exp(-x)), -740),
        (lambda x: ag.logaddexp(x, 0), softplus, -740),
        (lambda x: ag.logsumexp([0, x]), softplus, -740),
        (lambda x: losses.cross_entropy([x, 0], 1), softplus, -740),
        (lambda x: losses.binary_cross_entropy(x, 0), softplus, -740),
    ],
)
@pytest.mark.parametrize(("log", "base"), [(ag.log, math.e), (ag.log2, 2), (ag.log10, 10)])
def test_the_logarithm_of_a_number_at_the_edge_of_the_range(f, exact, x, log, base):
    found = ag.grad(lambda x: log(abs(f(x))))(x)
    assert found == pytest.approx(slope_of_log(exact, x) / math.log(base), rel=1e-11)


@pytest.mark.parametrize(
    ("f", "exact"),
    [
        *[(getattr(ag, name), getattr(mp, name)) for name in TINY.split()],
        (lambda x: ag.hypot(x, 2 * x), lambda x: x),
        (lambda x: ag.atan2(x, 3), lambda x: x),
        (lambda x: ag.leaky_relu(-x), lambda x: x),
        (lambda x: ag.clip(x, -1, 1), lambda x: x),
        (ag.lgamma, mp.loggamma),
    ],
)
def test_a_function_of_a_number_that_has_underflowed(f, exact):
    found = ag.grad(lambda x: ag.log(abs(f(ag.exp(x)))))(-740)
    assert found == pytest.approx(slope_of_log(lambda x: exact(mp.exp(x)), -740), rel=1e-11)


@pytest.mark.parametrize("name", ["log1p", "asinh", "acosh", "cbrt", "log2", "lgamma"])
def test_a_function_of_a_number_that_has_overflowed(name):
    exact = {"log2": lambda x: mp.log(x, 2), "lgamma": mp.loggamma}.get(name) or getattr(mp, name)
    found = OPERATIONS[name](Wide(Decimal("1e400"))).number
    assert abs(mp.mpf(str(found)) / exact(mp.mpf("1e400")) - 1) < 1e-14


def test_an_operation_that_takes_only_floats_gives_nan_where_it_would_lose_digits():
    root = ag.primitive("root", math.sqrt, lambda x: 0.5 / math.sqrt(x))
    fade = ag.primitive("fade", math.exp, math.exp)
    assert math.isnan(ag.grad(lambda x: ag.log(root(ag.exp(x))))(-740))
    assert math.isnan(ag.grad(lambda x: ag.log(fade(x)))(-740))
    assert math.isnan(ag.grad(lambda x: ag.log(ag.fmod(ag.exp(x), 1)))(-740))
    # Here the size of what underflowed does not matter.
    assert ag.grad(lambda x: ag.log(ag.exp(x)) * fade(ag.exp(x)) * ag.cos(ag.exp(x)))(-740) == 1


@pytest.mark.parametrize(("name", "x"), [("sinh", 800), ("sinh", -800), ("expm1", 800)])
def test_a_result_that_overflows(name, x):
    found = OPERATIONS[name](Wide(float(x))).number
    assert abs(mp.mpf(str(found)) / getattr(mp, name)(x) - 1) < 1e-14
