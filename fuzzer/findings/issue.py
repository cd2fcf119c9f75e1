"""Writes `issue.md`, the text to attach to an upstream report."""

import re
from collections.abc import Iterator

from fuzzer.backends.backend import Mode
from fuzzer.execution.sanitizer import PROGRAM
from fuzzer.findings.finding import ARCHITECTURE, Finding, Result
from fuzzer.verdicts import Kind

_EXPECTED = {
    Mode.GPU: "On the GPU, the kernel gives the values of the NumPy `reference` below.",
    Mode.RETARGET: "On an {arch} GPU, the kernel gives the values of the NumPy `reference` below.",
    Mode.CPU: "On the CPU, the kernel gives the values of the NumPy `reference` below.",
    Mode.COMPILE: "The kernel compiles, or is refused with a diagnostic. It was not run.",
}
_HAPPENS = {
    Kind.WRONG_RESULT: "silently gives a wrong result",
    Kind.CRASH: "crashes",
    Kind.INTERNAL_ERROR: "raises an internal error",
    Kind.HANG: "hangs",
    Kind.RACE: "generates a data race",
}
_RETARGETED = (
    "This result came from retargeted PTX, not from an {arch} GPU. The kernel was compiled for"
    " {arch}, and its PTX was reassembled and run on the GPU named below, with exact equivalents"
    " for the instructions that this GPU lacks. The machine code that ptxas makes for {arch} was"
    " not tested. The reproducer launches natively, so it needs an {arch} GPU to fail."
)
_EDGE = "Each value changes one thing in the reproducer."


def write_issue(finding: Finding, repro: str) -> str:
    environment = [f"{name} {version}" for name, version in finding.toolchain.items()]
    environment += [f"mode {finding.mode}", *filter(None, (finding.where,))]
    sections = (
        f"# {finding.dsl.title} {_HAPPENS[finding.verdict.kind]}",
        _fenced(finding.signature),
        "## Expected",
        _EXPECTED[finding.mode].format(arch=finding.arch),
        "## Actual",
        _fenced(finding.verdict.detail),
        *_observations(finding),
        "## Reproducer" + ("" if finding.shrunk else " (not fully shrunk)"),
        _fenced(repro, "python"),
        "## Environment",
        _fenced("\n".join(environment)),
    )
    return "\n\n".join(sections) + "\n"


def _observations(finding: Finding) -> Iterator[str]:
    if rate := finding.verdict.rate:
        yield f"The result was wrong in {rate} with the same data."
    if finding.tool:
        yield f"This shows under `{PROGRAM} --tool {finding.tool}`, which the reproducer starts."
    if finding.mode is Mode.RETARGET:
        yield _RETARGETED.format(arch=finding.arch)
    if finding.edge:
        yield from ("## What fails and what passes", _EDGE + _other_gpus(finding), _table(finding))
    for tool, said in finding.sanitizer.items():
        yield f"## {PROGRAM} {tool}"
        yield _fenced(said.detail) if said.detail else "It reports nothing."


def _other_gpus(finding: Finding) -> str:
    varied = any(row.axis == ARCHITECTURE for row in finding.edge)
    retargeted = finding.mode.on_gpu and Mode.RETARGET in finding.dsl.capabilities
    return " Other architectures than the GPU's ran as retargeted PTX." * (varied and retargeted)


def _table(finding: Finding) -> str:
    table = finding.table
    results = [result for result in Result if any(result in cells for cells in table.values())]
    lines = [["Change", *(result.capitalize() for result in results)], ["---"] * (len(results) + 1)]
    for axis, cells in table.items():
        values = (", ".join(f"`{value}`" for value in cells.get(r, ())) for r in results)
        lines.append([f"`{axis}`", *values])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _fenced(text: str, language: str = "text") -> str:
    """The fence is longer than any run of backticks inside, so the text cannot end it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
