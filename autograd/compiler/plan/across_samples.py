"""Steps for many samples at once, each in a lane of its own.

A tile of several vectors goes through each step at a time. Lane l of vector v of a value is at
`work[v * stride + address + l]`.
"""

from __future__ import annotations

import math
from itertools import chain

from ..ir.program import Args
from .kernels import Matmul, PlanStep, Reduce, Transpose
from .memory import round_up
from .planner import Planner
from .schedule import by_side

_TILE_NUMBERS = 24_000  # a tile of this size stays in the second-level cache
_MOST_SAMPLES_A_TILE = 128


class AcrossSamples(Planner):
    """Plans for several lanes."""

    def add_reductions(self, members: list[int]) -> None:
        """Dot products of weights with one vector are a layer, and so a matrix product."""
        program, first = self.program, members[0]
        self.give_slots(members)
        is_uniform = tuple(self.address[side[0]] < 0 for side in program.sides(first))
        if len(set(is_uniform)) == 2:
            varying = is_uniform.index(False)
            for layer in by_side(program, members, varying):
                a = [self.addresses(program.sides(i)[1 - varying]) for i in layer]
                b = self.addresses(program.sides(layer[0])[varying])
                kernel = Matmul(self._height(len(a), self.lanes), self.lanes, to_totals=False)
                self.add_matmul(kernel, a, b, self.addresses(layer), 0, 0)
            return
        terms = program.terms(first)
        rows = [
            [self.address[i], terms, *self.addresses(chain(*zip(*program.sides(i))))]
            for i in members
        ]
        self.steps.append(
            PlanStep(Reduce(program.ops[first], self.lanes, is_uniform), (terms,), rows)
        )

    def add_totals(self, outers: dict[Args, list[int]], samples: int) -> tuple[int, int]:
        """Add the outer products. Gives the samples in a tile, and the work array's size.

        Each one's vector is first transposed, into the room after the tile's slots. Summing over
        the samples is then a matrix product.
        """
        program, layout, lanes, wide = self.program, self.layout, self.lanes, self.target.wide
        factors = [
            (self._varying(vector), self._varying([program.args[i][0] for i in rows]), rows)
            for vector, rows in outers.items()
        ]
        vectors = max(_TILE_NUMBERS // layout.size, 32 // lanes if outers else 1)
        tiles = math.ceil(samples / min(vectors * lanes, _MOST_SAMPLES_A_TILE))
        tile = round_up(math.ceil(samples / tiles), lanes)
        turned = end = tile // lanes * layout.size
        offsets = [s // lanes * layout.size + s % lanes for s in range(tile)]
        for vector, lefts, rows in factors:
            vector += [layout.zero] * (-len(vector) % wide)
            blocks = [
                [turned + k // wide * wide * tile + k % wide, *vector[k : k + 4]]
                for k in range(0, len(vector), 4)
            ]
            self.steps.append(PlanStep(Transpose(), (), blocks))
            a = [[left + offset for offset in offsets] for left in lefts]
            b = [turned + s * wide for s in range(tile)]
            kernel = Matmul(self._height(len(a), wide), wide, to_totals=True)
            self.add_matmul(kernel, a, b, self.addresses(rows), len(vector) // wide, wide * tile)
            end = max(end, turned + len(vector) * tile)
        return tile, end

    def _varying(self, values: Args | list[int]) -> list[int]:
        """Their addresses in the work array, into which any that are uniform get copied."""
        return [self.copied([at])[0] if at < 0 else at for at in self.addresses(values)]

    def _height(self, rows: int, lanes: int) -> int:
        """How many rows of a product to hold in registers at a time, in blocks of one size."""
        most = self.target.block_height if lanes > self.target.native else 8
        return math.ceil(rows / math.ceil(rows / most))
