"""Modules, losses and optimisers."""

import copy
import math
import pickle
import random

import mpmath as mp
import numpy as np
import pandas as pd
import pytest

import autograd as ag
from autograd import Value, losses, nn, optim


def numbers(model):
    return [p.data for p in model.parameters()]


def test_shapes_and_order():
    model = nn.MLP(2, [1, 2], seed=0)
    assert [p.label for p in model.parameters()] == [
        *("w0_10", "w0_20", "b10"),
        *("w1_10", "b20", "w1_11", "b21"),
    ]
    assert [type(y) for y in model([1, 2])] == [Value, Value]
    assert model.predict([[1, 2]] * 3).shape == (3, 2)
    assert nn.MLP(1, [2, 1]).predict([1, 2, 3]).shape == (3,)
    wide = nn.MLP(12, [12, 1], bias=False).parameters()
    assert len({p.label for p in wide}) == len(wide) == 156


@pytest.mark.parametrize("given", [2, 4])
def test_the_wrong_number_of_inputs(given):
    for model in (nn.Neuron(3), nn.Layer(3, 2), nn.MLP(3, [2, 1]), nn.Perceptron(3)):
        with pytest.raises(ValueError, match=f"3 inputs.* {given}"):
            model([1.0] * given)


def test_a_sample_in_any_form():
    model = nn.MLP(2, [3, 1], seed=0)
    forms = [(1, 2), np.array([1, 2], np.uint8), pd.Series([1.0, 2.0]), [Value(1), 2], iter([1, 2])]
    assert {model(x).data for x in forms} == {model([1.0, 2.0]).data}


def test_seeds():
    assert numbers(nn.MLP(2, [3, 1], seed=0)) == numbers(nn.MLP(2, [3, 1], seed=np.int64(0)))
    assert numbers(nn.MLP(2, [3, 1], seed=0)) != numbers(nn.MLP(2, [3, 1], seed=1))
    random.seed(5)
    first = numbers(nn.MLP(2, [3, 1]))
    random.seed(5)
    assert numbers(nn.MLP(2, [3, 1])) == first != numbers(nn.MLP(2, [3, 1]))


@pytest.mark.parametrize(("activation", "variance"), [("tanh", 2 / 150), (ag.relu, 2 / 100)])
def test_the_initialisation_suits_the_activation(activation, variance):
    weights = [w.data for n in nn.Layer(100, 50, activation, seed=0).neurons for w in n.w]
    assert np.var(weights) == pytest.approx(variance, rel=0.05)


def test_from_weights():
    model = nn.MLP.from_weights([[[1, 2], [3, 4]], [[1, -1]]], [[0, 1], [5]], lambda z: z * z)
    assert model([1, 1]).data == 9 - 64 + 5


@pytest.mark.parametrize(
    ("build", "error", "cause"),
    [
        (lambda: nn.MLP(2, [4, 1], "tahn"), ValueError, "unknown activation 'tahn'"),
        (lambda: nn.MLP(2, [1], "tahn"), ValueError, "unknown activation"),
        (lambda: nn.MLP(2, []), ValueError, "at least one"),
        (lambda: nn.MLP(2, [0]), ValueError, "at least 1"),
        (lambda: nn.MLP(2, 4), TypeError, "list of layer sizes"),
        (lambda: nn.MLP(2.5, [4]), TypeError, "whole number"),
        (lambda: nn.MLP(10**5, [10**5]), ValueError, "limit"),
        (lambda: nn.MLP(2, [1])([[0, 1], [1, 0]]), ValueError, "one sample at a time"),
        (lambda: nn.MLP.from_weights([[[1, 2]], [[1, 2]]]), ValueError, "matrix 1 has 2"),
        (lambda: nn.MLP.from_weights([[[1, 2]]], [[1, 2]]), ValueError, "biases"),
        (lambda: nn.Perceptron(1).fit([0, 1], [1, 2]), ValueError, "±1 or 0/1"),
        (lambda: optim.SGD([], 0.1), ValueError, "at least one"),
        (lambda: optim.SGD(nn.Neuron(1), 0.1), TypeError, r"parameters\(\)"),
        (lambda: optim.SGD([Value(1) * 2], 0.1), ValueError, "leaves"),
        (lambda: optim.Adam([Value(1)], -1), ValueError, "lr"),
        (lambda: losses.mse([1, 2], [1, 2, 3]), ValueError, "2 output.* 3 target"),
        (lambda: losses.cross_entropy([1, 2], 2), ValueError, "class index"),
        (lambda: losses.cross_entropy([1, 2], -1), ValueError, "class index"),
        (lambda: losses.cross_entropy([1, 2], 0.5), ValueError, "class index"),
        (lambda: losses.cross_entropy([1, 2], [0, 1]), ValueError, "one class index"),
        (lambda: losses.binary_cross_entropy(0.3, -1), ValueError, "from 0 to 1"),
        (lambda: losses.hinge(0.3, 0), ValueError, "-1 or 1"),
    ],
)
def test_errors_name_their_cause(build, error, cause):
    with pytest.raises(error, match=cause):
        build()


