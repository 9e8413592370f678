"""Softmax and the entropies in a textbook's symbols: z for a logit, p and t for its class.

These operations' own slopes are arranged to keep digits, and would not be recognised on paper.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from ...engine import Value
from ...functions.vectors import softmax
from ...numerics.operation import OPERATIONS
from ..graph import Graph
from .formulas import EXP, LOG, SIGMOID, Call, Formula, Sum, difference, negative, power, product
from .text import Text

if TYPE_CHECKING:
    from .symbols import Algebra

SOFTMAX, LOGSUMEXP = OPERATIONS["softmax"], OPERATIONS["logsumexp"]
CROSS_ENTROPY, BINARY = OPERATIONS["cross_entropy"], OPERATIONS["binary_cross_entropy"]
_AND_SO_ON = Call(Text("…%s", r"\cdots%s"), ())


class Logits:
    """The operands of a softmax, a log-sum-exp or a cross-entropy."""

    def __init__(self, node: Value) -> None:
        parents, seen = node.sources()
        count = len(seen) - (node.op is not LOGSUMEXP)
        self.node, self.nodes, self.values = node, parents[:count], seen[:count]
        self.chosen = None if node.op is LOGSUMEXP else int(seen[-1])  # the class

    @cached_property
    def key(self) -> tuple[object, ...]:
        """Equal for two nodes on the same logits."""
        return (*map(id, self.nodes), *self.values)

    @cached_property
    def probabilities(self) -> list[float]:
        return softmax(self.values)

    @property
    def errors(self) -> list[float]:
        """p − t, with all its digits."""
        return list(CROSS_ENTROPY.slopes(*self.values, float(self.chosen or 0))[:-1])

    @property
    def targets(self) -> list[float]:
        return [float(k == self.chosen) for k in range(len(self.values))]


class Textbook:
    """Formulas for one such node."""

    def __init__(self, algebra: Algebra, node: Value) -> None:
        self.algebra, self.logits = algebra, Logits(node)

    def z(self, k: int) -> Formula:
        return self.algebra.operand(self.logits.nodes[k], self.logits.values[k], depth=0)

    def p(self, k: int) -> Formula:
        """The name of the graph's own node for this probability, or else one made up."""
        algebra, logits = self.algebra, self.logits
        logit, value = logits.nodes[k], logits.probabilities[k]
        for user in [logits.node, *(algebra.graph.users[logit] if logit is not None else [])]:
            is_named = user.op is SOFTMAX and (user.label or user in algebra.stops)
            if is_named and (other := Logits(user)).chosen == k and other.key == logits.key:
                return algebra.name(user, value)
        return algebra.stand_in("p", logits, k, value, lambda: self.share(k))

    def t(self, k: int) -> Formula:
        return self.algebra.stand_in("t", self.logits, k, self.logits.targets[k], None)

    def share(self, k: int) -> Formula:
        return product(Call(EXP, (self.z(k),)), power(self._sum_of_exps(), -1.0))

    def _sum_of_exps(self) -> Formula:
        count = len(self.logits.values)
        places = range(count) if count <= 4 else [0, None, count - 1]
        return Sum(tuple(_AND_SO_ON if k is None else Call(EXP, (self.z(k),)) for k in places))

    def definition(self) -> Formula:
        if (chosen := self.logits.chosen) is None:
            return Call(LOG, (self._sum_of_exps(),))
        if self.logits.node.op is SOFTMAX:
            return self.share(chosen)
        return negative(Call(LOG, (self.p(chosen),)))

    def slope(self, k: int) -> Formula:
        if (chosen := self.logits.chosen) is None:
            return self.p(k)
        if k == len(self.logits.values):  # the class
            return 0.0
        if self.logits.node.op is CROSS_ENTROPY:
            return difference(self.p(k), self.t(k))
        return product(self.p(chosen), difference(float(k == chosen), self.p(k)))


def binary_cross_entropy(z: Formula, t: Formula) -> Formula:
    p = Call(SIGMOID, (z,))
    yes = product(-1.0, t, Call(LOG, (p,)))
    return difference(yes, product(difference(1.0, t), Call(LOG, (difference(1.0, p),))))


def binary_slopes(z: Formula, t: Formula) -> list[Formula]:
    return [difference(Call(SIGMOID, (z,)), t), negative(z)]


@dataclass
class CrossEntropy:
    """−log p for one class, as `sign` × `top`: a cross-entropy node, or the log of a softmax."""

    logits: Logits
    top: Value
    sign: float

    @classmethod
    def at(cls, graph: Graph, node: Value) -> CrossEntropy | None:
        """The cross-entropy that begins at this user of some logits, if one does."""
        if node.op is CROSS_ENTROPY:
            return cls(Logits(node), node, 1.0)
        users = graph.users[node]
        if node.op is SOFTMAX and len(users) == 1 and users[0].op is OPERATIONS["log"]:
            return cls(Logits(node), users[0], -1.0)
        return None
