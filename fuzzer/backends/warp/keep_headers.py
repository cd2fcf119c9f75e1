"""A script that gets a `cpu` worker the most from Warp's precompiled headers.

A worker runs it as it starts. Its last argument is a folder that outlives the worker.

Warp spends about 4 s on a precompiled header for each thread count and optimisation level, and
loses them all with its process. When a kernel fails to compile, it deletes the header and spends
3 s on the same error without one. No repro runs this, so no finding rests on it.
"""

import functools
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from warp._src import build
from warp._src.context import Runtime

KEPT = Path(sys.argv[-1])

_STDERR = 2  # the worker's log, which is a file
_RETRY = b"Warp: Compilation with PCH failed"
# Only a header has defined the macro by the first line, so a build without one fails at once.
_WITH_A_HEADER = (
    b"#ifndef WP_TILE_BLOCK_DIM\n#error no precompiled header\n#else\n#line 1\n%b\n#endif\n"
)


def _share_headers(folder: Path) -> None:
    """Gives Warp's folder and the kept one each other's, at a time when none is half written."""
    for source, destination in ((folder, KEPT), (KEPT, folder)):
        for header in source.glob("*.pch"):
            if not (destination / header.name).exists():
                os.link(header, destination / header.name)


def _build_with_a_header(output: str, source: Path, options: dict[str, Any]) -> None:
    """Builds the source. If that fails, the log ends where Warp would try without a header."""
    text, start = source.read_bytes(), os.fstat(_STDERR).st_size
    source.write_bytes(_WITH_A_HEADER % text)
    try:
        _build_cpu(output, str(source), **options)
    except Exception:
        retry = os.pread(_STDERR, os.fstat(_STDERR).st_size, start).rfind(_RETRY)
        if retry >= 0:
            os.ftruncate(_STDERR, start + retry)
        raise
    finally:
        source.write_bytes(text)


@functools.cache
def _has_a_header(**options: Any) -> bool:
    """Makes the header for these options. Some releases make one that they then cannot use."""
    start = os.fstat(_STDERR).st_size
    with tempfile.TemporaryDirectory() as folder:
        (empty := Path(folder, "empty.cpp")).touch()
        try:
            _build_with_a_header(str(Path(folder, "empty.o")), empty, options)
        except Exception:
            os.ftruncate(_STDERR, start)
            return False
    return True


def _build_once(output: str, source: str, **options: Any) -> None:
    if folder := options.get("pch_dir"):
        _share_headers(Path(folder))
        hashable = {name: tuple(x) if isinstance(x, list) else x for name, x in options.items()}
        if _has_a_header(**hashable):
            _share_headers(Path(folder))
            _build_with_a_header(output, Path(source), options)
            return
    _build_cpu(output, source, **options | {"use_precompiled_headers": False})


def _build_unseen(output: str, source: str, **options: Any) -> None:
    """Leaves this file's frames out of a traceback, since a report quotes it."""
    try:
        _build_once(output, source, **options)
    except Exception as error:
        while error.__traceback__ and error.__traceback__.tb_frame.f_globals is globals():
            error.__traceback__ = error.__traceback__.tb_next
        raise


if hasattr(Runtime, "get_clang_pch_dir"):  # older releases precompile nothing for the CPU
    _build_cpu, build.build_cpu = build.build_cpu, _build_unseen
