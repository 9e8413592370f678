"""What the losses share: reading one sample's outputs and targets, and checking them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..engine import Scalar, Value
from ..numerics.floats import as_float
from ..value import mode
from . import vectors
from .vectors import S

Targets = Scalar | Iterable[Scalar]


def pairs(output: S | Iterable[S], target: Targets) -> list[tuple[S, float]]:
    """Each output with its target. A target that is a Value is typed as the number it acts as."""
    outputs, targets = vector(output), vector(target)
    if len(outputs) != len(targets):
        hint = "; for class indices, use losses.cross_entropy" if len(targets) == 1 else ""
        raise ValueError(f"{len(outputs)} output(s) but {len(targets)} target(s){hint}")
    return list(zip(outputs, targets))


def vector(xs: object) -> list[Any]:
    """One number or several, as a list of floats and Values."""
    is_one = isinstance(xs, Value) or as_float(xs) is not None
    items = [xs] if is_one else vectors.as_list(xs, "a loss", allow_empty=False)
    return vectors.as_scalars(items, "one sample's outputs and targets")


def add_up(terms: list[S]) -> S:
    return terms[0] if len(terms) == 1 else vectors.sum(terms)


def average(terms: list[S]) -> S:
    return terms[0] if len(terms) == 1 else vectors.mean(terms)


def require(holds: object, rule: str, target: Scalar) -> None:
    if mode.is_exceptional(holds == 0):
        raise ValueError(f"{rule}, but the target is {target:g}")
