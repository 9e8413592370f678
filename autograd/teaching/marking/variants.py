"""The variants of each step in a scheme: what the known mistakes would make of it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from ...engine import Value
from ..model.formulas import Site
from ..model.graph import name_of
from ..model.neurons import NeuronUse
from ..notation.expressions import FunctionCall
from ..notation.names import number
from .catalogue import ACTIVATIONS, Mistake, activation_slope, wrong_slopes
from .keys import Question
from .scheme import Formula, StepVariant
from .scheme_writer import SchemeWriter, inputs_of

COMMON, OCCASIONAL, RARE = 1.0, 0.25, 0.05
Matrix = Sequence[Sequence[object]]
MOST_TERMS = 8  # of a sum, that are each tried alone


def _variant(
    mistake: Mistake | None, odds: float, words: str, formula: Formula, *about: int
) -> StepVariant:
    return StepVariant(mistake, odds, words, words, about, formula)


class Variants:
    def __init__(self, writer: SchemeWriter) -> None:
        self.writer, self.asked = writer, {question.step for question in writer.questions}

    def of_step(self, step: int) -> list[StepVariant]:
        kind, node, top, _ = self.writer.meanings[step]
        # The same change is the same mistake only in steps of one sort.
        sort = kind, name_of(node), top is self.writer.y or (top is not None and name_of(top))
        return [v._replace(habit=f"{v.habit} {sort}") for v in self._all(step)]

    def _all(self, step: int) -> Iterator[StepVariant]:
        writer = self.writer
        (formula, _, earns), (kind, node, top, _) = writer.steps[step], writer.meanings[step]
        if kind in ("change", "updated") and isinstance(formula, tuple) and formula[0] != "step":
            yield from self._of_update(formula)
        elif step in writer.slopes:
            yield from self._of_slope(step, *writer.slopes[step])
        else:
            yield from self._within(formula, is_backward=top is not None)
        if step in writer.other_ways:
            yield _variant(None, COMMON, "forward", writer.other_ways[step])
        if kind == "value" and (updated := self._updated(node)) and step in self.asked:
            yield _variant(
                "updated weight", COMMON, "this key means the weight before the step", updated
            )
        if ((earns and node in writer.stops) or step in self.asked) and kind != "updated":
            odds = COMMON if step in self.asked else OCCASIONAL
            if kind != "change":
                yield _variant("sign", odds, "the sign is wrong", ("product", -1.0, formula))
            for factor in 2.0, 0.5, 10.0, 0.1:
                size = f"{max(factor, 1 / factor):g} times too {'large' if factor > 1 else 'small'}"
                yield _variant(
                    "scale", odds * OCCASIONAL / 2, f"it is {size}", ("product", factor, formula)
                )

    def _of_update(self, formula: Formula) -> Iterator[StepVariant]:
        assert isinstance(formula, tuple)
        if formula[0] == "sum":
            yield _variant("missing term", OCCASIONAL, "the weight has not moved", formula[1])
            yield _variant("missing term", OCCASIONAL, "it leaves out the old weight", formula[2])
        else:
            _, minus, lr, gradient = formula
            yield _variant("sign", 2 * COMMON, "the step goes uphill", ("product", lr, gradient))
            words = "it leaves out the learning rate"
            yield _variant("missing factor", 2 * COMMON, words, ("product", minus, gradient))

    def _of_slope(self, step: int, node: Value, place: int) -> Iterator[StepVariant]:
        writer, name = self.writer, name_of(node)
        formula, site = writer.steps[step].formula, Site(writer.formulas, node)
        [right], _ = writer.formulas.slopes(node, [place])
        for mistake, words, instead in wrong_slopes(name, site, place, right):
            odds = OCCASIONAL if mistake == "wrong formula" else COMMON
            if "formula for" in words:  # another activation's
                odds = RARE if "ReLU" in words else COMMON
            yield _variant(mistake, odds, words, writer.encode(instead))
        if name in ACTIVATIONS:
            from_z = activation_slope(
                name, site.x(0), FunctionCall(ACTIVATIONS[name], (site.x(0),))
            )
            yield _variant(None, COMMON, "from z", writer.encode(from_z))
            return
        yield from self._within(formula, is_backward=True)
        if name in ("multiply", "dot", "affine") and (used := _step_in(formula)) is not None:
            # The slope of a product is its other factor: not this one, nor what the unit gives out.
            operand, neuron = node.operands[place], self._neuron_of.get(node)
            others = {"x for y": (operand, COMMON if name == "multiply" else OCCASIONAL)}
            if neuron and isinstance(operand, Value) and not operand.op:
                others |= {"output": (neuron.a, COMMON), "sum": (neuron.z, RARE)}
            elif node in writer.paths.users and (above := writer.paths.above(node)):
                others["output"] = above[0], OCCASIONAL
            for habit, (other, odds) in others.items():
                yield from self._swap(used, other, habit, odds)
        elif len(node.seen) == 1 and isinstance(formula, tuple):
            yield _variant(
                "missing factor", COMMON, f"the slope of the {name or 'function'} is left out", 1.0
            )

    # Within a formula

    def _within(self, formula: Formula, is_backward: bool) -> Iterator[StepVariant]:
        if not isinstance(formula, tuple):
            return
        name, *parts = formula
        if name == "step":
            yield from self._of_operand(parts[0], is_backward)
            return
        of_kind = {"sum": self._of_sum, "product": self._of_product}
        yield from (
            of_kind[name](parts, is_backward) if name in of_kind else self._of_call(name, parts)
        )
        habits: dict[str, dict[int, StepVariant]] = defaultdict(dict)
        for i, part in enumerate(parts):
            for variant in self._within(part, is_backward):
                habits[variant.habit][i] = variant
        for habit, changes in habits.items():  # made in every part, and then in each alone
            first = next(iter(changes.values()))
            if len(changes) > 1 or min(changes) < MOST_TERMS:
                changed = [changes[i].formula if i in changes else x for i, x in enumerate(parts)]
                yield first._replace(formula=(name, *changed))
            for i, variant in changes.items() if 1 < len(changes) <= MOST_TERMS else ():
                alone = (name, *parts[:i], variant.formula, *parts[i + 1 :])
                yield variant._replace(odds=variant.odds / 2, habit=f"{habit} {i}", formula=alone)

    def _of_sum(self, terms: list[Formula], is_backward: bool) -> Iterator[StepVariant]:
        count = len(terms)
        for i in sorted({*range(min(count, MOST_TERMS)), count - 1}) if count > 1 else ():
            term, rest, about = terms[i], terms[:i] + terms[i + 1 :], inputs_of(terms[i])
            name = "·".join(["%s"] * len(about)) or number(abs(self.writer.work_out(term)[0]))
            place = " last" if i == count - 1 else f" {i}"
            found = [
                _variant("missing term", COMMON, f"it leaves out {name}", ("sum", *rest), *about),
                _variant(
                    "sign",
                    OCCASIONAL,
                    f"{name} has the wrong sign",
                    ("sum", *rest, ("product", -1.0, term)),
                    *about,
                ),
            ]
            if count > 2 and is_backward:
                words = f"it keeps only {name}, of {count} terms that add up"
                found.append(_variant("missing term", COMMON, words, term, *about))
            yield from (variant._replace(habit=variant.habit + place) for variant in found)
        if count > 1:
            for way in "rounded", "cut off":  # each term, before they are added up
                yield _variant(None, RARE, way, ("sum", *[(way, term) for term in terms]))
            mean = "product", 1 / count, ("sum", *terms)
            odds = COMMON if is_backward else OCCASIONAL
            yield _variant("scale", odds, "its terms are averaged, but they add up", mean)

    def _of_product(self, factors: list[Formula], is_backward: bool) -> Iterator[StepVariant]:
        for i, factor in enumerate(factors):
            rest, step = ("product", *factors[:i], *factors[i + 1 :]), _step_in(factor)
            if step in self.writer.slopes:
                constant = self.writer.steps[step].formula
                factor = constant if isinstance(constant, float) else factor
            if factor == -1:
                yield _variant("sign", COMMON, "a minus sign is lost", rest)
            elif isinstance(factor, float):
                is_scale = abs(factor) == 2 or (factor and round(1 / factor, 9) % 1 == 0)
                words = f"it leaves out the factor {number(factor)}"
                yield _variant("scale" if is_scale else "missing factor", COMMON, words, rest)
                if is_scale and 0 < factor < 0.5:
                    words = f"it divides by {1 / factor - 1:g}, not by {1 / factor:g}"
                    yield _variant(
                        "scale", OCCASIONAL, words, ("product", 1 / (1 - factor), *factors)
                    )
            elif step is not None:
                is_local = self.writer.meanings[step].kind in ("direct", "slope") or i > 0
                odds = COMMON if is_backward and is_local else RARE
                variant = _variant(
                    "missing factor", odds, "it leaves out the factor %s", rest, step
                )
                yield variant._replace(habit=f"without factor {i}")
        if len(factors) == 2 and is_backward and -1 not in factors:
            yield _variant(
                "wrong formula",
                OCCASIONAL,
                "its factors are added, but they multiply",
                ("sum", *factors),
            )

    def _of_call(self, name: str, parts: list[Formula]) -> Iterator[StepVariant]:
        if name in ACTIVATIONS:
            yield _variant("wrong operand", OCCASIONAL, "the activation is left out", parts[0])
            for other, op in ACTIVATIONS.items():
                words = f"it uses the {other} in place of the {name}"
                odds = RARE if other == "relu" else COMMON
                yield _variant("wrong formula", odds, words, self.writer.call(op, None, parts))
        if name in ("sigmoid", "exp"):
            yield _variant(
                "sign",
                OCCASIONAL,
                "the exponent has the wrong sign",
                (name, ("product", -1.0, *parts)),
            )
        if name == "log":
            for base, odds in (10, COMMON), (2, OCCASIONAL):
                formula = "product", 1 / math.log(base), (name, *parts)
                yield _variant("wrong formula", odds, f"the log is taken to base {base}", formula)
        if name == "power" and parts[1] == 2:
            yield _variant("wrong formula", OCCASIONAL, "it is not squared", parts[0])
        if name in ("sin", "cos"):
            in_degrees = name, ("product", math.pi / 180, *parts)
            yield _variant("wrong formula", OCCASIONAL, "the angle is taken in degrees", in_degrees)

    # One operand for another

    def _of_operand(self, step: int, is_backward: bool) -> Iterator[StepVariant]:
        writer = self.writer
        if step in self.asked and step in writer.slopes:  # written properly, and another used
            for variant in self._of_slope(step, *writer.slopes[step]):
                if variant.mistake in ("wrong operand", "updated weight"):
                    yield variant._replace(odds=variant.odds / 2)
            return
        kind, node, top, _ = writer.meanings[step]
        if kind == "value":
            if len(node.operands) == 1:
                yield from self._swap(step, node.operands[0], "z for a", COMMON)
            if is_backward and (updated := self._updated(node)):
                words = "it uses the new %s, but every gradient is taken before any weight moves"
                yield _variant("updated weight", COMMON, words, updated, step)
        elif kind != "derivative" or top is not writer.y:
            return
        neighbours, transposed = self._neighbours(node)
        if kind == "value":
            for variant in self._swap(step, transposed, "transposed", COMMON):
                yield variant._replace(words=variant.words + ", as if the weights were transposed")
        is_input = kind == "value" and bool(node.op or not node.requires_grad)
        odds = 2 * OCCASIONAL if is_input else 3 * RARE
        for i, other in enumerate(neighbours):
            habit = f"neighbour {i} {kind} {is_input}"
            yield from self._swap(step, other, habit, odds / len(neighbours))

    def _swap(self, step: int, other: object, habit: str, odds: float) -> Iterator[StepVariant]:
        meaning = self.writer.meanings[step]
        if not isinstance(other, Value) or other is meaning.node:
            return
        if (used := self.writer.step_of.get(meaning._replace(node=other))) is not None:
            words, formula = "it uses %s for %s", ("step", used)
            yield StepVariant("wrong operand", odds, habit, words, (used, step), formula)

    def _updated(self, node: Value) -> Formula | None:
        """The weight after its step, if this is one."""
        writer = self.writer
        if writer.lr is None or node.op or not node.requires_grad:
            return None
        if (step := writer.step_of.get(Question("updated", node))) is not None:
            return "step", step
        step = writer.step_of.get(Question("derivative", node, writer.y))
        gradient = writer.graph.gradients[node] if step is None else ("step", step)
        return "sum", writer.graph.value(node), ("product", -writer.lr, gradient)

    @cached_property
    def _neuron_of(self) -> dict[Value, NeuronUse]:
        return {node: neuron for neuron in self.writer.neurons.values() for node in neuron.products}

    @cached_property
    def _places(self) -> dict[Value, tuple[Matrix, int, int]]:
        """For each weight, sum, output and input of a layer: its matrix, its row and its column."""
        layers = defaultdict(list)
        for neuron in self.writer.neurons.values():
            layers[tuple(map(id, neuron.inputs))].append(neuron)
        places: dict[Value, tuple[Matrix, int, int]] = {}
        for layer in layers.values():
            rows = zip(*[(neuron.z, neuron.a, neuron.bias) for neuron in layer])
            matrices: list[Matrix] = [[row] for row in (layer[0].inputs, *rows)]
            for matrix in *matrices, [neuron.weights for neuron in layer]:
                for j, row in enumerate(matrix):
                    places |= {x: (matrix, j, i) for i, x in enumerate(row) if isinstance(x, Value)}
        return places

    def _neighbours(self, node: Value) -> tuple[list[Value], object]:
        """Those beside it in its layer; and for a weight, the one with its two indices swapped."""
        matrix, j, i = self._places.get(node, ([[node]], 0, 0))
        beside = [
            *matrix[j][max(0, i - 2) : i + 3],
            *(row[i] for row in matrix[max(0, j - 1) : j + 2]),
        ]
        is_square = len(matrix) == len(matrix[0])
        near = [x for x in beside if isinstance(x, Value) and x is not node]
        return near, matrix[i][j] if is_square else None


def _step_in(formula: Formula) -> int | None:
    """The step that a formula is, if it is nothing more."""
    return formula[1] if isinstance(formula, tuple) and formula[0] == "step" else None
