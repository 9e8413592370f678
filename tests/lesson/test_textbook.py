"""The six things that a textbook's chapter on backpropagation computes."""

import pickle
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import autograd as ag
from autograd import Value, examples, losses, nn, optim

INPUTS = [[0, 0], [0, 1], [1, 0], [1, 1]]
XOR = [0, 1, 1, 0]

# From mpmath at 40 digits.
FORWARD = {
    "z10": 0.17,
    "z11": 0.09,
    "a10": 0.542397940774351,
    "a11": 0.522484824791800,
    "z20": 0.269207658788920,
    "z21": 0.427944417824716,
    "a20": 0.566898376022212,
    "a21": 0.605382707712965,
    "L": 0.0717834251637335,
}
WEIGHTS = {  # start, gradient, after one step
    "w0_10": (0.1, 0.00122767155181548, 0.0996316985344554),
    "w0_20": (0.3, 0.00306917887953870, 0.299079246336138),
    "w0_11": (0.2, 0.000111134459629620, 0.199966659662111),
    "w0_21": (0.1, 0.000277836149074050, 0.0999166491552778),
    "w1_10": (0.4, 0.0488606057216395, 0.385341818283508),
    "w1_20": (0.1, 0.0470667808643333, 0.0858799657407000),
    "w1_11": (0.5, -0.0122601185972079, 0.503678035579162),
    "w1_21": (0.3, -0.0118100114982807, 0.303543003449484),
}
DELTAS = {"z20": 0.0900825796866, "z21": -0.022603549305, "z10": 0.00613835775908}


@pytest.mark.parametrize("labels", [[0, 0, 0, 1], [0, 1, 1, 1], [-1, -1, -1, 1], [-1, 1, 1, 1]])
def test_the_perceptron_learns_and_and_or(labels):
    model = nn.Perceptron(2)
    result = model.fit(INPUTS, labels)
    assert result.converged and result.mistakes[0] == 4 and result.mistakes[-1] == 0
    assert model.predict(INPUTS).tolist() == labels


def test_the_perceptron_cannot_learn_xor():
    result = nn.Perceptron(2).fit(INPUTS, XOR, epochs=50)
    assert not result.converged and len(result.mistakes) == 50 and min(result.mistakes) > 0


def test_differentiating_the_criterion_gives_the_batch_rule():
    rng = np.random.default_rng(0)
    X, y, w = rng.normal(size=(30, 3)), rng.choice([-1, 1], 30), np.zeros(4)
    model = nn.Perceptron(3)
    model.fit(X, y, lr=0.3, epochs=7)
    signed = np.c_[X, np.ones(30)] * y[:, None]
    for _ in range(7):
        w += 0.3 * signed[signed @ w <= 0].sum(axis=0)
    assert [p.data for p in model.parameters()] == pytest.approx(w, abs=1e-12)


def test_the_mlp_learns_xor_with_all_defaults():
    learnt = 0
    for seed in range(100):
        model = nn.MLP(2, [4, 1], seed=seed)
        ag.fit(model, INPUTS, XOR)
        learnt += np.abs(model.predict(INPUTS) - XOR).max() < 0.1
    assert learnt >= 99


def test_the_worked_example():
    example = examples.worked_example()
    nodes = example.nodes
    assert type(example.model) is nn.MLP and nodes["w0_10"].grad == 0
    assert {label: nodes[label].data for label in FORWARD} == pytest.approx(FORWARD, abs=1e-12)
    example.loss.backward()
    assert {label: nodes[label].grad for label in DELTAS} == pytest.approx(DELTAS, abs=1e-12)
    assert [p.label for p in example.model.parameters()] == list(WEIGHTS)
    starts = {label: nodes[label].data for label in WEIGHTS}
    optim.SGD(example.model.parameters(), lr=0.3).step()
    for label, figures in WEIGHTS.items():
        found = starts[label], nodes[label].grad, nodes[label].data
        assert found == pytest.approx(figures, abs=1e-12)


@pytest.mark.parametrize("seed", range(10))
def test_the_delta_rule(seed):
    rng = np.random.default_rng(seed)
    widths = rng.integers(1, 6, size=rng.integers(2, 6))
    matrices = [rng.normal(size=shape) for shape in zip(widths[1:], widths)]
    ys, target = [rng.normal(size=widths[0])], rng.random(widths[-1])
    model = nn.MLP.from_weights(matrices, activation="sigmoid", output="sigmoid")
    losses.half_squared_error(model(ys[0]), target).backward()
    for matrix in matrices:
        ys.append(1 / (1 + np.exp(-matrix @ ys[-1])))
    error = ys[-1] - target
    for depth in reversed(range(len(matrices))):
        delta = error * ys[depth + 1] * (1 - ys[depth + 1])
        found = [[w.grad for w in neuron.w] for neuron in model.layers[depth].neurons]
        np.testing.assert_allclose(found, np.outer(delta, ys[depth]), rtol=1e-10)
        error = delta @ matrices[depth]


