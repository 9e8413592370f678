"""Every public function at a usual size and at ten times that. Linear growth is 10×."""

import copy
import math
import pickle
import tempfile
from pathlib import Path

import numpy as np
import timing
from timing import once, print_header, print_row, ratio, show
from workloads import RATES, simulation


def cases(k, folder):
    """Each case's job is k times its usual size."""
    import matplotlib.pyplot as plt

    import autograd as ag
    from autograd import Value, losses, nn, optim, plot

    plt.switch_backend("agg")
    n, rng = 1000 * k, np.random.default_rng(0)
    numbers = rng.random(n)
    values = [Value(x) for x in numbers]
    model, small = nn.MLP(20, [40 * k, 10], seed=0), nn.MLP(2, [8, 1], seed=0)
    sample, X = rng.random(20), rng.random((n, 2))
    y = (X[:, 0] > X[:, 1]).astype(int)
    loss = losses.cross_entropy(model(sample), 3).named("L")
    weight, state, path = model.parameters()[0], model.state_dict(), folder / "model"
    rates = [Value(rate, f"r{i}") for i, rate in enumerate(RATES)]
    chain, short = simulation(rates, 100 * k), simulation(rates, k)
    sgd, adam = optim.SGD(model.parameters(), 0.1, 0.9), optim.Adam(model.parameters())
    claims = {f"dL/d{p.label}": 0.1 for p in model.parameters()[:5]}
    jitted, mapped = ag.jit(ag.grad(ag.logsumexp)), ag.vmap(ag.grad(ag.gelu))
    summed = ag.vmap(ag.grad(ag.gelu), reduce="sum")
    many, history = rng.random(100 * n), ag.fit(nn.MLP(2, [1]), X[:4], y[:4], epochs=n)
    square = math.isqrt(100 * k)
    tangle = rng.integers(0, 10**6, (n, 3)).tolist()

    def never_repeats(xs):
        xs = list(xs)
        for op, a, b in tangle:
            a, b = xs[-1 - a % 4], xs[-1 - b % 4]
            xs.append([a + b, ag.tanh(a * b), a - 0.5 * b, ag.sin(a)][op % 4])
        return xs[-1]

    def decay(rate):
        return ag.scan(lambda x, _: (x - 1e-4 * rate * ag.sin(x), None), 1.0, length=100 * n)[0]

    def squares(params):
        return ((X @ params["w"] - y) ** 2).mean()

    def plotted(function, *arguments):
        return lambda: plt.close(function(*arguments).figure)

    return {
        "operators": lambda: simulation(rates, 100 * k),
        "functions of one number": lambda: ag.gelu(ag.exp(np.array(values))),
        "where, clip, maximum": lambda: [
            ag.where(v > 0.5, ag.clip(v, 0, 1), ag.maximum(v, 0)) for v in values
        ],
        "sum, mean, dot": lambda: (ag.sum(values), ag.mean(values), ag.dot(values, numbers)),
        "softmax": lambda: ag.softmax(values)[0].backward(),
        "cross_entropy": lambda: losses.cross_entropy(values, 0).backward(),
        "mse, hinge": lambda: (losses.mse(values, numbers), losses.hinge(values, [1] * n)),
        "backward": chain.backward,
        "gradients": lambda: ag.gradients(chain, rates),
        "gradients, create_graph": lambda: ag.gradients(chain, rates, create_graph=True),
        "grad": lambda: ag.grad(ag.logsumexp)(numbers),
        "jacobian, tall": lambda: ag.jacobian(lambda p: np.cumsum(p[0] * numbers + p[1]))([1, 2]),
        "hessian (by entries)": lambda: ag.hessian(ag.logsumexp)(numbers[:square]),
        "jvp": lambda: ag.jvp(ag.logsumexp, (numbers,), (numbers,)),
        "vjp": lambda: ag.vjp(ag.logsumexp, numbers)[1](1.0),
        "NumPy: where, cumsum, var": lambda: ag.grad(
            lambda x: np.var(np.cumsum(np.where(x > 0.5, np.exp(x), 0)))
        )(numbers),
        "NumPy: @": lambda: ag.grad(squares)({"w": np.ones(2)}),
        "check_backprop": lambda: ag.check_backprop(squares, {"w": np.ones(2)}, {"w": np.ones(2)}),
        "Embedding": lambda: nn.Embedding(100 * k, 10, seed=0)(3),
        "gradcheck": lambda: ag.gradcheck(lambda r: simulation(r, 20 * k), RATES),
        "pickle, deepcopy": lambda: (pickle.loads(pickle.dumps(chain)), copy.deepcopy(chain)),
        "MLP()": lambda: nn.MLP(20, [40 * k, 10]),
        "from_weights": lambda: nn.MLP.from_weights([state["0.weight"], state["2.weight"]]),
        "model(x)": lambda: model(sample),
        "zero_grad": model.zero_grad,
        "SGD.step, Adam.step": lambda: (sgd.step(), adam.step()),
        "state_dict, load_state_dict": lambda: model.load_state_dict(model.state_dict()),
        "save, load": lambda: (model.save(path), nn.load(path)),
        "Perceptron.fit": lambda: nn.Perceptron(2).fit(X, y, epochs=3),
        "fit on Values": lambda: ag.fit(small, X, y, epochs=1, compile=False),
        "fit": lambda: ag.fit(small, X, y, batch_size=32),
        "fit, trace and compile": lambda: ag.fit(
            model, [sample] * 8, [1] * 8, losses.cross_entropy, epochs=1, compile=True
        ),
        "predict": lambda: small.predict(many.reshape(-1, 2)),
        "jit, compile a loop": lambda: ag.jit(ag.grad(lambda r: simulation(r, 1000 * k)))(RATES),
        "jit, compile a tangle": lambda: ag.jit(ag.grad(never_repeats))(RATES),
        "vmap, compile a tangle": lambda: ag.vmap(ag.grad(never_repeats))([RATES]),
        "jit, call": lambda: jitted(numbers),
        "vmap, call": lambda: mapped(many),
        "vmap, sum": lambda: summed(many),
        "scan, compile and call": lambda: ag.jit(ag.grad(decay))(0.5),
        "explain a network": lambda: str(ag.explain(loss, weight)),
        "explain a chain": lambda: str(ag.explain(chain, rates[0])),
        "check_work": lambda: str(ag.check_work(loss, claims)),
        "draw a graph": lambda: ag.draw(chain).svg,
        "draw a model": lambda: ag.draw(model, sample).svg,
        "step_through": lambda: ag.step_through(short).html,
        "worksheet": lambda: ag.worksheet(short).save(folder / "sheet.html"),
        "watch": lambda: ag.watch(nn.MLP(2, [8, 1], seed=0), X, y, epochs=50).html,
        "loss_curve": plotted(plot.loss_curve, history),
        "decision_boundary": plotted(plot.decision_boundary, small, X, y),
        "gradient_flow": lambda: (loss.backward(), plotted(plot.gradient_flow, model)()),
    }


def measure(names):
    with tempfile.TemporaryDirectory() as folder:
        usual, large = cases(1, Path(folder)), cases(10, Path(folder))
        for name in names or usual:
            one = min(once(usual[name]) for _ in range(2))
            ten = min(once(large[name]) for _ in range(2))
            print_row(name, show(one), show(ten), ratio(ten / one))


def main():
    for checkout in timing.THIS_CHECKOUT, *timing.command_line().checkouts:
        title = "Function" if checkout == timing.THIS_CHECKOUT else f"Function, in {checkout}"
        print_header(title, "Usual size", "Ten times that", "Growth")
        timing.in_new_process(measure, timing.command_line().rows, checkout=checkout)


if __name__ == "__main__":
    main()
