"""The learning rate of `fit`'s default optimiser."""

from __future__ import annotations

from dataclasses import dataclass

from ..models.optimizer_state import Rate

DEFAULT_RATE = 0.03
_WARM_UP_STEPS = 50
_MANY_ROWS = 100


@dataclass
class WarmUp:
    """A schedule that rises evenly to a rate, and then stays there."""

    rate: float
    steps: float

    def __call__(self, step: int) -> float:
        return self.rate * min(1, (step + 1) / self.steps)


def rate_to_carry_on(rows_before: int, rows: int, factor: float) -> Rate:
    """The rate for a trained model. `rows_before` is how many it has learnt from, or 0 if unknown.

    Adam moves every weight by about the whole rate, however small the error is. On a part of the
    data, that would undo what the model has learnt from the rest. So the rate follows the square
    root of that part, as the rule for Adam and a smaller batch does, and is multiplied by `factor`.
    The more rows are missing, the longer it warms up.
    """
    missing = 1 - rows / (rows_before or _MANY_ROWS)
    if missing <= 0:
        return DEFAULT_RATE
    rate = DEFAULT_RATE * factor * (rows / (rows_before or rows)) ** 0.5
    return WarmUp(rate, _WARM_UP_STEPS * missing)
