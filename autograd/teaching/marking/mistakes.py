"""The mistakes that people make, each as one change to one step."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from ...engine import Value
from ...numerics.operation import OPERATIONS
from ..model.graph import name_of
from ..notation.names import number
from .catalogue import Mistake
from .formulas import PRODUCTS, SUMS, Paper
from .neighbours import MOST, Neighbours
from .questions import Question
from .steps import (
    Call,
    Claim,
    Either,
    Given,
    Operand,
    Product,
    Quantity,
    Slope,
    Step,
    Sum,
    constant,
)
from .working import Working

# How often each change is met with. It decides between two that give the same figure.
COMMON, OCCASIONAL, RARE = 1.0, 0.3, 0.08
ACTIVATIONS = "sigmoid", "tanh", "relu"
_PASSES = "{0} is 0, and no gradient passes a unit that is off"


class Change(NamedTuple):
    mistake: Mistake | None  # None for another right way to do the step
    instead: Step
    odds: float
    habit: Hashable  # equal for the same change to steps of one sort
    words: str  # with {0}, {1}, … for the steps that it is `about`
    about: Sequence[Step] = ()


class Mistakes:
    def __init__(self, working: Working) -> None:
        self.working, self.neighbours = working, Neighbours(working.graph)

    def at(self, step: Step, question: Question) -> Iterator[Change]:
        """The changes to one step in the formula for `question`."""
        paper = self.working.paper(question)
        match step:
            case Quantity():
                yield from self._to_quantity(step, paper)
            case Sum():
                yield from _to_sum(step, question, paper)
            case Product():
                yield from _to_product(step, question, paper)
                yield from self._other_gradients(step, paper)
                yield from self._other_weights(step, paper)
            case Call():
                yield from _to_call(step, paper)
            case Slope():
                yield from self._to_slope(step, paper)
            case Operand():
                yield from self._to_operand(step, is_backward=question.kind == "derivative")

    def mix_ups(self, answer: Quantity) -> Iterator[Change]:
        """The right answer to another question."""
        node, top = answer.question.node, answer.question.top
        near = self.neighbours.nearby(node)
        others = [Question(answer.question.kind, other, top) for other in near if other is not top]
        if answer.question.kind in ("change", "updated"):
            others = [other for other in others if not other.node.op and other.node.requires_grad]
        elif top is not None:
            if top is not self.working.graph.result:  # any other would need a pass of its own
                others = [other for other in others if self.working.routes.is_step(top, other.node)]
            others += [Question("value", other) for other in (node, *near)]
        elif not node.op and node.requires_grad and self.working.lr is not None:
            stepped = self.working.quantity(Question("updated", node)).settle()
            words = "the figure is {0}, and this key means the weight before the step"
            yield Change("updated weight", Given(stepped.clean), COMMON, "key", words, [stepped])
        for other in others:
            found = self.working.quantity(other).settle()
            odds = OCCASIONAL if self._are_transposes(node, other.node) else RARE / 2
            yield Change("wrong operand", Given(found.clean), odds, "mix-up", "it is {0}", [found])

    def _are_transposes(self, weight: Value, other: Value) -> bool:
        return any(
            self.neighbours.transposed(user, place) is other
            for user in self.neighbours.users[weight][:1]
            for place in self.working.routes.slopes(user, weight)
        )

    def _to_quantity(self, step: Quantity, paper: Paper) -> Iterator[Change]:
        if not (step.claim or (step.question.node.label and step.question.node.op)) and (
            step.question.kind != "change"
        ):
            return
        [formula], kind = step.parts, step.question.kind
        odds = RARE if kind == "updated" else COMMON
        yield Change("sign", paper.negated(formula), odds, ("sign", kind), "the sign is wrong")
        for factor in 2, 0.5, 10, 0.1, 100, 0.01:
            size = "large" if factor > 1 else "small"
            words = f"it is {number(max(factor, 1 / factor))} times too {size}"
            scaled = paper.times(constant(factor), formula)
            likely = odds * (OCCASIONAL if 0.1 <= factor <= 10 else RARE / 2)
            yield Change("scale", scaled, likely, ("scale", factor), words)

    def _other_gradients(self, step: Product, paper: Paper) -> Iterator[Change]:
        """Another node's gradient in place of the one that flows in."""
        for flow, other in step.parts, step.parts[::-1]:
            if not isinstance(flow, Quantity) or flow.question.top is not self.working.graph.result:
                continue
            node, top = flow.question.node, self.working.graph.result
            for twin in self.neighbours.twins(node):
                used = self.working.derivative(top, twin)
                instead, words = paper.times(used, other), "it uses {0} for {1}"
                yield Change("wrong operand", instead, OCCASIONAL, "twin", words, [used, flow])
            users = self.neighbours.users[node]
            if flow.claim and len(users) == 1 and name_of(users[0]) in ACTIVATIONS:
                used = self.working.derivative(top, users[0])
                words = "it uses {0} for {1}, and so leaves out the activation's slope"
                instead = paper.times(used, other)
                yield Change("missing factor", instead, OCCASIONAL, "skip", words, [used, flow])

    def _other_weights(self, step: Product, paper: Paper) -> Iterator[Change]:
        """A local derivative is written down as the right weight, and then another is used."""
        flow, link = step.parts
        match link:
            case Quantity(claim=Claim(), parts=[Slope(parts=[Operand() as weight])]):
                for change in self._to_operand(weight, is_backward=True):
                    if change.odds == COMMON:
                        yield change._replace(instead=paper.times(flow, change.instead))

    def _to_slope(self, step: Slope, paper: Paper) -> Iterator[Change]:
        node, name, working = step.node, name_of(step.node), self.working
        seen = node.sources()[1]
        own, out = working.operand(node, step.place), working.value(node)

        def taken_as(mistake: Mistake, instead: Step, odds: float, habit: str) -> Change:
            return Change(mistake, instead, odds, habit, "it uses {0} for {1}", [instead, step])

        if name in PRODUCTS:
            yield taken_as("wrong operand", own, COMMON, "not swapped")
            return
        if name in ("softmax", "cross_entropy") and step.place != seen[-1]:
            words = "it keeps only softmax's diagonal, but each logit moves every probability"
            yield Change("missing term", constant(0.0), COMMON, "diagonal", words)
        if name == "softmax" and step.place != seen[-1]:
            yield taken_as("wrong formula", paper.sigmoid_slope(out), OCCASIONAL, "all diagonal")
        if name == "cross_entropy":
            mean = paper.times(constant(1 / (len(seen) - 1)), step.parts[0])
            words = "it divides by the number of classes, but their terms add up"
            yield Change("scale", mean, OCCASIONAL, "mean over classes", words)
        if name == "binary_cross_entropy":
            extra = paper.times(step.parts[0], paper.slope_of(OPERATIONS["sigmoid"], 0, own))
            yield taken_as("wrong formula", extra, OCCASIONAL, "extra slope")
        if len(seen) == 2 and node.op and node.sources()[0][1 - step.place] is not None:
            both = working.operand(node, 0), working.operand(node, 1)
            other = paper.slope_of(node.op, 1 - step.place, *both)
            yield taken_as("wrong operand", other, RARE, "other slope")
        if name == "power" and step.place == 0:
            unlowered = paper.times(working.operand(node, 1), out)
            yield taken_as("wrong formula", unlowered, OCCASIONAL, "exponent kept")
        if name == "divide" and step.place == 1:
            yield taken_as("wrong formula", paper.negated(out), OCCASIONAL, "not squared")
        if len(seen) != 1 or not node.op or name in SUMS:  # to lose a slope of −1 is a sign's slip
            return
        yield taken_as("wrong operand", paper.slope_of(node.op, 0, out), COMMON, "at the output")
        yield taken_as("wrong formula", out, RARE, "the value itself")
        words = _PASSES if step.own.middle == 0 else "it takes {0} for 1"
        yield Change("missing factor", constant(1.0), COMMON, "slope of 1", words, [step])
        if name in ("sigmoid", "tanh"):
            right, wrong = paper.sigmoid_slope, paper.tanh_slope
            if name == "tanh":
                right, wrong = wrong, right
            other_op = OPERATIONS["tanh" if name == "sigmoid" else "sigmoid"]
            yield taken_as("wrong operand", right(own), COMMON, "z for a")
            yield taken_as("wrong formula", wrong(out), COMMON, "other activation")
            yield taken_as("wrong formula", paper.slope_of(other_op, 0, own), OCCASIONAL, "other′")
            yield taken_as("wrong formula", paper.minus(constant(1.0), out), RARE, "1 − a")
        if name == "log":
            instead = paper.call("1/({0}·ln 10)", lambda x: 1 / (x * math.log(10)), own)
            yield taken_as("wrong formula", instead, OCCASIONAL, "base 10")

    def _to_operand(self, step: Operand, is_backward: bool) -> Iterator[Change]:
        node, user, near, working = step.node, step.user, self.neighbours, self.working
        others: list[tuple[Value | None, float, Hashable]] = []
        if len(node.sources()[0]) == 1:
            others.append((node.sources()[0][0], COMMON, "z for a"))
        if not node.op:
            others.append((near.transposed(user, step.place), COMMON, "transposed"))
        peers = near.peers(user, step.place)
        others += [(peer, 0.6 / len(peers), ("peer", i)) for i, peer in enumerate(peers)]
        if is_backward and name_of(user) in PRODUCTS:
            outputs = islice(near.outputs(user), 2)
            others += [(out, OCCASIONAL * (1 + i), ("output", i)) for i, out in enumerate(outputs)]
        others += [(other, RARE / 2, None) for other in near.nearby(node)]
        depth = working.routes.depth
        for other, odds, habit in others:
            if other is None or other is node or not (is_backward or depth[other] < depth[user]):
                continue
            used, words = working.value(other), "it uses {0} for {1}"
            if habit == "transposed":
                words += ", as if the weights were transposed"
            habit = habit and (habit, is_backward, 2 * step.place < len(user.sources()[0]))
            yield Change("wrong operand", used, odds, habit, words, [used, step])
        if is_backward and working.lr is not None and not node.op and node.requires_grad:
            used = working.quantity(Question("updated", node))
            words = "it uses {0} for {1}, but every gradient is taken before any weight moves"
            yield Change("updated weight", used, COMMON, "updated", words, [used, step])


