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
from .formulas import joined
from .network_run import Run, activation_of, layers_of, neurons_of
from .steps import Step
from .style import Pieces, factor, figure

_MOST_TERMS = 3


class NetworkSteps:
    """A step's `node` is its unit's sum. A step about a δ has that sum as its `receiver` too."""

    def __init__(self, model: nn.Module, run: Run, lr: float) -> None:
        self.model, self.run, self.lr = model, run, lr
        self.layers = [[], *map(neurons_of, layers_of(model, "step_through"))]
        trainable = [p for p in model.parameters() if p in run.gradients]
        self.updated = {p: p.data - lr * run.gradients[p] for p in trainable}

    def over(self, units: Sequence[tuple[int, int]]) -> list[Step]:
        """The steps for the units at these columns and rows."""
        run = self.run
        inputs = [
            _equals(Name(x.label or f"x{i}"), x.data) for i, x in enumerate(run.outputs[0], 1)
        ]
        steps = [Step("start", "Start", ["One sample enters the network."], _join(inputs, ",   "))]
        steps += [self._forward(*unit) for unit in units]
        if run.loss is None:
            hint = ["Give a target to see the backward pass."]
            return [*steps, Step("end", "Done", ["That is the forward pass."], hint)]
        loss = [f"L = {figure(run.loss.data)}"]
        steps.append(Step("forward", "The loss", [f"L = {run.describe_loss}"], loss))
        if not run.gradients:
            return [*steps, Step("end", "No backward pass", loss, [" ".join(run.notes[1:])])]
        backwards = sorted(units, key=lambda unit: -unit[0])
        for unit in backwards:
            steps += self._delta(*unit), *self._gradients(*unit)
        return [*steps, *(step for unit in backwards for step in self._update(*unit)), self._end()]

    def _names(self, column: int, row: int) -> tuple[Name, Name, str]:
        """A unit's sum, its output and its activation, which is "" if it has none."""
        neuron = self.layers[column][row]
        z, a = map(Name, neuron.labels)
        function = {"identity": "", "sigmoid": "σ", "<lambda>": "f"}
        symbol = function.get(activation_of(neuron), activation_of(neuron))
        return z, a if symbol else z, symbol

    def _forward(self, column: int, row: int) -> Step:
        neuron, run = self.layers[column][row], self.run
        (z_name, a_name, f), z = self._names(column, row), run.sums[column][row]
        pairs = list(zip(neuron.w, run.outputs[column - 1]))
        names = _join([[Name(w.label or "w"), "·", Name(x.label or "x")] for w, x in pairs], " + ")
        numbers = _join([[f"{factor(w.data)} × {factor(x.data)}"] for w, x in pairs], " + ")
        rule, working = [z_name, " = ", *names], [z_name, " = ", *numbers]
        if neuron.b is not None:
            rule += " + ", Name(neuron.b.label or "b")
            working += " + ", factor(neuron.b.data)
        working.append(f" = {figure(z.data)}")
        if f:
            rule += ",    ", a_name, f" = {f}(", z_name, ")"
            working += ",    ", *_equals(a_name, run.outputs[column][row].data)
        return Step("forward", "Forward pass", rule, working, z)

    def _delta(self, column: int, row: int) -> Step:
        run, (z_name, _, f) = self.run, self._names(column, row)
        z, a = run.sums[column][row], run.outputs[column][row]
        is_output = column == len(self.layers) - 1
        names, numbers = self._loss_slope(row) if is_output else self._returning(column, row)
        if f:
            names = [*names, f" × {f}′(", z_name, ")"]
            numbers = [*numbers, f" × {factor(as_floats(a, [z])[0])}"]
        delta, gradient = z_name.delta(), run.gradients[z]
        heading = "Backward pass: δ " + ("starts at the loss" if is_output else "flows back")
        working = [delta, " = ", *numbers, f" = {figure(gradient)}"]
        return Step("backward", heading, [delta, " = ", *names], working, z, None, z, gradient)

    def _loss_slope(self, row: int) -> tuple[Pieces, Pieces]:
        """∂L/∂(this output), in names and in numbers."""
        run, name = self.run, self._names(-1, row)[1]
        a = run.outputs[-1][row]
        if run.criterion is losses.half_squared_error:
            return ["(", name, " − t)"], [f"({figure(a.data)} − {factor(run.targets[row])})"]
        if run.criterion is losses.cross_entropy:
            p = softmax([output.data for output in run.outputs[-1]])[row]
            return ["(p − t)"], [f"({figure(p)} − {int(row == run.targets[0])})"]
        return ["∂L/∂", name], [factor(run.gradients.get(a, 0.0))]

    def _returning(self, column: int, row: int) -> tuple[Pieces, Pieces]:
        """What comes back to a hidden unit along its outgoing weights."""
        names: list[Pieces] = []
        numbers: list[Pieces] = []
        for neuron, z in zip(self.layers[column + 1], self.run.sums[column + 1]):
            w = neuron.w[row]
            names.append([Name(w.label or "w"), "·", Name(z.label).delta()])
            numbers.append([f"{factor(w.data)} × {factor(self.run.gradients[z])}"])
        return ["(", *_join(names, " + "), ")"], ["(", *_join(numbers, " + "), ")"]

    def _trained(self, column: int, row: int) -> list[tuple[Value, float]]:
        """Each of a unit's parameters that training moves, and the input that it multiplies."""
        neuron = self.layers[column][row]
        pairs = [(w, x.data) for w, x in zip(neuron.w, self.run.outputs[column - 1])]
        pairs += [] if neuron.b is None else [(neuron.b, 1.0)]
        return [(w, x) for w, x in pairs if w in self.updated]

    def _gradients(self, column: int, row: int) -> Iterator[Step]:
        z, gradients = self.run.sums[column][row], self.run.gradients
        terms: list[Pieces] = []
        for w, x in self._trained(column, row):
            # A penalty in the loss, or a weight that is shared, adds to the textbook's product.
            rest = "" if math.isclose(gradients[z] * x, gradients[w]) else " + its other uses"
            product = f": {figure(gradients[z])} × {factor(x)}{rest} = {figure(gradients[w])}"
            terms.append([Name(w.label or "w"), product])
        if terms:
            rule: Pieces = ["∂L/∂w = ", Name(z.label).delta(), " × the weight's input"]
            heading = "Backward pass: each weight's gradient"
            yield Step("backward", heading, rule, _join(terms, ",    ", most=2), z)

    def _update(self, column: int, row: int) -> Iterator[Step]:
        terms: list[Pieces] = []
        for w, _ in self._trained(column, row):
            change = f"{figure(w.data)} − {figure(self.lr)} × {factor(self.run.gradients[w])}"
            terms.append([Name(w.label or "w"), f" ← {change} = {figure(self.updated[w])}"])
        if terms:
            rule, z = [f"w ← w − {figure(self.lr)} × ∂L/∂w"], self.run.sums[column][row]
            yield Step("update", "Update", rule, _join(terms, ",    ", most=2), z)

    def _end(self) -> Step:
        run = self.run
        parameters, old = list(self.updated), [p.data for p in self.updated]
        try:  # on the model itself, since a loss with a penalty reads its weights too
            set_at_once(parameters, self.updated.values())
            after = run.criterion(self.model([x.data for x in run.outputs[0]]), run.target).data
        finally:
            set_at_once(parameters, old)
        assert run.loss is not None
        change = f"With the new weights, L goes from {figure(run.loss.data)} to {figure(after)}."
        return Step("end", "Done", [change], ["The model itself still has the old weights."])


def _equals(name: Name, x: float) -> Pieces:
    return [name, f" = {figure(x)}"]


def _join(terms: Sequence[Pieces], between: str, most: int = _MOST_TERMS) -> Pieces:
    terms = terms if len(terms) <= most else [*terms[:2], ["…"]]
    return joined(terms, between)
