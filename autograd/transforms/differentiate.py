"""Turn a function into the function that gives its derivatives. Transforms nest to any order."""

from __future__ import annotations

import bisect
import contextlib
import functools
import math
import sys
import types
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar, cast

from ..engine import Scalar, Value
from ..numerics.node import by_order
from ..value.transform_state import NUMPY, transforming
from . import trees
from .calling import call_on_values as call_on_values
from .calling import current_state
from .nodes import ancestors, argument, as_node, now
from .passes import gradient_of, jacobian_rows

if TYPE_CHECKING:
    from ..arrays import RealArray

T = TypeVar("T")
Argnums = int | Sequence[int]
AnyFunction = Callable[..., Any]


def grad(
    f: Callable[..., object],
    argnums: Argnums = 0,
    has_aux: bool = False,
    *,
    allow_nan: bool = False,
) -> Callable[..., Any]:
    """A function that gives the gradient of `f`, which must return one number.

    The gradient is in argument `argnums`, and has that argument's form. If `argnums` is a tuple,
    you get a tuple of gradients. With `has_aux`, `f` returns `(value, aux)` and you get
    `(gradient, aux)`. With `allow_nan`, a value that is not finite has a gradient of NaN, and is
    no error.

    >>> grad(lambda x: x**3)(2.0)
    12.0
    >>> grad(lambda p: p["w"] * p["x"])({"w": 2.0, "x": 5.0})
    {'w': 5.0, 'x': 2.0}
    """
    return Derivative(f, "grad", argnums, has_aux, allow_nan)


def value_and_grad(
    f: Callable[..., object],
    argnums: Argnums = 0,
    has_aux: bool = False,
    *,
    allow_nan: bool = False,
) -> Callable[..., tuple[Any, Any]]:
    """As `grad`, but it gives `(value, gradient)` from one call of `f`.

    With `has_aux`, it gives `((value, aux), gradient)`.

    >>> value_and_grad(lambda x: x**3)(2.0)
    (8.0, 12.0)
    """
    return Derivative(f, "value_and_grad", argnums, has_aux, allow_nan)


def jacobian(
    f: Callable[..., object],
    argnums: Argnums = 0,
    has_aux: bool = False,
    *,
    allow_nan: bool = False,
) -> Callable[..., Any]:
    """A function that gives the gradient of each output: `jacobian(f)(x)[i][j]` is ∂fᵢ/∂xⱼ.

    The options are those of `grad`.

    >>> jacobian(lambda x: [x[0] * x[1], x[0] + x[1]])([2.0, 3.0])
    [[3.0, 2.0], [1.0, 1.0]]
    """
    return Derivative(f, "jacobian", argnums, has_aux, allow_nan)


def hessian(
    f: Callable[..., object],
    argnums: Argnums = 0,
    has_aux: bool = False,
    *,
    allow_nan: bool = False,
) -> Callable[..., Any]:
    """A function that gives second derivatives: `hessian(f)(x)[i][j]` is ∂²f/∂xᵢ∂xⱼ.

    The options are those of `grad`.

    >>> hessian(lambda x: x[0] ** 2 * x[1])([1.0, 3.0])
    [[6.0, 2.0], [2.0, 0.0]]
    """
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

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)  # type: ignore[arg-type]

    def __repr__(self) -> str:
        return f"{self.kind}({getattr(self.f, '__name__', self.f)})"

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        # Pickle finds a function by name. Used as a decorator we took that name, so extend it.
        if isinstance(f := self.f, types.FunctionType):
            holder: object = sys.modules.get(f.__module__)
            path = f.__qualname__
            for name in path.split("."):
                holder = getattr(holder, name, None)
            while isinstance(holder, Transformed):
                holder, path = holder.f, f"{path}.f"
            if holder is f:
                f.__qualname__ = path
        return type(self), (self.f, self.kind, self.setting)


