"""`model.predict`: a model's outputs for many samples, on `Value`s or compiled."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..models.dropout import using
from ..models.tables import Array, by_name, table
from ..transforms import trees
from ..transforms.derivatives import as_node
from ..transforms.differentiate import flatten_result
from ..transforms.nodes import ancestors
from .choice import check_choice, compile_if, graph_size


def predict(model: Any, X: Any, compile: bool | str) -> Array:
    with using(None):  # no dropout, even inside `dropout_on`
        return _outputs(model, X, compile)


def _outputs(model: Any, X: Any, compile: bool | str) -> Array:
    check_choice(compile, "compile")
    samples = table(by_name(X, model.fitted_columns), "X")
    rows = samples.reshape(len(samples), -1)

    def outputs(sample: Any) -> list[Any]:
        return [as_node(y) for y in flatten_result(model(sample))[0]]

    def build() -> Any:
        from ..compiler.row_paths import RowFunction

        form = trees.form_of_shape(samples.shape[1:], as_lists=True)
        return RowFunction(
            lambda row, _: outputs(trees.unflatten(form, row)),
            [rows],
            [],
            [model],
            keep=True,
        )

    try:
        first = outputs(samples[0].tolist())
    except ValueError as error:
        if samples.ndim > 1:
            raise
        raise ValueError(f"{error}. X has one row per sample; for one sample, pass [x]") from error
    function, _ = compile_if(compile, graph_size(ancestors(first)), len(samples) // 2, build)
    if function:
        result: Array = function([rows], [])[0]
    else:
        rest = ([y.data for y in outputs(sample.tolist())] for sample in samples[1:])
        result = np.array([[y.data for y in first], *rest])
    return result[:, 0] if result.shape[1] == 1 else result
