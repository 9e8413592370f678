"""Copy a graph of `Value`s into a `Program`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...engine import Value
from ...numerics.operation import Operation, Scalar
from ...transforms import scan_nodes as nodes
from ...value import mode
from ..emit.instructions import INSTRUCTIONS
from ..ir.program import DECOMPOSITIONS, Program, Scan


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
            elif op.is_built_in and (op.name in INSTRUCTIONS or op.name in DECOMPOSITIONS):
                args = [
                    known[p.order] if isinstance(p, Value) else constant(x)
                    for p, x in zip(node.operands, node.seen)
                ]
                known[order] = program.apply(op.name, tuple(args))
            elif isinstance(op, nodes.Scan):
                known[order] = self._scan(op)
            elif isinstance(op, nodes.Item):
                op.is_used = True
                sort = "final" if op.step is None else "column"
                known[order] = program.new(sort, known[node.parents[0].order], position=op.place)
                if op.step is not None:
                    known[order] = program.new("item", known[order], position=op.step)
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
        xs = [self._series(x, op.length) for x in op.xs]
        start = [known[node.order] for node in op.start]
        scan = Scan(step, op.length, op.reverse, len(start), len(xs))
        return outer.add_scan(scan, start + xs + fixed)

    def _series(self, x: nodes.Source, length: int) -> int:
        program, known = self.program, self.known
        if isinstance(x, nodes.Column):
            return program.new("column", known[x.scan.order], position=x.place)
        if isinstance(x, dict):
            zero = program.constant(0.0)
            items = [known[x[t].order] if t in x else zero for t in range(length)]
            return program.apply("stack", tuple(items))
        return program.add_table(x)
