"""A confirmed failure, as `case.json` records it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import asdict, replace
from packaging.version import Version

from fuzzer.backends.backend import Backend
from fuzzer.backends.family import FEATURELESS, Family
from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.registry import BACKENDS, family_of
from fuzzer.execution.host import Host
from fuzzer.execution.sanitizer import Tool
from fuzzer.options import MAX_NOTE
from fuzzer.verdicts import Kind, Verdict
from strategies.case import Case

FORMAT = 4
MAX_RULES = 64
GPU_REPRO = "repro-gpu.py"  # beside `repro.py`, for a finding from `cpu` mode that a GPU has too
ARCHITECTURE, SETTING = "architecture", "option"  # two axes of the table

_HISTORY = (
    *("found", "status", "upstream", "note", "duplicate_of", "rules"),
    *(
        "fixed_in",
        "introduced_in",
        "releases",
        "assembler_releases",
        "absent_with",
        "valid_because",
    ),
)

# It goes into Markdown and a repro, so it holds nothing that either would act on.
LABEL = r"^[A-Za-z0-9_ =/.,-]{1,80}\Z"
Label = Annotated[str, Meta(pattern=LABEL)]
Arch = Annotated[str, Meta(pattern=r"^(sm_[0-9]{2,3}|gfx[0-9]{2,3}[0-9a-f])\Z")]


class Status(StrEnum):
    NEW = "new"
    REPORTED = "reported"
    FIXED = "fixed"
    WONT_FIX = "wont-fix"


class Result(StrEnum):
    """What a neighbour of the failing case did."""

    FAILS = "fails"
    PASSES = "passes"
    FAILS_OTHERWISE = "fails otherwise"
    NOT_RUN = "compiled, not run"
    REFUSED = "refused"


class Release(StrEnum):
    """What a release of the DSL did with the case."""

    FAILS = "fails"
    PASSES = "passes"
    SKIPPED = "cannot run it"


class ReproStyle(StrEnum):
    """How much a repro does, from least to most."""

    BUILD = "build"  # it only compiles
    PLAIN = "plain"  # one launch on ordinary arrays
    GUARDED = "guarded"  # all that a worker does: every launch, guard zones and input checks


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


class OnGpu(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A finding from `cpu` mode, as it failed on a GPU. These replace its fields in its report."""

    arch: Arch
    gpu: str
    toolchain: dict[str, str]
    host: Host | None
    verdict: Verdict
    repro_style: ReproStyle | None
    program: Case
    control: Control | None


class Excerpt(Struct, frozen=True, forbid_unknown_fields=True):
    """All that differs between the code generated for the control and for the failing case."""

    language: Annotated[str, Meta(max_length=80)]
    diff: Annotated[str, Meta(max_length=4000)]


class Rule(Struct, frozen=True, forbid_unknown_fields=True):
    """Cases with these traits often hit the entry's bug, so a campaign may skip most of them."""

    kind: Kind
    signature: str
    family: str
    traits: tuple[str, ...] | None  # a rule with none never steers
    avoid: tuple[Mode, ...] = ()  # the modes in which a campaign skips most of those cases


