"""How far off an answer can be, for no other reason than that earlier figures were rounded.

Each figure's error is bounded by what its operands' errors can do to it. The bounds are worked out
for students who keep so many decimal places, and for those who keep so many significant figures.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ...engine import Value
from ...numerics.operation import OPERATIONS, two_vectors
from ...numerics.wide import float_slopes
from ..render.graph_view import GraphView

DIGITS = range(2, 7)  # that a student keeps; more than the last count as the last
_FLOAT_ROUNDING = 2.0**-52
# Books write these slopes with the output, as in a·(1 − a), so its rounding counts too.
_SLOPE_FROM_OUTPUT = {OPERATIONS[name] for name in ("sigmoid", "tanh", "exp", "softmax")}
_NO_NEW_DIGITS = {OPERATIONS[name] for name in ("add", "subtract", "negate", "sum", "identity")}
_PRODUCTS = {OPERATIONS["dot"], OPERATIONS["affine"]}


class Allowance(NamedTuple):
    """For each of `DIGITS`. The rounding of the answer itself is not included."""

    by_places: list[float]
    by_figures: list[float]


class Allowances:
    def __init__(self, graph: GraphView) -> None:
        self._by_places = [_Student(graph, digits, significant=False) for digits in DIGITS]
        self._by_figures = [_Student(graph, digits, significant=True) for digits in DIGITS]
        self._graph, self._machine = graph, _Student(graph, 17, significant=True)

    def tidy_value(self, node: Value) -> float:
        """0 where only float64's own rounding is left, as of 0.1 + 0.2 − 0.3."""
        value = self._graph.value(node)
        return 0.0 if abs(value) <= self._machine.values[node] else value

    def tidy_gradient(self, node: Value) -> float:
        gradient = self._graph.gradients[node]
        return 0.0 if abs(gradient) <= self._machine.gradients[node] < math.inf else gradient

    def of_value(self, node: Value) -> Allowance:
        return self._each(lambda student: student.values[node])

    def of_gradient(self, node: Value) -> Allowance:
        return self._each(lambda student: student.gradients[node])

    def of_update(self, w: Value, lr: float) -> Allowance:
        return self._each(lambda student: student.update(w, lr))

    def _each(self, error: Callable[[_Student], float]) -> Allowance:
        return Allowance(list(map(error, self._by_places)), list(map(error, self._by_figures)))


class _Student:
    """One who makes no slip, and rounds every figure. Holds bounds on their errors."""

    def __init__(self, graph: GraphView, digits: int, significant: bool) -> None:
        self.graph, self.digits, self.significant = graph, digits, significant
        self.is_human = digits in DIGITS  # or else this is float64 itself
        self.values = dict.fromkeys(graph.nodes, 0.0)
        self.gradients = dict.fromkeys(graph.nodes, 0.0)
        for node in graph.nodes:
            if node.op:
                self._forward(node)
        for node in reversed(graph.nodes):
            if node.op:
                self._backward(node)

    def update(self, w: Value, lr: float) -> float:
        slope = self.graph.gradients[w]
        step = self._written(lr * slope, lr * self._written(slope, self.gradients[w]))
        return self._written(self.graph.value(w), 0.0) + step

    def _written(self, x: float, error: float) -> float:
        """The error once a figure has been rounded. A short one, such as 0.17, loses nothing."""
        if not (math.isfinite(x) and (size := abs(x) + error) and math.isfinite(size)):
            return 0.0
        places = self.digits - 1 - math.floor(math.log10(size)) if self.significant else self.digits
        noise = _FLOAT_ROUNDING * abs(x)
        if error <= 1e4 * noise:
            return abs(round(x, places) - x) + error + noise
        return error + 0.5 * 10.0**-places

    def _errors(self, node: Value) -> list[float]:
        """Of the operands. A plain number is copied as printed, with four figures or more."""
        printed = 4 if self.is_human else 17
        return [
            abs(float(f"{x:.{printed}g}") - x) if parent is None else self._as_operand(parent, x)
            for parent, x in zip(*node.sources())
        ]

    def _as_operand(self, node: Value, x: float) -> float:
        if self.is_human and node in self.graph.hidden and node.op in _NO_NEW_DIGITS:
            return self.values[node]
        return self._written(x, self.values[node])

    def _forward(self, node: Value) -> None:
        op, seen, errors = node.op, node.sources()[1], self._errors(node)
        assert op
        [self.values[node]] = _moved(lambda *xs: [op.evaluate(xs)], seen, errors)
        if op in _PRODUCTS:  # each product may be rounded before they are added
            for (w, dw), (x, dx) in zip(*two_vectors(list(zip(seen, errors)))):
                carried = abs(w) * dx + abs(x) * dw
                self.values[node] += self._written(w * x, carried) - carried

    def _backward(self, node: Value) -> None:
        op, seen, upstream = node.op, node.sources()[1], self.graph.gradients[node]
        assert op
        moved = _moved(lambda *xs: float_slopes(op, xs), seen, self._errors(node))
        above, output = self.gradients[node], 0.0
        if node not in self.graph.hidden or not self.is_human:
            above = self._written(upstream, above)
        if op in _SLOPE_FROM_OUTPUT and self.is_human:
            output = self._written(self.graph.value(node), self.values[node]) - self.values[node]
        for place, parent, slope in node.edges():
            local = moved[place] + 2 * output
            if slope not in seen:  # as a product's is, which has been rounded already
                local = self._written(slope, local)
            share = above * abs(slope) + (abs(upstream) + above) * local
            if len(self.graph.users[parent]) > 1:  # each may be rounded before they are added
                share = self._written(upstream * slope, share)
            self.gradients[parent] += share


def _moved(
    function: Callable[..., Sequence[float]], numbers: Sequence[float], errors: Sequence[float]
) -> list[float]:
    """How far each of the function's results can move, with each number off by its error."""
    exact = function(*numbers)
    totals = [0.0] * len(exact)
    for place, error in enumerate(errors):
        ends = list(_at_both_ends(function, numbers, place, error)) if error else []
        for i, x in enumerate(exact):
            moves = [abs(end[i] - x) for end in ends]
            totals[i] += max(filter(math.isfinite, moves), default=0.0)
    return totals


def _at_both_ends(
    function: Callable[..., Sequence[float]], numbers: Sequence[float], place: int, error: float
) -> Iterator[Sequence[float]]:
    for x in numbers[place] - error, numbers[place] + error:
        try:
            yield function(*numbers[:place], x, *numbers[place + 1 :])
        except (ArithmeticError, ValueError):  # outside the domain of a user's primitive
            continue
