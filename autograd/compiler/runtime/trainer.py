"""Compiled training: hold the weights in arrays, and drive the machine code that steps them."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import threading
import time
from collections.abc import Callable, Sequence
from concurrent import futures
from typing import Any, NamedTuple

import numpy as np

from ... import optim
from ...models.tables import Array
from ...numerics.floats import as_float
from ...value import mode
from ...value.attributes import numbers_of
from ..emit import machine
from ..emit.training_loop import WORD
from .pace import Pace
from .training_code import RowLoss, Task, arrange, code_for

_CYCLES_WITHOUT_CTRL_C = 1e8  # a shorter call runs in the caller's own thread
# No Python code may run in this, or Ctrl-C could land there and be lost.
_REST = ctypes.CFUNCTYPE(None)(functools.partial(time.sleep, 0))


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
        reads: Sequence[Any],
        optimizer: optim.Optimizer,
        training: Sequence[Array],
        validation: Sequence[Array] | None,
        n_keys: int,
        batch: int,
    ) -> None:
        self.optimizer, self.batch, self.n_keys = optimizer, batch, n_keys
        self.rows = _joined(training)
        self.validation = _joined(validation) if validation else None
        self.arrangement = arrangement = arrange(optimizer)
        self.parameters = list(map(optimizer.params.__getitem__, arrangement.places))
        task = Task(row_loss, reads, optimizer, arrangement, training, self.rows, n_keys, batch)
        self.code = code = code_for(task)
        # Where each parameter stands in a column. Each group starts on a whole vector.
        self.slots = np.array(code.slots)
        self.groups = np.array(code.groups(arrangement), np.int64)
        # A step reads `current` and writes `spare`, so one that fails spoils nothing.
        self.current, self.spare = (machine.aligned_zeros(code.state_size) for _ in range(2))
        self.totals = machine.aligned_zeros(code.layout.shards * code.layout.totals_size)
        self.work = [machine.aligned_zeros(code.plan.work_size) for _ in range(code.threads)]
        self.pool_name = f"autograd-{id(self)}-"
        self.pool = futures.ThreadPoolExecutor(code.threads, self.pool_name)  # starts on demand
        self.pace = Pace(self._cycles(batch), can_be_helped=code.threads > 1)
        self._validation_tables = code.plan.tables_without_outer_products() if validation else None
        self.rates = np.zeros(1)
        self.scheduled_for: Array | None = None
        self.load()

    def load(self) -> None:
        code, optimizer = self.code, self.optimizer
        captured = list(numbers_of(code.captured))
        shared = code.plan.shared_array([0.0] * code.layout.n_parameters + captured)
        self.current[: len(shared)] = shared
        for start, column in zip(code.layout.columns, optimizer.columns(self.arrangement.places)):
            self.current[start + self.slots] = column
        self.spare[:] = self.current
        self.steps = optimizer.steps
        self.stored = self._as_stored()

    def store(self) -> None:
        if self.steps != self.stored.steps:
            starts = self.code.layout.columns
            columns = [self.current[start + self.slots].tolist() for start in starts]
            self.optimizer.commit(self.arrangement.places, columns, self.steps)
            self.stored = self._as_stored()

    def reload(self) -> bool:
        """Take in what has changed since `store`. False if that needs other machine code."""
        optimizer = self.optimizer
        if not (self.code.is_still_right(optimizer) and arrange(optimizer) == self.arrangement):
            return False
        if self._as_stored() != self.stored:
            self.load()
        return True

    def close(self) -> None:
        try:
            self.store()
        finally:
            self._end_threads()

    def weights(self) -> Array:
        """A copy of the latest numbers of `parameters`."""
        return np.asarray(self.current[self.slots])

    def run(
        self,
        orders: Array,
        keys: Array | None,
        losses: Array,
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
        arrays = {"rows": self.rows, "order": orders, "keys": keys, "losses": losses}
        numbers = {"batch": self.batch, "learning": 1, "rate_stride": int(is_scheduled)}
        numbers["order_stride"] = n if len(orders) > 1 else 0
        while first < last:
            stop = min(last, first + self.pace.steps_to_take())
            with self.pace.timing(stop - first) as helped:
                first = self._call(arrays, numbers | {"first": first, "last": stop}, report, helped)
            if first < stop:
                break
            report(first)
        return first

    def validation_loss(self) -> float:
        """The mean, by a step that learns nothing. NaN if the engine must be asked."""
        assert self.validation is not None
        n, loss = len(self.validation), np.zeros(1)
        keys = np.full((n, self.n_keys), -1.0)  # these drop nothing
        order = np.arange(n, dtype=np.int32)
        reached = self._call(
            {"rows": self.validation, "order": order, "keys": keys, "losses": loss}
            | {"tables": self._validation_tables},
            {"batch": n, "first": 0, "last": 1, "learning": 0},
            lambda step: None,
            helped=False,
        )
        self.totals[:] = 0.0  # the gradients, which no update has collected
        return float(loss[0]) / n if reached else np.nan

    def _schedule(self, steps: int) -> Array:
        """The next rates. They end before a bad one, which the engine meets and reports."""
        rates: list[Any] = []
        with contextlib.suppress(Exception):
            rates.extend(map(self.optimizer.lr, range(self.steps, self.steps + steps)))  # type: ignore[arg-type]
        if not all(issubclass(kind, (int, float, np.floating)) for kind in set(map(type, rates))):
            rates = list(map(as_float, rates))  # None becomes NaN below
        array = np.array(rates, np.float64)
        bad = np.flatnonzero(~((array >= 0) & (array < np.inf)))
        return array[: bad[0]] if len(bad) else array

    def _call(
        self,
        arrays: dict[str, Any],
        numbers: dict[str, int],
        report: Callable[[int], None],
        helped: bool,
    ) -> int:
        """Fill in a job (see `training_loop`) and run it. Returns the step reached."""
        code, first = self.code, numbers["first"]
        arrays = {"tables": code.plan.tables, "rates": self.rates, "groups": self.groups} | arrays
        arrays |= {"current": self.current, "spare": self.spare, "totals": self.totals}
        words = {name: array.ctypes.data for name, array in arrays.items() if array is not None}
        words |= numbers | {"reached": first, "steps_before": self.steps - first}
        words |= {"n_rows": len(arrays["rows"]), "n_groups": len(self.groups)}
        words["rest"] = ctypes.cast(_REST, ctypes.c_void_p).value
        job = machine.aligned_zeros(max(WORD.values()) + 1, np.int64)
        job[[WORD[name] for name in words]] = list(words.values())

        def take_part(function: Any, work: Array, keep_alive: Any = arrays) -> None:
            function(job.ctypes.data, work.ctypes.data)

        a_step = self._cycles(numbers["batch"])
        own_work, *helpers_work = self.work
        parts = []
        try:
            for work in helpers_work if helped else ():
                parts.append(self.pool.submit(take_part, code.help, work))
            if a_step * (numbers["last"] - first) < _CYCLES_WITHOUT_CTRL_C:
                take_part(code.train, own_work)
            else:
                parts.append(self.pool.submit(take_part, code.train, own_work))
                while not futures.wait(parts[-1:], 0.05).done:
                    report(int(job[WORD["reached"]]))
        except BaseException:
            job[WORD["stop"]] = 1
            self._end_threads()
            raise
        finally:
            job[WORD["stop"]] = 1
            futures.wait([part for part in parts if not part.cancel()])
            reached = int(job[WORD["reached"]])
            taken = (reached - first) * numbers["learning"]
            # The two arrays swap roles at each step.
            current, spare = (self.spare, self.current) if taken % 2 else (self.current, self.spare)
            vars(self).update(current=current, spare=spare, steps=self.steps + taken)
        return reached

    def _cycles(self, batch: int) -> float:
        return self.code.plan.cost * batch + 10 * self.code.layout.n_parameters + 200

    def _end_threads(self) -> None:
        self.pool.shutdown()
        for thread in threading.enumerate():  # the pool forgets one whose start Ctrl-C cut short
            if thread.name.startswith(self.pool_name) and thread.is_alive():
                thread.join()

    def _as_stored(self) -> _Stored:
        state = {name: column.copy() for name, column in self.optimizer.state.items()}
        return _Stored(mode.edits, state, self.optimizer.steps)


def _joined(tables: Sequence[Array]) -> Array:
    """As one table of float64, padded to the blocks of 4 columns that `transpose` copies."""
    padding = np.zeros((len(tables[0]), -sum(table.shape[1] for table in tables) % 4))
    return np.require(np.hstack([*tables, padding]), np.float64, ["C", "A"])
