"""`show`: the record and the repro of one entry or refusal."""

from argparse import Namespace

from fuzzer.cli.corpus import open_corpus
from fuzzer.cli.terminal import say
from fuzzer.corpus.refusals import Refusal, Refusals
from fuzzer.corpus.store import VARIANTS
from fuzzer.findings import Result


def run(arguments: Namespace) -> int:
    entry = Refusals(open_corpus(arguments)).find(arguments.id)
    finding = entry.finding
    facts = {
        "refusal" if isinstance(entry, Refusal) else "entry": str(entry.path),
        "verdict": f"{finding.verdict.kind}: {finding.signature}",
        "toolchain": ", ".join(" ".join(pair) for pair in finding.toolchain.items()),
        "mode": " ".join(filter(None, (finding.mode, finding.where, finding.tool))),
        "status": finding.standing,
        "upstream": finding.upstream or "no link recorded",
        "shrink": "finished" if finding.shrunk else "unfinished",
    }
    if finding.valid_because:
        facts["valid"] = finding.valid_because
    if finding.note:
        facts["note"] = finding.note
    if finding.releases:
        facts["releases"] = ", ".join(map(" ".join, finding.releases.items()))
    if variants := sorted(entry.path.glob(f"{VARIANTS}/*.py")):
        facts["variants"] = ", ".join(map(str, variants))
    if finding.verdict.rate:
        facts["wrong in"] = str(finding.verdict.rate)
    facts |= {tool: said.signature or "nothing" for tool, said in finding.sanitizer.items()}
    for name, fact in facts.items():
        say(f"{name:10} {fact}")
    say(f"\n{finding.verdict.detail}\n")
    for axis, cells in finding.table.items():
        results = (f"{result}: {', '.join(cells[result])}" for result in Result if result in cells)
        say(f"{axis:13} {'; '.join(results)}")
    if finding.neighbours:
        say("")
    say(entry.repro.read_text(encoding="utf-8-sig", errors="replace").rstrip())
    return 0
