"""`check_work`: mark a hand calculation as a teacher does, from the student's own figures."""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Hashable, Mapping
from typing import Any

from ...engine import Value
from ...value.errors import as_number
from ..model.graph import Graph, reads_graph
from ..notation.names import shown
from .diagnosis import Scope, Theory, clear_winner, contenders
from .figures import Band, Figure
from .mistakes import COMMON, OCCASIONAL, RARE, Mistakes
from .questions import Keys
from .report import Report, Row, Verdict, listed
from .steps import MOST_CAUSES, Quantity
from .wording import Wording
from .working import Working

# How many steps behind a wrong figure are searched for the mistake. Once it has redone very many,
# the search is shorter, so that a long sheet of wrong figures is still marked quickly.
WIDE_SEARCH, NARROW_SEARCH, MOST_EFFORT = 400, 10, 200_000
WITNESSES = 6  # figures on each side of a slip


@reads_graph("check work")
def check_work(y: Value, claims: Mapping[str, Any], lr: float | None = None) -> Report:
    """Mark figures for the graph of `y`, such as `{"a20": 0.57, "dL/da20": "0.37"}`.

    Each is judged by redoing its step from the earlier figures, allowing for their rounding. A
    slip's `.mistake` names what went wrong. With `lr`, the key `"w+"` is the weight `w` after one
    step of gradient descent. No `.grad` changes.
    """
    if not isinstance(y, Value):
        raise TypeError(f"y must be one Value, such as a loss, not {type(y).__name__}")
    if not hasattr(claims, "keys"):
        raise TypeError(f"claims must be a dict of labels and figures, not {type(claims).__name__}")
    if len(claims) == 0:
        raise ValueError("there are no claims to check")
    if lr is not None and not 0 < (lr := as_number(lr, "lr")) < math.inf:
        raise ValueError(f"lr must be a positive number, not {lr}")
    if hasattr(claims, "isna"):  # pandas holds a blank as NaN
        claims = dict(claims) | {key: None for key, is_blank in claims.isna().items() if is_blank}
    claims, keys = dict(claims), Keys(Graph(y))
    questions = {key: keys.read(key) for key in claims}
    for key, question in questions.items():
        if lr is None and question.kind in ("change", "updated"):
            raise ValueError(f"{shown(key)!r} is an update, so give the learning rate, as lr=0.1")
    figures = {key: figure for key in claims if (figure := Figure.read(key, claims[key]))}
    working = Working(keys.graph, questions, figures, lr)
    rows = Marker(working, Wording(keys)).rows()
    for key in claims.keys() - figures.keys():
        rows[key] = Row(key, math.nan, working.exact[key], "blank", "Not answered.", (), "")
    return Report([rows[key] for key in claims])


