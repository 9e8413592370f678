"""Turn a loop of the schedule into the body of a kernel, and the columns of its table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..ir.program import SINKS
from .memory import Memory
from .schedule import Loop
from .steps import Elementwise, Line, Load, Steps

_COMMON = (0.0, 1.0, -1.0, 0.5, 2.0)


class Body(NamedTuple):
    lines: list[Line]
    columns: list[Sequence[int]]  # the instruction that each pass loads or stores there
    stored: list[int]  # which columns are results


def read_loop(memory: Memory, loop: Loop, repetitive: bool) -> Body:
    """In a `repetitive` program, constants go in the table, so that time steps share a kernel."""
    program = memory.program
    ops, args, constants = program.ops, program.args, program.constants
    body = Body([], [], [])
    line_of: dict[int, int] = {}  # by the instruction of its first pass
    operand_of: dict[tuple[int, ...], str | Load] = {}

    def outside(column: tuple[int, ...]) -> str | Load:
        number = constants.get(column[0])
        if number is not None and (not repetitive or number in _COMMON) and len(set(column)) == 1:
            return repr(number)
        body.columns.append(column)
        home = memory.home(column[0])
        return Load(home, len(body.columns) - 1, broadcast=home == "shared")

    for line in loop.lines:
        operands: list[int | str | Load] = []
        for column in zip(*map(args.__getitem__, line)):
            if column[0] in line_of:
                operands.append(line_of[column[0]])
                continue
            if column not in operand_of:
                operand_of[column] = outside(column)
            operands.append(operand_of[column])
        op, place = ops[line[0]], None
        if op in SINKS or not memory.kept.isdisjoint(line):
            place = len(body.columns)
            body.columns.append(line)
            body.stored.extend([] if op in SINKS else [place])
        line_of[line[0]] = len(body.lines)
        body.lines.append(Line(op, tuple(operands), place))
    return body


def add_one_pass_a_member(steps: Steps, memory: Memory, body: Body, passes: int) -> None:
    for place in body.stored:
        memory.give_slots(body.columns[place])
    kernel = Elementwise(tuple(body.lines), len(body.columns), memory.lanes)
    rows = [i for row in zip(*body.columns) for i in row]
    steps.add_rows(kernel, passes, memory.addresses(rows))
