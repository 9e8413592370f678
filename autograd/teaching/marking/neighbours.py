"""The nodes that a student may take one for, found from the shape of the graph alone."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from ...engine import Value
from ...numerics.operation import two_vectors
from ..model.graph import Graph, name_of
from .formulas import PRODUCTS, partner

MOST = 12  # of each kind: nobody works a wider layer by hand


class Pair(NamedTuple):
    """The two factors of one term in a weighted sum. None is a plain number."""

    first: Value | None
    second: Value | None

    def factor(self, is_first: bool) -> Value | None:
        return self.first if is_first else self.second


class Neighbours:
    def __init__(self, graph: Graph) -> None:
        self.users = graph.users
        self.nearby = lru_cache(None)(self._nearby)
        self.pairs = lru_cache(None)(self._pairs)

    def _nearby(self, start: Value) -> list[Value]:
        """The labelled nodes within two labelled steps, nearest first."""
        queue, seen, found = deque([(start, 0)]), {start}, []
        while queue and len(seen) < 8 * MOST:
            node, steps = queue.popleft()
            for other in (*node.sources()[0][:MOST], *self.users[node][:MOST]):
                if other is not None and other not in seen:
                    seen.add(other)
                    found += [other] if other.label else []
                    if steps + bool(other.label) < 2:
                        queue.append((other, steps + bool(other.label)))
        return found[: 2 * MOST]

    def outputs(self, node: Value) -> Iterator[Value]:
        """The labelled nodes that this one leads straight to: a unit's z, and then its a."""
        for _ in range(MOST):
            if node.label:
                yield node
            if len(self.users[node]) != 1:
                return
            [node] = self.users[node]

    def twins(self, node: Value) -> list[Value]:
        """Nodes that do the same thing to an operand of this one, as a layer's units do."""
        parents = [parent for parent in node.sources()[0][-MOST:] if parent is not None]
        others = (user for parent in parents for user in self.users[parent][:MOST])
        alike = dict.fromkeys(u for u in others if u.op is node.op and u is not node)
        return list(islice(alike, MOST))

    # A weighted sum may be one node, or be written out with * and +.

    def unit(self, node: Value) -> Value:
        """The whole sum that this node is a term of."""
        for _ in range(MOST):
            users = self.users[node]
            if len(users) != 1 or name_of(users[0]) not in ("add", "sum"):
                break
            if node.label and name_of(node) != "multiply":
                break
            [node] = users
        return node

    def _pairs(self, unit: Value) -> list[Pair]:
        pairs, pending = list[Pair](), [unit]
        for _ in range(4 * MOST):
            node = pending.pop()
            parents = node.sources()[0]
            if len(parents) > 2 * MOST + 1:
                return []
            if name_of(node) in PRODUCTS:
                pairs += map(Pair, *two_vectors(parents))
            elif name_of(node) in ("add", "sum"):
                pending += [p for p in reversed(node.parents) if len(self.users[p]) == 1]
            if not pending:
                return pairs
        return []

    def peers(self, user: Value, place: int) -> list[Value | None]:
        """What stands in this operand's position in the sum's other terms, from the next one on."""
        if (found := self._term(user, place)) is None:
            return []
        pairs, i, is_first = found
        return [pair.factor(is_first) for pair in pairs[i + 1 :] + pairs[:i]]

    def transposed(self, user: Value, place: int) -> Value | None:
        """W[i][j], if this operand is W[j][i]: the weight of unit j from input i."""
        if (found := self._term(user, place)) is None:
            return None
        pairs, i, is_first = found
        if (source := pairs[i].factor(not is_first)) is None:
            return None
        fed = [u for u in self.users[source][:MOST] if name_of(u) in PRODUCTS]
        layer = list(dict.fromkeys(map(self.unit, fed)))
        j = next((j for j, unit in enumerate(layer) if unit is self.unit(user)), None)
        if j is None or i >= len(layer) or j >= len(row := self.pairs(layer[i])):
            return None
        return row[j].factor(is_first)

    def _term(self, user: Value, place: int) -> tuple[list[Pair], int, bool] | None:
        """The terms of the operand's sum, which of them it is in, and if it is the first factor."""
        if name_of(user) not in PRODUCTS or (other := partner(user, place)) is None:
            return None
        parents, pairs = user.sources()[0], self.pairs(self.unit(user))
        first, second = parents[min(place, other)], parents[max(place, other)]
        for i, pair in enumerate(pairs):
            if pair.first is first and pair.second is second:
                return pairs, i, place < other
        return None