class Derivative(Transformed):
    """What `grad`, `value_and_grad` and `jacobian` give. `kind` is the name of one of those."""

    __module__ = "autograd.transforms"

    def __init__(
        self,
        f: Callable[..., object],
        kind: str,
        argnums: Argnums,
        has_aux: bool = False,
        allow_nan: bool = False,
    ) -> None:
        if not isinstance(argnums, (int, Sequence)):
            raise TypeError(f"{kind}(f) gives a function; call that with the point: {kind}(f)(x)")
        super().__init__(f, kind, argnums)
        self.has_aux, self.allow_nan = has_aux, allow_nan

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        build, arguments = super().__reduce__()
        return build, (*arguments, self.has_aux, self.allow_nan)

    def __call__(self, *args: object, **options: object) -> Any:
        places = positions(self.setting, len(args), "argnums")
        run = Run(self.f, args, options, places, self.has_aux)
        inputs = run.inputs.children[0] if isinstance(self.setting, int) else run.inputs
        if self.kind == "jacobian":
            rows = jacobian_rows(run.ys, run.xs, run.needs_graph, self.allow_nan)
            found = _arrange(run.outputs, inputs, iter(rows))
        elif len(run.ys) != 1 or isinstance(run.outputs, trees.Group):
            raise TypeError(
                f"{self.kind} needs a function that returns one number, and this one's result "
                f"holds {len(run.ys)}; use jacobian or has_aux, or add them up with ag.sum"
            )
        else:
            [y] = run.ys
            slopes = gradient_of(y, run.xs, run.needs_graph, self.allow_nan, run.nodes)
            found = trees.unflatten(inputs, slopes)
            if self.kind == "value_and_grad":
                value = y if run.needs_graph else y.peek()
                return run.for_caller(((value, *run.aux) if self.has_aux else value, found))
        return run.for_caller((found, *run.aux) if self.has_aux else found)


class Run:
    """One call of a function, with new nodes `xs` for the arguments at `places`, giving `ys`."""

    def __init__(
        self,
        f: Callable[..., object],
        args: Sequence[object],
        options: dict[str, object],
        places: Sequence[int],
        has_aux: bool = False,
        gives_values: bool = False,
    ) -> None:
        def with_inputs(scalars: Sequence[Scalar]) -> list[object]:
            given = list(args)
            for place, tree in zip(places, trees.unflatten(inputs, scalars)):
                given[place] = tree
            return given

        self.gives_values = gives_values or wants_values(*args, *options.values())
        point, inputs = trees.flatten(tuple([args[i] for i in places]), keep_numpy=True)
        assert isinstance(inputs, trees.Group)
        self.inputs, self.start, state = inputs, now(), current_state()
        has_labels = False
        for leaf in trees.leaves(inputs) if any(inputs.children) else ():
            if isinstance(leaf, trees.Other):
                raise _not_numbers(leaf.thing)
            has_labels |= bool(leaf.labels)
        # Each call has nodes of its own, so that nested calls cannot mix.
        self.xs: list[Value] = []
        for number in point:
            self.xs.append(x := +as_node(number) if self.gives_values else argument(float(number)))
            if type(number) is not float and not isinstance(number, Value):
                state.kinds[x.order] = NUMPY
        result = call_on_values(f, with_inputs(self.xs), options, state)
        self.aux: Sequence[object] = ()  # one item, or none
        if has_aux:
            if not (isinstance(result, (tuple, list)) and len(result) == 2):
                raise TypeError("with has_aux, the function must return a pair: (result, aux)")
            result, *self.aux = result
        results, self.outputs = flatten_result(result)
        self.ys = list(map(as_node, results))
        # pandas treats a table of objects otherwise than one of numbers, as in `describe()`.
        if has_labels and not trees.holds_values(point):
            with contextlib.suppress(AttributeError):  # it uses a method that only Values have
                plain = call_on_values(f, with_inputs(point), options)
                if not self.agrees_with(plain[0] if has_aux else plain):  # type: ignore[index]
                    raise TypeError(
                        "this function gives another result once its pandas argument holds Values. "
                        "Pass the argument's .to_numpy(), or a dict of its columns."
                    )
        self.nodes = [] if self.gives_values else ancestors(self.ys, self.start)
        self.needs_graph = self.gives_values or self._reaches_trainable(self.nodes)

    def agrees_with(self, result: object) -> bool:
        """Whether `result` has this run's numbers, to rounding."""
        others = flatten_result(result)[0]
        return len(others) == len(self.ys) and all(
            math.isclose(y, trees.number_of(z), rel_tol=1e-7, abs_tol=1e-9) or not math.isfinite(y)
            for y, z in zip(map(Value.peek, self.ys), others)
        )

    def result(self) -> object:
        ys = self.ys if self.needs_graph else map(Value.peek, self.ys)
        return trees.unflatten(self.outputs, ys)

    def for_caller(self, found: T) -> T:
        """Plain numbers, unless the caller may go on to differentiate what was found."""
        if self.gives_values or not (self.needs_graph or self.aux):
            return found
        if self._reaches_trainable(ancestors([*trees.values_in(found)], self.start)):
            return found
        return cast(T, trees.without_values(found))

    def _reaches_trainable(self, nodes: list[Value]) -> bool:
        """Whether sorted nodes depend on a Value from outside the call that can be trained."""
        outside = nodes[: bisect.bisect(nodes, self.start, key=by_order)]
        if not outside:
            return False
        if any(node.op for node in outside):
            outside = ancestors(outside)
        return any(not x.op and x.requires_grad and x.role != "argument" for x in outside)


