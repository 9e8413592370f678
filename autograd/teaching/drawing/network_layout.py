"""Where a network's units, and the labels on its weights, stand in its diagram."""

from __future__ import annotations

import itertools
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
        self.rows = [_elide(size, _MOST_UNITS, first=3, last=2) for size in sizes]
        half = most_columns // 2
        self.columns = _elide(len(sizes), most_columns, first=half, last=half - 1)
        self.tallest = tallest = max(len(self.rows[c]) for c in self.columns if c is not None)
        # A tall column of full circles would not fit on a slide, so they become wider ovals.
        self.height = min(diameter, 72) if tallest > 2 else diameter
        self.width = diameter + 12 if self.height < diameter else diameter
        self._under = under
        self._step_y = max(self.height + under, min(180, 360 / tallest))
        across = max(_NARROWEST, min(_WIDEST, 2 * tallest * self._step_y))
        longest_step = 0.44 * across + (70 if tallest > 2 else 0)
        self.step_x = max(min(longest_step, across / (len(self.columns) - 1)), self.width + 40)
        self.top = (tallest - 1) / 2 * self._step_y + self.height / 2 + 24

    def units(self, column: int) -> list[Position]:
        return [Position(column, row) for row in self.rows[column] if row is not None]

    def place(self, column: int, row: int | None) -> complex:
        rows = self.rows[column]
        above_the_middle = (len(rows) - 1) / 2 - rows.index(row)
        return complex(self.columns.index(column) * self.step_x, above_the_middle * self._step_y)

    def bias_place(self, unit: Position) -> complex:
        return self.place(*unit) - 0.5j * (self.height + self._under)

    def label_places(
        self, lines: Sequence[Sequence[Position]], width: float, height: float
    ) -> list[complex]:
        """A spot on each line, clear of the units and other labels, and if it can be, of lines."""
        ends = [(self.place(*tail), self.place(*head)) for tail, head in lines]
        margin = min(0.5, (self.width + width) / 2 / self.step_x)
        shares = [margin + (1 - 2 * margin) * i / 16 for i in range(17)]
        biases = list({self.bias_place(unit) for line in lines for unit in line if unit.column})
        placed: dict[int, complex] = {}

        def point(i: int, share: float) -> complex:
            return (1 - share) * ends[i][0] + share * ends[i][1]

        def cost(i: int, share: float) -> float:
            total, here = abs(share - 0.5), point(i, share)
            for j, (start, end) in enumerate(ends):
                if j != i:
                    reach = (height + abs(end.imag - start.imag) / self.step_x * width) / 2 + 4
                    total += 3 * max(0, 1 - abs(point(j, share) - here) / reach)
            for other in biases + [place for j, place in placed.items() if j != i]:
                across, down = (
                    width + 4 - abs(other.real - here.real),
                    height + 4 - abs(other.imag - here.imag),
                )
                total += 20 + across * down / 20 if across > 0 and down > 0 else 0
            return total

        # The later rounds let early labels make way.
        for _, i in itertools.product(range(3), range(len(ends))):
            placed[i] = point(i, min(shares, key=lambda share: cost(i, share)))
        return list(placed.values())


def _elide(count: int, most: int, first: int, last: int) -> list[int | None]:
    if count <= most:
        return [*range(count)]
    return [*range(first), None, *range(count - last, count)]
