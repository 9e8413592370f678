"""Stage 1, trace: run the function on `Value`s, read the graph, and compare with a plain run.

`reach` proves that a trace can stand for later calls, and `guards` notes the path that it took.
Whatever fails raises `NotCompilable`, and its caller runs the function as it is.
"""

from __future__ import annotations

import contextlib
import marshal
import math
import random
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...engine import Value
from ...transforms.derivatives import ancestors
from ...transforms.differentiate import call_on_values
from ...transforms.nodes import now
from ...value import mode
from ...value.collector import collector_paused
from ...value.errors import NotCompilable, TooLarge, users_line
from ..ir.program import Program
from . import forms, scanning
from .calls import Call
from .guards import Recorder, node_limit
from .reach import Reach
from .reader import Reader
from .snapshot import Place

MAX_PATHS = 48  # of one function, for one form of arguments
_MOST_NUMBERS = 6  # paths that hold for one value of some float, which is unlikely to come again
_MOST_PATHS_MERGED = 16  # every row pays for all of them
_NODES_TO_SAMPLE = 400_000
_ROWS_TO_SAMPLE = 256

# From a function's results, and whether it has only this one path, to more results: a gradient.
# It is our own code, and so needs no plain run to compare with.
Derive = Callable[[Sequence[Any], bool], list[Any]]


class Traced(NamedTuple):
    program: Program
    results: list[int]
    form: forms.Form
    check: int | None  # NaN wherever the engine must be asked instead
    captured: list[Value]  # the shared leaves that follow the ones given


class Path(NamedTuple):
    """One way through a function's branches. Its results count only where `missed` is 0."""

    traced: Traced
    missed: int | None  # how many guards there are from the first one that fails to the end
    decisions: tuple[Any, ...]  # what each guard expects
    last_branch: str
    reads_number: str
    answer: Any  # of the call that took it first

    def with_missed(self) -> Traced:
        """With `missed`, if there are guards, as the last result."""
        guarded = [] if self.missed is None else [self.missed]
        return self.traced._replace(results=[*self.traced.results, *guarded])

    def with_guards_checked(self) -> Traced:
        """With a check that fails on any other path too."""
        return _merge([self])


