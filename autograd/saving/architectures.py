"""How our own networks are stored: how to describe one in a file, and how to rebuild it."""

from __future__ import annotations

import os

from ..models.building import ACTIVATIONS, activation_name
from ..models.module import Module
from ..nn import MLP, Layer, Neuron, Perceptron
from ..numerics.floats import count
from . import storage
from .state import leaves_in_order
from .storage import Architecture, Shapes


def save_model(model: Module, path: str | os.PathLike[str]) -> None:
    storage.write(model, _describe(model), path)


def load_model(path: str | os.PathLike[str]) -> MLP | Perceptron:
    return storage.read(path, _shapes_for, _build)


def _describe(model: Module) -> Architecture:
    """What it takes to rebuild a model."""
    if type(model) is Perceptron:
        architecture = {"kind": "Perceptron", "inputs": len(model.w), "classes": model.classes}
    elif type(model) is MLP:
        layers = [_describe_layer(layer) for layer in model.layers]
        inputs = len(model.layers[0].neurons[0].w)
        architecture = {"kind": "MLP", "inputs": inputs, "layers": layers}
    else:  # a subclass is refused, as any other class is
        raise TypeError(
            f"save takes an MLP or a Perceptron: a {type(model).__name__} could not be rebuilt "
            "without its code. Store its state_dict() instead."
        )
    leaves = leaves_in_order(model)
    shapes = {name: ("F64", *array.shape) for name, array in model.state_dict().items()}
    if shapes != _shapes_for(architecture) or len(set(leaves)) < len(leaves):
        raise ValueError(
            "cannot save a model with shared, added or missing weights. Store its state_dict()."
        )
    if model.fitted_columns is not None:
        architecture["columns"] = list(map(str, model.fitted_columns))
    return architecture | {"frozen": [i for i, leaf in enumerate(leaves) if not leaf.requires_grad]}


def _describe_layer(layer: Layer) -> Architecture:
    if type(layer) is not Layer or any(type(neuron) is not Neuron for neuron in layer.neurons):
        raise TypeError("cannot save an MLP with parts of other classes. Store its state_dict().")
    names = {activation_name(neuron.activation) for neuron in layer.neurons}
    if None in names or len(names) > 1:
        raise ValueError(
            "cannot save a model unless each layer's activation has a name, one of "
            f"{', '.join(ACTIVATIONS)}. Store its state_dict() instead."
        )
    has_bias = layer.neurons[0].b is not None
    return {"size": len(layer.neurons), "activation": names.pop(), "bias": has_bias}


def _shapes_for(architecture: Architecture) -> Shapes:
    width = count(architecture["inputs"], "the number of inputs")
    if architecture["kind"] == "Perceptron":
        return {"weight": ("F64", 1, width), "bias": ("F64", 1)}
    if architecture["kind"] != "MLP":
        raise ValueError(f"it holds an unknown kind of model, {architecture['kind']!r}")
    shapes: Shapes = {}
    for i, layer in enumerate(architecture["layers"]):
        size = count(layer["size"], "a layer's size")
        shapes[f"{2 * i}.weight"], width = ("F64", size, width), size
        if layer["bias"]:
            shapes[f"{2 * i}.bias"] = "F64", size
    return shapes


def _build(architecture: Architecture) -> MLP | Perceptron:
    model: MLP | Perceptron
    if architecture["kind"] == "Perceptron":
        if architecture["classes"] not in ([-1, 1], [0, 1]):
            raise ValueError(f"its classes are {architecture['classes']}, not ±1 or 0/1")
        model = Perceptron(architecture["inputs"])
        model.classes = tuple(architecture["classes"])
    else:
        layers = architecture["layers"]
        model = MLP(architecture["inputs"], [layer["size"] for layer in layers], seed=0)
        for layer, described in zip(model.layers, layers):
            if described["activation"] not in ACTIVATIONS:
                raise ValueError(f"it has an unknown activation, {described['activation']!r}")
            for neuron in layer.neurons:
                neuron.activation = ACTIVATIONS[described["activation"]]
                neuron.b = neuron.b if described["bias"] else None
    if "columns" in architecture:
        model.fitted_columns = tuple(map(str, architecture["columns"]))
    leaves = leaves_in_order(model)
    for i in architecture["frozen"]:
        leaves[count(i, "a frozen weight's place", least=0)].requires_grad = False
    return model
