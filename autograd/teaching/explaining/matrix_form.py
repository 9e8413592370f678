"""A layer's gradient in matrix form: δˡ = (Wˡ⁺¹)ᵀδˡ⁺¹ ⊙ σ′(zˡ), and then ∂L/∂Wˡ = δˡ(aˡ⁻¹)ᵀ."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...engine import Value
from ...models.building import activation_name
from ...value.typeset import Typeset, with_typeset
from ..graph import WeightedSum
from ..naming import Name
from . import text
from .layers import LayerPass, seen_by
from .layout import LINES, beside, column, equations, matrix, numbers
from .text import EQUALS, MINUS, PARTIAL, PLUS, TIMES, Text, sentence
from .update import RULE

Rows = Sequence[Sequence[Value | None]]
_EACH, _BY = Text(" ⊙ ", r" \odot "), Text(" ", r"\,")


class MatrixForm:
    def __init__(self, layer: LayerPass) -> None:
        self.layer, self.graph, depth = layer, layer.graph, layer.depth
        self.y = text.name(self.graph.name(self.graph.result))
        self.weights: Rows = [neuron.w for neuron in layer.neurons]
        self.biases: Rows = [[neuron.b] for neuron in layer.neurons]
        self.has_biases = any(neuron.b is not None for neuron in layer.neurons)
        self.W, self.b, self.delta = (_symbol(letter, layer.sums, depth) for letter in "Wbδ")
        self.z = _symbol(_base(layer.sums, "z"), layer.sums, depth)
        self.a = _symbol(_base(layer.a or [], "a"), layer.sums, depth)
        self.x = _symbol(_base(layer.inputs, "a"), layer.inputs, depth - 1)
        if depth == 1:
            self.x = _symbol(_base(layer.inputs, "x"), [], None)
        names = {activation_name(neuron.activation) for neuron in layer.neurons}
        name = names.pop() if len(names) == 1 else None
        self.f = Text("f", "f") if name is None else text.words("σ" if name == "sigmoid" else name)

    def page(self, lr: float | None) -> Iterator[Text]:
        yield from self._legend()
        yield self._delta()
        layer, delta = self.layer, self.layer.gradients(self.layer.z)
        outer = _BY.join([self.delta, _transposed(self.x)])
        figures = beside(column(delta), _BY, numbers([layer.input_values]))
        products = [[d * x if d else 0.0 for x in layer.input_values] for d in delta]
        yield self._gradient(self.W, self.weights, outer, figures, products)
        if self.has_biases:
            first = [[d if b is not None else 0.0] for d, [b] in zip(delta, self.biases)]
            yield self._gradient(self.b, self.biases, self.delta, numbers(first), first)
        if any(z is None for z in layer.z):
            yield sentence("A unit that %s does not use has a δ of 0.", self.y)
        if lr is not None:
            yield self._update(self.W, self.weights, lr)
            if self.has_biases:
                yield self._update(self.b, self.biases, lr)

    def _legend(self) -> Iterator[Text]:
        """The forward pass, and which weight stands where."""
        layer = self.layer
        z = _BY.join([self.W, self.x])
        parts = [EQUALS.join([self.z, PLUS.join([z, self.b]) if self.has_biases else z])]
        if layer.a:
            parts.append(Text("%s = %s(%s)", "%s = %s(%s)").fill(self.a, self.f, self.z))
        parts.append(EQUALS.join([self.delta, PARTIAL.fill(self.y, self.z)]))
        lead = "For the first sample" if layer.has_more_samples else "In matrix form"
        yield LINES.join([sentence(lead + ":"), sentence("%s, where", text.COMMA.join(parts))])
        legend = [self.W, EQUALS, self._names(self.weights)]
        if layer.next_sums:
            above = self._names([WeightedSum.of(z).weights for z in layer.next_sums])
            gap = Text("    ", r"\qquad ")
            legend += gap, _symbol("W", layer.next_sums, layer.depth + 1), EQUALS, above
        yield beside(*legend)

    def _names(self, rows: Rows) -> Text:
        def entry(i: int, j: int) -> Text:
            node = rows[i][j]
            return Text("·", r"\cdot") if node is None else text.name(self.graph.name(node))

        return matrix(len(rows), len(rows[0]), entry)

    def _delta(self) -> Text:
        layer = self.layer
        result, sides = column(layer.gradients(layer.z)), self._from_above()
        if layer.a:
            slope, slopes = Text("%s′(%s)", "{%s}'(%s)"), column(layer.activation_slopes())
            symbols, *figures = sides or [PARTIAL.fill(self.y, self.a)]
            if layer.cross_entropy:
                symbols, figures = text.BRACKETS.fill(symbols), []
            figures.append(column(layer.gradients(layer.a)))
            sides = [_EACH.join([symbols, slope.fill(self.f, self.z)])]
            sides += [beside(figure, _EACH, slopes) for figure in figures]
        return equations(self.delta, [[side] for side in [*sides, result]])

    def _from_above(self) -> list[Text]:
        """What reaches the layer's outputs, in symbols and in numbers, if it has a simple form."""
        layer = self.layer
        if sums := layer.next_sums:
            W, delta = (_symbol(letter, sums, layer.depth + 1) for letter in "Wδ")
            transposed = numbers(list(zip(*[seen_by(z)[0] for z in sums])))
            figures = beside(transposed, _BY, column(layer.gradients(sums)))
            return [_BY.join([_transposed(W), delta]), figures]
        if found := layer.cross_entropy:
            p, t = column(found.logits.probabilities), column(found.logits.targets)
            symbols = Text("softmax(%s) − t", r"\text{softmax}(%s) - t")
            symbols = symbols.fill(self.a if layer.a else self.z)
            if (scale := found.sign * self.graph.gradients[found.top]) == 1:
                return [symbols, beside(p, MINUS, t)]
            by = text.NOTHING.join([text.number(scale), TIMES])
            return [beside(by, text.BRACKETS.fill(symbols)), beside(by, p, MINUS, by, t)]
        return []

    def gradients(self, rows: Rows) -> list[list[float]]:
        return [self.layer.gradients(row) for row in rows]

    def _gradient(
        self, name: Text, rows: Rows, symbols: Text, figures: Text, first: list[list[float]]
    ) -> Text:
        """The first sample's share, and what other samples and uses, such as decay, add to it."""
        layer, whole = self.layer, self.gradients(rows)
        others = ["other samples"] * layer.has_more_samples + ["other uses"] * layer.has_other_uses
        if others:
            rest = [[w - f for w, f in zip(*pair)] for pair in zip(whole, first)]
            symbols = PLUS.join([symbols, text.words(" and ".join(others))])
            figures = beside(figures, PLUS, numbers(rest))
        sides = dict.fromkeys([symbols, figures, numbers(whole)])
        return equations(PARTIAL.fill(self.y, name), [[side] for side in sides])

    def _update(self, name: Text, rows: Rows, lr: float) -> Text:
        graph = self.graph
        before = [[0.0 if w is None else graph.only_value(w) for w in row] for row in rows]
        # A frozen weight stays where it is.
        slopes = self.gradients(
            [[w if w is not None and w.requires_grad else None for w in row] for row in rows]
        )
        after = [[w - lr * g for w, g in zip(*pair)] for pair in zip(before, slopes)]
        working = beside(numbers(before), MINUS, text.number(lr), TIMES, numbers(slopes))
        sides = RULE.fill(name, PARTIAL.fill(self.y, name)), working, numbers(after)
        return equations(sentence("new %s", name), [[side] for side in sides])


def _transposed(name: Text) -> Text:
    name = Text("(%s)", "(%s)").fill(name) if "^" in name.latex else name
    return Text("%sᵀ", r"%s^{\mathsf{T}}").fill(name)


def _shared_form(nodes: Sequence[Value | None]) -> Typeset | None:
    """What the typeset names of a vector's entries have in common, if that is all but an index."""
    forms = [Name(node.label).typeset for node in nodes if node is not None]
    shared = {form and form._replace(subscript="") for form in forms}
    return shared.pop() if len(shared) == 1 else None


def _base(nodes: Sequence[Value | None], usual: str) -> str:
    return form.base if (form := _shared_form(nodes)) and not form.accent else usual


def _symbol(base: str, nodes: Sequence[Value | None], depth: int | None) -> Text:
    """A vector or a matrix, with its layer written as these nodes' names write it."""
    form = _shared_form(nodes)
    layer = (form and form.superscript) or ("" if depth is None else str(depth))
    return text.name(Name(with_typeset(base, Typeset(base, superscript=layer))))
