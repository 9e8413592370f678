"""Each operation's value and slopes as they are worked on paper, with a step for each rounding.

An operation that is not named here is taken as one step, so a user's primitive is marked too.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from ...engine import Value
from ...numerics.operation import OPERATIONS, Operation, two_vectors
from ...numerics.wide import float_slopes
from ..model.graph import name_of
from ..notation.names import shown
from . import spans
from .figures import Precision
from .steps import Call, Either, Given, Product, Step, Sum, constant

SUMS = {"add", "sum", "subtract", "negate", "identity"}
PRODUCTS = {"multiply", "dot", "affine"}
OF_LOGITS = {"softmax", "cross_entropy", "logsumexp"}
_MOST_OPERANDS = 8  # with more, a slope is taken as given, since working it out costs n each time


def partner(node: Value, place: int) -> int | None:
    """The place of the operand that this one is multiplied by. A bias has none."""
    count = len(node.sources()[0])
    pairs, start = count // 2, (count + 1) // 2
    return place + start if place < pairs else place - start if place >= start else None


class Paper(NamedTuple):
    """Makes steps that are rounded alike."""

    rounding: Precision

    def given(self, x: float, is_constant: bool = False) -> Step:
        """A number from the exercise. One that is too long to copy out may be rounded."""
        is_long = float(f"{x:.6g}") != x
        return Given(spans.given(x, self.rounding if is_long else None), is_constant)

    def sum(self, terms: Sequence[Step]) -> Step:
        return terms[0] if len(terms) == 1 else Sum(terms, [1] * len(terms), self.rounding)

    def minus(self, x: Step, y: Step) -> Step:
        return Sum([x, y], [1, -1], self.rounding)

    def negated(self, x: Step) -> Step:
        return Sum([x], [-1], self.rounding)

    def times(self, x: Step, y: Step) -> Step:
        return Product([x, y], self.rounding)

    def call(self, text: str, function: Callable[..., float], *parts: Step) -> Step:
        return Call(parts, function, text, self.rounding)

    def apply(self, op: Operation | str, *parts: Step) -> Step:
        op = OPERATIONS[op] if isinstance(op, str) else op
        infix = {"divide": "{0}/{1}", "power": "{0}^{1}"}.get(op.name) if op.is_built_in else None
        return Call(parts, op.forward, infix or _as_call(op.symbol, len(parts)), self.rounding, op)

    def square(self, x: Step) -> Step:
        return self.call("{0}²", lambda x: x * x, x)

    def sigmoid_slope(self, a: Step) -> Step:
        return self.call("{0}·(1 − {0})", lambda a: a * (1 - a), a)

    def tanh_slope(self, a: Step) -> Step:
        return self.call("(1 − {0})", lambda square: 1 - square, self.square(a))

    def slope_of(self, op: Operation, place: int, *parts: Step) -> Step:
        text = _as_call(op.symbol + "′", len(parts))
        return self.call(text, lambda *xs: float_slopes(op, xs)[place], *parts)


def _as_call(symbol: str, count: int) -> str:
    symbol = shown(symbol).replace("{", "{{").replace("}", "}}")
    return f"{symbol}({', '.join(f'{{{i}}}' for i in range(count))})"


class Softmax:
    """The working that all the nodes of one list of logits share."""

    def __init__(self, paper: Paper, logits: Sequence[Step], top: float) -> None:
        self.paper, self.logits, self.top = paper, logits, constant(top)
        self.nodes: dict[int, Step] = {}  # the probabilities that the graph has nodes for
        # Some take the largest logit off first, and so round other numbers.
        shifted = [paper.minus(z, self.top) for z in logits]
        self.exps = [[paper.apply("exp", z) for z in zs] for zs in (logits, shifted)]
        self.totals = [paper.sum(exps) for exps in self.exps]

    def formula(self, i: int) -> Step:
        pairs = zip(self.exps, self.totals)
        return Either([self.paper.apply("divide", exps[i], total) for exps, total in pairs])

    def probability(self, i: int) -> Step:
        return self.nodes.get(i) or self.formula(i)

    @cached_property
    def log_of_total(self) -> Step:
        plain, shifted = (self.paper.apply("log", total) for total in self.totals)
        return Either([plain, self.paper.sum([shifted, self.top])])


class Site(NamedTuple):
    """A node, and the steps that its formulas are written in."""

    node: Value
    op: Operation
    operand: Callable[[int], Step]
    output: Step
    softmax: Callable[[], Softmax]


def value(paper: Paper, site: Site) -> Step:
    parents, seen = site.node.sources()
    xs = [site.operand(place) for place in range(len(seen))]
    match name_of(site.node):
        case "add" | "sum" | "identity":
            return paper.sum(xs)
        case "subtract":
            return paper.minus(*xs)
        case "negate":
            return paper.negated(*xs)
        case "multiply" | "dot" | "affine":
            weights, inputs = two_vectors(xs)
            return paper.sum([*map(paper.times, weights, inputs), *weights[len(inputs) :]])
        case "divide" if parents[1] is None and seen[1]:
            return paper.times(xs[0], paper.given(1 / seen[1], is_constant=True))
        case "power" if parents[1] is None and seen[1] == 2:
            return Call(xs, site.op.forward, "{0}²", paper.rounding, site.op)
        case "softmax":
            return site.softmax().formula(int(seen[-1]))
        case "logsumexp":
            return site.softmax().log_of_total
        case "cross_entropy":
            softmax, target = site.softmax(), int(seen[-1])
            usual = paper.negated(paper.apply("log", softmax.probability(target)))
            return Either([usual, paper.minus(softmax.log_of_total, xs[target])])
        case "binary_cross_entropy":
            p, t, one = paper.apply("sigmoid", xs[0]), xs[1], constant(1.0)
            yes = paper.times(t, paper.apply("log", p))
            no = paper.times(paper.minus(one, t), paper.apply("log", paper.minus(one, p)))
            return Either([paper.negated(paper.sum([yes, no])), paper.apply(site.op, *xs)])
    return paper.apply(site.op, *xs)


def slope(paper: Paper, site: Site, place: int, exact: float) -> Step:
    (parents, seen), x, out = site.node.sources(), site.operand, site.output
    name = name_of(site.node)
    if name in SUMS:
        return constant(exact)
    if name in PRODUCTS:
        other = partner(site.node, place)
        return constant(1.0) if other is None else x(other)
    if name in OF_LOGITS:
        return _slope_in_logit(paper, site, place)
    if len(seen) > _MOST_OPERANDS:
        return paper.given(exact)
    direct = paper.slope_of(site.op, place, *map(x, range(len(seen))))
    match name:
        case "sigmoid":
            return Either([paper.sigmoid_slope(out), direct])
        case "tanh":
            return Either([paper.tanh_slope(out), direct])
        case "relu":
            return Either([direct, paper.slope_of(site.op, place, out)])
        case "exp":
            return Either([out, direct])
        case "sqrt":
            return Either([paper.call("1/(2·{0})", lambda root: 0.5 / root, out), direct])
        case "log":
            return paper.call("1/{0}", lambda x: 1 / x, x(0))
        case "divide" if place == 0:
            if parents[1] is None:
                return paper.given(exact, is_constant=True)
            return paper.call("1/{0}", lambda y: 1 / y, x(1))
        case "divide":
            by_square = paper.call("{0}/{1}", operator.truediv, x(0), paper.square(x(1)))
            by_output = paper.call("{0}/{1}", operator.truediv, out, x(1))
            return paper.negated(Either([by_square, by_output]))
        case "power" if parents[1] is None and seen[1] != 0:
            lower = paper.call("{0}^{1}", math.pow, x(0), constant(seen[1] - 1))
            return paper.times(x(1), x(0) if seen[1] == 2 else lower)
        case "binary_cross_entropy" if place == 0:
            return paper.minus(paper.apply("sigmoid", x(0)), x(1))
    return direct


def slope_of_log(paper: Paper, site: Site, place: int) -> Step:
    """For a softmax or a quotient p, the slope of log p, in which p cancels."""
    if name_of(site.node) == "softmax":
        is_own = place == site.node.sources()[1][-1]
        return paper.minus(constant(float(is_own)), site.softmax().probability(place))
    inverse = paper.call("1/{0}", lambda x: 1 / x, site.operand(place))
    return paper.negated(inverse) if place else inverse


def _slope_in_logit(paper: Paper, site: Site, place: int) -> Step:
    name, seen = name_of(site.node), site.node.sources()[1]
    if name != "logsumexp" and place == len(seen) - 1:  # the class, which is not a logit
        return constant(0.0)
    p = site.softmax().probability(place)
    if name == "softmax":
        if place == seen[-1]:
            return paper.sigmoid_slope(p)
        return paper.negated(paper.times(site.output, p))
    return paper.minus(p, constant(1.0)) if name == "cross_entropy" and place == seen[-1] else p
