"""`step_through`: the passes over a graph or a network, a step at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ... import losses, nn
from ...engine import Value
from ...models.optimizer_state import setting
from ..model.graph import reads_graph
from .film import Caption, Film, Panel
from .frame import Player
from .graph import Graph
from .graph_diagram import refuse_past
from .network_diagram import NetworkDiagram
from .network_run import Run, layers_of
from .network_scene import NetworkScene
from .network_steps import NetworkSteps
from .scene import COLOURS, Scene
from .steps import list_steps

MOST_NODES, MOST_EDGES = 150, 400
_SECONDS = {"start": 2.0, "forward": 1.2, "backward": 1.8, "update": 1.8, "end": 5.0}


@reads_graph("step_through")
def step_through(
    result: Value | nn.Module,
    sample: Any = None,
    target: Any = None,
    *,
    loss: Callable[..., Any] = losses.half_squared_error,
    lr: float | None = None,
) -> StepThrough:
    """Play the forward pass to a `Value` and the backward pass from it, on its graph.

    Given a network, a `sample` and a `target`, play them on the network's diagram, and then one
    update at the rate `lr`, by default 0.1. No `.grad` or `.data` changes.
    """
    has_options = loss is not losses.half_squared_error or lr is not None
    if isinstance(result, nn.Module):
        if sample is None or (target is None and has_options):
            raise TypeError(
                f"to step through a {type(result).__name__}, give it a sample and a target: "
                "step_through(model, sample, target)"
            )
        rate = 0.1 if lr is None else setting(lr, "lr")
        return NetworkStepThrough(result, sample, target, loss, rate)
    if not isinstance(result, Value):
        hint = ". Pick one item, or join them with ag.sum" * isinstance(result, (list, tuple))
        raise TypeError(
            f"step_through takes one Value, such as a loss, or a network, "
            f"not {type(result).__name__}{hint}"
        )
    if sample is not None or target is not None or has_options:
        raise TypeError("sample, target, loss and lr go with a network, and not with a Value")
    return StepThrough(result)


class StepThrough(Player):
    """Shows itself in Jupyter as a player. `.steps` lists what it plays."""

    def __init__(self, result: Value) -> None:
        graph = Graph(result)
        remedy = "Step through one sample, or the network itself, or use draw, which folds."
        refuse_past(graph, MOST_NODES, MOST_EDGES, "step_through", remedy)
        self.steps = list_steps(graph)
        title = f"Backpropagation from {graph.name(result).text}, step by step"
        self._play(title, Scene(graph, self.steps).panel())

    def _play(self, title: str, panel: Panel, slowness: float = 1) -> None:
        captions = [
            Caption(
                [[f"Step {i} of {len(self.steps)} · {s.heading}"], s.in_names, s.in_numbers],
                COLOURS[s.phase],
                slowness * _SECONDS[s.phase],
            )
            for i, s in enumerate(self.steps, start=1)
        ]
        super().__init__(Film(title, [panel], captions))

    def __repr__(self) -> str:
        return f"<StepThrough: {self._film.title}, {len(self.steps)} steps>"


class NetworkStepThrough(StepThrough):
    def __init__(
        self, model: nn.Module, sample: Any, target: Any, loss: Callable[..., Any], lr: float
    ) -> None:
        layers_of(model, "step_through")  # or refuse, before the model is run
        run = Run(model, sample, target, loss)
        telling = NetworkSteps(model, run, lr)
        diagram = NetworkDiagram(model, run, telling.updated)
        self.steps = telling.over(diagram.units)
        title = f"One step of training {diagram.description}"
        self._play(title, NetworkScene(diagram, self.steps).panel(), slowness=1.6)
