"""A student's working: the graph as steps on paper, with their figures filled in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Literal

from ...engine import Value
from ..model.graph import Graph, name_of
from . import formulas, spans
from .figures import ENOUGH_FIGURES, FEWEST_PLACES, Band, Figure, Precision
from .formulas import PRODUCTS, SUMS, Paper, Site, Softmax
from .questions import Question
from .routes import Routes
from .steps import (
    Cancelled,
    Claim,
    Either,
    Given,
    Operand,
    Quantity,
    Regrouped,
    Slope,
    Step,
    constant,
)

# People often keep more places in one part of their working than in another.
Part = Literal["values", "slopes", "gradients", "updates"]
PARTS: tuple[Part, ...] = "values", "slopes", "gradients", "updates"


class Working:
    def __init__(
        self,
        graph: Graph,
        questions: Mapping[str, Question],
        figures: Mapping[str, Figure],
        lr: float | None,
    ) -> None:
        self.graph, self.lr = graph, lr
        self.routes = Routes(graph, [questions[key] for key in figures])
        self.exact = {key: self._exact(question) for key, question in questions.items()}
        self.papers = self._papers(questions, figures)
        self._quantities: dict[Question, Quantity] = {}
        self._softmaxes: dict[tuple[object, ...], Softmax] = {}
        self._softmax_at: dict[Value, Softmax] = {}
        self._answered = {questions[key] for key in figures}
        self.answers: dict[str, Quantity] = {}
        longest = max((figure.places for figure in figures.values()), default=0)
        for key, figure in figures.items():
            question = questions[key]
            answer = first = self.quantity(question)
            if first.claim:  # under a second key, such as δ20 beside dL/dz20, it is a copy
                answer = Quantity(question, partial(Either, [first]))
            band = self._band(figure, question, longest)
            answer.claim = Claim(key, question, figure, self.exact[key], band)
            self.answers[key] = answer
        for node in graph.nodes:
            if name_of(node) == "softmax":
                self._softmax(node).nodes[int(node.sources()[1][-1])] = self.value(node)
        for answer in self.answers.values():
            answer.settle()

    def quantity(self, question: Question) -> Quantity:
        if question not in self._quantities:
            self._quantities[question] = Quantity(question, partial(self._formula, question))
        return self._quantities[question]

    def value(self, node: Value) -> Quantity:
        return self.quantity(Question("value", node))

    def derivative(self, top: Value, bottom: Value) -> Quantity:
        return self.quantity(Question("derivative", bottom, top))

    def paper(self, question: Question) -> Paper:
        return self.papers[self._part(question)]

    def operand(self, node: Value, place: int) -> Step:
        parents, seen = node.sources()
        if (parent := parents[place]) is None:
            return self.papers["values"].given(seen[place], is_constant=True)
        if not parent.op and seen[place] != self.graph.value(parent):  # .data was set in between
            return self.papers["values"].given(seen[place])
        return Operand([self.value(parent)], parent, node, place)

    def slope(self, node: Value, place: int, exact: float) -> Step:
        formula = formulas.slope(self.papers["slopes"], self._site(node), place, exact)
        return Slope([formula], node, place)

    def _exact(self, question: Question) -> float:
        if question.top is not None:
            return self.routes.exact(question.top, question.node)
        if question.kind == "value":
            return self.graph.only_value(question.node)
        assert self.lr is not None
        change = -self.lr * self.graph.gradients[question.node]
        if question.kind == "change":
            return change
        return self.graph.only_value(question.node) + change

    # Precision

    def _part(self, question: Question) -> Part:
        if question.top is not None:
            return "gradients" if question.top is self.graph.result else "slopes"
        return "values" if question.kind == "value" else "updates"

    def _papers(
        self, questions: Mapping[str, Question], figures: Mapping[str, Figure]
    ) -> dict[Part, Paper]:
        """A figure that needed no rounding, or was only copied, tells nothing of the precision."""
        leaves = {self.graph.value(node) for node in self.graph.nodes if not node.op}
        telling: dict[Part, list[Figure]] = {part: [] for part in PARTS}
        for key, figure in figures.items():
            is_exact = abs(figure.value - self.exact[key]) <= 1e-13 * abs(figure.value)
            if figure.value and figure.value not in leaves and (figure.digits > 9 or not is_exact):
                telling[self._part(questions[key])].append(figure)
        sheet = [figure for part in PARTS for figure in telling[part]]
        overall = Precision.of(sheet)

        def paper(*choices: Sequence[Figure]) -> Paper:
            enough = (c for c in choices if len({abs(f.value) for f in c}) >= ENOUGH_FIGURES)
            found = Precision.of(next(enough, sheet))
            return Paper(overall if overall.is_steady and found.places == overall.places else found)

        papers = {part: paper(telling[part]) for part in PARTS}
        return papers | {"slopes": paper(telling["slopes"], telling["values"])}

    def _band(self, figure: Figure, question: Question, longest: int) -> Band:
        """Put back the zeros that were dropped from the figure's end."""
        precision = self.paper(question).rounding
        if figure.value == 0 and figure.places < FEWEST_PLACES:
            return figure.band(precision.places if longest else None)
        if precision.is_steady:
            return figure.band(precision.places)
        if figure.digits == 1 and longest >= FEWEST_PLACES:
            return figure.band(FEWEST_PLACES)
        return figure.band()

    # Formulas

    def _formula(self, question: Question) -> Step:
        node, paper = question.node, self.paper(question)
        if question.top is not None:
            return self._chain_rule(paper, question.top, node)
        if question.kind == "updated":
            return paper.sum([self.value(node), self.quantity(Question("change", node))])
        if question.kind == "change":
            assert self.lr is not None
            gradient = self.derivative(self.graph.result, node)
            return paper.negated(paper.times(Given(spans.given(self.lr)), gradient))
        if node.op:
            return formulas.value(paper, self._site(node))
        return paper.given(self.graph.value(node))

    def _chain_rule(self, paper: Paper, top: Value, bottom: Value) -> Step:
        if top is bottom:
            return constant(1.0)
        if self.routes.is_forwards(top, bottom):
            return self._forwards(paper, top, bottom)
        shortcuts = self.routes.shortcuts(top, bottom)
        terms, stops = [], set[Value]()
        for user in sorted(self.routes.route(top, bottom).via, key=lambda node: node.order):
            if (stop := shortcuts.get(user)) is None:
                through = self._terms(paper, self.derivative(top, user), user, bottom)
                terms += self._cancelled(paper, through, top, user, bottom)
            elif stop not in stops:
                stops.add(stop)
                terms.append(paper.times(self.derivative(top, stop), self.derivative(stop, bottom)))
        backwards = paper.sum([*terms, *self._slopes(top, bottom)])
        if self.routes.suits_forwards(top, bottom):
            return Either([backwards, self._forwards(paper, top, bottom)])
        return backwards

    def _forwards(self, paper: Paper, top: Value, bottom: Value) -> Step:
        terms = self._slopes(top, bottom)
        for parent in self.routes.parents_over(top, bottom):
            if self.routes.route(parent, bottom).exact is not None:
                terms += self._terms(paper, self.derivative(parent, bottom), top, parent)
        return paper.sum(terms)

    def _terms(self, paper: Paper, rest: Step, upper: Value, lower: Value) -> list[Step]:
        """`rest` times the link between two nodes, by the student's figure if they gave one."""
        edges = self.routes.slopes(upper, lower)
        is_written = Question("derivative", lower, upper) in self._answered
        if is_written and not self.routes.route(upper, lower).via:
            return [paper.times(rest, self.derivative(upper, lower))]
        if name_of(upper) in SUMS:
            return [rest if slope > 0 else paper.negated(rest) for slope in edges.values()]
        slopes = self._slopes(upper, lower)
        if name_of(upper) in PRODUCTS or (upper.op and upper.op.selects):
            return [paper.times(rest, slope) for slope in slopes]
        is_root = name_of(upper) == "sqrt"
        return [Regrouped([rest, slope], paper.rounding, is_root) for slope in slopes]

    def _cancelled(
        self, paper: Paper, terms: list[Step], top: Value, p: Value, bottom: Value
    ) -> list[Step]:
        """Through the log of a probability, people go straight to p − t, with no 1/p."""
        log, *others = self.graph.users[p]
        if others or name_of(log) != "log" or name_of(p) not in ("softmax", "divide"):
            return terms
        links = (top, p), (log, p), (p, bottom)
        if any(Question("derivative", lower, upper) in self._answered for upper, lower in links):
            return terms
        flow, site = self.derivative(top, log), self._site(p)
        slopes = [formulas.slope_of_log(paper, site, i) for i in self.routes.slopes(p, bottom)]
        return [Cancelled([paper.times(flow, slope), term]) for slope, term in zip(slopes, terms)]

    def _slopes(self, node: Value, parent: Value) -> list[Step]:
        return [self.slope(node, *edge) for edge in self.routes.slopes(node, parent).items()]

    def _site(self, node: Value) -> Site:
        assert node.op
        operand, softmax = partial(self.operand, node), partial(self._softmax, node)
        return Site(node, node.op, operand, self.value(node), softmax)

    def _softmax(self, node: Value) -> Softmax:
        if node not in self._softmax_at:
            parents, seen = node.sources()
            count = len(seen) - (name_of(node) != "logsumexp")
            key = (*map(id, parents[:count]), *seen[:count])
            if key not in self._softmaxes:
                logits = [self.operand(node, place) for place in range(count)]
                self._softmaxes[key] = Softmax(self.papers["values"], logits, max(seen[:count]))
            self._softmax_at[node] = self._softmaxes[key]
        return self._softmax_at[node]
