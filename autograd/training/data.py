"""The data of a run of `fit`, and its random draws: the order of the samples, and dropout keys."""

from __future__ import annotations

import functools
import random
from typing import Any, NamedTuple

import numpy as np

from ..models.dropout import KEY_LIMIT, N_KEYS
from ..models.tables import Array, by_name, column_names, samples_and_targets, table


class Data(NamedTuple):
    samples: Array
    targets: Array
    weights: Array | None  # one for each sample, with a mean of 1

    def columns(self) -> list[Array]:
        """The parts that there are, each with one flat row for a sample."""
        return [part.reshape(len(part), -1) for part in self if part is not None]


def read(X: Any, y: Any, sample_weight: Any, validation: Any) -> tuple[Data, Data | None]:
    """The training data, and any validation data in the same form."""
    samples, targets = samples_and_targets(X, y)
    weights = None if sample_weight is None else _weights(sample_weight, len(samples))
    if validation is None:
        return Data(samples, targets, weights), None
    if not isinstance(validation, (tuple, list)) or len(validation) != 2:
        raise TypeError("validation must be a pair, (X, y), of samples that are not trained on")
    other_X, other_y = validation
    other_samples, other_targets = samples_and_targets(
        by_name(other_X, column_names(X), "validation X"),
        by_name(other_y, column_names(y), "validation y"),
        "validation ",
    )
    samples, other_samples = _alike(samples, other_samples, "X")
    targets, other_targets = _alike(targets, other_targets, "y")
    ones = None if weights is None else np.ones(len(other_samples))
    return Data(samples, targets, weights), Data(other_samples, other_targets, ones)


def _weights(given: Any, n: int) -> Array:
    weights = table(given, "sample_weight").astype(float)
    if weights.shape not in [(n,), (n, 1)]:
        raise ValueError(f"sample_weight needs one number for each of {n} samples: {weights.shape}")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must be at least 0 everywhere, and above 0 somewhere")
    weights = weights.ravel() / weights.max()  # so that their sum cannot overflow
    return np.asarray(weights / weights.mean())


def _alike(trained_on: Array, other: Array, name: str) -> tuple[Array, Array]:
    """Two tables with one type of number, so that the same machine code serves both."""
    if trained_on.shape[1:] != other.shape[1:]:
        raise ValueError(
            f"a row of validation {name} has shape {other.shape[1:]}, "
            f"but a row of {name} has {trained_on.shape[1:]}"
        )
    if trained_on.dtype == other.dtype:
        return trained_on, other
    with np.errstate(invalid="ignore"):
        converted = other.astype(trained_on.dtype)
    if (converted == other).all():
        return trained_on, converted
    return trained_on.astype(float), other.astype(float)


class Draws:
    """All that is random in a run. It does not depend on how many epochs are asked for at once."""

    def __init__(self, n: int, shuffle: bool, seed: int | None) -> None:
        self.n, self.shuffle, self.given_seed = n, shuffle, seed
        self.in_order = np.arange(n, dtype=np.int32)[None]
        self.generator = np.random.default_rng(self.seed) if shuffle else None

    @functools.cached_property
    def seed(self) -> int:
        """Drawn only if it is needed, and from `random`, so that `random.seed` applies."""
        return random.getrandbits(64) if self.given_seed is None else self.given_seed

    def orders(self, epochs: int) -> Array:
        """The order of the samples in each of the next epochs, or one order for them all."""
        if self.generator is None:
            return self.in_order
        orders = self.in_order.repeat(epochs, axis=0)
        return self.generator.permuted(orders, axis=1, out=orders)

    def keys(self, first_epoch: int, epochs: int) -> Array:
        """Dropout's keys, by epoch and by a sample's place in that epoch's order."""
        stream = np.random.PCG64([self.seed, 1])  # not the one that shuffles
        stream.advance(first_epoch * self.n * N_KEYS)
        bits = stream.random_raw((epochs, self.n, N_KEYS)).view(np.int64)
        return (bits & (KEY_LIMIT - 1)).astype(float)
