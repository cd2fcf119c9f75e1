"""`show`: one entry or refusal in words, and then its record, its table and its repro."""

import textwrap
from argparse import Namespace

from fuzzer.cli.corpus import open_corpus
from fuzzer.cli.terminal import say
from fuzzer.corpus.refusals import Refusal, Refusals
from fuzzer.corpus.store import VARIANTS
from fuzzer.findings import Entry, Result
from fuzzer.reports.opening import opening
from fuzzer.reports.releases import tried
from fuzzer.reports.title import title

_WIDTH = 100


def run(arguments: Namespace) -> int:
    entry = Refusals(open_corpus(arguments)).find(arguments.id)
    finding = entry.finding
    if not isinstance(entry, Refusal):  # which may be the fuzzer's own fault
        paragraph = textwrap.fill(opening(finding), _WIDTH, break_on_hyphens=False)
        say(f"{title(finding)}\n\n{paragraph}\n")
    for name, fact in _facts(entry).items():
        say(f"{name:10} {fact}")
    say(f"\n{finding.verdict.detail}\n")
    for axis, cells in finding.table.items():
        results = (f"{result}: {', '.join(cells[result])}" for result in Result if result in cells)
        say(f"{axis:13} {'; '.join(results)}")
    if finding.neighbours:
        say("")
    say(entry.repro.read_text(encoding="utf-8-sig", errors="replace").rstrip())
    return 0


def _facts(entry: Entry) -> dict[str, str]:
    finding, host = entry.finding, entry.finding.host
    releases = (
        f"{name} {', '.join(map(' '.join, x.items()))}" for name, x in tried(finding).items()
    )
    facts: dict[str, object] = {
        "refusal" if isinstance(entry, Refusal) else "entry": str(entry.path),
        "verdict": f"{finding.verdict.kind}: {finding.signature}",
        "toolchain": ", ".join(" ".join(pair) for pair in finding.toolchain.items()),
        "host": host and f"{host.os}, Python {host.python}",
        "mode": " ".join(filter(None, (finding.mode, finding.where, finding.tool))),
        "on a GPU": finding.on_gpu and f"{finding.on_gpu.gpu}: {entry.filed_repro}",
        "status": finding.standing,
        "upstream": finding.upstream or "no link recorded",
        "shrink": "finished" if finding.shrunk else "unfinished",
        "valid": finding.valid_because,
        "note": finding.note,
        "releases": "; ".join(releases),
        "variants": ", ".join(map(str, sorted(entry.path.glob(f"{VARIANTS}/*.py")))),
        "wrong in": finding.verdict.rate,
        **{str(tool): said.signature or "nothing" for tool, said in finding.sanitizer.items()},
    }
    return {name: str(fact) for name, fact in facts.items() if fact}
