"""`show`: one entry's record and its repro."""

from argparse import Namespace

from fuzzer.findings.corpus import Corpus
from fuzzer.findings.finding import Result
from fuzzer.terminal import say


def run(arguments: Namespace) -> int:
    entry = Corpus(arguments.corpus).entry(arguments.id)
    finding = entry.finding
    facts = {
        "entry": str(entry.path),
        "verdict": f"{finding.verdict.kind}: {finding.signature}",
        "toolchain": ", ".join(" ".join(pair) for pair in finding.toolchain.items()),
        "mode": " ".join(filter(None, (finding.mode, finding.where, finding.tool))),
        "status": finding.status + (f" in {finding.fixed_in}" if finding.fixed_in else ""),
        "upstream": finding.upstream or "no link recorded",
        "shrink": "finished" if finding.shrunk else "unfinished",
    }
    if finding.verdict.rate:
        facts["wrong in"] = str(finding.verdict.rate)
    facts |= {tool: said.signature or "nothing" for tool, said in finding.sanitizer.items()}
    for name, fact in facts.items():
        say(f"{name:10} {fact}")
    say(f"\n{finding.verdict.detail}\n")
    for axis, cells in finding.table.items():
        results = (f"{result}: {', '.join(cells[result])}" for result in Result if result in cells)
        say(f"{axis:13} {'; '.join(results)}")
    if finding.edge:
        say("")
    say((entry.path / "repro.py").read_text(encoding="utf-8-sig", errors="replace").rstrip())
    return 0
