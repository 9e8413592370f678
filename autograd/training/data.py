"""The data of a run of `fit`, and its random draws: the order of the samples, and dropout keys."""

from __future__ import annotations

import functools
import random
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..models.dropout import KEY_LIMIT, N_KEYS
from ..models.tables import Array, Order, by_name, column_names, samples_and_targets, table


class Data(NamedTuple):
    samples: Array
    targets: Array
    weights: Array | None = None  # one for each sample, with a mean of 1

    def columns(self) -> list[Array]:
        """The parts that there are, each with one flat row for a sample."""
        return [part.reshape(len(part), -1) for part in self if part is not None]

    def that_counts(self) -> Data:
        """Without the rows of weight 0, which may hold anything."""
        if self.weights is None:
            return self
        rows = self.weights > 0
        return Data(self.samples[rows], self.targets[rows], self.weights[rows])

    def some(self, n: int) -> Data:
        """At most `n` evenly spaced rows, with no weights."""
        rows = np.unique(np.linspace(0, len(self.samples) - 1, n).astype(int))
        return Data(self.samples[rows], self.targets[rows])


def read_data(
    X: ArrayLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None,
    validation: tuple[ArrayLike, ArrayLike] | None,
    names: tuple[str, ...] | None,
) -> tuple[Data, Data | None]:
    """The training data, and any validation data in the same form. `names` picks X's columns."""
    samples, targets = samples_and_targets(by_name(X, names), y)
    weights = None if sample_weight is None else _weights(sample_weight, len(samples))
    if validation is None:
        return Data(samples, targets, weights), None
    if not isinstance(validation, (tuple, list)) or len(validation) != 2:
        raise TypeError("validation must be a pair, (X, y), of samples that are not trained on")
    other_samples, other_targets = samples_and_targets(
        by_name(validation[0], names, "validation X"),
        by_name(validation[1], column_names(y), "validation y"),
        "validation ",
    )
    samples, other_samples = _alike(samples, other_samples, "X")
    targets, other_targets = _alike(targets, other_targets, "y")
    ones = None if weights is None else np.ones(len(other_samples))
    return Data(samples, targets, weights), Data(other_samples, other_targets, ones)


def _weights(given: ArrayLike, n: int) -> Array:
    weights = table(given, "sample_weight")
    if weights.shape not in [(n,), (n, 1)]:
        raise ValueError(f"sample_weight needs one number for each of {n} samples: {weights.shape}")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must be at least 0 everywhere, and above 0 somewhere")
    shares: Array = weights.ravel() / weights.max()  # so that their sum cannot overflow
    return shares / float(shares.mean())


def _alike(trained_on: Array, other: Array, name: str) -> tuple[Array, Array]:
    """Two tables with one type of number, so that the same machine code serves both."""
    if trained_on.shape[1:] != other.shape[1:]:
        raise ValueError(
            f"a row of validation {name} has shape {other.shape[1:]}, "
            f"but a row of {name} has {trained_on.shape[1:]}"
        )
    with np.errstate(invalid="ignore"):
        converted = other.astype(trained_on.dtype)
    if (converted == other).all():
        return trained_on, converted
    return trained_on.astype(float), other


class Draws:
    """All that is random in a run. It does not depend on how many epochs are asked for at once.

    `epochs_before` is how long the optimiser has trained already. A run that carries on from
    another one then draws new numbers, even from the same seed.
    """

    def __init__(self, n: int, shuffle: bool, seed: int | None, epochs_before: int) -> None:
        self.n, self.given_seed, self.epochs_before = n, seed, epochs_before
        self.generator = np.random.default_rng([self.seed, 0, epochs_before]) if shuffle else None

    @functools.cached_property
    def seed(self) -> int:
        """Drawn only if it is needed, and from `random`, so that `random.seed` applies."""
        return random.getrandbits(64) if self.given_seed is None else self.given_seed

    def orders(self, epochs: int) -> Order:
        """The order of the samples in each of the next epochs, or one order for them all."""
        in_order = np.arange(self.n, dtype=np.int32)[None]
        if self.generator is None:
            return in_order
        orders = in_order.repeat(epochs, axis=0)
        return self.generator.permuted(orders, axis=1, out=orders)

    def keys(self, first_epoch: int, epochs: int) -> Array:
        """Dropout's keys, by epoch and by a sample's place in that epoch's order."""
        stream = np.random.PCG64([self.seed, 1])  # not the one that shuffles
        stream.advance((self.epochs_before + first_epoch) * self.n * N_KEYS)
        return (stream.random_raw((epochs, self.n, N_KEYS)) % KEY_LIMIT).astype(float)
