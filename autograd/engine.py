"""`Value`, a number that remembers how it was computed, and the backward pass over it."""

from __future__ import annotations

import itertools
import math
import operator
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NoReturn

from . import mode
from .errors import as_label, as_number, not_finite
from .floats import as_float
from .operations import OPERATIONS, Operation, Scalar, define

# A leaf has no operation, only one of these marks. A parameter is a variable that a model owns.
VARIABLE, PARAMETER, CONSTANT = (
    Operation(kind, "", float) for kind in ("variable", "parameter", "constant")
)

# Nodes are numbered as they are made. A parent is older than its child, so that is a valid order.
_counter = itertools.count()
_by_age = operator.attrgetter("_order")
one_pass_at_a_time = threading.RLock()
_USE_WHERE = "Keep it a Value, and choose with ag.where(condition, a, b), ag.maximum or ag.minimum."


def _unary(name: str) -> Callable[[Value], Value]:
    """The method that applies a one-operand operation and records a node."""
    op = OPERATIONS[name]

    def method(self: Value) -> Value:
        node = next(_blanks)
        node._op = op
        node._left = self
        node._x = x = self._data
        node._right = node._y = None
        node._grad = 0.0
        node._order = next(_counter)
        try:
            node._data = op.forward(x)
        except (ArithmeticError, ValueError):
            node._data = op.edge(x)
        return node

    method.__name__, method.__qualname__ = name, f"Value.{name}"  # so that pickle finds it
    return method


def _binary(name: str, form: str = "") -> Callable[[Value, Scalar], Value]:
    """The method for `value + other`, or in the forms "reflected" and "+=" for those."""
    op = OPERATIONS[name]
    forward, reflected = op.forward, form == "reflected"

    def method(self: Value, other: Scalar) -> Value:
        x = self._data
        y: Any
        if type(other) is Value:
            y = other._data
        else:
            if type(other) is float:  # a plain number gets no node of its own
                y, other = other, None
            elif type(other) is int and other.bit_length() < 1000:
                y, other = float(other), None
            elif isinstance(other, Value):
                y = other._data
            elif (y := as_float(other)) is not None:
                other = None
            else:
                return NotImplemented  # type: ignore[no-any-return]
            if reflected:
                self, other = other, self
                x, y = y, x
            elif form and other is None:
                _refuse_lost_update(self, form)
        node: Value = next(_blanks)
        node._op = op
        node._left = self
        node._right = other
        node._x = x
        node._y = y
        node._grad = 0.0
        node._order = next(_counter)
        try:
            node._data = forward(x, y)
        except (ArithmeticError, ValueError):
            node._data = op.edge(x, y)
        return node

    return method


def _refuse_lost_update(node: Value, form: str) -> None:
    if node._op is PARAMETER or (node._op is VARIABLE and node._x):  # a model's, or has a gradient
        raise TypeError(
            f"`p {form} number` would make a new Value and leave the parameter as it was. To "
            f"update it write `p.data {form} number`; for a new Value, `p {form[0]} number`."
        )


def _comparison(name: str, test: Callable[[float, float], bool]) -> Callable[[Value, Any], Any]:
    """The method for a comparison: a plain bool, except that traced code records it."""
    flat = [lambda x, y: 0.0] * 2
    define(name, name, lambda x, y: float(test(x, y)), *flat, selects=True)

    def method(self: Value, other: Any) -> Any:
        y = other._data if isinstance(other, Value) else as_float(other)
        if y is None:
            return NotImplemented
        if mode.tracing():
            return self._record(OPERATIONS[name], (self, other))
        return test(self._data, y)

    return method


