"""Another oracle and another source of cases, with no change to execution or to the loop."""

import dataclasses
import pickle
from contextlib import closing

import numpy as np
import pytest
from msgspec import structs

from fuzzer.backends.platform import Mode
from fuzzer.corpus.store import Corpus
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import make_target
from fuzzer.pools.local import LocalPool
from fuzzer.search.campaign import Campaign
from fuzzer.search.plan import Plan
from fuzzer.search.request import Request
from fuzzer.search.sources import Given
from fuzzer.search.tally import Tally
from fuzzer.trials import Buffer, CheckedLaunch, Trial
from fuzzer.verdicts import Kind
from oracles.checks import Mismatch
from oracles.data import GUARD, guarded


@dataclasses.dataclass(frozen=True)
class IsSorted:
    array: str

    def mismatch(self, memory):
        falls = np.diff(memory[self.array][GUARD:-GUARD]) < 0
        return (
            Mismatch(self.array, "order", falls.sum(), (0,), 0, 0, falls) if falls.any() else None
        )


@pytest.mark.parametrize(("body", "signature"), [("x.sort()", ""), ("pass", "wrong order")])
def test_a_trial_needs_no_case_and_carries_its_own_oracle(body, signature):
    values = guarded(np.array([3, 1, 2]), 0)
    buffer = Buffer("x", "i32", values.shape)
    launch = CheckedLaunch((buffer.encode(values),), (), (IsSorted("x"),))
    trial = Trial(f"def launch(x):\n    {body}", (buffer,), (launch,), "by hand")
    with Runner() as runner:
        target = make_target("cute", toolchains.resolve(None), Mode.CPU, None)
        assert runner.run(target, trial, Deadline()).signature == signature


def test_a_drawn_trial_survives_a_trip_to_another_process(tiles, drawn):
    (case,) = drawn("warp", 1)
    trial = pickle.loads(pickle.dumps(tiles("warp").trial(case, "0/0")))
    after = tiles("warp").expect(case)[0].after
    before = {
        b.name: b.decode(x) for b, x in zip(trial.buffers, trial.launches[0].contents, strict=True)
    }
    assert (trial.source, trial.origin) == (tiles("warp").emit(case).text, "0/0")
    assert not any(check.mismatch(after) for check in trial.launches[0].checks)
    assert any(check.mismatch(before) for check in trial.launches[0].checks)


class Growing:
    """A source that makes each case from the last one that it heard of."""

    def __init__(self):
        self.heard, self._is_waiting = [], False

    def offer(self, turns):
        if self._is_waiting or self.is_done:
            return None
        self._is_waiting, target = True, turns(len(self.heard))
        case = target.backend.families[0](target.platform).control()
        if self.heard:
            last = self.heard[-1][0]
            case = structs.replace(last, launches=last.launches * 2)
        return Given(target, f"generation {len(self.heard)}", case)

    def hear(self, offer, case, verdict):
        self._is_waiting = False
        self.heard.append((case, verdict.kind))

    @property
    def is_done(self):
        return len(self.heard) == 3


def test_a_campaign_takes_a_source_that_learns_from_verdicts(tmp_path):
    source, deadline, tally = Growing(), Deadline(), Tally(0)
    plan = Plan(Request(toolchains.resolve(None), ["cute"], Mode.CPU), lambda *_: source)
    with closing(LocalPool(1, deadline)) as pool:
        Campaign(plan, Corpus(tmp_path), tally, deadline, print).run(pool, lambda: None)
    assert [(len(case.launches), kind) for case, kind in source.heard] == [
        (count, Kind.PASS) for count in (1, 2, 4)
    ]
    assert tally.cases == 3
