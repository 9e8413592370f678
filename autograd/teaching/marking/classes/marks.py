"""A class's marks: the gradebook, a page for each student, and a summary for the next lecture."""

from __future__ import annotations

import csv
import io
import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Generic

from markupsafe import Markup

from ....saving.files import write_whole
from ...notation.names import shown
from ...render.page import fill, whole_page
from ...render.style import plural, printable
from ..report import Report
from .roster import Student, folded

_MOST_QUESTIONS = 10  # in the summary


@dataclass(repr=False)
class ClassMarks(Generic[Student]):
    """What `mark_class` gives. It shows itself as the summary.

    - `scores` has each student's share of the marks, from 0 to 1. One who is not marked is absent.
    - `reports` has each of those students' reports.
    - `mistakes` counts the students who made each named mistake, commonest first.
    - `hints` says, by student and question, whether the page showed the "rule" or the "answer".
    - `problems` lists all that needs the teacher's eye.
    """

    reports: dict[Student, Report]
    problems: list[str]
    problems_of: Mapping[Student, list[str]]  # for every student who has a sheet
    hints: dict[Student, dict[str, str]]

    @property
    def scores(self) -> dict[Student, float]:
        return {student: report.score for student, report in self.reports.items()}

    @property
    def mistakes(self) -> dict[str, int]:
        named = ({row.mistake for row in report.slips} for report in self.reports.values())
        return dict(Counter(m for made in named for m in sorted(filter(None, made))).most_common())

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write gradebook.csv, summary.html, and a page of feedback for each student.

        >>> ClassMarks({}, [], {"s1": []}, {}).save("marks")
        >>> sorted(os.listdir("marks"))
        ['gradebook.csv', 'summary.html']
        """
        (folder := Path(folder)).mkdir(parents=True, exist_ok=True)
        gradebook, taken = io.StringIO(), set[str]()
        writer = csv.writer(gradebook)
        writer.writerow(["student", "score", "hints", "feedback", "problems"])
        for student, problems in self.problems_of.items():
            score, name = "", _file_name(student, taken)
            if (report := self.reports.get(student)) is None:
                (folder / name).unlink(missing_ok=True)  # an earlier run's would now mislead
            else:
                score, body = f"{report.score:.4f}", Markup(report._repr_html_())
                page = fill(
                    "marking/classes/feedback.html", student=printable(str(student)), report=body
                )
                write_whole(folder / name, whole_page(f"Feedback for {student}", page).encode())
            hints = "; ".join(f"{key}: {x}" for key, x in self.hints.get(student, {}).items())
            cells = student, score, hints, score and name, " ".join(problems)
            writer.writerow(map(_as_text, cells))
        # Excel reads a file as UTF-8 only if it begins with a byte-order mark.
        write_whole(folder / "gradebook.csv", gradebook.getvalue().encode("utf-8-sig", "replace"))
        write_whole(folder / "summary.html", whole_page("The class", self._repr_html_()).encode())

    def _summary(self) -> dict[str, list[str]]:
        """Its lines, under their headings."""
        where = defaultdict[object, Counter[str]](Counter)
        for report in self.reports.values():
            for row in report.slips:
                where[row.mistake][row.key] += 1
        marked = f"{len(self.reports)} of {len(self.problems_of)} students are marked."
        mean = f" The mean score is {fmean(self.scores.values()):.0%}." if self.reports else ""
        slips = sum(where.values(), Counter[str]()).most_common(_MOST_QUESTIONS)
        sections = {
            "The class": [marked + mean],
            "Mistakes": [
                f"{mistake}: {plural(n, 'student')}, most often at "
                + ", ".join(f"{shown(key)} ({k})" for key, k in where[mistake].most_common(3))
                for mistake, n in self.mistakes.items()
            ],
            "Questions with the most slips": [
                f"{shown(key)}: {plural(n, 'student')}" for key, n in slips
            ],
            "Problems": self.problems,
        }
        return {heading: lines for heading, lines in sections.items() if lines}

    def __repr__(self) -> str:
        return "\n\n".join(
            "\n  ".join([heading, *rest]) for heading, rest in self._summary().items()
        )

    def _repr_html_(self) -> str:
        return fill("marking/classes/summary.html", sections=self._summary())


def _as_text(cell: object) -> str:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first."""
    return re.sub(r"^(?=\s*[=+\-@]|[\t\r])", "'", str(cell))


def _file_name(student: object, taken: set[str]) -> str:
    """One that is safe on every system, and differs from those taken even if case is ignored."""
    stem = "feedback-" + re.sub(r"[^\w-]+", "_", str(student))[:50]
    while folded(stem) in taken:
        stem += f"-{len(taken)}"
    taken.add(folded(stem))
    return stem + ".html"
