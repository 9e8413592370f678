"""`Film`: frames of SVG with a caption each, as a still, an animation or the pages of a PDF."""

from __future__ import annotations

import itertools
import json
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from . import style, svg
from .diagram import LEGIBLE, SLIDE_HEIGHT, SLIDE_WIDTH
from .style import TextRun

_MARGIN, _LINE_HEIGHT = 16, 26  # of a caption, in pixels of a slide
_LARGEST = 2.6  # pixels for each point

_TYPST_PAGES = """
#set page(width: 1280pt, height: 720pt, margin: 0pt)
#set text(font: ("Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"))
#for frame in json(bytes(sys.inputs.frames)) {
  page(image(bytes(frame), format: "svg", width: 100%, height: 100%))
}
"""

# How one part of the picture looks from frame 0 on, and from each later frame at which it changes.
Keyframes = Mapping[int, Element]


class Panel(NamedTuple):
    """Panels stand side by side, or one under another on a narrow screen."""

    width: float
    height: float
    layers: Sequence[Keyframes]  # later ones cover earlier ones


class Caption(NamedTuple):
    heading: str
    lines: Sequence[TextRun]
    colour: str
    seconds: float
    focus: complex | None = None  # the point to keep in view, if the picture is too large


class Film:
    """`type_size` is that of the panels' small type, in points."""

    def __init__(
        self,
        title: str,
        panels: Sequence[Panel],
        captions: Sequence[Caption],
        type_size: float = style.SMALL,
    ) -> None:
        self.type_size = type_size
        self.title, self.panels, self.captions = style.printable(title), panels, captions
        self.width = sum(panel.width for panel in panels)
        self.height = max(panel.height for panel in panels)
        self._rows = [_wrapped(caption) for caption in captions]
        self.caption_rows = max(map(len, self._rows))
        self._top = self.caption_rows * _LINE_HEIGHT + 10  # where the picture begins
        self._fitting = min(SLIDE_WIDTH / self.width, (SLIDE_HEIGHT - self._top) / self.height)

    def still(self) -> str:
        """The last frame."""
        return self._whole(lambda layer: layer[max(layer)])

    def animation(self) -> str:
        """A looping SVG. It needs no script, so it plays inside an <img>."""
        starts = [0.0, *itertools.accumulate(caption.seconds for caption in self.captions)]

        def timed(layer: Keyframes) -> Element:
            if len(layer) == 1:
                return layer[0]
            looks = []
            for first, stop in itertools.pairwise([*layer, len(self.captions)]):
                timer = svg.element(
                    "animate",
                    attributeName="visibility",
                    values="hidden;visible;hidden",
                    keyTimes=f"0;{starts[first] / starts[-1]:.5f};{starts[stop] / starts[-1]:.5f}",
                    calcMode="discrete",
                    dur=starts[-1],
                    repeatCount="indefinite",
                )
                # A viewer that cannot animate shows the last frame.
                at_rest = "visible" if stop == len(self.captions) else "hidden"
                looks.append(svg.group(layer[first], timer, visibility=at_rest))
            return svg.group(*looks)

        return self._whole(timed)

    def pdf(self) -> bytes:
        """A 16:9 page for each frame."""
        try:
            import typst
        except ImportError:
            raise ImportError(
                'saving a player as a PDF needs Typst: in the clone, run pip install ".[pdf]"'
            ) from None
        frames = json.dumps([self._slide(frame) for frame in range(len(self.captions))])
        return typst.compile(_TYPST_PAGES.encode(), sys_inputs={"frames": frames})

    def _slide(self, frame: int) -> str:
        """A picture that would be too small to read is cropped around the frame's focus."""
        focus = self.captions[frame].focus
        is_cropped = focus is not None and self._fitting < 0.85 * LEGIBLE
        scale = LEGIBLE if is_cropped else min(_LARGEST, self._fitting)

        def look(layer: Keyframes) -> Element:
            return layer[max(first for first in layer if first <= frame)]

        return self._document(look, self._banner(frame), scale, SLIDE_HEIGHT, focus or 0)

    def _whole(self, look: Callable[[Keyframes], Element]) -> str:
        scale = min(_LARGEST, SLIDE_WIDTH / self.width, max(self._fitting, LEGIBLE))
        banner = look({frame: self._banner(frame) for frame in range(len(self.captions))})
        return self._document(look, banner, scale, self._top + scale * self.height, 0)

    def _document(
        self,
        look: Callable[[Keyframes], Element],
        banner: Element,
        scale: float,
        height: float,
        focus: complex,
    ) -> str:
        left = _offset(SLIDE_WIDTH, scale * self.width, scale * focus.real)
        top = self._top + _offset(height - self._top, scale * self.height, scale * focus.imag)
        root = svg.element(
            "svg",
            svg.rect(0, 0, SLIDE_WIDTH, height, fill=style.PAPER),
            xmlns=svg.NAMESPACE,
            width=SLIDE_WIDTH,
            height=height,
            viewBox=f"0 0 {SLIDE_WIDTH} {height:g}",
            font_family=style.FONT,
        )
        for panel in self.panels:
            place = f"translate({left:g} {top:g}) scale({scale:g})"
            root.append(svg.group(*map(look, panel.layers), transform=place))
            left += scale * panel.width
        root.append(banner)
        return svg.serialise(root)

    def _banner(self, frame: int) -> Element:
        """The caption, over a bar that shows how far the film has come."""
        done = SLIDE_WIDTH * (frame + 1) / len(self.captions)
        rows = enumerate(self._rows[frame], start=1)
        return svg.group(
            svg.rect(0, 0, SLIDE_WIDTH, self._top, fill=style.GREY_TINT),
            svg.rect(0, self._top - 3, done, 3, fill=self.captions[frame].colour),
            *(svg.text(_MARGIN, i * _LINE_HEIGHT - 3, [run], "start") for i, run in rows),
        )


def _offset(room: float, size: float, focus: float) -> float:
    """Where a picture starts. It is centred if it fits, and otherwise its focus is."""
    return (room - size) / 2 if size <= room else min(0, max(room - size, room / 2 - focus))


def _wrapped(caption: Caption) -> list[TextRun]:
    """The caption in rows that fit across a slide."""
    rows = [TextRun([caption.heading], style.MUTED, 17)]
    for line in caption.lines:
        rows.append(line._replace(pieces=[]))
        for piece in line.pieces:
            for word in (
                re.findall(r"\s*\S{1,30}|\s+", piece) if isinstance(piece, str) else [piece]
            ):
                longer = [*rows[-1].pieces, word]
                if line.size * _width(longer) > SLIDE_WIDTH - 2 * _MARGIN:
                    rows.append(line._replace(pieces=[word]))
                else:
                    rows[-1] = line._replace(pieces=longer)
    return rows


def _width(pieces: style.Pieces) -> float:
    """Roughly, in font sizes."""
    kinds = map(unicodedata.east_asian_width, style.as_text(pieces))
    return sum(1 if kind in "WF" else 0.55 for kind in kinds)
