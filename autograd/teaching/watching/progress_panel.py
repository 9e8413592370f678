"""How training goes: the loss by epoch, and under it the gradient's size in each layer."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...models.tables import Array
from ..drawing.film import Panel, Part, spells
from ..drawing.style import FAINT, GRADIENT, INK, PAPER
from ..notation.names import number
from . import paint
from .measuring import Moment
from .paint import BLUE, HEIGHT, Scale

_WIDTH, _LEFT, _RIGHT = 330, 60, 308
_MOST_POINTS = 300


def progress_panel(
    title: str,
    curves: dict[str, Array],
    marks: Array,
    layers: dict[str, list[int]],
    moments: Sequence[Moment],
) -> Panel:
    """A curve has the number after 0, 1, 2, … epochs; `marks` has the first's at each moment."""
    parts = _curves(title, curves, marks, moments) + _gradients(layers, moments)
    return Panel(_WIDTH, HEIGHT, parts)


def _curves(
    title: str, curves: dict[str, Array], marks: Array, moments: Sequence[Moment]
) -> list[Part]:
    numbers = np.concatenate([*curves.values(), marks])
    numbers = numbers[np.isfinite(numbers)]
    counts = marks.dtype.kind == "i"
    is_steep = not counts and numbers.size > 0 and 0 <= 20 * numbers.min() < numbers.max()
    x = Scale(0, max(1, moments[-1].epoch), _LEFT, _RIGHT)
    y = paint.scale_for(numbers if is_steep else np.append(numbers, 0), 208, 44, is_steep)

    def place(heights: Array) -> Array:
        """A loss of 0 lies on the floor, and an infinite one is left out."""
        return np.where(np.isfinite(heights), np.clip(y(heights), y.end, y.start), np.nan)

    fixed = paint.heading(_LEFT, 28, title) + paint.axes(
        x, y, ["epoch", ""], whole="xy"[: 1 + counts]
    )
    for (name, curve), colour in zip(curves.items(), (BLUE, paint.COLOURS[2])):
        epochs = _turning_points(curve)
        fixed += paint.line(x(epochs), place(curve[epochs]), colour, 2.2)
        if colour != BLUE:
            fixed += paint.label(_RIGHT, 28, f"— {name}", paint.FLUSH_RIGHT, colour)

    def cursor(moment: Moment, mark: float) -> str:
        at = x(np.array([moment.epoch]))
        future = f'fill="{PAPER}" opacity="0.7"'
        return (
            paint.box(at[0], y.end + 1, max(0, _RIGHT - 1 - at[0]), y.start - y.end - 2, future)
            + paint.stroke(f"M{at[0]:.1f},{y.end}V{y.start}", FAINT, 1)
            + paint.markers(at, place(np.array([mark])), 5.5, f'fill="{BLUE}" stroke="{PAPER}"')
        )

    return spells([fixed] * len(moments)) + spells(map(cursor, moments, marks))


def _turning_points(curve: Array) -> Array:
    """The lowest and highest epoch of each short stretch, so that no spike is lost."""
    stretches = np.array_split(np.arange(len(curve)), min(len(curve), _MOST_POINTS))
    ends = [(at[curve[at].argmin()], at[curve[at].argmax()]) for at in stretches]
    return np.unique(ends)


def _gradients(layers: dict[str, list[int]], moments: Sequence[Moment]) -> list[Part]:
    sizes = np.array([[np.abs(m.gradient[at]).mean() for at in layers.values()] for m in moments])
    y = paint.scale_for(sizes, 470, 338, log=True)
    y = y._replace(low=y.low / 3)
    step = (_RIGHT - _LEFT) / len(layers)
    centres = _LEFT + step * (np.arange(len(layers)) + 0.5)
    fixed = paint.heading(_LEFT, 290, "Gradient", "mean |∂L/∂w| in each layer")
    fixed += paint.y_ticks(y, _LEFT) + paint.label((_LEFT + _RIGHT) / 2, 510, "layer", colour=INK)
    for tick in y.ticks():
        fixed += paint.stroke(f"M{_LEFT},{y(tick):.1f}H{_RIGHT}", FAINT, 0.7)
    fixed += paint.stroke(f"M{_LEFT},{y.end}V{y.start}H{_RIGHT}", FAINT, 1)
    for x, name in [*zip(centres, layers)][:: len(layers) // 11 + 1]:
        fixed += paint.label(x, 489, name)

    def bar(x: float, size: float) -> str:
        if not 0 < size < np.inf:
            return paint.label(x, y.start - 6, number(size), colour=GRADIENT)
        top, width = float(np.clip(y(size), y.end, y.start - 1)), min(56, 0.7 * step)
        shape = paint.box(x - width / 2, top, width, y.start - top, f'fill="{GRADIENT}" rx="2"')
        return shape + (paint.label(x, top - 5, number(size, 2), colour=INK) if step > 60 else "")

    bars = ("".join(map(bar, centres, row)) for row in sizes)
    return spells([fixed] * len(moments)) + spells(bars)
