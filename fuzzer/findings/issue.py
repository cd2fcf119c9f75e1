"""Writes `issue.md`, the text to attach to an upstream report."""

import re

from fuzzer.backends.backend import Mode
from fuzzer.findings.finding import Finding
from fuzzer.verdicts import Kind

_EXPECTED = {
    Mode.GPU: "On the GPU, the kernel gives the values of the NumPy `reference` below.",
    Mode.CPU: "On the CPU, the kernel gives the values of the NumPy `reference` below.",
    Mode.COMPILE: "The kernel compiles, or is refused with a diagnostic. It was not run.",
}
_HAPPENS = {
    Kind.WRONG_RESULT: "silently gives a wrong result",
    Kind.CRASH: "crashes",
    Kind.INTERNAL_ERROR: "raises an internal error",
    Kind.HANG: "hangs",
}


def write_issue(finding: Finding, repro: str) -> str:
    environment = [f"{name} {version}" for name, version in finding.toolchain.items()]
    environment += [f"mode {finding.mode}", *filter(None, (finding.gpu or finding.arch,))]
    sections = (
        f"# {finding.dsl.title} {_HAPPENS[finding.verdict.kind]}",
        _fenced(finding.signature),
        "## Expected",
        _EXPECTED[finding.mode],
        "## Actual",
        _fenced(finding.verdict.detail),
        "## Reproducer" + ("" if finding.shrunk else " (not fully shrunk)"),
        _fenced(repro, "python"),
        "## Environment",
        _fenced("\n".join(environment)),
    )
    return "\n\n".join(sections) + "\n"


def _fenced(text: str, language: str = "text") -> str:
    """The fence is longer than any run of backticks inside, so the text cannot end it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
