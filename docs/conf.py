"""Settings for Sphinx, which builds these pages as a site: `sphinx-build -W docs site`."""

import re

from sphinx.util.inspect import signature, stringify_signature

project = "autograd"
extensions = ["myst_parser", "sphinx.ext.autodoc"]
html_theme = "furo"
html_title = "autograd"
html_show_copyright = False
myst_heading_anchors = 3
default_role = "code"  # so that `x` in a docstring is code, as it is in Markdown
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_preserve_defaults = True
toc_object_entries_show_parents = "hide"


def add_sidebar(app, page, source):
    """List the contents page's links in the sidebar, so that the page itself is plain Markdown."""
    for section in source[0].split("\n## ")[1:] if page == "index" else []:
        caption, pages = section.splitlines()[0], re.findall(r"\((\S+)\.md\)", section)
        source[0] += "\n".join(
            ["\n```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```"]
        )


def as_restructured_text(app, kind, name, thing, options, lines):
    """Docstrings are Markdown, which allows a bar, and a letter straight after `code`."""
    lines[:] = [re.sub(r"(`[^`]+`)(\w?)", _apart, line).replace("|", r"\|") for line in lines]


def _apart(match):
    return rf"{match[1]}\ {match[2]}" if match[2] else match[1]


def model_arguments(app, kind, name, thing, options, arguments, result):
    """Show a model's own arguments. Sphinx would show those of `Module.__new__`."""
    if kind == "class" and arguments and "*_" in arguments:
        own = signature(thing.__init__, bound_method=True) if "__init__" in vars(thing) else None
        return stringify_signature(own, show_annotation=False) if own else "()", None


def setup(app):
    app.connect("autodoc-process-signature", model_arguments)
    app.connect("autodoc-process-docstring", as_restructured_text)
    app.connect("source-read", add_sidebar)
