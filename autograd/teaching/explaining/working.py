"""A derivation's lines: the symbols, each factor's formula, the numbers and the result."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from ..notation import text
from ..notation.expressions import Expression
from ..notation.printing import write, write_factor
from ..notation.text import BRACKETS, DOT, TIMES, Text
from .layout import equations, wrap


@dataclass
class Factor:
    symbol: Text
    value: float
    formula: Expression | None = None


Terms = list[list[Factor]]  # a sum of products


@dataclass
class Derivation:
    """`subject` is the product of some sums. A plain factor is a sum of one term."""

    subject: Text
    sums: list[Terms]
    value: float

    def factors(self) -> list[Factor]:
        return [factor for terms in self.sums for term in terms for factor in term]

    def worked_out(self, digits: int = 17) -> float:
        """What a reader gets from the numbers shown. A zero stops even an infinite factor."""

        def multiply(numbers: list[float]) -> float:
            return 0.0 if 0 in numbers else math.prod(numbers)

        def add(terms: Terms) -> float:
            return sum(multiply([text.rounded(f.value, digits) for f in term]) for term in terms)

        return multiply([add(terms) for terms in self.sums])

    def adds_up(self, digits: int = 17) -> bool:
        return math.isclose(self.worked_out(digits), self.value, rel_tol=1e-4)

    def written(self, final: bool = True) -> Text:
        return equations(self.subject, self._sides(final))

    def _sides(self, final: bool) -> list[list[Text]]:
        """Each right-hand side, in pieces that fit the page. Only a final result stands alone."""
        # Terms that nearly cancel need more digits.
        digits = next((digits for digits in range(6, 18) if self.adds_up(digits)), 6)

        def formula(factor: Factor, bare: bool) -> Text:
            if factor.formula is None:
                return factor.symbol
            return write(factor.formula) if bare else write_factor(factor.formula)

        def number(factor: Factor, bare: bool) -> Text:
            shown = text.number(text.rounded(factor.value, digits), digits)
            return BRACKETS.fill(shown) if factor.value < 0 and not bare else shown

        result = text.number(self.value if final else text.rounded(self.value, 6))
        lines = [
            self._line(lambda factor, _: factor.symbol, DOT),
            self._line(formula, TIMES),
            self._line(number, TIMES),
        ]
        if len(self.factors()) == 1:
            lines[-1] = [result]
        elif final:
            lines.append([result])
        distinct: dict[str, list[Text]] = {}
        for line in lines:
            distinct.setdefault("".join(piece.plain for piece in line).replace("×", "·"), line)
        lines = [line for gist, line in distinct.items() if gist != self.subject.plain]
        if len(self.factors()) > 1 and not final:
            lines[-1][-1] = text.EQUALS.join([lines[-1][-1], result])
        return lines

    def _line(self, show: Callable[[Factor, bool], Text], times: Text) -> list[Text]:
        pieces, alone = list[Text](), len(self.sums) == 1
        for terms in self.sums:
            bare = alone or len(terms) > 1
            products = [times.join(show(f, bare and len(t) == 1) for f in t) for t in terms]
            parts = [products[0], *map(text.signed, products[1:])]
            if len(terms) > 1 and not alone:
                parts[0] = Text("(%s", r"\bigl(%s").fill(parts[0])
                parts[-1] = Text("%s)", r"%s\bigr)").fill(parts[-1])
            if pieces:
                parts[0] = text.NOTHING.join([times, parts[0]])
            pieces += parts
        return wrap(pieces)
