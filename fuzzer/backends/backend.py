"""What the rest of the fuzzer needs from a DSL. docs/extending.md shows how to write one."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from fuzzer.backends.description import Vocabulary
from fuzzer.backends.family import Family
from fuzzer.backends.harness import Harness
from fuzzer.backends.kernel_files import KernelFiles
from fuzzer.backends.platform import Mode, Platform, vendor_prefix
from fuzzer.backends.source import Source
from fuzzer.trials import Trial
from fuzzer.verdicts import Kind, Verdict

TIME_LIMIT_S = 60.0  # for one case; generated kernels take a few seconds at most
HANG_LIMIT_S = int(3 * TIME_LIMIT_S)  # for a repro, so that a busy machine is not taken for a hang
USUAL_ARCHS = ("sm_90", "sm_80", "sm_100", "sm_120")


class LogPattern(NamedTuple):
    """Gives `kind` to a log that matches. The signature is its named groups, or the root cause."""

    kind: Kind
    regex: str


class Assembler(NamedTuple):
    """A back end that has releases of its own, so that it can be pinned and bisected alone."""

    distribution: str
    oldest: str
    requirement: str  # what to install beside it, in the place of the DSL's own extras


class GeneratedCode(NamedTuple):
    """How to get the code that a DSL generates for a kernel, for a report to quote."""

    language: str
    # Source to follow the kernel's, which defines `generated(arch)`. `arch` is None for the CPU.
    source: str
    noise: str  # a pattern for the lines that say nothing, such as declarations
    numbering: str  # and one for what any edit renumbers


class ApiArea(NamedTuple):
    """Some of a DSL's public functions, for `scripts/api-coverage` to look for in the kernels."""

    title: str
    prefix: str  # what a kernel calls their module
    functions: list[str]
    left_out: Mapping[str, str]  # by function, why no kernel calls it
    has_goal: bool = True  # whether kernels are meant to call nearly all of them


@dataclass(frozen=True, kw_only=True)
class Backend:
    """One DSL. An entry point of the group `tile_fuzzer.backends` names an instance."""

    name: str  # that of its entry point, and of its folder in a corpus
    title: str
    distribution: str
    requirement: str  # what to install for it
    oldest: str  # the first release that the emitter knows
    modes: tuple[Mode, ...]
    families: tuple[type[Family[Any]], ...]  # the first one gives the control kernel
    shares_with_cpu: bool = False  # whether `cpu` mode takes turns with `gpu`, unless one is named
    # By mode, what a run builds for unless it is told, where that is not `USUAL_ARCHS`.
    archs: Mapping[Mode, tuple[str, ...]] = field(default_factory=dict)
    order: int = 100  # backends are listed, and take their turns, by this and then by name
    companions: tuple[str, ...] = ()  # other distributions whose versions belong in a report
    assembler: Assembler | None = None  # one of those
    package: str | None = None  # what kernels import: its files tell a build from the release
    log_patterns: tuple[LogPattern, ...] = ()
    vague: tuple[str, ...] = ()  # messages that say nothing about the cause
    bug_form: str | None = None  # its upstream's headings, with the fields of `reports.issue`
    vocabulary: Vocabulary = field(default_factory=Vocabulary)  # for its reports
    generated: GeneratedCode | None = None
    toolkit: str | None = None  # source that sets `toolkit` to the CUDA version that it builds with
    harness: type[Harness] = Harness  # the host code of its repros
    # What a source for `cpu` mode runs as, in words, if that is not how people ship the DSL.
    stand_in: Callable[[Source], str | None] = lambda _: None
    environment: Mapping[str, str] = field(default_factory=dict)  # `{scratch}` is filled in
    # Added in `compile` mode, so that a verdict does not depend on the machine's own GPU.
    compile_environment: Mapping[str, str] = field(default_factory=dict)
    set_up: Mapping[Mode, Path] = field(default_factory=dict)  # a script for a new worker to run
    # The dotted names of the functions by which its Python starts a native compiler. The shrink of
    # a failure that comes before them stops each compile there.
    back_ends: tuple[str, ...] = ()
    retarget_hooks: str | None = None  # a module, as `fuzzer.retarget.main` describes it
    kernel_files: KernelFiles | None = None  # with it, `check` takes users' kernels in this DSL
    patience_s: float = TIME_LIMIT_S  # of the search, before a hang is suspected
    api: Callable[[], Iterable[ApiArea]] = tuple  # it may import the DSL

    def is_anonymous(self, verdict: Verdict) -> bool:
        """Whether unrelated bugs often share the signature, as all segfaults of an assembler do."""
        silent = verdict.kind in (Kind.WRONG_RESULT, Kind.CRASH, Kind.RACE)
        return silent or any(message in verdict.signature for message in self.vague)

    def archs_in(self, mode: Mode) -> tuple[str, ...]:
        return self.archs.get(mode, USUAL_ARCHS)

    def builds_for(self, arch: str, mode: Mode) -> bool:
        """Whether it builds for that vendor's GPUs. Only its compiler knows each of them."""
        return vendor_prefix(arch) in map(vendor_prefix, self.archs_in(mode))

    def assembler_in(self, versions: Mapping[str, str]) -> str | None:
        """The assembler's version, among a toolchain's."""
        return versions.get(self.assembler.distribution) if self.assembler else None

    def control(self, platform: Platform) -> Trial:
        """The control kernel, which any working toolchain gets right."""
        family = self.families[0](platform)
        return family.trial(family.control(), "the control kernel")
