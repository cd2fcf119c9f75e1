"""The values that each field takes. Drawing and shrinking both walk this one table."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any, TypeVar

from hypothesis import strategies as st
from msgspec.structs import replace

from fuzzer.backends.cute.gemm import weights
from fuzzer.backends.cute.gemm.case import GemmCase
from fuzzer.backends.cute.gemm.constraints import UNITS, Machine, broken_constraint
from fuzzer.backends.cute.gemm.features import covered
from strategies.choices import Chooser
from strategies.swarm import Selection

T = TypeVar("T")

Axis = Sequence[dict[str, Any]]  # changes to a case, simplest first; a repeated one is likelier


def _values(field: str, *values: object) -> Axis:
    return [{field: value} for value in values]


def _repeated(table: Mapping[T, int]) -> list[T]:
    return [value for value, weight in table.items() for _ in range(weight)]


def _weighted(field: str, table: Mapping[T, int]) -> Axis:
    return _values(field, *_repeated(table))


def _pairs(field: str, *values: int) -> Axis:
    return _values(field, *sorted(product(values, repeat=2), key=lambda pair: pair[0] * pair[1]))


_SCALED = [(a, "e8m0x32") for a in ("e4m3", "e5m2", "e2m1")]
_SCALED += [("e2m1", "e8m0x16"), ("e2m1", "e4m3x16")]
_TRIMS = sorted(product((0, 1, 5, 16, 48), (0, 1, 5, 16, 48), (0, 3, 8, 16, 32)), key=sum)

# An axis is drawn while the later ones are at their most permissive, so the order matters.
AXES: tuple[Axis, ...] = (
    [{"a": a, "scales": None} for a in _repeated(weights.FACTORS) for _ in range(weights.UNSCALED)]
    + [{"a": a, "scales": scales, "batches": 1} for a, scales in _SCALED],
    _weighted("b", weights.SECOND_FACTORS),
    _weighted("half_accumulator", weights.HALF_ACCUMULATOR),
    [{"m": rows * ctas, "ctas": ctas} for ctas in (1, 2) for rows in (64, 128)],
    _weighted("a_source", weights.A_SOURCES),
    _values("a_major", "k", "mn"),
    _values("b_major", "k", "mn"),
    _weighted("out", weights.OUTPUTS),
    _values("out_major", "n", "m"),
    _weighted("epilogue", weights.EPILOGUES),
    _values("n", *range(8, 257, 8)),
    _weighted("k_steps", weights.K_STEPS),
    _weighted("warpgroups", weights.WARPGROUPS),
    _weighted("repeats", weights.REPEATS),
    _weighted("a_loader", weights.LOADERS),
    _weighted("b_loader", weights.LOADERS),
    _values("copy_bits", 128, 64, 32),
    _weighted("a_swizzle", weights.SWIZZLES),
    _weighted("b_swizzle", weights.SWIZZLES),
    _weighted("stages", weights.STAGES),
    _values("k_tiles", 1, 2, 3, 4, 5, 8),
    [*_values("cluster", *[(1, 1)] * weights.LONE_CTA), *_pairs("cluster", 1, 2, 4)],
    _pairs("clusters", *_repeated(weights.CLUSTERS)),
    _weighted("batches", weights.BATCHES),
    _values("trim", *[(0, 0, 0)] * weights.UNTRIMMED, *_TRIMS),
    _values("dynamic_shape", False, True),
    _weighted("loop", weights.LOOPS),
    _values("accumulate_flag", False, True),
    _values("in_flight", False, True),
    _values("pipeline", False, True),
    _values("select_stage", False, True),
    _weighted("opt_level", weights.OPT_LEVELS),
)


def _start(machine: Machine) -> GemmCase:
    unit = UNITS[machine.arch]
    return GemmCase(unit, m=64 if unit == "wgmma" else 128, n=128, k_steps=4)


@st.composite
def gemms(draw: st.DrawFn, machine: Machine, selection: Selection) -> GemmCase:
    """Draws a case: each axis in turn takes one of the values that keep it legal."""
    choose, case = Chooser(draw), _start(machine)

    def fit(candidate: GemmCase) -> int:
        features = covered(candidate)
        return len(features & selection.wanted) - len(features & selection.banned)

    for axis in AXES:
        options = [replace(case, **change) for change in axis]
        legal = [option for option in options if not broken_constraint(option, machine)]
        if selection.wanted or selection.banned:
            best = max(map(fit, legal))
            legal = [option for option in legal if fit(option) == best]
        case = choose.one(legal)
    return case


def ranks(case: GemmCase) -> list[int]:
    """How far along each axis the case lies. A value from a file may lie beyond the last."""
    return [
        next((at for at, change in enumerate(axis) if replace(case, **change) == case), len(axis))
        for axis in AXES
    ]


def reset_many(case: GemmCase) -> Iterator[GemmCase]:
    """Resets all the axes from some point on, since most failures need only the first few."""
    for start in range(0, len(AXES), 4):
        simplest = {field: value for axis in AXES[start:] for field, value in axis[0].items()}
        yield replace(case, **simplest)


def lower_one(case: GemmCase) -> Iterator[GemmCase]:
    """The cases that are simpler on one axis, from the last: later axes lean on earlier ones."""
    for axis, rank in reversed(list(zip(AXES, ranks(case), strict=True))):
        yield from dict.fromkeys(replace(case, **change) for change in axis[:rank])


def neighbours(case: GemmCase) -> Iterator[tuple[str, object, GemmCase]]:
    """The case with another tile, dtype or optimisation level, legal or not, and its own too."""
    fields: dict[str, Sequence[Any]] = {
        "n": [n for step in (0, -8, 8, -16, 16, -32, 32) if 8 <= (n := case.n + step) <= 256],
        "k_steps": [k for step in (0, -1, 1) if 1 <= (k := case.k_steps + step) <= 8],
        "m": (64, 128, 256),
        "a": tuple(weights.FACTORS),
        "opt_level": (case.opt_level, 0),
    }
    for field, values in fields.items():
        yield from ((field, value, replace(case, **{field: value})) for value in values)
