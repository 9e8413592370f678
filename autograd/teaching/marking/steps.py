"""The steps of a hand calculation, and what each may come to in a student's hands."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ...engine import Value
from ...numerics.operation import Operation
from . import spans
from .figures import Band, Figure, Precision
from .questions import Question
from .spans import Span

MOST_CAUSES = 8  # a figure is traced to this many slips at most
_clock = itertools.count()


class Step:
    """One step, which hands on its first part unless a subclass says otherwise.

    `settle` works each step out twice. `own` goes by the student's figures, slips and all, and
    `clean` is what they would have got had they made no slip.
    """

    parts: Sequence[Step] = ()
    own: Span
    clean: Span
    causes: tuple[Quantity, ...] = ()  # the wrong figures that `own` rests on
    turn = -1  # counts the steps as they are settled, so each comes after its parts
    is_constant = False  # made of plain numbers alone, as the ½ of a loss is

    def work_out(self, parts: Sequence[Span]) -> Span:
        return parts[0]

    def settle(self) -> Step:
        pending = [self]  # a list and not recursion, since a graph may be very deep
        while pending:
            step = pending[-1]
            if step.turn >= 0:
                pending.pop()
            elif waiting := [part for part in step.parts if part.turn < 0]:
                pending += reversed(waiting)
            else:
                step.settle_from_parts()
        return self

    def settle_from_parts(self) -> None:
        self.turn = next(_clock)
        self.own = self.clean = self.work_out([part.own for part in self.parts])
        if any(part.clean is not part.own for part in self.parts):
            self.clean = self.work_out([part.clean for part in self.parts])
        causes = dict.fromkeys(cause for part in self.parts for cause in part.causes)
        self.causes = tuple(causes)[-MOST_CAUSES:]
        if self.parts:
            self.is_constant = all(part.is_constant for part in self.parts)


@dataclass(eq=False)
class Given(Step):
    span: Span
    is_constant: bool = False

    def work_out(self, parts: Sequence[Span]) -> Span:
        return self.span


def constant(x: float) -> Given:
    return Given(spans.given(x), is_constant=True)


@dataclass(eq=False)
class Sum(Step):
    parts: Sequence[Step] = field()
    signs: Sequence[int]
    rounding: Precision

    def work_out(self, parts: Sequence[Span]) -> Span:
        return spans.total(self.signs, [part.as_used() for part in parts], self.rounding)


@dataclass(eq=False)
class Product(Step):
    parts: Sequence[Step] = field()
    rounding: Precision

    def work_out(self, parts: Sequence[Span]) -> Span:
        return spans.image(operator.mul, [part.as_used() for part in parts], self.rounding)


@dataclass(eq=False)
class Regrouped(Product):
    """A gradient times a slope that has several factors, which people multiply in any order.

    Each order rounds another part of the product, so the error may go either way.
    """

    is_root: bool

    def work_out(self, parts: Sequence[Span]) -> Span:
        flow, slope = parts
        size = abs(flow.middle * slope.middle)
        if slope.rounding is None or self.parts[0].is_constant or not 0 < size < math.inf:
            return super().work_out(parts)
        span = super().work_out([flow, slope._replace(rounding=None)])
        in_slope = abs(flow.middle) * slope.rounding.cost(slope.middle)
        if self.is_root:  # books round −½·v^(−3/2) whole, and it multiplies v times as much
            root = 0.5 / slope.middle
            in_slope *= max(1.0, root * root)
        slack = max(in_slope, self.rounding.cost(size))
        return span._replace(low=span.low - slack, high=span.high + slack)


@dataclass(eq=False)
class Call(Step):
    parts: Sequence[Step] = field()
    function: Callable[..., float]
    text: str  # with {0}, {1}, … for the parts
    rounding: Precision
    op: Operation | None = None  # if the function is just that operation

    def work_out(self, parts: Sequence[Span]) -> Span:
        return spans.image(self.function, [part.as_used() for part in parts], self.rounding)


@dataclass(eq=False)
class Either(Step):
    """Equal formulas, the usual one first. After a slip they may differ, and that one is taken."""

    parts: Sequence[Step] = field()

    def work_out(self, parts: Sequence[Span]) -> Span:
        first = next((part for part in parts if math.isfinite(part.middle)), parts[0])
        alike = [part for part in parts if part.as_used().meets(first.as_used())]
        ends = [end for part in alike for end in (part.low, part.high)]
        rounding = next((part.rounding for part in alike if part.rounding), None)
        return Span.around(first.middle, ends, rounding)


class Cancelled(Either):
    """A formula as books simplify it, and the long way round, whose rounding can cost far more."""

    def work_out(self, parts: Sequence[Span]) -> Span:
        return parts[0]


@dataclass(eq=False)
class Operand(Step):
    """One use of a node's value, in the value of `user` or in one of its slopes."""

    parts: Sequence[Step] = field()
    node: Value
    user: Value
    place: int


@dataclass(eq=False)
class Slope(Step):
    """The local derivative of `node` in one of its operands."""

    parts: Sequence[Step] = field()
    node: Value
    place: int


@dataclass(eq=False)
class Claim:
    key: str
    question: Question
    figure: Figure
    exact: float
    band: Band


@dataclass(eq=False)
class Quantity(Step):
    """Something that can be asked for. If it was answered, later steps use the answer."""

    question: Question
    formula: Callable[[], Step]
    claim: Claim | None = None
    expected: Span = field(init=False, repr=False)  # from the student's earlier figures
    inherited: tuple[Quantity, ...] = field(init=False, repr=False)  # the causes in those
    follows = False  # the figure is what was expected
    is_sound = False  # the figure is what one who made no slip might get

    @cached_property
    def parts(self) -> Sequence[Step]:  # type: ignore[override]
        return [self.formula()]

    def is_zero(self) -> bool:
        """0 but for float64's rounding, as 0.1 + 0.2 − 0.3 and cos(π/2) are."""
        assert self.claim
        exact, span = self.claim.exact, self.parts[0].clean
        return exact == 0 or (abs(exact) < 1e-12 and span.low < 0 < span.high)

    def settle_from_parts(self) -> None:
        super().settle_from_parts()
        self.expected, self.inherited = self.own, self.causes
        if self.claim is None:
            return
        figure, band, exact = self.claim.figure.value, self.claim.band, self.claim.exact
        self.is_constant = False
        self.follows = self.expected.meets(band)
        self.is_sound = self.clean.meets(band) or band.holds(exact)
        if band.low == band.high:  # a bare 0 among whole numbers claims that nothing was rounded
            self.is_sound = self.is_zero()
            self.follows = self.follows and (self.is_sound or bool(self.causes))
        if not self.is_sound:
            self.clean = self.clean.as_used()
            if self.follows:
                self.own = self.expected.within(band, figure)
            else:
                self.own, self.causes = Span(band.low, figure, band.high), (self,)
            return
        clean = self.clean if self.clean.meets(band) else spans.given(exact)
        self.own = self.clean = clean.within(band, figure)
        if self.follows and self.causes:
            self.own = self.expected.within(band, figure)
        else:
            self.causes = ()
