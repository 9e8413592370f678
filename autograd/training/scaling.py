"""Raw tables: train an `MLP` on standardised data, and fold the scaling into its weights.

A layer that computes w·(x − mean)/deviation + b is itself a plain layer of the raw x, with other
weights. Likewise for targets, in the last layer. So a model has two equal forms: the standard one,
in which Adam's steps are of the right size, and the raw one, which is all that a user ever sees.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import nn
from ..engine import Value
from ..models.building import activation_name
from ..models.tables import Array
from ..transforms.derivatives import argument, as_node
from ..transforms.differentiate import call_on_values
from ..transforms.nodes import ancestors
from ..value.attributes import numbers_of, set_at_once
from .data import Data
from .objective import Objective, Units

LARGE = 10.0  # a column whose root mean square is above this is off scale,
_NARROW = 0.03  # and so is one whose deviation is below this much of its mean, or of 1
_ROWS_TO_TRY = 16


class Spread(NamedTuple):
    """For each column. A constant one has its own size, or at least 1, for a deviation."""

    mean: Array
    deviation: Array


def is_off_scale(table: Array) -> bool:
    """Whether some column is too large or too narrow to train on as it is."""
    table = table.reshape(len(table), -1)[:: len(table) // 4096 + 1].astype(float, copy=False)
    with np.errstate(over="ignore"):
        square = np.einsum("ij,ij->j", table, table) / len(table)
    if square.max() > LARGE**2:
        return True
    mean = table.mean(axis=0)
    narrow = table[:, square - mean**2 < (_NARROW * np.maximum(1, abs(mean))) ** 2]
    # A column that mostly holds one number, such as a rare flag, is narrow at any scale.
    ordered, quarter = np.sort(narrow, axis=0), len(table) // 4
    return bool((ordered[quarter] < ordered[-1 - quarter]).any())


def _spread(table: Array, weights: Array | None) -> Spread:
    size = abs(table).max(axis=0)
    size[size == 0] = 1.0
    shrunk = table / size  # so that no square overflows or underflows
    mean = np.average(shrunk, axis=0, weights=weights)
    deviation = np.sqrt(np.average((shrunk - mean) ** 2, axis=0, weights=weights))
    return Spread(mean * size, np.where(deviation > 1e-12, deviation * size, np.maximum(size, 1)))


class _Weights(NamedTuple):
    """A layer's numbers. One with no biases has zeros."""

    matrix: Array  # a row for each neuron
    biases: Array


class _Inputs:
    """The scaling of the first layer's inputs."""

    def __init__(self, samples: Array, weights: Array | None, has_biases: bool) -> None:
        mean, self.scale = _spread(samples, weights)
        self.shift = mean if has_biases else np.zeros_like(mean)
        # With no biases nothing can be subtracted, and the mean would dwarf all else. So squeeze
        # the samples along its direction, until it is shorter than 1.
        left = (mean - self.shift) / self.scale
        length = float(np.linalg.norm(left))
        self.direction, self.squeeze = left / (length or 1.0), 1 / math.hypot(1, length)

    def _stretched(self, rows: Array, factor: float) -> Array:
        if factor == 1:
            return rows
        return np.asarray(rows + (factor - 1) * np.outer(rows @ self.direction, self.direction))

    def of(self, samples: Array) -> Array:
        rows = (samples.reshape(len(samples), -1) - self.shift) / self.scale
        return self._stretched(rows, self.squeeze)

    def raw(self, layer: _Weights) -> _Weights:
        matrix = self._stretched(layer.matrix, self.squeeze) / self.scale
        return _Weights(matrix, layer.biases - matrix @ self.shift)

    def standard(self, layer: _Weights) -> _Weights:
        matrix = self._stretched(layer.matrix * self.scale, 1 / self.squeeze)
        return _Weights(matrix, layer.biases + layer.matrix @ self.shift)


class _Outputs:
    """The scaling of the last layer's outputs."""

    def __init__(self, targets: Array, weights: Array | None, can_shift: bool) -> None:
        mean, deviation = _spread(targets, weights)
        self.shift = mean if can_shift else np.zeros_like(mean)
        self.scale = deviation if can_shift else np.hypot(mean, deviation)

    def raw(self, layer: _Weights) -> _Weights:
        return _Weights(layer.matrix * self.scale[:, None], layer.biases * self.scale + self.shift)

    def standard(self, layer: _Weights) -> _Weights:
        biases = (layer.biases - self.shift) / self.scale
        return _Weights(layer.matrix / self.scale[:, None], biases)


