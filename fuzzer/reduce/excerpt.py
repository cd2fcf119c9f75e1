"""Finds what differs between the code that a DSL generates for a finding and for its control."""

import dataclasses
import difflib
import re

from fuzzer.backends.backend import GeneratedCode
from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import family_of
from fuzzer.execution.ask import ask
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import Target
from fuzzer.findings import Excerpt, Finding
from fuzzer.verdicts import Kind

_MOST_LINES, _WIDEST = 14, 160  # more would not show a reader where to look


def excerpt_of(
    runner: Runner, target: Target, finding: Finding, deadline: Deadline
) -> Excerpt | None:
    """For a wrong result. A compiler that fails quotes the code itself, or has generated none."""
    code = finding.dsl.generated
    if not (code and finding.control and finding.verdict.kind is Kind.WRONG_RESULT):
        return None
    mode = Mode.CPU if finding.mode is Mode.CPU else Mode.COMPILE
    target = dataclasses.replace(target, mode=mode, arch=finding.arch)
    texts = []
    for case in (finding.program, finding.control.program):
        source = f"{family_of(case, target.platform).emit(case).text}\n{code.source}"
        if not (text := ask(runner, target, source, f"generated({finding.arch!r})", deadline)):
            return None
        texts.append(text)
    lines = _differences(code, *texts)
    is_short = len(lines) <= _MOST_LINES and all(len(line) <= _WIDEST for line in lines)
    return Excerpt(code.language, "\n".join(lines)) if is_short else None


def _differences(code: GeneratedCode, failing: str, passing: str) -> list[str]:
    old, new = (
        [
            x
            for line in text.splitlines()
            if (x := " ".join(line.split()))
            if not re.search(code.noise, x)
        ]
        for text in (failing, passing)
    )
    masked = ([re.sub(code.numbering, "", line) for line in lines] for lines in (old, new))
    lines: list[str] = []
    for group in difflib.SequenceMatcher(
        None, next(masked), next(masked), False
    ).get_grouped_opcodes(1):
        lines += ["..."] * bool(lines)
        for tag, start, stop, first, last in group:
            lines += (f"{' ' if tag == 'equal' else '-'} {line}" for line in old[start:stop])
            lines += (f"+ {line}" for line in new[first:last] if tag != "equal")
    return lines
