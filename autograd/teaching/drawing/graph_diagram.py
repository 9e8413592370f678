"""The picture of a computation graph: a box for each node and an arrow for each operand."""

from __future__ import annotations

import contextlib
import math
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from ...engine import Value, topological_sort
from ...value.collector import collector_paused
from ..notation.names import Name
from . import style
from .folding import UNFOLDED, Fold, Folding, foldings
from .formulas import is_class_operand, probabilities, wrapped
from .gradients import is_under_way
from .graph import Graph, describe_paths
from .layout import ARRANGEMENTS, LOOKS, WIDEST, Arrangement, Arrow, Box, Layout, best_layout
from .picture import Picture
from .style import GRADIENT, INK, MUTED, SLOPE, SMALL, VALUE, Pieces, Run, figure, plural, span

_NEVER_FOLDED = 30  # nodes
_MOST_ARROWS, _MOST_PARALLEL = 130, 4
_MOST_UNFOLDED = 2000, 4000  # nodes and edges; Graphviz needs minutes for many more
_TALLEST_FOLDED = 1100  # points
_MOST_NARROW = 8  # boxes; with more, a picture is wide enough for its legend on one line
_LONGEST_FORMULA = 80  # characters
_MOST_NAMED = 4  # results, in a note
_GRADIENT_APART = tuple(way for way in ARRANGEMENTS if way.lines > 1)


@collector_paused()
def draw_graph(
    results: Value | Iterable[Value], highlight: Value | str | None, fold: bool, hide_unnamed: bool
) -> Picture:
    graph = Graph(results)
    start = graph.find(highlight) if isinstance(highlight, str) else highlight
    if not (start is None or isinstance(start, Value)):
        raise TypeError(f"highlight is one Value or its label, not {type(start).__name__}")
    if hide_unnamed:
        graph.hide([node for node in graph.nodes if not node.label and node is not start])
    diagram = GraphDiagram(graph, start, ARRANGEMENTS)
    if not fold:
        refuse_past(graph, *_MOST_UNFOLDED, "draw with fold=False", "Leave fold=True.")
        return diagram.picture()
    keep = set(graph.results if len(graph.results) <= _NEVER_FOLDED else [])
    layouts = []
    for folding in foldings(graph, keep if start is None else keep | {start}):
        with contextlib.suppress(_Tangle):
            layouts.append(diagram.layout(folding, bundle=True))
            width, height = layouts[-1].size()
            short = height <= _TALLEST_FOLDED or not folding.folds
            if len(graph.visible) <= _NEVER_FOLDED or (width <= WIDEST and short):
                return layouts[-1].picture()
    if not layouts:
        raise ValueError("these results are too entangled to fold. Draw fewer, or use fold=False.")
    return min(layouts, key=Layout.size).picture()


class _Tangle(Exception):
    """Too many arrows to follow."""


def refuse_past(graph: Graph, nodes: int, edges: int, action: str, remedy: str) -> None:
    if len(graph.visible) > nodes or graph.count_edges() > edges:
        raise ValueError(
            f"{action} takes at most {nodes:,} nodes and {edges:,} edges, but this graph has "
            f"{len(graph.visible):,} and {graph.count_edges():,}. {remedy}"
        )


