"""The passes. Each takes a program and gives a new one with the same results, to rounding."""

from ..ir.program import Program
from .reductions import split_reductions
from .rewrite import remove_dead_code
from .simplify import simplify

PASSES = simplify, split_reductions, remove_dead_code


def optimise(program: Program) -> Program:
    """The program after each of `PASSES`, in order."""
    for each_pass in PASSES:
        program = each_pass(program)
    return program
