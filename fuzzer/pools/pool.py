"""Where slots run. A pool is the slots of machines that are alike."""

from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Future
from typing import Any, Protocol, TypeVar

from fuzzer.execution.toolchains import Toolchain

T = TypeVar("T")


class SlotLost(BrokenExecutor):
    """The process or the machine that ran a task is gone."""


class Pool(Protocol):
    @property
    def size(self) -> int:
        """How many tasks can run at once, just now."""

    @property
    def has_sanitizer(self) -> bool: ...

    @property
    def toolchain(self) -> Toolchain | None:
        """The toolchain as these machines have it, or None if they are the local one."""

    def submit(self, backend: str, task: Callable[..., T], *arguments: Any) -> Future[T]:
        """Starts `task(slot, *arguments)`, if it can in a slot that has this DSL loaded."""

    def wait_for(self, task: Future[T]) -> T:
        """The task's result. This also ends if its machine is lost, or with `OutOfTime`."""


class Machines(Protocol):
    """All the pools of a run."""

    def pools(self) -> Sequence[Pool]:
        """The pools just now. It is called often, and a pool keeps its place in the list."""

    def close(self) -> None: ...
