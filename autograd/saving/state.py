"""What a model holds, as named arrays: `state_dict` and `load_state_dict`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..engine import Value
from ..models.module import UNDECIDED, Members, Module, members
from ..models.tables import Array
from ..nn import MLP, Layer, Neuron
from ..transforms import trees
from ..value.attributes import set_at_once


def _stored_members(item: object) -> Members:
    """What an item holds, under the names that PyTorch would give it."""
    if isinstance(item, MLP):  # in a `Sequential` an activation stands between each two layers
        rest = [(name, member) for name, member in vars(item).items() if name != "layers"]
        return [*((2 * i, layer) for i, layer in enumerate(item.layers)), *rest]
    if isinstance(item, (Layer, Neuron)):  # a `Linear` has a matrix of weights, and biases
        neurons = item.neurons if isinstance(item, Layer) else [item]
        if all(type(neuron) is Neuron or neuron is item for neuron in neurons):
            rest = [pair for pair in vars(item).items() if pair[0] not in ("neurons", "w", "b")]
            return [("weight", [n.w for n in neurons]), ("bias", [n.b for n in neurons]), *rest]
    return members(item)


class Part(NamedTuple):
    """One entry of a state dict."""

    name: str
    held: Any  # an object array of leaves, or plain numbers such as a scaler's means
    replace: Callable[[object], None] | None  # puts other plain numbers there; None for leaves


def state_dict(model: Module) -> dict[str, Array]:
    state = {}
    for part in _parts(model):
        if part.replace:
            state[part.name] = np.array(part.held, order="C")
        else:
            numbers = [leaf.data for leaf in part.held.flat]
            state[part.name] = np.array(numbers, np.float64).reshape(part.held.shape)
    return state


def load_state_dict(model: Module, state: Mapping[str, Any]) -> None:
    wanted = {part.name: part for part in _parts(model)}
    if not any(part.replace and name in state for name, part in wanted.items()):
        # A state may hold the weights alone. The model's plain numbers then stay as they are.
        wanted = {name: part for name, part in wanted.items() if not part.replace}
    if wanted.keys() != state.keys():
        missing = [name for name in wanted if name not in state]
        unexpected = [name for name in state if name not in wanted]
        raise ValueError(f"the state does not fit: missing {missing}, unexpected {unexpected}")
    numbers: dict[Value, float] = {}
    replacements = []
    for name, part in wanted.items():
        given = state[name]  # tolist reads a tensor of any precision, on any device
        array = trees.as_array(given.tolist() if hasattr(given, "tolist") else given)
        if array.shape != part.held.shape and array.size + part.held.size:
            raise ValueError(
                f"{name} has shape {array.shape}, but the model's is {part.held.shape}"
            )
        if part.replace:
            replacements.append(functools.partial(part.replace, _like(part.held, given)))
            continue
        for leaf, number in zip(part.held.flat, array.ravel().tolist()):
            if repr(numbers.setdefault(leaf, Value(number).data)) != repr(number):
                raise ValueError(f"{name} gives a second value to a weight that the model shares")
    for replace in replacements:
        replace()
    set_at_once(list(numbers), numbers.values())
    vars(model)["fitted_scale"] = UNDECIDED  # any scale that it had belonged to the old weights


def leaves_in_order(model: Module) -> list[Value]:
    """The model's leaves, as its state dict lists their numbers."""
    return [leaf for part in _parts(model) if not part.replace for leaf in part.held.flat]


def _parts(model: Module) -> list[Part]:
    parts = list(_walk(model, "", lambda new: None, set()))
    found = {leaf for part in parts if not part.replace for leaf in part.held.flat}
    if others := [p for p in model.parameters() if p not in found]:  # known only to parameters()
        parts.append(Part("parameters", np.array(others), None))
    return parts


def _walk(
    item: object, name: str, replace: Callable[[object], None], above: set[int]
) -> Iterator[Part]:
    if id(item) in above:  # a reference back to an owner
        return
    if (leaves := _as_leaves(item)) is not None:
        yield Part(name, leaves, None)
    elif _is_plain_numbers(item):
        yield Part(name, item, replace)
    else:
        put = _putter(item, replace)
        for key, child in _stored_members(item):
            path = f"{name}.{key}" if name else str(key)
            yield from _walk(child, path, functools.partial(put, key), above | {id(item)})


def _putter(owner: Any, replace_owner: Callable[[object], None]) -> Callable[..., None]:
    """A function that gives `owner` a new member. The old one may be shared, so it is left be."""

    def put(key: Any, new: object) -> None:
        nonlocal owner
        if isinstance(owner, tuple):
            items = [*owner[:key], new, *owner[key + 1 :]]
            owner = getattr(type(owner), "_make", type(owner))(items)
            replace_owner(owner)
        elif isinstance(owner, (Mapping, list)):
            owner[key] = new  # type: ignore[index]
        elif _is_object_array(owner):
            owner.flat[key] = new
        else:
            vars(owner)[key] = new

    return put


def _as_leaves(item: object) -> Array | None:
    """A leaf, or even lists of leaves, as an array."""
    if isinstance(item, (Value, list, tuple)) or _is_object_array(item):
        try:
            array = np.array(item)
        except ValueError:  # uneven
            return None
        if array.size and all(isinstance(x, Value) and not x.op for x in array.flat):
            return array
    return None


def _is_object_array(item: object) -> bool:
    return isinstance(item, np.ndarray) and item.dtype == object


def _is_plain_numbers(item: object) -> bool:
    """A NumPy array or scalar, or a pandas object, of real numbers."""
    is_array = isinstance(item, (np.ndarray, np.generic)) or hasattr(item, "iloc")
    return is_array and np.asarray(item).dtype.kind in "biuf"


def _like(old: Any, given: Any) -> Any:
    """A copy of `given` in the kind of object that `old` is."""
    is_ours = isinstance(given, (np.ndarray, np.generic)) or not hasattr(given, "tolist")
    array = np.array(given if is_ours else given.tolist()).reshape(old.shape)
    if hasattr(old, "iloc"):
        return type(old)(array, *old.axes)
    return array[()] if isinstance(old, np.generic) else array
