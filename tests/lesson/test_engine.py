"""The numeric rules, with the inputs that other engines get wrong."""

import copy
import gc
import math
import os
import pickle
import subprocess
import sys
import threading
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest

import autograd as ag
from autograd import Value, losses

# function, point, value, slopes
CASES = [
    (lambda x: x**0, [0], 1, [0]),
    (lambda x, y: x**y, [0, 2], 0, [0, 0]),
    (lambda x: x**3, [-2], -8, [12]),
    (lambda x: 0**x, [2], 0, [0]),
    (lambda x: x / 49, [49], 1, [1 / 49]),
    (lambda x, y: x / y, [1e-200, 1e-200], 1, [1e200, -1e200]),
    (lambda x: ag.where(x > 0, ag.sqrt(x), 0), [-4], 0, [0]),
    (lambda x: ag.where(x != 0, ag.sin(x) / x, 1), [0], 1, [0]),
    (lambda x: ag.relu(ag.sqrt(x) - 1), [0], 0, [0]),
    (lambda x: ag.sqrt(ag.relu(x)), [-1], 0, [0]),
    (lambda x: ag.sqrt(ag.maximum(x, 0)), [-1], 0, [0]),
    (lambda x: ag.sqrt(ag.clip(x, 0, 1)), [-1], 0, [0]),
    (lambda x: 1 / (1 + ag.exp(-x)), [-800], 0, [0]),
    (ag.sigmoid, [40], 1, [4.248354255291589e-18]),
    (ag.tanh, [20], 1, [1.6993417021166355e-17]),
    (ag.softplus, [21], 21.000000000758256, [0.9999999992417439]),
    (ag.softplus, [0], math.log(2), [0.5]),
    (lambda x: losses.binary_cross_entropy(x, 1), [-60], 60, [-1]),
    (lambda x, y: ag.logsumexp([x, y]), [1000, 1000], 1000.6931471805599, [0.5, 0.5]),
    (lambda x, y: ag.logsumexp([x, y]), [0, -50], math.exp(-50), [1, math.exp(-50)]),
    (lambda x: ag.logsumexp([x, -math.inf]), [3], 3, [1]),
    (lambda x, y: ag.softmax([x, y])[0], [50, 0], 1, [math.exp(-50), -math.exp(-50)]),
    (lambda x: losses.cross_entropy([x, 0], 0), [50], math.exp(-50), [-math.exp(-50)]),
    (ag.relu, [0], 0, [0]),
    (abs, [0], 0, [0]),
    (lambda x: ag.clip(x, 0, 1), [1], 1, [0]),
    (lambda x: ag.clip(x, 0, 1), [0], 0, [0]),
    (ag.maximum, [2, 2], 2, [0.5, 0.5]),
    (ag.minimum, [2, 2], 2, [0.5, 0.5]),
    (lambda x: x * x.detach(), [3], 9, [3]),
]


def by_backward(f, point):
    xs = [Value(x) for x in point]
    y = f(*xs)
    y.backward()
    return y.data, [x.grad for x in xs]


def by_jit(f, point):
    return ag.jit(ag.value_and_grad(lambda xs: f(*xs)))(point)


def by_vmap(f, point):
    values, slopes = ag.vmap(ag.value_and_grad(lambda xs: f(*xs)))([point] * 3)
    return values[2], slopes[2]


@pytest.mark.parametrize("way", [by_backward, by_jit, by_vmap])
@pytest.mark.parametrize(("f", "point", "value", "slopes"), CASES)
def test_hard_cases(way, f, point, value, slopes):
    found, gradient = way(f, point)
    assert found == pytest.approx(value, rel=1e-15, abs=0)
    assert gradient == pytest.approx(slopes, rel=1e-15, abs=0)


def test_division_is_exact():
    assert (Value(49) / 49).data == 1


@pytest.mark.parametrize("way", [by_backward, by_jit, by_vmap])
def test_a_result_that_is_not_finite_names_its_cause(way):
    with pytest.raises(FloatingPointError, match=r"'root' where power .*-8\.0, 0\.333"):
        way(lambda x: ag.tanh((x ** (1 / 3)).named("root")) + 1, [-8])
    with pytest.raises(FloatingPointError, match=r"exp of \(800"):
        way(lambda x: ag.exp(x) - ag.exp(x) * 2, [800])
    with pytest.raises(FloatingPointError, match=r"log of \(-1"):
        way(lambda x: ag.where(x > 0, ag.sqrt(x), ag.log(x)), [-1])


def test_a_refused_pass_changes_nothing():
    x = Value(-1.0, "x")
    x.grad = 7
    with pytest.raises(FloatingPointError, match=r"x=-1\.0"):
        x.log().backward()
    with pytest.raises(FloatingPointError, match="the input 'bad'"):
        (x + Value(math.nan, "bad")).backward()
    assert x.grad == 7


