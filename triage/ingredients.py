"""Ingredients: what a scenario uses beyond the plainest cluster, and the scenario without one.

An ingredient is a kind of event (`node_down`), or a field away from its default
(`group.update.canary`, `report.status=failed`). They are read off the scenario's types, so a new
event or field is an ingredient at once. Names and sizes are none, and a count is only none, one or
several.
"""

import dataclasses
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, Literal, get_args, get_origin, get_type_hints

from allocheck.codec import default_of, event_name
from allocheck.spec.model import JobSpec, replace, split_id
from allocheck.spec.model import events as ev
from allocheck.spec.model.validity import event_problem
from allocheck.triage.renaming import with_job_renamed

Scenario = tuple[ev.Event, ...]
SEVERAL_NODES, SEVERAL_JOBS = "add_node=several", "run_job=several"
RESUBMISSION, NAMESPACE = "run_job=again", "job.namespace"
BASICS = frozenset({"add_node", "run_job"})  # which nearly every scenario needs
# Optional fields that only say which thing is meant. One that has no default always does.
_NAMES = frozenset({"name", "task", "allocs", "attribute", "value"})
# These fix the scheduler's own free choices, which a real one makes at random.
_LUCK = frozenset({"vary", "vary.seed"})
_EVENTS = frozenset(get_args(ev.Event))
_NO_DEFAULT = dataclasses.MISSING


def ingredients(events: Iterable[ev.Event]) -> frozenset[str]:
    found: set[str] = set()
    nodes, jobs = set[str](), list[str]()
    for event in events:
        found.update(_within(event, ""))
        for each in parts_of(event):
            nodes.update([each.node.name] if isinstance(each, ev.AddNode) else [])
            jobs += [each.job.id] if isinstance(each, ev.RunJob) else []
    across_events = {
        SEVERAL_NODES: len(nodes) > 1,
        SEVERAL_JOBS: len(set(jobs)) > 1,
        RESUBMISSION: len(jobs) > len(set(jobs)),
        NAMESPACE: any(split_id(it)[0] != "default" for it in jobs),
    }
    found -= _LUCK
    return frozenset(found.union(name for name, holds in across_events.items() if holds))


def is_ingredient(text: str) -> bool:
    """Whether it is made of the names of events, records and fields. It catches a misspelling."""
    return text == NAMESPACE or set(text.partition("=")[0].split(".")) <= _names()


@cache
def _names() -> frozenset[str]:
    found, waiting = set[str](), list(_EVENTS)
    for kind in waiting:
        inner = get_args(kind)
        if dataclasses.is_dataclass(kind) and isinstance(kind, type):
            hints = get_type_hints(kind)
            found |= {event_name(kind), *hints}
            inner = tuple(hints.values())
        waiting += [it for it in dict.fromkeys(inner) if it not in waiting]
    return frozenset(found)


def parts_of(event: ev.Event) -> tuple[ev.Event, ...]:
    return event.events if isinstance(event, ev.Together) else (event,)


def _within(record: Any, path: str) -> Iterator[str]:
    if type(record) in _EVENTS:
        yield (path := event_name(type(record)))
    for name, default, choices in fields_of(record):
        value = getattr(record, name)
        if value != default:
            yield from _departures(path, name, value, default, choices)
            inner = _inner_path(record, path, name, value)
            for each in records_in(value):
                yield from _within(each, inner)


def _departures(
    path: str, name: str, value: Any, default: Any, choices: tuple[str, ...]
) -> Iterator[str]:
    """The ingredients of one field that is away from its default."""
    own, records = f"{path}.{name}", records_in(value)
    if choices:
        yield f"{own}={value}"
    elif isinstance(value, bool):
        yield own if value else f"{own}=false"
    elif records:
        yield from [own] * (default is None)
        if isinstance(value, tuple) and type(value[0]) not in _EVENTS:
            kind = event_name(type(value[0]))
            yield from [kind] * (default in (None, ()))
            yield from [f"{kind}=several"] * (len(value) > 1)
    elif default is _NO_DEFAULT or name in _NAMES:
        return
    elif not isinstance(value, int) or not default:
        yield own
    elif value == 0 or default == 1:  # else it is a size
        yield f"{own}={'several' if value else 'none'}"


def _inner_path(record: Any, path: str, name: str, value: Any) -> str:
    """A record is called the same wherever it stands, and whichever event brings it."""
    if isinstance(value, tuple):
        return event_name(type(value[0])) if value else ""
    if type(record) not in _EVENTS:
        return f"{path}.{name}"
    return f"{path.removeprefix('update_')}.{name}" if path.startswith("update_") else name


def records_in(value: Any) -> tuple[Any, ...]:
    items = value if isinstance(value, tuple) else (value,)
    return items if items and dataclasses.is_dataclass(items[0]) else ()


