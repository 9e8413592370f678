"""`Value` graphs against micrograd and XAD: build, backward, free."""

import random
import statistics
import subprocess
import sys
import tracemalloc

import micrograd.engine
import micrograd.nn
from timing import agree, race, report, show
from workloads import RATES, expression, simulation
from xad.adj_1st import Real, Tape

from autograd import Value, nn

ENGINES = {"ours": Value, "micrograd": micrograd.engine.Value}


def contest(workload, contestants):
    agree({name: run() for name, run in contestants.items()})
    report(workload, race(contestants))


def differentiate(kind, function, numbers):
    def run():
        inputs = [kind(x) for x in numbers]
        result = function(inputs)
        result.backward()
        return result.data, *[x.grad for x in inputs]

    return run


def xad_simulation():
    with Tape() as tape:
        rates = [Real(rate) for rate in RATES]
        for rate in rates:
            tape.registerInput(rate)
        tape.newRecording()
        result = simulation(rates)
        tape.registerOutput(result)
        result.derivative = 1.0
        tape.computeAdjoints()
        return result.value, *[rate.derivative for rate in rates]


def mlp_contestants():
    random.seed(0)
    data = [([random.gauss(0, 1), random.gauss(0, 1)], random.choice([-1, 1])) for _ in range(100)]
    ours, theirs = nn.MLP(2, [16, 16, 1], "relu"), micrograd.nn.MLP(2, [16, 16, 1])
    for mine, its in zip(ours.parameters(), theirs.parameters(), strict=True):
        its.data = mine.data

    def one_loss(model):
        parameters = model.parameters()

        def run():
            for parameter in parameters:
                parameter.grad = 0.0
            loss = sum((model(x) - y) ** 2 for x, y in data) / len(data)
            loss.backward()
            return loss.data, *[parameter.grad for parameter in parameters]

        return run

    return {"ours": one_loss(ours), "micrograd": one_loss(theirs)}


def chain(kind, length):
    x = y = kind(1.0)
    for _ in range(length):
        y = y + x
    return y


def bytes_per_node(kind, length=100_000):
    tracemalloc.start()
    graph = chain(kind, length)
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert graph.data == length + 1
    return size / length


def import_time():
    code = "import time; t = time.perf_counter(); import autograd; print(time.perf_counter() - t)"
    runs = [float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(11)]
    return statistics.median(runs)


def main():
    sys.setrecursionlimit(100_000)  # micrograd's sort recurses
    contest(
        "expression",
        {n: differentiate(k, lambda x: expression(*x), [-4.0, 2.0]) for n, k in ENGINES.items()},
    )
    engines = {name: differentiate(kind, simulation, RATES) for name, kind in ENGINES.items()}
    contest("simulation", {**engines, "XAD": xad_simulation})
    contest("mlp", mlp_contestants())
    print("bytes a node:", {name: round(bytes_per_node(kind)) for name, kind in ENGINES.items()})
    times = race({n: lambda n=n: chain(Value, n).backward() for n in (10**5, 10**6)}, rounds=3)
    short, long = times.values()
    print(f"chain of 100,000: {show(short)}; of 1,000,000: {show(long)} ({long / short:.3g}×)")
    print(f"import autograd: {show(import_time())}")


if __name__ == "__main__":
    main()
