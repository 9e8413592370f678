"""What someone who comes from micrograd types, and the way that each error points."""

import pytest

import autograd as ag
from autograd import Value, nn

A, B = Value(1.0), Value(2.0)


@pytest.mark.parametrize(
    ("attempt", "advice"),
    [
        (lambda: (A + B)._prev, "parents"),
        (lambda: (A + B)._op, r"\.op"),
        (lambda: (A + B)._backward(), "local_derivatives"),
        (lambda: setattr(A + B, "_backward", print), "ag.primitive"),
        (lambda: Value(1.0, (A, B), "+"), "ag.primitive"),
        (lambda: nn.Neuron(2, nonlin=False), 'activation="identity"'),
        (lambda: nn.Layer(2, 3, nonlin=True), 'activation="relu"'),
        (lambda: nn.Neuron(2, False), "identity"),
        (lambda: nn.MLP(2, nouts=[1]), "sizes"),
        (lambda: ag.draw_dot, r"ag\.draw here"),
    ],
)
def test_an_error_points_the_way(attempt, advice):
    with pytest.raises((AttributeError, TypeError, ValueError), match=advice):
        attempt()


def test_a_users_class_may_use_micrograds_names():
    class Own(nn.Module):
        def __init__(self, nin, nonlin):
            self.neuron = nn.Neuron(nin, "relu" if nonlin else "identity")

    assert len(Own(nin=2, nonlin=True).parameters()) == 3
