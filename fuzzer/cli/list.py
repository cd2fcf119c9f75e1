"""`list`: one line for each corpus entry, and then for each refusal."""

from argparse import Namespace
from collections.abc import Sequence

from fuzzer.cli.corpus import open_corpus
from fuzzer.cli.terminal import complain, say, warn
from fuzzer.corpus.refusals import Refusals, entry_for
from fuzzer.findings import Entry


def run(arguments: Namespace) -> int:
    corpus = open_corpus(arguments)
    (entries, damaged), (refusals, unreadable) = corpus.read(), Refusals(corpus).read()
    _table("ID", entries)
    if refusals := [each for each in refusals if not entry_for(each.finding, entries)]:
        say("")
        _table("REFUSAL", refusals, noted=True)
    for error in unreadable:
        warn(f"ignoring the damaged refusal {error}")
    for error in damaged:
        complain(f"damaged entry {error}")
    return 2 if damaged else 0


def _table(heading: str, entries: Sequence[Entry], noted: bool = False) -> None:
    """With `noted`, the status says which have a note."""
    rows = [(heading, "BACKEND", "MODE", "STATUS", "SIGNATURE")]
    for entry in entries:
        finding = entry.finding
        status = finding.status + ", noted" * bool(noted and finding.note)
        status += "" if finding.shrunk else ", unshrunk"
        backend = f"{finding.backend} {finding.version}"
        rows.append((entry.id, backend, finding.mode, status, finding.signature))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(map(str.ljust, row, widths)).rstrip())
