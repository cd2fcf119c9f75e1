"""Runs a standalone repro in a fresh process."""

from contextlib import closing
from dataclasses import replace

from fuzzer.backends.backend import HANG_LIMIT_S
from fuzzer.backends.registry import family_of
from fuzzer.execution import sanitizer
from fuzzer.execution.classify import classify
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.flakiness import RUNS_OF_A_CRASH
from fuzzer.execution.process import Process, python_command
from fuzzer.execution.target import Target
from fuzzer.findings import Control
from fuzzer.reports.check_script import WRONG_RESULT
from fuzzer.reports.repro import CASE_STARTS, CONTROL_FAILS, write_repro
from fuzzer.verdicts import Kind, Verdict
from strategies.case import Case

# A worker assembles retargeted code at level 3. What fails here too is not the local ptxas's bug.
_PTXAS_LEVEL = 0


def run_repro(target: Target, script: str, deadline: Deadline) -> tuple[int | None, str]:
    """The exit status, None if the script hung, and what it printed."""
    process = Process(target)
    path = process.scratch / "repro.py"
    path.write_text(script, encoding="utf-8")
    # A repro starts the sanitizer itself.
    process.start(*python_command(replace(target, tool=None), _PTXAS_LEVEL), path)
    with closing(process):
        # A hang's repro ends itself at the limit, counted from a little after its start.
        ended = deadline.wait(process.has_ended, HANG_LIMIT_S)
        return process.status if ended else None, process.take_log()


def confirm(
    target: Target, case: Case, verdict: Verdict, deadline: Deadline, control: Control | None = None
) -> bool:
    """Whether the repro fails as the verdict says, after its control has passed."""
    family = family_of(case, target.platform)
    script = write_repro(family, case, verdict.kind, verdict.rate, target.tool, control)
    for _ in range(RUNS_OF_A_CRASH if verdict.kind is Kind.CRASH else 1):
        status, log = run_repro(target, script, deadline)
        if not status and verdict.kind is not Kind.HANG:
            break
        if control and (CONTROL_FAILS in log or CASE_STARTS not in log):
            break
        if _shows(target, verdict, status, log):
            return True
    return False


def _shows(target: Target, verdict: Verdict, status: int | None, log: str) -> bool:
    if target.tool:
        return status != 0 and sanitizer.judge(log).matches(verdict)
    if verdict.kind is Kind.WRONG_RESULT:
        return status == 1 and WRONG_RESULT in log.splitlines()
    return status != 0 and classify(target.backend.log_patterns, log, status).matches(verdict)
