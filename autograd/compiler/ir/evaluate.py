"""The reference evaluator. It says what a program means, in plain Python."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ...numerics.operation import OPERATIONS
from .program import Program, Scan


def evaluate(
    program: Program, inputs: Sequence[float] = (), shared: Sequence[float] = ()
) -> tuple[list[float], dict[int, float]]:
    """One sample's outputs, and what it adds to each total.

    >>> program = Program()
    >>> x = program.new("input")
    >>> evaluate(program.with_sinks([program.apply("multiply", (x, x))], totals=[x]), [3.0])
    ([9.0], {0: 3.0})
    """
    outputs, totals = [0.0] * program.counts["output"], defaultdict[int, float](float)
    numbers = dict(program.constants)
    series: dict[int, Sequence[float]] = {}
    scanned: dict[int, tuple[list[float], list[list[float]]]] = {}
    for i, (op, args) in enumerate(zip(program.ops, program.args)):
        k, xs = program.positions.get(i, 0), [numbers[arg] for arg in args if arg in numbers]
        if op in OPERATIONS:
            numbers[i] = float(OPERATIONS[op].evaluate(xs))
        elif op in ("input", "shared"):
            numbers[i] = (inputs if op == "input" else shared)[k]
        elif op == "output":
            outputs[k] = xs[0]
        elif op == "total":
            totals[k] += xs[0]
        elif op == "outer":
            for position, x in enumerate(xs[1:], start=k):
                totals[position] += xs[0] * x
        elif op in ("table", "stack"):
            series[i] = xs or program.tables[k].tolist()
        elif op == "scan":
            along = [series[arg] for arg in args if arg in series]
            scanned[i] = _scan(program.scans[k], xs, along, shared)
        elif op == "final":
            numbers[i] = scanned[args[0]][0][k]
        elif op == "column":
            series[i] = [row[k] for row in scanned[args[0]][1]]
        elif op == "item":
            numbers[i] = series[args[0]][k]
    return outputs, dict(totals)


def _scan(
    scan: Scan, numbers: list[float], series: list[Sequence[float]], shared: Sequence[float]
) -> tuple[list[float], list[list[float]]]:
    """The last carry, and a row for each step: the carry that went in, and then the ys."""
    n, direction = scan.n_carry, -1 if scan.reverse else 1
    carry, fixed, rows = numbers[:n], numbers[n:], []
    for t in range(scan.length)[::direction]:
        outputs, _ = evaluate(scan.step, carry + [xs[t] for xs in series] + fixed, shared)
        rows.append(carry + outputs[n:])
        carry = outputs[:n]
    return carry, rows[::direction]
