"""Slots on a Dask worker. These functions run there, on behalf of a campaign elsewhere."""

import pickle
import threading
import time
from collections import defaultdict
from typing import Any, NamedTuple

from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.gpu import Gpu, find_gpu
from fuzzer.execution.sanitizer import find_sanitizer
from fuzzer.pools.slot import Slot

LEASE_S = 60.0  # a campaign that is silent for so long has died

_lock = threading.Lock()
_guests: dict[str, "_Guest"] = {}


class _Guest:
    """One campaign's slots. They are closed when it ends, even if it cannot say so."""

    def __init__(self, campaign: str) -> None:
        self.deadline, self.heard, self.running = Deadline(), time.monotonic(), 0
        self.free: dict[str, list[Slot]] = defaultdict(list)
        threading.Thread(target=self._watch, args=(campaign,), daemon=True).start()

    def _watch(self, campaign: str) -> None:
        while True:
            time.sleep(0.5)
            with _lock:
                if time.monotonic() - self.heard > LEASE_S:
                    self.deadline.expire_in(0)
                if self.deadline.remaining <= 0 and not self.running:
                    del _guests[campaign]
                    break
        for slots in self.free.values():
            for slot in slots:
                slot.runner.close()


class NodeType(NamedTuple):
    """What makes nodes alike."""

    toolchain: toolchains.Toolchain
    gpu: Gpu | None
    has_sanitizer: bool


def describe(_: Slot, toolchain: str | None) -> NodeType:
    return NodeType(toolchains.resolve(toolchain), find_gpu(), bool(find_sanitizer()))


def renew(campaign: str, remaining_s: float) -> None:
    with _lock:
        if guest := _guests.get(campaign):
            guest.heard = time.monotonic()
            guest.deadline.expire_in(remaining_s)


def serve(campaign: str, remaining_s: float, backend: str, call: bytes) -> Any:
    """Runs a task. The call is pickled, since Dask would look inside its tuples for tasks."""
    task, *arguments = pickle.loads(call)
    with _lock:
        guest = _guests[campaign] = _guests.get(campaign) or _Guest(campaign)
        guest.running += 1
        slot = guest.free[backend].pop() if guest.free[backend] else Slot(guest.deadline)
    try:
        renew(campaign, remaining_s)
        return task(slot, *arguments)
    finally:
        with _lock:
            guest.running -= 1
            guest.free[backend].append(slot)
