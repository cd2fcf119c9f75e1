"""Findings that are confirmed but still being shrunk, kept where a `kill -9` cannot lose them.

A campaign holds a lock on each of its files, so one that is not locked has lost its campaign.
"""

import contextlib
import fcntl
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from fuzzer.corpus import casefile
from fuzzer.corpus.layout import PENDING
from fuzzer.corpus.store import Corpus
from fuzzer.findings import Entry, Finding


class Pending:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus, self._folder = corpus, corpus.root / PENDING
        self._held: dict[Path, IO[str]] = {}

    def hold(self, finding: Finding) -> Path:
        """On a full disk the finding is only in memory, and saving its entry will say so."""
        path = self._folder / f"{uuid.uuid4().hex}.json"
        try:
            with self._corpus.locked():
                self._folder.mkdir(exist_ok=True)
                path.write_text(casefile.encode(finding), encoding="utf-8")
                self._lock(path)
        except OSError:
            self.release(path)
        return path

    def _lock(self, path: Path) -> None:
        with contextlib.ExitStack() as stack:
            file = stack.enter_context(path.open("a"))
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._held[path] = file
            stack.pop_all()

    def release(self, path: Path) -> None:
        with contextlib.suppress(OSError), self._corpus.locked():
            path.unlink(missing_ok=True)
            self._folder.rmdir()
        if file := self._held.pop(path, None):
            file.close()

    def read(self) -> tuple[list[Entry], list[casefile.DamagedEntry]]:
        """All of them, each with the path of its file, and the damaged ones. Nothing changes."""
        found, damaged = [], []
        with self._corpus.locked():
            for path in sorted(self._folder.glob("*.json")):
                try:
                    found.append(Entry(path, casefile.read(path)))
                except casefile.DamagedEntry as error:
                    damaged.append(error)
        return found, damaged

    def orphans(self) -> Iterator[Finding]:
        """Each is forgotten once the caller has dealt with it and asks for the next."""
        for path in sorted(self._folder.glob("*.json")):
            try:
                with self._corpus.locked():
                    finding = casefile.read(path)
                    self._lock(path)
            except (OSError, casefile.DamagedEntry):
                continue
            yield finding
            self.release(path)
