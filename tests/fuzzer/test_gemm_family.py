import functools
import importlib.metadata

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace
from packaging.version import Version

from fuzzer.backends.cute.gemm.case import GemmCase
from fuzzer.backends.cute.gemm.family import Gemms
from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.registry import trial_of
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.gpu import find_gpu
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import make_target
from fuzzer.execution.toolchains import resolve
from fuzzer.reduce.shrinker import Shrinker
from fuzzer.verdicts import Kind
from oracles.data import GUARD
from strategies.case import InvalidCase
from strategies.driver import draw
from strategies.swarm import Selection

INSTALLED = importlib.metadata.version("nvidia-cutlass-dsl")
PLAIN = GemmCase("wgmma", m=64, n=16)


def family(mode, arch, release=INSTALLED):
    return Gemms(Platform("cute", mode, arch, Version(release)))


@functools.cache
def case_with(gemms, *wanted, seed=0):
    selection = Selection(frozenset(wanted))
    strategy = gemms.strategy(selection)
    return draw(strategy, str(seed), lambda case: selection.admits(gemms.covered(case)))[0]


@pytest.fixture(scope="module")
def check():
    toolchain = resolve(None)
    with Runner() as runner:

        def check(mode, arch, case):
            target = make_target("cute", toolchain, mode, arch)
            return runner.run(target, trial_of(case, target.platform), Deadline())

        yield check


@pytest.mark.parametrize(
    "gemms",
    [
        family(Mode.CPU, None),
        family(Mode.GPU, "sm_100"),
        family(Mode.COMPILE, "sm_120"),
        family(Mode.COMPILE, "sm_90", release="4.2.1"),
    ],
)
def test_nothing_is_offered_where_it_cannot_run(gemms):
    assert not gemms.catalogue()
    with pytest.raises(InvalidCase):
        gemms.validate(PLAIN)


@pytest.mark.parametrize(
    "gemms",
    [
        family(Mode.GPU, "sm_90"),
        family(Mode.COMPILE, "sm_100"),
        family(Mode.COMPILE, "sm_103", release="4.3.0"),
    ],
)
def test_every_feature_is_drawn_in_a_valid_case(gemms):
    names = {name for group in gemms.catalogue().values() for name in group}
    for name in sorted(names):
        case = case_with(gemms, name)
        gemms.validate(case)
        assert name in gemms.covered(case) <= names
        assert msgspec.json.decode(msgspec.json.encode(case), type=GemmCase) == case


@pytest.mark.parametrize("field", ["a", "out", "scales", "a_loader", "loop", "n", "opt_level"])
def test_a_file_cannot_carry_code(field):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert(msgspec.to_builtins(PLAIN) | {field: "print(1)"}, GemmCase)


@pytest.mark.parametrize(
    "change",
    [
        {"a": "tf32"},
        {"a": "i8", "b_major": "mn"},
        {"a_swizzle": 128},
        {"cluster": (4, 4)},
        {"trim": (64, 0, 0)},
        {"in_flight": True},
        {"a": "e4m3", "out": "e4m3", "k_steps": 8, "k_tiles": 2},
    ],
)
def test_an_illegal_configuration_is_refused(change):
    gemms = family(Mode.GPU, "sm_90")
    gemms.validate(PLAIN)
    with pytest.raises(InvalidCase):
        gemms.validate(replace(PLAIN, **change))


@pytest.mark.parametrize(
    "feature", ["bf16", "e5m2", "u8", "batched", "ragged", "tma-reduce", "m-major-output"]
)
def test_the_reference_of_a_repro_agrees_with_the_oracle(feature):
    gemms = family(Mode.GPU, "sm_90")
    case = case_with(gemms, feature, "run-time-loop", seed=feature)
    names = {"np": np, "TILE": case.tile}
    exec(gemms.reference(case), names)
    for launch, expectation in zip(gemms.interface(case).launches, gemms.expect(case), strict=True):
        memory = [array.copy() for array in expectation.before.values()]
        names["reference"](*(array[GUARD:-GUARD] for array in memory), *launch.scalars)
        np.testing.assert_array_equal(memory[-1], expectation.after["out0"])
        assert len(np.unique(memory[-1][GUARD:-GUARD])) > 4


def test_shrinking_keeps_only_what_a_failure_needs():
    gemms = family(Mode.COMPILE, "sm_90")
    start = case_with(gemms, "ldmatrix", "multicast", "ragged", "stages")
    shrinker = Shrinker(start, gemms, lambda case: case.a_source == "ldmatrix")
    shrinker.shrink()
    assert shrinker.best == GemmCase("wgmma", m=64, n=8, a_source="ldmatrix")


@pytest.mark.parametrize(
    ("arch", "wanted"),
    [
        ("sm_90", ("multicast", "pipeline", "tma-reduce")),
        ("sm_90", ("cp-async", "ragged", "ldmatrix")),
        ("sm_90", ("tiled-copy", "mma-in-flight", "e4m3")),
        ("sm_100", ("two-ctas", "tf32", "pipeline")),
        ("sm_100", ("a-in-tmem", "tma-store")),
        ("sm_103", ("block-scaled", "e2m1", "multicast")),
    ],
)
def test_the_compiler_builds_what_is_drawn(check, arch, wanted):
    # Slicing off the stage aborts the compiler for some legal tiles: NVIDIA/cutlass#3784.
    case = replace(case_with(family(Mode.COMPILE, arch), *wanted), select_stage=True)
    verdict = check(Mode.COMPILE, arch, case)
    assert verdict.kind is Kind.PASS, verdict.detail


@pytest.mark.skipif(not (find_gpu() and find_gpu().arch == "sm_90"), reason="needs an sm_90 GPU")
@pytest.mark.parametrize("feature", ["multicast", "cp-async", "ldmatrix", "u8", "pipeline"])
def test_wgmma_gives_the_expected_values(check, feature):
    case = replace(case_with(family(Mode.GPU, "sm_90"), feature), select_stage=True)
    verdict = check(Mode.GPU, None, case)
    assert verdict.kind is Kind.PASS, verdict.detail
