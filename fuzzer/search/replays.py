"""`replay` as a search: one job for each entry, the slowest first."""

from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing

from fuzzer.corpus.replay import Outcome, Problems, Replay, Replayer
from fuzzer.corpus.store import readable_variants
from fuzzer.execution.deadline import Deadline, OutOfTime
from fuzzer.execution.toolchains import Toolchain
from fuzzer.findings import Entry
from fuzzer.pools.local import LocalPool
from fuzzer.pools.slot import Slot
from fuzzer.search.loop import Batch, Job, Loop, Task
from fuzzer.verdicts import Kind

_TRIES = 3  # for an entry whose slot is lost


def replay_all(
    entries: Sequence[Entry],
    toolchain: Toolchain,
    jobs: int | None,
    on_result: Callable[[Entry, Replay], None],
) -> list[Replay]:
    """The results in the entries' order. `on_result` hears of each as it comes."""
    results: dict[int, Replay] = {}
    problems: Problems = {}  # so that the slots share their runs of the control kernel

    def job(at: int, entry: Entry) -> Job:
        for _ in range(_TRIES):
            arguments = toolchain, entry, dict(problems)
            answer, error, seconds = yield Task(entry.finding.backend, _replay, arguments)
            if not isinstance(error, BrokenExecutor):
                break
        if isinstance(error, OutOfTime):
            return
        if error:
            lost = isinstance(error, BrokenExecutor)
            why = f"its slot was lost {_TRIES} times" if lost else f"fuzzer error: {error!r}"
            results[at] = Replay(Outcome.SKIPPED, why, broken=True, seconds=seconds)
        else:
            results[at], learnt = answer
            problems.update(learnt)
        on_result(entry, results[at])

    deadline = Deadline()
    ordered = sorted(enumerate(entries), key=lambda pair: _turn(pair[1]))
    with closing(LocalPool(jobs, deadline)) as pool:
        Loop(pool, deadline).run(Batch(job(*pair) for pair in ordered))
    return [results[at] for at in range(len(entries))]


def _turn(entry: Entry) -> tuple[bool, int, bool, str, str]:
    """Hangs come first. The rest go by backend and mode, so that they find a worker warm."""
    finding = entry.finding
    is_quick = finding.verdict.kind is not Kind.HANG
    return is_quick, finding.dsl.order, not finding.mode.on_gpu, finding.mode, finding.arch or ""


def _replay(
    slot: Slot, toolchain: Toolchain, entry: Entry, problems: Problems
) -> tuple[Replay, Problems]:
    replayer = Replayer(slot.runner, toolchain, slot.deadline, problems)
    return replayer.replay(entry.finding, readable_variants(entry)), problems
