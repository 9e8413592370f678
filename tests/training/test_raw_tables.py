"""`fit` with its defaults on data of any scale, and the mistakes that it points out."""

import contextlib
import copy

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

import autograd as ag
from autograd import Value, losses, nn, optim
from autograd.examples import GATE_INPUTS, XOR

both_ways = pytest.mark.parametrize("compile", [False, True])
RNG = np.random.default_rng(0)
UNIT = RNG.normal(size=(40, 3))
SIGNAL = np.tanh(UNIT[:, 0]) + UNIT[:, 1] - 0.5 * UNIT[:, 2]
RAW, PRICES = UNIT * [300, 1e-4, 5] + [1000, 0, 2000], 3e5 + 5e4 * SIGNAL


def standard(table):
    return (table - table.mean(axis=0)) / table.std(axis=0)


def numbers(model):
    return [p.data for p in model.parameters()]


def r_squared(model, X, y):
    return np.min(1 - np.mean((model.predict(X) - y) ** 2, axis=0) / y.var(axis=0))


@both_ways
@pytest.mark.parametrize("sizes", [[1], [4, 3, 1]])
def test_raw_data_takes_the_steps_of_standardised_data(compile, sizes):
    raw, twin = (nn.MLP(3, sizes, seed=0) for _ in range(2))
    options = {"epochs": 15, "compile": compile, "batch_size": 16, "seed": 0}
    history = ag.fit(raw, RAW, PRICES, validation=(RAW, PRICES), **options)
    expected = ag.fit(twin, standard(RAW), standard(PRICES), **options)
    in_units = twin.predict(standard(RAW)) * PRICES.std() + PRICES.mean()
    np.testing.assert_allclose(raw.predict(RAW), in_units, rtol=1e-9)
    np.testing.assert_allclose(history.loss, np.multiply(expected.loss, PRICES.var()), rtol=1e-8)
    assert history.val_loss[-1] == pytest.approx(np.mean((in_units - PRICES) ** 2))


@pytest.mark.parametrize("bias", [True, False])
def test_diabetes_wine_and_breast_cancer(bias):
    X, y = datasets.load_diabetes(return_X_y=True, scaled=False)
    scores = []
    for data in (X, y), (standard(X), standard(y)):
        ag.fit(model := nn.MLP(10, [16, 1], bias=bias, seed=0), *data, epochs=50)
        scores.append(r_squared(model, *data))
    assert scores[0] > scores[1] - 0.03 - 0.05 * (not bias) > 0.4
    for load, classes in (datasets.load_wine, 3), (datasets.load_breast_cancer, 2):
        X, y = load(return_X_y=True)
        model = nn.MLP(X.shape[1], [16, classes], bias=bias, seed=0)
        ag.fit(model, X, y, losses.cross_entropy, epochs=100)
        assert np.mean(model.predict(X).argmax(axis=1) == y) > 0.98


@pytest.mark.parametrize(
    ("X", "y", "shape", "options"),
    [
        (np.column_stack([RAW, [7e8] * 40, [0] * 40]), PRICES, {}, {}),
        (RAW, np.column_stack([PRICES, 1e-7 * UNIT[:, 1]]), {}, {}),
        (RAW, PRICES, {}, {"loss": lambda y, t: abs(y - t)}),
        (RAW, PRICES, {"output": "relu"}, {}),
        (RAW, ag.sigmoid(SIGNAL), {"output": "sigmoid"}, {}),
        (RAW * 1e200, 1e-100 * PRICES, {}, {}),
        (RAW[:, 0], 1e3 * np.tanh(UNIT[:, 0]), {}, {}),
    ],
    ids=["constant columns", "two scales", "own loss", "relu", "squashed", "extreme", "flat"],
)
def test_other_raw_tables(X, y, shape, options):
    model = nn.MLP(X[0].size, [8, y[0].size], seed=1, **shape)
    ag.fit(model, X, y, epochs=500, compile=True, **options)
    assert r_squared(model, X, y) > 0.97


def test_an_output_in_other_units_than_its_target_is_not_scaled():
    counts, model = np.round(np.exp(3 + UNIT[:, 0] / 2)), nn.MLP(3, [1], seed=0)
    ag.fit(model, RAW, counts, lambda y, t: ag.exp(y) - t * y, compile=True)
    np.testing.assert_allclose(np.exp(model.predict(RAW)), counts, atol=1)


