"""`History`: how a run of `fit` went."""

from __future__ import annotations

from typing import Any

from ..models.tables import Array


class History:
    """The losses epoch by epoch, and whether the run was compiled."""

    def __init__(self) -> None:
        self.compiled = False
        self.reason = ""  # why it ran compiled, or on Values
        self.steps_on_values = 0  # in a compiled run, those that machine code left to the engine
        self.val_loss: list[float] = []  # after each epoch, if there is validation data
        self._loss: list[float] = []
        self._stretches: list[Array] = []  # later losses. Listing one can cost more than its epoch.

    @property
    def loss(self) -> list[float]:
        """The mean over each epoch's samples."""
        for stretch in self._stretches:
            self._loss += stretch.tolist()
        self._stretches = []
        return self._loss

    @loss.setter
    def loss(self, losses: list[float]) -> None:
        self._loss, self._stretches = losses, []

    def add(self, losses: Array) -> None:
        self._stretches.append(losses)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Release 0.1.0 kept every loss in `_stretches`, and also in `loss` once that was read."""
        vars(self).update({"val_loss": [], "_loss": []} | state)
        if "loss" in state:
            self.loss = vars(self).pop("loss")

    def __repr__(self) -> str:
        losses = f", loss {self.loss[0]:.4g} → {self.loss[-1]:.4g}" if self.loss else ""
        if self.val_loss:
            losses += f", validation {self.val_loss[0]:.4g} → {self.val_loss[-1]:.4g}"
        how = "compiled" if self.compiled else "on Values"
        return f"History({len(self.loss)} epochs{losses}, {how}: {self.reason})"
