"""Derivatives that leave `.grad` alone, as floats or as a graph to differentiate again."""

from __future__ import annotations

import bisect
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from ..engine import Value, chain_rule
from ..numerics import extremes
from ..numerics.chain_rule import pull_back
from ..numerics.node import by_order
from ..numerics.operation import OPERATIONS, Scalar, Slopes
from ..numerics.wide import slopes_of
from ..operations import divide, dot
from ..rules.choices import where
from ..value import mode
from ..value.errors import require_finite
from . import trees
from .nodes import ancestors, argument, as_node
from .scan_nodes import Item, Post, Scan

__all__ = [
    "ancestors",
    "argument",
    "as_floats",
    "as_graph",
    "as_node",
    "gradients",
    "record_gradients",
]

_IDENTITY = OPERATIONS["identity"]
_MAY_UNDERFLOW = _MULTIPLY, _DIVIDE, _ = [OPERATIONS[n] for n in ("multiply", "divide", "power")]
_FLAT = {OPERATIONS[name] for name in ("<", "<=", ">", ">=", "==", "detach")}


def gradients(y: Value, xs: Any, create_graph: bool = False) -> Any:
    """∂y/∂x for each `Value` in `xs`, in the form of `xs`. No `.grad` changes.

    With `create_graph` the derivatives are `Value`s, which can be differentiated in turn.
    """
    nodes, form = trees.flatten(list(xs) if hasattr(xs, "__next__") else xs)
    if not isinstance(y, Value):
        raise TypeError(f"gradients differentiates one Value, not {type(y).__name__}")
    for x in [*nodes, *trees.others(form)]:
        if not isinstance(x, Value):
            raise TypeError(f"gradients are taken with respect to Values, not {type(x).__name__}")
    if create_graph:
        return trees.unflatten(form, as_graph(y, nodes))
    if mode.tracing():
        return trees.unflatten(form, [slope.detach() for slope in as_graph(y, nodes)])
    return trees.unflatten(form, as_floats(y, nodes))


def as_floats(y: Value, xs: Sequence[Value], nodes: list[Value] | None = None) -> list[float]:
    """By the engine's own pass. `nodes` are y's graph back to `xs`, if it is sorted already."""
    since = min(map(by_order, xs), default=0) + 1  # nothing older can depend on any of xs
    nodes = nodes or ancestors([y], since)
    grads = chain_rule(nodes[bisect.bisect_left(nodes, since, key=by_order) :] or [y])
    return [grads[x.order] for x in xs]


def as_graph(y: Value, xs: Sequence[Value]) -> list[Value]:
    """By the chain rule run on Values, so that it records itself."""
    if trace := mode.tracing():
        slopes = list(map(as_node, record_gradients([y], [1.0], xs)))
        trace.must_be_finite += y, *slopes  # where one is not, the engine takes over
        return slopes
    require_finite(y)
    oldest = min(map(by_order, xs), default=0)
    slopes = list(map(as_node, record_gradients([y], [1.0], xs)))
    sizes = [node.peek() for node in ancestors([y, *slopes], since=oldest)]
    if not math.hypot(*sizes) < extremes.HUGE:  # floats may have failed, so take the pass's numbers
        slopes = [+slope for slope in slopes]
        for slope, number in zip(slopes, as_floats(y, xs)):
            slope.data = number
    return slopes


