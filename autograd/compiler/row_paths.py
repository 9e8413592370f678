"""A function of one row, as machine code for each path that rows have taken."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..value import mode
from ..value.attributes import numbers_of
from ..value.collector import collector_paused
from ..value.errors import NotCompilable
from .ir.program import Program
from .runtime.executable import Batched
from .stacking import Array, Stack, layout_of
from .trace import forms
from .trace.calls import Call
from .trace.forms import numbers_in
from .trace.guards import EXACT
from .trace.reach import Reach
from .trace.tracing import Path, Tracer, changes_state, is_full, too_many_paths

_FEW_PATHS, _ROWS_WORTH_A_PATH = 8, 16  # past a few paths, a handful of rows is not worth compiling


class Code(NamedTuple):
    path: Path
    machine: Batched
    layout: forms.Form


class Paths:
    """The paths met so far, for tables of these widths and one state of what the function reads."""

    def __init__(
        self,
        reach: Reach,
        widths: list[int],
        n_shared: int,
        keep: bool = False,
        summed: bool = False,
    ) -> None:
        n_inputs = sum(widths)
        mode.check_size(n_inputs + n_shared)
        self.widths, self.summed = widths, summed
        self.reach, self.sizes, self.keep = reach, (n_inputs, n_shared), keep
        self.codes: list[Code] = []
        self.tries = 0
        self.refusal: NotCompilable | None = None

    def learn(self, call: Call, is_rehearsal: bool) -> list[Code]:
        """The code for this call's path, if that is new."""
        path = Tracer(self.reach, Program(), *self.sizes).follow(call, is_rehearsal)
        self.tries += 1
        if self.reach.assume_pure:  # what the function itself changed does not count
            self.reach = Reach(self.reach.roots, assume_pure=True)
        if any(code.path.decisions == path.decisions for code in self.codes):
            return []
        layout = layout_of(path.answer)[0]
        if any(leaf.dtype.type not in forms.NUMBERS for leaf in layout.leaves()):
            raise NotCompilable("compiled code can stack only numbers. Return a number for each.")
        with collector_paused():
            traced = path.with_guards_checked() if self.summed else path.with_missed()
            outputs = [leaf.size for leaf in layout.leaves()]
            outputs += [1] * (len(traced.results) - sum(outputs))  # for `missed`
            code = Code(path, Batched(traced, self.widths, outputs, self.keep, self.summed), layout)
        self.codes = [*self.codes, code]
        return [code]

    def fill(
        self,
        stack: Stack,
        tables: Sequence[Array],
        shared: Sequence[float],
        call_at: Callable[[int], Call],
    ) -> NotCompilable | None:
        """Put every row's result in `stack`, and say why if some had to run uncompiled.

        Rows that machine code cannot answer go to the function itself, in order. Only such a row
        can change any state, and if one does, all the rows after it run uncompiled too.
        """
        lost: Array | None = None  # the rows whose path is not known; None for all of them
        for code in self.codes:
            lost = _run(code, stack, tables, shared, lost)
        waiting = stack.missing()
        while (i := next(waiting, None)) is not None:
            call = call_at(i)
            try:
                if self._is_worth_learning(i, lost):
                    for code in self.learn(call, is_rehearsal=False):
                        lost = _run(code, stack, tables, shared, lost)
                        waiting = stack.missing(after=i)
                if not stack.has(i):
                    stack.put_row(i, self._ask_python(call))
            except NotCompilable as refusal:
                self.refusal = NotCompilable(*refusal.args)
                stack.put_row(i, numbers_in(call.answer(is_pure=False)))
                run_plainly(stack, range(i + 1, stack.n_rows), call_at)
                return refusal
        if lost is not None and len(lost) and self._is_full():
            return too_many_paths(self.codes[-1].path)
        return None

    def _is_full(self) -> bool:
        return is_full([code.path for code in self.codes], self.tries)

    def _is_worth_learning(self, row: int, lost: Array | None) -> bool:
        if lost is None:
            return True
        is_worth_it = self.tries < _FEW_PATHS or len(lost) >= _ROWS_WORTH_A_PATH
        return is_worth_it and not self._is_full() and row in lost

    def _ask_python(self, call: Call) -> Any:
        edits, _ = mode.edits, call.numbers
        answer = numbers_in(call.answer(is_pure=True))
        if not self.reach.assume_pure and not self.reach.unchanged():
            raise changes_state("something that it reads")
        if mode.edits != edits and self.reach.may_write:
            raise changes_state("a Value")
        if call.changed_its_arguments():
            raise changes_state("an argument")
        return answer


def _run(
    code: Code, stack: Stack, tables: Sequence[Array], shared: Sequence[float], rows: Array | None
) -> Array:
    """Try one path on some rows, or on all. Returns the rows that take another."""
    if rows is not None and not len(rows):
        return rows
    is_guarded = code.path.missed is not None and not code.machine.summed
    results, failed = code.machine.run(
        tables if rows is None else [table[rows] for table in tables],
        [*shared, *numbers_of(code.path.traced.captured)],
    )
    if code.machine.summed and _holds_rounded_integers(code.layout, results):
        return np.arange(0)  # no row is filled in, so Python adds them all up
    if rows is None and not is_guarded and not len(failed):
        stack.put_all(code.layout, results)
        return np.arange(0)
    rows = np.arange(stack.n_rows) if rows is None else rows
    if code.machine.summed:  # the sums leave out the rows that failed, whatever the cause
        stack.put_some(code.layout, np.delete(rows, failed), results)
        return rows[failed] if code.path.missed is not None else rows[:0]
    missed = results.pop()[:, 0] != 0 if is_guarded else np.zeros(len(rows), bool)
    good = ~missed
    good[list(failed)] = False
    stack.put_some(code.layout, rows[good], [result[good] for result in results])
    return np.compress(missed, rows)


def _holds_rounded_integers(layout: forms.Form, sums: Sequence[Array]) -> bool:
    pairs = zip(layout.leaves(), sums)
    return any(leaf.dtype.kind in "iu" and (abs(total) > EXACT).any() for leaf, total in pairs)


def run_plainly(stack: Stack, rows: range, call_at: Callable[[int], Call]) -> None:
    for i in rows:
        stack.put_row(i, numbers_in(call_at(i).answer(is_pure=False)))


class RowFunction:
    """`call(row, shared)`, compiled for the rows of tables like these, or `NotCompilable`.

    A row is a flat list of Python's own numbers. `reads` are the user's objects that `call` uses.
    """

    def __init__(
        self,
        call: Callable[[list[Any], list[Any]], Any],
        tables: Sequence[Array],
        shared: Sequence[float],
        reads: Sequence[Any],
        keep: bool = False,
    ) -> None:
        widths = [table.shape[1] for table in tables]
        self.call, self.paths = call, Paths(Reach(reads), widths, len(shared), keep)
        (first,) = self.paths.learn(self._call_at(tables, shared, 0), is_rehearsal=True)
        if first.path.reads_number:
            raise too_many_paths(first.path)

    def _call_at(self, tables: Sequence[Array], shared: Sequence[float], i: int) -> Call:
        row = [x for table in tables for x in table[i].tolist()]
        return Call.on_lists(self.call, row, shared, transforming=False)

    def __call__(self, tables: Sequence[Array], shared: Sequence[float]) -> list[Array]:
        stack = Stack(len(tables[0]))
        self.paths.fill(stack, tables, shared, lambda i: self._call_at(tables, shared, i))
        return [array.reshape(len(array), -1) for array in stack.arrays()]
