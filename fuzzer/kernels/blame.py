"""Whose fault a failure is. One false `compiler` costs more than any number of `unknown`."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from fuzzer.findings import Entry, Result
from fuzzer.kernels.evidence import Evidence, Subject
from fuzzer.kernels.ledger import fitting
from fuzzer.verdicts import Kind


class Culprit(StrEnum):
    COMPILER = "compiler"
    KERNEL = "kernel"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Blame:
    culprit: Culprit
    reasons: tuple[str, ...]
    avoided_by: tuple[str, ...] = ()
    known: Entry | None = None  # a bug of the ledger that the evidence fits


def blame(subject: Subject, evidence: Evidence, ledger: Sequence[Entry]) -> Blame:
    if evidence.faults:
        return Blame(Culprit.KERNEL, (*evidence.faults, *evidence.notes))
    tried = [
        f"{words} {', '.join(names)}"
        for result, words in (
            (Result.PASSES, "passes with"),
            (Result.FAILS, "fails alike with"),
            (Result.FAILS_OTHERWISE, "fails in another way with"),
        )
        if (names := [rival.name for rival, got in evidence.results.items() if got is result])
    ]
    known = fitting(subject, evidence, ledger)
    culprit, why = _decide(evidence, known is not None)
    if culprit is Culprit.KERNEL:
        return Blame(culprit, (*why, *tried, *evidence.notes))
    advice = tuple(rival.advice for rival in evidence.cures if rival.advice)
    return Blame(culprit, (*why, *tried, *evidence.notes), advice, known)


def _decide(evidence: Evidence, is_known: bool) -> tuple[Culprit, list[str]]:
    if evidence.suspicion and evidence.cures:
        return Culprit.UNKNOWN, [f"{evidence.suspicion}, but not in every build"]
    if evidence.suspicion:
        return Culprit.KERNEL, [evidence.suspicion]
    if evidence.doubts:
        return Culprit.UNKNOWN, evidence.doubts
    if evidence.is_compiling:
        if evidence.verdict.kind is Kind.CRASH:
            return Culprit.COMPILER, ["the compiler crashes before anything runs"]
        if evidence.cures or is_known:
            return Culprit.COMPILER, ["the compiler fails in its own code before anything runs"]
        return Culprit.UNKNOWN, ["no build accepts it, so this may be a poorly worded refusal"]
    if not evidence.cures:
        return Culprit.UNKNOWN, ["no build passes, so suspect the kernel or the reference first"]
    if evidence.verdict.kind is Kind.RACE:
        return Culprit.COMPILER, ["it races in shared memory, where the compiler places barriers"]
    return Culprit.COMPILER, ["builds that must agree differ, and no undefined behaviour was found"]
