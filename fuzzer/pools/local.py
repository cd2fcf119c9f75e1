"""Slots as processes on this machine."""

import gc
import multiprocessing
import os
import signal
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, Self, TypeVar

from fuzzer.execution.deadline import Deadline
from fuzzer.execution.gpu import DEVICES_VARIABLE, alike_devices
from fuzzer.execution.process import die_with_parent, sweep
from fuzzer.execution.sanitizer import find_sanitizer
from fuzzer.execution.toolchains import Toolchain
from fuzzer.execution.worker_main import GC_THRESHOLD
from fuzzer.files import Scratch
from fuzzer.pools.slot import Slot

T = TypeVar("T")

_IDLE_LIMIT_S = 120.0
_POLL_S = 0.25

_slot: Slot  # in a slot's process


def count_cores() -> int:
    """The cores that this process may use, within its affinity and any container's CPU quota."""
    from joblib import cpu_count  # slow to import, and no slot needs it

    return int(cpu_count())


def _enter(deadline: Deadline, folder: Path, device: str | None, parent: int) -> None:
    def leave(*_: object) -> None:
        sweep(folder)
        os._exit(1)

    global _slot
    os.setsid()  # the parent alone hears Ctrl-C, and answers it by moving the deadline
    signal.signal(signal.SIGTERM, leave)
    die_with_parent(signal.SIGTERM)
    if os.getppid() != parent:
        leave()
    gc.set_threshold(GC_THRESHOLD)
    tempfile.tempdir = str(folder)
    if device:
        os.environ[DEVICES_VARIABLE] = device
    _slot = Slot(deadline)


def _in_slot(task: Callable[..., T], *arguments: Any) -> T:
    return task(_slot, *arguments)


class _SlotProcess:
    """A process for one slot, so that its death costs one task."""

    def __init__(self, backend: str, deadline: Deadline, device: str | None) -> None:
        self.backend, self.device = backend, device
        self._folder = Scratch("fuzzer-slot-")
        context = multiprocessing.get_context("spawn")
        arguments = deadline, Path(self._folder.name), device, os.getpid()
        self._executor = ProcessPoolExecutor(1, context, _enter, arguments)
        self._task: Future[Any] | None = None
        self._processes: set[BaseProcess] = set()  # the executor has no public way to end its own
        self.used = time.monotonic()

    def submit(self, task: Callable[..., T], *arguments: Any) -> Future[T]:
        before = set(multiprocessing.active_children())
        self._task = self._executor.submit(_in_slot, task, *arguments)
        self._processes |= set(multiprocessing.active_children()) - before
        return self._task

    @property
    def is_busy(self) -> bool:
        return self._task is not None and not self._task.done()

    @property
    def is_lost(self) -> bool:
        task = self._task
        return bool(task and task.done() and isinstance(task.exception(), BrokenExecutor))

    @staticmethod
    def close(slots: Sequence["_SlotProcess"]) -> None:
        """Kills them all at once. They have nothing to save, and an orderly exit can be slow."""
        for slot in slots:
            for process in slot._processes:
                process.kill()
        for slot in slots:
            slot._executor.shutdown(cancel_futures=True)
        sweep(*(Path(slot._folder.name) for slot in slots))
        for slot in slots:
            slot._folder.cleanup()


class LocalPool:
    """This machine's slots. Each backend has its own, which start and end as it needs them."""

    def __init__(self, jobs: int | None, deadline: Deadline) -> None:
        self.size = jobs or count_cores()
        self.toolchain: Toolchain | None = None
        self.has_sanitizer = bool(find_sanitizer())
        self._deadline = deadline
        self._slots: list[_SlotProcess] = []

    def pools(self) -> list[Self]:
        for slot in list(self._slots):
            if slot.is_busy:
                slot.used = time.monotonic()
            elif slot.is_lost or time.monotonic() - slot.used > _IDLE_LIMIT_S:
                self._drop(slot)
        return [self]

    def submit(self, backend: str, task: Callable[..., T], *arguments: Any) -> Future[T]:
        free = [slot for slot in self._slots if slot.backend == backend and not slot.is_busy]
        for slot in sorted(free, key=lambda slot: slot.used, reverse=True):
            try:
                slot.used = time.monotonic()
                return slot.submit(task, *arguments)
            except BrokenExecutor:
                self._drop(slot)
        self._slots.append(_SlotProcess(backend, self._deadline, self._least_used_device()))
        return self._slots[-1].submit(task, *arguments)

    def wait_for(self, task: Future[T]) -> T:
        while not wait([task], _POLL_S).done:
            self._deadline.check()
        return task.result()

    def _least_used_device(self) -> str | None:
        devices, used = alike_devices(), [slot.device for slot in self._slots]
        return min(devices, key=used.count) if len(devices) > 1 else None

    def _drop(self, slot: _SlotProcess) -> None:
        self._slots.remove(slot)
        _SlotProcess.close([slot])

    def close(self) -> None:
        _SlotProcess.close(self._slots)
        self._slots = []
