"""The network: a line for each weight, and in each unit its own map of the input."""

from __future__ import annotations

import math
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from ...engine import Value
from ...models.tables import Array
from ..notation.names import Name, number
from ..render import svg
from ..render.film import Panel
from ..render.style import BLUE, FAINT, GRADIENT, GREY_TINT, INK, LINE, ORANGE, PAPER, plural
from . import chart
from .anatomy import Anatomy, Tile
from .measuring import Moment
from .plane import GRID, Plane

_TOP, _BOTTOM = 92, 470
_MIDDLE = (_TOP + _BOTTOM) / 2
_MOST_NUMBERED, _MOST_BARS = 6, 12
_MOST_NAMED = 6  # units in a column


class NetworkPanel:
    def __init__(self, anatomy: Anatomy, plane: Plane, moments: Sequence[Moment]) -> None:
        self.anatomy, self.plane, self.moments = anatomy, plane, moments
        inputs = [self._input_name(i) for i in range(len(anatomy.shown[0]))]
        # The inputs' names stand to their left, where they can take two lines.
        self.left = 60 + 9 * max(len(line) for name in inputs for line in _lines_of(name))
        self.inputs, count = inputs, len(anatomy.shown)
        self.pitch = (300 if count <= 3 else 460 if count == 4 else 520) / max(1, count - 1)
        self.width = self.left + self.pitch * (count - 1) + 70
        self.tiles = {}  # each unit's centre and side, by its node
        for i, units in enumerate(anatomy.shown.values()):
            step = min(150, (_BOTTOM - _TOP) / len(units))
            side = min(84, 0.62 * self.pitch, step - (22 if len(units) <= _MOST_NAMED else 3))
            for j, unit in enumerate(units):
                y = _MIDDLE + (j - (len(units) - 1) / 2) * step - 4
                self.tiles[unit.node] = self.left + i * self.pitch, y, side
        links = [
            (weight, (self.tiles[source], self.tiles[unit.node]))
            for unit in anatomy.in_view
            if unit.neuron
            for weight, source in zip(unit.neuron.weights, unit.neuron.inputs)
            if isinstance(source, Value) and source in self.tiles
        ]
        self.ends = [ends for _, ends in links]
        self.weights = np.array([[anatomy.value(w, m.weights) for w, _ in links] for m in moments])
        self.thickest = 8 if len(links) <= 60 else 4
        self.heaviest = _typical_peak(self.weights)

    def panel(self) -> Panel:
        tiles = (
            [self._tile(unit, i, moment) for moment in self.moments]
            for i, unit in enumerate(self.anatomy.in_view)
        )
        return chart.panel(
            self.width, map(self._lines, self.weights), *tiles, svg.group(*self._lettering())
        )

    def _lettering(self) -> Iterator[Element]:
        yield chart.titled(16, 28, "Network", "a square is a unit's output, over the inputs")
        for i, (depth, units) in enumerate(self.anatomy.shown.items()):
            x, title = (
                self.left + i * self.pitch,
                f"layer {depth}" if self.pitch > 70 else str(depth),
            )
            yield chart.label(x, _TOP - 12, title if depth else "input", colour=INK)
            if depth and depth - 1 not in self.anatomy.shown:
                yield chart.label(x - self.pitch / 2, _MIDDLE, "⋯")
            if left_out := len(self.anatomy.columns[depth]) - len(units):
                yield chart.label(x, _BOTTOM + 13, f"+{left_out:,}")
            for j, unit in enumerate(units):
                _, y, side = self.tiles[unit.node]
                yield svg.rect(x - side / 2, y - side / 2, side, side, fill="none", stroke=LINE)
                if depth == 0:
                    lines = _lines_of(self.inputs[j], most=2 if side > 34 else 1)
                    for k, line in enumerate(lines):
                        words = (
                            self.inputs[j]
                            if len(lines) == 1 and line == self.inputs[j].text
                            else line
                        )
                        yield chart.label(
                            x - side / 2 - 6, y + 14 + 18 * k - 9 * len(lines), words, "end"
                        )
                elif len(units) <= _MOST_NAMED and 9 * len(unit.node.label) < self.pitch:
                    yield chart.label(x, y + side / 2 + 16, Name(unit.node.label))
        key = [
            (svg.stroke("M-9,0h18", BLUE, 4), "positive"),
            (svg.stroke("M-9,0h18", ORANGE, 4), "negative"),
            (svg.stroke("M-9,0h18", LINE, self.thickest), f"|w| ≥ {number(self.heaviest)}"),
        ]
        yield chart.legend(28, chart.HEIGHT - 18, key, self.width)

    def _input_name(self, i: int) -> Name:
        """An input is known by its numbers, since a model may pass on any of them, or none."""
        features = self.plane.rows[self.plane.drawn]
        equal = np.flatnonzero((features == self.moments[-1].units[:, i, None]).all(axis=0))
        return (
            self.plane.input_names[i if i in equal else equal[0]] if equal.size else Name("derived")
        )

    def _lines(self, weights: Array) -> Element:
        """Weights of one sign and thickness share a path, which keeps the page small."""
        paths, tags = defaultdict[tuple[float, bool], str](str), svg.group()
        for weight, ((x1, y1, side1), (x2, y2, side2)) in zip(weights.tolist(), self.ends):
            x1, x2 = x1 + side1 / 2, x2 - side2 / 2
            bend, rise = round((x2 - x1) / 2), round(y2 - y1)
            share = math.ceil(16 * min(1, abs(weight) / self.heaviest)) / 16
            paths[share, weight > 0] += (
                f"M{x1:.0f},{y1:.0f}c{bend},0 {bend},{rise} {2 * bend},{rise}"
            )
            if len(self.ends) <= _MOST_NUMBERED and bend > 60:
                x, y = x1 + bend, y1 + rise / 2
                tags.append(svg.rect(x - 46, y - 13, 92, 26, fill=PAPER, stroke=FAINT, rx=5))
                tags.append(chart.label(x, y + 6, number(weight, 3), colour=INK))
        lines = [
            svg.stroke(
                path,
                LINE if not share else BLUE if positive else ORANGE,
                0.6 + (self.thickest - 0.6) * share,
                opacity=0.3 + 0.6 * share,
            )
            for (share, positive), path in sorted(paths.items())
        ]
        return svg.group(*lines, tags)

    def _tile(self, unit: Tile, i: int, moment: Moment) -> Element:
        x, y, side = self.tiles[unit.node]
        left, top, values = x - side / 2, y - side / 2, moment.unit_maps[:, i]
        if moment.dead[i]:
            mark = chart.label(x, y + 6, "dead" if side > 44 else "×", colour=GRADIENT)
            return svg.group(svg.rect(left, top, side, side, fill=GREY_TINT), mark)
        # A unit that stays within ±1 is shown as it is, and a larger one against its own peak.
        shares = values / np.abs(values[np.isfinite(values)]).max(initial=1.0)
        if self.plane.is_line:
            heights = y - 0.44 * side * shares[::4]
            curve = chart.line(
                np.linspace(left, left + side, len(heights)) + 1j * heights, BLUE, 2.2
            )
            zero = svg.stroke(f"M{left:.1f},{y:.1f}h{side:.1f}", FAINT, 1)
            return svg.group(svg.rect(left, top, side, side, fill=PAPER), zero, curve)
        every = 2 if side > 40 else 4
        square = shares.reshape(GRID, GRID)[::every, ::every]
        return chart.heat_map(left, top, side, 1 * (square > 0), np.abs(square))


