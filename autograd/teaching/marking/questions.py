"""What a claim's key asks for."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ...engine import Value
from ..model.graph import Graph
from ..notation.names import shown

Kind = Literal["value", "derivative", "change", "updated"]


@dataclass(frozen=True, eq=False)
class Question:
    """A node's value, the derivative of `top` in it, or its change or value after one step."""

    kind: Kind
    node: Value
    top: Value | None = None

    def __hash__(self) -> int:
        return hash((self.kind, id(self.node), id(self.top)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Question) and (
            self.kind == other.kind and self.node is other.node and self.top is other.top
        )


class Keys:
    """Reads and writes keys in a graph's own names."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.known = graph, graph.by_name
        if not graph.result.label:
            self.known = {"y": graph.result} | self.known

    def read(self, key: object) -> Question:
        """A label, `dL/dw` or `∂L / ∂w`, a δ, or an update: `w+`, `w'` or `Δw`."""
        if not isinstance(key, str):
            raise TypeError(f"a claim's key is a label or 'dL/dw', not a {type(key).__name__}")
        if (name := self._bare(key)) in self.known:
            return Question("value", self.known[name])
        if derivative := self._derivative(key):
            return derivative
        if (delta := re.sub("^delta", "δ", name)).startswith("δ") and delta in self._deltas:
            return Question("derivative", self._deltas[delta], self.graph.result)
        if name.endswith(("+", "⁺", "'", "′", "’")):
            return Question("updated", self._weight(name[:-1]))
        if name.startswith(("Δ", "∆")):
            return Question("change", self._weight(name[1:]))
        if name.startswith("δ"):
            return Question("derivative", self._sum_of_unit(name[1:]), self.graph.result)
        return Question("value", self._find(name))

    def write(self, question: Question) -> str:
        name = self.name(question.node)
        if question.top is not None:
            return f"d{self.name(question.top)}/d{name}"
        return {"change": f"Δ{name}", "updated": f"{name}+"}.get(question.kind, name)

    def name(self, node: Value) -> str:
        if not node.label and self.known.get("y") is node:
            return "y"
        return shown(self.graph.names[node])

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
        unit = self._bare(unit.strip("_[]"))
        spellings = [start + unit for start in ("z", "z_", "net_", "")]
        return self._find(next((name for name in spellings if name in self.known), spellings[0]))

    def _weight(self, name: str) -> Value:
        node = self._find(self._bare(name))
        if node.op or not node.requires_grad:
            reason = "is computed from other nodes" if node.op else "is a constant"
            raise ValueError(f"a step changes only weights, and {self.name(node)!r} {reason}")
        return node

    def _find(self, name: str) -> Value:
        return self.known[name] if name in self.known else self.graph.find(name)

    def _bare(self, name: str) -> str:
        """Without the spaces and brackets around it, unless they belong to the label."""
        for candidate in (name, name.strip()):
            if candidate in self.known:
                return candidate
        return re.sub(r"(?s)^\((.*)\)$", r"\1", name.strip())
