import pytest

from fuzzer.backends.cute.staging.case import Buffer, StagingCase
from fuzzer.backends.cute.staging.family import Stagings
from fuzzer.backends.platform import Mode
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import make_target
from fuzzer.reduce.shrinker import Shrinker
from fuzzer.search.scope import Scope
from fuzzer.verdicts import Kind
from strategies.case import InvalidCase

# One helper takes the wrong number of stages for one width.
SHORT_OF_A_STAGE = """
import sys
if "worker_main" in " ".join(sys.orig_argv):
    from cutlass.utils import hopper_helpers
    real = hopper_helpers.make_smem_layout_b
    hopper_helpers.make_smem_layout_b = lambda order, tile, dtype, stages: real(
        order, tile, dtype, 1 if dtype.width == 64 else stages
    )
"""


def test_drawn_layouts_pass_and_a_planted_bug_shrinks_to_its_helper(patched_toolchain):
    toolchain = toolchains.resolve(patched_toolchain(SHORT_OF_A_STAGE))
    target = make_target("cute", toolchain, Mode.CPU, None)
    family = Stagings(target.platform)
    # Hopper's epilogue helper has an open bug with Boolean.
    sound = Scope((("staging",),), frozenset({"bool", "hopper-b"}))
    planted = StagingCase((Buffer("blackwell-epi"), Buffer("hopper-b", "u64", 40, 24, True, 3)))
    with Runner() as runner:

        def kind(case):
            return runner.run(target, family.trial(case), Deadline()).kind

        for index in range(6):
            assert kind(sound.draw(target.platform, 0, index).case) is Kind.PASS
        shrinker = Shrinker(planted, family, lambda case: kind(case) is Kind.WRONG_RESULT)
        shrinker.shrink()
    assert shrinker.best == StagingCase((Buffer("hopper-b", "f64", 8, 8, stages=3),))


@pytest.mark.parametrize(
    "buffer",
    [
        Buffer("hopper-epi", "print()"),
        Buffer("hopper-epi", "i8", length=8),
        Buffer("hopper-a", "bool"),
        Buffer("blackwell-epi", advised=True),
    ],
)
def test_a_buffer_without_a_defined_layout_is_refused(tiles, buffer):
    with pytest.raises(InvalidCase):
        Stagings(tiles("cute").platform).validate(StagingCase((buffer,)))
