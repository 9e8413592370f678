"""The textbook's picture of a network: a circle for each unit and a line for each weight."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from ... import nn
from ...engine import Value
from ..notation.names import Name
from . import style
from .network_run import Run, activation_of, layers_of, neurons_of
from .picture import Picture
from .style import GRADIENT, INK, MUTED, SMALL, VALUE, figure, plural, span, table

Point = tuple[float, float]  # in points, with y upwards
_MOST_UNITS = 10  # in a column
_MOST_NAMED, _MOST_WITH_GRADIENTS, _MOST_NUMBERED = 6, 8, 20  # weights between two columns
_NARROWEST, _WIDEST = 680, 760  # from the first column to the last, if they fit
_TAG = {"shape": "box", "style": "rounded,filled", "margin": "0.07,0.03"}  # text over lines
UPDATE = "#1a7446"


class Stage(IntEnum):
    """How much is known. A player shows each part of the diagram at each stage in turn."""

    START = 0
    FORWARD = 1
    BACKWARD = 2
    UPDATED = 3


class Unit(NamedTuple):
    column: int  # the inputs are column 0
    row: int


class Link(NamedTuple):
    weight: Value
    tail: Unit
    head: Unit

    @property
    def id(self) -> str:
        return f"{unit_id(self.tail)}_{unit_id(self.head)}"

    @property
    def tag_id(self) -> str:
        return f"{self.id}_tag"


def unit_id(unit: Unit) -> str:
    return f"u{unit.column}_{unit.row}"


def bias_id(unit: Unit) -> str:
    return f"{unit_id(unit)}_bias"


def draw_network(model: nn.Module, sample: Any, target: Any, loss: Callable[..., Any]) -> Picture:
    if sample is None and target is not None:
        raise ValueError("a target needs a sample: draw(model, sample, target)")
    run = None if sample is None else Run(model, sample, target, loss)
    return NetworkDiagram(model, run).picture()


class NetworkDiagram:
    def __init__(
        self, model: nn.Module, run: Run | None, updated: Mapping[Value, float] | None = None
    ) -> None:
        """`updated` holds the weights after a step of training, for a player."""
        self.model, self.run, self.updated = model, run, updated
        layers = list(map(neurons_of, layers_of(model, "draw")))
        self.layers: list[list[nn.Neuron]] = [[], *layers]
        self.sizes = [len(layers[0][0].w), *map(len, layers)]
        self.description = f"a network of {'-'.join(map(str, self.sizes))} units"
        self.rows = [_elide(size, _MOST_UNITS, 3, 2) for size in self.sizes]
        self.columns = _elide(len(self.sizes), *((6, 3, 2) if run else (9, 4, 3)))
        tallest = max(len(self.rows[c]) for c in self.columns if c is not None)
        names = [Name(neuron.labels[0]) for layer in layers for neuron in layer]
        self.diameter = (102 if run else 46) + 14 * any(len(name.text) > 3 for name in names)
        self.leading = int(any(name.typeset for name in names))  # room for raised and lowered type
        # A tall column of full circles would not fit on a slide.
        flattest = (62 if tallest > 4 else 68) + 6 * self.leading
        self.height = min(self.diameter, flattest) if tallest > 2 else self.diameter
        self.diameter += 12 * (self.height < self.diameter)  # a flat oval has less room inside
        self.step_y = max(self.height + 22, min(160, 340 / tallest))
        width = max(_NARROWEST, min(_WIDEST, 2 * tallest * self.step_y))
        self.step_x = max(
            min(0.4 * width + 100 * (tallest > 2), width / (len(self.columns) - 1)),
            self.diameter + 40,
        )
        self.top = (tallest - 1) / 2 * self.step_y + self.height / 2 + 24
        self.places = {
            (column, row): (i * self.step_x, ((len(self.rows[column]) - 1) / 2 - j) * self.step_y)
            for i, column in enumerate(self.columns)
            if column is not None
            for j, row in enumerate(self.rows[column])
        }
        self.units = [
            Unit(column, row) for column, row in self.places if column and row is not None
        ]
        # For each pair of neighbouring columns, the weights shown.
        self.gaps = [
            [
                Link(self.layers[right][j].w[i], Unit(left, i), Unit(right, j))
                for j, i in itertools.product(self.rows[right], self.rows[left])
                if i is not None and j is not None
            ]
            for left, right in itertools.pairwise(self.columns)
            if left is not None and right is not None
        ]
        shown = [link.weight for gap in self.gaps for link in gap]
        numbers = [w.data for w in shown] + [(updated or {}).get(w, 0.0) for w in shown]
        self.heaviest = max(filter(math.isfinite, map(abs, numbers)), default=0.0)

    def picture(self, stage: Stage = Stage.BACKWARD) -> Picture:
        self.stage, self._ids = stage, (f"t{i}" for i in itertools.count())
        self.dot = style.new_digraph(self._footer(), layout="nop", outputorder="edgesfirst")
        self.dot.graph_attr.update(splines="line", notranslate="true")
        for i, column in enumerate(self.columns):
            if column is None:
                hidden = len(self.sizes) - len(self.columns) + 1
                self._text((i * self.step_x, 0), _ellipsis("· · ·", plural(hidden, "layer")))
            else:
                self._column(column, i * self.step_x)
        for gap in self.gaps:
            self._weights(gap)
        return Picture(self.dot, self.description)

    def _footer(self) -> list[str]:
        key = span("—— positive", VALUE, SMALL, True) + span(
            "    – – negative", "#a86400", SMALL, True
        )
        lines = [
            key
            + span(f"    width: size of the weight, up to {figure(self.heaviest)}", MUTED, SMALL)
        ]
        if self.run and self.run.gradients:
            lines.append(span("δ = ∂L/∂z      a weight's grad = δ × its input", GRADIENT, SMALL))
            if self.updated:
                lines[-1] += span("      green: after the update", UPDATE, SMALL, bold=True)
        notes = list(self.run.notes) if self.run and self.updated is None else []
        shown = sum(map(len, self.gaps))
        weights = sum(a * b for a, b in itertools.pairwise(self.sizes))
        if shown < weights:
            units = sum(row is not None for _, row in self.places)
            notes.append(
                f"Folded: showing {units:,} of {sum(self.sizes):,} inputs and units, "
                f"and {shown:,} of {weights:,} weights."
            )
        return lines + style.remarks(notes)

    def _text(self, at: Point, rows: list[str], name: str = "", **look: str) -> None:
        name, look = name or next(self._ids), {"shape": "plain", **look}
        self.dot.node(name, f"<{table(rows, padding=0)}>", id=name, pos=_position(at), **look)

    def _column(self, column: int, x: float) -> None:
        size, neurons = self.sizes[column], self.layers[column]
        title = (
            "output" if column == len(self.sizes) - 1 else f"hidden {column}" if column else "input"
        )
        kinds = dict.fromkeys(activation_of(neuron) for neuron in neurons)
        detail = f"{size:,} × {', '.join(kinds)}" if column else plural(size, "number")
        self._text((x, self.top), [span(title, size=12, bold=True), span(detail, MUTED, SMALL)])
        for row in self.rows[column]:
            at = self.places[column, row]
            if row is None:
                self._text(at, _ellipsis("⋮", f"{size - len(self.rows[column]) + 1:,} more"))
                continue
            width, height = (self.diameter, self.height) if column else [min(self.height, 60)] * 2
            unit = Unit(column, row)
            self.dot.node(
                unit_id(unit),
                f"<{table(self._unit_rows(column, row), self.leading)}>",
                id=unit_id(unit),
                pos=_position(at),
                shape="ellipse",
                fixedsize="shape",
                width=f"{width / 72:.3f}",
                height=f"{height / 72:.3f}",
                style="filled",
                penwidth="1.4",
                fillcolor={"input": style.GREY_TINT, "output": style.YELLOW_TINT}.get(
                    title, style.BLUE_TINT
                ),
            )
            if column and (bias := neurons[row].b) is not None:
                tag = [self._number(bias, [Name(bias.label or "b"), " = "], MUTED, SMALL)]
                below = x, at[1] - height / 2 - 11
                self._text(below, tag, bias_id(unit), **_TAG, peripheries="0")
            if title == "output" and (verdict := self._verdict(row)):
                self._text((x + width / 2 + 28, at[1]), verdict, f"{unit_id(unit)}_verdict")

    def _value(self, weight: Value) -> float:
        updated = self.updated if self.updated and self.stage == Stage.UPDATED else {}
        return updated.get(weight, weight.data)

    def _number(self, weight: Value, name: style.Pieces, colour: str, size: float) -> str:
        is_new = self.stage == Stage.UPDATED and weight in (self.updated or ())
        return span(
            [*name, figure(self._value(weight))], UPDATE if is_new else colour, size, is_new
        )

    def _unit_rows(self, column: int, row: int) -> list[str]:
        run = self.run
        if not column:
            labels = getattr(self.model, "input_labels", ())
            label = run.outputs[0][row].label if run else labels[row] if labels else ""
            name = span(Name(label or f"x{row + 1}"), bold=True)
            return [name, span(figure(run.outputs[0][row].data), VALUE)] if run else [name]
        neuron = self.layers[column][row]
        z_name, a_name = map(Name, neuron.labels)
        is_sum = activation_of(neuron) == "identity"  # then no node has the label a…
        if not run:
            return [span(z_name if is_sum else a_name, bold=True)]
        z, a = run.sums[column][row], run.outputs[column][row]
        size = 12 if len(max(self.rows, key=len)) <= 4 else SMALL

        def line(name: Name, x: float, known_from: Stage) -> str:
            is_delta = known_from == Stage.BACKWARD
            if self.stage < known_from:
                return span(name, style.LINE, size, bold=True) + span(" = ?", style.LINE, size)
            number = span(f" = {figure(x)}", GRADIENT if is_delta else VALUE, size)
            return span(name, GRADIENT if is_delta else INK, size, bold=True) + number

        rows = [line(z_name, z.data, Stage.FORWARD)]
        if not is_sum:
            rows.append(line(a_name, a.data, Stage.FORWARD))
        return rows + ([line(Name("δ"), run.gradients[z], Stage.BACKWARD)] if run.gradients else [])

    def _verdict(self, row: int) -> list[str]:
        """What stands beside an output: a perceptron's answer, and the target."""
        lines = []
        if self.run and isinstance(self.model, nn.Perceptron):
            answer = self.model.classes[self.run.outputs[-1][row].data > 0]
            known = figure(float(answer)) if self.stage else "?"
            lines += [span("answer", MUTED, SMALL), span(known, bold=True)]
        if self.run and len(self.run.targets) == self.sizes[-1]:
            lines += [span("target", MUTED, SMALL), span(figure(self.run.targets[row]))]
        return lines

    def _weights(self, gap: list[Link]) -> None:
        for link in gap:
            number = self._value(link.weight)
            colour, dashes = _stroke(number)
            share = min(1.0, abs(number) / self.heaviest) if self.heaviest else 0.0
            self.dot.edge(
                unit_id(link.tail),
                unit_id(link.head),
                id=link.id,
                color=colour,
                style=dashes,
                penwidth=f"{0.6 + (4.0 if len(gap) <= _MOST_NUMBERED else 2.2) * share:.2f}",
                arrowhead="none",
            )
        room, busiest = self.step_x - self.diameter, max(map(len, self.gaps))
        if len(gap) > _MOST_NUMBERED or room < 70:
            return
        named = busiest <= _MOST_NAMED and room >= 120
        gradients = self.run.gradients if self.run and busiest <= _MOST_WITH_GRADIENTS else {}
        lines = [(self.places[tail], self.places[head]) for _, tail, head in gap]
        size = (90.0 if named else 76.0 if gradients else 50.0), (28.0 if gradients else 15.0)
        points = SMALL if named or room >= 220 else 9
        for link, at in zip(gap, _label_places(lines, size, self.diameter / 2)):
            weight = link.weight
            name: style.Pieces = [Name(weight.label), " = "] if named and weight.label else []
            rows = [self._number(weight, name, INK, points)]
            if weight in gradients and weight.requires_grad and self.stage >= Stage.BACKWARD:
                rows.append(span(f"grad {figure(gradients[weight])}", GRADIENT, points))
            border = _stroke(self._value(weight))[0]
            self._text(at, rows, link.tag_id, **_TAG, color=border, penwidth="0.7")


