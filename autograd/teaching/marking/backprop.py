"""`check_backprop`: mark the gradients from a student's own backward pass."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ...transforms import trees
from ..notation.names import shown
from . import reference
from .bugs import Bug, Network
from .catalogue import Mistake
from .comparing import Comparison, Fault
from .reference import Array, Key, Loss, Truth
from .report import Table, Verdict, listed, tally

TOLERANCE, FLOAT32_TOLERANCE = 1e-6, 1e-4  # relative to an array's largest entry


@dataclass(frozen=True)
class ArrayRow:
    key: Key
    shape: tuple[int, ...]
    verdict: Verdict
    mistake: Mistake | None = None
    note: str = ""
    follows_from: tuple[Key, ...] = ()  # wrong arrays nearer the loss that account for this one


@dataclass(frozen=True, repr=False)
class BackpropReport(Table):
    """One row for each array."""

    rows: list[ArrayRow]
    slips: list[ArrayRow]  # the wrong ones that follow from no other, nearest the loss first
    method: Literal["backpropagation", "finite differences"]
    reason: str  # why finite differences were used
    headings = "array", "shape", "verdict", "mistake", "note"

    @property
    def ok(self) -> bool:
        return all(row.verdict == "right" for row in self.rows)

    def __bool__(self) -> bool:
        return self.ok

    def cells(self) -> list[Sequence[str]]:
        return [
            (shown(str(row.key)), str(row.shape), row.verdict, row.mistake or "", row.note)
            for row in self.rows
        ]

    def summary(self) -> list[str]:
        lines = [tally([row.verdict for row in self.rows])]
        if self.slips:
            first = self.slips[0].key
            line = f"Start with {listed([first])}: no wrong array is nearer the loss."
            if carried := [row.key for row in self.rows if first in row.follows_from]:
                line += f" Mending it may mend {listed(carried)}."
            lines.append(line)
        if self.reason:
            lines.append(f"Checked by finite differences, since {self.reason}.")
        return lines


def check_backprop(f: Callable[[Any], Any], params: Any, grads: Any) -> BackpropReport:
    """Mark `grads`, the gradients of the loss `f(params)` that your own backward pass gave.

    `params` and `grads` are matching dicts or lists of arrays, and `f` is NumPy code as you wrote
    it. Each wrong array's `.mistake` and `.note` say how it is wrong. Nothing given is changed.
    """
    given = dict(_walk(params))
    arrays = {key: _numbers(array, "params", key) for key, array in given.items()}
    if not any(array.size for array in arrays.values()):
        raise ValueError("params holds no numbers")
    claims = {key: g for key, g in zip(arrays, _matching(params, grads)) if g is not None}
    if not claims:
        raise ValueError(f"grads must match params, but it has none of {listed(list(arrays))}")
    numbers = {key: _numbers(claim, "grads", key) for key, claim in claims.items()}

    def loss(by_key: Mapping[Key, Any]) -> Any:
        return f(_rebuilt(params, iter(by_key.values())))

    is_coarse = any(
        getattr(array, "dtype", None) in (np.float32, np.float16)
        for array in (*given.values(), *claims.values())
    )
    with np.errstate(all="ignore"):
        return Examiner(loss, arrays, FLOAT32_TOLERANCE if is_coarse else TOLERANCE).mark(numbers)


class Examiner:
    def __init__(self, loss: Loss, arrays: dict[Key, Array], tolerance: float) -> None:
        self.arrays, self.tolerance = arrays, tolerance
        here = reference.plain_loss(loss, arrays)
        if not math.isfinite(here):
            raise ValueError(f"f(params) is {here}, so it has no gradient to check")
        if reference.plain_loss(loss, arrays) != here:
            raise ValueError(
                "f gave two losses for the same params. Fix its random numbers, such as a dropout "
                "mask or a batch, to those that the gradients were worked out with."
            )
        self.network, self.reason = _try_on_values(loss, arrays, here)
        if self.network:
            self.truths = {key: Truth.whole(g) for key, g in self.network.gradients.items()}
        else:
            self.truths = {key: reference.by_differences(loss, arrays, key) for key in arrays}
        self.largest = max(np.abs(truth.values).max(initial=0) for truth in self.truths.values())
        self._bugs: list[Bug] = []

    def mark(self, claims: Mapping[Key, Array]) -> BackpropReport:
        if not (self.network or self.largest) and any(claim.any() for claim in claims.values()):
            raise ValueError("f(params) does not change with params: does f use its argument?")
        rows: dict[Key, ArrayRow] = {}
        slips: dict[Key, Fault] = {}
        layers = self._layers()
        for key in sorted(self.arrays, key=layers.__getitem__):
            shape = self.arrays[key].shape
            if key not in claims:
                rows[key] = ArrayRow(key, shape, "blank", note="No gradient was given.")
                continue
            if (fault := self._fault(key, claims[key])) is None:
                rows[key] = ArrayRow(key, shape, "right")
                continue
            nearer = [k for k, slip in slips.items() if layers[k] < layers[key] and slip.can_spread]
            # A fault of its own is not put down to another.
            is_vague = fault.mistake is None and fault.can_spread
            causes = tuple(k for k in nearer if is_vague or slips[k].words == fault.words)
            note = f"{fault.words[0].upper()}{fault.words[1:]}."
            if causes:
                note += f" It {'may follow' if is_vague else 'follows'} from {listed(causes)}."
            else:
                slips[key] = fault
            rows[key] = ArrayRow(key, shape, "wrong", fault.mistake, note, causes)
        return BackpropReport(
            [rows[key] for key in self.arrays],
            [rows[key] for key in slips],
            "backpropagation" if self.network else "finite differences",
            self.reason,
        )

    def _fault(self, key: Key, claimed: Array) -> Fault | None:
        truth, network = self.truths[key], self.network
        floor = self.tolerance**2 * self.largest * 100
        if claimed.size == 1 == self.arrays[key].size:  # a lone number has no shape to get wrong
            claimed = claimed.reshape(truth.shape)
        compared = Comparison(key, claimed, truth, self.tolerance, floor)
        if claimed.shape != truth.shape:
            return compared.misshapen()
        if compared.is_right(claimed) or any(map(compared.matches, self._conventions)):
            return None
        fault = compared.plain_fault()
        if network is None:
            return fault or compared.one_sample() or Fault(None, compared.worst_entry())
        # With one sample and one output, leaving out a slope only scales the gradient.
        if fault and not fault.is_odd_multiple:
            return fault
        terms = None if fault else network.terms(key)
        if terms is not None and (partial := compared.partial_sum(terms)):
            return partial
        bugs = self._all_bugs()
        found = next(compared.faults_from(filter(compared.matches, bugs) if fault else bugs), fault)
        found = found or compared.stepped_too_soon(self._drifts) or compared.one_sample()
        return found or Fault(None, compared.worst_entry())

    def _all_bugs(self) -> Iterator[Bug]:
        """Each costs a backward pass, so it is made when first wanted, and then kept."""
        yield from self._bugs
        for bug in self._untried:
            self._bugs.append(bug)
            yield bug

    @cached_property
    def _untried(self) -> Iterator[Bug]:
        return self.network.bugs() if self.network else iter(())

    @cached_property
    def _conventions(self) -> list[Bug]:
        return list(self.network.conventions()) if self.network else []

    @cached_property
    def _drifts(self) -> list[Bug]:
        return list(self.network.drifts()) if self.network else []

    def _layers(self) -> dict[Key, int]:
        """How far each array is from the loss. With no graph, W2 is taken to come after W1."""
        if self.network:
            return {key: self.network.layer_of(key) for key in self.arrays}
        counts = {key: re.findall(r"\d+", key) for key in self.arrays if isinstance(key, str)}
        if len(counts) == len(self.arrays) and all(counts.values()):
            return {key: -int(found[0]) for key, found in counts.items()}
        layers, layer = {}, 0
        for key, array in self.arrays.items():
            layer -= sum(length > 1 for length in array.shape) > 1 or array.shape[1:] == (1,)
            layers[key] = layer
        return layers


def _try_on_values(loss: Loss, arrays: dict[Key, Array], here: float) -> tuple[Network | None, str]:
    """The loss's graph, or else the reason that there is none."""
    try:
        if reference.is_too_large(loss, arrays):
            return None, "f is too large to run on Values quickly; a smaller batch would say more"
        result, leaves = reference.record(loss, arrays)
        network = Network(result, leaves, arrays)
    except Exception as error:  # f ran on plain arrays, so it is the Values that it cannot take
        cause = textwrap.shorten(repr(str(error))[1:-1], 100, placeholder="…")
        return None, f"f cannot run on Values ({type(error).__name__}: {cause})"
    if not math.isclose(result.peek(), here, rel_tol=1e-6, abs_tol=1e-12):
        return None, "f gives another loss on Values"
    if not all(np.isfinite(gradient).all() for gradient in network.gradients.values()):
        return None, "the chain rule meets an infinite slope in f"
    return network, ""


