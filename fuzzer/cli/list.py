"""`list`: one line for each bug of the corpus, and then for each refusal."""

from argparse import Namespace
from collections.abc import Iterable

from fuzzer.cli.corpus import open_corpus
from fuzzer.cli.terminal import complain, say, warn
from fuzzer.corpus.refusals import Refusals, entry_for
from fuzzer.findings import Entry
from fuzzer.reports.bugs import Bug, bugs_of


def run(arguments: Namespace) -> int:
    corpus = open_corpus(arguments)
    (entries, damaged), (refusals, unreadable) = corpus.read(), Refusals(corpus).read()
    every = bugs_of(entries)
    bugs = [bug for bug in every if _is_wanted(bug, arguments)]
    _table("ID", "TITLE", (_row(bug.entry, bug.title + _also(bug)) for bug in bugs))
    if len(every) > 1:
        say(f"{len(bugs)} of " * (len(bugs) < len(every)) + f"{len(every)} bugs")
    refusals = [each for each in refusals if not entry_for(each.finding, entries)]
    if refusals := [each for each in refusals if _is_wanted(Bug(each), arguments)]:
        say("")
        _table("REFUSAL", "SIGNATURE", (_row(x, x.finding.signature, True) for x in refusals))
    for error in unreadable:
        warn(f"ignoring the damaged refusal {error}")
    for error in damaged:
        complain(f"damaged entry {error}")
    return 2 if damaged else 0


def _is_wanted(bug: Bug, arguments: Namespace) -> bool:
    finding, words = bug.entry.finding, (arguments.search or "").replace("`", "").lower().split()
    return (
        finding.backend in (arguments.backend or [finding.backend])
        and arguments.status in (None, finding.status)
        and arguments.kind in (None, *bug.kinds)
        and all(word in bug.text for word in words)
    )


def _also(bug: Bug) -> str:
    return f" (also {', '.join(entry.id for entry in bug.duplicates)})" * bool(bug.duplicates)


def _row(entry: Entry, text: str, noted: bool = False) -> tuple[str, ...]:
    """With `noted`, the status says whether it has a note."""
    finding = entry.finding
    status = finding.status + ", noted" * bool(noted and finding.note)
    status += "" if finding.shrunk else ", unshrunk"
    return entry.id, f"{finding.backend} {finding.version}", finding.mode, status, text


def _table(first: str, last: str, body: Iterable[tuple[str, ...]]) -> None:
    rows = [(first, "BACKEND", "MODE", "STATUS", last), *body]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(map(str.ljust, row, widths)).rstrip())
