"""Pictures of graphs and networks, and a player for the two passes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ... import losses, nn
from ...engine import Value
from ..model.graph import reads_graph
from .graph_diagram import draw_graph
from .network_diagram import draw_network
from .picture import Picture
from .player import StepThrough, step_through

__all__ = ["Picture", "StepThrough", "draw", "step_through"]


@reads_graph("draw")
def draw(
    subject: Value | Iterable[Value] | nn.Module,
    sample: Any = None,
    target: Any = None,
    *,
    loss: Callable[..., Any] = losses.half_squared_error,
    highlight: Value | str | None = None,
    fold: bool = True,
    hide_unnamed: bool = False,
) -> Picture:
    """A picture of the graph behind a `Value` or a list of them, or of a network's units.

    For a graph, `highlight` (a node or its label) marks the paths from there to the result,
    `hide_unnamed` leaves out the nodes that have no label, and `fold=False` draws every node of a
    large graph. For a network, a `sample` adds each unit's z and a, and a `target` adds
    δ = ∂loss/∂z. No `.grad` or `.data` changes.
    """
    if not isinstance(subject, nn.Module):
        if not isinstance(subject, (Value, Iterable)):
            raise TypeError(
                f"draw takes a Value, a list of them or a model, not {type(subject).__name__}"
            )
        if sample is not None or target is not None or loss is not losses.half_squared_error:
            raise TypeError(
                "sample, target and loss go with a model. To mark a node, use draw(y, highlight=x)"
                "; for several results, draw([y1, y2])."
            )
        return draw_graph(subject, highlight, fold, hide_unnamed)
    if highlight is not None or not fold or hide_unnamed:
        raise TypeError("highlight, fold and hide_unnamed go with a Value, such as a model's loss")
    if target is None and loss is not losses.half_squared_error:
        raise ValueError("a loss needs a sample and a target: draw(model, sample, target, loss=…)")
    return draw_network(subject, sample, target, loss)
