"""Collects a corpus and kernel files as tests: `pytest -p fuzzer.pytest_plugin corpus kernels`.

A bug that its record expects on this release is a strict expected failure: a fix fails the run.
"""

from collections.abc import Generator, Iterator
from pathlib import Path

import pytest

from fuzzer import options
from fuzzer.backends.registry import BACKENDS
from fuzzer.corpus import casefile
from fuzzer.corpus.layout import BASELINE
from fuzzer.corpus.replay import Outcome, Replayer
from fuzzer.corpus.store import Corpus, readable_variants
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.runner import Runner
from fuzzer.findings import Entry
from fuzzer.kernels import file, report
from fuzzer.kernels.check import started
from fuzzer.kernels.collection import is_kernel_file, lies_in_a_corpus
from fuzzer.kernels.evidence import Subject
from fuzzer.kernels.targets import choices
from fuzzer.reports.text import printable
from fuzzer.verdicts import UsageError

_REPLAYER = pytest.StashKey[Replayer]()
_TOOLCHAIN = pytest.StashKey[toolchains.Toolchain]()


class KnownBug(Exception):
    """The entry fails just as its record says."""


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--toolchain", help="run on this pip requirement or interpreter")
    parser.addoption("--kernel-arch", type=options.archs, default=(), help="as for check's --arch")
    parser.addoption("--kernel-budget", type=options.duration, default=600, help="for each file")


def pytest_configure(config: pytest.Config) -> None:
    try:
        toolchain = toolchains.resolve(config.getoption("toolchain"))
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None
    runner = Runner()
    config.add_cleanup(runner.close)
    config.stash[_REPLAYER] = Replayer(runner, toolchain)
    config.stash[_TOOLCHAIN] = toolchain


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(
    file_path: Path, parent: pytest.Collector
) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
    """A kernel file takes the place of any other collector, since pytest's own would import it."""
    collectors, folder = (yield), file_path.parent
    # An entry of a backend that is not installed is known by its repro, and fails.
    if file_path.name == "case.json" and (
        folder.parent.name.lower() in BACKENDS or (folder / "repro.py").exists()
    ):
        return [*collectors, CaseFile.from_parent(parent, path=file_path)]
    if file_path.suffix == ".py" and is_kernel_file(file_path):
        is_wanted = parent.session.isinitpath(file_path) or not lies_in_a_corpus(file_path)
        return [KernelFile.from_parent(parent, path=file_path)] if is_wanted else []
    return collectors


class KernelFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield KernelItem.from_parent(self, name="check")


class KernelItem(pytest.Item):
    """One `check` of the file, in one slot, since pytest has its own way to use more cores."""

    def runtest(self) -> None:
        toolchain, option = self.config.stash[_TOOLCHAIN], self.config.getoption
        deadline = Deadline()
        deadline.expire_in(option("kernel_budget"))
        try:
            kernel = file.read(self.path)
            targets = choices(kernel.backend, toolchain, None, option("kernel_arch"))
            ledger, _ = Corpus(BASELINE).read(backends=[kernel.backend])
            with started(Subject(kernel), targets, 1, deadline, print) as check:
                check.complete(0, ledger)
        except UsageError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        text = "\n".join([report.heading(check), *report.lines(check)])
        if check.failures or report.problem(check):
            pytest.fail(printable(text), pytrace=False)
        self.add_report_section("call", "check", printable(text))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"check {self.path.name}"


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
