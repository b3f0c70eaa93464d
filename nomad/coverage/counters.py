"""Reading a running Go program's coverage counters out of its memory. This needs Linux.

Go writes them to a file only when the program exits, and a server plays many scenarios. In memory
they are one array of 32-bit words. A function that has never run is all zeros there. One that has
run is its number of blocks, its package, its own number, and then a counter for each block.
"""

import os
import re
import struct
from functools import cache
from pathlib import Path

from elftools.elf.elffile import ELFFile

from allocheck.nomad.coverage.metadata import block_id

_SYMBOLS = (b"runtime.covctrs", b"runtime.ecovctrs")  # the start and the end of the array
_SYMBOL = struct.Struct("<I4xQ8x")  # the offset of its name, and its address
_NOT_ZERO = re.compile(rb"[^\0]")
_WORD, _HEADER_WORDS = 4, 3


class Counters:
    """Of a descendant of this process. Raises OSError or LookupError if they cannot be read."""

    def __init__(self, pid: int) -> None:
        # Not the path that the user gave, which may be that of a script that starts the program.
        program = os.readlink(f"/proc/{pid}/exe")
        start, end, first_segment = _layout(program, os.stat(program).st_mtime_ns)
        # A position-independent program is not loaded at the addresses in its file.
        maps = Path(f"/proc/{pid}/maps").read_text().splitlines()
        loaded_at = min(int(it.partition("-")[0], 16) for it in maps if it.endswith(program))
        self._start, self._size = start + loaded_at - first_segment, end - start
        self._memory = os.open(f"/proc/{pid}/mem", os.O_RDWR)

    def take(self) -> set[int]:
        """The blocks that have run since the last call. None once the program has ended.

        Their counters are set to zero, since in Go's default mode a counter only ever goes to 1.
        """
        data, position, blocks = os.pread(self._memory, self._size, self._start), 0, set[int]()
        words = memoryview(data).cast("I")
        while found := _NOT_ZERO.search(data, position):
            first = found.start() // _WORD + _HEADER_WORDS
            size, package, function = words[first - _HEADER_WORDS : first]
            position = (first + size) * _WORD
            # A function that is running for the first time may have only half of its header.
            if package and _NOT_ZERO.search(data, first * _WORD, position):
                base, counts = block_id(package - 1, function, 0), words[first : first + size]
                blocks.update([base + number for number, count in enumerate(counts) if count])
                os.pwrite(self._memory, bytes(size * _WORD), self._start + first * _WORD)
        return blocks

    def close(self) -> None:
        os.close(self._memory)


@cache
def _layout(program: str, modified_ns: int) -> tuple[int, int, int]:
    """The addresses of the array's start, of its end, and of the program's first segment."""
    with open(program, "rb") as file:
        elf = ELFFile(file)
        tables = [elf.get_section_by_name(name) for name in (".strtab", ".symtab")]
        if not (tables[0] and tables[1]):
            raise LookupError("the binary is stripped of its symbols")
        names, symbols = tables[0].data(), tables[1].data()
        first_segment = min(it["p_vaddr"] for it in elf.iter_segments("PT_LOAD"))
    # The library's own look-up parses every symbol, which takes seconds for a binary like Nomad's.
    addresses = dict(_SYMBOL.iter_unpack(symbols))
    offsets = [names.find(b"\0" + name + b"\0") + 1 for name in _SYMBOLS]
    if not all(offsets):
        raise LookupError("the program has no coverage counters")
    return addresses[offsets[0]], addresses[offsets[1]], first_segment
