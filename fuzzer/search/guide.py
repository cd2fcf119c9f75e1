"""Feedback: aims cases at the families and features that promise the most bugs for their time.

A feature's promise is its bugs over its seconds, with a prior for each. So one that has hardly run
goes first, and one that is slow, or fails as a known bug does, soon has had its share.
"""

import random
from collections import defaultdict
from collections.abc import Sequence, Set
from typing import Any

from fuzzer.backends.family import Family
from fuzzer.corpus.feedback import FamilyRecord, FeatureRecord, Feedback
from fuzzer.findings import Finding
from fuzzer.search.scope import Aim
from fuzzer.search.sources import Outcome
from fuzzer.verdicts import Kind

# The other cases keep their generator's own odds, which are tuned to make common features meet.
_AIMED = 0.6
_FEATURES = (6, 12, 24, 40)  # that one case is aimed at
_COMPANIONS_KEPT, _COMPANIONS_FAVOURED = 8, 3
_COMMON = 0.4  # a feature with more of its family's time than this needs no help as a companion
# What a case is charged besides its own time. A failure's triage takes about so long, even where a
# case takes a tenth of a second. The others, a refused or a skipped one, are in mean cases.
_FOR_A_FAILURE_S, _FOR_NO_RESULT = 5.0, 3
_MOST_BUGS = 3  # that count for one feature, since a corpus's bugs came from time that is not known
_PRIOR_BUGS = 2  # of each family, so that a first find does not decide
_MOST_SHIFT = 3  # of a family's share, either way
_PRIOR_CASES, _PRIOR_S = 3, 0.5  # a family starts as if it had run so many, in this time each
_FADE_AT = 20_000  # cases of one family, at which its figures are halved


class Guide:
    """Learns from one backend's cases."""

    def __init__(self, feedback: Feedback) -> None:
        self.feedback = feedback
        self._bugs = defaultdict[tuple[str, str], set[str]](set)  # IDs, by family and feature

    def aim(self, families: Sequence[Family[Any]], banned: Set[str], rng: random.Random) -> Aim:
        (family,) = rng.choices(families, list(map(self._odds, families)))
        if rng.random() >= _AIMED:
            return Aim(family.name)
        record = self._record(family)
        names = [n for group in family.catalogue().values() for n in group if n not in banned]
        promises = [self._promise(family, record, name) for name in names]
        chosen = rng.choices(names, promises, k=rng.choice(_FEATURES)) if names else []
        companions = [other for name in chosen for other in _companions(record, name)]
        return Aim(family.name, frozenset(chosen), frozenset(companions).intersection(names))

    def ran(self, family: Family[Any], aimed: Set[str], outcome: Outcome) -> None:
        """Charges a case's time to its features, and to those that it was meant to have."""
        record, verdict, seconds = self._record(family), outcome.verdict, outcome.seconds
        features = outcome.covered - {family.name}
        if not verdict or verdict.kind is Kind.REJECTED:
            seconds += _FOR_NO_RESULT * _mean_s(record)
        elif verdict.kind.is_failure:
            seconds += _FOR_A_FAILURE_S
        record.cases += 1
        record.seconds += seconds
        self.feedback.cases += 1
        rarest = sorted(features, key=lambda name: (_seconds(record, name), name))
        for name in features | aimed:
            own = record.features.setdefault(name, FeatureRecord())
            own.seconds = round(own.seconds + seconds, 3)
            if name in features:
                others = rarest if own.companions is None else own.companions
                shared = [other for other in others if other in features and other != name]
                own.companions = shared[:_COMPANIONS_KEPT]
        if record.cases >= _FADE_AT:
            _fade(record)

    def know(self, finding: Finding, is_new: bool) -> None:
        """Takes in a bug. Others often lie in the same ops and forms."""
        family = finding.family
        self._record(family).bugs += is_new
        for name in family.covered(finding.program) if finding.shrunk else ():
            self._bugs[family.name, name].add(finding.new_id)

    def _record(self, family: Family[Any]) -> FamilyRecord:
        return self.feedback.families.setdefault(family.name, FamilyRecord())

    def _odds(self, family: Family[Any]) -> float:
        """Its weight is a share of the time, shifted by its bugs over those that were expected."""
        own, records = self._record(family), self.feedback.families.values()
        seconds, bugs = sum(r.seconds for r in records), sum(r.bugs for r in records)
        expected = bugs * own.seconds / seconds if seconds else 0
        shift = (_PRIOR_BUGS + own.bugs) / (_PRIOR_BUGS + expected)
        return family.weight * min(max(shift, 1 / _MOST_SHIFT), _MOST_SHIFT) / _mean_s(own)

    def _promise(self, family: Family[Any], record: FamilyRecord, name: str) -> float:
        bugs = min(len(self._bugs[family.name, name]), _MOST_BUGS)
        return (1 + bugs) / (_mean_s(record) + _seconds(record, name)) ** 2


def _mean_s(record: FamilyRecord) -> float:
    return (record.seconds + _PRIOR_CASES * _PRIOR_S) / (record.cases + _PRIOR_CASES)


def _seconds(record: FamilyRecord, name: str) -> float:
    return own.seconds if (own := record.features.get(name)) else 0


def _companions(record: FamilyRecord, name: str) -> list[str]:
    """What the feature seems to need, such as a type for an op, or a loop for a `break`."""
    known = (own := record.features.get(name)) and own.companions
    rare = [other for other in known or () if _seconds(record, other) < _COMMON * record.seconds]
    return rare[:_COMPANIONS_FAVOURED]


def _fade(record: FamilyRecord) -> None:
    record.cases /= 2
    record.seconds /= 2
    record.bugs /= 2
    for own in record.features.values():
        own.seconds /= 2
