"""Steering: skipping most cases that have a known bug's trigger, while the evidence supports it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from fuzzer.backends.family import Family
from fuzzer.backends.platform import Mode, Platform
from fuzzer.findings import Entry, Finding, Rule
from fuzzer.triage.evidence import Traits, evidence_of, fail_alike
from fuzzer.triage.failure import Failure
from fuzzer.triage.known import KnownBugs
from fuzzer.verdicts import Verdict

# A rule steers once it has had so many repeats, and they take this fraction of the time of the
# cases that fit it. Steering by a looser one would give up many good cases for each repeat saved.
_LEAST_HITS, _LEAST_WASTE = 3, 0.25
_CASES_TO_DOUBT = 30  # after so many, a rule whose repeats take under a third of that stops


@dataclass
class _Score:
    """What came of the cases that fit one rule in one mode, and ran."""

    cases: int = 0
    cases_s: float = 0.0
    hits: int = 0
    hits_s: float = 0.0  # their own runs, and their triage
    hid_a_bug: bool = False

    @property
    def earns_steering(self) -> bool:
        is_costly = self.hits >= _LEAST_HITS and self.hits_s >= _LEAST_WASTE * self.cases_s
        return is_costly and not self.hid_a_bug

    @property
    def forfeits_steering(self) -> bool:
        is_idle = self.cases >= _CASES_TO_DOUBT and 3 * self.hits_s < _LEAST_WASTE * self.cases_s
        return is_idle or self.hid_a_bug


def fits(rule: Rule, family: Family[Any], traits: Traits) -> bool:
    """Whether a rule is about the case. One with no op, spelling or option is about none."""
    own = frozenset(rule.traits or ())
    return rule.family == family.name and own <= traits and bool(family.core(own))


class Steering:
    def __init__(self, known: KnownBugs) -> None:
        self._known = known
        self._scores: dict[tuple[str, Mode, tuple[str, ...] | None], _Score] = defaultdict(_Score)

    def to_avoid(self, platform: Platform, unexplained: Iterable[Failure]) -> tuple[Rule, ...]:
        """The rules to steer by. One pauses while a failure like its own has no explanation."""
        doubts = [each for each in unexplained if each.target.name == platform.backend]
        return tuple(
            rule
            for entry in self._known.expected_on(platform)
            for rule in entry.finding.rules
            if platform.mode in rule.avoid
            and not entry.finding.passes_on(platform.arch)
            and not any(_is_about(rule, failure) for failure in doubts)
        )

    def ran(self, platform: Platform, family: Family[Any], traits: Traits, seconds: float) -> None:
        for entry, rule, score in self._fitting(platform, family, traits):
            score.cases += 1
            score.cases_s += seconds
            self._review(entry, rule, score, platform.mode)

    def repeated(self, entry_id: str, failure: Failure) -> None:
        platform = failure.target.platform
        for entry, rule, score in self._fitting(platform, failure.family, failure.traits):
            if entry.id == entry_id:
                score.hits += 1
                score.hits_s += failure.spent_s
                self._review(entry, rule, score, platform.mode)

    def found(self, platform: Platform, new: Entry) -> None:
        """Ends the steering by every other entry's rule that would skip this new bug's case."""
        family, traits = new.finding.family, evidence_of(new.finding).traits
        for entry, rule, score in self._fitting(platform, family, traits):
            if entry.id != new.id:
                score.hid_a_bug = True
                self._review(entry, rule, score, platform.mode)

    def _fitting(
        self, platform: Platform, family: Family[Any], traits: Traits
    ) -> Iterator[tuple[Entry, Rule, _Score]]:
        """The saved rules that fit the case, and those that the entries' triggers would make."""
        rules = {
            (suspect.entry_id, rule.traits): rule
            for suspect in self._known.suspects(platform)
            if suspect.evidence.trigger <= traits
            for rule in [_rule(suspect.finding, suspect.evidence.trigger)]
        }
        for entry in self._known.expected_on(platform):
            rules |= {(entry.id, rule.traits): rule for rule in entry.finding.rules if rule.avoid}
        for (entry_id, _), rule in rules.items():
            entry = self._known.entries[entry_id]
            if fits(rule, family, traits) and not entry.finding.passes_on(platform.arch):
                yield entry, rule, self._scores[entry_id, platform.mode, rule.traits]

    def _review(self, entry: Entry, rule: Rule, score: _Score, mode: Mode) -> None:
        if mode in rule.avoid and score.forfeits_steering:
            self._known.put(entry, replace(rule, avoid=tuple(m for m in rule.avoid if m != mode)))
        elif mode not in rule.avoid and score.earns_steering:
            self._known.put(entry, replace(rule, avoid=(*rule.avoid, mode)))


def _rule(finding: Finding, trigger: Traits) -> Rule:
    verdict = finding.verdict
    return Rule(verdict.kind, verdict.signature, finding.family.name, tuple(sorted(trigger)))


def _is_about(rule: Rule, failure: Failure) -> bool:
    is_alike = fail_alike(Verdict(rule.kind, rule.signature), failure.verdict)
    return is_alike and fits(rule, failure.family, failure.traits)
