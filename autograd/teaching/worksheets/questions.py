"""What a worksheet gives and asks, before it is written as HTML or LaTeX."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from ...engine import Value
from ...value.errors import require_finite
from ..model.formulas import Formulas
from ..model.graph import is_weighted_sum
from ..notation.names import number, shown
from ..notation.printing import write
from ..render.diagram import Diagram
from ..render.graph_diagram import GraphDiagram
from ..render.graph_view import GraphView
from ..render.style import Pieces, as_text, factor, figure, joined, printable
from .rounding import Allowance, Allowances
from .slopes import Slopes

_MOST_NODES, _MOST_EDGES = 300, 900
_LONGEST_FORMULA = 60  # characters; past this, a formula's unnamed parts become questions too


class Question(NamedTuple):
    key: str
    quantity: Pieces
    rule: Pieces  # in names
    working: list[Pieces]  # the steps from there to the answer
    answer: float
    allowance: Allowance


class Part(NamedTuple):
    heading: str
    task: Pieces
    gives_rules: bool  # or else finding them is the exercise
    questions: list[Question]

    def steps(self, question: Question, answers: bool) -> list[Pieces]:
        """What stands between a quantity and its answer."""
        if not answers:
            return [question.rule] if self.gives_rules else []
        quantity = as_text(question.quantity).rpartition(" = ")[2]
        ends = quantity, figure(question.answer), factor(question.answer)
        steps = {as_text(step): step for step in (question.rule, *question.working)}
        return [step for text, step in steps.items() if text not in ends]


class Sheet(NamedTuple):
    title: str
    givens: list[Pieces]
    parts: list[Part]
    blank_diagram: Diagram
    worked_diagram: Diagram

    def heading(self, answers: bool) -> str:
        return self.title + ": worked answers" * answers

    def advice(self, answers: bool) -> str:
        if answers:
            return "Each arrow carries its local derivative. Figures are rounded only for printing."
        return "Keep four significant figures as you work."

    def questions(self) -> list[Question]:
        return [question for part in self.parts for question in part.questions]


def make_sheet(y: Value, lr: float | None, title: str) -> Sheet:
    require_finite(y)
    if not y.op:
        raise ValueError("there is nothing to work out: this Value is a leaf, not a result")
    graph = GraphView(y)
    remedy = "Use one sample or a smaller model."
    graph.refuse_past(_MOST_NODES, _MOST_EDGES, "worksheet", remedy)
    graph.hide(_not_worth_asking(graph))
    leaves = [node for node in graph.visible if not node.op]
    leaves.sort(key=lambda leaf: leaf.requires_grad)  # the data, and then the weights
    givens: list[Pieces] = [
        [graph.name(x), f" = {number(graph.only_value(x), 10)}"] for x in leaves
    ]
    parts = [part for part in _Examiner(graph).parts(lr) if part.questions]
    gradients = {node: slope for node, slope in graph.gradients.items() if node.requires_grad}
    blank, worked = GraphDiagram(graph, {}, blank=True), GraphDiagram(graph, gradients)
    sheet = Sheet(printable(title), givens, parts, blank.diagram(), worked.diagram())
    keys = set()
    for question in sheet.questions():
        if not math.isfinite(question.answer):
            raise ValueError(
                f"{shown(question.key)} is {question.answer}, which no one can work out"
            )
        if question.key in keys:
            raise ValueError(
                f"two questions would be called {shown(question.key)!r}: change a label"
            )
        keys.add(question.key)
    return sheet


def _not_worth_asking(graph: GraphView) -> set[Value]:
    """The unnamed nodes that fit into their user's formula. With no step named, all are asked."""
    hidden = {
        n for n in graph.nodes if not (n.label or n.requires_grad) and _is_short(graph.value(n))
    }
    if not any(node.label for node in graph.inputs if node is not graph.result):
        return hidden
    for node in graph.inputs:
        parts = [p for p in node.parents if p.op and not p.label and len(graph.users[p]) == 1]
        formula = Formulas(graph, set(graph.nodes) - hidden - set(parts), 80, 8).definition(node)
        if formula is not None and len(write(formula).plain) <= _LONGEST_FORMULA:
            hidden.update(parts)
    return hidden


