"""Networks built from `Value`s."""

from .module import Module, load
from .networks import MLP, Layer, Neuron
from .perceptron import Perceptron

__all__ = ["MLP", "Layer", "Module", "Neuron", "Perceptron", "load"]
