"""The default command: a campaign."""

import secrets
from argparse import Namespace
from collections.abc import Callable
from contextlib import closing
from functools import partial
from importlib.util import find_spec

from msgspec import Raw
from msgspec.structs import asdict

from fuzzer.cli.budget import DEFAULT_BUDGET_S, start_clock
from fuzzer.cli.corpus import open_corpus
from fuzzer.cli.display import Display
from fuzzer.cli.request import read_request
from fuzzer.cli.terminal import warn, write_json
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.pools.local import LocalPool
from fuzzer.pools.pool import Machines
from fuzzer.search.campaign import Campaign
from fuzzer.search.draws import RandomDraws
from fuzzer.search.journal import Checkpoint, Choices, Journal
from fuzzer.search.plan import Plan
from fuzzer.search.tally import Tally
from fuzzer.verdicts import UsageError

_CHECKPOINT_EVERY_S = 5.0


def run(arguments: Namespace) -> int:
    corpus = open_corpus(arguments)
    journal = Journal(corpus, warn)
    start = _resumed(arguments, journal) if arguments.resume else _fresh(arguments)
    choices = start.choices
    toolchain = toolchains.resolve(choices.toolchain)
    request = read_request(Namespace(**asdict(choices)), toolchain, choices.backend or ())
    if not arguments.scheduler:
        request.check()
    draws = partial(RandomDraws.opened, request.scope, choices.seed, choices.shard or (1, 1))
    saved = {name: bytes(state) for name, state in start.sources.items()}
    plan = Plan(request, draws, choices.cases, saved)
    corpus.prepare()
    deadline, tally = start_clock(start.left_s), Tally(choices.seed)
    due_s = 0.0  # the first checkpoint comes before any finding does

    def record() -> None:
        nonlocal due_s
        if tally.backends:
            due_s = tally.elapsed + _CHECKPOINT_EVERY_S
            left_s = start.left_s and max(0.0, start.left_s - tally.elapsed)
            sources = {name: Raw(state) for name, state in campaign.checkpoints().items()}
            journal.record(Checkpoint(choices, left_s, sources), tally.as_json())

    def tick() -> None:
        display.tick()
        if tally.elapsed >= due_s:
            record()

    try:
        with Display(tally, deadline, bool(arguments.coverage)) as display:
            campaign = Campaign(plan, corpus, tally, deadline, display.notify)
            with closing(_machines(arguments, choices, deadline, display.notify)) as machines:
                campaign.run(machines, tick)
    finally:
        record()
        write_json(arguments.json, tally.as_json())
    if tally.unsaved:
        raise UsageError(f"{tally.unsaved} findings could not be saved; their records are above")
    return 1 if tally.new else 0


def _fresh(arguments: Namespace) -> Checkpoint:
    if arguments.shard and arguments.seed is None:
        raise UsageError("--shard needs --seed, so that all shards divide the same cases")
    given = {name: getattr(arguments, name) for name in Choices.__struct_fields__}
    if arguments.seed is None:
        given["seed"] = secrets.randbelow(10**9)
    budget = arguments.budget or (None if arguments.cases else DEFAULT_BUDGET_S)
    return Checkpoint(Choices(**given), budget, {})


def _resumed(arguments: Namespace, journal: Journal) -> Checkpoint:
    for name in Choices.__struct_fields__:
        if getattr(arguments, name) is not None:
            raise UsageError(f"--resume keeps the campaign's own --{name}")
    last = journal.checkpoint()
    if not arguments.budget and last.left_s == 0:
        raise UsageError("that campaign has used its budget; give it more with --budget")
    return Checkpoint(last.choices, arguments.budget or last.left_s, last.sources)


def _machines(
    arguments: Namespace, choices: Choices, deadline: Deadline, notify: Callable[[str], None]
) -> Machines:
    if not arguments.scheduler:
        return LocalPool(arguments.jobs, deadline)
    if arguments.jobs:
        raise UsageError("--jobs does not go with --scheduler: each thread of a worker is a slot")
    if not find_spec("distributed"):
        raise UsageError("--scheduler needs Dask: install this package with its `cluster` extra")
    from fuzzer.pools.cluster import Cluster

    return Cluster(arguments.scheduler, choices.toolchain, deadline, notify)
