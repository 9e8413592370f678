"""Steps for one sample at a time, with alike work from inside it side by side in the lanes.

Each value has one number of memory, and the results of a stage lie in a row. So the next stage
usually finds an operand either in a row too, or the same for every lane. Where it finds neither,
a `Gather` step first copies the numbers into a row.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from .elementwise import Body, add_one_pass_a_member, read_loop
from .memory import Memory
from .products import OuterProduct
from .schedule import FEWEST_IN_A_FAMILY, Loop, Reduce, families
from .steps import PACK, Block, Copy, Elementwise, FoldAlong, Gather, Home, Load, Steps, round_up
from .target import Target

Vector = tuple[int, ...]  # of instructions
_MOSTLY = 0.7  # of a column's neighbours must follow one pattern, or it is gathered
_WIDEST_FOLD = 32  # lanes


class Place(NamedTuple):
    home: Home
    address: int


class Product(NamedTuple):
    """results[row][lane] = Σₖ factors[row][k] · vectors[k][lane]"""

    factors: list[Vector]
    vectors: Sequence[Vector]
    results: list[int]  # where each row starts


class WithinSample:
    def __init__(self, steps: Steps, memory: Memory, target: Target) -> None:
        self.steps, self.memory, self.target = steps, memory, target
        self.program = memory.program
        self._gathered: dict[Vector, Place] = {}

    # Rows of numbers

    def _row(self, vector: Vector) -> Place | None:
        """Where these values already lie in a row, if they do."""
        memory = self.memory
        start, home = memory.address[vector[0]], memory.home(vector[0])
        in_a_row = list(range(start, start + len(vector)))
        if memory.addresses(vector) == in_a_row and self._homes(vector) == {home}:
            return Place(home, start)
        return self._gathered.get(vector)

    def _homes(self, vector: Sequence[int]) -> frozenset[Home]:
        ops = self.program.ops
        return frozenset(
            map(self.memory.home, dict(zip(map(ops.__getitem__, vector), vector)).values())
        )

    def _gather(self, vector: Vector) -> Place:
        """Copy these values into a row of the work array, with zeros up to a whole vector."""
        memory = self.memory
        if vector not in self._gathered:
            size, homes = round_up(len(vector), PACK), self._homes(vector)
            sources = memory.addresses(vector)
            if homes != {"work"}:
                sources = [a if memory.home(i) == "work" else ~a for i, a in zip(vector, sources)]
            zero = memory.zero["work"] if "work" in homes else ~memory.zero["shared"]
            sources += [zero] * (size - len(vector))
            start = memory.reserve(size, PACK)
            rows = ([start + k, *sources[k : k + PACK]] for k in range(0, size, PACK))
            self.steps.add_rows(Gather(homes), size // PACK, chain(*rows))
            self._gathered[vector] = Place("work", start)
        return self._gathered[vector]

    # Elementwise work

    def add_loop(self, loop: Loop, repetitive: bool) -> None:
        memory, passes = self.memory, len(loop.lines[0])
        body = read_loop(memory, loop, repetitive)
        if passes == 1:
            add_one_pass_a_member(self.steps, memory, body, passes)
            return
        strides, packs = self._cut_into_packs(body, passes)
        table, loads = [], {}
        for k, column in enumerate(body.columns):
            in_order = [PACK * p for p in range(len(packs))]
            if k in body.stored:
                start = memory.reserve(PACK * len(packs), PACK)
                for offset, pack in zip(in_order, packs):
                    for lane, j in enumerate(pack):
                        memory.address[column[j]] = start + offset + lane
                table.append([start + offset for offset in in_order])
            elif k in strides:
                loads[k] = Load(memory.home(column[0]), k, broadcast=strides[k] == 0)
                table.append([memory.address[column[pack.start]] for pack in packs])
            else:
                lanes = (column[min(p.start + i, p.stop - 1)] for p in packs for i in range(PACK))
                loads[k], start = Load("work", k, False), self._gather(tuple(lanes)).address
                table.append([start + offset for offset in in_order])
        lines = [
            line._replace(
                operands=tuple(loads[x.column] if isinstance(x, Load) else x for x in line.operands)
            )
            for line in body.lines
        ]
        kernel = Elementwise(tuple(lines), len(table), PACK)
        self.steps.add_rows(kernel, len(packs), chain(*zip(*table)))

    def _cut_into_packs(self, body: Body, passes: int) -> tuple[dict[int, int], list[range]]:
        """The stride, 0 or 1, of each column that has one, and runs of passes that all keep it."""
        strides, breaks = {}, {}
        for k, column in enumerate(body.columns):
            if k not in body.stored:
                gaps = np.diff(self.memory.addresses(column))
                stride = int(np.count_nonzero(gaps == 1) > np.count_nonzero(gaps == 0))
                if len(at := np.flatnonzero(gaps != stride)) <= (1 - _MOSTLY) * len(gaps):
                    strides[k], breaks[k] = stride, (at + 1).tolist()
        cuts = sorted({0, passes}.union(*breaks.values()))
        if len(cuts) > passes / 3 + 2:  # the packs would be mostly empty
            strides, cuts = {k: s for k, s in strides.items() if not breaks[k]}, [0, passes]
        runs = [range(start, stop) for start, stop in pairwise(cuts)]
        return strides, [run[k : k + PACK] for run in runs for k in range(0, len(run), PACK)]

    # Reductions

    def add_reductions(self, stage: Reduce) -> None:
        memory, singles = self.memory, list[int]()
        products: dict[tuple[Vector, ...], tuple[Product, list[int]]] = {}
        side, groups = families(self.program, stage.members)
        for group in groups:
            start = memory.reserve(round_up(len(group), PACK), PACK)
            for lane, i in enumerate(group):
                memory.address[i] = start + lane
            if side is None or len(group) < FEWEST_IN_A_FAMILY:
                singles += group
                continue
            others = tuple([self.program.sides(i)[1 - side] for i in group])
            if others not in products:
                products[others] = Product([], list(zip(*others)), []), group
            products[others][0].factors.append(self.program.sides(group[0])[side])
            products[others][0].results.append(start)
        blocks = []
        for others, (product, group) in products.items():
            # For one row, turning a matrix on its side would cost as much as the product.
            if (
                not product.results[1:]
                and not self._row(product.vectors[0])
                and self._row(others[0])
            ):
                singles += group
            else:
                blocks.append(product)
        self._add_products(blocks, spare=None)
        self._add_folds(singles)

    def _add_folds(self, members: list[int]) -> None:
        if not members:
            return
        program = self.program
        lengths = set(map(program.terms, members))
        lanes = min(max(1 << (max(lengths) - 1).bit_length(), 4), _WIDEST_FOLD)
        ragged = any(length % lanes for length in lengths)
        sides = dict.fromkeys(side for i in members for side in program.sides(i))
        place_of = {side: self._row(side) or self._gather(side) for side in sides}
        for i in members:
            homes, starts = zip(*[place_of[side] for side in program.sides(i)])
            kernel = FoldAlong(program.ops[i], homes, lanes, ragged)
            self.steps.add_rows(kernel, 1, [self.memory.address[i], program.terms(i), *starts])

    def add_outer_products(self, outers: Sequence[OuterProduct], spare: int) -> None:
        """Those that add into the same totals, as a sequence's positions do, are one product."""
        alike: dict[tuple[int, Vector], list[OuterProduct]] = {}
        for outer in outers:
            alike.setdefault((len(outer.right), tuple(outer.starts)), []).append(outer)
        products = [
            Product(list(zip(*[o.left for o in terms])), [o.right for o in terms], terms[0].starts)
            for terms in alike.values()
        ]
        self._add_products(products, spare)

    def _add_products(self, products: list[Product], spare: int | None) -> None:
        """With `spare`, they add into the totals, and rows that only pad a block add there."""
        tables: dict[Block, list[list[int]]] = {}
        for product in products:
            lanes, depth = len(product.vectors[0]), len(product.vectors)
            # Whatever lies past a vector's end would be added to the next totals. Gathering pads.
            must_pad = spare is not None and lanes % PACK != 0
            rows = [None if must_pad else self._row(vector) for vector in product.vectors]
            if None in rows or len({row.home for row in rows if row}) > 1:
                rows = [self._gather(vector) for vector in product.vectors]
            b_homes, b = zip(*filter(None, rows))
            a_homes = self._homes(list(chain(*product.factors)))
            if len(a_homes) == 1:
                [a_home], a = a_homes, list(map(self.memory.addresses, product.factors))
            else:
                starts = [self._gather(factors).address for factors in product.factors]
                a_home, a = "work", [list(range(start, start + depth)) for start in starts]
            height, widest = self._block_shape(len(a))
            padding = -len(a) % height
            c = product.results + [product.results[-1] if spare is None else spare] * padding
            a += a[-1:] * padding
            for offset, width in _panels(-(-lanes // PACK), widest):
                kernel = Block(height, width, a_home, b_homes[0], spare is not None)
                for top in range(0, len(a), height):
                    terms = zip([start + offset for start in b], *a[top : top + height])
                    results = [start + offset for start in c[top : top + height]]
                    tables.setdefault(kernel, []).append([depth, *results, *chain(*terms)])
        for kernel, blocks in tables.items():
            self.steps.add_rows(kernel, len(blocks), chain(*blocks))

    def _block_shape(self, rows: int) -> tuple[int, int]:
        """The rows of a block, and the most vectors in each, whose sums fit in the registers."""
        room = 2 * self.target.native if self.target.native >= PACK else self.target.native
        height = 1 if rows < 3 else min(room, 4)
        return height, min(room // height, 4)

    # Results

    def deliver(self, sinks: Sequence[int]) -> None:
        """Copy the outputs to their slots and add into the totals, by whole vectors if we can."""
        memory, program = self.memory, self.program
        moves = sorted(
            (program.ops[i] == "total", memory.home(x), memory.address[i], memory.address[x])
            for i in sinks
            for x in program.args[i]
        )
        rows: dict[Copy, list[int]] = {}
        k = 0
        while k < len(moves):
            to_totals, home, target, source = moves[k]
            in_a_row = [(to_totals, home, target + i, source + i) for i in range(PACK)]
            lanes = PACK if moves[k : k + PACK] == in_a_row else 1
            rows.setdefault(Copy(Load(home, 0, False), lanes, to_totals), []).extend(
                [source, target]
            )
            k += lanes
        for kernel, entries in rows.items():
            self.steps.add_rows(kernel, len(entries) // 2, entries)


def _panels(vectors: int, widest: int) -> list[tuple[int, int]]:
    """Each panel's offset and its width in vectors, which is a power of two."""
    panels, done = [], 0
    while done < vectors:
        width = min(widest, 1 << (vectors - done).bit_length() - 1)
        panels.append((done * PACK, width))
        done += width
    return panels
