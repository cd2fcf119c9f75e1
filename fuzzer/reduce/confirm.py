"""Runs a standalone repro in a fresh process."""

from contextlib import closing
from dataclasses import replace

from fuzzer.backends.backend import HANG_LIMIT_S, TIME_LIMIT_S
from fuzzer.backends.registry import family_of
from fuzzer.execution import sanitizer
from fuzzer.execution.classify import classify
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.flakiness import RUNS_OF_A_CRASH
from fuzzer.execution.process import Process, python_command
from fuzzer.execution.target import Target
from fuzzer.findings import ReproStyle
from fuzzer.reports.repro import CONTROL_PASSES, Repro
from fuzzer.reports.scripts.expected import WRONG_RESULT
from fuzzer.verdicts import Kind, Verdict
from strategies.case import Case

# A worker assembles retargeted code at level 3. What fails here too is not the local ptxas's bug.
_PTXAS_LEVEL = 0
# It leaves a log like a worker's. CuTe DSL's own hook prints an error without its traceback.
_STARTER = """\
import runpy, sys, traceback
try:
    runpy.run_path(sys.argv[1], run_name="__main__")
except Exception:
    traceback.print_exc()
    sys.exit(1)
"""


def run_repro(
    target: Target, script: str, deadline: Deadline, limit_s: float = HANG_LIMIT_S
) -> tuple[int | None, str]:
    """The exit status, None if the script hung, and what it printed."""
    process = Process(target)
    starter, path = process.scratch / "start.py", process.scratch / "repro.py"
    starter.write_text(_STARTER, encoding="utf-8")
    path.write_text(script, encoding="utf-8")
    # A repro starts the sanitizer itself.
    process.start(*python_command(replace(target, tool=None), _PTXAS_LEVEL), starter, path)
    with closing(process):
        # A hang's repro ends itself at the limit, counted from a little after its start.
        ended = deadline.wait(process.has_ended, limit_s)
        return process.status if ended else None, process.take_log()


def confirm(target: Target, case: Case, verdict: Verdict, deadline: Deadline) -> ReproStyle | None:
    """The slimmest style of repro that fails as the verdict says, or None if none does."""
    repro = Repro(family_of(case, target.platform), case, verdict, target.tool)
    styles = (
        style for style in repro.styles if fails(target, replace(repro, style=style), deadline)
    )
    return next(styles, None)


def confirm_control(target: Target, repro: Repro, deadline: Deadline) -> bool:
    """Whether the control passes outside a worker too: in the repro, or else in one of its own."""
    # To see a hang again would take minutes.
    if not repro.control or (repro.pair and repro.verdict.kind is not Kind.HANG):
        return fails(target, repro, deadline)
    alone = replace(repro, case=repro.control.program, control=None)
    return run_repro(target, alone.text(), deadline)[0] == 0


def fails(target: Target, repro: Repro, deadline: Deadline) -> bool:
    """Whether the repro fails as its verdict says, after any control in it has passed."""
    script, verdict = repro.text(), repro.verdict
    # A compiler that corrupts its memory may crash in one process and spin in the next.
    limit_s: float = HANG_LIMIT_S
    if verdict.kind is Kind.CRASH and not target.tool:
        limit_s = max(TIME_LIMIT_S, 2 * target.backend.patience_s)
    for _ in range(RUNS_OF_A_CRASH if verdict.kind is Kind.CRASH else 1):
        status, log = run_repro(target, script, deadline, limit_s)
        if status == 0 or (repro.pair and CONTROL_PASSES not in log):
            break
        if _shows(target, verdict, status, log):
            return True
    return False


def _shows(target: Target, verdict: Verdict, status: int | None, log: str) -> bool:
    if target.tool:
        return sanitizer.judge(log).matches(verdict)
    seen = classify(target.backend.log_patterns, log, status)
    if verdict.kind is Kind.WRONG_RESULT:
        is_wrong = any(line.startswith(WRONG_RESULT) for line in log.splitlines())
        return status == 1 and is_wrong and seen.kind not in (Kind.CRASH, Kind.ENVIRONMENT)
    return seen.matches(verdict)