def fields_of(record: object) -> list[tuple[str, Any, tuple[str, ...]]]:
    """Each one's name and default, and its values if they are a fixed few."""
    kind: type = type(record)
    return _fields(kind)


@cache
def _fields(kind: type) -> list[tuple[str, Any, tuple[str, ...]]]:
    hints, found = get_type_hints(kind), []
    for field in dataclasses.fields(kind):
        options = (hints[field.name], *get_args(hints[field.name]))
        literal = next((it for it in options if get_origin(it) is Literal), None)
        is_plain = get_origin(hints[field.name]) is not tuple
        found.append((field.name, default_of(field), get_args(literal) if is_plain else ()))
    return found


def without(events: Scenario, ingredient: str, named: str = "") -> Scenario:
    """Of several, the one is kept that the text `named` speaks of first."""
    if ingredient == "together":
        return tuple(each for event in events for each in parts_of(event))
    if ingredient in (SEVERAL_NODES, SEVERAL_JOBS, RESUBMISSION):
        return _with_fewer(events, ingredient, named)
    if ingredient == NAMESPACE:
        for number, job in enumerate(job_ids(events)):
            if split_id(job)[0] != "default":
                events = with_job_renamed(events, job, f"{split_id(job)[1]}{number}")
        return events
    return tuple(filter(None, (_event_without(it, ingredient, named) for it in events)))


def job_ids(events: Scenario) -> list[str]:
    parts = (each for event in events for each in parts_of(event))
    return list(dict.fromkeys(it.job.id for it in parts if isinstance(it, ev.RunJob)))


def dropping(events: Scenario, unwanted: Iterable[ev.Event]) -> Scenario:
    """Without these very events, in a burst or out of one."""
    gone, kept = {id(it) for it in unwanted}, list[ev.Event]()
    for event in events:
        if not isinstance(event, ev.Together):
            kept += [event] * (id(event) not in gone)
        elif rest := tuple(it for it in event.events if id(it) not in gone):
            kept.append(ev.Together(rest))
    return tuple(kept)


def _with_fewer(events: Scenario, ingredient: str, named: str) -> Scenario:
    # Copied, since a scenario may hold one object twice.
    events = tuple(
        ev.Together(tuple(map(replace, it.events))) if isinstance(it, ev.Together) else replace(it)
        for it in events
    )
    kind = ev.AddNode if ingredient == SEVERAL_NODES else ev.RunJob
    own: list[Any] = [it for event in events for it in parts_of(event) if isinstance(it, kind)]
    names = [_name(it.node if kind is ev.AddNode else it.job) for it in own]
    if ingredient == RESUBMISSION:
        return dropping(events, (it for n, it in enumerate(own) if names[n] in names[:n]))
    kept = min(names, key=lambda it: _mention(it, named), default="")
    return dropping(events, (it for it, name in zip(own, names, strict=True) if name != kept))


def _name(record: Any) -> str:
    return record.id if isinstance(record, JobSpec) else str(getattr(record, "name", ""))


def _mention(name: str, text: str) -> tuple[int, int]:
    return (text.index(name), -len(name)) if name and name in text else (len(text), 0)


def _event_without(event: Any, ingredient: str, named: str) -> Any:
    """Where other fields are not valid without it, its record goes, and else the event."""
    if isinstance(event, ev.Together):
        rest = tuple(filter(None, (_event_without(it, ingredient, named) for it in event.events)))
        return ev.Together(rest) if rest else None
    for is_coarse in (False, True):
        plainer = _stripped(event, "", ingredient, named, is_coarse)
        if plainer is event or (plainer and not event_problem(plainer)):
            return plainer
    return None


def _stripped(record: Any, path: str, ingredient: str, named: str, is_coarse: bool) -> Any:
    """None if the record cannot stay."""
    if type(record) in _EVENTS and (path := event_name(type(record))) == ingredient:
        return None
    changes: dict[str, Any] = {}
    for name, default, choices in fields_of(record):
        if (value := getattr(record, name)) == default:
            continue
        new, records = value, records_in(value)
        if ingredient not in _departures(path, name, value, default, choices):
            inner = _inner_path(record, path, name, value)
            kept = [_stripped(it, inner, ingredient, named, is_coarse) for it in records]
            if any(one is not other for one, other in zip(kept, records, strict=True)):
                new = tuple(filter(None, kept)) if isinstance(value, tuple) else kept[0]
                new = new or default
        elif records and ingredient.endswith("=several"):
            new = (min(records, key=lambda it: _mention(_name(it), named)),)
        else:
            new = _NO_DEFAULT if is_coarse else default
        if new is _NO_DEFAULT:
            return None
        if new is not value:
            changes[name] = new
    return replace(record, **changes) if changes else record
