"""Parsing JSON and TOML, and the format version that every stored file carries."""

import json
import re
import tomllib
from dataclasses import dataclass
from typing import Any

from allocheck.codec import encode
from allocheck.errors import InputError

MAX_NESTING = 100
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[\[\]{}]', re.DOTALL)


def parse_json(text: str, source: str) -> Any:
    """Stricter than `json.loads`: it limits the nesting, and refuses a key that is repeated."""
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

    def no_number(word: str) -> None:
        raise InputError(f"{source}: not valid JSON: {word} is no number that JSON has")

    if not text.strip():
        raise InputError(f"{source}: the file is empty")
    try:
        return json.loads(text, object_pairs_hook=unique_keys, parse_constant=no_number)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{source}: {place}: not valid JSON: {error.msg}") from None
    except ValueError:
        raise InputError(f"{source}: a number has too many digits") from None


def parse_toml(text: str, source: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source}: not valid TOML: {error}") from None


@dataclass(frozen=True)
class Format:
    """A kind of stored file. This version is written, and every version up to it is read."""

    kind: str
    version: int

    @property
    def name(self) -> str:
        """The value of a file's `format` key."""
        return f"allocheck-{self.kind}/{self.version}"

    def reads(self, name: object) -> bool:
        known = (Format(self.kind, it).name for it in range(1, self.version + 1))
        return str(name).lower() in known

    def parse(self, text: str, source: str) -> dict[str, Any]:
        """The fields of a JSON file in this format, other than `format`."""
        document, wanted = parse_json(text, source), f'"format": "{self.name}"'
        keys = document if isinstance(document, dict) else ()
        if not (key := next((it for it in keys if it.lower() == "format"), None)):
            raise InputError(f"{source}: not a {self.kind}: expected an object with {wanted}")
        if not self.reads(given := document.pop(key)):
            problem = f"unknown format {given!r}; this release reads {wanted}"
            raise InputError(f"{source}: format: {problem}")
        return dict(document)

    def document(self, record: object) -> dict[str, Any]:
        return {"format": self.name, **encode(record)}

    def text(self, record: object) -> str:
        return json.dumps(self.document(record), indent=1, ensure_ascii=False) + "\n"
