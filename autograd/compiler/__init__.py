"""The compiler: the same scalar code as vectorised machine code, through LLVM.

Its stages, one to a folder: `trace` records a program, `ir` says what one means, `passes` simplify
it, `plan` finds its loops, `emit` writes them for LLVM, and `runtime` runs the result. It knows no
derivative: a gradient reaches it as more graph.
"""

from .mapping import vmap
from .single import jit

__all__ = ["jit", "vmap"]
