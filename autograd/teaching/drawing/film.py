"""`Film`: frames of SVG with a caption each, as a still, an animation or the pages of a PDF."""

from __future__ import annotations

import html
import itertools
import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..notation.names import Name
from . import style
from .style import Pieces

_CAPTION_SIZE = 1 / 52  # of the picture's width

_PAGES = """
#set page(width: 1280pt, height: 720pt, margin: 24pt)
#set text(font: ("Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"))
#for frame in json(bytes(sys.inputs.frames)) {
  page(image(bytes(frame), format: "svg", width: 100%, height: 100%, fit: "contain"))
}
"""


class Part(NamedTuple):
    """A piece of SVG that shows from frame `first` up to, but not in, frame `stop`."""

    markup: str
    first: int
    stop: int


class Panel(NamedTuple):
    """Panels stand side by side, or one under another on a narrow screen."""

    width: float
    height: float
    parts: list[Part]  # later ones cover earlier ones
    transform: str = ""  # of all its parts
    legible: float = 0.85  # pixels for each point; a player scrolls before it shrinks any further


class Caption(NamedTuple):
    lines: Sequence[Pieces]  # a small heading first; the last line is in colour
    colour: str
    seconds: float


def spells(markups: Iterable[str]) -> list[Part]:
    """How one thing looks in each frame, with a look that lasts stored once."""
    parts, first = [], 0
    for markup, run in itertools.groupby(markups):
        stop = first + len(list(run))
        if markup:
            parts.append(Part(markup, first, stop))
        first = stop
    return parts


def text(x: float, y: float, words: str | Pieces, size: float, colour: str, look: str = "") -> str:
    markup = as_html([words] if isinstance(words, str) else words)
    # SVG has no <sub> or <sup>. A span shifts the baseline, and another shifts it back.
    for tag, shift in ("sub", 0.22 * size), ("sup", -0.36 * size):
        markup = markup.replace(
            f"<{tag}>", f'<tspan dy="{shift:.1f}" font-size="{0.75 * size:.1f}">'
        )
        markup = markup.replace(f"</{tag}>", f'</tspan><tspan dy="{-shift:.1f}">\u200a</tspan>')
    place = f'x="{x:.1f}" y="{y:.1f}"'
    return f'<text {place} font-size="{size:.3g}" fill="{colour}" {look}>{markup}</text>'


def as_html(pieces: Pieces) -> str:
    return style.as_markup(pieces, lambda words: html.escape(style.printable(words)))


class Film:
    def __init__(self, title: str, panels: Sequence[Panel], captions: Sequence[Caption]) -> None:
        self.title, self.panels, self.captions = style.printable(title), panels, captions
        self.width = sum(panel.width for panel in panels)
        self.height = max(panel.height for panel in panels)

    def still(self) -> str:
        """The last frame, with no caption."""
        return _svg(self.width, self.height, self._picture(len(self.captions) - 1))

    def animation(self) -> str:
        """A looping SVG. It needs no script, so it plays inside an <img>."""
        starts = [0.0, *itertools.accumulate(caption.seconds for caption in self.captions)]

        def timed(part: Part) -> str:
            if part.stop - part.first == len(self.captions):
                return part.markup
            on, off = starts[part.first] / starts[-1], starts[part.stop] / starts[-1]
            return (
                f'<g visibility="{"visible" if off == 1 else "hidden"}">{part.markup}'
                '<animate attributeName="visibility" values="hidden;visible;hidden" '
                f'keyTimes="0;{on:.5f};{off:.5f}" calcMode="discrete" dur="{starts[-1]:.2f}s" '
                'repeatCount="indefinite"/></g>'
            )

        top, banners = self._banners()
        picture = self._side_by_side("".join(map(timed, panel.parts)) for panel in self.panels)
        return self._under("".join(map(timed, spells(banners))), top, picture)

    def pdf(self) -> bytes:
        """A 16:9 page for each frame."""
        try:
            import typst
        except ImportError:
            raise ImportError("saving frames as a PDF needs Typst: pip install typst") from None
        top, banners = self._banners()
        frames = [self._under(banner, top, self._picture(i)) for i, banner in enumerate(banners)]
        return typst.compile(_PAGES.encode(), sys_inputs={"frames": json.dumps(frames)})

    def _picture(self, frame: int) -> str:
        return self._side_by_side(
            "".join(part.markup for part in panel.parts if part.first <= frame < part.stop)
            for panel in self.panels
        )

    def _side_by_side(self, markups: Iterable[str]) -> str:
        lefts = itertools.accumulate((panel.width for panel in self.panels), initial=0.0)
        return "".join(
            f'<g transform="translate({left:g}) {panel.transform}">{markup}</g>'
            for left, panel, markup in zip(lefts, self.panels, markups)
        )

    @property
    def _full_width(self) -> float:
        """A narrow picture gets margins, to give its caption room."""
        return max(self.width, 1.5 * self.height, 480)

    def _under(self, banner: str, top: float, picture: str) -> str:
        shift = f"translate({(self._full_width - self.width) / 2:g} {top:g})"
        content = f'{banner}<g transform="{shift}">{picture}</g>'
        return _svg(self._full_width, top + self.height, content)

    def _banners(self) -> tuple[float, list[str]]:
        """The height that the longest caption needs, and each one over a bar of progress."""
        width = self._full_width
        size = max(14, width * _CAPTION_SIZE)
        captions = [_wrapped(caption, size, width - 2 * size) for caption in self.captions]
        top = round(size * (1.35 * max(map(len, captions)) + 1))
        banners = []
        for i, (caption, lines) in enumerate(zip(self.captions, captions), start=1):
            banners.append(
                f'<rect width="{width:g}" height="{top - 4}" fill="{style.GREY_TINT}"/>'
                f'<rect y="{top - 7}" width="{width * i / len(captions):.1f}" height="3" '
                f'fill="{caption.colour}"/>'
                + "".join(
                    text(size, 1.35 * size * row, *line, 'xml:space="preserve"')
                    for row, line in enumerate(lines, 1)
                )
            )
        return top, banners


def _wrapped(caption: Caption, size: float, room: float) -> list[tuple[Pieces, float, str]]:
    """Each line's words, size and colour."""
    heading, *rest = caption.lines
    lines = [(heading, 0.8 * size, style.MUTED)]
    for pieces, colour in zip(rest, [style.INK] * (len(rest) - 1) + [caption.colour]):
        rows: list[list[str | Name]] = [[]]
        for piece in pieces:
            for word in [piece] if isinstance(piece, Name) else re.findall(r"\s*\S{0,30}", piece):
                if size * _width([*rows[-1], word]) > room:
                    rows.append([])
                rows[-1].append(word)
        lines += [(row, size, colour) for row in rows]
    return lines


def _width(pieces: Pieces) -> float:
    """Roughly, in font sizes."""
    kinds = map(unicodedata.east_asian_width, style.as_text(pieces))
    return sum(1 if kind in "WF" else 0.5 for kind in kinds)


def _svg(width: float, height: float, content: str) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}pt" height="{height:g}pt" '
        f'viewBox="0 0 {width:g} {height:g}" font-family="{style.FONT}">'
        f'<rect width="{width:g}" height="{height:g}" fill="{style.PAPER}"/>{content}</svg>'
    )
