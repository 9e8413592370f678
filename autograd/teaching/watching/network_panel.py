"""The network: a line for each weight, and in each unit its own map of the input."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from ...engine import Value
from ...models.tables import Array
from ..notation.names import Name, number
from ..render import svg
from ..render.film import Panel
from ..render.style import BLUE, GRADIENT, INK, LINE, MUTED, ORANGE, PAPER, plural
from . import chart
from .anatomy import Anatomy
from .measuring import Moment
from .plane import GRID

_TOP, _BOTTOM = 92, 470
_MIDDLE = (_TOP + _BOTTOM) / 2
_MOST_BARS = 12
_MOST_NAMED = 6  # units in a column
_DERIVED = Name("derived")  # an input that the model makes itself, such as x1·x2

Square = tuple[float, float, float]  # its left, its middle from top to bottom, and its side


def network_panel(anatomy: Anatomy, moments: Sequence[Moment], is_line: bool) -> Panel:
    """`is_line` says that there is one input. A model with no neurons gets bars instead."""
    if not (columns := anatomy.shown):
        return _parameter_panel(list(anatomy.place), moments)
    inputs = [anatomy.inputs.get(unit.node, _DERIVED) for unit in columns[0]]
    left, gaps = 60 + 9 * max(len(name.text) for name in inputs), len(columns) - 1
    pitch = (300 if gaps < 3 else 460 if gaps == 3 else 520) / max(1, gaps)
    squares: dict[Value, Square] = {}
    fixed = [chart.titled(16, 28, "Network", "a square is a unit's output, over the inputs")]
    for i, (depth, units) in enumerate(columns.items()):
        x, step = left + i * pitch, min(150, (_BOTTOM - _TOP) / len(units))
        side = min(84, 0.62 * pitch, step - (22 if len(units) <= _MOST_NAMED else 3))
        title = f"layer {depth}" if pitch > 70 else str(depth)
        fixed.append(chart.label(x, _TOP - 12, title if depth else "input", colour=INK))
        if depth and depth - 1 not in columns:
            fixed.append(chart.label(x - pitch / 2, _MIDDLE, "⋯"))
        if left_out := len(anatomy.columns[depth]) - len(units):
            fixed.append(chart.label(x, _BOTTOM + 13, f"+{left_out:,}"))
        for j, unit in enumerate(units):
            y = _MIDDLE + (j - (len(units) - 1) / 2) * step - 4
            squares[unit.node] = x - side / 2, y, side
            fixed.append(svg.rect(x - side / 2, y - side / 2, side, side, fill="none", stroke=LINE))
            if depth == 0:
                fixed.append(chart.label(x - side / 2 - 6, y + 5, inputs[j], "end"))
            elif len(units) <= _MOST_NAMED and 9 * len(unit.node.label) < pitch:
                fixed.append(chart.label(x, y + side / 2 + 16, Name(unit.node.label)))
    links = [
        (weight, _path(squares[source], squares[unit.node]))
        for unit in anatomy.in_view
        if unit.neuron
        for weight, source in zip(unit.neuron.weights, unit.neuron.inputs)
        if isinstance(source, Value) and source in squares
    ]
    weights = np.array([[anatomy.value(w, m.weights) for w, _ in links] for m in moments])
    peak = _typical_peak(weights)
    thickest = f"thickest: |w| ≥ {number(peak)}"
    return chart.panel(
        left + pitch * gaps + 70,
        (_lines([path for _, path in links], row / peak) for row in weights),
        *(
            [_tile(*square, m.unit_maps[:, i], m.dead[i], is_line) for m in moments]
            for i, square in enumerate(squares.values())
        ),
        svg.group(*fixed),
        chart.legend(16, ("— positive", BLUE), ("— negative", ORANGE), (thickest, MUTED)),
    )


def _path(tail: Square, head: Square) -> str:
    x, y = tail[0] + tail[2], tail[1]
    bend, rise = round((head[0] - x) / 2), round(head[1] - y)
    return f"M{x:.0f},{y:.0f}c{bend},0 {bend},{rise} {2 * bend},{rise}"


def _lines(paths: Sequence[str], shares: Iterable[float]) -> Element:
    """Weights of one sign and thickness share a path, which keeps the page small."""
    merged, thickest = defaultdict[tuple[float, str], str](str), 7.4 if len(paths) <= 60 else 3.4
    for path, share in zip(paths, shares):
        colour = BLUE if share > 0 else ORANGE if share < 0 else LINE
        merged[math.ceil(16 * min(1, abs(share))) / 16, colour] += path
    return svg.group(
        *(
            svg.stroke(path, colour, 0.6 + thickest * size, opacity=0.3 + 0.6 * size)
            for (size, colour), path in sorted(merged.items())
        )
    )


def _tile(x: float, y: float, side: float, values: Array, is_dead: bool, is_line: bool) -> Element:
    blank = svg.rect(x, y - side / 2, side, side, fill=PAPER)
    if is_dead:
        words = "dead" if side > 44 else "×"
        return svg.group(blank, chart.label(x + side / 2, y + 6, words, colour=GRADIENT))
    # A unit that stays within ±1 is shown as it is, and a larger one against its own peak.
    shares = values / abs(values[np.isfinite(values)]).max(initial=1.0)
    if is_line:
        places = np.linspace(x, x + side, len(shares)) + 1j * (y - 0.44 * side * shares)
        zero = chart.polyline(places[[0, -1]].real + 1j * y, LINE, 0.4)
        return svg.group(blank, zero, chart.polyline(places[::4], BLUE, 2.2))
    every = 2 if side > 40 else 4
    square = shares.reshape(GRID, GRID)[::every, ::every]
    return chart.heat_map(x, y - side / 2, side, 1 * (square > 0), abs(square))


def _parameter_panel(parameters: Sequence[Value], moments: Sequence[Moment]) -> Panel:
    weights = np.array([moment.weights[:_MOST_BARS] for moment in moments])
    peak, detail = _typical_peak(weights), plural(len(parameters), "parameter")

    def bars(values: Array) -> Element:
        drawn = svg.group()
        for i, w in enumerate(values):
            name, y = Name(parameters[i].label or f"#{i + 1}").text, _TOP + 34 * i
            length = 90 * np.clip(w / peak, -1, 1)
            drawn.append(svg.stroke(f"M270,{y}h{length:.1f}", BLUE if w > 0 else ORANGE, 18))
            drawn.append(svg.stroke(f"M270,{y - 17}v34", LINE, 1))
            drawn.append(chart.label(16, y + 5, f"{name} = {number(w, 4)}", "start", INK))
        return drawn

    title = chart.titled(16, 28, "Parameters", f"{weights.shape[1]} of {detail}")
    return chart.panel(380, title, map(bars, weights))


def _typical_peak(weights: Array) -> float:
    """The largest weight, to two figures, unless it has blown up and would dwarf the rest."""
    peaks = abs(weights).max(axis=1, initial=0)
    return float(f"{min(peaks.max(), 50 * max(peaks[:2].max(), 1)):.2g}") or 1.0
