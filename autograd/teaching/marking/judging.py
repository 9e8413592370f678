"""Mark figures by a scheme, with arithmetic and comparison only. docs/marking.md has the rules."""

from __future__ import annotations

import math
from collections import ChainMap, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from .figures import Figure, Precision
from .report import Verdict
from .scheme import Convention, Estimate, Formula, Functions, Scheme, StepVariant, estimate

NEARBY, FAR = 3, 40  # how many unwritten steps behind a wrong figure are searched
LEAST_ODDS = 0.2  # of a variant that is tried in a step that is not nearby
MANY_SLIPS = 5  # after more than this the search stays nearby, so that nonsense is marked quickly
MOST_CAUSES = 12
# Beside 1 for a common mistake: the odds of a step done properly, and of a slip of no known kind.
ODDS_OF_RIGHT, ODDS_OF_UNKNOWN = 100.0, 0.1
ODDS_OF_SHORT = 2.0  # of a right figure that is shorter than the rest
ODDS_OF_EARLIER = 0.4  # of a mistake in an unwritten step, beside the same in the figure's own
SURE = 0.75  # the share of the odds at which the digits single a mistake out

NOTES = {
    "rounding": "Off by rounding only.",
    "small": "Too small to show at this precision.",
    "short": "It has fewer digits than the sheet is held to.",
    "working": "Rounding in the unwritten steps might explain it, so show the working.",
    "zero": "A 0 shows no work.",
    "copy": "The weight has not moved.",
    "blank": "Not answered.",
    "unreadable": "This is not a number. Write one such as 0.082, 8.2e-2 or 1/3.",
}


class Suspect(NamedTuple):
    """A variant that gives the student's figure."""

    odds: float  # the variant's own, times how well it fits
    step: int
    variant: StepVariant
    result: Estimate


@dataclass
class Judgement:
    verdict: Verdict
    reason: str = ""  # a key of NOTES
    follows_from: Sequence[int] = ()  # questions
    has_credit: bool = False
    suspects: Sequence[Suspect] = ()  # for a slip, the likeliest first
    odds_of_unknown: float = math.inf
    inherited: float | None = None  # for a slip after another: what the step should then give

    @property
    def culprit(self) -> Suspect | None:
        """The likeliest suspect, if the digits single out its kind of mistake."""
        total = self.odds_of_unknown + _odds(self.suspects)
        for first in self.suspects:
            alike = [s for s in self.suspects if s.variant.mistake == first.variant.mistake]
            if _odds(alike) > SURE * total:
                return first
        return None


def judge(
    scheme: Scheme, figures: Mapping[int, Figure], precision: Precision
) -> tuple[dict[int, Judgement], Convention]:
    """Mark the figures, by question. Another convention is taken if it only removes slips."""
    best = Working(scheme, figures, precision, scheme.conventions[0])
    for convention in scheme.conventions[1:] if best.unexplained else ():
        other = Working(scheme, figures, precision, convention)
        if other.unexplained < best.unexplained:
            first = min(scheme.questions[q].step for q in best.unexplained - other.unexplained)
            later = [q for step, q in other.written.items() if step >= first]
            if sum(not other.is_idle(q) for q in later) >= convention.evidence:
                best = other
    return best.judgements(), best.convention


