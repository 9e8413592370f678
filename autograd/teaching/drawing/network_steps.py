"""One step of training a network, told unit by unit. The engine supplies every gradient."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from ... import losses, nn
from ...engine import Value
from ...functions.vectors import softmax
from ...transforms.derivatives import as_floats
from ...value.attributes import set_at_once
from ..notation.names import Name
from ..render.style import Pieces, factor, figure, joined
from .network_diagram import NetworkDiagram, Stage, line_id
from .network_layout import Unit
from .network_pass import NetworkPass, activation_of
from .scene import Frame
from .steps import Step

_APART = ",    "


class NetworkSteps:
    """Iterate over it for each step, with the frame that shows it."""

    def __init__(self, model: nn.Module, run: NetworkPass, lr: float) -> None:
        self.model, self.run, self.lr, self.gradients = model, run, lr, run.gradients
        trainable = [p for p in model.parameters() if p in run.gradients]
        self.updated = {p: p.data - lr * run.gradients[p] for p in trainable}
        self.network = NetworkDiagram(model, run, self.updated)
        self.layers = self.network.layers

    def __iter__(self) -> Iterator[tuple[Step, Frame]]:
        run, start = self.run, self.network.diagram(Stage.START)
        inputs: list[Pieces] = [
            [Name(x.label or "x"), f" = {figure(x.data)}"] for x in run.outputs[0]
        ]
        step = Step("start", "Start", ["One sample enters the network."], _abridged(inputs, _APART))
        yield step, Frame([*start.boxes, *start.arrows])
        units = [unit for unit in self.network.units if unit.column]
        yield from map(self._forward, units)
        if run.loss is None:
            hint = ["Give a target to see the backward pass."]
            yield Step("end", "Done", ["That is the forward pass."], hint), Frame()
            return
        loss = [f"L = {figure(run.loss.data)}"]
        outputs = [unit.id for unit in self.network.layout.units(units[-1].column)]
        yield Step("forward", "The loss", ["L = ", *run.formula], loss), Frame(boxes=outputs)
        if run.trouble:
            yield Step("end", "No backward pass", loss, [f"No δ: {run.trouble}"]), Frame()
            return
        units.sort(key=lambda unit: -unit.column)
        for unit in units:
            yield self._delta(unit)
            yield from self._weight_gradients(unit)
        for unit in units:
            yield from self._update(unit)
        before, after = figure(run.loss.data), figure(self._new_loss())
        change = f"With the new weights, L goes from {before} to {after}."
        yield (
            Step("end", "Done", [change], ["The model itself still has the old weights."]),
            Frame(),
        )

    def _neuron(self, unit: Unit) -> tuple[nn.Neuron, Value, Value, str]:
        """A unit's neuron, its sum, its output and its activation, which is "" if it has none."""
        neuron = self.layers[unit.column][unit.row]
        name = activation_of(neuron)
        symbol = {"identity": "", "sigmoid": "σ", "<lambda>": "f"}.get(name, name)
        z, a = self.run.sums[unit.column][unit.row], self.run.outputs[unit.column][unit.row]
        return neuron, z, a, symbol

    def _lines_into(self, unit: Unit) -> list[str]:
        return [line_id(*ends) for ends in self.network.weights if ends[1] == unit]

    def _forward(self, unit: Unit) -> tuple[Step, Frame]:
        neuron, z, a, f = self._neuron(unit)
        pairs = list(zip(neuron.w, self.run.outputs[unit.column - 1]))
        names = _abridged([[_name(w), "·", Name(x.label or "x")] for w, x in pairs], " + ")
        numbers = _abridged([[f"{factor(w.data)} × {factor(x.data)}"] for w, x in pairs], " + ")
        rule, working = [_name(z), " = ", *names], [_name(z), " = ", *numbers]
        if neuron.b is not None:
            rule += " + ", _name(neuron.b)
            working += " + ", factor(neuron.b.data)
        working.append(f" = {figure(z.data)}")
        if f:
            rule += _APART, Name(neuron.labels[1]), f" = {f}(", _name(z), ")"
            working += _APART, Name(neuron.labels[1]), f" = {figure(a.data)}"
        frame = Frame(
            [*self.network.unit_parts(unit, Stage.FORWARD)], [unit.id], self._lines_into(unit)
        )
        return Step("forward", "Forward pass", rule, working, z), frame

    def _delta(self, unit: Unit) -> tuple[Step, Frame]:
        _, z, a, f = self._neuron(unit)
        if unit.column == len(self.layers) - 1:
            heading, (names, numbers) = "δ starts at the loss", self._loss_slope(unit.row)
        else:
            heading, (names, numbers) = "δ flows back", self._returning(unit)
        if f:
            names = [*names, f" × {f}′(", _name(z), ")"]
            numbers = [*numbers, f" × {factor(as_floats(a, [z])[0])}"]
        delta, gradient = _name(z).delta(), self.gradients[z]
        rule, working = [delta, " = ", *names], [delta, " = ", *numbers, f" = {figure(gradient)}"]
        lines = [line_id(*ends) for ends in self.network.weights if ends[0] == unit]
        frame = Frame([*self.network.unit_parts(unit, Stage.BACKWARD)], [unit.id], lines)
        return Step(
            "backward", f"Backward pass: {heading}", rule, working, z, None, z, gradient
        ), frame

    def _loss_slope(self, row: int) -> tuple[Pieces, Pieces]:
        """∂L/∂(this output), in names and in numbers."""
        run, a = self.run, self.run.outputs[-1][row]
        if run.criterion is losses.half_squared_error:
            t = run.targets[row]
            return ["(", _name(a), " − ", _name(t), ")"], [f"({figure(a.data)} − {factor(t.data)})"]
        if run.criterion is losses.cross_entropy and len(run.targets) == 1:
            p = softmax([output.data for output in run.outputs[-1]])[row]
            names: Pieces = ["(", _name(a).with_letter("p"), " − ", _name(a).with_letter("t"), ")"]
            return names, [f"({figure(p)} − {int(row == run.targets[0].data)})"]
        return ["∂L/∂", _name(a)], [factor(self.gradients.get(a, 0.0))]

    def _returning(self, unit: Unit) -> tuple[Pieces, Pieces]:
        """What comes back to a hidden unit along its outgoing weights."""
        weights = [neuron.w[unit.row] for neuron in self.layers[unit.column + 1]]
        pairs = list(zip(weights, self.run.sums[unit.column + 1]))
        names: list[Pieces] = [[_name(w), "·", _name(z).delta()] for w, z in pairs]
        numbers = [[f"{factor(w.data)} × {factor(self.gradients[z])}"] for w, z in pairs]
        return ["(", *_abridged(names, " + "), ")"], ["(", *_abridged(numbers, " + "), ")"]

    def _weight_gradients(self, unit: Unit) -> Iterator[tuple[Step, Frame]]:
        neuron, z, _, _ = self._neuron(unit)
        inputs = dict(zip(neuron.w, self.run.outputs[unit.column - 1]))
        delta, terms = self.gradients[z], {}
        for w in neuron.parameters():
            x = inputs[w].data if w in inputs else 1
            # A penalty in the loss, or a weight that is shared, adds to the textbook's product.
            rest = "" if math.isclose(delta * x, self.gradients[w]) else " + its other uses"
            terms[w] = f": {figure(delta)} × {factor(x)}{rest} = {figure(self.gradients[w])}"
        of_bias = ", which is 1 for the bias" if neuron.b in terms else ""
        rule: Pieces = ["∂L/∂w = ", _name(z).delta(), f" × the weight's input{of_bias}"]
        step = Step("backward", "Backward pass: each weight's gradient", rule, [], z)
        return self._on_weights(unit, step, terms, Stage.BACKWARD)

    def _update(self, unit: Unit) -> Iterator[tuple[Step, Frame]]:
        (neuron, z, _, _), rate = self._neuron(unit), figure(self.lr)
        terms = {
            w: f" ← {figure(w.data)} − {rate} × {factor(self.gradients[w])}"
            f" = {figure(self.updated[w])}"
            for w in neuron.parameters()
        }
        step = Step("update", "Update", [f"w ← w − {rate} × ∂L/∂w"], [], z)
        return self._on_weights(unit, step, terms, Stage.UPDATED)

    def _on_weights(
        self, unit: Unit, step: Step, terms: dict[Value, str], stage: Stage
    ) -> Iterator[tuple[Step, Frame]]:
        """The step, with the working for each of the unit's parameters. A frozen unit has none."""
        if terms:
            working = _abridged([[_name(w), term] for w, term in terms.items()], _APART)
            changes = [*self.network.weight_parts(unit, stage)]
            frame = Frame(changes, [unit.id], self._lines_into(unit), flows=False)
            yield step._replace(in_numbers=working), frame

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
    return Name(node.label or "w")


def _abridged(terms: Sequence[Pieces], between: str) -> Pieces:
    """Of more than three terms, the first two and the last, which may be the bias's."""
    return joined(terms if len(terms) <= 3 else [*terms[:2], ["…"], terms[-1]], between)
