"""Refusals, on a real CuTe DSL whose next release has been made to refuse `complement`."""

import io
import json
import shutil
import sys
from concurrent.futures import Future
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.version import Version

from fuzzer.cli import bisect
from fuzzer.cli.main import main
from fuzzer.corpus.refusals import Refusals
from fuzzer.corpus.replay import Outcome, Replayer, target_of
from fuzzer.corpus.store import Corpus
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.runner import Runner
from fuzzer.search import tasks
from fuzzer.search.refusals import MOST_KEPT, MOST_SHRUNK, RefusalKeeper
from fuzzer.search.tally import Tally
from fuzzer.verdicts import Kind, Verdict

DISTRIBUTION, NEXT = "nvidia-cutlass-dsl", "99.0"
SIGNATURE = "ValueError: no complement today"
CASES = "--backend", "cute", "--mode", "cpu", "--only", "complement,static", "--seed", 0
PLANTED = """
import sys

if "-c" not in sys.orig_argv:
    from cutlass import cute

    def complement(*_, **__):
        raise ValueError("no complement today")

    cute.complement = complement
"""


@pytest.fixture(scope="module")
def refusing(patched_toolchain):
    python = patched_toolchain(PLANTED)
    metadata = Path(python).parent / f"nvidia_cutlass_dsl-{NEXT}.dist-info" / "METADATA"
    metadata.parent.mkdir()
    metadata.write_text(f"Name: {DISTRIBUTION}\nVersion: {NEXT}\n")
    return python


class Inline:
    """A pool of one slot in this process, with workers that outlive it."""

    size, has_sanitizer, toolchain = 1, False, None

    def __init__(self, runner, _jobs, deadline):
        self._slot = SimpleNamespace(runner=runner, deadline=deadline)

    def pools(self):
        return [self]

    def submit(self, _backend, task, *arguments):
        future = Future()
        future.set_result(task(self._slot, *arguments))
        return future

    def wait_for(self, task):
        return task.result()

    def close(self):
        pass


@pytest.fixture(scope="module")
def runner():
    with Runner() as shared:
        yield shared


@pytest.fixture(scope="module")
def run(runner, tmp_path_factory):
    """Runs a command in this process, so that all the tests load each compiler only once."""

    def run_(*arguments):
        with redirect_stdout(io.StringIO()) as output, redirect_stderr(output):
            return main(list(map(str, arguments))), output.getvalue()

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setattr("fuzzer.cli.bisect.LocalPool", partial(Inline, runner))
        for name in ("fuzz", "compare"):
            patch.setattr(f"fuzzer.cli.{name}.LocalPool", partial(Inline, runner))
            patch.setattr(f"fuzzer.cli.{name}.start_clock", lambda _: Deadline())
        yield run_


@pytest.fixture(scope="module")
def campaign(run, refusing, tmp_path_factory):
    folder = tmp_path_factory.mktemp("refusals")
    corpus, report = folder / "corpus", folder / "report.json"
    flags = "--cases", 3, "--toolchain", refusing, "--corpus", corpus, "--json", report
    status, output = run(*CASES, *flags)
    return corpus, status, output, json.loads(report.read_text())


@pytest.fixture
def corpus(campaign, tmp_path):
    return Corpus(shutil.copytree(campaign[0], tmp_path / "corpus"))


@pytest.fixture
def refusal(corpus):
    (only,), damaged = Refusals(corpus).read()
    assert not damaged
    return only


@pytest.fixture
def command(run, corpus):
    return lambda *arguments: run(*arguments, "--corpus", corpus.root)


@pytest.fixture
def refused(refusal, refusing):
    """`refused(signature)`: what a campaign hears of the kept case, refused in these words."""
    target, case = target_of(refusal.finding, toolchains.resolve(refusing)), refusal.finding.program
    return lambda words: tasks.Tested(target, case, frozenset(), Verdict(Kind.REJECTED, words))


def test_a_campaign_keeps_one_shrunk_case_and_finds_nothing(campaign, refusal):
    root, status, output, results = campaign
    assert (status, results["rejected"], results["findings"]) == (0, 3, [])
    (kept,) = results["refusals"]
    assert kept["path"] == str(root / "refusals" / f"cute-{kept['id']}.json")
    assert (kept["signature"], kept["hits"], kept["new"], kept["shrunk"]) == (SIGNATURE, 3, 1, 1)
    assert kept["path"] in output
    assert [step.op for step in refusal.finding.program.steps] == ["complement"]
    assert "cute.complement(" in refusal.repro.read_text()


