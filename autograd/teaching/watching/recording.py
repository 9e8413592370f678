"""Train a model as `fit` does, and keep its weights at a few dozen epochs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ... import nn
from ...engine import Value
from ...training import fit

_MOST_FRAMES = 60
_GROWTH = 1.02  # the run's length is not known in advance, so each kept epoch is this much later


class TrainingRecord:
    """`epochs` counts those that were trained, and `error` is what a run that diverged raised."""

    def __init__(self, model: Any, X: ArrayLike, y: ArrayLike, options: dict[str, Any]) -> None:
        has_parameters = hasattr(model, "parameters") and not isinstance(model, type)
        own = model.parameters() if has_parameters else []
        moved = getattr(options.get("optimizer"), "params", [])
        self.parameters: list[Value] = list(dict.fromkeys([*own, *moved]))
        self.error: FloatingPointError | None = None
        self.epochs, self._kept = 0, {0: self._weights()}
        options = options | {"callback": self._keeping(options.get("callback"))}
        try:
            if isinstance(model, nn.Perceptron):
                self.history: Any = model.fit(X, y, **options)
            else:  # `fit` may scale a new model's weights before its first step
                options["on_start"] = self._keeping(options.get("on_start"))
                self.history = fit(model, X, y, **options)
        except FloatingPointError as error:
            if not hasattr(error, "history"):
                raise
            self.error, self.history = error, error.history

    def _weights(self) -> list[float]:
        return [parameter.data for parameter in self.parameters]

    def _keeping(self, callback: Callable[[object], object] | None) -> Callable[[object], object]:
        """A callback that keeps the weights if they are due, and then calls the user's."""

        def keep(history: Any) -> object:
            # A perceptron's last epoch may only find that no mistake is left.
            is_perceptron = hasattr(history, "mistakes")
            self.epochs = (
                len(history.mistakes) - (history.mistakes[-1] == 0)
                if is_perceptron
                else len(history.loss)
            )
            if self.epochs >= _GROWTH * max(self._kept):
                self._kept[self.epochs] = self._weights()
            return callback and callback(history)

        return keep if callback is None or callable(callback) else callback  # for `fit` to refuse

    def frames(self) -> dict[int, list[float]]:
        """The weights by epoch, more often early on. The last are those that the model has now."""
        best = None if self.error else getattr(self.history, "best_epoch", None)
        last = self.epochs if best is None else best
        kept = {epoch: w for epoch, w in self._kept.items() if epoch < last}
        kept[last] = self._weights()
        epochs = np.array(list(kept))
        if len(epochs) > _MOST_FRAMES:
            steps = np.arange(_MOST_FRAMES)
            wanted = steps + (last - steps[-1]) * (steps / steps[-1]) ** 2.5
            epochs = epochs[np.abs(epochs - wanted[:, None]).argmin(axis=1)]
        if all(weights == kept[0] for weights in kept.values()):  # nothing moved
            epochs = epochs[[0, -1]]
        return {epoch: kept[epoch] for epoch in epochs.tolist()}
