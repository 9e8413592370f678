"""`jit`: compile a function of scalars, once for each form of its arguments and each path taken."""

from __future__ import annotations

import enum
import functools
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..transforms import trees
from ..transforms.differentiate import AnyFunction, Argnums, Derivative, Transformed, positions
from ..value import mode
from ..value.attributes import numbers_of
from ..value.collector import collector_paused
from ..value.errors import NotCompilable
from ..value.transform_state import transforming
from .ir.program import Program
from .runtime.executable import Memory, Single, lower
from .taping import is_worth_taping, tape_gradient
from .trace import forms
from .trace.calls import Call
from .trace.forms import Block, Static, TypedForm
from .trace.reach import Reach
from .trace.source import Source
from .trace.tracing import Path, Tracer
from .versions import Compiled, Version

# From the arguments' blocks to the result, or a `Miss`.
CallCode = Callable[[Sequence[object]], object]


def jit(f: AnyFunction, static_argnums: Argnums = (), *, assume_pure: bool = False) -> Jitted:
    """`f` as machine code. Numbers go in and come out; given `Value`s, it is just `f`.

    An argument in `static_argnums` stays a plain Python value, and each new one is a new trace.
    What cannot be compiled safely runs as it is, with one warning. `assume_pure` vouches that
    whatever of `f` cannot be watched always gives the same result.

    >>> jit(lambda x, y: x * y + 1)(2.0, 3.0)
    7.0
    """
    jitted = Jitted(f, "jit", static_argnums)
    jitted.assume_pure = assume_pure
    return jitted


jit.__module__ = "autograd"  # for pickles


class Miss(enum.Enum):
    """What machine code gives in place of a result."""

    ASK_PYTHON = enum.auto()
    OTHER_PATH = enum.auto()


_OTHER_PATH = Miss.OTHER_PATH


class CallVersion(Version[CallCode]):
    def __init__(self, f: AnyFunction, form: TypedForm, assume_pure: bool) -> None:
        self.form, self.runs_on_tape = form, 0
        self.run: CallCode = self._search
        super().__init__([f, form.structure.thing, *form.statics], assume_pure, 0, form.size)

    def watch(self, reach: Reach) -> None:
        """Also write `fits(args)`, a quick check for arguments that are their own blocks."""
        self.reach, source, blocks = reach, reach.snapshot.source, self.form.blocks
        tests = [_test(block, f"x{i}", source) for i, block in enumerate(blocks)]
        is_flat = (
            self.form.structure == forms.form_and_blocks(((0,) * len(blocks), {}))[0].structure
        )
        test = " and ".join([str(is_flat and not self.form.statics), *tests, reach.snapshot.test()])
        self.fits = source.predicate("args", test, first=f"{_names(blocks)} = args")

    def compile(self, path: Path) -> CallCode:
        single = Single(path.with_missed())
        single.runs, self.runs_on_tape = single.runs + self.runs_on_tape, 0
        code = _write_run(path, self.form, single)
        self.run = self._search if path.decisions else code
        return code

    def start_on_a_tape(
        self, f: Derivative, args: Sequence[object], options: dict[str, object]
    ) -> None:
        """Answer the first calls from a tape, if that can be done."""
        with mode.one_trace_at_a_time, collector_paused():
            taped = tape_gradient(f, args, options, Tracer(self.reach, *self.sizes))
        if taped:
            path, tape = taped
            self.run = functools.partial(self._on_tape, f, tape, _write_run(path, self.form, tape))

    def _on_tape(
        self, f: Derivative, tape: Single, code: CallCode, blocks: Sequence[object]
    ) -> object:
        if is_worth_taping(tape.size, tape.runs) and isinstance(result := code(blocks), tuple):
            return result[1] if f.kind == "grad" else result
        self.run, self.runs_on_tape = self._search, tape.runs
        return self._search(blocks)

    def _search(self, blocks: Sequence[object]) -> object:
        for code in self.codes:
            if (result := code(blocks)) is not _OTHER_PATH:
                self.served += 1
                return result
        return _OTHER_PATH


class Jitted(Compiled[CallVersion]):
    """What `jit` gives."""

    latest: CallVersion | None = None

    def __call__(self, *args: object, **options: object) -> Any:
        if transforming.get():
            return self.f(*args, **options)
        version = self.latest
        if version is not None and not options and version.fits(args):
            self.calls += 1
            result = version.run(args)
            if type(result) is not Miss:
                return result
        return self._call_in_any_form(args, options)

    def lower(self, *args: object, **options: object) -> Program:
        """The optimised program for the path that these arguments take. Print it to read it.

        If the function would run uncompiled, this raises a `TypeError` that says why.

        >>> "multiply" in str(jit(lambda x: x**2).lower(3.0))
        True
        """
        given = self._with_statics(args)
        version = CallVersion(self.f, forms.form_and_blocks((given, options))[0], self.assume_pure)
        tracer = Tracer(version.reach, *version.sizes)
        return lower(tracer.follow(Call.of(self.f, given, options), True).with_missed())

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        super().__reduce__()  # which helps pickle to find a decorated function
        return functools.partial(jit, assume_pure=self.assume_pure), (self.f, self.setting)

    def _with_statics(self, args: Sequence[object]) -> tuple[object, ...]:
        static = positions(self.setting, len(args), "static_argnums")
        return tuple([Static(arg) if i in static else arg for i, arg in enumerate(args)])

    def _call_in_any_form(self, args: Sequence[object], options: dict[str, object]) -> object:
        # A vmap compiles itself, and for any number of rows.
        is_vmap = isinstance(self.f, Transformed) and self.f.kind == "vmap" and self.setting == ()
        if (is_vmap and not self.assume_pure) or trees.holds_values((args, options)):
            return self.f(*args, **options)
        given, form = self._with_statics(args), None
        call = Call.of(self.f, given, options)

        def make() -> CallVersion:
            assert form
            version = CallVersion(self.f, form, self.assume_pure)
            if type(self.f) is Derivative:
                version.start_on_a_tape(self.f, given, options)
            return version

        try:
            form, blocks = forms.form_and_blocks((given, options))
            version = self.version_for(form, make)
            result = version.run(blocks)
            if result is _OTHER_PATH and version.learn(call):
                result = version.run(blocks)
        except NotCompilable as refusal:
            self.latest = None
            self.keep(form, str(refusal))
            result = call.answer(is_pure=False)
            self.warn(refusal, depth=2)
            return result
        self.latest = version
        if result is _OTHER_PATH:
            self.warn(version.trouble(), depth=2)
        return call.answer(is_pure=True) if type(result) is Miss else result