def _to_sum(step: Sum, question: Question, paper: Paper) -> Iterator[Change]:
    terms, signs, kind = list(step.parts), list(step.signs), question.kind
    count = len(terms)
    if -1 in signs:
        words = "the step goes uphill" if kind == "change" else "the sign is wrong"
        instead = Sum(terms, [-sign for sign in signs], step.rounding)
        yield Change("sign", instead, COMMON, ("reversed", kind, count), words)
    if count < 2:
        return
    for i in range(count) if count <= MOST else (0, count - 1):
        term, is_bias = terms[i], _is_leaf(terms[i])
        place = kind, "bias" if is_bias else i
        rest = Sum(terms[:i] + terms[i + 1 :], signs[:i] + signs[i + 1 :], step.rounding)
        odds = OCCASIONAL if -1 in signs else COMMON
        if not (kind == "updated" and i == 1):
            yield Change("missing term", rest, odds, ("less", place), "it leaves out {0}", [term])
        flipped = Sum(terms, [*signs[:i], -signs[i], *signs[i + 1 :]], step.rounding)
        words = "{0} has the wrong sign"
        yield Change("sign", flipped, OCCASIONAL, ("flipped", place), words, [term])
        if count > 2 or kind == "derivative":
            end = {0: "first", count - 1: "last"}.get(i)
            odds = odds * (RARE if kind != "derivative" else COMMON if end else 0.6)
            words = f"it keeps only {{0}}, of {count} terms that add up"
            only = Sum([term], [signs[i]], step.rounding)
            yield Change("missing term", only, odds, end and (end, kind), words, [term])
    if kind == "updated":
        words = "the weight has not moved"
        yield Change("missing term", terms[0], RARE, "not moved", words)
    elif -1 not in signs:
        mean = paper.times(constant(1 / count), Sum(terms, signs, step.rounding))
        words = f"its {count} terms are averaged, but they add up"
        odds = COMMON if kind == "derivative" else OCCASIONAL
        yield Change("scale", mean, odds, ("averaged", kind), words)
        product = paper.call("", lambda *xs: math.prod(xs), *terms)
        words = "its terms are multiplied, but they add up"
        yield Change("wrong formula", product, RARE, ("multiplied", kind), words)


