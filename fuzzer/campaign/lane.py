"""A lane draws, judges and shrinks cases, one task at a time, with toolchain workers of its own."""

import contextlib
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hypothesis.configuration import set_hypothesis_home_dir

from fuzzer.backends.backend import Mode
from fuzzer.execution.control import find_problem
from fuzzer.execution.deadline import Deadline, OutOfTime
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import Target
from fuzzer.execution.toolchains import cache_folder
from fuzzer.families.scope import Drawn, Scope
from fuzzer.findings.edge import survey
from fuzzer.findings.finding import Finding, Rule
from fuzzer.findings.investigate import Confirmed, establish, reduce
from fuzzer.findings.traits import Profile, profile
from fuzzer.verdicts import Kind, Verdict
from strategies.cases import Case
from strategies.ir.nodes import InvalidProgram

_PROBING = 0.1  # of the cases that a rule says to avoid run anyway, since other bugs hide there
_PROMPT_COMPILE_S = 8.0  # with a worker's start
_SHRINK_LIMIT_S = 600.0
_HANG_SHARE = 0.1  # of the time left: each step of shrinking a hang costs the whole time limit


@dataclass(frozen=True)
class Result:
    target: Target
    verdict: Verdict | None  # None if the case was avoided
    profile: Profile | None = None
    covered: frozenset[str] = frozenset()
    failing: Drawn | None = None
    sanitized: Verdict | None = None  # of a passing case, run again under the target's tool


class Unconfirmed:
    """The failure did not repeat in a fresh process."""


class Lane:
    """Its methods are the tasks that a campaign hands out."""

    def __init__(self, deadline: Deadline) -> None:
        self.deadline, self.runner = deadline, Runner()
        set_hypothesis_home_dir(cache_folder() / "hypothesis")  # by default, the working directory

    def control(self, target: Target) -> str | None:
        return find_problem(self.runner, target, self.deadline)

    def search(
        self, target: Target, scope: Scope, seed: int, index: int, avoid: Sequence[Rule] = ()
    ) -> Result:
        """A target with a tool runs the case without it first."""
        drawn, plain = scope.draw(target.platform, seed, index), replace(target, tool=None)
        family = target.family(drawn.case)
        seen = profile(family, drawn.case)
        is_probe = random.Random(f"probe/{seed}/{index}").random() < _PROBING
        if not is_probe and any(rule.fits(seen) for rule in avoid):
            return Result(plain, None, seen)
        limit_s = target.backend.patience_s
        try:
            verdict = self.runner.check(plain, drawn.case, self.deadline, limit_s=limit_s)
        except InvalidProgram as error:
            verdict = Verdict(Kind.REJECTED, f"by the reference: {error}")
        if verdict.kind.is_failure:
            self._recover(plain)
        if verdict.kind is Kind.HANG and target.mode.on_gpu:
            seen = seen._replace(stalled=self._compiles_promptly(plain, drawn.case))
        compiled = verdict.kind in (Kind.PASS, Kind.NOT_RUN) or verdict.kind.is_failure
        covered = family.covered(drawn.case) | {family.name} if compiled else frozenset()
        if not (target.tool and verdict.kind is Kind.PASS):
            return Result(plain, verdict, seen, covered, drawn if verdict.kind.is_failure else None)
        said = self.runner.check(target, drawn.case, self.deadline, limit_s=limit_s)
        return Result(target, verdict, seen, covered, drawn if said.kind.is_failure else None, said)

    def _recover(self, target: Target) -> None:
        """Replaces a lost worker now, so that the time counts against the failure."""
        if not self.runner.worker(target).is_running:
            with contextlib.suppress(OutOfTime):
                self.control(target)

    def _compiles_promptly(self, target: Target, case: Case) -> bool:
        compiling = replace(target, mode=Mode.COMPILE)
        verdict = self.runner.check(compiling, case, self.deadline, limit_s=_PROMPT_COMPILE_S)
        return verdict.kind is Kind.PASS

    def confirm(self, target: Target, case: Case, verdict: Verdict) -> Confirmed | Unconfirmed:
        return establish(self.runner, target, case, verdict, self.deadline) or Unconfirmed()

    def shrink(self, confirmed: Confirmed, drawn: Drawn) -> Finding:
        limit = self._limit(confirmed.finding.verdict)
        return reduce(self.runner, confirmed, self.deadline, drawn, limit)

    def survey(self, target: Target, finding: Finding) -> Finding:
        deadline = self.deadline.within(self._limit(finding.verdict))
        return survey(self.runner, target, finding, deadline)

    def _limit(self, verdict: Verdict) -> float:
        if verdict.kind is Kind.HANG:
            return min(_SHRINK_LIMIT_S, _HANG_SHARE * self.deadline.remaining)
        return _SHRINK_LIMIT_S
