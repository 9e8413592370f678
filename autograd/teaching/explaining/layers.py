"""A layer's part in a graph, as vectors and matrices. `matrix_form.py` writes it out."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from ...engine import Value
from ...models.building import activation_name, identity
from ...nn import Layer, Neuron
from ...numerics.operation import two_vectors
from ..graph import Graph, WeightedSum, is_weighted_sum, same
from .paths import Paths
from .probabilities import CrossEntropy

Vector = list[Value | None]  # a node for each unit, or None where the result does not use the unit


class LayerPass:
    """The first sample's way through a layer. Each further piece is None if it does not apply."""

    def __init__(self, graph: Graph, layer: Layer) -> None:
        self.graph, self.neurons = graph, layer.neurons
        sums = [_sums_of(graph, neuron) for neuron in self.neurons]
        if not any(sums):
            raise ValueError(
                f"{graph.name(graph.result).text!r} was not computed with this layer. Give the "
                "result of a forward pass through its model."
            )
        first = min((z for zs in sums for z in zs), key=lambda z: z.order)
        self.inputs, self.input_values = WeightedSum.of(first).inputs, seen_by(first)[1]
        self.z: Vector = [
            next((z for z in zs if same(WeightedSum.of(z).inputs, self.inputs)), None)
            for zs in sums
        ]
        self.sums = [z for z in self.z if z is not None]
        self.paths = Paths(graph, graph.result, first, others=self.sums)
        self.has_more_samples = sum(map(len, sums)) > len(self.sums)
        all_sums = {z for zs in sums for z in zs}
        users = (user for leaf in leaves_of(layer) for user in graph.users[leaf])
        self.has_other_uses = not all_sums.issuperset(users)

    def gradients(self, nodes: Sequence[Value | None]) -> list[float]:
        return [0.0 if node is None else self.graph.gradients[node] for node in nodes]

    @cached_property
    def a(self) -> Vector | None:
        """The activations, if every path from each sum goes through its own."""
        found: Vector = []
        for neuron, z in zip(self.neurons, self.z):
            stops = [] if z is None else self.paths.above(z)
            if z is not None and not (len(stops) == 1 and _is_output(neuron, z, stops[0])):
                return None
            found.append(stops[0] if stops else None)
        return found

    def activation_slopes(self) -> list[float | None]:
        pairs = zip(self.a or [], self.z)
        return [None if a is None or z is None else self.paths.step({a: 1.0}, z) for a, z in pairs]

    @cached_property
    def _users(self) -> list[Value]:
        """Of the layer's outputs."""
        users = {user for a in self.a or self.z if a is not None for user in self.graph.users[a]}
        return sorted(users, key=lambda user: user.order)

    @cached_property
    def next_sums(self) -> list[Value] | None:
        """The next layer's, if this layer's outputs are their inputs and go nowhere else."""
        outputs = self.a or self.z
        own = set(outputs) - {None}
        for user in self._users:
            weights, inputs, bias = WeightedSum.of(user)
            is_fed = is_weighted_sum(user) and same(inputs, outputs)
            if not is_fed or not own.isdisjoint([*weights, bias]):
                return None
        return self._users or None

    @cached_property
    def cross_entropy(self) -> CrossEntropy | None:
        """The cross-entropy of this layer's outputs, if they go nowhere else."""
        found = CrossEntropy.at(self.graph, self._users[0]) if len(self._users) == 1 else None
        return found if found and same(found.logits.nodes, self.a or self.z) else None

    @cached_property
    def depth(self) -> int:
        """The layer's number, from 1."""
        depths: dict[Value, int] = {}
        for node in self.graph.nodes:
            depths[node] = max([depths[p] for p in node.parents], default=0) + is_weighted_sum(node)
        return depths[self.sums[0]]


def leaves_of(layer: Layer) -> list[Value]:
    """Its weights and biases, frozen ones too."""
    return [leaf for n in layer.neurons for leaf in (*n.w, n.b) if leaf is not None]


def _sums_of(graph: Graph, neuron: Neuron) -> list[Value]:
    """The neuron's z for each sample."""
    users = filter(is_weighted_sum, graph.users[neuron.w[0]])
    return [z for z in users if same(WeightedSum.of(z).weights, neuron.w)]


def _is_output(neuron: Neuron, z: Value, a: Value) -> bool:
    """By its label or, since a user may rename an output, by the operation that made it."""
    is_direct = a.op and a.op.name == activation_name(neuron.activation) and same(a.parents, [z])
    return neuron.activation is not identity and (a.label == neuron.labels[1] or bool(is_direct))


def seen_by(z: Value) -> tuple[Sequence[float], Sequence[float]]:
    """The weights and the inputs that a sum saw."""
    weights, inputs = two_vectors(z.sources()[1])
    return weights[: len(inputs)], inputs
