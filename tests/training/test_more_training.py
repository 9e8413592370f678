"""A model knows whether it is new and at what scale it was trained, however it has travelled."""

import copy
import pickle

import numpy as np
import pytest

import autograd as ag
from autograd import nn, optim

UNIT = np.random.default_rng(0).normal(size=(120, 3))
SIGNAL = np.tanh(UNIT[:, 0]) + UNIT[:, 1] - 0.5 * UNIT[:, 2]
RAW, PRICES = UNIT * [300, 1e-4, 5] + [1000, 0, 2000], 3e5 + 5e4 * SIGNAL
TABLES = {
    "unit": (UNIT, SIGNAL),
    "raw": (RAW, PRICES),
    "tiny targets": (UNIT, 1e-4 * SIGNAL),
    "narrow targets": (RAW, 1000 + SIGNAL),
}


def error(model, X, y):
    """The root mean square error over the targets' deviation."""
    return np.sqrt(np.mean((model.predict(X) - y) ** 2)) / y.std()


def numbers(model):
    return [p.data for p in model.parameters()]


def new(seed=0, **options):
    return nn.MLP(3, [6, 1], seed=seed, **options)


@pytest.fixture(scope="module", params=TABLES)
def trained(request):
    ag.fit(model := new(), *TABLES[request.param], compile=True)
    return model, *TABLES[request.param]


def saved(model, path):
    model.save(path / "model")
    return nn.load(path / "model")


def by_state_dict(model, _):
    (twin := new(1)).load_state_dict(model.state_dict())
    return twin


def from_weights(model, _):
    state = model.state_dict()
    weights, biases = ([state[f"{i}.{kind}"] for i in (0, 2)] for kind in ("weight", "bias"))
    return nn.MLP.from_weights(weights, biases)


def set_by_hand(model, _):
    for p, number in zip((twin := new(1)).parameters(), numbers(model)):
        p.data = number
    return twin


WHOLE = [saved, lambda m, _: copy.deepcopy(m), lambda m, _: pickle.loads(pickle.dumps(m))]
WEIGHTS_ALONE = [by_state_dict, from_weights, set_by_hand]


@pytest.mark.parametrize("travel", WHOLE + WEIGHTS_ALONE)
def test_a_few_more_rows_change_a_trained_model_little(trained, travel, tmp_path):
    model, X, y = trained
    before = error(model, X, y)
    assert before < 0.02
    for rows, epochs in ([0], 1), ([1, 2], 1), (range(25), 1), ([8, 9], 1000):
        ag.fit(twin := travel(model, tmp_path), X[rows], y[rows], epochs=epochs, compile=epochs > 1)
        assert numbers(twin) != numbers(model)
        assert error(twin, X, y) < before + (0.03 if epochs == 1 else 0.1), rows


@pytest.mark.parametrize("rows", [59, 60, 90])
def test_half_of_the_rows_or_more_change_it_little_too(trained, rows):
    model, X, y = trained
    ag.fit(twin := copy.deepcopy(model), X[:rows], y[:rows], epochs=1)
    assert error(twin, X, y) < error(model, X, y) + 0.03


@pytest.mark.parametrize("obstacle", ["frozen weight", "frozen layer", "penalty"])
def test_a_few_rows_are_safe_where_the_scale_cannot_be_folded_in(trained, obstacle):
    model, X, y = trained
    weights = (twin := copy.deepcopy(model)).parameters()
    frozen = {"frozen weight": [weights[0], weights[-1]], "frozen layer": weights[:24]}
    for weight in frozen.get(obstacle, []):
        weight.requires_grad = False

    def loss(output, target):
        penalty = 1e-30 * ag.dot(weights, weights) if obstacle == "penalty" else 0
        return (output - target) ** 2 + penalty

    ag.fit(twin, X[:2], y[:2], loss, epochs=3)
    assert numbers(twin) != numbers(model)
    assert error(twin, X, y) < error(model, X, y) + 0.03


@pytest.mark.parametrize("travel", WHOLE + WEIGHTS_ALONE)
def test_training_carries_on_from_the_same_function_at_the_same_scale(trained, travel, tmp_path):
    model, X, y = trained
    twin = travel(model, tmp_path)
    assert (twin.fitted_scale == model.fitted_scale) is (travel in WHOLE)
    first_loss = ag.fit(twin, X, y, epochs=1).loss[0]
    assert first_loss == pytest.approx((error(model, X, y) * y.std()) ** 2)
    assert twin.fitted_scale == model.fitted_scale