def test_a_refusal_is_shown_apart_and_never_replayed(command, corpus, refusal):
    assert [line.split()[:1] for line in command("list")[1].splitlines()] == [
        *(["ID"], [], ["REFUSAL"], [refusal.id])
    ]
    for id_ in (refusal.id, refusal.id[-8:-3], refusal.path, refusal.repro):
        assert f"refusal    {refusal.path}" in command("show", id_)[1]
    assert command("replay") == (0, "no entries\n")
    assert command("mark", refusal.id, "--note", "Our fault.")[0] == 0
    assert "Our fault." in command("show", refusal.id)[1]
    assert corpus.read() == ([], [])
    refusal.path.write_text("{")
    status, output = command("list")
    assert (status, "ignoring the damaged refusal" in output) == (0, True)
    assert command("show", refusal.id)[0] == 2


def test_a_reason_makes_it_a_finding(command, corpus, refusal, refusing, refused, runner, tmp_path):
    assert command("mark", refusal.id, "--valid", " ")[0] == 2
    assert command("mark", refusal.id, "--valid", "Every <layout> has one.")[0] == 0
    entry = corpus.entry(refusal.id)
    assert Refusals(corpus).read() == ([], [])
    issue = (entry.path / "issue.md").read_text()
    assert "Valid code is refused" in issue
    assert r"Why it is valid: Every \<layout\> has one." in issue
    assert command("report", "--output", tmp_path / "page.html")[0] == 0
    assert "Every &lt;layout&gt; has one." in (tmp_path / "page.html").read_text()

    refuses, accepts = (Replayer(runner, toolchains.resolve(each)) for each in (refusing, None))
    replayed = refuses.replay(entry.finding)
    assert (replayed.outcome, replayed.differs) == (Outcome.STILL_FAILS, False)
    replayed = accepts.replay(entry.finding)
    assert (replayed.outcome, replayed.differs) == (Outcome.FIXED, True)

    tally = Tally(0)
    RefusalKeeper(Refusals(corpus), tally, pytest.fail).report(refused(SIGNATURE), [entry])
    results = tally.as_json()
    assert [(known["id"], known["hits"]) for known in results["known"]] == [(entry.id, 1)]
    assert (results["findings"], results["refusals"]) == ([], [])

    record = entry.path / "case.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"valid_because": None}))
    assert "without `valid_because`" in str(corpus.read()[1][0])


def test_bisect_makes_it_a_finding_if_an_earlier_release_passes(
    command, corpus, refusal, refusing, monkeypatch
):
    installed = toolchains.resolve(None)
    earlier = dict(installed.packages)[DISTRIBUTION]
    index = {earlier: installed, NEXT: toolchains.resolve(refusing)}
    monkeypatch.setattr(bisect, "releases", lambda _: list(map(Version, index)))
    monkeypatch.setattr(toolchains, "resolve", lambda spec: index[spec.partition("==")[2]])
    assert command("bisect", refusal.id)[0] == 0
    finding = corpus.entry(refusal.id).finding
    assert finding.introduced_in == NEXT
    assert finding.valid_because.startswith(f"{DISTRIBUTION} {earlier} compiles the same kernel")


def test_compare_saves_what_an_upgrade_refuses_and_exits_0(run, refusing, refusal, tmp_path):
    root = tmp_path / "compared"
    status, output = run(
        "compare", sys.executable, refusing, *CASES, "--cases", 1, "--corpus", root
    )
    assert (status, "1 newly refused" in output) == (0, True)
    entry = Corpus(root).entry(refusal.id)
    assert [step.op for step in entry.finding.program.steps] == ["complement"]
    assert [entry.finding.is_expected_on(each) for each in entry.finding.releases] == [False, True]


def test_many_kinds_cannot_starve_the_search(corpus, refused):
    tally, first = Tally(0), refused(SIGNATURE)
    keeper = RefusalKeeper(Refusals(corpus), tally, pytest.fail)
    keeper.report(refused("by the reference: it overflows"), [])
    keeper.report(first, [])
    for count in range(1, 2 * MOST_KEPT):
        keeper.report(refused("no " * count), [])
    assert [each.is_new for each in tally.refusals.values()] == [False] + [True] * MOST_KEPT
    assert sum(not each.finding.shrunk for each in Refusals(corpus).read()[0]) == MOST_KEPT

    def lost(*_):
        yield

    source = SimpleNamespace(is_done=False)
    place = SimpleNamespace(backend="cute", targets=[first.target], searching_s=0, source=source)
    job = keeper.next_job(place, lost)
    assert keeper.next_job(place, lost) is None  # one at a time
    list(job)
    assert keeper.next_job(place, lost) is None  # until the search has had its time
    source.is_done = True
    rest = [list(job) for job in iter(lambda: keeper.next_job(place, lost), None)]
    assert 1 + len(rest) == MOST_SHRUNK
