"""How a `scan` runs while a function is traced.

A long loop would take too long to run in Python even once. So the function is first traced and
compared with each loop cut `Short`. Then it is traced again with each one `Rolled` into one node.
"""

from __future__ import annotations

import contextlib
import contextvars
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from ...arrays.scalars import is_condition
from ...engine import Value
from ...transforms import loops, trees
from ...transforms.loops import Loop, each_part
from ...transforms.nodes import ancestors, as_node, now
from ...transforms.scan_nodes import Item, Source, Step, item, record_scan
from ...value import mode
from ...value.errors import NotCompilable
from .guards import EXACT, ROUNDINGS, Recorder
from .reach import Reach

_LONGEST_UNROLLED = 4
_MOST_YS_MADE_UNASKED = 2000


@contextlib.contextmanager
def running_loops(runner: Callable[[Loop], Any]) -> Iterator[None]:
    token = loops.runner.set(runner)
    try:
        yield
    finally:
        loops.runner.reset(token)


class Short:
    """Takes a loop's first two steps, and repeats the last y for the others."""

    met_a_loop = reshapes_a_carry = False

    def __call__(self, loop: Loop) -> Any:
        if loop.length <= _LONGEST_UNROLLED:
            return loop.run()
        self.met_a_loop = True
        carry, ys = loop.run(steps=2)
        self.reshapes_a_carry |= trees.flatten(carry)[1] != trees.flatten(loop.start)[1]

        def lengthen(part: Any) -> Any:
            if isinstance(part, (tuple, dict)):
                return each_part(lengthen, part)
            return (
                part
                if part is None
                else np.asarray(part).repeat([1, loop.length - 1], 0).view(type(part))
            )

        return carry, lengthen(ys)


class Rolled:
    """Traces a loop's step once. It refuses unless every step is sure to do the same.

    Most long loops' ys are never looked at. Unless `all_ys`, one stand-in takes their place.
    With `first_apart` the first step is taken by itself, as when it turns a list into an array.
    """

    def __init__(self, all_ys: bool, first_apart: bool) -> None:
        self.all_ys, self.first_apart, self.stand_ins = all_ys, first_apart, list[Item]()
        self.recorder: Recorder | None = None

    def __call__(self, loop: Loop) -> Any:
        if loop.length <= _LONGEST_UNROLLED:
            return loop.run()
        if not self.first_apart:
            return self._roll(loop)
        carry, first = loop.run(steps=1)
        rest = [sequence[1:] for sequence in loop.sequences]
        carry, ys = self._roll(loop._replace(start=carry, sequences=rest, length=loop.length - 1))
        return carry, _joined(first, ys)

    def _roll(self, loop: Loop) -> Any:
        recorder = self.recorder = mode.tracing()  # type: ignore[assignment]
        assert isinstance(recorder, Recorder)
        start, form = trees.flatten(loop.start)
        tables = [_table(sequence) for sequence in loop.sequences]
        columns = [column for table in tables for column in table.T]
        sources = list(map(_source, columns))
        example_ys: list[Any] = []
        whole: list[bool] = []

        def trace_step() -> Step:
            watched, before = _watch(loop.step, recorder), _marks(recorder)
            expected = _numbers(loop.take_step(loop.start, loop.items(0)))
            since = now()
            carry = [_stand_in([x], recorder) for x in _leaves(loop.start)]
            xs = [_stand_in(column, recorder) for column in columns]
            ends = accumulate(table.shape[1] for table in tables)
            rows = [xs[end - table.shape[1] : end] for table, end in zip(tables, ends)]
            items = [
                trees.unflatten(trees.flatten(each[0])[1], row)
                for each, row in zip(loop.sequences, rows)
            ]
            given = trees.unflatten(form, carry), items
            new_carry, y = loop.take_step(*given)
            held = trees.flatten(given)[0]
            (new, new_form), ys = trees.flatten(new_carry), trees.flatten(y)[0]
            recorder.guard_arithmetic([*new, *ys], [], ROUNDINGS)
            if (
                before != _marks(recorder)
                or not watched.snapshot.unchanged()
                or len(held) != len(carry + xs)
                or not all(map(operator.is_, held, carry + xs))
                or (new_form, len(carry)) != (form, len(start))
                or any(map(is_condition, [*carry, *new, *ys]))
                or not np.allclose(_numbers([new, ys]), expected, 1e-9, 0.0, equal_nan=True)
            ):
                mode.refuse("repeat a step that branches or changes", "")
            example_ys.append(y)
            whole.extend(_stay_whole(carry, new, recorder, since))
            return Step(carry, xs, new, ys, since)

        node, first_y = record_scan(trace_step, start, sources, loop.length)
        final = [item(node, k) for k in range(len(start))]
        for x, is_whole in zip(final, whole):
            if is_whole:
                recorder.note_integer(x)
        places = iter(range(first_y, first_y + len(trees.flatten(example_ys[0])[0])))
        return trees.unflatten(form, final), self._ys(example_ys[0], node, places, loop.length)

    def _ys(self, example: Any, scan: Value, places: Iterator[int], length: int) -> Any:
        if example is None:
            return None
        if isinstance(example, (tuple, dict)):
            return each_part(lambda part: self._ys(part, scan, places, length), example)
        shape = np.asarray(example).shape
        own = [next(places) for _ in range(np.asarray(example).size)]
        if self.all_ys or length * len(own) <= _MOST_YS_MADE_UNASKED:
            return trees.array_of([item(scan, k, t) for t in range(length) for k in own]).reshape(
                length, *shape
            )
        self.stand_ins.append(stand_in := Item(own[0], 0))
        one = trees.array_of([stand_in.on([scan])])
        return np.asarray(one).repeat(length * len(own)).reshape(length, *shape).view(type(one))

    def is_sound(self) -> bool:
        """A scan's results have no numbers yet, so nothing may have branched on one."""
        guards = self.recorder.guards if self.recorder else []
        behind = ancestors(
            [guard.condition for guard in guards], self.recorder.first_node if self.recorder else 0
        )
        return not any(type(node.op) is Item for node in behind) and not self.needs_ys()

    def needs_ys(self) -> bool:
        return any(stand_in.is_used for stand_in in self.stand_ins)


