"""Learners' engines in three styles: right, half written, and with one bug after another."""

import re

import pytest

import autograd as ag

CLOSURES = """
import math

class Value:
    def __init__(self, data, parents=()):
        self.data, self.grad = data, 0.0
        self.parents, self.push = set(parents), lambda: None
    def __add__(self, other):
        other = other if isinstance(other, Value) else Value(other)  # add
        out = Value(self.data + other.data, (self, other))
        def push():
            self.grad += out.grad
            other.grad += out.grad
        out.push = push  # add
        return out
    def __mul__(self, other):
        other = other if isinstance(other, Value) else Value(other)  # multiply
        out = Value(self.data * other.data, (self, other))
        def push():
            self.grad += other.data * out.grad
            other.grad += self.data * out.grad
        out.push = push
        return out
    def __pow__(self, n):
        out = Value(self.data**n, (self,))
        def push():
            self.grad += n * self.data ** (n - 1) * out.grad
        out.push = push
        return out
    def exp(self):
        out = Value(math.exp(self.data), (self,))
        def push():
            self.grad += out.data * out.grad
        out.push = push  # exp
        return out
    def tanh(self):
        out = Value(math.tanh(self.data), (self,))
        def push():
            self.grad += (1 - out.data**2) * out.grad
        out.push = push
        return out
    def relu(self):
        out = Value(max(0, self.data), (self,))
        def push():
            self.grad += (self.data > 0) * out.grad
        out.push = push
        return out
    def sigmoid(self):
        e = self.exp()
        return e / (1 + e)
    def __neg__(self): return self * -1
    def __sub__(self, other): return self + -other
    def __truediv__(self, other): return self * other**-1
    def __radd__(self, other): return self + other
    def __rmul__(self, other): return self * other
    def __rsub__(self, other): return -self + other
    def __rtruediv__(self, other): return self**-1 * other
    def backward(self):
        order, visited = [], set()
        def visit(node):
            if node not in visited:
                visited.add(node)
                for parent in node.parents: visit(parent)
                order.append(node)
        visit(self)
        self.grad = 1.0
        for node in reversed(order): node.push()
"""

SLOPES = """
import math

def lift(x): return x if isinstance(x, Value) else Value(x)

class Value:
    __slots__ = "data", "grad", "edges"
    def __init__(self, data, *edges):
        self.data, self.grad, self.edges = data, 0, edges
    def __add__(x, y): y = lift(y); return Value(x.data + y.data, (x, 1), (y, 1))
    def __sub__(x, y): y = lift(y); return Value(x.data - y.data, (x, 1), (y, -1))
    def __mul__(x, y): y = lift(y); return Value(x.data * y.data, (x, y.data), (y, x.data))
    def __truediv__(x, y):
        y = lift(y)
        return Value(x.data / y.data, (x, 1 / y.data), (y, -x.data / y.data**2))
    def __neg__(x): return 0 - x
    def __radd__(x, y): return lift(y) + x
    def __rsub__(x, y): return lift(y) - x
    def __rmul__(x, y): return lift(y) * x
    def __rtruediv__(x, y): return lift(y) / x
    def exp(x): return Value(math.exp(x.data), (x, math.exp(x.data)))
    def log(x): return Value(math.log(x.data), (x, 1 / x.data))
    def sigmoid(x):
        s = 1 / (1 + math.exp(-x.data))
        return Value(s, (x, s * (1 - s)))
    def tanh(x):
        e = (2 * x).exp()
        return (e - 1) / (e + 1)
    def backward(self):
        order = []
        def visit(node):
            if node not in order:
                for parent, _ in node.edges: visit(parent)
                order.append(node)
        visit(self)
        for node in order: node.grad = 0
        self.grad = 1
        for node in order[::-1]:
            for parent, slope in node.edges: parent.grad += slope * node.grad
"""

# It follows each path by itself, which is slow but right. Only a leaf keeps its gradient.
BY_PATHS = SLOPES[: SLOPES.index("    def backward")].replace("data, 0, edges", "data, None, edges")
BY_PATHS += """
    def backward(self, grad=1.0):
        if not self.edges: self.grad = (self.grad or 0) + grad
        for parent, slope in self.edges: parent.backward(slope * grad)
"""


