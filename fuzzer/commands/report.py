"""`report`: the corpus as one HTML page."""

from argparse import Namespace

from fuzzer.campaign.journal import Journal
from fuzzer.findings.corpus import Corpus
from fuzzer.report.campaign import read_run
from fuzzer.report.page import write_page
from fuzzer.terminal import complain, say


def run(arguments: Namespace) -> int:
    corpus = Corpus(arguments.corpus)
    entries, damaged = corpus.read()
    path = arguments.campaign or Journal(corpus).results
    campaign = read_run(path) if arguments.campaign or path.exists() else None
    page = write_page(entries, [str(error) for error in damaged], campaign)
    arguments.output.write_text(page, encoding="utf-8", errors="replace")
    say(f"wrote {arguments.output}, with {len(entries)} findings")
    for error in damaged:
        complain(f"damaged entry {error}")
    return 2 if damaged else 0
