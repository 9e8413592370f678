"""Ever coarser ways to gather a large graph's nodes into a few boxes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from ...engine import Value
from ...numerics.operation import two_vectors
from ..model.graph import is_weighted_sum
from ..notation.names import Name, shown
from ..render.graph import Graph
from ..render.style import Pieces, plural

MOST_BOXES = 64
_MOST_LAYERS = 5

# The box for each node that is folded. A key starts with its kind: "neuron", "layer", "layers",
# "depth" or "leaves".
Keys = dict[Value, tuple[Hashable, ...]]


class Fold(NamedTuple):
    title: Pieces
    detail: Pieces
    members: list[Value]
    outputs: list[Value]  # the members whose values and gradients the box sums up


class Folding(NamedTuple):
    folds: list[Fold]
    method: str


UNFOLDED = Folding([], "")


class _Firing(NamedTuple):
    """One neuron's work on one sample."""

    weights: Sequence[Value]
    inputs: Sequence[Value]
    nodes: list[Value]  # from the weighted sum to the output


def foldings(graph: Graph, keep: set[Value]) -> Iterator[Folding]:
    """Each way that leaves few enough boxes, finest first. The last one fits any graph."""
    if len(graph.visible) <= MOST_BOXES:
        yield UNFOLDED
    firings = _firings(graph)
    for keys, least in _attempts(graph, firings):
        for node in keep:
            keys.pop(node, None)
        sizes = Counter(keys.values())
        boxes = {
            key: list[Value]()
            for key, size in sizes.items()
            if size >= (least if key[0] in ("depth", "leaves") else 2)
        }
        if boxes and len(graph.visible) - sum(sizes[key] - 1 for key in boxes) <= MOST_BOXES:
            for node in graph.visible:
                if (key := keys.get(node)) in boxes:
                    boxes[key].append(node)
            kinds = {key[0] for key in boxes}
            ways = [way for way, shown_by in _WAYS.items() if kinds & shown_by]
            folds = [_describe(graph, key[0], nodes, firings) for key, nodes in boxes.items()]
            yield Folding(folds, " and ".join(ways))


_WAYS = {"neuron": {"neuron"}, "layer": {"layer", "layers"}, "depth": {"depth", "leaves"}}


def _attempts(graph: Graph, firings: dict[Value, _Firing]) -> Iterator[tuple[Keys, int]]:
    """Keys, and the least number of like nodes that is worth a box."""
    layers = _by_layer(firings)
    if firings:
        yield _gather(firings, {z: ("neuron", f.weights[0].order) for z, f in firings.items()}), 2
        yield dict(layers), 2
    depths = dict.fromkeys(graph.visible, 0)  # the longest way to the result
    for node, (parents, _) in reversed(graph.inputs.items()):
        below = depths[node] + 1
        for parent in parents:
            if parent is not None and depths[parent] < below:
                depths[parent] = below
    deepest = max(depths.values())
    if deepest < MOST_BOXES // 3:
        yield _by_depth(graph, depths, layers, range(0)), 4
    yield _by_depth(graph, depths, layers, range(5, deepest - 2)), 4
    yield _by_depth(graph, depths, layers, range(2, deepest + 1)), 4
    yield _by_depth(graph, depths, {}, range(1, deepest + 1)), 2


def _firings(graph: Graph) -> dict[Value, _Firing]:
    """The neurons of `nn`, by their weighted sums. An activation runs on to the next label."""
    firings: dict[Value, _Firing] = {}
    sum_behind: dict[Value, Value] = {}
    followers = defaultdict(list)
    for node, (parents, _) in graph.inputs.items():
        if is_weighted_sum(node) and node not in graph.bridged and _all_are_nodes(parents):
            firings[node], sum_behind[node] = _Firing(*two_vectors(parents), [node]), node  # type: ignore[arg-type]
        elif firings and len(sums := {sum_behind.get(p) for p in parents if p is not None}) == 1:
            z = sums.pop()
            if z is None or len(firings[z].nodes) > 1 or node in graph.ends:
                continue
            followers[z].append(node)
            if node.label:
                firings[z].nodes.extend(followers.pop(z))
            else:
                sum_behind[node] = z
    return firings


def _all_are_nodes(operands: Sequence[Value | None]) -> bool:
    return len(operands) > 1 and all(operand is not None for operand in operands)


def _gather(firings: dict[Value, _Firing], key_of_sum: Keys) -> Keys:
    keys: Keys = {}
    for z, firing in firings.items():
        keys.update(dict.fromkeys(firing.nodes, key_of_sum[z]))
        if firing.weights[0] not in keys:
            keys.update({w: key_of_sum[z] for w in firing.weights if not w.op})
    return keys


def _by_layer(firings: dict[Value, _Firing]) -> Keys:
    """A layer is the neurons that share their inputs, over every sample."""
    fed_by: dict[Value, int] = {}
    layer_of: dict[Value, int] = {}
    for weights, inputs, _ in firings.values():
        if weights[0] not in layer_of:
            layer_of[weights[0]] = fed_by.setdefault(inputs[0], len(fed_by))
    middle = range(2, len(fed_by) - 1) if len(fed_by) > _MOST_LAYERS else range(0)
    key_of_sum: Keys = {
        z: ("layers",) if (layer := layer_of[firing.weights[0]]) in middle else ("layer", layer)
        for z, firing in firings.items()
    }
    return _gather(firings, key_of_sum)


def _by_depth(graph: Graph, depths: dict[Value, int], layers: Keys, middle: range) -> Keys:
    """One box for the middle depths; elsewhere, one for each operation at each depth."""
    keys = dict(layers)
    for node, (parents, _) in graph.inputs.items():
        if node not in keys:
            keys[node] = ("depth",) if depths[node] in middle else ("depth", depths[node], node.op)
        for parent in parents:
            if parent not in keys and parent is not None:  # a leaf goes by the box that it feeds
                keys[parent] = ("leaves", parent.requires_grad, keys[node])
    for result in graph.results:  # any that has no key yet is a leaf that feeds nothing
        keys.setdefault(result, ("leaves", result.requires_grad))
    return keys


def _describe(
    graph: Graph, kind: Hashable, members: list[Value], firings: dict[Value, _Firing]
) -> Fold:
    if kind == "leaves":
        noun = "variable" if members[0].requires_grad else "constant"
        return Fold([plural(len(members), noun)], _first_to_last(graph, members), members, members)
    fired = [firings[node] for node in members if node in firings]
    if kind == "depth" or not fired:
        counts = Counter(node.op for node in members)
        names = [shown(op.name) for op, _ in counts.most_common() if op]
        detail = ", ".join(names[:4] + ["…"] * (len(names) > 4))
        return Fold([plural(len(members), "operation")], [detail], members, members)
    neurons = {firing.weights[0]: len(firing.weights) for firing in fired}
    facts = [plural(len(neurons), "neuron")] * (kind != "neuron")
    if len(fired[0].nodes) == 2 and kind != "layers":
        facts.append(shown(str(fired[0].nodes[1].op)))
    facts.append(plural(sum(neurons.values()), "parameter"))
    if (calls := len(fired) // len(neurons)) > 1:
        facts.append(plural(calls, "call"))
    ends = [firing.nodes[-1] for firing in fired]
    return Fold([f"{kind} ", *_first_to_last(graph, ends)], [", ".join(facts)], members, ends)


def _first_to_last(graph: Graph, nodes: list[Value]) -> Pieces:
    first, last = (Name(node.label or graph.names[node]) for node in (nodes[0], nodes[-1]))
    return [first] if first == last else [first, " … ", last]
