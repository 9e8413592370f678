"""One sample's loss, as a graph: what a step lowers, and what the history reports."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .. import losses
from ..engine import Value
from ..models.dropout import N_KEYS, Masks, using
from ..numerics.operation import Scalar
from ..transforms import trees
from ..transforms.derivatives import as_node

SQUARED_ERRORS = losses.mse, losses.half_squared_error


class Loss(NamedTuple):
    lowered: Value
    reported: Value  # the same node, unless the targets have been scaled


class Units(NamedTuple):
    """While it trains, a model with scaled targets gives `(target - shift) / scale`."""

    shifts: tuple[float, ...]
    scales: tuple[float, ...]
    loss: float  # the loss of missing a target by one scale

    def standard(self, raw: Any) -> Any:
        items = [(x - m) / s for x, m, s in zip(_listed(raw), self.shifts, self.scales)]
        return items if isinstance(raw, list) else items[0]

    def raw(self, standard: Any) -> Any:
        items = [x * s + m for x, m, s in zip(_listed(standard), self.shifts, self.scales)]
        return items if isinstance(standard, list) else items[0]


@dataclass(frozen=True)
class Objective:
    model: Any
    loss: Callable[[Any, Any], Any]
    units: Units | None

    def __call__(self, sample: Any, target: Any, weight: Scalar, masks: Masks | None) -> Loss:
        with using(masks):
            output = self.model(sample)
            if self.units is None:
                lowered = reported = self._loss(output, target)
            else:
                reported = self._loss(self.units.raw(output), target)
                if self.loss in SQUARED_ERRORS:
                    # So that an output in the thousands does not drown one in the tens.
                    lowered = self._loss(output, self.units.standard(target))
                else:
                    lowered = reported / self.units.loss
        if weight is None:
            return Loss(lowered, reported)
        weighted = weight * lowered
        return Loss(weighted, weighted if reported is lowered else weight * reported)

    def _loss(self, output: Any, target: Any) -> Value:
        loss = self.loss(output, target)
        if not isinstance(loss, (Value, int, float)):  # max(0, …) can give a plain number
            raise TypeError(f"a loss must return one Value, not a {type(loss).__name__}")
        return as_node(loss)


@dataclass(frozen=True)
class RowLoss:
    """An objective for the compiler, which sees a sample as one flat row of numbers.

    A row holds the sample, the target, any weight, padding, and at its end any dropout keys.
    """

    objective: Objective
    sample_shape: tuple[int, ...]
    target_shape: tuple[int, ...]
    has_weight: bool
    has_keys: bool

    def __call__(self, row: Sequence[Scalar]) -> Loss:
        def keys() -> Sequence[Scalar]:
            if not self.has_keys:
                raise TypeError("cannot compile a Dropout that only some samples reach")
            return row[-N_KEYS:]

        rest = iter(row)
        sample, target = (
            trees.unflatten(form, [next(rest) for _ in range(trees.size(form))])
            for shape in (self.sample_shape, self.target_shape)
            for form in [trees.form_of_shape(shape, as_lists=True)]
        )
        return self.objective(sample, target, next(rest) if self.has_weight else None, Masks(keys))


def _listed(numbers: Any) -> list[Scalar]:
    return numbers if isinstance(numbers, list) else [numbers]
