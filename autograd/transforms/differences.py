"""Check derivatives against finite differences."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Sequence

from ..engine import Scalar
from . import trees
from .differentiate import Run, flatten_result
from .passes import jacobian_rows


def gradcheck(f: Callable[..., object], *args: object, tolerance: float = 1e-6) -> bool:
    """True if `f`'s derivatives at `args` match finite differences; else an `AssertionError`.

    The differences are taken on plain numbers, so it also finds a function that acts differently
    on `Value`s. Where `f` fails on plain numbers, as `x.exp()` does, they are taken on `Value`s.

    >>> gradcheck(lambda x, y: x * y**2, 1.0, 2.0)
    True
    """
    scalars, form = trees.flatten(args, keep_numpy=True)
    if not (point := list(map(trees.number_of, scalars))):
        raise TypeError("gradcheck needs the point to check at: gradcheck(f, 1.0, 2.0)")

    def of_scalars(xs: Sequence[Scalar]) -> object:
        return f(*trees.unflatten(form, xs))

    def outputs(j: int, step: float) -> Sequence[Scalar]:
        moved = [x + step if i == j else x for i, x in enumerate(point)]
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # a step may leave the function's domain
                return flatten_result(of_scalars(moved))[0]
        except Exception:
            return Run(of_scalars, [moved], {}, [0]).ys

    run = Run(of_scalars, [point], {}, [0])
    if not run.agrees_with(plain := outputs(0, 0.0)):
        raise AssertionError(
            f"the function acts differently on Values: it gives {trees.without_values(run.ys)} on "
            f"them, and {trees.without_values(plain)} on plain numbers. Look for a test of a type, "
            "such as isinstance(x, float), or for random numbers."
        )
    for j, column in enumerate(zip(*jacobian_rows(run.ys, run.xs, keep_graph=False))):
        unsettled = dict.fromkeys(range(len(column)), math.nan)
        # No one step suits every function, so a slope passes if any step confirms it.
        for scale in (1e-3, 1e-5, 1e-7):
            for size in dict.fromkeys([max(abs(point[j]), 1.0), abs(point[j]) or 1.0]):
                step = 2.0 ** round(math.log2(scale * size))
                near = [outputs(j, k * step) for k in (-2, -1, 1, 2) if unsettled]
                for i in list(unsettled):
                    a, b, c, d = (trees.number_of(ys[i]) for ys in near)
                    estimate = (8 * (c - b) - (d - a)) / (12 * step)
                    rounding = 1e-15 * max(map(abs, (a, b, c, d))) / (1e-3 * size)
                    if abs(estimate - column[i]) <= tolerance * abs(estimate) + rounding:
                        del unsettled[i]
                    elif math.isnan(unsettled[i]):
                        unsettled[i] = estimate
        for i, estimate in unsettled.items():
            raise AssertionError(
                f"the derivative of output {i} in input {j} (at {point[j]}) is {column[i]}, but "
                f"finite differences give {estimate}. Either that derivative is wrong, or the "
                "function acts differently on Values."
            )
    return True