def parameter_panel(anatomy: Anatomy, moments: Sequence[Moment]) -> Panel:
    """For a model with no neurons: a bar for each parameter."""
    names = [Name(p.label or f"#{i}") for i, p in enumerate(anatomy.parameters[:_MOST_BARS], 1)]
    weights = np.array([moment.weights[:_MOST_BARS] for moment in moments])
    rows, peak = range(_TOP, _TOP + 34 * len(names), 34), _typical_peak(weights)
    detail = f"{len(names)} of {plural(len(anatomy.parameters), 'parameter')}"

    def bars(values: Array) -> Element:
        drawn = svg.group()
        for name, w, y in zip(names, values.tolist(), rows):
            length = 90 * np.clip(w / peak, -1, 1)
            drawn.append(svg.stroke(f"M270,{y}h{length:.1f}", BLUE if w > 0 else ORANGE, 18))
            drawn.append(chart.label(16, y + 5, f"{name.text} = {number(w, 4)}", "start", INK))
        return drawn

    zero = svg.stroke(f"M270,{_TOP - 18}V{rows[-1] + 18}", LINE, 1)
    return chart.panel(380, chart.titled(16, 28, "Parameters", detail), zero, map(bars, weights))


def _lines_of(name: Name, most: int = 2) -> list[str]:
    return textwrap.wrap(
        name.text, max(12, len(name.text) // most + 3), max_lines=most, placeholder="…"
    ) or [""]


def _typical_peak(weights: Array) -> float:
    """The largest weight, to two figures, unless it has blown up and would dwarf the rest."""
    peaks = np.abs(weights).max(axis=1, initial=0)
    return float(f"{min(peaks.max(), 50 * max(peaks[:2].max(), 1)):.2g}") or 1.0