def _not_numbers(thing: object) -> TypeError:
    hint = "; use ag.gradients(loss, model.parameters())" * hasattr(thing, "parameters")
    hint += "; pass np.asarray of it" * trees.is_array(thing)
    return TypeError(f"cannot differentiate with respect to a {type(thing).__name__}{hint}")


def wants_values(*given: object) -> bool:
    """Whether a caller who gave these arguments may go on to differentiate the result."""
    others = [x for x in given if type(x) is not float]
    return bool(transforming.get() or (others and trees.holds_values(others)))


def flatten_result(result: object) -> tuple[list[Scalar], trees.Form]:
    scalars, form = trees.flatten(result)
    for other in trees.others(form) if form else ():
        raise TypeError(f"the function must return numbers or Values, not {type(other).__name__}")
    return scalars, form


def positions(argnums: Argnums, n_args: int, name: str) -> list[int]:
    """The places among `n_args` arguments that an option such as `argnums` names."""
    try:
        places = [range(n_args)[i] for i in ([argnums] if isinstance(argnums, int) else argnums)]
    except (IndexError, TypeError):
        raise TypeError(
            f"{name} is {argnums}, but the call has {n_args} positional argument(s)"
        ) from None
    if len(set(places)) < len(places):
        raise ValueError(f"{name} names an argument twice: {argnums}")
    return places


def _arrange(outputs: trees.Form, inputs: trees.Form, rows: Iterator[Sequence[Scalar]]) -> object:
    """The outputs' form with the inputs' form inside it. Arrays merge into one array."""
    if outputs is None:
        return trees.unflatten(inputs, next(rows))
    if isinstance(outputs, trees.ArrayForm):
        block = trees.array_of([x for row in islice(rows, trees.size(outputs)) for x in row])
        return _split(block.reshape(*outputs.shape, trees.size(inputs)), inputs)
    assert isinstance(outputs, trees.Group)
    items = [_arrange(child, inputs, rows) for child in outputs.children]
    if (
        outputs.kind is not dict
        and isinstance(inputs, trees.ArrayForm)
        and not any(outputs.children)
    ):
        return trees.array_of(items)
    return trees.container(outputs, items)


def _split(block: RealArray, inputs: trees.Form) -> object:
    """Share out an array's last axis among the inputs."""
    if isinstance(inputs, trees.ArrayForm):
        return block.reshape(*block.shape[:-1], *inputs.shape)
    if not isinstance(inputs, trees.Group):
        return block[..., 0]
    if inputs.kind is list and not any(inputs.children):
        return block
    items, start = [], 0
    for child in inputs.children:
        items.append(_split(block[..., start : (start := start + trees.size(child))], child))
    return trees.container(inputs, items)
