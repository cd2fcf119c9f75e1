"""What a smaller program must keep: a signature, or a disagreement between builds.

The user's reference stops applying once a statement goes, so a wrong result is held against the
builds that passed. Those could also come to differ through undefined behaviour, which the guards
are there to see.
"""

from dataclasses import dataclass, replace

import numpy as np

from fuzzer.kernels import values
from fuzzer.kernels.arguments import Arguments
from fuzzer.kernels.blame import Culprit
from fuzzer.kernels.builds import Bench, Build, Run, prepare
from fuzzer.kernels.evidence import Evidence, Rival, Subject, undefined
from fuzzer.kernels.tasks import Outcome
from fuzzer.pools.slot import Slot
from fuzzer.triage.evidence import is_silent
from fuzzer.verdicts import Kind, UsageError, Verdict


@dataclass(frozen=True)
class Goal:
    build: Build
    verdict: Verdict
    witnesses: tuple[Rival, ...]  # builds that pass; a setting first, if there is one
    launches: int
    excused: frozenset[str] = frozenset()  # the doubts that the original has too

    @staticmethod
    def of(evidence: Evidence) -> "Goal":
        """A second witness of another kind keeps the first from becoming the one that is wrong."""
        settings = [rival for rival in evidence.cures if rival.advice]
        others = [rival for rival in evidence.cures if not rival.advice]
        return Goal(
            evidence.build, evidence.verdict, (*settings[:1], *others[:1]), evidence.launches
        )


@dataclass(frozen=True)
class Kept:
    """A program that still fails."""

    run: Run
    doubts: frozenset[str]
    arguments: Arguments
    witnessed: Run | None = None


def obstacle(evidence: Evidence, outcome: Outcome) -> str | None:
    if outcome.blame and outcome.blame.culprit is Culprit.KERNEL:
        return "the fault is the kernel's own"
    if evidence.verdict.kind is Kind.HANG:
        return "each step of a hang would take minutes"
    if not evidence.repeats:
        return "it does not fail reliably"
    if not (evidence.is_compiling or evidence.cures):
        return "no build passes, so nothing would tell a right result from a wrong one"
    return None


def attempt(slot: Slot, subject: Subject, goal: Goal, text: str, is_strict: bool) -> Kept | None:
    """Runs a program. Only a strict attempt runs the guards, which cost several builds."""
    file = replace(subject.file, text=text)
    try:
        arguments = prepare(slot, file, goal.build.target, None, "reduce")
    except UsageError:
        return None
    assert arguments
    bench = Bench(slot, file, None, arguments)
    run = bench.run(goal.build, goal.launches)
    cures = [each.name for each in goal.witnesses]
    doubts = set(replace(subject, file=file).doubts(cures) if is_silent(goal.verdict) else ())
    if goal.verdict.kind is not Kind.WRONG_RESULT:
        if not run.verdict.matches(goal.verdict) or run.is_the_files_error:
            return None
        witnesses = goal.witnesses[:1] if is_strict else ()
        if any(bench.run(each.build).verdict.kind is not Kind.PASS for each in witnesses):
            return None
        return Kept(run, frozenset(doubts), arguments)
    if run.verdict.kind is not Kind.PASS:  # with no reference, that checks only the guard zones
        return None
    witnessed, share = (
        bench.run(goal.witnesses[0].build),
        values.rounding_share(arguments, [file.tree]),
    )
    if not (
        _is_defined(witnessed, arguments) and values.far_apart(run, witnessed, arguments, share)
    ):
        return None
    if is_strict:
        doubts |= _guards(bench, goal, witnessed, share)
    return Kept(run, frozenset(doubts), arguments, witnessed)


def _is_defined(run: Run, arguments: Arguments) -> bool:
    """Whether each written element is the same in every repeat and under both poisons."""
    if run.verdict.kind is not Kind.PASS or not run.is_steady:
        return False
    first, second = (turn[0] for turn in run.left)
    return all(
        np.all((first[array.name] == second[array.name]) | values.unwritten(run, array))
        for array in arguments.arrays
    )


def _guards(bench: Bench, goal: Goal, witnessed: Run, share: float) -> set[str]:
    """The names of the guards that the program fails."""
    dsl, arguments, (witness, *others) = bench.file.dsl, bench.arguments, goal.witnesses
    failed = set()
    for other in others:
        run = bench.run(other.build)
        if not run.left or values.far_apart(run, witnessed, arguments, share):
            failed.add(other.name)
    if dsl.checked:
        run = bench.run(goal.witnesses[-1].build.under(dsl.checked))
        if not run.left or undefined(run, witnessed):
            failed.add(dsl.checked)
    if dsl.isolated:
        builds = (build.under(dsl.isolated) for build in (goal.build, witness.build))
        ours, theirs = (bench.run(build, goal.launches) for build in builds)
        if not values.far_apart(ours, theirs, arguments, share):
            failed.add(dsl.isolated)
    return failed
