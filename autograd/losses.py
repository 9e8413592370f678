"""Losses for one sample: `loss(output, target)`. `fit` takes their mean over a batch."""

from __future__ import annotations

import math
from typing import Any

from . import functions, mode
from .engine import Value
from .floats import as_float
from .functions import choose
from .operations import Scalar, relu, softplus, where


def half_squared_error(output: Any, target: Any) -> Scalar:
    """½ Σ (y − t)², the textbook's loss: its slope in y is just y − t."""
    return 0.5 * _add_up([(y - t) ** 2 for y, t in _pairs(output, target)])


def mse(output: Any, target: Any) -> Scalar:
    """The mean of (y − t)² over the outputs."""
    return _average([(y - t) ** 2 for y, t in _pairs(output, target)])


def cross_entropy(output: Any, target: Any) -> Scalar:
    """−log softmax(output)[target], for logits and a class index."""
    logits, targets = _vector(output), _vector(target)
    if len(logits) < 2:
        raise ValueError("cross_entropy needs a logit per class; for one, use binary_cross_entropy")
    if len(targets) != 1:
        raise ValueError(f"cross_entropy takes one class index, not {len(targets)} targets")
    chosen = [targets[0] == k for k in range(len(logits))]
    rule = f"class index out of range: {len(logits)} outputs take 0 to {len(logits) - 1}"
    _require(functions.sum(chosen) == 1, rule, targets[0])
    right = functions.sum([choose(c, logit, 0.0) for c, logit in zip(chosen, logits)])
    wrong = [choose(c, -math.inf, logit) for c, logit in zip(chosen, logits)]
    # In this form a confident, right answer keeps its tiny loss and gradient.
    return softplus(functions.logsumexp(wrong) - right)


def binary_cross_entropy(output: Any, target: Any) -> Scalar:
    """−t·log σ(y) − (1 − t)·log(1 − σ(y)), for a logit y and a target t from 0 to 1."""
    terms = []
    for y, t in _pairs(output, target):
        _require((t >= 0) & (t <= 1), "binary_cross_entropy takes targets from 0 to 1", t)
        terms.append(t * softplus(-y) + (1 - t) * softplus(y))
    return _average(terms)


def hinge(output: Any, target: Any) -> Scalar:
    """max(0, 1 − t·y), for a score y and a target t of −1 or 1."""
    terms = []
    for y, t in _pairs(output, target):
        _require(abs(t) == 1, "hinge takes targets of -1 or 1 (for 0 and 1, use 2 * y - 1)", t)
        terms.append(relu(1 - t * y))
    return _average(terms)


def _pairs(output: Any, target: Any) -> list[tuple[Scalar, Scalar]]:
    outputs, targets = _vector(output), _vector(target)
    if len(outputs) != len(targets):
        hint = "; for class indices, use losses.cross_entropy" if len(targets) == 1 else ""
        raise ValueError(f"{len(outputs)} output(s) but {len(targets)} target(s){hint}")
    return list(zip(outputs, targets))


def _vector(xs: Any) -> list[Scalar]:
    if type(xs) in (Value, float):
        return [xs]
    if isinstance(xs, Value) or as_float(xs) is not None:
        xs = [xs]
    items = functions.as_list(xs, "a loss", allow_empty=False)
    scalars = [x if isinstance(x, Value) else as_float(x) for x in items]
    for item, scalar in zip(items, scalars):
        if scalar is None:
            raise TypeError(f"a loss takes one sample's numbers, not {type(item).__name__}")
    return scalars


def _add_up(terms: list[Scalar]) -> Scalar:
    return terms[0] if len(terms) == 1 else functions.sum(terms)


def _average(terms: list[Scalar]) -> Scalar:
    return terms[0] if len(terms) == 1 else functions.mean(terms)


def _require(holds: Any, rule: str, target: Scalar) -> None:
    if isinstance(holds, Value) and (trace := mode.tracing()):
        trace.must_be_finite.append(where(holds, 0.0, math.nan))
    elif not holds:
        raise ValueError(f"{rule}, but the target is {target:g}")
