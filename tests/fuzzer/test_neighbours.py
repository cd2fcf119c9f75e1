"""The variations in a finding's table."""

import contextlib

import msgspec
import pytest
from msgspec.structs import replace
from packaging.version import Version

from fuzzer.backends.cute.layout.nodes import LayoutCase, Plain, RunTime, Step
from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.registry import family_of
from fuzzer.findings import Label
from fuzzer.search.scope import Scope, catalogue
from strategies.case import InvalidCase
from strategies.tile.ir.nodes import Call, Const, Let, Load, Store

ORIGIN = (Const(0), Const(0))


def settled(family, case):
    for axis, value, candidate in family.variations(case):
        with contextlib.suppress(InvalidCase):
            yield (axis, value), family.settle(candidate)


def test_a_pair_of_products_is_varied_along_each_axis(tiles, program):
    def product(row):
        return Call("mma", ("t0", Load("a0", (Const(row), Const(0))), "t1"))

    family = tiles("cutile")
    case = program(
        Let("t0", Call("full", (Const(1.0, "f32"),), shape=("TM", "TM"))),
        Let("t1", Load("a0", ORIGIN)),
        Store("out0", ORIGIN, Call("add", (product(1), product(2)))),
        dtype="f16",
        size=16,
        peak=1,
        threads=128,
    )
    case = family.settle(replace(case, outputs=(replace(case.outputs[0], dtype="f32"),)))
    found = dict(settled(family, case))
    assert [value for axis, value in found if axis == "TM"] == ["16", "8", "32", "4", "64"]
    assert {
        ("mma dtypes", "bf16 to f32"),
        ("mma dtypes", "tf32 to f32"),
    } < found.keys()
    assert {"num_ctas=2", "no-tma"} < set(family.settings(case))
    without_tma = family.with_setting(case, "no-tma")
    assert without_tma.options == ("no-tma",)
    assert family.with_setting(without_tma, "no-tma") == without_tma
    assert family.with_setting(without_tma, "no no-tma") == case
    assert "shared-accumulator" in family.features(case)
    assert "shared-accumulator" not in family.features(found["aliasing", "distinct accumulators"])
    chained = family.features(found["aliasing", "chained accumulators"])
    assert chained ^ family.features(case) == {"chained-accumulator", "shared-accumulator"}


def test_a_layout_is_varied_in_its_numbers_and_its_swizzle():
    def case(stride, *swizzle):
        return LayoutCase(Plain(8, stride), (Step("swizzle", (*swizzle, 0)),), ("index",))

    failing = case(RunTime(2), 1, 1, 1)
    family = family_of(failing, Platform("cute", Mode.CPU, None, Version("99")))
    found = dict(settled(family, failing))
    assert found["numbers", "all constant"] == case(2, 1, 1, 1)
    assert found["swizzle", "1,1,1"] == failing
    assert found["swizzle", "3,3,3"] == case(RunTime(2), 3, 3, 3)


@pytest.mark.parametrize("backend", ["cutile", "warp", "cute"])
def test_every_feature_can_be_saved_as_a_label(backend):
    platforms = [Platform(backend, Mode.COMPILE, a, Version("99")) for a in ("sm_90", "sm_100")]
    names = set().union(*catalogue(platforms).values())
    for index in range(15):
        case = Scope().draw(platforms[index % 2], 0, index).case
        names |= family_of(case, platforms[index % 2]).features(case)
    assert msgspec.convert(sorted(names), list[Label])
