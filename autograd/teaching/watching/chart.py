"""Pieces of SVG for the panels: axes, curves, markers, heat maps and contours.

A place on the page is the complex number x + yj, so that one array holds many places.
"""

from __future__ import annotations

import base64
import cmath
import itertools
import math
import struct
import zlib
from collections.abc import Iterable
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from ...models.tables import Array
from ..notation.names import Name, number
from ..render import svg
from ..render.film import Panel
from ..render.style import FAINT, INK, MUTED, PALETTE, PAPER, TextRun

HEIGHT, TYPE_SIZE = 520, 16  # of a panel, and of its labels
_SHADES = 24
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def panel(width: float, *layers: Element | Iterable[Element]) -> Panel:
    """Each layer is one element, or one for each frame. A look that lasts is stored once."""
    changes = []
    for layer in layers:
        looks = [layer] if isinstance(layer, Element) else list(layer)
        texts = ["", *map(svg.serialise, looks)]
        changes.append({i: look for i, look in enumerate(looks) if texts[i] != texts[i + 1]})
    return Panel(width, HEIGHT, changes)


class Axis(NamedTuple):
    """Takes numbers from `low` to `high` to places from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float
    log: bool = False
    least_step: float = 0  # between ticks

    def __call__(self, x: ArrayLike) -> Array:
        """A number off the scale is placed far off it, but not endlessly."""
        low, high, x = (np.log10(n) if self.log else np.asarray(n) for n in (*self[:2], x))
        share = np.clip((x - low) / (high - low), -20, 20)
        return np.asarray(self.start + share * (self.end - self.start))

    def ticks(self) -> Iterable[tuple[float, str]]:
        """Round numbers, after their places."""
        if self.log:
            first, last = math.ceil(math.log10(self.low)), math.floor(math.log10(self.high))
            powers = range(last, first - 1, -((last - first) // 4 + 1))
            ticks = {10.0**p: f"10{str(p).translate(_RAISED)}" if p else "1" for p in powers}
        else:
            rough = max((self.high - self.low) / 4.5, self.least_step)
            unit = 10.0 ** math.floor(math.log10(rough))
            step = next(m * unit for m in (1, 2, 5, 10) if m * unit >= rough)
            multiples = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
            ticks = {i * step: number(i * step, 5) for i in multiples}
        return zip(self([*ticks]), ticks.values())


def axis_for(numbers: Array, start: float, end: float, log: bool = False) -> Axis:
    """A scale with a little room around those of the numbers that it can show."""
    numbers = numbers[(np.abs(numbers) < 1e300) & ((numbers > 1e-300) | (not log))]
    low, high = (float(numbers.min()), float(numbers.max())) if numbers.size else (1.0, 1.0)
    if log:
        return Axis(min(low, high / 10) / 2, high * 2, start, end, log)
    margin = 0.08 * (high - low) if high - low > 1e-9 * abs(high) else abs(high) or 1.0
    return Axis(low - margin, high + margin, start, end)


class Chart(NamedTuple):
    x: Axis
    y: Axis

    def place(self, xs: ArrayLike, ys: ArrayLike) -> Array:
        return np.asarray(self.x(xs) + 1j * self.y(ys))

    def frame(self, x_name: str | Name, y_name: str | Name) -> Element:
        """A border, with numbers and names. An axis with no name for x gets no numbers either."""
        left, right, bottom, top = self.x.start, self.x.end, self.y.start, self.y.end
        upright = label(-(top + bottom) / 2, left - 46, y_name, colour=INK)
        return svg.group(
            svg.rect(left, top, right - left, bottom - top, fill="none", stroke=FAINT),
            *(label(x, bottom + 19, words) for x, words in self.x.ticks() if x_name),
            *(label(left - 6, y + 5, words, "end") for y, words in self.y.ticks()),
            label((left + right) / 2, bottom + 40, x_name, colour=INK),
            svg.group(upright, transform="rotate(-90)"),
        )

    def clip(self, *children: Element) -> Element:
        """An inner <svg> hides what falls outside it, and needs no id as a clip path would."""
        x, y = self.x.start, self.y.end
        width, height = self.x.end - x, self.y.start - y
        view = f"{x} {y} {width} {height}"
        return svg.element("svg", *children, x=x, y=y, width=width, height=height, viewBox=view)

    def curve(self, xs: Array, ys: Array, colour: str) -> Element:
        """Where the curve first leaves the axes, an arrowhead says how far it goes."""
        drawn = svg.group(self.clip(polyline(self.place(xs, ys), colour, 2.6)))
        exits = (
            (ys > self.y.high, "▲", max, self.y.end + 17),
            (ys < self.y.low, "▼", min, self.y.start - 6),
        )
        for outside, arrowhead, furthest, y in exits:
            if outside.any():
                x, words = self.x(xs[outside]).item(0), f"to {number(furthest(ys[outside]), 2)}"
                if x < (self.x.start + self.x.end) / 2:
                    mark = label(x - 6, y, f"{arrowhead} {words}", "start", colour)
                else:
                    mark = label(x + 6, y, f"{words} {arrowhead}", "end", colour)
                drawn.append(svg.group(mark, stroke=PAPER, stroke_width=4, paint_order="stroke"))
        return drawn


def label(
    x: float, y: float, words: str | Name, anchor: str = "middle", colour: str = MUTED
) -> Element:
    return svg.text(x, y, [TextRun([words], colour, TYPE_SIZE)], anchor)


def titled(x: float, y: float, title: str, detail: str = "") -> Element:
    bold = svg.text(x, y, [TextRun([title], INK, 20, bold=True)], "start")
    return svg.group(bold, label(x, y + 22, detail, "start"))


def legend(x: float, *entries: tuple[str, str]) -> Element:
    """A line at the foot of a panel. Each entry is a symbol with its meaning, and its colour."""
    runs = [TextRun([f"{words}  "], colour, TYPE_SIZE) for words, colour in entries]
    return svg.text(x, HEIGHT - 14, runs, "start")


def polyline(places: Iterable[complex], colour: str, width: float) -> Element:
    """A line through the places, with a gap at any that is not finite."""
    stretches = itertools.groupby(places, cmath.isfinite)
    path = "".join("M" + "L".join(map(svg.written, ats)) for is_on, ats in stretches if is_on)
    return svg.stroke(path, colour, width, stroke_linejoin="round")


def markers(places: ArrayLike, r: float, square: bool = False, **look: str | float) -> Element:
    """Circles or squares, as one path."""
    shape = (
        f"m-{r:g},-{r:g}h{2 * r:g}v{2 * r:g}h-{2 * r:g}z"
        if square
        else f"m0,-{r:g}a{r:g},{r:g} 0 1 0 .01,0z"
    )
    points = np.ravel(places).tolist()
    path = "".join(f"M{svg.written(at)}{shape}" for at in filter(cmath.isfinite, points))
    return svg.element("path", d=path, **look)


def colour_of(k: int) -> str:
    return PALETTE[k % len(PALETTE)]


def heat_map(x: float, y: float, size: float, hues: Array, strengths: Array) -> Element:
    """A square of pixels, each a colour of the palette at a strength from 0 (white) to 1."""
    hues = hues % len(PALETTE)
    shades = np.rint(np.nan_to_num(strengths.clip(0, 1)) * (_SHADES - 1))
    # Each row of a PNG starts with the number of its filter, and 0 is none.
    pixels = np.pad(hues * _SHADES + shades, ((0, 0), (1, 0))).astype(np.uint8)
    full = np.array([list(bytes.fromhex(colour[1:])) for colour in PALETTE[: hues.max() + 1]])
    palette = 255 + (full[:, None] - 255) * np.linspace(0, 1, _SHADES)[:, None]
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", *hues.shape, 8, 3, 0, 0, 0),  # 8 bits, with a palette
        b"PLTE" + palette.astype(np.uint8).tobytes(),
        b"IDAT" + zlib.compress(pixels.tobytes()),
        b"IEND",
    ]
    png = b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return svg.element("image", x=x, y=y, width=size, height=size, href=source)


def zero_contour(heights: Array, places: Array) -> Element:
    """The line where a grid's heights cross 0: in each cell, between the sides that do."""
    cells = sliding_window_view(np.stack([heights, places]), (2, 2), (1, 2)).reshape(2, -1, 4)
    cells = cells[:, np.isfinite(cells).all(axis=(0, 2))]
    starts, ends = cells[..., [0, 1, 3, 2]], cells[..., [1, 3, 2, 0]]  # of each cell's sides
    crosses = (starts[0].real > 0) != (ends[0].real > 0)  # on two sides of a cell, or four
    (h1, p1), (h2, p2) = starts[:, crosses], ends[:, crosses]
    pairs = (p1 + (p2 - p1) * h1 / (h1 - h2)).reshape(-1, 2).tolist()
    path = "".join(f"M{svg.written(a)} {svg.written(b)}" for a, b in pairs)
    return svg.stroke(path, INK, 2.5, stroke_linecap="round")
