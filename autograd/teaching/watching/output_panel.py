"""What the model answers: a decision boundary, a fitted curve or surface, or answers by target."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...engine import Value
from ...models.tables import Array
from ..drawing.film import Panel, spells
from ..drawing.style import FAINT, INK, PAPER
from ..model.graph import same
from ..notation.names import Name, number
from . import paint
from .anatomy import Anatomy
from .measuring import Moment
from .paint import BOTTOM, HEIGHT, TOP, Scale
from .task import GRID, MOST_SAMPLES, Plane, Task

_LEFT, _SIDE = 60, BOTTOM - TOP
_RING = f'fill="none" stroke="{INK}" stroke-width="1.5"'
_ORIGIN = np.zeros(1)


class OutputPanel:
    def __init__(self, plane: Plane, task: Task, moments: Sequence[Moment]) -> None:
        self.plane, self.task, self.moments = plane, task, moments
        n = len(task.targets)
        self.rows = plane.drawn
        self.places, self.targets = plane.places[self.rows], task.targets[self.rows]
        self.radius = 10 if n <= 12 else 6 if n <= 60 else 4.5
        self.x = Scale(plane.low[0], plane.high[0], _LEFT, _LEFT + _SIDE)
        self.y = Scale(plane.low[-1], plane.high[-1], BOTTOM, TOP)

    def panel(self) -> Panel:
        if self.task.labels is None and not self.moments[0].has_maps:
            return self._against_targets()
        if self.plane.is_line:
            return self._curves()
        if self.task.labels is not None:
            return self._boundary()
        if self.plane.is_slice or self.moments[0].outputs.shape[1] > 1:
            return self._against_targets()
        return self._surface()

    def hidden_space(self, anatomy: Anatomy) -> list[Panel]:
        """The samples as the last hidden layer places them, if it has just two units."""
        columns = anatomy.columns
        if self.task.labels is None or len(columns) < 3 or len(columns[-2]) != 2:
            return []
        pair, last = ([unit.node for unit in column] for column in columns[-2:])
        if not same(last, anatomy.outputs) or not all(same(u.sources, pair) for u in columns[-1]):
            return []
        first = len(anatomy.probed) - len(anatomy.shown[len(columns) - 1]) - 2
        places = np.array([moment.units[:, first : first + 2] for moment in self.moments])
        x = paint.scale_for(places[..., 0], _LEFT, _LEFT + 220)
        y = paint.scale_for(places[..., 1], BOTTOM - 70, TOP + 70)
        fixed = paint.heading(16, 28, "Hidden space", "the samples, moved by the layer")
        fixed += paint.axes(x, y, [Name(node.label) for node in pair])

        def moved(at: Array, moment: Moment) -> str:
            # The output is a function of these two alone, so a line shows where its sum is 0.
            unit, divide = columns[-1][0], ""
            if len(columns[-1]) == 1 and (level := self._level(unit.node)) is not None:
                w = [*anatomy.values(unit.weights, moment.weights), 0.0]
                across, up = np.array([x.low, x.high]), np.array([y.low, y.high])
                sums = w[0] * across + w[1] * up[:, None] + w[2] - level
                divide = paint.stroke(paint.zero_contour(sums, x(across), y(up)), INK, 2.5)
            return divide + self._classes(x(at[:, 0]), y(at[:, 1]))

        parts = spells([fixed] * len(places)) + spells(map(moved, places, self.moments))
        return [Panel(_LEFT + 236, HEIGHT, parts)]

    def _level(self, output: Value) -> float | None:
        """The output unit's sum on the boundary, for the activations whose answer we know."""
        name = output.op.name if output.op else ""
        if name in ("dot", "affine"):
            return self.task.threshold
        return 0.0 if (name, self.task.threshold) in (("sigmoid", 0.5), ("tanh", 0.0)) else None

    def _assemble(self, title: str, detail: str, *layers: str | list[str]) -> Panel:
        """Each layer is one piece of SVG, or one for each moment."""
        if self.task.labels is not None and not self.moments[0].has_maps:
            title, detail = "Samples", "the model has no output between them"
        if len(self.rows) < len(self.task.targets):
            detail = f"{len(self.rows)} of {len(self.task.targets):,} samples; {detail}".strip("; ")
        parts = []
        for layer in (paint.heading(_LEFT, 28, title, detail), *layers):
            parts += spells([layer] * len(self.moments) if isinstance(layer, str) else layer)
        return Panel(_LEFT + _SIDE + 16, HEIGHT, parts)

    def _dots(self, xs: Array, ys: Array, k: int, radius: float = 0) -> str:
        look = f'fill="{paint.colour_of(k)}" stroke="{PAPER}" stroke-width="2" paint-order="stroke"'
        return paint.markers(xs, ys, radius or self.radius, look, square=k % 2 == 1)

    def _classes(self, xs: Array, ys: Array) -> str:
        """The samples, each in its class's colour and shape."""
        labels = np.asarray(self.task.labels)[self.rows]
        classes = np.unique(labels).tolist()
        return "".join(self._dots(xs[labels == k], ys[labels == k], k) for k in classes)

    def _rings(self, xs: Array, ys: Array) -> list[str]:
        wrong = (self.task.wrong(moment.outputs)[self.rows] for moment in self.moments)
        return [paint.markers(xs[rows], ys[rows], 1.4 * self.radius, _RING) for rows in wrong]

    def _key(self) -> str:
        entries = [
            (self._dots(_ORIGIN, _ORIGIN, k, 7), number(name))
            for k, name in enumerate(self.task.classes[: len(paint.COLOURS)])
        ]
        entries.append((paint.markers(_ORIGIN, _ORIGIN, 7, _RING), "wrong"))
        return paint.legend(_LEFT, BOTTOM + 66, entries, _SIDE)

    def _map(self, hues: Array, strengths: Array) -> str:
        pixel = _SIDE / (GRID - 1)  # the grid's points are the pixels' centres
        corner = _LEFT - pixel / 2, TOP - pixel / 2
        square = hues.reshape(GRID, GRID), strengths.reshape(GRID, GRID)
        return paint.clipped(self.x, self.y, paint.heat_map(*corner, _SIDE + pixel, *square))

    def _boundary(self) -> Panel:
        grid, places = self.plane.grid, self.places
        across, up = self.x(grid[:GRID, 0]), self.y(grid[::GRID, 1])

        def regions(moment: Moment) -> str:
            leads = self.task.leads(moment.output_map)
            shading = self._map(leads.argmax(axis=1), 0.5 * self.task.certainty(leads.max(axis=1)))
            # Every boundary has a class other than the first on one side.
            sides = leads.T[1:].reshape(-1, GRID, GRID)
            path = "".join(paint.zero_contour(side, across, up) for side in sides)
            return shading + paint.stroke(path, INK, 2.5, 'stroke-linecap="round"')

        detail = f"where the output is {number(self.task.threshold)}"
        if self.moments[0].outputs.shape[1] > 1:
            detail = "the largest output wins"
        if self.plane.is_slice:
            detail = "on a flat slice of the inputs"
        xs, ys = self.x(places[:, 0]), self.y(places[:, 1])
        fixed = paint.axes(self.x, self.y, self.plane.names) + self._classes(xs, ys) + self._key()
        layers = [*map(regions, self.moments)], fixed, self._rings(xs, ys)
        return self._assemble("Decision boundary", detail, *layers)

    def _surface(self) -> Panel:
        targets, places = self.targets[:, 0], self.places
        middle, reach = (targets.max() + targets.min()) / 2, np.ptp(targets) / 2 or 1
        maps = [(moment.output_map - middle) / reach for moment in self.moments]
        dots = [
            paint.markers(self.x(at[:1]), self.y(at[1:]), self.radius, _tinted(share))
            for at, share in zip(places, (targets - middle) / reach)
        ]
        key = [
            (paint.markers(_ORIGIN, _ORIGIN, 7, _tinted(share)), number(middle + share * reach, 3))
            for share in (-1, 0, 1)
        ]
        fixed = paint.axes(self.x, self.y, self.plane.names) + "".join(dots)
        fixed += paint.legend(_LEFT, BOTTOM + 66, key, _SIDE)
        shading = [self._map(1 * (shares > 0), np.abs(shares)) for shares in maps]
        return self._assemble("Fitted surface", "dots show the targets", shading, fixed)

    def _curves(self) -> Panel:
        task, xs = self.task, self.x(self.places[:, 0])
        curves = np.array([moment.output_map for moment in self.moments])
        heights, name = self.targets, "output"
        if task.labels is not None and curves.shape[2] > 1:
            heights = np.ones((len(xs), 1))  # each class's curve should be 1 at its own samples
        if task.logits:
            odds = np.exp(task.scores(curves) - task.scores(curves).max(axis=2, keepdims=True))
            curves = (odds / odds.sum(axis=2, keepdims=True))[..., -curves.shape[2] :]
            name = "probability"
        y = paint.scale_for(np.append(heights, [0, 1] * bool(task.classes)), BOTTOM, TOP)
        fixed = paint.axes(self.x, y, [self.plane.names[0], name])
        if task.labels is None:
            for k, column in enumerate(heights.T):
                fixed += self._dots(xs, y(column), k, min(self.radius, 7))
        else:
            fixed += self._classes(xs, y(heights[:, 0])) + self._key()

        def draw(curve: Array) -> str:
            along, several = self.x(self.plane.grid[:, 0]), curve.shape[1] > 1
            lines = [
                paint.line(along, y(column), paint.colour_of(k) if several else INK, 3)
                for k, column in enumerate(curve.T[: len(paint.COLOURS)])
            ]
            return paint.clipped(self.x, y, "".join(lines))

        rings = "" if task.labels is None else self._rings(xs, y(heights[:, 0]))
        layers = fixed, [*map(draw, curves)], rings
        return self._assemble("Fitted curve", "dots show the targets", *layers)

    def _against_targets(self) -> Panel:
        targets = self.targets
        x = paint.scale_for(targets, _LEFT, _LEFT + _SIDE)
        y = x._replace(start=BOTTOM, end=TOP)
        fixed = paint.axes(x, y, ["target", "output"])
        fixed += paint.stroke(f"M{_LEFT},{BOTTOM}l{_SIDE},{-_SIDE}", FAINT, 2)

        def draw(moment: Moment) -> str:
            pairs = list(zip(targets.T, moment.outputs[self.rows].T))[: len(paint.COLOURS)]
            few = slice(MOST_SAMPLES // len(pairs))
            dots = [self._dots(x(t[few]), y(a[few]), k) for k, (t, a) in enumerate(pairs)]
            return paint.clipped(x, y, "".join(dots))

        layers = fixed, [*map(draw, self.moments)]
        return self._assemble("Output against target", "exact on the diagonal", *layers)


def _tinted(share: float) -> str:
    """The colour that a heat map has at this share, from −1 to 1."""
    full = bytes.fromhex(paint.colour_of(int(share > 0))[1:])
    mixed = bytes(round(255 + (channel - 255) * min(1, abs(share))) for channel in full)
    return f'fill="#{mixed.hex()}" stroke="{INK}" stroke-width="0.8"'