def _stroke(weight: float) -> tuple[str, str]:
    if weight < 0:
        return style.NEGATIVE, "dashed"
    return (VALUE, "solid") if weight > 0 else (style.LINE, "dotted")


def _label_places(lines: Sequence[tuple[Point, Point]], size: Point, radius: float) -> list[Point]:
    """A spot on each line, clear of the circles and other labels, and if it can be, of lines."""
    width, height = size
    (left, _), (right, _) = lines[0]
    margin = min(0.5, (radius + width / 2) / (right - left))
    shares = [margin + (1 - 2 * margin) * i / 16 for i in range(17)]

    def point(line: tuple[Point, Point], share: float) -> Point:
        return left + share * (right - left), line[0][1] + share * (line[1][1] - line[0][1])

    def cost(i: int, share: float) -> float:
        x, y = point(lines[i], share)
        total = abs(share - 0.5)
        for j, line in enumerate(lines):
            if j != i:
                slope = abs(line[1][1] - line[0][1]) / (right - left)
                reach = (height + slope * width) / 2 + 4
                total += 3 * max(0.0, 1 - abs(point(line, share)[1] - y) / reach)
                if j in placed:
                    across, down = (
                        width + 4 - abs(placed[j][0] - x),
                        height + 4 - abs(placed[j][1] - y),
                    )
                    total += (20 + across * down / 20) * (across > 0 and down > 0)
        return total

    placed: dict[int, Point] = {}
    for i in [*range(len(lines))] * 3:  # later rounds let early labels make way
        placed[i] = point(lines[i], min(shares, key=lambda share: cost(i, share)))
    return list(placed.values())


def _elide(count: int, most: int, first: int, last: int) -> list[int | None]:
    """The indices to show, with None for those left out."""
    if count <= most:
        return [*range(count)]
    return [*range(first), None, *range(count - last, count)]


def _ellipsis(dots: str, what: str) -> list[str]:
    return [span(dots, size=16, bold=True), span(what, MUTED, SMALL)]


def _position(at: Point) -> str:
    return f"{at[0]:.1f},{at[1]:.1f}"
