"""Turn a function into the function that gives its derivatives. Transforms nest to any order."""

from __future__ import annotations

import functools
import math
import sys
import types
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, takewhile
from typing import Any

from ..arrays.advice import clearer
from ..engine import Value
from ..numerics.operation import Scalar
from ..value.transform_state import transforming
from . import trees
from .nodes import ancestors, argument, as_node, now
from .passes import gradient_of, jacobian_rows

Argnums = int | Sequence[int]
AnyFunction = Callable[..., Any]


def grad(
    f: AnyFunction, argnums: Argnums = 0, has_aux: bool = False, *, allow_nan: bool = False
) -> AnyFunction:
    """The gradient of a scalar function in argument `argnums`, or a tuple for several.

    With `has_aux`, `f` gives `(value, aux)` and this gives `(gradient, aux)`. With `allow_nan`, a
    value that is not finite has a gradient of NaN, and is no error.
    """
    return Derivative(f, "grad", argnums, has_aux, allow_nan)


def value_and_grad(
    f: AnyFunction, argnums: Argnums = 0, has_aux: bool = False, *, allow_nan: bool = False
) -> AnyFunction:
    """As `grad`, giving `(value, gradient)`, or `((value, aux), gradient)`, from one evaluation."""
    return Derivative(f, "value_and_grad", argnums, has_aux, allow_nan)


def jacobian(
    f: AnyFunction, argnums: Argnums = 0, has_aux: bool = False, *, allow_nan: bool = False
) -> AnyFunction:
    """Each output's gradient: `jacobian(f)(x)[i][j]` is ∂fᵢ/∂xⱼ."""
    return Derivative(f, "jacobian", argnums, has_aux, allow_nan)


def hessian(
    f: AnyFunction, argnums: Argnums = 0, has_aux: bool = False, *, allow_nan: bool = False
) -> AnyFunction:
    """Second derivatives: `hessian(f)(x)[i][j]` is ∂²f/∂xᵢ∂xⱼ."""
    first = jacobian(f, argnums, has_aux, allow_nan=allow_nan)
    return jacobian(first, argnums, has_aux, allow_nan=allow_nan)


class Transformed:
    """A function made from another. It is a class, not a closure, so that it pickles."""

    def __init__(self, f: AnyFunction, kind: str, setting: Any) -> None:
        if not callable(f):
            hint = "; for a Value, use ag.gradients(y, xs)" if isinstance(f, Value) else ""
            raise TypeError(f"{kind} takes a function, not {type(f).__name__}{hint}")
        functools.update_wrapper(self, f, updated=())  # type: ignore[arg-type]
        self.f, self.kind, self.setting = f, kind, setting

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)  # type: ignore[arg-type]

    def __repr__(self) -> str:
        return f"{self.kind}({getattr(self.f, '__name__', self.f)})"

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle finds a function by name. Used as a decorator we took that name, so extend it.
        if isinstance(f := self.f, types.FunctionType):
            holder: Any = sys.modules.get(f.__module__)
            path = f.__qualname__
            for name in path.split("."):
                holder = getattr(holder, name, None)
            while isinstance(holder, Transformed):
                holder, path = holder.f, f"{path}.f"
            if holder is f:
                f.__qualname__ = path
        return type(self), (self.f, self.kind, self.setting)


class Derivative(Transformed):
    __module__ = "autograd.transforms"

    def __init__(
        self,
        f: AnyFunction,
        kind: str,
        argnums: Argnums,
        has_aux: bool = False,
        allow_nan: bool = False,
    ) -> None:
        if not isinstance(argnums, (int, Sequence)):
            raise TypeError(f"{kind}(f) gives a function; call that with the point: {kind}(f)(x)")
        super().__init__(f, kind, argnums)
        self.has_aux, self.allow_nan = has_aux, allow_nan

    def __reduce__(self) -> tuple[Any, ...]:
        build, arguments = super().__reduce__()
        return build, (*arguments, self.has_aux, self.allow_nan)

    def __call__(self, *args: Any, **options: Any) -> Any:
        places = positions(self.setting, len(args), "argnums")
        run = Run(self.f, args, options, places, self.has_aux)
        inputs = run.inputs if isinstance(self.setting, Sequence) else run.inputs.children[0]
        if self.kind == "jacobian":
            rows = jacobian_rows(run.ys, run.xs, run.needs_graph(), self.allow_nan)
            found = _arrange(run.outputs, inputs, iter(rows))
        else:
            y = run.only_result(self.kind)
            slopes = gradient_of(y, run.xs, run.needs_graph(), self.allow_nan, run.nodes)
            found = trees.unflatten(inputs, slopes)
            if self.kind == "value_and_grad":
                value = y if run.needs_graph() else y.peek()
                return run.hand_back(((value, *run.aux) if self.has_aux else value, found))
        return run.hand_back((found, *run.aux) if self.has_aux else found)


