"""What the rest of the fuzzer needs from a DSL."""

import math
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from packaging.version import Version

from fuzzer.backends.classify import Rule
from fuzzer.verdicts import Kind, Verdict
from strategies.ir.capabilities import Capabilities
from strategies.ir.nodes import Program

TIME_LIMIT_S = 60.0  # for one case; generated kernels take a few seconds at most


class Mode(StrEnum):
    """Strongest first."""

    GPU = "gpu"
    RETARGET = "retarget"
    CPU = "cpu"
    COMPILE = "compile"

    @property
    def on_gpu(self) -> bool:
        return self in (Mode.GPU, Mode.RETARGET)

    @property
    def takes_arch(self) -> bool:
        """The others run on what the machine has."""
        return self in (Mode.RETARGET, Mode.COMPILE)


@dataclass(frozen=True)
class Platform:
    """What decides which cases can be drawn, and how they are spelled."""

    backend: str
    mode: Mode
    arch: str | None  # such as "sm_90"; None in `cpu` mode
    release: Version  # of the DSL


@dataclass(frozen=True)
class Source:
    """A module that holds a kernel, as it is both run and filed upstream.

    In `compile` mode it defines `build()`. Otherwise it defines `launch(*arrays, *scalars)`, for
    NumPy arrays in `cpu` mode and CuPy arrays on a GPU. bf16 and fp8 travel as their bits,
    in uint16 and uint8.
    """

    imports: frozenset[str]
    body: str

    @property
    def text(self) -> str:
        return "\n".join(sorted(self.imports, key=_import_order)) + "\n\n" + self.body


def _import_order(line: str) -> tuple[bool, str]:
    module = line.split()[1]
    return module.partition(".")[0] not in sys.stdlib_module_names, module


@dataclass(frozen=True)
class Backend:
    name: str
    title: str
    distribution: str
    requirement: str  # what to install for it
    oldest: str  # the first release that the emitter knows
    companions: tuple[str, ...]  # other distributions whose versions belong in a report
    capabilities: Mapping[Mode, Capabilities]
    emit: Callable[[Program, Platform], Source]
    rules: tuple[Rule, ...]
    environment: Mapping[str, str] = field(default_factory=dict)  # `{scratch}` is filled in
    # Added in `compile` mode, so that a verdict does not depend on the machine's own GPU.
    compile_environment: Mapping[str, str] = field(default_factory=dict)
    set_up: Mapping[Mode, Path] = field(default_factory=dict)  # a script for a new worker to run
    since: Mapping[str, str] = field(default_factory=dict)  # the first release with a feature
    least_arch: Mapping[str, int] = field(default_factory=dict)  # the first sm_N with a feature
    patience_s: float = TIME_LIMIT_S  # of the search, before a hang is suspected
    vague: tuple[str, ...] = ()  # messages that say nothing about the cause

    def is_anonymous(self, verdict: Verdict) -> bool:
        """Whether unrelated bugs often share the signature, as all segfaults of an assembler do."""
        silent = verdict.kind in (Kind.WRONG_RESULT, Kind.CRASH, Kind.RACE)
        return silent or any(message in verdict.signature for message in self.vague)

    def absent(self, platform: Platform) -> frozenset[str]:
        """The features of the capabilities that this release or architecture lacks."""
        release = Version(platform.release.base_version)
        arch = int(platform.arch.removeprefix("sm_")) if platform.arch else math.inf
        late = {name for name, first in self.since.items() if release < Version(first)}
        return frozenset(late.union(name for name, n in self.least_arch.items() if arch < n))
