"""What to write instead, where NumPy code cannot run on `Value`s."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence

from ..numerics.operation import T
from ..value.transform_state import NoDerivative

# Each row has some functions of NumPy's or SciPy's, and what to write for them.
_INSTEAD = {
    "lstsq": "np.linalg.solve(A.T @ A, A.T @ b)",
    "pinv": "np.linalg.solve(A.T @ A, A.T)",
    "polyfit": "np.linalg.solve(V.T @ V, V.T @ y), with V = np.vander(x, degree + 1)",
    "beta betaln": "it with betaln(a, b) = gammaln(a) + gammaln(b) - gammaln(a + b)",
    "logsumexp": "np.logaddexp.reduce(x, axis)",
    "log_softmax": "x - np.logaddexp.reduce(x, axis, keepdims=True)",
    "solve solve_triangular cho_solve": "np.linalg.solve",
    "cholesky cho_factor": "np.linalg.cholesky",
    "inv det norm": "the function of that name in np.linalg",
    "pdf logpdf pmf logpmf cdf logcdf sf logsf": (
        "its formula, with scipy.special's gammaln, ndtr or log_ndtr"
    ),
    "brentq brenth bisect ridder toms748 newton root_scalar fsolve root fixed_point": (
        "the search on plain numbers (.data), and then one Newton step on Values"
    ),
    "minimize minimize_scalar least_squares curve_fit": (
        "the search on plain numbers (.data), and then one Newton step on the objective's slope"
    ),
    "solve_ivp odeint": "the integrator's steps with ag.scan",
    "quad dblquad quad_vec": "a weighted sum over fixed points, or np.trapezoid",
    "CubicSpline interp1d make_interp_spline splrep UnivariateSpline PchipInterpolator": (
        "np.interp, or a fixed matrix times the heights"
    ),
}


def unsupported(name: str, detail: str = "", instead: str = "") -> NoDerivative:
    """The error for a call of `name` that cannot carry a gradient."""
    instead = instead or next(
        (advice for names, advice in _INSTEAD.items() if name in names.split()),
        "it with arithmetic and the functions that can, or give it a derivative with ag.primitive",
    )
    return NoDerivative(
        f"{name}{detail} cannot carry a gradient. Write {instead}. docs/scientists.md has recipes."
    )


def call_routine(
    name: str, routine: Callable[..., T], args: Sequence[object], options: Mapping[str, object]
) -> T:
    """Call our form of a NumPy function. An argument that it does not take is refused by name."""
    try:
        return routine(*args, **options)
    except TypeError:
        try:
            inspect.signature(routine).bind(*args, **options)
        except TypeError as error:
            raise unsupported(name, f", called so ({error}),", "it without that") from None
        raise
