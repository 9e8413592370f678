"""The reference evaluator. It says what a program means, in plain Python."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ...numerics.operation import OPERATIONS
from .program import Program, Scan


def evaluate_program(
    program: Program, inputs: Sequence[float] = (), shared: Sequence[float] = ()
) -> tuple[list[float], dict[int, float]]:
    """One sample's outputs, and what it adds to each total.

    >>> program = Program()
    >>> x = program.new("input")
    >>> square = program.apply("multiply", (x, x))
    >>> evaluate_program(program.with_sinks([square], totals=[x]), [3.0])
    ([9.0], {0: 3.0})
    """
    outputs, totals = [0.0] * program.counts["output"], defaultdict[int, float](float)
    values: dict[int, Any] = dict(program.constants)  # a number, a series, or what `_scan` gives
    for i, (op, args) in enumerate(zip(program.ops, program.args)):
        k, xs = program.positions.get(i, 0), [values[arg] for arg in args]
        if op in OPERATIONS:
            values[i] = float(OPERATIONS[op].evaluate(xs))
        elif op in ("input", "shared"):
            values[i] = (inputs if op == "input" else shared)[k]
        elif op == "output":
            outputs[k] = xs[0]
        elif op == "total":
            totals[k] += xs[0]
        elif op == "outer":
            for position, x in enumerate(xs[1:], start=k):
                totals[position] += xs[0] * x
        elif op in ("table", "stack"):
            values[i] = xs or program.tables[k].tolist()
        elif op == "scan":
            values[i] = _scan(program.scans[k], xs, shared)
        elif op in ("final", "item"):
            values[i] = (xs[0][0] if op == "final" else xs[0])[k]
        elif op == "column":
            values[i] = [row[k] for row in xs[0][1]]
    return outputs, dict(totals)


def _scan(
    scan: Scan, args: list[Any], shared: Sequence[float]
) -> tuple[list[float], list[list[float]]]:
    """The last carry, and a row for each step: the carry that went in, and then the ys."""
    n, direction = scan.n_carry, -1 if scan.reverse else 1
    carry, rows = args[:n], []
    for t in range(scan.length)[::direction]:
        rest = [x[t] if isinstance(x, list) else x for x in args[n:]]
        outputs, _ = evaluate_program(scan.step, carry + rest, shared)
        rows.append(carry + outputs[n:])
        carry = outputs[:n]
    return carry, rows[::direction]
