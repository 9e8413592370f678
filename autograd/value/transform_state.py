"""The state of a running transform, such as `grad`, whose `Value`s stand for plain numbers.

The function must do on `Value`s what it would do on those numbers. That takes two records.

- Which `Value`s stand for NumPy's numbers. Comparing one gives NumPy's bool, for which `~` is
  "not" and `+` is "or". For Python's bool they are arithmetic: `~True` is −2.
- Which errors were raised, since one that the function catches would change its result unseen.
"""

from __future__ import annotations

from contextvars import ContextVar
from typing import TypeVar

from ..numerics.node import Node
from ..numerics.operation import OPERATIONS
from ..operations import add, divide, multiply, negate, power, subtract
from ..rules.choices import absolute, identity
from ..rules.rounding import floor_divide, remainder

T = TypeVar("T")
N = TypeVar("N", bound=Node)

# What a Value can stand for. After `v = np.array([a, b])`, `a` and `v[0]` are one Value, which
# stands for EITHER kind of number. Arithmetic on two kinds gives the later one, as `|` does here.
PYTHON, EITHER, NUMPY = 0b00, 0b01, 0b11
_ARITHMETIC = {add, subtract, multiply, divide, power, negate, identity, absolute}
_ARITHMETIC |= {remainder, floor_divide, OPERATIONS["round"]}


# It is None except inside a function that a transform, `fit` or the compiler is running.
transforming: ContextVar[TransformState | None] = ContextVar("transforming", default=None)


class NoDerivative(TypeError):
    """Something that works on numbers but cannot carry a gradient. A transform takes note of it."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        if state := transforming.get():
            state.errors.append(self)
