"""Learns from a campaign's cases how broad each rule is, and which rules are worth steering by."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from msgspec.structs import replace

from fuzzer.backends.backend import Mode, Platform
from fuzzer.campaign.known import KnownBugs, Match
from fuzzer.findings import kinship
from fuzzer.findings.finding import Rule
from fuzzer.findings.traits import Profile, core
from fuzzer.verdicts import Kind, Verdict

# A rule is worth steering by once it has been right this often, and for this share of the cases
# that fit it. Steering by a looser one would give up many good cases for each repeat saved.
_LEAST_HITS, _LEAST_PRECISION = 3, 0.1
_CASES_TO_DOUBT = 30  # after so many, a rule that is right half as often as that stops steering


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


class Steering:
    def __init__(self, known: KnownBugs) -> None:
        self._known = known
        self._drawn: Counter[tuple[str, Mode]] = Counter()
        self._records: dict[tuple[str, Mode, Rule], _Record] = defaultdict(_Record)
        # By backend, and then by heavy op.
        self._heavy: dict[str, Counter[str]] = defaultdict(Counter)
        self._timed_out: dict[str, dict[str, list[Mode]]] = defaultdict(lambda: defaultdict(list))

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
            if match.rule.traits and match.rule.fits(profile):
                self._record(platform, match.rule).drawn += 1
                if verdict and not match.entry.finding.passes_on(platform.arch):
                    self._score(platform, match, verdict)
        if verdict:
            self._heavy[platform.backend].update(profile.heavy)
            if verdict.kind is Kind.HANG:
                self._learn_hang(platform, verdict, profile)

    def _record(self, platform: Platform, rule: Rule) -> _Record:
        return self._records[platform.backend, platform.mode, replace(rule, avoid=())]

    def _score(self, platform: Platform, match: Match, verdict: Verdict) -> None:
        (entry, rule), mode, record = match, platform.mode, self._record(platform, match.rule)
        record.ran += 1
        record.hits += kinship.may_explain(entry.finding, rule, verdict, platform.arch)
        if mode in rule.avoid and record.forfeits_steering:
            self._known.put(entry, replace(rule, avoid=tuple(m for m in rule.avoid if m != mode)))
        elif mode not in rule.avoid and record.earns_steering and _may_steer(rule):
            self._known.put(entry, replace(rule, avoid=(*rule.avoid, mode)))

    def _learn_hang(self, platform: Platform, verdict: Verdict, profile: Profile) -> None:
        """A hang is seldom shrunk far enough to give a rule, so its repeats have to."""
        match = self._known.explain(platform, verdict, profile)
        if match and match.rule.avoid:
            return
        ran, timed_out = self._heavy[platform.backend], self._timed_out[platform.backend]
        for trait in profile.heavy:
            timed_out[trait].append(platform.mode)
        likely = [
            trait
            for trait in sorted(profile.heavy)
            if _Record(ran=ran[trait], hits=len(timed_out[trait])).earns_steering
        ]
        if match and likely:
            trait = max(likely, key=lambda trait: len(timed_out[trait]) / ran[trait])
            modes = tuple(dict.fromkeys(timed_out[trait]))
            rule = Rule(verdict.kind, verdict.signature, profile.family, (trait,), modes)
            self._known.put(match.entry, rule)
            timed_out.clear()  # those are explained now, whatever else they had


def _may_steer(rule: Rule) -> bool:
    """One that names no op, spelling or option would cost a whole dtype, control form or family."""
    return bool(core(frozenset(rule.traits or ())))
