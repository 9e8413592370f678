"""One call of the user's function: as it was made, or with other things in its numbers' places."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from ...engine import Value
from ...transforms.derivatives import argument
from ...transforms.differentiate import AnyFunction, call_on_values
from ...value import mode
from ...value.errors import NotCompilable, TooLarge
from . import forms
from .guards import Recorder


class Call:
    """`plain()` is the real call, and `on(scalars)` is the same with these for its `numbers`."""

    def __init__(
        self,
        plain: Callable[[], Any],
        on: Callable[[list[Any]], Any],
        numbers: Callable[[], list[Any]],
    ) -> None:
        self._plain, self._on, self._numbers = plain, on, numbers
        self._answers: list[Any] = []
        self.has_left_no_mark: Callable[[], bool] = lambda: True  # so it may run a second time

    @classmethod
    def of(
        cls,
        f: AnyFunction,
        args: Sequence[Any],
        options: dict[str, Any],
        static: Sequence[int] = (),
    ) -> Call:
        def taken_apart() -> tuple[forms.Form, list[Any]]:
            blocks: list[Any] = []
            return form_of_arguments(args, options, static, blocks), blocks

        def on(scalars: list[Any]) -> Any:
            form = taken_apart()[0]
            given = form.fill(iter(scalars))
            if isinstance(trace := mode.tracing(), Recorder):
                trace.refuse_stores_that_may_round(form)
            result = f(*given[0], **given[1])
            try:
                is_intact = all(map(operator.is_, form.take(given), scalars))
            except NotCompilable:
                is_intact = False
            if not is_intact and mode.tracing():
                mode.refuse("change its argument in place", "Change a copy, and return that.")
            return result

        return cls(lambda: f(*args, **options), on, lambda: forms.scalars_in(taken_apart()[1]))

    @classmethod
    def on_lists(
        cls, f: AnyFunction, inputs: Sequence[Any], shared: Sequence[Any], transforming: bool
    ) -> Call:
        """`f(inputs, shared)`, on lists that are its own to change."""
        numbers = [*inputs, *shared]

        def on(scalars: list[Any]) -> Any:
            return f(scalars[: len(inputs)], scalars[len(inputs) :])

        def plain() -> Any:
            return call_on_values(on, [numbers], {}) if transforming else on(numbers)

        return cls(plain, on, lambda: numbers)

    def afresh(self, *answer: Any) -> Call:
        """The same call, not yet run; or taken to have given `answer`."""
        twin = Call(self._plain, self._on, self._numbers)
        twin._answers += answer
        return twin

    def changed_its_arguments(self) -> bool:
        """Since `numbers` was first read."""
        return any(x != y and x == x for x, y in zip_longest(self.numbers, self._numbers()))

    @functools.cached_property
    def numbers(self) -> list[Any]:
        return self._numbers()

    def on(self, scalars: list[Any]) -> Any:
        return call_on_values(self._on, [scalars], {})

    def answer(self, is_pure: bool) -> Any:
        """What the function gives. It runs only the first time that this is asked."""
        if not self._answers:
            with np.errstate(all="ignore" if is_pure else None):  # as quiet as machine code
                self._answers.append(self._run(is_pure))
        return self._answers[0]

    def _run(self, is_pure: bool) -> Any:
        """Plain numbers have no `.exp()`, and give up at 1 / 0. Then Values have the answer."""
        try:
            result = self._plain()
            if is_pure and type(result) is complex:  # as from (-8.0) ** 0.5
                with contextlib.suppress(Exception):
                    return self._on_values(float, np.floating, int)
            return result
        except (TooLarge, MemoryError):
            raise
        except Exception as error:
            owner, name = getattr(error, "obj", None), getattr(error, "name", None)
            lacks_method = type(owner) in forms.NUMBERS and hasattr(Value, str(name))
            if not (lacks_method or (is_pure and self.has_left_no_mark())):
                raise
            failure: Exception = error
        for kinds in (float, np.floating), (float, np.number, int):  # an int may be an index
            try:
                return self._on_values(*kinds)
            except Exception as error:
                failure = error if isinstance(failure, AttributeError) else failure
        raise failure

    def _on_values(self, *kinds: type[Any]) -> Any:
        return self.on(
            [
                argument(x) if isinstance(x, kinds) and type(x) is not bool else x
                for x in self.numbers
            ]
        )


def form_of_arguments(
    args: Sequence[Any], options: dict[str, Any], static: Sequence[int], blocks: list[Any]
) -> forms.Form:
    given = [forms.Static(arg) if i in static else arg for i, arg in enumerate(args)]
    return forms.split((tuple(given), options), blocks)