class Finding(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: Literal[4] = 4
    backend: str
    mode: Mode
    arch: Arch | None
    toolchain: dict[str, str]  # versions by distribution
    gpu: str | None = None
    host: Host | None = None
    tool: Tool | None = None  # the sanitizer, if the failure shows only under one
    verdict: Verdict
    fingerprint: Annotated[tuple[str, ...], Meta(max_length=32)] = ()  # of a native crash
    found: Annotated[datetime, Meta(tz=True)] | None = None
    shrunk: bool  # False if time ran out first
    status: Status = Status.NEW
    upstream: str | None = None
    fixed_in: str | None = None
    introduced_in: str | None = None  # only if an earlier release is known to pass
    releases: dict[str, Release] = field(default_factory=dict)  # that `bisect` tried
    assembler_releases: dict[str, Release] = field(default_factory=dict)  # under the recorded DSL
    absent_with: Label | None = None  # a companion whose build of the same release lacks the bug
    note: Annotated[str, Meta(max_length=MAX_NOTE)] | None = None  # the owner's own words
    valid_because: Annotated[str, Meta(max_length=MAX_NOTE)] | None = None  # of a refused program
    duplicate_of: Label | None = None  # the ID of an entry with the same cause
    rules: Annotated[tuple[Rule, ...], Meta(max_length=MAX_RULES)] = ()
    sanitizer: dict[Tool, Verdict] = field(default_factory=dict)  # on a wrong result
    neighbours: Annotated[tuple[Row, ...], Meta(max_length=256)] = field(default=(), name="edge")
    other_modes: dict[Mode, Result] = field(default_factory=dict)  # what the same case did there
    on_gpu: OnGpu | None = None
    excerpt: Excerpt | None = None
    repro_style: ReproStyle | None = None  # that was seen to fail; by default the verdict decides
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
    def is_refusal(self) -> bool:
        return self.verdict.kind is Kind.REJECTED

    @property
    def can_retarget(self) -> bool:
        """Whether its case can run for another architecture, and not only be compiled for one."""
        has_mode = self.mode.on_gpu and Mode.RETARGET in self.dsl.modes
        return has_mode and bool(replace(self, mode=Mode.RETARGET).family.catalogue())

    @property
    def stand_in(self) -> str | None:
        """What it ran as, if that is not how people ship the DSL."""
        return self.dsl.stand_in(self.family.emit(self.program)) if self.mode is Mode.CPU else None

    @property
    def as_filed(self) -> "Finding":
        """The form of it that its report shows."""
        if not self.on_gpu:
            return self
        return replace(self, mode=Mode.GPU, on_gpu=None, **asdict(self.on_gpu))

    @property
    def features(self) -> frozenset[str]:
        return self.family.features(self.program)

    @property
    def signature(self) -> str:
        """The verdict's signature, with the case's features where no message tells bugs apart."""
        if not self.dsl.is_anonymous(self.verdict):
            return self.verdict.signature
        return f"{self.verdict.signature}: {', '.join(sorted(self.features)) or FEATURELESS}"

    @property
    def standing(self) -> str:
        fixed = f" in {self.fixed_in}" if self.fixed_in else ""
        return (
            self.status
            + fixed
            + (f", a duplicate of {self.duplicate_of}" if self.duplicate_of else "")
        )

    @property
    def where(self) -> str | None:
        if self.mode is Mode.RETARGET:
            return f"{self.arch} PTX on {self.gpu}"
        return self.gpu or self.arch

    @property
    def has_table(self) -> bool:
        """Whether more of its neighbours have run than the settings, which triage needs at once."""
        return bool(self.control) or any(row.axis != SETTING for row in self.neighbours)

    @property
    def table(self) -> dict[str, dict[Result, list[str]]]:
        """The neighbours' values by axis and result, with numbers in order."""
        table: dict[str, dict[Result, list[str]]] = {row.axis: {} for row in self.neighbours}
        for row in sorted(
            self.neighbours, key=lambda row: int(row.value) if row.value.isdigit() else 0
        ):
            table[row.axis].setdefault(row.result, []).append(row.value)
        return table

    @property
    def new_id(self) -> str:
        features = ", ".join(sorted(self.features)) or FEATURELESS
        name = f"{self.backend} {self.version} {self.verdict.signature}: {features}"
        if self.is_refusal:  # one of each kind is kept, whatever its case
            name = f"{self.backend} {self.version} {self.verdict.gist}"
        digest = hashlib.sha256(name.encode())
        return f"{self.verdict.kind}-{digest.hexdigest()[:8]}"

    def with_history_of(self, old: "Finding") -> "Finding":
        """This further shrink of an old finding, with all that people and `bisect` said of that."""
        kept = {name: getattr(old, name) for name in _HISTORY}
        if self.program == old.program:  # this machine may lack what it took to learn these
            kept |= {"other_modes": old.other_modes | self.other_modes}
            kept |= {"on_gpu": self.on_gpu or old.on_gpu} if self.mode is Mode.CPU else {}
        return replace(self, **kept)

    def is_expected_on(self, version: str) -> bool:
        """Whether the record says that this release of the DSL has the bug."""
        if self.introduced_in and Version(version) < Version(self.introduced_in):
            return False
        if self.is_refusal and Version(version) < Version(self.version):
            return bool(self.introduced_in) or self.releases.get(version) is not Release.PASSES
        if self.fixed_in:
            build, fix = Version(version), Version(self.fixed_in)
            # The labels of a release's development builds have no order.
            return build < fix or bool(fix.local and build != fix and build.public == fix.public)
        return self.status is not Status.FIXED or Version(version) <= Version(self.version)

    def is_expected_with(self, versions: Mapping[str, str]) -> bool:
        """As `is_expected_on`, for a toolchain whose assembler or build may lack the bug too."""
        if self.absent_with in versions:
            return False
        recorded, own = map(self.dsl.assembler_in, (self.toolchain, versions))
        if recorded and own:
            low, high = sorted(map(Version, (recorded, own)))
            passing = (r for r, did in self.assembler_releases.items() if did is Release.PASSES)
            if any(low <= Version(release) <= high for release in passing):
                return False
        return self.is_expected_on(versions[self.dsl.distribution])

    def passes_on(self, arch: str | None) -> bool:
        return arch is not None and Row(ARCHITECTURE, arch, Result.PASSES) in self.neighbours


@dataclass(frozen=True)
class Entry:
    """A finding in a corpus, and its folder there."""

    path: Path
    finding: Finding

    @property
    def id(self) -> str:
        return self.path.name

    @property
    def repro(self) -> Path:
        return self.path / "repro.py"

    @property
    def filed_repro(self) -> Path:
        """The repro that its report holds."""
        return self.path / GPU_REPRO if self.finding.on_gpu else self.repro