@pytest.mark.filterwarnings("ignore:after training")
@pytest.mark.parametrize("kind", ["near unit scale", "penalty", "shared", "frozen"])
def test_what_is_not_scaled_takes_adams_own_steps(kind):
    def train(model, optimizer):
        def penalised(y, t):
            return (y - t) ** 2 + ag.dot(weights, weights)

        weights = model.parameters()
        ag.fit(model, *data, penalised if kind == "penalty" else losses.mse, optimizer, epochs=3)
        return numbers(model)

    model, data = nn.MLP(3, [2, 1], seed=0), (RAW, SIGNAL)
    first = model.layers[0].neurons
    if kind == "near unit scale":
        data = np.column_stack([2 * UNIT[:, :2] + 3, np.arange(40) == 0]) / [1, 1, 255], SIGNAL
    first[0].w = first[kind == "shared"].w
    first[0].b.requires_grad = kind != "frozen"
    twin = copy.deepcopy(model)
    assert train(model, None) == train(twin, optim.Adam(twin.parameters(), 0.03))


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("epochs", [1, 200])
def test_a_second_fit_starts_from_the_trained_function(bias, epochs, tmp_path):
    model = nn.MLP(3, [8, 1], bias=bias, seed=0)
    ag.fit(model, RAW, PRICES, epochs=epochs, compile=True)
    model.save(tmp_path / "model")
    for again in nn.load(tmp_path / "model"), model:
        expected = np.mean((again.predict(RAW[:30]) - PRICES[:30]) ** 2)
        assert ag.fit(again, RAW[:30], PRICES[:30], epochs=1).loss == pytest.approx([expected])


def test_good_weights_given_by_hand_are_kept():
    model = nn.MLP.from_weights([[[2, 0, 1]]], [[0]])
    assert ag.fit(model, RAW, RAW @ [2, 0, 1], epochs=1).loss[0] < 1e-12


@both_ways
@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError, None])
def test_the_model_is_raw_in_a_callback_and_after_any_ending(compile, error):
    def look(history):
        assert np.mean((model.predict(RAW) - PRICES) ** 2) == pytest.approx(history.val_loss[-1])
        if len(history.loss) == 3 and error:
            raise error

    model, twin = (nn.MLP(3, [4, 1], seed=0) for _ in range(2))
    with contextlib.suppress(KeyboardInterrupt, RuntimeError):
        options = {"validation": (RAW, PRICES), "callback": look, "compile": compile}
        ag.fit(model, RAW, PRICES, epochs=9 if error else 3, **options)
    ag.fit(twin, RAW, PRICES, epochs=3, compile=compile)
    assert numbers(model) == numbers(twin)


def test_ctrl_c_in_the_middle_of_a_step_leaves_a_raw_model(monkeypatch):
    def step(optimizer):
        if optimizer.steps == 3:
            raise KeyboardInterrupt
        optim.Optimizer.step(optimizer)

    model, twin = (nn.MLP(3, [4, 1], seed=0) for _ in range(2))
    ag.fit(twin, RAW, PRICES, epochs=3, compile=False)
    monkeypatch.setattr(optim.Adam, "step", step)
    with pytest.raises(KeyboardInterrupt):
        ag.fit(model, RAW, PRICES, compile=False)
    assert numbers(model) == numbers(twin)


@pytest.mark.parametrize(
    ("X", "y", "output", "lr", "cause"),
    [
        (UNIT + 500, SIGNAL, "identity", 0.03, "X is far from unit scale"),
        (UNIT, PRICES, "identity", 0.03, "y is far from unit scale"),
        (UNIT, 5 + SIGNAL, "sigmoid", 0.1, "sigmoid output lies between 0 and 1"),
    ],
)
def test_a_constant_model_says_why(X, y, output, lr, cause):
    model = nn.MLP(3, [4, 1], output=output, seed=0)
    with pytest.warns(UserWarning, match=f"constant: .*{cause}"):
        ag.fit(model, X, y, optimizer=optim.Adam(model.parameters(), lr), epochs=100, compile=True)


