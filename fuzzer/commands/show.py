"""`show`: one entry's record and its repro."""

from argparse import Namespace

from fuzzer.findings.corpus import Corpus
from fuzzer.terminal import say


def run(arguments: Namespace) -> int:
    entry = Corpus(arguments.corpus).entry(arguments.id)
    finding = entry.finding
    facts = {
        "entry": str(entry.path),
        "verdict": f"{finding.verdict.kind}: {finding.signature}",
        "toolchain": ", ".join(" ".join(pair) for pair in finding.toolchain.items()),
        "mode": " ".join(filter(None, (finding.mode, finding.gpu or finding.arch))),
        "status": finding.status + (f" in {finding.fixed_in}" if finding.fixed_in else ""),
        "upstream": finding.upstream or "no link recorded",
        "shrink": "finished" if finding.shrunk else "unfinished",
    }
    for name, fact in facts.items():
        say(f"{name:10} {fact}")
    say(f"\n{finding.verdict.detail}\n")
    say((entry.path / "repro.py").read_text(encoding="utf-8-sig", errors="replace").rstrip())
    return 0
