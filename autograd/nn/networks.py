"""Neurons, layers and multi-layer perceptrons, built from `Value`s."""

from __future__ import annotations

import math
import operator
import random
from collections.abc import Sequence
from typing import Any

from .. import operations as ops
from ..engine import Value, mark_as_parameters, record_vectors
from ..floats import as_float, count
from ..functions import as_list
from ..operations import Function, Scalar
from .module import Module

Activation = str | Function


def identity(x: Scalar) -> Scalar:
    return x


ACTIVATIONS: dict[str, Function] = {
    "identity": identity,
    "tanh": Value.tanh,
    "sigmoid": Value.sigmoid,
    "relu": Value.relu,
    "leaky_relu": Value.leaky_relu,
    "gelu": Value.gelu,
    "softplus": Value.softplus,
}
_RECTIFIERS = ("relu", "leaky_relu", "gelu", "softplus")
_DOT, _AFFINE = ops.OPERATIONS["dot"], ops.OPERATIONS["affine"]
MAX_WEIGHTS = 10_000_000


class Neuron(Module):
    """`activation(w·x + b)`. Its weighted sum is labelled z, and its output a."""

    def __init__(
        self, n_inputs: int, activation: Activation = "tanh", bias: bool = True, seed: Any = None
    ) -> None:
        self.activation = _activation(activation)
        self._start(count(n_inputs, "n_inputs"), 1, bias, _generator(seed))

    def _start(self, n_inputs: int, n_peers: int, bias: bool, generator: Any) -> None:
        # He's range suits rectifiers and Glorot's the rest: signals neither die nor explode.
        fan = n_inputs if activation_name(self.activation) in _RECTIFIERS else n_inputs + n_peers
        limit = math.sqrt(6 / fan)
        self.w = [Value(generator.uniform(-limit, limit), f"w{i + 1}") for i in range(n_inputs)]
        self.b = Value(0.0, "b") if bias else None
        self.labels = "z", "a"
        mark_as_parameters(self.w if self.b is None else [*self.w, self.b])

    def __call__(self, x: Any) -> Value:
        return self._fire(*_read_inputs(x))

    def _fire(self, inputs: tuple[Any, ...], values: list[float]) -> Value:
        w, b = self.w, self.b
        if len(inputs) != len(w):
            raise ValueError(f"this neuron takes {len(w)} inputs, but was given {len(inputs)}")
        try:
            if b is None:
                z = record_vectors(_DOT, tuple(w), inputs, values)
            else:
                z = record_vectors(_AFFINE, (*w, b), inputs, values)
        except AttributeError:
            raise TypeError("a weight must be a Value: to set one, write w.data = …") from None
        a: Value = self.activation(z)
        if not isinstance(a, Value):
            raise TypeError(f"an activation must return a Value, not {type(a).__name__}")
        z._label, label = self.labels
        if a._order > z._order:
            a._label = label
        return a

    def __repr__(self) -> str:
        return f"Neuron({len(self.w)}, activation={_describe(self.activation)})"


class Layer(Module):
    """Neurons that share their inputs. Gives a `Value` for one neuron, else a list."""

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        activation: Activation = "tanh",
        bias: bool = True,
        seed: Any = None,
    ) -> None:
        n_inputs, n_outputs = count(n_inputs, "n_inputs"), count(n_outputs, "n_outputs")
        _check_size(n_inputs * n_outputs)
        function, generator = _activation(activation), _generator(seed)
        self.neurons = [Neuron.__new__(Neuron) for _ in range(n_outputs)]
        for neuron in self.neurons:
            neuron.activation = function
            neuron._start(n_inputs, n_outputs, bias, generator)

    def __call__(self, x: Any) -> Any:
        inputs, values = _read_inputs(x)
        outputs = [
            neuron._fire(inputs, values) if type(neuron) is Neuron else neuron(list(inputs))
            for neuron in self.neurons
        ]
        return outputs[0] if len(outputs) == 1 else outputs

    def __repr__(self) -> str:
        first = self.neurons[0]
        return f"Layer({len(first.w)}, {len(self.neurons)}, {_describe(first.activation)})"


