"""Runs a standalone repro in a fresh process."""

from contextlib import closing

from fuzzer.backends.classify import classify
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.process import Process, python_command
from fuzzer.execution.target import Target
from fuzzer.findings.repro import HANG_LIMIT_S, WRONG_RESULT, write_repro
from fuzzer.verdicts import Kind, Verdict
from strategies.cases import Case


def run_repro(target: Target, script: str, deadline: Deadline) -> tuple[int | None, str]:
    """The exit status, None if the script hung, and what it printed."""
    process = Process(target)
    path = process.scratch / "repro.py"
    path.write_text(script, encoding="utf-8")
    process.start(*python_command(target, 0), path)
    with closing(process):
        # A hang's repro ends itself at the limit, counted from a little after its start.
        ended = deadline.wait(process.has_ended, HANG_LIMIT_S)
        return process.status if ended else None, process.take_log()


def confirm(target: Target, case: Case, verdict: Verdict, deadline: Deadline) -> bool:
    script = write_repro(target.family(case), case, verdict.kind)
    status, log = run_repro(target, script, deadline)
    if verdict.kind is Kind.WRONG_RESULT:
        return status == 1 and WRONG_RESULT in log.splitlines()
    return status != 0 and classify(target.backend.rules, log, status).matches(verdict)
