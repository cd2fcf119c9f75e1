"""`compare` as a search: the corpus first, then fresh cases, and last the shrinks."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from fuzzer.backends.registry import family_of
from fuzzer.corpus.casefile import DamagedEntry
from fuzzer.corpus.refusals import Refusals, entry_for
from fuzzer.corpus.replay import target_of
from fuzzer.corpus.store import Corpus
from fuzzer.execution.deadline import Deadline, OutOfTime
from fuzzer.execution.target import Target
from fuzzer.execution.toolchains import Toolchain
from fuzzer.findings import Entry, Finding
from fuzzer.pools.local import LocalPool
from fuzzer.reduce.investigate import finding_of
from fuzzer.search.changes import (
    Change,
    Compared,
    Pair,
    compare_entry,
    compare_fresh,
    shrink_newly_refused,
    shrink_regression,
)
from fuzzer.search.draws import Cursor, RandomDraws
from fuzzer.search.loop import Batch, Job, Loop, Reply, Task
from fuzzer.search.plan import divide
from fuzzer.search.refusals import MOST_KEPT, MOST_SHRUNK
from fuzzer.search.request import Request
from fuzzer.search.scope import Scope, names_of
from fuzzer.search.sources import Offer
from fuzzer.search.startup import prove
from fuzzer.search.tasks import control
from fuzzer.triage.duplicates import are_duplicates
from fuzzer.verdicts import Kind, UsageError

_SHRINKING_FRACTION = 0.4  # of the budget is kept back, once there is a case to shrink
_CORPUS_FRACTION = 0.5  # of the budget, after which no entry starts
_ENOUGH = 100  # fresh cases of each backend that pass on the old toolchain


@dataclass
class Comparison:
    entries: list[tuple[Entry, Compared]] = field(default_factory=list)
    fresh: dict[str, Counter[Change]] = field(default_factory=dict)  # by backend
    reasons: Counter[tuple[str, Change, str]] = field(default_factory=Counter)  # of fresh cases
    saved: list[Entry] = field(default_factory=list)
    refusals: list[Entry] = field(default_factory=list)  # kept, but not made findings

    def total(self, change: Change) -> int:
        in_corpus = sum(result.change is change for _, result in self.entries)
        return in_corpus + sum(counts[change] for counts in self.fresh.values())

    @property
    def evidence(self) -> int:
        """The fresh cases that could have broken, in the backend that has the fewest."""
        could = Change.PASSES, Change.BROKEN, Change.REFUSED
        return min(
            (sum(each[change] for change in could) for each in self.fresh.values()), default=0
        )

    @property
    def is_conclusive(self) -> bool:
        return bool(self.total(Change.BROKEN)) or self.evidence >= _ENOUGH


class Comparer:
    def __init__(
        self, request: Request, old: Toolchain, pool: LocalPool, deadline: Deadline
    ) -> None:
        """Compares `old` with the toolchain of `request`."""
        self._request, self._old, self._pool, self._deadline = request, old, pool, deadline
        self._loop = Loop(pool, deadline)
        self._broken: list[tuple[Pair, Compared]] = []
        self._refused: dict[str, tuple[Pair, Compared, Finding]] = {}  # the smallest, by ID
        self._entries: Sequence[Entry] = ()
        self.results = Comparison()

    def pairs(self, notify: Callable[[str], None]) -> list[Pair]:
        """The targets that pass the control kernel on both toolchains."""
        proven = prove(self._request, self._pool, notify)
        pairs = []
        for target in itertools.chain.from_iterable(proven.values()):
            pair = Pair(replace(target, toolchain=self._old), target)
            if problem := self._pool.submit(target.name, control, pair.old).result():
                notify(f"leaving out {target} on the old toolchain: {problem}")
            else:
                pairs.append(pair)
        if not pairs:
            raise UsageError("no mode works on both toolchains")
        return pairs

    def compare_corpus(self, entries: Sequence[Entry]) -> None:
        """Compares the entries in the scope. One that time does not reach is not comparable."""
        self._entries, scope = entries, self._request.scope
        entries = [entry for entry in entries if _is_within(scope, entry.finding)]
        share = self._deadline.within(_CORPUS_FRACTION * self._deadline.remaining)
        results = {e.path: Compared(Change.UNKNOWN, "time ran out") for e in entries}

        def job(entry: Entry) -> Job:
            toolchains = self._old, self._request.toolchain
            pair = Pair(*(target_of(entry.finding, toolchain) for toolchain in toolchains))
            if obstacle := pair.old.obstacle() or pair.new.obstacle():
                results[entry.path] = Compared(Change.UNKNOWN, obstacle)
            elif result := (yield from _step(compare_entry, pair, entry.finding)):
                results[entry.path] = result

        hangs_last = sorted(entries, key=lambda entry: entry.finding.verdict.kind is Kind.HANG)
        self._loop.run(Batch(job(entry) for entry in hangs_last if share.remaining > 0))
        self.results.entries = [(entry, results[entry.path]) for entry in entries]

    def compare_fresh(self, pairs: Sequence[Pair], seed: int, cases: int | None) -> None:
        reserve = _SHRINKING_FRACTION * self._deadline.remaining
        names = list(dict.fromkeys(pair.new.name for pair in pairs))
        self.results.fresh = {name: Counter() for name in names}
        scope = self._request.scope
        sources = [RandomDraws(scope, seed, Cursor(stop)) for stop in divide(cases, len(names))]

        def jobs() -> Iterator[Job]:
            for name, source in itertools.cycle(zip(names, sources, strict=True)):
                has_work = self._broken or self._refused
                must_shrink = has_work and not cases and self._deadline.remaining < reserve
                own = [pair.new for pair in pairs if pair.new.name == name]
                if must_shrink or not (offer := source.offer(partial(_in_turn, own))):
                    return
                yield self._compare_offer(offer)

        self._loop.run(Batch(jobs()))

    def _compare_offer(self, offer: Offer) -> Job:
        pair = Pair(replace(offer.target, toolchain=self._old), offer.target)
        if not (result := (yield from _step(compare_fresh, pair, offer))):
            return
        self.results.fresh[pair.new.name][result.change] += 1
        if result.reason:
            self.results.reasons[pair.new.name, result.change, result.reason] += 1
        if result.change is Change.BROKEN:
            self._broken.append((pair, result))
        is_upgrade = pair.old.platform.release < pair.new.platform.release
        if result.change is Change.REFUSED and is_upgrade:
            self._note_refusal(pair, result)

    def _note_refusal(self, pair: Pair, result: Compared) -> None:
        assert result.case
        assert result.verdict
        refused = finding_of(pair.new, result.case, result.verdict, shrunk=False)
        if not entry_for(refused, self._entries):
            other = self._refused.get(refused.new_id)
            if not other or _size((pair, result)) < _size(other[:2]):
                self._refused[refused.new_id] = pair, result, refused

    def save_regressions(self, corpus: Corpus) -> None:
        """Saves the smallest fresh case for each way of being newly broken as an entry."""
        smallest = {}
        for pair, result in sorted(self._broken, key=_size, reverse=True):
            smallest[pair.new.name, result.reason] = pair, result
        known = [entry.finding for entry, r in self.results.entries if r.change is Change.BROKEN]

        def job(pair: Pair, result: Compared) -> Job:
            if finding := (yield from _step(shrink_regression, pair, result.case, result.verdict)):
                ours = (other for other in known if other.backend == finding.backend)
                if not any(are_duplicates(other, finding) for other in ours):
                    self.results.saved.append(corpus.add(finding))

        self._loop.run(Batch(itertools.starmap(job, smallest.values())))

    def save_refusals(self, refusals: Refusals) -> None:
        """Saves each kind of new refusal: as an entry if it is confirmed in time, or else as is."""
        kinds = list(self._refused.values())[:MOST_KEPT]
        left = {refused.new_id: refused for *_, refused in kinds}

        def job(pair: Pair, result: Compared, refused: Finding) -> Job:
            arguments = pair, result.case, result.verdict
            if finding := (yield from _step(shrink_newly_refused, *arguments)):
                self.results.saved.append(refusals.promote(finding))
                del left[refused.new_id]

        self._loop.run(Batch(itertools.starmap(job, kinds[:MOST_SHRUNK])))
        for refused in left.values():
            with contextlib.suppress(DamagedEntry):
                self.results.refusals.append(refusals.keep(refused))


def _step(function: Callable[..., Any], pair: Pair, *rest: Any) -> Generator[Task, Reply, Any]:
    """Runs a task and gives its result, or None if it is cut short."""
    result, error, _ = yield Task(pair.new.name, function, (pair, *rest))
    if error and not isinstance(error, OutOfTime | BrokenExecutor):
        raise error
    return result


def _is_within(scope: Scope, finding: Finding) -> bool:
    names = names_of(finding.family, finding.program) | {finding.family.name}
    return scope.without.isdisjoint(names) and all(map(names.intersection, scope.only))


def _in_turn(targets: list[Target], index: int) -> Target:
    return targets[index % len(targets)]


def _size(broken: tuple[Pair, Compared]) -> tuple[float, ...]:
    pair, result = broken
    assert result.case
    return family_of(result.case, pair.new.platform).size(result.case)
