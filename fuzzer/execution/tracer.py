"""`tracer.py FILE COMMAND...` runs a command under ptrace, and records its first native fault.

The fault may be in any thread or descendant of the command. It is seen before any handler runs,
and then delivered as usual. Where tracing is not permitted, the command runs all the same and no
file is written. This program imports nothing else of this project, and knows only x86-64.
"""

import contextlib
import ctypes
import os
import pickle
import signal
import sys
from pathlib import Path

FAULTS = {signal.SIGSEGV, signal.SIGABRT, signal.SIGILL, signal.SIGFPE, signal.SIGBUS}

# The registers in DWARF's order, the text of /proc/PID/maps, and the stack from its pointer up.
Fault = tuple[list[int], str, bytes]
STACK_POINTER, PROGRAM_COUNTER = 7, 16

_DWARF_ORDER = (10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16)  # of `user_regs_struct`
_STACK_BYTES = 1 << 20
_CONT, _GETREGS, _SEIZE = 7, 12, 0x4206
_OPTIONS = 0x2 | 0x4 | 0x8 | 0x100000  # TRACEFORK, TRACEVFORK, TRACECLONE and EXITKILL
_WAIT_ALL = 0x40000000
_ADDR_NO_RANDOMIZE = 0x40000

_LIBC = ctypes.CDLL(None)
_ptrace = _LIBC.ptrace
_ptrace.argtypes = ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p


def start(command: list[str]) -> int:
    """Starts the command, which waits until it is traced."""
    gate, opener = os.pipe()
    if not (child := os.fork()):
        os.close(opener)
        os.read(gate, 1)
        # Where a use of freed memory faults would otherwise change from run to run.
        _LIBC.personality(_ADDR_NO_RANDOMIZE)
        os.execv(command[0], command)
    _ptrace(_SEIZE, child, None, _OPTIONS)
    os.close(opener)
    return child


def record(thread: int, file: Path) -> None:
    registers = (ctypes.c_ulong * 27)()
    if _ptrace(_GETREGS, thread, None, registers):
        return
    ordered = [registers[place] for place in _DWARF_ORDER]
    with contextlib.suppress(OSError), Path(f"/proc/{thread}/mem").open("rb", 0) as memory:
        stack = os.pread(memory.fileno(), _STACK_BYTES, ordered[STACK_POINTER])
        fault: Fault = ordered, os.fsdecode(Path(f"/proc/{thread}/maps").read_bytes()), stack
        (part := file.with_suffix(".part")).write_bytes(pickle.dumps(fault))
        part.rename(file)


def follow(child: int, file: Path) -> int:
    """Lets every tracee run until the child ends. Gives its exit status, or minus a signal."""
    faulted = False
    while True:
        thread, status = os.waitpid(-1, _WAIT_ALL)
        if os.WIFSTOPPED(status):
            is_event = status >> 16
            number = 0 if is_event else os.WSTOPSIG(status)
            if number in FAULTS and not faulted:
                faulted = True
                record(thread, file)
            _ptrace(_CONT, thread, None, number)
        elif thread == child:
            return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    ending = follow(start(sys.argv[2:]), Path(sys.argv[1]))
    sys.exit(ending if ending >= 0 else 128 - ending)
