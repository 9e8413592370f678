"""`Picture`: a Graphviz graph, rendered for a notebook or a file."""

from __future__ import annotations

import base64
import contextlib
import functools
import html
import io
import os
import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...saving.files import write_whole
from .style import printable

_one_render_at_a_time = threading.Lock()  # Graphviz keeps global state

_LINE_IN_PIECES = re.compile(
    r'<text [^>]*( y="[^"]*")[^>]*>[^<]*</text>(?:\s*<text [^>]*\1[^>]*>[^<]*</text>)+'
)
SCRIPT_SIZE = 0.8  # of a subscript or superscript, about as Graphviz measures it
_SHIFTS = {"sub": 0.22, "super": -0.36}  # downwards, in font sizes


class Picture:
    """Shows itself in Jupyter. `.dot` is a `graphviz.Digraph`; changes to it show in `.svg`."""

    def __init__(self, dot: Any, description: str) -> None:
        self.dot, self.description = dot, description

    @property
    def svg(self) -> str:
        """The picture as SVG text."""
        text = self.render("svg").decode()
        text = re.sub(r"<!--.*?-->\s*", "", text[text.index("<svg") :], flags=re.DOTALL)
        return _LINE_IN_PIECES.sub(_join_pieces, text)

    def render(self, kind: str) -> bytes:
        """What Graphviz writes in one of its formats, with the layout engine `.dot.engine`."""
        return _render(self.dot.source, kind, self.dot.engine)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .svg, .png, .pdf or .dot file. If that fails, an older file is left whole."""
        kind = file_kind(path, "svg", "png", "pdf", "dot")
        if kind == "png":
            sharp = self.dot.copy()
            sharp.graph_attr.setdefault("dpi", str(_sharp_dpi(*size_of(self.svg))))
            content = Picture(sharp, self.description).render(kind)
        elif kind == "pdf":  # blank the date, so that the same graph gives the same bytes
            dated = self.render(kind)
            content = re.sub(rb"/CreationDate \(.*?\)", lambda date: b" " * len(date[0]), dated)
        else:
            content = (self.svg if kind == "svg" else self.dot.source).encode()
        write_whole(path, content)

    def _repr_svg_(self) -> str:
        return self.svg

    def _repr_html_(self) -> str:
        # JupyterLab shows no SVG output in an untrusted notebook, but it does show an <img>.
        return image_tag(self.svg, self.description)

    def __repr__(self) -> str:
        return f"<Picture: {printable(self.description)}>"


def file_kind(path: str | os.PathLike[str], *kinds: str) -> str:
    kind = Path(path).suffix[1:].lower()
    if kind not in kinds:
        endings = ", ".join(f".{kind}" for kind in kinds)
        raise ValueError(f"cannot save as {Path(path).name!r}: end the name in one of {endings}")
    return kind


def image_tag(svg: str, description: str) -> str:
    source = "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
    alt = html.escape(printable(description))
    return f'<img src="{source}" alt="{alt}" style="max-width:100%;height:auto">'


def size_of(svg: str) -> tuple[float, float]:
    """Width and height in points. A notebook cell is about 600 wide."""
    width, height = re.findall(r'(?:width|height)="([\d.]+)pt"', svg)[:2]
    return float(width), float(height)


def slide_scale(width: float, height: float) -> float:
    """Pixels for each point, once a picture is scaled to fit a 1280×720 slide."""
    return min(1280 / width, 720 / height)


def _sharp_dpi(width: float, height: float) -> int:
    """Enough for a dense screen, and for a small picture to fill a full-HD projector."""
    return max(192, round(72 * 1.5 * slide_scale(width, height)))


def _join_pieces(line: re.Match[str]) -> str:
    """Graphviz pins each colour of a line to its own spot, so a wider font would overprint.

    It also writes scripts at full size, with a `baseline-shift` that not every browser follows.
    """
    pattern = r'(<text [^>]*font-family="[^"]*" )([^>]*)>([^<]*)'
    (start, first_look, first_text), *rest = re.findall(pattern, line[0])
    joined, level = f"{start}{first_look}>{first_text}", 0.0
    for _, written, text in rest:
        look = {"font-weight": "normal", "fill": "black"}
        look |= re.findall(r'([\w-]+)="([^"]*)"', written)
        size = float(look["font-size"])
        if shift := size * _SHIFTS.get(look.pop("baseline-shift", ""), 0.0):
            look["font-size"] = f"{size * SCRIPT_SIZE:.2f}"
        if shift != level:
            look["dy"], level = f"{shift - level:.2f}", shift
        attributes = " ".join(f'{name}="{value}"' for name, value in look.items())
        joined += f"<tspan {attributes}>{text}</tspan>"
    return joined + "</text>"


@functools.lru_cache(maxsize=24)
def _render(source: str, kind: str, engine: str) -> bytes:
    try:
        import pygraphviz
    except ImportError:
        return _render_with_program(source, kind, engine)
    with _one_render_at_a_time, _no_standard_error():
        return bytes(pygraphviz.AGraph(string=source).draw(format=kind, prog=engine))


def _render_with_program(source: str, kind: str, engine: str) -> bytes:
    import graphviz

    try:
        return bytes(graphviz.pipe(engine, kind, source.encode(), quiet=True))
    except graphviz.ExecutableNotFound:
        raise RuntimeError(
            "drawing needs Graphviz: run `pip install 'pygraphviz>=2'`, or install the `dot` "
            "program from https://graphviz.org/download/"
        ) from None


@contextlib.contextmanager
def _no_standard_error() -> Iterator[None]:
    """The bundled Fontconfig grumbles, from C, about the system's newer settings."""
    with contextlib.redirect_stderr(io.StringIO()), contextlib.ExitStack() as undo:
        with contextlib.suppress(OSError):  # under pythonw or `2>&-` there is none to silence
            original = os.dup(2)
            undo.callback(os.close, original)
            undo.callback(os.dup2, original, 2)
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), 2)
        yield
