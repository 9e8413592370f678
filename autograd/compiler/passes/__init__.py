"""The passes. Each takes a program and gives a new one with the same results, to rounding."""

from ..ir.program import Program
from .reductions import split_reductions
from .simplify import simplify_program

# Each pass copies only what a result needs, so it drops the dead code that the last one left.
PASSES = simplify_program, split_reductions


def optimise(program: Program) -> Program:
    """The program after each of `PASSES`, in order."""
    for each_pass in PASSES:
        program = each_pass(program)
    return program
