"""A confirmed failure, as `case.json` records it."""

import hashlib
from enum import StrEnum
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from packaging.version import Version

from fuzzer.backends.backend import Backend, Mode, Platform
from fuzzer.backends.registry import BACKENDS
from fuzzer.families.family import Family
from fuzzer.families.registry import family_of
from fuzzer.verdicts import Verdict
from strategies.cases import Case

FORMAT = 2


class Status(StrEnum):
    NEW = "new"
    REPORTED = "reported"
    FIXED = "fixed"
    WONT_FIX = "wont-fix"


class Finding(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: Literal[2] = 2
    backend: str
    mode: Mode
    arch: Annotated[str, Meta(pattern=r"^sm_[0-9]{2,3}\Z")] | None
    toolchain: dict[str, str]  # versions by distribution
    gpu: str | None = None
    verdict: Verdict
    shrunk: bool  # False if time ran out first
    status: Status = Status.NEW
    upstream: str | None = None
    fixed_in: str | None = None
    program: Case

    @property
    def dsl(self) -> Backend:
        return BACKENDS[self.backend]

    @property
    def version(self) -> str:
        return self.toolchain[self.dsl.distribution]

    @property
    def family(self) -> Family[Any]:
        platform = Platform(self.backend, self.mode, self.arch, Version(self.version))
        return family_of(self.program, platform)

    @property
    def features(self) -> frozenset[str]:
        return self.family.features(self.program)

    @property
    def signature(self) -> str:
        """Where no message tells failures apart, their program's features do."""
        if not self.dsl.is_anonymous(self.verdict):
            return self.verdict.signature
        return f"{self.verdict.signature}: {', '.join(sorted(self.features)) or 'copy'}"

    @property
    def new_id(self) -> str:
        digest = hashlib.sha256(f"{self.backend} {self.version} {self.signature}".encode())
        return f"{self.verdict.kind}-{digest.hexdigest()[:8]}"

    def is_expected_on(self, version: str) -> bool:
        """Whether the record says that this release of the DSL has the bug."""
        if self.fixed_in:
            return Version(version) < Version(self.fixed_in)
        return self.status is not Status.FIXED or Version(version) <= Version(self.version)

    def explains(self, verdict: Verdict, case: Case) -> bool:
        """Whether a failure looks like this one. For an anonymous one that is only a guess."""
        if not self.verdict.matches(verdict):
            return False
        if not self.dsl.is_anonymous(verdict):
            return True
        if type(case) is not type(self.program):
            return False
        ours, theirs = self.features, self.family.features(case)
        return ours <= theirs if ours else not theirs
