"""One sample's way through a network and back, as its diagram and its player show it."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable, Iterator
from typing import Any

from ... import nn
from ...engine import Value, topological_sort
from ...models.building import activation_name, inputs
from ...numerics.operation import two_vectors
from ...transforms import trees
from ...transforms.derivatives import as_floats
from ...transforms.nodes import ancestors, now
from ...value.errors import not_finite
from ..model.graph import is_weighted_sum
from .style import figure

_MOST_TARGETS = 10


def layers_of(model: Any, action: str) -> list[Any]:
    if type(model).__call__ not in (nn.MLP.__call__, nn.Layer.__call__, nn.Neuron.__call__):
        raise TypeError(
            f"{action} knows the shape of an MLP, a Layer, a Neuron and a Perceptron, but not of "
            f"{type(model).__name__}. Give it one of its results instead: {action}(model(x))."
        )
    return list(model.layers) if isinstance(model, nn.MLP) else [model]


def neurons_of(layer: Any) -> list[nn.Neuron]:
    return layer.neurons if isinstance(layer, nn.Layer) else [layer]


def activation_of(neuron: nn.Neuron) -> str:
    function = neuron.activation
    return activation_name(function) or getattr(function, "__name__", type(function).__name__)


class Run:
    """`sums` and `outputs` have a list for each column, and the inputs are column 0."""

    def __init__(
        self, model: nn.Module, sample: Any, target: Any, loss: Callable[..., Any]
    ) -> None:
        self.sums: list[list[Value]] = [[]]
        self.outputs: list[list[Value]] = []
        self.gradients: dict[Value, float] = {}
        self.targets: list[float] = []
        self.notes: list[str] = []
        self.loss: Value | None = None
        output = inputs(sample, labels=getattr(model, "input_labels", ()))
        for layer in layers_of(model, "draw"):
            since = now()
            output = layer(output)
            self.outputs.append(output if isinstance(output, list) else [output])
            self.sums.append([_sum_behind(a, since) for a in self.outputs[-1]])
        self.outputs.insert(0, list(two_vectors(self.sums[1][0].operands)[1]))  # type: ignore[arg-type]
        self.criterion = loss
        self.target = list(target) if isinstance(target, (Iterator, range)) else target
        if target is not None:
            self._differentiate(loss(output, self.target))

    def _differentiate(self, result: Value) -> None:
        if not isinstance(result, Value):
            raise TypeError(f"the loss must give one Value, not {type(result).__name__}")
        self.loss = result
        self.targets = [
            t.data if isinstance(t, Value) else t for t in trees.flatten(self.target)[0]
        ]
        given = [*map(figure, self.targets[:_MOST_TARGETS])]
        given += ["…"] * (len(self.targets) > _MOST_TARGETS)
        name = getattr(self.criterion, "__name__", "").strip("<>").replace("lambda", "") or "loss"
        self.describe_loss = f"{name}, target {', '.join(given)}"
        self.notes.append(f"L = {figure(result.data)}  ({self.describe_loss})")
        if math.isfinite(result.data):
            nodes = topological_sort(result) + [z for column in self.sums for z in column]
            self.gradients = dict(zip(nodes, as_floats(result, nodes)))
        else:
            self.notes.extend(textwrap.wrap(f"No δ: {not_finite(result)}", 80))


def _sum_behind(output: Value, since: int) -> Value:
    for node in ancestors([output], since):
        if node.order > since and is_weighted_sum(node):
            return node
    raise ValueError("a unit's output does not come from its weighted sum; try draw(model(x))")
