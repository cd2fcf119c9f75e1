"""Collects a corpus as tests: `pytest -p fuzzer.pytest_plugin corpus`.

A bug that its record expects on this release is a strict expected failure: a fix fails the run.
"""

from collections.abc import Iterator
from pathlib import Path

import pytest

from fuzzer.backends.registry import BACKENDS
from fuzzer.corpus import casefile
from fuzzer.corpus.replay import Outcome, Replayer
from fuzzer.corpus.store import readable_variants
from fuzzer.execution import toolchains
from fuzzer.execution.runner import Runner
from fuzzer.findings import Entry
from fuzzer.verdicts import UsageError

_REPLAYER = pytest.StashKey[Replayer]()


class KnownBug(Exception):
    """The entry fails just as its record says."""


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--toolchain", help="replay on this pip requirement or interpreter")


def pytest_configure(config: pytest.Config) -> None:
    try:
        toolchain = toolchains.resolve(config.getoption("toolchain"))
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None
    runner = Runner()
    config.add_cleanup(runner.close)
    config.stash[_REPLAYER] = Replayer(runner, toolchain)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.File | None:
    """An entry of a backend that is not installed is known by its repro, and fails."""
    folder = file_path.parent
    if file_path.name == "case.json" and (
        folder.parent.name.lower() in BACKENDS or (folder / "repro.py").exists()
    ):
        return CaseFile.from_parent(parent, path=file_path)
    return None


class CaseFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield EntryItem.from_parent(self, name=self.path.parent.name)


class EntryItem(pytest.Item):
    def runtest(self) -> None:
        try:
            finding = casefile.read(self.path)
        except casefile.DamagedEntry as error:
            pytest.fail(f"damaged entry {error}", pytrace=False)
        variants = readable_variants(Entry(self.path.parent, finding))
        result = self.config.stash[_REPLAYER].replay(finding, variants)
        if result.outcome is Outcome.UNSEEN:
            pytest.skip(str(result))
        if result.outcome is Outcome.SKIPPED and not result.broken:
            pytest.skip(result.reason)
        if result.expected and not result.broken:
            reason = finding.upstream or finding.signature
            self.add_marker(pytest.mark.xfail(reason=reason, raises=KnownBug, strict=True))
        if result.outcome is Outcome.STILL_FAILS and not result.differs:
            raise KnownBug(result.reason)
        if result.outcome is not Outcome.FIXED:
            pytest.fail(str(result), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
