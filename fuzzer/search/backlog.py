"""What is left undone: earlier campaigns' failures and shrinks, and entries' tables."""

from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fuzzer.backends.platform import Mode
from fuzzer.corpus.casefile import DamagedEntry
from fuzzer.corpus.records import has_history
from fuzzer.corpus.unexamined import Unexamined
from fuzzer.execution.target import Target
from fuzzer.findings import Entry, Finding
from fuzzer.pools.pool import Pool
from fuzzer.search.sources import Given
from fuzzer.triage.counts import Counts
from fuzzer.verdicts import Kind


class LeftOver(NamedTuple):
    offer: Given
    place: Path | Entry  # the file of an unexamined failure, or an entry to finish


class Backlog:
    def __init__(self, unexamined: Unexamined) -> None:
        self._unexamined = unexamined
        self._waiting: list[tuple[Finding, Path | Entry]] = []
        self._open: dict[Path, str] = {}  # the backend of each file that has not been run again
        self._tables: list[tuple[Entry, Pool | None]] = []  # with the pool that found it, if new

    def read(self, entries: Sequence[Entry]) -> list[DamagedEntry]:
        """Reads the backlog. An unfinished hang is left to `shrink`, since it would take hours."""
        failures, damaged = self._unexamined.read()
        self._waiting = [
            (entry.finding, entry)
            for entry in entries
            if not entry.finding.shrunk and entry.finding.verdict.kind is not Kind.HANG
        ]
        self._waiting += ((failure, path) for path, failure in failures.items())
        self._open = {path: failure.backend for path, failure in failures.items()}
        self._tables = [(entry, None) for entry in entries if _awaits_a_table(entry.finding)]
        return damaged

    def await_table(self, entry: Entry, pool: Pool) -> None:
        self._tables.append((entry, pool))

    def take_table(self, targets: list[Target], pool: Pool) -> tuple[Target, Entry] | None:
        """The next entry whose table these machines can make, this campaign's own first."""
        for due in sorted(self._tables, key=lambda due: due[1] is None):
            (entry, finder), finding = due, due[0].finding
            alike = [t for t in targets if t.versions == finding.toolchain]
            target = None if finder or finding.tool else _target_for(finding, alike)
            if finder is pool and alike:  # it may have moved to a mode that the campaign lacks
                target = replace(alike[0], mode=finding.mode, arch=finding.arch, tool=finding.tool)
            if target:
                self._tables.remove(due)
                return target, entry
        return None

    def take(self, targets: list[Target], has_sanitizer: bool) -> LeftOver | None:
        """The next one that these targets' machines can run."""
        for at, (finding, place) in enumerate(self._waiting):
            target = _target_for(finding, targets)
            if target and (has_sanitizer or not finding.tool):
                del self._waiting[at]
                return LeftOver(Given(target, finding.new_id, finding.program), place)
        return None

    def drop(self, path: Path) -> None:
        del self._open[path]
        self._unexamined.drop(path)

    def count(self, counts: Counts, backends: Container[str]) -> None:
        """Adds those that this campaign has not reached either to its unexamined failures."""
        for path, backend in self._open.items():
            if backend in backends and path not in counts.backends[backend].kept and path.exists():
                counts.backends[backend].unexamined += 1
                counts.backends[backend].kept.append(path)


def _awaits_a_table(finding: Finding) -> bool:
    """An entry that anybody has marked is left as it is, and a hang's table would take hours."""
    is_quick = finding.shrunk and finding.verdict.kind is not Kind.HANG
    return is_quick and not (finding.has_table or has_history(finding))


def _target_for(finding: Finding, targets: list[Target]) -> Target | None:
    """The finding's own target, if the campaign has its mode. Any machine can compile."""
    for target in targets:
        is_ours = target.name == finding.backend and finding.is_expected_on(
            str(target.platform.release)
        )
        if is_ours and finding.mode in (target.mode, Mode.COMPILE):
            arch = finding.arch if finding.mode.takes_arch else target.arch
            return replace(target, mode=finding.mode, arch=arch, tool=finding.tool)
    return None
