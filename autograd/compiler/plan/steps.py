"""What a plan is made of: kernels, and steps that run them.

A kernel is code with no addresses in it, and a step is a kernel with a table of addresses. Alike
layers or time steps share one kernel, so LLVM compiles each only once. Each class here describes a
kernel and the layout of its table; `emit/kernels.py` writes the code.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any, Literal, NamedTuple

import numpy as np

# The shared array holds what is the same for every sample, and the work array everything else.
Home = Literal["shared", "work"]
PACK = 8  # lanes in a vector that is filled from inside one sample
ACCUMULATORS = 4  # per reduction, so that its additions overlap


class Load(NamedTuple):
    """An operand that comes from memory, at the address in one column of the table."""

    home: Home
    column: int
    broadcast: bool  # one number for every lane, and not a vector


class Line(NamedTuple):
    op: str
    operands: tuple[int | str | Load, ...]  # an earlier line, a constant's text, or a load
    column: int | None  # where the table says to store the result, if anything else needs it


@dataclass(frozen=True)
class Elementwise:
    """Straight-line code. Each row of the table is one pass, and holds `width` addresses."""

    body: tuple[Line, ...]
    width: int
    lanes: int


@dataclass(frozen=True)
class Copy:
    """Each row holds a source, and a target in the work array or, to add to, in the totals."""

    source: Load
    lanes: int
    to_totals: bool = False


@dataclass(frozen=True)
class Fold:
    """Long reductions, a sample to a lane.

    The table holds the numbers of rows and of terms. Each row holds the result's address, and
    then each side's addresses.
    """

    op: str
    homes: tuple[Home, ...]  # of each side


@dataclass(frozen=True)
class MatrixProduct:
    """C[row, panel] = Σₖ A[row, k] · B[k, panel], with `height` rows of C in registers.

    For a layer, A is the weights and a panel is a vector of samples. For the weights' gradient
    (`is_outer`), k runs over the samples, a panel is a run of inputs, and C is added to.
    The table holds the numbers of rows, of terms and of panels; then the addresses of A's rows, of
    C's rows, of A's columns and of B's rows.
    """

    height: int
    is_outer: bool


@dataclass(frozen=True)
class Transpose:
    """Copies slots so that the values of one sample lie side by side.

    The table holds the number of slots; then each one's source and its target; then each sample's
    offset in a source, and in a target.
    """


@dataclass(frozen=True)
class Gather:
    """Fills vectors from scattered numbers. Each row holds a target and `PACK` sources.

    A source `~address`, which is negative, lies in the shared array.
    """

    homes: frozenset[Home]


@dataclass(frozen=True)
class FoldAlong:
    """Reductions whose terms lie side by side, `lanes` at a time.

    Each row holds the result's address, the number of terms, and where each side starts.
    """

    op: str
    homes: tuple[Home, ...]
    lanes: int
    ragged: bool  # whether a last vector may reach past the terms


@dataclass(frozen=True)
class Block:
    """C[row] = Σₖ A[row, k] · B[k], for `height` rows of `width` vectors, all from one sample.

    Each block's table holds the number of terms and each row's address in C; then for each k, the
    address of B[k] and those of A[:, k].
    """

    height: int
    width: int
    a_home: Home
    b_home: Home
    to_totals: bool


@dataclass(frozen=True)
class Repeat:
    """A scan: runs the plan of its step again and again, in a part of the work array.

    The table holds the length and where that part starts; then five lists of moves, each after its
    count: from the shared array, and then singly and by vectors both before a step and after it. A
    move is a source, its stride, a target and its stride. The step's own tables come last.
    """

    body: Any  # a Plan


Kernel = Elementwise | Copy | Fold | MatrixProduct | Transpose | Gather | FoldAlong | Block | Repeat


class Step(NamedTuple):
    kernel: Kernel
    table: list[int]


class Steps(list[Step]):
    def add_rows(self, kernel: Kernel, count: int, entries: Iterable[int]) -> None:
        """For a table that starts with its number of rows. Alike neighbours become one step."""
        if count and not (self and self[-1].kernel == kernel):
            self.append(Step(kernel, [0]))
        if count:
            self[-1].table[0] += count
            self[-1].table.extend(entries)

    def packed(self) -> tuple[list[Kernel], Any]:
        """The distinct kernels, and one array that holds every table.

        It starts with the number of steps, and for each one its kernel and where its table starts.
        """
        numbers: dict[Kernel, int] = {}
        index = [len(self)]
        starts = accumulate([1 + 2 * len(self), *(len(step.table) for step in self)])
        for step, start in zip(self, starts):
            index += numbers.setdefault(step.kernel, len(numbers)), start
        tables = chain(index, *(step.table for step in self))
        return list(numbers), np.fromiter(tables, np.int32)


def round_up(n: int, multiple: int) -> int:
    return -(-n // multiple) * multiple
