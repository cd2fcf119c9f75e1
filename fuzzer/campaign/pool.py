"""Where lanes run. A pool is the lanes of machines that are alike."""

from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Future
from typing import Any, Protocol, TypeVar

from fuzzer.campaign.request import Request

T = TypeVar("T")


class LaneLost(BrokenExecutor):
    """The process or the machine that ran a task is gone."""


class Pool(Protocol):
    @property
    def size(self) -> int:
        """How many tasks can run at once, just now."""

    @property
    def has_sanitizer(self) -> bool: ...

    def adapt(self, request: Request) -> Request:
        """The request, with the toolchain as these machines have it."""

    def submit(self, backend: str, task: Callable[..., T], *arguments: Any) -> Future[T]:
        """`task` gets a `Lane` first: if one is free, one whose worker has this DSL loaded."""

    def wait_for(self, task: Future[T]) -> T:
        """Its result. Unlike `task.result()`, this also ends if its machine is lost."""


class Machines(Protocol):
    def pools(self) -> Sequence[Pool]:
        """Called often, to let lanes come and go. A pool keeps its place in the list."""

    def close(self) -> None: ...
