"""Measures a stack frame from x86-64 code, for a library that was built without unwind tables."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO

import capstone

WORD = 8

_DECODER = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
_LONGEST_INSTRUCTION = 15
_MAX_STEPS = 20_000
_MAX_FUNCTION = 1 << 16  # bytes
_NUMBER = re.compile(r"-?(?:0x[0-9a-f]+|\d+)")


def _decode(file: BinaryIO, offset: int) -> tuple[int, str, str]:
    """The size, mnemonic and operands of an instruction."""
    file.seek(max(offset, 0))
    for _, size, name, operands in _DECODER.disasm_lite(file.read(_LONGEST_INSTRUCTION), offset, 1):
        return size, name.split()[-1], operands
    return 0, "ud2", ""


def _follow(file: BinaryIO, start: int) -> Iterator[tuple[int, str, int]]:
    """Each instruction that a function can reach, and how far the stack pointer has risen there.

    Paths with fewer calls come first: past one that never returns, there may be another function.
    """
    paths, seen = deque([(start, 0)]), set()
    while paths:
        offset, rise = paths.popleft()
        if offset in seen:
            continue
        seen.add(offset)
        size, name, operands = _decode(file, offset)
        yield offset, name, rise
        first, _, second = operands.partition(", ")
        if name in ("push", "pop"):
            rise += WORD if name == "pop" else -WORD
        elif first == "rsp" and name in ("add", "sub") and _NUMBER.fullmatch(second):
            rise += int(second, 0) * (1 if name == "add" else -1)
        elif first == "rsp" or name in ("ret", "leave", "ud2", "int3", "hlt"):
            continue
        if name.startswith("j") and _NUMBER.fullmatch(operands):
            paths.appendleft((int(operands, 0), rise))
        if name == "call":
            paths.append((offset + size, rise))
        elif name != "jmp":
            paths.appendleft((offset + size, rise))
        elif operands == "rax" and offset - start < _LONGEST_INSTRUCTION:
            yield offset, "ret", rise  # a short stub that hands over to another function


def sizes_ahead(file: BinaryIO, offset: int) -> Iterator[int]:
    """How far above the stack pointer each way out of the function finds its return address."""
    steps = islice(_follow(file, offset), _MAX_STEPS)
    return (rise for _, name, rise in steps if name == "ret" and rise >= 0)


def size_behind(file: BinaryIO, entry: int, offset: int) -> int | None:
    """How much stack the function at `entry` has taken at `offset`, if it gets there."""
    if not max(offset - _MAX_FUNCTION, 0) <= entry <= offset:
        return None
    steps = islice(_follow(file, entry), _MAX_STEPS)
    return next((-rise for place, _, rise in steps if place == offset), None)


def callee(file: BinaryIO, offset: int) -> int | None:
    """Where the call that returns to this offset goes: -1 if it is indirect, None with no call."""
    for length in (5, 2, 3, 4, 6, 7, 8):
        size, name, operands = _decode(file, offset - length)
        if (size, name) == (length, "call"):
            return int(operands, 0) if _NUMBER.fullmatch(operands) else -1
    return None
