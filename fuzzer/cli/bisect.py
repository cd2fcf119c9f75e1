"""`bisect`: the releases that introduced and fixed each entry's bug."""

from argparse import Namespace
from contextlib import closing
from typing import Any

from msgspec.structs import replace
from packaging.version import Version

from fuzzer.cli.corpus import open_corpus
from fuzzer.cli.terminal import complain, say, write_json
from fuzzer.corpus.bisection import Bisection, Boundary
from fuzzer.corpus.refusals import Refusal, Refusals
from fuzzer.corpus.release_trial import Tried
from fuzzer.corpus.replay import target_of
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.releases import releases
from fuzzer.findings import Entry, Finding
from fuzzer.pools.local import LocalPool
from fuzzer.search.bisections import Bisections
from fuzzer.search.loop import Loop
from fuzzer.verdicts import UsageError


def run(arguments: Namespace) -> int:
    if bool(arguments.entries) == arguments.all or (arguments.entries and arguments.backend):
        raise UsageError("give either IDs or --all, which --backend may narrow")
    corpus = open_corpus(arguments)
    refusals = Refusals(corpus)
    found, damaged = corpus.read(backends=arguments.backend or ()) if arguments.all else ([], [])
    found += {entry.path: entry for entry in map(refusals.find, arguments.entries)}.values()
    entries = []
    for entry in found:
        if not (obstacle := _obstacle(entry.finding)):
            entries.append(entry)
        elif arguments.all:
            say(f"{entry.id}: skipped; {obstacle}")
        else:
            raise UsageError(f"{entry.id}: {obstacle}")
    available: dict[str, list[Version]] = {}
    for dsl in {entry.finding.backend: entry.finding.dsl for entry in entries}.values():
        available[dsl.distribution] = releases(dsl)
        if dsl.assembler:
            available[dsl.assembler.distribution] = releases(dsl.assembler)
    rows: list[dict[str, Any]] = []

    def on_trial(bisection: Bisection, spec: str, tried: Tried) -> None:
        line = f"{spec.replace(' ', ', ').replace('==', ' ')}: {tried.result}"
        start = f"{bisection.entry.id} on " * (len(entries) > 1)
        say(start + line + f" ({tried.why})" * bool(tried.why))

    def on_end(bisection: Bisection) -> None:
        entry = bisection.entry
        if not bisection.spans:
            say(f"{entry.id}: unchanged, since it does not fail here on its recorded release")
            return
        updated = refusals.update(entry, lambda now: replace(now, **bisection.changes(now)))
        _show(bisection, updated)
        why = updated.finding.valid_because
        rows.append({"id": updated.id, **bisection.results(), "valid_because": why})

    search = Bisections([Bisection(entry, available) for entry in entries], on_trial, on_end)
    deadline = Deadline()
    with closing(LocalPool(arguments.jobs, deadline)) as pool:
        Loop(pool, deadline).run(search)
    only = rows[0] if rows and len(arguments.entries) == 1 else {}
    write_json(arguments.json, {**only, "entries": rows})
    for error in damaged:
        complain(f"damaged entry {error}")
    return 2 if damaged else int(len(rows) < len(entries))


def _obstacle(finding: Finding) -> str | None:
    """Without the GPU, every release would be installed only to be skipped."""
    packages = (finding.dsl.distribution, finding.version), (toolchains.CUPY, "")
    return target_of(finding, toolchains.Toolchain("", packages)).obstacle()


def _show(bisection: Bisection, updated: Entry) -> None:
    entry = bisection.entry
    for name, span in reversed(bisection.spans.items()):
        subject = entry.id + f", in {name}" * (name != entry.finding.dsl.distribution)
        say(f"{subject}: {_start(span.earlier)}; {_end(span.later)}")
    if isinstance(updated, Refusal):
        say(f"{entry.id}: still a refusal, since no earlier release passes the same kernel")
    elif isinstance(entry, Refusal):
        say(f"{entry.id}: now the finding {updated.path}")


def _start(boundary: Boundary) -> str:
    if not boundary.first_passing:
        return f"already in {boundary.last_failing}, the oldest release that can run it"
    return f"introduced in {boundary.last_failing}{_or_skipped(boundary)}"


def _end(boundary: Boundary) -> str:
    if not boundary.first_passing:
        return f"still in {boundary.last_failing}, the newest release that can run it"
    return f"fixed in {boundary.first_passing}{_or_skipped(boundary)}"


def _or_skipped(boundary: Boundary) -> str:
    names = ", ".join(map(str, sorted(boundary.skipped)))
    return f" (or in {names}, which cannot run it)" if names else ""
