"""The interpreter as IR: one loop that runs a tape, with a case for each operation."""

from __future__ import annotations

from collections.abc import Sequence

from .instructions import FOLDS, INSTRUCTIONS
from .ir import LlvmModule


def write_interpreter(operations: Sequence[tuple[str, int]]) -> str:
    """Define `@interpret(numbers, tape, operands, length)`, for these names and arities.

    Each instruction of the tape holds the number of its operation, the address of its result, and
    where its operands' addresses start and stop in `operands`.
    """
    module = LlvmModule()
    with module.function("interpret", "ptr", "ptr", "ptr", "i64", hot=True) as code:
        numbers, tape, operands, length = code.arguments
        with code.loop(0, length) as i:
            instruction = tape.at(i * 4, "i32")
            target, start = instruction.entry(1), instruction.entry(2)
            own = operands.at(start, "i32")
            for case in code.switch(instruction.entry(0), len(operations)):
                op, arity = operations[case]
                if op in FOLDS:
                    neutral, fold = FOLDS[op]
                    sides = 2 if op == "dot" else 1
                    terms = (instruction.entry(3) - start) // sides
                    result = [code.constant(neutral, "double")]
                    with code.loop(0, terms, carried=result) as k:
                        term = [numbers.load(own.entry(terms * side + k)) for side in range(sides)]
                        result[0] = fold(result[0], *term)
                else:
                    result = [INSTRUCTIONS[op](*[numbers.load(own.entry(k)) for k in range(arity)])]
                numbers.store(target, result[0])
    return str(module)
