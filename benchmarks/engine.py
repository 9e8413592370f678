"""`Value` graphs against micrograd, microgpt's style of `Value` and XAD: build, backward, free.

`python benchmarks/engine.py PATH` also times the checkout at PATH, such as an earlier release.
"""

import importlib
import random
import statistics
import subprocess
import sys
import tracemalloc
from functools import partial

import timing
from timing import THIS_CHECKOUT, in_new_process, print_header, print_row, ratio, show
from workloads import RATES, expression, simulation

MODULES = {"ours": "autograd", "microgpt's": "readable", "micrograd": "micrograd.engine"}
WORKLOADS = {
    "expression": (lambda x: expression(*x), [-4.0, 2.0]),
    "simulation": (simulation, RATES),
}


def load(engine):
    sys.setrecursionlimit(100_000)  # the peers' sorts recurse
    return importlib.import_module(MODULES[engine])


def differentiate(workload, engine):
    kind, (function, numbers) = load(engine).Value, WORKLOADS[workload]

    def run():
        inputs = [kind(x) for x in numbers]
        result = function(inputs)
        result.backward()
        return result.data, *[x.grad for x in inputs]

    return run


def xad_simulation():
    from xad.adj_1st import Real, Tape

    def run():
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

    return run


def network(engine):
    """The parameters of a 2-16-16-1 network, and a function that gives its loss on 100 samples."""
    rng, module = random.Random(0), load(engine)
    data = [([rng.gauss(0, 1), rng.gauss(0, 1)], rng.choice([-1, 1])) for _ in range(100)]
    if engine == "micrograd":
        model = importlib.import_module("micrograd.nn").MLP(2, [16, 16, 1])
    else:
        model = module.nn.MLP(2, [16, 16, 1], "relu")
    parameters = model.parameters()
    for parameter in parameters:
        parameter.data = rng.uniform(-0.6, 0.6)
    return parameters, lambda: sum((model(x) - y) ** 2 for x, y in data) / len(data)


def mlp(engine):
    parameters, loss_of = network(engine)

    def run():
        for parameter in parameters:
            parameter.grad = 0.0
        loss = loss_of()
        loss.backward()
        return loss.data, *[parameter.grad for parameter in parameters]

    return run


def chain(kind, length):
    x = y = kind(1.0)
    for _ in range(length):
        y = y + x
    return y


def memory(engine):
    """Bytes a node of a chain, and kilobytes for the network's loss, before `backward()`."""
    kind = load(engine).Value
    builds = [partial(chain, kind, 100_000)] + [
        network(engine)[1] for _ in range(engine != "microgpt's")
    ]
    sizes = []
    for build, unit in zip(builds, (100_000, 1000)):
        tracemalloc.start()
        graph = build()
        sizes.append(round(tracemalloc.get_traced_memory()[0] / unit))
        tracemalloc.stop()
        del graph
    return sizes


def chain_times():
    kind = load("ours").Value
    runs = [lambda n=n: chain(kind, n).backward() for n in (10**5, 10**6)]
    return [min(timing.once(run) for _ in range(3)) for run in runs]


def import_time(checkout):
    code = "import time; t = time.perf_counter(); import autograd; print(time.perf_counter() - t)"
    command = [sys.executable, "-c", code]
    return statistics.median(
        float(subprocess.check_output(command, cwd=checkout)) for _ in range(7)
    )


def sizes():
    checkouts = {"ours": THIS_CHECKOUT} | {path: path for path in timing.command_line().checkouts}
    print_header(
        "Engine", "Bytes a node", "`mlp`'s kB", "Chain of 100,000", "Of 1,000,000", "Import"
    )
    for name, path in checkouts.items():
        node, loss = in_new_process(memory, "ours", checkout=path)
        short, long = in_new_process(chain_times, checkout=path)
        chains = show(short), f"{show(long)} ({ratio(long / short)})"
        print_row(name, str(node), f"{loss:,}", *chains, show(import_time(path)))
    for name in list(MODULES)[1:]:
        node, *loss = in_new_process(memory, name)
        print_row(name, str(node), "".join(f"{size:,}" for size in loss), "", "", "")


def main():
    rows = {
        workload: {engine: partial(differentiate, workload, engine) for engine in MODULES}
        for workload in WORKLOADS
    }
    rows["simulation"]["XAD"] = xad_simulation
    rows["mlp"] = {engine: partial(mlp, engine) for engine in ("ours", "micrograd")}
    rows = dict(timing.chosen(rows | {"sizes": None}))
    timing.print_contest_header("Build, differentiate and free")
    for workload, peers in rows.items():
        if peers:
            times = timing.contest(peers.pop("ours"), peers, timing.warm_only, tolerance=1e-9)
            timing.print_contest(f"`{workload}`", times)
    if "sizes" in rows:
        sizes()


if __name__ == "__main__":
    main()
