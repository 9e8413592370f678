"""Which nodes lie between the two ends of a derivative, and its exact value."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from ...engine import Value
from ...transforms.derivatives import as_floats
from ..model.graph import Graph
from .questions import Question

LONGEST_SHORTCUT = 64  # nodes


class Route(NamedTuple):
    via: list[Value]  # the nodes next to one end that lead to the other
    exact: float | None  # None if no path joins the ends


class Routes:
    """Derivatives share their working, so that a claim for every node costs one pass in all.

    Many derivatives of one node are worked backwards, as in backpropagation. Many derivatives in
    one node, such as dh1/dw, dh2/dw, …, are worked forwards, each from the one before.
    """

    def __init__(self, graph: Graph, asked: Iterable[Question]) -> None:
        self.graph = graph
        self.depth: dict[Value, int] = {}  # the longest way down to a leaf
        for node in graph.nodes:
            self.depth[node] = 1 + max((self.depth[parent] for parent in node.parents), default=-1)
        self._users = {n: sorted(us, key=self.depth.__getitem__) for n, us in graph.users.items()}
        self._tops = Counter[Value]()
        self._tops_over = defaultdict[Value, list[Value]](list)
        for question in dict.fromkeys(asked):
            if question.top is not None:
                self._tops[question.top] += 1
                self._tops_over[question.node].append(question.top)
        for tops in self._tops_over.values():
            tops.sort(key=self.depth.__getitem__)
        self._edges: dict[Value, dict[Value, dict[int, float]]] = {}
        self._routes = defaultdict[Value, dict[Value, Route]](dict)

    def slopes(self, node: Value, parent: Value) -> dict[int, float]:
        """The local derivative at each place where `parent` is an operand."""
        if node not in self._edges:
            edges = self._edges[node] = {}
            for place, source, slope in node.edges():
                edges.setdefault(source, {})[place] = slope
        return self._edges[node].get(parent, {})

    def is_step(self, node: Value, parent: Value) -> bool:
        """Whether one edge, and surely no longer path, joins the two."""
        return self.depth[node] == self.depth[parent] + 1 and bool(self.slopes(node, parent))

    def exact(self, top: Value, bottom: Value) -> float:
        if top is self.graph.result:
            return self.graph.gradients[bottom]
        exact = self.route(top, bottom).exact or 0.0
        # The engine knows what to make of an overflow, and of 0 × ∞.
        return exact if math.isfinite(exact) else as_floats(top, [bottom])[0]

    def suits_forwards(self, top: Value, bottom: Value) -> bool:
        return self._tops[top] < len(self._tops_over.get(bottom, ())) - 1

    def is_forwards(self, top: Value, bottom: Value) -> bool:
        return top is not self.graph.result and self.suits_forwards(top, bottom)

    def parents_over(self, top: Value, bottom: Value) -> list[Value]:
        return [p for p in dict.fromkeys(top.parents) if self.depth[p] > self.depth[bottom]]

    def route(self, top: Value, bottom: Value) -> Route:
        pending = [(top, bottom)]
        while pending:
            upper, lower = pending[-1]
            if lower in self._routes[upper]:
                pending.pop()
                continue
            forwards = self.is_forwards(upper, lower)
            if forwards:
                rests = {via: (via, lower) for via in self.parents_over(upper, lower)}
            else:
                rests = {via: (upper, via) for via in self._below(upper, self._users[lower])}
            if waiting := [(a, b) for a, b in rests.values() if b not in self._routes[a]]:
                pending += waiting
                continue
            terms = [1.0] if upper is lower else list(self.slopes(upper, lower).values())
            joined = []
            for via, (a, b) in rests.items():
                if (rest := self._routes[a][b].exact) is not None:
                    joined.append(via)
                    slopes = self.slopes(upper, via) if forwards else self.slopes(via, lower)
                    terms += [rest * slope for slope in slopes.values()]
            self._routes[upper][lower] = Route(joined, sum(terms) if terms else None)
        return self._routes[top][bottom]

    def shortcuts(self, top: Value, bottom: Value) -> dict[Value, Value]:
        """For users of `bottom`, a node m for which the student gave ∂m/∂bottom.

        Their figure times ∂top/∂m then stands for all the paths through those users.
        """
        taken: dict[Value, Value] = {}
        for stop in reversed(self._below(top, self._tops_over.get(bottom, []))):
            if self.route(top, stop).exact is None or self.route(stop, bottom).exact is None:
                continue
            inside = self._inside(stop, bottom)
            users = [node for node in inside if self.slopes(node, bottom)]
            if not any(user in taken for user in users):
                taken |= dict.fromkeys(users, stop)
        return taken

    def _inside(self, stop: Value, bottom: Value) -> list[Value]:
        """`stop` and the nodes between the two; or none, if a path leaves them on the way."""
        if not self.route(stop, bottom).via:
            return [stop]
        inside, found = [stop], {stop}
        for node in inside:
            for parent in self.parents_over(node, bottom):
                if parent not in found and self.route(parent, bottom).exact is not None:
                    inside.append(parent)
                    found.add(parent)
            if len(inside) > LONGEST_SHORTCUT:
                return []
        is_closed = all(user in found for node in inside[1:] for user in self._users[node])
        return inside if is_closed else []

    def _below(self, top: Value, nodes: list[Value]) -> list[Value]:
        return list(takewhile(lambda node: self.depth[node] < self.depth[top], nodes))
