"""Each pass on small programs: what it writes, and that the evaluator finds the same results."""

import doctest
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autograd.compiler import passes
from autograd.compiler.ir import evaluate as evaluating
from autograd.compiler.ir import program as programs
from autograd.compiler.ir.evaluate import evaluate_program
from autograd.compiler.ir.program import UNIFORM, Program, Scan

EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 3.0, -2.0, math.inf, -math.inf, math.nan]
ARITIES = {"add": 2, "multiply": 2, "times": 2, "power": 2, "where": 3, "exp": 1, "<": 2}
ARITIES |= {"sum": 6, "largest": 7, "dot": 12, "affine": 11, "power_log": 2, "identity": 1}


def build(*expressions):
    """A program with an output for each nested tuple, in the input x and the shared leaf w."""
    program = Program()
    leaves = {"x": program.new("input"), "w": program.new("shared")}

    def add(expression):
        if isinstance(expression, tuple):
            return program.apply(expression[0], tuple(map(add, expression[1:])))
        return leaves[expression] if expression in leaves else program.constant(expression)

    return program.with_sinks(list(map(add, expressions)))


def running_sum(reverse):
    """Adds up w · table[t] · 1 from x. Its outputs are the sum, and the carry going into step 0."""
    step = Program()
    carry, item, w = step.new("input"), step.new("input"), step.new("shared", position=0)
    term = step.apply("multiply", (step.apply("multiply", (w, item)), step.constant(1.0)))
    step.new("output", step.apply("add", (carry, term)))
    program = Program()
    x, _, table = program.new("input"), program.new("shared"), program.add_table(np.arange(1.0, 4))
    scan = program.add_scan(Scan(step, 3, reverse, n_carry=1, n_xs=1), [x, table])
    first = program.new("item", program.new("column", scan, position=0), position=0)
    return program.with_sinks([program.new("final", scan, position=0), first])


@pytest.mark.parametrize("module", [programs, evaluating, passes.simplify_program.__module__])
def test_the_examples(module):
    module = pytest.importorskip(module) if isinstance(module, str) else module
    failed, tried = doctest.testmod(module)
    assert tried and not failed


def test_a_common_subexpression_is_one_instruction():
    program = build(("add", ("exp", "x"), ("exp", "x")))
    assert str(program) == "v0 = exp(input[0])\nv1 = add(v0, v0)\noutput[0](v1)"


@pytest.mark.parametrize(("reverse", "first"), [(False, 100.0), (True, 150.0)])
def test_the_evaluator_runs_a_scan(reverse, first):
    assert evaluate_program(running_sum(reverse), [100.0], [10.0]) == ([160.0, first], {})


def test_the_evaluator_adds_up_totals_and_outer_products():
    program = Program()
    x, y = program.new_leaves("input", 2)
    program.new("outer", x, x, y, position=1)
    program.new("total", y, position=2)
    assert evaluate_program(program, [3.0, 5.0]) == ([], {1: 9.0, 2: 20.0})


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (("multiply", "x", ("add", 0.5, 0.5)), "output[0](input[0])"),
        (("where", ("<", 1.0, 2.0), "x", "w"), "output[0](input[0])"),
        (("times", 0.0, "x"), "output[0](0.0)"),
        (("times", "x", 2.0), "v0 = multiply(input[0], 2.0)\noutput[0](v0)"),
        (("power", "x", -1.0), "v0 = divide(1.0, input[0])\noutput[0](v0)"),
        # These must stay, since x may be 0 or infinite.
        (("multiply", "x", 0.0), "v0 = multiply(input[0], 0.0)\noutput[0](v0)"),
        (("times", "x", math.inf), "v0 = times(input[0], inf)\noutput[0](v0)"),
    ],
)
def test_simplify(expression, expected):
    assert str(passes.simplify_program(build(expression))) == expected


def test_a_pass_reaches_into_a_scans_step():
    assert str(passes.optimise(running_sum(reverse=True))).splitlines()[:4] == [
        "v0 = scan[0](input[0], table[0]), 3 steps backwards:",
        "    v0 = multiply(shared[0], input[1])",
        "    v1 = add(input[0], v0)",
        "    output[0](v1)",
    ]


def test_dead_code_goes():
    program = build(("where", 1.0, "x", ("exp", "x")))
    assert "exp" in program.ops and "exp" not in passes.optimise(program).ops


def test_each_side_of_a_split_reduction_is_all_uniform_or_all_not():
    program = passes.split_reductions(build(("dot", *["x", "w"] * 6, *["w", 2.0, "x"] * 4)))
    dots = [i for i, op in enumerate(program.ops) if op == "dot"]
    assert len(dots) == 4 and sum(map(program.terms, dots)) == 12
    for side in (side for i in dots for side in program.sides(i)):
        assert len({program.ops[x] in UNIFORM for x in side}) == 1


expressions = st.recursive(
    st.sampled_from(["x", "w", "x", "w", *EDGES]),
    lambda inner: st.one_of([st.tuples(st.just(op), *[inner] * n) for op, n in ARITIES.items()]),
    max_leaves=30,
)


@pytest.mark.parametrize("each_pass", [*passes.PASSES, passes.optimise])
@given(expressions, st.sampled_from([*EDGES, 0.3]), st.sampled_from([*EDGES, -1.7]))
def test_a_pass_keeps_the_results_and_leaves_its_argument_alone(each_pass, expression, x, w):
    for program in build(expression), running_sum(reverse=True):
        text, (expected, _) = str(program), evaluate_program(program, [x], [w])
        found, _ = evaluate_program(each_pass(program), [x], [w])
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-14)
        assert str(program) == text