def engine(source, *edits):
    for old, new in edits:
        assert old in source
        source = source.replace(old, new)
    scope = {}
    exec(source, scope)
    return scope["Value"]


def without(source, *methods):
    for method in methods:
        source = re.sub(rf"    def {method}\(.*\n(        .*\n)*", "", source)
    return source


def verdicts(report):
    return {row.key: row.verdict for row in report.rows}


@pytest.mark.parametrize("cls", [*map(engine, [CLOSURES, SLOPES, BY_PATHS]), ag.Value])
def test_a_right_engine_passes(cls):
    report = ag.check_engine(cls)
    assert report.ok and not report.slips
    assert verdicts(report)["a shared node"] == verdicts(report)["2 / x"] == "right"


def test_what_is_not_written_yet_is_blank():
    source = without(CLOSURES, "__mul__", "__rmul__", "__neg__", "__sub__", "__truediv__")
    stubs = "    def log(self): pass\n    def sigmoid(self): raise NotImplementedError\n"
    report = ag.check_engine(engine(source + stubs))
    assert report.ok and verdicts(report)["a shared node"] == "right"
    assert {verdicts(report)[key] for key in ("x * y", "x.log()", "x.sigmoid()")} == {"blank"}


@pytest.mark.parametrize("stub", ["", "pass", "raise NotImplementedError"])
def test_values_are_checked_before_there_is_a_backward_pass(stub):
    source = without(CLOSURES, "backward") + f"    def backward(self): {stub}\n" * bool(stub)
    report = ag.check_engine(engine(source))
    assert not report.ok and not report.slips and verdicts(report)["backward()"] == "blank"
    (slip,) = ag.check_engine(engine(source, ("math.tanh", "math.exp"))).slips
    assert "looks like exp(x), and should be tanh(x)" in slip.note


def test_a_class_that_cannot_be_made_and_an_object_for_a_class():
    (slip,) = ag.check_engine(engine(CLOSURES, ("parents=()", "parents"))).slips
    assert slip.key == "a new Value" and "TypeError" in slip.note
    with pytest.raises(TypeError, match="class itself"):
        ag.check_engine(engine(CLOSURES)(1.0))


