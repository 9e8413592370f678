"""New pickles name only public paths, so moving a file inside the package cannot break them."""

import io
import pickle

import numpy as np
import pytest
from fixtures import stored_models
from fixtures.stored_models import cube, cube_slope, energy

import autograd as ag
from autograd import Value, examples, losses, nn, optim

# Each of these is imported by users, or is kept for pickles: see docs/saved-models.md.
PUBLIC = {
    "autograd",
    *(f"autograd.{name}" for name in ["engine", "examples", "losses", "nn", "optim"]),
    *(f"autograd.{name}" for name in ["arrays", "saving", "training", "transforms"]),
}


def trained(optimizer):
    model = nn.MLP(2, [2, 1], "relu", seed=0).relabel("nielsen")
    optimizer = optimizer and optimizer(model.parameters(), 0.01)
    data = 100 * np.array(examples.GATE_INPUTS), examples.XOR
    history = ag.fit(model, *data, optimizer=optimizer, epochs=2, validation=data, patience=5)
    return model, optimizer, history


def graph():
    x = Value(0.5).named("theta", "θ_1")
    y = ag.softmax([x, x.sin()])[0] + ag.primitive("cube", cube, cube_slope)(x)
    return y, losses.cross_entropy([x, y], 0), ag.array([x, y])


THINGS = {
    "default optimiser": lambda: trained(None),
    "Adam": lambda: trained(optim.Adam),
    "SGD": lambda: trained(optim.SGD),
    "perceptron": lambda: (model := nn.Perceptron(1), model.fit([[0], [1]], [0, 1])),
    "own modules": lambda: (stored_models.Custom(), stored_models.Tokens()),
    "graph": graph,
    "examples": lambda: (examples.worked_example(), examples.exercise(0)),
    "derivatives": lambda: [f(energy) for f in (ag.grad, ag.value_and_grad, ag.hessian)],
    "compiled": lambda: (ag.jit(ag.jacobian(energy)), ag.vmap(energy, reduce="sum")),
    "functions": lambda: [getattr(ag, name) for name in ag.__all__ if callable(getattr(ag, name))],
    "nn": lambda: [getattr(nn, name) for name in nn.__all__],
}


@pytest.mark.filterwarnings("ignore:after training")
@pytest.mark.parametrize("make", THINGS.values(), ids=THINGS)
def test_a_pickle_names_only_public_paths(make):
    class Spy(pickle.Unpickler):
        def find_class(self, module, name):
            if module.split(".")[0] == "autograd":
                named.add((module, name))
            return super().find_class(module, name)

    named = set()
    Spy(io.BytesIO(pickle.dumps(make()))).load()
    assert named
    assert not {(module, name) for module, name in named if module not in PUBLIC or name[0] == "_"}
