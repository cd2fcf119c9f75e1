"""`mark`: records what became of an entry upstream, or whose fault a refusal is."""

import re
from argparse import Namespace

from msgspec.structs import replace

from fuzzer.cli.corpus import open_corpus
from fuzzer.cli.terminal import say
from fuzzer.corpus.refusals import Refusal, Refusals
from fuzzer.corpus.store import Corpus
from fuzzer.findings import LABEL, Entry, Status
from fuzzer.verdicts import UsageError

_FIELDS = ("upstream", "fixed_in", "note", "duplicate_of")


def run(arguments: Namespace) -> int:
    corpus = open_corpus(arguments)
    refusals = Refusals(corpus)
    entry = refusals.find(arguments.id)
    finding = entry.finding
    given = {name: getattr(arguments, name) for name in _FIELDS}
    changes = {name: value or None for name, value in given.items() if value is not None}
    status = arguments.status
    if arguments.valid is not None:
        changes["valid_because"] = _why_valid(entry, arguments.valid)
    if not (changes or status):
        raise UsageError("give --status, --upstream, --fixed-in, --note, --duplicate-of or --valid")
    if changes.get("duplicate_of"):
        changes["duplicate_of"] = _original(corpus, entry, arguments.duplicate_of)
    if fixed_in := changes.get("fixed_in"):
        if status not in (None, Status.FIXED):
            raise UsageError(f"--fixed-in does not go with --status {status}")
        if not replace(finding, fixed_in=fixed_in).is_expected_on(finding.version):
            raise UsageError(
                f"{entry.id} fails on {finding.version}, so a fix must come later;"
                " `doctor --toolchain PYTHON` prints the version of a development build"
            )
        status = Status.FIXED
    elif status and status != Status.FIXED:
        changes["fixed_in"] = None
    elif not status and changes.get("upstream") and finding.status is Status.NEW:
        status = Status.REPORTED
    changes["status"] = Status(status or finding.status)
    updated = refusals.update(entry, lambda current: replace(current, **changes))
    say(f"{entry.id}: {updated.finding.standing}; {updated.finding.upstream or 'no link'}")
    if isinstance(updated, Refusal):
        say(f"{entry.id}: still a refusal, and no finding")
    elif isinstance(entry, Refusal):
        say(f"{entry.id}: now the finding {updated.path}")
    return 0


def _why_valid(entry: Entry, reason: str) -> str:
    if not entry.finding.is_refusal:
        raise UsageError(f"--valid is for a refusal, and {entry.id} is none")
    if not reason:
        raise UsageError("--valid needs the reason, such as a sentence of the documentation")
    return reason


def _original(corpus: Corpus, entry: Entry, id_: str) -> str:
    other = corpus.entry(id_)
    original = other.finding.duplicate_of or other.id
    if original == entry.id:
        raise UsageError(f"{entry.id} cannot be a duplicate of itself")
    if not re.fullmatch(LABEL, original):
        raise UsageError(f"rename {original!r} first: an ID has letters, digits and hyphens")
    return original
