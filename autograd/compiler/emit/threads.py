"""A job, and the loop that shares its tasks among threads, as IR.

One thread runs the job's main function, and offers tasks as it goes. Any others run `@take_tasks`
until the job is done. Which thread takes a task has no effect on the result.
"""

from __future__ import annotations

from .ir import Argument, Code, LlvmModule, Register

# Python and the threads share a job: a block of 64-bit words, each a number or an address.
_SIGNALS = "done", "offered", "claimed", "finished"  # each has a cache line to itself
_FIELDS = [
    "task",  # the function on offer
    "first_ticket",  # how many tasks had been offered before its own
    "rest",  # a function that gives the core to another thread
    "shared",  # the end of the shared array
    "tables",  # the plan's
    "totals",  # a block for each part, so that the order of the sums is always the same
    "n_rows",
    "part_size",
    "order",  # the row numbers, where rows are shuffled
    "failed",  # how many rows have failed their check, or updates given a number that is not finite
    "failures",  # where to list those rows
    # Only training has the rest.
    "n_samples",
    "batch",
    "orders",  # row numbers, epoch after epoch
    "order_stride",  # from one epoch's to the next; 0 if they share one order
    "keys",  # more inputs, which follow a row's own: by epoch, then by place in the order
    "losses",  # a sum for each epoch
    "first",  # the steps to take, counted from the start of `orders`
    "last",
    "step",  # the one under way
    "steps_before",  # those that the optimiser had taken before step 0
    "rates",  # the learning rate of each step
    "rate_stride",  # 0 if they share one
    "groups",  # for each run of parameters: its start, its stop, and the steps that it has missed
    "n_groups",
    "data",  # the first table's address; the others follow
]
WORD = {name: 8 * i for i, name in enumerate(_SIGNALS)}
WORD |= {name: i for i, name in enumerate(_FIELDS, start=8 * len(_SIGNALS))}
_SPINS_BEFORE_RESTING = 1 << 18


class Job:
    """The words of a job, inside a function whose arguments start with it and a work array."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.words, self.work = code.arguments[:2]  # each thread has its own work array

    def __getitem__(self, name: str) -> Register:
        return self.words.load(WORD[name], "i64")

    def __setitem__(self, name: str, value: Register) -> None:
        self.words.store(WORD[name], value)

    def pointer(self, name: str) -> Register:
        """A word that holds an address."""
        return self.words.load(WORD[name], "ptr")

    def place(self, name: str) -> Register:
        """The address of a word."""
        return self.words.at(WORD[name])

    def for_each(self, task: str, count: Argument, in_parallel: bool) -> None:
        """Call `task(job, work, k)` for each k below `count`."""
        code = self.code
        if not in_parallel:
            with code.loop(0, count) as k:
                code.call("i64", task, self.words, self.work, k)
            return
        self["task"], self["first_ticket"] = Register(code, "ptr", task), self["offered"]
        self.place("offered").atomic_add(count)
        code.call("i64", "@take_tasks", self.words, self.work, WORD["finished"], self["offered"])


def write_take_tasks(module: LlvmModule) -> None:
    """Define `@take_tasks(job, work, word, limit)`, which runs until that word is at the limit."""
    with module.function("take_tasks", "ptr", "ptr", "i64", "i64") as code:
        job, (word, limit), spins = Job(code), code.arguments[2:], [code.constant(0)]
        with code.loop(0, 2**63 - 1, carried=spins):
            with code.when(job.words.at(word).atomic_load() >= limit):
                code.finish()
            ticket = job.place("claimed").atomic_load()
            with code.when(ticket < job.place("offered").atomic_load(), carried=spins):
                swap = f"cmpxchg {job.place('claimed')}, {ticket}, {ticket + 1} acq_rel acquire"
                with code.when(code.emit("i1", f"extractvalue {code.emit('{i64, i1}', swap)}, 1")):
                    k = ticket - job["first_ticket"]
                    code.call("i64", job.pointer("task").name, job.words, job.work, k)
                    job.place("finished").atomic_add(1)
                spins[0] = code.constant(0)
            spins[0] += 1
            # Waiting is a busy loop, so give way now and then to a thread that has lost its core.
            with code.when((spins[0] % _SPINS_BEFORE_RESTING).equals(0)):
                code.call("void", job.pointer("rest").name)
