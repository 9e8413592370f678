"""Rosenblatt's learning rule, which comes from differentiating the perceptron's criterion."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from ..engine import Value
from ..functions import vectors
from ..numerics.floats import count
from ..optim import SGD
from .building import says_stop
from .module import Module

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .tables import Array


class PerceptronResult(NamedTuple):
    """What a perceptron's `fit` gives: whether it `converged`, and its `mistakes` in each epoch."""

    converged: bool  # whether the weights now get every sample right
    mistakes: list[int]  # how many samples were wrong at the start of each epoch


PerceptronResult.__module__ = "autograd.nn"


class PerceptronRule(Module):
    """The base class of `nn.Perceptron` that trains it, and reads a class from its sum."""

    classes = (-1, 1)  # what it answers for a sum of at most 0, and above

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        lr: float = 1.0,
        epochs: int = 100,
        callback: Callable[[PerceptronResult], object] | None = None,
    ) -> PerceptronResult:
        """Descend J = Σ −y·(w·x + b) over the samples that are wrong, until none is.

        `callback(result so far)` runs after each epoch, and stops training by returning True.

        >>> from autograd import nn
        >>> nn.Perceptron(1).fit([[-1], [2]], [-1, 1])
        PerceptronResult(converged=True, mistakes=[2, 0])
        """
        from . import tables  # it needs NumPy, which loads on first use

        X = tables.by_name(X, self.fitted_columns)
        samples, targets = tables.samples_and_targets(X, y)
        classes = tables.two_classes(targets)
        data = list(zip(samples.tolist(), [1.0 if t == 1 else -1.0 for t in targets.tolist()]))
        optimizer, epochs = SGD(self.parameters(), lr), count(epochs, "epochs", least=0)

        def wrong() -> list[Value]:
            # A sum of exactly 0 counts as wrong, or training from zero weights would never start.
            return [margin for x, sign in data if not (margin := sign * self(x)) > 0]

        margins, mistakes = wrong(), []
        self.classes = classes if targets.min() < 1 else self.classes
        self.fitted_columns = self.fitted_columns or tables.column_names(X)
        for _ in range(epochs):
            mistakes.append(len(margins))
            if margins:
                self.zero_grad()
                (-vectors.sum(margins)).backward()
                optimizer.step()
                margins = wrong()
            told_to_stop = callback and says_stop(callback(PerceptronResult(not margins, mistakes)))
            if told_to_stop or mistakes[-1] == 0:
                break
        self.zero_grad()
        return PerceptronResult(not margins, mistakes)

    def predict(self, X: ArrayLike, compile: bool | str = "auto") -> Array:
        """The label for each row of `X`, in the form that `fit` was given.

        >>> from autograd import nn
        >>> model = nn.Perceptron(1)
        >>> result = model.fit([[-1], [2]], [0, 1])
        >>> model.predict([[-5], [5]]).tolist()
        [0, 1]
        """
        import numpy

        return numpy.where(super().predict(X, compile) > 0, self.classes[1], self.classes[0])
