"""Baseline files: known findings and intended changes, each with its reason, in TOML."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from allocheck.checks.rules import is_rule
from allocheck.codec import decode
from allocheck.documents import Format, parse_toml
from allocheck.errors import InputError
from allocheck.files import MIB, read_text, write_atomically

FINDING_ID = re.compile(r"[a-z]+\.[a-z0-9-]+-(?:[0-9a-f]{6}|[0-9a-f]{8})")
FORMAT = Format("baseline", 2)
# The table, and then the header of an [[intended]] one that follows it, with its comments.
_KNOWN_TABLE = re.compile(
    r"(^[ \t]*\[\s*known\s*\].*?)((?:^[ \t]*#[^\n]*\n)*^[ \t]*\[\[|\Z)", re.M | re.I | re.S
)
_FORMAT_LINE = f'format = "{FORMAT.name}"'


@dataclass(frozen=True)
class Accepted:
    reason: str
    triggers: tuple[str, ...] = ()  # each as "rule: ingredient ingredient ..."


@dataclass(frozen=True)
class Intended:
    """A change of behaviour that was made on purpose."""

    rule: str
    trigger: tuple[str, ...]  # it covers each finding of the rule that needs all of these
    reason: str


def cause_problem(text: str) -> str:
    """Why this is not a rule with its trigger, or nothing if it is one."""
    rule, colon, ingredients = text.lower().partition(":")
    if not colon or not re.fullmatch(r"[a-z0-9_.=<>!\s-]+", ingredients.strip()):
        return f'expected "rule: ingredient ingredient ...", not {text[:80]!r}'
    return "" if is_rule(rule.strip()) else f"unknown rule {rule.strip()[:80]!r}"


def read_baseline(path: Path) -> dict[str, Accepted]:
    return read_entries(path)[0]


def read_entries(path: Path) -> tuple[dict[str, Accepted], list[Intended]]:
    return _parse(read_text(path, MIB), path)


def _parse(text: str, path: Path) -> tuple[dict[str, Accepted], list[Intended]]:
    document = {key.lower(): value for key, value in parse_toml(text, str(path)).items()}
    if not FORMAT.reads(document.pop("format", None)):
        raise InputError(f"{path}: not a baseline that this release reads: expected {_FORMAT_LINE}")
    table, rows = document.pop("known", {}), document.pop("intended", [])
    if document or not isinstance(table, dict) or not isinstance(rows, list):
        wrong = next(iter(document), "intended" if isinstance(table, dict) else "known")
        raise InputError(f"{path}: {wrong}: expected only a [known] table, and [[intended]] ones")
    return _known(table, path), [
        _intended(it, f"{path}: intended[{n}]") for n, it in enumerate(rows)
    ]


def _intended(row: Any, place: str) -> Intended:
    if isinstance(row, dict):  # the trigger may be one text, as reports print it
        row = {
            k: it.replace(",", " ").split()
            if k.lower() == "trigger" and isinstance(it, str)
            else it
            for k, it in row.items()
        }
    entry = decode(Intended, row, place)
    if not entry.reason.strip():
        raise InputError(f"{place}: it needs a reason, as text")
    if not "".join(entry.trigger).strip():
        raise InputError(
            f"{place}: trigger: it needs an ingredient; --skip-rules drops a whole rule"
        )
    if problem := cause_problem(f"{entry.rule}: {' '.join(entry.trigger)}"):
        raise InputError(f"{place}: {problem}")
    return entry


def _known(table: dict[str, Any], path: Path) -> dict[str, Accepted]:
    known = {}
    for key, value in table.items():
        place = f"{path}: known.{key}"
        if not FINDING_ID.fullmatch(finding_id := key.strip().lower()):
            raise InputError(f"{place}: not a finding's ID; an ID needs quotes round it")
        entry = decode(Accepted, value, place) if isinstance(value, dict) else Accepted(value)
        if not isinstance(entry.reason, str) or not entry.reason.strip():
            raise InputError(f"{place}: it needs a reason, as text")
        if problem := next(filter(None, map(cause_problem, entry.triggers)), ""):
            raise InputError(f"{place}: triggers: {problem}")
        known[finding_id] = entry
    return known


def accept(path: Path, entries: Mapping[str, Accepted]) -> None:
    """Add all the entries, or none. They are appended, so the file keeps its comments."""
    text = read_text(path, MIB) if path.exists() else f"{_FORMAT_LINE}\n"
    known, intended = _parse(text, path)
    if twice := sorted(known.keys() & entries.keys()):
        raise InputError(f"{path}: it has {twice[0]} already; to change the entry, edit it there")
    text = re.sub(Format("baseline", 1).name, FORMAT.name, text, count=1, flags=re.IGNORECASE)
    if not _KNOWN_TABLE.search(text):
        text += "\n[known]\n"
    lines = "".join(format_entry(*it) for it in entries.items())
    text = _KNOWN_TABLE.sub(
        lambda it: f"{it[1].rstrip()}\n{lines}" + "\n" * bool(it[2]) + it[2], text, count=1
    )
    try:
        is_whole = _parse(text, path) == ({**known, **entries}, intended)
    except InputError:
        is_whole = False
    if not is_whole:
        raise InputError(f"{path}: its layout leaves no place to add to; add the entry by hand")
    write_atomically(path.resolve(), text)


def format_entry(finding_id: str, entry: Accepted) -> str:
    # JSON's strings are TOML's, but for a raw DEL.
    reason = json.dumps(entry.reason, ensure_ascii=False).replace("\x7f", "\\u007f")
    if not entry.triggers:
        return f'"{finding_id}" = {reason}\n'
    triggers = "".join(f'  "{it}",\n' for it in entry.triggers)
    return f'"{finding_id}" = {{ reason = {reason}, triggers = [\n{triggers}] }}\n'
