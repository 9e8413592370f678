"""Plan: write a program as steps, each a kernel with a table of addresses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..ir.program import SINKS, Program
from .across_samples import AcrossSamples
from .memory import Constants, Memory
from .products import OuterProduct, add_totals
from .scans import Scans
from .schedule import Loop, Reduce, is_small, schedule
from .steps import PACK, Steps, round_up
from .target import Target
from .within_sample import WithinSample

_STAGES_OF_A_REPETITIVE_PROGRAM = 40
_OVERREACH = 64  # how far past its last number a vector load may go
_CYCLES = {"divide": 4, "sqrt": 6, "power": 150, "tan": 100, "atan": 100}
_CYCLES |= dict.fromkeys(
    ["exp", "expm1", "log", "log1p", "sin", "cos", "erf", "tanh", "sigmoid", "softplus", "gelu"], 30
)


class Plan:
    """How to run `program` on up to `samples` samples at a time, and add up its `totals`.

    With several `lanes`, each sample has one. With one, vectors are filled from inside the sample.
    """

    def __init__(
        self,
        program: Program,
        target: Target,
        lanes: int,
        samples: int,
        totals: Sequence[int] = (),
        more: Sequence[OuterProduct] = (),  # to add to the totals
        constants: Constants | None = None,  # given to the plan of a scan's step
    ) -> None:
        self.program, self.target, self.lanes = program, target, lanes
        self.n_inputs, self.n_outputs = program.counts["input"], program.counts["output"]
        self.n_shared = program.counts["shared"]
        small = is_small(program)
        outers = add_totals(program, totals, more, as_matrices=not small)
        factors = [i for outer in outers for i in (*outer.left, *outer.right)]
        live = program.live(factors)
        within = lanes == 1 and not small
        sinks = [i for i in live if program.ops[i] in SINKS] if within else []
        stages = schedule(program, live, small, within)

        pool = constants or Constants(self.n_shared)
        memory, self.steps = Memory(program, lanes, pool), Steps()
        memory.keep_what_stages_exchange(stages, factors + [program.args[i][0] for i in sinks])
        writer = (WithinSample if within else AcrossSamples)(self.steps, memory, target)
        scans = Scans(
            self.steps, memory, live, lambda p: Plan(p, target, lanes, lanes, constants=pool)
        )
        for stage in stages:
            if isinstance(stage, Loop):
                writer.add_loop(stage, repetitive=len(stages) > _STAGES_OF_A_REPETITIVE_PROGRAM)
            elif isinstance(stage, Reduce):
                writer.add_reductions(stage)
            else:
                scans.add(stage.scan)
            memory.finish_stage()

        spare = len(totals) + target.wide  # rows that only pad a block add into the totals here
        widest = round_up(max((len(outer.right) for outer in outers), default=0), target.wide)
        self.totals_size = spare + widest
        if isinstance(writer, WithinSample):
            writer.deliver(sinks)
            self._steps_before_outers = len(self.steps)
            writer.add_outer_products(outers, spare)
            memory.reserve(_OVERREACH, PACK)
            self.tile, widest = 1, 0
        else:
            self.tile = writer.tile(samples, bool(outers))
            self._steps_before_outers = len(self.steps)
            for outer in outers:
                writer.add_outer(outer, self.tile, spare)
        self.stride = memory.size  # from one vector of samples to the next
        self.turned = self.tile // lanes * self.stride  # where `Transpose` writes
        self.work_size = self.turned + widest * self.tile
        self.constants = pool.array() if constants is None else np.zeros(0)
        self.kernels, self.tables = self.steps.packed()
        work = _cycles(program, live) + sum(len(o.left) * len(o.right) for o in outers)
        self.cost = 1 + work / min(lanes, 6)  # roughly the processor's cycles for one sample

    def tables_without_outer_products(self) -> Any:
        """For a run that needs none of the totals that those add to."""
        tables = self.tables.copy()
        tables[0] = self._steps_before_outers
        return tables

    def shared_array(self, values: Sequence[float]) -> Any:
        return np.concatenate([np.asarray(values, np.float64), self.constants])


def _cycles(program: Program, live: Sequence[int]) -> int:
    scans = program.scans.values()
    in_scans = sum(scan.length * _cycles(scan.step, scan.step.live()) for scan in scans)
    return in_scans + sum(_CYCLES.get(program.ops[i]) or program.terms(i) for i in live)
