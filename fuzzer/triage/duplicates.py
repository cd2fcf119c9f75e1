"""Whether two shrunk failures are one bug. In doubt they are two, since that hides nothing."""

from difflib import SequenceMatcher

from fuzzer.backends.platform import Mode
from fuzzer.findings import Finding
from fuzzer.triage.evidence import (
    Evidence,
    Traits,
    evidence_of,
    fail_alike,
    has_message,
    is_silent,
    is_specific,
)
from fuzzer.verdicts import Kind, Verdict

# So many bugs need these that having one in common says little.
_COMMONPLACE = frozenset({"mma", "view", "cast", "comparison", "rebinding", "iota"})
_NEARLY_THE_SAME = 0.95  # two messages that differ in a word, such as `maximumf` and `minimumf`
_MOST_INCIDENTAL = 3  # ops that two shrunk cases of one bug may keep only to make or read a value


def are_duplicates(known: Finding, new: Finding, seen: Verdict | None = None) -> bool:
    """Judges by the two records. `seen` is what the known case does where the new one failed."""
    if known.backend != new.backend:
        return False
    if known.fingerprint and (known.fingerprint, known.toolchain) == (
        new.fingerprint,
        new.toolchain,
    ):
        return True
    alike = fail_alike(seen or known.verdict, new.verdict)
    if alike and (known.program == new.program or is_specific(new.dsl, new.verdict)):
        return True
    if not (known.shrunk and new.shrunk) or known.family.name != new.family.name:
        return False
    if known.passes_on(new.arch) and known.mode.on_gpu:
        return False
    ours, theirs = evidence_of(known), evidence_of(new)
    if new.verdict.kind is Kind.CRASH and (known.fingerprint or new.fingerprint or not alike):
        # Corrupt memory faults in any frame, so only the same ops and cures could join them.
        is_nested = ours.trigger <= theirs.trigger or theirs.trigger <= ours.trigger
        same_ops = bool(ours.core) and ours.core == theirs.core
        is_alike = is_nested and same_ops and _cures_agree(ours, theirs)
        return known.verdict.kind is Kind.CRASH and is_alike
    if not alike:
        # The host's compiler and the GPU's have their own words for one fault.
        untried = not seen and (known.mode is Mode.CPU) != (new.mode is Mode.CPU)
        both_errors = known.verdict.kind is new.verdict.kind is Kind.INTERNAL_ERROR
        likeness = SequenceMatcher(None, known.verdict.signature, new.verdict.signature).ratio()
        same_trigger = ours.trigger == theirs.trigger and bool(ours.core)
        is_reworded = same_trigger and (untried or likeness >= _NEARLY_THE_SAME)
        return both_errors and (is_reworded or _differ_in_one_op(ours, theirs))
    if is_stall(known) != is_stall(new):
        return False
    if has_message(new.dsl, new.verdict):
        return _overlap(ours, theirs)
    return _cures_agree(ours, theirs) and _triggers_agree(ours, theirs, is_silent(new.verdict))


def is_stall(finding: Finding) -> bool:
    """Whether it is a launch that never ends. A slow compile is saved as a `compile` finding."""
    return finding.verdict.kind is Kind.HANG and finding.mode.on_gpu


def _telling(core: Traits) -> Traits:
    return core - _COMMONPLACE


def _overlap(ours: Evidence, theirs: Evidence) -> bool:
    """Whether two cases with one message have enough in common to have it for one reason."""
    common = ours.trigger & theirs.trigger
    if not ours.dtypes <= theirs.traits:
        return False  # a shrink keeps an op to feed another, but a dtype only if it is needed
    if ours.trigger <= theirs.traits or theirs.trigger <= ours.traits:
        return bool(common) or ours.trigger == theirs.trigger
    rest = _telling(ours.core ^ theirs.core)
    return (bool(_telling(ours.core & common)) or len(common) > 1) and len(rest) <= _MOST_INCIDENTAL


def _differ_in_one_op(ours: Evidence, theirs: Evidence) -> bool:
    """Whether one rare combination trips a different op in each, which words the error its way."""
    common, rest = ours.trigger & theirs.trigger, ours.trigger ^ theirs.trigger
    each_has_its_op = ours.core - common and theirs.core - common
    return (
        bool(each_has_its_op) and len(_telling(ours.core & common)) > 1 and len(common) >= len(rest)
    )


def _cures(evidence: Evidence, other: Evidence) -> set[str]:
    """The settings that cure the first, of those that both have tried."""
    return {name for name, cures in evidence.cured_by.items() if cures and name in other.cured_by}


def _cures_agree(ours: Evidence, theirs: Evidence) -> bool:
    """Whether the same settings cure both. Where none cures the first, one may be chance."""
    first, second = _cures(ours, theirs), _cures(theirs, ours)
    return first == second or (not first and len(second) == 1 and not theirs.is_race)


def _triggers_agree(ours: Evidence, theirs: Evidence, silent: bool) -> bool:
    """Whether the new case has the known one's trigger, or its main op and telling cures.

    A case that fails without that trigger is another bug, even if it is in the same op. A wrong
    value says less than even a vague message, so there all the ops must be the same.
    """
    cures = _cures(ours, theirs)
    if ours.trigger <= theirs.traits:
        has_no_more = ours.core and theirs.core <= ours.traits
        return bool(_telling(ours.core) or cures or has_no_more) or ours.trigger == theirs.trigger
    same_ops = ours.core == theirs.core
    has_its_op = same_ops or bool(_telling(ours.core & theirs.core))
    if ours.is_race and theirs.is_race:
        return has_its_op
    return (same_ops if silent else has_its_op) and len(cures) > 1
