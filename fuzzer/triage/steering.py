"""Learns from a campaign's cases how broad each rule is, and which rules are worth steering by."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from fuzzer.backends.platform import Mode, Platform
from fuzzer.findings import Rule
from fuzzer.triage import duplicates as duplicates
from fuzzer.triage.known import KnownBugs, Match
from fuzzer.triage.traits import Profile, core, fits
from fuzzer.verdicts import Kind, Verdict

# A rule is worth steering by once it has been right this often, and for this fraction of the cases
# that fit it. Steering by a looser one would give up many good cases for each repeat saved.
_LEAST_HITS, _LEAST_PRECISION = 3, 0.1
_CASES_TO_DOUBT = 30  # after so many, a rule that is right half as often as that stops steering
_MAX_TIME_OUTS = 100


@dataclass
class _Record:
    """Of one rule in one mode."""

    drawn: int = 0
    ran: int = 0
    hits: int = 0

    @property
    def earns_steering(self) -> bool:
        return self.hits >= max(_LEAST_HITS, _LEAST_PRECISION * self.ran)

    @property
    def forfeits_steering(self) -> bool:
        return self.ran >= _CASES_TO_DOUBT and 2 * self.hits < _LEAST_PRECISION * self.ran


class _TimeOut(NamedTuple):
    mode: Mode
    verdict: Verdict
    profile: Profile


class Steering:
    def __init__(self, known: KnownBugs) -> None:
        self._known = known
        self._drawn: Counter[tuple[str, Mode]] = Counter()
        self._records: dict[tuple[str, Mode, Rule], _Record] = defaultdict(_Record)
        self._heavy: dict[str, Counter[str]] = defaultdict(Counter)  # cases run, by backend and op
        self._time_outs: dict[str, list[_TimeOut]] = defaultdict(list)  # that no rule steers round

    def to_avoid(self, platform: Platform) -> tuple[Rule, ...]:
        return tuple(
            rule
            for entry, rule in self._known.matches(platform)
            if platform.mode in rule.avoid
            and _may_steer(rule)
            and not entry.finding.passes_on(platform.arch)
        )

    def breadth(self, platform: Platform, rule: Rule) -> float:
        """The chance that a failure of another bug would fit the rule."""
        drawn = self._drawn[platform.backend, platform.mode]
        return self._record(platform, rule).drawn / max(1, drawn)

    def observe(self, platform: Platform, verdict: Verdict | None, profile: Profile) -> None:
        """A case that was avoided has no verdict."""
        self._drawn[platform.backend, platform.mode] += 1
        for match in list(self._known.matches(platform)):
            if match.rule.traits and fits(match.rule, profile):
                self._record(platform, match.rule).drawn += 1
                if verdict and not match.entry.finding.passes_on(platform.arch):
                    self._score(platform, match, verdict)
        if verdict:
            self._learn_hang(platform, verdict, profile)

    def _record(self, platform: Platform, rule: Rule) -> _Record:
        return self._records[platform.backend, platform.mode, replace(rule, avoid=())]

    def _score(self, platform: Platform, match: Match, verdict: Verdict) -> None:
        (entry, rule), mode, record = match, platform.mode, self._record(platform, match.rule)
        record.ran += 1
        record.hits += duplicates.may_explain(entry.finding, rule, verdict, platform.arch)
        if mode in rule.avoid and record.forfeits_steering:
            self._known.put(entry, replace(rule, avoid=tuple(m for m in rule.avoid if m != mode)))
        elif mode not in rule.avoid and record.earns_steering and _may_steer(rule):
            self._known.put(entry, replace(rule, avoid=(*rule.avoid, mode)))

    def _learn_hang(self, platform: Platform, verdict: Verdict, profile: Profile) -> None:
        """A hang is seldom shrunk far enough to give a rule, so its repeats have to."""
        ran, time_outs = self._heavy[platform.backend], self._time_outs[platform.backend]
        ran.update(profile.heavy)
        if verdict.kind is Kind.HANG:
            match = self._known.explain(platform, verdict, profile)
            if not (match and match.rule.avoid):
                time_outs.append(_TimeOut(platform.mode, verdict, profile))
                del time_outs[:-_MAX_TIME_OUTS]
        hits = Counter(trait for each in time_outs for trait in sorted(each.profile.heavy))
        if likely := [t for t in hits if _Record(ran=ran[t], hits=hits[t]).earns_steering]:
            trait = max(likely, key=lambda trait: hits[trait] / ran[trait])
            own = [each for each in time_outs if trait in each.profile.heavy]
            _, hang, seen = own[-1]
            if match := self._known.explain(platform, hang, seen):  # once the hang has an entry
                modes = tuple(dict.fromkeys(each.mode for each in own))
                rule = Rule(hang.kind, hang.signature, seen.family, (trait,), modes)
                self._known.put(match.entry, rule)
                time_outs[:] = (each for each in time_outs if each not in own)


def _may_steer(rule: Rule) -> bool:
    """One that names no op, spelling or option would cost a whole dtype, control form or family."""
    return bool(core(frozenset(rule.traits or ())))
