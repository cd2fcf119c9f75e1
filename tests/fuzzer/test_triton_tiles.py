"""Tile programs for Triton: what their text means, and where it may be built."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace
from packaging.version import Version

from fuzzer import options
from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.triton.tile.family import TritonTiles
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.gpu import find_gpu
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import make_target
from fuzzer.execution.toolchains import Toolchain
from fuzzer.search.request import Request
from fuzzer.search.scope import Scope
from fuzzer.verdicts import Kind, UsageError
from strategies.case import InvalidCase
from strategies.interface import Launch
from strategies.tile.ir.nodes import Call, Const, For, Let, Load, Store

# The interpreter has no libdevice, assembly, bf16, methods of aggregates or mapped functions.
UNINTERPRETED = frozenset(
    {
        *("tan", "sinh", "cosh", "tanh", "asin", "acos", "atan", "asinh", "atan2", "pow", "cbrt"),
        *("log10", "log1p", "expm1", "trunc", "rint", "add/inline-asm", "bf16", "mma/scaled"),
        *("let/aggregate", "max/mapped", "select/mapped", "let/printed", "let/static-print"),
        *("store/atomic", "store/exchange", "many-blocks", "real", "large"),
    }
)
ORIGIN = (Const(0), Const(0))
A = Load("a0", ORIGIN)


def family(mode=Mode.GPU, arch="sm_90", release="99"):
    return TritonTiles(Platform("triton", mode, arch, Version(release)))


@pytest.fixture
def case(program):
    """`case(*body)`: a valid program over tiles of 16 by 16."""
    return lambda *body, options=(), **given: family().settle(
        replace(program(*body, size=16, threads=128, **given), options=options)
    )


@pytest.fixture(scope="module")
def runner():
    with Runner() as runner:
        yield runner


def test_the_interpreter_gives_the_expected_values():
    scope = Scope((("tile",),), UNINTERPRETED)
    cases = [scope.draw(family().platform, 1, index).case for index in range(8)]
    script = Path(__file__).with_name("triton_interpreter.py")
    trials = pickle.dumps(list(map(family().trial, cases)))
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    printed = subprocess.check_output([sys.executable, script], input=trials, env=environment)
    assert printed.decode().splitlines() == ["None"] * len(cases)


def test_barriers_surround_a_store_only_if_something_else_reaches_its_elements(case):
    def barriers(*body):
        return family().emit(case(*body)).text.count("tl.debug_barrier()")

    def loop(row):
        return For("i0", Const(0), "n0", Const(1), (Store("out0", (row, Const(0)), A),))

    assert barriers(Store("out0", ORIGIN, A)) == barriers(loop("i0")) == 0
    assert barriers(loop(Const(0))) == 2
    assert barriers(Store("out0", ORIGIN, A), Store("out0", ORIGIN, Call("neg", (A,)))) == 4


def test_no_barrier_is_trusted_across_a_cluster(case):
    assert case(Store("out0", ORIGIN, A), options=("num_ctas=2",))
    with pytest.raises(InvalidCase, match="store"):
        case(Store("out0", ORIGIN, A), Store("out0", ORIGIN, A), options=("num_ctas=2",))


def test_a_descriptor_needs_aligned_rows(case):
    body = Store("out0", ORIGIN, replace(A, form="descriptor"))
    assert "make_tensor_descriptor" in family().emit(case(body, trim=(1, 4))).text
    with pytest.raises(InvalidCase, match="load/descriptor"):
        case(body, trim=(0, 1))


def test_specialized_arguments_are_built_as_each_kernel_that_they_give(case):
    counted = For("i0", Const(0), "n0", Const(1), (Store("out0", ("i0", Const(0)), A),))
    launches = tuple(Launch(0, (n0,)) for n0 in (2, 0, 1, 3))
    usual = replace(case(counted), launches=launches)
    one, several = (
        family(Mode.COMPILE).emit(replace(usual, options=options)).text
        for options in ((), ("specialized",))
    )
    assert (one.count("warmup"), several.count("warmup")) == (1, 3)
    assert "do_not_specialize" in one
    assert "do_not_specialize" not in several


def test_block_pointers_are_plain_ones_in_a_release_without_them(case):
    copy = case(Store("out0", ORIGIN, replace(A, form="block-pointer")))
    texts = (family(release=release).emit(copy).text for release in ("3.8.0", "3.9.0"))
    assert ["make_block_ptr" in text for text in texts] == [True, False]


@pytest.mark.parametrize("arch", ["sm_100", "gfx942", "gfx950"])
def test_a_product_builds_for_either_vendor_with_the_options_of_both(runner, case, arch):
    zeros = Call("full", (Const(0, "f32"),), shape=("TM", "TM"))
    product = case(Let("t0", Call("mma", (zeros, A, A))), Store("out0", ORIGIN, "t0"))
    target = make_target("triton", toolchains.resolve(None), Mode.COMPILE, arch)
    both = replace(product, options=("maxnreg=168", "waves_per_eu=2"))
    trial = TritonTiles(target.platform).trial(both)
    assert runner.run(target, trial, Deadline()).kind is Kind.PASS


@pytest.mark.skipif(not find_gpu(), reason="needs an NVIDIA GPU")
@pytest.mark.parametrize("arch", ["sm_80", "sm_89", "sm_120"])
def test_another_gpus_product_runs_here(runner, case, arch):
    zeros = Call("full", (Const(0, "f32"),), shape=("TM", "TM"))
    load = Call("cast", (replace(A, form="descriptor"),), dtype="f16")
    product = case(Store("out0", ORIGIN, Call("mma", (zeros, load, load))))
    target = make_target("triton", toolchains.resolve(None), Mode.RETARGET, arch)
    trial = TritonTiles(target.platform).trial(product)
    asked = trial.source + "\nanswer = triton.runtime.driver.active.get_current_target().arch"
    assert runner.ask(target, asked, Deadline(), 60) == int(arch.removeprefix("sm_"))
    assert runner.run(target, trial, Deadline()).kind is Kind.PASS


def test_each_backend_takes_the_architectures_of_its_own_vendors():
    toolchain = toolchains.resolve(None)

    def built(archs, *backends):
        chosen = Request(toolchain, backends, None, options.archs(archs)).options
        return {name: [target.arch for target in modes[0]] for name, modes in chosen.items()}

    assert built("GFX90A") == {"triton": ["gfx90a"]}
    assert built("sm_100a,gfx942", "warp", "triton") == {
        "warp": ["sm_100"],
        "triton": ["sm_100", "gfx942"],
    }
    for archs in ("gfx942", "sm_90,gfx942"):
        with pytest.raises(UsageError, match="for gfx942 in compile mode"):
            built(archs, "warp")


def test_without_triton_a_campaign_goes_on_unless_it_was_named():
    real = toolchains.resolve(None)
    lacking = Toolchain(real.python, tuple(p for p in real.packages if p[0] != "triton"))
    assert list(Request(lacking).options) == ["cutile", "warp", "cute"]
    with pytest.raises(UsageError, match="triton is not installed: pip install 'triton'"):
        Request(lacking, ["triton"]).check()
