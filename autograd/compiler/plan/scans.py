"""Steps for a scan: a loop whose step has a plan of its own, and a part of the work array.

The step's inputs are the carry, this step's items and then what is fixed; its outputs are the new
carry and then the ys. Around each step, moves copy between those slots and the columns.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple

from ..ir.program import Column, Item, Program, Scalars, Table
from .memory import Memory
from .steps import PACK, Copy, Load, Repeat, Step, Steps


class Series(NamedTuple):
    """Where a number for each step lies."""

    start: int
    stride: int


class Move(NamedTuple):
    source: int
    source_stride: int
    target: int
    target_stride: int


class Scans:
    def __init__(
        self, steps: Steps, memory: Memory, live: Sequence[int], plan: Callable[[Program], Any]
    ) -> None:
        self.steps, self.memory, self.plan = steps, memory, plan
        program = memory.program
        self.items = (
            {i: program.items[i] for i in live if i in program.items} if program.scans else {}
        )
        self.columns: dict[Column, Series] = {}
        # A column takes memory for every step, so it is kept only if something reads it.
        self.wanted = {item.column for item in self.items.values() if item.step is not None}
        for i in program.scans.keys() & live:
            self.wanted |= {x for x in program.scans[i].xs if isinstance(x, Column)}

    def add(self, i: int) -> None:
        memory, lanes = self.memory, self.memory.lanes
        scan = memory.program.scans[i]
        body, n_carried = self.plan(scan.step), len(scan.start)
        part = memory.reserve(body.work_size, max(lanes, PACK))
        inputs = [part + k * lanes for k in range(body.n_inputs)]
        outputs = [part + (body.n_inputs + k) * lanes for k in range(body.n_outputs)]

        def along(series: Series) -> Series:
            last = series.start + (scan.length - 1) * series.stride
            return Series(last, -series.stride) if scan.reverse else series

        for value, slot in zip(
            scan.start + scan.fixed, inputs[:n_carried] + inputs[n_carried + len(scan.xs) :]
        ):
            self._copy(value, slot)
        from_shared, before = [], []
        for x, slot in zip(scan.xs, inputs[n_carried:]):
            if isinstance(x, Table):
                from_shared.append(
                    Move(*along(Series(memory.constants.add(x.numbers), 1)), slot, 0)
                )
            else:
                series = self._spread(x, scan.length) if isinstance(x, Scalars) else self.columns[x]
                before.append(Move(*along(series), slot, 0))
        after = [Move(new, 0, old, 0) for new, old in zip(outputs, inputs[:n_carried])]
        slots = enumerate(inputs[:n_carried] + outputs[n_carried:])
        kept = [(Column(i, k), slot) for k, slot in slots if Column(i, k) in self.wanted]
        stride = len(kept) * lanes  # one step's numbers lie together
        first = memory.reserve(scan.length * stride, lanes)
        for k, (column, slot) in enumerate(kept):
            self.columns[column] = Series(first + k * lanes, stride)
            moves = before if column.place < n_carried else after
            moves.append(Move(slot, 0, *along(self.columns[column])))

        table = [scan.length, part, len(from_shared), *chain(*from_shared)]
        for moves in before, after:
            for group in _in_packs(moves) if lanes == 1 else (moves, []):
                table += len(group), *chain(*group)
        self.steps.append(Step(Repeat(body), table + body.tables.tolist()))
        for j, item in self.items.items():
            if item.column.scan == i:
                memory.address[j] = self._address(item, inputs)

    def _address(self, item: Item, inputs: list[int]) -> int:
        if item.step is None:
            return inputs[item.column.place]
        start, stride = self.columns[item.column]
        return start + item.step * stride

    def _spread(self, x: Scalars, length: int) -> Series:
        """A column that holds these values at their steps, and 0 at the others."""
        start = self.memory.reserve(length * self.memory.lanes, self.memory.lanes)
        for step, value in x.at.items():
            self._copy(value, start + step * self.memory.lanes)
        return Series(start, self.memory.lanes)

    def _copy(self, value: int, target: int) -> None:
        home = self.memory.home(value)
        kernel = Copy(Load(home, 0, broadcast=home == "shared"), self.memory.lanes)
        self.steps.add_rows(kernel, 1, [self.memory.address[value], target])


def _in_packs(moves: list[Move]) -> tuple[list[Move], list[Move]]:
    """Those that must go singly, and the first of each run of neighbours that fills a vector."""
    singles, packs, k = list[Move](), list[Move](), 0
    while k < len(moves):
        first = moves[k]
        run = [
            first._replace(source=first.source + i, target=first.target + i) for i in range(PACK)
        ]
        is_run = moves[k : k + PACK] == run
        (packs if is_run else singles).append(first)
        k += PACK if is_run else 1
    return singles, packs
