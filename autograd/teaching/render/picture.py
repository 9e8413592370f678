"""`Picture`: a diagram, rendered for a notebook or a file."""

from __future__ import annotations

import itertools
import os
import re
from xml.etree import ElementTree

import graphviz

from ...saving.files import write_whole
from . import svg
from .diagram import Diagram
from .layout_program import run_graphviz
from .page import file_kind, image_tag
from .style import printable


class Picture:
    """Shows itself in Jupyter. `.dot` is a `graphviz.Digraph`; changes to it show in `.svg`.

    >>> import autograd as ag
    >>> ag.draw(ag.Value(2, "x").exp().named("y"))
    <Picture: the graph of y, 2 nodes>
    """

    def __init__(self, diagram: Diagram) -> None:
        self.diagram, self.dot, self.description = diagram, diagram.digraph(), diagram.description

    @property
    def svg(self) -> str:
        """The picture as SVG text."""
        return svg.serialise(drawn(self.dot))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .svg, .png, .pdf or .dot file. If that fails, an older file is left whole."""
        kind, dot = file_kind(path, "svg", "png", "pdf", "dot"), self.dot.copy()
        if kind in ("svg", "dot"):
            return write_whole(path, (self.svg if kind == "svg" else dot.source).encode())
        if kind == "png":  # enough for a dense screen, and for a projector
            dot.graph_attr.setdefault("dpi", "288")
        content = run_graphviz(dot.source, kind, dot.engine)
        # A PDF's date is blanked, so that the same graph gives the same bytes.
        write_whole(path, re.sub(rb"/CreationDate \(.*?\)", lambda x: b" " * len(x[0]), content))

    def _repr_svg_(self) -> str:
        return self.svg

    def _repr_html_(self) -> str:
        return str(image_tag(self.svg, self.description))

    def __repr__(self) -> str:
        return f"<Picture: {printable(self.description)}>"


def drawn(dot: graphviz.Digraph) -> ElementTree.Element:
    """The <svg> that Graphviz draws. Each box and arrow is a group: a title, a shape, its text."""
    written = run_graphviz(dot.source, "svg", dot.engine).decode()
    root = ElementTree.fromstring(written.replace(f' xmlns="{svg.NAMESPACE}"', "", 1))
    root.set("xmlns", svg.NAMESPACE)
    for group in root.iter("g"):
        _join_lines(group)
    return root


def _join_lines(group: ElementTree.Element) -> None:
    """Graphviz pins each colour of a line to its own spot, so a wider font would overprint."""
    for _, same_line in itertools.groupby(group.findall("text"), lambda text: text.get("y")):
        first, *rest = same_line
        spans = []
        for text in rest:
            look = {"font-weight": "normal", "fill": "black"} | text.attrib
            look = {name: look[name] for name in ("font-weight", "fill", "font-size")}
            spans.append((text.text or "", look, text.get("baseline-shift", "")))
            group.remove(text)
        svg.with_spans(first, spans)
        if "node" in group.get("class", "") and (xs := [at.real for at in svg.points(group[1])]):
            first.attrib |= {"text-anchor": "middle", "x": f"{(min(xs) + max(xs)) / 2:.2f}"}
