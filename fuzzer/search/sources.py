"""Where a search's cases come from. A source offers the next one, and hears each verdict."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol, TypeVar

from fuzzer.backends.platform import Platform
from fuzzer.execution.target import Target
from fuzzer.verdicts import Verdict
from strategies.case import Case

Turns = Callable[[int], Target]  # the target whose turn it is for a source's Nth case


class Offer(Protocol):
    """A recipe for one case. It goes to a slot, so that the parent does none of the making."""

    @property
    def target(self) -> Target: ...

    @property
    def origin(self) -> str:
        """Where the case comes from, in words that no other offer of its source has."""

    def make(self, platform: Platform) -> Case: ...


@dataclass(frozen=True)
class Given:
    """The offer of a case that exists already."""

    target: Target
    origin: str
    case: Case

    def make(self, platform: Platform) -> Case:
        return self.case


O = TypeVar("O", bound=Offer)  # noqa: E741


class CaseSource(Protocol[O]):
    """One backend's series of cases. It lives in the parent, and may serve several pools."""

    def offer(self, turns: Turns) -> O | None:
        """The next case, or None if there is none just now."""

    def hear(self, offer: O, case: Case, verdict: Verdict) -> None:
        """Learns what came of a case that ran."""

    def put_back(self, offer: O) -> None:
        """Takes back a case that the deadline cut short."""

    @property
    def is_done(self) -> bool: ...

    def checkpoint(self, unanswered: Iterable[O]) -> bytes:
        """Its state as JSON, from which a later run goes on and offers these cases again."""
