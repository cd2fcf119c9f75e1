"""Writing files: errors that name the file, and temporary folders that a later run can clear."""

import contextlib
import fcntl
import functools
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

_LOCK = ".tile-fuzzer-lock"


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Names `path` in an `OSError`. One from a write, as on a full disk, has no name of its own."""
    try:
        yield
    except OSError as error:
        if error.errno and not error.filename:
            error.filename = str(path)
        raise


def write_text(path: Path, text: str) -> None:
    with writing(path):
        path.write_text(text, encoding="utf-8", errors="replace")


def replace_bytes(path: Path, contents: bytes) -> None:
    """Writes the file whole or not at all."""
    partial = path.with_suffix(f".{os.getpid()}")
    try:
        partial.write_bytes(contents)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class Scratch(tempfile.TemporaryDirectory[str]):
    """A temporary folder with a locked file in it, so that one without the lock has lost its run.

    A process's first one in a place clears the abandoned ones there.
    """

    def __init__(self, prefix: str, parent: Path | None = None) -> None:
        parent = parent or Path(tempfile.gettempdir())
        _clear_once(parent, prefix.partition("-")[0])
        super().__init__(prefix=prefix, dir=parent, ignore_cleanup_errors=True)
        self._lock = _claim(Path(self.name))

    def cleanup(self) -> None:
        if self._lock:
            self._lock.close()
        super().cleanup()


def _claim(folder: Path) -> IO[bytes] | None:
    """The file is locked before it has its name. Without locks there is none, and no clearing."""
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        file = stack.enter_context((folder / f"{_LOCK}.new").open("wb"))
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        Path(file.name).rename(folder / _LOCK)
        stack.pop_all()
        return file
    return None


def clear_abandoned(parent: Path, prefix: str) -> None:
    """Removes this user's `Scratch` folders in `parent` whose process is gone."""
    for folder in parent.glob(f"{prefix}*"):
        with contextlib.suppress(OSError):
            if folder.is_symlink() or folder.stat().st_uid != os.getuid():
                continue
            with (folder / _LOCK).open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder, ignore_errors=True)


_clear_once = functools.cache(clear_abandoned)