class Value:
    """A float64 that records the operations applied to it, so that it can be differentiated.

    >>> x = Value(3.0, "x")
    >>> (x * x + 1).backward()
    >>> x.grad
    6.0
    """

    # `_left` and `_right` are the parents (None for a plain number), and `_x` and `_y` the values
    # that the operation saw. With more operands `_left`, and for vectors `_right`, is a tuple,
    # and `_x` has all the values.
    # `_grad` belongs to the latest pass. A leaf has no operands, and adds its passes up in `_x`.
    __slots__ = ("_data", "_grad", "_label", "_left", "_op", "_order", "_right", "_x", "_y")
    _data: float
    _grad: float
    _left: Any
    _right: Any
    _x: Any
    _y: Any

    def __init__(self, data: Any, label: str = "", requires_grad: bool = True) -> None:
        self._data = data if type(data) is float else as_number(data, "a Value")
        self._label = label if type(label) is str else as_label(label)
        self._op, self._order = VARIABLE if requires_grad else CONSTANT, next(_counter)
        self._left = self._right = self._y = None
        self._grad = self._x = 0.0

    @property
    def data(self) -> float:
        """The number itself."""
        if mode.tracing():
            mode.refuse("read the number in a Value", _USE_WHERE)
        return self._data

    @data.setter
    def data(self, number: Any) -> None:
        if mode.tracing():
            mode.refuse("set .data", "Return the new value, and set it outside.")
        self._data = number if type(number) is float else as_number(number, ".data")

    @property
    def grad(self) -> float:
        """A leaf's gradient summed over calls of `backward()`; an inner node's latest one."""
        if mode.tracing():
            mode.refuse("read .grad", "Use ag.grad or ag.gradients.")
        return self._grad if self._op.derivatives else self._x

    @grad.setter
    def grad(self, number: Any) -> None:
        if mode.tracing():
            mode.refuse("set .grad", "Use ag.grad or ag.gradients.")
        self._grad = number if type(number) is float else as_number(number, ".grad")
        if not self._op.derivatives:
            self._x = self._grad

    @property
    def label(self) -> str:
        """The name shown in pictures and explanations."""
        return getattr(self, "_label", "")

    @label.setter
    def label(self, label: str) -> None:
        self._label = as_label(label)

    @property
    def requires_grad(self) -> bool:
        """False for a constant leaf, whose `.grad` stays 0."""
        return self._op is not CONSTANT

    @requires_grad.setter
    def requires_grad(self, required: bool) -> None:
        if self.op:
            raise ValueError("only a leaf has a choice of requires_grad; use .detach() for a leaf")
        if bool(required) != self.requires_grad:
            self._op = VARIABLE if required else CONSTANT

    @property
    def op(self) -> Operation | None:
        """The operation that made this node, or None for a leaf."""
        return self._op if self._op.derivatives else None

    @property
    def operands(self) -> tuple[Value | float, ...]:
        """What the operation was given, in order: parents and plain numbers."""
        return tuple([x if parent is None else parent for parent, x in zip(*self._inputs())])

    @property
    def parents(self) -> tuple[Value, ...]:
        """The operands that are `Value`s. `x * x` has `x` twice."""
        return tuple([parent for parent in self._inputs()[0] if parent is not None])

    def local_derivatives(self) -> tuple[float, ...]:
        """This node's derivative in each parent, at the values that the forward pass saw."""
        if mode.tracing():
            mode.refuse("read local derivatives", "Use ag.grad or ag.gradients.")
        parents, seen = self._inputs()
        slopes = self._op.slopes(seen, parents)
        return tuple([slope for parent, slope in zip(parents, slopes) if parent is not None])

    def backward(self) -> None:
        """Run the chain rule from this node back to the leaves, filling in each `.grad`."""
        if mode.tracing():
            mode.refuse("call backward()", "Use ag.grad or ag.gradients.")
        with one_pass_at_a_time:
            for leaf in backward_pass(self):
                if leaf._op is not CONSTANT:
                    leaf._x += leaf._grad

    def detach(self) -> Value:
        """The same number as a constant: no gradient flows back through it."""
        if mode.tracing():
            return self._record(OPERATIONS["detach"], (self,))
        return Value(self._data, self.label, requires_grad=False)

    def item(self) -> float:
        """The number as a plain float, leaving the graph behind."""
        return self.data

    def named(self, label: str) -> Value:
        """Set the label and return this node."""
        self.label = label
        return self

    def _inputs(self) -> tuple[Sequence[Any], list[float]]:
        """For each operand its node, if it has one, and the value that the operation saw."""
        if self._y is not None:
            return (self._left, self._right), [self._x, self._y]
        if self._right is not None:
            return self._left + self._right, self._x[0] + self._x[1]
        if type(self._left) is tuple:
            return self._left, self._x
        return ((), []) if self._left is None else ((self._left,), [self._x])

    @staticmethod
    def _record(op: Operation, operands: Sequence[Scalar]) -> Value:
        return record(op, *read(op, operands))

    __add__, __radd__ = _binary("add"), _binary("add", "reflected")
    __sub__, __rsub__ = _binary("subtract"), _binary("subtract", "reflected")
    __mul__, __rmul__ = _binary("multiply"), _binary("multiply", "reflected")
    __truediv__, __rtruediv__ = _binary("divide"), _binary("divide", "reflected")
    __pow__, __rpow__ = _binary("power"), _binary("power", "reflected")
    __iadd__, __isub__ = _binary("add", "+="), _binary("subtract", "-=")
    __neg__, __pos__, __abs__ = _unary("negate"), _unary("identity"), _unary("absolute")
    exp, expm1, log, log1p = _unary("exp"), _unary("expm1"), _unary("log"), _unary("log1p")
    sin, cos, tan, atan = _unary("sin"), _unary("cos"), _unary("tan"), _unary("atan")
    sqrt, erf, tanh, sigmoid = _unary("sqrt"), _unary("erf"), _unary("tanh"), _unary("sigmoid")
    softplus, relu, gelu = _unary("softplus"), _unary("relu"), _unary("gelu")
    arctan, fabs, conjugate = atan, __abs__, __pos__  # the names that NumPy looks for

    def leaky_relu(self, slope: Scalar = 0.01) -> Value:
        return self._record(OPERATIONS["leaky_relu"], (self, slope))

    __lt__, __le__ = _comparison("<", operator.lt), _comparison("<=", operator.le)
    __gt__, __ge__ = _comparison(">", operator.gt), _comparison(">=", operator.ge)
    _equals = _comparison("==", operator.eq)
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> Any:
        """Identity against another `Value`, so that `p in params` is right."""
        if not isinstance(other, Value):
            return self._equals(other)
        if self is not other and mode.tracing() and (self.op or other.op):
            mode.refuse("tell what == between Values means", "Write a - b == 0.")
        return self is other

    def __ne__(self, other: object) -> Any:
        equal = self.__eq__(other)
        return equal if equal is NotImplemented else equal == 0

    def __and__(self, other: Any) -> Any:
        """Join traced conditions as `&` and `|` join the bools that they stand for."""
        return OPERATIONS["minimum"](self, other) if mode.tracing() else NotImplemented

    def __or__(self, other: Any) -> Any:
        return OPERATIONS["maximum"](self, other) if mode.tracing() else NotImplemented

    __rand__, __ror__ = __and__, __or__

    def __bool__(self) -> bool:
        if mode.tracing():
            mode.refuse("branch on a Value (if, while, and, or, min, max)", _USE_WHERE)
        return self._data != 0

    def __index__(self) -> NoReturn:
        # With no __float__, this is what float(v), int(v) and math.exp(v) ask for.
        if mode.tracing():
            mode.refuse(
                "turn a Value into a plain number",
                "Write ag.exp(v) for math.exp(v), and ag.dot([i == k for k in range(n)], table) "
                "for table[i]. A count belongs in static_argnums.",
            )
        raise TypeError(
            "turning a Value into a plain number would drop its gradient. Write ag.exp(v) for "
            "math.exp(v), and so on, or v.item() for the number alone."
        )

    def __format__(self, spec: str) -> str:
        return format(self.data, spec) if spec else repr(self)

    def __repr__(self) -> str:
        numbers = "traced" if mode.tracing() else f"data={self._data!r}, grad={self.grad!r}"
        return f"Value({numbers}, label={self.label!r})" if self.label else f"Value({numbers})"

    def __reduce__(self) -> tuple[Any, ...]:
        from .pickling import reduce_value

        return reduce_value(self)


