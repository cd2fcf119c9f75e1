"""What a check of a kernel file does in a slot."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fuzzer.backends.platform import Mode
from fuzzer.execution.deadline import OutOfTime
from fuzzer.execution.sanitizer import Tool
from fuzzer.execution.target import Target
from fuzzer.kernels.blame import Blame
from fuzzer.kernels.builds import Bench, Build, Run, error_in, prepare
from fuzzer.kernels.evidence import Evidence, Subject, gather, undefined
from fuzzer.kernels.file import KernelFile
from fuzzer.kernels.space import Point, Space
from fuzzer.pools.slot import Slot
from fuzzer.verdicts import Kind, UsageError, Verdict
from strategies import driver


@dataclass(frozen=True)
class Outcome:
    """What one configuration did."""

    verdict: Verdict  # the most telling of its targets'
    build: Build  # which gave that
    archs: tuple[str, ...] = ()  # all for which it has that kind of verdict
    message: str = ""  # of an exception, after the user's own line
    seconds: float = 0.0
    life: str | None = None  # of the worker, if it outlived the run
    gaps: tuple[str, ...] = ()  # the audits that could not be run on it, and why
    blame: Blame | None = None


def _rank(run: Run) -> tuple[bool, bool, bool]:
    kind = run.verdict.kind
    return kind.is_failure, kind is Kind.ENVIRONMENT, kind is not Kind.PASS


def run_point(
    slot: Slot, file: KernelFile, space: Space, targets: Sequence[Target], point: Point
) -> Outcome | None:
    """None if the file says that the configuration is not valid."""
    started, runs = time.monotonic(), {}
    try:
        if not (arguments := prepare(slot, file, targets[0], point)):
            return None
        for build in map(Build, targets):
            runs[build] = run = Bench(slot, file, point, arguments).run(build)
            if run.is_the_files_error:
                raise error_in(file, run, "it was launched")
    except UsageError as error:
        raise UsageError(f"{error} (at {space.words(point)})") from None
    build, run = max(runs.items(), key=lambda pair: _rank(pair[1]))
    alike = (each.target.arch for each, x in runs.items() if x.verdict.kind is run.verdict.kind)
    message = f"{run.fault.place}: {run.fault.message}" if run.fault else ""
    seconds, life = time.monotonic() - started, slot.runner.worker(build.target).life
    return Outcome(run.verdict, build, (*filter(None, alike),), message, seconds, life)


def audit(
    slot: Slot, file: KernelFile, point: Point, passed: Outcome, tool: Tool | None
) -> Outcome:
    """Looks for what a right result can hide, with a sanitizer or else the checked build."""
    target = passed.build.target
    arguments = prepare(slot, file, target, point)
    assert arguments
    build = Build(replace(target, tool=tool), () if tool else (str(file.dsl.checked),))
    run = Bench(slot, file, point, arguments).run(build, 1)
    right = Run(passed.verdict, left=[[{x.name: x.after(1) for x in arguments.arrays}]] * 2)
    if run.verdict.kind in (Kind.RACE, Kind.CRASH) if tool else undefined(run, right):
        life = slot.runner.worker(build.target).life
        return replace(passed, verdict=run.verdict, build=build, life=life)
    if run.verdict.kind is Kind.PASS or run.left:
        return passed
    gap = f"{tool or 'built-in checks'}: {run.verdict.kind}, {run.verdict.signature}"
    return replace(passed, gaps=(*passed.gaps, gap))


def audit_threads(
    slot: Slot, file: KernelFile, point: Point, passed: Outcome, hook: str
) -> Outcome:
    """Looks on the CPU for a race that a GPU hides, since its warps stay nearly in step.

    A wrong result there counts only if the hook, which leaves one thread, cures it.
    """
    arguments = prepare(slot, file, passed.build.target, point)
    assert arguments
    bench = Bench(slot, file, point, arguments)
    build = Build(replace(passed.build.target, mode=Mode.CPU, arch=None))
    run = bench.run(build)
    if not run.left:
        gap = f"the CPU's threads: {run.verdict.kind}, {run.verdict.signature}"
        return replace(passed, gaps=(*passed.gaps, gap))
    if run.verdict.kind is Kind.PASS or bench.run(build.under(hook)).verdict.kind is not Kind.PASS:
        return passed
    verdict = replace(run.verdict, detail=f"with the CPU's order of threads, {run.verdict.detail}")
    life = slot.runner.worker(build.target).life
    return replace(passed, verdict=verdict, build=build, archs=(), life=life)


def examine(slot: Slot, subject: Subject, point: Point, failed: Outcome) -> Evidence:
    """Gathers evidence in another process than the failure's, which a kernel may have damaged."""
    worker = slot.runner.worker(failed.build.target)
    if worker.life == failed.life:
        worker.restart()
    return gather(slot, subject, point, failed.build, failed.verdict)


def shrink(
    slot: Slot,
    file: KernelFile,
    space: Space,
    targets: Sequence[Target],
    known: dict[Point, Outcome | None],
    entropy: bytes,
    verdict: Verdict,
    seconds: float,
) -> dict[Point, Outcome | None]:
    """Has Hypothesis shrink the failure that `entropy` draws. Gives every outcome on the way."""
    deadline = slot.deadline.within(seconds)

    def fails(point: Point) -> bool:
        if point not in known:
            try:
                deadline.check()
                known[point] = run_point(slot, file, space, targets, point)
            except (OutOfTime, UsageError):
                raise driver.StopShrinking from None
        outcome = known[point]
        return outcome is not None and outcome.verdict.matches(verdict)

    driver.shrink(space.strategy(), entropy, fails)
    return known
