"""Pickle and deep-copy graphs of any depth.

Left alone, pickle would recurse from a node into its parents. So each node first hands over its
ancestors, oldest first; by the time that a node's turn comes its parents are in pickle's memo.
"""

from __future__ import annotations

import threading
import weakref
from typing import Any

from . import engine
from .engine import Value

_MARKS = {mark.name: mark for mark in (engine.VARIABLE, engine.PARAMETER, engine.CONSTANT)}
_local = threading.local()


class _Session:
    """The nodes that one pickler has been handed. Its memo keeps this alive, and no longer."""

    def __init__(self) -> None:
        self.handed: set[int] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        self.handed.clear()  # a pickler asks once, so this is a new one
        return tuple, ()


class _Ancestors:
    """Becomes the list of a node's ancestors that the pickler has yet to meet."""

    def __init__(self, node: Value, session: _Session) -> None:
        self.node, self.handed = node, session.handed

    def __reduce__(self) -> tuple[Any, ...]:
        nodes = [self.node]
        self.handed.add(id(self.node))
        for node in nodes:
            for parent in node.parents:
                if id(parent) not in self.handed:
                    self.handed.add(id(parent))
                    nodes.append(parent)
        return len, (sorted(nodes[1:], key=lambda node: node._order),)


def reduce_value(node: Value) -> tuple[Any, ...]:
    state = type(node), node._data, node._grad, node.label, node._x, node._y
    attributes = getattr(node, "__dict__", None)  # a subclass may have some
    if not node.op:
        return _rebuild, (state, node._op.name), attributes
    session = getattr(_local, "session", lambda: None)() or _Session()
    _local.session = weakref.ref(session)
    first = session, _Ancestors(node, session)
    return _rebuild, (state, node._op, first, node._left, node._right), attributes


def _rebuild(state: Any, op: Any, _first: Any = None, left: Any = None, right: Any = None) -> Value:
    node: Value = object.__new__(state[0])
    node._data, node._grad, node._label, node._x, node._y = state[1:]
    node._op = _MARKS[op] if isinstance(op, str) else op
    node._left, node._right, node._order = left, right, next(engine._counter)
    return node
