"""Reading and writing whole files: text as people save it, and writes that are never partial."""

import json
import uuid
from contextlib import suppress
from pathlib import Path

from boltons.fileutils import atomic_save

from allocheck.errors import InputError

MIB = 1 << 20


def read_text(path: Path, limit_bytes: int, errors: str = "strict") -> str:
    try:
        with path.open("rb") as file:
            data = file.read(limit_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None
    if len(data) > limit_bytes:
        raise InputError(f"{path}: larger than the limit of {limit_bytes // MIB} MiB")
    return decode_text(data, str(path), errors)


def decode_text(data: bytes, source: str, errors: str = "strict") -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte order mark, and with any line ending."""
    try:
        text = data.decode(json.detect_encoding(data), errors)
        return text.replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{source}: line {line}: not UTF-8 or UTF-16; save it as UTF-8") from None


def write_atomically(path: Path, text: str) -> None:
    """A reader sees the old file or the whole new one, whenever the writer dies.

    The file may be read and written by whoever may read and write its folder.
    """
    part = path.parent / f".writing-{uuid.uuid4().hex}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        mode = path.parent.stat().st_mode & 0o666
        with atomic_save(path, part_file=part.name, file_perms=mode) as file:
            file.write(text.encode())
    except OSError as error:
        with suppress(OSError):
            part.unlink()  # boltons leaves it behind when the disk is full
        raise InputError(f"{path}: cannot write it: {error.strerror}") from None