def _joined(first: Any, rest: Any) -> Any:
    """The ys of two scans, as those of one."""
    if first is None and rest is None:
        return None
    if isinstance(first, (tuple, dict)):
        return each_part(_joined, first, rest)
    return np.concatenate([np.asarray(first), np.asarray(rest)]).view(type(rest))


def _marks(recorder: Recorder) -> tuple[int, ...]:
    """Changes at a branch, and at a dropout mask, of which each step must have its own."""
    # `nn.masks`, which the compiler may not import, keeps its count of `units` in the context.
    masked = [getattr(thing, "units", None) for thing in contextvars.copy_context().values()]
    return len(recorder.guards), len(recorder.follows), *[n for n in masked if type(n) is int]


def _stay_whole(carry: list[Value], new: list[Any], recorder: Recorder, since: int) -> list[bool]:
    """Which of the carry end as integers. One that turns into a float passes that on."""
    whole = list(map(recorder.is_integer, new))
    needs = {
        k: {node.order for node in ancestors([x], since)}
        for k, x in enumerate(new)
        if whole[k] and isinstance(x, Value)
    }
    while True:
        turned = {x.order for x, stays in zip(carry, whole) if recorder.is_integer(x) and not stays}
        reached = [k for k in needs if whole[k] and needs[k] & turned]
        if not reached:
            return whole
        for k in reached:
            whole[k] = False


def _watch(step: Any, recorder: Recorder) -> Reach:
    """What the step can reach. That takes in the traced function's own variables."""
    token = mode.trace.set(None)
    try:
        return Reach([step], recorder.reach.assume_pure)
    finally:
        mode.trace.reset(token)


def _table(sequence: Any) -> Any:
    """A row for each step."""
    table = np.asarray(sequence).reshape(len(sequence), -1)
    is_large = table.dtype.kind not in "fiub" or (abs(table.astype(float)) > EXACT).any()
    given = np.array(sequence, object).flat if is_large else ()
    if any(isinstance(x, int) and abs(x) > EXACT for x in given):
        raise NotCompilable("a float cannot hold one of this scan's integers")
    return table


def _source(column: Any) -> Source:
    if column.dtype.kind == "O":
        return {t: as_node(x) for t, x in enumerate(column)}
    if column.dtype.kind not in "fiub":
        raise NotCompilable("a compiled scan runs along floats")
    return column.astype(float)


def _leaves(tree: Any) -> list[Any]:
    """Its scalars, in the order of `trees.flatten`, with ints and bools left as they are."""
    if isinstance(tree, (list, tuple, dict)):
        return [
            x for part in (tree.values() if isinstance(tree, dict) else tree) for x in _leaves(part)
        ]
    return [] if tree is None else np.asarray(tree).ravel().tolist()


def _kind(numbers: Sequence[Any], recorder: Recorder) -> type:
    """The type of plain number that these stand for."""
    samples = numbers if getattr(numbers, "dtype", "O") == "O" else numbers[:1]
    if any(map(is_condition, samples)):
        return bool
    return int if any(map(recorder.is_integer, samples)) else float


def _stand_in(numbers: Sequence[Any], recorder: Recorder) -> Value:
    """A leaf for any one of these. It has the first one's number, for comparing a step."""
    first, kind = as_node(numbers[0]).peek(), _kind(numbers, recorder)
    leaf = recorder.argument(kind(first) if math.isfinite(first) else first)
    if kind is int:
        recorder.note_integer(leaf)
    return leaf


def _numbers(tree: Any) -> list[float]:
    return [as_node(x).peek() for x in trees.flatten(tree)[0]]
