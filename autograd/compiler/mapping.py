"""`vmap`: compile a function of one sample, and run it on many, side by side in vector lanes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..transforms import loops, trees
from ..transforms.differentiate import AnyFunction
from ..value import mode
from ..value.attributes import numbers_of
from ..value.errors import NotCompilable
from ..value.transform_state import transforming
from .row_paths import Paths, run_plainly
from .stacking import Stack, Sums, arranged, layout_of, untyped
from .trace import forms
from .trace.calls import Call
from .trace.reach import Reach
from .versions import Compiled

Array = NDArray[Any]
Axes = int | Sequence[int | None] | None
Row = int | Sequence[Any]  # its number, or its item of each argument's array


def vmap(
    f: AnyFunction, in_axes: Axes = 0, *, reduce: str | None = None, assume_pure: bool = False
) -> AnyFunction:
    """`f` applied along an axis of its arguments, with the results stacked along axis 0.

    `in_axes` is one axis for all arguments, or one for each; None passes an argument on whole.
    With `reduce="sum"` the rows' results are added up instead.
    What cannot be compiled safely runs row by row, with one warning. `assume_pure` is as in `jit`.
    """
    if reduce not in (None, "sum"):
        raise ValueError(f'reduce must be "sum" or None, not {reduce!r}')
    mapped = Mapped(f, "vmap", in_axes)
    mapped.assume_pure, mapped.summed = assume_pure, reduce == "sum"
    return mapped


class Mapped(Compiled):
    summed = False
    _short_cut: _ShortCut | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        build, arguments, state = super().__reduce__()
        return build, arguments, state | {"summed": self.summed}

    def __call__(self, *args: Any, **options: Any) -> Any:
        short_cut = self._short_cut  # read once, since another thread may replace it
        if short_cut and not options and (result := short_cut(args)) is not None:
            self._calls += 1
            return result
        axes = self.setting if isinstance(self.setting, Sequence) else [self.setting] * len(args)
        if len(axes) != len(args):
            raise ValueError(
                f"in_axes has {len(axes)} entries, but there are {len(args)} arguments"
            )
        columns: list[_Columns] = []
        whole = {i: arg for i, arg in enumerate(args) if axes[i] is None}
        rows = {i: _rows(arg, axes[i], columns) for i, arg in enumerate(args) if i not in whole}
        named = _rows(options, 0, columns)
        sizes = sorted({len(each.table) for each in columns})
        if len(sizes) != 1:
            found = f"of lengths {sizes}" if sizes else "none"
            raise ValueError(
                f"vmap needs arguments to map, all of one length, and was given {found}"
            )

        def on_row(row: list[Any], named: dict[str, Any], shared: list[Any]) -> Any:
            given = dict(zip([*rows, *whole], [*row, *shared]))
            return self.f(*[given[i] for i in range(len(args))], **named)

        def arguments(i: Row) -> tuple[Any, ...]:
            return [row(i) for row in rows.values()], named(i), list(whole.values())

        def call_at(i: int) -> Call:
            return Call.of(on_row, arguments(i), {})

        # With no rows, a row of ones shows the form of the results.
        stack = (Sums if self.summed else Stack)(max(sizes[0], 1))
        tables = [each.table for each in columns]
        tables = tables if sizes[0] else [np.ones((1, table.shape[1])) for table in tables]
        if self.summed and sizes[0] and loops.runner.get():  # inside a function being compiled
            return _add_up_in_a_loop(lambda row: on_row(*arguments(row)), columns)
        if (
            transforming.get()
            or trees.holds_values(whole)
            or any(table.dtype == object for table in tables)
        ):
            for i in range(stack.n_rows):
                stack.put_row(i, call_at(i).answer(is_pure=bool(mode.tracing())))
        elif isinstance(used := self._fill(stack, tables, arguments(0), call_at), NotCompilable):
            self._warn(used, depth=1)
        elif not options and _ShortCut.serves(used, args, axes):
            self._short_cut = _ShortCut(used, args, axes)
        return stack.result(sizes[0], as_lists=not any(each.is_array for each in columns))

    def _fill(
        self, stack: Stack, tables: list[Array], first: Any, call_at: Callable[[int], Call]
    ) -> Paths | NotCompilable:
        """Gives the paths that it used, or why some rows ran uncompiled."""
        blocks: list[Any] = []
        row, whole = forms.split(first[:2], []), forms.split(first[2], blocks)

        widths = [table.shape[1] for table in tables]

        def make() -> Paths:
            reach = Reach([self.f, *row.statics(), *whole.statics()], self.assume_pure)
            if row.size != sum(widths):
                raise NotCompilable("compiled code takes only floats, integers and bools.")
            return Paths(reach, widths, whole.size, summed=self.summed)

        try:
            paths: Paths = self._version(key := (row, whole, *widths), make)
            shared = np.hstack([[], *map(np.ravel, blocks)]).astype(float).tolist()
        except NotCompilable as refusal:
            self._step_aside(key, refusal)
            run_plainly(stack, range(stack.n_rows), call_at)
            return refusal
        self._short_cut = None
        trouble = paths.fill(stack, tables, shared, call_at)
        if paths.refusal:
            self._step_aside(key, paths.refusal)
        return trouble or paths


class _ShortCut:
    """A call like the last one, on plain arrays and with no branch, with all else worked out."""

    def __init__(self, paths: Paths, args: Sequence[Any], axes: Sequence[int | None]) -> None:
        self.paths, (self.code,) = paths, paths.codes
        self.mapped = [i for i, axis in enumerate(axes) if axis == 0]
        self.whole = [i for i, axis in enumerate(axes) if axis is None]
        self.signature = self._signature(args)
        self.leaves = list(self.code.layout.leaves())

    @staticmethod
    def serves(paths: Paths, args: Sequence[Any], axes: Sequence[int | None]) -> bool:
        if paths.refusal or len(paths.codes) != 1 or paths.codes[0].path.missed is not None:
            return False
        return all(leaf.dtype == float for leaf in paths.codes[0].layout.leaves()) and all(
            (type(arg) is np.ndarray and arg.dtype.kind in "fiu" and axis in (0, None))
            or (type(arg) is float and axis is None)
            for arg, axis in zip(args, axes)
        )

    def _signature(self, args: Sequence[Any]) -> list[Any]:
        return [
            (x.dtype, x.ndim, x.shape[i in self.mapped :]) if type(x) is np.ndarray else type(x)
            for i, x in enumerate(args)
        ]

    def __call__(self, args: Sequence[Any]) -> Any:
        """The result; or None, to go the long way."""
        if transforming.get() or loops.runner.get() or self._signature(args) != self.signature:
            return None
        paths, n = self.paths, len(args[self.mapped[0]])
        if not n or any(len(args[i]) != n for i in self.mapped) or not paths.reach.unchanged():
            return None
        tables = [args[i].reshape(n, width) for i, width in zip(self.mapped, paths.widths)]
        shared = [x for i in self.whole for x in np.ravel(args[i]).tolist()]
        shared += numbers_of(self.code.path.traced.captured)
        results, failed = self.code.machine.run(tables, shared)
        rows = () if paths.summed else (n,)
        arrays = [table.reshape(rows + (x.shape or ())) for table, x in zip(results, self.leaves)]
        return None if failed else arranged(self.code.layout, arrays, as_lists=False)


class _Columns(NamedTuple):
    table: Array  # a row for each sample
    is_array: bool  # and not a list
    shape: tuple[int, ...]  # with the rows along axis 0


def _add_up_in_a_loop(f: Callable[[Row], Any], columns: list[_Columns]) -> Any:
    """A `scan` over the rows, whose step is traced only once."""
    layout, start = layout_of(f(0))

    def step(totals: list[Array], row: tuple[Any, ...]) -> Any:
        items = [
            x if each.is_array or len(each.shape) == 1 else x.tolist()
            for x, each in zip(row, columns)
        ]
        other, parts = layout_of(f(items))
        if untyped(other) != untyped(layout):
            raise ValueError("under vmap, every row's result must have the same form")
        return [total + part.ravel() for total, part in zip(totals, parts)], None

    rest = tuple(each.table.reshape(each.shape)[1:] for each in columns)
    totals, _ = loops.scan(step, [1 * part.ravel() for part in start], rest)
    arrays = [total.reshape(part.shape) for total, part in zip(totals, start)]
    return arranged(layout, arrays, as_lists=not any(each.is_array for each in columns))


def _rows(arg: Any, axis: int, columns: list[_Columns]) -> Callable[[Row], Any]:
    """A function that gives one row of `arg`. Its numbers join `columns`."""
    if isinstance(arg, dict):
        entries = {key: _rows(item, axis, columns) for key, item in arg.items()}
        return lambda i: {key: row(i) for key, row in entries.items()}
    if isinstance(arg, tuple) and any(map(trees.is_array, arg)) and np.ndim(arg[0]):
        form = forms.Form(type(arg) if hasattr(arg, "_make") else tuple)
        items = [_rows(item, axis, columns) for item in arg]
        return lambda i: form.holding([row(i) for row in items])
    try:
        array = np.asanyarray(arg)
    except ValueError as error:
        raise ValueError("the rows of an argument to vmap must all have one shape") from error
    if type(array) is not np.ndarray or array.dtype.type not in forms.NUMBERS:
        array = trees.as_array(array)
    if not (isinstance(axis, int) and -array.ndim <= axis < array.ndim):
        raise ValueError(
            f"vmap cannot map axis {axis} of an argument of shape {array.shape}; "
            "to pass it on whole, give None for it in in_axes"
        )
    array = np.moveaxis(array, axis, 0) if axis else array
    is_array = trees.is_array(arg) or (array.ndim > 1 and trees.is_array(arg[0]))
    columns.append(
        _Columns(array.reshape(len(array), math.prod(array.shape[1:])), is_array, array.shape)
    )
    place, is_plain = len(columns) - 1, isinstance(arg, (list, tuple)) and arg and not axis
    array = array if len(array) else np.ones((1, *array.shape[1:]), array.dtype)

    def row(i: Row) -> Any:
        if not isinstance(i, int):
            return i[place]
        return arg[i] if is_plain else array[i] if is_array else array[i : i + 1].tolist()[0]

    return row
