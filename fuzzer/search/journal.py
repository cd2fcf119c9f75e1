"""What is kept of a corpus's latest campaign. It lies outside the corpus, which people commit."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from fuzzer.corpus.store import Corpus
from fuzzer.execution.toolchains import cache_folder
from fuzzer.files import replace_bytes
from fuzzer.search.draws import Shard
from fuzzer.verdicts import UsageError


class Choices(Struct, frozen=True):
    """The options that decide which cases run."""

    seed: int
    cases: int | None
    shard: Shard | None
    backend: list[str] | None
    mode: str | None
    arch: list[str] | None
    toolchain: str | None
    only: list[str] | None
    without: list[str] | None


class Checkpoint(Struct, frozen=True):
    choices: Choices
    left_s: float | None  # of the budget
    sources: dict[str, msgspec.Raw] = msgspec.field(name="cursors")  # each one's own state


class Journal:
    def __init__(self, corpus: Corpus, warn: Callable[[str], None] = print) -> None:
        self._root, self._warn, self._has_warned = corpus.root, warn, False
        digest = hashlib.sha256(os.fsencode(corpus.root.resolve())).hexdigest()[:16]
        self.results = cache_folder() / "campaigns" / f"{digest}.json"
        self._checkpoint = self.results.with_suffix(".resume.json")

    def record(self, checkpoint: Checkpoint, results: dict[str, Any]) -> None:
        """Saves the campaign's place and results. A cache that cannot be written gets a warning."""
        try:
            _replace(self._checkpoint, checkpoint)
            if results["cases"]:
                _replace(self.results, results)
        except OSError as error:
            if not self._has_warned:
                self._warn(
                    f"cannot keep this run's place in {self.results.parent} ({error.strerror}),"
                    " so --resume and report will not know of it: set XDG_CACHE_HOME"
                )
            self._has_warned = True

    def checkpoint(self) -> Checkpoint:
        try:
            return msgspec.json.decode(self._checkpoint.read_bytes(), type=Checkpoint)
        except (FileNotFoundError, NotADirectoryError):
            raise UsageError(f"no campaign has run on {self._root} on this machine") from None
        except msgspec.DecodeError as error:
            raise UsageError(f"cannot resume from {self._checkpoint}: {error}") from None


def _replace(path: Path, document: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_bytes(path, msgspec.json.encode(document))
