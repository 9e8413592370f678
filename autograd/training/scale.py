"""Decide the scale at which a model trains. It is decided once, and kept as `fitted_scale`."""

from __future__ import annotations

from typing import TypeGuard

import numpy as np

from .. import nn
from ..models.building import is_as_drawn
from ..models.module import UNDECIDED, Scale
from ..models.tables import Array
from ..numerics.operation import T
from .data import Data
from .objective import Objective
from .prediction import predict

Layers = list[list[nn.Neuron]]

LARGE = 10.0  # a column whose root mean square is above this is off scale,
_NARROW = 0.03  # and so is one whose deviation is below this much of its mean, or of 1
_FAINTEST_FLAG = 0.002  # under one grey level of 255
FEW = 20  # fewer rows than this say little about the scale that a trained model is used to


def layers_of(model: object) -> Layers:
    """Its neurons, if it is known to compute just what their weights say. Otherwise none."""
    if _acts_as(model, nn.Neuron):
        return [[model]]
    found = []
    for layer in model.layers if _acts_as(model, nn.MLP) else [model]:
        if not (_acts_as(layer, nn.Layer) and all(_acts_as(n, nn.Neuron) for n in layer.neurons)):
            return []
        found.append(layer.neurons)
    return found


def _acts_as(thing: object, kind: type[T]) -> TypeGuard[T]:
    return type(thing).__call__ is kind.__call__


def choose_scale(objective: Objective, layers: Layers, data: Data) -> tuple[Scale, bool]:
    """The scale for this run, and whether the model is new. Its `rows` are 0 if it is not to last.

    A new model's weights were drawn for standardised data, so they are read in that way. Every
    other model keeps its function, and the scale only sets the size of its steps.
    """
    kept, n = getattr(objective.model, "fitted_scale", None), len(data.samples)
    neurons = [neuron for layer in layers for neuron in layer]
    is_new = all(map(is_as_drawn, neurons))
    samples, targets, *_ = data.columns()
    if not is_new:
        if kept and _still_holds(kept, samples, targets):
            return kept, False
        if n < FEW:
            return _cautious_scale(objective, samples, targets), False
    of_inputs = _spread(samples, data.weights) if is_off_scale(samples) else None
    of_targets = _spread(targets, data.weights) if is_off_scale(targets, False) else None
    if not (is_new or kept) and (of_inputs or of_targets):
        is_new = _was_initialised_by_hand(objective, neurons, data)
    return {"rows": n, "inputs": of_inputs, "targets": of_targets}, is_new


def is_off_scale(table: Array, spare_flags: bool = True) -> bool:
    """Whether some column is too large or too narrow to train on as it is."""
    table = table.reshape(len(table), -1)
    low, high = table.min(axis=0).astype(float), table.max(axis=0)
    with np.errstate(over="ignore"):
        square = np.einsum("ij,ij->j", table, table, dtype=float) / len(table)
    if square.max() > LARGE**2:
        return True
    mean = table.mean(axis=0)
    size = np.maximum(1, abs(mean))
    is_narrow = (low < high) & (square - mean**2 < (_NARROW * size) ** 2)
    # An input that mostly holds one number, such as a rare flag or a pixel near an image's edge,
    # is narrow at any scale. It is spared if the other numbers stand out from that one.
    may_be_flag = is_narrow & spare_flags & (high - low > _FAINTEST_FLAG * size)
    ordered, quarter = np.sort(table[:, may_be_flag], axis=0), len(table) // 4
    return bool(is_narrow.sum() > np.sum(ordered[quarter] == ordered[-1 - quarter]))


def _spread(table: Array, weights: Array | None) -> list[list[float]]:
    """Each column's mean, and its deviation. A constant one has its own size, or at least 1."""
    size = abs(table).max(axis=0)
    shrunk = table / np.where(size, size, 1)  # so that no square overflows or underflows
    mean = np.average(shrunk, axis=0, weights=weights)
    deviation = np.sqrt(np.average((shrunk - mean) ** 2, axis=0, weights=weights))
    deviation = np.where(deviation > 1e-12, deviation * size, np.maximum(size, 1))
    return [(mean * size).tolist(), deviation.tolist()]


def _still_holds(scale: Scale, samples: Array, targets: Array) -> bool:
    """It does unless a table at least as long as the first is off scale even after scaling."""
    for table, spread in (samples, scale["inputs"]), (targets, scale["targets"]):
        if spread and len(spread[0]) != table.shape[1]:  # a layer has been replaced
            return False
        if len(table) >= max(scale["rows"], FEW):
            scaled = (table - spread[0]) / spread[1] if spread else table
            if is_off_scale(scaled, table is samples):
                return False
    return scale["rows"] > 0


def _cautious_scale(objective: Objective, samples: Array, targets: Array) -> Scale:
    """For a few rows and a model of unknown scale. It errs on the side of short steps.

    An input is measured by its whole size, and an output by how far it misses its targets.
    """
    scale = UNDECIDED.copy()
    size = abs(samples).max(axis=0)
    if size.max() > LARGE:
        scale["inputs"] = [samples.mean(axis=0).tolist(), np.maximum(size, 1).tolist()]
    outputs = predict(objective.model, samples, False).reshape(len(samples), -1)
    if outputs.shape == targets.shape:
        miss = (abs(outputs - targets) + 1e-9 * abs(targets)).max(axis=0)
        if not _NARROW < miss.min() <= miss.max() < LARGE:
            scale["targets"] = [[0.0] * len(miss), np.where(miss, miss, 1).tolist()]
    return scale


def _was_initialised_by_hand(objective: Objective, neurons: list[nn.Neuron], data: Data) -> bool:
    """Whether weights that were set in place are only another random start.

    They are if they have the size of one, and know nothing that could be lost: their loss is about
    as low with the targets in the wrong order as with them in the right one.
    """
    if not all(n.drawn_checksum and max(abs(w.peek()) for w in n.w) < LARGE for n in neurons):
        return False
    few = data.some(100)
    mismatched = Data(few.samples, np.random.default_rng(0).permutation(few.targets))
    return 0 < 0.9 * objective.mean(mismatched) <= objective.mean(few)
