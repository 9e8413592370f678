"""`Text`: a piece of mathematics, written at once as plain text, as markup and in LaTeX."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from . import latex, names
from .names import Name


@dataclass(frozen=True)
class Text:
    plain: str
    latex: str
    parts: Sequence[str | Name] = field(default=(), compare=False)  # of `plain`, if it has names

    @property
    def pieces(self) -> Sequence[str | Name]:
        """The plain text with its names kept whole, for a page or a picture to typeset them."""
        return self.parts or [self.plain]

    def fill(self, *parts: Text) -> Text:
        """Put the parts in place of each `%s`."""
        first, *between = map(Text, self.plain.split("%s"), self.latex.split("%s"))
        return NOTHING.join(
            [first, *(x for pair in zip(parts, between, strict=True) for x in pair)]
        )

    def join(self, parts: Iterable[Text]) -> Text:
        texts = [x for part in parts for x in (self, part)][1:]
        pieces = [piece for text in texts for piece in text.pieces if piece]
        return Text("".join([x.plain for x in texts]), "".join([x.latex for x in texts]), pieces)

    def with_latex(self, written: str) -> Text:
        return Text(self.plain, written, self.parts)


# MathJax gives up on a page of over 5 kB that holds a macro, and "\ " is one.
NOTHING, COMMA = Text("", ""), Text(", ", r",\;")
PLUS, MINUS, EQUALS = Text(" + ", " + "), Text(" − ", " - "), Text(" = ", " = ")
DOT, TIMES = Text(" · ", r" \cdot "), Text(" × ", r" \times ")
BRACKETS, NEGATIVE = Text("(%s)", r"\left(%s\right)"), Text("−%s", "-%s")
PARTIAL = Text("∂%s/∂%s", r"\frac{\partial %s}{\partial %s}")


def words(text: str) -> Text:
    """Any text, shown as it is."""
    return Text(text, latex.literal(text))


def sentence(template: str, *parts: Text) -> Text:
    """Prose, with mathematics in place of each `%s`."""
    return Text(template, "%s".join(map(latex.literal, template.split("%s")))).fill(*parts)


def name(given: Name) -> Text:
    """A node's name, in brackets if it could be taken for a formula."""
    text = Text(given.text, given.mathjax, [given])
    if given.typeset is None and re.search(r"[\s+\-−*/^·×]|^[\d.]+$", text.plain):
        return BRACKETS.fill(text)
    return text


def number(x: float, digits: int = 6) -> Text:
    plain = names.number(x, digits)
    tex = plain.replace("−", "-").replace("∞", r"\infty").replace("NaN", r"\text{NaN}")
    return Text(plain, re.sub(r"e(-?\d+)", r"{\\cdot}10^{\1}", tex))


def rounded(x: float, digits: int = 6) -> float:
    """To so many decimals, as in a hand calculation; a small number keeps as many figures."""
    return round(x, digits) if 0.01 <= abs(x) < 1 and digits < 17 else float(f"{x:.{digits}g}")


def signed(term: Text) -> Text:
    """A later term of a sum: " + a" for a, and " − a" for −a."""
    if term.latex.startswith("-"):
        first, *rest = term.pieces
        return NOTHING.join([MINUS, Text(term.plain[1:], term.latex[1:], [str(first)[1:], *rest])])
    return NOTHING.join([PLUS, term])
