"""Shrinking candidates that only take away: fewer events, and values nearer to their defaults.

Each function gives its boldest candidates first. Their order decides which minimal scenario a hit
comes to, and so its ID: changing it changes IDs that users keep in baselines.
"""

import dataclasses
import re
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import combinations
from typing import Any

from allocheck.spec.model import events as ev
from allocheck.spec.model import replace
from allocheck.spec.model.validity import event_problem
from allocheck.triage.walk import REQUIRED, Scenario, fields_of, non_defaults, rewritten

# Nodes and jobs must give up the fields of a row together, or the job fits nowhere. A field that
# is not listed is still reset, by itself.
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
    ("volumes", "host_volumes", "csi_plugins"),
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
    """With a burst sent one event after another, or a change folded into what it changes."""
    for index, event in enumerate(events):
        head, tail = events[:index], events[index + 1 :]
        if isinstance(event, ev.Together):
            yield (*head, *event.events, *tail)
            if len(event.events) > 2:
                yield (*head, event.events[0], ev.Together(event.events[1:]), *tail)
        if new_head := folded_into(head, event):
            changed = (new for new, old in zip(new_head, head, strict=True) if new is not old)
            if not any(map(event_problem, changed)):
                yield (*new_head, *tail)


def folded_into(events: Scenario, change: ev.Event) -> Scenario | None:
    """With `change` made part of the last of the events that can take it in, if any can."""
    for index in reversed(range(len(events))):
        if both := _merged(events[index], change):
            return (*events[:index], both, *events[index + 1 :])
    return None


def _merged(first: ev.Event, change: ev.Event) -> ev.Event | None:
    """One event that does what the two do."""
    if isinstance(change, ev.SetMeta | ev.UpdateNode):
        if isinstance(first, ev.AddNode) and first.node.name == change.node:
            return ev.AddNode(ev.registered_again(first.node, change))
    elif isinstance(change, ev.JobEdit):
        if isinstance(first, ev.RunJob) and first.job.id == change.job:
            return ev.RunJob(ev.edited(first.job, change))
    elif isinstance(change, ev.Wait) and isinstance(first, ev.Report) and first.status == "failed":
        return replace(first, ago_s=first.ago_s + change.seconds)
    return None


def without_pairs(events: Scenario) -> Iterator[Scenario]:
    """Some events only make sense together, such as a stop and its confirmation."""
    removable = [n for n, event in enumerate(events[:-1]) if not isinstance(event, ev.AddNode)]
    for first, second in combinations(removable, 2):
        if second <= first + 3:
            yield tuple(it for n, it in enumerate(events) if n not in (first, second))


def without_features(events: Scenario) -> Iterator[Scenario]:
    """With the fields of one feature at their defaults, everywhere."""
    for names in _FEATURE_FIELDS:
        plain = rewritten(events, object, partial(_reset, names))
        if plain != events and not any(map(event_problem, plain)):
            yield plain


def _reset(names: tuple[str, ...], record: Any) -> Any:
    return replace(record, **{it.name: it.default for it in fields_of(record) if it.name in names})


def plainer(events: Scenario) -> Iterator[Scenario]:
    """With one value nearer to its default."""
    for index, event in enumerate(events):
        for simpler in _simpler_records(event):
            if not event_problem(simpler):
                yield (*events[:index], simpler, *events[index + 1 :])


def _simpler_records(record: Any) -> Iterator[Any]:
    """With all fields at their defaults; then with each in turn at its default, or simpler."""
    changed = non_defaults(record)
    defaults = {it.name: it.default for it, _ in changed if it.default is not REQUIRED}
    if len(defaults) > 1:
        yield replace(record, **defaults)
    for field, value in changed:
        if field.name in defaults:
            yield replace(record, **{field.name: field.default})
        simpler = [value - 1] if field.name == "count" and value > 1 else _simpler_values(value)
        yield from (replace(record, **{field.name: it}) for it in simpler)


def _simpler_values(value: Any) -> Iterator[Any]:
    if dataclasses.is_dataclass(value):
        yield from _simpler_records(value)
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
                for each in _simpler_values(item):
                    yield (*value[:index], each, *value[index + 1 :])
