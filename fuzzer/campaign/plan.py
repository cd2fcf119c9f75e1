"""What a campaign is to do."""

from dataclasses import dataclass, field

from fuzzer.campaign.cursor import Cursor, Shard
from fuzzer.campaign.request import Request


@dataclass(frozen=True)
class Plan:
    request: Request
    cases: int | None = None
    shard: Shard = (1, 1)
    cursors: dict[str, Cursor] = field(default_factory=dict)  # of the run that this one resumes
