"""`export`: one entry or refusal as a regression test for its upstream's suite."""

from argparse import Namespace

from fuzzer.cli.corpus import open_corpus
from fuzzer.cli.terminal import say
from fuzzer.corpus.refusals import Refusals
from fuzzer.files import write_text
from fuzzer.reports.export import regression_test


def run(arguments: Namespace) -> int:
    entry = Refusals(open_corpus(arguments)).find(arguments.id)
    text = regression_test(entry.finding)
    if arguments.output:
        write_text(arguments.output, text)
        say(f"wrote {arguments.output}")
    else:
        say(text.rstrip())
    return 0
