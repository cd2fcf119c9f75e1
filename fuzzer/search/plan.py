"""What a campaign is to do."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from fuzzer.search.request import Request
from fuzzer.search.sources import CaseSource


@dataclass(frozen=True)
class Plan:
    request: Request
    # Makes one backend's source, from its number of cases and the checkpoint that it resumes.
    open_source: Callable[[int | None, bytes | None], CaseSource[Any]]
    cases: int | None = None
    checkpoints: Mapping[str, bytes] = field(default_factory=dict)  # by the source's name


def divide(cases: int | None, parts: int) -> list[int | None]:
    """How many of the cases each of so many sources gives. None means no limit."""
    return [len(range(at, cases, parts)) if cases else None for at in range(parts)]
