"""Everyday NumPy and SciPy, as functions of a vector `x` of 6 and a matrix `M` of 3 by 3."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

DATA = np.array([0.5, -1.0, 2.0, 0.25, 1.5, -0.75])
TABLE = np.arange(18.0).reshape(6, 3) % 5 - 1.5
KNOTS = np.array([-1.5, -0.4, 0.1, 0.8, 1.1, 1.6])
GROUPS = np.array([2, 0, 0, 1, 2, 2])

EXPRESSIONS = """
x + DATA * x - 2 / (x * x + 1)
DATA / x - x / DATA
2.0**x + np.abs(x) ** DATA + np.power(np.abs(x), x)
np.float64(3) * x[0] - np.int64(2) / x[1] + np.float64(0.5) * x
x[0] * DATA + DATA / x[1]
-x + (+x) * abs(x)
x % 0.7 + 5 % x + x // 0.7
np.divmod(x, 0.7)[1] + np.modf(x * 3)[0] + np.fmod(x, 0.3)
np.exp(x) + np.expm1(x) + np.exp2(x)
np.log(x * x) + np.log1p(x * x) + np.log2(x * x) + np.log10(x * x)
np.sqrt(np.fabs(x)) + np.cbrt(x) + np.square(x) + np.reciprocal(x)
np.sin(x) + np.cos(x) * np.tan(x / 3)
np.arcsin(x / 3) + np.arccos(x / 4) + np.arctan(x)
np.sinh(x) + np.cosh(x) * np.tanh(x)
np.arcsinh(x) + np.arccosh(2 + x * x) + np.arctanh(x / 3)
np.arctan2(x, DATA) + np.arctan2(1.0, x) + np.arctan2(x[0], x[1])
np.hypot(DATA, x) + np.hypot(x[0], 2)
np.logaddexp(0, x) + np.logaddexp2(x, DATA)
np.sign(x) * x + np.copysign(x, DATA) + np.heaviside(x, 0.5)
x * (np.floor(x) + np.ceil(x) + np.trunc(x) + np.rint(x))
x * np.round(x, 1) + x.round()
np.degrees(x) + np.radians(x) + np.deg2rad(x[0])
np.sinc(x) + np.sinc(x * 0) + np.sinc(x / 20)
special.gammaln(x * x) + special.digamma(x) + special.gamma(x)
special.erf(x) * special.erfc(x / 2)
special.ndtr(x) + special.log_ndtr(x) + special.log_ndtr(x - 50) / 1000
special.expit(x) + special.logit(0.5 + x / 5) + special.log_expit(x)
special.xlogy(GROUPS, x * x * GROUPS) + special.xlog1py(x, x * x)
np.tanh(np.maximum(0, x))
np.log(np.clip(x, 0.2, 0.9))
np.exp(np.minimum(x, DATA)) + np.fmax(x, np.nan) + np.fmin(x, 0)
x.clip(min=0) + x.clip(-0.5, 0.5) + np.clip(x, None, x[0]) + np.clip(DATA, x[0] - 1, x[0])
np.sqrt(np.where(x > 0, x, 1.0))
np.where(x > 0, np.sqrt(x), x * x)
np.where(DATA > 0, x, 0) + np.where(x[0] > 0, x, DATA)
np.where((x > -0.5) & (x < 0.9), x, 0) + np.where(~(x > 0) | (x > 1), x, 2)
np.where(np.logical_xor(x > 0, DATA > 0), x, 0) * np.logical_not(x > 1)
np.select([x < -1, x < 0.5], [x * x, -x], 2 * x)
(x > 0) * x + (x <= DATA).astype(float) * x * x
x * ((x > 0) + (x > 0.5)) + x * ((x > 0) * (x < 1))
x * (x > 0).sum() + (x < 0).mean() + np.count_nonzero(x > 0.5)
x * np.any(x > 1) + x * (x > -1).all() + np.any(M > 1, axis=0) @ M[0]
x * np.cumsum(x > 0)
x[np.maximum.accumulate(x > 1)].sum() + x[np.pad(x[1:-1] > 0, 1)].sum() + np.diff(x > 0).sum()
M[np.outer(x[:3] > 0, x[3:] > 0)].sum() + M[np.tril(M > 0)].sum() + x[0] * ((x > 0) @ (x < 1))
x[x > 0].sum() + np.sum(x[x < 0.5] ** 2)
np.log(x[x > 0]).mean() + x[x > 0].max() + np.prod(x[x < 0])
(x[x > 0] * (2 * x)[x > 0]).sum()
x[DATA > 0] + x[[0, -1, 2, 2]]
x[GROUPS] + np.take(x, GROUPS) + M[GROUPS, GROUPS[::-1]]
x[::-1] * x[None, :] + x[1:2, None]
x[np.argmax(x)] + x[x.argmin()] + M[np.arange(3), M.argmax(axis=1)]
M[:, np.argmax(M[0])] + M[np.argmin(M[1])] + M[..., M.argmin(0)]
M[M.argmax(0), M.argmin(1)]
x[(np.abs(x) * 2).astype(int)]
np.sort(x) + x[np.argsort(-x)] + np.sort(M, axis=0).ravel()[:6]
np.take_along_axis(M, np.argsort(M, axis=1), 1)
np.median(x) + np.percentile(x, 30) + np.quantile(M, 0.8, axis=1)
np.where(np.isnan(np.log(x)), 0, x) + np.isfinite(x) * x + np.isinf(x)
np.nan_to_num(np.where(x > 0, x, np.nan)) + np.nansum(np.where(x > 0, x, np.nan))
np.nanmean(np.append(x, np.nan)) + np.nanmax(np.append(x, np.nan))
x * np.isclose(x, x + 1e-9) + x * np.allclose(x, DATA) + np.isclose(x[0], 5)
x.sum() + np.sum(M, axis=0) + M.sum(1) + M.sum((0, 1))
M / M.sum(axis=-1, keepdims=True)
x.mean() + M.mean(axis=0) + np.mean(M, 1)
x.var() + x.std(ddof=1) + np.var(M, axis=0) + np.std(M, 1)
x.prod() + np.prod(M, axis=1)
x.max() + x.min() + M.max(axis=0) + np.min(M, 1) + np.ptp(x)
np.sum(x, where=x > 0) + np.max(x, initial=5.0) + np.mean(x, where=DATA > 0)
np.cumsum(x) + x.cumprod() + np.maximum.accumulate(x) + M.cumsum(axis=1).ravel()[:6]
np.average(x, weights=DATA**2) + np.average(TABLE, axis=0, weights=x * x)
np.logaddexp.reduce(x) + np.logaddexp.reduce(M, axis=1)
np.exp(M - M.max(1, keepdims=True)) / np.exp(M - M.max(1, keepdims=True)).sum(1, keepdims=True)
np.diff(x) + np.diff(x, prepend=0.0)[1:] + np.ediff1d(x)
np.gradient(x, 0.5) + np.gradient(x, KNOTS)
np.cov(M) + np.corrcoef(x, DATA)[0, 1] + np.cov(x)
x @ x + x @ TABLE + M @ M[0]
TABLE @ M @ M.T
np.stack([M, M.T]) @ M + (np.stack([M, M.T]) @ M[0])[:, None] + (M[0] @ np.stack([M, M]))[:, None]
np.dot(x, DATA) + np.dot(TABLE, M) + x.dot(TABLE) + np.dot(x[0], 2) + TABLE.dot(M)
np.dot(np.stack([M, M.T]), np.stack([M, M * M]))
np.inner(M, M) + np.vdot(M, M) + np.outer(x[:3], x[3:]) + np.tensordot(M, M, 1)
np.einsum("ij,jk->ik", M, M) + np.einsum("i,ij,j", x, TABLE, M[0]) + np.einsum("ii", M)
np.einsum("...i,...i->...", M, M) + np.einsum("ii->i", M) + np.einsum(M, [0, 1], [1])
np.einsum("ij->ji", M) + np.einsum("i,j", x[:3], DATA[:3]) + np.einsum("ij,ij", M, M)
np.subtract.outer(x, DATA) ** 2
np.kron(M, np.eye(2)) + np.trace(M) + M.trace()
np.cross(x[:3], x[3:]) + np.cross(M[0], DATA[:3])
np.convolve(x, DATA[:3], "same") + np.correlate(x, x[:2], "same")
np.polyval(x, DATA) + np.polyval(DATA, x) + np.vander(x, 3).sum(1)
np.interp(x, KNOTS, DATA) + np.interp(DATA, KNOTS, x) + np.interp(x[0], KNOTS, x)
np.interp(DATA, KNOTS + x / 20, x, left=0, right=x[0])
np.linspace(x[0], x[1], 4) + np.linspace(0, x[2], 4, endpoint=False)
np.exp(np.concatenate([x, [1.0], DATA]))
np.sin(np.stack([x[0], x[1], 1.0])) + np.cos(np.hstack([0.0, x[:2]]))
np.exp(np.vstack([x, DATA])) + np.column_stack([x, DATA]).T
np.exp(np.append(x, 1)) + np.exp(np.insert(x, 0, 1)) + np.exp(np.r_[x, x[0]])
np.tanh(np.pad(x, 1)) + np.pad(x, 1, mode="edge")
np.exp(np.diag(x[:3])) + np.diag(M) + np.tril(M) + np.triu(M, 1)
np.block([[M, np.eye(3)], [np.zeros((3, 3)), M.T]])
np.roll(x, 1) + np.flip(x) + np.tile(x[:3], 2) + np.repeat(x[:2], 3) + np.delete(M, [0, 1, 2])
x.reshape(2, 3).T.ravel() + np.squeeze(np.expand_dims(x, 0)) + M.flatten()[:6]
np.split(x, 2)[1] + np.broadcast_to(x[0], 3) + np.atleast_1d(x[1]) + np.meshgrid(x[:3], x[3:])[1]
np.exp(np.zeros_like(x)) * x + np.ones_like(x) + np.full_like(x, x[0])
np.exp(x.astype(float)) + x.copy() + x.real + np.conj(x)
np.real(x) + np.imag(x) + x.imag + M.real.sum() + M.imag.sum()
np.exp(np.asarray(x)) + np.arcsinh(np.array([x[0]])) + np.hypot(np.array(list(x)), 2)
np.exp(np.array([x[0], 1.0], like=x)) + np.sin(np.zeros(2, like=x))
np.exp(np.array([x[0], 1.0]) * x[1]) + np.exp(np.array([x[0], 1.0]) + x[:2])
np.array([[np.cos(x[0]), 0], [1, x[1]]]) @ np.array([x[2], 1.0])
np.apply_along_axis(lambda row: row @ row, 1, M) + np.vectorize(lambda v: v * v)(x[:3])
np.bincount(GROUPS, weights=x) + np.add.reduceat(x, [0, 2, 3])
np.logspace(x[0], x[1], 3) + np.nanstd(np.append(x, np.nan), ddof=1) + np.compress(DATA > 0, x)[1:]
(x @ x).T + x[0].sum() + x[1].real + x[2].reshape(1, 1)
np.choose(GROUPS, [x, -x, x * x]) + np.polyint(x)[:6]
sliding_window_view(x, 3).mean(axis=1)
np.linalg.norm(x) + np.linalg.norm(M) + np.linalg.norm(M, axis=1)
np.linalg.norm(x, 1) + np.linalg.norm(x, np.inf) + np.linalg.norm(x, 3)
np.linalg.norm(M, 1) + 2 * np.linalg.norm(M, np.inf) + np.linalg.norm(M, axis=0, keepdims=True)
np.linalg.solve(M, x[:3]) + np.linalg.solve(M, TABLE[:3]) + np.linalg.solve(TABLE[:3], x[3:])
np.linalg.inv(M) + np.linalg.inv(np.stack([M, M.T])) + np.linalg.inv(M[:1, :1])
np.linalg.det(M) + np.linalg.det(np.stack([M, M[::-1]])) + np.linalg.det(M[:2, :2])
np.linalg.slogdet(M)[0] * np.linalg.slogdet(M)[1]
np.linalg.solve(np.outer(x, DATA) + np.roll(np.diag(x + 3), 1, 0), DATA)
np.linalg.det(np.outer(x, DATA) + np.roll(np.diag(x + 3), 1, 0))
np.linalg.cholesky(M @ M.T + np.eye(3)) + np.linalg.cholesky(M + 9 * np.eye(3))
np.linalg.matrix_power(M, 3) + np.linalg.matrix_power(M, -1) + np.linalg.multi_dot([M, M, M])
sum(x) + np.sum([x[0], x[1]]) + np.mean([v * v for v in x])
"""

# Statements, which leave their result in y.
PROGRAMS = """
h = x * 2; h[h < 0] = 0; y = np.exp(h)
y = x.copy(); y[y > 0] *= 3; y[y < -1] += x[0]
y = np.zeros_like(x); y[x > 0] = np.sqrt(x[x > 0]); y[~(x > 0)] = x[~(x > 0)] ** 2
y = np.zeros_like(M); y[0, 1] = x[0]; y[1:] += x[:3]; y = np.cos(y)
y = np.zeros(3, dtype=x.dtype); y[0] = x[0]; y += x[:3]; y = y @ M
y = x.copy(); y += 1; y *= x; y /= 2; y **= 2
y = np.zeros_like(x); np.add.at(y, GROUPS, x)
y = np.divide(1, x, out=np.zeros_like(x), where=x > 0)
y = M.copy(); np.fill_diagonal(y, x[:3]); y[np.triu_indices(3, 1)] = 0; y = np.exp(y)
y = x.copy(); y[[0, 1]] = y[[1, 0]]; y.sort()
a, b, *rest = x; y = np.exp(a) * np.maximum(b, 0) + len(rest) + x.shape[0]
"""

# What these give depends on the numbers in a way that needs one program for each case.
BRANCHING = """
y = np.sort(x[x > 0])[0] + len(x[x > 0]) * x
y = M[M[:, 0] > 0].sum() + x[np.where(x > 0)[0]].sum() + x[np.nonzero(x > 0.5)].sum()
y = x.copy(); y[np.argmax(x)] = 0
y = max(x) * (x if np.all(x > -1) else -x) + sorted(x)[1]
y = x * DATA[np.argmax(x)] + x * np.digitize(x, KNOTS)
y = np.unique(x) + np.partition(x, 2)[2] + np.extract(x > 0, x).sum() + np.trim_zeros(x)
y = x.copy(); np.put(y, [0], x[1]); np.putmask(y, y > 1, 0.0); np.place(y, y < -1, [2.0])
y = np.piecewise(x, [x < 0, x >= 0], [lambda v: -v, np.sqrt])
"""

STRAIGHT = [f"y = {line}" for line in EXPRESSIONS.strip().splitlines()]
STRAIGHT += PROGRAMS.strip().splitlines()
IDIOMS = STRAIGHT + BRANCHING.strip().splitlines()


def as_function(idiom):
    """The idiom as a function of one vector of 15 numbers."""
    names = globals() | {"special": special, "sliding_window_view": sliding_window_view}
    exec(f"def f(p):\n x, M = p[:6], p[6:].reshape(3, 3)\n {idiom}\n return y", names)
    return names["f"]
