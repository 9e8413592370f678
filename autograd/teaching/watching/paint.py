"""Small pieces of SVG for the panels: axes, lines, markers, heat maps and contours."""

from __future__ import annotations

import base64
import math
import struct
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...models.tables import Array
from ..drawing.film import text
from ..drawing.style import FAINT, INK, MUTED
from ..notation.names import Name, number

HEIGHT, TOP, BOTTOM, TYPE = 520, 64, 424, 17  # a panel, the chart in it, and its lettering
CENTRED, FLUSH_RIGHT = 'text-anchor="middle"', 'text-anchor="end"'
# Orange for negative or the first class, blue for positive or the second, and so on.
COLOURS = "#e08a00 #0072b2 #009e73 #cc79a7 #6a51a3 #d1342f #56b4e9 #8c6d31 #555555 #a6b800".split()  # noqa: SIM905
ORANGE, BLUE = COLOURS[:2]
_SHADES = 24
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Scale(NamedTuple):
    """Takes numbers from `low` to `high` to places from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float
    log: bool = False

    def __call__(self, x: Array | float) -> Array:
        """A number off the scale is placed far off it, but not endlessly."""
        warp = np.log10 if self.log else np.asarray
        share = (warp(x) - warp(self.low)) / (warp(self.high) - warp(self.low))
        return np.asarray(self.start + np.clip(share, -20, 20) * (self.end - self.start))

    def ticks(self, whole: bool = False) -> dict[float, str]:
        if self.log:
            first, last = math.ceil(math.log10(self.low)), math.floor(math.log10(self.high))
            powers = range(last, first - 1, -((last - first) // 4 + 1))
            return {10.0**p: f"10{str(p).translate(_RAISED)}" if p else "1" for p in powers}
        rough = max((self.high - self.low) / 4.5, whole)
        step = next(
            s for m in (1, 2, 5, 10) if (s := m * 10 ** math.floor(math.log10(rough))) >= rough
        )
        multiples = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return {i * step: number(i * step, 5) for i in multiples}


def scale_for(numbers: Array, start: float, end: float, log: bool = False) -> Scale:
    """A scale with a little room around those of the numbers that it can show."""
    numbers = numbers[(np.abs(numbers) < 1e300) & ((numbers > 1e-300) | (not log))]
    low, high = (float(numbers.min()), float(numbers.max())) if numbers.size else (1.0, 1.0)
    if log:
        return Scale(min(low, high / 10) / 2, high * 2, start, end, log)
    margin = 0.08 * (high - low) if high - low > 1e-9 * abs(high) else abs(high) or 1.0
    return Scale(low - margin, high + margin, start, end)


def heading(x: float, y: float, title: str, detail: str = "") -> str:
    bold = text(x, y, title, 20, INK, 'font-weight="bold"')
    return bold + (text(x, y + 22, detail, TYPE - 1, MUTED) if detail else "")


def label(x: float, y: float, words: str | Name, look: str = CENTRED, colour: str = MUTED) -> str:
    return text(x, y, [words], TYPE - 1, colour, look)


def shorten(name: str | Name, letters: int) -> str | Name:
    if isinstance(name, Name):
        return name if name.typeset else shorten(name.text, letters)
    return name if len(name) <= letters else name[: letters - 1] + "…"


def box(x: float, y: float, width: float, height: float, look: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" {look}/>'


def axes(x: Scale, y: Scale, names: Sequence[str | Name], whole: str = "") -> str:
    """A border with numbers. `whole` names the axes, "x" or "y", that count whole things."""
    x_name, y_name = names
    parts = [box(x.start, y.end, x.end - x.start, y.start - y.end, f'fill="none" stroke="{FAINT}"')]
    parts += [
        label(float(x(at)), y.start + 19, words) for at, words in x.ticks("x" in whole).items()
    ]
    parts.append(y_ticks(y, x.start, "y" in whole))
    parts.append(label((x.start + x.end) / 2, y.start + 40, shorten(x_name, 36), colour=INK))
    turned = f'{CENTRED} transform="rotate(-90)"'
    parts.append(label(-(y.start + y.end) / 2, x.start - 42, shorten(y_name, 36), turned, INK))
    return "".join(parts)


def y_ticks(y: Scale, left: float, whole: bool = False) -> str:
    return "".join(
        label(left - 7, float(y(at)) + 5, words, FLUSH_RIGHT)
        + f'<path d="M{left - 4},{y(at):.1f}h4" stroke="{MUTED}"/>'
        for at, words in y.ticks(whole).items()
    )


def clipped(x: Scale, y: Scale, markup: str) -> str:
    """An inner <svg> hides what falls outside it, and needs no id as a clip path would."""
    width, height = x.end - x.start, y.start - y.end
    return (
        f'<svg x="{x.start}" y="{y.end}" width="{width}" height="{height}" '
        f'viewBox="{x.start} {y.end} {width} {height}">{markup}</svg>'
    )


def stroke(path: str, colour: str, width: float, look: str = "") -> str:
    return (
        f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width:.2g}" '
        f'stroke-linejoin="round" {look}/>'
    )


def line(xs: Array, ys: Array, colour: str, width: float) -> str:
    """A line through the points, with a gap at any that is not finite."""
    path, pen = [], "M"
    for x, y in zip(xs.tolist(), ys.tolist()):
        if math.isfinite(x + y):
            path.append(f"{pen}{x:.1f},{y:.1f}")
        pen = "L" if math.isfinite(x + y) else "M"
    return stroke("".join(path), colour, width)


def markers(xs: Array, ys: Array, r: float, look: str, square: bool = False) -> str:
    """Circles or squares, as one path."""
    r = round(r * (0.9 if square else 1), 1)
    shape = f"m{-r},{-r}h{2 * r}v{2 * r}h{-2 * r}z" if square else f"m0,{-r}a{r},{r} 0 1 0 .01,0z"
    spots = [(x, y) for x, y in zip(xs.tolist(), ys.tolist()) if math.isfinite(x + y)]
    return '<path d="{}" {}/>'.format("".join(f"M{x:.1f},{y:.1f}{shape}" for x, y in spots), look)


def colour_of(k: int) -> str:
    return COLOURS[k % len(COLOURS)]


def heat_map(x: float, y: float, size: float, hues: Array, strengths: Array) -> str:
    """A square of pixels, each one of the COLOURS at a strength from 0 (white) to 1."""
    hues = hues % len(COLOURS)
    shades = np.rint(np.nan_to_num(np.clip(strengths, 0, 1)) * (_SHADES - 1))
    pixels = np.pad(hues * _SHADES + shades, ((0, 0), (1, 0))).astype(np.uint8)  # 0: no filter
    full = np.array([list(bytes.fromhex(colour[1:])) for colour in COLOURS[: hues.max() + 1]])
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
    return (
        f'<image x="{x:.1f}" y="{y:.1f}" width="{size:.1f}" height="{size:.1f}" '
        f'href="data:image/png;base64,{base64.b64encode(png).decode()}"/>'
    )


def zero_contour(heights: Array, xs: Array, ys: Array) -> str:
    """The path where a grid's heights cross 0: in each cell, a line between the sides that do."""
    points = np.stack([*np.meshgrid(xs, ys), heights], axis=-1)
    corners = np.stack([points[:-1, :-1], points[:-1, 1:], points[1:, 1:], points[1:, :-1]], axis=2)
    corners = corners[np.isfinite(corners).all(axis=(2, 3))]
    following = np.roll(corners, -1, axis=1)
    crosses = (corners[..., 2] > 0) != (following[..., 2] > 0)  # on two sides of a cell, or four
    a, b = corners[crosses], following[crosses]
    ends = (a + (b - a) * (a[:, 2:] / (a[:, 2:] - b[:, 2:])))[:, :2].reshape(-1, 4)
    return "".join("M{:.1f},{:.1f} {:.1f},{:.1f}".format(*pair) for pair in ends.tolist())


def legend(x: float, y: float, entries: Sequence[tuple[str, str]], room: float) -> str:
    """Rows of (a symbol drawn around the origin, its meaning)."""
    parts, along = [], 0.0
    for symbol, words in entries:
        if along and along + 20 + 8.5 * len(words) > room:
            along, y = 0, y + 22
        parts.append(f'<g transform="translate({x + along + 8:.0f} {y - 5})">{symbol}</g>')
        parts.append(label(x + along + 21, y, words, ""))
        along += 33 + 8.2 * len(words)
    return "".join(parts)