def test_a_module_finds_its_parameters():
    class Mine(nn.Module):
        def __init__(self):
            self.scale, self.frozen = Value(1), Value(2, requires_grad=False)
            self.parts = {"a": [nn.Neuron(1), (Value(3),)], "tied": self.scale}
            self.array, self.me, self.result = np.array([[Value(4)]]), self, self.scale * 2

    model = Mine()
    neuron = model.parts["a"][0]
    expected = [model.scale, *neuron.w, neuron.b, model.parts["a"][1][0], model.array[0, 0]]
    assert model.parameters() == expected
    ag.sum(expected).backward()
    model.zero_grad()
    assert {p.grad for p in expected} == {0}


def test_losses():
    assert losses.half_squared_error([1, 2], [0, 4]) == 2.5
    assert losses.mse([1, 2], (0, 4)) == 2.5
    assert losses.mse(3, [1]) == 4
    assert (losses.hinge(0.25, 1), losses.hinge(-2, -1)) == (0.75, 0)
    p = 1 / (1 + math.exp(-0.4))
    expected = -0.3 * math.log(p) - 0.7 * math.log(1 - p)
    assert losses.binary_cross_entropy(0.4, 0.3) == pytest.approx(expected, rel=1e-14)
    logits = [0.5, -1.0, 2.0]
    expected = float(mp.log(sum(map(mp.exp, logits))) + 1)
    assert losses.cross_entropy(logits, np.int64(1)) == pytest.approx(expected, rel=1e-14)
    for point in (logits, [1.0, 1.0, 1.0], [2.0, 0.0, 2.0]):
        assert ag.gradcheck(lambda z: losses.cross_entropy(z, 1), point)
        assert ag.gradcheck(ag.grad(ag.logsumexp), point)
        assert ag.gradcheck(ag.softmax, point)


# Five steps on (a·b − 1)² + a⁴ from (0.5, −1.5), by PyTorch 2.13 in float64.
@pytest.mark.parametrize(
    ("kind", "settings", "expected"),
    [
        (optim.SGD, {"lr": 0.05}, [-0.3239893022450663, -1.4075867718896111]),
        (
            optim.SGD,
            {"lr": 0.05, "momentum": 0.9, "weight_decay": 0.1},
            [-1.1428554384738028, -0.9996387333476449],
        ),
        (optim.Adam, {}, [0.49500095171752984, -1.4950013850663095]),
        (
            optim.Adam,
            {"lr": 0.1, "betas": (0.8, 0.9), "eps": 0.001, "weight_decay": 0.1},
            [0.018933436803471565, -1.0405367816413869],
        ),
    ],
)
def test_optimisers_give_pytorchs_numbers(kind, settings, expected):
    a, b = Value(0.5), Value(-1.5)
    optimizer = kind([a, b], **settings)
    for _ in range(5):
        optimizer.zero_grad()
        ((a * b - 1) ** 2 + a**4).backward()
        optimizer.step()
    assert [a.data, b.data] == pytest.approx(expected, rel=1e-13)


def test_a_step_is_all_or_nothing():
    a, b = Value(1), Value(2, "b")
    optimizer = optim.Adam([a, b])
    a.grad, b.grad = 1, math.inf
    with pytest.raises(FloatingPointError, match="take b"):
        optimizer.step()
    assert (a.data, b.data, optimizer.steps, optimizer.state) == (1, 2, 0, {})


def test_a_model_and_its_optimiser_pickle_together():
    model = nn.MLP(2, [3, 1], "relu", seed=0)
    pair = model, optim.Adam(model.parameters(), 0.1)
    ag.fit(model, [[1, 2]], [3], optimizer=pair[1], epochs=2)
    pairs = [pair, pickle.loads(pickle.dumps(pair)), copy.deepcopy(pair)]
    for twin, optimizer in pairs:
        ag.fit(twin, [[1, 2]], [3], optimizer=optimizer, epochs=2)
    assert numbers(pairs[0][0]) == numbers(pairs[1][0]) == numbers(pairs[2][0])


@pytest.mark.parametrize("n_inputs", [1, 2, 5])
@pytest.mark.parametrize("bias", [False, True])
def test_a_plain_number_in_place_of_a_weight_is_refused(n_inputs, bias):
    for place in range(n_inputs + bias):
        neuron = nn.Neuron(n_inputs, bias=bias, seed=0)
        if place < n_inputs:
            neuron.w[place] = 0.5
        else:
            neuron.b = 0.5
        with pytest.raises(TypeError, match=r"w\.data = "):
            neuron([1.0] * n_inputs)


def test_a_plain_number_among_a_neurons_inputs_is_no_weight():
    neuron = nn.Neuron(3, seed=0)
    assert neuron([Value(1), 2, Value(3)]).data == neuron([1, 2, 3]).data


class Measured(Value):
    __slots__ = ("unit", "unset")


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_keeps_the_slots_of_a_subclass(duplicate):
    length = Measured(2.0)
    length.unit = "m"
    assert duplicate(length).unit == duplicate(length * 2).parents[0].unit == "m"
