"""Machine code for training: trace a sample's loss and the optimiser's rule, and plan the loop."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ... import optim
from ...engine import Value
from ...models.tables import Array
from ...numerics.operation import Scalar
from ...value.collector import collector_paused
from ...value.errors import NotCompilable
from ...value.mode import check_size
from ..emit import machine
from ..emit.training_loop import Group, Layout, write_training
from ..plan.plan import Plan
from ..plan.steps import round_up
from ..trace.reach import Reach
from ..trace.tracing import Traced, trace
from . import workers
from .gradient_rows import Gradient, rows_first

# From a row of numbers to the loss to lower, and the loss to report.
RowLoss = Callable[[Sequence[Scalar]], tuple[Value, Value]]

# A shard must outweigh handing it the weights and fetching its totals.
_CYCLES_A_SHARD, _CYCLES_A_PARAMETER = 4_000, 8
_NOT_SETTINGS = ("params", "state", "steps", "lr")  # an optimiser's code reads these from arrays


class Arrangement(NamedTuple):
    """The parameters that move, grouped by how many steps they have spent frozen."""

    places: list[int]  # in the optimiser's `params`
    parameters: list[int]  # their nodes' numbers, which tell them from any others
    sizes: list[int]  # of each group
    missed: list[int]


def arrange(optimizer: optim.Optimizer) -> Arrangement:
    if type(optimizer) not in (optim.SGD, optim.Adam) or any(
        name in vars(optimizer) for name in ("step", "rule", "rate")
    ):
        raise TypeError(f"only SGD and Adam compile, not {type(optimizer).__name__}")
    places = optimizer.moving()
    taken = optimizer.steps_taken(places)
    groups = sorted(Counter(taken).items()) if len(set(taken)) != 1 else [(taken[0], len(taken))]
    if len(groups) > 1:
        places = [place for _, place in sorted(zip(taken, places))]
    params = optimizer.params
    return Arrangement(
        places,
        [params[i].order for i in places],
        [size for _, size in groups],
        [optimizer.steps - steps for steps, _ in groups],
    )


class Task(NamedTuple):
    row_loss: RowLoss
    reads: Sequence[Any]  # the user's objects that it uses
    optimizer: optim.Optimizer
    arrangement: Arrangement
    tables: Sequence[Array]  # the data, as it was given
    rows: Array  # and side by side, as the machine code reads it
    n_keys: int
    batch: int

    def signature(self) -> Any:
        """All that the code depends on, apart from what lies inside the user's objects."""
        return (
            list(map(id, self.reads)),
            self.row_loss,
            self.arrangement.parameters,
            self.arrangement.sizes,
            [table.dtype for table in self.tables],
            self.rows[0].tolist(),
            self.batch,
            machine.host(),
            workers.MAX_THREADS,
        )


class _Rows(Sequence[list[Any]]):
    """A task's rows as the engine would meet them: ints stay ints, which may serve as indices."""

    def __init__(self, task: Task) -> None:
        self.task = task

    def __len__(self) -> int:
        return len(self.task.rows)

    def __getitem__(self, i: Any) -> Any:
        row = [x for table in self.task.tables for x in table[i].tolist()]
        padding = [0.0] * (self.task.rows.shape[1] - len(row))
        return row + padding + [1.0] * self.task.n_keys


