"""`watch`, and the player that it gives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ... import losses, nn
from ...models.tables import by_name, column_names, samples_and_targets
from ...rules.choices import where
from ..drawing.film import Caption, Film, Panel
from ..drawing.frame import Player
from ..drawing.style import GRADIENT, VALUE, plural
from ..notation.names import Name, number
from .measuring import Moment, Probe, thinned
from .network_panel import NetworkPanel, parameter_panel
from .output_panel import OutputPanel
from .progress_panel import progress_panel
from .recording import Recording
from .task import Plane, Task

_ANIMATED_FRAMES = 30


def watch(model: Any, X: Any, y: Any, **fit_options: Any) -> Watch:
    """Train `model` as `fit(model, X, y, **fit_options)` does, and give a player of the training.

    A `Perceptron` is trained by its own `fit`. A run that diverges plays up to where it did, and
    the player's `.error` holds what `fit` would have raised.
    """
    return Watch(model, X, y, fit_options)


class Watch(Player):
    """`.history` is what `fit` gave, and `.moments` holds the numbers behind each frame."""

    def __init__(self, model: Any, X: Any, y: Any, options: dict[str, Any]) -> None:
        X, y = (list(data) if isinstance(data, Iterator) else data for data in (X, y))
        X = by_name(X, getattr(model, "fitted_columns", None))
        samples, targets = samples_and_targets(X, y)
        recording = Recording(model, X, y, options)
        self.history, self.error = recording.history, recording.error
        self._is_perceptron = isinstance(model, nn.Perceptron)
        frames, loss = recording.frames(), options.get("loss", losses.mse)
        given = options.get("sample_weight")
        shares = np.ones(len(samples)) if given is None else np.ravel(np.asarray(given, float))
        self._kept_epoch = recording.best_epoch()
        if self._is_perceptron:
            loss = _perceptron_criterion
        else:
            shares = shares / shares.sum()
        labels = getattr(model, "input_labels", ()) or [f"x{i + 1}" for i in range(samples[0].size)]
        names = [*map(Name, column_names(X) or labels)]
        self._samples = samples
        with np.errstate(all="ignore"):  # a run may diverge, and that is worth seeing
            probe = Probe(model, recording.parameters, samples, loss)
            self._anatomy, self._plane = probe.anatomy, Plane(samples, names)
            self._task = Task(targets, probe.n_outputs, loss)
            if self._is_perceptron:
                self._task.threshold, self._task.logits = 0.0, False
            self.moments = probe.moments(frames, self._plane, targets, shares)
        sizes = "-".join(str(len(column)) for column in self._anatomy.columns)
        name = f"a {sizes} network" if type(model) is nn.MLP else type(model).__name__
        self._title = f"Training {'a perceptron' if self._is_perceptron else name}"
        super().__init__(self._film_of(self.moments), opening_frame=len(self.moments) - 1)

    @property
    def svg(self) -> str:
        """The animation, as SVG text. It leaves out frames, to stay small."""
        return self._film_of(thinned(self.moments, _ANIMATED_FRAMES)).animation()

    def _film_of(self, moments: Sequence[Moment]) -> Film:
        with np.errstate(all="ignore"):
            anatomy, output = self._anatomy, OutputPanel(self._plane, self._task, moments)
            if anatomy.columns:
                inside = NetworkPanel(anatomy, self._plane, self._samples, moments).panel()
            else:
                inside = parameter_panel(anatomy, moments)
            panels = [
                inside,
                *output.hidden_space(anatomy),
                output.panel(),
                self._progress(moments),
            ]
            seconds = min(1.2, 9 / len(moments))
            captions = [self._caption(moment, seconds) for moment in moments]
        captions[-1] = captions[-1]._replace(seconds=3.0)
        return Film(self._title, panels, captions)

    def _progress(self, moments: Sequence[Moment]) -> Panel:
        if self._is_perceptron:
            title, past = "Mistakes", self.history.mistakes
            marks = np.array([self._task.wrong(moment.outputs).sum() for moment in moments])
        else:
            title, past = "Loss", self.history.loss
            marks = np.array([moment.loss for moment in moments])
        # An epoch's loss is met before its update, so the curve needs one more point to end on.
        curves = {"training": np.array([*past[: moments[-1].epoch], marks[-1]])}
        if validation := getattr(self.history, "val_loss", None):
            curves["validation"] = np.array([np.nan, *validation])
        return progress_panel(title, curves, marks, self._anatomy.layers(), moments)

    def _caption(self, moment: Moment, seconds: float) -> Caption:
        last = self.moments[-1]
        heading = f"Epoch {moment.epoch:,} of {last.epoch:,}"
        facts = [] if self._is_perceptron else [f"loss {number(moment.loss, 4)}"]
        if self._task.labels is not None:
            right = ~self._task.wrong(moment.outputs)
            facts.append(f"{right.sum():,} of {len(right):,} right")
        if moment.dead.any():
            facts.append(f"{plural(int(moment.dead.sum()), 'dead ReLU')} in view")
        if self._is_perceptron:
            facts += self._perceptron_step(moment)
        if self._kept_epoch is not None:
            heading += f"; the model keeps epoch {self._kept_epoch:,}, its best on validation"
        if self.error:
            heading += ", when the run diverged"
            facts += ["diverged: try a lower learning rate"] * (moment is last)
        colour = GRADIENT if self.error and moment is last else VALUE
        return Caption([[heading], ["  ·  ".join(facts)]], colour, seconds)

    def _perceptron_step(self, moment: Moment) -> list[str]:
        def listed(numbers: Any) -> str:
            return ", ".join([number(x, 4) for x in numbers[:4]] + ["…"] * (len(numbers) > 4))

        facts = [f"w = ({listed(moment.weights[:-1])}), b = {listed(moment.weights[-1:])}"]
        if self._task.wrong(moment.outputs).any():
            pull = -moment.gradient
            facts.append(
                f"over the wrong: Σ y·x = ({listed(pull[:-1])}), Σ y = {listed(pull[-1:])}"
            )
        return facts

    def __repr__(self) -> str:
        ending = ", diverged" if self.error else ""
        return f"<Watch: {self._title}, {plural(self.moments[-1].epoch, 'epoch')}{ending}>"


def _perceptron_criterion(output: Any, target: Any) -> Any:
    margin = where(target > 0, output, -output)
    return where(margin > 0, 0.0, -margin)
