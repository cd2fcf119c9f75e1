"""The folder of findings: `<backend>/<id>/` with `case.json`, `repro.py` and `issue.md`."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence, Set
from pathlib import Path

from fuzzer.backends.registry import BACKENDS
from fuzzer.corpus import casefile
from fuzzer.corpus.casefile import DamagedEntry
from fuzzer.findings import Entry, Finding
from fuzzer.reports.issue import write_issue
from fuzzer.reports.repro import repro_of
from fuzzer.verdicts import UsageError

VARIANTS = "variants"


class Corpus:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._is_locked = False

    def prepare(self) -> None:
        """Fails now, and not at the first finding, if the corpus cannot be written."""
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.root).close()
        except OSError as error:
            raise UsageError(f"cannot write the corpus {self.root}: {error.strerror}") from None

    def read(
        self, ids: Sequence[str] = (), skipping: Set[Path] = frozenset()
    ) -> tuple[list[Entry], list[DamagedEntry]]:
        """The entries with these IDs, or all of them, and the damaged ones among those."""
        entries, damaged = [], []
        for path in [self._find(id_) for id_ in ids] or sorted(set(self._folders()) - skipping):
            try:
                entries.append(Entry(path, casefile.read(path / "case.json")))
            except DamagedEntry as error:
                damaged.append(error)
        return entries, damaged

    def entry(self, id_: str) -> Entry:
        entries, damaged = self.read([id_])
        if damaged:
            raise UsageError(f"damaged entry {damaged[0]}")
        return entries[0]

    def add(self, finding: Finding) -> Entry:
        return self._place(finding, finding.new_id, lambda path: _write_files(path, finding))

    def copy(self, entry: Entry) -> Entry:
        """An entry of another corpus, with all the files in its folder."""
        return self._place(
            entry.finding, entry.id, lambda path: shutil.copytree(entry.path, path, symlinks=True)
        )

    def _place(self, finding: Finding, id_: str, write: Callable[[Path], Path]) -> Entry:
        """The entry appears whole or not at all, and never replaces another."""
        folder = self.root / finding.backend
        folder.mkdir(parents=True, exist_ok=True)
        with self.locked(), tempfile.TemporaryDirectory(prefix=".", dir=folder) as staging:
            path, copies = folder / id_, 1
            while path.exists():
                copies += 1
                path = folder / f"{id_}-{copies}"
            write(Path(staging) / "entry").rename(path)
        return Entry(path, finding)

    def rewrite(self, entry: Entry, reports: bool = True) -> None:
        """Each file is replaced whole, the record last. Other files in the folder stay."""
        with tempfile.TemporaryDirectory(prefix=".", dir=entry.path.parent) as staging:
            written = _write_files(Path(staging) / "entry", entry.finding)
            for name in ("repro.py", "issue.md") * reports + ("case.json",):
                (written / name).replace(entry.path / name)

    def update(
        self, entry: Entry, change: Callable[[Finding], Finding], reports: bool = True
    ) -> Entry:
        """Changes the record as it stands now, so that what others wrote meanwhile stays."""
        with self.locked():
            changed = Entry(entry.path, change(casefile.read(entry.path / "case.json")))
            self.rewrite(changed, reports)
        return changed

    def add_variant(self, entry: Entry, variant: Finding) -> None:
        """Another form of the entry's bug, as a record and a repro."""
        with tempfile.TemporaryDirectory(prefix=".", dir=self.root) as staging:
            written = _write_files(Path(staging) / "entry", variant)
            (entry.path / VARIANTS).mkdir(parents=True, exist_ok=True)
            for file in (written / "repro.py", written / "case.json"):
                file.replace(entry.path / VARIANTS / (variant.new_id + file.suffix))

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Against other processes. Where the file system has no locks, it goes without."""
        if self._is_locked:
            yield
            return
        descriptor = os.open(self.root, os.O_RDONLY)
        try:
            with contextlib.suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            self._is_locked = True
            yield
        finally:
            self._is_locked = False
            os.close(descriptor)

    def _folders(self) -> list[Path]:
        if not self.root.is_dir():
            raise UsageError(f"there is no corpus folder {self.root}")
        return sorted(
            path
            for path in self.root.glob("*/*/")
            if path.parent.name.lower() in BACKENDS and not path.name.startswith((".", "__"))
        )

    def _find(self, id_: str) -> Path:
        """Takes an ID, its hash, a path to the entry, or any unique start of the first two."""
        wanted = Path(id_).name.lower()
        names = {path: path.name.lower() for path in self._folders()}
        matches = [path for path, name in names.items() if name == wanted] or [
            path for path, name in names.items() if wanted and f"-{wanted}" in f"-{name}"
        ]
        if not matches:
            raise UsageError(f"no entry {id_!r} in {self.root}")
        if len(matches) > 1:
            raise UsageError(f"{id_!r} could be {' or '.join(path.name for path in matches)}")
        return matches[0]


def variants_of(entry: Entry) -> list[Finding]:
    return [casefile.read(path) for path in sorted((entry.path / VARIANTS).glob("*.json"))]


def _write_files(folder: Path, finding: Finding) -> Path:
    repro = repro_of(finding)
    folder.mkdir()
    for name, text in (
        ("repro.py", repro),
        ("issue.md", write_issue(finding, repro)),
        ("case.json", casefile.encode(finding)),
    ):
        (folder / name).write_text(text, encoding="utf-8")
    return folder
