"""SVG as `ElementTree` elements, which keep a user's text as text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from .style import TextLine, as_markup

NAMESPACE = "http://www.w3.org/2000/svg"
_SCRIPT_SIZE = 0.8  # of a subscript or superscript, about as Graphviz measures it
_SHIFTS = {"sub": 0.22, "sup": -0.36, "super": -0.36}  # downwards, in font sizes

TextSpan = tuple[str, dict[str, str], str]  # words, their attributes, and a key of _SHIFTS or ""


def element(tag: str, *children: Element, **attributes: str | float) -> Element:
    """An underscore in an attribute's name stands for a hyphen, or is dropped at the end.

    >>> serialise(element("rect", width=1 / 3, stroke_width=2, class_="box"))
    '<rect width="0.33" stroke-width="2" class="box" />'
    """
    made = Element(tag)
    for name, value in attributes.items():
        words = value if isinstance(value, str) else f"{round(float(value), 2):g}"
        made.set(name.rstrip("_").replace("_", "-"), words)
    made.extend(children)
    return made


def group(*children: Element, **attributes: str | float) -> Element:
    return element("g", *children, **attributes)


def serialise(tree: Element) -> str:
    return ElementTree.tostring(tree, "unicode")


def points(shape: Element) -> list[complex]:
    """Those of a path or a polygon that Graphviz drew, each as x + yj."""
    pairs = re.findall(r"(-?[\d.]+),(-?[\d.]+)", shape.get("d") or shape.get("points", ""))
    return [complex(float(x), float(y)) for x, y in pairs]


def written(point: complex) -> str:
    return f"{point.real:.1f},{point.imag:.1f}"


def rect(x: float, y: float, width: float, height: float, **look: str | float) -> Element:
    return element("rect", x=x, y=y, width=width, height=height, **look)


def stroke(path: str, colour: str, width: float, **look: str | float) -> Element:
    """A line along `path`, which is in SVG's own path language."""
    return element("path", d=path, fill="none", stroke=colour, stroke_width=width, **look)


def text(x: float, y: float, row: TextLine, anchor: str = "middle") -> Element:
    """A line of text whose baseline is at `y`. Its "start", "middle" or "end" is at `x`."""
    line = element("text", x=x, y=y, text_anchor=anchor, **{"xml:space": "preserve"})
    return with_spans(line, _spans(row))


def _spans(row: TextLine) -> Iterator[TextSpan]:
    for run in row:
        weight = "bold" if run.bold else "normal"
        look = {"fill": run.colour, "font-size": f"{run.size:g}", "font-weight": weight}
        markup = ElementTree.fromstring(f"<run>{as_markup(run.pieces)}</run>")
        yield markup.text or "", look, ""
        for script in markup:
            yield script.text or "", look, script.tag
            yield script.tail or "", look, ""


def with_spans(line: Element, spans: Iterable[TextSpan]) -> Element:
    """Fill a <text>. Scripts move by `dy`, since not every browser follows `baseline-shift`."""
    level = 0.0
    for words, look, script in spans:
        if not line.text:
            line.text = words
            line.attrib |= look
        elif words:
            size = float(look["font-size"])
            shift = size * _SHIFTS.get(script, 0)
            span = element("tspan", **look, dy=shift - level)
            if shift:
                span.set("font-size", f"{size * _SCRIPT_SIZE:g}")
            span.text, level = words, shift
            line.append(span)
    return line
