"""Run: have LLVM turn IR into machine code for this processor."""

from __future__ import annotations

import _thread
import contextlib
import ctypes
import functools
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ..plan.target import Target
from .ir import COLD, binding, is_llvm_15

# Optimising costs about ten times as much a line, which a huge program would not earn back.
_MOST_LINES_TO_OPTIMISE = 12_000
Result = TypeVar("Result")
_unused: list[tuple[Any, Any]] = []  # engines and their contexts
_FLOAT64 = np.dtype(np.float64)


def _away_from_signals(task: Callable[[], Result]) -> Result:
    """Run `task` in another thread, since Python raises Ctrl-C's exception in the main one.

    If it landed inside llvmlite, an object could be freed twice or a lock stay held for ever. It
    could land inside `threading` too, so this uses only what lies below that.
    """
    results: list[Result] = []
    errors: list[BaseException] = []
    running = _thread.allocate_lock()
    running.acquire()

    def run() -> None:
        try:
            results.append(task())
        except BaseException as error:
            errors.append(error)
        running.release()

    try:
        _thread.start_new_thread(run, ())
        running.acquire()
    except KeyboardInterrupt:  # Python must not exit under LLVM's feet
        running.acquire(timeout=0 if results or errors else 5)
        raise
    if errors:
        raise errors.pop()
    return results[0]


@functools.cache
def host() -> Target:
    llvm = binding()

    def ask() -> Target:
        features = llvm.get_host_cpu_features()
        native = 8 if features.get("avx512f") else 4 if features.get("avx") else 2
        return Target(llvm.get_host_cpu_name(), features.flatten(), native)

    return _away_from_signals(ask)


class MachineCode:
    """A compiled module. Once this object is gone, the next one to be made frees its memory."""

    def __init__(self, source: str, target: Target) -> None:
        _away_from_signals(lambda: self._compile(source, target))

    def _compile(self, source: str, target: Target) -> None:
        with contextlib.suppress(IndexError):
            while True:
                for part in _unused.pop():
                    part.close()
        llvm = binding()
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        optimise = source.count("\n") <= _MOST_LINES_TO_OPTIMISE
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
            target.cpu, target.features, opt=2 if optimise else 0, jit=True
        )
        context = new_context()
        module = llvm.parse_assembly(source, context)
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        if optimise:
            _put_variables_in_registers(module, machine)
            # Through the text, since llvmlite 0.45 to 0.47 put added attributes on the wrong thing.
            text = str(module).replace(COLD, "noinline optnone")
            module.close()
            module = llvm.parse_assembly(text, context)
        self._engine = llvm.create_mcjit_compiler(module, machine)
        self._engine.finalize_object()
        names = [function.name for function in module.functions if not function.is_declaration]
        self._addresses = {name: self._engine.get_function_address(name) for name in names}
        weakref.finalize(self, _unused.append, (self._engine, context)).atexit = False

    def function(self, name: str, n_arguments: int, brief: bool = False) -> Any:
        """A function of 64-bit words, which keeps this code alive. A brief one keeps the GIL."""
        kind = ctypes.PYFUNCTYPE if brief else ctypes.CFUNCTYPE
        signature = kind(None, *[ctypes.c_void_p] * n_arguments)
        function = signature(self._addresses[name])
        function.code = self  # type: ignore[attr-defined]
        return function


def new_context() -> Any:
    llvm = binding()
    if is_llvm_15():  # where a pointer's type is `ptr` only on request
        return llvm.ContextRef(llvm.ffi.lib.LLVMPY_ContextCreate(True))
    return llvm.create_context()


def _put_variables_in_registers(module: Any, machine: Any) -> None:
    llvm = binding()
    if is_llvm_15():
        with llvm.create_module_pass_manager() as passes:
            passes.add_sroa_pass()
            passes.run(module)
        return
    with (
        llvm.create_pipeline_tuning_options() as options,
        llvm.create_pass_builder(machine, options) as builder,
        llvm.create_new_module_pass_manager() as passes,
    ):
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.run(module, builder)


# `fit` and `predict` trace anew on each call, so a few recent results are worth keeping.
recently_compiled = functools.lru_cache(maxsize=4)(MachineCode)


def aligned_zeros(size: int, dtype: Any = np.float64) -> Any:
    """An array of 8-byte items that starts on a cache line."""
    array = np.zeros(size + 8, dtype)
    start = -array.ctypes.data % 64 // 8
    return array[start : start + size]


def readable(table: Any) -> Any:
    """The table as machine code reads one: float64s, aligned, row after row."""
    if table.dtype is _FLOAT64 and table.flags.c_contiguous and table.flags.aligned:
        return table
    return np.require(table, np.float64, ["C", "A"])


def address_of(array: Any) -> int:
    if array.flags.writeable and array.size:  # this way is several times quicker
        return ctypes.addressof(ctypes.c_char.from_buffer(array))
    return int(array.ctypes.data)