# An endless supply of empty nodes: the quickest way to make one without running __init__.
_blanks: Iterator[Value] = itertools.starmap(object.__new__, itertools.repeat((Value,)))


def read(op: Operation, operands: Sequence[Scalar]) -> tuple[tuple[Any, ...], list[float]]:
    """Split operands into their nodes (None for a plain number) and their present values."""
    nodes = tuple([x if isinstance(x, Value) else None for x in operands])
    values = [
        x if type(x) is float else op.number(x) if n is None else n._data
        for n, x in zip(nodes, operands)
    ]
    return nodes, values


def record(op: Operation, parents: tuple[Value | None, ...], values: list[float]) -> Value:
    """Apply an operation to any number of operands, as one node."""
    node = next(_blanks)
    node._data = op.evaluate(values)
    node._op, node._left, node._x = op, parents, values
    node._right = node._y = None
    node._order, node._grad = next(_counter), 0.0
    return node


def record_vectors(
    op: Operation, ws: tuple[Value, ...], xs: tuple[Value, ...], x_values: list[float]
) -> Value:
    """`record` for two vectors of Values. A layer's neurons all share the second one."""
    node = next(_blanks)
    w_values = [w._data for w in ws]
    node._data = op.forward(w_values, x_values)
    node._op, node._left, node._right = op, ws, xs
    node._x, node._y = (w_values, x_values), None
    node._order, node._grad = next(_counter), 0.0
    return node


