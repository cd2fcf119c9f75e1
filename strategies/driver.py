"""Drives Hypothesis from our own loop: draws case (seed, index), and shrinks it later."""

import contextlib
import random
from collections.abc import Callable
from typing import TypeVar

from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis import seed as with_seed
from hypothesis.database import InMemoryExampleDatabase
from hypothesis.errors import Flaky
from hypothesis.strategies import SearchStrategy

C = TypeVar("C")

# `@given` mutates its last example, so shapes come in clumps. Random bytes spread evenly.
_ENTROPY_BYTES = 16384
_MAX_ATTEMPTS = 400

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


class Unreachable(Exception):
    """The strategy gave no case that was acceptable."""


class StopShrinking(BaseException):
    """Ends a shrink at once. Hypothesis would take an `Exception` for another failure."""


class _StillFails(Exception):
    pass


def draw(strategy: SearchStrategy[C], key: str, accept: Callable[[C], bool]) -> tuple[C, bytes]:
    """The case that belongs to `key`, and the bytes that it came from."""
    drawn: list[C] = []

    @_SETTINGS
    @given(strategy)
    def collect(case: C) -> None:
        if accept(case):
            drawn.append(case)

    # Besides what `accept` refuses, a rare case needs more choices than Hypothesis allows.
    for attempt in range(_MAX_ATTEMPTS):
        entropy = random.Random(f"{key}/{attempt}").randbytes(_ENTROPY_BYTES)
        collect.hypothesis.fuzz_one_input(entropy)  # type: ignore[attr-defined]
        if drawn:
            return drawn[0], entropy
    raise Unreachable


def shrink(strategy: SearchStrategy[C], entropy: bytes, fails: Callable[[C], bool]) -> None:
    """Offers `fails` ever simpler cases, until it raises `StopShrinking` or none is left."""

    @settings(_SETTINGS, database=InMemoryExampleDatabase())
    @with_seed(0)  # it turns the database off, so the settings above must come after it
    @given(strategy)
    def holds(case: C) -> None:
        if fails(case):
            raise _StillFails

    with contextlib.suppress(StopShrinking, _StillFails, Flaky):
        try:
            holds.hypothesis.fuzz_one_input(entropy)  # type: ignore[attr-defined]
        except _StillFails:
            holds()  # starts from the failure that the call above left in the database