# A small call is mostly the Python around the machine code. So that Python is written out for each
# form, with no loop and no look-up.


class _Memory(Memory):
    edits = -1  # `mode.edits` when the captured weights were last written here


def _write_run(path: Path, arguments: TypedForm, code: Single) -> CallCode:
    traced, source = path.traced, Source()
    ref, at = source.ref, 0
    lines = [
        f"try: memory = {ref(code.idle)}.pop()",
        f"except IndexError: memory = {ref(_Memory)}({ref(code)})",
        "view, array = memory.view, memory.array",
        "try:",
        f" {_names(arguments.blocks)} = blocks",
    ]
    for i, block in enumerate(arguments.blocks):
        lines.append(f" {_store(block, f'x{i}', at, source)}")
        at += block.size
    lines += [f"except {ref((OverflowError, struct.error))}: return {ref(Miss.ASK_PYTHON)}"]
    if traced.captured:
        store = _store(Block(list, (len(traced.captured),), ()), "weights", at, source)
        lines += [
            f"if memory.edits != (edits := {ref(mode)}.edits):",
            f" weights = {ref(numbers_of)}({ref(traced.captured)}); {store}; memory.edits = edits",
        ]
    loads, at = [], code.first_output
    for leaf in traced.form.leaves:
        loads.append(ref(leaf.thing) if isinstance(leaf, Static) else _load(leaf, at, source))
        at += 0 if isinstance(leaf, Static) else leaf.size
    result = _build(traced.form.structure.thing, iter(loads), source)
    result += f" if view[{code.check}] == 0.0 else {ref(Miss.ASK_PYTHON)}"
    if path.decisions:
        result = f"{ref(_OTHER_PATH)} if view[{at}] else {result}"
    lines += ["memory.run()", f"result = {result}", f"{ref(code.idle)}.append(memory)"]
    return source.function("blocks", *lines, "return result")


def _names(blocks: Sequence[Block]) -> str:
    return f"[{', '.join(f'x{i}' for i in range(len(blocks)))}]"


def _test(block: Block, name: str, source: Source) -> str:
    """An expression that is true if the thing called `name` has this form."""
    test, types = f"type({name}) is {source.ref(block.kind)}", source.ref(block.types)
    if block.kind is list:
        return f"{test} and tuple(map(type, {name})) == {types}"
    if block.types:
        return f"{test} and {name}.shape == {block.shape} and ({name}.dtype.type,) == {types}"
    return test


def _store(block: Block, name: str, at: int, source: Source) -> str:
    """A statement that puts the numbers of the thing called `name` in memory."""
    if block.kind is list:
        return f"{source.ref(struct.Struct(f'{block.size}d').pack_into)}(view, {8 * at}, *{name})"
    if block.types:
        return f"array[{at}:{at + block.size}] = {name}" + ".ravel()" * (len(block.shape) != 1)
    return f"view[{at}] = {name if block.kind is float else f'float({name})'}"


def _load(block: Block, at: int, source: Source) -> str:
    """An expression for a thing of this form. For a few numbers, `view` is quicker than `array`."""
    span = f"[{at}:{at + block.size}]"
    if block.kind is list:
        typed = f"[kind(x) for kind, x in zip({source.ref(block.types)}, view{span})]"
        return f"view{span}.tolist()" if set(block.types) == {float} else typed
    if block.types:
        shaped = f"array{span}" + f".reshape({block.shape})" * (len(block.shape) != 1)
        is_float = block.types[0] is np.float64
        return f"{shaped}.copy()" if is_float else f"{shaped}.astype({source.ref(block.types[0])})"
    return f"{'' if block.kind is float else source.ref(block.kind)}(view[{at}])"


def _build(structure: trees.Form, leaves: Iterator[str], source: Source) -> str:
    """An expression for the lists, tuples and dicts around these leaves."""
    if not isinstance(structure, trees.Group):
        return next(leaves)
    items = "".join(f"{_build(child, leaves, source)}, " for child in structure.children)
    general = f"{source.ref(trees.container)}({source.ref(structure)}, [{items}])"
    return (
        f"({items})"
        if structure.kind is tuple
        else f"[{items}]"
        if structure.kind is list
        else general
    )
