"""What this thread is doing with `Value`s: using them, or tracing a function."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from typing import Any, NoReturn, Protocol

from .errors import NotCompilable, TooLarge, users_line

MAX_TRACED_NODES = 2_000_000

one_trace_at_a_time = threading.RLock()  # a trace replaces the engine's counter, to limit its size

edits = 0  # goes up when any `.data` is set, so compiled code knows when to read its weights again


def _forget_other_threads() -> None:
    global one_trace_at_a_time
    one_trace_at_a_time = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)


class Trace(Protocol):
    """What the rest of the package tells the compiler while a function is being traced."""

    first_node: int
    must_be_finite: list[Any]  # what the engine would have checked, for compiled code to check
    refusal: NotCompilable | None

    def on_value_read(self, node: Any, how: str) -> None: ...
    def count_operands(self, n: int) -> None: ...
    def on_numpy_call(self, operands: Iterable[object], options: Mapping[str, Any]) -> None: ...
    def on_store(self, array: Iterable[Any], items: Iterable[Any]) -> None: ...
    def forbid_change(self, tree: object, name: str) -> None: ...


def on_value_read(node: object, how: str) -> bool:
    """A `Value`'s one hook: a number leaves the graph, or is changed. True if a tracer heard."""
    if tracer := tracing():
        tracer.on_value_read(node, how)
    return tracer is not None


def check_size(nodes: int) -> None:
    if nodes > MAX_TRACED_NODES:
        raise TooLarge(
            f"the graph is past the compiler's limit of {MAX_TRACED_NODES:,} nodes. Write a long "
            'loop with ag.scan, and a sum over many rows with vmap(..., reduce="sum").'
        )


trace: ContextVar[Trace | None] = ContextVar("trace", default=None)
tracing = trace.get


def refuse(action: str, remedy: str) -> NoReturn:
    """Give up compiling. The trace remembers, in case the error is caught on its way out."""
    error = NotCompilable(f"compiled code cannot {action}{users_line()}. {remedy}")
    if tracer := tracing():
        tracer.refusal = tracer.refusal or error
    raise error
