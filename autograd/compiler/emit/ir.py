"""Write LLVM's textual IR with Python's operators."""

from __future__ import annotations

import contextlib
import functools
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any

Operand = Any  # a Register, or a Python number that takes the other operand's type
COLD = '"compile-quickly"'  # marks a function that is not worth optimising


@functools.cache
def binding() -> Any:
    """LLVM, loaded on first use, since `jit` and `vmap` must also work where it is missing."""
    import llvmlite.binding

    return llvmlite.binding


def is_llvm_15() -> bool:
    """That of llvmlite 0.44, which numba 0.61 needs."""
    return bool(binding().llvm_version_info < (16,))


def vector(lanes: int, element: str = "double") -> str:
    return element if lanes == 1 else f"<{lanes} x {element}>"


class Register:
    """One value in a function. Its operators write the instructions."""

    def __init__(self, code: Code, type: str, name: str, constant: Any = None) -> None:
        self.code, self.type, self.name, self.constant = code, type, name, constant
        self.lanes = int(type[1:].split()[0]) if type[0] == "<" else 1
        self.is_float = "double" in type

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def like(self, other: Operand) -> Register:
        return other if isinstance(other, Register) else self.code.constant(other, self.type)

    def _arithmetic(self, for_floats: str, for_ints: str, other: Operand) -> Register:
        op = for_floats if self.is_float else for_ints
        return self.code.pure(self.type, f"{op} {self}, {self.like(other).name}")

    def _compare(self, for_floats: str, for_ints: str, other: Operand) -> Register:
        op = f"fcmp {for_floats}" if self.is_float else f"icmp {for_ints}"
        return self.code.pure(vector(self.lanes, "i1"), f"{op} {self}, {self.like(other).name}")

    # fmt: off
    def __add__(self, other: Operand) -> Register: return self._arithmetic("fadd", "add", other)
    def __sub__(self, other: Operand) -> Register: return self._arithmetic("fsub", "sub", other)
    def __mul__(self, other: Operand) -> Register: return self._arithmetic("fmul", "mul", other)
    def __truediv__(self, other: Operand) -> Register: return self._arithmetic("fdiv", "", other)
    def __floordiv__(self, other: Operand) -> Register: return self._arithmetic("", "udiv", other)
    def __mod__(self, other: Operand) -> Register: return self._arithmetic("", "urem", other)
    def __and__(self, other: Operand) -> Register: return self._arithmetic("", "and", other)
    def __or__(self, other: Operand) -> Register: return self._arithmetic("", "or", other)
    def __xor__(self, other: Operand) -> Register: return self._arithmetic("", "xor", other)
    def __lshift__(self, other: Operand) -> Register: return self._arithmetic("", "shl", other)
    def __rshift__(self, other: Operand) -> Register: return self._arithmetic("", "lshr", other)
    def __rsub__(self, other: Operand) -> Register: return self.like(other) - self
    def __rtruediv__(self, other: Operand) -> Register: return self.like(other) / self
    def __neg__(self) -> Register: return self.code.pure(self.type, f"fneg {self}")
    def __abs__(self) -> Register: return self.intrinsic("fabs")
    def __lt__(self, other: Operand) -> Register: return self._compare("olt", "slt", other)
    def __le__(self, other: Operand) -> Register: return self._compare("ole", "sle", other)
    def __gt__(self, other: Operand) -> Register: return self._compare("ogt", "sgt", other)
    def __ge__(self, other: Operand) -> Register: return self._compare("oge", "sge", other)
    def equals(self, other: Operand) -> Register: return self._compare("oeq", "eq", other)
    def differs(self, other: Operand) -> Register: return self._compare("une", "ne", other)
    __radd__, __rmul__ = __add__, __mul__
    # fmt: on

    def select(self, yes: Operand, no: Operand) -> Register:
        """`yes` in the lanes where this condition holds, else `no`."""
        model = next((x for x in (yes, no) if isinstance(x, Register)), None)
        model = model or self.code.constant(0.0, vector(self.lanes))
        return self.code.pure(model.type, f"select {self}, {model.like(yes)}, {model.like(no)}")

    def at_most(self, limit: Operand) -> Register:
        return (self > self.like(limit)).select(limit, self)

    def at_least(self, limit: Operand) -> Register:
        return (self < self.like(limit)).select(limit, self)

    def intrinsic(self, name: str, *others: Operand) -> Register:
        name = f"llvm.{name}.{'' if self.lanes == 1 else f'v{self.lanes}'}f64"
        return self.code.library(name, self, *map(self.like, others))

    def times_plus(self, factor: Operand, addend: Operand) -> Register:
        """self · factor + addend, fused where the processor can."""
        return self.intrinsic("fmuladd", factor, addend)

    def cast(self, how: str, type: str) -> Register:
        return self.code.pure(type, f"{how} {self} to {type}")

    def reinterpret(self) -> Register:
        """The same bits: doubles as integers, or integers as doubles."""
        return self.cast("bitcast", vector(self.lanes, "i64" if self.is_float else "double"))

    def any(self) -> Register:
        return self if self.lanes == 1 else self.cast("bitcast", f"i{self.lanes}").differs(0)

    def lane(self, index: int) -> Register:
        if self.lanes == 1:
            return self
        return self.code.pure("double", f"extractelement {self}, i32 {index}")

    def shuffle(self, other: Register, picks: Sequence[int]) -> Register:
        mask = f"{vector(len(picks), 'i32')} <{', '.join(f'i32 {i}' for i in picks)}>"
        return self.code.pure(vector(len(picks)), f"shufflevector {self}, {other}, {mask}")

    def broadcast(self, lanes: int) -> Register:
        if lanes == 1:
            return self
        first = self.code.pure(
            vector(lanes), f"insertelement {vector(lanes)} poison, {self}, i32 0"
        )
        return first.shuffle(first, [0] * lanes)

    def fold_lanes(self, join: Callable[[Register, Register], Register]) -> Register:
        """Join the two halves, again and again, down to one number."""
        x = self
        while (n := x.lanes) > 2:
            x = join(x.shuffle(x, range(n // 2)), x.shuffle(x, range(n // 2, n)))
        return join(x.lane(0), x.lane(1)) if x.lanes == 2 else x

    def lane_sum(self) -> Register:
        return self.fold_lanes(Register.__add__)

    # The rest is for pointers. An index counts elements: doubles, unless `element` says otherwise.

    def at(self, index: Operand, element: str = "double") -> Register:
        index = index if isinstance(index, Register) else f"i64 {index}"
        return self.code.pure("ptr", f"getelementptr {element}, {self}, {index}")

    def load(self, index: Operand = 0, type: str = "double") -> Register:
        return self.code.emit(type, f"load {type}, {self.at(index)}, align 8")

    def store(self, index: Operand, value: Register) -> None:
        self.code.emit("void", f"store {value}, {self.at(index)}, align 8")

    def add_to(self, index: Operand, value: Register) -> None:
        self.store(index, self.load(index, value.type) + value)

    def prefetch(self) -> None:
        """Start to fetch this address into the cache. It need not be a valid one."""
        self.code.module.declarations["declare void @llvm.prefetch.p0(ptr, i32, i32, i32)"] = None
        self.code.emit("void", f"call void @llvm.prefetch.p0({self}, i32 0, i32 3, i32 1)")

    def watch(self) -> Register:
        """Load a word that other threads set, and see all that they did before they set it."""
        return self.code.emit("i64", f"load atomic i64, {self} acquire, align 8")

    def take_a_number(self) -> Register:
        """Add 1 to this word, and give what it held. No two threads get the same."""
        return self.code.emit("i64", f"atomicrmw add {self}, i64 1 acq_rel")

    def entry(self, index: Operand) -> Register:
        """An entry of a table of 32-bit addresses."""
        return self.code.emit("i32", f"load i32, {self.at(index, 'i32')}").cast("sext", "i64")


class Variable:
    """A value that can change. LLVM turns it back into registers."""

    def __init__(self, initial: Register) -> None:
        code = initial.code
        self.type, self.place = initial.type, Register(code, "ptr", code.fresh_name())
        code.variables.append(f"{self.place.name} = alloca {self.type}")
        self.set(initial)

    def get(self) -> Register:
        return self.place.code.emit(self.type, f"load {self.type}, {self.place}")

    def set(self, value: Register) -> None:
        self.place.code.emit("void", f"store {value}, {self.place}")

    def add(self, value: Operand) -> None:
        self.set(self.get() + value)


class Code:
    """The body of one function. It writes no pure instruction twice."""

    def __init__(self, module: Module, types: Sequence[str]) -> None:
        self.module = module
        self.arguments = [Register(self, type, f"%a{i}") for i, type in enumerate(types)]
        self.variables: list[str] = []
        self.lines: list[str] = []
        self._known: dict[str, Register] = {}
        self._names = 0

    def fresh_name(self) -> str:
        self._names += 1
        return f"%v{self._names}"

    def emit(self, type: str, instruction: str) -> Register:
        name = self.fresh_name()
        self.lines.append(instruction if type == "void" else f"{name} = {instruction}")
        return Register(self, type, name)

    def pure(self, type: str, instruction: str) -> Register:
        if instruction not in self._known:
            self._known[instruction] = self.emit(type, instruction)
        return self._known[instruction]

    def constant(self, value: Any, type: str = "i64") -> Register:
        element = type.split()[-1].rstrip(">")
        text = "0x" + struct.pack(">d", value).hex() if element == "double" else str(value)
        if element != type and is_llvm_15():
            text = f"<{', '.join([f'{element} {text}'] * int(type[1:].split()[0]))}>"
        elif element != type:
            text = f"splat ({element} {text})"
        return Register(self, type, text, value)

    def vector_of(self, numbers: Sequence[Register]) -> Register:
        whole = numbers[0].broadcast(len(numbers))
        for i, number in enumerate(numbers[1:], start=1):
            whole = self.pure(whole.type, f"insertelement {whole}, {number}, i32 {i}")
        return whole

    def call(self, type: str, function: str, *arguments: Operand) -> Register:
        typed = [x if isinstance(x, Register) else self.constant(x) for x in arguments]
        return self.emit(type, f"call {type} {function}({', '.join(map(str, typed))})")

    def library(self, name: str, *arguments: Register) -> Register:
        """Call a pure function of LLVM's or of the C library's."""
        type = arguments[0].type
        signature = ", ".join([type] * len(arguments))
        self.module.declarations[f"declare {type} @{name}({signature}) nounwind"] = None
        return self.pure(type, f"call {type} @{name}({', '.join(map(str, arguments))})")

    def finish(self, result: Operand = 0) -> None:
        """Return. Whatever is written next is unreachable."""
        self.lines += [f"ret {self.constant(0).like(result)}", f"{self.fresh_name()[1:]}:"]

    @contextlib.contextmanager
    def when(self, condition: Register, repeat_from: str = "") -> Iterator[None]:
        inside, after, known = self.fresh_name(), self.fresh_name(), dict(self._known)
        self.lines += [f"br {condition}, label {inside}, label {after}", f"{inside[1:]}:"]
        yield
        self.lines += [f"br label {repeat_from or after}", f"{after[1:]}:"]
        self._known = known

    def label(self) -> str:
        """Start a block that `when(…, repeat_from=)` can go back to."""
        name = self.fresh_name()
        self.lines += [f"br label {name}", f"{name[1:]}:"]
        return name

    @contextlib.contextmanager
    def loop(self, start: Operand, stop: Operand, step: Operand = 1) -> Iterator[Register]:
        """`for i in range(start, stop, step)`, for a range that is not empty."""
        counter = Variable(self.constant(0).like(start))
        top, after = self.label(), self.fresh_name()
        i = counter.get()
        yield i
        counter.set(i + step)
        self.lines += [f"br {i + step < stop}, label {top}, label {after}", f"{after[1:]}:"]


class Module:
    def __init__(self) -> None:
        self.declarations: dict[str, None] = {}
        self.definitions: list[str] = []

    @contextlib.contextmanager
    def function(
        self, name: str, *types: str, returns: str = "i64", hot: bool = False
    ) -> Iterator[Code]:
        """Only a `hot` function gets LLVM's full care, which takes twice as long."""
        code = Code(self, types)
        yield code
        arguments = ", ".join(map(str, code.arguments))
        self.definitions += [
            f"define {returns} @{name}({arguments}) {'hot' if hot else COLD} #0 {{",
            *code.variables,
            *code.lines,
            f"ret {returns} zeroinitializer\n}}",
        ]

    def table_of_functions(self, name: str, functions: Sequence[str]) -> None:
        pointers = ", ".join(f"ptr @{function}" for function in functions)
        self.definitions.append(f"@{name} = constant [{len(functions)} x ptr] [{pointers}]")

    def __str__(self) -> str:
        # Vectors that spill to a stack of the usual alignment would straddle cache lines.
        # Without the other two, LLVM keeps to 256-bit vectors on processors that have 512.
        attributes = (
            'nounwind alignstack=64 "prefer-vector-width"="512" "min-legal-vector-width"="512"'
        )
        return "\n".join(
            [*self.declarations, *self.definitions, f"attributes #0 = {{{attributes}}}"]
        )
