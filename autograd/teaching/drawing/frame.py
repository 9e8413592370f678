"""`Player`: a film with controls, for a notebook or a stand-alone page."""

from __future__ import annotations

import hashlib
import html
import json
import os
from importlib import resources

from ...saving.files import write_whole
from .film import Film, as_html
from .page import whole_page
from .picture import file_kind, image_tag


class Player:
    """Shows itself in Jupyter, with buttons and a slider."""

    def __init__(self, film: Film, opening_frame: int = 0) -> None:
        self._film, self._opening_frame = film, opening_frame

    @property
    def svg(self) -> str:
        """The animation, as SVG text."""
        return self._film.animation()

    @property
    def html(self) -> str:
        """The player, as a page that needs nothing else."""
        title = self._film.title
        body = f"<h1>{html.escape(title)}</h1>\n{self._markup('')}"
        return whole_page(title, body, 'class="autograd-page"')

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a stand-alone .html page, an animated .svg, or a .pdf with a page a frame."""
        kind = file_kind(path, "html", "svg", "pdf")
        if kind == "pdf":
            write_whole(path, self._film.pdf())
        else:
            write_whole(path, (self.html if kind == "html" else self.svg).encode())

    def _repr_html_(self) -> str:
        return self._markup("<p><small>A still picture. Run the cell to play it.</small></p>")

    def _repr_svg_(self) -> str:
        return self._film.still()

    def _markup(self, remark_on_still: str) -> str:
        # An <img> is all that survives where scripts are off. The script makes it a player.
        script, css = (
            resources.files(__package__).joinpath(name).read_text("utf-8")
            for name in ("player.js", "player.css")
        )
        film = {
            "panels": [panel._asdict() for panel in self._film.panels],
            "captions": [
                caption._asdict() | {"lines": [*map(as_html, caption.lines)]}
                for caption in self._film.captions
            ],
            "opening": self._opening_frame,
        }
        # Only these two could end the script early, or hide its end.
        data = json.dumps([film, css], separators=(",", ":"))
        data = data.replace("</", "<\\/").replace("<!", "\\u003c!")
        key = hashlib.sha256(data.encode()).hexdigest()[:16]
        return (
            f'<div class="autograd-steps" data-film="{key}">'
            f"{image_tag(self._film.still(), self._film.title)}{remark_on_still}"
            f'<script>(() => {{\n{script}\nupgrade("{key}", ...{data});\n}})();</script></div>'
        )
