"""Memory for large results, used again once nothing refers to it.

New memory costs a page fault for every 4 KB, which can take longer than computing the result.
"""

from __future__ import annotations

import collections
import weakref
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from ..emit.machine import aligned_zeros
from ..plan.steps import round_up

_SIZES_WORTH_KEEPING = range(2**13, 2**24)  # in numbers: 64 KB to 128 MB
_MOST_KEPT = 2**24
_spare: collections.deque[Any] = collections.deque(maxlen=32)


def new_tables(rows: int, widths: Sequence[int]) -> list[Any]:
    """Arrays of these shapes, with any numbers in them. Large ones share one block of memory."""
    # Each starts on a cache line of its own, and so that its stream falls on other cache sets.
    starts = list(accumulate([0, *[round_up(rows * width, 512) + 72 for width in widths]]))
    if starts[-1] not in _SIZES_WORTH_KEEPING:
        return [np.empty((rows, width)) for width in widths]
    memory = _take(starts[-1])
    # Every view of a result refers to `owner`, so this lives as long as any of them does.
    owner = np.frombuffer(memory.data)
    weakref.finalize(owner, _give_back, memory).atexit = False
    return [owner[at : at + rows * w].reshape(rows, w) for at, w in zip(starts, widths)]


def _take(size: int) -> Any:
    for _ in range(len(_spare)):
        try:
            memory = _spare.pop()
        except IndexError:  # another thread took the last
            break
        if len(memory) == size:
            return memory
        _spare.appendleft(memory)
    return aligned_zeros(size)


def _give_back(memory: Any) -> None:
    if sum(map(len, list(_spare))) > _MOST_KEPT:
        _spare.clear()
    _spare.append(memory)
