"""`bisect` as a search. All entries that wait for one release share its install and its worker."""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence

from fuzzer.corpus.bisection import Bisection
from fuzzer.corpus.release_trial import ReleaseTrial, Tried
from fuzzer.corpus.store import readable_variants
from fuzzer.execution import toolchains
from fuzzer.findings import Entry, Release
from fuzzer.pools.pool import Pool
from fuzzer.pools.slot import Slot
from fuzzer.search.loop import Job, Task
from fuzzer.verdicts import Kind, UsageError


class Bisections:
    def __init__(
        self,
        bisections: Sequence[Bisection],
        on_trial: Callable[[Bisection, str, Tried], None],
        on_end: Callable[[Bisection], None],
    ) -> None:
        self._waiting, self._on_trial, self._on_end = list(bisections), on_trial, on_end

    def admit(self, pools: Sequence[Pool]) -> None:
        """Any pool will do."""

    @property
    def is_done(self) -> bool:
        return not self._waiting

    def next_job(self, pool: Pool) -> Job | None:
        """A job for the release that the most entries wait for. Hangs are slow, and come last."""
        groups: dict[tuple[bool, str], list[Bisection]] = defaultdict(list)
        for each in list(self._waiting):
            if spec := each.next_spec(functools.partial(self._on_trial, each)):
                groups[each.entry.finding.verdict.kind is Kind.HANG, spec].append(each)
            else:
                self._waiting.remove(each)
                self._on_end(each)
        if not groups:
            return None
        key = min(groups, key=lambda key: (key[0], -len(groups[key])))
        self._waiting = [each for each in self._waiting if each not in groups[key]]
        return self._job(key[1], groups[key])

    def _job(self, spec: str, group: list[Bisection]) -> Job:
        entries = [each.entry for each in group]
        results, error, _ = yield Task(entries[0].finding.backend, _try_all, (spec, entries))
        if error:
            raise UsageError(f"cannot try {spec}: {error!r}")
        for each, tried in zip(group, results, strict=True):
            each.tried[spec] = tried
            self._on_trial(each, spec, tried)
        self._waiting += group


def _try_all(slot: Slot, spec: str, entries: list[Entry]) -> list[Tried]:
    try:
        trial = ReleaseTrial(slot.runner, toolchains.resolve(spec), slot.deadline)
    except UsageError as error:
        return [Tried(Release.SKIPPED, str(error))] * len(entries)
    with slot.runner:  # dozens of releases' workers would not fit in memory
        return [trial.run(entry.finding, readable_variants(entry)) for entry in entries]
