"""Five programs that the compiler was not built around: value and gradient, against JAX.

Ours are written as scalar loops, and JAX's with arrays, as its own users would write them.
"""

import itertools

import numpy as np
from functions import Row, main


def timed(m, f, *arguments):
    f, arguments = m.jit(f), list(map(m.array, arguments))
    return lambda: m.wait(f(*arguments))


def lstm(library, width=16, steps=50):
    m, rng = library(), np.random.default_rng(0)
    signal = m.array(np.sin(np.arange(steps) / 3))

    def loss(w):
        def step(state, x):
            h, c = state
            i, f, o, g = (w[:, 2:] @ h + w[:, 0] * x + w[:, 1]).reshape(4, width)
            c = m.sigmoid(f) * c + m.sigmoid(i) * m.tanh(g)
            return (m.sigmoid(o) * m.tanh(c), c), None

        (h, _), _ = m.scan(step, (m.np.zeros(width), m.np.zeros(width)), signal)
        return h @ h

    return timed(m, m.value_and_grad(loss), rng.normal(0, 0.3, (4 * width, width + 2)))


def convolution(library, size=28):
    """Four 3 × 3 filters on one image, then tanh and a sum of squares."""
    m, rng = library(), np.random.default_rng(0)

    def in_loops(filters, image):
        outputs = []
        for kernel, i, j in itertools.product(filters, range(size - 2), range(size - 2)):
            outputs.append(m.tanh(m.dot(kernel.ravel(), image[i : i + 3, j : j + 3].ravel())))
        return m.dot(outputs, outputs)

    def in_arrays(filters, image):
        from jax import lax

        return m.sum(m.tanh(lax.conv(image[None, None], filters[:, None], (1, 1), "VALID")) ** 2)

    def by_patches(filters, image):  # XLA has no quick convolution in float64
        shifts = itertools.product(range(3), repeat=2)
        patches = m.np.stack([image[i : i + size - 2, j : j + size - 2].ravel() for i, j in shifts])
        return m.sum(m.tanh(filters.reshape(4, 9) @ patches) ** 2)

    f = m.value_and_grad(by_patches if m.by_hand else in_arrays if m.is_jax else in_loops)
    return timed(m, f, rng.normal(0, 0.3, (4, 3, 3)), rng.random((size, size)))


def n_body(library, bodies=10, steps=200, dt=0.01):
    m, rng = library(), np.random.default_rng(0)
    start = m.array(rng.normal(size=(bodies, 3)))

    def in_loops(x):
        pull = np.zeros((bodies, 3), dtype=object)
        for i, j in itertools.combinations(range(bodies), 2):
            gap = x[j] - x[i]
            square = m.dot(gap, gap) + 0.1
            force = gap * (1 / (square * m.sqrt(square)))
            pull[i], pull[j] = pull[i] + force, pull[j] - force
        return pull

    def in_arrays(x):
        gaps = x[None] - x[:, None]
        squares = m.sum(gaps**2, axis=2, keepdims=True) + 0.1
        return m.sum(gaps / (squares * m.sqrt(squares)), axis=1)

    def spread(velocities):
        def step(state, _):
            x, v = state
            v = v + dt * (in_arrays if m.is_jax else in_loops)(x)
            return (x + dt * v, v), None

        return (m.scan(step, (start, velocities), length=steps)[0][0] ** 2).sum()

    return timed(m, m.value_and_grad(spread), rng.normal(0, 0.3, (bodies, 3)))


def large_hessian(library, n=100):
    m = library()

    def energy(x):
        return m.log(m.exp(x).sum()) + ((x[1:] - x[:-1] ** 2) ** 2).sum()

    run = timed(m, m.hessian(energy), np.linspace(-1, 1, n))
    return lambda: [run()]


def monte_carlo(library, paths=10_000, steps=50):
    """An Asian option's price, and its slopes in the spot, the rate and the volatility."""
    m, dt = library(), 1 / steps
    noise, market = map(
        m.array, (np.random.default_rng(0).normal(size=(paths, steps)), [100, 0.03, 0.2])
    )

    def payoff(market, noise):
        spot, rate, volatility = market
        moves = (rate - volatility**2 / 2) * dt + volatility * dt**0.5 * noise
        # XLA's running sum is slower than a product with a triangle of ones.
        if m.by_hand:
            drift = (rate - volatility**2 / 2) * dt * np.arange(1, steps + 1)
            walks = drift + volatility * dt**0.5 * (noise @ np.tri(steps).T)
        else:
            walks = m.np.cumsum(moves, axis=-1)
        average = spot * m.exp(walks).mean(axis=-1)
        return m.sum(m.np.atleast_1d(m.maximum(average - 100, 0))) * m.exp(-rate) / paths

    f = m.value_and_grad(payoff)
    f = m.jit(f) if m.is_jax else m.vmap(f, (None, 0), reduce="sum")
    return lambda: m.wait(f(market, noise))


ROWS = {
    "lstm": Row("an LSTM: 16 units, 50 steps", lstm, loops=True),
    "convolution": Row("a convolution: four 3 × 3 filters on 28 × 28", convolution, by_hand=True),
    "bodies": Row("10 bodies under gravity, 200 steps", n_body, loops=True),
    "hessian": Row("a Hessian in 100 variables", large_hessian),
    "option": Row("an Asian option: 10,000 paths of 50 steps", monte_carlo, by_hand=True),
}

if __name__ == "__main__":
    main(ROWS)
