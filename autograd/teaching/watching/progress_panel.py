"""How training goes: the loss by epoch, and under it the gradient's size in each layer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from ...models.tables import Array
from ..notation.names import number
from ..render import svg
from ..render.style import BLUE, GRADIENT, GREEN, INK, PAPER
from . import chart
from .chart import Axis, Chart

WIDTH, _LEFT, _RIGHT = 330, 60, 308
_MOST_POINTS = 300


def loss_layers(
    title: str, training: Array, validation: Array, epochs: Sequence[int], marks: Array
) -> tuple[Element, Iterator[Element]]:
    """The curves, and a cursor for each frame.

    A curve has the number after 0, 1, 2, … epochs. `marks` has the loss at each of `epochs`.
    """
    numbers, is_count = np.concatenate([training, validation, marks]), marks.dtype.kind == "i"
    numbers = numbers[np.isfinite(numbers)]
    is_steep = (
        not is_count
        and marks[0] > 0
        and 0 <= 20 * numbers.min(initial=np.inf) < numbers.max(initial=0)
    )
    if is_steep:  # what lies far from the first loss would squeeze the learning into a corner
        numbers = np.clip(numbers, 1e-5 * marks[0], 1e8 * marks[0])
    y = chart.axis_for(numbers if is_steep else np.append(numbers, 0), 208, 44, is_steep)
    last = max(1, len(training) - 1)
    x = Axis(0, last, _LEFT, _RIGHT)
    start, early, end = np.clip(y(training[[0, last // 3, -1]]), y.end, y.start)
    if (
        is_steep and last >= 100 and abs(early - start) > 0.9 * abs(end - start)
    ):  # so would a long flat end
        x = Axis(0.7, last, _LEFT, _RIGHT, log=True)
    axes = Chart(x, y)
    curves = svg.group(
        chart.titled(_LEFT, 28, title), axes.frame("epoch", "", least_steps=(1, is_count))
    )
    for curve, colour in (training, BLUE), (validation, GREEN):
        if np.isfinite(curve).any():
            at = _turning_points(curve)
            curves.append(axes.curve(np.maximum(at, x.low), curve[at], colour))
    if np.isfinite(validation).any():
        curves.append(chart.label(_RIGHT, 28, "— validation", "end", GREEN))

    def cursor(epoch: int, mark: float) -> Element:
        at = axes.place([max(epoch, x.low)], [np.clip(mark, y.low, y.high)])
        left = float(x(max(epoch, x.low)))
        future = svg.rect(left, y.end, _RIGHT - left, y.start - y.end, fill=PAPER, opacity=0.6)
        return svg.group(future, chart.markers(at, 5.5, fill=BLUE, stroke=PAPER))

    return curves, map(cursor, epochs, marks)


def _turning_points(curve: Array) -> Array:
    """Every early epoch, and the lowest and highest of each later stretch, so no spike is lost."""
    stretches = np.array_split(np.arange(len(curve)), min(len(curve), _MOST_POINTS))
    ends = [(at[curve[at].argmin()], at[curve[at].argmax()]) for at in stretches]
    return np.union1d(ends, np.arange(len(curve))[:50])


def gradient_layers(names: Sequence[str], sizes: Array) -> tuple[Iterator[Element], Element]:
    """A bar for each layer in each frame, and over them the outlines of the first frame's."""
    y = chart.axis_for(sizes / [[[1]], [[3]]], 470, 338, log=True)
    step = (_RIGHT - _LEFT) / len(names)
    centres, width = _LEFT + step * (np.arange(len(names)) + 0.5), min(56, 0.7 * step)

    def bars(row: Array, **look: str | float) -> Element:
        drawn = svg.group()
        for x, size in zip(centres, row):
            if 0 < size < np.inf:
                top = float(np.clip(y(size), y.end, y.start - 1))
                drawn.append(svg.rect(x - width / 2, top, width, y.start - top, **look))
            elif look["fill"] != "none":
                drawn.append(chart.label(x, y.start - 6, number(size), colour=GRADIENT))
        return drawn

    fixed = svg.group(
        chart.titled(_LEFT - 40, 290, "Gradient", "mean |∂L/∂w|; outline: at epoch 0"),
        Chart(Axis(0, 1, _LEFT, _RIGHT), y).frame("", ""),
        chart.label((_LEFT + _RIGHT) / 2, 510, "layer", colour=INK),
        *[chart.label(x, 489, name) for x, name in zip(centres, names)][:: len(names) // 11 + 1],
        bars(sizes[0], fill="none", stroke=INK, stroke_width=1.5),
    )
    return (bars(row, fill=GRADIENT, opacity=0.75) for row in sizes), fixed
