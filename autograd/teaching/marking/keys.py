"""What a claim's key asks for."""

from __future__ import annotations

import re
import unicodedata
from functools import cached_property
from typing import Literal, NamedTuple

from ...engine import Value
from ..model.forms import OF_LOGITS
from ..model.formulas import Formulas, Site
from ..model.graph import Graph, name_of
from ..notation.expressions import Variable
from ..notation.names import Name, shown


class Question(NamedTuple):
    """Something to work out about a node. Use it as a dict's key: `==` would compare numbers.

    A "derivative" is that of `top` in the node, over all paths. A "direct" one leaves out paths
    through other stops, and a "slope" is a part of that. No key asks for those two.
    """

    kind: Literal["value", "probability", "derivative", "δ", "direct", "slope", "change", "updated"]
    node: Value
    top: Value | None = None
    symbol: Name | None = None  # of a probability that no node holds


class Keys:
    """Reads keys in a graph's own names."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.known = graph, graph.by_name
        if not graph.result.label:
            self.known = {"y": graph.result, "L": graph.result} | self.known

    def read(self, key: object) -> Question:
        """A label, `dL/dw` or `∂L / ∂w`, a δ, or an update: `w+`, `w'`, `new w` or `Δw`."""
        if not isinstance(key, str):
            raise TypeError(f"a claim's key is a label or 'dL/dw', not a {type(key).__name__}")
        if (name := self._bare(key)) in self.known:
            return Question("value", self.known[name])
        if derivative := self._derivative(key):
            return derivative
        if name.startswith("new "):
            return Question("updated", self._weight(name[4:]))
        if name.startswith("p") and (symbol := self.symbols.get(_level(name))):
            return Question("probability", symbol.node, symbol=symbol.name)
        if name.startswith("δ") and " = " in name:  # as a worksheet prints it
            return self.read(name.partition(" = ")[0])
        if (delta := re.sub("^delta", "δ", name)).startswith("δ") and delta in self._deltas:
            return Question("δ", self._deltas[delta], self.graph.result)
        if name.endswith(("+", "⁺", "'", "′", "’")):
            return Question("updated", self._weight(name[:-1]))
        if name.startswith(("Δ", "∆")):
            return Question("change", self._weight(name[1:]))
        if name.startswith("δ"):
            return Question("δ", self._sum_of_unit(name[1:]), self.graph.result)
        return Question("value", self._find(name))

    @cached_property
    def symbols(self) -> dict[str, Variable]:
        """The probabilities inside softmaxes and cross-entropies, as `explain` names them."""
        formulas = Formulas(self.graph, (), most_exps=len(self.graph.nodes))
        sites = [Site(formulas, node) for node in self.graph.nodes if name_of(node) in OF_LOGITS]
        found = [site.p(k) for site in sites for k in range(site.n_logits)]
        return {p.name.plain: p for p in found if isinstance(p, Variable)}

    def _derivative(self, key: str) -> Question | None:
        if not (key := key.lstrip()).startswith(("d", "∂")):
            return None
        # A label may itself hold a slash, so try each as the fraction's.
        readings = [
            (self._bare(key[1 : bar.start()]), self._bare(key[bar.end() :]))
            for bar in re.finditer(r"/\s*[d∂]", key)
        ]
        known = [names for names in readings if all(name in self.known for name in names)]
        if len(known) > 1:
            raise ValueError(f"{shown(key)!r} can be read two ways; put its labels in brackets")
        if not readings:
            return None
        top, bottom = map(self._find, (known or readings)[0])
        return Question("derivative", bottom, top)

    @cached_property
    def _deltas(self) -> dict[str, Value]:
        names = {node: self.graph.name(node).delta() for node in self.graph.nodes if node.label}
        as_shown = {name.text: node for node, name in names.items()}
        return as_shown | {name.plain: node for node, name in names.items()}

    def _sum_of_unit(self, unit: str) -> Value:
        """For a δ that is spelt a little otherwise: δ_20, δo1, δs, δ(s)."""
        unit = _level(self._bare(unit.strip("_[]")))
        spellings = [start + unit for start in ("z", "z_", "net_", "")]
        return self._find(next((name for name in spellings if name in self.known), spellings[0]))

    def _weight(self, name: str) -> Value:
        node = self._find(self._bare(name))
        if node.op or not node.requires_grad:
            reason = "is computed from other nodes" if node.op else "is a constant"
            raise ValueError(f"a step changes only weights, and {shown(name)!r} {reason}")
        return node

    def _find(self, name: str) -> Value:
        return self.known[name] if name in self.known else self.graph.find(name)

    def _bare(self, name: str) -> str:
        """Without the spaces and brackets around it, unless they belong to the label."""
        for candidate in (name, name.strip(), _level(name.strip())):
            if candidate in self.known:
                return candidate
        return re.sub(r"(?s)^\((.*)\)$", r"\1", name.strip())


def _level(name: str) -> str:
    """a20 for a₂₀. A weight w¹₁₀ is w1_10."""
    return unicodedata.normalize("NFKC", re.sub("(?<=[⁰¹²³⁴-⁹])(?=[₀-₉])", "_", name))
