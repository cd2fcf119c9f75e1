"""What can come of running one case."""

from dataclasses import dataclass
from enum import StrEnum


class Kind(StrEnum):
    PASS = "pass"
    WRONG_RESULT = "wrong-result"
    CRASH = "crash"
    INTERNAL_ERROR = "internal-error"
    HANG = "hang"
    REJECTED = "rejected"  # the DSL's clear refusal: our fault, never a finding
    ENVIRONMENT = "environment-fault"  # never a finding

    @property
    def is_failure(self) -> bool:
        return self not in (Kind.PASS, Kind.REJECTED, Kind.ENVIRONMENT)


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    signature: str = ""  # the same for every case that fails in the same way
    detail: str = ""

    def matches(self, other: "Verdict") -> bool:
        return (self.kind, self.signature) == (other.kind, other.signature)


class UsageError(Exception):
    """Bad input or a missing part of the environment. The message names the cause."""
