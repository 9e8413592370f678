"""Calls of each NumPy routine that we take, on vectors `x`, `y` of 4, a matrix `M` of 3 by 3,
a stack `T` of two of those, and a number `a`. The tests require a call for every routine.
"""

# These must agree with NumPy on any numbers, infinities and NaN included.
ANY_NUMBERS = """
np.append(x, a); np.append(M, M, axis=1); np.array_split(x, 3); np.split(M, 3, axis=1)
np.astype(x, float); np.atleast_1d(a); np.atleast_2d(x); np.atleast_3d(x); np.copy(M)
np.block([[M, np.eye(3)]]); np.broadcast_arrays(x, a); np.broadcast_to(x, (2, 4))
np.column_stack([x, y]); np.concatenate([x, [1.0]]); np.concatenate([x, y], dtype=float)
np.delete(M, 1, 0); np.diag(x, 1); np.diag(M, -1); np.diag_indices_from(M); np.diagflat(x)
np.diagonal(T, 0, 1, 2); np.dsplit(T, 3); np.dstack([x, y]); np.expand_dims(x, 1); np.flip(M, 0)
np.fliplr(M); np.flipud(M); np.hsplit(x, 2); np.vsplit(M, 3); np.hstack([x, a], dtype=float)
np.vstack([x, y], dtype=float); np.stack([x, y], 1, dtype=float); np.unstack(M, axis=1)
np.imag(x); np.real(x); np.insert(x, 1, a); np.iscomplexobj(x); np.isrealobj(x)
np.iscomplex(x); np.isreal(x); np.matrix_transpose(T); np.linalg.matrix_transpose(T)
np.may_share_memory(x, x[1:]); np.shares_memory(x, y); np.meshgrid(x, y, indexing="ij")
np.moveaxis(T, 0, 2); np.rollaxis(T, 2); np.swapaxes(T, 0, 1); np.transpose(T, (1, 0, 2))
np.ndim(M); np.shape(a); np.size(M, 1); np.ravel(M, "F"); np.reshape(x, (2, 2), order="F")
np.pad(x, 2); np.pad(M, 1, "reflect"); np.pad(x, 1, constant_values=a); np.pad(x, 2, "wrap")
np.repeat(x, [1, 0, 2, 1]); np.resize(x, 6); np.roll(M, 1, 1); np.rot90(M); np.squeeze(M[:1])
np.tile(x, (2, 1)); np.tril(M, -1); np.triu(T, 1); np.tril_indices_from(M); np.triu_indices_from(M)
np.lib.stride_tricks.sliding_window_view(x, 2); np.linalg.diagonal(T); np.trim_zeros(x)
np.can_cast(x, object); np.result_type(x, object) == object
len(np.array2string(x)) > 0; len(np.array_repr(x)) > 0; len(np.array_str(x)) > 0
np.array([a, 1], like=x); np.asarray([a], like=x); np.asanyarray([a], like=x); np.eye(2, like=x)
np.empty(2, like=x).shape; np.full(2, a, like=x); np.identity(2, like=x); np.ones(2, like=x)
np.zeros(2, like=x); np.zeros_like(x, int); np.ones_like(M, shape=2); np.empty_like(x).shape
np.full_like(x, a); np.full_like(x, 2.5, int); np.zeros_like(a)
np.fill_diagonal(M, a) or M; np.copyto(x, y, where=y > 0) or x; np.place(x, y > 0, [a]) or x
np.put(x, [0, 2], a) or x; np.putmask(x, y > 0, y) or x; np.add.at(x, [0, 0, 1], a) or x
np.einsum("ii->i", M).fill(0) or M; np.einsum("ij->ji", M).__setitem__(0, a) or M
x.astype(float, copy=False).fill(0) or x; np.nan_to_num(x, copy=False) is x and x
np.take(M, 0, 0).fill(0) or M; np.linalg.matrix_power(M, 1).fill(0) or M; x.conj().fill(0) or x
np.choose([0, 1, 1, 0], [x, y]); np.compress(y > 0, x); np.extract(y > 0, x); np.take(M, [1, 5])
np.take(M, 1, -1); np.take(x, [True, False]); np.take_along_axis(M, np.argsort(M), 1)
np.where(x, y, a); np.where(x > 0); np.select([x > 0, y > 0], [x, y], a)
np.piecewise(x, [x < 0], [np.negative, 2.0]); np.apply_along_axis(np.sum, 0, M)
np.clip(x, a, 1); np.clip(x, None, y); np.clip(x, 1, -1); x.clip(max=a); np.clip(x, 0, 1, out=y)
np.round(x, 1); np.around(x, -1); np.fix(x); np.nan_to_num(x); np.nan_to_num(a, nan=1, posinf=2)
np.isclose(x, y); np.isclose(x, x, equal_nan=True); np.isclose(x, a, 0.5, 0.1); np.allclose(x, y)
np.isneginf(x); np.isposinf(x); np.array_equal(x, x); np.array_equiv(x, a); np.isin(x, y)
np.all(x); np.any(M, 0); np.count_nonzero(M, axis=1); np.count_nonzero(x); np.nonzero(M)
np.argwhere(M); np.flatnonzero(x); np.digitize(x, [-1, 0, 2]); np.lexsort((x, y))
np.sum(M, 0, keepdims=True); np.sum(x, initial=a, where=y > 0); np.sum(T, (0, 2), float)
np.sum(M, 0, out=x[:3]); np.prod(M, 1); np.prod(x, where=y > 0); np.mean(T, (0, 1)); np.ptp(M, 0)
np.max(M, 1); np.min(x, initial=1, where=y > 0); np.amax(x); np.amin(T, (0, 2)); np.max(a)
np.cumsum(M); np.cumprod(M, 1); np.cumulative_sum(x, include_initial=True); np.cumulative_prod(x)
np.var(M, 0, ddof=1); np.std(x); np.average(M, 0); np.average(x, weights=[1, 2, 3, 4])
np.average(M, 1, [1, 2, 3], True); np.average([1, 2], weights=x[:2] * 0 + 1)
np.nansum(M, 0); np.nanprod(x); np.nancumsum(x); np.nancumprod(M, 1); np.nanmax(M, 1); np.nanmin(x)
np.nanmean(M, 1); np.nanmean(x, keepdims=True); np.nanmedian(M, axis=0); np.nanmedian(x)
np.nanargmax(np.append(x, 0)); np.nanargmin(np.append(x, 0)); np.nanmean(a)
np.sort(M, 0); np.sort(M, None); np.argsort(x, kind="stable"); np.argmax(M, 1); np.argmin(x)
np.argmax(M, keepdims=True); np.searchsorted(np.sort(x), y, "right"); np.searchsorted([0, 1], a)
np.unique(x); np.unique(M, True, True, True); np.partition(x, 2)[2]; x[np.argpartition(x, 1)[1]]
np.median(x); np.median(M, 1); np.median(T, (0, 1), keepdims=True); np.median(x[:2])
np.quantile(x, 0.3); np.quantile(M, [0, 0.5, 0.9], 1); np.percentile(x, [[25], [75]])
np.diff(x, 2); np.diff(M, axis=0, prepend=a); np.ediff1d(x, to_end=a); np.trapezoid(x, y)
np.trapz(x, dx=a); np.gradient(x); np.gradient(M, 0.5, axis=1); np.gradient(M)
np.interp(x, [-1, 0, 1, 2], y); np.interp(a, [0, 1], x[:2], 7, 8); np.interp(x, [0], [a])
np.bincount([0, 2, 2, 1], x, 5); np.sinc(x); np.vander(x, 3); np.polyval(x, y)
np.polyval([1, 2], a); np.polyadd(x, y[:2]); np.polysub(x, y); np.polyder(x); np.polyint(x)
np.dot(x, y); np.dot(T, M); np.inner(M, T); np.vdot(M, M); np.outer(x, y)
np.kron(x, y); np.tensordot(T, M); np.cross(M, x[:3]); np.trace(M, 1); np.trace(M, dtype=float)
np.convolve(x, y[:2], "same"); np.correlate(x, y, "full"); np.einsum("bij,jk", T, M)
np.einsum("i,i,i", x, y, x, optimize=True); np.einsum(M, [0, 1], [1]); np.einsum("ii", M)
np.linalg.cross(M[0], M[1]); np.linalg.matmul(T, M); np.linalg.outer(x, y); np.linalg.trace(T)
np.linalg.tensordot(M, M, axes=1); np.linalg.vecdot(M, T); np.linalg.vecdot(M, M, axis=0)
M @ x[:3]; x[:3] @ T; T @ x[:3]; np.vecdot(x, y); np.matvec(T, x[:3]); np.vecmat(x[:3], T)
np.linalg.norm(x); np.linalg.norm(x, 0); np.linalg.norm(x, 1); np.linalg.norm(M, 3, 0, True)
np.linalg.norm(x, -np.inf); np.linalg.norm(M, -1); np.linalg.norm(T, np.inf, (2, 1))
"""

