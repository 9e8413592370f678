"""The formula of each local derivative, as `explain` writes it, for the worked key."""

from __future__ import annotations

from ...engine import Value
from ..model.formulas import Formulas
from ..model.paths import Paths
from ..notation.expressions import variables_in
from ..notation.names import Name
from ..notation.printing import write, write_factor
from ..render.graph_view import GraphView
from ..render.style import Pieces, figure, joined


class Slopes:
    def __init__(self, graph: GraphView) -> None:
        self.graph = graph
        self._paths = Paths(graph, stops=graph.visible)
        self._formulas = Formulas(graph, self._paths.stops)
        self._outsiders: dict[Name, float] = {}

    def is_partial(self, top: Value, bottom: Value) -> bool:
        """Whether the one step is only part of ∂top/∂bottom, as other steps lead there too."""
        return self._paths.has_detour(top, bottom)

    def formula(self, top: Value, bottom: Value, is_factor: bool) -> Pieces | None:
        """None if it is too long to read."""
        if (formula := self._formulas.step(self._paths, top, bottom)[0]) is None:
            return None
        for variable in variables_in(formula):
            node = self.graph.by_name.get(variable.name.plain)
            if node is None or node in self.graph.hidden:
                self._outsiders[variable.name] = variable.value
        return list((write_factor if is_factor else write)(formula).pieces)

    def glossary(self) -> Pieces:
        """The values of the symbols, such as p and t, that the latest formulas brought in."""
        entries: list[Pieces] = [[name, f" = {figure(x)}"] for name, x in self._outsiders.items()]
        self._outsiders.clear()
        return [", where ", *joined(entries, ", ")] if entries else []