class Working:
    """A student's sheet, with each step redone from the figures before it."""

    def __init__(
        self,
        scheme: Scheme,
        figures: Mapping[int, Figure],
        precision: Precision,
        convention: Convention,
    ) -> None:
        self.scheme, self.figures = scheme, figures
        self.precision, self.convention = precision, convention
        shorteners = {"rounded": 0.5, "cut off": 0.0}
        own: Functions = {name: partial(precision.shorten, x) for name, x in shorteners.items()}
        self.functions = ChainMap(scheme.functions, own)  # writing a variant may add a function
        self.written = {scheme.questions[q].step: q for q in figures}
        self.known: list[Estimate] = []  # what the student carries on with, at each step
        self.expected: dict[int, Estimate] = {}  # for each question
        for step in range(len(scheme.steps)):
            result = self.redo(step, self.formula(step), self.known)
            if (q := self.written.get(step)) is not None:
                self.expected[q], factor = self.as_answer(q, result), convention.factors[q]
                result = figures[q].value / factor, 0.0, self.unit(q) / abs(factor)
            self.known.append(result)
        self.unexplained = {q for q in figures if not self.is_explained(q)}

    def formula(self, step: int) -> Formula:
        return self.convention.formulas.get(step, self.scheme.steps[step].formula)

    def redo(self, step: int, formula: Formula, known: Sequence[Estimate]) -> Estimate:
        error_of = self.precision.rounding_error
        value, allowance, doubt = estimate(formula, known, self.functions, error_of)
        error = 0.0 if step in self.written else error_of(value)
        return value, allowance + error * self.scheme.steps[step].earns_allowance, doubt + error

    def as_answer(self, q: int, result: Estimate) -> Estimate:
        (value, allowance, doubt), factor = result, self.convention.factors[q]
        return value * factor, allowance * abs(factor), doubt * abs(factor)

    # Comparing one figure

    def unit(self, q: int) -> float:
        """Unless a precision is stated, a figure longer than the rest is held to its own."""
        unit = self.precision.unit(self.figures[q].value)
        return unit if self.precision.is_stated else min(unit, 10.0 ** -self.figures[q].places)

    def is_idle(self, q: int) -> bool:
        return self.figures[q].value == self.scheme.questions[q].idle

    def is_within(self, q: int, target: float, limit: float) -> bool:
        x = self.figures[q].value
        return abs(x - target) <= limit * (1 + 1e-9) + 1e-11 * abs(x)

    def is_near(self, q: int, target: float, limit: float) -> bool:
        """No limit covers a figure that is over two units out, and also a tenth out."""
        x, places, _ = self.figures[q]
        bound = max(2 * min(self.unit(q), 10.0**-places), 0.099 * min(abs(x), abs(target)))
        return self.is_within(q, target, min(limit, bound))

    def is_exact(self, q: int) -> bool:
        """Whether it is the exact answer, rounded or cut off."""
        exact, unit = self.convention.exact[q], self.unit(q)
        is_cut_off = abs(self.figures[q].value) < abs(exact) and self.figures[q].value * exact >= 0
        return self.is_near(q, exact, 0.999 * unit if is_cut_off else unit / 2)

    def is_explained(self, q: int) -> bool:
        value, _, doubt = self.expected[q]
        return self.is_exact(q) or self.is_within(q, value, self.unit(q) + doubt)

    def is_allowed(self, q: int) -> bool:
        value, allowance, _ = self.expected[q]
        return self.is_near(q, value, self.unit(q) + allowance)

    # Going through the sheet

    def judgements(self) -> dict[int, Judgement]:
        marks: dict[int, Judgement] = {}
        causes: list[list[int]] = []  # the slips behind each step
        slips, unworked, first_unworked = list[int](), self.unworked(), list[int]()
        for step, (_, inputs, _) in enumerate(self.scheme.steps):
            behind = list(dict.fromkeys(q for i in inputs for q in causes[i]))[-MOST_CAUSES:]
            if (q := self.written.get(step)) is not None:
                if q in unworked:
                    reason = "copy" if self.figures[q].value else "zero"
                    mark = Judgement("right", reason)
                    if self.convention.exact[q] != self.figures[q].value:
                        mark = Judgement("wrong", reason, first_unworked)
                        first_unworked = first_unworked or [q]
                else:
                    mark = self.judge_figure(q, behind, NEARBY if slips[MANY_SLIPS:] else FAR)
                mark.inherited = self.expected[q][0] if behind and q not in unworked else None
                if mark.verdict == "wrong" and not mark.follows_from:
                    self.join_earlier_slip(q, mark, {i: marks[i] for i in slips[-MOST_CAUSES:]})
                    slips += [] if mark.follows_from else [q]
                if mark.verdict == "wrong":
                    behind = [*mark.follows_from] or [q]
                marks[q] = mark
            causes.append(behind)
        return marks

    def unworked(self) -> set[int]:
        """The figures in each part that is all zeros or copies, unless good work leads up to it."""
        found = set[int]()
        is_trusted = self.precision.is_stated or not all(map(self.is_idle, self.figures))
        for part in range(3):
            questions = {q for q in self.figures if self.scheme.questions[q].part == part}
            if not all(map(self.is_idle, questions)):
                is_trusted = True
            elif not all(self.is_exact(q) or self.is_allowed(q) for q in questions):
                is_trusted = False
            found |= set() if is_trusted else questions
        # If every one of them is exactly so, there was no other work to do.
        return (
            found
            if any(self.convention.exact[q] != self.figures[q].value for q in found)
            else set()
        )

    def judge_figure(self, q: int, causes: Sequence[int], most_searched: int) -> Judgement:
        figure, unit, exact = self.figures[q], self.unit(q), self.convention.exact[q]
        last_place, is_idle = 10.0**-figure.places, self.is_idle(q)
        passed = Judgement("close", "rounding" if figure.value else "small", has_credit=True)
        if self.is_within(q, exact, last_place / 2) and (figure.value or not exact):
            passed = Judgement("right", has_credit=True)
        if self.is_exact(q):
            return passed

        def by_route(value: float, allowance: float, doubt: float, most: int) -> Judgement | None:
            if causes and self.is_near(q, exact, min(unit + doubt, 2 * unit)) and not is_idle:
                return passed  # the slip was not carried this far
            if causes and self.is_within(q, value, unit + doubt):
                shows_work = self.is_near(q, value, unit + doubt) and not is_idle
                return Judgement("wrong", "", causes, shows_work)
            limit = min(unit + (allowance if is_idle else doubt), most * unit)
            return passed if self.is_near(q, value, limit) else None

        if mark := by_route(*self.expected[q], 2):
            return mark
        # An allowance, or a short figure, passes unless a mistake nearby gives the figure better.
        value, odds_of_right = self.expected[q][0], 0.0
        is_short = figure.digits > 1 and last_place > 1.5 * unit and not is_idle
        is_short = is_short and any(self.is_within(q, x, last_place / 2) for x in (value, exact))
        if self.is_allowed(q):
            odds_of_right = ODDS_OF_RIGHT * self.fit(q, self.expected[q], unit)
        elif is_short and not self.precision.is_stated:
            odds_of_right = ODDS_OF_SHORT / last_place
        found, steps_searched = self.search(q, NEARBY if odds_of_right else most_searched)
        for way in found:
            if not way.variant.mistake and (mark := by_route(*way.result, 1)):
                return mark
        suspects = [suspect for suspect in found if suspect.variant.mistake]
        if odds_of_right > _odds(suspects):
            return passed
        if is_short and self.precision.is_stated:
            return Judgement("wrong", "short")
        reason = "copy" if is_idle and figure.value else ""
        if q not in self.unexplained:  # it may be right, so no mistake is named
            return Judgement("wrong", reason or "working", suspects=suspects)
        unknown = ODDS_OF_UNKNOWN * steps_searched / (abs(figure.value) + abs(value) + unit)
        return Judgement("wrong", reason, (), False, suspects, unknown)

    # Naming mistakes

    def fit(self, q: int, result: Estimate, unit: float) -> float:
        """How likely this result is to be written as the figure: a bell curve, cut off."""
        value, allowance, doubt = result
        if not self.is_within(q, value, unit + doubt):
            return 0.0
        width = 0.6 * unit + 0.3 * allowance + 0.1 * doubt
        distance = (self.figures[q].value - value) / width
        return math.exp(-distance * distance / 2) / width / 2.5

    def search(self, q: int, most: int) -> tuple[list[Suspect], int]:
        """Try each variant of a step or an unwritten step behind it, alone and throughout."""
        steps, unit = self.scheme.steps, self.unit(q)
        region = [last := self.scheme.questions[q].step]
        for step in region:  # grows as we go
            for i in steps[step].inputs:
                is_open = steps[i].formula != self.known[i][0] or steps[i].earns_allowance
                if len(region) < most and is_open and not (i in self.written or i in region):
                    region.append(i)
        habits: dict[str, dict[int, StepVariant]] = defaultdict(dict)
        trials = []
        for step in region:
            for variant in self.scheme.variants(step):
                habits[variant.habit].setdefault(step, variant)
                if variant.odds > LEAST_ODDS or step in region[:NEARBY]:
                    trials.append({step: variant})
        trials += [changes for changes in habits.values() if len(changes) > 1]
        found, known, in_order = [], [*self.known], sorted(region)
        for changes in trials:
            changed = set[int]()
            for step in in_order:
                if step in changes or not changed.isdisjoint(steps[step].inputs):
                    formula = changes[step].formula if step in changes else self.formula(step)
                    known[step] = self.redo(step, formula, known)
                    changed.add(step)
            result = self.as_answer(q, known[last])
            is_different = last in changed and not abs(result[0] - self.expected[q][0]) < unit / 100
            if is_different and (fit := self.fit(q, result, unit)) > 0:
                step, variant = next(iter(changes.items()))
                odds = variant.odds * fit * (1.0 if step == last else ODDS_OF_EARLIER)
                found.append(Suspect(odds, step, variant, result))
            for step in changed:
                known[step] = self.known[step]
        count = sum(steps[step].earns_allowance for step in region)
        return sorted(found, key=lambda suspect: -suspect.odds), max(count, 1)

    def join_earlier_slip(self, q: int, mark: Judgement, slips: Mapping[int, Judgement]) -> None:
        """If one mistake accounts for this slip and an earlier one, they are one slip."""
        for earlier, first in slips.items():
            if (again := _shared(mark, first)) and (before := _shared(first, mark)):
                first.suspects = before
                if mark.odds_of_unknown < math.inf:
                    chance = mark.odds_of_unknown / _odds(again)
                    first.odds_of_unknown = min(first.odds_of_unknown, chance * _odds(before))
                mark.has_credit = bool(first.culprit) and not self.is_idle(q)
                mark.follows_from, mark.suspects, mark.reason = (
                    [earlier],
                    (),
                    mark.reason * self.is_idle(q),
                )
                return


def _shared(mark: Judgement, other: Judgement) -> list[Suspect]:
    """Those of a slip's suspects that the other has too, unless they are far from its likeliest."""
    habits = {suspect.variant.habit for suspect in other.suspects}
    shared = [suspect for suspect in mark.suspects if suspect.variant.habit in habits]
    return shared if 10 * _odds(shared) > _odds(mark.suspects) else []


def _odds(suspects: Sequence[Suspect]) -> float:
    return sum(suspect.odds for suspect in suspects)
