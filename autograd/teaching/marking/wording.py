"""Steps and slips, in words."""

from __future__ import annotations

import re

from ..notation.names import number, shown
from .diagnosis import Theory
from .questions import Keys
from .steps import Call, Given, Product, Quantity, Step, Sum

LONGEST_FORMULA = 70


class Wording:
    def __init__(self, keys: Keys) -> None:
        self.keys = keys

    def slip(self, answer: Quantity, theory: Theory | None, doubts: list[str]) -> str:
        """What the figure should be, and what was done instead."""
        assert answer.claim
        key, figure = self.name(answer), answer.claim.figure
        truth = number(answer.claim.exact)
        if answer.inherited:
            truth = f"{number(answer.expected.middle)} from your earlier figures"
        formula, top = self._formula(answer.parts[0]), answer.question.top
        if top is not None and isinstance(answer.parts[0], Sum) and not answer.parts[0].parts:
            lower, upper = self.keys.name(answer.question.node), self.keys.name(top)
            truth += f", since {lower} does not affect {upper}"
        elif formula and formula != truth:
            truth = f"{formula} = {truth}"
        if theory is None:
            doubt = f"; several mistakes would give {figure.text}: {', '.join(doubts)}"
            return f"{key} is {truth}{doubt if len(doubts) > 1 else ''}."
        about = [self._term(step) for step in theory.change.about]
        words = theory.change.words.format(*about)
        if about and words in (f"it is {about[0]}", f"it uses {about[0]} for {formula}"):
            words = f"{figure.text} is {about[0]}"
        if theory.where != answer.question and theory.where.node.label:
            words = f"in {self.keys.write(theory.where)}, {words}"
        if len(theory.changes) > 1:
            words += ", and so on throughout"
        return f"{key} is {truth}; {words}."

    def name(self, quantity: Quantity) -> str:
        return shown(quantity.claim.key) if quantity.claim else self.keys.write(quantity.question)

    def _term(self, step: Step) -> str:
        return self._formula(step) or f"a term of {number(step.settle().own.middle)}"

    def _formula(self, step: Step) -> str:
        """Nothing, if it is too long to help."""
        steps_left = LONGEST_FORMULA

        def write(step: Step) -> str:
            nonlocal steps_left
            if (steps_left := steps_left - 1) < 0:
                raise OverflowError
            match step:
                case Given():
                    return number(step.span.middle)
                case Quantity() if step.claim or _is_named(step):
                    return self.name(step)
                case Sum():
                    terms = [
                        f"+ {write(term)}" if sign > 0 else f"− {_bracketed(write(term), ' [+−] ')}"
                        for sign, term in zip(step.signs, step.parts)
                    ]
                    text = " ".join(terms).replace("+ −", "− ").replace("− −", "+ ")
                    text = text.removeprefix("+ ")
                    return re.sub("^− ", "−", text) or "0"
                case Product():
                    factors = [text for text in map(write, step.parts) if text != "1"]
                    return " × ".join(_bracketed(text, " [+−] ") for text in factors) or "1"
                case Call() if re.search(r"[^ ]\(\{0\}[,)]|^\(1 − ", step.text):
                    return step.text.format(*map(write, step.parts))
                case Call():
                    return step.text.format(*(_bracketed(write(x), "[ /]") for x in step.parts))
            return write(step.parts[0])

        try:
            text = write(step)
        except OverflowError:
            return ""
        return text if len(text) <= LONGEST_FORMULA else ""


def _is_named(quantity: Quantity) -> bool:
    node, question = quantity.question.node, quantity.question
    if question.kind == "change" or question.top is node:
        return False
    return bool(node.label)


def _bracketed(text: str, operator: str) -> str:
    """In brackets, if the operator stands in it outside all brackets."""
    outside, inner = text, 1
    while inner:
        outside, inner = re.subn(r"\([^()]*\)", "", outside)
    return f"({text})" if re.search(operator, outside) else text
