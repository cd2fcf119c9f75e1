"""Users' Triton kernels: their autotuners' configurations, the hooks, the doubts and the blame."""

import ast
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from fuzzer.backends.platform import Mode
from fuzzer.backends.triton.kernel_files import KERNEL_FILES
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.target import make_target
from fuzzer.kernels import file, tasks
from fuzzer.kernels.blame import Culprit, blame
from fuzzer.kernels.builds import Bench, Build, describe, prepare
from fuzzer.kernels.collection import is_kernel_file
from fuzzer.kernels.evidence import Subject, gather
from fuzzer.kernels.reduction import moves, program
from fuzzer.kernels.reduction.goal import Goal, attempt
from fuzzer.kernels.reduction.repro import write_repro
from fuzzer.pools.slot import Slot
from fuzzer.verdicts import Kind, UsageError

GRAM = Path(__file__).with_name("kernels") / "specialised_gram.py"
TWO_TUNERS = """\
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

PARAMETERS = {"n": [16, 32]}

def resize(arguments):
    arguments["x"].block_shape = [arguments["WIDTH"]]

def fitting(configs, arguments, **_):
    return [each for each in configs if each.kwargs["WIDTH"] <= arguments["x"].shape[0]]

@triton.autotune(
    [triton.Config({"WIDTH": n}, pre_hook=resize) for n in (32, 16)],
    key=[],
    prune_configs_by={"early_config_prune": fitting},
    reset_to_zero=["out"],
)
@triton.jit
def copy(x, out, WIDTH: tl.constexpr):
    tl.store(out + tl.arange(0, WIDTH), x.load([0]))

@triton.autotune([triton.Config({"STEP": n}, num_warps=n, maxnreg=64) for n in (1, 2)], key=[])
@triton.jit
def bump(arrays, STEP: tl.constexpr):
    tl.static_assert(STEP == 1, "it steps too far")
    at = arrays[0] + tl.arange(0, 16)
    tl.store(at, tl.load(at, tl.arange(0, 16) < 9) + STEP, tl.arange(0, 16) < 9)

@triton.autotune([triton.Config({}, num_warps=n) for n in (1, 2)], key=[])
@triton.jit
def unused(out):
    pass

class Steps:
    def run(self, out):
        bump[(1,)]((out,))

def arrays(data, *, n):
    return data.exact(n, "float32"), data.output(n, "float32")

def launch(x, out, **_):
    copy[(1,)](TensorDescriptor.from_tensor(x, [1]), out)
    Steps().run(out)

def reference(x, out, **_):
    out[...] = x
"""


@pytest.fixture(scope="module")
def slot():
    slot = Slot(Deadline())
    yield slot
    slot.runner.close()


@pytest.fixture(scope="module")
def target():
    return make_target("triton", toolchains.resolve(None), Mode.COMPILE, "sm_90")


@pytest.fixture(scope="module")
def two_tuners(tmp_path_factory, slot, target):
    path = tmp_path_factory.mktemp("kernel") / "k.py"
    path.write_text(TWO_TUNERS)
    return (kernel := file.read(path)), describe(slot, kernel, target)


def test_each_configuration_of_each_launched_autotuner_is_checked_alone(slot, target, two_tuners):
    kernel, space = two_tuners
    points = list(space.matching("n=16"))
    assert (space.size, space.words(points[3])) == (
        8,
        "n=16,copy.WIDTH=16,copy.num_warps=4,copy.num_stages=3,copy.pre_hook=resize",
    )
    kinds = [tasks.run_point(slot, kernel, space, [target], x).verdict.kind for x in points]
    assert kinds == [Kind.PASS, Kind.REJECTED, Kind.NOT_RUN, Kind.PASS]
    assert list(space.matching("bump.STEP=2,bump.maxnreg=64")) == [(0, 1), (1, 1)]
    with pytest.raises(UsageError, match="no tuning has"):
        space.matching("bump.STEP=2,bump.num_warps=1")