def backward_pass(result: Value) -> list[Value]:
    """The chain rule: set each node's `_grad` to ∂result/∂node. Returns the leaves reached."""
    if not math.isfinite(result._data):
        raise not_finite(result)
    leaves, nodes = [], _clear_and_sort(result)
    result._grad = 1.0
    for node in reversed(nodes):
        grad = node._grad
        if grad == 0.0:  # zero stays zero, even through an infinite slope
            continue
        x, y = node._x, node._y
        if y is not None:  # two operands
            by_left, by_right = node._op.derivatives
            if (parent := node._left) is not None:
                parent._grad += grad * by_left(x, y)
            if (parent := node._right) is not None:
                parent._grad += grad * by_right(x, y)
        elif (parents := node._left) is None:  # none
            leaves.append(node)
        elif type(parents) is not tuple:  # one
            if (slope := node._op.derivatives[0](x)) or not node._op.selects:
                parents._grad += grad * slope
        elif node._right is not None:  # two vectors
            by_left, by_right = node._op.derivatives
            for parent, slope in zip(parents, by_left(*x)):
                parent._grad += grad * slope
            for parent, slope in zip(node._right, by_right(*x)):
                parent._grad += grad * slope
        else:  # any number
            for parent, slope in zip(parents, node._op.slopes(x, parents)):
                if parent is not None and (slope or not node._op.selects):
                    parent._grad += grad * slope
    return leaves


def now() -> int:
    """A number above that of every node so far, and below that of every node to come."""
    return next(_counter)


def topological_sort(*results: Value, since: int = 0) -> list[Value]:
    """Every node that the results depend on, each after its parents.

    The search does not go behind a node whose number is below `since`.
    """
    found = {result._order: result for result in results}
    nodes = list(found.values())
    for node in nodes:  # grows as we go
        if node._order >= since:
            left, right = node._left, node._right
            for parent in left + (right or ()) if type(left) is tuple else (left, right):
                if parent is not None and parent._order not in found:
                    found[parent._order] = parent
                    nodes.append(parent)
    return sorted(nodes, key=_by_age)


def _clear_and_sort(result: Value) -> list[Value]:
    """`topological_sort` for a backward pass: a cleared `_grad` doubles as the mark "found"."""
    cleared = result._data - result._data  # 0.0, as a new object that no earlier pass has used
    nodes, shared = [result], None
    for node in nodes:
        if type(parent := node._left) is tuple:
            parents = parent if node._right is shared else parent + (node._right or ())
            shared = node._right
            for parent in parents:
                if parent is not None and parent._grad is not cleared:
                    parent._grad = cleared
                    nodes.append(parent)
            continue
        if parent is not None and parent._grad is not cleared:
            parent._grad = cleared
            nodes.append(parent)
        if (parent := node._right) is not None and parent._grad is not cleared:
            parent._grad = cleared
            nodes.append(parent)
    nodes.sort(key=_by_age)
    return nodes


def mark_as_parameters(leaves: Iterable[Value]) -> None:
    for leaf in leaves:
        if leaf._op is VARIABLE:
            leaf._op = PARAMETER
