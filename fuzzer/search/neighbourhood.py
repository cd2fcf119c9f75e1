"""The cases that `verify` runs: those that a bug is recorded to fail, and fresh ones near them."""

import contextlib
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from msgspec.structs import replace

from fuzzer.backends.family import Family
from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.registry import family_of
from fuzzer.findings import ARCHITECTURE, SETTING, Finding, Result
from fuzzer.search.mutation import mutant
from fuzzer.search.scope import Scope, names_of
from fuzzer.verdicts import UsageError
from strategies.case import Case, InvalidCase, Variation

_FAILING = Result.FAILS, Result.FAILS_OTHERWISE
_MOST_STEPS = 6  # a step takes an extent two sizes on, so a few reach the largest
_MOST_FEATURES = 3  # that a drawn case must have. With more, most draws miss one.


@dataclass(frozen=True)
class Recorded:
    """A case that is recorded to fail, as the finding that it would be."""

    name: str
    finding: Finding
    is_row: bool = False
    is_echo: bool = False  # the same case in another mode, which need not run on this machine
    is_lost: bool = False  # a row that this release of the fuzzer cannot make again


def recorded_cases(name: str, finding: Finding) -> Iterator[Recorded]:
    """The record's own case, in each mode that it fails in, and each failing row of its table."""
    yield Recorded(name, finding)
    for mode, result in finding.other_modes.items():
        if result in _FAILING and not (mode.on_gpu and finding.on_gpu):
            arch = None if mode is Mode.CPU else finding.arch or "sm_90"
            other = replace(finding, mode=mode, arch=arch, tool=None)
            yield Recorded(f"{name} in {mode} mode", other, is_row=True, is_echo=True)
    if finding.on_gpu:
        yield Recorded(f"{name} in gpu mode", finding.as_filed, is_echo=True)
    family, seen = finding.family, {finding.program}
    changes = _changes(family.variations(finding.program))
    for row in (row for row in finding.neighbours if row.result in _FAILING):
        label = f"{name} with {row.axis} {row.value}"
        if row.axis == ARCHITECTURE:
            mode = Mode.RETARGET if finding.can_retarget else Mode.COMPILE
            if row.value != finding.arch:
                yield Recorded(label, replace(finding, mode=mode, arch=row.value), is_row=True)
        elif not (case := _changed(family, finding.program, row.axis, row.value, changes)):
            yield Recorded(label, finding, is_row=True, is_lost=True)
        elif case not in seen:
            seen.add(case)
            yield Recorded(label, replace(finding, program=case), is_row=True)


Changes = dict[str, dict[str, list[Case]]]  # candidates by the table's axis and value


def _changes(variations: Iterable[Variation[Case]]) -> Changes:
    changes: Changes = defaultdict(lambda: defaultdict(list))
    for axis, value, candidate in variations:
        changes[axis][value].append(candidate)
    return changes


def _changed(
    family: Family[Any], case: Case, axis: str, value: str, changes: Changes
) -> Case | None:
    if axis == SETTING:
        return family.with_setting(case, value)
    for candidate in changes[axis][value]:
        with contextlib.suppress(InvalidCase):
            settled: Case = case if candidate == case else family.settle(candidate)
            return settled
    return None


def walk(finding: Finding, platform: Platform, key: str) -> Case | None:
    """The case after a few changes that each keep its trigger."""
    rng, case = random.Random(key), finding.program
    family = family_of(case, platform)
    trigger = family.trigger(case)
    for _ in range(rng.randint(2, _MOST_STEPS)):
        other = rng.choice((_varied, _grown, mutant))(family, case, rng)
        if other and trigger <= family.traits(other):
            case = other
    return None if case == finding.program else case


def _kept_changes(family: Family[Any], case: Case) -> Changes:
    """The rows that take a feature out come last, and are slow to make."""
    return _changes(takewhile(lambda row: row.axis != "without", family.variations(case)))


def _varied(family: Family[Any], case: Case, rng: random.Random) -> Case | None:
    """The case with any one change of those that a table makes."""
    changes = _kept_changes(family, case)
    axis = rng.choice([*changes, SETTING])
    values = list(changes[axis] or family.settings(case))
    return _changed(family, case, axis, rng.choice(values), changes) if values else None


def _grown(family: Family[Any], case: Case, rng: random.Random) -> Case | None:
    """The case with a larger extent or block, since a fix is often tried on tiny ones alone."""
    changes = _kept_changes(family, case)
    if not (axes := [axis for axis, values in changes.items() if all(map(str.isdecimal, values))]):
        return mutant(family, case, rng)
    axis = rng.choice(axes)
    return _changed(family, case, axis, max(changes[axis], key=int), changes)


def draw_like(finding: Finding, platform: Platform, seed: int, index: int) -> Case | None:
    """A fresh case of the finding's family with some of its features, if one can be drawn."""
    family = family_of(finding.program, platform)
    words = {"-".join(feature.split()) for feature in family.features(finding.program)}
    words |= {f"{family.name}/{word}" for word in words}
    names = sorted(words & names_of(family, finding.program))
    wanted = random.Random(f"{seed}/{index}").sample(names, min(len(names), _MOST_FEATURES))
    with contextlib.suppress(UsageError):
        scope = Scope(tuple((name,) for name in (family.name, *wanted)))
        return scope.draw(platform, seed, index).case
    return None