# Where floats overflow or underflow on the way, though the derivative is an ordinary number.
EXTREMES = [
    (lambda m, x: m.log(m.sigmoid(x)), -712),
    (lambda m, x: m.log(m.sigmoid(x)), -744),
    (lambda m, x: m.log(1 / (1 + m.exp(-x))), -400),
    (lambda m, x: 1 / (1 + m.exp(-x)), -400),
    (lambda m, x: m.log(0.3 * m.exp(x)), -742),
    (lambda m, x: m.log(x**-2), 1e120),
    (lambda m, x: m.exp(-m.exp(x)), 800),
    (lambda m, x: 1 / (x * 1e300), 1e-130),
    (lambda m, x: x * 1e200 * 1e200 * 1e-200 * 1e-200, 1e-200),
    (lambda m, x: m.log(x * x), 1e-160),
]
SLOPES_AT_EXTREMES = [1, 1, 1, 1.9151695967140057e-174, 1, -2e-120, 0, -1e-40, 1, 2e160]


def by_graph(f, point):
    xs = [Value(x) for x in point]
    y = f(*xs)
    return y.data, [slope.data for slope in ag.gradients(y, xs, create_graph=True)]


@pytest.mark.parametrize("way", [by_backward, by_graph, by_jit, by_vmap])
@pytest.mark.parametrize(("case", "slope"), list(zip(EXTREMES, SLOPES_AT_EXTREMES)))
def test_overflow_and_underflow_on_the_way(way, case, slope):
    f, x = case
    assert way(lambda x: f(ag, x), [x])[1] == [pytest.approx(slope, rel=1e-12, abs=0)]


@pytest.mark.parametrize("way", [by_backward, by_graph, by_jit, by_vmap])
@pytest.mark.parametrize(
    "f",
    [
        lambda x: ag.sqrt(x) ** 2,
        lambda x: ag.cos(ag.sqrt(x)),
        lambda x: ag.sqrt(x) * ag.sqrt(x),
        lambda x: 1 / (1 + 1 / x),
        lambda x: ag.exp(ag.log(x)),
        lambda x: ag.atan(1 / x),
    ],
)
def test_zero_times_infinity_is_not_taken_for_zero(way, f):
    assert math.isnan(way(f, [0])[1][0])


@pytest.mark.parametrize("way", [by_backward, by_graph, by_jit, by_vmap])
@pytest.mark.parametrize(
    "f",
    [
        lambda x: x + 0 * ag.sqrt(x),
        lambda x: x + (x > 0) * ag.sqrt(x),
        lambda x: x + ag.dot([0, 0], [ag.sqrt(x), x]),
        lambda x: x + ag.where(x > 0, x * ag.log(x), 0),
        lambda x: x + ag.where(x > 0, (s := ag.sqrt(x)), 0) + ag.where(x > 1, 1 / s, 0),
    ],
)
def test_a_zero_that_no_number_could_change_stops_an_infinite_slope(way, f):
    assert way(f, [0]) == (0, [1])


def test_powers_of_zero():
    assert ag.grad(ag.grad(lambda y: 0**y))(0.5) == 0
    assert ag.hessian(lambda p: p[0] ** p[1])([0.0, 1.0])[1] == [-math.inf, 0]


def test_softmax_and_the_entropies_are_single_nodes_with_the_textbooks_slopes():
    zs, exps = [Value(z) for z in (0.5, -1.0, 2.0)], [mp.exp(z) for z in (0.5, -1.0, 2.0)]
    p = [float(e / sum(exps)) for e in exps]
    expected = {
        losses.cross_entropy(zs, 1): [p[0], p[1] - 1, p[2]],
        ag.logsumexp(zs): p,
        ag.softmax(zs)[2]: [-p[2] * p[0], -p[2] * p[1], p[2] * (1 - p[2])],
        losses.binary_cross_entropy(zs[0], 0.25): [1 / (1 + math.exp(-0.5)) - 0.25],
    }
    for node, slopes in expected.items():
        assert list(map(id, node.parents)) == list(map(id, zs[: len(slopes)]))
        assert node.local_derivatives() == pytest.approx(slopes, rel=1e-14)


@pytest.mark.parametrize("classes", [3, 40])
@pytest.mark.parametrize("wrap", [lambda f: f, ag.jit], ids=["engine", "jit"])
def test_second_derivatives_keep_their_digits_at_saturation(classes, wrap):
    tiny = (classes - 1) * math.exp(-50)
    loss = ag.grad(ag.grad(lambda z: losses.cross_entropy([z] + [0] * (classes - 1), 0)))
    probability = ag.grad(ag.grad(lambda z: ag.softmax([z] + [0] * (classes - 1))[0]))
    assert wrap(loss)(50.0) == pytest.approx(tiny, rel=1e-13, abs=0)
    assert wrap(probability)(50.0) == pytest.approx(-tiny, rel=1e-13, abs=0)


