"""The network: a line for each weight, and in each unit its own map of the input."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ...models.tables import Array
from ..drawing.film import Panel, spells, text
from ..drawing.style import FAINT, GREY_TINT, INK, LINE, MUTED, PAPER, plural
from ..notation.names import Name, number
from . import paint
from .anatomy import Anatomy, Unit
from .measuring import Moment
from .paint import BLUE, CENTRED, HEIGHT, ORANGE, TYPE
from .task import GRID, Plane

_TOP, _BOTTOM = 92, 470
_MOST_NUMBERED, _MOST_BARS = 6, 12
_DEAD = "#c62828"


class NetworkPanel:
    def __init__(
        self, anatomy: Anatomy, plane: Plane, samples: Array, moments: Sequence[Moment]
    ) -> None:
        self.anatomy, self.plane, self.moments = anatomy, plane, moments
        self.features = samples.reshape(len(samples), -1)[plane.drawn]
        count = len(anatomy.shown)
        self.width = 420 if count <= 3 else 580 if count == 4 else 640
        self.pitch = (self.width - 120) / (count - 1)
        self.tiles: dict[int, tuple[float, float, float]] = {}  # centre and side, by node
        for i, units in enumerate(anatomy.shown.values()):
            step = min(150, (_BOTTOM - _TOP) / len(units))
            side = min(84, 0.62 * self.pitch, step - (22 if step > 60 else 3))
            for j, unit in enumerate(units):
                y = (_TOP + _BOTTOM) / 2 + (j - (len(units) - 1) / 2) * step - 8 * (step > 60)
                self.tiles[unit.node.order] = 60 + i * self.pitch, y, side
        self.links = [
            (weight, self.tiles[source.order], self.tiles[unit.node.order])
            for unit in anatomy.probed
            for weight, source in zip(unit.weights, unit.sources)
            if source.order in self.tiles
        ]
        leaves = [weight for weight, _, _ in self.links]
        self.weights = np.array([anatomy.values(leaves, moment.weights) for moment in moments])
        self.thickest = 8 if len(self.links) <= 60 else 4
        self.heaviest = _typical_peak(self.weights)

    def panel(self) -> Panel:
        parts = spells(map(self._lines, self.weights))
        for i, unit in enumerate(self.anatomy.probed):
            parts += spells(self._tile(unit, i, moment) for moment in self.moments)
        parts += spells([self._lettering()] * len(self.moments))
        return Panel(self.width, HEIGHT, parts)

    def _lettering(self) -> str:
        across = "on a slice of the inputs" if self.plane.is_slice else "over the input plane"
        across = "along the input" if self.plane.is_line else across
        detail = f"each square is a unit's output {across}" if self.moments[0].has_maps else ""
        parts = [paint.heading(16, 28, "Network", detail)]
        for i, (depth, units) in enumerate(self.anatomy.shown.items()):
            x, total = 60 + i * self.pitch, len(self.anatomy.columns[depth])
            title = f"layer {depth}" if self.pitch > 70 else str(depth)
            parts.append(paint.label(x, _TOP - 12, title if depth else "input", colour=INK))
            if depth and depth - 1 not in self.anatomy.shown:
                parts.append(paint.label(x - self.pitch / 2, (_TOP + _BOTTOM) / 2, "⋯"))
            if len(units) < total:
                parts.append(text(x, _BOTTOM + 15, f"+{total - len(units):,}", 15, MUTED, CENTRED))
            for unit in units:
                _, y, side = self.tiles[unit.node.order]
                border = f'fill="none" stroke="{LINE}" stroke-width="1.2" rx="2"'
                parts.append(paint.box(x - side / 2, y - side / 2, side, side, border))
                if (_BOTTOM - _TOP) / len(units) > 60:
                    name = paint.shorten(self._name(unit), int(min(self.pitch, 120) / 9))
                    parts.append(paint.label(x, y + side / 2 + 16, name))
        key = [
            (paint.stroke("M-9,0h18", BLUE, 4), "positive"),
            (paint.stroke("M-9,0h18", ORANGE, 4), "negative"),
            (paint.stroke("M-9,0h18", LINE, self.thickest), f"|w| ≥ {number(self.heaviest)}"),
        ]
        return "".join(parts) + paint.legend(20, HEIGHT - 14, key, self.width)

    def _name(self, unit: Unit) -> str | Name:
        """An input is known by its numbers, since a model may pass on any of them, or none."""
        if unit.depth:
            return Name(unit.node.label)
        place = next(i for i, probed in enumerate(self.anatomy.probed) if probed is unit)
        equal = (self.features == self.moments[-1].units[:, place, None]).all(axis=0)
        if not equal.any():
            return "derived"
        return self.plane.input_names[place if equal[place:][:1].any() else equal.argmax()]

    def _lines(self, weights: Array) -> str:
        """Weights of one sign and thickness share a path, which keeps the page small."""
        paths: dict[tuple[int, bool], str] = defaultdict(str)
        tags = []
        for weight, (_, (x1, y1, side1), (x2, y2, side2)) in zip(weights.tolist(), self.links):
            x1, x2 = x1 + side1 / 2, x2 - side2 / 2
            bend, rise = round((x2 - x1) / 2), round(y2 - y1)
            level = math.ceil(16 * min(1, abs(weight) / self.heaviest))
            paths[level, weight > 0] += (
                f"M{x1:.0f},{y1:.0f}c{bend},0 {bend},{rise} {2 * bend},{rise}"
            )
            if len(self.links) <= _MOST_NUMBERED and x2 - x1 > 120:
                tags.append(_tag(x1 + bend, y1 + rise / 2, number(weight, 3)))
        lines = [
            paint.stroke(
                path,
                (BLUE if positive else ORANGE) if level else FAINT,
                0.6 + (self.thickest - 0.6) * level / 16,
                f'opacity="{0.3 + 0.6 * level / 16:.2f}"' if level else "",
            )
            for (level, positive), path in sorted(paths.items())
        ]
        return "".join(lines + tags)

    def _tile(self, unit: Unit, i: int, moment: Moment) -> str:
        x, y, side = self.tiles[unit.node.order]
        left, top, values = x - side / 2, y - side / 2, moment.unit_maps[:, i]
        if moment.dead[i]:
            words = "dead" if side > 44 else "×"
            mark = text(x, y + 6, words, TYPE, _DEAD, f'{CENTRED} font-weight="bold"')
            return paint.box(left, top, side, side, f'fill="{GREY_TINT}"') + mark
        # A unit that stays within ±1 is shown as it is, and a larger one against its own peak.
        shares = values / np.abs(values[np.isfinite(values)]).max(initial=1.0)
        if self.plane.is_line:
            xs = np.linspace(left, left + side, len(shares[::4]))
            return (
                paint.box(left, top, side, side, f'fill="{PAPER}"')
                + paint.stroke(f"M{left:.1f},{y:.1f}h{side:.1f}", FAINT, 1)
                + paint.line(xs, y - 0.44 * side * shares[::4], BLUE, 2.2)
            )
        every = 2 if side > 40 else 4
        square = shares.reshape(GRID, GRID)[::every, ::every]
        return paint.heat_map(left, top, side, 1 * (square > 0), np.abs(square))


def parameter_panel(anatomy: Anatomy, moments: Sequence[Moment]) -> Panel:
    """For a model with no neurons: a bar for each parameter."""
    shown = anatomy.parameters[:_MOST_BARS]
    weights = np.array([moment.weights[:_MOST_BARS] for moment in moments])
    rows = _TOP + min(48, (_BOTTOM - _TOP) / len(shown)) * np.arange(len(shown))
    count = plural(len(anatomy.parameters), "parameter")
    detail = (
        count if len(shown) == len(anatomy.parameters) else f"the first {len(shown)} of {count}"
    )
    fixed = paint.heading(16, 28, "Parameters", detail)
    fixed += paint.stroke(f"M190,{_TOP - 18}V{rows[-1] + 18}", LINE, 1)
    for i, (parameter, y) in enumerate(zip(shown, rows), start=1):
        fixed += paint.label(16, y + 5, paint.shorten(Name(parameter.label or f"#{i}"), 9), "", INK)
    peak = _typical_peak(weights)

    def bars(values: Array) -> str:
        return "".join(
            paint.stroke(
                f"M190,{y}h{90 * np.clip(w / peak, -1, 1):.1f}", paint.colour_of(w > 0), 18
            )
            + paint.label(364, y + 5, number(w, 4), paint.FLUSH_RIGHT, INK)
            for w, y in zip(values.tolist(), rows)
        )

    return Panel(380, HEIGHT, spells([fixed] * len(moments)) + spells(map(bars, weights)))


def _typical_peak(weights: Array) -> float:
    """The largest weight, to two figures, unless it has blown up and would dwarf the rest."""
    peaks = np.abs(weights).max(axis=1, initial=0)
    return float(f"{min(peaks.max(), 50 * max(peaks[:2].max(), 1)):.2g}") or 1.0


def _tag(x: float, y: float, words: str) -> str:
    width = 12 + 9.5 * len(words)
    look = f'fill="{PAPER}" stroke="{FAINT}" rx="5"'
    return paint.box(x - width / 2, y - 13, width, 26, look) + text(
        x, y + 6, words, 18, INK, CENTRED
    )
