"""The parts of an upstream report, as Markdown. Text from a compiler or a file stays text."""

import re
from collections.abc import Iterator

from fuzzer.backends.platform import Mode
from fuzzer.execution.sanitizer import PROGRAM
from fuzzer.findings import ARCHITECTURE, Finding, Result
from fuzzer.verdicts import Kind

_MAX_TITLE = 90
_HAPPENS = {
    Kind.WRONG_RESULT: "silently gives a wrong result",
    Kind.CRASH: "crashes",
    Kind.INTERNAL_ERROR: "raises an internal error",
    Kind.HANG: "hangs",
    Kind.RACE: "generates a data race",
    Kind.REJECTED: "refuses a valid program",
}
_VALUES = "the kernel gives the values of the NumPy `reference` in the reproducer."
_EXPECTED = {
    Mode.GPU: f"On the GPU, {_VALUES}",
    Mode.RETARGET: f"On an {{arch}} GPU, {_VALUES}",
    Mode.CPU: f"On the CPU, {_VALUES}",
    Mode.COMPILE: "The kernel compiles for {arch}, or is refused with a diagnostic.",
}
_OBSERVED = {
    Mode.GPU: "It was launched on the GPU named in this report.",
    Mode.RETARGET: (
        "This result came from retargeted PTX, not from an {arch} GPU. The kernel was compiled for"
        " {arch}, and its PTX was reassembled and run on the GPU named in this report, with exact"
        " equivalents for the instructions that this GPU lacks. The machine code that ptxas makes"
        " for {arch} was not tested. The reproducer launches natively, so it needs an {arch} GPU"
        " to fail."
    ),
    Mode.CPU: "It was run on the CPU, and needs no GPU.",
    Mode.COMPILE: "It was compiled and not run, and needs no GPU.",
}


def title(finding: Finding) -> str:
    anonymous = finding.dsl.is_anonymous(finding.verdict)
    cause = ", ".join(sorted(finding.features)) if anonymous else finding.verdict.signature
    cause = " ".join(cause.replace("`", "'").split())
    cause = cause if len(cause) <= _MAX_TITLE else cause[: _MAX_TITLE - 3] + "..."
    where = f" on {finding.arch}" * (finding.mode is Mode.RETARGET)
    return _happens(finding) + where + (f": `{cause}`" if cause else "")


def _happens(finding: Finding) -> str:
    return f"{finding.dsl.title} {_HAPPENS[finding.verdict.kind]}"


def what_happens(finding: Finding) -> str:
    happens = f"{_happens(finding)} on the kernel in the reproducer."
    if finding.is_refusal:
        why = prose(finding.valid_because or "")
        happens = f"{_happens(finding)}, the kernel in the reproducer. Why it is valid: {why}"
    return f"{happens} {prose(finding.note)}" if finding.note else happens


def code_spans(note: str) -> list[str]:
    """Words and code by turns. Backticks are the only markup that a note has."""
    return re.split("`([^`]+)`", " ".join(note.split()))


def prose(note: str) -> str:
    return "".join(
        f"`{part}`" if at % 2 else re.sub(r"[\\`*_\[\]<>#|~&$]", r"\\\g<0>", part)
        for at, part in enumerate(code_spans(note))
    )


def expected(finding: Finding) -> str:
    if finding.is_refusal and finding.mode is Mode.COMPILE:
        return f"The kernel compiles for {finding.arch}."
    return _EXPECTED[finding.mode].format(arch=finding.arch)


def actual(finding: Finding) -> str:
    parts = [fenced(finding.verdict.detail or finding.verdict.signature)]
    if rate := finding.verdict.rate:
        parts.append(f"The result was wrong in {rate} with the same data.")
    for tool, said in finding.sanitizer.items():
        name = f"`{PROGRAM} --tool {tool}`"
        parts += (
            [f"{name} says:", fenced(said.detail)] if said.detail else [f"{name} reports nothing."]
        )
    return _joined(*parts)


def reproducer(finding: Finding, repro: str) -> str:
    notes = ["It exits 0 once this is fixed."]
    if control := finding.control:
        notes.append(f"It first runs a control that passes: `{control.axis} {control.value}`.")
    if not finding.shrunk:
        notes.append("It is not fully shrunk.")
    return _joined(" ".join(notes), fenced(repro, "python"))


def versions(finding: Finding) -> str:
    lines = [f"{name} {version}" for name, version in finding.toolchain.items()]
    return fenced("\n".join([*lines, finding.where or "CPU"]))


def context(finding: Finding) -> str:
    return _joined(*_context(finding))


def _context(finding: Finding) -> Iterator[str]:
    if finding.neighbours:
        note = "Each value changes one thing in the reproducer."
        varied = any(row.axis == ARCHITECTURE for row in finding.neighbours)
        if varied and finding.mode.on_gpu and Mode.RETARGET in finding.dsl.modes:
            note += " Architectures other than the GPU's ran as retargeted PTX."
        yield from ("**What fails and what passes.** " + note, _table(finding))
    if finding.releases:
        tried = (f"{release}: {result}" for release, result in finding.releases.items())
        yield from ("**Releases.** These were tried:", fenced("\n".join(tried)))
    yield f"**How it was observed.** A fuzzer generated this kernel. {observed(finding)}"


def observed(finding: Finding) -> str:
    how = _OBSERVED[finding.mode].format(arch=finding.arch)
    if finding.tool:
        how += f" It shows under {PROGRAM}'s {finding.tool}, which the reproducer starts."
    return how


def _table(finding: Finding) -> str:
    table = finding.table
    results = [result for result in Result if any(result in cells for cells in table.values())]
    lines = [["Change", *(result.capitalize() for result in results)], ["---"] * (len(results) + 1)]
    for axis, cells in table.items():
        values = (", ".join(f"`{value}`" for value in cells.get(r, ())) for r in results)
        lines.append([f"`{axis}`", *values])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def fenced(text: str, language: str = "text") -> str:
    """The fence is longer than any run of backticks inside, so the text cannot end it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _joined(*paragraphs: str) -> str:
    return "\n\n".join(paragraphs)
