"""Random exercises of each kind, against the textbook's formulas in NumPy."""

import numpy as np
import pytest

import autograd as ag
from autograd import examples, losses

KINDS = [
    {"activation": "relu", "output": "softmax"},
    {"activation": "relu", "output": "softmax", "loss": losses.cross_entropy},
    {"loss": "cross_entropy"},
    {"activation": "tanh", "loss": losses.binary_cross_entropy},
    {"activation": "relu", "output": "identity"},
]


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def loss_by_numpy(example, activation="sigmoid", output="sigmoid", loss=None):
    state, z, t = example.model.state_dict(), None, np.array(example.target)
    f = {"sigmoid": sigmoid, "tanh": np.tanh, "relu": lambda z: np.maximum(z, 0)}[activation]
    for i in range(len(example.model.layers)):
        x = example.sample if z is None else f(z)
        z = state[f"{2 * i}.weight"] @ x + state.get(f"{2 * i}.bias", 0)
    if output == "softmax":
        return np.log(np.exp(z).sum()) - z[int(t[0])]
    if output == "identity":
        return ((z - t) ** 2).sum() / 2
    return -np.mean(t * np.log(sigmoid(z)) + (1 - t) * np.log(1 - sigmoid(z)))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("sizes", "bias"), [((2, 2, 2), False), ((3, 4, 3, 3), True)])
def test_each_kind_has_its_loss_and_few_weights_stand_still(kind, sizes, bias):
    for seed in range(12):
        example = examples.exercise(seed, sizes, bias, **kind)
        assert example.loss.data == pytest.approx(loss_by_numpy(example, **kind))
        steps = example.lr * np.abs(ag.gradients(example.loss, example.model.parameters()))
        assert np.mean(steps < 0.001) <= 0.1
        assert all(node.data for label, node in example.nodes.items() if label[0] == "a")


def test_a_default_exercise_keeps_the_numbers_of_release_0_2():
    example = examples.exercise("Ada", (2, 3, 2), bias=True)
    numbers = [*example.sample, *example.target, example.lr]
    assert numbers + [w.data for w in example.model.parameters()] == [
        0.8, 0.2, 0.1, 0.9, 0.3, 0.7, -0.6, 0.4, 0.5, 0.9, -0.5,
        0.3, 0.1, -0.7, 0.4, 0.8, -0.2, 0.9, -0.3, -0.6, 0.1, 0.2
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"output": "tanh"}, "output is one of"),
        ({"output": "softmax", "loss": "mse"}, "after softmax"),
        ({"output": "softmax", "sizes": (2, 2, 1)}, "a logit per class"),
        ({"loss": "cross_entropy", "sizes": [2] * 9}, "nearly 0"),
    ],
)
def test_an_impossible_exercise_is_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        examples.exercise(0, **options)
