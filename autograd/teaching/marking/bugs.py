"""The gradients that a backward pass would give with one of the usual bugs in it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ...engine import Value
from ...numerics import floats
from ...numerics.chain_rule import pull_back
from ...numerics.wide import float_slopes
from ..model.graph import Graph, name_of
from ..notation.names import shown
from .catalogue import Mistake
from .formulas import PRODUCTS, partner
from .reference import Array, Key

Slopes = dict[Value, list[float]]  # for the nodes whose slopes a bug changes


class Activation(NamedTuple):
    function: Callable[[float], float]
    slope: Callable[[float], float]  # from the output


ACTIVATIONS = {
    "sigmoid": Activation(floats.sigmoid, lambda a: a * (1 - a)),
    "tanh": Activation(math.tanh, lambda a: 1 - a * a),
    "ReLU": Activation(floats.relu, lambda a: float(a > 0)),
}


class Unit(NamedTuple):
    z: Value
    a: Value
    activation: str


class Bug(NamedTuple):
    mistake: Mistake | None  # None for a convention that is as right as the engine's
    words: str
    gradients: Mapping[Key, Array]


class Network:
    """A loss's graph, seen as arrays and layers."""

    def __init__(self, loss: Value, leaves: Mapping[Key, list[Value]], arrays: Mapping[Key, Array]):
        self.graph = Graph(loss, [leaf for array in leaves.values() for leaf in array])
        self.leaves, self.arrays = leaves, arrays
        self.gradients = self._as_arrays(self.graph.gradients.__getitem__)

    @cached_property
    def layers(self) -> dict[Value, int]:
        """For each node, how many layers of weights lie between it and the loss."""
        layers = dict.fromkeys(self.graph.names, 0)
        for node in reversed(self.graph.nodes):
            parents = node.parents
            is_layer = name_of(node) in PRODUCTS and any(not parent.op for parent in parents)
            for parent in parents:
                layers[parent] = max(layers[parent], layers[node] + (is_layer and bool(parent.op)))
        return layers

    def layer_of(self, key: Key) -> int:
        return max((self.layers[leaf] for leaf in self.leaves[key]), default=0)

    @cached_property
    def units(self) -> list[Unit]:
        """Activations, known by their numbers, so that 1 / (1 + np.exp(-z)) is a sigmoid too."""
        source: dict[Value, Value] = {}  # the one node that each is a function of
        units: dict[Value, Unit] = {}
        for node in self.graph.nodes:
            sources = {source[parent] for parent in node.parents}
            is_new = len(sources) != 1 or not next(iter(sources)).op
            z = source[node] = node if is_new else sources.pop()
            if is_new or z in units:
                continue
            for name, activation in ACTIVATIONS.items():
                if math.isclose(node.peek(), activation.function(z.peek()), rel_tol=1e-11):
                    units[z] = Unit(z, node, name)
        return list(units.values())

    def conventions(self) -> Iterator[Bug]:
        """At exactly 0, a ReLU's slope may be taken as 0 or as 1."""
        kinks = [u for u in self.units if u.activation == "ReLU" and u.z.peek() == 0]
        for slope in (0.0, 1.0) if kinks else ():
            yield self._bug(None, "", {u.a: self._with_slope(u, slope) for u in kinks})

    def bugs(self) -> Iterator[Bug]:
        """Those that spoil every gradient behind some layer."""
        depths = sorted({self.layers[unit.a] for unit in self.units})
        groups = [[unit for unit in self.units if self.layers[unit.a] == d] for d in depths]
        groups += [list(chain(*groups[i:])) for i in (0, 1) if len(groups) > i + 1]
        for units in groups:
            yield from self._in_slopes(units)
        for key, array in self.arrays.items():
            if array.ndim == 2 and array.shape[0] == array.shape[1] > 1:
                used = dict(zip(self.leaves[key], array.T.ravel().tolist()))
                words = f"the gradient goes back through {shown(str(key))} the wrong way round"
                yield self._bug("wrong operand", f"{words}: check its .T", self._reading(used))
        sums = {unit.a: unit.z.peek() for unit in self.units}
        words = "it takes the layer's inputs from before their activation: z for a"
        yield self._bug("wrong operand", words, self._reading(sums))

    def drifts(self) -> Iterator[Bug]:
        """How the gradients change, for each unit of rate, if an array is stepped too soon."""
        for key, array in self.arrays.items():
            if array.ndim > 1:
                stepped = (array - self.gradients[key]).ravel().tolist()
                words = f"it goes back through {shown(str(key))} after that has been updated"
                used = self._reading(dict(zip(self.leaves[key], stepped)))
                bug = self._bug("updated weight", words, used)
                drift = {k: bug.gradients[k] - true for k, true in self.gradients.items()}
                yield bug._replace(gradients=drift)

    def terms(self, key: Key) -> Array | None:
        """What each use of the array adds to its gradient: one row for each sample, as a rule."""
        columns = []
        for leaf in self.leaves[key]:
            column = []
            for user in self.graph.users[leaf]:
                slopes = zip(user.sources()[0], self._slopes[user])
                slope = sum(slope for parent, slope in slopes if parent is leaf)
                column.append(self.graph.gradients[user] * slope)
            columns.append(column)
        if len({len(column) for column in columns}) != 1 or len(columns[0]) < 2:
            return None
        return np.array(columns).T.reshape(-1, *self.arrays[key].shape)

    def _in_slopes(self, units: list[Unit]) -> Iterator[Bug]:
        names = " and ".join(dict.fromkeys(unit.activation for unit in units))

        def bug(mistake: Mistake, words: str, slope: Callable[[Activation, Unit], float]) -> Bug:
            slopes = {u.a: self._with_slope(u, slope(ACTIVATIONS[u.activation], u)) for u in units}
            return self._bug(mistake, words, slopes)

        yield bug("missing factor", f"the slope of the {names} is left out", lambda f, u: 1.0)
        words = f"the slope of the {names} is taken at its output a, not at z"
        yield bug("wrong operand", words, lambda f, u: f.slope(f.function(u.a.peek())))
        words = f"the slope of the {names} is worked from z, by the formula that is meant for a"
        yield bug("wrong operand", words, lambda f, u: f.slope(u.z.peek()))
        words = f"the output of the {names} is used in place of its slope"
        yield bug("wrong formula", words, lambda f, u: u.a.peek())
        words = f"the slope of the {names} is put in twice"
        yield bug("wrong formula", words, lambda f, u: f.slope(u.a.peek()) ** 2)
        for name, other in ACTIVATIONS.items():
            if name != names:
                words = f"the slope of the {names} is worked by the formula for {name}"
                yield bug("wrong formula", words, lambda f, u, g=other: g.slope(u.a.peek()))  # type: ignore[misc]

    def _with_slope(self, unit: Unit, wanted: float) -> list[float]:
        """Slopes for the activation's last node that make the whole of it have this slope."""
        parents = unit.a.sources()[0]
        if unit.activation == "ReLU":
            first = next((i for i, parent in enumerate(parents) if parent is unit.z), None)
            return [wanted * (i == first) for i in range(len(parents))]
        true = ACTIVATIONS[unit.activation].slope(unit.a.peek())
        return [slope * wanted / true if true else slope for slope in self._slopes[unit.a]]

    def _reading(self, used: Mapping[Value, float]) -> Slopes:
        """The slopes of products, if the backward pass reads other numbers for these factors."""
        changed: Slopes = {}
        for node in {user for factor in used for user in self.graph.users[factor]}:
            if name_of(node) in PRODUCTS:
                slopes = changed[node] = list(self._slopes[node])
                for place, parent in enumerate(node.sources()[0]):
                    other = partner(node, place)
                    if parent is not None and parent in used and other is not None:
                        slopes[other] = used[parent]
        return changed

    @cached_property
    def _slopes(self) -> Slopes:
        return {n: float_slopes(n.op, n.sources()[1]) if n.op else [] for n in self.graph.nodes}

    def _bug(self, mistake: Mistake | None, words: str, changed: Slopes) -> Bug:
        slopes, nodes = self._slopes | changed, self.graph.nodes
        seeds, wanted = {self.graph.result.order: 1.0}, {node.order for node in nodes}

        def slopes_at(node: Value, *_: Any) -> list[float]:
            return slopes[node]

        found = pull_back(nodes, seeds, slopes_at, wanted)
        return Bug(mistake, words, self._as_arrays(lambda leaf: found.get(leaf.order, 0.0)))

    def _as_arrays(self, gradient_of: Callable[[Value], float]) -> dict[Key, Array]:
        return {
            key: np.reshape([gradient_of(leaf) for leaf in leaves], self.arrays[key].shape)
            for key, leaves in self.leaves.items()
        }
