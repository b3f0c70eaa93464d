"""Simpler versions of a scenario, the boldest first. The shrinker tries them."""

import dataclasses
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from allocheck.codec import default_of
from allocheck.spec.model import events as ev
from allocheck.spec.model.validity import event_problem
from allocheck.triage.ingredients import Scenario

# Nodes and jobs must give up these together, or the job fits nowhere.
_FEATURE_FIELDS = (
    ("constraints", "attributes", "meta", "node_class"),
    ("datacenter", "datacenters"),
    ("driver", "drivers"),
    ("ports", "dynamic_ports", "networks"),
    ("network", "networks"),
    ("cpu_mhz", "core_mhz", "cores", "core_speeds", "total_mhz", "sockets"),
    ("memory_mb",),
    ("disk_mb",),
    ("reserved", "overcommit"),
    ("reschedule",),
    ("devices",),
    ("pool",),
    ("update",),
    ("disconnect",),
)


def shorter(events: Scenario) -> Iterator[Scenario]:
    """Without one node or job (events about it become no-ops), then without runs of events."""
    for index in reversed(range(len(events))):
        if isinstance(events[index], ev.AddNode | ev.RunJob):
            yield events[:index] + events[index + 1 :]
    size = len(events) // 2
    while size:
        for start in reversed(range(0, len(events), size)):
            yield events[:start] + events[start + size :]
        size //= 2


def folded(events: Scenario) -> Iterator[Scenario]:
    """With a later change made part of the event that it changes."""
    for later, change in enumerate(events):
        if isinstance(change, ev.Together):  # or with its events one after another
            yield (*events[:later], *change.events, *events[later + 1 :])
            if len(change.events) > 2:
                yield (
                    *events[:later],
                    change.events[0],
                    ev.Together(change.events[1:]),
                    *events[later + 1 :],
                )
        for earlier in reversed(range(later)):
            if both := merged(events[earlier], change):
                if not event_problem(both):
                    between = events[earlier + 1 : later]
                    yield (*events[:earlier], both, *between, *events[later + 1 :])
                break


def without_pairs(events: Scenario) -> Iterator[Scenario]:
    """Some events only make sense together, such as a stop and its confirmation."""
    removable = [n for n, event in enumerate(events[:-1]) if not isinstance(event, ev.AddNode)]
    for first in removable:
        for second in removable:
            if first < second <= first + 3:
                yield tuple(it for n, it in enumerate(events) if n not in (first, second))


def without_features(events: Scenario) -> Iterator[Scenario]:
    """With some fields at their defaults everywhere."""
    for names in _FEATURE_FIELDS:
        plain = _reset(events, names)
        if plain != events and not any(map(event_problem, plain)):
            yield plain


def _reset(value: Any, names: tuple[str, ...]) -> Any:
    if isinstance(value, tuple):
        return tuple(_reset(item, names) for item in value)
    if not dataclasses.is_dataclass(value) or isinstance(value, type):
        return value
    values = {
        it.name: default_of(it) if it.name in names else _reset(getattr(value, it.name), names)
        for it in dataclasses.fields(value)
    }
    return type(value)(**values)


def plainer(events: Scenario) -> Iterator[Scenario]:
    """With one value nearer to its default."""
    for index, event in enumerate(events):
        for simpler in _simpler(event):
            if not event_problem(simpler):
                yield (*events[:index], simpler, *events[index + 1 :])


def merged(registration: ev.Event, change: ev.Event) -> ev.Event | None:
    match registration, change:
        case ev.AddNode(node), ev.SetMeta() | ev.UpdateNode() if node.name == change.node:
            return ev.AddNode(ev.registered_again(node, change))
        case ev.RunJob(job), _ if isinstance(change, ev.JobEdit) and job.id == change.job:
            return ev.RunJob(ev.edited(job, change))
        case ev.Report(status="failed", ago_s=ago_s) as report, ev.Wait(seconds):
            return replace(report, ago_s=ago_s + seconds)
        case _:
            pass
    return None


def _simpler(value: Any) -> Iterator[Any]:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        defaults = {
            field.name: default
            for field in dataclasses.fields(value)
            if (default := default_of(field)) is not dataclasses.MISSING
            and default != getattr(value, field.name)
        }
        if len(defaults) > 1:
            yield replace(value, **defaults)
        for name, item in vars(value).items():
            if name in defaults:
                yield replace(value, **{name: defaults[name]})
            if name == "count" and (item or 0) > 1:
                yield replace(value, count=item - 1)
            elif name in defaults or name not in _optional_fields(value):
                yield from (replace(value, **{name: each}) for each in _simpler(item))
    elif isinstance(value, str):  # an allocation's name: any node, then the first index
        simpler = dict.fromkeys((re.sub(r"\]@.+", "]", value), re.sub(r"\[\d+\]", "[0]", value)))
        yield from (name for name in simpler if name != value)
    elif isinstance(value, Mapping):
        yield from ({k: v for k, v in value.items() if k != key} for key in value)
    elif isinstance(value, tuple) and not all(isinstance(each, int) for each in value):
        if len(value) > 1:
            yield from (value[:index] + value[index + 1 :] for index in range(len(value)))
        for index, item in enumerate(value):
            if not isinstance(item, tuple):  # a key and its value stay together
                yield from ((*value[:index], each, *value[index + 1 :]) for each in _simpler(item))


def _optional_fields(value: Any) -> set[str]:
    return {
        it.name for it in dataclasses.fields(value) if default_of(it) is not dataclasses.MISSING
    }
