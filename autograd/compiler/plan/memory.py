"""Where numbers live.

Negative addresses lie in the shared array, which holds what is the same for every sample: the
constants, the shared leaves, and last a flag that tells long loops to stop. The others lie in the
work array, in slots of `lanes` numbers: the inputs, the outputs, and what steps pass to each other.
With one lane the work array follows straight on from the shared array, so one pointer serves both.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..ir.program import Floats

PACK = 8  # numbers in a cache line, and lanes in a vector that is filled from inside one sample
STOP = -1  # the address of the flag
_MOST_NUMBERS = 2**30  # tables hold 32-bit addresses


def round_up(n: int, multiple: int) -> int:
    """The least multiple that is at least `n`."""
    return -(-n // multiple) * multiple


def shared_size(n_shared: int) -> int:
    """The room that the shared leaves and the flag take."""
    return round_up(n_shared + 1, PACK)


class Layout:
    """Gives out addresses, to a program and to the steps of all its scans.

    Shared leaf k stands at `places[k]` among the shared leaves.
    """

    def __init__(self, lanes: int, places: Sequence[int], n_inputs_and_outputs: int) -> None:
        self.lanes, self.places, self.size = lanes, places, n_inputs_and_outputs * lanes
        self.first_shared = self.lowest = -shared_size(max(places, default=-1) + 1)
        self.constants: list[tuple[int, Sequence[float] | Floats]] = []
        self.zero = self.reserve(lanes)  # a slot that is never written

    def reserve(self, numbers: int, alignment: int = PACK) -> int:
        """The address of new room in the work array."""
        start = round_up(self.size, alignment)
        self.size = start + numbers
        if self.size > _MOST_NUMBERS:
            raise ValueError(f"the program would hold over {_MOST_NUMBERS:,} numbers at a time")
        return start

    def slots(self, n: int) -> list[int]:
        """The addresses of `n` new slots in a row."""
        return list(range(self.reserve(n * self.lanes), self.size, self.lanes))

    def add_constants(self, numbers: Sequence[float] | Floats) -> int:
        """The address of these numbers in the shared array."""
        self.lowest -= round_up(len(numbers), PACK)
        self.constants.append((self.lowest, numbers))
        return self.lowest

    def shared_array(self) -> Floats:
        """The shared array, with zeros for the shared leaves."""
        array = np.zeros(-self.lowest)
        for address, numbers in self.constants:
            array[address : address + len(numbers)] = numbers
        return array
