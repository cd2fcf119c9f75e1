"""Which known bug, if any, the evidence on a user's kernel fits."""

import ast
import re
from collections.abc import Iterable, Sequence

from fuzzer.backends.kernel_files import callee, launched
from fuzzer.findings import Entry, Result
from fuzzer.kernels.evidence import Evidence, Subject
from fuzzer.triage.evidence import fail_alike
from fuzzer.verdicts import Kind, Verdict


def fitting(subject: Subject, evidence: Evidence, ledger: Sequence[Entry]) -> Entry | None:
    """The one entry with the same telling message, or with the same cures and constructs."""
    target, verdict = evidence.build.target, evidence.verdict
    release = str(target.platform.release)
    entries = [
        entry
        for entry in ledger
        if entry.finding.backend == target.name
        and not entry.finding.duplicate_of
        and entry.finding.is_expected_on(release)
    ]
    if not target.backend.is_anonymous(verdict):
        return next((x for x in entries if _message(x.finding.verdict) == _message(verdict)), None)
    plain = subject.file.dsl.plain
    ours = _constructs((x for tree in subject.trees for x in launched(tree)), plain)
    fits = [x for x in entries if _behaves_alike(x, evidence) and _trigger(x, plain) <= ours]
    return max(fits, key=lambda entry: len(_trigger(entry, plain)), default=None)


def _message(verdict: Verdict) -> tuple[Kind, str]:
    """The key that a pass misses is one of the kernel's own names."""
    return verdict.kind, re.sub(r"^KeyError: .* in ", "", verdict.gist)


def _behaves_alike(entry: Entry, evidence: Evidence) -> bool:
    if not fail_alike(entry.finding.verdict, evidence.verdict):
        return False
    theirs = {row.value: row.result is Result.PASSES for row in entry.finding.neighbours}
    ours = {rival.name: result is Result.PASSES for rival, result in evidence.results.items()}
    ours[str(evidence.build.target.arch)] = False
    shared = ours.keys() & theirs.keys()
    return any(ours[name] for name in shared) and all(ours[name] == theirs[name] for name in shared)


def _trigger(entry: Entry, plain: str) -> set[str]:
    """The constructs of the entry's kernel, which is as small as it could be made."""
    finding = entry.finding
    tree = ast.parse(finding.family.emit(finding.program).text)
    kernels = (x for x in tree.body if isinstance(x, ast.FunctionDef) and x.decorator_list)
    return _constructs((x for k in kernels for each in k.body for x in ast.walk(each)), plain)


def _constructs(nodes: Iterable[ast.AST], plain: str) -> set[str]:
    found = set()
    for node in nodes:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            found.add(callee(node))
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            found.add("element assignment")
        elif isinstance(node, ast.For | ast.While | ast.If | ast.AugAssign):
            found.add(type(node).__name__)
    return {name for name in found if not re.fullmatch(plain, name)}


def workarounds(entry: Entry) -> list[str]:
    """The changes under which the entry's own kernel passes."""
    rows = (row for row in entry.finding.neighbours if row.result is Result.PASSES)
    return [row.value for row in rows if row.axis in ("option", "aliasing")]
