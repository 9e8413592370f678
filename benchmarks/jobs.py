"""Whole jobs: a new process that learns XOR, digits against scikit-learn, and fit's options."""

import os
import subprocess
import sys
import warnings
from functools import partial

import libraries
import numpy as np
import timing
from timing import contest, once, print_contest, print_header, print_row, ratio, show

DATA = "X, y = [[0., 0], [0, 1], [1, 0], [1, 1]], [0., 1, 1, 0]"
# 2-4-1, tanh, 1,000 steps of Adam at 0.03. Each script stops with an error unless it learnt XOR.
XOR = {
    "ours": """
import autograd as ag
model = ag.nn.MLP(2, [4, 1], seed=0)
ag.fit(model, X, y)
assert abs(model.predict(X) - y).max() < 0.1
""",
    "JAX": """
import jax, jax.numpy as jnp, numpy as np
jax.config.update("jax_enable_x64", True)
X, y, start = np.array(X), np.array(y), np.random.default_rng(0).uniform(-1, 1, 17)
net = lambda p: jnp.tanh(X @ p[:8].reshape(2, 4) + p[8:12]) @ p[12:16] + p[16]
def step(state, t):
    p, m, v = state
    g = jax.grad(lambda p: ((net(p) - y) ** 2).mean())(p)
    m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
    return (p - 0.03 * m / (1 - 0.9**t) / (jnp.sqrt(v / (1 - 0.999**t)) + 1e-8), m, v), None
train = jax.jit(lambda p: net(jax.lax.scan(step, (p, 0 * p, 0 * p), np.arange(1., 1001))[0][0]))
assert abs(np.asarray(train(start)) - y).max() < 0.1
""",
    "PyTorch": """
import torch
from torch import nn
torch.manual_seed(0)
X, y = torch.tensor(X).double(), torch.tensor(y).double()[:, None]
model = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1)).double()
optimizer = torch.optim.Adam(model.parameters(), 0.03)
for _ in range(1000):
    optimizer.zero_grad()
    nn.functional.mse_loss(model(X), y).backward()
    optimizer.step()
assert (model(X) - y).abs().max() < 0.1
""",
}


def script(name, flags=""):
    """A whole process, imports included. It runs in the checkout that is being timed."""
    command, environment = (
        [sys.executable, "-c", DATA + XOR[name]],
        os.environ | {"XLA_FLAGS": flags},
    )
    run = partial(subprocess.run, command, check=True, cwd=sys.path[0], env=environment)
    return lambda: [run().returncode]


def best_of_two(run, is_ours):
    return [0], [min(once(run), once(run))]


def new_process():
    peers = {"JAX, defaults": partial(script, "JAX"), "PyTorch": partial(script, "PyTorch")}
    peers["JAX, flag"] = partial(script, "JAX", libraries.FLAG)
    timing.print_contest_header("With imports")
    print_contest("a new process learns XOR", contest(partial(script, "ours"), peers, best_of_two))


def split_digits():
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    X, y = load_digits(return_X_y=True)
    return train_test_split(X / 16, y, random_state=0)


# One network, with MLPClassifier's defaults: Adam at 0.001, batches of 200, 200 epochs.


def our_digits():
    ag, (X, X_test, y, y_test) = libraries.ours().ag, split_digits()

    def run():
        model = ag.nn.MLP(64, [32, 10], seed=0)
        optimizer = ag.optim.Adam(model.parameters())
        ag.fit(model, X, y, ag.losses.cross_entropy, optimizer, 200, batch_size=200, seed=0)
        return [np.mean(model.predict(X_test).argmax(axis=1) == y_test)]

    return run


def their_digits(threads):
    from sklearn.neural_network import MLPClassifier
    from threadpoolctl import threadpool_limits

    X, X_test, y, y_test = split_digits()
    threadpool_limits(threads)
    warnings.filterwarnings("ignore", "Stochastic Optimizer")
    return lambda: [MLPClassifier([32], "tanh", random_state=0).fit(X, y).score(X_test, y_test)]


def first_and_again(run, is_ours):
    accuracy, (first,) = timing.first_only(run, is_ours)
    return accuracy, [first, min(once(run) for _ in range(3))]


def accuracy(set_up):
    return set_up()()[0]


def digits():
    peers = {"MLPClassifier, defaults": partial(their_digits, None)}
    peers["MLPClassifier, one thread"] = partial(their_digits, 1)
    times = contest(our_digits, peers, first_and_again, tolerance=0.02)
    timing.print_contest_header("With compiling", "Again, as in a sweep")
    print_contest("digits: fit and predict", times)
    ours, theirs = (
        timing.in_new_process(accuracy, f) for f in (our_digits, partial(their_digits, 1))
    )
    print(f"\nOn the held-out digits ours is {ours:.1%} right, and `MLPClassifier` {theirs:.1%}.")


def options():
    for checkout in timing.THIS_CHECKOUT, *timing.command_line().checkouts:
        print_header("Option" if checkout == timing.THIS_CHECKOUT else f"In {checkout}", "Cost")
        timing.in_new_process(time_options, checkout=checkout)


def time_options():
    """What each of fit's options costs on digits, beside a plain run."""
    ag, (X, X_test, y, y_test) = libraries.ours().ag, split_digits()

    class Dropped(ag.nn.MLP):
        def __call__(self, x):
            return self.layers[1](self.dropout(self.layers[0](x)))

    def run(kind=ag.nn.MLP, lr=0.001, calls=1, epochs=200, **more):
        model = kind(64, [32, 10], seed=0)
        model.dropout = ag.nn.Dropout(0.2)
        optimizer = ag.optim.Adam(model.parameters(), lr)
        arguments = model, X, y, ag.losses.cross_entropy, optimizer, epochs // calls, 32
        return lambda: [ag.fit(*arguments, compile=True, **more) for _ in range(calls)]

    def after_compiling(run):
        run()
        return min(once(run) for _ in range(4))

    def with_weights(history):
        return watched.data > 1e9

    watched = ag.Value(0.0)
    plain, held_out = after_compiling(run()), (X_test, y_test)
    for name, other in {
        "a schedule": run(lr=lambda step: 0.001 / (1 + step / 1000)),
        "dropout": run(Dropped),
        "validation and a callback": run(validation=held_out, callback=lambda history: False),
        "validation and a callback that may read the weights": run(
            validation=held_out, callback=with_weights
        ),
    }.items():
        print_row(name, f"{after_compiling(other) / plain:.2f}× a plain run of {show(plain)}")
    one, many = (after_compiling(run(calls=calls, epochs=50)) for calls in (1, 50))
    print_row("50 calls of one epoch, in place of one call of 50", ratio(many / one))


if __name__ == "__main__":
    for _, table in timing.chosen({"xor": new_process, "digits": digits, "options": options}):
        table()