def test_columns_are_matched_by_name_from_then_on(tmp_path):
    frame, model = pd.DataFrame(RAW, columns=["a", 7, "c"]), nn.MLP(3, [4, 1], seed=0)
    shuffled = frame[["c", "a", 7]].assign(note="text")
    history = ag.fit(model, frame, PRICES, epochs=3, validation=(shuffled, PRICES))
    expected = model.predict(RAW)
    assert history.val_loss[-1] == pytest.approx(np.mean((expected - PRICES) ** 2))
    model.save(tmp_path / "model")
    for twin in copy.deepcopy(model), nn.load(tmp_path / "model"):
        assert twin.predict(shuffled).tolist() == expected.tolist()
        assert ag.fit(twin, shuffled, PRICES, epochs=1).loss == pytest.approx(history.val_loss[-1:])
        with pytest.raises(ValueError, match=r"lacks the columns \['a', 'c'\]"):
            twin.predict(frame.rename(columns={"a": "x", "c": "y"}))
        with pytest.raises(ValueError, match="two columns are named 'a'"):
            twin.predict(frame[["a", "a", 7, "c"]])
    perceptron, gate = nn.Perceptron(2), pd.DataFrame(GATE_INPUTS, columns=["p", "q"])
    perceptron.fit(gate, gate["p"])
    assert perceptron.predict(gate[["q", "p"]]).tolist() == gate["p"].tolist()


@pytest.mark.parametrize(("X", "y"), [(UNIT, SIGNAL), (RAW, PRICES)])
def test_a_weight_that_was_replaced_by_a_number_is_named(X, y):
    (model := nn.MLP(3, [2, 1])).layers[0].neurons[0].w[0] = 0.5
    with pytest.raises(TypeError, match="a weight must be a Value"):
        ag.fit(model, X, y)


def test_bad_input_leaves_no_column_names():
    with pytest.raises(ValueError, match="2 inputs"):
        ag.fit(model := nn.MLP(2, [1]), pd.DataFrame(RAW, columns=list("abc")), PRICES)
    assert model.fitted_columns is None


class Then(nn.Module):
    def __init__(self, outputs, finish):
        self.body, self.finish = nn.MLP(2, [3, outputs], seed=0), finish

    def forward(self, x):
        return self.finish(self.body(x))


@both_ways
@pytest.mark.parametrize(
    ("model", "loss"),
    [
        (nn.MLP(2, [3, 1], output="sigmoid"), losses.binary_cross_entropy),
        (nn.MLP(2, [3, 2], output="sigmoid"), losses.cross_entropy),
        (Then(2, ag.softmax), lambda y, t: 2 * losses.cross_entropy(y, t)),
        (Then(1, lambda z: 1 / (1 + ag.exp(-z))), losses.binary_cross_entropy),
        (Then(2, lambda z: np.exp(z) / np.exp(z).sum()), losses.cross_entropy),
    ],
)
def test_probabilities_are_not_logits(compile, model, loss):
    before = numbers(model)
    with pytest.raises(ValueError, match="takes logits"):
        ag.fit(model, GATE_INPUTS, XOR, loss, compile=compile)
    assert numbers(model) == before


class Stale(nn.Module):
    def __init__(self, when):
        self.log_k, self.two = Value(0.0, "log_k"), Value(4.0, requires_grad=False).sqrt()
        self.k = self.log_k.exp() if when == "init" else None
        self.when = when

    def forward(self, x):
        if self.k is None and self.when == "first call":
            self.k = self.log_k.exp()
        return (self.log_k.exp() if self.k is None else self.k) * x * self.two


@pytest.mark.parametrize("compile", [False, "auto"])
def test_a_result_computed_once_from_a_parameter(compile):
    X = np.linspace(0, 1, 50 if compile else 5)
    for when in "init", "first call":
        with pytest.raises(ValueError, match="computed from log_k before this step"):
            ag.fit(Stale(when), X, 4 * X, compile=compile)
    ag.fit(model := Stale("each call"), X, 4 * X, epochs=300, compile=compile)
    assert model.log_k.data == pytest.approx(np.log(2), abs=1e-3)


