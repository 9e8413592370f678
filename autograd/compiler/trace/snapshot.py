"""What some places held at one moment, and a quick check that they still do."""

from __future__ import annotations

import contextlib
import functools
import operator
import random
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ...value.errors import NotCompilable, users_line
from .source import Source

MISSING = object()


class Place(NamedTuple):
    """A variable, an attribute or a whole container. `read()` lists the objects in it."""

    name: str
    read: Callable[[], Sequence[Any]]
    write: Callable[[Sequence[Any]], Any]
    held: Sequence[Any]

    def changed(self) -> bool:
        now = self.read()
        if len(now) == len(self.held) and all(map(operator.is_, now, self.held)):
            return False
        is_bytes = len(now) == 1 and type(now[0]) is bytes  # as an array's content is read
        return not (is_bytes and [*map(type, self.held)] == [bytes] and now == self.held)


class Snapshot:
    """Each method starts to watch one place, and gives what is in it."""

    def __init__(self) -> None:
        self.places: list[Place] = []
        self.source = Source()
        self._tests: list[str] = []
        self._variables: set[tuple[int, str]] = set()
        # Containers are checked all together, with no Python between their items.
        self._containers: list[Any] = []
        self._lengths: list[int] = []
        self._views: list[Any] = []
        self._items: list[Any] = []
        self._weights: list[Any] = []
        self._weights_held: list[Any] = []

    def _add(self, name: str, read: Callable[[], Any], write: Callable[[Any], Any]) -> Any:
        self.places.append(Place(name, read, write, held := read()))
        return held

    def variable(self, name: str, namespace: dict[str, Any], key: str) -> Any:
        if (id(namespace), key) in self._variables:
            return namespace.get(key, MISSING)
        self._variables.add((id(namespace), key))

        def write(held: Sequence[Any]) -> None:
            namespace.pop(key) if held[0] is MISSING else namespace.update({key: held[0]})

        (held,), ref = (
            self._add(name, lambda: [namespace.get(key, MISSING)], write),
            self.source.ref,
        )
        found = f"{ref(namespace)}[{key!r}] is {ref(held)}"
        self._tests.append(f"{key!r} not in {ref(namespace)}" if held is MISSING else found)
        return held

    def attribute(self, name: str, owner: Any, key: str) -> Any:
        def read() -> list[Any]:
            try:
                return [getattr(owner, key)]
            except (AttributeError, ValueError):  # an empty slot or cell
                return [MISSING]

        def write(held: Sequence[Any]) -> None:
            delattr(owner, key) if held[0] is MISSING else setattr(owner, key, held[0])

        (held,), ref = self._add(name, read, write), self.source.ref
        found = f"{ref(read)}()[0]" if held is MISSING else f"{ref(owner)}.{key}"
        self._tests.append(f"{found} is {ref(held)}")
        return held

    def array(self, name: str, array: Any) -> None:
        def write(held: Sequence[Any]) -> None:
            np.copyto(array, copy)

        copy = array.copy()  # it also keeps alive any objects, whose bytes are their addresses
        (held,), ref = self._add(name, lambda: [array.tobytes()], write), self.source.ref
        self._tests.append(f"{ref(array)}.tobytes() == {ref(held)}")
        self._tests.append(f"{ref(array)}.shape == {array.shape}")

    def weights(self, name: str, values: list[Any]) -> None:
        """A list of nothing but Values. For those `==` is enough, and is ten times as quick."""
        self._weights.append(values)
        self._weights_held.append(self._add(name, values.copy, functools.partial(_refill, values)))

    def container(self, name: str, owner: Any) -> Sequence[Any]:
        """A list, a set, a deque, a dict, or the namespace of a class."""
        content = vars(owner) if isinstance(owner, type) else owner
        views = [content.keys(), content.values()] if hasattr(content, "keys") else [content]
        held: list[Any] = self._add(
            name, lambda: list(chain(*views)), functools.partial(_refill, owner)
        )
        self._containers.append(content)
        self._lengths.append(len(held) // len(views))
        self._views += views
        self._items += held
        return held

    def computed(self, name: str, read: Callable[[], Any]) -> None:
        """Something that is compared by value, and that cannot be put back."""
        self._add(name, lambda: [repr(read()).encode()], lambda _: None)
        self._tests.append(f"{self.source.ref(read)}() == {self.source.ref(read())}")

    def test(self) -> str:
        """An expression in `source` that is true while nothing has changed. It may also raise."""
        tests, ref = list(self._tests), self.source.ref
        if self._containers:
            tests.append(f"list(map(len, {ref(self._containers)})) == {ref(self._lengths)}")
            items = f"{ref(chain.from_iterable)}({ref(self._views)})"
            tests.append(f"all(map({ref(operator.is_)}, {items}, {ref(self._items)}))")
        if self._weights:
            tests.append(f"{ref(self._weights)} == {ref(self._weights_held)}")
        return " and ".join(tests) or "True"

    @functools.cached_property
    def unchanged(self) -> Callable[[], bool]:
        return self.source.predicate("", self.test())

    def changes(self) -> list[Place]:
        return [place for place in self.places if place.changed()]

    @contextlib.contextmanager
    def held(self, roll_back: bool) -> Iterator[None]:
        """Refuse a run that changes a place, or that draws from `random`, as a new network does.

        With `roll_back` its writes are taken back, but only if no other thread can have made them.
        """
        threads, noise = _threads(), random.getstate()
        try:
            yield
        finally:
            changes, has_drawn = self.changes(), random.getstate() != noise
            if roll_back and threads is not None and threads == _threads():
                random.setstate(noise)
                for place in changes:
                    place.write(place.held)
        if changes or has_drawn:
            raise changes_state(changes[0].name if changes else "the state of `random`")


def changes_state(name: str) -> NotCompilable:
    return NotCompilable(
        f"compiled code cannot keep state between calls, and the function changes {name}. Pass the "
        "state as an argument and return the new state or, if the result does not depend on it, "
        "say assume_pure=True."
    )


def _threads() -> set[int] | None:
    """The other threads, or None if any of them is running the user's code."""
    frames = sys._current_frames()
    del frames[threading.get_ident()]
    is_busy = any(users_line(traceback.walk_stack(frame)) for frame in frames.values())
    return None if is_busy else set(frames)


def _refill(owner: Any, held: Sequence[Any]) -> None:
    pairs = zip(held, held[len(held) // 2 :])  # if they are keys and then values
    if isinstance(owner, type):
        before = dict(pairs)
        for key in vars(owner).keys() - before.keys():
            delattr(owner, key)
        for key, value in before.items():
            if vars(owner).get(key, MISSING) is not value:
                setattr(owner, key, value)
    else:
        owner.clear()
        add = owner.update if isinstance(owner, (dict, set)) else owner.extend
        add(pairs if isinstance(owner, dict) else held)