class Run:
    """One call of a function, with nodes of its own for the arguments at `places`."""

    def __init__(
        self,
        f: AnyFunction,
        args: Sequence[Any],
        options: dict[str, Any],
        places: Sequence[int],
        has_aux: bool,
        gives_values: bool = False,
    ) -> None:
        self.gives_values = gives_values or wants_values(args, options)
        scalars, self.inputs = trees.flatten(tuple([args[i] for i in places]))
        for other in trees.others(self.inputs):
            hint = "; use ag.gradients(loss, model.parameters())" * hasattr(other, "parameters")
            hint += "; pass np.asarray of it" * trees.is_array(other)
            raise TypeError(f"cannot differentiate with respect to a {type(other).__name__}{hint}")
        self.start = now()
        # With nodes of its own, nested calls cannot mix.
        self.xs = [+as_node(x) if self.gives_values else argument(x) for x in scalars]
        given = dict(zip(places, trees.unflatten(self.inputs, self.xs)))
        result = call_on_values(f, [given.get(i, arg) for i, arg in enumerate(args)], options)
        self.aux: Sequence[Any] = ()  # one item, or none
        if has_aux:
            if not (isinstance(result, (tuple, list)) and len(result) == 2):
                raise TypeError("with has_aux, the function must return a pair: (result, aux)")
            result, *self.aux = result
        self.result_type = type(result)
        results, self.outputs = flatten_result(result)
        self.ys = list(map(as_node, results))
        if trees.has_labels(self.inputs) and not trees.holds_values([args[i] for i in places]):
            fresh = dict(zip(places, trees.unflatten(self.inputs, scalars)))
            plain = [fresh.get(i, arg) for i, arg in enumerate(args)]
            self._compare_with_pandas(lambda: f(*plain, **options), has_aux)
        self.nodes = [] if self.gives_values else ancestors(self.ys, self.start)
        self.has_captured = self._reaches_trainable(self.nodes)

    def _compare_with_pandas(self, call: Callable[[], Any], has_aux: bool) -> None:
        """pandas treats a table of objects otherwise than one of numbers, as in `describe()`."""
        try:
            result = call_on_values(call, (), {})
        except AttributeError:  # it uses a method that only Values have
            return
        expected = [as_node(y) for y in flatten_result(result[0] if has_aux else result)[0]]
        if len(expected) != len(self.ys) or not all(
            math.isclose(y, z, rel_tol=1e-7, abs_tol=1e-9) or not math.isfinite(y)
            for y, z in zip(_numbers(self.ys), _numbers(expected))
        ):
            raise TypeError(
                "this function gives another result once its pandas argument holds Values. Pass "
                "the argument's .to_numpy(), or a dict of its columns."
            )

    def needs_graph(self) -> bool:
        return self.gives_values or self.has_captured

    def result(self) -> Any:
        return trees.unflatten(self.outputs, self.ys if self.needs_graph() else _numbers(self.ys))

    def only_result(self, kind: str) -> Value:
        if self.outputs is None or (isinstance(self.outputs, trees.Array) and len(self.ys) == 1):
            return self.ys[0]
        what = "array" if isinstance(self.outputs, trees.Array) else self.result_type.__name__
        raise TypeError(
            f"{kind} needs a function that returns one number, and this one's {what} holds "
            f"{len(self.ys)}; use jacobian or has_aux, or add them up with ag.sum"
        )

    def hand_back(self, found: Any) -> Any:
        """Plain numbers, unless the caller may go on to differentiate what was found."""
        if self.gives_values or not (self.has_captured or self.aux):
            return found
        if self._reaches_trainable(ancestors([*trees.values_in(found)], self.start)):
            return found
        return trees.without_values(found)

    def _reaches_trainable(self, nodes: list[Value]) -> bool:
        """Whether sorted nodes depend on a Value from outside the call that can be trained."""
        outside = list(takewhile(lambda x: x.order < self.start, nodes))
        if any(node.op for node in outside):
            outside = ancestors(outside)
        return any(not x.op and x.requires_grad and x.role != "argument" for x in outside)


def _numbers(nodes: Sequence[Value]) -> list[float]:
    return [node.peek() for node in nodes]


def wants_values(args: Any, options: dict[str, Any]) -> bool:
    """Whether a caller may go on to differentiate the result."""
    return transforming.get() or trees.holds_values((args, options))


def call_on_values(f: AnyFunction, args: Sequence[Any], options: dict[str, Any]) -> Any:
    token = transforming.set(True)
    try:
        return f(*args, **options)
    except (TypeError, ValueError, AttributeError) as error:
        if (advice := clearer(error)) is None:
            raise
        raise advice from error
    finally:
        transforming.reset(token)


def flatten_result(result: Any) -> tuple[list[Scalar], trees.Form]:
    scalars, form = trees.flatten(result)
    for other in trees.others(form):
        raise TypeError(f"the function must return numbers or Values, not {type(other).__name__}")
    return scalars, form


def positions(argnums: Argnums, n_args: int, name: str) -> list[int]:
    argnums = argnums if isinstance(argnums, Sequence) else [argnums]
    if not all(isinstance(i, int) and -n_args <= i < n_args for i in argnums):
        raise TypeError(f"{name} has {argnums}, but the call has {n_args} positional argument(s)")
    places = [i % n_args for i in argnums]
    if len(set(places)) < len(places):
        raise ValueError(f"{name} names an argument twice: {argnums}")
    return places


def _arrange(outputs: trees.Form, inputs: trees.Form, rows: Iterator[Sequence[Scalar]]) -> Any:
    """The outputs' form with the inputs' form inside it. Arrays merge into one array."""
    if outputs is None:
        return trees.unflatten(inputs, next(rows))
    if isinstance(outputs, trees.Array):
        block = trees.array_of(list(islice(rows, trees.size(outputs))))
        return _split(block.reshape(*outputs.shape, trees.size(inputs)), inputs)
    items = [_arrange(child, inputs, rows) for child in outputs.children]
    if outputs.kind is not dict and isinstance(inputs, trees.Array) and not any(outputs.children):
        return trees.array_of(items)
    return trees.container(outputs, items)


def _split(block: Any, inputs: trees.Form) -> Any:
    """Share out an array's last axis among the inputs."""
    if inputs is None:
        return block[..., 0]
    if isinstance(inputs, trees.Array):
        return block.reshape(*block.shape[:-1], *inputs.shape)
    if inputs.kind is list and not any(inputs.children):
        return block
    items, start = [], 0
    for child in inputs.children:
        items.append(_split(block[..., start : (start := start + trees.size(child))], child))
    return trees.container(inputs, items)
