"""Settings for Sphinx, which builds these pages as a site: `sphinx-build -W docs site`."""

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
