"""Machine code against mpmath and against the engine, on each kind of processor."""

import itertools
import math
import operator
import sys
from functools import partial, reduce

import llvmlite.binding as llvm
import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import EXACT, graph_inputs, graphs, run_graph, ulps
from test_operations import EDGES, NAMES

import autograd as ag
from autograd import Value, losses, nn, operations
from autograd.compiler.emit import machine
from autograd.compiler.emit.instructions import POLYNOMIALS
from autograd.compiler.runtime import executable
from autograd.compiler.trace.calls import Call
from autograd.numerics.operation import OPERATIONS

POWERS = {f"x**{n}": lambda x, n=n: x**n for n in (2, 3, 4, -1, -2, 0.5, -0.5, 1.7)}
RANGES = {"exp": 750, "expm1": 750, "sigmoid": 750, "softplus": 750, "sech2": 375, "tanh": 25}
RANGES |= {"gelu": 39, "normal_cdf": 39, "erf": 7}


@pytest.fixture(autouse=True)
def no_help_from_the_engine(request, monkeypatch, compiled_at_once):
    """Compiled code hands NaNs over to the engine, which would hide its own faults here."""
    original = Call.answer

    def answer(call, is_pure):
        assert ".trace." in sys._getframe(1).f_globals["__name__"], "Python was asked to answer"
        return original(call, is_pure)

    if "dead_branch" not in request.node.name:
        monkeypatch.setattr(Call, "answer", answer)


