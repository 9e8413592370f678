"""Write the function that takes a tile of samples through every step of a plan."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from ..plan import steps
from ..plan.plan import Plan
from . import kernels
from .instructions import INSTRUCTIONS, POLYNOMIALS
from .ir import Module, Register, vector
from .kernels import Context

_SIGNATURE = "ptr", "ptr", "ptr", "ptr", "i64"  # work, shared, totals, table, samples
_ALWAYS_HOT = steps.MatrixProduct, steps.Block, steps.Repeat
_MOST_INLINE, _FEW_KERNELS = 40, 4


def write_tile(module: Module, plan: Plan, name: str = "tile") -> None:
    """Define `@tile(work, shared, totals, tables, samples)`."""
    instruction = _instructions_for(module, plan, name)
    names = [f"{name}.kernel{i}" for i in range(len(plan.kernels))]
    for kernel, own_name in zip(plan.kernels, names):
        if isinstance(kernel, steps.Repeat):
            write_tile(module, kernel.body, f"{own_name}.step")
        hot = len(names) <= _FEW_KERNELS or isinstance(kernel, _ALWAYS_HOT)
        with module.function(own_name, *_SIGNATURE, hot=hot) as code:
            kernels.write(kernel, Context(code, plan, instruction, own_name))
    module.table_of_functions(f"{name}.kernels", names)
    with module.function(name, *_SIGNATURE) as code:
        work, shared, totals, tables, samples = code.arguments
        if len(plan.steps) == 1:
            code.call("i64", f"@{names[0]}", work, shared, totals, tables.at(3, "i32"), samples)
        elif plan.steps:
            with code.loop(0, tables.entry(0)) as step:
                table = tables.at(tables.entry(step * 2 + 2), "i32")
                which = tables.entry(step * 2 + 1)
                function = Register(code, "ptr", f"@{name}.kernels").load(which, "ptr")
                code.call("i64", function.name, work, shared, totals, table, samples)


def _instructions_for(module: Module, plan: Plan, name: str) -> Callable[..., Register]:
    """Polynomials run fastest inline, but where there are many they compile once and are called."""
    uses = Counter(
        (line.op, kernel.lanes)
        for kernel in plan.kernels
        if isinstance(kernel, steps.Elementwise)
        for line in kernel.body
        if line.op in POLYNOMIALS
    )
    called = sorted(uses) if uses.total() > _MOST_INLINE else []
    for op, lanes in called:
        with module.function(
            f"{name}.{op}{lanes}", vector(lanes), returns=vector(lanes), hot=True
        ) as code:
            code.finish(INSTRUCTIONS[op](*code.arguments))

    def instruction(op: str, *xs: Register) -> Register:
        if (op, xs[0].lanes) in called:
            return xs[0].code.call(xs[0].type, f"@{name}.{op}{xs[0].lanes}", *xs)
        return INSTRUCTIONS[op](*xs)

    return instruction
