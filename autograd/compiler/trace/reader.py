"""Copy a graph of `Value`s into a `Program`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...engine import Value
from ...numerics.operation import Operation, Scalar
from ...transforms import scan_nodes as nodes
from ...value import mode
from ..emit.instructions import INSTRUCTIONS
from ..ir.program import _RULES, Column, Item, Program, Scalars, Scan, Table


class Reader:
    """A node numbered below `start` was captured from outside, and becomes a shared leaf.

    `known` gives the instruction for each node's number. Enter the program's own leaves first.
    `follows` gives, for a leaf made by `Value(x)`, the node x.
    """

    def __init__(self, program: Program, start: int, follows: Mapping[int, Value]) -> None:
        self.program, self.start, self.follows = program, start, follows
        self.known: dict[int, int] = {}
        self.captured: list[Value] = []

    def read(self, scalars: Sequence[Scalar]) -> list[int]:
        """Each one's instruction."""
        program, known, constant = self.program, self.known, self.program.constant
        for order, node in sorted(self._unread(scalars).items()):
            op = node.op
            if order in known:  # by way of a leaf that follows it
                continue
            if order < self.start:
                known[order] = program.new("shared")
                self.captured.append(node)
            elif op is None:
                x = self.follows.get(order, node.peek())
                known[order] = self.read([x])[0]
            elif op.is_built_in and (op.name in INSTRUCTIONS or op.name in _RULES):
                args = [
                    known[p.order] if isinstance(p, Value) else constant(x)
                    for p, x in zip(node.operands, node.seen)
                ]
                known[order] = program.apply(op.name, tuple(args))
            elif isinstance(op, nodes.Scan):
                known[order] = self._scan(op)
            elif isinstance(op, nodes.Item):
                op.is_used = True
                column = Column(known[node.parents[0].order], op.place)
                known[order] = program.add_item(Item(column, op.step))
            else:
                known[order] = self._open(op, node)
        return [known[x.order] if isinstance(x, Value) else constant(float(x)) for x in scalars]

    def _unread(self, scalars: Sequence[Scalar]) -> dict[int, Value]:
        known = self.known
        found = {x.order: x for x in scalars if isinstance(x, Value) and x.order not in known}
        nodes = list(found.values())
        for node in nodes:  # grows as we go
            for parent in node.parents if node.order >= self.start else ():
                if parent.order not in known and parent.order not in found:
                    found[parent.order] = parent
                    nodes.append(parent)
        return found

    def _open(self, op: Operation, node: Value) -> int:
        """An operation with no instruction compiles as what its forward function does to Values."""
        operands = [p if isinstance(p, Value) else x for p, x in zip(node.operands, node.seen)]
        return self.read([op.forward(*operands)])[0]

    def _scan(self, op: nodes.Scan) -> int:
        """The step becomes a program of its own, which reads the same shared leaves."""
        outer, step, known = self.program, Program(), self.known
        inner, fixed = Reader(step, self.start, self.follows), []
        inner.known = {node.order: step.new("input") for node in op.step.carry + op.step.xs}
        for node in op.fixed:
            if (i := known[node.order]) in outer.constants:
                inner.known[node.order] = step.constant(outer.constants[i])
            elif outer.ops[i] == "shared":
                inner.known[node.order] = step.new("shared", position=outer.positions[i])
            else:
                inner.known[node.order] = step.new("input")
                fixed.append(i)
        trace: Any = mode.tracing()
        noted = trace.notes()
        for result in inner.read(op.step.new_carry + op.step.ys):
            step.new("output", result)
        if trace.notes() != noted:
            mode.refuse("repeat a primitive that branches", "Choose with ag.where.")
        xs = list(map(self._source, op.xs))
        start = [known[node.order] for node in op.start]
        return outer.add_scan(Scan(step, op.length, op.reverse, start, xs, fixed))

    def _source(self, x: nodes.Source) -> Table | Scalars | Column:
        if isinstance(x, nodes.Column):
            return Column(self.known[x.scan.order], x.place)
        if isinstance(x, dict):
            return Scalars({t: self.known[node.order] for t, node in x.items()})
        return Table(x)
