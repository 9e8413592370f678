"""A diagram whose parts change from step to step, with each step's work marked on it."""

from __future__ import annotations

import cmath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from ..render import svg
from ..render.diagram import Arrow, Box, Diagram
from ..render.film import Caption, Film, Panel
from ..render.player import CAPTION_SIZE
from ..render.style import GRADIENT, INK, LINE, PAPER, UPDATE, VALUE, TextLine, TextRun
from .steps import PassStep

_COLOURS = {"forward": VALUE, "backward": GRADIENT, "update": UPDATE}
_SECONDS = {"start": 2.0, "forward": 1.2, "backward": 1.8, "update": 1.8, "end": 5.0}
_ROW_HEIGHT = 15  # points


class Frame(NamedTuple):
    """What one step does to the diagram. The first frame's `changes` are how it starts."""

    changes: Sequence[Box | Arrow] = ()  # parts to draw anew, from this step on
    boxes: Sequence[str] = ()  # to outline, with the one that changes first
    arrows: Sequence[str] = ()  # to draw in bold
    flows: bool = True  # whether a number travels along those arrows


class Scene:
    """Graphviz places the diagram once, with room for its longest text. Each part is drawn here."""

    def __init__(self, diagram: Diagram) -> None:
        self.diagram, self.placed = diagram, diagram.placement()
        self.boxes = {box.id: box for box in diagram.boxes}

    def film(
        self, title: str, steps: Sequence[PassStep], frames: Sequence[Frame], slowness: float = 1
    ) -> Film:
        layers = defaultdict[str, dict[int, Element]](dict)
        bold_arrows, outlines, captions = {}, {}, []
        # A step that marks no box keeps the view where the work was, or will begin.
        focus = next((frame.boxes[0] for frame in frames if frame.boxes), self.diagram.boxes[0].id)
        for i, (step, frame) in enumerate(zip(steps, frames)):
            for part in frame.changes:
                layers[part.id][i] = self._box(part) if isinstance(part, Box) else self._arrow(part)
            colour = _COLOURS.get(step.phase, INK)
            bold_arrows[i] = svg.group(*self._bold_arrows(frame, step, colour), class_="flow")
            outlines[i] = svg.group(*self._outlines(frame), stroke=colour, fill=colour)
            focus = frame.boxes[0] if frame.boxes else focus
            lines = (
                TextRun(step.in_names, INK, CAPTION_SIZE),
                TextRun(step.in_numbers, colour, CAPTION_SIZE),
            )
            heading = f"Step {i + 1} of {len(steps)} · {step.heading}"
            seconds = slowness * _SECONDS[step.phase]
            captions.append(Caption(heading, lines, colour, seconds, self.placed.centres[focus]))
        stack = [
            *(layers[arrow.id] for arrow in self.diagram.arrows),
            bold_arrows,
            *(layers[box.id] for box in self.diagram.boxes),
            outlines,
            {0: self._rows("footer", self.diagram.footer, top_gap=6)},
        ]
        return Film(title, [Panel(self.placed.width, self.placed.height, stack)], captions)

    def _rows(self, name: str, rows: Sequence[TextLine], top_gap: float = 0) -> Element:
        centre = self.placed.centres.get(name, 0)
        top = centre.imag + top_gap + 4 - _ROW_HEIGHT * (len(rows) - 1) / 2
        lines = (svg.text(centre.real, top + i * _ROW_HEIGHT, row) for i, row in enumerate(rows))
        return svg.group(*lines)

    def _shape(self, box: Box, **look: str | float) -> Element:
        size = self.placed.sizes[box.id]
        corner = self.placed.centres[box.id] - size / 2
        # A rectangle whose corners are as round as can be is an ellipse.
        radius = size / 2 if box.look.get("shape") == "ellipse" else 7 + 7j
        look |= {"rx": radius.real, "ry": radius.imag}
        return svg.rect(corner.real, corner.imag, size.real, size.imag, **look)

    def _box(self, box: Box) -> Element:
        fill = box.look.get("fillcolor", PAPER) if "style" in box.look else "none"
        return svg.group(
            self._shape(box, fill=fill, **_pen(box)),
            self._rows(box.id, box.rows),
            opacity=box.look.get("opacity", 1),
        )

    def _arrow(self, arrow: Arrow) -> Element:
        parts = [svg.element("path", d=self._path(arrow.id), fill="none", **_pen(arrow))]
        if arrow.id in self.placed.tips:
            tip, behind = self.placed.tips[arrow.id], self.placed.curves[arrow.id][-1]
            parts.append(_arrowhead(tip, behind, 7, LINE))
        label = self._rows(arrow.id, [arrow.label] if arrow.label else [])
        return svg.group(*parts, label, opacity=arrow.look.get("opacity", 1))

    def _path(self, name: str) -> str:
        start, *rest = map(_written, self.placed.curves[name])
        return f"M{start}C{' '.join(rest)}"

    def _bold_arrows(self, frame: Frame, step: PassStep, colour: str) -> Iterator[Element]:
        """Each has an arrowhead at the end that its number travels to."""
        for name in frame.arrows:
            yield svg.stroke(self._path(name), colour, 11, opacity=0.2)
            if frame.flows:
                curve = self.placed.curves[name]
                tip, *rest = [self.placed.tips.get(name, curve[-1]), *curve[::-1]]
                if step.phase == "backward":
                    tip, *rest = curve
                behind = next((point for point in rest if abs(point - tip) > 1), rest[-1])
                yield svg.stroke(self._path(name), colour, 2.6)
                yield _arrowhead(tip, behind, 12, colour)

    def _outlines(self, frame: Frame) -> Iterator[Element]:
        for i, name in enumerate(frame.boxes):
            if i == 0:
                yield self._shape(
                    self.boxes[name], class_="active", fill_opacity=0.1, stroke_width=3
                )
            else:
                yield self._shape(self.boxes[name], fill="none", stroke_width=1.6)


def _pen(part: Box | Arrow) -> dict[str, str]:
    """SVG's attributes for the line that Graphviz's attributes describe."""
    style = part.look.get("style", "")
    return {
        "stroke": part.look.get("color", LINE),
        "stroke-width": part.look.get("penwidth", "1"),
        "stroke-dasharray": "5,2" if "dashed" in style else "1,5" if "dotted" in style else "none",
    }


def _arrowhead(tip: complex, behind: complex, length: float, colour: str) -> Element:
    back = cmath.rect(length, cmath.phase(behind - tip))
    corners = tip, tip + back * (1 + 0.45j), tip + back * (1 - 0.45j)
    return svg.element("polygon", points=" ".join(map(_written, corners)), fill=colour)


def _written(point: complex) -> str:
    return f"{point.real:.1f},{point.imag:.1f}"
