"""The compiler: the same scalar code as vectorised machine code, through LLVM.

Its stages, one to a file: `tracing`, `program`, `products`, `schedule`, `plan`, `kernels` and
`machine`. It knows no calculus: a gradient reaches it as more graph.
"""

from .mapping import vmap
from .single import jit

__all__ = ["jit", "vmap"]
