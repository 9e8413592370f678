"""Read a class's answers from a table: a CSV file, a spreadsheet or a DataFrame.

The students and the questions are known, so they show where the names and the headings stand, and
which separator and encoding a text file has.
"""

from __future__ import annotations

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import charset_normalizer

from .roster import Roster, Student, folded
from .submissions import LINE_START, Submission, from_line

Grid = Sequence[Sequence[object]]
_SPREADSHEETS = ".xlsx", ".xlsm", ".xls", ".ods"
_ROWS_TO_SEARCH = 50  # for the headings, which may stand below a title


def rows_of_frame(frame: Any) -> Grid:
    """The students may be its index."""
    if frame.index.name is not None or frame.index.dtype.kind != "i":
        frame = frame.reset_index(allow_duplicates=True)
    return [list(frame.columns), *frame.astype(object).where(frame.notna(), "").to_numpy().tolist()]


def rows_of_file(path: Path, roster: Roster[Student]) -> Grid:
    """Of the ways to read the file, the one in which most students and questions are found."""

    def matches(rows: Grid) -> int:
        cells = {cell for row in rows[:_ROWS_TO_SEARCH] for cell in row}
        cells |= {cell for row in rows for cell in row if not str(cell).isascii()}
        return sum(roster.student(x) is not None or roster.key(x) is not None for x in cells)

    if path.suffix.lower() in _SPREADSHEETS:
        return max(_pages(path), key=matches)
    texts = dict.fromkeys(map(str, charset_normalizer.from_path(path)))
    if not texts:
        raise ValueError(
            f"{path.name} is neither text nor a spreadsheet. If it is an archive, unpack it."
        )
    try:
        return max((_parse_csv(text, sign) for text in texts for sign in ",;\t|"), key=matches)
    except csv.Error as error:
        raise ValueError(f"{path.name} cannot be read as a table: {error}") from error


def _parse_csv(text: str, separator: str) -> Grid:
    return list(
        csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    )


def _pages(path: Path) -> list[Grid]:
    try:
        from python_calamine import CalamineError, CalamineWorkbook
    except ImportError as error:
        raise ImportError('spreadsheets need the "excel" extra: pip install ".[excel]"') from error
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes()))
        pages = map(book.get_sheet_by_name, book.sheet_names)
        return [page.to_python(skip_empty_area=False) for page in pages]
    except CalamineError as error:
        raise ValueError(f"{path.name} cannot be read as a spreadsheet: {error}") from error


def in_table(rows: Grid, roster: Roster[Student]) -> Iterator[Submission]:
    """A submission for each row. It holds a pasted line, or else a cell for each question."""
    headings = [list(map(roster.key, row)) for row in rows[:_ROWS_TO_SEARCH]]
    keys = max(headings, key=lambda row: len(set(row) - {None}), default=[])
    top = headings.index(keys) if any(keys) else -1
    if repeated := [key for key, n in Counter(keys).items() if key and n > 1]:
        raise ValueError(f"the table has two columns for the question {repeated[0]!r}")
    if top < 0 and not any(LINE_START in str(cell) for row in rows for cell in row):
        raise ValueError(
            "the table has no pasted lines, and no heading is a question. Head the columns with "
            "the keys of sheet.key, such as 'a20' or 'dL/dw1_10'."
        )
    column, has_begun = _column_of_students(rows, top, keys, roster), top >= 0
    for number, row in enumerate(rows[top + 1 :], top + 2):
        source, sender = f"row {number}", row[column] if column < len(row) else ""
        lines = [str(cell) for cell in row if LINE_START in str(cell)]
        has_begun = has_begun or bool(lines) or roster.student(sender) is not None
        answers = {key: cell for key, cell in zip(keys, [*row, *[""] * len(keys)]) if key}
        if not (has_begun and (lines or any(map(folded, [sender, *answers.values()])))):
            continue  # a title, or an empty row
        if lines or top < 0:
            yield from_line(source, sender, " ".join(lines))
        elif any(map(folded, row[len(keys) :])):
            damage = "has more cells than the headings. Is a decimal comma also the separator?"
            yield Submission(source, sender, damage=damage)
        else:
            yield Submission(source, sender, answers)


def _column_of_students(
    rows: Grid, top: int, keys: Sequence[str | None], roster: Roster[Student]
) -> int:
    """The one that names most of them. Of several such, the one whose heading says so."""
    found: dict[int, list[object]] = {}
    for number, row in enumerate(rows[top + 1 :]):
        for i, cell in enumerate(row):
            if not (i < len(keys) and keys[i]) and (student := roster.student(cell)) is not None:
                found.setdefault(i, []).append((number, student))
    if not found:
        raise ValueError("no column of the table names any of the students who have sheets")
    heading = dict(enumerate(map(folded, rows[max(top, 0)])))
    rank = {i: (heading.get(i) == "student", len(named)) for i, named in found.items()}
    best, *tied = [i for i in found if rank[i] == max(rank.values())]
    if any(found[i] != found[best] for i in tied):
        raise ValueError('several columns could name the students. Head the right one "student".')
    return best
