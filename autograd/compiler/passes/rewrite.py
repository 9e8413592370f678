"""The walk that every pass shares: copy a program, and let a rule replace each instruction."""

from __future__ import annotations

from collections.abc import Callable
from itertools import count

from ..ir.program import Args, Program

# Adds what stands for `op(*args)` to the new program, and gives its instruction.
Rule = Callable[[Program, str, Args], int]


def rewrite(old: Program, rule: Rule) -> Program:
    """A new program, with each live operation of `old` and of its scans put through `rule`."""
    new, positions = Program(), old.positions
    leaves = [i for i in positions if not old.args[i]]
    new.ops, new.args = [old.ops[i] for i in leaves], [()] * len(leaves)
    new.positions = dict(enumerate(map(positions.__getitem__, leaves)))
    new.counts, new.tables = old.counts.copy(), old.tables.copy()
    moved = dict(zip(leaves, count()))
    moved |= {i: new.constant(x) for i, x in old.constants.items()}
    for i in old.live():
        op, args = old.ops[i], tuple(map(moved.__getitem__, old.args[i]))
        if i not in positions:
            moved[i] = rule(new, op, args)
        elif op == "scan":
            scan = old.scans[positions[i]]
            moved[i] = new.add_scan(scan._replace(step=rewrite(scan.step, rule)), args)
        else:
            moved[i] = new.new(op, *args, position=positions[i])
    return new
