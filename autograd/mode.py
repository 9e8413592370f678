"""Whether this thread is tracing a function, during which no number may leave a `Value`."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any, NoReturn


class Trace:
    """What the engine would have checked by looking at numbers, for compiled code to check."""

    def __init__(self) -> None:
        self.must_be_finite: list[Any] = []


trace: ContextVar[Trace | None] = ContextVar("trace", default=None)
tracing = trace.get

# True inside a function that a transform is running: results must stay Values there.
transforming: ContextVar[bool] = ContextVar("transforming", default=False)


def refuse(action: str, remedy: str) -> NoReturn:
    raise TypeError(
        f"cannot {action} in compiled code, which is traced once and then run on other numbers. "
        + remedy
    )