# With an infinity or NaN, what these give depends on the order of NumPy's own arithmetic.
FINITE_NUMBERS = """
np.linspace(a, x[0], 4); np.linspace(x, y, 3, False); np.logspace(a, 2, 3, True)
np.linspace(a, 1, 1)
np.logspace(0, a, 3, False, 2.0); np.logspace(0, 1, 2, base=abs(a) + 1); np.quantile(x, 1)
np.cov(M); np.cov(x, y, bias=True); np.cov(M, rowvar=False, ddof=2); np.cov(x); np.dot(a, x)
np.corrcoef(x + 9 * np.arange(4), y - 9 * np.arange(4) ** 2); np.corrcoef(M + 9 * np.eye(3))
np.nanvar(np.append(x, np.nan), ddof=1); np.nanstd(M, 0); np.polymul(x + 9, y + 9)
np.gradient(x, [0, 1, 3, 4], edge_order=2); np.gradient(x, abs(a) + 1)
np.linalg.det(T); np.linalg.slogdet(T + 20 * np.eye(3)[::-1]); np.linalg.inv(T + 20 * np.eye(3))
np.linalg.solve(M + 20 * np.eye(3)[[1, 2, 0]], x[:3]); np.linalg.solve(M + 20 * np.eye(3), T)
np.linalg.cholesky(M @ M.T + np.eye(3)); np.linalg.cholesky(T + 20 * np.eye(3))
np.linalg.matrix_power(T, 3); np.linalg.matrix_power(T, 0); np.linalg.matrix_rank(M)
np.linalg.matrix_power(T + 20 * np.eye(3), -2); np.linalg.multi_dot([M, M, x[:3]])
"""


def calls(text):
    return [call.strip() for call in text.strip().replace("\n", ";").split(";")]
