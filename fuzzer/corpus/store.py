"""The folder of findings: `<backend>/<id>/` with `case.json`, `repro.py` and `issue.md`.

A baseline's entries are read as if they lay in it. One that is to change is first copied in, and an
entry hides the baseline's entry with the same ID.
"""

import contextlib
import fcntl
import itertools
import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence, Set
from pathlib import Path

from fuzzer.backends.registry import BACKENDS
from fuzzer.corpus import casefile, layout
from fuzzer.corpus.casefile import DamagedEntry
from fuzzer.corpus.layout import VARIANTS as VARIANTS
from fuzzer.files import Scratch, clear_abandoned, write_text, writing
from fuzzer.findings import GPU_REPRO, Entry, Finding
from fuzzer.reports.issue import write_issue
from fuzzer.reports.repro import repro_of
from fuzzer.verdicts import UsageError

_STAGING = ".staging-"
_GENERATED = ("repro.py", GPU_REPRO, "issue.md", layout.RECORD)


class Corpus:
    def __init__(
        self,
        root: Path,
        beside: Collection[Path] = (),
        baseline: Path | None = None,
        may_be_absent: bool = False,
    ) -> None:
        """`beside` are other corpora, which may lie inside this one's folder."""
        self.root, self._beside, self._may_be_absent = root, beside, may_be_absent
        is_apart = baseline and baseline.resolve() != root.resolve()
        self._baseline = layout.entry_folders(baseline) if baseline and is_apart else []
        self._is_locked = self._is_checked = False

    def prepare(self) -> None:
        """Fails now, and not at the first finding, if the corpus cannot be written.

        It also clears the staging folders that a killed run left.
        """
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.root).close()
        except OSError as error:
            raise UsageError(f"cannot write the corpus {self.root}: {error.strerror}") from None
        self.folders()
        for folder in (self.root, *(self.root / name for name in BACKENDS)):
            clear_abandoned(folder, _STAGING)

    def read(
        self,
        ids: Sequence[str] = (),
        skipping: Set[Path] = frozenset(),
        backends: Collection[str] = (),
    ) -> tuple[list[Entry], list[DamagedEntry]]:
        """The entries with these IDs, or all of them, and the damaged ones among those.

        `backends` narrows them. An entry of a backend that is not installed counts as damaged.
        """
        entries, damaged = [], []
        for path in [self._find(id_) for id_ in ids] or self.folders():
            if path in skipping:
                continue
            if backends and path.parent.name.lower() not in backends:
                if ids:
                    raise UsageError(f"{path.name} is not an entry of {' or '.join(backends)}")
                continue
            try:
                entries.append(self._read(path))
            except DamagedEntry as error:
                damaged.append(error)
        return entries, damaged

    def _read(self, path: Path) -> Entry:
        finding = casefile.read(path / layout.RECORD)
        if path.parent.name.lower() not in BACKENDS:
            raise DamagedEntry(f"{path}: it belongs in {self.root / finding.backend}")
        return Entry(path, finding)

    def entry(self, id_: str) -> Entry:
        entries, damaged = self.read([id_])
        if damaged:
            raise UsageError(f"damaged entry {damaged[0]}")
        return entries[0]

    def add(self, finding: Finding) -> Entry:
        return self._place(finding, finding.new_id, lambda path: _write_files(path, finding))

    def copy(self, entry: Entry, finding: Finding | None = None) -> Entry:
        """An entry of another corpus, with all its files. `finding` replaces its record."""

        def write(path: Path) -> Path:
            _copy_folder(entry.path, path)
            if finding and finding != entry.finding:
                (path / layout.RECORD).unlink()  # it may be a link
                write_text(path / layout.RECORD, casefile.encode(finding))
            return path

        return self._place(finding or entry.finding, entry.id, write)

    def copy_if_lacking(self, source: Path, path: Path) -> None:
        """The file appears whole or not at all."""
        if not os.path.lexists(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with Scratch(_STAGING, self.root) as staging:
                _copy_file(source, Path(staging) / path.name).replace(path)

    def copy_extras(self, source: Entry, entry: Entry) -> None:
        """Gives the entry another's variants, and the files that people have put beside them."""
        groups: dict[Path, list[Path]] = defaultdict(list)
        for file in _files_in(source.path):
            if (name := file.relative_to(source.path)).as_posix() not in _GENERATED:
                groups[name.with_suffix("")].append(file)
        for stem, files in groups.items():
            self._keep(files, self._owned(entry).path / stem)

    def keep_variant(self, entry: Entry, variant: Finding, name: str) -> None:
        """As `add_variant`, but it replaces nothing, and writes no record twice."""
        entry = self._owned(entry)
        if variant not in readable_variants(entry):
            with Scratch(_STAGING, self.root) as staging:
                written = _write_files(Path(staging) / "entry", variant)
                files = [written / "repro.py", written / layout.RECORD]
                self._keep(files, entry.path / VARIANTS / name)

    def _keep(self, files: Sequence[Path], stem: Path) -> None:
        """Copies files that belong together, under the first numbered name that spoils no other."""
        for number in itertools.count(1):
            name = stem.name + f"-{number}" * (number > 1)
            places = {file: stem.with_name(name + file.suffix) for file in files}
            taken = {file: path for file, path in places.items() if os.path.lexists(path)}
            if all(_contents(file) == _contents(path) for file, path in taken.items()):
                break
        for file, path in places.items():
            self.copy_if_lacking(file, path)

    def _place(self, finding: Finding, id_: str, write: Callable[[Path], Path]) -> Entry:
        """The entry appears whole or not at all, and never replaces another."""
        folder = self.root / finding.backend
        folder.mkdir(parents=True, exist_ok=True)
        with self.locked(), Scratch(_STAGING, folder) as staging:
            path, copies = folder / id_, 1
            while path.exists() or any(path.name == other.name for other in self._baseline):
                copies += 1
                path = folder / f"{id_}-{copies}"
            write(Path(staging) / "entry").rename(path)
        return Entry(path, finding)

    def rewrite(self, entry: Entry, reports: bool = True) -> None:
        """Each file is replaced whole, the record last. Other files in the folder stay."""
        entry = self._owned(entry)
        with Scratch(_STAGING, entry.path.parent) as staging:
            written = _write_files(Path(staging) / "entry", entry.finding)
            for name in _GENERATED if reports else (layout.RECORD,):
                if (written / name).exists():
                    (written / name).replace(entry.path / name)
                else:
                    (entry.path / name).unlink(missing_ok=True)

    def update(
        self, entry: Entry, change: Callable[[Finding], Finding], reports: bool = True
    ) -> Entry:
        """Changes the record as it stands now, so that what others wrote meanwhile stays."""
        entry = self._owned(entry)
        with self.locked():
            changed = Entry(entry.path, change(casefile.read(entry.path / "case.json")))
            self.rewrite(changed, reports)
        return changed

    def add_variant(self, entry: Entry, variant: Finding) -> Path:
        """Saves another form of the entry's bug as a record and a repro, and gives the repro."""
        entry = self._owned(entry)
        with Scratch(_STAGING, self.root) as staging:
            written = _write_files(Path(staging) / "entry", variant)
            (entry.path / VARIANTS).mkdir(parents=True, exist_ok=True)
            for file in (written / "repro.py", written / "case.json"):
                file.replace(entry.path / VARIANTS / (variant.new_id + file.suffix))
        return entry.path / VARIANTS / f"{variant.new_id}.py"

    def staging(self) -> Scratch:
        """A folder from which a file can be moved into the corpus whole."""
        return Scratch(_STAGING, self.root)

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

    def folders(self) -> list[Path]:
        """The folders of its own entries and of the baseline's, by backend and ID."""
        is_absent = self._may_be_absent and not os.path.lexists(self.root)
        if not (is_absent or (self._is_checked and self.root.is_dir())):
            layout.check(self.root, self._beside)
            self._is_checked = True
        own = layout.entry_folders(self.root)
        hidden = {path.name.lower() for path in own}
        shipped = (path for path in self._baseline if path.name not in hidden)
        return sorted([*own, *shipped], key=lambda path: path.parts[-2:])

    def is_shipped(self, entry: Entry) -> bool:
        return entry.path in self._baseline

    def _owned(self, entry: Entry) -> Entry:
        """The entry in a folder that may be written."""
        if not self.is_shipped(entry):
            return entry
        path = self.root.joinpath(*entry.path.parts[-2:])
        path.parent.mkdir(parents=True, exist_ok=True)
        with self.locked(), Scratch(_STAGING, path.parent) as staging:
            if not path.exists():
                _copy_folder(entry.path, Path(staging) / "entry").rename(path)
        return Entry(path, entry.finding)

    def _find(self, id_: str) -> Path:
        """Takes an ID, its hash, a path to the entry, or any unique start of the first two."""
        wanted = Path(id_).name.lower()
        names = {path: path.name.lower() for path in self.folders()}
        matches = [path for path, name in names.items() if name == wanted] or [
            path for path, name in names.items() if wanted and f"-{wanted}" in f"-{name}"
        ]
        if not matches:
            where = f"{self.root} or the baseline" if self._baseline else self.root
            raise UsageError(f"no entry {id_!r} in {where}")
        if len(matches) > 1:
            raise UsageError(f"{id_!r} could be {' or '.join(path.name for path in matches)}")
        return matches[0]


def variants_of(entry: Entry) -> list[Finding]:
    return [casefile.read(path) for path in sorted((entry.path / VARIANTS).glob("*.json"))]


def readable_variants(entry: Entry) -> list[Finding]:
    variants = []
    for path in sorted((entry.path / VARIANTS).glob("*.json")):
        with contextlib.suppress(DamagedEntry):
            variants.append(casefile.read(path))
    return variants


def _files_in(folder: Path) -> list[Path]:
    """Links count as files, and are never followed. An installer leaves bytecode beside repros."""
    paths = (path for path in folder.rglob("*") if path.parent.name != "__pycache__")
    return sorted(path for path in paths if path.is_symlink() or path.is_file())


def _contents(path: Path) -> bytes | Path | None:
    if path.is_symlink():
        return path.readlink()
    return path.read_bytes() if path.is_file() else None


def _copy_file(source: Path, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with writing(path):
        shutil.copy(source, path, follow_symlinks=False)
    return path


def _copy_folder(source: Path, folder: Path) -> Path:
    folder.mkdir()
    for file in _files_in(source):
        _copy_file(file, folder / file.relative_to(source))
    return folder


def _write_files(folder: Path, finding: Finding) -> Path:
    texts = {"repro.py": repro_of(finding)}
    if finding.on_gpu:
        texts[GPU_REPRO] = repro_of(finding.as_filed)
    texts["issue.md"] = write_issue(finding, texts.get(GPU_REPRO, texts["repro.py"]))
    texts[layout.RECORD] = casefile.encode(finding)
    folder.mkdir()
    for name, text in texts.items():
        write_text(folder / name, text)
    return folder
