"""The whole training loop as IR: batches, threads, the optimiser and the epochs.

One thread runs `train`, and any others run `help`. A step cuts its batch into shards and offers
them; each thread claims one at a time, and adds its samples' gradients into that shard's totals.
When all are finished, the shards are added up and the optimiser's rule is applied: by `train`
alone or, for a large model, in parts that are offered in the same way.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ..plan.plan import Plan
from ..plan.steps import round_up
from ..trace.tracing import Traced
from .instructions import INSTRUCTIONS
from .ir import Code, Module, Register, Variable, vector
from .kernels import transpose
from .tiles import write_tile

# Python and the threads share a job: a block of 64-bit words, numbers or addresses.
_SIGNALS = [  # threads watch these, so each has a cache line to itself
    "stop",  # set by Python
    "offered",  # these three count shards, over all steps
    "claimed",
    "finished",
    "reached",  # the first step that has not been taken
]
_FIELDS = [
    "tables",  # the plan's
    "rows",  # the data, a row for each sample
    "n_rows",
    "batch",
    "order",  # row numbers, epoch after epoch
    "order_stride",  # from one epoch's to the next; 0 if they share one order
    "keys",  # more inputs, which follow a row's own: by epoch, then by place in the order
    "losses",  # a sum for each epoch
    "first",  # the steps to take, counted from the start of `order`
    "last",
    "steps_before",  # those that the optimiser had taken by then
    "learning",  # 0 to measure the loss and change nothing
    "rates",  # the learning rate of each step
    "rate_stride",  # 0 if they share one
    "groups",  # a `Group` for each run of parameters
    "n_groups",
    "current",  # the two state arrays
    "spare",
    "totals",
    "rest",  # a function that gives the core to another thread
    "spoilt",  # not 0 once an update has given a number that is not finite
    "step",  # `train` sets these four for the step under way
    "batch_order",
    "batch_keys",
    "batch_size",
]
WORD = {name: 8 * i for i, name in enumerate(_SIGNALS)}
WORD |= {name: 8 * len(_SIGNALS) + i for i, name in enumerate(_FIELDS)}
_SPINS_BEFORE_RESTING = 1 << 18
_PARAMETERS_WORTH_SHARING = 10_000


class Layout(NamedTuple):
    """Where things stand in the arrays.

    A state array starts with the plan's shared array, which starts with the parameters. Then comes
    a column for each thing that the optimiser remembers. A shard's totals are the parameters'
    gradients, then the loss, then a check that is NaN if the engine must take the step.
    """

    n_parameters: int  # padded to whole vectors
    columns: list[int]  # where each column starts in a state array; the parameters' is the first
    n_keys: int
    shards: int
    totals_size: int

    @property
    def update_parts(self) -> int:
        """How many parts of the update are offered to the threads."""
        is_worth_it = self.shards > 1 and self.n_parameters > _PARAMETERS_WORTH_SHARING
        return self.shards if is_worth_it else 0


class Group(NamedTuple):
    """Parameters that lie together, and have been frozen for equally many steps."""

    start: Any
    stop: Any
    missed: Any


class _Job:
    def __init__(self, code: Code) -> None:
        self.code = code
        self.block, self.work = code.arguments[:2]  # each thread has its own work array

    def __getitem__(self, name: str) -> Register:
        return self.block.load(WORD[name], "i64")

    def __setitem__(self, name: str, value: Register) -> None:
        self.block.store(WORD[name], value)

    def pointer(self, name: str) -> Register:
        return self.block.load(WORD[name], "ptr")

    def see(self, name: str) -> Register:
        return self.block.at(WORD[name]).watch()

    def tell(self, name: str, value: Register) -> None:
        self.code.emit(
            "void", f"store atomic {value}, {self.block.at(WORD[name])} release, align 8"
        )

    def rest_now_and_then(self, spins: Variable) -> None:
        """Waiting is a busy loop, so give way to a thread that has lost its core."""
        spins.set(spins.get() + 1)
        with self.code.when((spins.get() % _SPINS_BEFORE_RESTING).equals(0)):
            self.code.call("void", self.pointer("rest").name)


def write_training(plan: Plan, rule: Traced, layout: Layout) -> str:
    module = Module()
    write_tile(module, plan)
    with module.function("shard", "ptr", "ptr", "i64") as code:
        _shard(_Job(code), plan, layout)
    is_much_of_a_step = plan.lanes == 1 or layout.n_parameters > _PARAMETERS_WORTH_SHARING
    with module.function("update", "ptr", "ptr", "i64", hot=is_much_of_a_step) as code:
        _update_part(_Job(code), plan.target.wide, rule, layout)
    if layout.shards > 1:
        with module.function("claim", "ptr", "ptr") as code:
            _claim(_Job(code), layout)
        with module.function("help", "ptr", "ptr") as code:
            job, spins = _Job(code), Variable(code.constant(0))
            top = code.label()
            with code.when(job.see("stop").equals(0), repeat_from=top):
                with code.when(code.call("i64", "@claim", job.block, job.work) > 0):
                    spins.set(code.constant(0))
                job.rest_now_and_then(spins)
    with module.function("train", "ptr", "ptr") as code:
        _train(_Job(code), layout)
    return str(module)


def _shard(job: _Job, plan: Plan, layout: Layout) -> None:
    """Add up one part of the batch, a tile at a time."""
    code, work, shard = job.code, job.work, job.code.arguments[2]
    size, lanes = job["batch_size"], plan.lanes
    part = (size + (layout.shards * lanes - 1)) // (layout.shards * lanes) * lanes
    start, stop = shard * part, (shard * part + part).at_most(size)
    totals = job.pointer("totals").at(shard * layout.totals_size)
    with code.when(start < stop), code.loop(start, stop, plan.tile) as first:
        with code.when(job.see("stop") > 0):
            code.finish()
        samples = (stop - first).at_most(plan.tile)
        order = job.pointer("batch_order").at(first, "i32")
        keys = job.pointer("batch_keys").at(first * layout.n_keys)
        width = plan.n_inputs - layout.n_keys
        _fetch(work, plan, samples, job.pointer("rows"), width, order.entry)
        if layout.n_keys:
            _fetch(work.at(width * lanes), plan, samples, keys, layout.n_keys, lambda s: s)
        code.call(
            "i64", "@tile", work, job.pointer("current"), totals, job.pointer("tables"), samples
        )


def _fetch(
    slots: Register,
    plan: Plan,
    samples: Register,
    table: Register,
    width: int,
    row_of: Callable[[Register], Register],
) -> None:
    """Copy each sample's row of `table` into its lane. Spare lanes repeat the last sample."""
    code, lanes = slots.code, plan.lanes
    if lanes == 1:
        with code.loop(0, samples) as s, code.loop(0, width, 4) as i:
            slots.store(s * plan.stride + i, table.load(row_of(s) * width + i, vector(4)))
        return
    source = table, lambda s: row_of(s.at_most(samples - 1)) * width, lambda i: i
    target = slots, lambda s: s // lanes * plan.stride + s % lanes, lambda i: i * lanes
    transpose(samples, width, source, target)


