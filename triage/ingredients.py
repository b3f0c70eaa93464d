"""Ingredients: what a scenario uses beyond the plainest cluster, and the scenario without one.

An ingredient is a kind of event (`node_down`), or a field away from its default
(`group.update.canary`, `report.status=failed`). They are read off the scenario's types, so a new
event or field is an ingredient at once. Names are not ingredients, and a count is only none, one
or several.

Sizes (`size.memory`) are listed apart, since any shortage serves most faults. They count only where
a breach needs nothing but a node and a job: there, nothing else tells one fault from another.
"""

import dataclasses
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, get_args, get_type_hints

from allocheck.codec import event_name
from allocheck.spec.model import events as ev
from allocheck.spec.model import replace, split_id
from allocheck.spec.model.validity import event_problem
from allocheck.triage import walk
from allocheck.triage.walk import REQUIRED, Field, Scenario

SEVERAL_NODES, SEVERAL_JOBS = "add_node=several", "run_job=several"
RESUBMISSION, NAMESPACE = "run_job=again", "job.namespace"
BASICS = frozenset({"add_node", "run_job"})  # which nearly every scenario needs
SIZES = frozenset({"size.cpu", "size.memory", "size.disk"})
# Optional fields that only say which thing is meant. A required field is always taken for one.
_NAMES = frozenset({"name", "task", "allocs", "attribute", "value"})
# These fix the scheduler's own free choices, which a real one makes at random.
_LUCK = frozenset({"vary", "vary.seed"})
_EVENTS = frozenset(get_args(ev.Event))


def ingredients(events: Iterable[ev.Event]) -> frozenset[str]:
    events = tuple(events)
    found = {it for event in events for it in _of_record(event, "")} - _LUCK
    jobs = [it.job.id for it in walk.flattened(events) if isinstance(it, ev.RunJob)]
    across_events = {
        SEVERAL_NODES: len(set(_node_names(events))) > 1,
        SEVERAL_JOBS: len(set(jobs)) > 1,
        RESUBMISSION: len(jobs) > len(set(jobs)),
        NAMESPACE: any(split_id(it)[0] != "default" for it in jobs),
    }
    return frozenset(found.union(name for name, holds in across_events.items() if holds))


def _node_names(events: Scenario) -> list[str]:
    return [it.node.name for it in walk.flattened(events) if isinstance(it, ev.AddNode)]


def _of_record(record: Any, path: str) -> Iterator[str]:
    """`path` is what the record is called, such as `group.update`. An event starts a new one."""
    if type(record) in _EVENTS:
        yield (path := event_name(type(record)))
    for field, value in walk.non_defaults(record):
        yield from _of_field(path, field, value)
        for inner in walk.records_in(value):
            yield from _of_record(inner, _inner_path(record, path, field, value))


def _of_field(path: str, field: Field, value: Any) -> Iterator[str]:
    """The ingredients of a field that is away from its default, but not of the records in it."""
    own, default = f"{path}.{field.name}", field.default
    if field.choices:
        yield f"{own}={value}"
    elif isinstance(value, bool):
        yield own if value else f"{own}=false"
    elif walk.records_in(value):
        if default is None:  # an update sets it
            yield own
        if isinstance(value, tuple) and type(value[0]) not in _EVENTS:
            if default in (None, ()):  # a port is an ingredient; a task, which all have, is not
                yield event_name(type(value[0]))
            if len(value) > 1:
                yield f"{event_name(type(value[0]))}=several"
    elif default is REQUIRED or field.name in _NAMES:
        return
    elif not isinstance(value, int) or not default:
        yield own
    elif value == 0 or default == 1:  # any other number is a size
        yield f"{own}={'several' if value else 'none'}"


def _inner_path(record: Any, path: str, field: Field, value: Any) -> str:
    """What the records in a field are called. It is the same whichever event brings them:
    `group.update` for both `run_job` and `update_group`."""
    if isinstance(value, tuple):
        return event_name(type(value[0]))
    if type(record) in _EVENTS and not path.startswith("update_"):
        return field.name
    return f"{path.removeprefix('update_')}.{field.name}"


def sizes(events: Scenario) -> frozenset[str]:
    """The resources of which the scenario gives an amount other than the default."""
    return frozenset(size for it in walk.all_records(events) for size, _ in _size_fields(it))