def test_an_autotuner_that_cannot_be_listed_is_not_passed_over(slot, target, two_tuners):
    kernel, space = two_tuners
    late = "triton.autotune([triton.Config({'STEP': 1})] * 2, [])(bump.fn)[(1,)]"
    kernel = replace(kernel, text=kernel.text.replace("bump[(1,)]", late))
    verdict = tasks.run_point(slot, kernel, space, [target], (0, 0)).verdict
    assert (verdict.kind, "must be made on import" in verdict.signature) == (Kind.NOT_RUN, True)


def test_the_builds_with_checks_compile_and_a_foreign_option_is_refused(slot, target, two_tuners):
    kernel, _ = two_tuners
    bench = Bench(slot, kernel, (0, 0), prepare(slot, kernel, target, (0, 0)))
    builds = [Build(target, (hook,)) for hook in (KERNEL_FILES.checked, KERNEL_FILES.isolated)]
    assert [bench.run(build).verdict.kind for build in builds] == [Kind.PASS] * 2
    on_amd = bench.run(Build(replace(target, arch="gfx942"))).verdict
    assert (on_amd.kind, "maxnreg" in on_amd.signature) == (Kind.REJECTED, True)


def test_a_fault_in_one_configuration_is_blamed_and_reduced(slot, target, tmp_path):
    kernel = file.read(GRAM)
    subject, space = Subject(kernel), describe(slot, kernel, target)
    assert is_kernel_file(GRAM)
    (point,) = space.matching("SPLIT=True")
    failed = tasks.run_point(slot, kernel, space, [target], point)
    evidence = gather(slot, subject, point, failed.build, failed.verdict)
    said = blame(subject, evidence, [])
    assert (said.culprit, "no options in tl.range" in said.avoided_by) == (Culprit.COMPILER, True)

    text = program.pinned(program.with_one_tuning(kernel, space.tuning(point)), space, point)
    ((_, text),) = moves.candidates(text.replace("total *= scale", "pass"), moves.launch_arguments)
    assert "scale" not in text and "[triton.Config({'SPLIT': True}, num_warps=4," in text
    goal = Goal.of(evidence)
    repro = tmp_path / "repro.py"
    repro.write_text(write_repro(subject, goal, text, attempt(slot, subject, goal, text, False)))
    log = subprocess.run([sys.executable, "-I", repro], capture_output=True, text=True).stderr
    assert "unsupported load type for producer commit" in log


@pytest.mark.parametrize(
    ("body", "doubt"),
    [
        ("tl.store(out + i * n, tl.load(x + i * n, i < n, 0))", None),
        ("tl.store(out + i, tl.load(x + i, mask=i < n))", "no `other`"),
        ("tl.store(out + i, tl.load(x + tl.multiple_of(i, 4)))", "a promise"),
        ("tl.atomic_add(out + i, 1)", "order of writes"),
        ("p = i + out; p += n; tl.store(p, tl.load(out + i))", "through `out`"),
        ("tl.store(out + i, fetch(place=out + n))", "through `out`"),
        ("d = tl.make_tensor_descriptor(x, [n], [1], [8]); d.store([0], d.load([8]))", "`x`"),
        ("out.store([0], i); out.store([4], i)", "more than once"),
        ("tl.store(out + i, tl.inline_asm_elementwise('', '', [i]))", "not Triton's"),
    ],
)
def test_what_may_be_undefined_is_doubted(body, doubt):
    helper = "@triton.jit\ndef fetch(place):\n    return tl.load(place)\n"
    kernel = f"@triton.jit\ndef kernel(x, out, n):\n    i = tl.arange(0, 8)\n    {body}\n"
    doubts = list(KERNEL_FILES.doubts(ast.parse(helper + kernel), []))
    assert [doubt in each for each in doubts] == [True] * bool(doubt)


def test_a_bare_array_can_be_reinterpreted():
    code = (
        KERNEL_FILES.hooks.read_text()
        + "\nimport numpy\nwith compile_only('sm_90'):\n"
        + "    print(triton.reinterpret(numpy.zeros(4, 'uint8'), tl.float8e5).dtype)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "fp8e5\n"
