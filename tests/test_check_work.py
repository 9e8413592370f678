import math

import numpy as np
import pandas as pd
import pytest

import autograd as ag
from autograd import Value, examples


def check(claims):
    return ag.check_work(examples.worked_example().loss, claims)


def test_the_notes_one_slip_is_found():
    right = {"z10": 0.17, "z11": 0.09, "a10": 0.54, "a11": 0.52, "z20": 0.27, "z21": 0.43}
    right |= {"a20": 0.57, "a21": 0.61, "L": 0.072, "∂L / ∂a20": 0.37, "da20/dz20": 0.25}
    right |= {"dz20/dw1_10": 0.54, "dL/dw1_10": 0.049}
    close = {"dL/da10": 0.02557, "da10/dz10": 0.2484}
    report = check(right | close | {"dL/dw0_10": 0.0034, "dz10/dw0_10": 0.54})
    assert [row.verdict for row in report.rows] == ["right"] * 13 + ["close"] * 2 + ["wrong"] * 2
    assert not report.ok and check(right | close).ok
    assert [row.note for row in report.slips] == ["dz10/dw0_10 is x1 = 0.2; 0.54 is a10."]
    assert report.rows[-2].follows_from == ("dz10/dw0_10",)


@pytest.mark.parametrize(
    ("exact", "claim", "verdict"),
    [
        (0.0012, 0, "wrong"),
        (0.0012, "0.00", "wrong"),
        (0.0012, 0.001, "right"),
        (0.0, 0, "right"),
        (0.054, 0.1, "wrong"),
        (0.54, 0.5, "right"),
        (0.54, "0.50", "wrong"),
        (0.567, 0.56, "close"),
        (0.567, np.float32(0.57), "right"),
        (1.4, 1, "wrong"),
        (-0.125, "−0.13", "right"),
        (0.1 + 0.2, "0.300000000000000000", "right"),
    ],
)
def test_digits(exact, claim, verdict):
    for claims in {"y": claim}, pd.Series({"y": claim}):
        assert ag.check_work(Value(exact, "y"), claims).rows[0].verdict == verdict


def test_zero_is_right_for_rounding_error_but_not_for_a_tiny_gradient():
    x, big = Value(math.pi / 2, "x"), Value(40.0, "x")
    assert ag.check_work(x.sin().named("y"), {"dy/dx": 0}).ok
    assert not ag.check_work(big.sigmoid().named("y"), {"dy/dx": 0}).ok


def test_a_wrong_value_carries_forward_and_a_sign_error_is_named():
    report = check({"a20": 0.69, "z20": 0.8, "dL/da20": 0.49, "dL/da21": 0.095})
    assert [row.key for row in report.slips] == ["z20", "dL/da21"]
    assert "sign" in report.slips[1].note


@pytest.mark.parametrize(
    ("claims", "error", "message"),
    [
        ({"dL/dw010": 1}, ValueError, "w0_10"),
        ({"a20": "half"}, ValueError, "not a number"),
        ({"a20": math.nan}, ValueError, "finite"),
        ({"a20": None}, TypeError, "NoneType"),
        ({}, ValueError, "no claims"),
    ],
)
def test_bad_claims(claims, error, message):
    with pytest.raises(error, match=message):
        check(claims)


def test_labels_stay_text():
    x = Value(2.0, "</text><b>")
    report = ag.check_work((x * x).named("a/d"), {"da/d/d</text><b>": 5})
    assert report.rows[0].exact == 4 and x.grad == 0
    assert "<b>" not in report._repr_html_() and "&lt;b&gt;" in report._repr_html_()
