"""What can come of running one case."""

import math
import re
from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar

_TELLING = 40  # characters
_SIGNAL = re.compile(r"(?<=code -)\d+$")
_COUNTED = re.compile(r"(helper|mapped|load)\d+_\d+\b")  # our number, and the DSL's count


class Kind(StrEnum):
    PASS = "pass"
    WRONG_RESULT = "wrong-result"
    CRASH = "crash"
    INTERNAL_ERROR = "internal-error"
    HANG = "hang"
    RACE = "race"  # the values were right, but the sanitizer saw them depend on timing
    NOT_RUN = "not-run"  # it compiled, but cannot be retargeted: no pass and never a finding
    REJECTED = "rejected"  # the DSL's clear refusal: a finding only if the program is valid
    ENVIRONMENT = "environment-fault"  # never a finding

    @property
    def is_failure(self) -> bool:
        return self not in (Kind.PASS, Kind.NOT_RUN, Kind.REJECTED, Kind.ENVIRONMENT)


@dataclass(frozen=True)
class Rate:
    """How often one launch on a GPU, repeated with the same data, gave a wrong result."""

    failures: int
    launches: int

    def __post_init__(self) -> None:
        if not 0 < self.failures <= self.launches:
            raise ValueError("a rate needs at least one failure, and a launch for each")

    def __str__(self) -> str:
        return f"{self.failures} of {self.launches} launches"

    def repeats_for(self, failures: int) -> int:
        """The launches in which to expect so many."""
        return math.ceil(failures * self.launches / self.failures)


@dataclass(frozen=True)
class WrongMap:
    """Where an array is wrong. Its last axis runs across, and the others run down."""

    SIDE: ClassVar[int] = 64  # past this many, neighbours share a cell

    array: str
    shape: tuple[int, ...]
    rows: tuple[str, ...]  # `x` for a cell with a wrong element, and `.` for the others

    def __post_init__(self) -> None:
        if not all(0 < len(part) <= self.SIDE for part in (self.shape, self.rows, *self.rows)):
            raise ValueError(f"a map has 1 to {self.SIDE} rows and columns")


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    signature: str = ""  # the same for every case that fails in the same way
    detail: str = ""
    rate: Rate | None = None
    wrong: WrongMap | None = None

    @property
    def gist(self) -> str:
        """The signature less what varies within one bug.

        A long one goes on to spell out types. And which signal ends an assembler that has corrupted
        its memory is chance. An older record may hold the numbers of a generated function.
        """
        signature = _COUNTED.sub(r"\1", self.signature)
        start = signature.partition("<")[0]
        return start if len(start) >= _TELLING else _SIGNAL.sub("", signature)

    def matches(self, other: "Verdict") -> bool:
        return (self.kind, self.gist) == (other.kind, other.gist)


class UsageError(Exception):
    """Bad input or a missing part of the environment. The message names the cause."""
