"""Whether other threads are speeding training up, found by trying with them and without.

A short step can be slower on two cores than on one, if they share no cache or one is busy, and
that changes from moment to moment. The sums are the same either way, so the clock may decide.
"""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Iterator

_CYCLES_A_TRIAL, _CYCLES_A_STRETCH = 8e6, 9e7
_STRETCHES_A_TRIAL = 4
_CYCLES_SURE_TO_GAIN = 1e6  # a step of this size


class Pace:
    def __init__(self, cycles_a_step: float, can_be_helped: bool) -> None:
        self.cycles_a_step, self.helped = cycles_a_step, can_be_helped
        self.is_in_doubt = can_be_helped and cycles_a_step < _CYCLES_SURE_TO_GAIN
        self.stretches, self.seconds_a_step = 0, 0.0

    @property
    def _is_trial(self) -> bool:
        return self.is_in_doubt and self.stretches % (_STRETCHES_A_TRIAL + 1) == 1

    def steps_to_take(self) -> int:
        if not self.is_in_doubt:
            return sys.maxsize // 2
        return int((_CYCLES_A_TRIAL if self._is_trial else _CYCLES_A_STRETCH) / self.cycles_a_step)

    @contextlib.contextmanager
    def timing(self, steps: int) -> Iterator[bool]:
        """Gives whether to use the other threads for these steps."""
        start = time.perf_counter()
        yield self.helped != self._is_trial
        seconds = (time.perf_counter() - start) / steps
        if self._is_trial and seconds < self.seconds_a_step:
            self.helped = not self.helped
        self.stretches, self.seconds_a_step = self.stretches + 1, seconds
