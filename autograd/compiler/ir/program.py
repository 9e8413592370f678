"""Simplify: a straight-line program that folds constants and repeats as it is built."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...numerics.operation import OPERATIONS

# An "input" differs from sample to sample. A "shared" leaf, such as a weight, is the same for all.
UNIFORM = ("shared", "constant")
LEAVES = ("input", *UNIFORM)
# An "output" is kept for each sample, and a "total" is added up over the samples.
SINKS = ("output", "total")
PRODUCTS = ("dot",)
REDUCTIONS = ("sum", "largest", *PRODUCTS)
SHORT = 4  # a reduction of up to this many terms is ordinary arithmetic, not a loop


class Column(NamedTuple):
    """One number from every step of a scan: first each of the carry going in, then each y."""

    scan: int
    place: int


class Item(NamedTuple):
    column: Column
    step: int | None  # None for the carry after the last step


class Table(NamedTuple):
    numbers: Any  # an array, with a constant for every step


class Scalars(NamedTuple):
    at: dict[int, int]  # an instruction for some steps; the others get 0


class Scan(NamedTuple):
    """A loop. Its step's inputs are the carry, an item of each of `xs`, and then `fixed`."""

    step: Program
    length: int
    reverse: bool
    start: list[int]
    xs: list[Table | Scalars | Column]
    fixed: list[int]


class Program:
    """Instruction i applies `ops[i]` to the earlier instructions `args[i]`.

    A leaf or a sink has a position among those of its own sort.
    """

    def __init__(self) -> None:
        self.ops: list[str] = []
        self.args: list[tuple[int, ...]] = []
        self.positions: dict[int, int] = {}
        self.scans: dict[int, Scan] = {}
        self.items: dict[int, Item] = {}
        self.constants: dict[int, float] = {}
        self.counts = dict.fromkeys(("input", "shared", "output"), 0)
        self._known: dict[Any, int] = {}

    def __str__(self) -> str:
        def name(i: int) -> str:
            if self.ops[i] in LEAVES:
                return str(self.constants.get(i, f"{self.ops[i]}[{self.positions[i]}]"))
            return f"v{i}"

        return "\n".join(
            f"{self.ops[i]}[{self.positions[i]}] = {name(self.args[i][0])}"
            if self.ops[i] in SINKS
            else f"v{i} = {self.ops[i]}({', '.join(map(name, self.args[i]))})"
            for i in self.live()
        )

    def new(self, op: str, *args: int, position: int | None = None) -> int:
        """A leaf or a sink, by default in the next free position."""
        if position is None:
            position = self.counts[op]
            self.counts[op] += 1
        self.positions[len(self.ops)] = position
        self.ops.append(op)
        self.args.append(args)
        return len(self.ops) - 1

    def new_leaves(self, op: str, n: int) -> range:
        first, self.counts[op] = self.counts[op], self.counts[op] + n
        leaves = range(len(self.ops), len(self.ops) + n)
        self.positions.update(zip(leaves, range(first, first + n)))
        self.ops += [op] * n
        self.args += [()] * n
        return leaves

    def constant(self, value: float) -> int:
        key = value if value and value == value else repr(value)  # 0.0 is not -0.0; NaN is NaN
        if (found := self._known.get(key)) is None:
            found = self._known[key] = self.new("constant", position=len(self.constants))
            self.constants[found] = value
        return found

    def apply(self, op: str, args: tuple[int, ...]) -> int:
        """The instruction for `op(*args)`: a simpler one, an earlier one, or a new one."""
        constants = self.constants
        if not args or (args[0] in constants and all(map(constants.__contains__, args))):
            return self.constant(OPERATIONS[op].evaluate([constants[arg] for arg in args]))
        if op in _RULES and (simpler := _RULES[op](self, op, args)) is not None:
            return simpler
        return self.intern(op, args)

    def intern(self, op: str, args: tuple[int, ...]) -> int:
        found = self._known.setdefault((op, args), len(self.ops))
        if found == len(self.ops):
            self.ops.append(op)
            self.args.append(args)
        return found

    def add_scan(self, scan: Scan) -> int:
        needs = scan.start + scan.fixed + [self.constant(0.0)]  # so that it is never a leaf
        for x in scan.xs:
            if isinstance(x, Scalars):
                needs += x.at.values()
            elif isinstance(x, Column):
                needs.append(x.scan)
        self.scans[len(self.ops)] = scan
        self.ops.append("scan")
        self.args.append(tuple(needs))
        return len(self.ops) - 1

    def add_item(self, item: Item) -> int:
        self.items[len(self.ops)] = item
        self.ops.append("item")
        self.args.append((item.column.scan,))
        return len(self.ops) - 1

    def sides(self, i: int) -> tuple[tuple[int, ...], ...]:
        """A reduction's vectors: two for a dot product, else one."""
        args = self.args[i]
        half = len(args) // 2
        return (args[:half], args[half:]) if self.ops[i] in PRODUCTS else (args,)

    def terms(self, i: int) -> int:
        return len(self.args[i]) // (2 if self.ops[i] in PRODUCTS else 1)

    def live(self, roots: Sequence[int] = ()) -> list[int]:
        """The instructions, other than leaves, that a sink or one of `roots` needs."""
        needed = [op in SINKS for op in self.ops]
        for root in roots:
            needed[root] = True
        args, kept = self.args, []
        for i in range(len(args) - 1, -1, -1):
            if needed[i] and args[i]:
                kept.append(i)
                for arg in args[i]:
                    needed[arg] = True
        return kept[::-1]


