"""The state of a running transform, such as `grad`, whose `Value`s stand for plain numbers."""

from __future__ import annotations

from contextvars import ContextVar

# True inside a function that a transform is running: results must stay Values there.
transforming: ContextVar[bool] = ContextVar("transforming", default=False)
