"""The values that each field takes. Drawing and shrinking both walk this one table."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from hypothesis import strategies as st
from msgspec.structs import replace

from fuzzer.backends.cute.gemm.case import GemmCase
from fuzzer.backends.cute.gemm.constraints import UNITS, Machine, broken_constraint
from fuzzer.backends.cute.gemm.features import covered
from strategies.choices import Chooser
from strategies.swarm import Selection

Axis = Sequence[dict[str, Any]]  # changes to a case, simplest first; a repeated one is likelier


def _values(field: str, *values: object) -> Axis:
    return [{field: value} for value in values]


def _pairs(field: str, *values: int) -> Axis:
    return _values(field, *sorted(product(values, repeat=2), key=lambda pair: pair[0] * pair[1]))


_SCALED = [(a, "e8m0x32") for a in ("e4m3", "e5m2", "e2m1")]
_SCALED += [("e2m1", "e8m0x16"), ("e2m1", "e4m3x16")]
_PLAIN = ("f16", "f16", "bf16", "tf32", "i8", "u8", "e4m3", "e5m2")
_LOADERS = ("tma", "tma", "tma", "tma", "tiled-copy", "cp-async")
_SWIZZLES = (*[None] * 8, 16, 32, 64, 128)
_TRIMS = sorted(product((0, 1, 5, 16, 48), (0, 1, 5, 16, 48), (0, 3, 8, 16, 32)), key=sum)

# An axis is drawn while the later ones are at their most permissive, so the order matters.
AXES: tuple[Axis, ...] = (
    [{"a": a, "scales": None} for a in _PLAIN for _ in range(3)]
    + [{"a": a, "scales": scales, "batches": 1} for a, scales in _SCALED],
    _values("b", None, None, "i8", "u8", "e4m3", "e5m2"),
    _values("half_accumulator", False, False, True),
    [{"m": rows * ctas, "ctas": ctas} for ctas in (1, 2) for rows in (64, 128)],
    _values("a_source", *["smem"] * 3, "registers", "ldmatrix", "tmem"),
    _values("a_major", "k", "mn"),
    _values("b_major", "k", "mn"),
    _values("out", None, None, None, "f32", "f16", "bf16", "i8", "e4m3", "e5m2"),
    _values("out_major", "n", "m"),
    _values("epilogue", "direct", "direct", "tma-store", "tma-store", "tma-reduce"),
    _values("n", *range(8, 257, 8)),
    _values("k_steps", 1, 2, 3, 4, 4, 4, 6, 8),
    _values("warpgroups", (1, 1), (1, 1), (1, 1), (2, 1), (1, 2), (3, 1), (2, 2), (4, 1)),
    _values("repeats", (1, 1), (1, 1), (1, 1), (2, 1), (1, 2), (3, 1), (1, 3), (2, 2)),
    _values("a_loader", *_LOADERS),
    _values("b_loader", *_LOADERS),
    _values("copy_bits", 128, 64, 32),
    _values("a_swizzle", *_SWIZZLES),
    _values("b_swizzle", *_SWIZZLES),
    _values("stages", 1, 2, 2, 3, 4, 5, 7),
    _values("k_tiles", 1, 2, 3, 4, 5, 8),
    [*_values("cluster", *[(1, 1)] * 3), *_pairs("cluster", 1, 2, 4)],
    _pairs("clusters", 1, 1, 2, 3),
    _values("batches", None, None, None, None, 1, 2, 3),
    _values("trim", *[(0, 0, 0)] * 48, *_TRIMS),
    _values("dynamic_shape", False, True),
    _values("loop", "static", "run-time", "run-time", "unroll-2", "unrolled"),
    _values("accumulate_flag", False, True),
    _values("in_flight", False, True),
    _values("pipeline", False, True),
    _values("select_stage", False, True),
    _values("opt_level", *[3] * 9, 2, 1, 0),
)


def _start(machine: Machine) -> GemmCase:
    unit = UNITS[machine.arch]
    return GemmCase(unit, m=64 if unit == "wgmma" else 128, n=128, k_steps=4)


@st.composite
def gemms(draw: st.DrawFn, machine: Machine, selection: Selection) -> GemmCase:
    """Each axis in turn takes one of the values that keep the case legal."""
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
    """The later axes go first, because they lean on the earlier ones."""
    for axis, rank in reversed(list(zip(AXES, ranks(case), strict=True))):
        yield from dict.fromkeys(replace(case, **change) for change in axis[:rank])


def neighbours(case: GemmCase) -> Iterator[tuple[str, object, GemmCase]]:
    """The case with another tile, dtype or optimisation level, legal or not, and its own too."""
    fields: dict[str, Sequence[Any]] = {
        "n": [n for step in (0, -8, 8, -16, 16, -32, 32) if 8 <= (n := case.n + step) <= 256],
        "k_steps": [k for step in (0, -1, 1) if 1 <= (k := case.k_steps + step) <= 8],
        "m": (64, 128, 256),
        "a": tuple(dict.fromkeys(_PLAIN)),
        "opt_level": (case.opt_level, 0),
    }
    for field, values in fields.items():
        yield from ((field, value, replace(case, **{field: value})) for value in values)
