"""The source that draws at random: a case depends on (seed, index), the scope and the platform."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec
from msgspec import Struct, field, structs

from fuzzer.backends.platform import Platform
from fuzzer.execution.target import Target
from fuzzer.search.scope import Scope
from fuzzer.search.sources import Turns
from fuzzer.verdicts import Verdict
from strategies.case import Case

Shard = tuple[int, int]  # the Ith of N, from 1


class Cursor(Struct):
    """Which indices are still to be drawn."""

    stop: int | None  # with `--cases`
    shard: Shard = (1, 1)
    ahead: int = 0
    again: list[int] = field(default_factory=list)  # that were cut short

    def take(self) -> int | None:
        if self.again:
            return self.again.pop(0)
        if self.is_done:
            return None
        index = self._next_own()
        self.ahead = index + 1
        return index

    @property
    def is_done(self) -> bool:
        return not self.again and self.stop is not None and self._next_own() >= self.stop

    def _next_own(self) -> int:
        """This shard's next index. The shards' turns rotate, so that each meets every target."""
        place, count = self.shard
        later = itertools.count(self.ahead)
        return next(index for index in later if sum(divmod(index, count)) % count == place - 1)


@dataclass(frozen=True)
class Draw:
    """The offer of the case that belongs to (seed, index)."""

    target: Target
    scope: Scope
    seed: int
    index: int

    @property
    def origin(self) -> str:
        return f"{self.seed}/{self.index}"

    def make(self, platform: Platform) -> Case:
        return self.scope.draw(platform, self.seed, self.index).case


@dataclass(frozen=True)
class RandomDraws:
    scope: Scope
    seed: int
    cursor: Cursor

    @classmethod
    def opened(
        cls, scope: Scope, seed: int, shard: Shard, cases: int | None, saved: bytes | None
    ) -> "RandomDraws":
        """A source of so many cases, or the one that goes on from a `saved` checkpoint."""
        cursor = msgspec.json.decode(saved, type=Cursor) if saved else Cursor(cases, shard)
        return cls(scope, seed, cursor)

    def offer(self, turns: Turns) -> Draw | None:
        index = self.cursor.take()
        return None if index is None else Draw(turns(index), self.scope, self.seed, index)

    def hear(self, offer: Draw, case: Case, verdict: Verdict) -> None:
        """Ignores the verdict, since each case is drawn afresh."""

    def put_back(self, offer: Draw) -> None:
        self.cursor.again.append(offer.index)

    @property
    def is_done(self) -> bool:
        return self.cursor.is_done

    def checkpoint(self, unanswered: Iterable[Draw]) -> bytes:
        again = sorted({*self.cursor.again, *(offer.index for offer in unanswered)})
        return msgspec.json.encode(structs.replace(self.cursor, again=again))
