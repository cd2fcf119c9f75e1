"""Writes `issue.md` for a reduced kernel, under the headings of its upstream's bug form."""

from fuzzer.backends.platform import Mode
from fuzzer.execution.gpu import find_gpu
from fuzzer.kernels.check import Check
from fuzzer.kernels.reduction.goal import Goal
from fuzzer.kernels.reduction.repro import Finished
from fuzzer.kernels.space import Point
from fuzzer.reports.issue import in_form
from fuzzer.reports.sections import machine
from fuzzer.reports.text import fenced, prose
from fuzzer.verdicts import Kind

_HAPPENS = {
    Kind.WRONG_RESULT: "gives a wrong result",
    Kind.CRASH: "crashes",
    Kind.INTERNAL_ERROR: "raises an internal error",
    Kind.RACE: "generates a data race",
}
_RETARGETED = (
    "The result came from the PTX for {arch}, reassembled and run on the GPU named in this report."
    " The reproducer launches natively, so it needs an {arch} GPU to fail."
)


def write_issue(check: Check, point: Point, goal: Goal, finished: Finished) -> str:
    target, verdict, host = goal.build.target, goal.verdict, finished.host
    happens = f"{target.backend.title} {_HAPPENS[verdict.kind]}"
    happens += f" for {target.arch}" * bool(target.arch)
    if verdict.kind is Kind.WRONG_RESULT:
        witness = goal.witnesses[0]
        other = f"`{witness.advice}`" if witness.advice else witness.name
        cause, expected = f", but not with {other}", f"It gives the same values as with {other}."
    else:
        cause = ": `" + verdict.signature.replace("`", "'")[:90] + "`"
        expected = "The kernel compiles and runs cleanly, or is refused with a diagnostic."
    return in_form(
        target.backend,
        target.versions | machine(target.mode, target.arch, str(find_gpu()), host),
        host,
        title=prose(happens + cause),
        what_happens=prose(f"{happens} on the kernel in the reproducer."),
        expected=prose(expected),
        actual=fenced(finished.output),
        reproducer=f"It exits 0 once this is fixed.\n\n{fenced(finished.repro, 'python')}",
        context=_context(check, point, goal),
        impact="The kernel was reduced from one of the reporter's own.",
    )


def _context(check: Check, point: Point, goal: Goal) -> str:
    evidence, blame, target = check.evidence[point], check.outcomes[point].blame, goal.build.target
    assert blame
    parts = []
    if evidence.results:
        rows = (f"{x.advice or x.name}: {got}" for x, got in evidence.results.items())
        parts += ["**Other builds,** of the kernel before it was reduced:", fenced("\n".join(rows))]
    if evidence.doubts:
        parts += ["**Not ruled out.**", fenced("\n".join(evidence.doubts))]
    if blame.known and blame.known.finding.upstream:
        parts.append(f"It behaves like {prose(blame.known.finding.upstream)}.")
    if target.mode is Mode.RETARGET:
        parts.append(prose(_RETARGETED.format(arch=target.arch)))
    return "\n\n".join(parts)
