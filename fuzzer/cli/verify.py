"""`verify`: is this bug wholly fixed in this build?"""

import math
import secrets
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from fuzzer.cli.budget import start_clock
from fuzzer.cli.corpus import open_corpus
from fuzzer.cli.terminal import say, warn, write_json
from fuzzer.corpus import casefile
from fuzzer.corpus.store import VARIANTS, Corpus
from fuzzer.execution import toolchains
from fuzzer.findings import Entry
from fuzzer.pools.local import LocalPool
from fuzzer.search.neighbourhood import Recorded, recorded_cases
from fuzzer.search.verification import Checked, Standing, Verification, Verifier
from fuzzer.triage.known import KnownBugs
from fuzzer.verdicts import UsageError

_BUDGET_S = 120.0


def run(arguments: Namespace) -> int:
    corpus = open_corpus(arguments)
    entry, known = corpus.entry(arguments.id), KnownBugs(corpus, warn)
    original = entry.finding.duplicate_of or entry.id
    kin = [
        other
        for other in known.entries.values()
        if other.id != entry.id and original in (other.id, other.finding.duplicate_of)
    ]
    cases = [case for member in (entry, *kin) for case in _cases_of(member)]
    toolchain = toolchains.resolve(arguments.toolchain)
    versions = toolchain.versions(entry.finding.dsl)
    build = ", ".join(map(" ".join, versions.items())) or toolchain.python
    seed = secrets.randbelow(10**9) if arguments.seed is None else arguments.seed
    verifier = Verifier(cases, [member.id for member in (entry, *kin)], known, toolchain, _show)
    results, deadline = verifier.results, start_clock(None)
    say(f"{entry.id} on {build}: running its {len(cases)} recorded cases")
    with closing(LocalPool(arguments.jobs, deadline)) as pool:
        verifier.run_recorded(pool, deadline)
        say(f"recorded cases: {_counted(Counter(each.standing for each in results.recorded))}")
        if not results.failing:
            say(f"fuzzing its neighbourhood, seed {seed}")
            budget_s = arguments.budget or (math.inf if arguments.cases else _BUDGET_S)
            verifier.fuzz(pool, deadline, seed, budget_s, arguments.cases)
            say(f"fresh cases: {_counted(results.fresh)}")
    saved = dict(_save(corpus, entry, results))
    is_fixed = results.is_fixed and deadline.remaining > 0
    say(_answer(results, is_fixed))

    def row(checked: Checked) -> dict[str, Any]:
        repro = saved.get(checked.name)
        facts = {"case": checked.name, "outcome": checked.standing, "reason": checked.reason}
        return {**facts, "repro": repro and str(repro)}

    document = {"id": entry.id, "toolchain": versions, "seed": seed, "fixed": is_fixed}
    document |= {
        "recorded": list(map(row, results.recorded)),
        "examined": list(map(row, results.examined)),
        "fresh": {standing: results.fresh[standing] for standing in Standing},
    }
    write_json(arguments.json, document)
    return 0 if is_fixed else 1


def _cases_of(entry: Entry) -> Iterator[Recorded]:
    yield from recorded_cases(entry.id, entry.finding)
    for path in sorted((entry.path / VARIANTS).glob("*.json")):
        try:
            yield from recorded_cases(f"variant {path.stem}", casefile.read(path))
        except casefile.DamagedEntry as error:
            raise UsageError(f"damaged variant {error}") from None


def _show(checked: Checked) -> None:
    if checked.standing is not Standing.PASSES:
        say(f"  {checked.standing}: {checked.name} ({checked.reason})")


def _counted(counts: Counter[Standing]) -> str:
    words = {Standing.PASSES: "pass", Standing.FAILS: "still fail", Standing.NOT_RUN: "not run"}
    words |= {Standing.FAILS_OTHERWISE: "fail in another way", Standing.OTHER_BUG: "hit other bugs"}
    return ", ".join(f"{counts[s]} {words.get(s, s)}" for s in Standing if counts[s]) or "none"


def _save(corpus: Corpus, entry: Entry, results: Verification) -> Iterator[tuple[str, Path]]:
    """What is left of the bug becomes a variant, so that the next `verify` starts with it."""
    repros: dict[str, Path] = {}
    for checked in (*results.recorded, *results.examined):
        if not (finding := checked.shrunk) or (finding.is_refusal and not checked.fails):
            continue
        if finding.new_id not in repros:
            if finding.is_refusal:
                finding = replace(finding, valid_because=f"It is refused as {entry.id} is.")
            repro = (
                corpus.add_variant(entry, finding) if checked.fails else corpus.add(finding).repro
            )
            repros[finding.new_id] = repro
            say(f"saved {checked.name}, shrunk, as {repro}")
        yield checked.name, repros[finding.new_id]


def _answer(results: Verification, is_fixed: bool) -> str:
    if failing := results.failing:
        return f"not fixed: {_some(failing)} {'fail' if failing[1:] else 'fails'} on this build"
    if is_fixed:
        recorded = sum(each.standing is Standing.PASSES for each in results.recorded)
        counts = f"{recorded} recorded and {results.fresh[Standing.PASSES]} fresh cases pass"
        if new := [each for each in (*results.recorded, *results.examined) if each.shrunk]:
            counts += f"; look at the new bug in {_some(new)}"
        if left := [each for each in results.recorded if each.standing is Standing.LEFT_OUT]:
            return f"fixed in the modes that this machine has: {counts}; left out {_some(left)}"
        return f"fixed: {counts}"
    if unsettled := results.unsettled:
        return f"not shown to be fixed: nothing is known of {_some(unsettled)}"
    return "not shown to be fixed: the neighbourhood was not searched for its whole budget"


def _some(cases: Sequence[Checked]) -> str:
    return cases[0].name + f" and {len(cases) - 1} more" * (len(cases) > 1)
