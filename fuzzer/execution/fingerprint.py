"""The fingerprint of a native crash: where it faulted, in one build of a compiler."""

import pickle
import platform
import re
import sys
import tempfile
from contextlib import closing
from itertools import dropwhile, islice
from pathlib import Path

from fuzzer.execution import tracer
from fuzzer.execution.classify import normalise
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.runner import request_for
from fuzzer.execution.target import Target
from fuzzer.execution.unwind import Frame, GeneratedCode, unwind
from fuzzer.execution.worker import Worker
from fuzzer.trials import Trial
from fuzzer.verdicts import Verdict

_FRAMES = 8
_FATAL_FRAMES = 5  # of `throw` and `terminate`, where the C++ library is linked into the compiler
_LEAST_FRAMES = 3  # fewer may all lie in a helper that many passes call

_RUNTIME = re.compile(r"lib(?:c|pthread|stdc\+\+|gcc_s|c\+\+(?:abi)?)[.-]")
_LAST_WORDS = re.compile(r"(?:LLVM ERROR:|what\(\):|Assertion\b|UNREACHABLE\b).*")
_PYTHON_FRAME = re.compile(r'most recent call first\):\n +File "([^"<]+)", line (\d+)')
# The allocator notices a damaged heap far from the code that damaged it.
_DAMAGED_HEAP = re.compile(
    r"^(?:(?:\w*alloc\w*|free|munmap_chunk)\(\): |double free|corrupted )", re.MULTILINE
)


def fingerprint(target: Target, trial: Trial, deadline: Deadline) -> tuple[str, ...]:
    """Runs the trial in a fresh process, and gives the innermost frames of its native fault.

    Each is `module+0xoffset`. A fatal-error routine serves many bugs, so one that printed a
    message adds it, with more frames and the line of the DSL's Python that was running. The
    result is empty if nothing faulted, or if the place of the fault cannot tell bugs apart.
    """
    if platform.machine() != "x86_64" or target.tool:
        return ()
    with tempfile.TemporaryDirectory(prefix="fuzzer-fault-") as folder:
        file = Path(folder, "fault")
        with closing(Worker(target, (sys.executable, "-I", "-S", tracer.__file__, file))) as worker:
            outcome = worker.run(request_for(target, trial, 1), deadline, target.backend.patience_s)
        if not isinstance(outcome, Verdict) or not file.exists():
            return ()
        fault = pickle.loads(file.read_bytes())
    return () if _DAMAGED_HEAP.search(outcome.detail) else _describe(fault, outcome.detail)


def _describe(fault: tracer.Fault, log: str) -> tuple[str, ...]:
    words = [normalise(message) for message in _LAST_WORDS.findall(log)[:1]]
    if words and (line := _PYTHON_FRAME.search(log)):
        words.append(":".join(line.groups()))
    count = _FRAMES + _FATAL_FRAMES * bool(words)
    try:
        frames = list(islice(dropwhile(_is_runtime, unwind(fault)), count))
    except GeneratedCode:
        return ()
    if len(frames) < _LEAST_FRAMES:
        return ()
    return *(f"{frame.module.name}+{frame.offset:#x}" for frame in frames), *words


def _is_runtime(frame: Frame) -> bool:
    return bool(_RUNTIME.match(frame.module.name))
