"""Take nested arguments apart into scalars, and put scalars back into the same form."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from .engine import Value
from .floats import as_float
from .operations import Scalar

# A form is hashable: None for a scalar, ("array", shape), ("other", object),
# (dict, forms, keys), or (a sequence type, forms).
Form = Any


def flatten(tree: Any) -> tuple[list[Scalar], Form]:
    """The floats and Values in lists, tuples, dicts and arrays, and the form that holds them."""
    scalars: list[Scalar] = []
    return scalars, _take(tree, scalars)


def _take(tree: Any, scalars: list[Scalar]) -> Form:
    if type(tree) is float or isinstance(tree, Value):
        scalars.append(tree)
        return None
    if isinstance(tree, (list, tuple)):
        kind = type(tree) if hasattr(tree, "_make") else list if isinstance(tree, list) else tuple
        return kind, tuple([_take(item, scalars) for item in tree])
    if isinstance(tree, dict):
        return dict, tuple([_take(item, scalars) for item in tree.values()]), tuple(tree)
    if (number := as_float(tree)) is not None:
        scalars.append(number)
        return None
    if not is_array(tree):
        return "other", tree
    import numpy

    array = numpy.asarray(tree)
    if array.dtype.kind in "iubf":
        scalars += array.astype(float).ravel().tolist()
    elif any(_take(item, scalars) is not None for item in array.ravel().tolist()):
        raise TypeError(f"an array must hold real numbers or Values; this one is {array.dtype}")
    return ("array", array.shape) if array.ndim else None


def is_array(thing: Any) -> bool:
    return hasattr(type(thing), "__array__")


def unflatten(form: Form, scalars: Sequence[Scalar]) -> Any:
    return _put(form, iter(scalars))


def _put(form: Form, scalars: Iterator[Scalar]) -> Any:
    if form is None:
        return next(scalars)
    if form[0] == "other":
        return form[1]
    if form[0] == "array":
        return array_of(list(islice(scalars, math.prod(form[1])))).reshape(form[1])
    return container(form, [_put(child, scalars) for child in form[1]])


def container(form: Form, items: list[Any]) -> Any:
    """The list, tuple or dict of that form, holding `items`."""
    if form[0] is dict:
        return dict(zip(form[2], items))
    return getattr(form[0], "_make", form[0])(items)


def array_of(scalars: Any) -> Any:
    """A float64 array, or an object array if there are Values."""
    import numpy

    return numpy.array(scalars)


def size(form: Form) -> int:
    """How many scalars a form holds."""
    if form is None:
        return 1
    if form[0] == "other":
        return 0
    return math.prod(form[1]) if form[0] == "array" else sum(map(size, form[1]))


def others(form: Form) -> Iterator[Any]:
    """What a form holds that is not a number."""
    if form is not None and form[0] == "other":
        yield form[1]
    elif form is not None and form[0] != "array":
        for child in form[1]:
            yield from others(child)


def holds_values(tree: Any) -> bool:
    if isinstance(tree, (list, tuple)):
        return any(map(holds_values, tree))
    if isinstance(tree, dict):
        return any(map(holds_values, tree.values()))
    if getattr(tree, "dtype", None) == "O":
        return any(isinstance(scalar, Value) for scalar in flatten(tree)[0])
    return isinstance(tree, Value)
