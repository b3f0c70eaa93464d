"""Changing what a scenario's events say, wherever they say it."""

import dataclasses
from collections.abc import Callable
from typing import Any

from allocheck.spec.model import JobSpec, replace
from allocheck.spec.model.events import Event


def rewritten(value: Any, change: Callable[[Any], Any]) -> Any:
    """With `change` applied to every record, the inner ones first."""
    if isinstance(value, tuple):
        return tuple(rewritten(each, change) for each in value)
    if not dataclasses.is_dataclass(value) or isinstance(value, type):
        return value
    return change(replace(value, **{k: rewritten(v, change) for k, v in vars(value).items()}))


def with_allocs_renamed(record: Any, rename: Callable[[str], str]) -> Any:
    if hasattr(record, "allocs"):
        return replace(record, allocs=tuple(dict.fromkeys(map(rename, record.allocs))))
    return replace(record, alloc=rename(record.alloc)) if hasattr(record, "alloc") else record


def with_job_renamed(events: tuple[Event, ...], old: str, new: str) -> tuple[Event, ...]:
    def of_alloc(name: str) -> str:
        return new + name.removeprefix(old) if name.startswith(f"{old}.") else name

    def change(record: Any) -> Any:
        if isinstance(record, JobSpec):
            return replace(record, id=new) if record.id == old else record
        if getattr(record, "job", None) == old:
            return replace(record, job=new)
        return with_allocs_renamed(record, of_alloc)

    return tuple(rewritten(events, change))
