"""Slots on a Dask cluster: one for each thread of its workers, in a pool for each kind of node."""

import contextlib
import pickle
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError, wait
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from distributed import Client
from distributed.comm.addressing import resolve_address

from fuzzer.execution.deadline import Deadline, OutOfTime
from fuzzer.pools import node
from fuzzer.pools.pool import SlotLost
from fuzzer.verdicts import UsageError

T = TypeVar("T")

_CONNECT_LIMIT_S = 10
_LOOK_EVERY_S = 1.0
_EMPTY_LIMIT_S = 600.0  # a batch queue may be slow to give a first node, or another


@dataclass(eq=False)
class _DaskWorker:
    address: str
    threads: int
    tasks: dict[Future[Any], tuple[str, Any]] = field(default_factory=dict)  # backend, Dask's own
    slots: Counter[str] = field(default_factory=Counter)  # by backend

    def running(self) -> Counter[str]:
        self.tasks = {future: task for future, task in self.tasks.items() if not future.done()}
        return Counter(backend for backend, _ in self.tasks.values())


class _Call(NamedTuple):
    backend: str
    task: Callable[..., Any]
    arguments: tuple[Any, ...]
    future: Future[Any]


class _Pool:
    def __init__(self, cluster: "Cluster", kind: node.NodeType, deadline: Deadline) -> None:
        self._cluster, self._deadline, self.toolchain = cluster, deadline, kind.toolchain
        self.has_sanitizer = kind.has_sanitizer
        self.workers: list[_DaskWorker] = []
        self._held: list[tuple[_Call, float]] = []  # for lack of a worker, and since when

    @property
    def size(self) -> int:
        return sum(worker.threads for worker in self.workers)

    def submit(self, backend: str, task: Callable[..., T], *arguments: Any) -> Future[T]:
        call = _Call(backend, task, arguments, Future())
        self._held.append((call, time.monotonic()))
        self.hand_out()
        return call.future

    def hand_out(self) -> None:
        """Starts the tasks that wait for a worker, or ends those that can wait no longer."""
        held, self._held = self._held, []
        for call, since in held:
            if self.workers:
                self._cluster.start(self._best_for(call.backend), call)
            elif self._deadline.remaining <= 0:
                call.future.set_exception(OutOfTime())
            elif time.monotonic() - since > _EMPTY_LIMIT_S:
                call.future.set_exception(SlotLost("no node of its kind is left"))
            else:
                self._held.append((call, since))

    def _best_for(self, backend: str) -> _DaskWorker:
        def cost(worker: _DaskWorker) -> tuple[bool, bool, float]:
            running = worker.running()
            load = running.total() / worker.threads
            return load >= 1, worker.slots[backend] <= running[backend], load

        return min(self.workers, key=cost)

    def wait_for(self, task: Future[T]) -> T:
        while not wait([task], _LOOK_EVERY_S).done:
            self._deadline.check()
            self._cluster.pools()
        return task.result()


class Cluster:
    def __init__(
        self, address: str, toolchain: str | None, deadline: Deadline, notify: Callable[[str], None]
    ) -> None:
        try:
            resolve_address(address)  # a client with a bad one takes 20 s to close
            self._client = Client(address, timeout=_CONNECT_LIMIT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot use the Dask scheduler {address}: {error}") from None
        self._toolchain, self._deadline, self._notify = toolchain, deadline, notify
        self._id = uuid.uuid4().hex
        self._workers: dict[str, _DaskWorker] = {}
        self._joining: dict[_DaskWorker, Future[node.NodeType]] = {}
        self._pools: dict[node.NodeType, _Pool] = {}
        self._looked, self._last_had_slots = 0.0, time.monotonic()
        self._closed = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        self._heart.start()

    def _beat(self) -> None:
        """Tells the nodes that the campaign lives, and at once that it has ended."""
        due, told = 0.0, False
        while not (self._closed.wait(0.2) and told):
            over = self._deadline.remaining <= 0 or self._closed.is_set()
            if time.monotonic() > due or over != told:
                due, told = time.monotonic() + node.LEASE_S / 6, over
                with contextlib.suppress(Exception):  # `pools` reports a lost scheduler
                    left = 0 if over else self._deadline.remaining
                    self._client.run(node.renew, self._id, left, on_error="ignore")

    def start(self, worker: _DaskWorker, call: _Call) -> None:
        """Starts a task on this very worker, so that its slot is warm and its loss is seen."""
        backend, task, arguments, ours = call

        def finish(theirs: Any) -> None:
            with contextlib.suppress(InvalidStateError):
                try:
                    ours.set_result(theirs.result())
                except BaseException as error:
                    ours.set_exception(error)

        sent = self._id, self._deadline.remaining, backend, pickle.dumps((task, *arguments))
        theirs = self._client.submit(node.serve, *sent, workers=[worker.address], pure=False)
        worker.tasks[ours] = backend, theirs
        worker.slots |= worker.running()
        theirs.add_done_callback(finish)

    def pools(self) -> list[_Pool]:
        if self._deadline.remaining > 0 and time.monotonic() - self._looked > _LOOK_EVERY_S:
            self._looked = time.monotonic()
            self._look()
        # The nodes that are there at the start come in together, so that all get cases.
        if self._pools or all(future.done() for future in self._joining.values()):
            for worker in [worker for worker, future in self._joining.items() if future.done()]:
                self._admit(worker, self._joining.pop(worker))
        for pool in self._pools.values():
            pool.hand_out()
        if any(pool.size for pool in self._pools.values()):
            self._last_had_slots = time.monotonic()
        elif time.monotonic() - self._last_had_slots > _EMPTY_LIMIT_S:
            raise UsageError(f"the cluster has had no usable worker for {_EMPTY_LIMIT_S:.0f} s")
        return list(self._pools.values())

    def _look(self) -> None:
        try:
            present = self._client.nthreads(callback_timeout=_CONNECT_LIMIT_S)
        except Exception as error:
            raise UsageError(f"lost the Dask scheduler: {error!r}") from None
        for address in self._workers.keys() - present.keys():
            self._lose(self._workers.pop(address))
        for address in present.keys() - self._workers.keys():
            worker = self._workers[address] = _DaskWorker(address, present[address])
            self._joining[worker] = Future()
            self.start(worker, _Call("", node.describe, (self._toolchain,), self._joining[worker]))

    def _admit(self, worker: _DaskWorker, described: Future[Any]) -> None:
        if error := described.exception():
            self._notify(f"leaving out the worker {worker.address}: {error}")
        elif worker.address in self._workers:
            kind = described.result()
            self._pools.setdefault(kind, _Pool(self, kind, self._deadline)).workers.append(worker)
            self._notify(f"{worker.address} joined, with {worker.threads} slots")

    def _lose(self, worker: _DaskWorker) -> None:
        self._notify(f"lost the worker {worker.address}")
        for pool in self._pools.values():
            pool.workers = [other for other in pool.workers if other is not worker]
        for ours, (_, theirs) in worker.tasks.items():
            with contextlib.suppress(InvalidStateError):
                ours.set_exception(SlotLost(worker.address))
            theirs.cancel()

    def close(self) -> None:
        self._closed.set()
        self._heart.join(1)
        with contextlib.suppress(Exception):
            self._client.close(2)
