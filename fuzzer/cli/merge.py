"""`merge`: brings other corpora into this one, with one entry for each bug."""

from argparse import Namespace

from fuzzer.cli.terminal import complain, say, write_json
from fuzzer.corpus.store import Corpus
from fuzzer.findings import Entry, Finding, Status
from fuzzer.triage.known import KnownBugs
from fuzzer.triage.traits import traits_of


def run(arguments: Namespace) -> int:
    sources = [Corpus(path).read() for path in arguments.sources]
    corpus = Corpus(arguments.corpus)
    corpus.prepare()
    known, added = KnownBugs(corpus, say), []
    entries = [entry for some, _ in sources for entry in some]
    # A finished shrink makes the better entry, so those go first.
    for entry in sorted(entries, key=lambda entry: not entry.finding.shrunk):
        with known.exclusively():
            if same := _same_bug(known, entry):
                known.absorb(same, entry.finding, traits_of(entry.finding))
                say(f"{entry.path}: already here as {same.id}")
            else:
                added.append(known.copy(entry))
                say(f"added {added[-1].path}: {entry.finding.signature}")
    damaged = [str(error) for _, errors in sources for error in errors]
    for problem in damaged:
        complain(f"damaged entry {problem}")
    say(f"{len(added)} new findings")
    findings = [{"id": entry.id, "path": str(entry.path)} for entry in added]
    write_json(arguments.json, {"findings": findings, "damaged": damaged})
    return 2 if damaged or known.unsaved else 0


def _same_bug(known: KnownBugs, entry: Entry) -> Entry | None:
    """What someone wrote about an entry is never merged away."""
    finding = entry.finding
    same = known.twin(finding) or known.original_of(finding)
    return same if same and _remarks(finding) <= _remarks(same.finding) else None


def _remarks(finding: Finding) -> set[str]:
    status = finding.status if finding.status != Status.NEW else None
    return set(filter(None, (status, finding.upstream, finding.note, finding.fixed_in)))
