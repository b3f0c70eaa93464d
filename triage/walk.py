"""Reading and rewriting the events of a scenario, and the records (dataclasses) within them.

Shrinking, ingredients and the wording of events all go through these functions, which know the
records only by their types. So they take in a new event or field without an edit.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, Literal, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

from allocheck.codec import default_of
from allocheck.spec.model import JobSpec, replace
from allocheck.spec.model import events as ev

Scenario = tuple[ev.Event, ...]
REQUIRED = dataclasses.MISSING  # the default of a field that has none
_SCALAR = (int, str)  # most fields are, and this is a quicker test than that for a record
_Record = TypeVar("_Record")


class Field(NamedTuple):
    name: str
    default: Any
    choices: tuple[str, ...]  # the values of a `Literal`; empty for any other type


def fields_of(record: Any) -> list[Field]:
    return _fields(record.__class__)


@cache
def _fields(kind: type) -> list[Field]:
    hints = get_type_hints(kind)
    return [
        Field(it.name, default_of(it), _choices(hints[it.name])) for it in dataclasses.fields(kind)
    ]


def _choices(hint: Any) -> tuple[str, ...]:
    """An optional `Literal` has its choices too, but a tuple of them does not."""
    options = () if get_origin(hint) is tuple else (hint, *get_args(hint))
    return next((get_args(it) for it in options if get_origin(it) is Literal), ())


def non_defaults(record: Any) -> list[tuple[Field, Any]]:
    """The fields that are away from their defaults, or have none, each with its value."""
    return [
        (it, value) for it in fields_of(record) if (value := getattr(record, it.name)) != it.default
    ]


def records_in(value: Any) -> tuple[Any, ...]:
    """The records that a field's value is: one, a tuple of them, or none."""
    items = value if isinstance(value, tuple) else (value,)
    return items if items and dataclasses.is_dataclass(items[0]) else ()


def _nested(record: Any) -> list[tuple[str, Any]]:
    """The name and value of each field that holds records."""
    values = vars(record).items()
    return [(name, it) for name, it in values if not isinstance(it, _SCALAR) and records_in(it)]


def all_records(value: Any) -> Iterator[Any]:
    """Every record in a value, however deep."""
    for record in records_in(value):
        yield record
        for _, inner in _nested(record):
            yield from all_records(inner)


def rewritten(
    events: Scenario, kind: type[_Record], change: Callable[[_Record], _Record]
) -> Scenario:
    """The scenario with `change` applied to every record of a kind, the inner ones first.

    The kind `object` stands for every record.
    """

    def visit(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(visit, value))
        record = replace(value, **{name: visit(it) for name, it in _nested(value)})
        return change(record) if isinstance(record, kind) else record

    return tuple(map(visit, events))


def flattened(events: Iterable[ev.Event]) -> Scenario:
    """With each burst (`Together`) replaced by its events."""
    parts = (it.events if isinstance(it, ev.Together) else (it,) for it in events)
    return tuple(event for part in parts for event in part)


def each_changed(events: Scenario, change: Callable[[Any], Any]) -> Scenario:
    """With `change` applied to each event, in a burst or out of one. None deletes the event."""
    kept: list[ev.Event] = []
    for event in events:
        if parts := tuple(filter(None, map(change, flattened([event])))):
            kept.append(ev.Together(parts) if isinstance(event, ev.Together) else parts[0])
    return tuple(kept)


def dropping(events: Scenario, kind: type[_Record], test: Callable[[_Record], bool]) -> Scenario:
    """Without the events of a kind that pass a test."""
    return each_changed(events, lambda it: None if isinstance(it, kind) and test(it) else it)


def job_ids(events: Scenario) -> list[str]:
    """Of the jobs that are run, each once, in order."""
    return list(dict.fromkeys(it.job.id for it in flattened(events) if isinstance(it, ev.RunJob)))


def with_allocs_renamed(events: Scenario, rename: Callable[[str], str]) -> Scenario:
    """Events name allocations in a field `alloc` or `allocs`."""

    def change(record: Any) -> Any:
        if hasattr(record, "allocs"):
            return replace(record, allocs=tuple(dict.fromkeys(map(rename, record.allocs))))
        return replace(record, alloc=rename(record.alloc)) if hasattr(record, "alloc") else record

    return rewritten(events, object, change)


def with_job_renamed(events: Scenario, old: str, new: str) -> Scenario:
    """Events name a job in a field `job`, and at the start of the names of its allocations and
    children."""

    def of_alloc(name: str) -> str:
        return new + name.removeprefix(old) if name.startswith((f"{old}.", f"{old}/")) else name

    def change(record: Any) -> Any:
        field = "id" if isinstance(record, JobSpec) else "job"
        name = getattr(record, field, None)
        is_meant = isinstance(name, str) and (name == old or name.startswith(f"{old}/"))
        return replace(record, **{field: new + str(name)[len(old) :]}) if is_meant else record

    return with_allocs_renamed(rewritten(events, object, change), of_alloc)
