"""Call a user's function on `Value`s, and see that no error which they cause goes unreported.

NumPy and SciPy fail on `Value`s in many ways, and few of their messages say what to write. Worse,
the function may catch such an error, as in `except Exception: return 1e10`. Its result is then not
the one that it gives on numbers, and the gradient would be wrong.
"""

from __future__ import annotations

import dis
import functools
import gc
import re
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from ..arrays.advice import unsupported
from ..engine import Value
from ..numerics.operation import T
from ..value import mode
from ..value.errors import is_installed, users_line
from ..value.transform_state import NoDerivative, TransformState, transforming
from . import trees

_DATA = {float, int, str, type(None), Value}
_is_installed = functools.cache(is_installed)

# How NumPy and pandas fail when they meet Values with no protocol of ours to call.
_IN_A_PLAIN_ARRAY = re.compile(
    r"loop of ufunc does not support|not supported for the input types|Cannot cast ufunc"
    r"|dtype\('O'\)|[Oo]bject arrays are not supported|numpy.object_|[Dd]type object"
    r"|array of (floats|references)|Could not convert .*Value"
    r"|'(float|int)' object has no attribute '(arctan2|hypot|fmod)'"
)
# Python names a Value in these errors, but a float would fail in the same way.
_AS_FOR_A_FLOAT = re.compile(r"iterable|len\(\)|subscriptable|callable|NoneType|'(str|list)'")


def call_on_values(
    f: Callable[..., T],
    args: Sequence[object],
    options: Mapping[str, object],
    state: TransformState | None = None,
) -> T:
    """`f(*args, **options)`, where Values stand for numbers."""
    state = state or current_state()
    earlier = len(state.errors)
    # Watching slows Python down, and would switch a debugger off.
    is_watched = not (sys.gettrace() or mode.tracing()) and _can_catch_errors(
        f, *args, *options.values()
    )
    try:
        if is_watched:
            sys.settrace(functools.partial(_watch_frame, state.errors))
        result = state.run(f, *args, **options)
        # Python stops watching if a C library goes on after an error, as `brentq` does.
        missed_some = is_watched and not sys.gettrace()
    except Exception as error:
        if (advice := _advice_for(error, state)) is None or advice is error:
            raise
        raise advice from error
    finally:
        if is_watched:
            sys.settrace(None)
    for caught in state.errors[earlier:]:
        # A traceback starts at the frame that caught the error. A library may try what it likes.
        line = users_line(islice(traceback.walk_tb(caught.__traceback__), 1))
        if (line or missed_some) and (
            cause := _advice_for(caught, state) or _if_floats_would_work(caught, state)
        ):
            raise NoDerivative(
                f"the function caught an error{line} that plain numbers would not have caused, so "
                f"its gradient would be wrong. The error was: {cause}"
            ) from caught
    return result


def current_state() -> TransformState:
    """The running transform's state, or a new one."""
    state, tracks_numpy = transforming.get(), not mode.tracing()
    return state if state and state.tracks_numpy == tracks_numpy else TransformState(tracks_numpy)


def _advice_for(error: BaseException, state: TransformState) -> BaseException | None:
    """An error that says what to write, if `error` came of Values where numbers were expected."""
    refusal: BaseException | None = error
    while refusal and not (isinstance(refusal, NoDerivative) and refusal in state.errors):
        refusal = refusal.__context__
    called, package = "", ""  # SciPy's outermost public function, and the last package at work
    for frame, _ in traceback.walk_tb(error.__traceback__):
        package, name = frame.f_globals.get("__name__", "").partition(".")[0], frame.f_code.co_name
        if name in ("__init__", "__call__"):
            name = type(frame.f_locals.get("self")).__name__
        is_public = name[0] != "_" and (name in frame.f_globals or "self" in frame.f_locals)
        if package == "scipy" and is_public and not called and "wrapper" not in name:
            called = name
        if package == "scipy" and not refusal and trees.holds_values(dict(frame.f_locals)):
            refusal = error
    is_plain_array = _IN_A_PLAIN_ARRAY.search(str(error))
    if called and (refusal or is_plain_array):
        return unsupported(called, " in SciPy")
    if isinstance(error, NoDerivative):
        return error
    if is_plain_array or (package == "pandas" and type(error) is TypeError):
        return NoDerivative(
            f"{error}\nThis call met Values in a plain object array, which NumPy does not hand to "
            "autograd. Write ag.array(x) for np.array(x) or np.asarray(x), and put it around a "
            "list, a pandas object or an array that was made with dtype=object."
        )
    return error if refusal else None