def trace(
    f: Callable[[list[Any], list[Any]], Any],
    inputs: Sequence[float],
    shared: Sequence[float | Value],
    reads: Sequence[Any],
    rows: Sequence[Sequence[float]] = (),
    derive: Derive | None = None,
) -> tuple[Traced, Reach]:
    """`f(inputs, shared)` as one program, or `NotCompilable`, which says why not.

    `reads` are the user's functions and objects that `f` uses. `f` also runs on the plain numbers,
    so give an int or a bool wherever the engine would pass one.

    `rows` are other inputs, such as the whole table; only `len(rows)` and `rows[i]` are used. If
    `f` branches, a sample of them is traced too, and the paths met are merged into the program.
    `check` is NaN for a row that takes any other path. The engine's run of such a row may change
    state, as may a callback: after either, the program stands only if the `Reach` is `unchanged()`.
    """
    reach, program = Reach(reads), Program()
    tracer = Tracer(reach, program, len(inputs), len(shared), derive)

    def path_of(row: Sequence[float]) -> Path:
        path = tracer.follow(Call.on_lists(f, row, shared, transforming=True), is_rehearsal=True)
        if path.reads_number:
            raise too_many_paths(path)
        return path

    start = now()
    first = path_of(inputs)
    paths = {first.decisions: first}
    if first.decisions and len(rows):
        cost = now() - start + len(shared)
        n = min(len(rows), _ROWS_TO_SAMPLE, max(_NODES_TO_SAMPLE // cost, 2 * _MOST_PATHS_MERGED))
        for i in np.random.default_rng(0).choice(len(rows), n, replace=False).tolist():
            path = path_of(rows[i])
            paths.setdefault(path.decisions, path)
            if len(paths) > _MOST_PATHS_MERGED or len(program.ops) > mode.MAX_TRACED_NODES:
                raise too_many_paths(path)
    return _merge(list(paths.values())), reach


def _merge(paths: list[Path]) -> Traced:
    """One program that works out every path, and selects by their guards."""
    traced = paths[-1].traced
    if paths[-1].missed is None:
        return traced
    program = traced.program
    results, check = traced.results, program.constant(math.nan)
    for path in paths:
        assert path.missed is not None
        own = program.constant(0.0) if path.traced.check is None else path.traced.check
        check, *results = [
            mine if mine == other else program.apply("where", (path.missed, other, mine))
            for mine, other in zip([own, *path.traced.results], [check, *results], strict=True)
        ]
    return traced._replace(results=results, check=check)


def is_full(paths: Sequence[Path], tries: int) -> bool:
    """Whether to stop looking for new paths."""
    return tries >= MAX_PATHS or sum(bool(path.reads_number) for path in paths) >= _MOST_NUMBERS


def changes_state(name: str) -> NotCompilable:
    return NotCompilable(
        f"compiled code cannot keep state between calls, and the function changes {name}. Pass the "
        "state as an argument and return the new state or, if the result does not depend on it, "
        "say assume_pure=True."
    )


def too_many_paths(path: Path) -> NotCompilable:
    if path.reads_number:
        return NotCompilable(
            f"compiled code cannot read a changing number out of the graph"
            f"{path.reads_number.rstrip()}. Write ag.exp(x) for math.exp(x), "
            "x.detach() for x.data, and so on."
        )
    return NotCompilable(
        f"compiled code cannot follow so many paths through the branches{path.last_branch}. Choose "
        "with ag.where, ag.maximum or ag.minimum, and look up with ag.take."
    )


class Tracer:
    """Adds paths to a program, whose leaves are `n_inputs` inputs and then the shared ones."""

    def __init__(
        self,
        reach: Reach,
        program: Program,
        n_inputs: int,
        n_shared: int,
        derive: Derive | None = None,
    ) -> None:
        mode.check_size(n_inputs + n_shared)
        self.reach, self.program, self.derive = reach, program, derive
        self.leaves = [
            *program.new_leaves("input", n_inputs),
            *program.new_leaves("shared", n_shared),
        ]
        self.captured: list[Value] = []
        self._captured_as: dict[int, int] = {}

    def follow(self, call: Call, is_rehearsal: bool) -> Path:
        """The path that this call takes. Its plain run is the real one, unless in a rehearsal."""
        if self.reach.may_loop and (path := self._follow_rolled(call)):
            return path
        return self._follow(call, is_rehearsal)

    def _follow_rolled(self, call: Call) -> Path | None:
        """The path with each long `scan` as one node; None if there is none, or one cannot be."""
        short = scanning.Short()
        with contextlib.suppress(Exception):  # a fault of the function's own will come again
            with scanning.running_loops(short):
                rehearsed = self._follow(call.afresh(), is_rehearsal=True)
            for all_ys in [False, True] * short.met_a_loop:
                rolled = scanning.Rolled(all_ys, first_apart=short.reshapes_a_carry)
                with scanning.running_loops(rolled):
                    path = self._follow(call.afresh(rehearsed.answer), True, compare=False)
                if not rolled.needs_ys():
                    return path if rolled.is_sound() else None
        return None

    def _follow(self, call: Call, is_rehearsal: bool, compare: bool = True) -> Path:
        numbers, call.has_left_no_mark = call.numbers, self.reach.unchanged

        def answer() -> Any:
            with node_limit(), self._leaving_no_mark(is_rehearsal):
                return forms.numbers_in(call.answer(is_pure=True))

        with collector_paused():
            if self.reach.may_write and not is_rehearsal:
                answer()  # if it keeps state, that shows before any Value gets into the state
            try:
                with node_limit(), self._leaving_no_mark(True):
                    recorder = Recorder(self.reach)
                    leaves = [x if isinstance(x, Value) else recorder.argument(x) for x in numbers]
                    with _recording(recorder):
                        result = call.on(list(map(recorder.stand_in, numbers, leaves)))
                expected = answer()
                with _recording(recorder):
                    return self._read(recorder, leaves, result, expected, compare)
            except (NotCompilable, TooLarge, MemoryError):
                raise
            except Exception as error:
                answer()  # if the fault is the function's own, this raises it
                stack = reversed(list(traceback.walk_tb(error.__traceback__)))
                raise NotCompilable(
                    f"compiled code is traced on Values, and there the function failed"
                    f"{users_line(stack)}: {error}. Write it with arithmetic and autograd's "
                    "functions."
                ) from error

    def _read(
        self, recorder: Recorder, leaves: list[Value], result: Any, expected: Any, compare: bool
    ) -> Path:
        program, blocks = self.program, list[Any]()
        form = forms.split(expected, blocks)
        scalars, numbers = form.take(result), forms.scalars_in(blocks)
        for thing in form.statics():
            if type(thing) not in forms.CONSTANTS | forms.NUMBERS | {tuple}:
                form.take(None)
        ints = [y for y, x in zip(scalars, numbers) if type(x) is int or isinstance(x, np.integer)]

        reader = Reader(program, recorder.first_node, recorder.follows)
        reader.known = self._captured_as | {v.order: i for v, i in zip(leaves, self.leaves)}

        def read_all() -> list[int]:
            conditions = [guard.condition for guard in recorder.guards]
            return reader.read([*recorder.follows.values(), *scalars, *conditions])

        results = read_all()[len(recorder.follows) :][: len(scalars)]
        recorder.guard_arithmetic(scalars, ints, set(program.ops))
        if self.derive:
            with node_limit():
                derived = call_on_values(self.derive, (scalars, is_only := not recorder.guards), {})
                if is_only and reader.read(derived) and recorder.guards:  # a slope has branched
                    derived = call_on_values(self.derive, (scalars, False), {})
            results += reader.read(derived)
        conditions: list[int] = []
        checked: list[int] = []
        # Opening up an operation can add to either list.
        while (len(conditions), len(checked)) != (
            len(recorder.guards),
            len(recorder.must_be_finite),
        ):
            conditions = reader.read([guard.condition for guard in recorder.guards])
            checked = reader.read(list(recorder.must_be_finite))
        if compare and all(map(math.isfinite, forms.numbers_in(recorder.must_be_finite))):
            _compare(scalars, numbers, recorder)
        self.captured += reader.captured
        self._captured_as |= {node.order: reader.known[node.order] for node in reader.captured}

        zero, failures = program.constant(0.0), []
        for i, (condition, guard) in enumerate(zip(conditions, recorder.guards)):
            left = program.constant(float(len(conditions) - i))
            outcomes = (zero, left) if guard.expected else (left, zero)
            failures.append(program.apply("where", (condition, *outcomes)))
        missed = program.apply("largest", tuple(failures)) if failures else None
        finite = tuple(sorted(set(checked)))  # x · 0 is 0 only for a finite x
        check = program.apply("multiply", (program.apply("sum", finite), zero)) if finite else None
        return Path(
            Traced(program, results, form, check, self.captured),
            missed,
            tuple(guard.decision for guard in recorder.guards),
            recorder.last_branch,
            recorder.reads_number,
            expected,
        )

    @contextlib.contextmanager
    def _leaving_no_mark(self, is_rehearsal: bool) -> Iterator[None]:
        """Refuse a run that changes what is watched.

        A rehearsal is a run that the user did not ask for, so its writes are taken back; but only
        if no other thread can have made them.
        """
        if self.reach.assume_pure:
            yield
            return
        threads = _threads() if is_rehearsal else None
        places = list(self.reach.snapshot.places)
        if self.reach.may_draw:
            places.append(Place("the state of `random`", _noise, _set_noise, _noise()))
        try:
            yield
        finally:
            changes = [place for place in places if place.changed()]
            if changes and threads is not None and threads == _threads():
                for place in changes:
                    place.write(place.held)
        if changes:
            raise changes_state(changes[0].name)


def _noise() -> list[bytes]:
    return [marshal.dumps(random.getstate(), 2)]


def _set_noise(held: Sequence[bytes]) -> None:
    random.setstate(marshal.loads(held[0]))


def _threads() -> set[int] | None:
    """The other threads, or None if any of them is running the user's code."""
    frames = sys._current_frames()
    del frames[threading.get_ident()]
    is_busy = any(users_line(traceback.walk_stack(frame)) for frame in frames.values())
    return None if is_busy else set(frames)


@contextlib.contextmanager
def _recording(recorder: Recorder) -> Iterator[None]:
    token = mode.trace.set(recorder)
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        mode.trace.reset(token)
        if recorder.refusal:
            raise recorder.refusal


def _compare(scalars: Sequence[Any], numbers: Iterable[Any], recorder: Recorder) -> None:
    """The trace's numbers must be the plain run's, to rounding."""
    found, expected = np.array(forms.numbers_in(scalars), float), np.array(numbers, float)
    floats = [float, *[dtype for dtype in recorder.dtypes if dtype.kind == "f"]]
    unit = max(float(np.finfo(dtype).eps) for dtype in floats)
    agree = np.isclose(found, expected, rtol=unit**0.5, atol=0.0, equal_nan=True)
    if not agree.all():  # a result may be small beside the numbers that it came from
        nodes = ancestors([x for x in scalars if isinstance(x, Value)], recorder.first_node)
        sizes = [abs(x) for node in nodes for x in (node.peek(), *node.sources()[1])]
        scale = max(filter(math.isfinite, sizes), default=0.0)
        agree |= np.isclose(found, expected, rtol=0.0, atol=unit**0.8 * scale)
    for i in np.flatnonzero(~agree):
        name = getattr(recorder.reach.roots[0], "__name__", "it") if recorder.reach.roots else "it"
        raise NotCompilable(
            f"compiled code would give {found[i]} where {name} gives {expected[i]}. Pass noise as "
            "an argument, and treat numbers and Values alike."
        )
