"""Which cases of a backend are still to run."""

import itertools

from msgspec import Struct, field

Shard = tuple[int, int]  # the Ith of N, from 1


class Cursor(Struct):
    """It is saved as it stands, to resume from."""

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
        """The shards' turns rotate, so that each meets every target."""
        place, count = self.shard
        later = itertools.count(self.ahead)
        return next(index for index in later if sum(divmod(index, count)) % count == place - 1)