def _if_floats_would_work(error: BaseException, state: TransformState) -> BaseException | None:
    """`error`, if it is Python's own complaint about a Value, as from `x * 1j` or `x.hex()`."""
    if isinstance(error, AttributeError) and isinstance(error.obj, Value):
        kind = sys.modules["numpy"].float64 if state.kind_of(error.obj) else float
        return error if hasattr(kind, str(error.name)) else None
    names_a_value = isinstance(error, TypeError) and re.search(r"\bValue\b", str(error))
    return error if names_a_value and not _AS_FOR_A_FLOAT.search(str(error)) else None


# Our own refusals note themselves. An error of NumPy's or SciPy's shows only to a trace function.


def _watch_frame(errors: list[BaseException], frame: FrameType, event: str, raised: Any) -> Any:
    """Python calls this as each frame starts, and then for each error in those that we ask for."""
    if event == "exception":
        errors.append(raised[1].with_traceback(raised[2]))
    elif event == "call" and not _is_installed(frame.f_code.co_filename):
        frame.f_trace_lines = False
        return sys.gettrace()
    return None


def _can_catch_errors(*roots: object) -> bool:
    """Whether these objects lead to code of the user's that has a way to catch an error."""
    things, seen = list(roots), set()
    for thing in things:  # the list grows as we go
        if type(thing) in _DATA or id(thing) in seen:
            continue
        seen.add(id(thing))
        if isinstance(thing, FunctionType):
            can_catch, names = _read(thing.__code__)
            if can_catch:
                return True
            for named in map(thing.__globals__.get, names):
                is_module = isinstance(named, ModuleType) and _is_users(named.__name__)
                things += map(vars(named).get, names) if is_module else [named]
            things += gc.get_referents(thing.__defaults__, *thing.__closure__ or ())
        elif isinstance(thing, (list, tuple, dict)):  # a long one is data, so its start will do
            things += islice(thing.values() if isinstance(thing, dict) else thing, 32)
        elif not isinstance(thing, ModuleType):
            held = [*getattr(thing, "__dict__", {}).values(), *gc.get_referents(thing)]
            if _is_users((thing if isinstance(thing, type) else type(thing)).__module__):
                things += held
            elif not isinstance(thing, type):  # a method, say, or the result of a transform
                things += filter(callable, held)
    return False


@functools.cache
def _is_users(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None)
    return module not in sys.builtin_module_names and not is_installed(file or "")


@functools.lru_cache(maxsize=4096)
def _read(code: CodeType) -> tuple[bool, set[str]]:
    """Whether the user's code, or code inside it, can catch an error; and the names it uses."""
    if is_installed(code.co_filename):
        return False, set()
    steps = Counter(step.opname for step in dis.get_instructions(code))
    # Python 3.10 has an instruction for `try`. Later, it is a handler that no `with` accounts for.
    has_try = steps["SETUP_FINALLY"] or steps["PUSH_EXC_INFO"] > steps["WITH_EXCEPT_START"]
    inner = [_read(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    names = set(code.co_names).union(*[names for _, names in inner])
    can_catch = has_try or "suppress" in names or code.co_name == "__exit__"
    return bool(can_catch or any(can for can, _ in inner)), names
