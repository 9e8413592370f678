"""One sample's way through a network and back, as its diagram and its player show it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ... import losses, nn
from ...engine import Value, topological_sort
from ...models.building import activation_name, inputs
from ...numerics.operation import two_vectors
from ...transforms import trees
from ...transforms.derivatives import as_floats
from ...transforms.nodes import ancestors, now
from ..model.graph import is_weighted_sum
from ..render.graph import Graph

Sample = Value | float | Iterable[Value | float]
Loss = Callable[[Any, Any], Any]  # of the model's output and the target


def layers_of(model: nn.Module, action: str = "draw") -> list[list[nn.Neuron]]:
    """The neurons of each layer. The inputs come first, as a layer that has none."""
    if type(model).__call__ not in (nn.MLP.__call__, nn.Layer.__call__, nn.Neuron.__call__):
        raise TypeError(
            f"{action} knows the shape of an MLP, a Layer, a Neuron and a Perceptron, but not of "
            f"{type(model).__name__}. Give it one of its results instead: {action}(model(x))."
        )
    return [
        [],
        *(getattr(layer, "neurons", [layer]) for layer in getattr(model, "layers", [model])),
    ]


def activation_of(neuron: nn.Neuron) -> str:
    function = neuron.activation
    return activation_name(function) or getattr(function, "__name__", type(function).__name__)


class NetworkPass:
    """`sums` and `outputs` have a list for each column, and the inputs are column 0."""

    def __init__(self, model: nn.Module, sample: Sample, target: object, criterion: Loss) -> None:
        self.sums: list[list[Value]] = [[]]
        self.outputs: list[list[Value]] = []
        self.gradients: dict[Value, float] = {}
        self.targets: list[Value] = []
        self.loss: Value | None = None
        output = inputs(sample, labels=getattr(model, "input_labels", ()))
        for layer in getattr(model, "layers", [model]):
            since = now()
            output = layer(output)
            self.outputs.append(output if isinstance(output, list) else [output])
            self.sums.append([_sum_behind(a, since) for a in self.outputs[-1]])
        self.outputs.insert(0, list(two_vectors(self.sums[1][0].operands)[1]))  # type: ignore[arg-type]
        self.criterion = criterion
        self.target = list(target) if isinstance(target, (Iterator, range)) else target
        if target is not None:
            self._differentiate(output, is_typeset=bool(getattr(model, "input_labels", ())))

    def _differentiate(self, output: object, is_typeset: bool) -> None:
        numbers = trees.flatten(self.target)[0]
        for i, number in enumerate(numbers, start=1):
            index = str(i) if len(numbers) > 1 else ""
            target = Value(
                number.data if isinstance(number, Value) else number, requires_grad=False
            )
            typeset = f"t_{i}" if is_typeset and index else None
            self.targets.append(target.named(f"t{index}", typeset=typeset))
        # Any other loss may use its target as an index, so it gets the target as it was given.
        is_named = self.criterion in (losses.half_squared_error, losses.mse)
        self.loss = self.criterion(output, self.targets if is_named else self.target)
        if not isinstance(self.loss, Value):
            raise TypeError(f"the loss must give one Value, not {type(self.loss).__name__}")
        graph = Graph(self.loss)
        graph.hide([node for node in graph.nodes if not node.label])
        is_output = any(self.loss is output for output in self.outputs[-1])
        self.formula = (
            [graph.name(self.loss)]
            if is_output or not self.loss.op
            else graph.written(self.loss, 80)
        )
        self.trouble = graph.trouble
        if math.isfinite(self.loss.data):
            nodes = topological_sort(self.loss) + [z for column in self.sums for z in column]
            self.gradients = dict(zip(nodes, as_floats(self.loss, nodes)))


def _sum_behind(output: Value, since: int) -> Value:
    for node in ancestors([output], since):
        if node.order > since and is_weighted_sum(node):
            return node
    raise ValueError("a unit's output does not come from its weighted sum; try draw(model(x))")
