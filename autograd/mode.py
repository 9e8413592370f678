"""Whether this thread is tracing a function, during which no number may leave a `Value`."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any, NoReturn

MAX_TRACED_NODES = 2_000_000


class Trace:
    """What the engine would have checked by looking at numbers, for compiled code to check."""

    def __init__(self, first_node: int) -> None:
        self.first_node = first_node
        self.must_be_finite: list[Any] = []


def check_size(nodes: int) -> None:
    if nodes > MAX_TRACED_NODES:
        raise ValueError(
            f"the graph is past the compiler's limit of {MAX_TRACED_NODES:,} nodes. Compile one "
            "step or one sample, and repeat it with a loop, vmap or fit."
        )


trace: ContextVar[Trace | None] = ContextVar("trace", default=None)
tracing = trace.get

# True inside a function that a transform is running: results must stay Values there.
transforming: ContextVar[bool] = ContextVar("transforming", default=False)


def refuse(action: str, remedy: str) -> NoReturn:
    raise TypeError(
        f"cannot {action} in compiled code, which is traced once and then run on other numbers. "
        + remedy
    )
