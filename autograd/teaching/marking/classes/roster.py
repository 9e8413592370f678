"""Match the names and headings that people type to the class's students and questions."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import Generic, TypeVar

from ....numerics.floats import as_float

Student = TypeVar("Student")
_SIGNS = str.maketrans("∂", "d", " _")


def folded(text: object) -> str:
    """Text in a form that ignores case, extra spaces and the way that an accent was typed."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).casefold().split())


class Roster(Generic[Student]):
    """The students who have sheets, and the keys of all their questions."""

    def __init__(self, students: Iterable[Student], keys: Iterable[str]) -> None:
        self._students: dict[str, Student] = {}
        for student in students:
            if (other := self._students.setdefault(folded(student), student)) is not student:
                raise ValueError(f"the students {other!r} and {student!r} cannot be told apart")
        numbers = {name: float(name) for name in self._students if name.isdecimal()}
        counts = Counter(numbers.values())
        self._numbers = {number: name for name, number in numbers.items() if counts[number] == 1}
        self._keys = set(keys)
        alike = Counter(map(_heading, self._keys))
        self._headings = {_heading(key): key for key in self._keys if alike[_heading(key)] == 1}

    def student(self, cell: object) -> Student | None:
        """Text must match as text, so "7" is not "007". A spreadsheet's number 7 can be."""
        number = as_float(cell)
        return self._students.get(folded(cell) if number is None else self._numbers.get(number, ""))

    def key(self, cell: object) -> str | None:
        """The question that a column's heading names."""
        text = str(cell).strip()
        return text if text in self._keys else self._headings.get(_heading(text))


def _heading(text: str) -> str:
    """A sheet prints ∂L/∂w and "new w" for dL/dw and w+, and not every file can hold a δ."""
    return re.sub(r"^new (.*)", r"\1+", folded(text)).replace("delta", "δ").translate(_SIGNS)
