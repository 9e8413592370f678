"""`fit`: its arguments, what happens between epochs, and how things are left at the end."""

from __future__ import annotations

import contextlib
import math
import operator
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from .. import losses, nn, optim
from ..engine import Value
from ..models.building import says_stop
from ..models.tables import by_name, column_names
from ..numerics.floats import count
from ..value.attributes import clear_grads, grads_of, numbers_of, set_at_once
from .choice import check_choice
from .data import Draws, read
from .diagnosis import why_constant
from .history import History
from .objective import Objective
from .progress import Progress
from .run import Run
from .scaling import Scaling
from .steps import Steps


def fit(
    model: Any,
    X: Any,
    y: Any,
    loss: Callable[[Any, Any], Any] = losses.mse,
    optimizer: Any = None,
    epochs: int = 1000,
    batch_size: int | None = None,
    seed: int | None = None,
    progress: bool | str = "auto",
    compile: bool | str = "auto",
    shuffle: bool = True,
    validation: tuple[Any, Any] | None = None,
    patience: int | None = None,
    sample_weight: Any = None,
    callback: Callable[[History], Any] | None = None,
) -> History:
    """Train `model` to lower the mean of `loss(model(x), target)` over each batch.

    The default optimiser is Adam at a rate of 0.03; with it, an `MLP` copes with data of any scale.
    The default batch is the whole set. Smaller batches are drawn in a new order each epoch, from
    `seed`, unless `shuffle` is False. `sample_weight` makes the mean a weighted one.

    After each epoch the loss on `validation=(X, y)` joins `history.val_loss`, and then
    `callback(history)` runs, and may return True to stop. With `patience`, training stops after
    that many epochs without a lower validation loss, and the model ends with its best weights.

    `compile` is True (compile or raise), False (run on Values) or "auto" (by the job's size).
    Afterwards every parameter's `.grad` is 0.
    """
    if isinstance(model, type) or not callable(model):
        raise TypeError("fit's first argument is a model, such as nn.MLP(2, [4, 1])")
    if not callable(loss):
        raise TypeError(f"loss must be a function, such as losses.mse, not {loss!r}")
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be a function of the history, not {callback!r}")
    if patience is not None and validation is None:
        raise ValueError("patience watches the validation loss, so it needs validation=(X, y)")
    X = by_name(X, getattr(model, "fitted_columns", None))
    data, held_out = read(X, y, sample_weight, validation)
    epochs, n = count(epochs, "epochs", least=0), len(data.samples)
    batch = n if batch_size is None else min(count(batch_size, "batch_size"), n)
    seed = seed if seed is None else count(seed, "seed", least=0)
    patience = patience if patience is None else count(patience, "patience", least=0)
    check_choice(progress, "progress")
    check_choice(compile, "compile")
    may_scale = optimizer is None and epochs > 0
    optimizer, parameters = _optimizer_and_parameters(model, optimizer)

    history, scaling, bar = History(), Scaling(model, loss), Progress(epochs, progress)
    with _undone_by_bad_input(model, optimizer, parameters, history, held_out is not None):
        if isinstance(model, nn.Module) and not model.fitted_columns and column_names(X):
            vars(model)["fitted_columns"] = column_names(X)  # even in a frozen dataclass
        with contextlib.ExitStack() as at_the_end:  # however the run ends, and in reverse order
            at_the_end.callback(bar.close)
            at_the_end.callback(scaling.make_raw)
            if may_scale:
                scaling.begin(data)
            objective = Objective(model, loss, scaling.units)
            draws = Draws(n, shuffle and batch < n, seed)
            steps = Steps(objective, optimizer, parameters, scaling.of(data), draws)
            held_out = held_out and scaling.of(held_out)
            run = Run(steps, held_out, epochs, batch, compile, history, bar)
            at_the_end.callback(steps.zero_grad, even_if_clean=callback is not None)
            at_the_end.callback(run.close)
            _train(run, scaling, patience, callback)
    if epochs and (cause := why_constant(model, loss, data, history.loss[-1])):
        warnings.warn(cause, stacklevel=2)
    return history


def _train(
    run: Run, scaling: Scaling, patience: int | None, callback: Callable[[History], Any] | None
) -> None:
    each_epoch_is_watched = callback is not None or run.validation is not None
    best_loss, best_epoch, restore_best = math.inf, 0, None
    stop = callback_is_blind = False
    while run.done < run.epochs and not stop:
        if each_epoch_is_watched:
            run.train(1)
        else:
            run.train(run.longest_stretch())
            run.hand_back()  # cheap, this seldom, and another thread may be following the model
        if patience is not None:
            if run.history.val_loss[-1] < best_loss:
                best_loss, best_epoch = run.history.val_loss[-1], run.done
                restore_best = run.weights()
            stop = run.done - best_epoch >= max(patience, 1)
        if callback is None:
            continue
        if run.done == 1:
            callback_is_blind = run.can_ignore(callback)
        if callback_is_blind:  # handing over every weight can take longer than an epoch
            stop |= says_stop(callback(run.history))
            if stop or run.is_undisturbed():
                continue
            run.hand_back()
        else:
            run.hand_back()
            run.steps.zero_grad(even_if_clean=False)
            scaling.make_raw()
            stop |= says_stop(callback(run.history))
            scaling.make_standard()
        if run.done < run.epochs and not stop:
            run.take_over()
    run.hand_back()
    if restore_best:
        restore_best()


def _optimizer_and_parameters(model: Any, optimizer: Any) -> tuple[Any, list[Value]]:
    own = list(model.parameters()) if hasattr(model, "parameters") else []
    if optimizer is None:
        if not own:
            raise ValueError(
                "the model has no parameters() to train; give it some, or an optimizer"
            )
        optimizer = optim.Adam(own, lr=0.03)
        return optimizer, optimizer.params
    if isinstance(optimizer, type) or not hasattr(optimizer, "step"):
        raise TypeError("optimizer must be an instance: optim.SGD(model.parameters(), lr=0.1)")
    moved = list(getattr(optimizer, "params", own))
    if len(moved) == len(own) and all(map(operator.is_, moved, own)):  # as is usual
        return optimizer, own
    parameters = {p.order: p for p in [*moved, *own]}
    if own and {p.order for p in own}.isdisjoint([p.order for p in moved]):
        raise ValueError("the optimizer holds none of this model's parameters; make a new one")
    return optimizer, list(parameters.values())


@contextlib.contextmanager
def _undone_by_bad_input(
    model: Any, optimizer: Any, parameters: list[Value], history: History, validates: bool
) -> Iterator[None]:
    """Start from gradients of 0. After bad input, put everything back as it was."""
    numbers, grads = list(numbers_of(parameters)), list(grads_of(parameters))
    progress = {}
    if isinstance(optimizer, optim.Optimizer):
        progress = {"state": optimizer.state, "steps": optimizer.steps}
    had_columns = getattr(model, "fitted_columns", None)
    try:
        if any(grads):
            clear_grads(parameters)
        yield
    except (TypeError, ValueError, LookupError):
        # Bad input may lie far down the data, but it shows before the first epoch is over.
        if not (history.val_loss if validates else history.loss):
            set_at_once(parameters, numbers, optimizer, **progress)
            for parameter, grad in zip(parameters, grads):
                parameter.grad = grad
            if isinstance(model, nn.Module) and not had_columns:
                vars(model).pop("fitted_columns", None)
        raise
