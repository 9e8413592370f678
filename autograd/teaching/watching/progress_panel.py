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


def loss_layers(
    title: str, training: Array, validation: Array, epochs: Array, marks: Array
) -> tuple[Element, Iterator[Element]]:
    """The curves, and a dot for each frame.

    A curve has the number after 0, 1, 2, … epochs. `marks` has the loss at each of `epochs`.
    """
    numbers, is_count = np.concatenate([training, validation, marks]), marks.dtype.kind == "i"
    numbers = numbers[np.isfinite(numbers)]
    first, low, high = marks[0], numbers.min(initial=np.inf), numbers.max(initial=0)
    is_steep = not is_count and first > 0 and 0 <= 20 * low < high
    # What lies far from the first loss would squeeze the learning into a corner.
    numbers = numbers.clip(1e-5 * first, 1e8 * first) if is_steep else np.append(numbers, 0)
    y = chart.axis_for(numbers, 208, 44, is_steep)._replace(least_step=is_count)
    last = max(1, len(training) - 1)
    start, early, end = y(training[[0, last // 3, -1]].clip(y.low, y.high))
    # So would a long flat end.
    is_early = is_steep and last >= 100 and abs(early - start) > 0.9 * abs(end - start)
    x = Axis(0.7 if is_early else 0, last, _LEFT, _RIGHT, is_early, least_step=1)
    axes = Chart(x, y)
    curves = svg.group(chart.titled(_LEFT, 28, title), axes.frame("epoch", ""))
    for curve, colour in (training, BLUE), (validation, GREEN):
        curves.append(axes.curve(np.arange(len(curve)).clip(x.low), curve, colour))
    if len(validation) > 1:
        curves.append(chart.label(_RIGHT, 28, "— validation", "end", GREEN))
    dots = axes.place(np.maximum(epochs, x.low), marks.clip(y.low, y.high))
    return curves, (chart.markers(at, 6.5, fill=BLUE, stroke=PAPER) for at in dots)


def gradient_layers(names: Sequence[str], sizes: Array) -> tuple[Iterator[Element], Element]:
    """A bar for each layer in each frame, and over them the outlines of the first frame's."""
    y = chart.axis_for(sizes / [[[1]], [[3]]], 470, 338, log=True)
    step = (_RIGHT - _LEFT) / len(names)
    centres, width = _LEFT + step * (np.arange(len(names)) + 0.5), min(56, 0.7 * step)

    def bars(row: Array, **look: str | float) -> Element:
        drawn = svg.group()
        for x, size in zip(centres, row):
            if 0 < size < np.inf:
                top = y(size).clip(y.end, y.start - 1).item()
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
