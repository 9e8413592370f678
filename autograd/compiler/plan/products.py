"""Find the matrices: dot products that share their operands, seen from the graph alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from ..ir.program import PRODUCTS, SHORT, UNIFORM, Program


class Layer(NamedTuple):
    """results[j] = Σᵢ shared[rows[j] + columns[i]] · vector[i]"""

    results: list[int]
    rows: list[int]
    columns: tuple[int, ...]
    vector: tuple[int, ...]


class OuterProduct(NamedTuple):
    """totals[starts[j] + i] += left[j] · right[i], over the samples"""

    starts: list[int]
    left: list[int]
    right: tuple[int, ...]


def find_layers(program: Program, dots: list[int]) -> tuple[list[Layer], list[int]]:
    """Group alike dot products into matrix products. Also returns those left over."""
    ops, first = program.ops, program.args[dots[0]]
    if ops[dots[0]] not in PRODUCTS or ops[first[0]] in UNIFORM or ops[first[-1]] != "shared":
        return [], dots
    found: dict[tuple[tuple[int, ...], ...], Layer] = {}
    half, position = len(first) // 2, program.positions
    for dot in dots:
        vector, weights = program.args[dot][:half], program.args[dot][half:]
        row = position[weights[0]]
        columns = tuple([position[weight] - row for weight in weights])
        product = found.setdefault((vector, columns), Layer([], [], columns, vector))
        product.results.append(dot)
        product.rows.append(row)
    products = list(found.values())
    return [p for p in products if p.rows[1:]], [p.results[0] for p in products if not p.rows[1:]]


def add_totals(
    program: Program, totals: Sequence[int], more: Sequence[OuterProduct], as_matrices: bool
) -> list[OuterProduct]:
    """Have totals[i], and `more`, added up over the samples: as outer products where they fit."""
    ops, args = program.ops, program.args
    products: list[tuple[int, int, int]] = []
    plain: dict[int, list[int]] = {}
    whole, zero = [], program.constant(0.0)
    for outer in more:
        varies = {*map(ops.__getitem__, chain(outer.left, outer.right))}.isdisjoint(UNIFORM)
        if as_matrices and varies and len(outer.left) >= SHORT:
            whole.append(outer)
            continue
        for start, left in zip(outer.starts, outer.left):
            for position, right in enumerate(outer.right, start):
                if as_matrices and varies:
                    products.append((position, left, right))
                else:
                    plain.setdefault(position, []).append(program.apply("multiply", (left, right)))
    in_more = (chain(outer.left, outer.right) for outer in more)
    uses = Counter(chain(totals, *args, *in_more)) if as_matrices else Counter[int]()
    for position, total in enumerate(totals):
        terms = [] if total == zero else [total]
        for term in terms:  # take apart whatever nothing else needs whole
            op, half = ops[term] if uses[term] == 1 else "", len(args[term]) // 2
            if op in ("add", "sum") and len(args[term]) <= SHORT:
                terms += args[term]
            elif op in ("multiply", "dot") and not any(ops[a] in UNIFORM for a in args[term]):
                products += [(position, x, y) for x, y in zip(args[term], args[term][half:])]
            elif program.constants.get(term) != 0:
                plain.setdefault(position, []).append(term)

    by_gradient, products = _outer_products(products)
    by_slope, swapped = _outer_products([(position, y, x) for position, x, y in products])
    pairs: dict[int, list[tuple[int, int]]] = {}
    for position, y, x in swapped:
        pairs.setdefault(position, []).append((x, y))
    for position, factors in pairs.items():
        term = program.apply("dot" if factors[1:] else "multiply", sum(zip(*factors), ()))
        plain.setdefault(position, []).append(term)
    for position, terms in plain.items():
        term = program.apply("sum", tuple(terms)) if terms[1:] else terms[0]
        program.new("total", term, position=position)
    return whole + by_gradient + by_slope


def _outer_products(
    products: list[tuple[int, int, int]],
) -> tuple[list[OuterProduct], list[tuple[int, int, int]]]:
    """A row is one left factor's run of neighbouring totals; alike rows make a matrix."""
    runs: dict[int, list[tuple[int, list[int]]]] = {}
    for position, left, right in sorted(products):
        rows = runs.setdefault(left, [])
        if rows and rows[-1][0] + len(rows[-1][1]) == position:
            rows[-1][1].append(right)
        else:
            rows.append((position, [right]))
    blocks: dict[tuple[int, ...], OuterProduct] = {}
    for left, rows in runs.items():
        for start, rights in rows:
            block = blocks.setdefault(key := tuple(rights), OuterProduct([], [], key))
            block.starts.append(start)
            block.left.append(left)
    found, rest = [], []
    for block in blocks.values():
        if len(block.left) >= SHORT and len(block.right) >= SHORT:
            found.append(block)
        else:
            for start, left in zip(block.starts, block.left):
                rest += [(start + i, left, right) for i, right in enumerate(block.right)]
    return found, rest
