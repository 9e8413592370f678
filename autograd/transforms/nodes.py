"""Small ways to make and find nodes, which the transforms and the compiler share."""

from __future__ import annotations

from collections.abc import Sequence

from .. import engine
from ..engine import Scalar, Value
from ..numerics.node import by_order
from ..rules.choices import identity


def now() -> int:
    """A number above the `order` of every node so far, and below that of every node to come."""
    return next(engine.counter)


def ancestors(results: Sequence[Value], since: int = 0) -> list[Value]:
    """As `topological_sort`, for several results. It stops at any node older than `since`."""
    found = {node.order: node for node in results}
    nodes = list(found.values())
    for node in nodes:  # the list grows as we go
        for operand in node.operands if node.order >= since else ():
            if isinstance(operand, Value) and operand.order not in found:
                found[operand.order] = operand
                nodes.append(operand)
    return sorted(nodes, key=by_order)


def as_node(scalar: Scalar) -> Value:
    return scalar if isinstance(scalar, Value) else engine.record(identity, identity.number(scalar))


def argument(number: float) -> Value:
    """A leaf that stands for a plain number, and so compares as one."""
    leaf = Value(number)
    leaf.role = "argument"
    return leaf