class Marker:
    """Goes through the figures in the order of working, and decides which are slips."""

    def __init__(self, working: Working, wording: Wording) -> None:
        self.wording, self.mistakes = wording, Mistakes(working)
        self.answers = sorted(working.answers.values(), key=lambda answer: answer.turn)
        self.working = working
        self.theories: dict[Quantity, list[Theory]] = {}  # for each slip
        self.chance: dict[Quantity, float] = {}
        self.blame: dict[Quantity, list[Quantity]] = {}  # the slips that a wrong figure is down to
        self._carried = {c for a in self.answers if a.follows and not a.is_sound for c in a.causes}
        self._suspected = deque[Theory](maxlen=MOST_CAUSES)  # behind the latest slips
        self._effort = 0

    def rows(self) -> dict[str, Row]:
        for i, answer in enumerate(self.answers):
            self.blame[answer] = self._judge(answer)
            if answer in self.theories and self._effort < MOST_EFFORT:
                self._hear_witnesses(answer, self.answers[max(0, i - WITNESSES) : i + WITNESSES])
                if winner := clear_winner(self.theories[answer], self.chance[answer]):
                    self._suspected.append(winner._replace(odds=COMMON))
        self._weigh_habits()
        self._merge_unwritten_slips()
        return {row.key: row for row in map(self._row, self.answers)}

    def _judge(self, answer: Quantity) -> list[Quantity]:
        assert answer.claim
        blamed = dict.fromkeys(slip for cause in answer.inherited for slip in self.blame[cause])
        earlier = list(blamed)[-MOST_CAUSES:]
        if answer.follows:
            return [] if answer.is_sound else earlier
        # A sound figure that ignores an earlier slip is fine. But from one who carries that slip
        # elsewhere, it may be a second slip that happens to undo the first.
        if answer.is_sound and self._carried.isdisjoint(answer.inherited):
            return []
        scope = Scope(answer, WIDE_SEARCH if self._effort < MOST_EFFORT else NARROW_SEARCH)
        if not answer.is_sound and answer.inherited and scope.has_another_way():
            return earlier
        theories = scope.theories(self.mistakes)
        theories += [theory for theory in self._suspected if scope.bears_out(theory)]
        self._effort += scope.effort
        if answer.is_sound or self._is_short(answer):
            if not any(theory.odds > OCCASIONAL / 2 for theory in theories):
                return []
        elif scope.fits_the_long_way() and not any(theory.odds > RARE for theory in theories):
            return earlier
        if earlier and not theories and answer.expected.meets(self._lenient(answer)):
            return earlier
        self.theories[answer], self.chance[answer] = theories, scope.odds_of_chance()
        return [answer]

    def _hear_witnesses(self, slip: Quantity, nearby: list[Quantity]) -> None:
        """A change to an unwritten step is unlikely if other figures from that step are right."""
        scopes = [Scope(answer, WIDE_SEARCH) for answer in nearby if answer.follows]
        self.theories[slip] = [
            theory._replace(odds=theory.odds / 20)
            if any(scope.bears_out(theory) is False for scope in scopes if scope.answer is not slip)
            else theory
            for theory in self.theories[slip]
        ]

    def _is_short(self, answer: Quantity) -> bool:
        """Whether it would be right, were it cut off or given to fewer places than the rest."""
        band = self._lenient(answer)
        return band.low < band.high and answer.parts[0].clean.meets(band)

    def _lenient(self, answer: Quantity) -> Band:
        assert answer.claim
        figure, precision = answer.claim.figure, self.working.paper(answer.question).rounding
        if figure.value == 0 or (figure.digits == 1 and precision.is_steady):
            return answer.claim.band
        return figure.lenient_band()

    def _weigh_habits(self) -> None:
        """A change that accounts for several of a student's slips is the likelier for each."""
        support = Counter[Hashable]()
        shares = {slip: _shares(theories) for slip, theories in self.theories.items()}
        for each in shares.values():
            support.update(each)
        for slip, theories in self.theories.items():
            for i, theory in enumerate(theories):
                if (habit := theory.change.habit) is not None:
                    elsewhere = support[habit] - shares[slip][habit]
                    theories[i] = theory._replace(odds=theory.odds * (1 + 2 * elsewhere) ** 2)

    def _merge_unwritten_slips(self) -> None:
        """A slip in a step that was not written down shows in several figures. It counts once."""
        first_seen: dict[Hashable, Quantity] = {}
        for slip, theories in self.theories.items():
            if (winner := clear_winner(theories, self.chance[slip])) is None:
                continue
            alike = [
                theory.identity
                for theory in theories
                if theory.change.mistake == winner.change.mistake and theory.odds > winner.odds / 3
            ]
            first = next((first_seen[each] for each in alike if each in first_seen), slip)
            self.blame[slip] = [first]
            for identity in alike:
                first_seen.setdefault(identity, first)

    def _row(self, answer: Quantity) -> Row:
        assert answer.claim
        claim, note, mistake = answer.claim, "", None
        slips = dict.fromkeys(first for slip in self.blame[answer] for first in self.blame[slip])
        follows_from = tuple(slip.claim.key for slip in slips if slip.claim and slip is not answer)
        verdict: Verdict = "wrong"
        if follows_from:
            note = f"Follows from {listed(follows_from)}."
        elif slips:
            theories = self.theories[answer]
            winner = clear_winner(theories, self.chance[answer])
            doubts = [str(theory.change.mistake) for theory in contenders(theories)]
            note = self.wording.slip(answer, winner, doubts)
            mistake = winner.change.mistake if winner else None
        elif claim.figure.value == 0 and not answer.is_zero():
            verdict, note = "close", "Too small to show at this precision."
        elif claim.figure.value == 0 or claim.figure.band().holds(claim.exact):
            verdict = "right"
        else:
            verdict, note = "close", "Off by rounding only."
        figure = claim.figure
        return Row(
            claim.key, figure.value, claim.exact, verdict, note, follows_from, figure.text, mistake
        )


def _shares(theories: list[Theory]) -> dict[Hashable, float]:
    """How well each habit accounts for one slip, the best counting 1."""
    best, shares = max((theory.odds for theory in theories), default=0.0), dict[Hashable, float]()
    for theory in sorted(theories, key=lambda theory: theory.odds):
        shares[theory.change.habit] = theory.odds / best if best else 0.0
    return shares
