"""What a plan needs to know about a processor."""

from __future__ import annotations

from typing import NamedTuple


class Target(NamedTuple):
    """A processor, by LLVM's names for it and for its features."""

    cpu: str
    features: str
    native: int  # doubles in a vector register

    @property
    def wide(self) -> int:
        """Lanes to work on at a time: two registers or more, so that their latencies overlap."""
        return max(2 * self.native, 8)

    @property
    def block_height(self) -> int:
        """Rows of a matrix product whose running sums fit in the registers."""
        return 3 if self.native == 2 and "+neon" not in self.features else 6
