"""The functions of a 64-bit little-endian ELF file, and the names of addresses in a process."""

import struct
from bisect import bisect_right
from typing import NamedTuple

SYMTAB, DYNSYM, FUNCTION = 2, 11, 2


class Function(NamedTuple):
    address: int
    size: int
    name: str


def functions_in(path: str) -> list[Function] | None:
    """In order of address. None if it is not such a file."""
    try:
        with open(path, "rb") as file:
            elf = file.read()
    except OSError:
        return None
    if not elf.startswith(b"\x7fELF\x02\x01"):
        return None
    table, entry_size, count = struct.unpack_from("<40xQ10xHH", elf)
    sections = [struct.unpack_from("<4xI16xQQI", elf, table + index * entry_size) for index in range(count)]
    functions = {}
    for kind, offset, size, link in sections:
        if kind in (SYMTAB, DYNSYM):
            strings = sections[link][1]
            for name, info, address, length in struct.iter_unpack("<IB3xQQ", elf[offset : offset + size]):
                if info & 0xF == FUNCTION and length:
                    text = elf[strings + name : elf.index(0, strings + name)].decode(errors="replace")
                    functions[address] = Function(address, length, text)
    return sorted(functions.values())


class Frame(NamedTuple):
    name: str
    address: int
    file: str


class Symbols:
    def __init__(self, modules: list[tuple[int, str]]) -> None:
        """`modules` are the loaded files, each after the amount by which it was moved."""
        self.modules = sorted(modules)
        self.functions: dict[str, list[Function]] = {}
        self.frames: dict[int, Frame] = {}

    def frame(self, address: int) -> Frame:
        if address not in self.frames:
            self.frames[address] = self.look_up(address)
        return self.frames[address]

    def look_up(self, address: int) -> Frame:
        bias, path = self.modules[bisect_right(self.modules, address, key=lambda module: module[0]) - 1]
        if path not in self.functions:
            self.functions[path] = functions_in(path) or []
        functions, offset = self.functions[path], address - bias
        index = bisect_right(functions, offset, key=lambda function: function.address) - 1
        inside = index >= 0 and offset < functions[index].address + functions[index].size
        return Frame(functions[index].name if inside else "", address, path)
