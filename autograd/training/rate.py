"""The learning rate of `fit`'s default optimiser."""

from __future__ import annotations

from typing import NamedTuple

from ..models.optimizer_state import Rate
from .scale import FEW

DEFAULT_RATE = 0.03
_LONGEST_WARM_UP = 200  # steps


class WarmUp(NamedTuple):
    """A schedule that rises evenly to the default rate."""

    steps: float

    def __call__(self, step: int) -> float:
        return DEFAULT_RATE * min(1, (step + 1) / self.steps)


def rate_to_carry_on(rows_before: int, rows: int) -> Rate:
    """The rate for a trained model. On fewer rows than before, it starts low and rises.

    A new Adam's first steps move every weight by the whole rate, however small the error is. That
    would undo much of what the model has learnt from the rows that it is not shown now.
    """
    if not rows_before and rows < FEW:  # they are not known, so take them to be many
        rows_before = 100
    return WarmUp(min(rows_before / rows, _LONGEST_WARM_UP)) if rows < rows_before else DEFAULT_RATE
