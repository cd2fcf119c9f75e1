"""`report`: the corpus as one HTML page."""

from argparse import Namespace
from pathlib import Path

from fuzzer.cli.corpus import open_corpus
from fuzzer.cli.terminal import complain, say
from fuzzer.files import write_text
from fuzzer.reports.bugs import bugs_of
from fuzzer.reports.html.campaign import read_run
from fuzzer.reports.html.page import write_page
from fuzzer.search.journal import Journal


def run(arguments: Namespace) -> int:
    corpus = open_corpus(arguments)
    entries, damaged = corpus.read()
    path = arguments.campaign or Journal(corpus).results
    campaign = read_run(path) if arguments.campaign or path.exists() else None
    page = write_page(entries, [str(error) for error in damaged], campaign)
    output = arguments.output or Path("report.html")
    write_text(output, page)
    say(f"wrote {output}, with {len(bugs_of(entries))} bugs in {len(entries)} entries")
    for error in damaged:
        complain(f"damaged entry {error}")
    return 2 if damaged else 0