class Weighed(nn.Module):
    def __init__(self):
        self.neuron = nn.Neuron(3, "identity", seed=0)

    def forward(self, x):
        return self.neuron(x)


def test_one_row_is_matched_by_name_too():
    frame, model = pd.DataFrame(UNIT, columns=list("abc")), Weighed()
    ag.fit(model, frame, SIGNAL, epochs=2)
    right = model(UNIT[0]).data
    assert model(frame.assign(note="x")[["c", "note", "a", "b"]].iloc[0]).data == right
    assert model(pd.Series(UNIT[0])).data == right
    with pytest.raises(ValueError, match=r"lacks the columns \['b'\]"):
        model(frame.rename(columns={"b": "d"}).iloc[0])


def test_a_classifier_that_ends_up_constant_is_pointed_out():
    model = nn.MLP(3, [4, 2], seed=0)
    optimizer = optim.Adam(model.parameters(), 0.03)
    with pytest.warns(UserWarning, match="far from unit scale"):
        ag.fit(model, UNIT + 1e4, SIGNAL > 0, losses.cross_entropy, optimizer, epochs=40)


def test_a_sample_with_no_weight_has_no_say_in_the_scaling():
    weights = np.arange(len(RAW)) > 0
    found = []
    for outlier in 1, 1000:
        samples, model = RAW.copy(), nn.MLP(3, [4, 1], seed=0)
        samples[0] *= outlier
        ag.fit(model, samples, PRICES, sample_weight=weights, epochs=5)
        found.append(model.predict(RAW))
    assert found[0] == pytest.approx(found[1], rel=1e-6)


@pytest.mark.parametrize(("X", "y"), [(UNIT, SIGNAL), (RAW, PRICES)])
def test_a_sample_with_no_weight_may_hold_a_code_for_missing(X, y):
    weights, found = np.arange(40) % 5 > 0, []
    coded = np.where(weights[:, None], X, -9999), np.where(weights, y, -9999)
    for data, options in (coded, {"sample_weight": weights}), ((X[weights], y[weights]), {}):
        ag.fit(model := nn.MLP(3, [4, 1], seed=0), *data, epochs=10, **options)  # with no warning
        found.append(model.predict(X))
    assert found[0] == pytest.approx(found[1], rel=1e-6)


def test_validation_columns_go_by_the_fitted_names_even_beside_an_array():
    frame, model = pd.DataFrame(UNIT, columns=list("abc")), nn.MLP(3, [4, 1], seed=0)
    ag.fit(model, frame, SIGNAL, epochs=1)
    history = ag.fit(model, UNIT, SIGNAL, epochs=1, validation=(frame[list("cab")], SIGNAL))
    assert history.val_loss == pytest.approx([np.mean((model.predict(UNIT) - SIGNAL) ** 2)])


@pytest.mark.parametrize(
    ("sizes", "output", "size"),
    [([4, 1], "identity", 1), ([1], "sigmoid", 1), ([1], "identity", 99)],
)
def test_a_linear_network_cannot_learn_xor(sizes, output, size):
    model = nn.MLP(2, sizes, "identity", output, seed=0)
    with pytest.warns(UserWarning, match="a linear network cannot fit this"):
        ag.fit(model, size * np.array(GATE_INPUTS), XOR, epochs=400)


@both_ways
def test_on_start_sees_the_weights_that_the_first_step_starts_from(compile):
    def look(history):
        seen.append(np.mean((model.predict(RAW) - PRICES) ** 2))

    seen, model, twin = [], nn.MLP(3, [4, 1], seed=0), nn.MLP(3, [4, 1], seed=0)
    history = ag.fit(model, RAW, PRICES, epochs=3, compile=compile, on_start=look, callback=look)
    assert seen[:-1] == pytest.approx(history.loss)
    ag.fit(twin, RAW, PRICES, epochs=3, compile=compile)
    assert numbers(model) == numbers(twin)


def test_at_unit_scale_the_loss_is_called_once_for_each_sample():
    def loss(y, t):
        met.append(t)
        return (y - t) ** 2

    met = []
    ag.fit(nn.MLP(3, [2, 1], seed=0), UNIT, SIGNAL, loss, epochs=1)
    assert met == SIGNAL.tolist()
