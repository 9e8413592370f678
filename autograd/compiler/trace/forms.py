"""The form of arguments and results: all about them but their numbers, down to int or float."""

from __future__ import annotations

import dataclasses
import math
import types
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ...engine import Value
from ...transforms import trees
from ...value.errors import NotCompilable
from .source import Source

NUMBERS = {float, int, bool, *(np.dtype(code).type for code in "?bhilqBHILQefd")}
CONSTANTS = {str, bytes, type(None)}


class Static:
    """Something passed on untouched. Immutable values are equal by value, the rest by identity."""

    def __init__(self, thing: Any) -> None:
        self.thing, self.key = thing, _key(thing)

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Static) and self.key == other.key


def _key(thing: Any) -> Any:
    kind = type(thing)
    if kind in NUMBERS or kind in CONSTANTS or kind in (complex, range):
        return kind, thing if kind is int else repr(thing)  # 0.0 is not -0.0, and NaN is NaN
    if kind is not list and kind is not dict and is_container(thing):
        return kind, *map(_key, thing)
    if hasattr(kind, "__dataclass_params__") and kind.__dataclass_params__.frozen:
        return kind, *[_key(getattr(thing, field.name)) for field in dataclasses.fields(thing)]
    if kind is types.MethodType:  # each look-up makes a new one
        return kind, id(thing.__self__), id(thing.__func__)
    return id(thing)


class Form(NamedTuple):
    """A number, an array, a list of floats, a container of other forms, or a `Static`."""

    kind: Any
    parts: tuple[Form, ...] = ()
    keys: tuple[Static, ...] = ()  # of a dict
    shape: tuple[int, ...] | None = None  # of those that hold their numbers directly
    dtype: Any = None
    static: Static | None = None

    @property
    def size(self) -> int:
        return (
            sum(part.size for part in self.parts) if self.shape is None else math.prod(self.shape)
        )

    def leaves(self) -> Iterator[Form]:
        if self.shape is not None:
            yield self
        for part in self.parts:
            yield from part.leaves()

    def statics(self) -> Iterator[Any]:
        yield from [each.thing for each in (self.static, *self.keys) if each]
        for part in self.parts:
            yield from part.statics()

    def holding(self, items: Sequence[Any]) -> Any:
        """A container of this form."""
        if self.kind is dict:
            return {key.thing: item for key, item in zip(self.keys, items)}
        return getattr(self.kind, "_make", self.kind)(items)

    def fill(self, scalars: Iterator[Any]) -> Any:
        """A thing of this form that holds the next scalars."""
        if self.static:
            return self.static.thing
        if self.shape is None:
            return self.holding([part.fill(scalars) for part in self.parts])
        if self.kind in NUMBERS:
            return next(scalars)
        items = list(islice(scalars, self.size))
        return items if self.kind is list else trees.array_of(items).reshape(self.shape)

    def take(self, thing: Any) -> list[Any]:
        """The scalars of a thing that has this form, but may have Values for numbers."""
        if self.kind in NUMBERS and (isinstance(thing, Value) or type(thing) in NUMBERS):
            return [thing]
        if self.dtype is not None or self.kind in NUMBERS:
            if isinstance(thing, (np.ndarray, Value)) and getattr(thing, "shape", ()) == self.shape:
                return list(np.asarray(thing).flat) if isinstance(thing, np.ndarray) else [thing]
        elif self.static:
            if self.static == Static(thing):
                return []
        elif type(thing) is self.kind and len(thing) == (len(self.parts) or self.size):
            if self.shape is not None:
                return list(thing)
            if self.kind is not dict or self.keys == tuple(map(Static, thing)):
                return [
                    x for part, item in zip(self.parts, items_of(thing)) for x in part.take(item)
                ]
        kind = type(self.static.thing if self.static else thing)
        raise NotCompilable(
            f"compiled code cannot return this {kind.__name__}. Return numbers, in lists, tuples, "
            "dicts and arrays."
        )

    def test(self, name: str, source: Source) -> str:
        """An expression that is true if the leaf called `name` has this form."""
        test = f"type({name}) is {source.ref(self.kind)}"
        if self.kind is list:
            return f"{test} and list(map(type, {name})) == {source.ref([float] * self.size)}"
        if self.kind is np.ndarray:
            test += (
                f" and {name}.shape == {self.shape} and {name}.dtype == {source.ref(self.dtype)}"
            )
        return test

    def expression(self, places: Iterator[int], source: Source) -> str:
        """Builds a thing of this form from `array`, or from `view`, which is quicker for one."""
        if self.static:
            return source.ref(self.static.thing)
        if self.shape is None:
            items = "".join(f"{part.expression(places, source)}, " for part in self.parts)
            plain = {tuple: f"({items})", list: f"[{items}]"}
            return plain.get(self.kind) or f"{source.ref(self.holding)}([{items}])"
        taken = list(islice(places, self.size))
        part = f"{taken[0]}:{taken[-1] + 1}" if taken else ":0"
        if self.kind is list:
            return f"view[{part}].tolist()"
        if self.kind is np.ndarray:
            shaped = f"array[{part}]" + f".reshape({self.shape})" * (len(self.shape) != 1)
            is_float = self.dtype == np.float64
            return f"{shaped}.copy()" if is_float else f"{shaped}.astype({source.ref(self.dtype)})"
        return f"{'' if self.kind is float else source.ref(self.kind)}(view[{taken[0]}])"


def split(thing: Any, blocks: list[Any]) -> Form:
    """The form of `thing`. Each of its leaves joins `blocks`."""
    kind = type(thing)
    if kind in NUMBERS or isinstance(thing, Value):
        form = Form(kind if kind in NUMBERS else float, shape=())
    elif kind is list and set(map(type, thing)) == {float}:
        form = Form(list, shape=(len(thing),))
    elif is_container(thing):
        keys = tuple(map(Static, thing)) if kind is dict else ()
        return Form(kind, tuple([split(item, blocks) for item in items_of(thing)]), keys)
    elif kind is np.ndarray and (
        thing.dtype.type in NUMBERS
        or (thing.dtype == object and {*map(type, thing.flat)} <= {float})
    ):
        form = Form(kind, shape=thing.shape, dtype=thing.dtype)
    else:
        return Form(Static, static=thing if kind is Static else Static(thing))
    blocks.append(thing)
    return form


def scalars_in(blocks: Sequence[Any]) -> list[Any]:
    scalars: list[Any] = []
    for block in blocks:
        is_array = isinstance(block, np.ndarray)
        scalars += block.flat if is_array else block if type(block) is list else [block]
    return scalars


def numbers_in(result: Any) -> Any:
    """`result`, with each Value in it as a float."""
    if type(result) is list and {*map(type, result)} <= {Value, float}:  # a gradient, say
        return [x if type(x) is float else x.peek() for x in result]
    return trees.without_values(result)


def is_container(thing: Any) -> bool:
    kind = type(thing)
    return kind in (list, tuple, dict) or (isinstance(thing, tuple) and hasattr(kind, "_make"))


def items_of(container: Any) -> Any:
    return container.values() if type(container) is dict else container
