"""Cases that a DSL refused, one of each kind, kept in `<corpus>/refusals` apart from the findings.

A refusal may be the fuzzer's fault or the DSL's. It becomes an entry once its record says why the
program is valid.
"""

import contextlib
from collections.abc import Callable, Iterable
from pathlib import Path

from fuzzer.corpus import casefile, records
from fuzzer.corpus.casefile import DamagedEntry
from fuzzer.corpus.store import Corpus
from fuzzer.files import write_text
from fuzzer.findings import Entry, Finding
from fuzzer.reports.repro import repro_of
from fuzzer.verdicts import UsageError

FOLDER = "refusals"


class Refusal(Entry):
    """A kept refusal. Its path is that of its record, `<backend>-<id>.json`."""

    @property
    def id(self) -> str:
        return self.path.stem.removeprefix(f"{self.finding.backend}-")

    @property
    def repro(self) -> Path:
        return self.path.with_suffix(".py")


def entry_for(refused: Finding, entries: Iterable[Entry]) -> Entry | None:
    """The entry that says that this kind of refusal is a bug of its release."""
    for entry in entries:
        known = entry.finding
        is_alike = known.backend == refused.backend and known.verdict.matches(refused.verdict)
        if is_alike and known.is_expected_on(refused.version):
            return entry
    return None


class Refusals:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus, self._folder = corpus, corpus.root / FOLDER

    def read(self) -> tuple[list[Refusal], list[DamagedEntry]]:
        refusals, damaged = [], []
        for path in sorted(self._folder.glob("*.json")):
            try:
                refusals.append(_read(path))
            except DamagedEntry as error:
                damaged.append(error)
        return refusals, damaged

    def of_kind(self, refused: Finding) -> Refusal | None:
        path = self._path(refused)
        return _read(path) if path.exists() else None

    def keep(self, refused: Finding) -> Refusal:
        """Saves the first of a kind, or a simpler one in the place of an unfinished one."""
        with self._corpus.locked():
            kept = self.of_kind(refused)
            if kept and not (is_unfinished(kept) and _rank(refused) < _rank(kept.finding)):
                return kept
            return self._write(Refusal(self._path(refused), refused))

    def promote(self, refused: Finding) -> Entry:
        """Makes an entry of a valid program's refusal.

        The kept one of its kind goes, unless anybody has written of it.
        """
        with self._corpus.locked():
            entry = self._corpus.add(refused)
            with contextlib.suppress(DamagedEntry):
                if (kept := self.of_kind(refused)) and not records.has_history(kept.finding):
                    _remove(kept.path)
        return entry

    def find(self, id_: str) -> Entry:
        """The entry with this ID, or else the refusal. An ID is as `Corpus.entry` takes it."""
        wanted = Path(id_).name.lower().removesuffix(".json").removesuffix(".py")

        def matching(paths: Iterable[Path]) -> list[Path]:
            return [path for path in paths if wanted and f"-{wanted}" in f"-{path.name.lower()}"]

        paths = matching(sorted(self._folder.glob("*.json")))
        if not paths or matching(self._corpus.folders()):
            return self._corpus.entry(id_)
        if len(paths) > 1:
            raise UsageError(f"{id_!r} could be {' or '.join(path.stem for path in paths)}")
        try:
            return _read(paths[0])
        except DamagedEntry as error:
            raise UsageError(f"damaged refusal {error}") from None

    def update(self, found: Entry, change: Callable[[Finding], Finding]) -> Entry:
        """Changes what `find` gave. A refusal that is now known to be valid becomes an entry."""
        if not isinstance(found, Refusal):
            return self._corpus.update(found, change)
        with self._corpus.locked():
            changed = change(_read(found.path).finding)
            if not changed.valid_because:
                return self._write(Refusal(found.path, changed))
            entry = self._corpus.add(changed)
            _remove(found.path)
        return entry

    def _path(self, refused: Finding) -> Path:
        return self._folder / f"{refused.backend}-{refused.new_id}.json"

    def _write(self, refusal: Refusal) -> Refusal:
        """Each file appears whole, the record last."""
        finding = refusal.finding
        texts = {refusal.repro: repro_of(finding), refusal.path: casefile.encode(finding)}
        self._folder.mkdir(exist_ok=True)
        with self._corpus.staging() as staging:
            for path, text in texts.items():
                write_text(Path(staging, path.name), text)
            for path in texts:
                Path(staging, path.name).replace(path)
        return refusal


def is_unfinished(refusal: Refusal) -> bool:
    """Whether a simpler case may replace it: it is unshrunk, and nobody has written of it."""
    return not (refusal.finding.shrunk or records.has_history(refusal.finding))


def _rank(refused: Finding) -> tuple[bool, int]:
    return not refused.shrunk, len(refused.family.emit(refused.program).text)


def _read(path: Path) -> Refusal:
    return Refusal(path, casefile.read(path, is_refusal=True))


def _remove(record: Path) -> None:
    record.unlink(missing_ok=True)
    record.with_suffix(".py").unlink(missing_ok=True)
