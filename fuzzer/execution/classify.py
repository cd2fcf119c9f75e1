"""Names a failure from a process's exit status and output.

Workers and repro scripts leave the same kind of log, so one classifier judges both.
"""

import os
import re
import signal
from collections.abc import Iterable
from pathlib import Path

from fuzzer.backends.backend import LogPattern
from fuzzer.execution.slips import find_slip
from fuzzer.verdicts import Kind, Verdict

_MAX_SIGNATURE = 160
_MAX_DETAIL = 4000

_ESCAPE_OR_CONTROL = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_TRACEBACK = "Traceback (most recent call last):"
_FRAME = re.compile(r'^ +File "(?P<path>[^"]+)", line \d+,? in (?P<function>\S+)', re.MULTILINE)
_FRAME_LINES = r'(?>  File ".*, line \d+, in .*\n(?:    .*\n)*)'
_OUTER_FRAMES = re.compile(f"^{_FRAME_LINES}+(?={_FRAME_LINES}{{2}})", re.MULTILINE)
_EXCEPTION = re.compile(r"^(?:\w+\.)*(?P<type>[A-Z]\w*)(?::\s*(?P<message>.*)|$)", re.MULTILINE)
_DIRECTORY = re.compile(r"(?<![\w.:/])(?:/[\w.@+~-]+)+/")
_FRAME_FOLDER = re.compile(r'(?<=File ")/.*/(?=[^/\n]*", line \d)')
_LLVM_ERROR = re.compile(r"^LLVM ERROR: .*", re.MULTILINE)
# What MLIR prints of a module that fails in a pass, or does not verify. It would bury the cause.
_IR_DUMP = re.compile(
    r'^(?:#\w+ = .*\n)*(?:module .*\{\n(?s:.*?)^#-\}|"builtin\.module"\(\) \(\{\n(?s:.*?)^\}\).*)\n'
    r"(?:#loc\d* = .*\n)*",
    re.MULTILINE,
)
_FAULT_SIGNALS = {signal.SIGSEGV, signal.SIGABRT, signal.SIGILL, signal.SIGFPE, signal.SIGBUS}
_LIMIT_SIGNALS = {
    signal.SIGXCPU: "the limit on CPU time (ulimit -t) was reached",
    signal.SIGXFSZ: "the limit on file size (ulimit -f) was reached",
}


_COMMON = (
    LogPattern(
        Kind.ENVIRONMENT,
        r"(?P<why>MemoryError|[Oo]ut of memory|OUT_OF_MEMORY|bad_alloc|Cannot allocate memory"
        r"|No space left on device|Disk quota exceeded|Too many open files"
        r"|File too large|(?:File size|CPU time) limit exceeded|IO failure on output stream"
        r"|Resource temporarily unavailable|^(?:ModuleNotFound|Import|Permission)Error.*"
        r"|cudaError(?:NoDevice|InsufficientDriver|DevicesUnavailable|ECCUncorrectable))",
    ),
    LogPattern(
        Kind.CRASH,
        r"(?P<why>illegal memory access|misaligned address|illegal instruction was encountered"
        r"|unspecified launch failure|invalid program counter|hardware stack error"
        r"|device-side assert triggered|not supported on global/shared address space)",
    ),
    LogPattern(Kind.NOT_RUN, r"^fuzzer\.retarget\.NotRunnable: (?P<why>.*)"),
)

# A DSL refuses a program with a message. These come from a slip in the compiler's own Python.
_SLIPS = {"KeyError", "IndexError", "AssertionError", "RecursionError", "UnboundLocalError"}


def classify(patterns: tuple[LogPattern, ...], log: str, status: int | None) -> Verdict:
    """The verdict on a failed process. `status` is minus a signal, or None after a time-out."""
    slip, log = find_slip(_ESCAPE_OR_CONTROL.sub("", log)), clean(log)
    kind, signature = _name(patterns, log, status)
    if kind is Kind.REJECTED and slip:
        kind, signature = Kind.INTERNAL_ERROR, clean(slip)
    return Verdict(kind, normalise(signature), abridge(log))


def clean(log: str) -> str:
    """The log without terminal escapes, folder names and dumps of IR."""
    log = _IR_DUMP.sub("", log)
    # A home folder's name may hold a space, which would end the pattern inside a user's name.
    log = log.replace(f"{Path.home()}/", "/home/")
    return _DIRECTORY.sub("", _FRAME_FOLDER.sub("", _ESCAPE_OR_CONTROL.sub("", log)))


