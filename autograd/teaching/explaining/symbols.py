"""Run an operation's own derivative on symbols, so that it writes its formula."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from ...engine import Value
from ...numerics.floats import as_float
from ...numerics.operation import OPERATIONS, Operation, Scalar, Slopes, two_vectors
from ...numerics.wide import Arithmetic, float_slopes
from .. import naming
from ..graph import Graph
from . import probabilities, text
from .formulas import (
    EXP,
    LOG,
    SIGMOID,
    Call,
    Formula,
    Name,
    difference,
    length,
    negative,
    power,
    product,
    total,
)
from .probabilities import BINARY, CROSS_ENTROPY, LOGSUMEXP, SOFTMAX, Logits, Textbook
from .text import Text

Relation = tuple[Formula, str, Formula]
LONGEST_INLINE, DEEPEST_INLINE, MOST_OPERANDS = 28, 4, 9
_ON_LOGITS = SOFTMAX, LOGSUMEXP, CROSS_ENTROPY


def _dot(*operands: Formula) -> Formula:
    ws, xs = two_vectors(operands)
    return total(*map(product, ws, xs), *ws[len(xs) :])


# How an operation is written, where that is not as name(operands). There is no calculus here.
_NOTATION: dict[str, Callable[..., Formula]] = {
    **dict.fromkeys(["add", "sum", "identity"], total),
    **dict.fromkeys(["multiply", "times"], product),
    **dict.fromkeys(["dot", "affine"], _dot),
    "subtract": difference,
    "divide": lambda x, y: product(x, power(y, -1.0)),
    "negate": negative,
    "power": power,
    "power_log": lambda x, y: product(power(x, y), Call(LOG, (x,))),
    "one_minus_square": lambda x: difference(1.0, power(x, 2.0)),
    "direction": lambda x, y: product(x, power(Call(_function("hypot"), (x, y)), -1.0)),
    "binary_cross_entropy": probabilities.binary_cross_entropy,
}
_FUNCTIONS = {
    "exp": EXP,
    "log": LOG,
    "sigmoid": SIGMOID,
    "normal_cdf": Text("Φ(%s)", r"\Phi(%s)"),
    "sech2": Text("sech²(%s)", r"\mathrm{sech}^2(%s)"),
    "sqrt": Text("sqrt(%s)", r"\sqrt{%s}"),
}


def _function(name: str, mark: Text = text.NOTHING) -> Text:
    plain, latex = (part.replace("%", "%%") for part in text.words(naming.shown(name)))
    return Text(f"{plain}{mark.plain}(%s)", f"{{{latex}}}{mark.latex}(%s)")


def _apply(op: Operation, operands: Sequence[Formula], values: Sequence[float]) -> Formula:
    name = op.name if op.is_built_in else ""
    if name == "where":
        return operands[1 if values[0] else 2]
    if name in _NOTATION:
        return _NOTATION[name](*operands)
    symbol = op.symbol if op.symbol[0].isalpha() else op.name
    return Call(_FUNCTIONS.get(name) or _function(symbol), tuple(operands))


def _comparison(test: Callable[[float, float], bool]) -> Callable[[Symbol, Any], bool]:
    """Comparisons are settled by the numbers, so a formula shows only the branch taken."""

    def method(self: Symbol, other: Any) -> bool:
        other = self.scope.symbol(other)
        self.scope.compared.append((self, other))
        return test(self.value, other.value)

    return method


class Symbol(Arithmetic):
    """A number that knows its formula. That is worked out on demand: a sum may be very long."""

    def __init__(self, scope: Scope, value: float, formula: Callable[[], Formula]) -> None:
        self.scope, self.value, self._formula = scope, value, formula

    @cached_property
    def formula(self) -> Formula:
        return self._formula()

    def apply_operation(self, op: Operation, operands: Sequence[Scalar]) -> Symbol:
        symbols = [self.scope.symbol(operand) for operand in operands]
        values = [symbol.value for symbol in symbols]

        def formula() -> Formula:
            written = _apply(op, [symbol.formula for symbol in symbols], values)
            return self.scope.shorthand.get(written, written)

        return Symbol(self.scope, op.evaluate(values), formula)

    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)

    def __bool__(self) -> bool:
        return self != 0.0


class Scope:
    """What the symbols in one node's derivative share."""

    def __init__(self) -> None:
        self.shorthand: dict[Formula, Formula] = {}
        self.compared: list[tuple[Symbol, Symbol]] = []

    def symbol(self, scalar: Scalar) -> Symbol:
        if isinstance(scalar, Symbol):
            return scalar
        if (number := as_float(scalar)) is None:
            raise TypeError(f"a formula cannot hold a {type(scalar).__name__}")
        return Symbol(self, number, lambda: number)

    def relations(self) -> list[Relation]:
        """What the comparisons found, such as z > 0."""
        found: dict[frozenset[Formula], Relation] = {}  # x < y is said once, not as y > x too
        for a, b in self.compared if len(self.compared) <= 4 else []:
            sign = ">" if a.value > b.value else "<" if a.value < b.value else "="
            found.setdefault(frozenset([a.formula, b.formula]), (a.formula, sign, b.formula))
        return list(found.values())


@dataclass
class Meaning:
    """What a name in a formula stands for."""

    name: Name
    value: float
    order: int  # its place in a list of names
    define: Callable[[], Formula | None] | None  # for a name that the reader did not give


