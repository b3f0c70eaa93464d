"""Write the tables of events and objects in scenarios.md from the spec's types: `make docs`."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from types import NoneType
from typing import Literal, get_args, get_origin, get_type_hints

from allocheck.codec import default_of, encode, event_name
from allocheck.spec.model.events import Event

PAGE = Path(__file__).with_name("scenarios.md")
EVENTS = get_args(Event)
SCALARS = {int: "number", str: "text", bool: "true or false"}


def in_words(kind) -> str:
    origin, parts = get_origin(kind), [it for it in get_args(kind) if it is not NoneType]
    if origin is None:
        return SCALARS.get(kind) or (f"`{event_name(kind)}`" if kind in EVENTS else kind.__name__)
    if origin is Literal:
        return ", ".join(f"`{it}`" for it in parts)
    if origin is Mapping:
        return f"map to {in_words(parts[1])}"
    if origin is tuple:
        items = in_words(parts[0])
        return f"list of {items}" if ... in parts else f"[{', '.join([items] * len(parts))}]"
    return ", ".join(map(in_words, parts))


def described_fields(record) -> Iterator[str]:
    types = get_type_hints(record)
    for field in fields(record):
        kind, default = in_words(types[field.name]), default_of(field)
        if default is MISSING:
            yield f"**`{field.name}`** ({kind})"
        elif encode(default) in (None, "", [], {}):
            yield f"`{field.name}` ({kind})"
        else:
            said = "" if kind in SCALARS.values() else f" ({kind})"  # the default shows it
            yield f"`{field.name}`{said} = `{json.dumps(encode(default))}`"


def records_in(kind) -> Iterator[type]:
    """The dataclasses that a type holds at any depth, each before its own parts."""
    if is_dataclass(kind):
        yield kind
    for part in get_type_hints(kind).values() if is_dataclass(kind) else get_args(kind):
        yield from records_in(part)


def table(heading: str, records) -> str:
    rows = [f"| {heading} | Meaning | Fields |", "|---|---|---|"]
    for record in records:
        meaning = " ".join(record.__doc__.split("\n\n")[0].split())
        rows.append(f"| {in_words(record)} | {meaning} | {'; '.join(described_fields(record))} |")
    return "\n".join(rows) + "\n"


def page() -> str:
    """The page as it is, with each table written again."""
    objects = [it for it in dict.fromkeys(records_in(Event)) if it not in EVENTS]
    tables = {"Event": table("Event", EVENTS), "Object": table("Object", objects)}
    pattern = r"^\| (Event|Object) \|.*\n(?:\|.*\n)*"
    return re.sub(pattern, lambda old: tables[old[1]], PAGE.read_text(), flags=re.MULTILINE)


if __name__ == "__main__":
    PAGE.write_text(page())
