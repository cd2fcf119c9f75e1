"""Whether two shrunk failures are one bug, and the rules by which an entry knows its repeats."""

import re

from msgspec.structs import replace

from fuzzer.findings import ARCHITECTURE, Finding, Result, Row, Rule
from fuzzer.triage.traits import Profile, Traits, core, profile_of, traits_of
from fuzzer.verdicts import Kind, Verdict
from strategies.dtypes import DTYPES

_QUOTED_NAME = re.compile(r"""['"](?:\w+::)?(\w+[_.]\w+)['"]""")


def rules_of(finding: Finding) -> tuple[Rule, ...]:
    """Those that it records, or else those that its own case gives."""
    if finding.rules:
        return finding.rules
    verdict, traits = finding.verdict, tuple(sorted(traits_of(finding)))
    rule = Rule(verdict.kind, verdict.signature, finding.family.name, traits)
    # A hang takes too long to shrink for its traits to be worth learning twice.
    if verdict.kind is Kind.HANG or _names_its_cause(finding):
        return rule, replace(rule, traits=None)
    return (rule,)


def _names_its_cause(finding: Finding) -> bool:
    """Whether the message quotes a function that the kernel calls."""
    source = finding.family.emit(finding.program).body
    return any(f"{name}(" in source for name in _QUOTED_NAME.findall(finding.verdict.signature))


def may_explain(finding: Finding, rule: Rule, verdict: Verdict, arch: str | None) -> bool:
    """Whether the failure is of the rule's kind, in a place where the bug is not known to pass."""
    if not verdict.kind.is_failure or (rule.traits is not None and finding.passes_on(arch)):
        return False
    if Verdict(rule.kind, rule.signature).matches(verdict):
        return True
    # The sanitizer sees the cause of a wrong result. Untried, that cause may be a race.
    untried = rule.kind is Kind.WRONG_RESULT and not finding.sanitizer
    return any(map(verdict.matches, finding.sanitizer.values())) or (
        untried and verdict.kind is Kind.RACE
    )


def hangs_otherwise(known: Finding, new: Profile) -> bool:
    """All time-outs have one signature, but these cannot have the known one's cause."""
    ours = profile_of(known)
    lacks_large_tile = bool(ours.heavy) and not (new.heavy or new.stalled)
    return known.verdict.kind is Kind.HANG and (ours.stalled != new.stalled or lacks_large_tile)


def are_duplicates(known: Finding, new: Finding) -> bool:
    """Two entries for one bug cost less than one entry for two, so a doubt keeps them apart."""
    if not known.shrunk or known.family.name != new.family.name or _tables_differ(known, new):
        return False
    if hangs_otherwise(known, profile_of(new)):
        return False
    ours, theirs = traits_of(known), traits_of(new)
    if not _fail_alike(known, new):
        # Corrupt memory faults in any frame, and a message may name the op.
        return known.verdict.kind is new.verdict.kind and ours == theirs and bool(core(ours))
    is_named = not known.dsl.is_anonymous(new.verdict)
    if not (shared := core(ours & theirs)):
        return ours == theirs or (is_named and (ours ^ theirs).issubset(DTYPES))
    cures = _cures(known, new) & _cures(new, known)
    # Many bugs need a product, and the options that change how it is laid out cure most of them.
    if is_named or (shared != {"mma"} and sum(r.axis == "option" for r in cures) > 1):
        return True
    if any(trait.endswith(" in place") for trait in shared) and (ours <= theirs or theirs <= ours):
        return True  # whatever else one of them has is there to read the tile
    # Each trait of a shrunk case is needed, so most must agree. Circumstances decide no tie.
    return len(ours & theirs) + (core(ours) == core(theirs)) > len(ours ^ theirs)


def table_may_decide(known: Finding, new: Finding) -> bool:
    """Whether a table for the new one could join the two, or part them."""
    ours, theirs = traits_of(known), traits_of(new)
    return (
        new.shrunk
        and ours != theirs
        and bool(core(ours & theirs))
        and any(map(_is_comparable, known.neighbours))
        and _fail_alike(known, new)
    )


def _fail_alike(known: Finding, new: Finding) -> bool:
    return any(may_explain(known, rule, new.verdict, new.arch) for rule in rules_of(known))


def _is_comparable(row: Row) -> bool:
    return row.axis in ("option", ARCHITECTURE) and row.result in (Result.FAILS, Result.PASSES)


def _cures(finding: Finding, other: Finding) -> set[Row]:
    """The options and architectures that make it pass, of those that both have tried."""
    tried = {(row.axis, row.value) for row in other.neighbours if _is_comparable(row)}
    return {
        r for r in finding.neighbours if r.result is Result.PASSES and (r.axis, r.value) in tried
    }


def _tables_differ(first: Finding, second: Finding) -> bool:
    ours, theirs = _cures(first, second), _cures(second, first)
    return len(ours ^ theirs) > len(ours & theirs)


def widened(known: Finding, new: Finding, drawn: Traits) -> tuple[Rule, ...]:
    """The entry's rules, made to cover a duplicate and the `drawn` case that was shrunk to it."""
    rules, wanted = list(rules_of(known)), traits_of(new) & drawn
    for at, rule in enumerate(rules):
        if rule.traits is not None and Verdict(rule.kind, rule.signature).matches(new.verdict):
            if (shared := wanted.intersection(rule.traits)) == set(rule.traits):
                return tuple(rules)
            if core(shared):
                rules[at] = replace(rule, traits=tuple(sorted(shared)), avoid=())
                return tuple(rules)
    return (*rules, *first_rules(new, drawn))


def first_rules(finding: Finding, drawn: Traits) -> tuple[Rule, ...]:
    """A trait that only the shrink brought in would keep a rule from fitting the repeats."""
    own, *others = rules_of(finding)
    if core(shared := traits_of(finding) & drawn):
        own = replace(own, traits=tuple(sorted(shared)))
    return own, *others
