"""A traced function as machine code: for one call, or for many rows at once."""

from __future__ import annotations

import array
import copy
import ctypes
import functools
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from ..emit import machine
from ..emit.ir import Module
from ..emit.rows import WORD, Job, write_rows
from ..emit.tiles import write_tile
from ..ir.program import Program
from ..plan.plan import Plan
from ..plan.steps import round_up
from ..trace.tracing import Traced
from . import workers
from .results import new_tables

Array = Any
_CYCLES_A_PART = 6e4
_CYCLES_A_THREAD = 5e5
_MOST_PARTS = 4096
_CYCLES_BETWEEN_CHECKS = 4e7  # for Ctrl-C


def lower(traced: Traced) -> Program:
    """The optimised program for these results, which prints. `traced` is left as it was."""
    program = copy.deepcopy(traced.program)
    for result in traced.results:
        program.new("output", result)
    return program


def _plan(traced: Traced, lanes: int, samples: int, summed: bool = False) -> Plan:
    """The outputs are the results, unless those are summed, and then the check."""
    program = traced.program
    check = program.constant(0.0) if traced.check is None else traced.check
    for result in [check] if summed else [*traced.results, check]:
        program.new("output", result)
    return Plan(program, machine.host(), lanes, samples, traced.results if summed else ())


class Memory:
    """One call's numbers: write the shared leaves from 0, `run()`, and read from `first_output`.

    `array`, `view` and `run` may be replaced between calls, so look them up afresh in each.
    """

    def __init__(self, single: Single) -> None:
        plan = single.plan
        self.array = machine.aligned_zeros(plan.n_shared + len(plan.constants) + plan.work_size)
        self.array[plan.n_shared :][: len(plan.constants)] = plan.constants
        self.view: Any = self.array.data
        self.run = functools.partial(
            single.call,
            ctypes.c_void_p(self.array.ctypes.data),
            ctypes.c_void_p(plan.tables.ctypes.data),
        )


class Single:
    """Runs once. All its arguments are shared leaves, and it has one lane."""

    def __init__(self, traced: Traced) -> None:
        self.plan = plan = _plan(traced, lanes=1, samples=1)
        self.first_output = plan.n_shared + len(plan.constants)
        self.check = self.first_output + len(traced.results)
        module = Module()
        write_tile(module, plan)
        with module.function("call", "ptr", "ptr") as code:
            memory, tables = code.arguments
            code.call("i64", "@tile", memory.at(self.first_output), memory, memory, tables, 1)
        compiled = machine.MachineCode(str(module), plan.target)
        self.call = compiled.function("call", 2, brief=plan.cost < 10_000)
        self.call.argtypes = None  # a Memory's pointers need no converting
        self.idle: list[Memory] = []  # a call takes one, so that two threads never share it


class Batched:
    """Runs on each row of some tables, a row to a lane.

    `inputs` and `outputs` are the tables' widths. If `summed`, it adds up the rows' results.
    """

    def __init__(
        self,
        traced: Traced,
        inputs: Sequence[int],
        outputs: Sequence[int],
        keep: bool,
        summed: bool,
    ) -> None:
        self.plan = plan = _plan(traced, machine.host().wide, samples=64, summed=summed)
        self.inputs, self.outputs, self.summed = list(inputs), outputs, summed
        assert sum(inputs) == plan.n_inputs and sum(outputs) == len(traced.results)
        compile = machine.recently_compiled if keep else machine.MachineCode
        source = write_rows(plan, inputs, [] if summed else outputs)
        self._rows = compile(source, plan.target).function("rows", 3)
        self._idle_work: list[tuple[Array, int]] = []
        self._plan_tables = plan.tables.ctypes.data
        self._cycles = plan.cost + plan.n_inputs + plan.n_outputs  # for a row

    def run(self, tables: Sequence[Array], shared: Any) -> tuple[list[Array], list[int]]:
        """A table for each result, and the rows that the engine must do instead.

        Summed results have one row, which leaves those rows out.
        """
        plan, n = self.plan, len(tables[0])
        inputs = [machine.readable(table) for table in tables]
        assert [table.shape for table in inputs] == [(n, width) for width in self.inputs]
        assert len(shared) == plan.n_shared
        most_parts = min(_MOST_PARTS, 1 + 2**20 // plan.totals_size) if self.summed else n + 1
        size = round_up(max(int(_CYCLES_A_PART / self._cycles), n // most_parts, 1), plan.tile)
        parts = -(-n // size)
        failed, *outputs = new_tables(n, [1] if self.summed else [1, *self.outputs])
        totals = np.zeros((parts if self.summed else 1, plan.totals_size))
        weights = plan.shared_array(shared)
        addresses = list(map(machine.address_of, inputs + outputs))
        at_weights, at_totals, at_failed = map(machine.address_of, (weights, totals, failed))

        threads = min(workers.MAX_THREADS, parts, 1 + int(self._cycles * n / _CYCLES_A_THREAD))
        a_round = max(int(_CYCLES_BETWEEN_CHECKS / (self._cycles * size)), threads, 1)
        n_failed = 0
        # If Ctrl-C ends this call, other threads may still be at work. Their tasks keep the memory.
        in_use = [inputs, outputs, weights, totals, failed]
        for first in range(0, parts, a_round):
            progress = n_failed, n, size, first, first, min(first + a_round, parts)
            words = Job(at_weights, self._plan_tables, at_totals, at_failed, *progress)
            job = array.array("Q", [*words, *addresses])
            for _ in range(threads - 1):
                workers.offer(functools.partial(self._take_parts, job, False, in_use))
            self._take_parts(job, True, in_use)
            n_failed = job[WORD.n_failed]
        in_use.clear()

        left_over = sorted(failed[:n_failed, 0].view(np.int64).tolist())
        if not self.summed:
            return outputs, left_over
        if left_over:
            others = [np.delete(table, left_over, axis=0) for table in inputs]
            return self.run(others, shared)[0], left_over
        sums, ends = totals.sum(axis=0, keepdims=True), accumulate(self.outputs)
        return [sums[:, end - width : end] for width, end in zip(self.outputs, ends)], []

    def _take_parts(self, job: array.array[int], waits: bool, in_use: list[Any]) -> None:
        try:
            work = self._idle_work.pop()
        except IndexError:
            memory = machine.aligned_zeros(self.plan.work_size)
            work = memory, memory.ctypes.data
        self._rows(job.buffer_info()[0], work[1], waits)
        self._idle_work.append(work)
