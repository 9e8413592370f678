"""`watch`, and the player that it gives."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ... import losses, nn
from ...engine import Value
from ...models.tables import by_name, column_names, samples_and_targets
from ...rules.choices import where
from ...training.standard_form import takes_a_logit
from ..notation.names import Name, number
from ..render.film import Caption, Film, Panel
from ..render.player import CAPTION_SIZE, Player
from ..render.style import GRADIENT, INK, VALUE, TextRun, plural
from . import chart, progress_panel
from .classes import find_classes
from .measuring import Moment, Probe, thinned
from .network_panel import NetworkPanel, parameter_panel
from .output_panel import MOST_JOINED, OutputPanel
from .plane import Plane
from .recording import Recording

_ANIMATED_FRAMES = 30
_DIVERGED = 1000  # times the first loss
_VANISHED = 100  # times smaller than the last layer's gradient


def watch(model: Callable[[Any], Any], X: ArrayLike, y: ArrayLike, **fit_options: Any) -> Watch:
    """Train `model` as `fit(model, X, y, **fit_options)` does, and give a player of the training.

    A `Perceptron` is trained by its own `fit`. A run that diverges plays up to where it did, and
    the player's `.error` holds what `fit` would have raised.

    >>> from autograd.examples import AND, GATE_INPUTS
    >>> watch(nn.MLP(2, [3, 1], seed=0), GATE_INPUTS, AND, epochs=5)
    <Watch: Training a 2-3-1 network, 5 epochs>
    """
    return Watch(model, X, y, fit_options)


class Watch(Player):
    """`.history` is what `fit` gave, and `.moments` holds the numbers behind each frame."""

    def __init__(
        self, model: Callable[[Any], Any], X: ArrayLike, y: ArrayLike, options: dict[str, Any]
    ) -> None:
        X, y = (list(data) if isinstance(data, Iterator) else data for data in (X, y))
        X = by_name(X, getattr(model, "fitted_columns", None))
        samples, self._targets = samples_and_targets(X, y)
        self._recording = recording = Recording(model, X, y, options)
        self.history, self.error = recording.history, recording.error
        self._is_perceptron = isinstance(model, nn.Perceptron)
        loss, shares = _perceptron_criterion, np.ones(len(samples))
        if not self._is_perceptron:
            loss, given = options.get("loss", losses.mse), options.get("sample_weight")
            shares = shares if given is None else np.ravel(np.asarray(given, float))
            shares = shares / shares.sum()
        labels = getattr(model, "input_labels", ()) or [f"x{i + 1}" for i in range(samples[0].size)]
        self._plane = Plane(samples, [*map(Name, column_names(X) or labels)])
        with np.errstate(all="ignore"):  # a run may diverge, and that is worth seeing
            probe = Probe(model, recording.parameters, samples, self._plane)
            self.moments = probe.moments(recording.frames(), loss, self._targets, shares)
        self._anatomy = probe.anatomy
        is_logit = not self._is_perceptron and takes_a_logit(loss, self._targets)
        self._classes = find_classes(model, len(probe.anatomy.outputs), self._targets, is_logit)
        sizes = "-".join(str(len(column)) for column in self._anatomy.columns)
        name = f"a {sizes} network" if type(model) is nn.MLP else type(model).__name__
        self._title = f"Training {'a perceptron' if self._is_perceptron else name}"
        super().__init__(self._film_of(self.moments), opening_frame=len(self.moments) - 1)

    @property
    def svg(self) -> str:
        """The animation, as SVG text. It leaves out frames, to stay small."""
        return self._film_of(thinned(self.moments, _ANIMATED_FRAMES)).animation()

    def __repr__(self) -> str:
        ending = ", diverged" if self._has_diverged(self.moments[-1]) else ""
        return f"<Watch: {self._title}, {plural(self._recording.epochs, 'epoch')}{ending}>"

    def _film_of(self, moments: Sequence[Moment]) -> Film:
        anatomy, plane = self._anatomy, self._plane
        is_flat = not (plane.is_line or plane.is_slice)
        join_classes = self._repeats() and is_flat and len(plane.rows) <= MOST_JOINED
        with np.errstate(all="ignore"):
            output = OutputPanel(plane, self._targets, self._classes, moments)
            panels = [
                NetworkPanel(anatomy, plane, moments).panel()
                if anatomy.columns
                else parameter_panel(anatomy, moments),
                *output.hidden_space(anatomy),
                output.panel(join_classes),
                self._progress(moments),
            ]
            notes = [TextRun([words], INK, 18) for words in self._notes(join_classes)]
            captions = [
                self._caption(moment, notes, min(1.2, 9 / len(moments))) for moment in moments
            ]
        captions[-1] = captions[-1]._replace(seconds=3.0)
        return Film(self._title, panels, captions, chart.TYPE_SIZE)

    def _gradient_sizes(self, moment: Moment) -> list[float]:
        return [np.abs(moment.gradient[at]).mean() for at in self._anatomy.layers.values()]

    def _progress(self, moments: Sequence[Moment]) -> Panel:
        if self._is_perceptron and self._classes:
            title, past = "Mistakes", self.history.mistakes
            marks = np.array([self._classes.wrong(moment.outputs).sum() for moment in moments])
        else:
            title, past = "Loss", self.history.loss
            marks = np.array([moment.loss for moment in moments])
        # An epoch's loss is met before its update, so the curve may need a point to end on.
        training = np.array(past if len(past) > moments[-1].epoch else [*past, marks[-1]])
        validation = np.array([np.nan, *(getattr(self.history, "val_loss", None) or [])])
        epochs, sizes = [m.epoch for m in moments], np.array([*map(self._gradient_sizes, moments)])
        return chart.panel(
            progress_panel.WIDTH,
            *progress_panel.loss_layers(title, training, validation, epochs, marks),
            *progress_panel.gradient_layers([*self._anatomy.layers], sizes),
        )

    def _has_diverged(self, moment: Moment) -> bool:
        limit = _DIVERGED * max(1, abs(self.moments[0].loss))
        has_failed = self.error is not None and moment is self.moments[-1]
        return has_failed or not (
            self._is_perceptron or self.moments[-1].loss < limit or moment.loss < limit
        )

    def _repeats(self) -> bool:
        """Whether a perceptron came back to earlier weights, though it was still correcting them.

        Its rule then goes round for ever. That happens only if no line separates the classes.
        """
        distinct = {tuple(moment.weights) for moment in self.moments}
        is_stalled = len(distinct) == 1 and self.moments[0].gradient.any()  # as by a rate of 0
        return self._is_perceptron and len(distinct) < len(self.moments) and not is_stalled

    def _caption(self, moment: Moment, notes: list[TextRun], seconds: float) -> Caption:
        facts = [] if self._is_perceptron else [f"loss {number(moment.loss, 4)}"]
        wrong = self._classes.wrong(moment.outputs) if self._classes else np.array([])
        if self._classes:
            facts.append(f"{np.sum(~wrong):,} of {len(wrong):,} right")
        if moment.dead.any():
            facts.append(f"{plural(int(moment.dead.sum()), 'dead ReLU')} in view")
        if self._is_perceptron:
            (*w, b), (*pull, push) = moment.weights, -moment.gradient
            facts.append(f"w = ({_listed(w)}), b = {_listed([b])}")
            if wrong.any():
                facts.append(f"over the wrong: Σ y·x = ({_listed(pull)}), Σ y = {_listed([push])}")
        colour = VALUE
        if self._has_diverged(moment):
            colour, facts = GRADIENT, [*facts, "diverged: try a lower learning rate"]
        heading = f"Epoch {moment.epoch:,} of {self._recording.epochs:,}"
        lines = [TextRun(["  ·  ".join(facts)], colour, CAPTION_SIZE), *notes]
        return Caption(heading, lines, colour, seconds)

    def _notes(self, joins_classes: bool) -> Iterator[str]:
        """What a reader needs to be told about the whole run."""
        first, last = self.moments[0], self.moments[-1]
        if last.epoch < self._recording.epochs:
            yield (
                f"Training ran for {self._recording.epochs:,} epochs, but the model keeps epoch "
                f"{last.epoch:,}, its best on validation. So the frames end there."
            )
        if self._repeats():
            yield "No straight line separates these classes, so a perceptron cannot learn them."
            if joins_classes:
                yield "Dashes join each class's samples. They overlap, so no line keeps them apart."
            if first.gradient.any():
                yield "Putting one sample right puts another wrong, so the same weights come back."
            else:
                yield (
                    "The corrections add up to 0, so the weights never move. To see a line try and "
                    "fail, start from other weights, such as model.w[0].data = 1, with lr=0.1."
                )
        sizes = self._gradient_sizes(first)
        if (
            len(sizes) > 2
            and "other" not in self._anatomy.layers
            and 0 < _VANISHED * sizes[0] < sizes[-1]
        ):
            ratio = float(number(sizes[-1] / sizes[0], 2))
            yield (
                "The gradient vanishes on its way back: at epoch 0 (the outlined bars), the first "
                f"layer's is {ratio:,.0f} times smaller than the last's."
            )
        if self._plane.is_slice and self._classes:
            yield (
                f"The shading is one flat slice through {self._plane.rows.shape[1]} inputs. The "
                "samples lie off it, so one on the wrong colour may be right: trust the rings."
            )


def _listed(numbers: Sequence[float]) -> str:
    return ", ".join([number(x, 4) for x in numbers[:4]] + ["…"] * (len(numbers) > 4))


def _perceptron_criterion(output: Value, target: float) -> Value:
    margin = where(target > 0, output, -output)
    return where(margin > 0, 0.0, -margin)
