"""Which cases of a backend are still to run."""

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
        self.ahead += 1
        return self.ahead - 1

    @property
    def is_done(self) -> bool:
        """Steps over other shards' cases. Their turns rotate, so that each meets every target."""
        place, count = self.shard
        while sum(divmod(self.ahead, count)) % count != place - 1:
            self.ahead += 1
        return not self.again and self.stop is not None and self.ahead >= self.stop
