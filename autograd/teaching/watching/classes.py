"""Whether targets are classes, and how a model's outputs pick one, for `watch` and `plot`."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ... import nn
from ...engine import Value
from ...models.building import activation_name
from ...models.tables import Array
from ...training.objective import LossFunction


class Classes(NamedTuple):
    names: list[int]
    labels: Array  # each sample's place among the names
    threshold: float  # above which one output means the second class
    are_logits: bool  # whether the outputs become probabilities through σ or softmax

    def scores(self, outputs: Array) -> Array:
        """A row of scores, one for each class, for each row of outputs. The largest wins."""
        if outputs.shape[1] > 1:
            return outputs
        return np.hstack([np.full_like(outputs, self.threshold), outputs])

    def leads(self, outputs: Array) -> Array:
        """By how much each class's score beats the best of the others."""
        scores = self.scores(outputs)
        second, best = np.sort(scores).T[-2:, :, None]
        return np.asarray(scores - np.where(scores == best, second, best))

    def wrong(self, outputs: Array) -> Array:
        """Which samples are misclassified. A tie is not a right answer."""
        return np.asarray(~(self.leads(outputs)[np.arange(len(outputs)), self.labels] > 0))


def find_classes(
    model: object, outputs: Array, targets: Array, loss: LossFunction | None = None
) -> Classes | None:
    """The classes of 0/1 or ±1 targets for one output, or of indices or one-hot rows for several.

    `outputs` has a row for each sample. The result is None if the targets are just numbers.
    """
    targets, count = targets.reshape(len(targets), -1), outputs.shape[1]
    found, width = set(np.unique(targets).tolist()), targets.shape[1]
    if count > width == 1 and found <= set(range(count)):
        return Classes([*range(count)], targets.ravel().astype(int), 0, True)
    if count == width > 1 and found == {0, 1} and (targets.sum(axis=1) == 1).all():
        return Classes([*range(count)], targets.argmax(axis=1), 0, False)
    if not (count == width == 1 and (found <= {0, 1} or found <= {-1, 1})):
        return None
    names, labels = [-1 if -1 in found else 0, 1], 1 * (targets.ravel() == 1)
    last = model.layers[-1].neurons[0] if isinstance(model, nn.MLP) else model
    if activation_name(getattr(last, "activation", None)) == "sigmoid":
        return Classes(names, labels, 0.5, False)
    if -1 in found or isinstance(model, nn.Perceptron):
        return Classes(names, labels, 0, False)
    if loss:
        are_logits = _takes_logits(loss)
    else:  # training leaves one reading of the outputs nearer to the labels
        probabilities = 0.5 + 0.5 * np.tanh(outputs / 2)
        are_logits = bool(
            np.linalg.norm(probabilities - targets) < np.linalg.norm(outputs - targets)
        )
    return Classes(names, labels, 0 if are_logits else 0.5, are_logits)


def _takes_logits(loss: LossFunction) -> bool:
    """For the target 0, a loss on logits goes on falling as the output goes below 0."""
    try:
        return bool(0 <= loss(Value(-3.0), 0) < loss(Value(0.0), 0))
    except (ArithmeticError, AttributeError, TypeError, ValueError):  # it is not meant for that
        return False
