"""Find a model's units and weights in the graph of one call, whatever class the model is."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from ...engine import Value
from ...models.tables import Array
from ...numerics.operation import OPERATIONS, two_vectors
from ...transforms.derivatives import ancestors

_MOST_UNITS, _MOST_COLUMNS = 16, 10
_WEIGHTED_SUMS = OPERATIONS["dot"], OPERATIONS["affine"]


class Unit(NamedTuple):
    """A neuron or, with no weights, something that neurons take in, such as x1 or x1·x2."""

    key: tuple[int, int]  # the same in every call of the model
    node: Value  # its output
    depth: int
    weights: Sequence[Value] = ()  # and last the bias, if there is one
    sources: Sequence[Value] = ()
    sum: Value | None = None


def find_units(outputs: Sequence[Value]) -> list[Unit]:
    """A node that several neurons take in is listed once for each."""
    nodes = ancestors(outputs)
    children: dict[int, list[Value]] = {node.order: [] for node in nodes}
    for node in nodes:
        for parent in node.parents:
            children[parent.order].append(node)
    depths: dict[int, int] = {}
    units: list[Unit] = []
    columns: dict[int, int] = {}  # each unit's depth, by its node's number
    uses: dict[int, Iterator[int]] = {}  # a recurrent neuron is a unit each time that it is used
    for node in nodes:
        depths[node.order] = max((depths[parent.order] for parent in node.parents), default=0)
        if not _is_neuron(node):
            continue
        weights, sources = two_vectors(node.parents)
        first = weights[0].order
        places = uses.setdefault(first, itertools.count())
        for source in sources:
            behind = depths[source.order]
            depth = columns.setdefault(source.order, behind + (behind > 0))
            units.append(Unit((first, next(places)), source, depth))
        output = _activated(node, children)
        depth = 1 + max(columns[source.order] for source in sources)
        depths[node.order] = columns[output.order] = depth
        units.append(Unit((first, next(places)), output, depth, weights, sources, node))
    return units


def _is_neuron(node: Value) -> bool:
    parents: Any = node.sources()[0]
    if node.op not in _WEIGHTED_SUMS or not parents or any(p is None for p in parents):
        return False
    weights = two_vectors(parents)[0]
    return all(
        w.op is None and (node.label or (w.role == "parameter" and w.requires_grad))
        for w in weights
    )


def _activated(z: Value, children: dict[int, list[Value]]) -> Value:
    """A neuron's output: the node that it labelled, or else a function of z alone."""
    own, reached = {z.order}, [z]
    for node in reached:
        for child in children[node.order]:
            if child.order not in own and all(parent.order in own for parent in child.parents):
                if child.label and not _is_neuron(child):
                    return child
                own.add(child.order)
                reached.append(child)
    after = children[z.order]
    return after[0] if len(after) == 1 and len(reached) > 1 else z


class Anatomy:
    """`columns` holds all the units by depth, and `shown` those that there is room to draw."""

    def __init__(self, outputs: Sequence[Value], parameters: Sequence[Value]) -> None:
        self.outputs, by_node = outputs, dict[int, Unit]()
        for unit in find_units(outputs):
            by_node.setdefault(unit.node.order, unit)
        units = by_node.values()
        depths = sorted({unit.depth for unit in units})
        self.columns = [[unit for unit in units if unit.depth == depth] for depth in depths]
        numbers = [*range(len(depths))]
        if len(numbers) > _MOST_COLUMNS:
            numbers = numbers[: _MOST_COLUMNS // 2] + numbers[-_MOST_COLUMNS // 2 :]
        self.shown = {number: self.columns[number][:_MOST_UNITS] for number in numbers}
        self.in_view = [unit for column in self.shown.values() for unit in column]
        self.parameters = parameters
        self.place = {parameter.order: i for i, parameter in enumerate(parameters)}

    @cached_property
    def layers(self) -> dict[str, list[int]]:
        """The places of each layer's parameters. Those of no neuron are grouped as "other"."""
        users: dict[tuple[int, ...], list[int]] = {}  # a recurrent layer fills several columns
        for number, column in enumerate(self.columns):
            orders = dict.fromkeys(weight.order for unit in column for weight in unit.weights)
            if places := tuple(self.place[order] for order in orders if order in self.place):
                users.setdefault(places, []).append(number)
        layers = {
            f"{numbers[0]}" + f"–{numbers[-1]}" * (len(numbers) > 1): list(places)
            for places, numbers in users.items()
        }
        rest = sorted(set(self.place.values()).difference(*layers.values()))
        return layers | ({"other" if layers else "all": rest} if rest else {})

    def values(self, leaves: Sequence[Value], weights: Array) -> list[float]:
        """What these leaves held when the parameters were `weights`. A frozen one never moves."""
        return [
            float(weights[self.place[leaf.order]]) if leaf.order in self.place else leaf.data
            for leaf in leaves
        ]
