"""Run the model at each kept epoch: on the samples, over the plane, and backwards."""

from __future__ import annotations

import contextlib
import copy
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...compiler import vmap
from ...engine import Value
from ...models.tables import Array
from ...training.objective import LossFunction
from ...transforms import gradients
from ...transforms.differentiate import flatten_result
from ...transforms.nodes import as_node
from ...value.attributes import set_at_once
from ..model.graph import Graph
from .anatomy import Anatomy, numbers_by_key
from .plane import Plane

_MOST_UNCOMPILED = 12  # frames, for a model that has to run on Values

Item = TypeVar("Item")


class Moment(NamedTuple):
    """The model after some epochs. Tables have a row for each point."""

    epoch: int
    weights: Array
    loss: float
    gradient: Array
    outputs: Array  # at the samples
    units: Array  # the outputs of the units in view, at the samples that are drawn
    output_map: Array  # over the plane; NaN where the model has no answer
    unit_maps: Array
    dead: Array  # for each unit in view: whether it is a ReLU that gives 0 for every sample


class Probe:
    def __init__(
        self, model: Callable[[Any], Any], parameters: list[Value], samples: Array, plane: Plane
    ) -> None:
        # A twin with the same weights, so that a model that counts or remembers is not disturbed.
        with contextlib.suppress(TypeError):  # it holds something such as an open file
            model = copy.deepcopy(model, {id(parameter): parameter for parameter in parameters})
        self.model, self.parameters, self.samples, self.plane = model, parameters, samples, plane
        # As nodes, the inputs can be told apart in a neuron that is written by hand.
        as_nodes = np.frompyfunc(lambda x: Value(x, requires_grad=False), 1, 1)(samples[:1])
        try:
            outputs = _outputs(model, as_nodes.tolist()[0])
        except TypeError:  # the model needs plain numbers, as for an index
            outputs = _outputs(model, samples[0].tolist())
        self.anatomy = Anatomy(outputs, parameters)
        try:
            model(plane.inputs[1].tolist())
            model(plane.inputs[-2].tolist())
            self.has_maps = True
        except (ArithmeticError, LookupError, TypeError, ValueError):
            self.has_maps = False  # as for a table, which has no answer between its rows

    def moments(
        self, frames: Mapping[int, list[float]], loss: LossFunction, targets: Array, shares: Array
    ) -> list[Moment]:
        """`frames` holds the weights by epoch, and `shares` each sample's part in the loss."""
        model, parameters, samples, plane = self.model, self.parameters, self.samples, self.plane
        keys = [unit.key for unit in self.anatomy.in_view]
        relus = np.array([str(unit.node.op) == "relu" for unit in self.anatomy.in_view], bool)
        points = np.concatenate([samples, plane.inputs]) if self.has_maps else samples
        n, k = len(samples), len(self.anatomy.outputs)

        def outputs_and_units(x: object) -> list[Value | float]:
            outputs = _outputs(model, x)
            found = numbers_by_key(lambda: Graph(outputs))
            return [*outputs, *(found[key][0] if key in found else math.nan for key in keys)]

        def loss_and_gradient(x: object, target: object, share: float) -> list[Value | float]:
            value = as_node(loss(model(x), target))
            return [share * value, *(share * slope for slope in gradients(value, parameters))]

        # The compiler cannot watch these two functions, which change nothing. Any state that the
        # model has besides its parameters stays as training left it.
        forward = vmap(outputs_and_units, assume_pure=True)
        backward = vmap(loss_and_gradient, reduce="sum", assume_pure=True)

        def measure(epoch: int) -> Moment:
            set_at_once(parameters, frames[epoch])
            table = np.array(forward(points.tolist()), float)
            maps = table[n:] if self.has_maps else np.full((len(plane.grid), k + len(keys)), np.nan)
            rows = samples.tolist(), targets.tolist()
            try:
                total = np.ravel(backward(*rows, shares.tolist()))
            except FloatingPointError:  # the loss has diverged, so it has no gradient
                values = [as_node(loss(model(x), target)).data for x, target in zip(*rows)]
                total = np.append(shares @ values, [np.nan] * len(parameters))
            return Moment(
                epoch,
                np.array(frames[epoch]),
                float(total[0]),
                total[1:],
                outputs=table[:n, :k].copy(),
                units=table[plane.drawn, k:],
                output_map=maps[:, :k].copy(),
                unit_maps=maps[:, k:].copy(),
                dead=relus & ~table[:n, k:].any(axis=0),
            )

        trained = [parameter.data for parameter in parameters]
        try:
            with warnings.catch_warnings(record=True) as refusals:  # vmap's, if it cannot compile
                warnings.simplefilter("always")
                first = measure(0)
                epochs = thinned([*frames], _MOST_UNCOMPILED) if refusals else [*frames]
                return [first, *map(measure, epochs[1:])]
        finally:
            set_at_once(parameters, trained)


def _outputs(model: Callable[[Any], Any], x: object) -> list[Value]:
    return [as_node(y) for y in flatten_result(model(x))[0]]


def thinned(items: Sequence[Item], most: int) -> list[Item]:
    """About `most` of them, evenly spaced, with the first and the last."""
    return [*items[: -1 : math.ceil(len(items) / most)], items[-1]]
