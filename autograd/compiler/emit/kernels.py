"""Lower: write each kernel as IR. `optimise/steps.py` describes the kernels and their tables."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator

from ..plan import steps
from ..plan.plan import Plan
from ..plan.steps import ACCUMULATORS, PACK, Home, Load
from .instructions import FOLDS, INSTRUCTIONS
from .ir import Code, Operand, Register, Variable, vector

Address = Callable[[Register], Operand]


class Context:
    """A kernel's function, its arguments, and the loops that most kernels have."""

    def __init__(
        self, code: Code, plan: Plan, instruction: Callable[..., Register], name: str
    ) -> None:
        self.code, self.plan, self.instruction, self.name = code, plan, instruction, name
        self.work, self.shared, self.totals, self.table, self.samples = code.arguments

    def array(self, home: Home) -> Register:
        return self.work if home == "work" else self.shared

    @contextlib.contextmanager
    def rows(self, width: Operand, first: int = 1) -> Iterator[Register]:
        """Each row of a table that starts with their number."""
        with self.code.loop(0, self.table.entry(0)) as j:
            yield self.table.at(j * width + first, "i32")

    @contextlib.contextmanager
    def vectors(self) -> Iterator[tuple[Register, Register]]:
        """Each vector of samples in the tile: its number, and its part of the work array."""
        if self.plan.tile == self.plan.lanes:
            yield self.code.constant(0), self.work
        else:
            with self.code.loop(0, (self.samples + (self.plan.lanes - 1)) // self.plan.lanes) as v:
                yield v, self.work.at(v * self.plan.stride)

    def load(self, load: Load, work: Register, address: Register, lanes: int) -> Register:
        array = work if load.home == "work" else self.shared
        if load.broadcast:
            return array.load(address).broadcast(lanes)
        return array.load(address, vector(lanes))

    def first_lanes(self, count: Register, lanes: int) -> Register:
        """True in the first `count` lanes."""
        if lanes == 1:
            return count > 0
        numbers = ", ".join(f"double {i}.0" for i in range(lanes))
        limit = count.cast("sitofp", "double").broadcast(lanes)
        return Register(self.code, vector(lanes), f"<{numbers}>") < limit


@functools.singledispatch
def write(kernel: steps.Kernel, at: Context) -> None:
    raise NotImplementedError(kernel)


@write.register
def _elementwise(kernel: steps.Elementwise, at: Context) -> None:
    code, lanes = at.code, kernel.lanes
    with at.rows(kernel.width) as row:
        zero = code.constant(-0.0, vector(lanes))
        sums = {line.column: Variable(zero) for line in kernel.body if line.op == "total"}
        with at.vectors() as (v, work):
            values: dict[int | str | Load, Register] = {}
            for i, line in enumerate(kernel.body):
                for x in line.operands:
                    if isinstance(x, str):
                        values[x] = code.constant(float(x), vector(lanes))
                    elif isinstance(x, Load) and x not in values:
                        values[x] = at.load(x, work, row.entry(x.column), lanes)
                xs = [values[x] for x in line.operands]
                if line.op == "total":  # the last vector's other lanes are only padding
                    is_sample = at.first_lanes(at.samples - v * lanes, lanes)
                    sums[line.column].add(is_sample.select(xs[0], 0.0))
                    continue
                values[i] = xs[0] if line.op == "output" else at.instruction(line.op, *xs)
                if line.column is not None:
                    work.store(row.entry(line.column), values[i])
        for column, total in sums.items():
            at.totals.add_to(row.entry(column), total.get().lane_sum())


@write.register
def _copy(kernel: steps.Copy, at: Context) -> None:
    with at.rows(2) as row, at.vectors() as (_, work):
        value = at.load(kernel.source, work, row.entry(0), kernel.lanes)
        if kernel.to_totals:
            at.totals.add_to(row.entry(1), value)
        else:
            work.store(row.entry(1), value)


@write.register
def _fold(kernel: steps.Fold, at: Context) -> None:
    code, terms, lanes = at.code, at.table.entry(1), at.plan.lanes
    start, fold = FOLDS[kernel.op]
    sides = [Load(home, 0, broadcast=home == "shared") for home in kernel.homes]
    with at.rows(terms * len(sides) + 1, first=2) as row, at.vectors() as (_, work):
        parts = [Variable(code.constant(start, vector(lanes))) for _ in range(ACCUMULATORS)]
        with code.loop(0, terms, ACCUMULATORS) as k:
            for i, part in enumerate(parts, start=1):
                addresses = [row.entry(terms * n + k + i) for n in range(len(sides))]
                term = [at.load(side, work, a, lanes) for side, a in zip(sides, addresses)]
                part.set(fold(part.get(), *term))
        work.store(row.entry(0), _join(kernel.op)(*[part.get() for part in parts]))


def _join(op: str) -> Callable[..., Register]:
    """What puts the parts of a reduction together."""
    return INSTRUCTIONS["largest" if op == "largest" else "sum"]


@write.register
def _fold_along(kernel: steps.FoldAlong, at: Context) -> None:
    code, lanes = at.code, kernel.lanes
    start, fold = FOLDS[kernel.op]
    with at.rows(2 + len(kernel.homes)) as row:
        terms, parts = row.entry(1), Variable(code.constant(start, vector(lanes)))
        sides = [at.array(home).at(row.entry(2 + n)) for n, home in enumerate(kernel.homes)]
        with code.loop(0, terms, lanes) as k:
            so_far = parts.get()
            folded = fold(so_far, *[side.load(k, vector(lanes)) for side in sides])
            is_term = at.first_lanes(terms - k, lanes) if kernel.ragged else None
            parts.set(folded if is_term is None else is_term.select(folded, so_far))
        at.work.store(row.entry(0), parts.get().fold_lanes(_join(kernel.op)))


@write.register
def _gather(kernel: steps.Gather, at: Context) -> None:
    def fetch(address: Register) -> Register:
        if kernel.homes == {"work"}:
            return at.work.load(address)
        if kernel.homes == {"shared"}:
            return at.shared.load(address ^ -1)
        return (
            (address < 0).select(at.shared.at(address ^ -1), at.work.at(address.at_least(0))).load()
        )

    with at.rows(1 + PACK) as row:
        numbers = [fetch(row.entry(1 + lane)) for lane in range(PACK)]
        at.work.store(row.entry(0), at.code.vector_of(numbers))


@write.register
def _block(kernel: steps.Block, at: Context) -> None:
    code, height, lanes = at.code, kernel.height, kernel.width * PACK
    a, b = at.array(kernel.a_home), at.array(kernel.b_home)
    position = Variable(code.constant(1))
    with code.loop(0, at.table.entry(0)):
        block = at.table.at(position.get(), "i32")
        depth = block.entry(0)
        position.add((depth + 1) * (height + 1))
        sums = [Variable(code.constant(-0.0, vector(lanes))) for _ in range(height)]
        with code.loop(1, depth + 1) as k:
            term = block.at(k * (height + 1), "i32")
            x = b.load(term.entry(0), vector(lanes))
            for r, total in enumerate(sums, start=1):
                total.set(a.load(term.entry(r)).broadcast(lanes).times_plus(x, total.get()))
        for r, total in enumerate(sums, start=1):
            put = at.totals.add_to if kernel.to_totals else at.work.store
            put(block.entry(r), total.get())


@write.register
def _matrix_product(kernel: steps.MatrixProduct, at: Context) -> None:
    code, plan, table = at.code, at.plan, at.table
    n_rows, depth = table.entry(0), table.entry(1)
    a_rows = table.at(3, "i32")
    c_rows = a_rows.at(n_rows, "i32")
    a_columns = c_rows.at(n_rows, "i32")
    b_rows = a_columns.at(depth, "i32")
    if kernel.is_outer:
        lanes, panels, depth = plan.target.wide, table.entry(2), at.samples
        a, b, c = at.work, at.work.at(plan.turned), at.totals
        b_step, c_step = lanes * plan.tile, lanes
    else:
        lanes, panels = plan.lanes, (at.samples + (plan.lanes - 1)) // plan.lanes
        a, b, c = at.shared, at.work, at.work
        b_step = c_step = plan.stride
    type = vector(lanes)
    with code.loop(0, n_rows, kernel.height) as top:
        rows = [a.at(a_rows.entry(top + r)) for r in range(kernel.height)]
        with code.loop(0, panels) as panel:
            sums = [Variable(code.constant(0.0, type)) for _ in rows]
            b_panel, c_panel = b.at(panel * b_step), c.at(panel * c_step)
            with code.loop(0, depth) as k:
                x, column = b_panel.load(b_rows.entry(k), type), a_columns.entry(k)
                for row, total in zip(rows, sums):
                    total.set(row.load(column).broadcast(lanes).times_plus(x, total.get()))
            for r, total in enumerate(sums):
                put = c_panel.add_to if kernel.is_outer else c_panel.store
                put(c_rows.entry(top + r), total.get())


@write.register
def _repeat(kernel: steps.Repeat, at: Context) -> None:
    code, lanes = at.code, at.plan.lanes
    lists = [at.table.at(2, "i32")]
    for _ in range(5):
        lists.append(lists[-1].at(lists[-1].entry(0) * 4 + 1, "i32"))
    from_shared, before, packs_before, after, packs_after, own_tables = lists

    def move(moves: Register, home: Home, lanes: int) -> None:
        with code.when(moves.entry(0) > 0), code.loop(0, moves.entry(0)) as j:
            source, source_stride, target, target_stride = (
                moves.entry(j * 4 + k) for k in (1, 2, 3, 4)
            )
            load = Load(home, 0, broadcast=home == "shared")
            value = at.load(load, work, source + t * source_stride, lanes)
            work.store(target + t * target_stride, value)

    with at.vectors() as (_, work), code.loop(0, at.table.entry(0)) as t:
        move(from_shared, "shared", lanes)
        move(before, "work", lanes)
        move(packs_before, "work", PACK)
        part = work.at(at.table.entry(1))
        code.call("i64", f"@{at.name}.step", part, at.shared, at.totals, own_tables, lanes)
        move(after, "work", lanes)
        move(packs_after, "work", PACK)


@write.register
def _transpose(kernel: steps.Transpose, at: Context) -> None:
    width = at.table.entry(0)
    sources = at.table.at(1, "i32")
    targets = sources.at(width, "i32")
    in_source = targets.at(width, "i32")
    in_target = in_source.at(at.plan.tile, "i32")
    transpose(
        width,
        at.samples,
        (at.work, sources.entry, in_source.entry),
        (at.work, targets.entry, in_target.entry),
    )


def transpose(
    n_rows: Register,
    n_columns: Operand,
    source: tuple[Register, Address, Address],
    target: tuple[Register, Address, Address],
) -> None:
    """Copy in 4 × 4 blocks. Each side is (array, address of a row, address of a column).

    Four columns are neighbours in the source, and four rows in the target.
    """
    code = n_rows.code
    with code.loop(0, n_rows, 4) as r:
        rows = [source[0].at(source[1](r + i)) for i in range(4)]
        first = target[0].at(target[1](r))
        with code.loop(0, n_columns, 4) as c:
            column = source[2](c)
            w, x, y, z = (row.load(column, vector(4)) for row in rows)
            for i, pairs in enumerate([(0, 4, 2, 6), (1, 5, 3, 7)]):
                upper, lower = w.shuffle(x, pairs), y.shuffle(z, pairs)
                first.store(target[2](c + i), upper.shuffle(lower, (0, 1, 4, 5)))
                first.store(target[2](c + i + 2), upper.shuffle(lower, (2, 3, 6, 7)))