class Algebra:
    """Formulas for a graph's nodes and slopes. Labelled nodes and `stops` go by their names."""

    def __init__(self, graph: Graph, stops: set[Value]) -> None:
        self.graph, self.stops = graph, stops
        self.meanings: dict[str, Meaning] = {}  # of each name used
        self._stand_ins: dict[object, Name] = {}

    def name(self, node: Value, seen: float, keep: bool = False) -> Name:
        """A node's name, which now stands for `seen`; with `keep`, only if it is new."""
        given = self.graph.name(node)
        name = Name(given.plain, text.name(given), is_positive=node.op is SOFTMAX)
        if not (keep and name.name in self.meanings):
            define = None if node.label else partial(self.definition, node)
            self.meanings[name.name] = Meaning(name, seen, node.order, define)
        return name

    def stand_in(
        self,
        letter: str,
        logits: Logits,
        k: int,
        value: float,
        define: Callable[[], Formula] | None,
    ) -> Name:
        """A symbol that books use and no node has, named after its logit: p20 for z20."""
        if (key := (letter, logits.key, k, value)) not in self._stand_ins:
            logit = logits.nodes[k]
            base = naming.Name(str(k)) if logit is None else self.graph.name(logit)
            first = base.with_letter(letter)
            others = (replace(first, copy=f"{first.copy}#{i}") for i in itertools.count(2))
            given = next(n for n in itertools.chain([first], others) if self._is_free(n))
            name = self._stand_ins[key] = Name(given.plain, text.name(given), letter == "p")
            self.meanings[name.name] = Meaning(name, value, logits.node.order, define)
        return self._stand_ins[key]

    def _is_free(self, name: naming.Name) -> bool:
        taken = self.graph.by_name
        return not (name.plain in self.meanings or name.plain in taken or name.text in taken)

    def operand(self, node: Value | None, seen: float, depth: int = DEEPEST_INLINE) -> Formula:
        """A number, a name, or for an unlabelled node its definition if that is short."""
        if node is None:
            return seen
        if not (node.label or node in self.stops):
            if not node.requires_grad:
                return seen
            if depth and node.op and self.graph.value(node) == seen:
                if node.op is SOFTMAX:
                    return Textbook(self, node).p(int(node.sources()[1][-1]))
                inline = self.definition(node, depth - 1)
                if inline is not None and length(inline) <= LONGEST_INLINE:
                    return inline
        return self.name(node, seen)

    def definition(self, node: Value, depth: int = DEEPEST_INLINE) -> Formula | None:
        parents, seen = node.sources()
        if node.op in _ON_LOGITS:
            return Textbook(self, node).definition()
        if not node.op or len(seen) > MOST_OPERANDS:
            return None
        return _apply(node.op, [self.operand(p, x, depth) for p, x in zip(parents, seen)], seen)

    def slopes(
        self, node: Any, wanted: Sequence[Value | None]
    ) -> tuple[list[tuple[Value, Formula]], list[Relation]]:
        """The slope in each wanted parent, and the comparisons that chose those formulas."""
        op, scope, (parents, seen) = node.op, Scope(), node.sources()
        operands = [Symbol(scope, x, partial(self.operand, p, x)) for p, x in zip(parents, seen)]
        slope_at: Callable[[int], Formula]
        if op in _ON_LOGITS:
            slope_at = Textbook(self, node).slope
        elif op is BINARY:
            slope_at = probabilities.binary_slopes(*[x.formula for x in operands]).__getitem__
        elif not op.is_built_in:
            slope_at = partial(_users_slope, op, operands)
        else:
            if len(operands) == 1:
                scope.shorthand = self._shorthand(node, operands[0])
            slope_at = partial(_formula_at, scope, op.slopes(*operands))
        slopes = [(parent, slope_at(i)) for i, parent in enumerate(wanted) if parent is not None]
        # A power compares only to keep clear of log 0.
        return slopes, [] if op is OPERATIONS["power"] else scope.relations()

    def _shorthand(self, node: Any, z: Symbol) -> dict[Formula, Formula]:
        """Textbooks write an activation's slope with its output: a·(1 − a), 1 − a²."""
        call = _apply(node.op, [z.formula], [z.value])
        if not isinstance(call, Call):
            return {}
        a = self.name(node, self.graph.value(node)) if node in self.stops else call
        shorthand: dict[Formula, Formula] = {call: a}
        if node.op.name == "sigmoid":
            shorthand[Call(call.function, (negative(z.formula),))] = total(1.0, negative(a))
        if node.op.name == "tanh":
            shorthand[Call(_FUNCTIONS["sech2"], call.arguments)] = total(1.0, product(-1.0, a, a))
        return shorthand


def _formula_at(scope: Scope, slopes: Slopes, i: int) -> Formula:
    return scope.symbol(slopes[i]).formula


def _users_slope(op: Any, operands: list[Symbol], i: int) -> Formula:
    """A primitive's own formula, or name′(x) if its derivative works on floats only."""
    exact = float_slopes(op, [operand.value for operand in operands])[i]
    try:
        slope = operands[i].scope.symbol(op.derivatives[i](*operands))
        if math.isclose(slope.value, exact):
            return slope.formula
    except Exception:  # a user's code, on operands that it was not written for
        pass
    mark = Text("′", "'") if len(operands) == 1 else Text(f"′[{i + 1}]", f"'_{{{i + 1}}}")
    return Call(_function(op.name, mark), tuple(operand.formula for operand in operands))
