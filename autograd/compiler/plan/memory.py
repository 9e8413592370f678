"""Where each value lives.

The shared array holds the shared leaves, and then the constants. The work array holds slots: the
inputs, the outputs, a zero, and then what steps pass to each other. A slot is `lanes` numbers wide.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..ir.program import UNIFORM, Program
from .schedule import Stage
from .steps import Home, round_up

_MOST_NUMBERS = 2**30  # tables hold 32-bit addresses


class Constants:
    """The end of the shared array, which the plans of a program and of its scans all add to."""

    def __init__(self, start: int) -> None:
        self.end, self._blocks = start, list[Any]()

    def add(self, numbers: Any) -> int:
        self._blocks.append(np.asarray(numbers, np.float64))
        self.end += len(numbers)
        return self.end - len(numbers)

    def array(self) -> Any:
        """With room after it, since a vector load may reach past what it needs."""
        return np.concatenate([*self._blocks, np.zeros(64 + -self.end % 8)])


class Memory:
    def __init__(self, program: Program, lanes: int, constants: Constants) -> None:
        self.program, self.lanes, self.constants = program, lanes, constants
        zero = program.constant(0.0)
        n_inputs, n_outputs = program.counts["input"], program.counts["output"]
        first = {
            "input": 0,
            "output": n_inputs * lanes,
            "shared": 0,
            "constant": constants.add(list(program.constants.values())),
        }
        self.address = [-1] * len(program.ops)
        for i, position in program.positions.items():
            op = program.ops[i]
            self.address[i] = first.get(op, 0) + position * (lanes if op in _SLOTS else 1)
        self.zero: dict[Home, int] = {
            "shared": self.address[zero],
            "work": (n_inputs + n_outputs) * lanes,
        }
        self.size = self.zero["work"] + lanes
        self.kept: set[int] = set()
        self._last_used: list[set[int]] = []  # by each stage that is still to come, the next last
        self._given: dict[int, int] = {}
        self._free: list[int] = []

    def home(self, i: int) -> Home:
        return "shared" if self.program.ops[i] in UNIFORM else "work"

    def addresses(self, instructions: Iterable[int]) -> list[int]:
        return list(map(self.address.__getitem__, instructions))

    def reserve(self, numbers: int, alignment: int = 1) -> int:
        start = round_up(self.size, alignment)
        self.size = start + numbers
        if self.size > _MOST_NUMBERS:
            raise ValueError(f"the program would hold over {_MOST_NUMBERS:,} numbers at a time")
        return start

    def give_slots(self, instructions: Sequence[int]) -> None:
        """Those that were freed last come first, since they are likeliest to be in the cache."""
        free, lanes = self._free, self.lanes
        for i in instructions:
            if not free:
                free.append(self.reserve(lanes))
            self.address[i] = self._given[i] = free.pop()

    def keep_what_stages_exchange(self, stages: Sequence[Stage], to_the_end: Iterable[int]) -> None:
        """A value that only its own stage uses stays in a register. The rest are `kept`."""
        args = self.program.args
        self.kept.update(to_the_end)
        for stage in reversed(stages):
            own = [i for line in stage.lines for i in line]
            last_used = set[int]().union(*map(args.__getitem__, own)).difference(own) - self.kept
            self._last_used.append(last_used)
            self.kept |= last_used

    def finish_stage(self) -> None:
        """Free the slots that no later stage reads."""
        done = self._last_used.pop() & self._given.keys()
        self._free += sorted(map(self._given.pop, done), reverse=True)


_SLOTS = ("input", "output")
