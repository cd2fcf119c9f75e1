"""Puts a question to a worker, whose interpreter is the toolchain's and has imported the DSL."""

from dataclasses import replace
from pathlib import Path

from fuzzer.execution.deadline import Deadline
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import Target
from fuzzer.files import Scratch
from fuzzer.trials import Trial

# A worker calls `build`. The source may have one of its own, for the expression to call.
_ANSWER = """
import pathlib

pathlib.Path({path!r}).write_text(({expression}) or "", encoding="utf-8")
build = lambda: None
"""


def ask(runner: Runner, target: Target, source: str, expression: str, deadline: Deadline) -> str:
    """The text that the expression gives after the source has run. It is empty if either fails."""
    with Scratch("fuzzer-answer-") as folder:
        path = Path(folder) / "answer"
        trial = Trial(source + _ANSWER.format(path=str(path), expression=expression))
        runner.run(replace(target, tool=None), trial, deadline)
        return path.read_text(encoding="utf-8") if path.exists() else ""
