"""A script that keeps Warp's precompiled headers from one `cpu` worker to the next.

A worker runs it as it starts. Its last argument is a folder that outlives the worker.

Warp spends about 4 s on a precompiled header for each thread count and optimisation level. It
loses them all with its process, and one with each kernel that fails to compile. No repro runs this,
so no finding rests on it.
"""

import os
import sys
from pathlib import Path
from typing import Any

from warp._src.context import Runtime

KEPT = Path(sys.argv[-1])


def _with_kept_headers(runtime: Any) -> str | None:
    """Warp's folder of headers, once it and the kept folder have each other's.

    Warp asks before each compile, when no header is half written.
    """
    folder: str | None = _header_folder(runtime)
    if folder:
        _link_headers(Path(folder), KEPT)
        _link_headers(KEPT, Path(folder))
    return folder


def _link_headers(source: Path, destination: Path) -> None:
    for header in source.glob("*.pch"):
        if not (destination / header.name).exists():
            os.link(header, destination / header.name)


if hasattr(Runtime, "get_clang_pch_dir"):  # older releases precompile nothing for the CPU
    _header_folder = Runtime.get_clang_pch_dir
    Runtime.get_clang_pch_dir = _with_kept_headers
