"""HTML from Jinja2 templates, and the choice of a file's kind by its name.

A feature keeps its templates in its own folder, and names them as "worksheets/form.html". Every
value is escaped. The filter `typeset` sets a line of text and names, with its scripts.
"""

from __future__ import annotations

import base64
import os
from pathlib import Path

import jinja2
from markupsafe import Markup

from .style import as_markup, printable

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("autograd", "teaching"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)
_templates.filters["typeset"] = lambda pieces: Markup(as_markup(pieces))


def fill(template: str, **values: object) -> Markup:
    """The HTML that a template gives. Another template takes it in as it is."""
    return Markup(_templates.get_template(template).render(values))


def whole_page(title: str, body: str) -> str:
    """A stand-alone page. `body` is text, unless it comes from `fill` or `image_tag`.

    >>> "<title>a &lt; b</title>" in whole_page("a < b", "")
    True
    """
    return str(fill("render/page.html", title=printable(title), body=body))


def image_tag(svg: str, description: str) -> Markup:
    """An <img> that holds the picture itself. Even an untrusted notebook shows one."""
    encoded = base64.b64encode(svg.encode()).decode()
    return fill("render/image.html", encoded=encoded, description=printable(description))


def file_kind(path: str | os.PathLike[str], *kinds: str) -> str:
    """The ending of a file's name, which must be one of `kinds`.

    >>> file_kind("notes.HTML", "html", "tex")
    'html'
    """
    kind = Path(path).suffix[1:].lower()
    if kind not in kinds:
        endings = ", ".join(f".{kind}" for kind in kinds)
        raise ValueError(f"cannot save as {Path(path).name!r}: end the name in one of {endings}")
    return kind
