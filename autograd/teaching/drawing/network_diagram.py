"""The textbook's picture of a network: a circle for each unit and a line for each weight."""

from __future__ import annotations

import itertools
import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum

from ... import nn
from ...engine import Value
from ..notation.names import Name
from ..render import style
from ..render.diagram import Arrow, Box, Diagram
from ..render.style import (
    GRADIENT,
    INK,
    LINE,
    MUTED,
    SMALL,
    UPDATE,
    VALUE,
    TextLine,
    TextRun,
    figure,
    note,
    plural,
)
from .network_layout import NetworkLayout, Position
from .network_pass import NetworkPass, activation_of, neurons_by_layer

_MOST_NAMED, _MOST_WITH_GRADIENTS, _MOST_NUMBERED = 6, 8, 20  # weights between two columns
_TAG = {"style": "rounded,filled", "margin": "0.07,0.02", "penwidth": "0.7"}  # text over lines
_NO_BORDER = {"shape": "plain", "penwidth": "0"}


class DiagramStage(IntEnum):
    """How much is known. A player shows each part of the diagram at each stage in turn."""

    START = 0
    FORWARD = 1
    BACKWARD = 2
    UPDATED = 3


class NetworkDiagram:
    """Without `run` it shows the weights alone. `updated` holds them after a step of training."""

    def __init__(
        self,
        model: nn.Module,
        run: NetworkPass | None,
        updated: Mapping[Value, float] | None = None,
    ) -> None:
        self.model, self.run, self.updated = model, run, updated or {}
        self.layers, self.gradients = neurons_by_layer(model), run.gradients if run else {}
        self.delta_sign = run.graph.delta_sign if run and run.graph else 1
        self.sizes = [len(self.layers[1][0].w), *map(len, self.layers[1:])]
        has_long_names = any(len(Name(layer[-1].labels[0]).text) > 3 for layer in self.layers[1:])
        diameter = (106 if run else 46) + (14 if has_long_names else 0)
        # A bias's gradient repeats δ, so a still picture of a tall network leaves it out.
        self.shows_bias_gradients = bool(self.gradients) and (
            bool(updated) or max(self.sizes[1:]) <= 3
        )
        under = 38 if self.shows_bias_gradients else 22
        self.layout = layout = NetworkLayout(self.sizes, diameter, under, 6 if run else 9)
        self.units = [unit for c in layout.columns if c is not None for unit in layout.units(c)]
        # For each pair of neighbouring columns, the two ends of each weight that is shown.
        gaps = [
            [(tail, head) for head in layout.units(right) for tail in layout.units(left)]
            for left, right in itertools.pairwise(layout.columns)
            if left is not None and right is not None
        ]
        self.weights = {
            (tail, head): self.layers[head.column][head.row].w[tail.row]
            for tail, head in itertools.chain(*gaps)
        }
        numbers = [x for w in self.weights.values() for x in (w.data, self.updated.get(w, 0))]
        self.heaviest = max(filter(math.isfinite, map(abs, numbers)))
        self.busiest, room = max(map(len, gaps)), layout.step_x - layout.width
        self.shows_names = self.busiest <= _MOST_NAMED and room >= 120
        self.shows_gradients = bool(self.gradients) and self.busiest <= _MOST_WITH_GRADIENTS
        width = 108 if self.shows_names else 92 if self.shows_gradients else 56
        self.tag_size = SMALL if self.shows_names or room >= 220 else 9
        self.tag_places = {
            ends: place
            for gap in gaps
            if len(gap) <= _MOST_NUMBERED and room >= 70
            for ends, place in zip(
                gap, layout.label_places(gap, width, 32 if self.shows_gradients else 16)
            )
        }

    def diagram(self, stage: DiagramStage = DiagramStage.BACKWARD) -> Diagram:
        parts: list[Box | Arrow] = [*self._headings()]
        for unit in self.units:
            parts += *self.unit_parts(unit, stage), *self.weight_parts(unit, stage)
        return Diagram(
            [part for part in parts if isinstance(part, Box)],
            [part for part in parts if isinstance(part, Arrow)],
            [*self._footer()],
            f"a network of {'-'.join(map(str, self.sizes))} units",
            {"layout": "nop", "outputorder": "edgesfirst", "splines": "line"},
        )

    def _headings(self) -> Iterator[Box]:
        """Each column's title, and dots for what is left out."""
        layout = self.layout
        for i, column in enumerate(layout.columns):
            x = i * layout.step_x
            if column is None:
                hidden = plural(len(self.sizes) - len(layout.columns) + 1, "layer")
                yield _box("layers", x, [[TextRun(["· · ·"], MUTED, 18)], [note(hidden)]])
                continue
            size, title = self.sizes[column], f"hidden {column}"
            detail = (
                f"{size:,} × {', '.join(dict.fromkeys(map(activation_of, self.layers[column])))}"
            )
            if column == 0:
                title, detail = "input", plural(size, "number")
            elif column == len(self.sizes) - 1:
                title = "output"
            yield _box(
                f"title{i}", x + 1j * layout.top, [[TextRun([title], bold=True)], [note(detail)]]
            )
            if hidden_units := size - len(layout.units(column)):
                rows = [[TextRun(["⋮"], MUTED, 18)], [note(f"{hidden_units:,} more")]]
                yield _box(f"more{i}", layout.place(column, None), rows)

    def unit_parts(self, unit: Position, stage: DiagramStage) -> Iterator[Box]:
        """The unit's circle, and beside an output a perceptron's answer and the target."""
        layout, run, at = self.layout, self.run, self.layout.place(*unit)
        is_output = unit.column == len(self.sizes) - 1
        width, height, fill = (
            layout.width,
            layout.height,
            style.YELLOW_TINT if is_output else style.BLUE_TINT,
        )
        if unit.column == 0:
            width, height, fill = min(height, 60), min(height, 60), style.GREY_TINT
        look = {"shape": "ellipse", "fixedsize": "shape", "style": "filled", "fillcolor": fill}
        look |= {"width": f"{width / 72:.3f}", "height": f"{height / 72:.3f}", "penwidth": "1.4"}
        rows = self._neuron_rows(unit, stage) if unit.column else self._input_rows(unit.row)
        yield _box(unit.id, at, rows, look)
        if run and is_output:
            beside: list[TextLine] = []
            if isinstance(self.model, nn.Perceptron):
                answer = figure(self.model.classes[run.outputs[-1][0].data > 0]) if stage else "?"
                beside += [note("answer")], [TextRun([answer], bold=True)]
            if len(run.targets) == self.sizes[-1]:
                target = run.targets[unit.row]
                beside += (
                    [note("target")],
                    [TextRun([Name(target.label), f" = {figure(target.data)}"])],
                )
            if beside:
                yield _box(f"{unit.id}_target", at + width / 2 + 44, beside)

    def _input_rows(self, row: int) -> list[TextLine]:
        x = self.run.outputs[0][row] if self.run else None
        labels = getattr(self.model, "input_labels", ())
        label = x.label if x is not None else labels[row] if labels else ""
        name = TextRun([Name(label or f"x{row + 1}")], bold=True)
        return [[name]] if x is None else [[name], [TextRun([figure(x.data)], VALUE)]]

    def _neuron_rows(self, unit: Position, stage: DiagramStage) -> list[TextLine]:
        neuron = self.layers[unit.column][unit.row]
        names = [Name(label) for label in neuron.labels]  # of z and a
        if activation_of(neuron) == "identity":
            names.pop()
        if not self.run:
            return [[TextRun(names[-1:], bold=True)]]
        z, a = self.run.sums[unit.column][unit.row], self.run.outputs[unit.column][unit.row]

        def row(name: Name, x: float, known_from: DiagramStage, colour: str) -> TextLine:
            if stage < known_from:
                return TextRun([name], LINE, bold=True), TextRun([" = ?"], LINE)
            return TextRun([name], bold=True), TextRun([f" = {figure(x)}"], colour)

        rows = [
            row(name, node.data, DiagramStage.FORWARD, VALUE) for name, node in zip(names, (z, a))
        ]
        if self.gradients:
            rows.append(
                row(Name("δ"), self.delta_sign * self.gradients[z], DiagramStage.BACKWARD, GRADIENT)
            )
        return rows

    def weight_parts(self, unit: Position, stage: DiagramStage) -> Iterator[Box | Arrow]:
        """The line and the label of each weight into the unit, and its bias."""
        thickest = 4.0 if self.busiest <= _MOST_NUMBERED else 2.2
        for (tail, head), weight in self.weights.items():
            if head != unit:
                continue
            x, name = self._number(weight, stage), line_id(tail, head)
            colour, dashes = (
                (VALUE, "solid")
                if x > 0
                else (style.ORANGE, "dashed")
                if x < 0
                else (LINE, "dotted")
            )
            width = 0.6 + thickest * min(1, abs(x) / (self.heaviest or 1))
            look = {"color": colour, "style": dashes, "penwidth": f"{width:.2f}", "dir": "none"}
            yield Arrow(name, tail.id, head.id, [], look)
            if (tail, head) in self.tag_places:
                rows = self._tag(
                    weight, stage, self.shows_names, self.shows_gradients, self.tag_size
                )
                yield _box(
                    f"{name}_tag", self.tag_places[tail, head], rows, _TAG | {"color": colour}
                )
        if unit.column and (bias := self.layers[unit.column][unit.row].b) is not None:
            rows = self._tag(bias, stage, True, self.shows_bias_gradients, SMALL)
            at = self.layout.bias_place(unit)
            yield _box(f"{unit.id}_bias", at, rows, _TAG | {"penwidth": "0"})

    def _number(self, weight: Value, stage: DiagramStage) -> float:
        return (
            self.updated.get(weight, weight.data) if stage == DiagramStage.UPDATED else weight.data
        )

    def _tag(
        self, weight: Value, stage: DiagramStage, name: bool, gradient: bool, size: int
    ) -> list[TextLine]:
        is_new = stage == DiagramStage.UPDATED and weight in self.updated
        pieces: style.Pieces = [Name(weight.label), " = "] if name and weight.label else []
        pieces = [*pieces, figure(self._number(weight, stage))]
        rows: list[TextLine] = [[TextRun(pieces, UPDATE if is_new else INK, size)]]
        if (
            gradient
            and weight in self.gradients
            and weight.requires_grad
            and stage >= DiagramStage.BACKWARD
        ):
            rows.append([TextRun([f"grad {figure(self.gradients[weight])}"], GRADIENT, size)])
        return rows

    def _footer(self) -> Iterator[TextLine]:
        yield (
            TextRun(["—— positive"], VALUE, SMALL, bold=True),
            TextRun(["    – – negative"], "#a86400", SMALL, bold=True),
            note(f"    width: size of the weight, up to {figure(self.heaviest)}"),
        )
        if self.gradients:
            sign = "" if self.delta_sign > 0 else "−"
            rules = note(
                f"δ = {sign}∂L/∂z      a weight's grad = {sign}δ × its input",
                colour=GRADIENT,
            )
            yield [rules, note("      green: updated", colour=UPDATE)] if self.updated else [rules]
        if self.run and (graph := self.run.graph) and not self.updated:
            formula = graph.written(graph.result)
            yield [note("The loss is ", *formula, f", so L = {figure(graph.result.data)}.")]
            if graph.trouble:
                yield from ([note(line)] for line in textwrap.wrap(f"No δ: {graph.trouble}", 80))
        weights = sum(a * b for a, b in itertools.pairwise(self.sizes))
        if len(self.weights) < weights:
            yield [
                note(
                    f"Folded: showing {len(self.units):,} of {sum(self.sizes):,} inputs and units, "
                    f"and {len(self.weights):,} of {weights:,} weights."
                )
            ]


def line_id(tail: Position, head: Position) -> str:
    return f"{tail.id}_{head.id}"


def _box(
    name: str, at: complex, rows: Sequence[TextLine], look: Mapping[str, str] = _NO_BORDER
) -> Box:
    return Box(name, rows, {**look, "pos": f"{at.real:.1f},{at.imag:.1f}"})