def record_gradients(
    ys: Sequence[Value],
    seeds: Sequence[Scalar],
    xs: Sequence[Value],
    since: int | None = None,
    take: Callable[[Sequence[Value | None], Scalar, Slopes], Slopes] | None = None,
) -> list[Scalar]:
    """Σ seed × ∂y/∂x for each x, with no check of the numbers, and not behind node `since`.

    `take(parents, gradient, slopes)` may deal with some of a node's edges, and give the others.
    """
    wanted, between = {x.order for x in xs}, []
    if since is None and any(type(x.op) is Item for x in xs):  # later steps may depend on it
        mode.refuse("differentiate with respect to a result of a scan", "")
    is_whole_pass = since is None and take is None  # not a scan's step, nor a step of training
    since = min(wanted, default=0) if since is None else since
    for node in ancestors(ys, since):
        if node.op is None or node.op in _FLAT or node.order < since:
            continue
        for parent in node.operands:
            if isinstance(parent, Value) and parent.order in wanted:
                wanted.add(node.order)
                between.append(node)
                break
    start: dict[int, Scalar] = {}
    for y, seed in zip(ys, seeds):
        start[y.order] = start[y.order] + seed if y.order in start else seed

    # A scan has many results. Their gradients reach it by post, and its own is a token 1.
    posts: dict[int, Post] = defaultdict(Post)
    start |= {node.order: 1.0 for node in between if type(node.op) is Scan}

    def slopes_at(node: Any, grad: Scalar, gate: Scalar) -> Slopes:
        if type(node.op) is Item:
            node.op.send_back(grad, posts[node.parents[0].order])
            return ()
        if type(node.op) is Scan:
            if node.order not in posts:
                return ()
            return node.op.send_back(node, posts, wanted, record_gradients)
        slopes = _slopes_as_values(node, grad, gate)
        return take(node.sources()[0], grad, slopes) if take and not node.op.selects else slopes

    grads = pull_back(between, start, slopes_at, wanted)
    trace = mode.tracing() if is_whole_pass else None
    if trace and (factors := _factors(between, wanted, trace.first_node)):
        # A huge one could scale up a gradient that has underflowed, and may come on any call.
        trace.must_be_finite.append(where(dot(*factors, *factors) > extremes.HUGE, math.nan, 0.0))
    return [grads.get(x.order, 0.0) for x in xs]


def _factors(nodes: Sequence[Value], wanted: set[int], since: int) -> list[Value]:
    """The leaves behind what a gradient is multiplied by on its way back.

    A long sum or dot product is not looked into, since checking it would cost as much as it does.
    """
    found: list[Value | None] = []
    for node in nodes:
        if node.op is _MULTIPLY:
            x, y = node.sources()[0]
            found += [a for a, b in ((x, y), (y, x)) if b is not None and b.order in wanted]
        elif type(node.op) is Scan:
            found += node.op.fixed
    seen: dict[int, Value] = {}
    for factor in found:  # grows as we go
        if factor is not None and factor.order not in seen:
            seen[factor.order], parents = factor, factor.sources()[0]
            found += parents if factor.order >= since and len(parents) <= 3 else ()
    return [node for node in seen.values() if node.op is None]


def _slopes_as_values(node: Any, grad: Scalar, gate: Scalar) -> Slopes:
    operands = [
        seen if not isinstance(x, Value) else x if x.peek() is seen else _as_seen(x, seen)
        for x, seen in zip(node.operands, node.seen)
    ]
    if trace := mode.tracing():
        if node.order < trace.first_node:
            mode.refuse(
                "differentiate through a result made earlier", "Compute it in the function."
            )
        if node.op in _MAY_UNDERFLOW and (check := _range_check(node, operands, grad)) is not None:
            trace.must_be_finite.append(check if gate is None else where(gate, check, 0.0))
    return slopes_of(node.op, operands, as_node)


def _range_check(node: Value, operands: Sequence[Scalar], grad: Scalar) -> Scalar:
    """Something that is not finite if an underflow near this node could matter; or None."""
    x, y = operands
    if node.op is _MULTIPLY:
        is_huge = (type(x) is float and abs(x) > 1e50) or (type(y) is float and abs(y) > 1e50)
        return divide(1.0, grad * grad) if is_huge else None
    if node.op is _DIVIDE and type(y) is float:
        return divide(1.0, grad * grad) if abs(y) < 1e-50 else None
    divisor = y if node.op is _DIVIDE else x if type(y) is not float or y < 0 else None
    return None if divisor is None else dot(grad, divisor, grad, divisor)


def _as_seen(parent: Value, seen: float) -> Value:
    """Stands for a parent whose `.data` has been set since the forward pass."""
    return Value(seen, op=_IDENTITY, operands=(parent,), seen=(seen,))
