"""Puts a question to a worker, whose interpreter is the toolchain's and has imported the DSL."""

from dataclasses import replace

from fuzzer.backends.backend import TIME_LIMIT_S
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import Target


def ask(runner: Runner, target: Target, source: str, expression: str, deadline: Deadline) -> str:
    """The text that the expression gives after the source has run. It is empty if either fails."""
    question = f"{source}\nanswer = {expression}\n"
    answer = runner.ask(replace(target, tool=None), question, deadline, TIME_LIMIT_S)
    return answer if isinstance(answer, str) else ""