PREORDER = "order.append(node)\n                for parent in node.parents: visit(parent)"
POSTORDER = "for parent in node.parents: visit(parent)\n                order.append(node)"
BREADTH_FIRST = """order = [self]
        for node in order: order += [p for p in node.parents if p not in order]
        order.reverse()
"""
WRAP = "other = other if isinstance(other, Value) else Value(other)  # "
BY_NUMBER = ("node not in visited", "node.data not in visited"), ("add(node)", "add(node.data)")
SHARED, C, S = "a shared node", CLOSURES, SLOPES
# The slip's row, its mistake, some words of its note, and the engine with the edits that make it.
BUGS = [
    ("x * y", "overwritten", "+=", C, ("grad +=", "grad =")),
    ("x + y", "overwritten", "+=", C, ("other.grad += out", "other.grad = out")),
    ("x.tanh()", "overwritten", "+=", C, ("+= (1 - out", "= (1 - out")),
    ("x * y", "overwritten", "+=", S, ("parent.grad +=", "parent.grad =")),
    ("backward()", "not seeded", "to 1", C, ("self.grad = 1.0", "")),
    ("backward()", "not seeded", "to 1", S, ("self.grad = 1", "self.grad = self.data")),
    ("backward()", "wrong order", "backwards", C, ("reversed(order)", "order")),
    ("backward()", "wrong order", "every node", S, ("order[::-1]", "[self]")),
    (SHARED, "wrong order", "topological", C, (POSTORDER, PREORDER), ("reversed(order)", "order")),
    (SHARED, "wrong order", "topological", C, ("visit(self)\n", BREADTH_FIRST)),
    (SHARED, "visited twice", "twice", C, ("visited.add(node)", "")),
    (SHARED, "visited twice", "twice", S, ("node not in order", "True")),
    (
        SHARED,
        "missing term",
        "both slopes",
        S,
        ("in node.edges: p", "in dict(node.edges).items(): p"),
    ),
    ("x * y", "missing term", "equal numbers", C, *BY_NUMBER),
    ("x * y", "missing factor", "result's gradient", S, ("slope * node.grad", "slope")),
    ("x * y", "missing factor", "result's gradient", C, ("self.data * out.grad", "self.data")),
    ("x * y", "missing factor", "result's gradient", BY_PATHS, ("slope * grad", "slope")),
    ("x + y", "missing factor", "result's gradient", C, ("+= out.grad", "+= 1")),
    ("x.exp()", "missing factor", "result's gradient", C, ("out.data * out.grad", "out.data")),
    ("x * y", "wrong operand", "like x, and should be y", C, ("+= other.data", "+= self.data")),
    ("x ** 3", "wrong formula", "like 3·x³, and should be 3·x²", C, ("(n - 1)", "n")),
    ("x ** 3", "missing factor", "like x²", C, ("+= n * ", "+= ")),
    ("x.tanh()", "wrong operand", "like 1 − x²", C, ("1 - out.data**2", "1 - self.data**2")),
    ("x.tanh()", "wrong formula", "like 1 − tanh(x),", C, ("out.data**2", "out.data")),
    ("x.relu()", "missing factor", "like 1,", C, ("(self.data > 0)", "1")),
    ("x.exp()", "wrong operand", "like x,", C, ("+= out.data *", "+= self.data *")),
    ("x - y", "sign", "slope in y looks like 1,", S, ("(y, -1)", "(y, 1)")),
    ("x / y", "wrong formula", "like −x/y,", S, ("y.data**2", "y.data")),
    ("x.log()", "wrong formula", "looks like", S, ("(x, 1 / x.data)", "(x, 0.4342945 / x.data)")),
    ("2 - x", "wrong operand", "like x − 2", C, ("-self + other", "self - other")),
    ("2 / x", "wrong operand", "like 0.5·x", S, ("lift(y) / x", "x / y")),
    ("x * 2", "plain number", "into a Value", C, (WRAP + "multiply", "")),
    ("2 * x", "plain number", "on the left", without(S, "__rmul__")),
    ("2 + x", "plain number", "on the left", without(C, "__radd__")),
    (
        "x + y",
        "missing term",
        "parent",
        C,
        ("+ other.data, (self, other)", "+ other.data, (self,)"),
    ),
    ("x.exp()", "missing term", "Nothing is passed", C, ("out.push = push  # exp", "")),
    ("a new Value", "wrong formula", "start at 0", C, ("data, 0.0", "data, 1.0")),
    ("x + y", None, "not callable", C, ("push  # add", "push()")),
]


@pytest.mark.parametrize("bug", BUGS, ids=[f"{bug[0]}: {bug[1]}" for bug in BUGS])
def test_one_bug_is_one_slip_with_its_name(bug):
    key, mistake, words, *written = bug
    report = ag.check_engine(engine(*written))
    assert [(row.key, row.mistake) for row in report.slips] == [(key, mistake)]
    assert not report.ok and words in report.slips[0].note


def test_a_note_shows_the_expression_with_both_gradients():
    report = ag.check_engine(engine(C, ("+= other.data", "+= self.data")))
    assert "For x * y at x = 1.5, y = 4, x.grad should be 4, and yours is 1.5." in repr(report)
    assert {row.key: row.follows_from for row in report.rows}["x - y"] == ("x * y",)


def test_two_bugs_are_two_slips():
    report = ag.check_engine(engine(C, ("(n - 1)", "n"), ("(self.data > 0)", "1")))
    assert [row.key for row in report.slips] == ["x ** 3", "x.relu()"]


def test_a_product_that_raises_is_a_slip_of_its_own():
    class Number:
        def __init__(self, data):
            self.data, self.grad = data, 0.0

        def __mul__(self, other):
            return Number(self.data * other)  # and not other.data

    notes = {row.key: row.note for row in ag.check_engine(Number).slips}
    assert "It raises TypeError" in notes["x * y"]
