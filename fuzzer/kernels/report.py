"""The result of a check as text, JSON and JUnit rows."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from fuzzer.backends.platform import Mode
from fuzzer.kernels.blame import Blame
from fuzzer.kernels.check import Check
from fuzzer.kernels.ledger import workarounds
from fuzzer.kernels.space import Point, Space, spell
from fuzzer.kernels.tasks import Outcome
from fuzzer.reports import junit
from fuzzer.verdicts import Kind

PASSED, FAILED, REFUSED, NOT_RUN = COLUMNS = "passed", "failed", "refused", "not run"
_LISTED = 8  # configurations of one group, and values of one parameter that all pass


def column(outcome: Outcome) -> str:
    kind = outcome.verdict.kind
    others = {Kind.PASS: PASSED, Kind.REJECTED: REFUSED}
    return FAILED if kind.is_failure else others.get(kind, NOT_RUN)


def heading(check: Check) -> str:
    target, count = check.targets[0], check.space.size
    versions = " ".join(next(iter(target.versions.items())))
    where = ", ".join(" ".join(filter(None, (x.mode, x.arch))) for x in check.targets)
    size = f"{'up to ' * (check.space.valid is None)}{count:,} configuration{'s' * (count != 1)}"
    return f"{check.subject.file.name}: {size} on {versions} ({where})"


def problem(check: Check) -> str | None:
    """Why the check proves nothing: no configuration got an answer, or the machine failed."""
    verdicts = {outcome.verdict.kind: outcome.verdict for outcome in check.outcomes.values()}
    if fault := verdicts.get(Kind.ENVIRONMENT):
        return f"the environment failed: {fault.signature}"
    if Kind.PASS in verdicts or check.failures:
        return None
    if not verdicts:
        return "no valid configuration ran" + " within the budget" * (check.deadline.remaining <= 0)
    return f"no configuration ran: {next(explanation(next(iter(check.outcomes.values()))))}"


def lines(check: Check) -> Iterator[str]:
    counts = Counter(map(column, check.outcomes.values()))
    if len(counts) > 1:
        yield from ("", *_table(check, [each for each in COLUMNS if counts[each]]))
    yield from groups(check, check.failures | check.outcomes)
    yield from [""] * bool(counts.keys() - {PASSED})
    gaps = Counter(gap for outcome in check.outcomes.values() for gap in outcome.gaps)
    yield from (f"{count} could not be run again with {gap}" for gap, count in gaps.items())
    yield summary(check)


def groups(check: Check, points: Iterable[Point]) -> Iterator[str]:
    """A paragraph for each way in which these configurations did not pass."""
    alike: dict[Any, list[Point]] = defaultdict(list)
    outcomes = check.outcomes
    for point in points:
        verdict, blame = outcomes[point].verdict, outcomes[point].blame
        why = (blame.culprit, _shape(blame.reasons[0]), blame.avoided_by) if blame else None
        if verdict.kind is not Kind.PASS:
            alike[verdict.kind, verdict.gist, outcomes[point].archs, why].append(point)
    for each in alike.values():
        yield from ("", *group(check, each))


def _shape(reason: str) -> str:
    return "".join(letter for letter in reason if not letter.isdigit())


def summary(check: Check) -> str:
    counts = Counter(map(column, check.outcomes.values()))
    built = [str(x.arch) for x in check.targets if x.mode is Mode.COMPILE]
    parts = [f"{counts[each]} {each}" for each in COLUMNS if counts[each] or each == PASSED]
    text = f"{counts.total()} checked: {', '.join(parts)}"
    text += f"; for {', '.join(built)} only compiled, with no values checked" * bool(built)
    if not check.is_complete:
        return f"{text}; the budget did not reach all {check.space.size:,}"
    return text + "; the budget ended before all that passed was run again" * check.is_audit_cut


def _table(check: Check, columns: list[str]) -> Iterator[str]:
    counts: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    for point, outcome in check.outcomes.items():
        for name, value in check.space.parameters(point).items():
            counts[name][spell(value), column(outcome)] += 1
    rows = [["", *columns]]
    for name, every in check.space.spelled.items():
        values = [x for x in every if any(counts[name][x, each] for each in columns)]
        for value in values if 1 < len(values) <= 2 * _LISTED else ():
            rows.append([f"{name}={value}", *(str(counts[name][value, x] or ".") for x in columns)])
    width = max(len(row[0]) for row in rows)
    yield from (row[0].ljust(width) + "".join(x.rjust(9) for x in row[1:]) for row in rows)


def group(check: Check, points: list[Point]) -> Iterator[str]:
    """Configurations that fared alike, and the details of the first."""
    outcome = check.outcomes[points[0]]
    where = f" for {', '.join(outcome.archs)}" * bool(outcome.archs)
    what = outcome.verdict.kind if outcome.verdict.kind.is_failure else column(outcome)
    whose = f", blame: {outcome.blame.culprit}" if outcome.blame else ""
    yield f"{what}{where} in {len(points)} configuration{'s' * (len(points) > 1)}{whose}"
    yield from (f"  {check.space.words(point)}" for point in points[:_LISTED])
    if points[_LISTED:]:
        yield f"  and {len(points) - _LISTED} more"
    yield from (f"  - {line}".replace("\n", "\n    ") for line in explanation(outcome))


def explanation(outcome: Outcome) -> Iterator[str]:
    verdict, blame = outcome.verdict, outcome.blame
    if verdict.kind is Kind.WRONG_RESULT:
        yield verdict.detail
    elif verdict.kind is Kind.REJECTED and outcome.message:
        yield outcome.message
    else:
        yield verdict.signature
    if blame:
        yield from blame.reasons
        yield from (f"avoid it with {advice}" for advice in blame.avoided_by)
    if blame and (entry := blame.known):
        finding = entry.finding
        names = " ".join(filter(None, (f"{finding.backend}/{entry.id}", finding.upstream)))
        yield f"it fits the known bug {names}" + f", fixed in {finding.fixed_in}" * bool(
            finding.fixed_in
        )
        if changes := workarounds(entry):
            yield f"that bug goes with: {', '.join(changes)}"


def _blame_json(blame: Blame) -> dict[str, Any]:
    entry = blame.known
    return {
        "blame": blame.culprit,
        "evidence": blame.reasons,
        "avoided_by": blame.avoided_by,
        "known": entry
        and {"id": entry.id, "upstream": entry.finding.upstream, "workarounds": workarounds(entry)},
    }


def _row(space: Space, point: Point, outcome: Outcome) -> dict[str, Any]:
    return {
        "parameters": space.parameters(point),
        "kind": outcome.verdict.kind,
        "archs": outcome.archs,
        "signature": outcome.verdict.signature,
        "message": next(explanation(outcome)),
        **(_blame_json(outcome.blame) if outcome.blame else {}),
    }


def rows(check: Check, points: Iterable[Point]) -> list[dict[str, Any]]:
    outcomes = check.outcomes
    return [_row(check.space, point, outcomes[point]) for point in points]


def as_json(check: Check) -> dict[str, Any]:
    ordered = (check.failures | check.outcomes).items()
    found = {name: rows(check, (x for x, o in ordered if column(o) == name)) for name in COLUMNS}
    return {
        "file": check.subject.file.name,
        "backend": check.subject.file.backend,
        "toolchain": check.targets[0].versions,
        "targets": [{"mode": x.mode, "arch": x.arch} for x in check.targets],
        "complete": check.is_complete and not check.is_audit_cut,
        "configurations": len(check.outcomes),
        "passed": len(found[PASSED]),
        "failures": found[FAILED],
        "refused": found[REFUSED],
        "not_run": found[NOT_RUN],
        "passing": [each["parameters"] for each in found[PASSED]],
    }


def junit_rows(check: Check) -> Iterator[junit.Row]:
    tags: dict[str, Any] = {PASSED: "system-out", FAILED: "failure"}
    for point, outcome in check.outcomes.items():
        is_fault = outcome.verdict.kind is Kind.ENVIRONMENT
        tag = tags.get(column(outcome), "error" if is_fault else "skipped")
        whose = f", blame: {outcome.blame.culprit}" if outcome.blame else ""
        message = "\n".join([f"{outcome.verdict.kind}{whose}", *explanation(outcome)]).strip()
        name = check.space.words(point)
        yield junit.Row(check.subject.file.name, name, outcome.seconds, tag, message)
