"""Hands a comparison's cases to the lanes: the corpus first, and then fresh ones."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from fuzzer.campaign.lane import Lane
from fuzzer.campaign.pool import Pool
from fuzzer.campaign.request import Request
from fuzzer.campaign.startup import prove
from fuzzer.comparison.judge import (
    Change,
    Compared,
    Pair,
    compare_entry,
    compare_fresh,
    shrink_regression,
)
from fuzzer.execution.deadline import Deadline, OutOfTime
from fuzzer.execution.toolchains import Toolchain
from fuzzer.findings.corpus import Corpus, Entry
from fuzzer.findings.kinship import are_kin
from fuzzer.findings.replay import target_of
from fuzzer.verdicts import UsageError

K = TypeVar("K")

_SHRINKING_SHARE = 0.4  # of the budget is kept back, once a case is newly broken


@dataclass
class Comparison:
    entries: list[tuple[Entry, Compared]] = field(default_factory=list)
    fresh: dict[str, Counter[Change]] = field(default_factory=dict)  # by backend
    reasons: Counter[tuple[str, Change, str]] = field(default_factory=Counter)  # of fresh cases
    saved: list[Entry] = field(default_factory=list)

    def total(self, change: Change) -> int:
        in_corpus = sum(result.change is change for _, result in self.entries)
        return in_corpus + sum(counts[change] for counts in self.fresh.values())


class Comparer:
    def __init__(self, request: Request, old: Toolchain, lanes: Pool, deadline: Deadline) -> None:
        """`request` is for the new toolchain."""
        self._request, self._old, self._lanes, self._deadline = request, old, lanes, deadline
        self._broken: list[tuple[Pair, Compared]] = []
        self.results = Comparison()

    def pairs(self, notify: Callable[[str], None]) -> list[Pair]:
        """The targets that pass the control kernel on both toolchains."""
        proven = prove(self._request, self._lanes, notify)
        pairs = []
        for target in itertools.chain.from_iterable(proven.values()):
            pair = Pair(replace(target, toolchain=self._old), target)
            if problem := self._lanes.submit(target.name, Lane.control, pair.old).result():
                notify(f"leaving out {target} on the old toolchain: {problem}")
            else:
                pairs.append(pair)
        if not pairs:
            raise UsageError("no mode works on both toolchains")
        return pairs

    def compare_corpus(self, entries: Sequence[Entry]) -> None:
        """An entry that time does not reach is not comparable."""
        results = {e.path: Compared(Change.UNKNOWN, "time ran out") for e in entries}
        tasks = []
        for entry in entries:
            pair = Pair(
                *(target_of(entry.finding, t) for t in (self._old, self._request.toolchain))
            )
            if obstacle := pair.old.obstacle() or pair.new.obstacle():
                results[entry.path] = Compared(Change.UNKNOWN, obstacle)
            else:
                tasks.append((entry.path, (compare_entry, pair, entry.finding)))
        results.update(self._run(tasks))
        self.results.entries = [(entry, results[entry.path]) for entry in entries]

    def compare_fresh(self, pairs: Sequence[Pair], seed: int, cases: int | None) -> None:
        reserve = _SHRINKING_SHARE * self._deadline.remaining
        names = list(dict.fromkeys(pair.new.name for pair in pairs))
        self.results.fresh = {name: Counter() for name in names}

        def tasks() -> Iterator[tuple[Pair, tuple[Any, ...]]]:
            for count in range(cases) if cases else itertools.count():
                if self._broken and not cases and self._deadline.remaining < reserve:
                    return
                index, turn = divmod(count, len(names))
                own = [pair for pair in pairs if pair.new.name == names[turn]]
                pair = own[index % len(own)]
                yield pair, (compare_fresh, pair, self._request.scope, seed, index)

        for pair, result in self._run(tasks()):
            self.results.fresh[pair.new.name][result.change] += 1
            if result.reason:
                self.results.reasons[pair.new.name, result.change, result.reason] += 1
            if result.change is Change.BROKEN:
                self._broken.append((pair, result))

    def save_regressions(self, corpus: Corpus) -> None:
        """The smallest fresh case for each way of being newly broken becomes an entry."""
        smallest = {}
        for pair, result in sorted(self._broken, key=_size, reverse=True):
            smallest[pair.new.name, result.reason] = pair, result
        tasks = [(None, (shrink_regression, p, r.case, r.verdict)) for p, r in smallest.values()]
        known = [entry.finding for entry, r in self.results.entries if r.change is Change.BROKEN]
        for _, finding in self._run(tasks):
            ours = (k for k in known if finding and k.backend == finding.backend)
            if finding and not any(are_kin(k, finding) for k in ours):
                self.results.saved.append(corpus.add(finding))

    def _run(self, tasks: Iterable[tuple[K, tuple[Any, ...]]]) -> Iterator[tuple[K, Any]]:
        """Each task's key and result, as they end. One that is cut short gives none."""
        waiting = iter(tasks)
        running: dict[Future[Any], K] = {}
        while True:
            room = (self._lanes.size - len(running)) * (self._deadline.remaining > 0)
            for key, (task, pair, *rest) in itertools.islice(waiting, room):
                running[self._lanes.submit(pair.new.name, task, pair, *rest)] = key
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                key = running.pop(future)
                if not isinstance(future.exception(), OutOfTime | BrokenExecutor):
                    yield key, future.result()


def _size(broken: tuple[Pair, Compared]) -> tuple[float, ...]:
    pair, result = broken
    assert result.case
    return pair.new.family(result.case).size(result.case)
