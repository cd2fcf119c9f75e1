"""Joins two records of one entry, which have lived in different corpora."""

from typing import Any

from msgspec.structs import asdict, replace
from packaging.version import Version

from fuzzer.findings import MAX_RULES, Finding, Status
from fuzzer.options import MAX_NOTE

# These hold for any of an entry's cases.
_FACTS = ("upstream", "fixed_in", "introduced_in", "duplicate_of", "valid_because", "absent_with")
_BISECTED = ("releases", "assembler_releases")
_PROGRESS = (Status.NEW, Status.REPORTED, Status.WONT_FIX, Status.FIXED)
_PARAGRAPH = "\n\n"


def is_same_case(first: Finding, second: Finding) -> bool:
    """Whether one case failed in one way, in the same mode and release."""
    ours, theirs = ((f.backend, f.version, f.mode, f.arch, f.program) for f in (first, second))
    return ours == theirs and first.verdict.matches(second.verdict)


def has_history(finding: Finding) -> bool:
    """Whether someone has marked or bisected it."""
    written = (getattr(finding, name) for name in (*_FACTS, "note", *_BISECTED))
    return finding.status is not Status.NEW or any(written)


def joined(ours: Finding, theirs: Finding) -> Finding:
    """The better case, with what both say of it. Where they conflict, ours holds."""
    best, other = (theirs, ours) if theirs.shrunk > ours.shrunk else (ours, theirs)
    changes: dict[str, Any] = {}
    if is_same_case(ours, theirs):
        changes = {name: value for name, value in asdict(other).items() if not getattr(best, name)}
    changes |= {name: getattr(ours, name) or getattr(theirs, name) for name in (*_FACTS, "found")}
    for name in _BISECTED:
        tried = getattr(theirs, name) | getattr(ours, name)
        changes[name] = {release: tried[release] for release in sorted(tried, key=Version)}
    # The rules of an unfinished shrink must not take the place of those that a shrunk case implies.
    rules = best.rules + other.rules * bool(best.rules or other.shrunk == best.shrunk)
    changes |= {
        "status": max(ours.status, theirs.status, key=_PROGRESS.index),
        "note": _joined_notes(ours.note, theirs.note),
        "rules": tuple(dict.fromkeys(rules))[:MAX_RULES],
    }
    return replace(best, **changes)


def _joined_notes(ours: str | None, theirs: str | None) -> str | None:
    if not (ours and theirs):
        return ours or theirs
    new = [part for part in theirs.split(_PARAGRAPH) if part not in ours.split(_PARAGRAPH)]
    both = _PARAGRAPH.join([ours, *new])
    return both if len(both) <= MAX_NOTE else ours


def left_out(record: Finding, whole: Finding) -> list[str]:
    """The names of what `record` says and `whole` does not."""
    notes = ({*filter(None, (f.note or "").split(_PARAGRAPH))} for f in (record, whole))
    is_kept = {
        "case": is_same_case(record, whole),
        "status": record.status in (Status.NEW, Status.REPORTED, whole.status),
        "note": next(notes) <= next(notes),
        "releases": record.releases.items() <= whole.releases.items()
        and record.assembler_releases.items() <= whole.assembler_releases.items(),
        "rule": set(record.rules) <= set(whole.rules),
        "table": set(record.neighbours) <= set(whole.neighbours)
        and record.sanitizer.keys() <= whole.sanitizer.keys(),
    }
    is_kept |= {name: getattr(record, name) in (None, getattr(whole, name)) for name in _FACTS}
    return [name for name, kept in is_kept.items() if not kept]
