"""`Diagram`: boxes and arrows as plain data, which Graphviz places."""

from __future__ import annotations

import html
import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import graphviz

from .layout_program import run_graphviz
from .style import FONT, LINE, PAPER, TextLine, TextRun, as_markup

SLIDE_WIDTH, SLIDE_HEIGHT = 1280, 720
LEGIBLE = 16 / 12  # pixels for each point, at which 12-point type can be read on a slide
_MARGIN = 4  # points

Look = Mapping[str, str]  # Graphviz's attributes, such as color and shape


class Box(NamedTuple):
    id: str
    rows: Sequence[TextLine]
    look: Look


class Arrow(NamedTuple):
    id: str
    tail: str
    head: str
    label: TextLine
    look: Look


class Placement(NamedTuple):
    """Where Graphviz put each part, by its id. A point is x + yj, in points from the top left."""

    width: float
    height: float
    centres: dict[str, complex]  # of the boxes, and of the arrows' labels
    sizes: dict[str, complex]  # of the boxes
    curves: dict[str, list[complex]]  # an arrow's start, and then three points for each cubic
    tips: dict[str, complex]  # of the arrowheads

    @property
    def slide_scale(self) -> float:
        """Pixels for each point, once the diagram is scaled to fit a slide."""
        return min(SLIDE_WIDTH / self.width, SLIDE_HEIGHT / self.height)


class Diagram(NamedTuple):
    boxes: Sequence[Box]
    arrows: Sequence[Arrow]
    footer: Sequence[TextLine]
    description: str
    layout: Look  # Graphviz's attributes for the whole graph
    aligned: Sequence[str] = ()  # boxes that stand in a line, in this order

    def digraph(self) -> graphviz.Digraph:
        font = {"fontname": FONT, "fontsize": "11"}
        label = (
            _html_table([[TextRun([" "], size=5)], *self.footer], padding=2) if self.footer else ""
        )
        dot = graphviz.Digraph(
            "autograd",
            graph_attr=dict(font, bgcolor=PAPER, pad=f"{_MARGIN / 72}", label=label, **self.layout),
            node_attr=dict(font, color=LINE, fillcolor=PAPER, shape="box", width="0", height="0"),
            edge_attr=dict(font, color=LINE, arrowsize="0.6"),
        )
        for box in self.boxes:
            dot.node(
                box.id, _html_table(box.rows, padding=int(len(box.rows) > 1)), id=box.id, **box.look
            )
        for arrow in self.arrows:
            label = f"<{_markup(arrow.label)}>" if arrow.label else ""
            dot.edge(arrow.tail, arrow.head, label or None, id=arrow.id, **arrow.look)
        if len(self.aligned) > 1:
            dot.graph_attr["ordering"] = "in"
            with dot.subgraph(graph_attr={"rank": "same"}, edge_attr={"style": "invis"}) as line:
                line.edges(pairwise(self.aligned))
        return dot

    def placement(self) -> Placement:
        graph = json.loads(run_graphviz(self.digraph().source, "json0"), strict=False)
        left, bottom, right, top = map(float, graph["bb"].split(","))

        def point(written: str) -> complex:
            x, y = map(float, written.split(",")[-2:])
            return complex(x - left + _MARGIN, top - y + _MARGIN)

        found = Placement(right - left + 2 * _MARGIN, top - bottom + 2 * _MARGIN, {}, {}, {}, {})
        for part in *graph["objects"], *graph.get("edges", []):
            name, places = part.get("id"), part.get("pos", "").split()
            if "width" in part:
                found.centres[name] = point(places[0])
                found.sizes[name] = 72 * complex(float(part["width"]), float(part["height"]))
            elif places:
                if places[0].startswith("e"):  # Graphviz lists the arrowhead's tip first
                    found.tips[name] = point(places.pop(0))
                found.curves[name] = list(map(point, places))
            if "lp" in part:
                found.centres[name] = point(part["lp"])
        return found


def _html_table(rows: Iterable[TextLine], padding: int) -> str:
    """A label in Graphviz's HTML-like markup, with each row centred under the one before."""
    cells = "".join(f"<tr><td>{_markup(row)}</td></tr>" for row in rows)
    return f'<<table border="0" cellspacing="0" cellpadding="{padding}">{cells}</table>>'


def _markup(row: TextLine) -> str:
    fonts = []
    for run in row:
        words = as_markup(run.pieces, _escape)
        words = f"<b>{words}</b>" if run.bold else words
        fonts.append(f'<font color="{run.colour}" point-size="{run.size}">{words}</font>')
    return "".join(fonts)


def _escape(text: str) -> str:
    """Graphviz reads backslashes and ] even in markup."""
    return html.escape(text).replace("\\", "\\\\").replace("]", "&#93;")
