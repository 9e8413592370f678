"""Where a network's units, and the labels on its weights, stand in its diagram."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

_MOST_UNITS = 10  # in a column
_NARROWEST, _WIDEST = 680, 760  # points from the first column to the last, if they fit


class Position(NamedTuple):
    column: int  # the inputs are column 0
    row: int

    @property
    def id(self) -> str:
        return f"u{self.column}_{self.row}"


class NetworkLayout:
    """A point is x + yj, with y upwards. None stands for the columns or rows that are left out."""

    def __init__(
        self, sizes: Sequence[int], diameter: float, under: float, most_columns: int
    ) -> None:
        """`under` is the room to leave under each unit."""
        self.rows = rows = [_elide(size, _MOST_UNITS, first=3) for size in sizes]
        self.columns = columns = _elide(len(sizes), most_columns, first=most_columns // 2)
        shown = [column for column in columns if column is not None]
        self.units = [Position(c, row) for c in shown for row in rows[c] if row is not None]
        tallest = max(len(rows[column]) for column in shown)
        # A tall column of full circles would not fit on a slide, so they become wider ovals.
        self.height = height = min(diameter, 72) if tallest > 2 else diameter
        self.width = diameter + 12 * (height < diameter)
        self.step_y = step_y = max(height + under, min(180, 360 / tallest))
        across = max(_NARROWEST, min(_WIDEST, 2 * tallest * step_y))
        longest_step = 0.44 * across + 70 * (tallest > 2)
        self.step_x = max(min(longest_step, across / (len(columns) - 1)), self.width + 40)
        self.top = (tallest - 1) / 2 * step_y + height / 2 + 24
        self.to_bias = -0.5j * (height + under)  # from a unit's centre

    def place(self, column: int, row: int | None) -> complex:
        rows = self.rows[column]
        above_the_middle = (len(rows) - 1) / 2 - rows.index(row)
        return complex(self.columns.index(column) * self.step_x, above_the_middle * self.step_y)

    def label_place(self, ends: Sequence[Position], width: float, height: float) -> complex | None:
        """A spot on the line between two units, if there is room for all such labels of this size.

        From each unit of the taller column, n lines fan out. At 1/(n + 1) of the way, all the
        lines are evenly spaced. Labels stand there, or further along if the units are in the way.
        """
        taller, shorter = sorted(ends, key=lambda unit: -len(self.rows[unit.column]))
        n = len(self.rows[shorter.column])
        share = max(1 / (n + 1), (self.width + width) / 2 / self.step_x)
        if share > 0.5 or self.step_y * (1 - n * share) < height:
            return None
        return (1 - share) * self.place(*taller) + share * self.place(*shorter)


def _elide(count: int, most: int, first: int) -> list[int | None]:
    """Of too many, the `first` few are kept, and one fewer at the end."""
    if count <= most:
        return [*range(count)]
    return [*range(first), None, *range(count - first + 1, count)]
