"""The loop over tables' rows as IR: claim a part, and run it a tile at a time."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from ..plan.plan import Plan
from .ir import Module, Register, vector
from .kernels import transpose
from .tiles import write_tile


class Job(NamedTuple):
    """The 64-bit words that Python and the threads share. Each table's address follows them."""

    shared: int
    plan_tables: int
    totals: int  # one block for each part, so that the order of the sums is always the same
    failed: int  # where to list the rows whose check is not 0
    n_failed: int
    n_rows: int
    part_size: int
    next_part: int
    finished: int  # how many parts are done, or were in earlier rounds
    last_part: int  # where this round stops, to let Python hear Ctrl-C


WORD = Job(*range(len(Job._fields)))


def write_rows(plan: Plan, inputs: Sequence[int], outputs: Sequence[int]) -> str:
    """Define `@rows(job, work, waits)`, for tables of these widths.

    The plan's last output is the check. If it `waits`, it returns only once every part is done.
    """
    module, widths = Module(), [*inputs, *outputs]
    write_tile(module, plan)
    with module.function("rows", "ptr", "ptr", "i64", hot=len(plan.kernels) == 1) as code:
        job, work, waits = code.arguments
        size, n_rows = job.load(WORD.part_size, "i64"), job.load(WORD.n_rows, "i64")
        last_part = job.load(WORD.last_part, "i64")
        tables = [
            _Table(job.load(len(WORD) + k, "ptr"), width, slot)
            for k, (width, slot) in enumerate(zip(widths, accumulate([0, *widths])))
        ]
        top = code.label()
        part = job.at(WORD.next_part).take_a_number()
        with code.when(part < last_part, repeat_from=top):
            stop = (part * size + size).at_most(n_rows)
            totals = job.load(WORD.totals, "ptr").at(part * plan.totals_size)
            shared, plan_tables = job.load(WORD.shared, "ptr"), job.load(WORD.plan_tables, "ptr")
            with code.loop(part * size, stop, plan.tile) as first:
                tile = _Tile(plan, work, first, (stop - first).at_most(plan.tile))
                for table in tables[: len(inputs)]:
                    tile.copy(table, inwards=True)
                code.call("i64", "@tile", work, shared, totals, plan_tables, tile.samples)
                for table in tables[len(inputs) :]:
                    tile.copy(table, inwards=False)
                tile.list_failures(sum(widths), job)
            job.at(WORD.finished).take_a_number()
        top = code.label()
        with code.when((waits > 0) & (job.at(WORD.finished).watch() < last_part), repeat_from=top):
            pass
    return str(module)


class _Table(NamedTuple):
    address: Register
    width: int
    slot: int  # of its first column


class _Tile(NamedTuple):
    plan: Plan
    work: Register
    first: Register  # row
    samples: Register

    def _lane(self, sample: Register) -> Register:
        return sample // self.plan.lanes * self.plan.stride + sample % self.plan.lanes

    def copy(self, table: _Table, inwards: bool) -> None:
        """Between slots and a table: by whole vectors or blocks of 4 × 4, and the rest singly."""
        code, lanes, width = self.work.code, self.plan.lanes, table.width
        slots, rows = self.work.at(table.slot * lanes), table.address.at(self.first * width)
        if not width:
            return

        def move(type: str, slot: Register, item: Register) -> None:
            source, target = (item, slot) if inwards else (slot, item)
            target.store(0, source.load(0, type))

        def column(i: Register) -> Register:  # the last block may overlap the one before it
            return (i // 4 * 4).at_most(width - 4) + i % 4

        group = lanes if width == 1 else 4
        whole = code.constant(0) if width in (2, 3) else self.samples // group * group
        with code.when(whole > 0):
            if width == 1:
                with code.loop(0, whole, lanes) as s:
                    move(vector(lanes), slots.at(self._lane(s)), rows.at(s))
                    for line in range(0, lanes, 8):  # the next tile's, to arrive as this one runs
                        rows.at(s + self.plan.tile + line).prefetch()
            elif inwards and width >= 4:
                source = rows, lambda s: s * width, column
                transpose(whole, width, source, (slots, self._lane, lambda i: column(i) * lanes))
            elif width >= 4:
                turned = slots, lambda i: column(i) * lanes, self._lane
                transpose(code.constant(width), whole, turned, (rows, column, lambda s: s * width))
        with (
            code.when(whole < self.samples),
            code.loop(whole, self.samples) as s,
            code.loop(0, width) as i,
        ):
            move("double", slots.at(self._lane(s) + i * lanes), rows.at(s * width + i))

    def list_failures(self, check: int, job: Register) -> None:
        code, lanes = self.work.code, self.plan.lanes
        with code.loop(0, self.samples, lanes) as s:
            slot = self.work.at(self._lane(s) + check * lanes)
            some_failed = slot.load(0, vector(lanes)).differs(0.0).any()
            with (
                code.when(some_failed),
                code.loop(0, (self.samples - s).at_most(lanes)) as k,
                code.when(slot.load(k).differs(0.0)),
            ):
                place = job.at(WORD.n_failed).take_a_number()
                job.load(WORD.failed, "ptr").store(place, self.first + s + k)
