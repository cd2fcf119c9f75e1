"""What earlier campaigns left undone: failures that none examined, and unfinished shrinks."""

from collections.abc import Container, Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fuzzer.backends.platform import Mode
from fuzzer.corpus.casefile import DamagedEntry
from fuzzer.corpus.unexamined import Unexamined
from fuzzer.execution.target import Target
from fuzzer.findings import Entry, Finding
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

    def read(self, entries: Iterable[Entry]) -> list[DamagedEntry]:
        """Reads the backlog. An unfinished hang is left to `shrink`, since it would take hours."""
        failures, damaged = self._unexamined.read()
        self._waiting = [
            (entry.finding, entry)
            for entry in entries
            if not entry.finding.shrunk and entry.finding.verdict.kind is not Kind.HANG
        ]
        self._waiting += ((failure, path) for path, failure in failures.items())
        self._open = {path: failure.backend for path, failure in failures.items()}
        return damaged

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
