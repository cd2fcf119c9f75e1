"""Failures that no campaign has examined yet, kept in `<corpus>/unexamined` for the next one."""

import contextlib
import hashlib
from pathlib import Path

import msgspec

from fuzzer.corpus import casefile
from fuzzer.corpus.store import Corpus
from fuzzer.files import replace_bytes
from fuzzer.findings import Finding

FOLDER = "unexamined"


class Unexamined:
    def __init__(self, corpus: Corpus) -> None:
        self.folder = corpus.root / FOLDER

    def keep(self, failure: Finding) -> Path | None:
        """Saves an unconfirmed failure under a name that its case decides, if the disk has room."""
        digest = hashlib.sha256(msgspec.json.encode([failure.mode, failure.arch, failure.program]))
        path = self.folder / f"{failure.backend}-{digest.hexdigest()[:12]}.json"
        try:
            self.folder.mkdir(exist_ok=True)
            replace_bytes(path, casefile.encode(failure).encode())
            return path
        except OSError:
            with contextlib.suppress(OSError):
                self.folder.rmdir()
            return None

    def drop(self, path: Path) -> None:
        with contextlib.suppress(OSError):
            path.unlink(missing_ok=True)
            self.folder.rmdir()

    def read(self) -> tuple[dict[Path, Finding], list[casefile.DamagedEntry]]:
        failures, damaged = {}, []
        for path in sorted(self.folder.glob("*.json")):
            try:
                failures[path] = casefile.read(path)
            except casefile.DamagedEntry as error:
                damaged += [error] * path.exists()  # another campaign may just have settled it
        return failures, damaged
