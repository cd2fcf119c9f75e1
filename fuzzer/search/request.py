"""What the user asked for, and the modes and architectures that could meet it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.registry import BACKENDS
from fuzzer.execution.gpu import find_gpu
from fuzzer.execution.target import Target, make_target
from fuzzer.execution.toolchains import Toolchain
from fuzzer.search.scope import Scope
from fuzzer.verdicts import UsageError


def default_archs(backend: str, mode: Mode) -> list[str]:
    gpu = find_gpu() if mode is Mode.RETARGET else None
    return [arch for arch in BACKENDS[backend].archs_in(mode) if not (gpu and gpu.arch == arch)]


@dataclass(frozen=True)
class Request:
    """The options that choose targets. What is named must work; the rest may fall back."""

    toolchain: Toolchain
    backends: Sequence[str] = ()
    mode: Mode | None = None
    archs: Sequence[str] = ()
    scope: Scope = field(default_factory=Scope)

    def check(self) -> None:
        """Raises `UsageError` if this machine cannot meet it."""
        _ = self.options

    @cached_property
    def options(self) -> dict[str, list[list[Target]]]:
        """For each backend, the sets of targets that may work, strongest mode first."""
        mode = self.mode or (Mode.COMPILE if self.archs else None)
        options, obstacles = {}, []
        for name in self.backends or BACKENDS:
            modes = [self._targets(name, each) for each in ([mode] if mode else Mode)]
            if not mode and Mode.RETARGET in BACKENDS[name].modes:
                modes[0] += modes.pop(1)  # the native run takes turns with other GPUs' code
            if not mode and BACKENDS[name].shares_with_cpu:
                modes[0] += self._targets(name, Mode.CPU)
            working = [targets for targets in modes if not targets[0].obstacle()]
            narrowed = ([t for t in ts if self.scope.families(t.platform)] for ts in working)
            if usable := list(filter(None, narrowed)):
                options[name] = usable
            elif working:
                obstacles.append(f"{name}: no case here meets --only and --without")
            else:
                obstacles.append(f"{name}: {modes[-1][0].obstacle()}")
        if obstacles and (self.backends or not options):
            raise UsageError("\n".join(obstacles))
        for target in (t for modes in options.values() for t in modes[0]):
            if self.archs and not target.mode.takes_arch and [target.arch] != list(self.archs):
                here = target.arch or "the CPU"
                raise UsageError(
                    f"{mode} mode runs on {here}; for --arch use --mode compile or retarget"
                )
        built = {target.arch for modes in options.values() for target in modes[0]}
        for arch in (arch for arch in self.archs if arch not in built):
            raise UsageError(f"none of {', '.join(options)} builds for {arch} in {mode} mode")
        return options

    def _targets(self, name: str, mode: Mode) -> list[Target]:
        """Of architectures of several vendors, each backend takes those that it can."""
        known = [arch for arch in self.archs if BACKENDS[name].builds_for(arch, mode)]
        archs = known or self.archs or default_archs(name, mode)
        return list(dict.fromkeys(make_target(name, self.toolchain, mode, a) for a in archs))


def every_platform(toolchain: Toolchain) -> list[Platform]:
    """Each mode of each installed backend, whether or not this machine can run it."""
    targets = (
        Target(name, toolchain, mode, None if mode is Mode.CPU else arch)
        for name, backend in BACKENDS.items()
        for mode in backend.modes
        for arch in backend.archs_in(mode)
    )
    return [target.platform for target in dict.fromkeys(targets) if target.versions]