@pytest.mark.parametrize("twin", [copy.copy, copy.deepcopy, lambda x: copy.deepcopy([x])[0]])
def test_a_copy_inside_a_transform_keeps_its_gradient(twin):
    assert ag.grad(lambda x: twin(x * x))(3.0) == ag.grad(lambda x: twin(x) * x)(3.0) == 6
    with pytest.raises(TypeError, match="cut its gradient"):
        ag.grad(lambda x: pickle.loads(pickle.dumps(x)))(3.0)


def test_gradients_do_not_look_behind_their_inputs():
    calls = []
    x = ag.primitive("spy", lambda x: x, lambda x: calls.append(x) or 1.0)(Value(3.0))
    assert (ag.gradients(x * x, [x]), calls) == ([6], [])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_child_forked_during_another_threads_pass_can_differentiate():
    code = """
import os, threading, autograd as ag
inside, done = threading.Event(), threading.Event()
slow = ag.primitive("slow", lambda x: x, lambda x: inside.set() or done.wait() * 1.0)
threading.Thread(target=slow(ag.Value(1.0)).backward).start()
inside.wait()
if os.fork() == 0:
    os._exit(int(ag.grad(lambda x: x * x)(3.0)))
done.set()
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert subprocess.check_output([sys.executable, "-Wignore", "-c", code], timeout=60) == b"6\n"


def test_an_undefined_slope_is_not_made_up():
    assert math.isnan(by_backward(lambda x: (x**3) ** (1 / 3), [0])[1][0])


def test_leaves_add_up_and_inner_nodes_do_not():
    x = Value(1)
    inner = x * 3
    y = inner * 5 + 1
    y.backward()
    y.backward()
    assert (x.grad, inner.grad, y.grad) == (30, 5, 1)
    x.backward()
    assert x.grad == 31


@pytest.mark.parametrize("f", [lambda x: x * x, lambda x: x**2, lambda x: ag.dot([x], [x])])
def test_a_pass_uses_the_values_that_the_forward_pass_saw(f):
    x = Value(3)
    y = f(x)
    x.data = 10
    y.backward()
    assert x.grad == 6
    slope = ag.gradients(y, x, create_graph=True)
    assert (slope.data, ag.gradients(slope, x)) == (6, 2)


def test_a_constant_gets_no_gradient():
    x, k = Value(2), Value(5, requires_grad=False)
    (x * k).backward()
    assert (x.grad, k.grad) == (5, 0)


def test_a_deep_graph_needs_no_recursion():
    x = Value(1.0)
    y = sum(x for _ in range(100_000))
    y.backward()
    assert x.grad == 100_000
    assert repr(y) == "Value(data=100000.0, grad=1.0)"
    for twin_x, twin_y in (copy.deepcopy((x, y)), pickle.loads(pickle.dumps((x, y)))):
        twin_y.backward()
        assert (twin_x.grad, x.grad) == (200_000, 100_000)


def test_copies_keep_what_is_shared():
    x = Value(3.0, "x")
    nodes = [x]
    for _ in range(3000):
        nodes.append(ag.sum([nodes[-1], x * x]).named("n"))
    for twins in (copy.deepcopy(nodes[::-1]), pickle.loads(pickle.dumps(nodes[::-1]))):
        twins[0].backward()
        assert (twins[-1].grad, twins[-1].label, twins[5].grad, x.grad) == (18001, "x", 1, 0)


def test_a_graph_is_freed_without_the_collector():
    gc.collect()
    gc.disable()
    try:
        x = Value(2.0)
        before = sys.getrefcount(x)
        ag.dot([x.tanh(), x**2], [x / 3, ag.where(x > 0, x, 1)]).backward()
        assert sys.getrefcount(x) == before
        assert gc.collect() == 0
    finally:
        gc.enable()


def test_the_same_bits_every_time():
    runs = [by_backward(lambda x: x * 0.1 + x * 0.2 + x * 0.3 + x * 0.7, [1]) for _ in range(100)]
    assert len({slopes[0] for _, slopes in runs}) == 1


def test_passes_in_two_threads_lose_nothing():
    x = Value(1.0)
    threads = [threading.Thread(target=sum([x] * 50_000).backward) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert x.grad == 200_000


def test_what_a_node_shows():
    a, b = Value(3, "a"), Value(4)
    assert (a * a).parents == (a, a)
    assert (a - b).parents == (a, b)
    assert (a - b).op.name == "subtract"
    assert ((2 / b).parents, (2 / b).operands) == ((b,), (2.0, b))
    assert (2 / b).local_derivatives() == (-0.125,)
    assert (a.op, a.parents, a.local_derivatives(), a.item()) == (None, (), (), 3.0)
    assert len(ag.sum([a] * 1000).parents) == 1000
    assert ag.dot([a, 2], [b, b]).local_derivatives() == (4, 3, 2)
    assert (f"{a:.3f}", f"{a}") == ("3.000", "Value(data=3.0, grad=0.0, label='a')")
    assert (max(a, b), min([a, b]), ag.mean([a, b]).data) == (b, a, 3.5)


def test_equality():
    a, b = Value(1), Value(1)
    assert a == a and a != b and a == 1 and a != 2 and a != "1"
    assert a + 0 == b and a * 2 == b + b and a + 1 != b
    assert b not in [a] and b not in {a} and a <= b and not a < b


def test_numpy():
    x, array = Value(2.0), np.array([1, 2], np.float32)
    for product in (array * x, x * array, ag.maximum(array, x) * array):
        assert product.dtype == object
        assert [v.data for v in product] == [2, 4]
    for y in (x * np.float32(3), np.float32(3) * x, x ** np.int64(2), np.True_ * x, np.exp(x)):
        assert type(y) is Value and type(y.data) is float
    xs = np.array([Value(0.5), Value(1.5)])
    for name in ["exp", "expm1", "log", "log1p", "sqrt", "sin", "cos", "tan", "arctan", "tanh"]:
        found = [v.data for v in getattr(np, name)(xs)]
        assert found == pytest.approx(getattr(np, name)([0.5, 1.5]))
    (np.array([[1.0, 2], [3, 4]]) @ xs + np.abs(xs) ** 2).mean().backward()
    assert [v.grad for v in xs] == [2.5, 4.5]
    assert [v.data for v in ag.relu([x, -x])] == ag.clip((2, -2), 0, 5) == [2, 0]
    assert ag.sigmoid(np.array([0, 800])).tolist() == [0.5, 1.0]


def test_numbers_of_every_kind_become_float64():
    x = Value(1)
    x.data = np.float32(0.5)
    x.grad = 0
    assert (type(x.data), type(x.grad)) == (float, float)
    assert (x * Fraction(1, 4)).data == 0.125
    assert (x * 10**400).data == math.inf
    assert ag.exp(0) == 1 and ag.sum((1, 2)) == 3 and ag.dot(np.ones(2), range(2)) == 1


@pytest.mark.parametrize("bad", ["1", None, 1j, [1], np.ones(2), np.complex128(1), Value(1)])
def test_only_real_numbers_go_in(bad):
    with pytest.raises(TypeError, match="one real number"):
        Value(bad)
    with pytest.raises(TypeError, match="one real number"):
        Value(1).data = bad


def test_a_gradient_is_never_dropped_silently():
    x = Value(1.0)
    assert not hasattr(x, "__float__")
    for drop in (math.exp, float, math.sqrt):
        with pytest.raises(TypeError, match=r"ag\.exp"):
            drop(x)
    x += 1  # an ordinary variable may be rebound
    assert x.data == 2
    for p in ag.nn.MLP(1, [1]).parameters():
        with pytest.raises(TypeError, match=r"p\.data -="):
            p -= 0.1 * p.grad
        with pytest.raises(TypeError, match=r"p\.data \+="):
            p += np.float64(1)


def test_bad_vectors():
    with pytest.raises(ValueError, match="2 and 3"):
        ag.dot([1, 2], [1, 2, 3])
    with pytest.raises(ValueError, match="at least one"):
        ag.mean([])
    with pytest.raises(TypeError, match="not str"):
        ag.sum([Value(1), "2"])


def test_a_primitive():
    hypot = ag.primitive(
        "hypot", math.hypot, lambda x, y: x / math.hypot(x, y), lambda x, y: y / math.hypot(x, y)
    )
    assert by_backward(hypot, [3, 4]) == (5, [0.6, 0.8])
    assert hypot(3, 4) == 5
    with pytest.raises(TypeError, match="given 1"):
        hypot(Value(1))
    with pytest.raises(TypeError, match="'hypot' works on plain numbers"):
        ag.grad(ag.grad(hypot))(3.0, 4.0)


def test_a_primitive_follows_the_numeric_rules():
    root = ag.primitive("root", lambda x: x**0.5, lambda x: 0.5 / x**0.5)
    assert math.isnan(root(Value(-1)).data)
    assert by_backward(root, [0]) == (0, [math.inf])
    assert ag.grad(ag.grad(root))(4.0) == float(mp.diff(mp.sqrt, 4, 2))
    log = ag.primitive("log", math.log, lambda x: 1 / x)
    assert by_backward(lambda x: ag.where(x > 0, log(x), x), [-1]) == (-1, [1])
    w = Value(2)
    with pytest.raises(TypeError, match="must be an argument"):
        ag.primitive("leak", lambda x: w * x, lambda x: 2)(Value(1))
