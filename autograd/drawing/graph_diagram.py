"""The picture of a computation graph: a box for each node and an arrow for each operand."""

from __future__ import annotations

import math
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence

from ..engine import Value
from . import style
from .folding import MOST_BOXES, Fold, Folding, foldings
from .graph import Graph, describe_paths
from .picture import Picture, size_of
from .style import GRADIENT, INK, MUTED, SLOPE, VALUE, figure, plural, span, table

_NEVER_FOLDED = 30  # nodes
_MOST_ARROWS, _MOST_PARALLEL = 130, 4
_MOST_UNFOLDED = 2000, 4000  # nodes and edges; Graphviz needs minutes for many more
_COMFORTABLE, _LEGIBLE = 660, 900  # widths in points, before a notebook cell shrinks them

_LOOKS = {
    "variable": {"style": "rounded,filled", "fillcolor": style.BLUE_TINT, "color": VALUE},
    "constant": {"style": "dashed,filled", "fillcolor": style.GREY_TINT},
    "operation": {"style": "rounded,filled", "fillcolor": style.PAPER},
    "result": {"style": "rounded,filled", "fillcolor": style.YELLOW_TINT, "penwidth": "2"},
    "folded": {"style": "filled", "fillcolor": style.GREEN_TINT, "shape": "box3d"},
}


def draw_graph(result: Value, highlight: Value | str | None, fold: bool) -> Picture:
    graph = Graph(result)
    start = None if highlight is None else _find(graph, highlight)
    diagram = GraphDiagram(graph, start)
    if not fold:
        refuse_past(graph, *_MOST_UNFOLDED, "draw with fold=False", "Leave fold=True.")
        return diagram.picture(bundle=False)
    if len(graph.nodes) <= _NEVER_FOLDED and diagram.count_arrows([]) <= _MOST_ARROWS:
        return diagram.picture()
    fitting = []
    if len(graph.nodes) <= MOST_BOXES and diagram.count_arrows([]) <= _MOST_ARROWS:
        fitting.append(diagram.picture())
    candidates = foldings(graph, {result} if start is None else {result, start})
    while not fitting or _width(fitting[-1]) > _LEGIBLE:
        if (folding := next(candidates, None)) is None:
            return min(fitting or [diagram.picture()], key=_width)
        if diagram.count_arrows(folding.folds) <= _MOST_ARROWS:
            fitting.append(diagram.picture(folding))
    return fitting[-1]


def refuse_past(graph: Graph, nodes: int, edges: int, action: str, remedy: str) -> None:
    if len(graph.nodes) > nodes or graph.count_edges() > edges:
        raise ValueError(
            f"{action} takes at most {nodes:,} nodes and {edges:,} edges, but this graph has "
            f"{len(graph.nodes):,} and {graph.count_edges():,}. {remedy}"
        )


def _width(picture: Picture) -> float:
    return size_of(picture.svg)[0]


def _find(graph: Graph, wanted: Value | str) -> Value:
    if isinstance(wanted, Value):
        return wanted
    if not isinstance(wanted, str):
        raise TypeError(f"highlight is one Value or its label, not {type(wanted).__name__}")
    for node, name in graph.names.items():
        if name == wanted:
            return node
    count = sum(node.label == wanted for node in graph.nodes)
    raise ValueError(f"cannot highlight {wanted!r}: {count or 'no'} nodes have that label")