def _claim(job: _Job, layout: Layout) -> None:
    """Do a task if one is on offer. Which thread does which has no effect on the sums."""
    code, ticket = job.code, job.see("claimed")
    with code.when(ticket < job.see("offered")):
        swap = f"cmpxchg {job.block.at(WORD['claimed'])}, {ticket}, {ticket + 1} acq_rel acquire"
        won = code.emit("i1", f"extractvalue {code.emit('{i64, i1}', swap)}, 1")
        with code.when(won):
            task = ticket % (layout.shards + layout.update_parts)
            with code.when(task < layout.shards):
                code.call("i64", "@shard", job.block, job.work, task)
            with code.when(task >= layout.shards):
                code.call("i64", "@update", job.block, job.work, task - layout.shards)
            job.block.at(WORD["finished"]).take_a_number()
            code.finish(1)


def _train(job: _Job, layout: Layout) -> None:
    """Take steps `first` to `last`. Stop before one that is not finite, or when told to."""
    code, n, batch = job.code, job["n_rows"], job["batch"]
    per_epoch = (n + batch - 1) // batch
    epoch, start = Variable(job["first"] // per_epoch), Variable(job["first"] % per_epoch * batch)
    with code.loop(job["first"], job["last"]) as step:
        size = (n - start.get()).at_most(batch)
        job["batch_size"], job["step"] = size, step
        job["batch_order"] = job.pointer("order").at(
            epoch.get() * job["order_stride"] + start.get(), "i32"
        )
        job["batch_keys"] = job.pointer("keys").at((epoch.get() * n + start.get()) * layout.n_keys)
        if layout.shards == 1:
            code.call("i64", "@shard", job.block, job.work, 0)
        else:
            _share_out(job, layout.shards)
        loss, check = (_collect(job, layout, layout.n_parameters + i, "double") for i in (0, 1))
        if layout.update_parts:
            _share_out(job, layout.update_parts)
        else:
            code.call("i64", "@update", job.block, job.work, 0)
        spoilt = (loss * 0.0 + check).differs(0.0)  # x · 0 is 0 only for a finite x
        with code.when(spoilt | (job["spoilt"] > 0) | (job.see("stop") > 0)):
            code.finish()
        job["current"], job["spare"] = job["spare"], job["current"]
        losses = job.pointer("losses")
        losses.store(epoch.get(), losses.load(epoch.get()) + loss)
        job.tell("reached", step + 1)
        ends_epoch = start.get() + batch >= n
        epoch.set(ends_epoch.select(epoch.get() + 1, epoch.get()))
        start.set(ends_epoch.select(0, start.get() + batch))


def _share_out(job: _Job, tasks: int) -> None:
    """Offer some tasks, and join in until all are finished."""
    code = job.code
    offered, spins = job["offered"] + tasks, Variable(code.constant(0))
    job.tell("offered", offered)
    top = code.label()
    with code.when(job.see("finished") < offered, repeat_from=top):
        code.call("i64", "@claim", job.block, job.work)
        job.rest_now_and_then(spins)


def _update_part(job: _Job, lanes: int, rule: Traced, layout: Layout) -> None:
    """Update the parameters of each group that lie in one part."""
    code = job.code
    size = round_up(-(-layout.n_parameters // max(layout.update_parts, 1)), lanes)
    first = code.arguments[2] * size
    with code.when(job["learning"] > 0), code.loop(0, job["n_groups"]) as g:
        entry = job.pointer("groups").at(g * len(Group._fields))
        whole = Group(*(entry.load(i, "i64") for i in range(len(Group._fields))))
        group = Group(whole.start.at_least(first), whole.stop.at_most(first + size), whole.missed)
        with code.when(group.start < group.stop):
            failed = _update(job, lanes, rule, layout, group, job["step"])
            with code.when(failed):
                job["spoilt"] = code.constant(1)


def _collect(job: _Job, layout: Layout, index: Any, type: str) -> Register:
    """Add up the shards' totals at `index`, always in one order, and clear them."""
    first, parts = job.pointer("totals").at(index), []
    for shard in range(layout.shards):
        parts.append(first.load(shard * layout.totals_size, type))
        first.store(shard * layout.totals_size, job.code.constant(0.0, type))
    return sum(parts[1:], parts[0])


def _update(
    job: _Job, lanes: int, rule: Traced, layout: Layout, group: Group, step: Register
) -> Register:
    """Apply the optimiser's traced rule, from `current` into `spare`. True if not all is finite."""
    code, type, program = job.code, vector(lanes), rule.program
    current, spare = job.pointer("current"), job.pointer("spare")
    scale = (1.0 / job["batch_size"].cast("sitofp", "double")).broadcast(lanes)
    inputs = [i for i, op in enumerate(program.ops) if op == "input"]
    shared = [i for i, op in enumerate(program.ops) if op == "shared"]
    own_step = job["steps_before"] + step + 1 - group.missed
    rate = job.pointer("rates").load(step * job["rate_stride"])
    values = dict(zip(shared, [own_step.cast("sitofp", "double"), rate]))
    values |= {i: code.constant(x, "double") for i, x in program.constants.items()}

    def compute_what_is_ready() -> None:
        for i in program.live(rule.results):
            if i not in values and all(arg in values for arg in program.args[i]):
                values[i] = INSTRUCTIONS[program.ops[i]](*[values[a] for a in program.args[i]])

    compute_what_is_ready()  # what is the same for every parameter, once
    values = {i: value.broadcast(lanes) for i, value in values.items()}
    spoilt = Variable(code.constant(0, vector(lanes, "i64")))
    with code.loop(group.start, group.stop, lanes) as i:
        state = [current.at(column).load(i, type) for column in layout.columns]
        gradient = _collect(job, layout, i, type) * scale
        values |= zip(inputs, [state[0], gradient, *state[1:]])
        compute_what_is_ready()
        for column, result in zip(layout.columns, rule.results):
            spare.at(column).store(i, values[result])
            spoilt.set(spoilt.get() | (values[result] * 0.0).reinterpret())
    return spoilt.get().reinterpret().differs(0.0).any()