def _to_product(step: Product, question: Question, paper: Paper) -> Iterator[Change]:
    kind = question.kind
    for factor, rest in step.parts, step.parts[::-1]:
        size = factor.own.middle
        habit = "without", kind, _sort_of(factor), not question.node.op
        if factor.is_constant and size == -1:
            yield Change("sign", rest, COMMON, habit, "the sign is wrong")
        elif factor.is_constant and _is_a_scale(size):
            yield Change("scale", rest, COMMON, habit, "it leaves out the factor {0}", [factor])
            if (count := round(1 / abs(size))) > 1:
                instead = paper.times(constant(math.copysign(1 / (count - 1), size)), rest)
                words = f"it divides by {count - 1}, not {count}"
                yield Change("scale", instead, OCCASIONAL, "one fewer", words)
        else:
            is_link = _sort_of(factor) is not None or isinstance(factor, Given)
            odds = COMMON if is_link else OCCASIONAL if kind == "derivative" else RARE
            words = "it leaves out the factor {0}"
            if size == 0 and _sort_of(factor) == "activation":
                words = _PASSES
            yield Change("missing factor", rest, odds, habit, words, [factor])
    odds = OCCASIONAL if kind == "derivative" else RARE
    words = "{0} and {1} are added, but they multiply"
    yield Change("wrong formula", paper.sum(step.parts), odds, ("added", kind), words, step.parts)


