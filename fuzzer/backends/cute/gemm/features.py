"""The names by which a configuration is selected, counted and told from others."""

from fuzzer.backends.cute.gemm.case import BITS, GemmCase
from fuzzer.backends.cute.gemm.constraints import (
    UNITS,
    Machine,
    has_integers,
    has_scales,
    takes_two_dtypes,
)
from strategies.swarm import Catalogue

_PLAIN = {"tma", "smem", "direct", "static"}


def _mechanisms(case: GemmCase) -> frozenset[str]:
    """How the kernel differs from the plainest one, whatever its dtypes and sizes."""
    chosen = {case.a_loader, case.b_loader, case.epilogue}
    flags = {
        f"a-in-{case.a_source}": case.a_source in ("registers", "tmem"),
        "ldmatrix": case.a_source == "ldmatrix",
        "block-scaled": case.scales is not None,
        "multicast": any(operand.is_multicast for operand in case.operands),
        "mn-major": "mn" in (case.a_major, case.b_major),
        "ragged": any(case.trim),
        "dynamic-shape": case.dynamic_shape,
        "pipeline": case.pipeline,
        "mma-in-flight": case.in_flight,
        "low-opt-level": case.opt_level < 3,
    }
    return frozenset({*chosen - _PLAIN, *(name for name in flags if flags[name])})


def telling(case: GemmCase) -> frozenset[str]:
    """The features that tell one failure from another.

    The unit and the sizes are left out: one bug in the layouts shows on both, at many sizes.
    """
    flags = {"gemm": True, "narrow-factors": BITS[case.a] <= 8, "cast": case.out is not None}
    return _mechanisms(case) | {name for name in flags if flags[name]}


def covered(case: GemmCase) -> frozenset[str]:
    a, b = case.operands
    flags = {
        "tma-load": "tma" in (a.loader, b.loader),
        "two-ctas": case.ctas == 2,
        "warpgroups": case.warpgroups != (1, 1),
        "repeated-mma": case.repeats != (1, 1),
        "odd-tile": any(size.bit_count() > 1 for size in case.tile),
        "batched": case.batches is not None,
        "stages": case.stages > 1,
        "m-major-output": case.out_major == "m",
        "mixed-factors": case.b is not None,
        "f16-accumulator": case.half_accumulator,
        "chosen-swizzle": bool(a.swizzle or b.swizzle),
        "run-time-loop": case.has_trip_count,
        "unrolled-loop": case.loop == "unrolled",
        "accumulate-flag": case.accumulate_flag,
    }
    dtypes = {a.dtype, b.dtype, case.output}
    named = {case.unit, *dtypes, *(name for name in flags if flags[name])}
    return _mechanisms(case) | named


def catalogue(machine: Machine) -> Catalogue:
    ops = [UNITS[machine.arch], "tma-load", "tma-store", "tma-reduce"]
    dtypes = ["f16", "bf16", "f32", "e4m3", "e5m2", *["i8", "u8", "i32"] * has_integers(machine)]
    shapes = ["odd-tile", "ragged", "batched", "dynamic-shape", "mn-major", "m-major-output"]
    options = ["stages", "multicast", "chosen-swizzle", "f16-accumulator"]
    options += ["run-time-loop", "unrolled-loop", "pipeline", "low-opt-level"]
    options += ["mixed-factors"] * takes_two_dtypes(machine)
    if UNITS[machine.arch] == "wgmma":
        ops += ["cp-async", "tiled-copy", "ldmatrix"]
        options += ["warpgroups", "repeated-mma", "a-in-registers", "accumulate-flag"]
        options += ["mma-in-flight"]
    else:
        dtypes += ["tf32", *["e2m1"] * has_scales(machine)]
        options += ["two-ctas", "a-in-tmem", *["block-scaled"] * has_scales(machine)]
    return {"op": ops, "dtype": dtypes, "shape": shapes, "option": options}
