"""`np.linalg` on scalars. Each entry of a factor is one dot product, so n² nodes make one."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..engine import Value
from ..functions.vectors import dot, sum
from ..numerics.operation import Scalar
from ..operations import divide, log, sqrt
from ..rules.rounding import sign
from .advice import unsupported
from .ordering import argmax
from .products import along, matmul
from .scalars import boxed, choose, goes_wrong

Matrix = list[list[Scalar]]


def _less_products(x: Scalar, left: list[Scalar], right: list[Scalar]) -> Scalar:
    return x - dot(left, right) if left else x


def _pick(scalars: list[Scalar], row: Scalar) -> Scalar:
    """`scalars[row]`. In traced code a row is a list of 0s with one 1, and this does not branch."""
    return dot(row, scalars) if isinstance(row, list) else scalars[row]


class _Factors:
    """Gaussian elimination with partial pivoting: `rows` of the matrix, in order, are L·U."""

    def __init__(self, matrix: Matrix) -> None:
        n, columns = len(matrix), [list(column) for column in zip(*matrix)]
        self.rows: list[Scalar] = []
        self.lower: Matrix = []  # by rows, without the diagonal of 1s
        self.upper: Matrix = [[] for _ in range(n)]  # by columns
        self.parity: Scalar = 1.0
        self.is_singular = False
        multipliers: Matrix = [[] for _ in range(n)]  # for each row of the matrix, where it stands
        is_used: list[Scalar] = [False] * n
        for k, column in enumerate(columns):
            rests = [
                0.0 if used is True else _less_products(x, factors, self.upper[k])
                for x, factors, used in zip(column, multipliers, is_used)
            ]
            row = argmax([choose(used, -1.0, abs(x)) for used, x in zip(is_used, rests)])
            is_pivot = [row == i if isinstance(row, Value) else int(row) == i for i in range(n)]
            row = is_pivot if isinstance(row, Value) else int(row)
            self._take_row(row, is_used, multipliers, columns)
            self.upper[k].append(pivot := _pick(rests, row))
            if goes_wrong(pivot == 0):
                self.is_singular = True
                return
            is_used = [choose(now, True, used) for now, used in zip(is_pivot, is_used)]
            for factors, rest, used in zip(multipliers, rests, is_used):
                factors.append(0.0 if used is True else rest / pivot)

    def _take_row(
        self, row: Scalar, is_used: list[Scalar], multipliers: Matrix, columns: Matrix
    ) -> None:
        k, signs = len(self.rows), [1.0]
        for used in is_used[:-1]:  # each unused row that it moves past changes the sign
            signs.append(choose(used, signs[-1], -signs[-1]))
        self.parity *= _pick(signs, row)
        self.rows.append(row)
        self.lower.append(factors := [_pick(list(column), row) for column in zip(*multipliers)])
        for column, above in zip(columns[k + 1 :], self.upper[k + 1 :]):
            above.append(_less_products(_pick(column, row), factors, above))

    def pivots(self) -> list[Scalar]:
        return [column[-1] for column in self.upper]

    def solve(self, right: list[Scalar]) -> list[Scalar]:
        if self.is_singular:
            raise np.linalg.LinAlgError("Singular matrix")
        ys: list[Scalar] = []
        for row, factors in zip(self.rows, self.lower):
            ys.append(_less_products(_pick(right, row), factors, ys))
        xs: list[Scalar] = []
        for i in reversed(range(len(ys))):
            beside = [column[i] for column in self.upper[i + 1 :]]
            xs.insert(0, _less_products(ys[i], beside, xs) / self.upper[i][i])
        return xs


def _for_each_matrix(function: Callable[..., Any], n_axes: int, *stacks: Any) -> Any:
    """`function` of the last two axes of each stack. It gives that many of the last one's axes."""
    stacks = tuple(map(boxed, stacks))
    if stacks[0].ndim < 2 or stacks[0].shape[-1] != stacks[0].shape[-2]:
        raise np.linalg.LinAlgError(f"the matrix must be square, not of shape {stacks[0].shape}")
    batch = np.broadcast_shapes(*[stack.shape[:-2] for stack in stacks])
    stacks = tuple(np.broadcast_to(stack, batch + stack.shape[-2:]) for stack in stacks)
    results = [function(*[stack[i].tolist() for stack in stacks]) for i in np.ndindex(batch)]
    return boxed(results).reshape(stacks[-1].shape[: len(batch) + n_axes])[()]