def _pass_on(program: Program, op: str, args: tuple[int, ...]) -> int:
    return args[0]


def _multiply(program: Program, op: str, args: tuple[int, ...]) -> int | None:
    x, y = args
    known = program.constants.get
    return x if known(y) == 1.0 else y if known(x) == 1.0 else None


def _times(program: Program, op: str, args: tuple[int, ...]) -> int | None:
    """If a factor is known, so is whether this is a plain product."""
    grad, slope = map(program.constants.get, args)
    if grad == 0:
        return args[0]
    if grad is not None or (slope is not None and math.isfinite(slope)):
        return program.apply("multiply", args)
    return None


def _where(program: Program, op: str, args: tuple[int, ...]) -> int | None:
    condition = program.constants.get(args[0])
    return None if condition is None else args[1 if condition else 2]


def _power(program: Program, op: str, args: tuple[int, ...]) -> int | None:
    """Small powers as products and roots, which stay within 4 ulp."""
    x, exponent = args[0], program.constants.get(args[1])
    apply, constant = program.apply, program.constant
    if exponent == 0:
        return constant(1.0)
    if exponent == 1:
        return x
    if exponent in (2, 3, 4):
        half = apply("multiply", (x, x)) if exponent == 4 else x
        whole = apply("multiply", (half, half))
        return apply("multiply", (whole, x)) if exponent % 2 else whole
    if exponent == 0.5:  # unlike sqrt, a power takes -0 to 0 and -inf to inf
        lowest = apply("==", (x, constant(-math.inf)))
        root = apply("absolute", (apply("sqrt", (x,)),))
        return apply("where", (lowest, constant(math.inf), root))
    if exponent in (-0.5, -1):
        return apply("divide", (constant(1.0), apply("power", (x, constant(-exponent)))))
    if exponent == -2:
        return apply("divide", (apply("divide", (constant(1.0), x)), x))
    return None


def _power_log(program: Program, op: str, args: tuple[int, ...]) -> int:
    (x, y), apply, zero = args, program.apply, program.constant(0.0)
    log, size = apply("log", (x,)), apply("power", (apply("absolute", (x,)), y))
    tends_to_zero = apply("minimum", (apply("==", (x, zero)), apply(">", (y, zero))))
    return apply("where", (tends_to_zero, zero, apply("multiply", (size, log))))


def _affine(program: Program, op: str, args: tuple[int, ...]) -> int:
    bias = len(args) // 2
    return program.apply("add", (program.apply("dot", args[:bias] + args[bias + 1 :]), args[bias]))


def _sort_terms(program: Program, op: str, args: tuple[int, ...]) -> int | None:
    """Split a long reduction by where its operands live, so that each part is one plain loop."""
    half = len(args) // 2
    if (half if op in PRODUCTS else len(args)) <= SHORT:
        return None
    ops = program.ops
    sides = (args[:half], args[half:]) if op in PRODUCTS else (args,)
    found = [set(map(ops.__getitem__, side)) for side in sides]
    uniform = [set() if kinds.isdisjoint(UNIFORM) else kinds for kinds in found]
    if all(len(kinds) <= 1 for kinds in uniform):  # as is usual, each side has one home
        return program.intern(
            op, args[half:] + args[:half] if uniform[0] and not uniform[-1] else args
        )
    homes = [ops[arg] if ops[arg] in UNIFORM else "" for arg in args]
    parts: dict[Any, list[tuple[int, ...]]] = {}
    if op in PRODUCTS:
        for x, y, x_home, y_home in zip(args, args[half:], homes, homes[half:]):
            if op == "dot" and x_home and not y_home:  # weights go second
                x, y, x_home, y_home = y, x, y_home, x_home
            parts.setdefault((x_home, y_home), []).append((x, y))
    else:
        for x, home in zip(args, homes):
            parts.setdefault(home, []).append((x,))
    results = [program.intern(op, sum(zip(*terms), ())) for terms in parts.values()]
    while len(results) > 1:
        results[:2] = [program.intern("maximum" if op == "largest" else "add", (*results[:2],))]
    return results[0]


_RULES = {
    "identity": _pass_on,
    "detach": _pass_on,
    "multiply": _multiply,
    "times": _times,
    "where": _where,
    "power": _power,
    "affine": _affine,
    "power_log": _power_log,
    **dict.fromkeys(REDUCTIONS, _sort_terms),
}
