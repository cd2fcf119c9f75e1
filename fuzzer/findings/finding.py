"""A confirmed failure, as `case.json` records it."""

import hashlib
from enum import StrEnum
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field
from packaging.version import Version

from fuzzer.backends.backend import Backend, Mode, Platform
from fuzzer.backends.registry import BACKENDS
from fuzzer.execution.sanitizer import Tool
from fuzzer.families.family import Family
from fuzzer.families.registry import family_of
from fuzzer.verdicts import Kind, Verdict
from strategies.cases import Case

FORMAT = 3
ARCHITECTURE = "architecture"  # an axis of the edge

# It goes into Markdown and a repro, so it holds nothing that either would act on.
Label = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_ =/.,-]{1,80}\Z")]


class Status(StrEnum):
    NEW = "new"
    REPORTED = "reported"
    FIXED = "fixed"
    WONT_FIX = "wont-fix"


class Result(StrEnum):
    FAILS = "fails"
    PASSES = "passes"
    FAILS_OTHERWISE = "fails otherwise"
    NOT_RUN = "compiled, not run"
    REFUSED = "refused"


class Row(Struct, frozen=True, forbid_unknown_fields=True):
    """What the case does when its `axis` has this `value`, and nothing else changes."""

    axis: Label
    value: Label
    result: Result


class Control(Struct, frozen=True, forbid_unknown_fields=True):
    """The nearest case that passes."""

    axis: Label
    value: Label
    program: Case


class Finding(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: Literal[3] = 3
    backend: str
    mode: Mode
    arch: Annotated[str, Meta(pattern=r"^sm_[0-9]{2,3}\Z")] | None
    toolchain: dict[str, str]  # versions by distribution
    gpu: str | None = None
    tool: Tool | None = None  # the sanitizer, if the failure shows only under one
    verdict: Verdict
    shrunk: bool  # False if time ran out first
    status: Status = Status.NEW
    upstream: str | None = None
    fixed_in: str | None = None
    sanitizer: dict[Tool, Verdict] = field(
        default_factory=dict
    )  # what each tool said of a wrong result
    edge: Annotated[tuple[Row, ...], Meta(max_length=256)] = ()
    program: Case
    control: Control | None = None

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
    def where(self) -> str | None:
        if self.mode is Mode.RETARGET:
            return f"{self.arch} PTX on {self.gpu}"
        return self.gpu or self.arch

    @property
    def table(self) -> dict[str, dict[Result, list[str]]]:
        """The edge's values by axis and result, with numbers in order."""
        table: dict[str, dict[Result, list[str]]] = {row.axis: {} for row in self.edge}
        for row in sorted(self.edge, key=lambda row: int(row.value) if row.value.isdigit() else 0):
            table[row.axis].setdefault(row.result, []).append(row.value)
        return table

    @property
    def new_id(self) -> str:
        digest = hashlib.sha256(f"{self.backend} {self.version} {self.signature}".encode())
        return f"{self.verdict.kind}-{digest.hexdigest()[:8]}"

    def is_expected_on(self, version: str) -> bool:
        """Whether the record says that this release of the DSL has the bug."""
        if self.fixed_in:
            return Version(version) < Version(self.fixed_in)
        return self.status is not Status.FIXED or Version(version) <= Version(self.version)

    def explains(self, verdict: Verdict, case: Case, arch: str | None = None) -> bool:
        """Whether a failure looks like this one. For an anonymous one that is only a guess."""
        if not (self.verdict.matches(verdict) or self._may_cause(verdict)):
            return False
        if not self.dsl.is_anonymous(verdict):
            return True
        if arch and Row(ARCHITECTURE, arch, Result.PASSES) in self.edge:
            return False
        if type(case) is not type(self.program):
            return False
        ours, theirs = self.features, self.family.features(case)
        return ours <= theirs if ours else not theirs

    def _may_cause(self, report: Verdict) -> bool:
        """Whether the sanitizer would say this of the case. Untried, it may report a race."""
        untried = self.verdict.kind is Kind.WRONG_RESULT and not self.sanitizer
        return any(map(report.matches, self.sanitizer.values())) or (
            untried and report.kind is Kind.RACE
        )