class GraphDiagram:
    def __init__(self, graph: Graph, start: Value | None = None) -> None:
        self.graph, self.start = graph, start
        self.lit = {} if start is None else graph.paths_from(start)
        # A backward pass from the result leaves its own gradient at 1.
        self.differentiated = graph.result._grad == 1 and not graph.trouble
        self.ids = {node: f"n{i}" for i, node in enumerate(graph.nodes)}

    def shown_gradients(self) -> Mapping[Value, float]:
        wanted = self.differentiated or (self.lit and not self.graph.trouble)
        return self.graph.gradients if wanted else {}

    def changes(self, node: Value) -> list[str]:
        """Where the node's attributes no longer say what this pass does."""
        lines = []
        if repr(self.graph.value(node)) != repr(node.data):
            lines.append(f".data is now {figure(node.data)}")
        gradient = self.graph.gradients.get(node) if self.differentiated else None
        if gradient is not None and node.grad != gradient and not math.isnan(gradient):
            lines.append(f".grad holds {figure(node.grad)}")
        return lines

    def notes(self) -> list[str]:
        graph, name = self.graph, self.graph.names[self.graph.result]
        notes = []
        if self.start is not None and not self.lit:
            notes.append(f"{self.start.label or 'The highlighted Value'} does not affect {name}.")
        elif self.start is not None:
            start = graph.names[self.start]
            notes.append(
                f"In bold: {describe_paths(self.lit[graph.result])} from {start} to {name}."
            )
            if (gradient := self.shown_gradients().get(self.start)) is not None:
                notes[-1] += f" ∂{name}/∂{start} = {figure(gradient)}"
        if graph.trouble:
            notes += textwrap.wrap(f"No gradients: {graph.trouble}", 80)
        elif not self.differentiated and not self.lit:
            notes.append(f"No gradients yet: call backward() on {name}.")
        return notes

    def count_arrows(self, folds: Sequence[Fold]) -> int:
        return sum(n if n <= _MOST_PARALLEL else 1 for n in self._links(folds)[0].values())

    def picture(self, folding: Folding | None = None, bundle: bool = True) -> Picture:
        """Left to right if that fits a notebook cell, else whichever way is narrower."""
        graph, folds = self.graph, folding.folds if folding else []
        folded = {node for fold in folds for node in fold.members}
        singles = [node for node in graph.nodes if node not in folded]
        notes = self.notes()
        if folding:
            notes.append(
                f"Folded by {folding.method}: {len(folded):,} of {len(graph.nodes):,} nodes are "
                f"inside the {'stacked box' if len(folds) == 1 else f'{len(folds)} stacked boxes'}."
            )
        kinds = {self._kind(node) for node in singles}
        dot = style.new_digraph(self._legend(kinds) + style.remarks(notes), rankdir="LR")
        dot.graph_attr.update(nodesep="0.14", ranksep="0.22")
        dot.node_attr.update(shape="box", margin="0.07,0.03")
        boxes = [(self.ids[n], self._kind(n), self._node_rows(n), [n]) for n in singles]
        boxes += [(f"f{i}", "folded", self._fold_rows(f), f.members) for i, f in enumerate(folds)]
        for name, kind, rows, members in boxes:
            look = {**_LOOKS[kind], "class": kind}
            if any(node in self.lit for node in members):
                look.update(color=GRADIENT, penwidth="2.2")
            elif self.lit:
                look.update(color=style.FAINT)
            dot.node(name, f"<{table(rows)}>", id=name, **look)
        for tail, head, name, label, lit in self._arrows(singles, folds, bundle):
            look = {"color": GRADIENT, "penwidth": "2.4"} if lit else {}
            look = look or ({"color": style.FAINT} if self.lit else {})
            dot.edge(tail, head, f"<{label}>" if label else None, id=name, **look)
        description = (
            f"the graph of {graph.names[graph.result]}, {plural(len(graph.nodes), 'node')}"
        )
        across, down = Picture(dot, description), Picture(dot.copy(), description)
        down.dot.graph_attr.update(rankdir="TB", ranksep="0.16")
        return across if _width(across) <= _COMFORTABLE else min(across, down, key=_width)

    def _kind(self, node: Value) -> str:
        if node is self.graph.result:
            return "result"
        return "operation" if node.op else "variable" if node.requires_grad else "constant"

    def _legend(self, kinds: set[str]) -> list[str]:
        swatches = "".join(
            f'<td border="1" style="{"dashed" if kind == "constant" else "rounded"}" '
            f'color="{look.get("color", style.LINE)}" bgcolor="{look["fillcolor"]}">'
            f"{span(f' {kind} ', MUTED, 9)}</td>"
            for kind, look in _LOOKS.items()
            if kind in kinds
        )
        key = [span("value", VALUE, 10), span("on an arrow: local derivative", SLOPE, 10)]
        if self.shown_gradients():
            name = self.graph.names[self.graph.result]
            key.insert(1, span(f"grad = ∂{name}/∂node", GRADIENT, 10))
        return [
            f'<table border="0" cellspacing="4" cellpadding="2"><tr>{swatches}</tr></table>',
            span("   ·   ", MUTED, 10).join(key),
        ]

    def _node_rows(self, node: Value) -> list[str]:
        graph = self.graph
        heading = span(graph.names[node], INK if node.label else MUTED, bold=bool(node.label))
        if node.op:
            heading += span(f" = {graph.formula(node, room=26)}")
        rows = [heading + span(f" = {figure(graph.value(node))}", VALUE)]
        if (gradient := self.shown_gradients().get(node)) is not None:
            rows.append(span(f"grad {figure(gradient)}", GRADIENT))
        return rows + style.remarks(self.changes(node))

    def _fold_rows(self, fold: Fold) -> list[str]:
        rows = [span(fold.title, bold=True), span(fold.detail, MUTED, 10)]
        rows.append(span(_spread([self.graph.value(node) for node in fold.outputs]), VALUE))
        shown = self.shown_gradients()
        if gradients := [shown[node] for node in fold.outputs if node in shown]:
            rows.append(span(f"grad {_spread(gradients)}", GRADIENT))
        return rows

    def _links(
        self, folds: Sequence[Fold]
    ) -> tuple[Counter[tuple[str, str]], set[tuple[str, str]]]:
        """How many edges join each pair of boxes, and which pairs a highlighted path joins."""
        box = dict(self.ids)
        for i, fold in enumerate(folds):
            box.update(dict.fromkeys(fold.members, f"f{i}"))
        inputs = [(parents, box[node]) for node, (parents, _) in self.graph.inputs.items()]
        links = Counter(
            (tail, head)
            for parents, head in inputs
            for tail in map(box.get, parents)
            if tail and tail != head
        )
        lit = (
            {(box[p], head) for ps, head in inputs for p in ps if p in self.lit} if self.lit else ()
        )
        return links, set(lit)

    def _arrows(
        self, singles: list[Value], folds: Sequence[Fold], bundle: bool
    ) -> list[tuple[str, str, str, str, bool]]:
        """Tail, head, id, label and whether highlighted. Many edges make one counted arrow."""
        links, lit = self._links(folds)
        arrows, drawn = [], set()
        for node in singles:
            for place, parent, slope in self.graph.edges_into(node):
                pair = self.ids[parent], self.ids[node]
                if pair in links and (links[pair] <= _MOST_PARALLEL or not bundle):
                    label = span(f" {figure(slope)} ", SLOPE, 10, bold=pair in lit)
                    arrows.append((*pair, self.edge_id(node, place), label, pair in lit))
                    drawn.add(pair)
        for pair, count in links.items():
            if pair not in drawn:
                label = span(f" {count:,} edges ", MUTED, 10) if count > 1 else ""
                arrows.append((*pair, "_".join(pair), label, pair in lit))
        return arrows

    def edge_id(self, node: Value, place: int) -> str:
        return f"{self.ids[node]}_{place}"


def _spread(numbers: list[float]) -> str:
    real = [x for x in numbers if x == x]
    ends = dict.fromkeys([figure(min(real)), figure(max(real))] if real else [])
    return " and ".join([" to ".join(ends)] * bool(real) + ["NaN"] * (len(real) < len(numbers)))
