"""Run the model at each kept epoch, compiled: on the samples, over the plane, and backwards."""

from __future__ import annotations

import contextlib
import copy
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...compiler.row_paths import RowFunction
from ...engine import Value
from ...models.tables import Array
from ...numerics.operation import OPERATIONS
from ...transforms import gradients, trees
from ...transforms.derivatives import as_node
from ...transforms.differentiate import call_on_values, flatten_result
from ...value.attributes import set_at_once
from ...value.errors import NotCompilable, TooLarge
from .anatomy import Anatomy, find_units
from .task import Plane

_MOST_NUMBERS = 4_000_000  # of the samples' gradients, held at one time
_MOST_UNCOMPILED = 12  # frames, for a model that has to run on Values


class Moment(NamedTuple):
    """The model after some epochs. Tables have a row for each point."""

    epoch: int
    weights: Array
    loss: float
    gradient: Array
    outputs: Array  # at the samples
    units: Array  # the probed units' outputs, at the samples that are drawn
    output_map: Array  # over the plane; NaN where the model has no answer
    unit_maps: Array
    dead: Array  # for each probed unit: whether it is a ReLU that gives 0 for every sample

    @property
    def has_maps(self) -> bool:
        return not np.isnan(self.output_map).all()


class _Rows:
    """A function of one row from each of some tables. It is compiled once, for any weights."""

    def __init__(self, f: Callable[..., Any], tables: Sequence[Array], reads: list[Any]) -> None:
        shapes = [table.shape[1:] for table in tables]
        ends = np.cumsum([0, *map(math.prod, shapes)]).tolist()
        forms = [trees.form_of_shape(shape, as_lists=True) for shape in shapes]

        def call(row: list[Any], _: Any) -> Any:
            return f(
                *[trees.unflatten(form, row[i:j]) for form, i, j in zip(forms, ends, ends[1:])]
            )

        self.f, self.compiled = f, None
        with contextlib.suppress(NotCompilable, TooLarge, FloatingPointError):
            self.compiled = RowFunction(call, _flat(tables), [], reads, keep=True)

    def __call__(self, *tables: Array) -> Array:
        if self.compiled:
            try:
                return np.asarray(self.compiled(_flat(tables), [])[0])
            except NotCompilable:  # these rows take too many different branches
                self.compiled = None
        rows = zip(*[table.tolist() for table in tables])
        return np.array([[as_node(y).data for y in call_on_values(self.f, r, {})] for r in rows])


class Probe:
    def __init__(
        self, model: Any, parameters: list[Value], samples: Array, loss: Callable[..., Any]
    ) -> None:
        # A twin with the same weights, so that a model that counts or remembers is not disturbed.
        with contextlib.suppress(TypeError):  # it holds something such as an open file
            model = copy.deepcopy(model, {id(parameter): parameter for parameter in parameters})
        self.model, self.parameters, self.samples, self.loss = model, parameters, samples, loss
        outputs = self._outputs(samples[0].tolist())
        self.n_outputs, self.anatomy = len(outputs), Anatomy(outputs, parameters)

    def _outputs(self, x: Any) -> list[Value]:
        return [as_node(y) for y in flatten_result(self.model(x))[0]]

    def _forward(self, x: Any) -> list[Any]:
        outputs = self._outputs(x)
        found = {unit.key: unit.node for unit in find_units(outputs)}
        return outputs + [found.get(unit.key, math.nan) for unit in self.anatomy.probed]

    def _loss(self, x: Any, target: Any) -> Value:
        return as_node(self.loss(self.model(x), target))

    def _backward(self, x: Any, target: Any) -> list[Any]:
        loss = self._loss(x, target)
        return [loss, *gradients(loss, self.parameters)]

    def _is_defined(self, point: Array) -> bool:
        """Whether the model takes a point between the samples. One that looks up a row does not."""
        try:
            self.model(point.tolist())
        except (ArithmeticError, LookupError, TypeError, ValueError):
            return False
        return True

    def moments(
        self, frames: dict[int, list[float]], plane: Plane, targets: Array, shares: Array
    ) -> list[Moment]:
        """`shares` is each sample's part in the loss."""
        has_maps = self._is_defined(plane.inputs[1]) and self._is_defined(plane.inputs[-2])
        points = np.concatenate([self.samples, plane.inputs]) if has_maps else self.samples
        relus = np.array([unit.node.op is OPERATIONS["relu"] for unit in self.anatomy.probed], bool)
        n, k = len(self.samples), self.n_outputs

        def measure(epoch: int) -> Moment:
            set_at_once(self.parameters, frames[epoch])
            table = forward(points)
            maps = table[n:] if has_maps else np.full((len(plane.grid), table.shape[1]), np.nan)
            total = self._loss_and_gradient(backward, targets, shares)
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

        trained = [parameter.data for parameter in self.parameters]
        try:
            set_at_once(self.parameters, frames[0])  # to trace on, since the last may have diverged
            forward = _Rows(self._forward, [points], [self.model])
            backward = _Rows(self._backward, [self.samples, targets], [self.model, self.loss])
            epochs, first = [*frames], measure(0)
            epochs = epochs if forward.compiled else thinned(epochs, _MOST_UNCOMPILED)
            return [first, *map(measure, epochs[1:])]
        finally:
            set_at_once(self.parameters, trained)

    def _loss_and_gradient(self, backward: _Rows, targets: Array, shares: Array) -> Array:
        total = np.zeros(1 + len(self.parameters))
        most = _MOST_NUMBERS // len(total) + 1
        try:
            for start in range(0, len(targets), most):
                rows = slice(start, start + most)
                total += shares[rows] @ backward(self.samples[rows], targets[rows])
        except FloatingPointError:  # the loss has diverged, so it has no gradient
            losses = map(self._loss, self.samples.tolist(), targets.tolist())
            return np.append(shares @ [loss.data for loss in losses], total[1:] * np.nan)
        return total


def thinned(items: Sequence[Any], most: int) -> list[Any]:
    """About `most` of them, evenly spaced, with the first and the last."""
    return [*items[: -1 : math.ceil(len(items) / most)], items[-1]]


def _flat(tables: Sequence[Array]) -> list[Array]:
    return [table.reshape(len(table), -1) for table in tables]
