"""A loss's gradient in many parameters, with no node for each weight of a long dot product.

The gradient of such a product in its weights is one number times a vector, and all the neurons of a
layer have the same vector. Kept in that form, it is ready for a matrix product.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from itertools import count, pairwise
from typing import NamedTuple

from ...engine import Value
from ...numerics.operation import Scalar, Slopes
from ...transforms.derivatives import record_gradients
from ..plan.products import OuterProduct
from ..plan.steps import PACK

_SHORTEST_ROW = 8


class _Rows(NamedTuple):
    """gradient[starts[j] + i] += factors[j] · vector[i]"""

    starts: list[int]
    factors: list[Scalar]
    vector: Sequence[Scalar]


class Gradient:
    """`slots` holds the parameters, with plain numbers for padding between them."""

    def __init__(self, slots: Sequence[Scalar]) -> None:
        self.slots = slots
        self.slot_of = {x.order: i for i, x in enumerate(slots) if isinstance(x, Value)}
        self._rows: dict[tuple[int, ...], _Rows] = {}
        self._singles: list[int] = []

    def record(self, results: Sequence[Scalar], is_only_path: bool) -> list[Scalar]:
        """All that the gradient of the first result is made of.

        Where there are other paths, each must give the same list: one scalar for each parameter.
        """
        self._rows, loss = {}, results[0]
        parameters = [self.slots[i] for i in self.slot_of.values()]
        take = self._take_row if is_only_path else None
        grads = record_gradients([loss], [1.0], parameters, take=take)
        singles = dict(zip(self.slot_of.values(), grads))
        if is_only_path:
            singles = {i: grad for i, grad in singles.items() if type(grad) is not float or grad}
        self._singles = list(singles)
        rows = [x for each in self._rows.values() for x in (*each.factors, *each.vector)]
        return [*singles.values(), *rows]

    def _take_row(self, parents: Sequence[Value | None], grad: Scalar, slopes: Slopes) -> Slopes:
        """If half of the parents are neighbouring parameters, keep their slopes, and give 0s."""
        n, left = len(parents) // 2, list(slopes)
        for first in (0, len(parents) - n) if n >= _SHORTEST_ROW else ():
            weights, vector = parents[first : first + n], slopes[first : first + n]
            start = None if weights[0] is None else self.slot_of.get(weights[0].order)
            run = [] if start is None else self.slots[start : start + n]
            if start is not None and len(run) == n and all(map(operator.is_, weights, run)):
                rows = self._rows.setdefault(tuple(map(id, vector)), _Rows([], [], vector))
                rows.starts.append(start)
                rows.factors.append(grad)
                left[first : first + n] = [0.0] * n
        return left

    def arrange(self, recorded: Sequence[int], zero: int) -> tuple[list[int], list[OuterProduct]]:
        """From the instruction for each recorded scalar: one for each slot, and more to add."""
        rest, totals = iter(recorded), [zero] * len(self.slots)
        for slot in self._singles:
            totals[slot] = next(rest)
        outers = [
            OuterProduct(
                r.starts, [next(rest) for _ in r.factors], tuple(next(rest) for _ in r.vector)
            )
            for r in self._rows.values()
        ]
        return totals, outers


def rows_first(outers: Sequence[OuterProduct], n_slots: int) -> list[int]:
    """A new place for each slot, such that rows of whole vectors start on cache lines.

    As it is, a bias after each row pushes the next one across them.
    """
    places, taken = [-1] * n_slots, 0
    runs = sorted({(start, len(outer.right)) for outer in outers for start in outer.starts})
    if any(start + size > following for (start, size), (following, _) in pairwise(runs)):
        return list(range(n_slots))  # rows that overlap must stay as they are
    for start, size in runs:
        if size % PACK == 0:
            places[start : start + size] = range(taken, taken := taken + size)
    rest = count(taken)
    return [next(rest) if place < 0 else place for place in places]
