"""Walks the stack of a recorded fault, by the unwind tables of the files that were mapped.

Stripped programs keep those tables. Most of CuTe DSL's MLIR library never had any, so there the
machine code is read instead.
"""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from elftools.common.exceptions import DWARFError, ELFError
from elftools.dwarf.callframe import CallFrameInfo
from elftools.dwarf.structs import DWARFStructs
from elftools.elf.elffile import ELFFile

from fuzzer.execution.machine_code import WORD, callee, size_behind, sizes_ahead
from fuzzer.execution.tracer import PROGRAM_COUNTER, STACK_POINTER, Fault

_INDEX_FORMAT = bytes((1, 0x1B, 0x03, 0x3B))  # of `.eh_frame_hdr`: every field has 32 bits
_ARGS_SIZE = 0x2E  # an opcode that says nothing of registers, and that pyelftools cannot decode
_MAX_FRAME = 8 << 10  # bytes
_STRUCTS = DWARFStructs(little_endian=True, dwarf_format=32, address_size=8)


class Frame(NamedTuple):
    module: Path
    offset: int  # in the file


class _Mapping(NamedTuple):
    addresses: range
    start: Frame


class GeneratedCode(Exception):
    """A frame is in code that no file holds, so its address means nothing."""


def unwind(fault: Fault) -> Iterator[Frame]:
    """The frames from the innermost out, as far as they can be told."""
    return _Walk(fault).frames()


class _Walk:
    def __init__(self, fault: Fault) -> None:
        values, maps, self._stack = fault
        self._registers, self._bottom = dict(enumerate(values)), values[STACK_POINTER]
        self._code = []
        for line in maps.splitlines():
            span, rights, offset, _, _, *name = line.split(maxsplit=5)
            if "x" in rights and name and Path(name[0]).is_file():
                addresses = range(*(int(bound, 16) for bound in span.split("-")))
                self._code.append(_Mapping(addresses, Frame(Path(name[0]), int(offset, 16))))

    def frames(self) -> Iterator[Frame]:
        back = 0  # a return address may lie past the end of the function that made the call
        while PROGRAM_COUNTER in self._registers:
            if not (frame := self._locate(self._registers.pop(PROGRAM_COUNTER))):
                raise GeneratedCode
            yield frame
            try:
                if rules := _rules(frame.module, frame.offset - back):
                    self._leave_by_rules(rules)
                else:
                    self._leave_by_code(frame)
            except (OSError, LookupError, ValueError, ELFError, DWARFError):
                return
            back = 1

    def _leave_by_rules(self, rules: Any) -> None:
        base = self._registers[rules["cfa"].reg] + rules["cfa"].offset
        for number in range(PROGRAM_COUNTER + 1):
            is_saved = number in rules and rules[number].type == "OFFSET"
            if is_saved and (value := self._word(base + rules[number].arg)) is not None:
                self._registers[number] = value
        self._registers[STACK_POINTER] = base

    def _leave_by_code(self, frame: Frame) -> None:
        """Taking whatever looks like a return address would not do: a stack holds stale ones."""
        top = self._registers[STACK_POINTER]
        with frame.module.open("rb") as file:
            behind = (
                size
                for size in range(0, _MAX_FRAME, WORD)
                if (entry := self._callee(top + size, frame.module)) is not None
                and size_behind(file, entry, frame.offset) == size
            )
            ahead = (
                size
                for size in sizes_ahead(file, frame.offset)
                if self._callee(top + size) is not None
            )
            size = next(chain(behind, ahead), None)
        if size is not None:
            caller = self._word(top + size) or 0
            self._registers = {STACK_POINTER: top + size + WORD, PROGRAM_COUNTER: caller}

    def _callee(self, slot: int, module: Path | None = None) -> int | None:
        """What was called, if this slot of the stack holds a return address, into that module."""
        caller = self._locate(self._word(slot) or 0)
        if not caller or module not in (None, caller.module):
            return None
        with caller.module.open("rb") as file:
            return callee(file, caller.offset)

    def _word(self, address: int) -> int | None:
        place = address - self._bottom
        if not 0 <= place <= len(self._stack) - WORD:
            return None
        return int.from_bytes(self._stack[place : place + WORD], "little")

    def _locate(self, address: int) -> Frame | None:
        for addresses, start in self._code:
            if address in addresses:
                return Frame(start.module, start.offset + address - addresses.start)
        return None


def _rules(module: Path, offset: int) -> Any:
    """Where the code at this offset keeps its caller's registers, if a table says so."""
    with module.open("rb") as file:
        segments = list(ELFFile(file).iter_segments())
        loaded = [segment for segment in segments if segment["p_type"] == "PT_LOAD"]
        code = [segment for segment in loaded if segment["p_offset"] <= offset][-1]
        address = offset - code["p_offset"] + code["p_vaddr"]
        index = {segment["p_type"]: segment for segment in segments}["PT_GNU_EH_FRAME"]
        if not (data := index.data()).startswith(_INDEX_FORMAT):
            return None
        starts, entries = np.frombuffer(data, "<i4", offset=12).reshape(-1, 2).T
        nearest = np.searchsorted(starts, address - index["p_vaddr"], "right") - 1
        entry_address = index["p_vaddr"] + int(entries[nearest])
        table = [segment for segment in loaded if segment["p_vaddr"] <= entry_address][-1]
        shift = table["p_vaddr"] - table["p_offset"]
        # The public way parses every entry, and a compiler has some hundred thousand.
        info = CallFrameInfo(file, module.stat().st_size, shift, _STRUCTS, for_eh_frame=True)
        entry: Any = info._parse_entry_at(entry_address - shift)
        if not 0 <= address - entry["initial_location"] < entry["address_range"]:
            return None
        entry.instructions = [step for step in entry.instructions if step.opcode != _ARGS_SIZE]
        return [row for row in entry.get_decoded().table if row["pc"] <= address][-1]
