"""A node's operation, written out step for step as the program did it. Nothing is simplified."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Sequence
from enum import IntEnum
from itertools import accumulate
from typing import NamedTuple

from ...engine import Value
from ...functions.vectors import softmax
from ...numerics.operation import Operation, two_vectors
from ...operations import sigmoid
from ...value.typeset import LOWERED, RAISED, SCRIPTS, Typeset, with_typeset
from ..model.graph import Graph, is_weighted_sum, name_of
from ..notation.names import Name, shown
from .style import Pieces, as_text, figure, joined

_MOST_TERMS = 200  # in one formula, which also bounds the recursion
_MOST_LISTED = 5


class Grip(IntEnum):
    """How tightly a formula holds together. A looser one needs brackets inside a tighter."""

    LOOSE = 0
    SUM = 1
    PRODUCT = 2
    POWER = 3
    ATOM = 4


class Term(NamedTuple):
    pieces: Pieces
    grip: Grip = Grip.ATOM

    def held(self, grip: Grip) -> Pieces:
        return self.pieces if self.grip >= grip else ["(", *self.pieces, ")"]


_INFIX = {"add": Grip.SUM, "subtract": Grip.SUM}
_INFIX |= dict.fromkeys(["multiply", "times", "divide"], Grip.PRODUCT)


class _TooLong(Exception):
    pass


class Writer:
    """Writes one formula. `hidden` nodes are spelt out in it, and others go by name or number."""

    def __init__(self, graph: Graph, hidden: Container[Value], numbers: bool = False) -> None:
        self.graph, self.hidden, self.numbers, self._terms = graph, hidden, numbers, 0

    def whole(self, node: Value) -> Pieces | None:
        """None for a formula far too long to read."""
        try:
            return self._operation(node).pieces
        except _TooLong:
            return None

    def within(self, node: Value, room: int, sources: Sequence[Value | None]) -> Pieces:
        op, (parents, seen) = _op_of(node), node.sources()
        bridged = any(parent in self.hidden for parent in parents)
        if (pieces := self.whole(node)) is not None:
            is_small = len(parents) <= 3 and not is_weighted_sum(node) and not bridged
            if is_small or _length(pieces) <= room:
                return pieces
        if bridged:
            names = [[self.graph.name(source)] for source in sources if source is not None]
            return ["function of ", *_listed(names or [["constants"]])]
        if is_weighted_sum(node):
            inputs = self.vector(two_vectors(parents)[1])
            return ["w·", inputs.letter if inputs else "x", " + b" * (op.name == "affine")]
        if name_of(node) in ("softmax", "cross_entropy"):
            return self._probability(node, brief=True).pieces
        plain = [[figure(x)] for parent, x in zip(parents, seen) if parent is None]
        among = [" (with ", *_listed(plain), ")"] if plain else []
        return [f"{shown(op.symbol)} of {len(parents):,} operands", *among]

    def _operand(self, parent: Value | None, x: float) -> Term:
        self._terms += 1
        if self._terms > _MOST_TERMS:
            raise _TooLong
        if parent is not None and parent in self.hidden and parent.op:
            return self._operation(parent)
        if parent is None or parent in self.hidden or self.numbers:
            grip = Grip.LOOSE if x < 0 else Grip.PRODUCT if "e" in figure(x) else Grip.ATOM
            return Term([figure(x)], grip)
        name = self.graph.name(parent)
        if (name.typeset and name.typeset.superscript) or name.text[-1] in RAISED:
            return Term([name], Grip.POWER)
        is_a_word = name.typeset or not re.search(r"[\s+\-−*/^·×÷,]|^[\d.]+$", name.text)
        return Term([name], Grip.ATOM if is_a_word else Grip.LOOSE)

    def _operation(self, node: Value) -> Term:
        op = _op_of(node)
        if (name := name_of(node)) in ("softmax", "cross_entropy"):
            return self._probability(node)
        terms = [self._operand(parent, x) for parent, x in zip(*node.sources())]
        if name in _INFIX:
            (left, right), grip = terms, _INFIX[name]
            first = left.pieces if _is_negative(left) and grip == Grip.SUM else left.held(grip)
            return Term([*first, f" {op.symbol} ", *right.held(Grip(grip + 1))], grip)
        if name in ("dot", "affine"):
            ws, xs = two_vectors([term.held(Grip.POWER) for term in terms])
            times = " × " if self.numbers else "·"
            return _sum([*([*w, times, *x] for w, x in zip(ws, xs)), *ws[len(xs) :]])
        if name == "sum":
            return _sum([term.held(Grip.PRODUCT) for term in terms])
        if name == "identity":
            return terms[0]
        if name == "negate":
            return Term(["−", *terms[0].held(Grip.POWER)], Grip.LOOSE)
        if name == "power":
            base, exponent = (term.held(Grip.ATOM) for term in terms)
            if exponent in (["2"], ["3"]):
                return Term([*base, RAISED[int(as_text(exponent))]], Grip.POWER)
            return Term([*base, " ** ", *exponent], Grip.POWER)
        if name == "binary_cross_entropy":
            return _binary_cross_entropy(*terms)
        return _call(shown(op.symbol), terms)

    def _probability(self, node: Value, brief: bool = False) -> Term:
        """softmax(z)₁, or its −log. The last operand is no number to show: it picks a logit."""
        parents, seen = node.sources()
        chosen, logits = int(seen[-1]), list(zip(parents, seen))[:-1]
        vector = None if self.numbers else self.vector(parents[:-1])
        if vector:
            p = Term(["softmax(", vector.letter, _subscripted(")", vector.indices[chosen])])
        elif brief:
            own = Writer(self.graph, (), self.numbers)._operand(*logits[chosen])
            p = Term([*_call("exp", [own]).pieces, " ÷ Σ exp"], Grip.PRODUCT)
        else:
            exps = [_call("exp", [self._operand(*logit)]).pieces for logit in logits]
            p = Term([*exps[chosen], " ÷ ", *_sum(exps).held(Grip.POWER)], Grip.PRODUCT)
        is_loss = _op_of(node).name == "cross_entropy"
        return Term(["−log ", *p.held(Grip.ATOM)], Grip.LOOSE) if is_loss else p

    def vector(self, nodes: Sequence[Value | None]) -> Vector | None:
        """z, for nodes that are named z1, z2, …"""
        letters, indices = set(), []
        for node in nodes:
            if node is None or node in self.hidden:
                return None
            name = self.graph.name(node)
            if name.typeset and name.typeset.subscript and not name.copy:
                letter = name.typeset._replace(subscript="")
                letters.add(Name(with_typeset("".join(letter), letter)))
                indices.append(name.typeset.subscript)
            elif match := re.fullmatch(rf"([^\W\d_]+?)_?([0-9{LOWERED[:10]}]+)", name.text):
                letters.add(Name(match[1]))
                indices.append(match[2].translate(str.maketrans(LOWERED, SCRIPTS)))
            else:
                return None
        is_one_vector = len(letters) == 1 and len(set(indices)) == len(nodes)
        return Vector(letters.pop(), indices) if is_one_vector else None


class Vector(NamedTuple):
    letter: Name
    indices: list[str]


def probabilities(graph: Graph, node: Value) -> list[Pieces]:
    """What a cross-entropy keeps inside its one node, and a textbook shows: p, and p − t."""
    name, (parents, seen) = name_of(node), node.sources()
    if name == "binary_cross_entropy":
        return [[f"p = σ({figure(seen[0])}) = {figure(sigmoid(seen[0]))}"], ["slope: p − t"]]
    if name != "cross_entropy":
        return []
    vector = Writer(graph, ()).vector(parents[:-1])
    ps = _listed([[figure(p)] for p in softmax(seen[:-1])])
    ts = _listed([["1" if k == seen[-1] else "0"] for k in range(len(seen) - 1)])
    of: Pieces = ["(", vector.letter, ")"] if vector else []
    return [["p = softmax", *of, " = (", *ps, ")"], ["slopes: p − t, with t = (", *ts, ")"]]


def wrapped(formula: Pieces, room: int) -> list[Pieces]:
    """Lines of about `room` characters. Each after the first begins with a sign."""
    chunks: list[list[str | Name]] = [[]]
    depths, depth = [0], 0
    for piece in formula:
        if piece in (" + ", " − ", " × ", " ÷ "):
            chunks.append([])
            depths.append(2 * depth + (piece in (" × ", " ÷ ")))
        elif isinstance(piece, str):
            depth += piece.count("(") - piece.count(")")
        chunks[-1].append(piece)
    if len(chunks) == 1 or _length(formula) <= room + 4:
        return [formula]
    # Break at the loosest sign that leaves no stub of a line.
    lengths = list(accumulate(map(_length, chunks)))
    half = lengths[-1] / 2
    at = min(
        range(1, len(chunks)),
        key=lambda i: (min(lengths[i - 1], 2 * half - lengths[i - 1]) < half / 2, depths[i]),
    )
    halves = ([piece for chunk in part for piece in chunk] for part in (chunks[:at], chunks[at:]))
    first, (sign, *second) = halves
    (head, *tail) = wrapped(second, room)
    return [*wrapped(first, room), [sign, *head], *tail]


def is_class_operand(node: Value, place: int) -> bool:
    is_last = place == len(node.sources()[0]) - 1
    return is_last and name_of(node) in ("softmax", "cross_entropy")


def _op_of(node: Value) -> Operation:
    assert node.op, "only a computed node has a formula"
    return node.op


def _length(pieces: Pieces) -> int:
    """In characters. Scripts are small, so a typeset name counts as its base and two more."""
    return sum(
        len(p.typeset.base) + 2 if isinstance(p, Name) and p.typeset else len(as_text([p]))
        for p in pieces
    )


def _is_negative(term: Term) -> bool:
    return term.grip == Grip.LOOSE and not isinstance(term.pieces[0], Name)


def _subscripted(base: str, index: str) -> Name:
    return Name(with_typeset(base, Typeset(base, subscript=index)))


def _listed(items: Sequence[Pieces]) -> Pieces:
    return joined(items if len(items) <= _MOST_LISTED else [*items[:3], ["…"]], ", ")


def _sum(terms: Sequence[Pieces]) -> Term:
    return Term(joined(terms, " + ") or ["0"], Grip.SUM)


def _call(function: str, terms: Iterable[Term]) -> Term:
    return Term([f"{function}(", *joined([term.pieces for term in terms], ", "), ")"])


def _binary_cross_entropy(z: Term, t: Term) -> Term:
    p, target = _call("σ", [z]).pieces, t.held(Grip.POWER)
    yes, no = ["log ", *p], ["log(1 − ", *p, ")"]
    if target in (["1"], ["0"]):
        return Term(["−", *(yes if target == ["1"] else no)], Grip.LOOSE)
    return Term(["−", *target, "·", *yes, " − (1 − ", *target, ")·", *no], Grip.LOOSE)
