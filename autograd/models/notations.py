"""The names of a network's weights and units, in one book's notation or another's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Protocol

from ..engine import Value
from ..value.typeset import Label, Typeset, as_label, with_typeset

# Takes a kind (x, w, b, z or a), a layer, a unit, and for a weight the unit that it comes from.
Namer = Callable[[str, int, int, int | None], str | tuple[str, str]]


class NamedNeuron(Protocol):
    """What naming needs of a neuron."""

    w: list[Value]
    b: Value | None
    labels: tuple[str, str]


def relabel(layers: Sequence[Sequence[NamedNeuron]], notation: str | Namer) -> tuple[str, ...]:
    """Name each neuron's weights, sum and output. Gives the inputs' names, if it has any."""
    widths = [len(layers[0][0].w), *map(len, layers)]
    name = _namer(notation, widths)
    # Every name is made before any is set, so that an error changes nothing.
    inputs = tuple(name("x", 0, i, None) for i in range(1, widths[0] + 1))
    units, leaves = [], []
    for layer, neurons in enumerate(layers, start=1):
        for j, neuron in enumerate(neurons, start=1):
            units.append((neuron, (name("z", layer, j, None), name("a", layer, j, None))))
            leaves += [(w, name("w", layer, j, i)) for i, w in enumerate(neuron.w, start=1)]
            if neuron.b is not None:
                leaves.append((neuron.b, name("b", layer, j, None)))
    for leaf, label in leaves:
        leaf.label = label
    for neuron, pair in units:
        neuron.labels = pair
    return () if notation == "moon" else inputs


def _namer(notation: str | Namer, widths: list[int]) -> Callable[..., str]:
    def checked(*place: object) -> str:
        given = notation(*place)  # type: ignore[operator, arg-type]
        if isinstance(given, (tuple, list)) and len(given) == 2:
            label, typeset = given
            return with_typeset(as_label(label), typeset)
        if not (isinstance(given, str) and given):
            raise TypeError(
                f"a notation gives a label or (label, typeset), but for {place} it gave {given!r}"
            )
        return as_label(given)

    if callable(notation):
        return checked
    if not (isinstance(notation, str) and notation.lower() in NOTATIONS):
        raise ValueError(
            f"unknown notation {notation!r}: give a function or one of {', '.join(NOTATIONS)}"
        )
    return NOTATIONS[notation.lower()](widths)


def _subscripted(base: str, index: object, joint: str = "") -> Label:
    return with_typeset(
        f"{base}{joint}{index}".replace(",", "_"), Typeset(base, "", "", f"{index}")
    )


def _moon(widths: list[int]) -> Callable[..., str]:
    """The worked example's: z10 is layer 1's unit 0, and w0_20 its weight from input 2.

    In a network with ten or more of anything, the numbers are set apart: z1_12, w0_3_12.
    """
    gap = "" if max(len(widths) - 1, *widths) < 10 else "_"

    def name(kind: str, layer: int, unit: int, source: int | None) -> str:
        if kind == "w":
            return f"w{layer - 1}_{source}{gap}{unit - 1}"
        return f"x{unit}" if kind == "x" else f"{kind}{layer}{gap}{unit - 1}"

    return name


def _by_layer(widths: list[int], first: int, superscript: str) -> Callable[..., str]:
    """The layer above, and below it the unit and then a weight's source."""
    gap = "" if max(widths) < 10 else ","

    def name(kind: str, layer: int, unit: int, source: int | None) -> str:
        if kind == "x":
            return _subscripted("x", unit)
        number, index = layer - 1 + first, f"{unit}{gap}{source}" if source else str(unit)
        label = f"{kind}{number}_{index.replace(',', '_')}"
        return with_typeset(label, Typeset(kind, "", superscript.format(number), index))

    return name


def _mazur(widths: list[int]) -> Callable[..., str]:
    """Weights are counted through the network, unit by unit; so are the hidden units."""
    weights_before = [0, *accumulate(m * n for m, n in pairwise(widths))]
    hidden_before = [0, *accumulate(widths[1:])]

    def name(kind: str, layer: int, unit: int, source: int) -> str:
        if kind == "x":
            return _subscripted("i", unit)
        if kind == "w":
            count = weights_before[layer - 1] + (unit - 1) * widths[layer - 1] + source
            return _subscripted("w", count)
        base = {"z": "net", "a": "out", "b": "b"}[kind]
        index = f"o{unit}" if layer == len(widths) - 1 else f"h{hidden_before[layer - 1] + unit}"
        return _subscripted(base, index, "_")

    return name


def _mitchell(widths: list[int]) -> Callable[..., str]:
    """Units are counted through the network, inputs first. w₅₃ goes to 5 from 3; w₅₀ is a bias."""
    before, gap = [0, *accumulate(widths)], "" if sum(widths) < 10 else ","

    def name(kind: str, layer: int, unit: int, source: int | None) -> str:
        base, index = {"z": "net", "a": "o", "b": "w"}.get(kind, kind), str(before[layer] + unit)
        if base == "w":
            index += f"{gap}{before[layer - 1] + source if source else 0}"
        label = _subscripted(base, index)
        label.delta_is_negated = kind == "z"
        return label

    return name


NOTATIONS: dict[str, Callable[[list[int]], Callable[..., str]]] = {
    "moon": _moon,
    "nielsen": lambda widths: _by_layer(widths, 2, "{}"),  # he counts the inputs as layer 1
    "ng": lambda widths: _by_layer(widths, 1, "[{}]"),
    "mazur": _mazur,
    "mitchell": _mitchell,
}
