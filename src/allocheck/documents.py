"""JSON documents that carry a format version."""

import json
import re
from typing import Any

from allocheck.errors import InputError

MAX_NESTING = 100
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[\[\]{}]', re.DOTALL)


def parse_json(text: str, source: str) -> Any:
    depth = 0
    for token in _STRING_OR_BRACKET.findall(text):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if depth > MAX_NESTING:
            raise InputError(f"{source}: nested deeper than the limit of {MAX_NESTING}")

    def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise InputError(f"{source}: the key {key!r} is given twice in one object")
            found[key] = value
        return found

    if not text.strip():
        raise InputError(f"{source}: the file is empty")
    try:
        return json.loads(text, object_pairs_hook=unique_keys)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{source}: {place}: not valid JSON: {error.msg}") from None
    except ValueError:
        raise InputError(f"{source}: a number has too many digits") from None


def parse_document(text: str, source: str, kind: str, newest: int) -> dict[str, Any]:
    """The fields of a document of this kind, other than `format`."""
    document = parse_json(text, source)
    wanted = f'"format": "{format_name(kind, newest)}"'
    keys = (
        [key for key in document if key.lower() == "format"] if isinstance(document, dict) else []
    )
    if not keys:
        raise InputError(f"{source}: not a {kind}: expected an object with {wanted}")
    given = document.pop(keys[0])
    known = [format_name(kind, version) for version in range(1, newest + 1)]
    if not isinstance(given, str) or given.lower() not in known:
        raise InputError(f"{source}: format: unknown format {given!r}; this release reads {wanted}")
    return dict(document)


def format_name(kind: str, version: int) -> str:
    return f"allocheck-{kind}/{version}"
