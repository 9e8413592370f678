"""Whether a graph's gradients are all in place, or a student is still filling them in."""

from __future__ import annotations

import math
from collections.abc import Mapping

from ...engine import Value
from ..render.graph_view import GraphView

_MOST_SHARES = 8  # each one doubles the part-sums to try


def is_under_way(graph: GraphView, gradients: Mapping[Value, float]) -> bool:
    """Whether some `.grad` holds only part of its due, which `backward()` never leaves."""
    due = [node for node, slope in gradients.items() if node.grad != slope and slope == slope]
    if any(node.grad == 0 for node in due):
        return True
    shares: dict[Value, list[float]] = {
        node: [] for node in due if len(graph.users[node]) <= _MOST_SHARES
    }
    for user in dict.fromkeys(user for node in shares for user in graph.users[node]):
        for _, parent, slope in user.edges():
            if parent in shares:
                shares[parent].append(gradients.get(user, 0.0) * slope)
    return any(_is_part_sum(node.grad, terms) for node, terms in shares.items())


def _is_part_sum(number: float, terms: list[float]) -> bool:
    """Of some terms but not all, to the two figures that a hand calculation keeps."""
    sums = [0.0]
    for term in terms if len(terms) <= _MOST_SHARES else []:
        sums += [total + term for total in sums]
    return any(math.isclose(number, total, rel_tol=0.02) for total in sums[:-1])
