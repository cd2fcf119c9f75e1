"""The parts of an upstream report, as Markdown. Text from a compiler or a file stays text."""

import difflib
from collections.abc import Iterator

from fuzzer.backends.platform import Mode
from fuzzer.execution.host import Host
from fuzzer.execution.sanitizer import PROGRAM
from fuzzer.findings import Finding, Result
from fuzzer.reports.opening import axis_name, change, opening, setting
from fuzzer.reports.releases import tried
from fuzzer.reports.repro import runs_control
from fuzzer.reports.text import fenced, prose
from fuzzer.reports.title import WITHOUT, wording
from strategies.case import Case

UNRECORDED = "not recorded"

_MOST_EDITED = 10  # lines
_VALUES = "the kernel gives the values that the reproducer expects."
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


def what_happens(finding: Finding) -> str:
    return _joined(*map(prose, filter(None, (opening(finding), finding.note))))


def expected(finding: Finding) -> str:
    if finding.is_refusal and finding.mode is Mode.COMPILE:
        return f"The kernel compiles for {finding.arch}."
    return _EXPECTED[finding.mode].format(arch=finding.arch)


def actual(finding: Finding) -> str:
    parts = [fenced(finding.verdict.detail or finding.verdict.signature)]
    for tool, said in finding.sanitizer.items():
        name = f"`{PROGRAM} --tool {tool}`"
        parts += (
            [f"{name} says:", fenced(said.detail)] if said.detail else [f"{name} reports nothing."]
        )
    return _joined(*parts)


def reproducer(finding: Finding, repro: str) -> str:
    note = "It exits 0 once this is fixed." + " It is not fully shrunk." * (not finding.shrunk)
    return _joined(note, fenced(repro, "python"), *_control(finding))


def _control(finding: Finding) -> Iterator[str]:
    if not (control := finding.control):
        return
    words = change(finding, wording(finding), control.axis, control.value)
    words = (
        f"without {words}" if control.axis == WITHOUT else f"with {setting(control.axis, [words])}"
    )
    if runs_control(finding):
        yield prose(f"The reproducer first runs the same kernel {words}, which passes.")
    else:
        yield prose(f"The same kernel passes {words}.")
        yield from _edit(finding, control.program)
    if (excerpt := finding.excerpt) and not excerpt.diff:
        yield prose(f"Both have the same statements in their {excerpt.language}, numbering aside.")
    elif excerpt:
        yield prose(
            f"Only these statements differ in the generated {excerpt.language}, numbering aside."
            " `-` marks the failing kernel's, and `+` the passing one's:"
        )
        yield fenced(excerpt.diff, "diff")


def _edit(finding: Finding, control: Case) -> Iterator[str]:
    """The few lines of the kernel that make it pass."""
    old, new = (finding.family.emit(case).body.splitlines() for case in (finding.program, control))
    lines = [
        x for x in difflib.unified_diff(old, new, n=0) if not x.startswith(("---", "+++", "@@"))
    ]
    if 0 < len(lines) <= _MOST_EDITED:
        yield fenced("\n".join(lines), "diff")


def facts(finding: Finding) -> dict[str, str]:
    """The toolchain and the machine, each fact under the name that a bug form gives it."""
    return finding.toolchain | machine(finding.mode, finding.arch, finding.where, finding.host)


def machine(mode: Mode, arch: str | None, gpu: str | None, host: Host | None) -> dict[str, str]:
    driver = (host and host.driver) or (UNRECORDED if mode.on_gpu else "none is needed")
    target = {Mode.CPU: "none is needed", Mode.COMPILE: f"none is needed; built for {arch}"}
    return {
        "CUDA Toolkit": (host and host.toolkit) or UNRECORDED,
        "GPU": target.get(mode) or gpu or UNRECORDED,
        "Driver": driver,
        "OS": host.os if host else UNRECORDED,
        "Python": host.python if host else UNRECORDED,
        "Installed with": host.installation if host else UNRECORDED,
    }


def versions(facts: dict[str, str]) -> str:
    return fenced("\n".join(f"{name}: {fact}" for name, fact in facts.items()))


def location(host: Host | None) -> str:
    if not host:
        return UNRECORDED
    return "a container" if host.container else "no container was detected"


def context(finding: Finding) -> str:
    return _joined(*_context(finding))


def _context(finding: Finding) -> Iterator[str]:
    if finding.neighbours:
        note = "Each value changes one thing in the reproducer."
        if finding.on_gpu:
            note = prose(f"Each value changes one thing. These ran with {finding.stand_in}.")
        yield from ("**What fails and what passes.** " + note, _table(finding))
    if releases := tried(finding):
        lines = (f"{name} {x}: {did}" for name in releases for x, did in releases[name].items())
        each = " Each package was varied with the other at its version in this report." * (
            len(releases) > 1
        )
        yield from (f"**Releases that were tried.**{each}", fenced("\n".join(lines)))
    yield f"**How it was observed.** A fuzzer generated this kernel. {observed(finding.as_filed)}"


def observed(finding: Finding) -> str:
    how = _OBSERVED[finding.mode].format(arch=finding.arch)
    if finding.tool:
        how += f" It shows under {PROGRAM}'s {finding.tool}, which the reproducer starts."
    return how


def _table(finding: Finding) -> str:
    table, word = finding.table, wording(finding)
    results = [result for result in Result if any(result in cells for cells in table.values())]
    lines = [["Change", *(result.capitalize() for result in results)], ["---"] * (len(results) + 1)]
    for axis, cells in table.items():
        values = ([change(finding, word, axis, x) for x in cells.get(r, ())] for r in results)
        row = [axis_name(axis), *map(", ".join, values)]
        lines.append([prose(cell).replace("`|`", "`\\|`") for cell in row])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _joined(*paragraphs: str) -> str:
    return "\n\n".join(paragraphs)
