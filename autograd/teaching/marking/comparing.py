"""How one array of a student's gradients differs from the true one."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..notation.names import number
from .bugs import Bug
from .catalogue import Mistake
from .reference import Array, Key, Truth


class Fault(NamedTuple):
    mistake: Mistake | None
    words: str
    can_spread: bool = True  # to the layers behind this one
    is_odd_multiple: bool = False


class Comparison:
    def __init__(self, key: Key, claimed: Array, truth: Truth, tolerance: float, floor: float):
        """`tolerance` is relative to the array's size, and anything below `floor` counts as 0."""
        self.key, self.claimed, self.truth = key, claimed, truth
        self.tolerance, self.floor = tolerance, floor

    def is_right(self, gradient: Array) -> bool:
        return self._agree(self.truth.measure(gradient), self.truth.values)

    def matches(self, bug: Bug) -> bool:
        return self._agree(self.claimed.ravel(), bug.gradients[self.key].ravel())

    def misshapen(self) -> Fault:
        claimed, shape = self.claimed, self.truth.shape
        words = f"it has the wrong shape, {claimed.shape} for {shape}"
        if claimed.ndim == 2 and claimed.T.shape == shape and self._multiple(claimed.T):
            return Fault("wrong operand", f"it is transposed, so {words}", False)
        if claimed.size == np.prod(shape) and self.is_right(claimed):
            words += ", though its numbers are right"
        for axis in range(claimed.ndim):
            total = claimed.sum(axis)
            if claimed.size > total.size == np.prod(shape) and self._multiple(total):
                words += f": it is not summed over the samples, axis {axis}"
                break
        return Fault("wrong shape", words, False)

    def plain_fault(self) -> Fault | None:
        """One that shows in this array alone."""
        claimed = self.claimed
        if not np.isfinite(claimed).all():
            return Fault(None, "it holds NaN or infinity")
        if not claimed.any():
            return Fault("missing term", "it is all 0, so nothing has been added to it")
        if ratio := self._multiple(claimed):
            mistake: Mistake = "sign" if ratio < 0 else "scale"
            return Fault(mistake, self._scaled(ratio), is_odd_multiple=not self._is_round(ratio))
        if claimed.ndim == 2 and claimed.T.shape == claimed.shape and self._multiple(claimed.T):
            return Fault("wrong operand", "it is transposed", False)
        if claimed.ndim == 2 and self.is_right(claimed.reshape(claimed.shape[::-1]).T):
            return Fault("wrong operand", "it is the transpose, reshaped to fit", False)
        return None

    def partial_sum(self, terms: Array) -> Fault | None:
        """`terms` are what each sample, or each other use of the array, adds to the gradient."""
        count, whole = len(terms), terms.sum(0)
        for i in reversed(range(count)):
            which = {0: "the first", count - 1: "the last"}.get(i, f"number {i + 1}")
            ratio = self._ratio(self.claimed.ravel(), terms[i].ravel())
            if any(abs(ratio - n) < 1e-4 * n for n in (1, count, count - 1, 1 / count)):
                words = f"it has one sample only, or one use: {which} of {count} that add up"
                return Fault("missing term", words)
            if self._agree(self.claimed.ravel(), (whole - terms[i]).ravel()):
                words = f"it leaves out {which} of its {count} terms: a sample, or a penalty"
                return Fault("missing term", words)
        return None

    def one_sample(self) -> Fault | None:
        """One sample gives a weight matrix a gradient of rank 1, and several do not."""
        entries = self.truth.entries
        if entries.ndim != 2 or min(entries.shape) < 2:
            return None
        true = self.truth.values[: entries.size].reshape(entries.shape)
        if _flatness(self.claimed) < self.tolerance / 100 and _flatness(true) > 1e-3:
            return Fault("missing term", "it has rank 1, as if from one sample only")
        return None

    def faults_from(self, bugs: Iterable[Bug]) -> Iterator[Fault]:
        for bug in bugs:
            if self.matches(bug):
                yield Fault(bug.mistake, bug.words)
                continue
            ratio = self._ratio(self.claimed.ravel(), bug.gradients[self.key].ravel())
            if ratio and self.claimed.size > 2:
                yield Fault(bug.mistake, f"{bug.words}; also, {self._scaled(ratio)}")

    def stepped_too_soon(self, drifts: Iterable[Bug]) -> Fault | None:
        error = self.claimed.ravel() - self.truth.values
        for drift in drifts if self.claimed.size > 1 else ():
            if (rate := self._ratio(error, drift.gradients[self.key].ravel())) > 0:
                return Fault(drift.mistake, f"{drift.words}, at a rate of {number(rate, 3)}")
        return None

    def worst_entry(self) -> str:
        entries, true = self.truth.entries.ravel(), self.truth.values
        errors = np.abs(self.truth.measure(self.claimed) - true)[: len(entries)]
        worst = int(errors.argmax())
        if errors[worst] <= self._allowed(true)[worst]:
            return "it is off in entries that were only checked together"
        place = ", ".join(map(str, np.unravel_index(entries[worst], self.truth.shape)))
        claimed = number(self.claimed.flat[entries[worst]])
        return f"{f'entry [{place}]' if place else 'it'} is {claimed}, not {number(true[worst])}"

    def _multiple(self, gradient: Array) -> float:
        return self._ratio(self.truth.measure(gradient), self.truth.values)

    def _ratio(self, claimed: Array, true: Array) -> float:
        """The number that makes one of the other, or 0 if there is none."""
        if np.abs(true).max() <= self.floor:
            return 0.0
        ratio = float(claimed @ true / (true @ true))
        if not (ratio and self._agree(claimed / ratio, true)):
            return 0.0
        # Any lone number is some multiple of another, so only a round multiple tells.
        is_lone = np.count_nonzero(np.abs(true) > self.floor) == 1
        return ratio if self._is_round(ratio) or not is_lone else 0.0

    def _is_round(self, ratio: float) -> bool:
        size = max(abs(ratio), 1 / abs(ratio))
        return math.isfinite(size) and abs(size - round(size)) < 10 * self.tolerance * size

    def _agree(self, claimed: Array, true: Array) -> bool:
        return bool((np.abs(claimed - true) <= self._allowed(true)).all())

    def _allowed(self, true: Array) -> Array:
        size = np.abs(true)
        relative: Array = self.tolerance * (size + size.max(initial=0))
        return relative + self.floor + self.truth.doubt

    def _scaled(self, ratio: float) -> str:
        times = number(max(abs(ratio), 1 / abs(ratio)), 4)
        size = f"it is {times} times too {'large' if abs(ratio) > 1 else 'small'}"
        if ratio > 0:
            return size
        return "it has the wrong sign" + (f", and {size}" if times != "1" else "")


def _flatness(matrix: Array) -> float:
    """The second singular value over the first, which is 0 at rank 1."""
    first, second = np.linalg.svd(matrix, compute_uv=False)[:2]
    return float(second / first)
