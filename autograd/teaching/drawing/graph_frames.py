"""What each step of the two passes changes in a graph's diagram."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...engine import Value
from ..render.diagram import Arrow, Box, Diagram
from ..render.graph_diagram import GraphDiagram
from ..render.graph_view import GraphView
from ..render.style import GRADIENT, LINE, SMALL, VALUE, TextRun, figure
from .scene import Frame
from .steps import PassStep

_FADED = {"opacity": "0.3"}


class GraphFrames:
    def __init__(self, graph: GraphView, steps: Sequence[PassStep]) -> None:
        self.graph, self.steps = graph, steps
        # Each box is given room for the longest gradient that it will hold.
        by_length = sorted(steps, key=lambda step: len(figure(step.gradient)))
        longest = {s.receiver: s.gradient for s in by_length if s.receiver is not None}
        self.parts = GraphDiagram(graph, longest)
        self.diagram: Diagram = self.parts.diagram()
        self.boxes = dict(zip(self.parts.ids, self.diagram.boxes))
        self.arrows = {arrow.id: arrow for arrow in self.diagram.arrows}

    def __iter__(self) -> Iterator[Frame]:
        ids = self.parts.ids
        for step in self.steps:
            node, receiver = step.node, step.receiver
            if step.phase == "start":
                boxes = [self._box(node, is_computed=not node.op) for node in ids]
                faded = [a._replace(label=[], look=_FADED) for a in self.diagram.arrows]
                yield Frame([*boxes, *faded])
            elif node is None and receiver is not None:  # the result's gradient is set to 1
                zeros = [self._box(other, 0.0) for other in ids if other is not receiver]
                yield Frame([*zeros, self._box(receiver, 1.0, GRADIENT)], [ids[receiver]])
            elif node is None:
                yield Frame()
            elif receiver is None:
                arrows = [self._arrow(node, place)._replace(label=[]) for place, *_ in node.edges()]
                yield Frame([self._box(node), *arrows], [ids[node]], [a.id for a in arrows])
            elif step.place is not None:
                arrow, box = (
                    self._arrow(node, step.place),
                    self._box(receiver, step.gradient, GRADIENT),
                )
                yield Frame([box, arrow], [ids[receiver], ids[node]], [arrow.id])

    def _arrow(self, node: Value, place: int) -> Arrow:
        return self.arrows[self.parts.arrow_id(node, place)]

    def _box(
        self,
        node: Value,
        gradient: float | None = None,
        colour: str = LINE,
        is_computed: bool = True,
    ) -> Box:
        """A node's box with this gradient or none. Until it is computed, it has no numbers."""
        box, rows = self.boxes[node], list[list[TextRun]]()
        for row in box.rows:
            rows.append([])
            for run in row:
                if run.colour == GRADIENT:
                    if gradient is not None:
                        words = f"grad {figure(gradient)}"
                        rows[-1].append(run._replace(pieces=[words], colour=colour))
                elif is_computed or (run.colour != VALUE and run.size > SMALL):
                    rows[-1].append(run)
        return Box(box.id, rows, box.look if is_computed else {**box.look, **_FADED})
