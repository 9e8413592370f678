"""A worksheet as HTML that needs no network: a form that checks answers, or the worked key."""

from __future__ import annotations

import base64
import html
import json
from importlib import resources

from markupsafe import Markup

from ..render.page import image_tag, whole_page
from ..render.picture import Picture
from ..render.style import as_markup, as_text, figure
from .questions import Part, Question, Sheet
from .rounding import DIGITS

# An untrusted notebook drops <style> and <script>, but keeps a style written on an element.
_LEFT = 'style="text-align:left"'


def page(sheet: Sheet, answers: bool) -> str:
    return whole_page(sheet.heading(answers), Markup(form(sheet, answers)))


def form(sheet: Sheet, answers: bool) -> str:
    picture = Picture(sheet.worked_diagram if answers else sheet.blank_diagram)
    givens = ',</span> <span class="given">'.join(map(as_markup, sheet.givens))
    lines = [
        '<div class="autograd-worksheet tex2jax_ignore mathjax_ignore">',  # a label may hold a $
        f"<style>{_resource('form.css')}</style>",
        f"<h1>{html.escape(sheet.heading(answers))}</h1>",
        '<p class="name" style="display:none">Name:</p>' * (not answers),
        f'<div class="diagram">{image_tag(picture.svg, picture.description)}</div>',
        f"<p>{sheet.advice(answers)}</p>",
        f'<p><b>Given:</b> <span class="given">{givens}</span></p>' * bool(givens),
        *(_part(i, part, answers) for i, part in enumerate(sheet.parts, 1)),
    ]
    if not answers:
        lines += ['<p class="score" role="status"></p>', f"<script>{_resource('form.js')}</script>"]
    return "\n".join([*lines, "</div>"])


def _part(number: int, part: Part, answers: bool) -> str:
    middle = "Formula" if part.gives_rules and not answers else "Working"
    heads = "".join(f"<th {_LEFT}>{head}</th>" for head in ("Find", middle, "Answer"))
    rows = [_row(part, question, answers) for question in part.questions]
    kind = "" if answers or part.gives_rules else ' class="unaided"'
    return (
        f"<section><h2>{number}. {part.heading}</h2><p>{as_markup(part.task)}</p>"
        f"<table{kind}><thead><tr>{heads}</tr></thead><tbody>{''.join(rows)}</tbody></table></section>"
    )


def _row(part: Part, question: Question, answers: bool) -> str:
    working = "<br>".join("= " + as_markup(step) for step in part.steps(question, answers))
    answer = figure(question.answer) if answers else _box(question)
    return (
        f'<tr><th scope="row" {_LEFT}>{as_markup(question.quantity)}</th>'
        f'<td class="working" {_LEFT}>{working}</td><td {_LEFT}>{answer}</td></tr>'
    )


def _box(question: Question) -> str:
    check = {
        "answer": question.answer,
        "byPlaces": dict(zip(DIGITS, question.allowance.by_places)),
        "byFigures": dict(zip(DIGITS, question.allowance.by_figures)),
    }
    veiled = base64.b64encode(json.dumps(check).encode()).decode()  # from a glance at the source
    return (
        f'<input type="text" size="10" autocomplete="off" autocapitalize="off" spellcheck="false" '
        f'enterkeyhint="next" aria-label="{html.escape(as_text(question.quantity))}" '
        f'data-check="{veiled}"><span class="mark" aria-live="polite"></span>'
    )


def _resource(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")
