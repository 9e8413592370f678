"""A mark scheme, and the arithmetic that redoes its steps from a student's figures.

A scheme is plain data, so a worksheet's page can mark by it too. `scheme_writer.py` makes one from
a graph, and `judging.py` marks by it. The page's `marker.js` mirrors this file, `judging.py` and
`figures.read`, function for function.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any, NamedTuple

from .catalogue import Mistake

# A number, ("step", 3) for the result of a step, or (function, *arguments).
Formula = float | tuple[Any, ...]
Functions = MutableMapping[str, Callable[[Sequence[float]], float]]


class SchemeStep(NamedTuple):
    formula: Formula  # in earlier steps
    inputs: Sequence[int]  # those steps
    earns_allowance: bool  # a student may well round its result without writing it down


class StepVariant(NamedTuple):
    """One step, as someone who makes a known mistake would work it."""

    mistake: Mistake | None  # None for another right way
    odds: float  # 1 for a common mistake
    habit: str  # equal wherever the same mistake is made
    words: str  # with %s for the name of each step that it is `about`
    about: Sequence[int]
    formula: Formula


class Asked(NamedTuple):
    step: int
    part: int  # 0 for the forward pass, 1 for the backward pass and 2 for the update
    idle: float  # the figure that takes no work: 0, or the old weight


class Convention(NamedTuple):
    """One way in which a whole sheet can be right."""

    remark: str
    evidence: int  # how many answers must bear it out
    factors: Sequence[float]  # each answer is its step's result times this
    exact: Sequence[float]  # the answers
    formulas: Mapping[int, Formula]  # in place of these steps' own


class Scheme(NamedTuple):
    steps: Sequence[SchemeStep]
    questions: Sequence[Asked]
    conventions: Sequence[Convention]  # the graph's own comes first
    variants: Callable[[int], Sequence[StepVariant]]  # of a step, written when first wanted
    functions: Functions  # all but "step", "sum" and "product"


# A number and two bounds on its error. The allowance is what rounding the unwritten steps can cost.
# The doubt is wider: it takes every operation to be rounded, and every written figure too.
Estimate = tuple[float, float, float]


def estimate(
    formula: Formula,
    known: Sequence[Estimate],
    functions: Functions,
    rounding_error: Callable[[float], float],
) -> Estimate:
    """Work a formula out from the steps that are known.

    >>> estimate(("product", 2.0, ("step", 0)), [(0.5, 0.0, 0.01)], {}, lambda x: 0.0)
    (1.0, 0.0, 0.02)
    """
    if not isinstance(formula, tuple):
        return formula, 0.0, 0.0
    if (name := formula[0]) == "step":
        return known[int(formula[1])]
    parts = []
    for part in formula[1:]:
        x, allowance, doubt = estimate(part, known, functions, rounding_error)
        is_computed = isinstance(part, tuple) and part[0] != "step"
        parts.append((x, allowance, doubt + rounding_error(x) if is_computed else doubt))
    if name == "product":
        value, allowance, doubt = 1.0, 0.0, 0.0
        for x, x_allowance, x_doubt in parts:
            allowance = abs(value) * x_allowance + (abs(x) + x_allowance) * allowance
            doubt = abs(value) * x_doubt + (abs(x) + x_doubt) * doubt
            value *= x
        return value, allowance, doubt
    xs, allowances, doubts = zip((0.0, 0.0, 0.0), *parts)
    if name == "sum":
        is_noise = abs(value := sum(xs)) < 1e-15 * sum(map(abs, xs))  # as in 0.1 + 0.2 − 0.3
        return 0.0 if is_noise else value, sum(allowances), sum(doubts)
    function, xs = functions[name], xs[1:]
    value = function(xs)

    def spread(errors: Sequence[float]) -> float:
        total = 0.0
        for i, error in enumerate(errors):
            moved = [[*xs[:i], xs[i] + shift, *xs[i + 1 :]] for shift in (error, -error) if error]
            gaps = [abs(function(arguments) - value) for arguments in moved]
            total += max(filter(math.isfinite, gaps), default=0.0)
        return total

    return value, spread(allowances[1:]), spread(doubts[1:])
