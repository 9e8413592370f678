"""A loss's gradient in many parameters, with no node for each weight of a long dot product.

The gradient of such a product in its weights is one number times a vector, and all the neurons of a
layer have the same vector. Kept in that form it is an outer product, and runs as a matrix product.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

from ...engine import Scalar, Value
from ...transforms.derivatives import Slopes, record_gradients
from ...transforms.nodes import as_node
from ..ir.program import SHORT, Args, Program


class Gradient:
    """Records the gradient in `parameters` during a trace, and then adds it to the program."""

    def __init__(self, parameters: Sequence[Value]) -> None:
        self.parameters = parameters
        self._index_of = {id(parameter): i for i, parameter in enumerate(parameters)}
        # For each vector: it, and then each row's parameters and its factor.
        self._outers: dict[Args, tuple[Slopes, list[Args], list[Scalar]]] = {}
        self._singles: list[int] = []

    def record(self, results: Sequence[Scalar], is_only_path: bool) -> list[Scalar]:
        """All that the gradient of the first result is made of.

        Where there are other paths, each must give the same list: one scalar for each parameter.
        """
        self._outers, take = {}, self._take_rows if is_only_path else None
        grads = record_gradients([as_node(results[0])], [1.0], self.parameters, take=take)
        self._singles = [
            i for i, grad in enumerate(grads) if not is_only_path or type(grad) is not float or grad
        ]
        factors = [x for vector, _, lefts in self._outers.values() for x in (*vector, *lefts)]
        return [grads[i] for i in self._singles] + factors

    def _take_rows(self, parents: Sequence[Value | None], grad: Scalar, slopes: Slopes) -> Slopes:
        """If half of the parents are parameters, keep their slopes, and give 0s in their place."""
        n, left = len(parents) // 2, list(slopes)
        for first in (0, len(parents) - n) if n >= SHORT else ():
            row = tuple([self._index_of.get(id(x), -1) for x in parents[first : first + n]])
            if -1 not in row:
                vector = slopes[first : first + n]
                _, rows, lefts = self._outers.setdefault(tuple(map(id, vector)), (vector, [], []))
                rows.append(row)
                lefts.append(grad)
                left[first : first + n] = [0.0] * n
        return left

    def best_order(self) -> list[int]:
        """The parameters with each row of a matrix in a run."""
        rows = {row for _, rows, _ in self._outers.values() if len(rows) >= SHORT for row in rows}
        return list(dict.fromkeys(chain(*sorted(rows), range(len(self.parameters)))))

    def add_totals(self, program: Program, recorded: Sequence[int], places: Sequence[int]) -> None:
        """Add parameter i's gradient into total `places[i]`, given what was `recorded`."""
        rest = iter(recorded)
        terms = {places[i]: [next(rest)] for i in self._singles}
        for scalars, rows, _ in self._outers.values():
            vector = [next(rest) for _ in scalars]
            for row, factor in zip(rows, rest):
                run = [places[i] for i in row]
                if len(rows) >= SHORT and run == list(range(run[0], run[0] + len(run))):
                    program.new("outer", factor, *vector, position=run[0])
                    continue
                for place, x in zip(run, vector):
                    terms.setdefault(place, []).append(program.apply("multiply", (factor, x)))
        for place, parts in terms.items():
            total = program.apply("sum", tuple(parts)) if parts[1:] else parts[0]
            program.new("total", total, position=place)
