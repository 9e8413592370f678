"""The names that a function's code uses, and on which lines.

`co_names` lists them too, but it would take `x.data` for a global called `data`. Nothing here
follows what the code does with a name.
"""

from __future__ import annotations

import dis
import enum
import re
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

# A traced number is never the very object that it stands for, so `is` could tell them apart. It is
# harmless in `x is None` and in `FLAGS[0] is True`. In `x is Mode.EVAL` it depends on the global.
_LETTERS = {"LOAD_GLOBAL": "g", "LOAD_CONST": "c", "BINARY_SUBSCR": "s", "IS_OP": "="}
_LETTERS |= {"LOAD_ATTR": "a", "LOAD_METHOD": "a", "LOAD_SMALL_INT": "c", "[]": "s"}
_GLOBAL = "[gG](a|cs)*"  # a capital marks the target of a jump, which may bring other operands
_HARMLESS_IS = f"([nN]|{_GLOBAL}c|[gG]a*)="


class How(enum.Enum):
    VARIABLE = enum.auto()
    ATTRIBUTE = enum.auto()
    IMPORT = enum.auto()
    CONSTANT = enum.auto()
    WRITE = enum.auto()  # to anything but a local variable; an item is named "[]"
    UNSEEN_BRANCH = enum.auto()  # on an error, a class or an identity, which no guard can check
    WITH = enum.auto()


class Use(NamedTuple):
    how: How
    name: Any
    code: CodeType
    line: int
    then: tuple[str, ...] = ()  # the attributes read straight from a variable, as in np.linalg.det
    is_compared: bool = False  # by `is`, with something that may be a traced number


def uses(code: CodeType) -> Iterator[Use]:
    """Those of the functions and comprehensions inside it too."""
    line, lines = code.co_firstlineno, dict(dis.findlinestarts(code))
    steps = list(dis.get_instructions(code))
    spelling = "".join(map(_letter, steps))
    harmless = {match.end() - 1 for match in re.finditer(_HARMLESS_IS, spelling)}
    for i, step in enumerate(steps):
        line, action, name = lines.get(step.offset) or line, step.opname, step.argval
        is_local = "FAST" in action or ("DEREF" in action and name in code.co_cellvars)
        if action in ("MATCH_CLASS", "SETUP_FINALLY") or (
            action == "PUSH_EXC_INFO" and steps[i + 1].opname != "WITH_EXCEPT_START"
        ):
            yield Use(How.UNSEEN_BRANCH, "case" if "MATCH" in action else "try", code, line)
        if action == "IS_OP" and i not in harmless:
            yield Use(How.UNSEEN_BRANCH, "is", code, line)
        if action == "WITH_EXCEPT_START":
            yield Use(How.WITH, "with", code, line)
        if action.startswith(("STORE", "DELETE")) and not is_local:
            yield Use(How.WRITE, name or "[]", code, line)
        if action == "IMPORT_NAME":
            yield Use(How.IMPORT, name, code, line)
        elif step.opcode in dis.hasname and action.endswith(("GLOBAL", "NAME")):
            end = next(k for k in range(i + 1, len(steps)) if spelling[k] != "a")
            then = tuple(read.argval for read in steps[i + 1 : end])
            is_compared = spelling[end] == "=" and not re.search(f"{_GLOBAL}g$", spelling[: i + 1])
            yield Use(How.VARIABLE, name, code, line, then, is_compared)
        elif step.opcode in dis.hasname:
            yield Use(How.ATTRIBUTE, name, code, line)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from uses(constant)
        else:
            yield Use(How.CONSTANT, constant, code, line)


def _letter(step: dis.Instruction) -> str:
    """An instruction as one letter, for the patterns above."""
    letter = _LETTERS.get(step.argrepr if step.opname == "BINARY_OP" else step.opname, ".")
    letter = "n" if letter == "c" and step.argval is None else letter
    return letter.upper().replace("=", ".") if step.is_jump_target else letter
