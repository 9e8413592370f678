"""A graph as an exercise: its diagram, and a table to fill in."""

from __future__ import annotations

import math
import os
from functools import cached_property

from ...engine import Value
from ...saving.files import write_whole
from ...value.errors import as_number
from ...value.typeset import as_label
from ..model.graph import reads_graph
from ..render.page import file_kind
from ..render.style import plural
from . import html_form, latex_page
from .questions import Sheet, make_sheet

__all__ = ["Worksheet", "worksheet"]


class Worksheet:
    """Shows itself in Jupyter as a form that checks each answer as it is typed."""

    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet

    @cached_property
    def key(self) -> dict[str, float]:
        """The answers in the sheet's order, as claims that `check_work` accepts."""
        return {question.key: question.answer for question in self._sheet.questions()}

    def save(self, path: str | os.PathLike[str], answers: bool = False) -> None:
        """Write an .html page or a .tex file: the blank sheet, or with `answers` the worked key."""
        writer = html_form if file_kind(path, "html", "tex") == "html" else latex_page
        write_whole(path, writer.page(self._sheet, answers).encode())

    def _repr_html_(self) -> str:
        return html_form.form(self._sheet, answers=False)

    def __repr__(self) -> str:
        return f"<Worksheet: {plural(len(self.key), 'question')}>"


@reads_graph("make a worksheet")
def worksheet(y: Value, lr: float | None = None, *, title: str = "Backpropagation") -> Worksheet:
    """Ask for each labelled node's value and gradient, and with `lr` for each weight's update.

    No `.grad` or `.data` changes, and later changes to them do not reach the sheet.
    """
    if not isinstance(y, Value):
        raise TypeError(f"worksheet takes one Value, such as a loss, not {type(y).__name__}")
    if lr is not None and not 0 < (lr := as_number(lr, "lr")) < math.inf:
        raise ValueError(f"lr must be positive and finite, not {lr}")
    return Worksheet(make_sheet(y, lr, as_label(title)))
