"""One step of training a network, told unit by unit. The engine supplies every gradient."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from ... import nn
from ...engine import Value
from ...transforms.derivatives import as_floats
from ...value.attributes import set_at_once
from ..notation.expressions import simplify, times
from ..notation.names import Name
from ..notation.printing import write_factor
from ..render.graph_view import GraphView, with_numbers
from ..render.style import Pieces, abridged, factor, figure
from .network_diagram import DiagramStage, NetworkDiagram, line_id
from .network_layout import Position
from .network_pass import NetworkPass, activation_of
from .scene import Frame
from .steps import PassStep

_APART = ",    "

_Factor = tuple[Name, float]


class NetworkSteps:
    """Iterate over it for each step, with the frame that shows it."""

    def __init__(self, model: nn.Module, run: NetworkPass, lr: float) -> None:
        self.model, self.run, self.lr, self.gradients = model, run, lr, run.gradients
        trainable = [p for p in model.parameters() if p in run.gradients]
        self.updated = {p: p.data - lr * run.gradients[p] for p in trainable}
        self.network = NetworkDiagram(model, run, self.updated)

    def __iter__(self) -> Iterator[tuple[PassStep, Frame]]:
        graph, start = self.run.graph, self.network.diagram(DiagramStage.START)
        inputs: list[Pieces] = [[_name(x), f" = {figure(x.data)}"] for x in self.run.outputs[0]]
        step = PassStep(
            "start", "Start", ["One sample enters the network."], abridged(inputs, _APART)
        )
        yield step, Frame([*start.boxes, *start.arrows])
        units = [unit for unit in self.network.units if unit.column]
        yield from map(self._forward, units)
        if not graph:
            hint = ["Give a target to see the backward pass."]
            yield PassStep("end", "Done", ["That is the forward pass."], hint), Frame()
            return
        before = figure(graph.result.data)
        step = PassStep(
            "forward", "The loss", ["L = ", *graph.written(graph.result)], [f"L = {before}"]
        )
        yield step, Frame(boxes=[unit.id for unit in units if unit.column == units[-1].column])
        if graph.trouble:
            yield PassStep("end", "No backward pass", step.in_numbers, [graph.trouble]), Frame()
            return
        units.sort(key=lambda unit: -unit.column)
        for unit in units:
            yield self._delta(unit, graph)
            yield from self._on_weights(unit, DiagramStage.BACKWARD)
        for unit in units:
            yield from self._on_weights(unit, DiagramStage.UPDATED)
        change = f"With the new weights, L goes from {before} to {figure(self._new_loss())}."
        yield (
            PassStep("end", "Done", [change], ["The model itself still has the old weights."]),
            Frame(),
        )

    def _neuron(self, unit: Position) -> tuple[nn.Neuron, Value, Value, str]:
        """A unit's neuron, its sum, its output and its activation, which is "" if it has none."""
        column, row = unit
        neuron = self.network.layers[column][row]
        name = activation_of(neuron)
        symbol = {"identity": "", "sigmoid": "σ", "<lambda>": "f"}.get(name, name)
        return neuron, self.run.sums[column][row], self.run.outputs[column][row], symbol

    def _lines(self, unit: Position, end: int) -> list[str]:
        """The weights whose tail (end 0) or head (end 1) is at this unit."""
        return [line_id(*ends) for ends in self.network.weights if ends[end] == unit]

    def _delta_of(self, z: Value) -> _Factor:
        return _name(z).delta(), self.network.delta_sign * self.gradients[z]

    def _forward(self, unit: Position) -> tuple[PassStep, Frame]:
        neuron, z, a, f = self._neuron(unit)
        inputs = [(_name(x), x.data) for x in self.run.outputs[unit.column - 1]]
        names, numbers = _products(neuron.w, inputs)
        rule, working = [_name(z), " = ", *names], [_name(z), " = ", *numbers]
        if neuron.b is not None:
            rule += " + ", _name(neuron.b)
            working += " + ", factor(neuron.b.data)
        working.append(f" = {figure(z.data)}")
        if f:
            rule += _APART, Name(neuron.labels[1]), f" = {f}(", _name(z), ")"
            working += _APART, Name(neuron.labels[1]), f" = {figure(a.data)}"
        changes = [*self.network.unit_parts(unit, DiagramStage.FORWARD)]
        return PassStep("forward", "Forward pass", rule, working, z), Frame(
            changes, [unit.id], self._lines(unit, 1)
        )

    def _delta(self, unit: Position, graph: GraphView) -> tuple[PassStep, Frame]:
        (_, z, a, f), following = self._neuron(unit), unit.column + 1
        if following < len(self.run.sums):
            weights = [neuron.w[unit.row] for neuron in self.network.layers[following]]
            deltas = map(self._delta_of, self.run.sums[following])
            names, numbers = (["(", *terms, ")"] for terms in _products(weights, [*deltas]))
            heading = "Backward pass: δ flows back"
        else:
            names, numbers = map(list, self._loss_slope(a, graph))
            heading = "Backward pass: δ starts at the loss"
        if f:
            names += f" × {f}′(", _name(z), ")"
            numbers += " × ", factor(as_floats(a, [z])[0])
        name, delta = self._delta_of(z)
        rule, working = [name, " = ", *names], [name, " = ", *numbers, f" = {figure(delta)}"]
        changes = [*self.network.unit_parts(unit, DiagramStage.BACKWARD)]
        step = PassStep("backward", heading, rule, working, z, None, z, self.gradients[z])
        return step, Frame(changes, [unit.id], self._lines(unit, 0))

    def _loss_slope(self, a: Value, graph: GraphView) -> tuple[Pieces, Pieces]:
        """∂L/∂(this output), with δ's sign, in names and in numbers."""
        sign, loss = self.network.delta_sign, graph.result
        is_one_step = (
            a in graph.inputs and graph.paths.above(a) and not graph.paths.has_detour(loss, a)
        )
        if is_one_step and (slope := graph.formulas.step(graph.paths, loss, a)[0]) is not None:
            slope = simplify(times(sign, slope))
            return write_factor(slope).pieces, write_factor(with_numbers(slope)).pieces
        return ["∂L/∂" if sign > 0 else "−∂L/∂", _name(a)], [factor(sign * self.gradients[a])]

    def _on_weights(self, unit: Position, stage: DiagramStage) -> Iterator[tuple[PassStep, Frame]]:
        """The gradient or the update of each of the unit's parameters. A frozen unit has none."""
        (neuron, z, _, _), rate = self._neuron(unit), figure(self.lr)
        inputs = dict(zip(neuron.w, self.run.outputs[unit.column - 1]))
        terms: list[Pieces] = []
        for w in neuron.parameters():
            x, gradient = inputs[w].data if w in inputs else 1, self.gradients[w]
            # A penalty in the loss, or a weight that is shared, adds to the textbook's product.
            rest = "" if math.isclose(self.gradients[z] * x, gradient) else " + its other uses"
            working = f": {figure(self.gradients[z])} × {factor(x)}{rest} = {figure(gradient)}"
            if stage == DiagramStage.UPDATED:
                new = figure(self.updated[w])
                working = f" ← {figure(w.data)} − {rate} × {factor(gradient)} = {new}"
            terms.append([_name(w), working])
        step = PassStep("update", "Update", [f"w ← w − {rate} × ∂L/∂w"], abridged(terms, _APART), z)
        if stage == DiagramStage.BACKWARD:
            equals = "∂L/∂w = " if self.network.delta_sign > 0 else "∂L/∂w = −"
            of_bias = ", which is 1 for the bias" if neuron.b in self.updated else ""
            rule: Pieces = [equals, _name(z).delta(), f" × the weight's input{of_bias}"]
            step = PassStep(
                "backward", "Backward pass: each weight's gradient", rule, step.in_numbers, z
            )
        if terms:
            changes = [*self.network.weight_parts(unit, stage)]
            yield step, Frame(changes, [unit.id], self._lines(unit, 1), flows=False)

    def _new_loss(self) -> float:
        """Found on the model itself, since a loss with a penalty reads its weights too."""
        run, parameters = self.run, list(self.updated)
        old = [p.data for p in parameters]
        try:
            set_at_once(parameters, self.updated.values())
            return float(
                run.criterion(self.model([x.data for x in run.outputs[0]]), run.target).data
            )
        finally:
            set_at_once(parameters, old)


def _name(node: Value) -> Name:
    return Name(node.label or ("w" if node.role == "parameter" else "x"))


def _products(weights: Sequence[Value], terms: Sequence[_Factor]) -> tuple[Pieces, Pieces]:
    """The sum of each weight times its term, in names and in numbers."""
    names: list[Pieces] = [[_name(w), "·", name] for w, (name, _) in zip(weights, terms)]
    numbers = [[f"{factor(w.data)} × {factor(x)}"] for w, (_, x) in zip(weights, terms)]
    return abridged(names, " + "), abridged(numbers, " + ")