class GraphDiagram:
    """By default each gradient has a line of its own, which a player can rewrite."""

    def __init__(
        self,
        graph: Graph,
        start: Value | None = None,
        arrangements: Sequence[Arrangement] = _GRADIENT_APART,
    ) -> None:
        self.graph, self.start, self.arrangements = graph, start, arrangements
        self.lit = {} if start is None else graph.paths_from(start)
        # A backward pass begins by setting its result's gradient to 1.
        seeded = [result for result in graph.results if result.grad == 1]
        self.begun = bool(seeded) and not graph.trouble
        self.source = (seeded or graph.results)[-1]  # whose gradients are shown
        self.ids: dict[Value, str] = {}  # of the nodes that have a box in the latest picture

    # What is shown

    @cached_property
    def true_gradients(self) -> dict[Value, float]:
        """From a fresh pass, since `.grad` may hold other passes, or none."""
        gradients = self.graph.gradients_of(self.source)
        behind = topological_sort(self.source) if len(self.graph.results) > 1 else gradients
        return {node: gradients[node] for node in behind if node.requires_grad}

    @cached_property
    def by_hand(self) -> bool:
        return self.begun and is_under_way(self.graph, self.true_gradients)

    def shown_gradients(self) -> Mapping[Value, float]:
        if self.by_hand:
            return self._grads_so_far
        asked_for = self.lit and len(self.graph.results) == 1 and not self.graph.trouble
        return self.true_gradients if self.begun or asked_for else {}

    @cached_property
    def _grads_so_far(self) -> dict[Value, float]:
        return {node: node.grad for node in self.graph.visible if node.grad != 0}

    def changes(self, node: Value) -> list[str]:
        """Where the node's attributes no longer say what this pass does."""
        lines = []
        if repr(self.graph.value(node)) != repr(node.data):
            lines.append(f".data is now {figure(node.data)}")
        gradient = self.shown_gradients().get(node) if self.begun else None
        if gradient is not None and not math.isnan(gradient):
            lines += [f".grad holds {figure(node.grad)}"] * (figure(node.grad) != figure(gradient))
        return lines

    def notes(self) -> Sequence[str | Pieces]:
        graph = self.graph
        notes: list[str | Pieces] = [] if self.start is None else [*self._paths(self.start)]
        if graph.trouble:
            notes += textwrap.wrap(f"No gradients: {graph.trouble}", 80, max_lines=4)
        elif not self.begun and not self.lit:
            whom = graph.name(self.source) if len(graph.results) == 1 else "a result"
            notes.append(["No gradients yet: call backward() on ", whom, "."])
        if graph.hidden:
            hidden = plural(len(graph.hidden), "unnamed node")
            notes.append(f"{hidden} hidden: an arrow holds the derivative through them.")
        return notes

    def _paths(self, start: Value) -> Iterable[Pieces]:
        graph = self.graph
        if not self.lit:
            whom = graph.name(self.source) if len(graph.results) == 1 else "these results"
            yield [Name(start.label or "The highlighted Value"), " does not affect ", whom, "."]
        for result in [y for y in graph.results if y in self.lit][:_MOST_NAMED]:
            x, y, slope = graph.name(start), graph.name(result), self.shown_gradients().get(start)
            note: Pieces = [f"In bold: {describe_paths(self.lit[result])} from ", x, " to ", y, "."]
            if slope is not None and result is self.source and not self.by_hand:
                note = [*note, " ∂", y, "/∂", x, f" = {figure(slope)}"]
            yield note

    def key(self) -> list[Run]:
        """What each colour of text means."""
        key = [Run(["value"], VALUE, SMALL), Run(["on an arrow: local derivative"], SLOPE, SMALL)]
        if self.shown_gradients():
            meaning: Pieces = ["grad = ∂", self.graph.name(self.source), "/∂node"]
            key.insert(1, Run(self._meaning_of_grad() or meaning, GRADIENT, SMALL))
        return key

    def _meaning_of_grad(self) -> Pieces:
        as_set = self.by_hand and self.shown_gradients() is self._grads_so_far
        return ["grad = what .grad holds so far"] if as_set else []

    def node_rows(self, node: Value, arrangement: Arrangement) -> list[list[Run]]:
        graph, lines = self.graph, arrangement.lines if node.op else 2
        rows = self.heading(node, arrangement)
        rows += [[]] * (lines > 2)
        rows[-1] = [*rows[-1], Run([f" = {figure(graph.value(node))} "], VALUE)]
        if (gradient := self.shown_gradients().get(node)) is not None:
            if lines == 1 and node not in self._beside_a_variable:
                rows[-1].append(Run([f"  grad {figure(gradient)} "], GRADIENT))
            else:
                rows.append([Run([f"grad {figure(gradient)}"], GRADIENT)])
        remarks = [*probabilities(graph, node), *([line] for line in self.changes(node))]
        return rows + [[Run([*remark, " "], MUTED, SMALL)] for remark in remarks]

    @cached_property
    def _beside_a_variable(self) -> set[Value | None]:
        """A variable's box has two lines, so its neighbours gain no height by having one."""
        return {
            operand
            for operands, _ in self.graph.inputs.values()
            if any(p is not None and self._kind(p) == "variable" for p in operands)
            for operand in operands
        }

    def heading(self, node: Value, arrangement: Arrangement) -> list[list[Run]]:
        """The name and the formula. One that spells out hidden nodes may take several lines."""
        name = Run([self.graph.name(node)], INK if node.label else MUTED, bold=bool(node.label))
        if not node.op:
            return [[name]]
        if node not in self.graph.bridged:
            return [[name, Run([" = ", *self.graph.written(node, arrangement.room)])]]
        formula = self.graph.written(node, _LONGEST_FORMULA)
        first, *rest = wrapped(formula, arrangement.room if arrangement.sideways else 40)
        return [[name, Run([" = ", *first])], *([Run(line)] for line in rest)]

    def slope_label(self, slope: float, lit: bool) -> list[Run]:
        clear = "  " if lit else " "  # a line must not swallow a minus sign
        return [Run([f"{clear}{figure(slope)} "], SLOPE, SMALL, bold=lit)]

    # Putting it together

    def picture(self) -> Picture:
        return self.layout().picture()

    def layout(self, folding: Folding = UNFOLDED, bundle: bool = False) -> Layout:
        """With `bundle`, many edges between two boxes make one arrow, and a tangle is refused."""
        graph = self.graph
        folded = {node for fold in folding.folds for node in fold.members}
        singles = [node for node in graph.visible if node not in folded]
        self.ids = {node: f"n{i}" for i, node in enumerate(singles)}
        arrows = self._arrows(folding.folds, bundle)
        if bundle and len(arrows) > _MOST_ARROWS:
            raise _Tangle
        notes = [*self.notes()]
        if folded:
            notes.append(
                f"Folded by {folding.method}: {len(folded):,} of {len(graph.visible):,} nodes "
                f"are in {plural(len(folding.folds), 'block')}."
            )
        footer = self._legend(singles) + style.remarks(notes)
        blocks = [self._fold_runs(fold) for fold in folding.folds]
        names = [graph.name(result).text for result in graph.results[:_MOST_NAMED]]
        listed = ", ".join(names + ["…"] * (len(names) < len(graph.results)))
        description = f"the graph of {listed}, {plural(len(graph.nodes), 'node')}"

        def lay_out(arrangement: Arrangement) -> Layout:
            boxes = [
                Box(name, self._kind(node), self.node_rows(node, arrangement), node in self.lit)
                for node, name in self.ids.items()
            ]
            for i, (fold, runs) in enumerate(zip(folding.folds, blocks)):
                rows = [[run] for run in runs] if arrangement.sideways else [runs[:2], runs[2:]]
                boxes.append(Box(f"f{i}", "folded", rows, any(map(self.lit.get, fold.members))))
            return Layout(boxes, arrows, footer, description, arrangement.sideways)

        return best_layout(lay_out, self.arrangements)

    def _kind(self, node: Value) -> str:
        if node in self.graph.ends:
            return "result"
        return "operation" if node.op else "variable" if node.requires_grad else "constant"

    def _legend(self, nodes: Sequence[Value]) -> list[str]:
        kinds = set(map(self._kind, nodes))
        cells = "".join(
            f'<td fixedsize="true" width="60" height="18" border="1" '
            f'style="{"dashed" if kind == "constant" else "rounded"}" '
            f'color="{look.get("color", style.LINE)}" bgcolor="{look["fillcolor"]}">'
            f"{span(kind, MUTED, SMALL)}</td>"
            for kind, look in LOOKS.items()
            if kind in kinds
        )
        swatches = (
            f'<table border="0" cellspacing="4" cellpadding="0" fixedsize="true" height="26" '
            f'width="{64 * len(kinds) + 4}"><tr>{cells}</tr></table>'
        )
        key = span("   ·   ", MUTED, SMALL).join(span(*run) for run in self.key())
        parts = [part for part in (swatches if kinds else "", key) if part]
        if len(nodes) <= _MOST_NARROW:
            return parts
        side_by_side = '<td width="16"></td>'.join(f"<td>{part}</td>" for part in parts)
        return [
            f'<table border="0" cellspacing="0" cellpadding="0"><tr>{side_by_side}</tr></table>'
        ]

    def _fold_runs(self, fold: Fold) -> list[Run]:
        runs = [Run(fold.title, bold=True), Run(["  ", *fold.detail, "  "], MUTED, SMALL)]
        runs.append(Run([_spread([*map(self.graph.as_used, fold.outputs)])], VALUE))
        shown = self.shown_gradients()
        if gradients := [shown[node] for node in fold.outputs if node in shown]:
            runs.append(Run([f"   grad {_spread(gradients)} "], GRADIENT))
        return runs

    def _arrows(self, folds: Sequence[Fold], bundle: bool) -> list[Arrow]:
        graph, box = self.graph, dict(self.ids)
        for i, fold in enumerate(folds):
            box.update(dict.fromkeys(fold.members, f"f{i}"))
        links, lit = Counter[tuple[str, str]](), set()
        for node, (parents, _) in graph.inputs.items():
            for parent in parents:
                if parent is not None and box[parent] != box[node]:
                    links[box[parent], box[node]] += 1
                    if parent in self.lit:
                        lit.add((box[parent], box[node]))
        arrows, drawn = [], set()
        for node, head in self.ids.items():
            for place, parent, slope in graph.edges_into(node):
                pair = box[parent], head
                if parent in self.ids and (links[pair] <= _MOST_PARALLEL or not bundle):
                    label = self.slope_label(slope, pair in lit)
                    if node not in graph.bridged and is_class_operand(node, place):
                        label = [Run([" class "], MUTED, SMALL)]
                    arrows.append(Arrow(*pair, self.edge_id(node, place), label, pair in lit))
                    drawn.add(pair)
        for pair, count in links.items():
            if pair not in drawn:
                label = [Run([f"  {count:,} edges"], MUTED, SMALL)] * (count > 1)
                arrows.append(Arrow(*pair, "_".join(pair), label, pair in lit))
        return arrows

    def edge_id(self, node: Value, place: int) -> str:
        return f"{self.ids[node]}_{place}"


def _spread(numbers: list[float]) -> str:
    real = [x for x in numbers if x == x]
    ends = dict.fromkeys([figure(min(real)), figure(max(real))] if real else [])
    return " and ".join([" to ".join(ends)] * bool(real) + ["NaN"] * (len(real) < len(numbers)))
