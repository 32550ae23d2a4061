#!/usr/bin/env python3
"""Copy libunwind so that loading it changes nothing else in a process.

The copy has no soname, so it is never handed to a library that asks for its own libunwind.so.8.
It binds to its own symbols first, whichever libunwind the program has. It needs only the C
library: the compression libraries, which serve only symbol lookups, would be handed on likewise.

usage: private_unwind.py LIBUNWIND COPY
"""

import struct
import sys
from pathlib import Path

SHT_DYNAMIC, SHT_DYNSYM = 6, 11
SHT_VERNEED, SHT_VERSYM = 0x6FFFFFFE, 0x6FFFFFFF
DT_NEEDED, DT_SONAME, DT_SYMBOLIC = 1, 14, 16
DT_VERNEEDNUM = 0x6FFFFFFF
STB_WEAK = 2
KEPT = ("libc.so", "ld-linux", "libpthread.so", "libdl.so", "libgcc_s.so")


class Library:
    def __init__(self, path: Path) -> None:
        self.data = bytearray(path.read_bytes())
        if self.data[:6] != b"\x7fELF\x02\x01":
            sys.exit(f"{path} is not a little-endian 64-bit ELF file")
        (table,) = self.read("Q", 0x28)
        size, count = self.read("HH", 0x3A)
        self.headers = [table + i * size for i in range(count)]
        (link,) = self.read("I", self.header(SHT_DYNAMIC) + 0x28)
        (self.strings,) = self.read("Q", self.headers[link] + 0x18)

    def read(self, layout: str, offset: int) -> tuple[int, ...]:
        return struct.unpack_from("<" + layout, self.data, offset)

    def write(self, layout: str, offset: int, *values: int) -> None:
        struct.pack_into("<" + layout, self.data, offset, *values)

    def header(self, kind: int) -> int:
        return next(at for at in self.headers if self.read("I", at + 4) == (kind,))

    def entries(self, kind: int, size: int) -> range:
        start, length = self.read("QQ", self.header(kind) + 0x18)
        return range(start, start + length, size)

    def string(self, index: int) -> str:
        start = self.strings + index
        return self.data[start : self.data.index(0, start)].decode()

    def keep_version_needs(self) -> tuple[int, set[int]]:
        """Rewrite the version needs; return how many stay, and their version numbers."""
        section = self.entries(SHT_VERNEED, 16)
        kept: list[tuple[int, list[tuple[int, ...]]]] = []
        at, step = section.start, 1
        while step:
            _, count, file, aux, step = self.read("HHIII", at)
            versions, aux = [], at + aux
            for _ in range(count):
                versions.append(self.read("IHHI", aux))
                aux += self.read("I", aux + 12)[0]
            if self.string(file).startswith(KEPT):
                kept.append((file, versions))
            at += step

        at = section.start
        for i, (file, versions) in enumerate(kept, 1):
            size = 16 + 16 * len(versions)
            self.write("HHIII", at, 1, len(versions), file, 16, size if i < len(kept) else 0)
            for j, version in enumerate(versions, 1):
                self.write("IHHII", at + 16 * j, *version, 16 if j < len(versions) else 0)
            at += size
        self.write("I", self.header(SHT_VERNEED) + 0x2C, len(kept))
        return len(kept), {version[2] for _, versions in kept for version in versions}

    def weaken_other_imports(self, kept_versions: set[int]) -> None:
        symbols = self.entries(SHT_DYNSYM, 24)
        for symbol, version in zip(symbols[1:], self.entries(SHT_VERSYM, 2)[1:], strict=True):
            _, info, _, section = self.read("IBBH", symbol)
            if section == 0 and self.read("H", version)[0] not in kept_versions:
                self.write("B", symbol + 4, STB_WEAK << 4 | info & 0xF)
                self.write("H", version, 1)

    def rewrite_dynamic(self, version_needs: int) -> None:
        slots = self.entries(SHT_DYNAMIC, 16)
        changed = {DT_SONAME: (DT_SYMBOLIC, 0), DT_VERNEEDNUM: (DT_VERNEEDNUM, version_needs)}
        entries = [
            changed.get(tag, (tag, value))
            for tag, value in (self.read("qQ", slot) for slot in slots)
            if tag != DT_NEEDED or self.string(value).startswith(KEPT)
        ]
        for i, slot in enumerate(slots):
            self.write("qQ", slot, *(entries[i] if i < len(entries) else (0, 0)))


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    library = Library(Path(sys.argv[1]))
    count, versions = library.keep_version_needs()
    library.weaken_other_imports(versions)
    library.rewrite_dynamic(count)
    Path(sys.argv[2]).write_bytes(library.data)


if __name__ == "__main__":
    main()
