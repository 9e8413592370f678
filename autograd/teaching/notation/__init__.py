"""How mathematics is written: names, numbers and expressions, as text, markup and LaTeX."""
