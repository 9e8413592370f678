"""Schedule: find the loops that tracing unrolled.

Instructions that apply one operation to operands of the same kinds are of one kind themselves: the
32 tanh of a layer, say. None of a kind depends on another, so a kind can run as a loop, and loops
of one length can fuse. A long body is then cut into pieces at places chosen by their content, so
that the time steps of a simulation come out as the same piece again and again.
"""

from __future__ import annotations

import bisect
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..ir.program import LEAVES, REDUCTIONS, SHORT, SINKS, UNIFORM, Program

SMALL_PROGRAM = 250  # operands; up to here, straight-line code is faster and compiles quickly
SHORTEST_LOOP = 4
FEWEST_IN_A_FAMILY = 3
_PIECE = range(48, 160)  # instructions


class Loop(NamedTuple):
    """Pass j runs instruction `line[j]` of each line."""

    lines: list[list[int]]


class Reduce(NamedTuple):
    """Reductions of one kind."""

    members: list[int]

    @property
    def lines(self) -> list[list[int]]:
        return [self.members]


class RunScan(NamedTuple):
    scan: int

    @property
    def lines(self) -> list[list[int]]:
        return [[self.scan]]


Stage = Loop | Reduce | RunScan


def is_small(program: Program) -> bool:
    if program.scans or len(program.ops) > SMALL_PROGRAM:
        return False
    return sum(map(len, program.args)) <= 2 * SMALL_PROGRAM


def schedule(program: Program, live: list[int], small: bool, within_sample: bool) -> list[Stage]:
    """The stages, in order. `within_sample` leaves out the sinks, and lets lengths differ."""
    if small:
        return [Loop([[i] for i in live])] if live else []
    if within_sample:
        live = [i for i in live if program.ops[i] not in SINKS]
    scheduler = _Scheduler(program)
    for members in _kinds(program, live, within_sample):
        op = program.ops[members[0]]
        if op == "scan":
            scheduler.add(RunScan(members[0]), members)
        elif op == "item":  # it names a number that its scan has stored
            scheduler.note(members, scheduler.stage_of[program.args[members[0]][0]])
        elif op in REDUCTIONS and _is_long(program, members, within_sample):
            scheduler.add_reductions(members)
        elif within_sample and op in REDUCTIONS:
            alike: dict[tuple[bool, ...], list[int]] = {}
            for i in members:  # a line of a loop has one length, and a home for each operand
                homes = tuple([program.ops[arg] in UNIFORM for arg in program.args[i]])
                alike.setdefault(homes, []).append(i)
            for group in alike.values():
                scheduler.add_loop(group)
        else:
            scheduler.add_loop(members)
    return [piece for stage in scheduler.stages for piece in _cut(program, stage)]


def _kinds(program: Program, live: list[int], any_length: bool) -> list[list[int]]:
    """With `any_length`, reductions are alike if they draw on the same kinds, however many terms
    they have: as in attention, where each position looks at all those before it."""
    ops, args = program.ops, program.args
    kind_of = [LEAVES.index(op) if op in LEAVES else -1 for op in ops]
    get_kind = kind_of.__getitem__
    kinds: dict[object, list[int]] = {}
    for i in live:
        op = ops[i]
        if any_length and op in REDUCTIONS:
            key: object = op, *[frozenset(map(get_kind, side)) for side in program.sides(i)]
        else:
            key = i if op == "scan" else (op, *map(get_kind, args[i]))
        members = kinds.setdefault(key, [])
        members.append(i)
        kind_of[i] = members[0] + len(LEAVES)
    return list(kinds.values())


def _is_long(program: Program, members: list[int], within_sample: bool) -> bool:
    if max(map(program.terms, members)) > SHORT:
        return True
    return within_sample and families(program, members)[0] is not None