class TrainingCode:
    """The compiled loop for a task. It holds no weights and no data, so a later run can use it."""

    def __init__(self, task: Task) -> None:
        optimizer, target, batch = task.optimizer, machine.host(), task.batch
        parameters = [optimizer.params[i] for i in task.arrangement.places]
        if not parameters:
            raise TypeError("there is nothing to compile, since every parameter is frozen")
        check_size(2 * len(parameters))
        self.signature, self.settings = task.signature(), _settings(optimizer)
        self.slots: list[int] = []  # where each parameter stands in a column
        self.spans: list[range] = []  # and each group, padded to whole vectors
        width = 0
        for size in task.arrangement.sizes:
            self.slots += range(width, width + size)
            self.spans.append(range(width, width := width + round_up(size, target.wide)))

        shared: list[Scalar] = [0.0] * width
        for slot, parameter in zip(self.slots, parameters):
            shared[slot] = parameter
        rows, gradient = _Rows(task), Gradient(shared)
        traced, self.reach = trace(
            lambda row, _: task.row_loss(row),
            rows[0],
            shared,
            task.reads,
            rows,
            gradient.record,
        )
        _refuse_to_read_progress(self.reach, optimizer)
        self.captured, program = traced.captured, traced.program
        zero, (_, loss, *recorded) = program.constant(0.0), traced.results
        totals, outers = gradient.arrange(recorded, zero)
        if len(self.spans) == 1:
            place = rows_first(outers, width)
            self.slots = [place[slot] for slot in self.slots]
            outers = [each._replace(starts=[place[i] for i in each.starts]) for each in outers]
            totals = [total for _, total in sorted(zip(place, totals))]
            first = program.ops.index("shared")
            program.positions.update(zip(range(first, first + width), place))
        totals += loss, zero if traced.check is None else traced.check
        lanes = 1 if batch == 1 else 4 if batch <= 4 else 8 if batch <= 8 else target.wide
        self.plan = plan = Plan(program, target, lanes, batch, totals, outers)

        worth = plan.cost * batch / (_CYCLES_A_SHARD + _CYCLES_A_PARAMETER * len(parameters))
        self.threads = threads = max(1, min(workers.MAX_THREADS, int(worth), batch // lanes))
        # With shards to spare, a thread on a busy core just takes fewer.
        shards = threads * max(1, min(4, int(worth / threads / 12))) if threads > 1 else 1
        end_of_shared = round_up(plan.n_shared + len(plan.constants), 8)
        remembered = [end_of_shared + i * width for i in range(len(optimizer.remembers()))]
        self.state_size = end_of_shared + len(remembered) * width
        totals_size = round_up(plan.totals_size, 16)
        self.layout = Layout(width, [0, *remembered], task.n_keys, shards, totals_size)
        source = write_training(plan, _trace_rule(optimizer), self.layout)
        code = machine.recently_compiled(source, target)
        self.train = code.function("train", 2)
        self.help = code.function("help", 2) if threads > 1 else None

    def groups(self, arrangement: Arrangement) -> list[Group]:
        return [Group(s.start, s.stop, missed) for s, missed in zip(self.spans, arrangement.missed)]

    def is_still_right(self, optimizer: optim.Optimizer) -> bool:
        return _settings(optimizer) == self.settings and self.reach.unchanged()


_latest: TrainingCode | None = None  # for a loop that calls `fit` an epoch at a time


def code_for(task: Task) -> TrainingCode:
    global _latest
    code = _latest
    if not (code and code.signature == task.signature() and code.is_still_right(task.optimizer)):
        with collector_paused():
            code = _latest = TrainingCode(task)
    return code


def is_blind_to_values(function: Any) -> bool:
    """Whether it is proved to reach no `Value`, and so no model and no optimiser."""
    try:
        return not Reach([function]).reaches_a_value()
    except NotCompilable:
        return False


def _refuse_to_read_progress(reach: Reach, optimizer: optim.Optimizer) -> None:
    """An optimiser's progress would be traced as a constant, and the loop itself changes it."""
    if reach.reaches(optimizer) and reach.may_name("steps", "state", "rate"):
        raise NotCompilable(
            "compiled code cannot follow a model or a loss that reads its optimiser's progress. "
            "Set what it needs from a callback."
        )


def _settings(optimizer: optim.Optimizer) -> str:
    settings = {name: x for name, x in vars(optimizer).items() if name not in _NOT_SETTINGS}
    return repr((type(optimizer), settings))


def _trace_rule(optimizer: optim.Optimizer) -> Traced:
    """The step and the learning rate stay variables, so that neither needs new machine code."""

    def update(columns: list[Value], shared: list[Value]) -> Any:
        step, rate = shared
        return optimizer.update(*columns[:2], rate, step, *columns[2:])

    return trace(update, [0.0] * (2 + len(optimizer.remembers())), [1.0, 1.0], [])[0]
