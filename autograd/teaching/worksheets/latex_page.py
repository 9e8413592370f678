"""A worksheet as one LaTeX file for pdflatex. Graphviz places the diagram, and TikZ draws it."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

from ..notation import latex
from ..notation.names import Name
from ..render import style
from ..render.diagram import Box, Diagram
from ..render.layout_program import run_graphviz
from ..render.style import Pieces, TextRun, figure
from .questions import Part, Sheet

_WIDTH, _HEIGHT = 480, 370  # points for the diagram, on A4 or on letter paper
_PREAMBLE = r"""\documentclass[11pt,a4paper]{article}
\usepackage[margin=2cm]{geometry}
\usepackage{amsmath,amssymb,array,graphicx,longtable,tikz}
\setlength{\parindent}{0pt}
\setlength{\parskip}{1ex}
\setlength{\extrarowheight}{2pt}
% \fit{width}{text} shrinks the text if it is wider than that.
\newsavebox{\fitbox}
\newcommand{\fit}[2]{\sbox{\fitbox}{#2}%
  \ifdim\wd\fitbox>#1\resizebox{#1}{!}{\usebox{\fitbox}}\else\usebox{\fitbox}\fi}
\newcolumntype{L}[1]{>{\raggedright\arraybackslash}p{#1\linewidth}}
\begin{document}
\raggedright"""


def page(sheet: Sheet, answers: bool) -> str:
    givens = r",\quad ".join(rf"\fit{{.95\linewidth}}{{{_line(given)}}}" for given in sheet.givens)
    blocks = [
        _PREAMBLE,
        rf"{{\Large\bfseries\boldmath {_prose([sheet.heading(answers)])}\par}}",
        r"\hfill Name: \rule{6cm}{0.4pt}" * (not answers),
        "\n".join(_diagram(sheet.worked_diagram if answers else sheet.blank_diagram)),
        _prose([sheet.advice(answers)]),
        rf"\textbf{{Given:}} {givens}" * bool(givens),
        *("\n".join(_part(i, part, answers)) for i, part in enumerate(sheet.parts, 1)),
        "\\end{document}\n",
    ]
    return "\n\n".join(filter(None, blocks))


def _line(pieces: Pieces) -> str:
    parts = [p.latex if isinstance(p, Name) else latex.portable(latex.words(p)) for p in pieces]
    return "${}" + "".join(parts) + "$"


def _prose(pieces: Pieces) -> str:
    """Text that may be broken at its spaces."""
    words: list[list[str | Name]] = [[]]
    for piece in pieces:
        first, *rest = [piece] if isinstance(piece, Name) else piece.split(" ")
        words[-1].append(first)
        words += [[word] for word in rest]
    return " ".join(map(_word, words))


def _word(pieces: Pieces) -> str:
    """A plain word stays plain, so that a teacher can edit the file."""
    text = style.as_text(pieces)
    is_plain = text.isascii() and text.strip(".,:").replace(".", "").isalnum() and len(text) < 20
    if is_plain and all(isinstance(piece, str) for piece in pieces):
        return text
    line = _line(pieces)
    return rf"\fit{{\linewidth}}{{{line}}}" if len(text) > 12 or "[U+" in line else line


def _part(number: int, part: Part, answers: bool) -> Iterator[str]:
    """The heading is a row of the table, so that no page break parts the two."""
    middle = "Formula" if part.gives_rules and not answers else "Working"
    heads = rf"\hline Find & {middle} & Answer \\ \hline"
    strut = (
        r"\rule[-1ex]{0pt}{3.6ex}" if answers or part.gives_rules else r"\rule[-2ex]{0pt}{5.4ex}"
    )
    heading = rf"\textbf{{\large {number}. {part.heading}}}\quad {_prose(part.task)}"
    yield r"\begin{longtable}{|L{0.2}|L{0.56}|L{0.15}|}"
    yield rf"\multicolumn{{3}}{{@{{}}L{{0.97}}}}{{{heading}}} \\[1ex]"
    yield heads + r" \endfirsthead"
    yield heads + r" \endhead"
    for question in part.questions:
        steps = r" \newline ".join(_prose(["= ", *step]) for step in part.steps(question, answers))
        answer = _line([figure(question.answer)]) if answers else ""
        quantity = rf"\fit{{\linewidth}}{{{_line(question.quantity)}}}"
        yield rf"{strut}{quantity} & {steps} & {answer} \\ \hline"
    yield r"\end{longtable}"


def _diagram(layout: Diagram) -> Iterator[str]:
    placed = json.loads(run_graphviz(layout.digraph().source, "json0"), strict=False)
    *_, width, height = map(float, placed["bb"].split(","))
    scale = min(1.0, _WIDTH / width, _HEIGHT / height)
    places = {part.get("id"): part for part in (*placed["objects"], *placed.get("edges", []))}

    def point(written: str) -> str:
        x, y = map(float, written.removeprefix("e,").split(","))
        return f"({x * scale:.2f},{y * scale:.2f})"

    yield r"\begin{center}"
    yield rf"\begin{{tikzpicture}}[x=1pt,y=1pt,inner sep=0,every node/.style={{scale={scale:.4f}}}]"
    for arrow in layout.arrows:
        tip, start, *curve = map(point, places[arrow.id]["pos"].split())
        triples = zip(curve[::3], curve[1::3], curve[2::3])
        path = "".join(f" .. controls {a} and {b} .. {end}" for a, b, end in triples)
        yield rf"\draw[-stealth,black!60] {start}{path} -- {tip};"
    for arrow in layout.arrows:
        if arrow.label:
            yield rf"\node at {point(places[arrow.id]['lp'])} {{{_runs(arrow.label)}}};"
    for box in layout.boxes:
        yield _box(box, places[box.id], point(places[box.id]["pos"]))
    yield r"\end{tikzpicture}"
    yield r"\end{center}"


def _box(box: Box, place: dict[str, Any], centre: str) -> str:
    width, height = 72 * float(place["width"]), 72 * float(place["height"])
    options = [
        "draw=black!60",
        "dashed" if box.look["class"] == "constant" else "rounded corners=3pt",
        f"fill={_colour(box.look.get('fillcolor', style.PAPER))}",
        f"minimum width={width:.1f}pt,minimum height={height:.1f}pt",
    ]
    lines = r" \\ ".join(map(_runs, box.rows))
    text = rf"\fit{{{width - 5:.1f}pt}}{{\begin{{tabular}}{{@{{}}c@{{}}}}{lines}\end{{tabular}}}}"
    return rf"\node[{','.join(options)}] at {centre} {{{text}}};"


def _runs(runs: Sequence[TextRun]) -> str:
    return "".join(rf"\textcolor{_colour(run.colour)}{{{_line(run.pieces)}}}" for run in runs)


def _colour(code: str) -> str:
    red, green, blue = bytes.fromhex(code[1:])
    return f"{{rgb,255:red,{red};green,{green};blue,{blue}}}"
