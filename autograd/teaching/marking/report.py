"""The marks for a hand calculation, and the table that shows them."""

from __future__ import annotations

import html
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..notation.names import number, shown
from .mistakes import Mistake

Verdict = Literal["right", "close", "wrong", "blank"]
_MARKS = {"right": "✓", "close": "≈", "wrong": "✗", "blank": "–"}
_TINTS = {"right": "#0072b230", "close": "#f0e44240", "wrong": "#d55e0050"}  # on light or dark
_MOST_KEYS = 12  # in one sentence


class Table:
    """Rows with a verdict, and a summary: text in a terminal, and HTML in Jupyter."""

    headings: Sequence[str]

    def cells(self) -> list[Sequence[str]]:
        raise NotImplementedError

    def summary(self) -> list[str]:
        raise NotImplementedError

    def _marked(self) -> list[list[str]]:
        return [
            [f"{_MARKS[c]} {c}" if h == "verdict" else c for h, c in zip(self.headings, row)]
            for row in self.cells()
        ]

    def __repr__(self) -> str:
        table = [self.headings, *self._marked()]
        widths = [max(map(_width, column)) for column in zip(*table)]
        lines = ["  ".join(c + " " * (w - _width(c)) for c, w in zip(row, widths)) for row in table]
        return "\n".join([*(line.rstrip() for line in lines), "", *self.summary()])

    def _repr_html_(self) -> str:
        def cell(tag: str, content: str, verdict: str = "") -> str:
            style = f"text-align:left;background:{_TINTS.get(verdict, 'transparent')}"
            style += ";white-space:nowrap" if verdict else ""
            return f'<{tag} style="{style}">{html.escape(content)}</{tag}>'

        head = "".join(cell("th", heading) for heading in self.headings)
        body = ""
        for row, marked in zip(self.cells(), self._marked()):
            verdicts = [c if h == "verdict" else "" for h, c in zip(self.headings, row)]
            body += f"<tr>{''.join(cell('td', *pair) for pair in zip(marked, verdicts))}</tr>"
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
            f"<p>{'<br>'.join(map(html.escape, self.summary()))}</p></div>"
        )


@dataclass(frozen=True)
class Row:
    key: str
    claimed: float  # NaN for a blank
    exact: float
    verdict: Verdict
    note: str
    follows_from: tuple[str, ...]  # the keys of the slips that account for a wrong figure
    written: str  # the claim with the digits that it was given
    mistake: Mistake | None = None


@dataclass(frozen=True, repr=False)
class Report(Table):
    """The marked figures."""

    rows: list[Row]
    headings = "figure", "claimed", "exact", "verdict", "note"

    @property
    def ok(self) -> bool:
        """Whether every figure is right or close."""
        return all(row.verdict in ("right", "close") for row in self.rows)

    @property
    def slips(self) -> list[Row]:
        """The wrong figures that follow from no other."""
        return [row for row in self.rows if _is_slip(row)]

    def __bool__(self) -> bool:
        return self.ok

    def cells(self) -> list[Sequence[str]]:
        return [
            (shown(row.key), row.written, number(row.exact), row.verdict, _short_note(row))
            for row in self.rows
        ]

    def summary(self) -> list[str]:
        lines, slips = [tally([row.verdict for row in self.rows])], self.slips
        carried: dict[str, list[str]] = {}
        for row in self.rows:
            for key in row.follows_from:
                carried.setdefault(key, []).append(row.key)
        for slip in slips:
            line = f"{'The' if len(slips) == 1 else 'A'} slip: {slip.note}"
            if slip.key in carried:
                line += f" It carries into {listed(carried[slip.key])}."
            lines.append(line)
        return lines


def tally(verdicts: Sequence[str]) -> str:
    return ", ".join(f"{verdicts.count(v)} {v}" for v in _MARKS if v in verdicts) + "."


def listed(keys: Sequence[object]) -> str:
    names = [shown(str(key)) for key in keys[:_MOST_KEYS]]
    names += [f"{len(keys) - _MOST_KEYS} more"] if len(keys) > _MOST_KEYS else []
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def _is_slip(row: Row) -> bool:
    return row.verdict == "wrong" and not row.follows_from


def _short_note(row: Row) -> str:
    if not _is_slip(row):
        return row.note
    return f"A slip ({row.mistake}): see below." if row.mistake else "A slip: see below."


def _width(cell: str) -> int:
    """Columns in a terminal, where a Korean or Chinese character takes two."""
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in cell)
