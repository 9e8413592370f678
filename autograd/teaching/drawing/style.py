"""The look that all pictures share, and the markup that keeps a user's text as text."""

from __future__ import annotations

import html
import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ..notation.names import Name, number

# Blue against orange survives every common kind of colour blindness, and no meaning rests on
# colour alone. Each picture brings its own paper, so that it reads on a dark page too.
PAPER, INK, MUTED, LINE, FAINT = "#ffffff", "#1f2933", "#5b6570", "#7b8591", "#c9ced4"
VALUE, GRADIENT, SLOPE, NEGATIVE = "#0063a6", "#b84300", "#5e4b8b", "#e08a00"
BLUE_TINT, GREY_TINT, YELLOW_TINT, GREEN_TINT = "#e3f0fa", "#f1f2f4", "#fff4cc", "#eaf5ee"
FONT = "Arial,Helvetica,sans-serif"

SMALL = 11  # points; Graphviz drops any fraction

Pieces = Sequence[str | Name]  # a line of text, in which names can be typeset

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


def figure(x: float) -> str:
    """A short number in full, any other to four figures: 1.0001 is not shown as 1."""
    if not math.isfinite(x) or math.isclose(float(f"{x:.6g}"), x, rel_tol=1e-14):
        return number(x, 6)
    digits, e, exponent = number(x, 4).partition("e")
    zeros = "0" * (4 - len(digits.replace(".", "").lstrip("−0")))
    return digits + "." * bool(zeros and "." not in digits) + zeros + e + exponent


def factor(x: float) -> str:
    """A figure to write after a sign, so in brackets if it is negative."""
    return f"({figure(x)})" if x < 0 else figure(x)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def printable(text: str) -> str:
    """XML cannot hold control characters, so they are spelt out as Python would."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def as_text(pieces: Pieces) -> str:
    return "".join(piece.text if isinstance(piece, Name) else piece for piece in pieces)


def as_markup(pieces: Pieces, escape: Callable[[str], str] = html.escape) -> str:
    return "".join(p.markup(escape) if isinstance(p, Name) else escape(p) for p in pieces)


def span(text: str | Name | Pieces, colour: str = INK, size: float = 12, bold: bool = False) -> str:
    """Text and names as part of a Graphviz label."""
    markup = as_markup([text] if isinstance(text, (str, Name)) else text, _escape)
    markup = f"<b>{markup}</b>" if bold else markup
    return f'<font color="{colour}" point-size="{size}">{markup}</font>'


def _escape(text: str) -> str:
    """Graphviz reads backslashes even in markup."""
    return html.escape(printable(text)).replace("\\", "\\\\").replace("]", "&#93;")


class Run(NamedTuple):
    """A stretch of a line in one style, before it is written for Graphviz or for LaTeX."""

    pieces: Pieces
    colour: str = INK
    size: float = 12
    bold: bool = False


def spans(runs: Iterable[Run]) -> str:
    return "".join(span(*run) for run in runs)


def table(rows: Iterable[str], padding: int = 1) -> str:
    """Lines of markup, each centred under the one before."""
    cells = "".join(f"<tr><td>{row}</td></tr>" for row in rows)
    return f'<table border="0" cellspacing="0" cellpadding="{padding}">{cells}</table>'


def remarks(lines: Iterable[str | Pieces]) -> list[str]:
    return [span(line, MUTED, SMALL) for line in lines]


def new_digraph(footer: list[str], **layout: str) -> Any:
    """An empty `graphviz.Digraph` in our style, with lines of markup at its foot."""
    import graphviz

    text = {"fontname": FONT, "fontsize": "11"}
    label = f"<{table([span(' ', size=5), *footer], padding=2)}>" if footer else ""
    return graphviz.Digraph(
        "autograd",
        graph_attr={"bgcolor": PAPER, "pad": "0.15", "label": label, **text, **layout},
        node_attr={"color": LINE, "fillcolor": PAPER, "width": "0", "height": "0", **text},
        edge_attr={"color": LINE, "arrowsize": "0.6", **text},
    )
