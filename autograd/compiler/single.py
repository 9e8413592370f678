"""`jit`: compile a function of scalars, once for each form of its arguments and each path taken."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..transforms import trees
from ..transforms.differentiate import AnyFunction, Argnums, Transformed, positions
from ..value import mode
from ..value.attributes import numbers_of
from ..value.collector import collector_paused
from ..value.errors import NotCompilable
from ..value.transform_state import transforming
from .ir.program import Program
from .runtime.executable import Memory, Single
from .trace.calls import Call, form_of_arguments
from .trace.forms import Form, numbers_in
from .trace.reach import Reach
from .trace.source import Source
from .trace.tracing import Path, Tracer, is_full, too_many_paths
from .versions import Compiled


def jit(f: AnyFunction, static_argnums: Argnums = (), *, assume_pure: bool = False) -> AnyFunction:
    """`f` as machine code. Numbers go in and come out; given `Value`s, it is just `f`.

    An argument in `static_argnums` stays a plain Python value, and each new one is a new trace.
    What cannot be compiled safely runs as it is, with one warning. `assume_pure` vouches that
    whatever of `f` cannot be watched always gives the same result.
    """
    if isinstance(f, Transformed) and f.kind == "vmap" and static_argnums == () and not assume_pure:
        return f
    jitted = Jitted(f, "jit", static_argnums)
    jitted.assume_pure = assume_pure
    return jitted


class _Miss:
    """What machine code gives in place of a result. `at` is the guard that failed, if one did."""

    def __init__(self, at: int | None) -> None:
        self.at = at


_ASK_PYTHON, _NEW_PATH = _Miss(None), _Miss(-1)


class Jitted(Compiled):
    _latest: _Version | None = None

    def __call__(self, *args: Any, **options: Any) -> Any:
        if transforming.get():
            return self.f(*args, **options)
        version = self._latest
        if version is not None and not options and version.fits(args):
            self._calls += 1
            result = version.run(args)
            if type(result) is not _Miss:
                return result
        return self._call_in_any_form(args, options)

    def _call_in_any_form(self, args: Any, options: dict[str, Any]) -> Any:
        static = positions(self.setting, len(args), "static_argnums") if self.setting != () else []
        blocks: list[Any] = []
        form = form_of_arguments(args, options, static, blocks)
        if trees.holds_values([*form.statics(), *[x for x in blocks if type(x) is not list]]):
            return self.f(*args, **options)
        call, version = Call.of(self.f, args, options, static), None
        try:
            version = self._version(form, lambda: _Version(self.f, form, self.assume_pure))
            result = version.run(blocks)
            if result is _NEW_PATH and not version.is_full():
                with mode.one_trace_at_a_time:
                    version.learn(call)
                result = version.run(blocks)
        except NotCompilable as refusal:
            self._latest = None
            self._step_aside(form, refusal)
            result = numbers_in(call.answer(is_pure=False))
            self._warn(refusal, depth=2)
            return result
        self._latest = version
        if type(result) is _Miss:
            is_lost, result = result is _NEW_PATH, numbers_in(call.answer(is_pure=True))
            if is_lost and version.is_full():
                self._warn(too_many_paths(version.paths[0].path), depth=2)
        return result


class _Version:
    """The paths met so far, for one form of arguments and one state of what the function reads."""

    def __init__(self, f: AnyFunction, form: Form, assume_pure: bool) -> None:
        mode.check_size(form.size)
        self.form, self.paths, self.tries = form, list[_Code](), 0
        self._watch(Reach([f, *form.statics()], assume_pure))
        self.run: Callable[[Sequence[Any]], Any] = lambda blocks: _NEW_PATH

    def _watch(self, reach: Reach) -> None:
        """Also write `fits(args)`, a short cut for arguments that are their own blocks."""
        (args, options), source = self.form.parts, reach.snapshot.source
        self.reach, self.fits = reach, source.predicate("args", "False")
        if not options.parts and all(a.shape is not None and a.dtype != "O" for a in args.parts):
            names = [f"x{i}" for i in range(len(args.parts))]
            tests = [part.test(name, source) for part, name in zip(args.parts, names)]
            test = " and ".join([*tests, reach.snapshot.test()])
            self.fits = source.predicate("args", test, first=f"[{', '.join(names)}] = args")

    def is_full(self) -> bool:
        return is_full([code.path for code in self.paths], self.tries)

    def learn(self, call: Call) -> None:
        """Compile the path that this call takes, if it is new."""
        path = Tracer(self.reach, Program(), 0, self.form.size).follow(call, is_rehearsal=False)
        self.tries += 1
        if self.reach.assume_pure:  # what the function itself changed does not count
            self._watch(Reach(self.reach.roots, assume_pure=True))
        if any(code.path.decisions == path.decisions for code in self.paths):
            return  # machine code rounded the other way, right at a branch
        with collector_paused():
            new = self.likeliest = _Code(path, self.form)
        for code in [*self.paths]:
            pairs = itertools.zip_longest(path.decisions, code.path.decisions)
            fork = next(i for i, (mine, other) in enumerate(pairs) if mine != other)
            new.forks[code] = code.forks[new] = fork
        # A long path comes first: where it fails tells most, such as when a loop should have ended.
        self.paths = sorted([*self.paths, new], key=lambda code: -len(code.path.decisions))
        self.run = self._search if path.decisions else new.run

    def _search(self, blocks: Sequence[Any]) -> Any:
        """Try the latest path, and then only those that part from it where it failed."""
        code, others = self.likeliest, self.paths
        while type(result := code.run(blocks)) is _Miss and result is not _ASK_PYTHON:
            forks, at = code.forks, result.at
            others = [other for other in others if forks.get(other) == at]
            if not others:
                return _NEW_PATH
            code = others[0]
        self.likeliest = code
        return result


class _Code:
    """One path as machine code. `run(blocks)` gives the function's result, or a `_Miss`."""

    def __init__(self, path: Path, arguments: Form) -> None:
        self.path, self.forks = path, dict[_Code, int]()  # the guard at which each other one parts
        traced, source = path.traced, Source()
        code = Single(path.with_missed())
        ref, leaves = source.ref, list(arguments.leaves())
        names = [f"x{i}" for i in range(len(leaves))]
        lines = [
            f"try: memory = {ref(code.idle)}.pop()",
            f"except IndexError: memory = {ref(_Memory)}({ref(code)})",
            "view, array = memory.view, memory.array",
            f"[{', '.join(names)}] = blocks",
            "try:",
            *[f" {line}" for line in _writes(leaves, names, source)],
            " pass",
            f"except {ref((OverflowError, struct.error, TypeError))}: return {ref(_ASK_PYTHON)}",
        ]
        if traced.captured:
            write = ref(struct.Struct(f"{len(traced.captured)}d").pack_into)
            weights = f"*{ref(numbers_of)}({ref(traced.captured)})"
            lines += [
                f"if memory.edits != (edits := {ref(mode)}.edits):",
                f" {write}(view, {8 * arguments.size}, {weights}); memory.edits = edits",
            ]
        result = traced.form.expression(itertools.count(code.first_output), source)
        result += f" if view[{code.check}] == 0.0 else {ref(_ASK_PYTHON)}"
        if path.missed is not None:
            miss = f"{ref(_Miss)}({len(path.decisions)} - int(missed))"
            result = f"{miss} if (missed := view[{code.check - 1}]) else {result}"
        lines += [
            "memory.run()",
            f"result = {result}",
            f"{ref(code.idle)}.append(memory)",
            "return result",
        ]
        self.run = source.function("blocks", *lines)


class _Memory(Memory):
    edits = -1  # `mode.edits` when the captured weights were last written here


def _writes(leaves: Sequence[Form], names: Sequence[str], source: Source) -> list[str]:
    """Lines that put each block's numbers in their place."""
    lines, at = [], 0
    for leaf, name in zip(leaves, names):
        if leaf.kind is np.ndarray:
            flat = name if len(leaf.shape or ()) == 1 else f"{name}.ravel()"
            lines.append(f"array[{at}:{at + leaf.size}] = {flat}")
        elif leaf.kind is list:
            write = source.ref(struct.Struct(f"{leaf.size}d").pack_into)
            lines.append(f"{write}(view, {8 * at}, *{name})")
        else:
            lines.append(f"view[{at}] = {name if leaf.kind is float else f'float({name})'}")
        at += leaf.size
    return lines
