"""Run records."""

import json
import re
from pathlib import Path

from allocheck.codec import decode, encode
from allocheck.documents import format_name, parse_document
from allocheck.errors import InputError
from allocheck.files import MIB, read_text
from allocheck.reports.runs import RunRecord

VERSION = 1


def read_run(path: Path) -> RunRecord:
    document = parse_document(read_text(path, 10 * MIB), str(path), "run", VERSION)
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
    document = {"format": format_name("run", VERSION), **encode(record)}
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"
