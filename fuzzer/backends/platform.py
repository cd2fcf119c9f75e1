"""Where a case is meant to run, as far as that decides what is drawn and how it is spelled."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from packaging.version import Version


class Mode(StrEnum):
    """How a case is run. The strongest mode comes first."""

    GPU = "gpu"
    RETARGET = "retarget"
    CPU = "cpu"
    COMPILE = "compile"

    @property
    def on_gpu(self) -> bool:
        return self in (Mode.GPU, Mode.RETARGET)

    @property
    def takes_arch(self) -> bool:
        """Whether the architecture is a choice. The other modes run on what the machine has."""
        return self in (Mode.RETARGET, Mode.COMPILE)


@dataclass(frozen=True)
class Platform:
    """One release of a DSL, in one mode, for one architecture."""

    backend: str
    mode: Mode
    arch: str | None  # such as "sm_90"; None in `cpu` mode
    release: Version  # of the DSL

    @property
    def sm(self) -> int | None:
        """The number of its architecture, if that is NVIDIA's."""
        return int(self.arch[3:]) if self.arch and vendor_prefix(self.arch) == "sm_" else None

    def has(self, release: str) -> bool:
        """Whether it is that release or a later one. A pre-release counts as its release."""
        return _is_at_least(self.release, release)

    def lacks(self, since: Mapping[str, str]) -> frozenset[str]:
        """The features that came after it, given the first release with each."""
        return frozenset(name for name, first in since.items() if not self.has(first))


@functools.cache
def _is_at_least(release: Version, other: str) -> bool:
    return Version(release.base_version) >= Version(other)


def vendor_prefix(arch: str) -> str:
    """What the names of one vendor's architectures start with: NVIDIA's `sm_` or AMD's `gfx`."""
    return arch[:3]
