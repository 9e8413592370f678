"""What the data asks of a model, classes or numbers, and the plane on which to show it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ... import losses
from ...engine import Value
from ...models.tables import Array
from ..notation.names import Name

GRID = 45  # points along a side of the map; every second one makes a unit's small map
_CURVE, MOST_SAMPLES = 121, 400


class Plane:
    """Where the model is tried: along one input, over two, or on a slice through more."""

    def __init__(self, samples: Array, names: Sequence[str | Name]) -> None:
        rows = samples.reshape(len(samples), -1).astype(float)
        self.input_names = self.names = names  # of the samples' columns, and of the plane's axes
        self.is_line, self.is_slice = rows.shape[1] == 1, rows.shape[1] > 2
        origin, axes, self.places = np.zeros(rows.shape[1]), np.eye(rows.shape[1]), rows
        if self.is_slice:  # through the mean, along the first two principal components
            origin, spread = rows.mean(axis=0), np.where(np.ptp(rows, axis=0), rows.std(axis=0), 1)
            standard = (rows - origin) / spread
            some = standard[:: len(rows) // 500 + 1]
            directions = np.linalg.svd(np.vstack([some, 0 * some[:1]]), full_matrices=False).Vh[:2]
            axes, self.places = directions * spread, standard @ directions.T
            self.names = ["principal component 1", "principal component 2"]
        low, high = self.places.min(axis=0), self.places.max(axis=0)
        margin = np.where(high > low, (0.3 if len(rows) <= 8 else 0.1) * (high - low), 1.0)
        self.low, self.high = low - margin, high + margin
        self.drawn = np.sort(np.random.default_rng(0).permutation(len(rows))[:MOST_SAMPLES])
        if self.is_line:
            self.grid = np.linspace(self.low, self.high, _CURVE)
        else:  # row by row from the top, as in an image
            across, up = np.linspace(self.low, self.high, GRID).T
            self.grid = np.stack(np.meshgrid(across, up[::-1]), axis=-1).reshape(-1, 2)
        self.inputs = (origin + self.grid @ axes).reshape(-1, *samples.shape[1:])


class Task:
    """`labels` holds each sample's class, from 0, or is None if the targets are just numbers."""

    def __init__(self, targets: Array, n_outputs: int, loss: Callable[..., Any]) -> None:
        self.targets = targets.reshape(len(targets), -1)
        self.labels: Array | None = None
        self.classes: list[int] = []
        self.threshold, self.logits = 0.0, loss is losses.cross_entropy
        found, width = set(np.unique(targets).tolist()), self.targets.shape[1]
        if n_outputs == width == 1 and (found <= {0, 1} or found <= {-1, 1}):
            self.classes, self.labels = [-1 if -1 in found else 0, 1], 1 * (targets.ravel() == 1)
            self.logits = -1 not in found and _takes_logits(loss)
            self.threshold = 0.0 if self.logits or -1 in found else 0.5
        elif n_outputs > width == 1 and found <= set(range(n_outputs)):
            self.classes, self.labels = [*range(n_outputs)], targets.ravel().astype(int)
            self.logits = True
        elif n_outputs == width > 1 and found == {0, 1} and (self.targets.sum(axis=1) == 1).all():
            self.classes, self.labels = [*range(n_outputs)], self.targets.argmax(axis=1)

    def scores(self, outputs: Array) -> Array:
        """A score for each class, along the last axis. The largest wins."""
        if outputs.shape[-1] > 1:
            return outputs
        return np.concatenate([np.full_like(outputs, self.threshold), outputs], axis=-1)

    def leads(self, outputs: Array) -> Array:
        """By how much each class's score beats the best of the others."""
        scores = self.scores(outputs)
        second, best = np.moveaxis(np.sort(scores, axis=-1)[..., -2:, None], -2, 0)
        return np.asarray(scores - np.where(scores == best, second, best))

    def certainty(self, lead: Array) -> Array:
        """From 0 on the boundary to 1 where the output is as the targets are."""
        if self.logits:
            return np.asarray(np.tanh(lead / 2))
        return np.asarray(np.minimum(1, lead / (self.threshold or 1)))

    def wrong(self, outputs: Array) -> Array:
        """Which samples are misclassified. A tie is not a right answer."""
        return np.asarray(~(self.leads(outputs)[np.arange(len(outputs)), self.labels] > 0))


def _takes_logits(loss: Callable[..., Any]) -> bool:
    """For the target 0, a loss on logits goes on falling as the output goes below 0."""
    try:
        return bool(0 <= loss(Value(-3.0), 0).data < loss(Value(0.0), 0).data)
    except (ArithmeticError, AttributeError, TypeError, ValueError):  # it is not meant for that
        return False
