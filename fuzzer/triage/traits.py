"""A case's features, made coarse enough that the many shrunk forms of one bug agree on them."""

import functools
from typing import NamedTuple, TypeVar

from fuzzer.backends.family import Family
from fuzzer.backends.registry import BACKENDS
from fuzzer.findings import Finding, Rule
from fuzzer.verdicts import Kind
from strategies.dtypes import DTYPES

C = TypeVar("C")
Traits = frozenset[str]

_IMPLIED = {
    "branch": {"comparison"},
    "select": {"comparison"},
    "gather": {"iota"},
    "scatter": {"iota"},
}
_CIRCUMSTANCES = frozenset(DTYPES).union(
    *(family.circumstances for backend in BACKENDS.values() for family in backend.families)
)


class Profile(NamedTuple):
    """All that a rule looks at in a case."""

    family: str
    traits: Traits
    heavy: Traits = frozenset()  # they may explain a slow compile, and tell no other bugs apart
    stalled: bool = False  # it compiles at once, and then its launch on the GPU times out


def profile(family: Family[C], case: C) -> Profile:
    names = {feature: trait for trait, features in family.alike.items() for feature in features}
    found = set()
    for feature in family.features(case):
        head, slash, form = feature.partition("/")
        found.add(names.get(feature) or names.get(head, head) + slash + form)
    heavy = (f"{names.get(op, op)} of a large tile" for op in family.heavy_ops(case))
    return Profile(family.name, frozenset(found), frozenset(heavy))


_recorded_profile = functools.lru_cache(maxsize=4096)(profile)


def profile_of(finding: Finding) -> Profile:
    stalled = finding.verdict.kind is Kind.HANG and finding.mode.on_gpu
    return _recorded_profile(finding.family, finding.program)._replace(stalled=stalled)


def traits_of(finding: Finding) -> Traits:
    return telling(profile_of(finding).traits)


def fits(rule: Rule, case: Profile) -> bool:
    if rule.traits is None:
        return True
    # A rule with no traits is about a bare copy, and not about everything.
    own = case.traits | case.heavy
    has_them = own.issuperset(rule.traits) if rule.traits else not case.traits
    return has_them and case.family == rule.family


def telling(traits: Traits) -> Traits:
    """The traits less those that another implies, such as the comparison of a branch."""
    return traits.difference(*(_IMPLIED.get(trait, ()) for trait in traits))


def core(some: Traits) -> Traits:
    """The traits that are ops, spellings and options. Unrelated bugs often share the rest."""
    return some - _CIRCUMSTANCES