def test_vanishing_gradients():
    example = examples.worked_example()
    example.loss.backward()
    assert round(example.nodes["w1_10"].grad / example.nodes["w0_10"].grad) == 40
    layers = [Value(0.0)]
    for _ in range(10):
        layers.append(layers[-1].sigmoid())
    layers[-1].backward()
    assert layers[1].local_derivatives() == (0.25,)
    assert all(0 < low.grad <= high.grad / 4 for low, high in pairwise(layers))


def test_the_autograd_loop():
    w, gradients = Value(1.0), []
    for _ in range(100):
        for x, y in [(1, 2), (2, 4), (3, 6)]:
            ((x * w - y) ** 2).backward()
            gradients.append(w.grad)
            w.data -= 0.01 * w.grad
            w.grad = 0
    assert gradients[:3] == pytest.approx([-2, -7.84, -16.2288], abs=1e-12)
    assert w.data == pytest.approx(2, abs=1e-9)


def test_the_worked_example_takes_other_numbers():
    matrices, biases = [np.array([[1, -2], [0.5, 0], [3, 1]]), [[1, 2, -1]]], [[0, 1, -1], [0.5]]
    example = examples.worked_example(matrices, np.array([1, -1]), 1, 2, biases=biases)
    a = np.array([1, -1])
    for matrix, bias in zip(matrices, biases):
        a = 1 / (1 + np.exp(-(matrix @ a + bias)))
    assert example.loss.data == pytest.approx(0.5 * (a[0] - 1) ** 2, rel=1e-14)
    assert (example.sample, example.target, example.lr) == ((1.0, -1.0), (1.0,), 2.0)


def test_a_released_pickle_of_the_worked_example_opens():
    stored = Path(__file__).parents[1] / "saving/fixtures/release-0.1.0/worked-example.pickle"
    example = pickle.loads(stored.read_bytes())
    assert example.loss.data == pytest.approx(FORWARD["L"]) and example.lr == 0.3


def numbers_of(example):
    return *(p.data for p in example.model.parameters()), *example.sample, *example.target


def test_each_seed_has_its_own_tidy_exercise():
    made = [examples.exercise(seed) for seed in range(300)]
    assert len(set(map(numbers_of, made))) == 300
    for example in made:
        assert all(0 < abs(x) < 1 and x == round(x, 1) for x in (*numbers_of(example), example.lr))
        assert len({abs(p.data) for p in example.model.parameters()}) == 8
        assert abs(example.nodes["a20"].data - example.target[0]) > 0.25
    assert len(examples.exercise(0, [3, 4, 1], bias=True).model.parameters()) == 21


def test_a_seed_keeps_its_numbers_for_ever():
    assert numbers_of(examples.exercise(7)) == numbers_of(examples.exercise(np.int64(7)))
    assert numbers_of(examples.exercise("Zo\u00eb")) == numbers_of(examples.exercise("Zoe\u0308"))
    assert numbers_of(examples.exercise(7)) == (
        0.7,
        0.8,
        0.4,
        0.9,
        -0.6,
        0.3,
        0.2,
        0.1,
        0.1,
        0.3,
        0.8,
        0.2,
    )


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: examples.worked_example(target=[1]), ValueError, "each of 2 outputs, not 1"),
        (lambda: examples.worked_example(sample=[1]), ValueError, "takes 2 inputs"),
        (lambda: examples.worked_example(sample=[1, np.nan]), ValueError, "sample must be finite"),
        (lambda: examples.worked_example(lr=-1), ValueError, "lr must be positive"),
        (lambda: examples.exercise(None), TypeError, "whole number or a name"),
        (lambda: examples.exercise(1, [2]), ValueError, "inputs and then each layer"),
    ],
)
def test_bad_numbers_for_an_example_name_the_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    ("notation", "weight", "output"),
    [("nielsen", "w3_11", "a3_1"), ("ng", "w2_11", "a2_1"), ("mazur", "w5", "out_o1")],
)
def test_the_examples_take_a_books_notation(notation, weight, output):
    example = examples.worked_example(notation=notation)
    claims = {output: 0.566898, f"dL/d{weight}": 0.048861, f"{weight}+": 0.385342}
    assert ag.check_work(example.loss, claims, lr=0.3).ok
    assert "t₁" in str(ag.explain(example.loss, weight))
    exercise = examples.exercise("Ada", notation=notation)
    assert exercise.nodes[output].data == examples.exercise("Ada").nodes["a20"].data


def test_a_unit_with_no_activation_has_one_name():
    svg = ag.draw(nn.MLP.from_weights([[[3.0]]]), [0.125]).svg
    assert "z10" in svg and svg.count("0.375") == 1
