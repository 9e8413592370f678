"""Ever coarser ways to gather a large graph's nodes into a few boxes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ...engine import Value
from ..model.neurons import NeuronUse, find_neurons
from ..notation.names import Name, shown
from ..render.graph_view import GraphView
from ..render.style import Pieces, abridged, plural

_MOST_BOXES = 64
_MOST_LAYERS = 5


class FoldKey(NamedTuple):
    """Nodes with equal keys share a box."""

    kind: str  # "neuron", "layer", "layers", "depth" or "leaves"
    which: object = None


FoldKeys = dict[Value, FoldKey]


class Fold(NamedTuple):
    title: Pieces
    detail: Pieces
    members: list[Value]
    outputs: list[Value]  # the members whose values and gradients the box sums up


def foldings(graph: GraphView, keep: set[Value]) -> Iterator[tuple[list[Fold], str]]:
    """Each way that leaves few enough boxes, with its name, finest first. The last fits any."""
    if len(graph.visible) <= _MOST_BOXES:
        yield [], ""
    neurons = {z: n for z, n in find_neurons(graph).items() if isinstance(n.weights[0], Value)}
    for keys, least in _attempts(graph, list(neurons.values())):
        groups = defaultdict[FoldKey, list[Value]](list)
        for node in graph.visible:
            if node in keys and node not in keep:
                groups[keys[node]].append(node)
        boxes = {
            key: nodes
            for key, nodes in groups.items()
            if len(nodes) >= (least if key.kind in ("depth", "leaves") else 2)
        }
        if boxes and len(graph.visible) - sum(map(len, boxes.values())) + len(boxes) <= _MOST_BOXES:
            ways = {{"layers": "layer", "leaves": "depth"}.get(kind, kind) for kind, _ in boxes}
            folds = [_describe(graph, key.kind, nodes, neurons) for key, nodes in boxes.items()]
            yield folds, " and ".join(sorted(ways, reverse=True))


def _attempts(graph: GraphView, neurons: list[NeuronUse]) -> Iterator[tuple[FoldKeys, int]]:
    """Keys, and the least number of like nodes that is worth a box."""
    last = max((neuron.depth for neuron in neurons), default=0)
    middle = range(3, last) if last > _MOST_LAYERS else ()
    layers = _by_neuron(
        neurons, lambda n: FoldKey("layers") if n.depth in middle else FoldKey("layer", n.depth)
    )
    yield _by_neuron(neurons, lambda neuron: FoldKey("neuron", neuron.z.order)), 2
    yield layers, 2
    depths = dict.fromkeys(graph.visible, 0)  # the longest way to the result
    for node, parents in reversed(graph.inputs.items()):
        for parent in parents:
            depths[parent] = max(depths[parent], depths[node] + 1)
    deepest = max(depths.values())
    if deepest < _MOST_BOXES // 3:
        yield _by_depth(graph, depths, layers, range(0)), 4
    yield _by_depth(graph, depths, layers, range(5, deepest - 2)), 4
    yield _by_depth(graph, depths, layers, range(2, deepest + 1)), 4
    yield _by_depth(graph, depths, {}, range(1, deepest + 1)), 2


def _by_neuron(neurons: list[NeuronUse], key_of: Callable[[NeuronUse], FoldKey]) -> FoldKeys:
    """Each later use of a neuron's weights, as in a batch, joins the first."""
    keys: FoldKeys = {}
    for neuron in neurons:
        parameters = neuron.parameters
        key = keys.get(parameters[0]) or key_of(neuron)
        keys.update(dict.fromkeys([*neuron.nodes, *(w for w in parameters if not w.op)], key))
    return keys


def _by_depth(
    graph: GraphView, depths: dict[Value, int], layers: FoldKeys, middle: range
) -> FoldKeys:
    """One box for the middle depths; elsewhere, one for each operation at each depth."""
    keys = dict(layers)
    for node, parents in graph.inputs.items():
        if node not in keys:
            keys[node] = FoldKey(
                "depth", None if depths[node] in middle else (depths[node], node.op)
            )
        for parent in parents:
            if parent not in keys:  # a leaf goes by the box that it feeds
                keys[parent] = FoldKey("leaves", (parent.requires_grad, keys[node]))
    for result in graph.results:  # any that has no key yet is a leaf that feeds nothing
        keys.setdefault(result, FoldKey("leaves", result.requires_grad))
    return keys


def _describe(
    graph: GraphView, kind: str, members: list[Value], neurons: dict[Value, NeuronUse]
) -> Fold:
    if kind == "leaves":
        noun = "variable" if members[0].requires_grad else "constant"
        return Fold([plural(len(members), noun)], _first_to_last(graph, members), members, members)
    uses = [neurons[node] for node in members if node in neurons]
    if not uses or kind == "depth":
        counts = Counter(shown(node.op.name) for node in members if node.op)
        names = abridged([[name] for name, _ in counts.most_common()], ", ")
        return Fold([plural(len(members), "operation")], names, members, members)
    distinct = {neuron.parameters[0]: len(neuron.parameters) for neuron in uses}
    facts = [] if kind == "neuron" else [plural(len(distinct), "neuron")]
    if uses[0].a.parents[0] is uses[0].z and kind != "layers":
        facts.append(shown(str(uses[0].a.op)))
    facts.append(plural(sum(distinct.values()), "parameter"))
    if (calls := len(uses) // len(distinct)) > 1:
        facts.append(plural(calls, "call"))
    ends = [neuron.a for neuron in uses]
    return Fold([f"{kind} ", *_first_to_last(graph, ends)], [", ".join(facts)], members, ends)


def _first_to_last(graph: GraphView, nodes: Sequence[Value]) -> Pieces:
    first, last = (Name(node.label or graph.names[node]) for node in (nodes[0], nodes[-1]))
    return [first] if first == last else [first, " … ", last]