@pytest.mark.parametrize("travel", WHOLE)
def test_a_new_model_stays_new(travel, tmp_path):
    losses = [ag.fit(m, RAW, PRICES, epochs=2).loss for m in (travel(new(), tmp_path), new())]
    assert losses[0] == losses[1]


def test_going_back_to_the_first_weights_makes_a_model_new_again():
    first = (model := new()).state_dict()
    losses = ag.fit(model, RAW, PRICES, epochs=2).loss
    model.load_state_dict(first)
    assert ag.fit(model, RAW, PRICES, epochs=2).loss == losses


@pytest.mark.parametrize("seed", range(20))
def test_a_model_with_no_biases_carries_on(seed):
    X, y = (UNIT * [30, 1, 5] + [10, 0, 20])[:24], SIGNAL[:24]
    ag.fit(model := new(seed, bias=False), X, y, epochs=2)
    expected = np.mean((model.predict(X) - y) ** 2)
    assert ag.fit(model, X, y, epochs=1).loss == pytest.approx([expected])


@pytest.mark.filterwarnings("ignore:after training")
@pytest.mark.parametrize("by_hand", [False, True])
def test_a_model_trained_with_another_optimiser_carries_on(by_hand):
    X, y, model = 20 * UNIT[:30], SIGNAL[:30], nn.MLP(3, [1], bias=False, seed=0)
    optimizer = optim.SGD(model.parameters(), 5e-4)
    if by_hand:
        for _ in range(10):
            optimizer.zero_grad()
            ag.mean([(model(x) - t) ** 2 for x, t in zip(X, y)]).backward()
            optimizer.step()
    else:
        ag.fit(model, X, y, optimizer=optimizer, epochs=1)
    expected = np.mean((model.predict(X) - y) ** 2)
    assert ag.fit(model, X, y, epochs=1).loss == pytest.approx([expected])


def with_biases(hidden, last):
    model = new()
    for layer, bias in zip(model.layers, [hidden, last]):
        for neuron in layer.neurons:
            neuron.b.data = bias
    return model


def with_halved_weights():
    for p in (model := new()).parameters():
        p.data /= 2
    return model


@pytest.mark.parametrize(
    ("model", "most"),
    [
        (with_biases(0.01, 0.01), 0.05),
        (with_biases(0, PRICES.mean()), 0.05),
        (with_halved_weights(), 0.05),
        (nn.Neuron(3, "identity", seed=0), 0.2),  # the best straight line has 0.14
        (nn.Layer(3, 1, "identity", seed=0), 0.2),
    ],
)
def test_other_new_models_learn_a_raw_table(model, most):
    ag.fit(model, RAW, PRICES, epochs=400, compile=True)
    assert error(model, RAW, PRICES) < most


def test_a_whole_table_at_another_scale_replaces_the_scale():
    ag.fit(model := nn.MLP(3, [1], seed=0), UNIT, SIGNAL, epochs=2)
    ag.fit(model, RAW, PRICES, epochs=600, compile=True)
    assert error(model, RAW, PRICES) < 0.2


@pytest.mark.parametrize("period", [2, 3])
def test_every_row_has_a_say_in_the_scale(period):
    X = np.random.default_rng(1).normal(size=(3000 * period, 3))
    X[::period, 0] = 0
    y = np.tanh(X[:, 0]) + X[:, 1]
    ag.fit(model := new(), X * [5000, 1, 1], y, epochs=300, compile=True)
    assert error(model, X[:999] * [5000, 1, 1], y[:999]) < 0.06


@pytest.mark.parametrize("side", ["input", "target"])
def test_a_tiny_column_that_is_mostly_zero(side):
    rare = np.maximum(UNIT[:, 0] - 1, 0)
    X, y = (UNIT, 1e-4 * rare) if side == "target" else (np.c_[1e-4 * rare, UNIT[:, 1:]], rare)
    ag.fit(model := new(), X, y, compile=True)
    assert error(model, X, y) < 0.1


def test_a_users_own_module_is_eased_into_a_few_more_rows():
    class Own(nn.Module):
        def __init__(self):
            self.body = new()

        def forward(self, x):
            return self.body(x)

    ag.fit(model := Own(), UNIT, SIGNAL, compile=True)
    ag.fit(model, UNIT[:2], SIGNAL[:2], epochs=1)
    assert error(model, UNIT, SIGNAL) < 0.03
