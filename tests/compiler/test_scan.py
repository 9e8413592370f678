"""`scan` and `vmap(reduce="sum")`: the plain loop's answer, at a cost that does not grow."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import graph_inputs, graphs, run_graph
from test_plans import kernels, plans  # noqa: F401
from test_training import assert_both_ways_agree

import autograd as ag
from autograd import Value, nn
from autograd.compiler.plan.kernels import ScanLoop

DATA = np.sin(np.arange(30.0))


def test_the_plain_loop():
    total, partial = ag.scan(lambda c, x: (c + x, c), 0, [1, 2, 3])
    assert (total, partial.tolist()) == (6, [0, 1, 3])
    assert ag.scan(lambda c, _: (2 * c, None), 1, length=10) == (1024, None)
    xs = {"a": np.eye(2), "b": ([5, 6], range(2))}
    _, ys = ag.scan(lambda c, x: (c, {"row": x["a"] * x["b"][0], "both": x["b"]}), None, xs)
    assert ys["row"].tolist() == [[5, 0], [0, 6]] and ys["both"][1].tolist() == [0, 1]
    assert ag.scan(lambda c, x: (c + x[0] * x[1]["y"], None), 0, ([1, 2], {"y": [3, 4]}))[0] == 11
    for no_steps in {"xs": []}, {"length": 0}:
        carry, ys = ag.scan(lambda c, x: (c + 1, c), 5, **no_steps)
        assert (carry, ys.shape) == (5, (0,))
    w = Value(2.0)
    ag.scan(lambda c, _: (c * w, None), 1.0, length=5)[0].backward()
    assert w.grad == 80


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ag.scan(lambda c, x: c, 0, [1]), "carry, None"),
        (lambda: ag.scan(lambda c, x: (c, x), 0), "xs or a length"),
        (lambda: ag.scan(lambda c, x: (c, x), 0, 10), "length="),
        (lambda: ag.scan(lambda c, x: (c, x), 0, ([1], [1, 2])), r"lengths \[1, 2\]"),
        (lambda: ag.scan(lambda c, x: (c, [0] * x), 0, [1, 2]), "one form"),
        (lambda: ag.vmap(ag.exp, reduce="mean"), "reduce"),
    ],
)
def test_errors_name_their_cause(call, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        call()


def filtered(p):
    def step(state, x):
        level, spread = state
        gain = spread / (spread + p[1] ** 2)
        return (level + gain * (x - level), (1 - gain) * spread + p[0] ** 2), (x - level) ** 2

    (level, _), errors = ag.scan(step, (p[2], 1.0), DATA)
    return level + ag.sum(errors[::3])


def along_its_arguments(p):
    xs = [[p[0] * t, 0.5] for t in range(9)]
    return ag.scan(lambda c, x: (ag.sin(c * x[0] + x[1] * p[1]), None), p[2], xs)[0]


def one_after_another(p):
    first, ys = ag.scan(lambda c, x: (ag.tanh(c + x * p[0]), c * p[1]), 0.1, DATA)
    return ag.scan(lambda c, y: (0.9 * c + y * first * p[2], None), first, ys)[0]


def nested(p):
    def outer(c, x):
        inner, ys = ag.scan(lambda d, _: (d + 0.1 * ag.cos(d * p[0] + x), d), c, length=6)
        return inner * p[1] + 0.01 * ys[2], None

    return ag.scan(outer, p[2], DATA[:7])[0]


def with_a_gradient_inside(p):
    force = ag.grad(lambda x: ag.cos(x) * p[0] / (1 + x * x))
    return ag.scan(
        lambda s, _: ((s[0] + 0.1 * s[1], s[1] - 0.1 * force(s[0])), None), (p[1], p[2]), length=20
    )[0][0]


def with_two_related_outer_values(p):
    a = p[0] * p[1]
    b = ag.sin(a)
    return ag.scan(lambda c, i: (ag.where(i % 2 == 0, c * b, c + a), None), p[2], range(11))[0]


def with_a_matrix(p):
    w = np.cos(np.arange(81.0).reshape(9, 9) * p[0]) / 3
    h, _ = ag.scan(lambda h, x: (np.tanh(w @ h + x * p[1]), None), np.zeros(9), DATA)
    return h.sum() * p[2]


def from_a_list_to_an_array(p):
    h, ys = ag.scan(lambda h, x: (np.tanh(np.array(h) * p[0] + x), (h[0], x)), [p[1], 1], DATA)
    return h[1] * p[2] + ys[0][:3].sum() * ys[1][-1]


ROLLED = [filtered, along_its_arguments, one_after_another, nested, with_a_gradient_inside]
ROLLED += [with_two_related_outer_values, with_a_matrix, from_a_list_to_an_array]
POINTS = [[0.3, 0.8, -0.4], [0.5, -0.6, 0.2]]


@pytest.mark.parametrize("f", ROLLED)
@pytest.mark.parametrize("transform", [lambda f: f, ag.grad, ag.hessian])
def test_compiled_loops_give_the_plain_loops_answers(f, transform, plans):  # noqa: F811
    g = transform(f)
    single, expected = ag.jit(g), [g(point) for point in POINTS]
    np.testing.assert_allclose([single(p) for p in POINTS], expected, rtol=1e-9, atol=1e-13)
    assert kernels(plans[-1], ScanLoop)
    np.testing.assert_allclose(ag.vmap(g)(POINTS * 9), expected * 9, rtol=1e-9, atol=1e-13)
    assert kernels(plans[-1], ScanLoop)


@settings(max_examples=10)
@given(graphs, graph_inputs, st.integers(5, 12))
def test_random_steps(graph, point, length):
    def f(p):
        def step(c, x):
            y = run_graph(ag, graph, [c[0], c[1] * x, p[2]])
            return [c[1], ag.sin(y)], y

        carry, ys = ag.scan(step, p[:2], DATA[:length])
        return carry[0] * ys[length // 2]

    np.testing.assert_allclose(ag.jit(ag.grad(f))(point), ag.grad(f)(point), rtol=1e-8, atol=1e-11)


def test_a_million_steps_make_no_larger_a_program(plans):  # noqa: F811
    def decay(n):
        return lambda k: ag.scan(lambda x, _: (x - k * x / n, x), 1.0, length=n)[0]

    for n in 1000, 10**6:
        value, slope = ag.jit(ag.value_and_grad(decay(n)))(0.7)
        assert value == pytest.approx(math.exp(n * math.log1p(-0.7 / n)), rel=1e-9)
        assert slope == pytest.approx(-math.exp((n - 1) * math.log1p(-0.7 / n)), rel=1e-9)
    small, large = (plan for plan in plans if plan.program.scans)
    assert len(large.tables) == len(small.tables) and large.work_size < 1.01e6


def test_long_ys_are_there_when_they_are_used():
    def f(k):
        return ag.scan(lambda x, _: (x * k, x), 1.0, length=3000)[1][2000]

    assert ag.jit(f)(1.001) == pytest.approx(1.001**2000)
    assert ag.jit(ag.grad(f))(1.001) == pytest.approx(2000 * 1.001**1999)


def test_a_count_in_the_carry_does_not_unroll_the_loop(plans):  # noqa: F811
    f = ag.jit(lambda k: ag.scan(lambda c, _: ((c[0] + 1, c[1] + k), None), (0, 0), length=999)[0])
    assert repr(f(0.5)) == "(999, 499.5)" and kernels(plans[-1], ScanLoop)


def test_integers_in_the_carry_that_turn_into_floats_late():
    def f(k):
        return ag.scan(lambda c, x: ((*c[1:], k * x), None), (0, 0, 0, 0), range(9))[0]

    assert repr(ag.jit(f)(2.0)) == "(10.0, 12.0, 14.0, 16.0)"


def test_a_gradient_with_respect_to_an_earlier_state():
    def f(k):
        last, states = ag.scan(lambda c, _: (c * k, c), ag.exp(k - k), length=9)
        return ag.gradients(last, [states[3]])[0]

    assert ag.jit(f)(2.0) == 2**6


def changes_its_carry_in_place(k):
    def step(c, x):
        c[0] = c[0] / 2 + x
        return c, None

    ag.scan(step, start := [k], DATA)
    return start[0]


def counts_its_steps(k):
    seen = []
    return ag.scan(lambda c, _: (seen.append(c) or c + k * len(seen), None), 0.0, length=20)[0]


def reads_an_iterator(k):
    numbers = iter(range(20))
    return ag.scan(lambda c, _: (c + k * next(numbers), None), 0.0, length=20)[0]


def generates_large_integers(k):
    return k * ag.scan(lambda s, _: ((s * 6364136223846793005 + 1) % 2**20, None), 7, length=9)[0]


@pytest.mark.filterwarnings("ignore:.*runs uncompiled")
@pytest.mark.parametrize(
    "f",
    [
        counts_its_steps,
        lambda k: ag.scan(lambda c, _: (c + (5 if c is k else 1), None), k, length=7)[0],
        changes_its_carry_in_place,
        lambda k: ag.scan(lambda c, x: (c + k * (x % 7), None), 0, [1, 2, 3, 2**60 + 1, 4.5])[0],
        reads_an_iterator,
        generates_large_integers,
        lambda k: ag.scan(lambda c, _: (c / 2 if c > 3 else c + k, None), 0.0, length=20)[0],
        lambda k: ag.scan(lambda c, i: (c + DATA[i] * k, None), 0.0, range(20))[0],
        lambda k: max(ag.scan(lambda c, _: (c + k, None), 0.0, length=20)[0], 25.0),
        lambda k: ag.scan(lambda c, _: ([*c, c[-1] * k], None), [1.0], length=9)[0][-1],
        lambda k: DATA[ag.scan(lambda c, x: (c, x > k - 1), 0.0, DATA)[1]].sum(),
    ],
)
def test_a_step_that_differs_from_time_to_time_is_not_frozen(f):
    compiled = ag.jit(f)
    assert [compiled(k) for k in (1.0, 1.5)] == pytest.approx([f(1.0), f(1.5)], rel=1e-12)


def test_a_slope_that_is_not_finite_in_one_step_goes_to_the_engine():
    f = ag.grad(
        lambda k: ag.scan(
            lambda c, x: (c + ag.log(1 / (1 + ag.exp(-k * x))), None), 0.0, [1, 2, 3, -400, 5, 6]
        )[0]
    )
    assert ag.jit(f)(1.0) == pytest.approx(f(1.0)) == pytest.approx(-400, abs=1)


class Recurrent(nn.Module):
    def __init__(self):
        self.cell, self.head = nn.Layer(7, 6, seed=0), nn.Layer(6, 1, "identity", seed=1)

    def forward(self, xs):
        return self.head(ag.scan(lambda h, x: (self.cell([x, *h]), None), [0.0] * 6, xs)[0])


@pytest.mark.parametrize("batch", [1, 5, 20])
def test_a_scan_trains(batch, plans):  # noqa: F811
    rng = np.random.default_rng(0)
    assert_both_ways_agree(
        Recurrent(), rng.normal(size=(20, 8)), rng.normal(size=20), batch_size=batch
    )
    assert any(kernels(plan, ScanLoop) for plan in plans)


class Forgetful(Recurrent):
    def forward(self, xs):
        drop = nn.Dropout(0.3)
        return self.head(ag.scan(lambda h, x: (drop(self.cell([x, *h])), None), [0.0] * 6, xs)[0])


def test_each_step_has_its_own_dropout_mask():
    rng = np.random.default_rng(0)
    assert_both_ways_agree(Forgetful(), rng.normal(size=(6, 6)), rng.normal(size=6))


def test_a_sum_of_integers_is_exact():
    assert ag.vmap(lambda n: n, reduce="sum")(np.full(1001, 2**50 + 1)) == 1001 * (2**50 + 1)


def poisson(w, x, y):
    return ag.exp(x @ w) - y * (x @ w)


@pytest.mark.parametrize("rows", [0, 1, 37, 200_000])
def test_a_likelihood_over_many_rows(rows, each_target):
    rng = np.random.default_rng(0)
    X, y, w = rng.normal(0, 0.3, (rows, 8)), rng.poisson(1.0, rows), rng.normal(size=8)
    summed = ag.vmap(ag.value_and_grad(poisson), (None, 0, 0), reduce="sum")
    value, gradient = summed(w, X, y)
    assert value == pytest.approx((np.exp(X @ w) - y * (X @ w)).sum(), rel=1e-12)
    np.testing.assert_allclose(gradient, X.T @ (np.exp(X @ w) - y), rtol=1e-10)
    assert summed(w, X, y)[1].tolist() == gradient.tolist()  # however the threads shared the rows


@pytest.mark.parametrize(("wrap", "rows"), [(lambda f: f, 50), (ag.jit, 50), (ag.jit, 300_000)])
def test_transforms_around_a_sum(wrap, rows):
    rng = np.random.default_rng(0)
    X, y, w = rng.normal(0, 0.3, (rows, 3)), rng.poisson(1.0, rows), rng.normal(size=3)
    summed = ag.vmap(poisson, (None, 0, 0), reduce="sum")
    hessian = wrap(ag.hessian(lambda w: summed(w, X, y)))(w)
    np.testing.assert_allclose(hessian, X.T * np.exp(X @ w) @ X, rtol=1e-9)


def test_summed_rows_that_branch_or_fail():
    xs = np.linspace(-2, 3, 1001)
    huber = ag.vmap(lambda x: {"n": 1, "loss": x * x if abs(x) < 1 else abs(x)}, reduce="sum")
    assert huber(xs) == {
        "n": 1001,
        "loss": pytest.approx(np.where(abs(xs) < 1, xs**2, abs(xs)).sum()),
    }
    assert ag.vmap(lambda x: [x, 1.0], reduce="sum")([1.0, 2.0]) == [3, 2]
    with pytest.raises(FloatingPointError, match="log"):
        ag.vmap(ag.grad(ag.log), reduce="sum")(xs)


@pytest.mark.parametrize(
    "xs",
    [
        [1, 2, 3, 4, 5.0],
        [1.0, 2, 3, 4, 5],
        [1, 2, 3.0, 4, 5],
        [True, True, 2, 3, 4],
        [[1, 1], [2, 2], [3, 3], [4, 4], [5, 5.0]],
        np.array([1, 2, 3, 4, 5.0], object),
    ],
)
@pytest.mark.parametrize("keep", [lambda total, x: total + x, lambda total, x: x])
def test_a_scan_along_ints_and_floats_gives_the_plain_loops_type(xs, keep):
    def f(start, xs):
        def step(carry, x):
            return keep(carry, x[1] if np.ndim(x) else x), None

        return ag.scan(step, start, xs)[0]

    for start in 0, 0.0:
        expected = repr(f(start, xs))
        assert repr(ag.jit(f)(start, xs)) == expected
        assert repr(ag.jit(lambda start: f(start, xs))(start)) == expected


def test_an_int_among_floats_does_not_unroll_a_loop_of_floats():
    xs = [0, 0.5, 1, 1.5, 2, 2.5]
    f = ag.jit(lambda w: ag.scan(lambda c, x: (c + w * x, None), 0.0, xs)[0])
    assert f(2.0) == 15 and "scan" in str(f.lower(2.0))


def test_a_scan_along_text_reads_each_item():
    f = ag.jit(lambda w: ag.scan(lambda c, x: (c + w * int(x), None), 0.0, list("11345"))[0])
    assert f(2.0) == 28


def test_a_function_that_could_loop_but_does_not_is_traced_once(capsys):
    def f(x):
        print("ran")
        return ag.scan(lambda c, _: (c * x, None), x, length=2)[0]

    assert ag.jit(f)(2.0) == 8
    assert capsys.readouterr().out.count("ran") == 2  # on Values, and then on numbers


def test_a_type_that_reaches_the_carry_late_is_the_results_type():
    def f(x):
        return ag.scan(lambda c, n: ((*c[1:], n), None), (x, x, x), range(9))[0]

    assert repr(ag.jit(f)(0.5)) == "(6, 7, 8)"
