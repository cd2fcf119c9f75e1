"""`merge`: brings other corpora into this one, with one entry for each bug."""

from argparse import Namespace

from fuzzer.cli.corpus import open_corpus
from fuzzer.cli.terminal import complain, say, write_json
from fuzzer.triage.merge import Incoming, merge


def run(arguments: Namespace) -> int:
    sources = [Incoming.read(path) for path in arguments.sources]
    corpus = open_corpus(arguments, beside=arguments.sources)
    corpus.prepare()
    for error in corpus.read()[1]:
        say(f"ignoring the damaged entry {error}")
    added = [entry for source in sources for entry in merge(source, corpus, say)]
    damaged = [str(error) for source in sources for error in source.damaged]
    for problem in damaged:
        complain(f"damaged entry {problem}")
    say(f"{len(added)} new findings")
    findings = [{"id": entry.id, "path": str(entry.path)} for entry in added]
    write_json(arguments.json, {"findings": findings, "damaged": damaged})
    return 2 if damaged else 0
