"""Threads that wait to help with machine code. Starting one would take as long as many a job."""

from __future__ import annotations

import functools
import os
import queue
import threading
from collections.abc import Callable

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
MAX_THREADS = min(_CORES or 1, 4)  # with the caller's own


def offer(task: Callable[[], object]) -> None:
    """Have some thread run `task`. Nobody waits for it, so it must be harmless if it comes late."""
    _tasks().put(task)


@functools.cache
def _tasks() -> queue.SimpleQueue[Callable[[], object]]:
    tasks: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()

    def work() -> None:
        while True:
            tasks.get()()

    for _ in range(max(MAX_THREADS - 1, 1)):
        threading.Thread(target=work, name="autograd", daemon=True).start()
    return tasks


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_tasks.cache_clear)
