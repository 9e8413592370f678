"""What a picture adds to the shared view of a graph: hidden nodes, paths and formulas."""

from __future__ import annotations

import math
import sys
from collections.abc import Collection, Iterable

from ...engine import Value
from ...numerics.chain_rule import pull_back
from ...numerics.node import by_order
from ...numerics.wide import Wide
from ...value.errors import not_finite
from ..model import graph as shared
from ..model.graph import is_weighted_sum as is_weighted_sum
from ..model.graph import wide_slopes
from .formulas import Writer
from .style import Pieces, as_text, plural

_MOST_PATHS = 10**12  # counting stops here: the exact count can have as many digits as nodes
_ROUNDING = 4 * sys.float_info.epsilon
_MOST_VISITS = 5_000_000  # to hidden nodes; one that feeds n boxes is visited n times


class Graph(shared.Graph):
    def __init__(self, results: Value | Iterable[Value]) -> None:
        super().__init__(results)
        self.ends = set(self.results)
        self.visible, self.hidden = self.nodes, set[Value]()
        # For each visible operation: where its arrows come from, and the numbers that it saw.
        self.inputs = {node: node.sources() for node in self.nodes if node.op}
        self.bridged: dict[Value, list[Value]] = {}  # the hidden nodes that a box stands for
        spoilt = [y for y in self.results if not math.isfinite(y.peek())]
        self.trouble = str(not_finite(spoilt[0])) if spoilt else ""

    def hide(self, nodes: Collection[Value]) -> None:
        """Leave these nodes out. Arrows then reach through them, from one box to the next."""
        self.hidden = set(nodes) - self.ends
        self.visible = [node for node in self.nodes if node not in self.hidden]
        self.inputs = {node: node.sources() for node in self.visible if node.op}
        self.bridged, visits = {}, 0
        for node in self.inputs:
            behind, sources = [node], dict[Value, None]()
            found = set(behind)
            for inner in behind:  # grows as we go
                for parent in inner.parents:
                    visits += 1
                    if parent not in self.hidden:
                        sources[parent] = None
                    elif parent not in found:
                        found.add(parent)
                        behind.append(parent)
            if visits > _MOST_VISITS:
                raise ValueError(
                    f"hiding these nodes means following over {_MOST_VISITS:,} edges. Label the "
                    "nodes that many others share, or draw without hide_unnamed."
                )
            if len(behind) > 1:
                self.bridged[node] = sorted(behind, key=by_order)
                self.inputs[node] = list(sources), list(map(self.as_used, sources))

    def edges_into(self, node: Value) -> list[tuple[int, Value, float]]:
        """For each arrow: its place, its tail, and the slope over all hidden ways from there."""
        if node not in self.bridged:
            return list(node.edges())
        behind = [inner for inner in self.bridged[node] if inner.op]
        wanted = {parent.order for inner in behind for parent in inner.parents}
        seed = {node.order: Wide(1.0)}
        slopes = pull_back(behind, seed, wide_slopes, wanted)
        sizes = pull_back(behind, seed, lambda *at: [abs(x) for x in wide_slopes(*at)], wanted)
        edges = []
        for place, tail in enumerate(p for p in self.inputs[node][0] if p is not None):
            slope, size = (float(found.get(tail.order, 0.0)) for found in (slopes, sizes))
            cancels = abs(slope) < _ROUNDING * size < math.inf  # as in ∂σ²/∂μ, which is 0
            edges.append((place, tail, 0.0 if cancels else slope))
        return edges

    def count_edges(self) -> int:
        return sum(p is not None for parents, _ in self.inputs.values() for p in parents)

    def paths_from(self, start: Value) -> dict[Value, int]:
        """The boxes between `start` and the results, and how many paths lead to each."""
        paths = {start: 1} if start in self.names else {}
        for node, (parents, _) in self.inputs.items():
            if arriving := sum([paths.get(p, 0) for p in parents if p is not None]):
                paths[node] = min(arriving, _MOST_PATHS)
        return paths

    def written(self, node: Value, room: int, numbers: bool = False) -> Pieces:
        """The operation on its operands' names, or on their values: `x × 3`, `σ(0.17)`.

        A formula much longer than `room` characters is summed up instead.
        """
        return Writer(self, self.hidden, numbers).within(node, room, self.inputs[node][0])

    def formula(self, node: Value, room: int, numbers: bool = False) -> str:
        return as_text(self.written(node, room, numbers))


def describe_paths(count: int) -> str:
    return "at least " * (count == _MOST_PATHS) + plural(count, "path")
