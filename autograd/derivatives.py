"""Derivatives that leave `.grad` alone, as floats or as a graph to differentiate again."""

from __future__ import annotations

import math
from typing import Any

from . import engine, mode, trees
from .engine import Value, read, record, topological_sort
from .errors import not_finite
from .operations import OPERATIONS, Scalar, where

_IDENTITY, _TIMES, _CHAIN = (OPERATIONS[name] for name in ("identity", "times", "chain"))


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


def as_floats(y: Value, xs: list[Value]) -> list[float]:
    """Run the engine's own pass, and then put back what it overwrote."""
    nodes = topological_sort(y) + xs
    with engine.one_pass_at_a_time:
        saved = [node._grad for node in nodes]
        try:
            for x in xs:
                x._grad = 0.0
            engine.backward_pass(y)
            return [x._grad for x in xs]
        finally:
            for node, grad in zip(nodes, saved):
                node._grad = grad


def as_graph(y: Value, xs: list[Value]) -> list[Value]:
    """The same chain rule with the derivatives run on Values, so that it records itself."""
    trace = mode.tracing()
    if trace:
        mode.check_size(2 * (y._order - trace.first_node))  # the gradient is about as large again
        trace.must_be_finite.append(y)
    elif not math.isfinite(y._data):
        raise not_finite(y)
    found: dict[int, Scalar] = {x._order: 0.0 for x in xs}
    # For each node between xs and y: the gradients that reach it, and the slope of each edge.
    arriving: dict[int, tuple[list[Scalar], list[Scalar]]] = {order: ([], []) for order in found}
    between = []
    for node in topological_sort(y, since=min(found, default=0)):
        if node._left is None and node._right is None:  # a leaf, as most of a network's nodes are
            continue
        parents, seen = node._inputs()
        wanted = [None if p is None else arriving.get(p._order) for p in parents]
        if any(wanted) or node._order in found:
            arriving.setdefault(node._order, ([], []))
            between.append((node, parents, seen, wanted))
    arriving[y._order] = [1.0], [1.0]

    higher_order = False
    for node, parents, seen, wanted in reversed(between):
        grad, op = _add_up(*arriving.pop(node._order)), node._op
        if node._order in found:
            found[node._order] = grad
        if not any(wanted) or _is_dead(grad, node, trace):
            continue
        if trace and node._order < trace.first_node:
            mode.refuse(
                "differentiate through a result made earlier", "Compute it in the function."
            )
        higher_order = higher_order or op is _TIMES or op is _CHAIN
        operands = [
            x if p is None else p if p._data is x else _as_seen(p, x) for p, x in zip(parents, seen)
        ]
        for edges, slope in zip(wanted, op.slopes(operands, wanted)):
            if edges is None:
                continue
            if not op.selects:
                edges[0].append(grad)
            elif isinstance(slope, Value):
                edges[0].append(where(slope, grad, 0.0))
            else:
                edges[0].append(grad if slope else 0.0)
            edges[1].append(slope)
    found |= {order: _add_up(*edges) for order, edges in arriving.items()}  # the leaves
    slopes = [as_node(found[x._order]) for x in xs]
    if trace and higher_order:  # traced code cannot see dead branches, so the engine takes over
        trace.must_be_finite += slopes
    return slopes


def _add_up(grads: list[Scalar], slopes: list[Scalar]) -> Scalar:
    """Σ gradient × slope, as one node at most."""
    if not grads:
        return 0.0
    if len(grads) == 1:
        if type(slopes[0]) is float and slopes[0] == 1.0:
            return grads[0]
        if type(grads[0]) is float and grads[0] == 1.0:
            return slopes[0]
    op = _TIMES if len(grads) == 1 else _CHAIN
    parents, values = read(op, grads + slopes)
    for parent in parents:
        if parent is not None:
            return record(op, parents, values)
    return op.evaluate(values)


def _is_dead(grad: Scalar, node: Value, trace: mode.Trace | None) -> bool:
    """A gradient that is 0 here may still have a slope, unless it has met an overflow."""
    if not isinstance(grad, Value):
        return bool(grad == 0)
    return not trace and grad._data == 0 and not math.isfinite(node._data)


def _as_seen(parent: Value, seen: float) -> Value:
    """Stands for a parent whose `.data` has been set since the forward pass."""
    return record(_IDENTITY, (parent,), [seen])


def as_node(scalar: Scalar) -> Value:
    return scalar if isinstance(scalar, Value) else record(_IDENTITY, *read(_IDENTITY, [scalar]))
