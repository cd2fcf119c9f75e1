"""`show`: one entry's record and its repro."""

from argparse import Namespace

from fuzzer.cli.terminal import say
from fuzzer.corpus.store import VARIANTS, Corpus
from fuzzer.findings import Result


def run(arguments: Namespace) -> int:
    entry = Corpus(arguments.corpus).entry(arguments.id)
    finding = entry.finding
    facts = {
        "entry": str(entry.path),
        "verdict": f"{finding.verdict.kind}: {finding.signature}",
        "toolchain": ", ".join(" ".join(pair) for pair in finding.toolchain.items()),
        "mode": " ".join(filter(None, (finding.mode, finding.where, finding.tool))),
        "status": finding.standing,
        "upstream": finding.upstream or "no link recorded",
        "shrink": "finished" if finding.shrunk else "unfinished",
    }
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
    say((entry.path / "repro.py").read_text(encoding="utf-8-sig", errors="replace").rstrip())
    return 0
