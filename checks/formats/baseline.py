"""Baseline files: findings that are known, each with its reason. TOML, so they take comments."""

import json
import re
import tomllib
from pathlib import Path

from allocheck.checks.formats.document import format_name
from allocheck.checks.formats.text import MIB, read_text, write_atomically
from allocheck.spec.errors import InputError

FINDING_ID = re.compile(r"[a-z]+\.[a-z-]+-[0-9a-f]{6}")
_FORMAT = format_name("baseline", 1)
_HEAD = f'format = "{_FORMAT}"\n\n[known]\n'


def read_baseline(path: Path) -> dict[str, str]:
    return _parse(read_text(path, MIB), path)


def _parse(text: str, path: Path) -> dict[str, str]:
    try:
        document = {key.lower(): value for key, value in tomllib.loads(text).items()}
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    if str(document.pop("format", "")).lower() != _FORMAT:
        raise InputError(
            f'{path}: not a baseline that this release reads: expected format = "{_FORMAT}"'
        )
    table, known = document.pop("known", {}), {}
    if document or not isinstance(table, dict):
        raise InputError(f"{path}: {next(iter(document), 'known')}: expected only a [known] table")
    for key, reason in table.items():
        if not FINDING_ID.fullmatch(finding_id := key.strip().lower()):
            raise InputError(
                f"{path}: known.{key}: not a finding's ID; an ID needs quotes round it"
            )
        if not isinstance(reason, str) or not reason.strip():
            raise InputError(f"{path}: known.{key}: it needs a reason, as text")
        known[finding_id] = reason
    return known


def accept(path: Path, finding_id: str, reason: str) -> None:
    """A line is added, so that the file keeps its comments and its order."""
    text = read_text(path, MIB) if path.exists() else _HEAD
    if finding_id in (known := _parse(text, path)):
        raise InputError(
            f"{path}: it has {finding_id} already; to change the reason, edit it there"
        )
    if not re.search(r"^\s*\[\s*known\s*\]", text, re.MULTILINE | re.IGNORECASE):
        text += "\n[known]\n"
    # JSON's strings are TOML's, but for a raw DEL.
    quoted = json.dumps(reason, ensure_ascii=False).replace("\x7f", "\\u007f")
    text = f'{text.rstrip()}\n"{finding_id}" = {quoted}\n'
    if _parse(text, path) != known | {finding_id: reason}:
        raise InputError(f"{path}: its layout leaves no place to add to; add the line by hand")
    write_atomically(path.resolve(), text)
