"""A scan as one node of a traced graph, and its gradient, which is another scan.

The node holds the graph of one step. Its results are `Item` nodes. It has no number of its own,
since only compiled code runs it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..engine import Value, record
from ..numerics.operation import Operation, Scalar, Slopes
from ..operations import dot, total
from ..value import mode
from .nodes import ancestors, argument, as_node


@dataclass(frozen=True, eq=False)
class Column:
    """One number from every step of a scan: first each of the carry going in, then each y."""

    scan: Value
    place: int


# What a scan runs along: a column, an array of constants, or nodes by step with 0 for the others.
Source = Column | Any | dict[int, Value]
Differentiate = Callable[..., list[Scalar]]  # (ys, seeds, xs, since) → Σ seed × ∂y/∂x for each x


class Step(NamedTuple):
    """The graph of one step. What it takes from nodes numbered below `since` is fixed."""

    carry: list[Value]
    xs: list[Value]
    new_carry: list[Scalar]
    ys: list[Scalar]
    since: int


class Post:
    """The gradients that have reached one scan's results."""

    def __init__(self) -> None:
        self.of_final: dict[int, Scalar] = {}
        self.of_items: dict[int, dict[int, Value]] = {}
        self.of_columns: list[tuple[int, Source]] = []


class _Opaque(Operation):
    def __init__(self, name: str) -> None:
        super().__init__(name, name, lambda *_: math.nan, lambda *xs: (math.nan,) * len(xs))

    def on(self, parents: Sequence[Value]) -> Value:
        return record(self, *parents)


class Item(_Opaque):
    """One number of a column or, if `step` is None, of the carry after the last step."""

    def __init__(self, place: int, step: int | None) -> None:
        super().__init__("scan result")
        self.place, self.step = place, step
        self.is_used = False  # by the compiler, or by a gradient

    def send_back(self, grad: Scalar, post: Post) -> None:
        self.is_used = True
        if self.step is None:
            post.of_final[self.place] = post.of_final.get(self.place, 0.0) + grad
        else:
            items = post.of_items.setdefault(self.place, {})
            items[self.step] = items[self.step] + grad if self.step in items else as_node(grad)


def item(scan: Value, place: int, step: int | None = None) -> Value:
    return Item(place, step).on([scan])


class Scan(_Opaque):
    """Its parents are `start`, `fixed`, and then those that each of `xs` needs."""

    def __init__(
        self, step: Step, start: list[Value], xs: list[Source], length: int, reverse: bool
    ) -> None:
        super().__init__("scan")
        results = [y for y in step.new_carry + step.ys if isinstance(y, Value)]
        used = {node.order: node for node in ancestors(results, step.since)}
        self.fixed = [node for order, node in used.items() if order < step.since]
        self.xs = [source for x, source in zip(step.xs, xs) if x.order in used]
        self.step = step._replace(xs=[x for x in step.xs if x.order in used])
        self.start, self.length, self.reverse = start, length, reverse

    def record(self) -> Value:
        return self.on(self.start + self.fixed + [n for x in self.xs for n in _nodes_of(x)])

    def send_back(
        self, node: Value, posts: dict[int, Post], wanted: Container[int], slopes: Differentiate
    ) -> Slopes:
        """What each parent gets, by a scan that runs the other way.

        At each step it takes up the carry that went in there, and differentiates the step. It
        carries the gradient of the carry, and the running gradient of each fixed node.
        """
        step, post, n = self.step, posts[node.order], len(self.start)
        fixed = [v for v in self.fixed if v.order in wanted]
        moving = [k for k, x in enumerate(self.xs) if any(v.order in wanted for v in _nodes_of(x))]
        arriving = [*post.of_items.items(), *post.of_columns]
        carry = [argument(0.0) for _ in range(n + len(fixed))]
        items = [argument(0.0) for _ in arriving]

        def at(place: int) -> list[Value]:
            return [x for x, (where, _) in zip(items, arriving) if where == place]

        def one_step() -> Step:
            seeded = [*zip(step.new_carry, carry)]
            seeded += [(y, seed) for k, y in enumerate(step.ys) for seed in at(n + k)]
            ys, seeds = zip(*[(as_node(y), seed) for y, seed in seeded]) if seeded else ((), ())
            inputs = step.carry + fixed + [step.xs[k] for k in moving]
            grads = slopes(ys, seeds, inputs, step.since)
            new = [total(grads[k], *at(k)) if at(k) else grads[k] for k in range(n)]
            new += [so_far + grad for so_far, grad in zip(carry[n:], grads[n:])]
            return Step(carry, step.carry + step.xs + items, new, grads[len(carry) :], step.since)

        start = [post.of_final.get(k, 0.0) for k in range(n)] + [0.0] * len(fixed)
        xs = [*(Column(node, k) for k in range(n)), *self.xs, *(x for _, x in arriving)]
        back, first_y = record_scan(one_step, start, xs, self.length, not self.reverse)

        of_fixed = {v.order: item(back, n + k) for k, v in enumerate(fixed)}
        found: list[Scalar] = [item(back, k) for k in range(n)]
        found += [of_fixed.get(v.order, 0.0) for v in self.fixed]
        place_of = {k: first_y + j for j, k in enumerate(moving)}
        for k, x in enumerate(self.xs):
            if k in place_of and isinstance(x, dict):
                found += [item(back, place_of[k], t) for t in x]
                continue
            if k in place_of and isinstance(x, Column):
                posts[x.scan.order].of_columns.append((x.place, Column(back, place_of[k])))
            found += [0.0] * len(_nodes_of(x))
        return found


def _nodes_of(source: Source) -> list[Value]:
    if isinstance(source, Column):
        return [source.scan]
    return list(source.values()) if isinstance(source, dict) else []


def record_scan(
    trace_step: Callable[[], Step],
    start: Sequence[Scalar],
    xs: list[Source],
    length: int,
    reverse: bool = False,
) -> tuple[Value, int]:
    """The scan's node, and the place of its first y.

    What must be finite in a step must be so in every step, so one more carry adds those checks up.
    """
    trace = mode.tracing()
    assert trace is not None
    earlier = len(trace.must_be_finite)
    step = trace_step()
    checks = trace.must_be_finite[earlier:]
    del trace.must_be_finite[earlier:]
    if checks:
        so_far, start = argument(0.0), [*start, 0.0]
        check = as_node(dot(*checks, *[0.0] * len(checks))).detach()
        step = step._replace(
            carry=[*step.carry, so_far], new_carry=[*step.new_carry, so_far + check]
        )
    node = Scan(step, list(map(as_node, start)), xs, length, reverse).record()
    if checks:
        trace.must_be_finite.append(item(node, len(start) - 1))
    return node, len(start)
