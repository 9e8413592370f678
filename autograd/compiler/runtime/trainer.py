"""Compiled training: hold the weights in arrays, and drive the machine code that steps them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ... import optim
from ...numerics.floats import as_float
from ...value import mode
from ...value.attributes import numbers_of
from ..ir.program import AnyArray, Floats
from .buffers import aligned_copy, aligned_zeros, readable
from .pace import Pace
from .training_code import RowLoss, Task, arrange, code_for
from .workers import run_job


class _Progress(NamedTuple):
    """The shared array after a whole number of steps. Machine code only ever changes a copy."""

    shared: Floats
    steps: int


class _Stored(NamedTuple):
    """The model and the optimiser as they were when they last agreed with the arrays."""

    edits: int  # of any Value's number
    state: dict[str, list[float]]
    steps: int


class Trainer:
    """Takes steps on copies of the weights. `store` writes them back, and `load` reads them anew.

    `training` and `validation` are tables that lie side by side, with a row for each sample.
    `reads` are the user's objects that `row_loss` uses.
    """

    def __init__(
        self,
        row_loss: RowLoss,
        reads: Sequence[object],
        optimizer: optim.Optimizer,
        training: Sequence[AnyArray],
        validation: Sequence[AnyArray] | None,
        n_keys: int,
        batch: int,
    ) -> None:
        self.optimizer, self.batch, self.n_keys = optimizer, batch, n_keys
        self.rows = readable(np.hstack(training))
        self.validation = readable(np.hstack(validation)) if validation else None
        self.arrangement = arrangement = arrange(optimizer)
        self.parameters = list(map(optimizer.params.__getitem__, arrangement.places))
        task = Task(row_loss, reads, optimizer, arrangement, training, n_keys, batch)
        self.code = code = code_for(task)
        plan = code.plan
        self.shared, own_work = np.split(
            aligned_copy(plan.shared, plan.work_size), [len(plan.shared)]
        )
        self.works = [own_work, *[aligned_zeros(plan.work_size) for _ in range(code.threads - 1)]]
        self.totals = aligned_zeros(code.threads * plan.totals_size)
        self.pace = Pace(plan.cycles * batch + 10 * code.width + 200)
        self.rates: Floats = np.zeros(1)
        self.scheduled_for: Floats | None = None
        self.load()

    def load(self) -> None:
        """Read the model and the optimiser."""
        code, optimizer, shared = self.code, self.optimizer, self.code.plan.shared.copy()
        shared[code.first_captured :][: len(code.captured)] = list(numbers_of(code.captured))
        for start, column in zip(code.columns, optimizer.columns(self.arrangement.places)):
            shared[start + code.slots] = column
        self.progress, self.stored = _Progress(shared, optimizer.steps), self._as_stored()

    def store(self) -> None:
        """Bring the model and the optimiser up to date."""
        shared, steps = self.progress
        if steps != self.stored.steps:
            columns = [shared[start + self.code.slots].tolist() for start in self.code.columns]
            self.optimizer.commit(self.arrangement.places, columns, steps)
            self.stored = self._as_stored()

    close = store

    def reload(self) -> bool:
        """Take in what has changed since `store`. False if that needs other machine code."""
        optimizer = self.optimizer
        if not (self.code.is_still_right(optimizer) and arrange(optimizer) == self.arrangement):
            return False
        if self._as_stored() != self.stored:
            self.load()
        return True

    def weights(self) -> Floats:
        """A copy of the latest numbers of `parameters`."""
        return np.asarray(self.progress.shared[self.code.columns[0] + self.code.slots])

    def run(
        self,
        orders: AnyArray,
        keys: AnyArray | None,
        losses: Floats,
        first: int,
        last: int,
        report: Callable[[int], None],
    ) -> int:
        """Take steps from `first` of some epochs, adding to their `losses`. Returns where it got.

        `orders` has a row for each epoch, or one for all. If the step reached is not `last`, it
        met a number that is not finite or a path that was not traced, and is left to the engine.
        """
        n, is_scheduled = len(self.rows), callable(self.optimizer.lr)
        assert orders.dtype == np.int32 and orders.shape in [(1, n), (len(losses), n)]
        assert orders.flags.c_contiguous and 0 <= first < last <= -(-n // self.batch) * len(losses)
        assert not self.n_keys or (keys is not None and keys.shape == (len(losses), n, self.n_keys))
        if not is_scheduled:
            self.rates = np.array([self.optimizer.rate()])
        elif losses is not self.scheduled_for:  # and not again after each step by the engine
            self.rates = np.concatenate([np.zeros(first), self._schedule(last - first)])
            self.scheduled_for = losses
        if is_scheduled and (last := min(last, len(self.rates))) <= first:
            return first
        words: dict[str, int | AnyArray] = {"orders": orders, "order_stride": n * (len(orders) > 1)}
        words |= {"keys": 0 if keys is None else keys, "n_samples": n, "batch": self.batch}
        words |= {"rates": self.rates, "rate_stride": is_scheduled}
        words |= {"groups": self.code.groups, "n_groups": len(self.code.groups)}
        words["steps_before"] = self.progress.steps - first
        while first < last:
            with self.pace.stretch(last - first) as (steps, helped):
                words |= {"first": first, "last": first + steps, "losses": losses}
                reached = self._call("train", words, [self.rows], steps, helped)
            # A step that failed has spoilt the copy, so take those before it once more.
            if first < reached < first + steps:
                words |= {"last": reached, "losses": np.zeros_like(losses)}
                self._call("train", words, [self.rows], steps, helped)
            if first < reached:
                self.progress = _Progress(self.shared.copy(), self.progress.steps + reached - first)
            if reached < first + steps:
                return reached
            report(first := reached)
        return first

    def validation_loss(self) -> float:
        """The mean loss of the validation rows. NaN if the engine must be asked."""
        assert self.validation is not None
        n, width = len(self.validation), self.code.width
        keys = np.full((n, self.n_keys), -1.0)  # these drop nothing
        order = np.arange(n, dtype=np.int32)
        words: dict[str, int | AnyArray] = {"n_rows": n, "part_size": n, "order": order}
        self._call("rows", words, [self.validation, keys], n / self.batch, helped=False)
        loss, check = self.totals[width : width + 2].tolist()
        return float(loss / n + loss * 0.0 + check)  # x · 0 is 0 only for a finite x

    def _schedule(self, steps: int) -> Floats:
        """The next rates. They end before a bad one, which the engine meets and reports."""
        rates: list[float | None] = []
        done = self.progress.steps
        with contextlib.suppress(Exception):
            rates.extend(map(self.optimizer.lr, range(done, done + steps)))  # type: ignore[arg-type]
        if not all(issubclass(kind, (int, float, np.floating)) for kind in set(map(type, rates))):
            rates = list(map(as_float, rates))  # None becomes NaN below
        array = np.array(rates, np.float64)
        bad = np.flatnonzero(~((array >= 0) & (array < np.inf)))
        return array[: bad[0]] if len(bad) else array

    def _call(
        self,
        name: str,
        words: dict[str, int | AnyArray],
        tables: list[AnyArray],
        steps: float,
        helped: bool,
    ) -> int:
        """Run one of the code's functions, from the latest progress, for about so many steps."""
        self.shared[:], self.totals[:] = self.progress.shared, 0.0
        return run_job(
            self.code.machine_code,
            name,
            words | {"tables": self.code.plan.tables, "totals": self.totals},
            tables,
            self.shared,
            self.works if helped else self.works[:1],
            self.pace.cycles_a_step * steps,
        )

    def _as_stored(self) -> _Stored:
        state = {name: column.copy() for name, column in self.optimizer.state.items()}
        return _Stored(mode.edits, state, self.optimizer.steps)
