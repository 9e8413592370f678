"""`fit` and `predict`: whole jobs, run on `Value`s or compiled."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from . import functions, losses, optim
from .data import samples_and_targets, table


@dataclass
class History:
    loss: list[float] = field(default_factory=list)
    compiled: bool = False
    reason: str = ""


def fit(
    model,
    X,
    y,
    loss=losses.mse,
    optimizer=None,
    epochs=1000,
    batch_size=None,
    seed=None,
    progress="auto",
    compile="auto",
):
    X, y = samples_and_targets(X, y)
    optimizer = optimizer or optim.Adam(model.parameters(), 0.03)
    history = History()
    for _ in range(epochs):
        optimizer.zero_grad()
        mean = functions.mean([loss(model(x), t) for x, t in zip(X.tolist(), y.tolist())])
        mean.backward()
        optimizer.step()
        history.loss.append(mean.data)
    optimizer.zero_grad()
    return history


def predict(model, X, compile):
    from .trees import flatten

    out = np.array([[v.data for v in flatten(model(x))[0]] for x in table(X, "X").tolist()])
    return out[:, 0] if out.shape[1] == 1 else out