class Scaling:
    """The two forms of a model. For data near unit scale, or any other model, they are the same."""

    def __init__(self, model: Any, loss: Callable[[Any, Any], Any]) -> None:
        self.model, self.loss = model, loss
        self.inputs: _Inputs | None = None
        self.outputs: _Outputs | None = None
        self.units: Units | None = None
        self.layers: list[nn.Layer] = []  # those whose two forms differ
        self.leaves: list[Value] = []
        self.is_standard = False
        self._last_raw: list[float] = []
        self._last_standard: list[float] = []

    def begin(self, data: Data) -> None:
        """Choose the scaling that `data` needs, and put the model into its standard form."""
        wants_inputs, wants_outputs = is_off_scale(data.samples), is_off_scale(data.targets)
        if not ((wants_inputs or wants_outputs) and _can_fold(self.model, self.loss, data)):
            return
        samples, targets, *_ = (part.astype(float) for part in data.columns())
        first, last = self.model.layers[0], self.model.layers[-1]
        if wants_inputs and _is_trainable(first):
            self.inputs = _Inputs(samples, data.weights, _has_biases(first))
        # A positive factor passes through a rectifier. A squashing output allows nothing.
        output = activation_name(last.neurons[0].activation)
        if (
            wants_outputs
            and _is_trainable(last)
            and output in ("identity", "relu", "leaky_relu")
            and len(last.neurons) == targets.shape[1]
        ):
            outputs = _Outputs(targets, data.weights, output == "identity" and _has_biases(last))
            if unit := _loss_of_a_miss(self.loss, data.targets, outputs.scale):
                self.outputs = outputs
                shifts, scales = tuple(outputs.shift.tolist()), tuple(outputs.scale.tolist())
                self.units = Units(shifts, scales, unit)
        self.layers = list(dict.fromkeys([first] * bool(self.inputs) + [last] * bool(self.outputs)))
        self.leaves = [leaf for layer in self.layers for leaf in _leaves(layer)]
        if self.leaves and self._is_untrained(data):
            self.is_standard = True  # its random weights were drawn for standard data
        self.make_standard()

    def of(self, data: Data) -> Data:
        """The data as the standard form takes it. Targets stay raw, for the reported loss."""
        return data._replace(samples=self.inputs.of(data.samples)) if self.inputs else data

    def make_raw(self) -> None:
        if self.leaves and self.is_standard:
            self._last_standard = list(numbers_of(self.leaves))
            self._last_raw = self._converted(to_raw=True)
            set_at_once(self.leaves, self._last_raw, self, is_standard=False)

    def make_standard(self) -> None:
        if self.leaves and not self.is_standard:
            untouched = list(numbers_of(self.leaves)) == self._last_raw  # then add no rounding
            numbers = self._last_standard if untouched else self._converted(to_raw=False)
            set_at_once(self.leaves, numbers, self, is_standard=True)

    def _converted(self, to_raw: bool) -> list[float]:
        numbers: list[float] = []
        for layer in self.layers:
            weights = self._convert(layer, to_raw)
            numbers += weights.matrix.ravel().tolist()
            numbers += weights.biases.tolist() if _has_biases(layer) else []
        return numbers

    def _convert(self, layer: nn.Layer, to_raw: bool) -> _Weights:
        weights = _weights_of(layer)
        layers = self.model.layers
        for side, home in (self.inputs, layers[0]), (self.outputs, layers[-1]):
            if side and layer is home:
                weights = side.raw(weights) if to_raw else side.standard(weights)
        return weights

    def _is_untrained(self, data: Data) -> bool:
        """Judged by the weights alone, so that a model loaded from a file carries on too."""
        if any(_weights_of(layer).biases.any() for layer in self.model.layers):
            return False
        if not any(map(_has_biases, self.model.layers)):
            as_they_are = sum(_oddness(_weights_of(layer)) for layer in self.layers)
            if sum(_oddness(self._convert(x, to_raw=False)) for x in self.layers) < as_they_are:
                return False
        # Weights given by hand may have no biases, and yet fit the raw data well.
        rows = slice(None, None, len(data.samples) // _ROWS_TO_TRY + 1)
        few = Data(data.samples[rows], data.targets[rows], None)
        as_raw = _total_loss(Objective(self.model, self.loss, None), few)
        as_standard = _total_loss(Objective(self.model, self.loss, self.units), self.of(few))
        return not 0 <= as_raw < 0.1 * as_standard


def is_plain_mlp(model: Any) -> bool:
    """Whether it is known to compute just what its layers' weights say."""
    return (
        isinstance(model, nn.MLP)
        and type(model).__call__ is nn.MLP.__call__
        and all(type(layer) is nn.Layer for layer in model.layers)
        and all(type(neuron) is nn.Neuron for layer in model.layers for neuron in layer.neurons)
    )


def _can_fold(model: Any, loss: Callable[[Any, Any], Any], data: Data) -> bool:
    if not is_plain_mlp(model) or data.samples.ndim > 2 or data.targets.ndim > 2:
        return False
    leaves = [leaf for layer in model.layers for leaf in _leaves(layer)]
    if len(set(leaves)) < len(leaves) or not all(map(_is_even, model.layers)):
        return False
    if len(model.layers[0].neurons[0].w) != data.samples[0].size:
        return False  # the first step will say so
    # A loss that reads the weights, such as a penalty, would mean another thing in standard form.
    outputs = [argument(0.5) for _ in model.layers[-1].neurons]
    result = _try(loss, outputs if outputs[1:] else outputs[0], data.targets[0].tolist())
    return result is not None and set(leaves).isdisjoint(ancestors([result]))


def _loss_of_a_miss(loss: Callable[[Any, Any], Any], targets: Array, scale: Array) -> float:
    """How much the loss rises if the output misses by `scale`.

    It is 0 unless the loss is lowest where the output equals the target. Otherwise the output is
    in other units, as a logit or the logarithm of a count is.
    """
    rises = []
    for target in targets[:: len(targets) // 3 + 1]:
        found = []
        for miss in (0, -0.001, 0.001, 1):
            outputs = [argument(x) for x in (target + miss * scale).tolist()]
            result = _try(loss, outputs if outputs[1:] else outputs[0], target.tolist())
            found.append(math.nan if result is None else result.peek())
        exact, *missed = found
        if not all(exact < other < math.inf for other in missed):
            return 0.0
        rises.append(missed[-1] - exact)
    return max(rises)


def _try(loss: Callable[[Any, Any], Any], output: Any, target: Any) -> Value | None:
    try:
        return as_node(call_on_values(loss, (output, target), {}))
    except (ArithmeticError, LookupError, TypeError, ValueError):  # the output was made up
        return None


def _total_loss(objective: Objective, data: Data) -> float:
    pairs = zip(data.samples.tolist(), data.targets.tolist())
    return sum(call_on_values(objective, (*p, None, None), {}).reported.peek() for p in pairs)


def _oddness(layer: _Weights) -> float:
    """How far, in ratio, each input's weights are from the size that a new layer's have."""
    sizes = abs(layer.matrix).max(axis=0) * math.sqrt(layer.matrix.shape[1])
    return float(np.sum(np.log(sizes[sizes > 0]) ** 2))


def _has_biases(layer: nn.Layer) -> bool:
    return layer.neurons[0].b is not None


def _is_even(layer: nn.Layer) -> bool:
    return len({(len(n.w), n.b is None, id(n.activation)) for n in layer.neurons}) == 1


def _is_trainable(layer: nn.Layer) -> bool:
    return all(leaf.op is None and leaf.requires_grad for leaf in _leaves(layer))


def _leaves(layer: nn.Layer) -> list[Value]:
    biases = [neuron.b for neuron in layer.neurons if neuron.b is not None]
    return [w for neuron in layer.neurons for w in neuron.w] + biases


def _weights_of(layer: nn.Layer) -> _Weights:
    matrix = np.array([list(numbers_of(neuron.w)) for neuron in layer.neurons])
    return _Weights(matrix, np.array([0.0 if n.b is None else n.b.peek() for n in layer.neurons]))