def solve(a: Any, b: Any) -> Any:
    a, b = boxed(a), boxed(b)
    if b.ndim == 1:
        return solve(a, b[:, None])[..., 0]
    if b.ndim == 0 or a.shape[-1:] != b.shape[-2:-1]:
        raise ValueError(f"solve cannot match a matrix of shape {a.shape} with {b.shape}")

    def solve_one(matrix: Matrix, right: Matrix) -> Any:
        factors = _Factors(matrix)
        return list(zip(*[factors.solve(list(column)) for column in zip(*right)]))

    return _for_each_matrix(solve_one, 2, a, b)


def inv(a: Any) -> Any:
    return solve(a, np.eye(*boxed(a).shape[-1:] or [1]))


def _determinant(matrix: Matrix) -> Scalar:
    factors = _Factors(matrix)
    if not factors.is_singular:
        return functools.reduce(operator.mul, factors.pivots(), factors.parity)
    # It is 0, but its slopes need not be. Bird's recurrence finds them, since it never divides.
    x = boxed(matrix)
    for _ in matrix[1:]:
        step = np.triu(x, 1)
        np.fill_diagonal(step, [-sum(x.diagonal()[i + 1 :]) for i in range(len(x))])
        x = matmul(step, matrix)
    found = x[0, 0] * (-1.0) ** (len(x) - 1)
    return found - found.detach() if isinstance(found, Value) else 0.0


def det(a: Any) -> Any:
    return _for_each_matrix(_determinant, 0, a)


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


def slogdet(a: Any) -> SlogdetResult:
    signs = []

    def log_size(matrix: Matrix) -> Scalar:
        factors = _Factors(matrix)
        pivots = [0.0 * matrix[0][0]] if factors.is_singular else factors.pivots()
        signs.append(functools.reduce(operator.mul, map(sign, pivots), factors.parity))
        return sum([log(abs(pivot)) for pivot in pivots])

    sizes = _for_each_matrix(log_size, 0, a)
    return SlogdetResult(boxed(signs).reshape(boxed(sizes).shape)[()], sizes)


def _cholesky(matrix: Matrix) -> Matrix:
    lower: Matrix = []
    for i, given in enumerate(matrix):
        row: list[Scalar] = []
        for j, above in enumerate(lower):
            row.append(_less_products(given[j], row, above[:j]) / above[j])
        if goes_wrong((square := _less_products(given[i], row, row)) <= 0):
            raise np.linalg.LinAlgError("Matrix is not positive definite")
        lower.append([*row, sqrt(square)])
    return [row + [0.0] * (len(lower) - len(row)) for row in lower]


def cholesky(a: Any, *, upper: bool = False) -> Any:
    if upper:
        return cholesky(boxed(a).swapaxes(-1, -2)).swapaxes(-1, -2)
    return _for_each_matrix(_cholesky, 2, a)


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    axes = tuple(range(np.ndim(x))) if axis is None else tuple(np.atleast_1d(axis).tolist())
    if ord is None or (ord, len(axes)) in [(2, 1), ("fro", 2), ("f", 2)]:
        return along(lambda xs: sqrt(dot(xs, xs)), x, axes, keepdims)
    sizes = np.abs(x)
    if len(axes) == 2 and ord in (1, -1, math.inf, -math.inf):
        sizes = sizes.sum(axes[abs(ord) != 1], keepdims=True)
        ord = math.copysign(math.inf, ord)
    elif len(axes) != 1 or isinstance(ord, str):
        instead = 'ord="fro", 1 or np.inf for a matrix, or a number for a vector'
        raise unsupported("norm", f" of {len(axes)} axes with ord={ord!r}", instead)
    if abs(ord) == math.inf:
        return (np.max if ord > 0 else np.min)(sizes, axes, keepdims=keepdims)
    if ord in (0, 1):
        return np.sum(sizes if ord else sizes != 0, axes, keepdims=keepdims)
    return np.sum(sizes**ord, axes, keepdims=keepdims) ** divide(1.0, ord)
