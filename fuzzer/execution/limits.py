"""Resource limits under which the control kernel compiles, and a large kernel may not.

A compiler that meets one seldom names it. It fails as it would on a bug of its own.
"""

import os
import resource
import tempfile
from typing import NamedTuple

from fuzzer.backends.backend import HANG_LIMIT_S

_LEAST_ROOM = 64 << 20
_LEAST_FILES = 256


class _Floor(NamedTuple):
    resource: int
    name: str
    flag: str  # of the shell's `ulimit`
    least: int
    unit: str = "KB"


_SCALES = {"KB": 1024}
_FLOORS = (
    _Floor(resource.RLIMIT_FSIZE, "file size", "-f", 256 << 20),
    _Floor(resource.RLIMIT_AS, "address space", "-v", 8 << 30),
    _Floor(resource.RLIMIT_DATA, "data size", "-d", 4 << 30),
    _Floor(resource.RLIMIT_STACK, "stack size", "-s", 8 << 20),  # Linux's default
    _Floor(resource.RLIMIT_CPU, "CPU time", "-t", HANG_LIMIT_S, "s"),
    _Floor(resource.RLIMIT_NOFILE, "open files", "-n", _LEAST_FILES, "files"),
)


def tight_limit() -> str | None:
    """The first limit of this process that is too low, and the remedy."""
    for floor in _FLOORS:
        limit, scale = resource.getrlimit(floor.resource)[0], _SCALES.get(floor.unit, 1)
        if limit != resource.RLIM_INFINITY and limit < floor.least:
            return (
                f"the limit on {floor.name} (ulimit {floor.flag}) is {limit // scale} {floor.unit},"
                f" which may fail a large kernel: raise it to {floor.least // scale} {floor.unit}"
            )
    disk = os.statvfs(tempfile.gettempdir())
    if disk.f_bavail * disk.f_frsize < _LEAST_ROOM:
        lack = f"under {_LEAST_ROOM >> 20} MB free"
    elif disk.f_files and disk.f_favail < _LEAST_FILES:  # some file systems do not count them
        lack = f"room for under {_LEAST_FILES} more files"
    else:
        return None
    return f"the temporary folder has {lack}: make room, or set TMPDIR"