class MLP(Module):
    """Layers in a row: `MLP(2, [4, 1])` has 2 inputs, 4 hidden units and 1 output.

    Unit j of layer l (from 1) has the sum `z{l}{j}`, output `a{l}{j}` and bias `b{l}{j}`. Its
    weight from input i (from 1) is `w{l-1}_{i}{j}`. Where that would be ambiguous, in a network
    with ten or more of anything, the numbers are set apart: `z1_12`, `w0_3_12`.
    """

    def __init__(
        self,
        n_inputs: int,
        sizes: Sequence[int],
        activation: Activation = "tanh",
        output: Activation = "identity",
        bias: bool = True,
        seed: Any = None,
    ) -> None:
        sizes = as_list(sizes, "MLP's list of layer sizes", allow_empty=False)
        widths = [count(n_inputs, "n_inputs"), *(count(size, "a layer's size") for size in sizes)]
        _check_size(sum(map(operator.mul, widths, widths[1:])))
        functions = [_activation(activation)] * (len(sizes) - 1) + [_activation(output)]
        generator = _generator(seed)
        self.layers = [
            Layer(n_in, n_out, function, bias, generator)
            for n_in, n_out, function in zip(widths, widths[1:], functions)
        ]
        gap = "" if max(*widths, len(sizes)) < 10 else "_"
        for depth, layer in enumerate(self.layers):
            for j, neuron in enumerate(layer.neurons):
                unit = f"{depth + 1}{gap}{j}"
                neuron.labels = f"z{unit}", f"a{unit}"
                for i, weight in enumerate(neuron.w, start=1):
                    weight._label = f"w{depth}_{i}{gap}{j}"
                if neuron.b is not None:
                    neuron.b._label = f"b{unit}"

    @classmethod
    def from_weights(
        cls,
        weights: Any,
        biases: Any = None,
        activation: Activation = "tanh",
        output: Activation = "identity",
    ) -> MLP:
        """A network with given weights: one matrix per layer, one row per neuron."""
        matrices = [[as_list(row, "a neuron's weights") for row in _rows(m)] for m in weights]
        if not (matrices and all(matrices)):
            raise ValueError("from_weights needs one matrix per layer, with one row per neuron")
        sizes = [len(matrix) for matrix in matrices]
        model = cls(len(matrices[0][0]), sizes, activation, output, biases is not None, seed=0)
        if biases is not None:
            biases = [as_list(vector, "a layer's biases") for vector in biases]
            if (given := [len(vector) for vector in biases]) != sizes:
                raise ValueError(f"layers of {sizes} neurons need as many biases, not {given}")
        for depth, (layer, matrix) in enumerate(zip(model.layers, matrices)):
            for j, (neuron, row) in enumerate(zip(layer.neurons, matrix)):
                if len(row) != len(neuron.w):
                    raise ValueError(
                        f"row {j} of matrix {depth} has {len(row)} weights, "
                        f"but that layer has {len(neuron.w)} inputs"
                    )
                numbers = row if biases is None else [*row, biases[depth][j]]
                for parameter, number in zip(neuron.parameters(), numbers):
                    parameter.data = number
                    if not math.isfinite(parameter.data):
                        raise ValueError(f"{parameter.label} must be finite, not {number}")
        return model

    def __call__(self, x: Any) -> Any:
        for layer in self.layers:
            x = layer(x)
        return x

    def __repr__(self) -> str:
        return f"MLP({', '.join(map(repr, self.layers))})"


def _read_inputs(x: Any) -> tuple[tuple[Any, ...], list[float]]:
    """A layer reads its inputs once for all its neurons. Plain numbers become x1, x2, …"""
    if type(x) is not list:
        x = [x] if isinstance(x, Value) or as_float(x) is not None else as_list(x, "a neuron")
    if x and isinstance(x[0], (list, tuple)):
        raise ValueError("a model takes one sample at a time; for many, use model.predict(X)")
    if set(map(type, x)) != {Value}:
        x = [
            item if isinstance(item, Value) else Value(item, f"x{i}", requires_grad=False)
            for i, item in enumerate(x, start=1)
        ]
    return tuple(x), [item._data for item in x]


def _rows(matrix: Any) -> Any:
    return matrix.to_numpy() if hasattr(matrix, "to_numpy") else matrix


def _activation(activation: Activation) -> Function:
    if callable(activation):
        return ACTIVATIONS.get(activation_name(activation) or "", activation)
    if not isinstance(activation, str) or activation not in ACTIVATIONS:
        raise ValueError(
            f"unknown activation {activation!r}: give a function or one of {', '.join(ACTIVATIONS)}"
        )
    return ACTIVATIONS[activation]


def activation_name(function: Function) -> str | None:
    """The name of one of our activations, given as `ag.relu` or as `Value.relu`."""
    names = (n for n, f in ACTIVATIONS.items() if function in (f, getattr(ops, n, f)))
    return next(names, None)


def _describe(function: Function) -> str:
    return repr(activation_name(function) or function)


def _generator(seed: Any) -> Any:
    """With no seed, draw from the `random` module, so that `random.seed` applies."""
    if seed is None or seed is random or isinstance(seed, random.Random):
        return seed or random
    return random.Random(count(seed, "seed", least=0))


def _check_size(weights: int) -> None:
    if weights > MAX_WEIGHTS:
        raise ValueError(f"{weights:,} weights is past the limit of {MAX_WEIGHTS:,}; use PyTorch")
