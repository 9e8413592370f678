"""Take nested arguments apart into scalars, and put scalars back into the same form."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from .. import arrays
from ..engine import Value
from ..numerics.floats import as_float
from ..numerics.operation import Scalar

Form = Any  # None for a scalar, or an Array, a Group or an Other


class Labels(NamedTuple):
    """What makes an array a pandas Series or DataFrame: its class, and the rest that it takes."""

    kind: Any
    options: dict[str, Any]


class Array(NamedTuple):
    shape: tuple[int, ...]
    labels: Labels | None = None


class Group(NamedTuple):
    kind: Any  # list, tuple, dict, or a named tuple's class
    children: tuple[Form, ...]
    keys: tuple[Any, ...] = ()


class Other(NamedTuple):
    """Something that holds no numbers, to pass on untouched."""

    thing: Any


def flatten(tree: Any) -> tuple[list[Scalar], Form]:
    """The floats and Values in lists, tuples, dicts and arrays, and the form that holds them."""
    scalars: list[Scalar] = []
    return scalars, _take(tree, scalars)


def _take(tree: Any, scalars: list[Scalar]) -> Form:
    if type(tree) is float or isinstance(tree, Value):
        scalars.append(tree)
        return None
    if type(tree) is list and set(map(type, tree)) <= {float, Value}:
        scalars += tree
        return Group(list, (None,) * len(tree))
    if isinstance(tree, (list, tuple)):
        kind = type(tree) if hasattr(tree, "_make") else list if isinstance(tree, list) else tuple
        return Group(kind, tuple([_take(item, scalars) for item in tree]))
    if isinstance(tree, dict):
        return Group(dict, tuple([_take(item, scalars) for item in tree.values()]), tuple(tree))
    if is_array(tree) and getattr(tree, "ndim", None) == 0:
        return _take(tree.item(), scalars)
    if is_array(tree) and ((labels := _labels_of(tree)) or _has_numpys_ways(tree)):
        array = as_array(tree)
        scalars += array.ravel().tolist()
        return Array(array.shape, labels)
    if (number := as_float(tree)) is not None:
        scalars.append(number)
        return None
    return Other(tree)


def split(tree: Any, is_branch: Callable[[Any], bool], leaves: list[Any]) -> Form:
    """The form of a tree whose leaves may be anything, such as whole arrays. They join `leaves`.

    `is_branch` says which lists, tuples and dicts to open. If it accepts None, that holds no leaf.
    `unflatten` puts the tree together again.
    """
    if not is_branch(tree):
        leaves.append(tree)
        return None
    if tree is None:
        return Other(None)
    kind, keys = (type(tree), ()) if isinstance(tree, (list, tuple)) else (dict, tuple(tree))
    items = tree.values() if kind is dict else tree
    return Group(kind, tuple([split(item, is_branch, leaves) for item in items]), keys)


def is_array(thing: Any) -> bool:
    return hasattr(type(thing), "__array__")


def _labels_of(array: Any) -> Labels | None:
    pandas = sys.modules.get("pandas")
    if not (pandas and type(array) in (pandas.Series, pandas.DataFrame)):
        return None
    named = {"name": array.name} if array.ndim == 1 else {"columns": array.columns}
    return Labels(type(array), {"index": array.index} | named)


def _has_numpys_ways(array: Any) -> bool:
    """Whether an array of Values can stand in for it. A matrix's `*`, for one, is another thing."""
    import numpy

    kind = type(array)
    ours = kind.__module__.startswith(arrays.__name__)
    return ours or kind in (numpy.ndarray, numpy.memmap, numpy.ma.MaskedArray)


def as_array(thing: Any) -> Any:
    """A float64 array, or an object array if there are Values. What is masked becomes NaN."""
    import numpy

    array = numpy.asanyarray(thing)
    if array.dtype.kind in "iubf":
        array = array.astype(float, copy=False)
        return numpy.asarray(array.filled(math.nan) if hasattr(array, "filled") else array)
    scalars = [x if isinstance(x, Value) else as_float(x) for x in array.flat]
    for item, scalar in zip(array.flat, scalars):
        if scalar is None:
            raise TypeError(f"an array must hold real numbers or Values, not {item!r}")
    return array_of(scalars).reshape(array.shape)


def form_of_shape(shape: Sequence[int], as_lists: bool) -> Form:
    if not shape:
        return None
    if not as_lists:
        return Array(tuple(shape))
    return Group(list, (form_of_shape(shape[1:], True),) * shape[0])


def unflatten(form: Form, scalars: Sequence[Scalar]) -> Any:
    return _put(form, iter(scalars))


def _put(form: Form, scalars: Iterator[Scalar]) -> Any:
    if form is None:
        return next(scalars)
    if isinstance(form, Other):
        return form.thing
    if not isinstance(form, Array):
        return container(form, [_put(child, scalars) for child in form.children])
    items = list(islice(scalars, math.prod(form.shape)))
    if form.labels:  # pandas knows a missing number only if it is a plain NaN
        items = [math.nan if isinstance(x, Value) and math.isnan(x.peek()) else x for x in items]
    array = array_of(items).reshape(form.shape)
    return form.labels.kind(array, **form.labels.options) if form.labels else array


def container(form: Group, items: list[Any]) -> Any:
    """The list, tuple or dict of that form, holding `items`."""
    if form.kind is dict:
        return dict(zip(form.keys, items))
    return getattr(form.kind, "_make", form.kind)(items)


array_of = arrays.array


def size(form: Form) -> int:
    """How many scalars a form holds."""
    if form is None:
        return 1
    if isinstance(form, Other):
        return 0
    return math.prod(form.shape) if isinstance(form, Array) else sum(map(size, form.children))


def has_labels(form: Form) -> bool:
    if isinstance(form, Group):
        return any(map(has_labels, form.children))
    return isinstance(form, Array) and form.labels is not None


def others(form: Form) -> Iterator[Any]:
    """What a form holds that is not a number."""
    if isinstance(form, Other):
        yield form.thing
    elif form is not None and not isinstance(form, Array):
        for child in form.children:
            yield from others(child)


def values_in(tree: Any) -> Iterator[Value]:
    """The Values in a tree that may hold anything."""
    if isinstance(tree, Value):
        yield tree
    elif isinstance(tree, (list, tuple, dict)):
        for item in tree.values() if isinstance(tree, dict) else tree:
            if type(item) is not float:
                yield from values_in(item)
    elif getattr(tree, "dtype", None) == "O" or _labels_of(tree):
        import numpy

        if (array := numpy.asarray(tree)).dtype == object:
            yield from (item for item in array.flat if isinstance(item, Value))


def holds_values(tree: Any) -> bool:
    return next(values_in(tree), None) is not None


def without_values(tree: Any) -> Any:
    """`tree` with each Value as its number. What holds no Value stays as it is."""
    if not holds_values(tree):
        return tree
    if isinstance(tree, dict):
        return {key: without_values(item) for key, item in tree.items()}
    if isinstance(tree, (list, tuple)):
        return getattr(tree, "_make", type(tree))(map(without_values, tree))
    scalars, form = flatten(tree)
    return unflatten(form, [x.peek() if isinstance(x, Value) else x for x in scalars])
