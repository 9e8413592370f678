"""Each library behind the same few names, imported only by the process that times it."""

import importlib
import os
import pkgutil
import types
from functools import partial

import numpy as np

# XLA compiles a loop into one kernel only below a size threshold. This lifts the threshold.
FLAG = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=100000000"
_SHARED = ["jit", "vmap", "grad", "value_and_grad", "hessian", "scan", "exp", "log", "sqrt", "erf"]
_SHARED += ["sin", "tanh", "sigmoid", "sum", "dot", "maximum"]


def ours():
    import llvmlite.binding  # noqa: F401
    import numpy.ma  # noqa: F401

    import autograd as ag

    # Imports are not timed, and these would load on first use.
    for module in pkgutil.walk_packages(ag.__path__, "autograd."):
        if module.name.split(".")[1] in ("arrays", "compiler", "training"):
            importlib.import_module(module.name)
    names = {name: getattr(ag, name) for name in _SHARED}
    return types.SimpleNamespace(
        **names, np=np, array=np.asarray, wait=lambda x: x, ag=ag, is_jax=False, by_hand=False
    )


def jax(flag=False, checkpoint=False, by_hand=False):
    """With `by_hand`, a workload avoids whichever of JAX's routines is slow at its size."""
    if flag:
        os.environ["XLA_FLAGS"] = FLAG
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    # We wait for each result, so handing the work to another thread would only cost JAX time.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    jnp.zeros(1).block_until_ready()  # starting its runtime is part of importing it
    homes = jnp, jax, jax.lax, jax.nn
    names = {n: next(getattr(h, n) for h in homes if hasattr(h, n)) for n in _SHARED}
    if checkpoint:
        names["scan"] = lambda step, *args, **options: jax.lax.scan(
            jax.checkpoint(step, prevent_cse=False), *args, **options
        )

    def wait(result):
        """One call's results are ready together."""
        first = result[0] if isinstance(result, tuple) else result
        first.block_until_ready()
        return result

    return types.SimpleNamespace(
        **names, np=jnp, array=jnp.asarray, wait=wait, is_jax=True, by_hand=by_hand
    )


def jax_settings(set_up, loops=False, by_hand=False):
    """`set_up(library)` for each way of running JAX that could be its best."""
    settings = [[], ["flag"], *([["checkpoint"], ["flag", "checkpoint"]] if loops else [])]
    if by_hand:
        settings += [["by hand", *setting] for setting in (settings if loops else [[]])]
    return {
        f"JAX, {' + '.join(setting) or 'defaults'}": partial(
            set_up, partial(jax, **{name.replace(" ", "_"): True for name in setting})
        )
        for setting in settings
    }
