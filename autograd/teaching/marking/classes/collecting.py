"""`mark_class`: find whose each submission is, and mark it by that student's sheet."""

from __future__ import annotations

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ....training.progress import Progress
from ...notation.names import shown
from ..report import listed
from ..worksheets import Worksheet
from . import tables
from .marks import ClassMarks
from .roster import Roster, Student, folded
from .submissions import Submission, in_folder

if TYPE_CHECKING:
    from pandas import DataFrame


def mark_class(
    sheets: Mapping[Student, Worksheet],
    answers: str | os.PathLike[str] | DataFrame,
    *,
    progress: bool | Literal["auto"] = "auto",
) -> ClassMarks[Student]:
    """Mark a whole class. `sheets` is `{student: worksheet}`.

    `answers` is a folder of handed-in files, a CSV or Excel file, or a DataFrame. A table has a
    column of students, and either a column for each question or one of pasted lines. Whatever
    cannot be marked is listed in `.problems`, and the rest is still marked.

    >>> import autograd as ag, pandas as pd
    >>> w = ag.Value(0.5, "w")
    >>> sheet = ag.worksheet((w * w).named("y"))
    >>> table = pd.DataFrame({"student": ["s1", "s2"], "y": [0.25, 0.25], "dy/dw": [1, -1]})
    >>> marks = mark_class({"s1": sheet, "s2": sheet}, table)
    >>> marks.scores, marks.mistakes
    ({'s1': 1.0, 's2': 0.5}, {'sign': 1})
    """
    given = sheets.values() if isinstance(sheets, Mapping) else []
    if not (given and all(isinstance(sheet, Worksheet) for sheet in given)):
        raise TypeError("sheets must be a dict of each student and their ag.worksheet(…)")
    roster = Roster(sheets, {key for sheet in given for key in sheet.key})
    marks = ClassMarks[Student]({}, [], {student: [] for student in sheets}, {})

    def note(student: Student | None, problem: str) -> None:
        marks.problems.append(problem if student is None else f"{shown(str(student))}: {problem}")
        if student is not None:
            marks.problems_of[student].append(problem)

    owners, handed_in = defaultdict(list), defaultdict(list)
    for student, sheet in sheets.items():
        owners[sheet.identity].append(student)
    for work in _submissions(answers, roster):
        sender = _sender(work, roster, owners[work.sheet])
        if fault := _fault(work, sender, roster, owners[work.sheet]):
            note(sender, f"{shown(work.source)} {fault}, so it is not marked.")
        else:
            handed_in[sender].append(work)

    lacking: dict[str, None] = {}
    with contextlib.closing(Progress(len(sheets), progress, "student")) as bar:
        for done, (student, sheet) in enumerate(sheets.items(), 1):
            bar.update(done, None)
            if not (works := handed_in[student]):
                if not marks.problems_of[student]:
                    note(student, "nothing was handed in.")
                continue
            work, *others = works
            if others:
                is_same = all(
                    (x.by_key, x.in_order) == (work.by_key, work.in_order) for x in others
                )
                outcome = "are the same" if is_same else "differ, so none is marked. Keep only one"
                places = listed([each.source for each in works])
                note(student, f"handed in more than once, in {places}. The answers {outcome}.")
                if not is_same:
                    continue
            cells = dict(zip(sheet.key, work.in_order)) or work.by_key
            lacking |= dict.fromkeys(key for key in sheet.key if key not in cells)
            marks.reports[student] = report = sheet.check({k: cells.get(k) for k in sheet.key})
            hints = zip(sheet.key, work.hints)
            marks.hints[student] = {key: "rule" if n == 1 else "answer" for key, n in hints if n}
            if all(row.verdict == "blank" for row in report.rows):
                note(student, "every answer is blank.")
            for row in report.rows:
                if row.verdict == "unreadable":
                    note(student, f"{shown(row.key)} is unreadable: {row.written!r}. {row.note}")
    if lacking:
        note(
            None,
            f"No column is headed {listed(list(lacking))}, so those answers are blank.",
        )
    return marks


def _submissions(answers: object, roster: Roster[Student]) -> Iterable[Submission]:
    if isinstance(answers, (str, os.PathLike)):
        if (path := Path(answers)).is_dir():
            return in_folder(path)
        return tables.in_table(tables.rows_of_file(path, roster), roster)
    if not hasattr(answers, "columns"):
        raise TypeError(f"answers is a folder, a file or a DataFrame, not {type(answers).__name__}")
    return tables.in_table(tables.rows_of_frame(answers), roster)


def _sender(work: Submission, roster: Roster[Student], owners: Sequence[Student]) -> Student | None:
    """Whom the table or the course site names. Failing that, whom the answers themselves do."""
    if not work.is_file and folded(work.sender):
        return roster.student(work.sender)
    # A course site makes names such as "Ada Lovelace_4711_assignsubmission_file_".
    starts = accumulate(str(work.sender).split("_"), lambda start, more: f"{start}_{more}")
    names = [*reversed(list(starts)), work.name, *(owners if len(owners) == 1 else [])]
    return next((s for s in map(roster.student, names) if s is not None), None)


def _fault(
    work: Submission, sender: Student | None, roster: Roster[Student], owners: Sequence[Student]
) -> str:
    """Why this cannot be marked as the sender's, if it cannot."""
    if work.damage:
        return work.damage
    if sender is None:
        name = work.name if work.is_file else str(work.sender)
        return (
            f"is from the unknown student {shown(name)!r}" if folded(name) else "names no student"
        )
    if work.sheet and not owners:
        return "answers a sheet that is not one of these"
    if work.sheet and sender not in owners:
        return f"answers another student's sheet, that of {listed(owners)}"
    if roster.student(work.name) not in (None, sender):
        return f"has another student's name on it, {shown(work.name)}"
    return ""
