"""The diagram of a computation graph: a box for each node and an arrow for each operand."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...engine import Value
from . import style
from .diagram import LEGIBLE, Arrow, Box, Diagram
from .formulas import is_class_operand, probabilities, wrapped
from .graph import Graph
from .style import GRADIENT, INK, MUTED, SLOPE, SMALL, VALUE, Row, Run, figure, note

_COMFORTABLE, WIDEST = 800, 960  # points; a notebook cell shrinks what is wider than 600
_LARGE, _AMPLE = 20 / 12, 24 / 12  # scales at which 12-point type is 20 and 24 pixels high
_MOST_TRIED = 100  # boxes; with more, one layout takes long enough
_MOST_PARALLEL = 4  # arrows between two boxes
_LONGEST_FORMULA = 80  # characters

_LOOKS = {
    "variable": {"fillcolor": style.BLUE_TINT, "color": VALUE},
    "constant": {"fillcolor": style.GREY_TINT, "style": "dashed,filled"},
    "operation": {},
    "result": {"fillcolor": style.YELLOW_TINT, "penwidth": "2", "margin": "0.06,0.03"},
    "folded": {
        "fillcolor": style.GREEN_TINT,
        "style": "filled",
        "shape": "box3d",
        "margin": "0.14,0.08",
    },
}


class Arrangement(NamedTuple):
    horizontal: bool  # left to right, or else top to bottom
    lines: int  # that an operation's formula, value and gradient are spread over
    room: int = 26  # characters for a formula


ARRANGEMENTS = (
    Arrangement(horizontal=True, lines=2),
    Arrangement(horizontal=True, lines=3),
    Arrangement(horizontal=True, lines=3, room=14),
    Arrangement(horizontal=False, lines=2),
    Arrangement(horizontal=False, lines=1),
)


class Block(NamedTuple):
    """One box that stands for many nodes."""

    members: Sequence[Value]
    runs: Sequence[Run]  # a title, a detail, the values and perhaps the gradients


def refuse_past(graph: Graph, nodes: int, edges: int, action: str, remedy: str) -> None:
    """Raise ValueError if the graph has more nodes or edges than these."""
    if len(graph.visible) > nodes or graph.count_edges() > edges:
        raise ValueError(
            f"{action} takes at most {nodes:,} nodes and {edges:,} edges, but this graph has "
            f"{len(graph.visible):,} and {graph.count_edges():,}. {remedy}"
        )


@dataclass
class GraphDiagram:
    """It reads no `.grad`, and shows only the `gradients` that it is given.

    Values are in the colour VALUE, gradients in GRADIENT, and local derivatives in SLOPE.
    """

    graph: Graph
    gradients: Mapping[Value, float]
    blank: bool = False  # leave out every computed number, for a student to find
    highlighted: Collection[Value] = ()
    remarks: Callable[[Value], Iterable[str]] = lambda node: ()  # further lines in a box
    blocks: Sequence[Block] = ()
    bundle: bool = False  # many edges between two boxes make one arrow

    def __post_init__(self) -> None:
        folded = {node: f"f{i}" for i, block in enumerate(self.blocks) for node in block.members}
        singles = [node for node in self.graph.visible if node not in folded]
        self.ids = {node: f"n{i}" for i, node in enumerate(singles)}
        self.arrows = self._arrows(self.ids | folded)

    def arrow_id(self, node: Value, place: int) -> str:
        return f"{self.ids[node]}_{place}"

    def diagram(self, footer: Sequence[Row] = ()) -> Diagram:
        """Horizontal if the type is then 16 px or more on a slide, or else with the largest."""
        merits = []
        for arrangement in ARRANGEMENTS:
            diagram = self._arranged(arrangement, footer)
            if len(diagram.boxes) > _MOST_TRIED:
                return _with_layout(diagram, ranksep="0.3")
            placed = diagram.placement()
            scale = placed.slide_scale
            if arrangement.horizontal and scale >= _LARGE:
                return _spread_out(diagram)
            is_preferred = arrangement.horizontal and scale >= LEGIBLE
            merits.append(((-max(placed.width, WIDEST), is_preferred, scale), diagram))
        return _spread_out(max(merits, key=lambda pair: pair[0])[1])

    def _arranged(self, arrangement: Arrangement, footer: Sequence[Row]) -> Diagram:
        graph, arrows = self.graph, self.arrows
        boxes = [
            self._box(name, self._kind(node), self._rows(node, arrangement), [node])
            for node, name in self.ids.items()
        ]
        for i, (members, runs) in enumerate(self.blocks):
            rows = [[run] for run in runs] if arrangement.horizontal else [runs[:2], runs[2:]]
            boxes.append(self._box(f"f{i}", "folded", rows, members))
        layout = {"rankdir": "LR", "ranksep": "0.02", "nodesep": "0.1"}
        if not arrangement.horizontal:
            layout |= {"rankdir": "TB", "ordering": "out"}  # older nodes left
            arriving = Counter(arrow.head for arrow in arrows)
            arrows = [  # where many arrows meet, their labels need more room
                a._replace(look={**a.look, "minlen": "2"}) if arriving[a.head] > 3 else a
                for a in arrows
            ]
        ends = [name for node, name in self.ids.items() if not graph.users[node]]
        names = [graph.name(result).text for result in graph.results]
        listed = ", ".join(names if len(names) <= 4 else [*names[:4], "…"])
        description = f"the graph of {listed}, {style.plural(len(graph.nodes), 'node')}"
        return Diagram(boxes, arrows, footer, description, layout, ends)

    def _kind(self, node: Value) -> str:
        if node in self.graph.ends:
            return "result"
        return "operation" if node.op else "variable" if node.requires_grad else "constant"

    def _box(self, name: str, kind: str, rows: Sequence[Row], nodes: Sequence[Value]) -> Box:
        look = {"class": kind, "style": "rounded,filled", "margin": "0.055,0.02", **_LOOKS[kind]}
        return Box(name, rows, look | self._emphasis(any(n in self.highlighted for n in nodes)))

    def _emphasis(self, is_highlighted: bool) -> dict[str, str]:
        if is_highlighted:
            return {"color": GRADIENT, "penwidth": "2.2"}
        return {"color": style.FAINT} if self.highlighted else {}

    def _rows(self, node: Value, arrangement: Arrangement) -> Sequence[Row]:
        graph = self.graph
        rows = [[Run([graph.name(node)], INK if node.label else MUTED, bold=bool(node.label))]]
        if node.op:
            first, *rest = self._formula(node, arrangement)
            rows = [[*rows[0], Run([" = ", *first])], *([Run(line)] for line in rest)]
            if self.blank:
                return rows
            if arrangement.lines == 3:
                rows.append([])
        rows[-1].append(Run([f" = {figure(graph.value(node))}"], VALUE))
        if node in self.gradients:
            gradient = Run([f"grad {figure(self.gradients[node])}"], GRADIENT)
            # A variable's box has two lines, so those beside it gain no height by having one.
            peers = (peer for user in graph.users[node][:1] for peer in user.parents)
            if arrangement.lines == 1 and node.op and "variable" not in map(self._kind, peers):
                rows[-1] += Run(["  "]), gradient
            else:
                rows.append([gradient])
        remarks = [*probabilities(graph, node), *([line] for line in self.remarks(node))]
        return rows + [[note(*remark, " ")] for remark in remarks]

    def _formula(self, node: Value, arrangement: Arrangement) -> Sequence[style.Pieces]:
        """One that spells out hidden nodes may take several lines."""
        if node not in self.graph.bridged:
            return [self.graph.written(node, arrangement.room)]
        room = arrangement.room if arrangement.horizontal else 40
        return wrapped(self.graph.written(node, _LONGEST_FORMULA), room)

    def _arrows(self, box: Mapping[Value, str]) -> list[Arrow]:
        edges = [
            (parent, node)
            for node, (parents, _) in self.graph.inputs.items()
            for parent in parents
            if parent is not None and box[parent] != box[node]
        ]
        counts = Counter((box[parent], box[node]) for parent, node in edges)
        bold = {(box[parent], box[node]) for parent, node in edges if parent in self.highlighted}
        arrows = []
        for node, head in self.ids.items():
            for place, parent, slope in self.graph.edges_into(node):
                ends = box[parent], head
                if parent in self.ids and (counts[ends] <= _MOST_PARALLEL or not self.bundle):
                    # The space keeps the arrow's line off a minus sign.
                    label = Run([f" {figure(slope)}"], SLOPE, SMALL, bold=ends in bold)
                    if node not in self.graph.bridged and is_class_operand(node, place):
                        label = note(" class ")
                    name, look = self.arrow_id(node, place), self._emphasis(ends in bold)
                    arrows.append(Arrow(name, *ends, [] if self.blank else [label], look))
        drawn = {(arrow.tail, arrow.head) for arrow in arrows}
        for ends, count in counts.items():
            if ends not in drawn:
                total = [note(f"  {count:,} edges")] if count > 1 else []
                arrows.append(Arrow("_".join(ends), *ends, total, self._emphasis(ends in bold)))
        return arrows


def _with_layout(diagram: Diagram, **changes: str) -> Diagram:
    return diagram._replace(layout={**diagram.layout, **changes})


def _spread_out(diagram: Diagram) -> Diagram:
    """Widen the gaps as far as that costs the type no size, on a slide or in a notebook."""
    placed = diagram.placement()
    widest, least = max(placed.width, _COMFORTABLE), 0.99 * min(placed.slide_scale, _AMPLE)
    sideways = "ranksep" if diagram.layout["rankdir"] == "LR" else "nodesep"
    for name, gaps in (
        ("ranksep", "0.4 0.25 0.1"),
        ("nodesep", "0.35 0.2"),
        (sideways, "1.2 0.9 0.6"),
    ):
        for gap in gaps.split():  # in inches
            wider = _with_layout(diagram, **{name: gap})
            placed = wider.placement()
            if placed.width <= widest and placed.slide_scale >= least:
                diagram = wider
                break
    return diagram