def _size_fields(record: Any) -> Iterator[tuple[str, Field]]:
    """A field's unit says which resource it measures."""
    for field, _ in walk.non_defaults(record):
        name, default = field.name, field.default
        if name.endswith(("_mhz", "_mb")) and isinstance(default, int) and default:
            yield f"size.{'cpu' if name.endswith('_mhz') else name.removesuffix('_mb')}", field


def _at_usual_size(record: Any, size: str) -> Any:
    usual = {field.name: field.default for it, field in _size_fields(record) if it == size}
    return replace(record, **usual)


def is_ingredient(text: str) -> bool:
    """Whether it is made of the names of events, records and fields. It catches a misspelling."""
    words = set(text.partition("=")[0].split("."))
    return text == NAMESPACE or text in SIZES or words <= _names_in(ev.Event)


def owners_in(hint: Any) -> set[str]:
    """What the ingredients of these kinds of event begin with, such as `group` or `port`."""
    if not (isinstance(hint, type) and dataclasses.is_dataclass(hint)):
        return set().union(*map(owners_in, get_args(hint)))
    hints = get_type_hints(hint)
    fields = [it for it in hints if hint in _EVENTS and dataclasses.is_dataclass(hints[it])]
    return {event_name(hint), *fields}.union(*map(owners_in, hints.values()))


@cache
def _names_in(hint: Any) -> set[str]:
    if not (isinstance(hint, type) and dataclasses.is_dataclass(hint)):
        return set().union(*map(_names_in, get_args(hint)))
    hints = get_type_hints(hint)
    return {event_name(hint), *hints}.union(*map(_names_in, hints.values()))


def without(events: Scenario, ingredient: str, named: str = "") -> Scenario:
    """The scenario without an ingredient or a size.

    Where several things become one, the one that stays is the first that the text `named` mentions.
    """
    if ingredient == "together":
        return walk.flattened(events)
    if ingredient in SIZES:
        return walk.rewritten(events, object, lambda it: _at_usual_size(it, ingredient))
    if ingredient == SEVERAL_NODES:
        node = min(_node_names(events), key=lambda it: _mention(it, named), default="")
        return walk.dropping(events, ev.AddNode, lambda it: it.node.name != node)
    if ingredient == SEVERAL_JOBS:
        job = min(walk.job_ids(events), key=lambda it: _mention(it, named), default="")
        return walk.dropping(events, ev.RunJob, lambda it: it.job.id != job)
    if ingredient == RESUBMISSION:
        is_first = dict.fromkeys(walk.job_ids(events), True)
        return walk.dropping(events, ev.RunJob, lambda it: not is_first.pop(it.job.id, False))
    if ingredient == NAMESPACE:
        for number, job in enumerate(walk.job_ids(events)):
            if split_id(job)[0] != "default":
                events = walk.with_job_renamed(events, job, f"{split_id(job)[1]}{number}")
        return events
    return walk.each_changed(events, lambda it: _event_without(it, ingredient, named))


def _mention(name: str, text: str) -> tuple[int, int]:
    """Sorts names by where the text first has them, and `web2` before the `web` within it."""
    return (text.index(name), -len(name)) if name and name in text else (len(text), 0)


def _event_without(event: ev.Event, ingredient: str, named: str) -> Any:
    """Reset the field. If the event is then invalid, drop the record that has the field. If it is
    invalid still, drop the event, and give None."""
    for drops_record in (False, True):
        plainer = _record_without(event, "", ingredient, named, drops_record)
        if plainer is event or (plainer and not event_problem(plainer)):
            return plainer
    return None


def _record_without(record: Any, path: str, ingredient: str, named: str, drops_record: bool) -> Any:
    """The very same object if it lacks the ingredient, and None if it cannot do without."""
    if type(record) in _EVENTS and (path := event_name(type(record))) == ingredient:
        return None
    for field, value in walk.non_defaults(record):
        new, records = value, walk.records_in(value)
        if ingredient in _of_field(path, field, value):
            if records and ingredient.endswith("=several"):
                new = (min(records, key=lambda it: _mention(getattr(it, "name", ""), named)),)
            else:
                new = REQUIRED if drops_record else field.default
        elif records:
            inner = _inner_path(record, path, field, value)
            kept = [_record_without(it, inner, ingredient, named, drops_record) for it in records]
            if any(one is not other for one, other in zip(kept, records, strict=True)):
                new = tuple(filter(None, kept)) if isinstance(value, tuple) else kept[0]
                new = new or field.default
        if new is REQUIRED:
            return None
        if new is not value:
            record = replace(record, **{field.name: new})
    return record
