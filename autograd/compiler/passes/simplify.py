"""Work out what is constant, and apply the identities that hold for infinities and NaN too."""

from __future__ import annotations

import functools
import math

from ...numerics.operation import OPERATIONS
from ..ir.program import Args, Program
from .rewrite import rewrite


def simplify_program(program: Program) -> Program:
    """Fold constants, drop `x * 1` and known branches, and write small powers as products.

    >>> program = Program()
    >>> two = program.apply("add", (program.constant(1.0),) * 2)
    >>> square = program.apply("power", (program.new("input"), two))
    >>> print(simplify_program(program.with_sinks([square])))
    v0 = multiply(input[0], input[0])
    output[0](v0)
    """
    return rewrite(program, _simplified)


def _simplified(program: Program, op: str, args: Args) -> int:
    if op == "detach":  # it matters only to a gradient, and that has been taken by now
        return args[0]
    known = program.constants.get
    first, last = known(args[0]), known(args[-1])
    if first is None and last is None:
        return program.apply(op, args)
    if op in OPERATIONS and all(map(program.constants.__contains__, args)):
        return program.constant(OPERATIONS[op].evaluate([program.constants[x] for x in args]))
    if op == "times":  # a product, except that a first factor of 0 always gives 0
        if first == 0:
            return args[0]
        if first is not None or (last is not None and math.isfinite(last)):
            op = "multiply"
    if op == "multiply" and 1 in (first, last):
        return args[first == 1]
    if op == "where" and first is not None:
        return args[1 if first else 2]
    if op == "power" and last is not None:
        return _power(program, args[0], last)
    return program.apply(op, args)


def _power(program: Program, x: int, exponent: float) -> int:
    """Small powers as products and roots, which stay within 4 ulp."""
    apply, constant = program.apply, program.constant
    power = functools.partial(_power, program, x)
    if exponent in (0, 1):
        return x if exponent else constant(1.0)
    if exponent in (2, 3, 4):
        return apply("multiply", (power(exponent - exponent // 2), power(exponent // 2)))
    if exponent == 0.5:  # unlike sqrt, a power takes -0 to 0 and -inf to inf
        lowest = apply("==", (x, constant(-math.inf)))
        root = apply("absolute", (apply("sqrt", (x,)),))
        return apply("where", (lowest, constant(math.inf), root))
    if exponent in (-0.5, -1):
        return apply("divide", (constant(1.0), power(-exponent)))
    if exponent == -2:
        return apply("divide", (power(-1), x))
    return apply("power", (x, constant(exponent)))
