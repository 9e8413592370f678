"""One sample's way through a network and back, as its diagram and its player show it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from ... import losses, nn
from ...engine import Value
from ...models.building import Sample, activation_name, inputs
from ...transforms import trees
from ..model.neurons import find_neurons
from ..render.graph_view import GraphView

Criterion = Callable[[Any, Any], Any]  # a loss, of the model's output and the target


def neurons_by_layer(model: nn.Module, action: str = "draw") -> list[list[nn.Neuron]]:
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
    """`sums` and `outputs` have a list for each column, and the inputs are column 0.

    With a target, `graph` is that of the loss, and `gradients` holds the loss's if it is finite.
    """

    def __init__(
        self, model: nn.Module, sample: Sample, target: object, criterion: Criterion
    ) -> None:
        labels = getattr(model, "input_labels", ())
        output = inputs(sample, labels=labels)
        self.outputs, self.sums = [output], [list[Value]()]
        for layer, neurons in zip(getattr(model, "layers", [model]), neurons_by_layer(model)[1:]):
            output = layer(output)
            self.outputs.append(output if isinstance(output, list) else [output])
            found = find_neurons(GraphView(self.outputs[-1]))
            newest = {z.operands[0]: z for z in found if isinstance(z.operands[0], Value)}
            if any(neuron.w[0] not in newest for neuron in neurons):
                raise ValueError("a unit's output does not come from its sum; try draw(model(x))")
            self.sums.append([newest[neuron.w[0]] for neuron in neurons])
        self.criterion = criterion
        self.target = list(target) if isinstance(target, (Iterator, range)) else target
        self.targets = [] if target is None else _named(self.target, is_typeset=bool(labels))
        self.graph: GraphView | None = None
        self.gradients: dict[Value, float] = {}
        if target is not None:
            # Any other loss may use its target as an index, so it gets the target as it was given.
            is_named = criterion in (losses.half_squared_error, losses.mse)
            self._differentiate(criterion(output, self.targets if is_named else self.target))

    def _differentiate(self, loss: object) -> None:
        if not isinstance(loss, Value):
            raise TypeError(f"the loss must give one Value, not {type(loss).__name__}")
        self.graph = graph = GraphView(loss)
        graph.hide([node for node in graph.nodes if not node.label])
        if not graph.trouble:  # a unit that the loss does not depend on has gradients of 0
            nodes = [x for column in self.sums for z in column for x in (z, *z.parents)]
            self.gradients = dict.fromkeys(nodes + self.outputs[-1], 0.0) | graph.gradients


def _named(target: object, is_typeset: bool) -> list[Value]:
    """The target's numbers as the constants t1, t2, …, or just t for one."""
    numbers = [x.data if isinstance(x, Value) else x for x in trees.flatten(target)[0]]
    if len(numbers) == 1:
        return [Value(numbers[0], "t", requires_grad=False)]
    return [
        Value(x, requires_grad=False).named(f"t{i}", typeset=f"t_{i}" if is_typeset else None)
        for i, x in enumerate(numbers, start=1)
    ]
