"""Time contestants side by side, and print the table."""

import gc
import statistics
import time

import numpy as np


def race(contestants, rounds=7, seconds=0.25):
    """Median seconds per call for each contestant. Rounds interleave, so drift hits all alike.

    The collector is on. Each round ends with a collection, so that an engine pays for freeing its
    own cycles; the cost of collecting an idle heap is taken off again.
    """
    repeats = {}
    for name, run in contestants.items():
        run()
        repeats[name] = max(1, int(seconds / max(once(run), 1e-6)))
    samples = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, run in contestants.items():
            gc.collect()
            start = time.perf_counter()
            for _ in range(repeats[name]):
                run()
            elapsed = time.perf_counter() - start
            start = time.perf_counter()
            if gc.collect() > 1000:
                elapsed += max(0.0, time.perf_counter() - start - once(gc.collect))
            samples[name].append(elapsed / repeats[name])
    return {name: statistics.median(times) for name, times in samples.items()}


def once(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def agree(answers, tolerance=1e-9):
    """Stop unless every contestant gave our answer."""
    for name, answer in answers.items():
        np.testing.assert_allclose(
            answer, answers["ours"], rtol=tolerance, atol=tolerance * 1e-3, err_msg=name
        )


def show(seconds):
    for unit, size in ("s", 1), ("ms", 1e-3), ("µs", 1e-6):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def report(workload, times, per=1):
    """One row: our time, then each peer's time and how many times ours that is."""
    ours = times["ours"]
    peers = [
        f"{name} {show(t / per)} ({float(format(t / ours, '.3g')):g}×)"
        for name, t in times.items()
        if name != "ours"
    ]
    print(f"{workload:<30} {show(ours / per):>9}   {', '.join(peers)}", flush=True)
