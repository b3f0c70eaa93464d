"""Run files: the record of one command's run, as it is stored under `runs/`."""

import re
from pathlib import Path

from allocheck.codec import decode
from allocheck.documents import Format
from allocheck.errors import InputError
from allocheck.files import MIB, read_text
from allocheck.reports.runs import RunRecord

FORMAT = Format("run", 1)


def read_run(path: Path) -> RunRecord:
    document = FORMAT.parse(read_text(path, 10 * MIB), str(path))
    record = decode(RunRecord, document, str(path))
    if not re.fullmatch("[0-9A-Za-z-]{1,64}", record.id):  # it names a file
        raise InputError(f"{path}: id: expected letters, digits and hyphens")
    if not all(
        0 <= it.seconds < 10**9 and min(it.steps, it.witnesses, it.findings) >= 0
        for it in record.timeline
    ):
        raise InputError(f"{path}: timeline: a number is out of range")
    return record


def format_run(record: RunRecord) -> str:
    return FORMAT.text(record)
