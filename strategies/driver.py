"""Drives Hypothesis from our own loop: draws case (seed, index), and shrinks it later."""

import contextlib
import itertools
import random
from collections.abc import Callable
from dataclasses import dataclass

from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis import seed as with_seed
from hypothesis.database import InMemoryExampleDatabase
from hypothesis.errors import Flaky

from strategies.ir.capabilities import Capabilities
from strategies.ir.nodes import Program
from strategies.programs import programs

# `@given` mutates its last example, so shapes come in clumps. Random bytes spread evenly.
_ENTROPY_BYTES = 16384

_SETTINGS = settings(
    database=None,
    deadline=None,
    derandomize=False,
    phases=[Phase.reuse, Phase.shrink],
    print_blob=False,
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
    verbosity=Verbosity.quiet,
)


@dataclass(frozen=True)
class Drawn:
    program: Program
    entropy: bytes  # its meaning changes with Hypothesis and the strategies, so it is never saved


class StopShrinking(BaseException):
    """Ends a shrink at once. Hypothesis would take an `Exception` for another failure."""


class _StillFails(Exception):
    pass


def draw_case(capabilities: Capabilities, seed: int, index: int) -> Drawn:
    drawn: list[Program] = []

    @_SETTINGS
    @given(programs(capabilities))
    def collect(program: Program) -> None:
        drawn.append(program)

    # A rare program needs more choices than Hypothesis allows.
    for attempt in itertools.count():
        entropy = random.Random(f"{seed}/{index}/{attempt}").randbytes(_ENTROPY_BYTES)
        collect.hypothesis.fuzz_one_input(entropy)  # type: ignore[attr-defined]
        if drawn:
            break
    return Drawn(drawn[0], entropy)


def shrink_case(
    capabilities: Capabilities, entropy: bytes, fails: Callable[[Program], bool]
) -> None:
    """Offers `fails` ever simpler programs, until it raises `StopShrinking` or none is left."""

    @settings(_SETTINGS, database=InMemoryExampleDatabase())
    @with_seed(0)  # it turns the database off, so the settings above must come after it
    @given(programs(capabilities))
    def holds(program: Program) -> None:
        if fails(program):
            raise _StillFails

    with contextlib.suppress(StopShrinking, _StillFails, Flaky):
        try:
            holds.hypothesis.fuzz_one_input(entropy)  # type: ignore[attr-defined]
        except _StillFails:
            holds()  # starts from the failure that the call above left in the database
