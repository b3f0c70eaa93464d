"""Asking a driven server for records."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, TypeVar

import msgspec

from allocheck.nomad.records.base import Record
from allocheck.nomad.records.parsing import parse
from allocheck.nomad.wire import Http, decode_answer

_R = TypeVar("_R", bound=Record)
SOURCE = "Nomad's answer"


def get(http: Http, kind: type[_R], path: str, **query: object) -> _R:
    record: _R = _parsed(kind, http.fetch("GET", path, None, **query))
    return record


def listed(
    http: Http, kind: type[_R], path: str, namespaces: Iterable[str], **query: object
) -> list[_R]:
    answers = (http.fetch("GET", path, None, namespace=it, **query) for it in namespaces)
    rows = (row for data in answers for row in decode_answer(data, list[msgspec.Raw]))
    return [_parsed(kind, bytes(row)) for row in rows]


@lru_cache(maxsize=4096)
def _parsed(kind: Any, data: bytes) -> Any:
    """Each step asks for the same lists, in which most rows have not changed. So the records are
    shared, and no caller may change one."""
    return parse(kind, decode_answer(data), SOURCE)
