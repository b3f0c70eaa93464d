"""Scenario files: a list of events in versioned JSON that a person can read and type."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from allocheck.codec import decode, encode
from allocheck.documents import Format
from allocheck.errors import InputError
from allocheck.files import MIB, read_text
from allocheck.spec.model.events import AddNode, Event, RunJob, Together
from allocheck.spec.model.validity import event_problem

FORMAT = Format("scenario", 1)
MAX_BYTES = 10 * MIB
MAX_TEXT = 4096  # any text may be read as a number, and Python reads 4,300 digits at most
MAX_EVENTS = 100_000
# A run keeps the cluster after each event, so its memory grows with the product of the two.
MAX_EVENTS_TIMES_SIZE = 50_000_000


@dataclass(frozen=True)
class _Scenario:
    events: tuple[Event, ...]
    description: str = ""


def read_scenario(path: Path) -> tuple[Event, ...]:
    return parse_scenario(read_text(path, MAX_BYTES), str(path))


def parse_scenario(text: str, source: str) -> tuple[Event, ...]:
    document = FORMAT.parse(text, source)
    if any(isinstance(value, list) and len(value) > MAX_EVENTS for value in document.values()):
        raise InputError(f"{source}: more events than the limit of {MAX_EVENTS}")
    events = decode(_Scenario, document, source).events
    check_events(events, source)
    if len(events) * (size := _size(events)) > MAX_EVENTS_TIMES_SIZE:
        raise InputError(
            f"{source}: {len(events):,} events on {size:,} nodes and allocations are too many; "
            f"the limit for their product is {MAX_EVENTS_TIMES_SIZE:,}"
        )
    return events


def _size(events: Sequence[Event]) -> int:
    """How many nodes the scenario adds, and how many allocations its jobs ask for."""
    parts = [each for it in events for each in (it.events if isinstance(it, Together) else [it])]
    nodes = {it.node.name for it in parts if isinstance(it, AddNode)}
    jobs = {it.job.id: it.job for it in parts if isinstance(it, RunJob)}
    return len(nodes) + sum(group.count for job in jobs.values() for group in job.groups)


def check_events(events: Sequence[Event], source: str) -> None:
    """Refuse an event that has the right shape but that no target could take."""
    for index, event in enumerate(events):
        if _longest_text(encode(event)) > MAX_TEXT:
            raise InputError(
                f"{source}: events[{index}]: a text is over the limit of {MAX_TEXT} characters"
            )
        if problem := event_problem(event):
            raise InputError(f"{source}: events[{index}].{problem}")


def _longest_text(value: object) -> int:
    if isinstance(value, dict | list):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return max(map(_longest_text, items), default=0)
    return len(value) if isinstance(value, str) else 0


def format_scenario(events: Sequence[Event]) -> str:
    """One event a line, so that a scenario reads, and differs, step by step."""
    lines = ",\n".join(f"    {json.dumps(encode(event), ensure_ascii=False)}" for event in events)
    return f'{{\n  "format": "{FORMAT.name}",\n  "events": [\n{lines}\n  ]\n}}\n'