def _is_short(x: float) -> bool:
    return float(f"{x:.6g}") == x


class _Examiner:
    def __init__(self, graph: GraphView) -> None:
        self.graph, self.y, self.allowances = graph, graph.result, Allowances(graph)
        self.slopes = Slopes(graph)

    def parts(self, lr: float | None) -> Iterator[Part]:
        graph = self.graph
        yield Part("Forward pass", ["Find each value."], True, list(map(self._value, graph.inputs)))
        wanted = [node for node in graph.visible if node.requires_grad and node is not self.y]
        steps = [node for node in reversed(wanted) if node.op]
        variables = [node for node in wanted if not node.op]
        task: Pieces = ["Use the chain rule, working back from ", graph.name(self.y), "."]
        yield Part("Backward pass", task, False, list(map(self._gradient, steps + variables)))
        if lr is not None:
            weights = [node for node in variables if node.role == "parameter"] or variables
            task = [f"Take one step of gradient descent, with learning rate {number(lr, 10)}."]
            yield Part("Update", task, False, [self._update(w, lr) for w in weights])

    def _value(self, node: Value) -> Question:
        graph = self.graph
        rule, working = graph.written(node), graph.written(node, numbers=True)
        allowance = self.allowances.of_value(node)
        name, answer = [graph.name(node)], self.allowances.tidy_value(node)
        return Question(graph.names[node], name, rule, [working], answer, allowance)

    def _gradient(self, node: Value) -> Question:
        graph, rules, formulas, numbers = self.graph, list[Pieces](), list[Pieces](), list[Pieces]()
        slopes = self._slopes_from(node)
        for user, slope in slopes.items():
            is_last, local = user is self.y, self._partial(user, node)
            if len(slopes) > 1 and self.slopes.is_partial(user, node):
                local = ["(direct ", *local, ")"]
            above = [] if is_last else [*self._partial(self.y, user), " · "]
            formula = self.slopes.formula(user, node, is_factor=len(slopes) > 1 or not is_last)
            rules.append([*above, *local])
            formulas.append([*above, *(formula or local)])
            upstream = "" if is_last else f"{factor(self.allowances.tidy_gradient(user))} × "
            numbers.append([upstream + factor(slope)])
        key = f"d{self._in_key(self.y)}/d{self._in_key(node)}"
        quantity, delta = self._partial(self.y, node), graph.name(node).delta()
        is_delta = is_weighted_sum(node) and re.fullmatch(r"δ[\d_]*", delta.plain)
        if is_delta and node.label[0] == "z" and delta.plain not in graph.by_name:
            key, quantity = delta.plain, [delta, " = ", *quantity]
        working = [[*joined(formulas, " + "), *self.slopes.glossary()], joined(numbers, " + ")]
        allowance = self.allowances.of_gradient(node)
        return Question(
            key,
            quantity,
            joined(rules, " + "),
            working,
            self.allowances.tidy_gradient(node),
            allowance,
        )

    def _update(self, w: Value, lr: float) -> Question:
        graph = self.graph
        before, slope, name = graph.value(w), self.allowances.tidy_gradient(w), graph.name(w)
        rule = [name, f" − {figure(lr)} × ", *self._partial(self.y, w)]
        working = [f"{figure(before)} − {figure(lr)} × {factor(slope)}"]
        after, allowance = before - lr * slope, self.allowances.of_update(w, lr)
        return Question(graph.names[w] + "+", ["new ", name], rule, [working], after, allowance)

    def _slopes_from(self, node: Value) -> dict[Value, float]:
        """∂user/∂node, for each box that `node` feeds."""
        slopes: dict[Value, float] = {}
        for user, parents in self.graph.inputs.items():
            if any(parent is node for parent in parents):
                edges = self.graph.edges_into(user)
                slopes[user] = sum(slope for _, tail, slope in edges if tail is node)
        return slopes

    def _partial(self, top: Value, bottom: Value) -> Pieces:
        return ["∂", self.graph.name(top), "/∂", self.graph.name(bottom)]

    def _in_key(self, node: Value) -> str:
        name = self.graph.names[node]
        return name if re.fullmatch(r"[\w#]+", name) else f"({name})"
