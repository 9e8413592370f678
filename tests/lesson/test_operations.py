"""Every operation in the table against mpmath, and proof that the checks can fail."""

import itertools
import math
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import EXACT, LAST_IS_A_CLASS, graph_inputs, graphs, partial, points, run_graph
from scipy import special

import autograd as ag
from autograd import Value
from autograd.numerics.operation import OPERATIONS

NAMES = sorted(OPERATIONS.keys() - {"detach"})  # detach's slope is not its value's, by design
EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 800.0, -800.0, 1e308, -1e308, 5e-324]
EDGES += [math.inf, -math.inf, math.nan]


def check_operation(name, point):
    exact = EXACT[name][0]
    xs = [Value(x) for x in point]
    y = OPERATIONS[name](*xs)
    assert y.data == OPERATIONS[name](*point)
    assert y.data == pytest.approx(float(exact(*map(mp.mpf, point))), rel=1e-14, abs=1e-300)
    y.backward()
    slopes = [partial(exact, point, i) for i in range(len(point))]
    assert [x.grad for x in xs] == pytest.approx(slopes, rel=1e-11, abs=1e-40)
    assert list(y.local_derivatives()) == [x.grad for x in xs]


def check_graph(graph, point):
    xs = [Value(x) for x in point]
    run_graph(ag, graph, xs).backward()
    exact = [partial(lambda *p: run_graph(mp, graph, p), point, i) for i in range(3)]
    assert [x.grad for x in xs] == pytest.approx(exact, rel=1e-9, abs=1e-11)


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=25)
@given(data=st.data())
def test_value_and_derivatives(name, data):
    check_operation(name, data.draw(points(name)))


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=6)
@given(data=st.data())
def test_second_derivatives(name, data):
    point = data.draw(points(name))
    found = ag.hessian(lambda xs: OPERATIONS[name](*xs))(list(point))
    for i, j in itertools.product({0, len(point) // 2, len(point) - 1}, repeat=2):
        assert found[i][j] == pytest.approx(partial(EXACT[name][0], point, i, j), 1e-9, 1e-25)


@given(graphs, graph_inputs)
def test_random_graphs(graph, point):
    check_graph(graph, point)


@pytest.mark.parametrize("name", ["tanh", "multiply", "divide"])
def test_a_planted_error_of_a_thousandth_is_caught(name, monkeypatch):
    op, point = OPERATIONS[name], (0.7, -1.3)[: len(EXACT[name]) - 1]
    graph = [(2, 0, 1), (3, 3, 2)]
    check_operation(name, point)
    check_graph(graph, [0.7, -1.3, 0.4])
    right = op.slopes
    monkeypatch.setattr(op, "slopes", lambda *xs: (right(*xs)[0] * 1.001, *right(*xs)[1:]))
    with pytest.raises(AssertionError):
        check_operation(name, point)
    with pytest.raises(AssertionError):
        check_graph(graph, [0.7, -1.3, 0.4])
    with pytest.raises(AssertionError, match="finite differences"):
        ag.gradcheck(op, *point)


@pytest.mark.parametrize("name", NAMES)
def test_no_number_makes_an_operation_raise(name):
    arity = len(EXACT[name]) - 1
    for point in itertools.product(EDGES, repeat=min(arity, 3)):
        y = OPERATIONS[name](*[Value(point[i % 3]) for i in range(arity)])
        assert {type(x) for x in (y.data, *y.local_derivatives())} == {float}


UFUNCS = {name: getattr(np, re.sub("^a(?=sin|cos|tan)", "arc", name), None) for name in NAMES}
UFUNCS = {name: twin for name, twin in UFUNCS.items() if isinstance(twin, np.ufunc)}
UFUNCS |= {"erfc": special.erfc, "digamma": special.digamma}


@pytest.mark.parametrize("name", UFUNCS)
def test_edges_are_ieees(name):
    for point in itertools.product(EDGES, repeat=len(EXACT[name]) - 1):
        with np.errstate(all="ignore"):
            expected = UFUNCS[name](*map(np.float64, point))
        if (name, point) != ("power", (-math.inf, 0.5)):  # NumPy takes a square root there
            assert OPERATIONS[name](*point) == pytest.approx(expected, nan_ok=True), point


@pytest.mark.parametrize(
    "name", sorted(set(NAMES) - {"where", "copysign", "<", "<=", ">", ">=", "=="})
)
def test_nan_passes_through(name):
    arity = len(EXACT[name]) - 1
    for i in range(arity - (name in LAST_IS_A_CLASS)):
        other = 1.0 if name in LAST_IS_A_CLASS else -2.0
        assert math.isnan(OPERATIONS[name](*[math.nan if j == i else other for j in range(arity)]))


TINY_TO_HUGE = [1e-300, 1e-160, 1e-20, 1e-3, 7.0, 1e20, 1e160, 1e308]
NEAR_ONE = [1e-300, 1e-20, -1e-9, 1 - 2**-53, -1 + 1e-12]
FAR_POINTS = {
    **{name: [(x,) for x in TINY_TO_HUGE] for name in ("asinh", "atan", "cbrt", "log2", "log10")},
    **{name: [(x,) for x in NEAR_ONE] for name in ("asin", "acos", "atanh")},
    **{name: list(itertools.product(TINY_TO_HUGE[1:-1], repeat=2)) for name in ("hypot", "atan2")},
    "acosh": [(1 + 2**-52,), (1e20,), (1e160,), (1e308,)],
    "sinh": [(1e-300,), (-710.0,)],
    "cosh": [(1e-300,), (-710.0,)],
    "logaddexp": [(700.0, 0.0), (-1e4, -1e4 + 1), (0.0, -50.0)],
}


@pytest.mark.parametrize("name", FAR_POINTS)
def test_slopes_keep_their_digits_at_huge_and_tiny_arguments(name):
    op, exact = OPERATIONS[name], EXACT[name][0]
    for point in FAR_POINTS[name]:
        with mp.workdps(1400):
            first, second = (partial(exact, point, *[0] * n) for n in (1, 2))
        assert ag.grad(op)(*point) == pytest.approx(first, rel=1e-14, abs=1e-320), point
        if 1e-300 < abs(second) < 1e300:
            assert ag.grad(ag.grad(op))(*point) == pytest.approx(second, rel=1e-13, abs=0), point


@pytest.mark.parametrize("n", [0, 1, 2, 3, 8, 40])
def test_polygamma_of_any_order_on_the_whole_line(n):
    xs = [1e-5, 0.3, 1.0, 1.4616321449683622, 1.2, 1.77, 9.5, 1e4, 1e7, -1e-5, -0.3, -2.25, -40.1]
    exact = [float(mp.psi(n, x)) for x in xs]
    for found in [ag.polygamma(n, x) for x in xs], ag.vmap(lambda x: ag.polygamma(n, x))(xs):
        assert list(found) == pytest.approx(exact, rel=3e-14, abs=0)


def test_lgamma_at_its_zeros_and_poles_and_to_the_fifth_derivative():
    for x in 1 + 1e-12, 1 - 1e-7, 2 + 1e-9, 1.9999, 3.0, 1e-300, 1e300, -0.5:
        assert ag.lgamma(x) == pytest.approx(float(mp.loggamma(x).real), rel=2e-15, abs=0)
    assert [ag.lgamma(x) for x in (1, 2, 0, -3, 1e308)] == [0, 0, math.inf, math.inf, math.inf]
    derivative = ag.lgamma
    for n in range(5):
        derivative = ag.grad(derivative)
        assert derivative(2.5) == pytest.approx(float(mp.psi(n, 2.5)), rel=1e-14)


def pythons_own(x, y):
    steps = math.floor(x), math.ceil(x), math.trunc(x), round(x), x // y, 7 // y
    return [*steps, x % y, 7 % y, *divmod(x, y), *divmod(7, y), *(round(x, n) for n in (-1, 1, 2))]


@pytest.mark.parametrize("x", [2.5, -2.5, 3.5, 0.15, 0.285, 2.675, 1.0, 25.0, -0.3, 1e17])
@pytest.mark.parametrize("y", [0.1, -3.0])
def test_pythons_rounding_and_remainders(x, y):
    assert [v.data for v in pythons_own(Value(x), Value(y))] == pythons_own(x, y)
    assert COMPILED_ROUNDING(x, y) == pythons_own(x, y)
    assert int(Value(x)) == int(x)


COMPILED_ROUNDING = ag.jit(pythons_own)


@pytest.mark.parametrize("leave", [float, math.exp])
def test_a_value_still_cannot_become_a_float(leave):
    with pytest.raises(TypeError, match="gradient"):
        leave(Value(2.0))


def test_a_step_shields_what_is_behind_it():
    for step in ag.floor, ag.ceil, ag.sign, ag.round:
        assert ag.grad(lambda x: step(ag.sqrt(x)) + x)(0.0) == 1  # noqa: B023


def test_every_function_and_method_pickles():
    for function in [getattr(ag, name) for name in dir(ag) if name in OPERATIONS]:
        assert function is pickle.loads(pickle.dumps(function))
    assert pickle.loads(pickle.dumps(Value.asinh)) is Value.arcsinh


STUDENTS_ROWS = """
cube = define("cube", "cube", lambda x: x * x * x, lambda x: (3.0 * x * x,))
gamma = define("gamma", "Γ", math.gamma, lambda x: (0.0,))
square = define("square", "square", lambda x: x * x, lambda x: (2.0 * x,))
"""
STUDENTS_PROGRAM = """
import numpy as np, autograd as ag
from autograd.operations import cube, gamma
print(cube(ag.Value(2)).data, ag.jit(ag.grad(cube))(2), ag.jit(cube)(2), ag.jit(gamma)(5))
print(np.square(ag.Value(3)).op.name)
"""


def test_a_new_row_is_all_that_a_new_operation_needs(tmp_path):
    shutil.copytree(Path(ag.__file__).parent, tmp_path / "autograd")
    with open(tmp_path / "autograd/operations.py", "a", encoding="utf-8") as table:
        table.write(STUDENTS_ROWS)
    command = [sys.executable, "-W", "error", "-c", STUDENTS_PROGRAM]
    output = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert output.split() == ["8.0", "12.0", "8.0", "24.0", "square"]
