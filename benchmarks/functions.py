"""Compiled functions, value and gradient, against JAX and CasADi."""

import math
import types

import casadi
import jax
import jax.numpy as jnp
import numpy as np
from timing import agree, once, race, report, show
from workloads import RATES, euler_step, simulation

import autograd as ag

jax.config.update("jax_enable_x64", True)


def small(a, b):
    return (a + b - (a * b + b**3)) ** 2 / 2


def black_scholes(m, spot, strike, years, rate, volatility):
    def normal(x):
        return 0.5 * (1 + m.erf(x * math.sqrt(0.5)))

    spread = volatility * m.sqrt(years)
    d1 = (m.log(spot / strike) + (rate + 0.5 * volatility**2) * years) / spread
    return spot * normal(d1) - strike * m.exp(-rate * years) * normal(d1 - spread)


def in_casadi(f, n):
    x = casadi.SX.sym("x", n)
    y = f(casadi.vertsplit(x))
    return casadi.Function("f", [x], [y, casadi.gradient(y, x)])


def contest(workload, contestants, per=1):
    answers = {name: jax.tree.leaves(run()) for name, run in contestants.items()}
    agree({name: np.hstack([np.array(x).ravel() for x in xs]) for name, xs in answers.items()})
    report(workload, race(contestants), per)


def call():
    ours, theirs = (m.jit(m.value_and_grad(small, (0, 1))) for m in (ag, jax))
    symbolic, point = in_casadi(lambda x: small(*x), 2), casadi.DM([-4.0, 2.0])
    a, b = jnp.float64(-4), jnp.float64(2)
    contestants = {
        "ours": lambda: ours(-4.0, 2.0),
        "jax.jit": lambda: theirs(a, b)[0].block_until_ready(),
        "CasADi": lambda: symbolic(point),
    }
    agree({"ours": np.hstack(ours(-4.0, 2.0)), "jax.jit": np.hstack(theirs(a, b))})
    agree(
        {"ours": np.hstack(ours(-4.0, 2.0)), "CasADi": casadi.vertcat(*symbolic(point)).elements()}
    )
    report("call", race(contestants))


def predator_and_prey():
    def scanned(rates):
        step = lambda state, _: (euler_step(*state, rates), None)  # noqa: E731
        return sum(jax.lax.scan(step, (10.0, 5.0), length=2000)[0])

    ours, theirs = ag.jit(ag.value_and_grad(simulation)), jax.jit(jax.value_and_grad(scanned))
    first = once(lambda: ours(RATES))
    symbolic, point, rates = in_casadi(simulation, 4), casadi.DM(RATES), jnp.array(RATES)
    contestants = {
        "ours": lambda: ours(RATES),
        "CasADi": lambda: symbolic(point),
        "lax.scan": lambda: jax.block_until_ready(theirs(rates)),
    }
    contest("simulation", contestants)
    print(f"  first call: {show(first)}")


def greeks(n=100_000):
    rng = np.random.default_rng(0)
    ranges = (50, 150), (50, 150), (0.1, 2), (0, 0.1), (0.1, 0.6)
    points = [rng.uniform(low, high, n) for low, high in ranges]
    on_device, everything = list(map(jnp.asarray, points)), (0, 1, 2, 3, 4)
    jax_math = types.SimpleNamespace(erf=jax.lax.erf, sqrt=jnp.sqrt, log=jnp.log, exp=jnp.exp)
    ours = ag.vmap(ag.value_and_grad(lambda *x: black_scholes(ag, *x), everything))
    price = jax.value_and_grad(lambda *x: black_scholes(jax_math, *x), everything)
    theirs = jax.jit(jax.vmap(price))
    contestants = {
        "ours": lambda: ours(*points),
        "JAX": lambda: jax.block_until_ready(theirs(*on_device)),
    }
    contest("greeks, a point", contestants, per=n)


if __name__ == "__main__":
    predator_and_prey()  # first, so that its first call pays for starting LLVM
    call()
    greeks()
