"""The textbook's examples, ready to explore."""

from __future__ import annotations

import hashlib
import itertools
import math
import operator
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from . import losses, nn
from .engine import Value, topological_sort
from .functions.vectors import as_list
from .models.building import widths
from .models.notations import Namer
from .numerics.floats import as_float
from .value.errors import as_number

GATE_INPUTS = ((0, 0), (0, 1), (1, 0), (1, 1))
AND, OR, XOR = (0, 0, 0, 1), (0, 1, 1, 1), (0, 1, 1, 0)

_WEIGHTS = (((0.1, 0.3), (0.2, 0.1)), ((0.4, 0.1), (0.5, 0.3)))
_TENTHS = tuple(i / 10 for i in range(1, 10))


class WorkedExample(NamedTuple):
    model: nn.MLP
    loss: Value  # not yet differentiated
    nodes: dict[str, Value]  # by label: x1, w0_10, z10, a10, t1, L, …
    sample: tuple[float, ...] = (0.2, 0.5)
    target: tuple[float, ...] = (0.2, 0.7)
    lr: float = 0.3


def worked_example(
    weights: Any = _WEIGHTS,
    sample: Any = (0.2, 0.5),
    target: Any = (0.2, 0.7),
    lr: float = 0.3,
    *,
    biases: Any = None,
    notation: str | Namer = "moon",
) -> WorkedExample:
    """A network of sigmoids on one sample, with the loss L = ½ Σ (t − y)².

    The defaults are Evan Moon's (2018): two inputs, two hidden and two output units, no biases.
    `weights` has a matrix for each layer, with a row for each unit; `biases` a list for each layer.
    `notation` names the nodes, as in `MLP.relabel`.
    """
    sample, target = _finite(sample, "sample"), _finite(target, "target")
    if not 0 < (lr := as_number(lr, "lr")) < math.inf:
        raise ValueError(f"lr must be positive and finite, not {lr}")
    model = nn.MLP.from_weights(weights, biases, activation="sigmoid", output="sigmoid")
    model.relabel(notation)
    targets = [Value(t, f"t{i}", requires_grad=False) for i, t in enumerate(target, 1)]
    if model.input_labels:  # to match x₁ and x₂
        targets = [t.named(t.label, typeset=f"t_{i}") for i, t in enumerate(targets, 1)]
    if len(targets) != (outputs := len(model.layers[-1].neurons)):
        raise ValueError(f"target needs a number for each of {outputs} outputs, not {len(targets)}")
    loss = losses.half_squared_error(model(sample), targets).named("L")
    nodes = {node.label: node for node in topological_sort(loss) if node.label}
    return WorkedExample(model, loss, nodes, sample, target, lr)


def exercise(
    seed: int | str,
    sizes: Sequence[int] = (2, 2, 2),
    *,
    bias: bool = False,
    notation: str | Namer = "moon",
) -> WorkedExample:
    """A worked example with one-decimal numbers of its own for each seed, such as a student's name.

    `sizes` counts the inputs, and then each layer's units. A seed gives the same numbers on every
    machine and version of Python.
    """
    sizes = as_list(sizes, "exercise's sizes")
    if len(sizes) < 2:
        raise ValueError(f"sizes counts the inputs and then each layer, as (2, 2, 1), not {sizes}")
    sizes, dice = widths(sizes[0], sizes[1:]), _dice(seed)
    # No two numbers are alike while the deck lasts, so that taking the wrong one shows.
    deck = _deal(_TENTHS, dice)
    signed = (x if next(dice) % 3 else -x for x in _deal(_TENTHS, dice))
    sample = [next(deck) for _ in range(sizes[0])]
    weights = [[[next(signed) for _ in range(m)] for _ in range(n)] for m, n in pairwise(sizes)]
    biases = [[next(signed) for _ in range(n)] for n in sizes[1:]] if bias else None
    outputs = nn.MLP.from_weights(weights, biases, "sigmoid", "sigmoid")(sample)
    # A target near its output would leave gradients too small to work by hand.
    target = [
        next(t for t in deck if abs(t - y.data) > 0.25)
        for y in (outputs if sizes[-1] > 1 else [outputs])
    ]
    return worked_example(weights, sample, target, next(deck), biases=biases, notation=notation)


def _finite(numbers: Any, name: str) -> tuple[float, ...]:
    items = [numbers] if as_float(numbers) is not None else as_list(numbers, name)
    floats = tuple(as_number(item, name) for item in items)
    if not all(map(math.isfinite, floats)):
        raise ValueError(f"{name} must be finite, not {floats}")
    return floats


def _dice(seed: int | str) -> Iterator[int]:
    """Endless random integers. Python does not promise that `random.shuffle` stays the same."""
    if not (isinstance(seed, str) or hasattr(seed, "__index__")):
        raise TypeError(f"seed is a whole number or a name, not {type(seed).__name__}")
    name = unicodedata.normalize("NFC", seed) if isinstance(seed, str) else operator.index(seed)
    for throw in itertools.count():
        yield int(hashlib.sha256(f"{name}/{throw}".encode()).hexdigest(), 16)


def _deal(cards: Sequence[float], dice: Iterator[int]) -> Iterator[float]:
    """The cards in random order, and then again."""
    while True:
        yield from sorted(cards, key=lambda _: next(dice))