def whole_range(name, n):
    rng = np.random.default_rng(0)
    limit = RANGES.get(name, 1e6)
    top = math.log10(limit) if name in RANGES else 308
    xs = [rng.uniform(0, limit, n), rng.uniform(0, 4, 2 * n), 10 ** rng.uniform(-323, top, n)]
    xs += [1 + 10 ** rng.uniform(-16, 0, n // 4) * rng.choice([-1, 1], n // 4)]
    xs += [rng.integers(1, 600_000, n // 4) * (math.pi / 2) * (name not in RANGES)]
    xs = np.concatenate(xs)
    signs = (
        1
        if name in ("log", "sqrt", "x**0.5", "x**-0.5", "x**1.7")
        else rng.choice([-1, 1], len(xs))
    )
    xs = xs * signs
    return xs[(xs != 0) & ((xs > -1) | (name != "log1p"))]


def worst_error(name, n):
    f = POWERS.get(name) or OPERATIONS[name]
    exact, xs = POWERS.get(name) or EXACT[name][0], whole_range(name, n)
    return max((ulps(y, exact(mp.mpf(x))), x) for x, y in zip(xs.tolist(), ag.vmap(f)(xs.tolist())))


@pytest.mark.parametrize("name", [*POLYNOMIALS, "tan", "atan", "sqrt", *POWERS])
def test_vector_functions_are_within_4_ulp(name, each_target):
    error, x = worst_error(name, 150)
    assert error <= 4, x


@pytest.mark.parametrize("name", [*NAMES, *POWERS])
def test_edges_match_the_engine(name, monkeypatch):
    # From Python 3.12, `sum` carries its rounding errors along. Machine code adds plainly.
    monkeypatch.setattr(operations, "sum", partial(reduce, operator.add), raising=False)
    # A rounded number that is too large to be an exact integer would be left to Python.
    start = executable._Executable.__init__
    unchecked = lambda self, traced: start(self, traced._replace(check=None))  # noqa: E731
    monkeypatch.setattr(executable._Executable, "__init__", unchecked)
    op = POWERS.get(name) or OPERATIONS[name]
    arity = len(EXACT[name]) - 1 if name in EXACT else 1
    edges = EDGES if arity <= 3 else [x for x in EDGES if abs(x) != 1e308]  # sums may reorder
    rows = [(p * arity)[:arity] for p in itertools.product(edges, repeat=min(arity, 3))]

    counts = {"round": {1: 1.0}, "polygamma": {0: 1.0}}.get(name, {})  # of digits; of derivatives

    def f(row):
        return op(*[counts.get(i, x) for i, x in enumerate(row)])

    expected, single = [f(list(map(Value, row))).data for row in rows], ag.jit(f)
    for found in (ag.vmap(f)(rows), [single(row) for row in rows]):
        np.testing.assert_allclose(found, expected, rtol=1e-15, atol=1e-322)
        if arity == 1 and name not in ("gelu",):
            zeros = np.equal(expected, 0)
            assert np.signbit(found)[zeros].tolist() == np.signbit(expected)[zeros].tolist()


@settings(max_examples=30)
@given(graphs, st.lists(graph_inputs, min_size=1, max_size=11))
def test_random_graphs(graph, rows):
    f = ag.value_and_grad(lambda xs: run_graph(ag, graph, xs))
    expected = [np.hstack(f(row)) for row in rows]
    np.testing.assert_allclose(np.column_stack(ag.vmap(f)(rows)), expected, rtol=1e-10, atol=1e-12)
    np.testing.assert_allclose(np.hstack(ag.jit(f)(rows[0])), expected[0], rtol=1e-10, atol=1e-12)


@settings(max_examples=25)
@given(graphs, st.integers(1, 9), st.integers(1, 25), st.integers(0, 2**32 - 1))
def test_random_graphs_with_loops_in_them(graph, width, depth, seed):
    """Alike units, wired at random, over many steps: what the scheduler must roll up again."""
    rng = np.random.default_rng(seed)
    wiring, matrix = rng.integers(0, width, (width, 2)).tolist(), rng.normal(size=(width, width))
    weights = [[Value(w / width, requires_grad=False) for w in row] for row in matrix]

    def f(xs):
        for step in range(depth):
            xs = [run_graph(ag, graph[:4], [x, xs[a], xs[b]]) for x, (a, b) in zip(xs, wiring)]
            if seed % 3 == 0:
                xs = [ag.dot(row, xs) for row in weights]
            xs = [0.3 * ag.tanh(x + step / 50) for x in xs]
        return ag.logsumexp(xs) + ag.dot(xs, [*xs[1:], weights[0][0]]) + ag.sum([*xs, 2])

    rows, f = rng.normal(size=(3, width)), ag.value_and_grad(f)
    expected = [np.hstack(f(row)) for row in rows]
    np.testing.assert_allclose(np.column_stack(ag.vmap(f)(rows)), expected, rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(np.hstack(ag.jit(f)(rows[0])), expected[0], rtol=1e-9, atol=1e-12)


def test_a_long_program_that_never_repeats():
    graph = np.random.default_rng(0).integers(0, [8, 10**6, 10**6], (1500, 3)).tolist()

    def f(xs):
        return ag.sum([run_graph(ag, graph[i : i + 10], xs) for i in range(0, len(graph), 10)])

    point = [0.3, -0.7, 1.1]
    for found in (ag.jit(ag.grad(f))(point), ag.vmap(ag.grad(f))([point])[0]):
        assert found == pytest.approx(ag.grad(f)(point), rel=1e-10)


def test_a_dead_branch_behind_an_infinite_weight():
    model = nn.MLP(6, [6, 6, 1], "relu", seed=0)
    model.layers[1].neurons[0].w[0].data = -math.inf
    model.layers[0].neurons[0].b.data = 10
    f, x = ag.grad(model), [0.5] * 6
    for found in (ag.jit(f)(x), ag.vmap(f)([x])[0]):
        assert found == pytest.approx(f(x))


def test_many_rows_on_several_threads(each_target):
    xs = np.linspace(0.1, 5, 300_001)
    values, slopes = ag.vmap(ag.value_and_grad(lambda x: ag.log(x) * ag.sin(x)))(xs)
    np.testing.assert_allclose(values, np.log(xs) * np.sin(xs), rtol=1e-14)
    np.testing.assert_allclose(slopes, np.sin(xs) / xs + np.log(xs) * np.cos(xs), atol=1e-14)


@pytest.mark.parametrize(
    ("triple", "target", "evidence"),
    [
        ("x86_64-unknown-linux-gnu", machine.Target("skylake-avx512", "+avx512f", 8), "%zmm"),
        ("aarch64-unknown-linux-gnu", machine.Target("generic", "+neon", 2), "fmla"),
    ],
)
def test_the_code_compiles_for_other_processors(triple, target, evidence, monkeypatch):
    sources, host = [], machine.host()

    def compile_for_host(source, _):
        sources.append(source)
        return machine.MachineCode(source, host)

    monkeypatch.setattr(machine, "host", lambda: target)
    monkeypatch.setattr(machine, "recently_compiled", compile_for_host)
    model, X = nn.MLP(8, [8, 5], "gelu"), np.ones((3000, 8))
    ag.fit(model, X, [0] * 3000, losses.cross_entropy, epochs=1, compile=True)
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    other = llvm.Target.from_triple(triple).create_target_machine(target.cpu, target.features)
    assert evidence in other.emit_assembly(llvm.parse_assembly(sources[0], machine.new_context()))