def _is_array(thing: Any, is_top: bool = False) -> bool:
    """A list of plain numbers is an array inside a dict or a list, however deep its brackets."""
    if isinstance(thing, (list, tuple)):
        is_plain = all(_is_array(x) and not getattr(x, "ndim", 0) for x in thing)
        return is_plain and bool(thing) and not is_top
    return not isinstance(thing, Mapping)


def _walk(tree: Any, path: tuple[Key, ...] = ()) -> Iterator[tuple[Key, Any]]:
    if _is_array(tree, is_top=not path):
        yield path[0] if len(path) == 1 else path or "params", tree
    else:
        for key, item in tree.items() if isinstance(tree, Mapping) else enumerate(tree):
            yield from _walk(item, (*path, key))


def _rebuilt(tree: Any, arrays: Iterator[Any], is_top: bool = True) -> Any:
    """The form of `tree`, around other arrays."""
    if _is_array(tree, is_top):
        array = next(arrays)
        return array if trees.is_array(tree) and array.ndim else array.tolist()
    if isinstance(tree, Mapping):
        return {key: _rebuilt(item, arrays, False) for key, item in tree.items()}
    items = [_rebuilt(item, arrays, False) for item in tree]
    return getattr(tree, "_make", type(tree))(items)


def _matching(params: Any, grads: Any, is_top: bool = True) -> Iterator[Any]:
    """The gradient for each array, or None. That for "W1" may be under "dW1", beside others."""
    if _is_array(params, is_top):
        yield grads
    elif grads is None:
        yield from (None for _ in _walk(params))
    elif isinstance(params, Mapping) and isinstance(grads, Mapping):
        for key, item in params.items():
            yield from _matching(item, grads.get(key, grads.get(f"d{key}")), False)
    elif isinstance(params, Mapping) or isinstance(grads, Mapping):
        raise ValueError("grads must match params, but only one of them is a dict")
    elif not hasattr(grads, "__len__") or len(grads) != len(params):
        raise ValueError(f"grads must match params, which has a list of {len(params)} arrays")
    else:
        for item, gradient in zip(params, grads):
            yield from _matching(item, gradient, False)


def _numbers(array: Any, owner: str, key: Key) -> Array:
    try:
        numbers = np.asarray(array)
    except ValueError:  # rows of unequal length
        numbers = np.array(None)
    if numbers.dtype.kind not in "iuf":
        raise TypeError(f"{listed([key])} in {owner} must be an array of real numbers")
    return numbers.astype(float)
