"""Other GPUs' cuTile code on this one. Lowering needs no GPU; running does."""

import dataclasses
import io
import linecache
import types

import pytest
from packaging.version import Version

from fuzzer.backends.cutile.family import CutileTiles
from fuzzer.backends.cutile.retarget.lowering import lower
from fuzzer.backends.cutile.retarget.parameters import pack
from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.registry import trial_of
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.gpu import find_gpu
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import make_target
from fuzzer.retarget import NotRunnable
from fuzzer.search.scope import Scope
from fuzzer.verdicts import Kind
from strategies.interface import Launch
from strategies.tile.ir.nodes import Array, Call, Const, For, Let, Load, Program, Store, Update

FOREIGN = ("sm_80", "sm_86", "sm_89", "sm_100", "sm_120", "sm_121")
ZERO = Const(0)
on_hopper = pytest.mark.skipif(
    not find_gpu() or find_gpu().arch != "sm_90", reason="needs an NVIDIA GPU with sm_90"
)


def matmul(factor="f16", total="f32", side=32, form=None, options=()):
    """Aligned, so that sm_90 and later load by TMA."""
    product = Call("mma", ("t0", Load("a0", ("bid", "i0"), form=form), Load("a1", ("i0", ZERO))))
    return Program(
        dims=(("TM", side), ("TK", 64), ("TN", side)),
        blocks=2,
        threads=128,
        inputs=(
            Array("a0", factor, ("TM", "TK"), (2, 3), (0, 0), peak=3),
            Array("a1", factor, ("TK", "TN"), (3, 1), (0, 0), peak=3, pattern=1),
        ),
        outputs=(Array("out0", total, ("TM", "TN"), (2, 1), (0, 0)),),
        params=("n0",),
        launches=(Launch(0, (3,)),),
        body=(
            Let("t0", Call("full", (Const(1, total),), shape=("TM", "TN"))),
            For("i0", ZERO, "n0", Const(1), (Update("t0", product),)),
            Store("out0", ("bid", ZERO), "t0"),
        ),
        options=options,
    )


@pytest.fixture(autouse=True)
def no_cache(monkeypatch):
    monkeypatch.setenv("CUDA_TILE_CACHE_DIR", "off")


def cubin(case, arch):
    text = CutileTiles(Platform("cutile", Mode.COMPILE, arch, Version("99"))).emit(case).text
    linecache.cache["<case>"] = (len(text), None, text.splitlines(True), "<case>")
    module, buffer = {"__name__": "case"}, io.BytesIO()
    exec(compile(text, "<case>", "exec"), module)
    module["io"] = types.SimpleNamespace(BytesIO=lambda: buffer)
    module["build"]()
    return buffer.getvalue()


def parameters(case, arch):
    arrays = (
        {"data": (2**40 + at * 2**20, False), "shape": case.extents(array), "typestr": typestr}
        for at, (array, typestr) in enumerate(zip(case.arrays, ("<f2", "<f2", "<f4"), strict=True))
    )
    arguments = [*(types.SimpleNamespace(__cuda_array_interface__=x) for x in arrays), 3]
    return pack(lower(cubin(case, arch), "sm_90", 1), arguments, 2**41, arch)


@pytest.mark.parametrize("form", [None, "sliced"])
def test_a_foreign_kernel_gets_the_tensor_maps_of_a_native_one(form):
    native, foreign = (parameters(matmul(form=form), arch) for arch in ("sm_90", "sm_121"))
    assert 128 in map(len, foreign)
    assert foreign == native


def test_what_has_no_exact_equivalent_is_refused():
    with pytest.raises(NotRunnable, match="tcgen05"):
        lower(cubin(matmul(side=128), "sm_100"), "sm_90", 1)


@pytest.fixture(scope="module")
def check():
    toolchain = toolchains.resolve(None)
    with Runner() as runner:

        def check(mode, arch, case, **changes):
            target = make_target("cutile", toolchain, mode, arch)
            trial = trial_of(case, target.platform)
            launches = tuple(dataclasses.replace(x, **changes) for x in trial.launches)
            return runner.run(target, dataclasses.replace(trial, launches=launches), Deadline())

        yield check


@on_hopper
@pytest.mark.parametrize("arch", FOREIGN)
def test_a_foreign_matmul_is_checked(check, arch):
    right = matmul()
    assert check(Mode.RETARGET, arch, right).kind is Kind.PASS
    assert check(Mode.RETARGET, arch, right, scalars=(2,)).kind is Kind.WRONG_RESULT


@on_hopper
@pytest.mark.parametrize(
    "case",
    [matmul("i8", "i32"), matmul(form="sliced"), matmul(options=("num_ctas=2",))],
    ids=["transposed bytes", "tensor maps built by the kernel", "clusters"],
)
def test_the_harder_kernels_run(check, case):
    assert check(Mode.RETARGET, "sm_121", case).kind is Kind.PASS


@on_hopper
def test_a_kernel_that_cannot_run_is_neither_a_pass_nor_a_failure(check):
    kind = check(Mode.RETARGET, "sm_100", matmul(side=128)).kind
    assert (kind, kind.is_failure) == (Kind.NOT_RUN, False)


@pytest.mark.skipif(not find_gpu(), reason="needs an NVIDIA GPU")
@pytest.mark.parametrize("index", range(12))
def test_local_code_sent_the_same_way_agrees_with_its_native_run(check, index):
    arch = find_gpu().arch
    case = Scope().draw(Platform("cutile", Mode.RETARGET, arch, Version("99")), 0, index).case
    assert check(Mode.RETARGET, arch, case).matches(check(Mode.GPU, arch, case))
