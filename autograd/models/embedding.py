"""`Embedding`: a trainable vector for each of some tokens."""

from __future__ import annotations

from typing import Any

from ..functions.lookup import Index, look_up
from . import building
from .module import Module


class Embedding(Module):
    """Token i, from 0 to `n - 1`, gives the list `weight[i]`. A sequence gives one for each.

    >>> len(Embedding(n=5, width=3)(4))
    3
    """

    __module__ = "autograd.nn"

    def __init__(self, n: int, width: int, seed: building.Seed = None) -> None:
        (n, width), random = building.widths(n, [width]), building.generator(seed)
        self.weight = [
            [building.parameter(random.gauss(0, 1), f"e{i}_{j}") for j in range(width)]
            for i in range(n)
        ]

    def __call__(self, token: Index) -> list[Any]:
        found = look_up(self.weight, token, from_the_end=False)
        # Copies, or `row += more` in the caller's code would lengthen the table's own row.
        return [list(item) if type(item) is list else item for item in found]

    def __repr__(self) -> str:
        return f"Embedding({len(self.weight)}, {len(self.weight[0])})"
