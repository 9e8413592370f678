"""Mistakes that would let training run and learn nothing, and what to say about each."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import losses
from ..engine import Value
from ..models.building import activation_name
from ..models.dropout import using
from ..transforms import trees
from ..transforms.derivatives import as_node
from ..transforms.nodes import ancestors
from .data import Data
from .objective import SQUARED_ERRORS
from .scaling import LARGE, is_off_scale, is_plain_mlp

_ROWS_TO_TRY = 32
_RANGES = {"sigmoid": (0, 1), "tanh": (-1, 1), "relu": (0, np.inf), "softplus": (0, np.inf)}


def check_graph(nodes: Sequence[Value], parameters: set[int], step_began: int) -> None:
    """Look over the sorted nodes of a loss.

    `parameters` are nodes' numbers, and `step_began` is below that of any node made in this step.
    """
    results = [node for node in nodes if node.op]
    earlier = [node for node in results if node.order < step_began]
    for leaf in ancestors(earlier):
        if leaf.op is None and leaf.requires_grad and leaf.order in parameters:
            raise ValueError(
                f"the loss uses a result that was computed from {leaf.label or 'a parameter'} "
                "before this step, perhaps in __init__, so it would not follow as that is trained. "
                "Compute it in forward; to keep it fixed, store its .detach()."
            )
    for node in results:
        takes_logits = _name(node) in ("cross_entropy", "binary_cross_entropy")
        if takes_logits and (squash := _squashed_by(node.operands[:-1])):
            raise ValueError(
                f"losses.{_name(node)} takes logits, and this model's output has been through "
                f'{squash} already. Leave that out (for an MLP, output="identity"), and apply '
                f"ag.{squash} to the predictions."
            )


def _squashed_by(logits: Sequence[Any]) -> str | None:
    names = set(map(_name, logits))
    if names in ({"sigmoid"}, {"softmax"}):
        return names.pop()
    if names == {"divide"}:  # written out, as 1 / (1 + exp(−z)) or exp(z) / Σ exp(z)
        shares = [logit.peek() for logit in logits]
        if len(shares) > 1:
            return "softmax" if min(shares) >= 0 and abs(sum(shares) - 1) < 1e-12 else None
        top, bottom = logits[0].operands
        if top == 1 and _name(bottom) == "add" and "exp" in map(_name, bottom.operands):
            return "sigmoid" if 1 in bottom.operands else None
    return None


def _name(node: Any) -> str:
    return node.op.name if isinstance(node, Value) and node.op and node.op.is_built_in else ""


def why_constant(model: Any, loss: Any, data: Data, last_loss: float) -> str | None:
    """If the trained model gives one answer to samples whose targets differ, the likely cause."""
    if last_loss < 0.5 * _floor_for_a_constant(loss, data):
        return None
    # A user's own code may count its calls, so run it again only where there is cause to suspect.
    # Small whole numbers are no such cause: they may be tokens or classes.
    tables = [
        table
        for table in (data.samples, data.targets)
        if table.dtype.kind == "f" or np.ptp(table) > 1000
    ]
    if not (is_plain_mlp(model) or any(map(is_off_scale, tables))):
        return None
    rows = np.unique(np.linspace(0, len(data.samples) - 1, _ROWS_TO_TRY).astype(int))
    samples, targets = data.samples[rows], data.targets[rows].astype(float)
    if (samples == samples[0]).all() or (targets == targets[0]).all():
        return None
    spread = float(np.ptp(targets, axis=0).max())
    # For other losses the output need not be in the targets' units.
    tolerance = 0.005 * spread if loss in SQUARED_ERRORS else 0.001 * min(1.0, spread)
    first: list[float] = []
    with using(None):
        for sample in samples.tolist():
            output = [as_node(y).peek() for y in trees.flatten(model(sample))[0]]
            first = first or output
            close = [math.isclose(a, b, abs_tol=tolerance) for a, b in zip(output, first)]
            if not (close and all(close)):
                return None
    return f"after training, the model's output is all but constant: {_cause(model, data)}"


def _floor_for_a_constant(loss: Any, data: Data) -> float:
    """A mean loss that no constant model can go below, where one is known."""
    if data.weights is None and loss in SQUARED_ERRORS:
        with np.errstate(over="ignore"):
            return 0.5 * float(data.targets.var(axis=0).mean())
    if data.weights is None and loss is losses.cross_entropy:
        shares = np.unique(data.targets, return_counts=True)[1] / len(data.targets)
        return float(-shares @ np.log(shares))
    return -math.inf


def _cause(model: Any, data: Data) -> str:
    if is_plain_mlp(model):
        output = activation_name(model.layers[-1].neurons[0].activation) or ""
        low, high = _RANGES.get(output, (-np.inf, np.inf))
        fits_targets = data.targets[0].size == len(model.layers[-1].neurons)
        if fits_targets and not low <= data.targets.min() <= data.targets.max() <= high:
            return (
                f"its {output} output lies between {low} and {high}, and the targets do not. "
                'Use output="identity".'
            )
    for name, table in ("X", data.samples), ("y", data.targets):
        if is_off_scale(table):
            size = float(abs(table).max())
            effect = "saturates or kills its units" if size > LARGE else "hides the differences"
            return (
                f"{name} is far from unit scale (up to {size:.3g}), which {effect}. Standardise "
                f"{name}, or give fit a new MLP and no optimizer, and it scales the data itself."
            )
    return (
        "its units are saturated, dead or all alike, or it has found nothing in X that tells the "
        "targets apart. Start from new random weights, with a lower learning rate."
    )
