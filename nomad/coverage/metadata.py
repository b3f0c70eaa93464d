"""The blocks of an instrumented Go program, from the `covmeta` file that it writes as it starts.

The file has a header, then the offset of each package. A package has a header, the offset of each
function, and a table of strings. A function is a row of variable-length integers.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from allocheck.errors import TargetError

_MAGIC, _VERSION = b"\0cvm", 1
_FILE_HEADER = struct.Struct("<4sI8xQ32x")  # magic, version, packages
_PACKAGE_HEADER = struct.Struct("<8xI28xI")  # its path among its strings, functions


def block_id(package: int, function: int, block: int) -> int:
    """From the position of each in the metadata, which is how the counters name them too."""
    return package << 40 | function << 20 | block


class Block(NamedTuple):
    id: int
    first_line: int
    last_line: int
    statements: int


@dataclass(frozen=True)
class Function:
    package: str  # its import path
    file: str  # the package's path, and the file's name
    name: str
    blocks: tuple[Block, ...]

    @property
    def is_scheduler(self) -> bool:
        return "scheduler" in self.package.split("/")

    def __str__(self) -> str:
        """Such as `feasible/rank.go: BinPackIterator.Next`."""
        return f"{'/'.join(self.file.split('/')[-2:])}: {self.name.removeprefix('*')}"


def metadata_in(folder: Path) -> Path | None:
    """`folder` was the program's `GOCOVERDIR`. An ordinary binary leaves nothing there."""
    return next(folder.glob("covmeta.*"), None)


def read_functions(path: Path) -> list[Function]:
    data = path.read_bytes()
    try:
        magic, version, count = _FILE_HEADER.unpack_from(data)
        if (magic, version) != (_MAGIC, _VERSION):
            raise ValueError(f"it is of version {version}")
        offsets = struct.unpack_from(f"<{count}Q", data, _FILE_HEADER.size)
        return [it for number, at in enumerate(offsets) for it in _package(data, at, number)]
    except (ValueError, IndexError, struct.error) as error:
        raise TargetError(f"cannot read the binary's coverage metadata: {error}") from None


def _package(data: bytes, start: int, package: int) -> Iterator[Function]:
    path, count = _PACKAGE_HEADER.unpack_from(data, start)
    offsets = struct.unpack_from(f"<{count}I", data, start + _PACKAGE_HEADER.size)
    table = _Cursor(data, start + _PACKAGE_HEADER.size + 4 * count)
    strings = [table.text() for _ in range(table.number())]
    for function, offset in enumerate(offsets):
        row, blocks = _Cursor(data, start + offset), []
        size, name, file = row.numbers(3)
        for block in range(size):
            first_line, _, last_line, _, statements = row.numbers(5)
            key = block_id(package, function, block)
            blocks.append(Block(key, first_line, last_line, statements))
        yield Function(strings[path], strings[file], strings[name], tuple(blocks))


class _Cursor:
    def __init__(self, data: bytes, position: int) -> None:
        self._data, self._position = data, position

    def number(self) -> int:
        """In LEB128: seven bits a byte, the lowest first."""
        value = shift = 0
        while True:
            byte, self._position = self._data[self._position], self._position + 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
            shift += 7

    def numbers(self, count: int) -> list[int]:
        return [self.number() for _ in range(count)]

    def text(self) -> str:
        size = self.number()
        self._position += size
        return self._data[self._position - size : self._position].decode(errors="replace")
