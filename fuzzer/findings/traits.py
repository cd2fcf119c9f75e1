"""A case's features, made coarse enough that the many shrunk forms of one bug agree on them."""

from typing import NamedTuple, TypeVar

from fuzzer.families.family import Family
from strategies.ir.dtypes import DTYPES

C = TypeVar("C")
Traits = frozenset[str]

# Constructs that a compiler lowers in one way. Writes in place stay apart: each needs a barrier of
# its own, and upstream mends them one at a time.
_ALIKE = {
    "loop": ("while", "for-down"),
    "branch": ("break", "continue", "return", "choose"),
    "view": ("transpose", "permute", "reshape", "broadcast", "subtile", "pick"),
    "extreme": ("amin", "amax"),
    "arg-extreme": ("argmin", "argmax"),
    "scan": ("cumsum", "exclusive-cumsum", "cumprod", "cummin", "cummax"),
    "comparison": ("lt", "le", "gt", "ge", "eq", "ne"),
    "atomic": tuple(f"atomic-{op}" for op in ("add", "min", "max", "and", "or", "xor")),
    "gather": ("load/advanced",),
    "scatter": ("store/advanced",),
    "solve in place": tuple(f"{op}-solve in place" for op in ("lower", "upper", "cholesky")),
    "cluster": ("num_ctas=2", "num_ctas=4"),
    "mode": ("get", "dice"),
}
_TRAIT = {feature: trait for trait, features in _ALIKE.items() for feature in features}
_IMPLIED = {
    "branch": {"comparison"},
    "select": {"comparison"},
    "gather": {"iota"},
    "scatter": {"iota"},
}
_CIRCUMSTANCES = {
    *DTYPES,
    *("loop", "branch", "rebinding", "helper", "iota", "load-and-store"),
    *("strided", "offset-array", "ragged edge", "special-values", "static", "run-time", "gemm"),
}


class Profile(NamedTuple):
    """All that a rule looks at in a case."""

    family: str
    traits: Traits
    heavy: Traits = frozenset()  # they may explain a slow compile, and tell no other bugs apart
    stalled: bool = False  # it compiles at once, and then its launch on the GPU times out


def profile(family: Family[C], case: C) -> Profile:
    # A tile's slice is one more view, but a layout's is an algorithm of its own.
    names = _TRAIT | ({"slice": "view"} if family.name == "tile" else {})
    found = set()
    for feature in family.features(case):
        head, slash, form = feature.partition("/")
        found.add(names.get(feature) or names.get(head, head) + slash + form)
    heavy = (f"{names.get(op, op)} of a large tile" for op in family.heavy_ops(case))
    return Profile(family.name, frozenset(found), frozenset(heavy))


def telling(traits: Traits) -> Traits:
    """Without those that only serve the others."""
    return traits.difference(*(_IMPLIED.get(trait, ()) for trait in traits))


def core(some: Traits) -> Traits:
    """The ops, spellings and options. Unrelated bugs often share the rest."""
    return some - _CIRCUMSTANCES
