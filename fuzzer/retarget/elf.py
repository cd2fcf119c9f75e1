"""Reads a 64-bit ELF file: a cubin, or the host object inside one.

A toolchain need not have any library but NumPy and CuPy, so this does without pyelftools.
"""

import struct


class Elf:
    def __init__(self, data: bytes) -> None:
        (table,) = struct.unpack_from("<Q", data, 0x28)
        stride, count, names = struct.unpack_from("<HHH", data, 0x3A)
        headers = [struct.unpack_from("<I20xQQ", data, table + n * stride) for n in range(count)]
        self._contents = [data[start : start + size] for _, start, size in headers]
        self._names = [_string(self._contents[names], name) for name, _, _ in headers]

    def section(self, name: str) -> bytes:
        """The section's contents, which are empty if there is no such section."""
        return self._contents[self._names.index(name)] if name in self._names else b""

    def function(self, prefix: str) -> bytes | None:
        """The machine code of the first symbol so named, unless it has to be relocated."""
        for name, index, start, size in struct.iter_unpack("<I2xHQQ", self.section(".symtab")):
            if _string(self.section(".strtab"), name).startswith(prefix):
                relocations = struct.iter_unpack(
                    "<Q16x", self.section(f".rela{self._names[index]}")
                )
                if not any(start <= at < start + size for (at,) in relocations):
                    return bytes(self._contents[index][start : start + size])
        return None


def _string(table: bytes, start: int) -> str:
    return table[start : table.index(0, start)].decode()
