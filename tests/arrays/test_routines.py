"""Every routine and ufunc that we take gives what NumPy gives on floats."""

import inspect
import math
import pickle
import re
import warnings

import numpy as np
import pytest
from calls import ANY_NUMBERS, FINITE_NUMBERS, calls
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import autograd as ag
from autograd import Value
from autograd.arrays import routines, scalars

EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, -2.5, math.inf, -math.inf, math.nan]
ordinary = st.integers(-400, 400).map(lambda n: n / 100)
anything = st.sampled_from(EDGES) | ordinary
CALLS = calls(ANY_NUMBERS) + calls(FINITE_NUMBERS)


def outcome(f, point):
    """What `f` gives on floats, and what it gives on Values, inside a transform."""
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = f(np.array(point))
        return ag.grad(lambda p: (0.0, f(p)), has_aux=True)(np.array(point))[1], expected


def assert_same(found, expected, note):
    if isinstance(expected, (list, tuple)):
        assert len(found) == len(expected), note
        for pair in zip(found, expected):
            assert_same(*pair, note)
        return
    found, expected = np.asarray(found), np.asarray(expected)
    assert found.shape == expected.shape and (found.dtype == bool) == (expected.dtype == bool), note
    np.testing.assert_allclose(found.astype(float), expected, 1e-9, 1e-11, err_msg=note)


def is_in_this_numpy(call):
    try:
        return all(eval(name) is not None for name in re.findall(r"np\.[\w.]*\w", call))
    except AttributeError:
        return False


def compare(text, point):
    for call in filter(is_in_this_numpy, calls(text)):

        def f(p, call=call):
            names = {"x": p[:4], "y": p[4:8], "a": p[8], "M": p[9:18].reshape(3, 3)}
            return eval(call, {"np": np, "T": p[:18].reshape(2, 3, 3)} | names)

        assert_same(*outcome(f, point), f"{call} at {point}")


@settings(max_examples=15)
@given(st.lists(anything, min_size=18, max_size=18))
def test_routines_on_any_numbers(point):
    compare(ANY_NUMBERS, point)


@settings(max_examples=15)
@given(st.lists(ordinary, min_size=18, max_size=18))
def test_routines_on_finite_numbers(point):
    compare(FINITE_NUMBERS, point)


def test_every_routine_has_a_call():
    names = {name for call in CALLS for name in re.findall(r"np\.[\w.]+(?=\()", call)}
    called = {eval(name) for name in names if is_in_this_numpy(name)}
    assert {*routines.ROUTINES, *routines.AS_THEY_ARE} - called == set()


def test_every_routine_takes_its_arguments_in_numpys_order():
    def positional(function):
        found = inspect.signature(function).parameters.values()
        return [p.name for p in found if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]

    for function, routine in routines.ROUTINES.items():
        try:
            theirs, ours = positional(function), positional(routine)
        except ValueError:  # written in C, with no signature
            continue
        assert ours[1:] == theirs[1 : len(ours)], function


def is_taken(ufunc):
    try:
        return any("d" in types[: ufunc.nin] for types in ufunc.types) and (
            ufunc.__name__ in ("divmod", "modf") or scalars.function_for(ufunc)
        )
    except TypeError:
        return False


EVERY_UFUNC = {f for home in (np, special) for f in vars(home).values() if isinstance(f, np.ufunc)}
UFUNCS = sorted(filter(is_taken, EVERY_UFUNC), key=lambda ufunc: ufunc.__name__)


def test_the_real_ufuncs_are_taken_but_for_those_that_the_docs_list():
    real = {f for f in vars(np).values() if isinstance(f, np.ufunc) and not f.signature}
    real = {f for f in real if any(types.startswith("d") for types in f.types)}
    assert {f.__name__ for f in real - set(UFUNCS)} == {"nextafter", "spacing", "frexp"}


@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
@settings(max_examples=3)
@given(st.lists(ordinary | st.floats(-30, 30, allow_subnormal=False), min_size=4, max_size=4))
def test_a_ufunc(ufunc, numbers):
    def f(p):
        if ufunc.nin == 1:
            return ufunc(p), ufunc(p[-1])
        if ufunc is np.ldexp:
            return ufunc(p[:, None], np.array([-2, 0, 3]))
        return ufunc(p[:, None], p), ufunc(p[-1], p[-2]), ufunc(2.0, p), ufunc.outer(p[-2:], p)

    assert_same(*outcome(f, EDGES + numbers), "")


@pytest.mark.parametrize(
    "ufunc",
    [
        f
        for f in UFUNCS
        if f.nin == 2
        and hasattr(np, f.__name__)
        and ("dd->d" in f.types or "logical" in f.__name__)
    ],
)
@settings(max_examples=5)
@given(st.lists(anything, min_size=1, max_size=4))
def test_a_ufuncs_methods(ufunc, numbers):
    def f(p):
        if ufunc in (np.power, np.arctan2):  # NumPy's vector loops for these skip the middle terms
            return ufunc.reduce(p[:2]), ufunc.accumulate(p[:2])
        return ufunc.reduce(p), ufunc.reduce(p[:1]), ufunc.accumulate(p), ufunc.reduceat(p, [0])

    def with_where(p):
        return ufunc.reduce(p, initial=0.5, where=np.arange(len(p)) != 1)

    assert_same(*outcome(f, numbers), "")
    try:
        assert_same(*outcome(with_where, numbers), "")
    except TypeError as error:
        assert ufunc.identity is None and "where=" in str(error)


