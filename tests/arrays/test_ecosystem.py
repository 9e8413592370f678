"""With SciPy, scikit-learn and joblib, as people use them."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import optimize
from sklearn.datasets import load_digits, make_moons
from sklearn.model_selection import train_test_split

import autograd as ag
from autograd import Value, losses, nn

both_ways = pytest.mark.parametrize("wrap", [lambda f: f, ag.jit], ids=["engine", "jit"])


def rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


@both_ways
def test_minimize(wrap):
    start = np.array([1.3, 0.7, 0.8, 1.9, 1.2])
    jac, hess = wrap(ag.grad(rosenbrock)), wrap(ag.hessian(rosenbrock))
    np.testing.assert_allclose(jac(start), optimize.rosen_der(start))
    np.testing.assert_allclose(hess(start), optimize.rosen_hess(start))
    newton = optimize.minimize(rosenbrock, start, jac=jac, hess=hess, method="trust-exact")
    bfgs = optimize.minimize(wrap(ag.value_and_grad(rosenbrock)), start, jac=True)
    np.testing.assert_allclose([newton.x, bfgs.x], 1, atol=1e-5)


@both_ways
def test_least_squares(wrap):
    def residuals(p, t, y):
        return p[0] * np.exp(-p[1] * t) + p[2] - y

    t = np.linspace(0, 4, 50)
    data = t, 2.5 * np.exp(-1.3 * t) + 0.5
    found = optimize.least_squares(residuals, [1, 1, 0], wrap(ag.jacobian(residuals)), args=data)
    np.testing.assert_allclose(found.x, [2.5, 1.3, 0.5])


@both_ways
def test_curve_fit(wrap):
    def model(t, height, rate):
        return height * np.exp(-rate * t)

    t, slopes = np.linspace(0, 4, 50), wrap(ag.jacobian(model, (1, 2)))
    jac = lambda *args: np.column_stack(slopes(*args))  # noqa: E731
    found, _ = optimize.curve_fit(model, t, model(t, 2.5, 1.3), [1, 1], jac=jac)
    np.testing.assert_allclose(found, [2.5, 1.3])


@both_ways
@pytest.mark.parametrize("guard", [True, False])
def test_minimize_steps_outside_the_domain(wrap, guard):
    def f(x):
        return np.inf if guard and x[0] <= 0 else 10 * x[0] - np.log(x[0])

    both = wrap(ag.value_and_grad(f, allow_nan=not guard))
    found = optimize.minimize(both, [0.5], jac=True, method="BFGS" if guard else "SLSQP")
    np.testing.assert_allclose(found.x, 0.1, atol=1e-4)


@ag.jit
@ag.grad
def decorated(x):
    return x**3


def test_compiled_functions_pickle():
    mapped = ag.vmap(ag.jit(ag.grad(ag.sin)))
    assert (decorated(2.0), mapped([0])) == (12, [1])
    for _ in range(2):
        twins = pickle.loads(pickle.dumps([decorated, mapped]))
        assert (twins[0](2.0), twins[1]([0])) == (12, [1])


SWEEP = """
import joblib, autograd as ag
from autograd.examples import GATE_INPUTS, XOR

@ag.jit
def double(x):
    return 2 * x

def train(model, optimizer):
    ag.fit(model, GATE_INPUTS, XOR, optimizer=optimizer, compile=True)
    return model, double(optimizer.steps)

double(1)
models = [ag.nn.MLP(2, [4, 1], seed=seed) for seed in range(3)]
jobs = [joblib.delayed(train)(m, ag.optim.Adam(m.parameters(), 0.03)) for m in models]
for model, steps in joblib.Parallel(2)(jobs):
    print(abs(model.predict(GATE_INPUTS) - XOR).max() < 0.1, steps)
"""


def test_a_sweep_under_joblib():
    assert subprocess.check_output([sys.executable, "-c", SWEEP], text=True) == "True 2000\n" * 3


def test_digits():
    X, y = load_digits(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X / 16, y, random_state=0)
    model = nn.MLP(64, [32, 10], seed=0)
    assert ag.fit(model, X, y, losses.cross_entropy, epochs=100).compiled
    assert (model.predict(X_test).argmax(axis=1) == y_test).mean() >= 0.96


def test_a_hand_written_loop_on_two_moons():
    X, y = make_moons(60, noise=0.1, random_state=0)
    y, model = 2 * y - 1, nn.MLP(2, [12, 12, 1], "relu", seed=0)
    for step in range(80):
        scores = [model(list(map(Value, row))) for row in X]
        loss = sum((1 + -t * s).relu() for t, s in zip(y, scores)) * (1.0 / len(y))
        loss += 1e-4 * sum(p * p for p in model.parameters())
        model.zero_grad()
        loss.backward()
        for p in model.parameters():
            p.data -= (0.5 - 0.4 * step / 80) * p.grad
    assert np.mean([(t > 0) == (s.data > 0) for t, s in zip(y, scores)]) >= 0.95


class Transformer(nn.Module):
    """One block of attention over characters, written from scalars."""

    def __init__(self, vocabulary, length, width=8):
        rng = np.random.default_rng(0)

        def matrix(rows):
            return [[Value(w) for w in row] for row in rng.normal(0, 0.3, (rows, width))]

        self.characters, self.positions = matrix(vocabulary), matrix(length)
        self.query, self.key, self.value = matrix(width), matrix(width), matrix(width)
        self.head = nn.MLP(width, [width, vocabulary], "gelu", seed=0)

    def forward(self, tokens):
        xs = []
        for token, position in zip(tokens, self.positions):
            hot = [token == k for k in range(len(self.characters))]
            x = [ag.dot(hot, column) + p for column, p in zip(zip(*self.characters), position)]
            scale = (ag.dot(x, x) / len(x) + 1e-5) ** -0.5
            xs.append([v * scale for v in x])
        query = [ag.dot(row, xs[-1]) for row in self.query]
        attention = ag.softmax([ag.dot(query, [ag.dot(r, x) for r in self.key]) for x in xs])
        values = [[ag.dot(row, x) for x in xs] for row in self.value]
        return self.head([x + ag.dot(attention, column) for x, column in zip(xs[-1], values)])


def test_a_transformer_trains_both_ways():
    _, text = np.unique(list("the cat sat on the mat; "), return_inverse=True)
    X, y = np.lib.stride_tricks.sliding_window_view(text[:-1], 5), text[5:]
    histories = []
    for compile, epochs in (False, 3), (True, 150):
        model = Transformer(text.max() + 1, 5)
        histories.append(ag.fit(model, X, y, losses.cross_entropy, epochs=epochs, compile=compile))
    assert histories[0].loss == pytest.approx(histories[1].loss[:3], rel=1e-9)
    assert histories[1].steps_on_values == 0
    assert model.predict(X).argmax(axis=1).tolist() == y.tolist()
