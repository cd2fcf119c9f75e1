"""A long-lived worker process, replaced whenever it can no longer be trusted."""

import time
from collections.abc import Sequence
from dataclasses import replace
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from fuzzer.backends.backend import TIME_LIMIT_S
from fuzzer.execution import sanitizer
from fuzzer.execution.classify import classify
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.process import Process, python_command
from fuzzer.execution.target import Target
from fuzzer.execution.worker_main import Memories
from fuzzer.files import Scratch
from fuzzer.verdicts import Kind, Verdict

# The DSLs keep up to 3 MB for each kernel that they have compiled, and leave files for it.
_MAX_CASES, _MAX_MEMORY = 400, 1536 << 20
_PTXAS_LEVEL = 3  # as in a native build
_SANITIZER_LAG_S = 0.2  # another process prints its reports
_SCRIPT = Path(__file__).with_name("worker_main.py")


class Worker:
    def __init__(self, target: Target, wrapper: Sequence[str | Path] = ()) -> None:
        """`wrapper` is a command that takes the interpreter's command line and runs it."""
        self._target, self._wrapper = target, wrapper
        self._running: tuple[Process, Connection] | None = None
        self._kept: Scratch | None = None  # from one process to the next
        self._served = 0

    @property
    def is_running(self) -> bool:
        return self._running is not None

    @property
    def life(self) -> str | None:
        """A name for the running process, which no other has."""
        return str(self._running[0].scratch) if self._running else None

    def run(
        self, request: dict[str, Any], deadline: Deadline, limit_s: float = TIME_LIMIT_S
    ) -> Verdict | list[Memories]:
        """The memories that the launches left, or else the verdict, as always under a sanitizer."""
        deadline.check()
        process, connection = self._running or self._start()
        self._served += 1
        healthy = False
        try:
            status, memories = _exchange(process, connection, request, deadline, limit_s)
            if self._target.tool:
                time.sleep(_SANITIZER_LAG_S)
                verdict = self._sanitizer_verdict(process.take_log(), status)
                healthy = status == 0
                return verdict
            log = process.take_log()
            if status == 0:
                healthy = True
                return memories
            verdict = classify(self._target.backend.log_patterns, log, status)
            # A compiler that raised is still sound. Any other error may have poisoned the context.
            is_refusal = verdict.kind is Kind.REJECTED and not self._target.mode.on_gpu
            has_raised = is_refusal or verdict.kind in (Kind.INTERNAL_ERROR, Kind.NOT_RUN)
            healthy = status == 1 and has_raised
            return verdict
        finally:
            worn = self._served >= _MAX_CASES or process.memory > _MAX_MEMORY
            if not healthy or process.has_ended(0) or worn:
                self.restart()

    def run_alone(
        self, request: dict[str, Any], deadline: Deadline, limit_s: float = TIME_LIMIT_S
    ) -> Verdict | list[Memories]:
        """The same in a process of its own, so that it meets no state and leaves none."""
        self.restart()
        try:
            return self.run(request, deadline, limit_s)
        finally:
            self.restart()

    def _sanitizer_verdict(self, log: str, status: int | None) -> Verdict:
        """The sanitizer's verdict. A failure that it does not report may be its own fault."""
        verdict = sanitizer.judge(log)
        if status == 0 or verdict.kind is not Kind.PASS:
            return verdict
        return replace(
            classify(self._target.backend.log_patterns, log, status), kind=Kind.ENVIRONMENT
        )

    def _start(self) -> tuple[Process, Connection]:
        ours, theirs = Pipe()
        process = Process(self._target)
        with theirs:
            python = *self._wrapper, *python_command(self._target, _PTXAS_LEVEL)
            arguments = str(theirs.fileno()), *self._set_up()
            process.start(*python, _SCRIPT, *arguments, descriptors=[theirs.fileno()])
        self._running, self._served = (process, ours), 0
        return self._running

    def _set_up(self) -> tuple[str | Path, ...]:
        if not (script := self._target.backend.set_up.get(self._target.mode)):
            return ()
        self._kept = self._kept or Scratch("fuzzer-kept-")
        return script, self._kept.name

    def restart(self) -> None:
        """Ends the process. The next request starts another."""
        if self._running:
            for part in self._running:
                part.close()
            self._running = None

    def close(self) -> None:
        self.restart()
        if self._kept:
            self._kept.cleanup()
            self._kept = None


def _exchange(
    process: Process,
    connection: Connection,
    request: dict[str, Any],
    deadline: Deadline,
    limit_s: float,
) -> tuple[int | None, list[Memories]]:
    try:
        connection.send(request)
        if not deadline.wait(connection.poll, limit_s):
            return None, []
        status, memories = connection.recv()
    except (EOFError, OSError):
        return process.status, []
    return status, memories
