"""What release 0.1.0 stored opens whole, and carries on as it would have there."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import autograd as ag
from autograd import examples, nn
from autograd.examples import AND, GATE_INPUTS, XOR

FOLDER = Path(__file__).parent / "fixtures" / "release-0.1.0"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
TRAINED = ["mlp-adam", "custom-sgd"]


@pytest.fixture(autouse=True)
def users_code(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER.parent)


def stored(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


def close(expected):
    return pytest.approx(expected, rel=1e-12, abs=1e-15)


def test_no_file_is_left_untested():
    pickles = [*TRAINED, "perceptron", "graph", "worked-example", "functions"]
    names = [f"{name}.pickle" for name in pickles] + [f"{n}-state.safetensors" for n in TRAINED]
    assert {path.name for path in FOLDER.iterdir()} == {*names, "expected.json"}


@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize("name", TRAINED)
def test_a_model_and_its_optimiser_carry_on(name, compile):
    (model, optimizer, history), expected = stored(name), EXPECTED[name]
    assert (history.loss, history.val_loss) == (expected["loss"], [])
    assert "5 epochs" in repr(history)
    assert model.predict(GATE_INPUTS, compile).tolist() == close(expected["predict"])
    ag.fit(model, GATE_INPUTS, XOR, optimizer=optimizer, epochs=3, compile=compile)
    assert [p.data for p in model.parameters()] == close(expected["after 3 more"])
    assert optimizer.steps == 8


@pytest.mark.parametrize("name", TRAINED)
def test_a_state_dict_loads(name):
    import stored_models

    model = nn.MLP(2, [3, 1], "relu") if name == "mlp-adam" else stored_models.Custom()
    model.mean = np.array([1.0, 2.0])  # the release left such arrays out
    model.load_state_dict(safetensors.numpy.load_file(FOLDER / f"{name}-state.safetensors"))
    assert model.predict(GATE_INPUTS).tolist() == close(EXPECTED[name]["predict"])
    assert model.mean.tolist() == [1, 2]


def test_a_history_whose_losses_were_never_read():
    history = object.__new__(type(stored("mlp-adam")[2]))
    history.__setstate__({"compiled": True, "reason": "", "_stretches": [np.array([2.0, 1.0])]})
    assert history.loss == [2, 1]


def test_a_perceptron(tmp_path):
    model = stored("perceptron")
    assert tuple(model.predict(GATE_INPUTS)) == AND
    assert model.fit(GATE_INPUTS, AND).mistakes == [0]
    model.save(tmp_path / "again")
    assert tuple(nn.load(tmp_path / "again").predict(GATE_INPUTS)) == AND


def test_a_graph():
    (a, b, k, inner, loss, slope, model), expected = stored("graph"), EXPECTED["graph"]
    assert (loss.data, slope.data, a.data) == (expected["L"], expected["slope"], 5)
    assert [node.grad for node in (a, b, k, inner, loss)] == expected["grads"]
    assert [node.label for node in (a, b, k, inner, loss)] == ["a", "b", "k", "inner", "L"]
    assert (type(b).__name__, b.note, k.requires_grad) == ("Tagged", "kept", False)
    assert ag.gradients(slope, [a, b]) == close(expected["second"])
    before = [p.grad for p in model.parameters()]
    loss.backward()  # a third pass, after the two that were stored
    assert [a.grad, b.grad] == close([1.5 * grad for grad in expected["grads"][:2]])
    assert [p.grad for p in model.parameters()] == close([1.5 * grad for grad in before])


def test_the_worked_example():
    old, new = stored("worked-example"), examples.worked_example()
    for example in old, new:
        example.loss.backward()
    assert old.nodes.keys() == new.nodes.keys() and old.lr == new.lr
    for label, node in new.nodes.items():
        assert [old.nodes[label].data, old.nodes[label].grad] == close([node.data, node.grad])


def test_functions():
    grad, jitted, mapped, hessian, static, cross_entropy, logsumexp, cube = stored("functions")
    assert (grad(3.0, 2.0), jitted(3.0, 2.0), hessian(3.0, 2.0)) == (12, (18, 12), 4)
    assert (mapped([1.0, 2.0], 3.0), static(3.0, 2)) == ([3, 12], 18)
    assert [cross_entropy([0.0, 0.0], 1), logsumexp([0.0, 0.0])] == close([np.log(2)] * 2)
    assert (cube(2.0), ag.grad(cube)(2.0)) == (8, 12)
