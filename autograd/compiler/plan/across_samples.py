"""Steps for many samples at once, each in a lane of its own.

A tile of several vectors goes through each step at a time. Lane l of vector v of a value is at
`work[v * stride + address + l]`.
"""

from __future__ import annotations

from .elementwise import add_one_pass_a_member, read_loop
from .memory import Memory
from .products import Layer, OuterProduct, find_layers
from .schedule import Loop, Reduce
from .steps import ACCUMULATORS, Fold, MatrixProduct, Step, Steps, Transpose, round_up
from .target import Target

_TILE_NUMBERS = 24_000  # a tile of this size stays in the second-level cache
_MOST_SAMPLES_A_TILE = 128


class AcrossSamples:
    def __init__(self, steps: Steps, memory: Memory, target: Target) -> None:
        self.steps, self.memory, self.target = steps, memory, target
        self.program, self.lanes = memory.program, memory.lanes

    def add_loop(self, loop: Loop, repetitive: bool) -> None:
        body = read_loop(self.memory, loop, repetitive)
        add_one_pass_a_member(self.steps, self.memory, body, len(loop.lines[0]))

    def add_reductions(self, stage: Reduce) -> None:
        program, memory = self.program, self.memory
        memory.give_slots(stage.members)
        layers, members = find_layers(program, stage.members)
        for layer in layers:
            self._add_layer(layer)
        if not members:
            return
        op, terms = program.ops[members[0]], program.terms(members[0])
        padded = round_up(terms, ACCUMULATORS)
        homes = tuple(memory.home(side[0]) for side in program.sides(members[0]))
        table = [len(members), padded]
        for i in members:
            table.append(memory.address[i])
            for side, home in zip(program.sides(i), homes):
                neutral = memory.address[side[0]] if op == "largest" else memory.zero[home]
                table += memory.addresses(side) + [neutral] * (padded - terms)
        self.steps.append(Step(Fold(op, homes), table))

    def _add_layer(self, layer: Layer) -> None:
        height, padding = self._block_height(len(layer.rows), self.lanes)
        results = self.memory.addresses(layer.results)
        table = [len(results) + padding, len(layer.vector), 0]
        table += _padded(layer.rows, padding) + _padded(results, padding)
        table += [*layer.columns, *self.memory.addresses(layer.vector)]
        self.steps.append(Step(MatrixProduct(height, is_outer=False), table))

    def tile(self, samples: int, has_outer_products: bool) -> int:
        """How many samples go through each step at a time."""
        least = 32 // self.lanes if has_outer_products else 1
        vectors = max(_TILE_NUMBERS // self.memory.size, least, 1)
        tiles = -(-samples // min(vectors * self.lanes, _MOST_SAMPLES_A_TILE))
        return round_up(-(-samples // tiles), self.lanes)

    def add_outer(self, outer: OuterProduct, tile: int, spare: int) -> None:
        """Turn the right factors so that one sample's lie side by side; then it is a product.

        They go after the tile's slots. Rows that only pad a block add into the totals at `spare`.
        """
        memory, wide, lanes = self.memory, self.target.wide, self.lanes
        width, turned = round_up(len(outer.right), wide), tile // lanes * memory.size
        sources = memory.addresses(outer.right) + [memory.zero["work"]] * (width - len(outer.right))
        targets = [turned + i // wide * wide * tile + i % wide for i in range(width)]
        in_source = [s // lanes * memory.size + s % lanes for s in range(tile)]
        in_target = [s * wide for s in range(tile)]
        self.steps.append(Step(Transpose(), [width, *sources, *targets, *in_source, *in_target]))
        height, padding = self._block_height(len(outer.left), wide)
        table = [len(outer.left) + padding, tile, width // wide]
        table += _padded(memory.addresses(outer.left), padding) + outer.starts + [spare] * padding
        self.steps.append(Step(MatrixProduct(height, is_outer=True), table + in_source + in_target))

    def _block_height(self, rows: int, lanes: int) -> tuple[int, int]:
        """How many rows to hold in registers at a time, and the padding that takes."""
        # It takes about eight registers of sums to keep the multipliers busy.
        most, least = (self.target.block_height, 4) if lanes > self.target.native else (8, 8)
        most = min(most, rows)
        height = min(range(most, most // 2, -1), key=lambda h: -(-rows // h) * (max(h, least) + 1))
        return height, -rows % height


def _padded(addresses: list[int], padding: int) -> list[int]:
    return addresses + addresses[-1:] * padding