def _to_call(step: Call, paper: Paper) -> Iterator[Change]:
    name, x = step.op.name if step.op and step.op.is_built_in else "", step.parts[0]

    def taken_as(mistake: Mistake, instead: Step, odds: float, habit: str) -> Change:
        return Change(mistake, instead, odds, (habit, name), "it uses {0} for {1}", [instead, step])

    if step.op and (len(step.parts) == 1 or name == "power"):
        mistake: Mistake = "wrong operand" if name in ACTIVATIONS else "wrong formula"
        yield taken_as(mistake, x, OCCASIONAL, "not applied")
    if name in ACTIVATIONS:
        for other in ACTIVATIONS:
            yield taken_as("wrong formula", paper.apply(other, x), COMMON, other)
    if name in ("sigmoid", "exp"):
        yield taken_as("sign", paper.apply(name, paper.negated(x)), OCCASIONAL, "negated")
    if name == "log":
        yield taken_as("wrong formula", paper.call("log₁₀({0})", math.log10, x), COMMON, "10")
        yield taken_as("wrong formula", paper.call("log₂({0})", math.log2, x), OCCASIONAL, "2")
    if name in ("sin", "cos") and step.op:
        function = step.op.forward
        degrees = paper.call(f"{name}({{0}}°)", lambda x: function(math.radians(x)), x)
        yield taken_as("wrong formula", degrees, OCCASIONAL, "degrees")
    if name in ("maximum", "minimum"):
        other = "minimum" if name == "maximum" else "maximum"
        yield taken_as("wrong formula", paper.apply(other, *step.parts), OCCASIONAL, "opposite")
    if name == "divide":
        y = step.parts[1]
        yield Change("missing factor", x, OCCASIONAL, "undivided", "it is not divided by {0}", [y])
        yield taken_as("wrong operand", paper.apply(name, y, x), OCCASIONAL, "upside down")
        yield taken_as("wrong formula", paper.times(x, y), RARE, "multiplied")


def other_ways(step: Step) -> Iterator[Change]:
    """After a slip, right ways to go on that do not carry it: another formula, or the truth."""
    if isinstance(step, Either):
        for i, way in enumerate(step.parts[1:]):
            yield Change(None, way, COMMON, ("way", i), "")
    elif isinstance(step, Quantity) and step.claim and not step.follows:
        yield Change(None, Given(step.clean), COMMON, None, "")


def _is_leaf(step: Step) -> bool:
    return isinstance(step, Operand) and not step.node.op


def _is_a_scale(x: float) -> bool:
    """The ½ of a loss, the 2 of a square, or the 1/n of a mean."""
    return abs(x) == 2 or (1e-9 < abs(x) <= 1 and math.isclose(1 / x, round(1 / x)))


def _sort_of(factor: Step) -> str | None:
    """For a local derivative, the sort of operation that it belongs to."""
    if isinstance(factor, Slope):
        node = factor.node
    elif isinstance(factor, Quantity) and factor.question.top is not None:
        node = factor.question.top
        if not any(parent is factor.question.node for parent in node.sources()[0][: 4 * MOST]):
            return None
    else:
        return None
    name = name_of(node)
    return "activation" if name in ACTIVATIONS else "product" if name in PRODUCTS else name
