"""The paths from x to y, as steps between named nodes. No path is ever listed by itself."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ...engine import Value
from ...numerics.chain_rule import pull_back
from ...numerics.node import by_order
from ...numerics.wide import Wide
from ..graph import Graph, wide_slopes
from .formulas import Formula, length, product, total
from .symbols import Algebra, Relation

LONGEST_FORMULA, MOST_FOLDED = 64, 40


class Paths:
    """The nodes on some path from `x`, or from `others`, to `y`. The `stops` have names."""

    def __init__(
        self,
        graph: Graph,
        y: Value,
        x: Value,
        stop_everywhere: bool = False,
        others: Sequence[Value] = (),
    ) -> None:
        self.graph, self.y, self.x = graph, y, x
        reached = {x, *others}
        for node in graph.nodes:
            if x.order < node.order <= y.order and not reached.isdisjoint(node.sources()[0]):
                reached.add(node)
        self.users: dict[Value, list[Value]] = {y: []} if y in reached else {}
        self.parents: dict[Value, list[Value]] = {}
        for node in reversed(graph.nodes):
            if node in self.users:
                self.parents[node] = [p for p in dict.fromkeys(node.parents) if p in reached]
                for parent in self.parents[node]:
                    self.users.setdefault(parent, []).append(node)
        self.nodes = list(self.parents)[::-1]
        self.stops = {n for n in self.nodes if stop_everywhere or n.label or n is x or n is y}
        self.algebra = Algebra(graph, self.stops)

    def above(self, node: Value) -> list[Value]:
        """The stops one step nearer to y."""
        return self._next_stops(node, self.users)[0]

    def below(self, node: Value) -> list[Value]:
        """The stops one step nearer to x."""
        return self._next_stops(node, self.parents)[0]

    def _next_stops(
        self, start: Value, links: dict[Value, list[Value]]
    ) -> tuple[list[Value], set[Value]]:
        """The stops that the links lead to, and the nodes passed on the way."""
        stops, passed, queue = set[Value](), set[Value](), [start]
        for node in queue:  # grows as we go
            for linked in links[node]:
                if linked in self.stops:
                    stops.add(linked)
                elif linked not in passed:
                    passed.add(linked)
                    queue.append(linked)
        return sorted(stops, key=by_order), passed

    def has_detour(self, top: Value, bottom: Value) -> bool:
        """Whether `bottom` reaches `top` by way of another stop, as well as in one step."""
        others = [stop for stop in self.below(top) if stop is not bottom]
        return not set(self.users[bottom]).isdisjoint(self._between(others, bottom, True))

    def bottlenecks(self) -> list[Value]:
        """The stops that every path passes through, from x to y: no edge jumps over them."""
        found, furthest = [], self.x.order
        for node in self.nodes:
            if node.order == furthest and node in self.stops:
                found.append(node)
            if users := self.users[node]:
                furthest = max(furthest, users[0].order)
        return found

    def flow(self, grads: dict[Value, float], bottom: Value) -> dict[Value, float]:
        """Send gradients down as far as `bottom`. A node that nothing flows to is left out."""
        return self._flow(grads, bottom, through_stops=True)

    def step(self, grads: dict[Value, float], bottom: Value) -> float:
        """How much of these stops' gradients reaches `bottom` without passing another stop."""
        return self._flow(grads, bottom, through_stops=False).get(bottom, 0.0)

    def brought(self, stops: list[Value], grads: dict[Value, float], bottom: Value) -> float:
        """`step`, for some of the stops that a `flow` gave these gradients."""
        return self.step({stop: grads[stop] for stop in stops if stop in grads}, bottom)

    def _flow(
        self, grads: dict[Value, float], bottom: Value, through_stops: bool
    ) -> dict[Value, float]:
        nodes = self._between(grads, bottom, through_stops)
        wanted = {node.order: node for node in nodes if through_stops or node not in self.stops}
        wanted[bottom.order] = bottom
        # Wide numbers, as in the engine's own slower pass, so that 0 × ∞ means the same here.
        seeds = {node.order: Wide(grad) for node, grad in grads.items()}
        found = pull_back(nodes, seeds, wide_slopes, wanted)
        return {node: float(found[order]) for order, node in wanted.items() if order in found}

    def _between(self, tops: Iterable[Value], bottom: Value, through_stops: bool) -> list[Value]:
        """The tops and the nodes from there down to `bottom`, oldest first."""
        nodes = [top for top in tops if top.order > bottom.order]
        found = set(nodes)
        for node in nodes:  # grows as we go
            for parent in self.parents[node]:
                is_open = through_stops or parent not in self.stops
                if is_open and parent.order > bottom.order and parent not in found:
                    found.add(parent)
                    nodes.append(parent)
        return sorted(nodes, key=by_order)

    def formula(self, top: Value, bottom: Value) -> tuple[Formula | None, list[Relation]]:
        """The formula of one step, unless it is too long to read, and the conditions for it."""
        folded = self._next_stops(bottom, self.users)[1] & self._next_stops(top, self.parents)[1]
        if len(folded) > MOST_FOLDED:
            return None, []
        slopes: dict[Value, Formula] = {top: 1.0}
        relations: list[Relation] = []
        for node in [top, *sorted(folded, key=by_order, reverse=True)]:
            if (upstream := slopes.get(node, 0.0)) == 0:
                continue
            wanted = [p if p is bottom or p in folded else None for p in node.sources()[0]]
            local, found = self.algebra.slopes(node, wanted)
            relations += found
            for parent, slope in local:
                slopes[parent] = total(slopes.get(parent, 0.0), product(upstream, slope))
                if length(slopes[parent]) > LONGEST_FORMULA:
                    return None, []
        return slopes.get(bottom, 0.0), relations
