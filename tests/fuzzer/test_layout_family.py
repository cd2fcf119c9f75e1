import numpy as np
import pytest

from fuzzer.backends.cute.layout.family import Layouts
from fuzzer.backends.cute.layout.nodes import LayoutCase, Plain, RunTime, Step
from fuzzer.backends.cute.layout.queries import QUERIES
from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import trial_of
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.gpu import find_gpu
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import make_target
from fuzzer.reduce.shrinker import Shrinker
from fuzzer.verdicts import Kind
from oracles.data import GUARD
from strategies.driver import draw
from strategies.swarm import Selection

# These meet open bugs of the DSL, as unsigned tensors do.
BUGGY = "swizzle", "constant_index", "increment_coord"
SOUND = Selection(banned=frozenset({*BUGGY, "u8", "u16", "u32", "u64"}))

WRONG_COMPLEMENT = """
import sys
if "worker_main" in " ".join(sys.orig_argv):
    import cutlass.cute as cute
    real = cute.complement
    cute.complement = lambda layout, target: real(layout, target * 2)
"""


def on(mode, python=None):
    target = make_target("cute", toolchains.resolve(python), mode, "sm_90")
    return target, Layouts(target.platform)


def cases(family, count):
    def accept(case):
        return SOUND.admits(family.covered(case))

    return [draw(family.strategy(SOUND), f"0/{index}", accept)[0] for index in range(count)]


@pytest.mark.parametrize(("mode", "count"), [(Mode.CPU, 25), (Mode.COMPILE, 5), (Mode.GPU, 15)])
def test_the_compiler_agrees_with_the_model(mode, count):
    if mode is Mode.GPU and not find_gpu():
        pytest.skip("needs a GPU")
    target, family = on(mode)
    swizzled = LayoutCase(
        Plain((8, 16), (16, 1)),
        (Step("swizzle", (2, 2, 2, 0)), Step("tensor"), Step("slice", ((RunTime(3), None),))),
        ("index", "constant_index", "size"),
    )
    with Runner() as runner:
        for case in (*cases(family, count), swizzled):
            verdict = runner.run(target, trial_of(case, target.platform), Deadline())
            assert verdict.kind is Kind.PASS, (verdict, family.emit(case).text)


def test_the_compiler_answers_every_query_as_the_model_does():
    target, _ = on(Mode.CPU)
    grid = LayoutCase(Plain(((2, 2), 3), ((3, 6), 1)), (), tuple(QUERIES))
    broadcast = LayoutCase(Plain((3, (2, 4)), (0, (1, 0))), (Step("tensor"),), ("nullspace",))
    with Runner() as runner:
        for case in (grid, broadcast):
            Layouts(target.platform).validate(case)
            verdict = runner.run(target, trial_of(case, target.platform), Deadline())
            assert verdict.kind is Kind.PASS, verdict


def test_a_planted_bug_is_seen_and_shrinks_to_its_step(patched_toolchain):
    target, family = on(Mode.CPU, patched_toolchain(WRONG_COMPLEMENT))
    case = LayoutCase(
        Plain((4, (2, 2)), (4, (1, 32))),
        (Step("select", ((1, 0),)), Step("complement", (RunTime(128),)), Step("tensor")),
        ("index", "size"),
    )
    with Runner() as runner:

        def fails(candidate):
            return (
                runner.run(target, trial_of(candidate, target.platform), Deadline()).kind
                is Kind.WRONG_RESULT
            )

        assert fails(case)
        shrinker = Shrinker(case, family, fails)
        shrinker.shrink()
    assert [step.op for step in shrinker.best.steps] == ["complement"]
    assert family.features(shrinker.best) == {"complement", "static"}


def test_the_reference_of_a_repro_writes_what_is_expected():
    _, family = on(Mode.CPU)
    for case in cases(family, 25):
        program, (expectation,) = family.interface(case), family.expect(case)
        memory = {name: values.copy() for name, values in expectation.before.items()}
        namespace = {}
        exec(family.reference(case), namespace)
        arrays = [memory[array.name][GUARD:-GUARD] for array in program.arrays]
        namespace["reference"](*arrays, *program.launches[0].scalars)
        for name, expected in expectation.after.items():
            assert np.array_equal(memory[name], expected, equal_nan=True)


def test_an_unsigned_tensor_is_read_widened_and_has_its_highest_bit_set():
    _, family = on(Mode.CPU)
    case = LayoutCase(Plain(64), (Step("tensor"),), ("index",), dtype="u32")
    (expectation,) = family.expect(case)
    assert family.interface(case).outputs[0].dtype == "i64"
    assert expectation.after["out0"].max() >= 2**31
