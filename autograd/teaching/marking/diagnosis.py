"""Find the changes to a step that give the student's figure, and weigh them."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple

from ..model.graph import name_of
from .catalogue import Mistake
from .mistakes import RARE, Change, Mistakes, other_ways
from .questions import Question
from .spans import Span
from .steps import Cancelled, Either, Quantity, Step

CLEAR_LEAD = 1.5  # a mistake is named if it is this many times as likely as any other
FAR_FETCHED = 0.03  # odds that are not worth trying
WIDEST = 64  # terms in an unwritten sum that is searched, since many figures may share it


class Theory(NamedTuple):
    """One change, made at one step or out of habit at several."""

    changes: Mapping[Step, Change]
    where: Question  # what the first of those steps works out
    odds: float

    @property
    def change(self) -> Change:
        return next(iter(self.changes.values()))

    @property
    def identity(self) -> Hashable:
        """Equal for one slip, whichever figure it is seen from."""
        return frozenset(self.changes), self.change.habit or self.change.instead


class Scope:
    """The steps between a figure and the student's earlier figures, nearest first."""

    def __init__(self, answer: Quantity, most_steps: int) -> None:
        assert answer.claim
        self.answer, self.band = answer, answer.claim.band
        self.owners: dict[Step, Quantity] = {answer: answer}  # whose formula each step is in
        self.distance: dict[Step, int] = {answer: 0}  # in labelled quantities left unwritten
        self.users = defaultdict[Step, list[Step]](list)
        self.written: list[Quantity] = []
        self.effort = 0  # steps redone so far
        steps: list[Step] = [answer]
        for step in steps:
            for part in step.parts[:1] if isinstance(step, Either) else step.parts:
                self.users[part].append(step)
                if len(self.users[part]) > 1 or len(steps) >= most_steps:
                    continue
                if isinstance(part, Quantity) and part.claim:
                    self.written.append(part)
                    continue
                if len(part.parts) > WIDEST and self.owners[step] is not answer:
                    continue
                steps.append(part)
                self.owners[part] = part if isinstance(part, Quantity) else self.owners[step]
                is_named = isinstance(part, Quantity) and bool(part.question.node.label)
                self.distance[part] = self.distance[step] + is_named

    def has_another_way(self) -> bool:
        """Whether the figure is right by a formula that carries only some of the earlier slips."""
        steps = [s for s in [*self.owners, *self.written] if s.causes and s is not self.answer]
        steps = [step for step in steps if not isinstance(step, Cancelled)]
        changes = [(step, change) for step in steps for change in other_ways(step)]
        habits = defaultdict[Hashable, dict[Step, Change]](dict)
        for step, change in changes:
            habits[change.habit][step] = change
        trials = [*({step: change} for step, change in changes), *habits.values()]
        return any(self._outcome(trial).meets(self.band) for trial in trials)

    def fits_the_long_way(self) -> bool:
        steps = [step for step in self.owners if isinstance(step, Cancelled)]
        changes: dict[Step, Change] = {s: change for s in steps for change in other_ways(s)}
        return bool(changes) and self._outcome(changes).meets(self.band)

    def theories(self, mistakes: Mistakes) -> list[Theory]:
        """Those that give the figure. One that would have given many others counts for less."""
        found, unit = [], self.band.high - self.band.low
        for theory in self._candidates(mistakes):
            outcome = self._outcome(theory.changes)
            if outcome.meets(self.band):
                width = unit + outcome.high - outcome.low
                off = (outcome.middle - self.answer.own.middle) / width if width else 0.0
                share = unit / width * math.exp(-3 * off * off) if unit else outcome.middle == 0
                if share > 0:
                    found.append(theory._replace(odds=theory.odds * share))
        return found

    def bears_out(self, theory: Theory) -> bool | None:
        """Whether a slip suspected elsewhere gives this figure too. None if it has no bearing."""
        changes = {step: change for step, change in theory.changes.items() if step in self.owners}
        return self._outcome(changes).meets(self.band) if changes else None

    def odds_of_chance(self) -> float:
        """The odds of a slip in the arithmetic, which could have given any figure nearby."""
        unit = self.band.high - self.band.low
        error = abs(self.band.low + unit / 2 - self.answer.expected.middle)
        return RARE * unit / (unit + error) if error > 0 else 0.0

    def _candidates(self, mistakes: Mistakes) -> Iterator[Theory]:
        habits = defaultdict[tuple[Hashable, Hashable], dict[Step, Change]](dict)
        for step, owner in self.owners.items():
            for change in mistakes.at(step, owner.question):
                if (theory := self._theory({step: change})).odds < FAR_FETCHED:
                    continue
                yield theory
                if change.habit is not None:
                    # A habit may hold everywhere, for one operation, in one layer or in one sum.
                    node = owner.question.node
                    users = mistakes.neighbours.users[node]
                    operation = name_of(users[0] if users and owner.question.top else node)
                    for reach in None, operation, mistakes.working.routes.depth[node], owner:
                        habits[change.habit, reach].setdefault(step, change)
        distinct = {(habit, frozenset(changes)): changes for (habit, _), changes in habits.items()}
        yield from (self._theory(changes) for changes in distinct.values() if len(changes) > 1)
        for change in mistakes.mix_ups(self.answer):
            yield self._theory({self.answer: change})

    def _theory(self, changes: Mapping[Step, Change]) -> Theory:
        step, change = next(iter(changes.items()))
        where = self.owners[step].question
        odds = change.odds * 0.8 ** self.distance[step]
        if where.kind == "value" and self.answer.question.kind != "value":
            odds /= 2  # a slip in the forward pass would mostly have shown there
        return Theory(changes, where, odds)

    def _outcome(self, changes: Mapping[Step, Change]) -> Span:
        """Redo the changed steps, and those that rest on them."""
        redone: dict[Step, Span] = {}

        def span(step: Step) -> Span:
            if step in redone:
                return redone[step]
            if step.turn >= 0 or isinstance(step, Quantity):
                return step.settle().own
            return step.work_out([span(part) for part in step.parts])

        due = {step.turn: step for step in changes}
        turns = sorted(due)
        while turns:
            step = due[heapq.heappop(turns)]
            if step in changes:
                redone[step] = span(changes[step].instead)
            else:
                redone[step] = step.work_out([span(part) for part in step.parts])
            for user in self.users[step]:
                if user.turn not in due:
                    due[user.turn] = user
                    heapq.heappush(turns, user.turn)
        self.effort += len(redone)
        return redone[self.answer]


def contenders(theories: Iterable[Theory]) -> list[Theory]:
    """The likeliest theory, and the best for each other mistake that comes near it."""
    best: dict[Mistake | None, Theory] = {}
    for theory in sorted(theories, key=lambda theory: -theory.odds):
        best.setdefault(theory.change.mistake, theory)
    ranked = list(best.values())
    return [theory for theory in ranked if theory.odds * CLEAR_LEAD > ranked[0].odds]


def clear_winner(theories: Iterable[Theory], odds_of_chance: float) -> Theory | None:
    found = contenders(theories)
    return found[0] if len(found) == 1 and found[0].odds >= CLEAR_LEAD * odds_of_chance else None
