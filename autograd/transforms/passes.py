"""The backward passes that a transform needs: one for a gradient, or several for a Jacobian."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ..engine import Value
from ..functions.vectors import dot
from ..numerics.operation import OPERATIONS, Scalar
from ..value import mode
from ..value.errors import require_finite
from .derivatives import as_floats, as_graph, record_gradients
from .nodes import as_node

Rows = Sequence[Sequence[Scalar]]
_PASSING_ON = {OPERATIONS[name] for name in ("identity", "negate", "where")}


def gradient_of(
    y: Value,
    xs: list[Value],
    keep_graph: bool,
    allow_nan: bool = False,
    nodes: list[Value] | None = None,
) -> Sequence[Scalar]:
    """`nodes` are y's graph back to the leaves `xs`, if it has been sorted already."""
    if not (mode.tracing() or math.isfinite(y.peek())) and (_is_guard(y, xs) or allow_nan):
        slope = 0.0 if _is_guard(y, xs) else math.nan
        return [as_node(slope) if keep_graph else slope for _ in xs]
    if keep_graph:
        return as_graph(y, xs)
    return as_floats(y, xs, nodes)


def _is_guard(y: Value, xs: list[Value]) -> bool:
    """Whether `y` is an infinity that was written out, as in `return inf`, and not computed."""
    node: Value | None = y
    while node is not None and node.op in _PASSING_ON and not any(node is x for x in xs):
        parents, seen = node.sources()
        node = parents[(1 if seen[0] else 2) if node.op is OPERATIONS["where"] else 0]
    return node is None and math.isinf(y.peek())


def seeded_gradients(ys: list[Value], seeds: list[Scalar], xs: list[Value]) -> Sequence[Scalar]:
    """Σ seed × ∂y/∂x for each x, as a graph."""
    slopes = list(map(as_node, record_gradients(ys, seeds, xs)))
    if trace := mode.tracing():
        trace.must_be_finite += *ys, *slopes
        return slopes
    # The numbers come from the pass that is checked against overflow and underflow.
    require_finite(weighed := as_node(dot([as_node(seed).peek() for seed in seeds], ys)))
    slopes = [+slope for slope in slopes]
    for slope, number in zip(slopes, as_floats(weighed, xs)):
        slope.data = number
    return slopes


def jacobian_rows(
    ys: list[Value], xs: list[Value], keep_graph: bool, allow_nan: bool = False
) -> Rows:
    """The Jacobian, in one backward pass per output or, if that is far fewer, per input."""
    if xs and len(ys) > 4 * len(xs) + 4 and (columns := columns_of(ys, xs, keep_graph, list)):
        return list(zip(*columns))
    return [gradient_of(y, xs, keep_graph, allow_nan) for y in ys]


def columns_of(
    ys: list[Value],
    xs: list[Value],
    keep_graph: bool,
    combine: Callable[[list[Value]], list[Scalar]],
) -> Rows | None:
    """The Jacobian's columns, or the sums of them that `combine` makes; None if that fails.

    The gradient of u·y is Jᵀu, and the gradient of that in u is a column of J.
    """
    us = [as_node(1.0) for _ in ys]
    try:
        slopes = combine(as_graph(as_node(dot(us, ys)), xs))
        columns = [gradient_of(as_node(slope), us, keep_graph) for slope in slopes]
    except (FloatingPointError, TypeError):
        return None  # an infinite slope, or a primitive for floats only: each row on its own copes
    spoilt = not mode.tracing() and any(math.isnan(as_node(x).peek()) for c in columns for x in c)
    return None if spoilt else columns