@pytest.mark.parametrize(
    ("call", "keyword"),
    [
        ("np.linspace(x[0], 1, retstep=True)", "retstep"),
        ("np.cov(x, fweights=[1, 2])", "fweights"),
        ("np.take(x, 5, mode='wrap')", "mode"),
        ("np.searchsorted(x, 1, sorter=[1, 0])", "sorter"),
        ("np.quantile(x, 0.5, method='lower')", "method"),
        ("np.nanmean(x, where=x > 0)", "where"),
        ("np.nanmedian(x, overwrite_input=True)", "overwrite_input"),
        ("np.sum(x, dtype=int)", "dtype"),
        ("np.sum(x, dtype=bool)", "dtype"),
        ("np.einsum('i,i', x, x, dtype=int)", "dtype"),
        ("np.clip(x, 0, 1, where=x > 0)", "where"),
        ("np.matmul(x, x, axes=[0, 0, ()])", "axes"),
    ],
)
def test_a_keyword_that_is_not_handled_is_refused_by_name(call, keyword):
    with pytest.raises(TypeError, match=rf"{keyword}.*cannot carry a gradient"):
        ag.grad(lambda x: eval(call))(np.array([1.0, 2.0]))


@pytest.mark.parametrize(
    ("f", "point"),
    [
        (lambda p: np.median(p), [-math.inf, 1.0]),
        (lambda p: special.xlogy(*p), [0.0, -1.0]),
        (lambda p: np.interp(1.0, [0, 1, 2], p), [3.0, 5.0, math.inf]),
        (lambda p: np.hypot.reduce(p), [-1.3]),
        (lambda p: np.logspace(p[0], 2, 3, True), [0.0]),
    ],
)
def test_an_edge(f, point):
    assert_same(*outcome(f, point), "")


@pytest.mark.parametrize("wrap", [lambda f: f, ag.jit], ids=["engine", "jit"])
class TestSlopes:
    @pytest.mark.parametrize("q", [0.0, 0.3, 0.5, 1.0])
    def test_of_a_quantile_in_its_share(self, wrap, q):
        assert wrap(ag.grad(lambda q: np.quantile(np.arange(5.0), q)))(q) == 4
        assert wrap(ag.grad(lambda q: np.percentile(np.arange(5.0), q)))(100 * q) == 0.04

    def test_of_cholesky_are_symmetric(self, wrap):
        def log_det(S):
            return 2 * np.log(np.diag(np.linalg.cholesky(S))).sum()

        S = np.linalg.inv([[4.0, 1.0, 0.3], [1.0, 3.0, -0.7], [0.3, -0.7, 2.0]])
        np.testing.assert_allclose(wrap(ag.grad(log_det))(S), np.linalg.inv(S))
        found = wrap(ag.grad(lambda S: log_det(2 * S + np.eye(3))))(S)
        np.testing.assert_allclose(found, 2 * np.linalg.inv(2 * S + np.eye(3)))

    def test_of_cholesky_where_only_the_lower_triangle_is_filled(self, wrap):
        def f(A):
            return np.linalg.cholesky(np.tril(A) + A[0, 0] * np.eye(2))[1, 0]

        assert wrap(ag.grad(f))(2 * np.eye(2)).tolist() == [[0, 0], [0.5, 0]]

    def test_of_xlogy_and_interp_at_their_special_points(self, wrap):
        assert wrap(ag.grad(lambda x: special.xlogy(x, math.e)))(0.0) == 1
        assert wrap(ag.grad(lambda x: np.interp(x, [0, 1, 2], [0, 2, 4])))(1.0) == 2


@given(st.lists(ordinary, min_size=3, max_size=6, unique=True))
def test_a_correlation_is_at_most_1(numbers):
    assert abs(outcome(lambda v: np.corrcoef(v, 3 * v), numbers)[0]).max() <= 1


@pytest.mark.filterwarnings("ignore:.*runs uncompiled")
def test_knots_that_are_out_of_order():
    def interpolated(x, knots):
        return np.interp(x, knots, [1.0, 0.0, 3.0, 2.0])

    def place(x, knots):
        return np.searchsorted(knots, x)

    in_order, jumbled = np.arange(4.0), np.array([3.0, 2.0, 0.0, 1.0])
    for f in ag.jit(interpolated), ag.jit(place):
        for knots in in_order, jumbled:
            assert f(0.5, knots) == f.f(0.5, knots)
    with pytest.raises(ValueError, match="increasing order"):
        ag.grad(interpolated)(0.5, jumbled)


def test_a_pickle_names_only_public_paths():
    stored = pickle.dumps(ag.array([Value(1.0), 2.0]), protocol=0)
    assert b"autograd.arrays\nValueArray" in stored
    older = stored.replace(b"autograd.arrays\n", b"autograd.arrays.value_array\n")
    assert [np.exp(pickle.loads(text))[0].data for text in (stored, older)] == [math.e] * 2