def hide_folders(log: str, folders: Iterable[str]) -> str:
    """The log with a plain name for each of these folders, since no pattern knows where one ends.

    A folder may be written as it is, or as Python or LLVM would put it between quotes.
    """
    forms = set()
    for folder in filter(lambda name: name.startswith("/") and name != "/", folders):
        data = os.fsencode(folder)
        forms |= {data.decode(errors="replace"), folder.encode(errors="backslashreplace").decode()}
        forms |= {repr(folder)[1:-1], repr(folder + '"')[1:-2], ascii(folder)[1:-1]}
        forms.add(re.sub(rb'[^ -~]|"', lambda byte: b"\\%02X" % byte[0][0], data).decode())
    longest_first = "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))
    return re.sub(f"(?:{longest_first})(?![\\w-])", "/folder", log) if forms else log


def _name(patterns: tuple[LogPattern, ...], log: str, status: int | None) -> tuple[Kind, str]:
    if status is None:
        return Kind.HANG, "no answer within the time limit"
    for number, limit in _LIMIT_SIGNALS.items():
        if -status == number or f"died with {number!r}" in log:  # the worker, or a child of it
            return Kind.ENVIRONMENT, limit
    for kind, regex in _COMMON + patterns:
        if match := re.search(regex, log, re.MULTILINE):
            return kind, " ".join(match.groupdict("").values()) or _root_cause(log)
    if -status in _FAULT_SIGNALS:
        # faulthandler lists the innermost frame first.
        frame = _FRAME.search(log, max(log.rfind("Fatal Python error"), 0))
        return Kind.CRASH, signal.Signals(-status).name + (f" in {frame[2]}" if frame else "")
    if status == 1 and (fatal := _LLVM_ERROR.search(log)):
        return Kind.INTERNAL_ERROR, fatal[0]
    if status == 1 and _TRACEBACK not in log:  # so native code has called `exit`
        return Kind.CRASH, "the process exited with no exception"
    if _TRACEBACK not in log:
        return Kind.ENVIRONMENT, f"the process ended with status {status}"
    if _exception(log, log.rfind(_TRACEBACK)).partition(":")[0] in _SLIPS:
        return Kind.INTERNAL_ERROR, _root_cause(log)
    # What no pattern knows is counted against us, where the summary shows it, and never reported.
    return Kind.REJECTED, _exception(log, log.rfind(_TRACEBACK))


def _root_cause(log: str) -> str:
    """The first exception of a chain, and where it was raised."""
    start = log.find(_TRACEBACK)
    end = _EXCEPTION.search(log, start + 1)
    frames = _FRAME.findall(log, start, end.start() if end else len(log))
    return _exception(log, start) + (f" in {':'.join(frames[-1])}" if frames else "")


def _exception(log: str, traceback_start: int) -> str:
    match = _EXCEPTION.search(log, traceback_start + 1)
    return f"{match['type']}: {match['message'] or ''}"[:100] if match else "an unknown error"


def abridge(log: str) -> str:
    """Keeps the innermost frames of each traceback, and both ends of what is still too long."""
    text = _OUTER_FRAMES.sub("  ...\n", log).strip()
    half = _MAX_DETAIL // 2
    return text if len(text) <= _MAX_DETAIL else f"{text[:half]}\n...\n{text[-half:]}"


def normalise(signature: str) -> str:
    """Drops what varies between cases: addresses, sizes, lines, dtypes and numbered names."""
    # A worker and a repro have other names for the kernel's file, and must agree.
    text = re.sub(r'(?: "\w+")? at (?:<\w+>|\w+\.py):\d+:?', "", signature)
    text = re.sub(
        r"(?:\$|\b(?:\d+x)*(?:[afinst]|bf|tf|out|tmp|helper|kernel|Struct|case_))\d+\b",
        "_",
        text,
    )
    text = re.sub(r"(custom|function|apply|helper|mapped|load|Struct)\d+_[\da-f]+\b", r"\1", text)
    text = re.sub(r"0x[0-9a-f]+|(?<![\w-])(?<!code )\d+", "N", text)
    return " ".join(text.split())[:_MAX_SIGNATURE]
