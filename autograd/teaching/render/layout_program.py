"""Run Graphviz: the copy inside pygraphviz, or else the system's `dot` program."""

from __future__ import annotations

import contextlib
import functools
import io
import os
import threading
from collections.abc import Iterator

import graphviz

_one_run_at_a_time = threading.Lock()  # Graphviz keeps global state


@functools.lru_cache(maxsize=24)
def run_graphviz(source: str, kind: str, engine: str = "dot") -> bytes:
    """What Graphviz writes for this DOT source, in one of its formats such as "svg"."""
    try:
        import pygraphviz
    except ImportError:
        try:
            return bytes(graphviz.pipe(engine, kind, source.encode(), quiet=True))
        except (graphviz.ExecutableNotFound, OSError) as error:  # Pyodide can start no program
            raise RuntimeError(
                "drawing needs Graphviz: run `pip install 'pygraphviz>=2'`, or install the `dot` "
                "program from https://graphviz.org/download/"
            ) from error
    with _one_run_at_a_time, _no_standard_error():
        return bytes(pygraphviz.AGraph(string=source).draw(format=kind, prog=engine))


@contextlib.contextmanager
def _no_standard_error() -> Iterator[None]:
    """The Fontconfig inside pygraphviz prints warnings, from C, about newer system settings."""
    with contextlib.redirect_stderr(io.StringIO()), contextlib.ExitStack() as undo:
        with contextlib.suppress(OSError):  # under pythonw or `2>&-` there is none to silence
            original = os.dup(2)
            undo.callback(os.close, original)
            undo.callback(os.dup2, original, 2)
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), 2)
        yield
