"""Words for an error of the operating system that ends a command."""

import contextlib
import errno
import shutil
import tempfile
from pathlib import Path

from fuzzer.execution.toolchains import cache_folder

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)
_FULL = 1 << 20  # bytes free


def describe(error: OSError, corpus: Path) -> str:
    cause = error.strerror or str(error)
    name = error.filename2 or error.filename
    if error.errno in _NO_ROOM:
        return f"cannot write {name or _suspects(corpus)}: {cause}"
    return f"{name}: {cause}" if name else cause


def _suspects(corpus: Path) -> str:
    """For an error without a file's name: those of our folders that are full, or else all."""
    folders = {"the corpus": corpus, "the cache": cache_folder()}
    with contextlib.suppress(OSError):
        folders["the temporary folder"] = Path(tempfile.gettempdir())
    full = {role: folder for role, folder in folders.items() if _is_full(folder)}
    return " or ".join(f"in {role} {folder}" for role, folder in (full or folders).items())


def _is_full(folder: Path) -> bool:
    with contextlib.suppress(OSError):
        return shutil.disk_usage(folder).free < _FULL
    return False
