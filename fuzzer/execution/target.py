"""Where a trial runs: a backend of a toolchain, in a mode, for an architecture."""

from dataclasses import dataclass

from packaging.version import Version

from fuzzer.backends.backend import Backend
from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.registry import BACKENDS
from fuzzer.execution.gpu import find_gpu
from fuzzer.execution.sanitizer import PROGRAM, Tool, find_sanitizer
from fuzzer.execution.toolchains import CUPY, Toolchain


@dataclass(frozen=True)
class Target:
    name: str  # of the backend
    toolchain: Toolchain
    mode: Mode
    arch: str | None  # None in `cpu` mode
    tool: Tool | None = None  # with one, the verdict is the sanitizer's and not that on the values

    @property
    def backend(self) -> Backend:
        return BACKENDS[self.name]

    @property
    def versions(self) -> dict[str, str]:
        return self.toolchain.versions(self.backend)

    @property
    def platform(self) -> Platform:
        release = Version(self.versions[self.backend.distribution])
        return Platform(self.name, self.mode, self.arch, release)

    def obstacle(self) -> str | None:
        """Why the target cannot work here and the remedy, as far as shows without running it."""
        backend = self.backend
        if self.mode not in backend.modes:
            return f"{backend.title} has no {self.mode} mode"
        if self.arch and not backend.builds_for(self.arch, self.mode):
            return f"{backend.title} does not build for {self.arch} in {self.mode} mode"
        if not self.versions:
            return f"{backend.distribution} is not installed: pip install '{backend.requirement}'"
        if too_old := self.toolchain.too_old(backend):
            return too_old
        if self.mode.on_gpu and not find_gpu():
            return "no GPU found: needs an NVIDIA driver and a card in CUDA_VISIBLE_DEVICES"
        if self.mode.on_gpu and not self.toolchain.has_cupy:
            return f"CuPy is not installed: {self.toolchain.remedy(f'pip install {CUPY}')}"
        if self.tool and not find_sanitizer():
            return f"{PROGRAM} is not installed: it comes with the CUDA Toolkit"
        return None

    def __str__(self) -> str:
        return " ".join(filter(None, (self.name, self.mode, self.arch, self.tool)))


def make_target(
    name: str, toolchain: Toolchain, mode: Mode, arch: str | None, tool: Tool | None = None
) -> Target:
    """A target on this machine. `arch` counts only in a mode that takes one."""
    if not mode.takes_arch:
        gpu = find_gpu() if mode is Mode.GPU else None
        arch = gpu.arch if gpu else None
    return Target(name, toolchain, mode, arch, tool)
