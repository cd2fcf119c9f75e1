"""How a campaign divides its time, with a clock and answers that the test gives its tasks."""

import contextlib
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from msgspec.structs import replace

from fuzzer.backends.platform import Mode
from fuzzer.corpus.layout import BASELINE
from fuzzer.corpus.store import Corpus
from fuzzer.corpus.unexamined import Unexamined
from fuzzer.execution import toolchains
from fuzzer.execution.target import Target
from fuzzer.findings import Entry
from fuzzer.reduce.investigate import finding_of
from fuzzer.search import tasks
from fuzzer.search.backlog import Backlog
from fuzzer.search.campaign import Campaign
from fuzzer.search.draws import RandomDraws
from fuzzer.search.loop import Reply
from fuzzer.search.plan import Plan
from fuzzer.search.request import Request
from fuzzer.search.schedule import Schedule
from fuzzer.search.tally import Tally
from fuzzer.verdicts import Kind, Verdict

POOL = SimpleNamespace(has_sanitizer=False)
SECONDS = {tasks.run_offer: 1, tasks.shrink: 20, tasks.survey: 30}
UNMARKED = {"note": None, "releases": {}, "assembler_releases": {}, "introduced_in": None}
KNOWN = replace(Corpus(BASELINE).entry("c4b0b83c").finding, **UNMARKED)
BARE = replace(KNOWN, neighbours=(), control=None)


def run(folder, budget_s):
    """The tasks of a campaign on one slot, in which each case fails with a message of its own."""
    request = Request(toolchains.resolve(None), ["cutile"])
    plan = Plan(request, partial(RandomDraws.opened, request.scope, 0, (1, 1)))
    deadline, done = SimpleNamespace(remaining=budget_s), []
    campaign = Campaign(plan, Corpus(folder), Tally(0), deadline, print)
    with patch(
        "fuzzer.search.campaign.prove", return_value={"cutile": request.options["cutile"][0]}
    ):
        campaign.admit([POOL])

    def answer(function, first, *rest):
        if function is tasks.run_offer:
            name = "".join(chr(97 + int(digit)) for digit in str(first.index))
            verdict = Verdict(Kind.INTERNAL_ERROR, f"KeyError in passes.py:{name}")
            return tasks.Tested(first.target, KNOWN.program, frozenset({name}), verdict)
        if function is tasks.confirm:
            return tasks.Confirmed(first, finding_of(first, *rest, shrunk=False), 0)
        return first.finding if function is tasks.shrink else None

    while deadline.remaining > 0:
        job, reply = campaign.next_job(POOL), None
        with contextlib.suppress(StopIteration):
            while task := job.send(reply):
                seconds = SECONDS.get(task.function, 0)
                reply = Reply(answer(task.function, *task.arguments), None, seconds)
                deadline.remaining -= seconds
                done.append(task.function)
    return done


def test_the_search_keeps_its_share_while_failures_wait(tmp_path):
    done = run(tmp_path, 200)
    assert 70 <= done.count(tasks.run_offer) <= 90
    assert done.index(tasks.shrink) < 3
    # No table is made while failures wait, until the budget is near its end.
    before = done[: done.index(tasks.survey)]
    assert sum(SECONDS.get(task, 0) for task in before) >= 160


@pytest.mark.parametrize(
    ("finding", "release", "is_due"),
    [
        (BARE, None, True),
        (KNOWN, None, False),
        (replace(BARE, note="examined"), None, False),
        (BARE, "9.9.9", False),
    ],
)
def test_a_later_campaign_makes_a_missing_table(tmp_path, finding, release, is_due):
    versions = finding.toolchain | ({"cuda-tile": release} if release else {})
    toolchain = toolchains.Toolchain("", tuple(versions.items()))
    backlog = Backlog(Unexamined(Corpus(tmp_path)))
    backlog.read([Entry(tmp_path, finding)])
    target = Target("cutile", toolchain, finding.mode, finding.arch)
    assert bool(backlog.take_table([target], POOL)) is is_due


@pytest.mark.parametrize(
    ("has_gpu", "mode", "turns"),
    [(True, None, ["gpu", "cpu"]), (True, Mode.GPU, ["gpu", "gpu"]), (False, None, ["cpu", "cpu"])],
)
def test_warp_takes_turns_on_the_gpu_and_the_cpu_unless_a_mode_is_named(has_gpu, mode, turns):
    def obstacle(target):
        return target.mode not in target.backend.modes or (target.mode.on_gpu and not has_gpu)

    with patch.object(Target, "obstacle", obstacle):
        targets = Request(toolchains.resolve(None), ["warp"], mode).options["warp"][0]
    schedule = Schedule(targets, has_sanitizer=False)
    assert [schedule.target(index).mode for index in range(4)] == 2 * turns