def families(program: Program, members: list[int]) -> tuple[int | None, list[list[int]]]:
    """Dot products that have one side in common, as a layer's have its input; and which side."""
    if program.ops[members[0]] == "dot" and len(members) >= FEWEST_IN_A_FAMILY:
        for side in 0, 1:
            groups: dict[tuple[int, ...], list[int]] = {}
            for i in members:
                groups.setdefault(program.sides(i)[side], []).append(i)
            if len(members) >= FEWEST_IN_A_FAMILY * len(groups):
                return side, list(groups.values())
    return None, [members]


class _Scheduler:
    def __init__(self, program: Program) -> None:
        self.program, self.stages = program, list[Stage]()
        self.stage_of = [-1] * len(program.ops)
        self.place_of = [0] * len(program.ops)  # among its kind
        for i, position in program.positions.items():
            self.place_of[i] = position
        self.line_of = [-1] * len(program.ops)  # by the first of its kind
        self._loops: dict[int, list[int]] = {}  # the stages that are loops of each length

    def note(self, members: Sequence[int], stage: int) -> None:
        for place, i in enumerate(members):
            self.stage_of[i], self.place_of[i], self.line_of[i] = stage, place, members[0]

    def add(self, stage: Stage, members: Sequence[int]) -> None:
        self.note(members, len(self.stages))
        self.stages.append(stage)

    def add_reductions(self, members: list[int]) -> None:
        """In the order of their operands, so that neighbours read neighbours."""
        args, stage_of, place_of = self.program.args, self.stage_of, self.place_of

        def order(i: int) -> tuple[int, ...]:
            first, last = args[i][0], args[i][-1]
            return stage_of[first], place_of[first], stage_of[last], place_of[last]

        members.sort(key=order)
        self.add(Reduce(members), members)

    def add_loop(self, members: list[int]) -> None:
        """Join the first loop of this length that is late enough, or start one."""
        args, get_stage, place_of = self.program.args, self.stage_of.__getitem__, self.place_of
        length = len(members) if len(members) >= SHORTEST_LOOP else 1
        if len(members) == 1:
            earliest = max(map(get_stage, args[members[0]]))
        else:
            columns = list(zip(*map(args.__getitem__, members)))
            stages = [set(map(get_stage, column)) for column in columns]
            earliest = max(map(max, stages))
        if length > 1:
            latest = [k for k, found in enumerate(stages) if earliest in found]
            places = [list(map(place_of.__getitem__, column)) for column in columns]
            order = sorted(range(length), key=list(zip(places[latest[0]], *places)).__getitem__)
            members = [members[j] for j in order]
            # To join its operands' loop, each pass must read only what the same pass made.
            if any(
                [places[k][j] for j in order] != list(range(length))
                or len(set(map(self.line_of.__getitem__, columns[k]))) > 1
                for k in latest
            ):
                earliest += 1
        candidates = self._loops.setdefault(length, [])
        if not candidates or candidates[-1] < earliest:
            candidates.append(len(self.stages))
            self.stages.append(Loop([]))
        at = candidates[bisect.bisect_left(candidates, earliest)]
        self.stages[at].lines.extend(
            [members] if len(members) == length else [[i] for i in members]
        )
        self.note(members, at)


def _cut(program: Program, stage: Stage) -> list[Stage]:
    if not isinstance(stage, Loop):
        return [stage]
    body = sorted(stage.lines) if len(stage.lines[0]) == 1 else stage.lines
    if len(body) <= _PIECE.stop:
        return [Loop(body)]
    # A fingerprint of the last 12 operations. Its least value in a window recurs with the code.
    code_of = {op: zlib.crc32(op.encode()) % 1009 for op in set(program.ops)}
    codes = np.array([code_of[program.ops[line[0]]] for line in body])
    prints = np.convolve(codes, [pow(31, k + 3, 1_000_003) for k in range(12)]) % 1_000_003
    cuts = [0]
    while len(body) - cuts[-1] > _PIECE.stop:
        window = prints[cuts[-1] + _PIECE.start : cuts[-1] + _PIECE.stop]
        cuts.append(cuts[-1] + _PIECE.start + int(window.argmin()))
    return [Loop(body[start:stop]) for start, stop in zip(cuts, [*cuts[1:], len(body)])]
