"""`list`: one line for each corpus entry."""

from argparse import Namespace

from fuzzer.cli.terminal import complain, say
from fuzzer.corpus.store import Corpus


def run(arguments: Namespace) -> int:
    entries, damaged = Corpus(arguments.corpus).read()
    rows = [("ID", "BACKEND", "MODE", "STATUS", "SIGNATURE")]
    for entry in entries:
        finding = entry.finding
        status = finding.status + ("" if finding.shrunk else ", unshrunk")
        backend = f"{finding.backend} {finding.version}"
        rows.append((entry.id, backend, finding.mode, status, finding.signature))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(map(str.ljust, row, widths)).rstrip())
    for error in damaged:
        complain(f"damaged entry {error}")
    return 2 if damaged else 0
