"""What `jit` and `vmap` share: a version for each form of arguments, and stepping aside."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

from ..transforms.differentiate import AnyFunction, Transformed
from ..value.errors import NotCompilable
from .emit.ir import binding

MAX_VERSIONS = 32  # of one function; past that they are all dropped


class Compiled(Transformed):
    assume_pure = False

    def __init__(self, f: AnyFunction, kind: str, setting: Any) -> None:
        super().__init__(f, kind, setting)
        self._versions: dict[Any, Any] = {}  # a refusal is kept in a version's place
        self._calls = self._versions_made = 0
        self._has_warned = False

    def __reduce__(self) -> tuple[Any, ...]:
        return *super().__reduce__()[:2], {"assume_pure": self.assume_pure}

    def _version(self, key: Any, make: Callable[[], Any]) -> Any:
        """The version for `key`, made anew if anything that it read has changed."""
        self._calls += 1
        version = self._versions.get(key)
        if isinstance(version, NotCompilable):
            raise NotCompilable(*version.args)
        if version is None or not version.reach.unchanged():
            if self._versions_made >= MAX_VERSIONS and self._calls < 2 * self._versions_made:
                self._calls -= 1  # only calls that reuse a version earn another
                changes = version.reach.snapshot.changes() if version else []
                name = changes[0].name if changes else "the form of the arguments"
                raise NotCompilable(
                    f"compiled code cannot be reused, since {name} keeps changing. "
                    "Pass what changes as numbers, in arguments of one shape."
                )
            try:
                binding()
            except ImportError as error:
                raise NotCompilable(f"the compiler needs llvmlite: {error}") from error
            if len(self._versions) >= MAX_VERSIONS:
                self._versions.clear()
            self._versions_made += 1
            version = self._versions[key] = make()
        return version

    def _step_aside(self, key: Any, refusal: NotCompilable) -> None:
        """From now on, calls of this form run the function itself."""
        if len(self._versions) >= 2 * MAX_VERSIONS:
            self._versions.clear()
        self._versions[key] = NotCompilable(*refusal.args)

    def _warn(self, refusal: NotCompilable, depth: int) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(f"{self!r} runs uncompiled: {refusal}", stacklevel=depth + 2)
