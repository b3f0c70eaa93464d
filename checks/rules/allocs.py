"""Small helpers over allocations and groups, which most rules use."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from allocheck.spec.model import Alloc, Group, Job

_Item = TypeVar("_Item")
_Key = TypeVar("_Key")


def names(allocs: Iterable[Alloc]) -> str:
    return ", ".join(sorted(alloc.address for alloc in allocs))


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    groups: dict[_Key, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def is_known_live(alloc: Alloc) -> bool:
    return alloc.live and alloc.client != "unknown"


def running_group(job: Job | None, name: str) -> Group | None:
    """None if the job is gone or stopped, or has no such group."""
    return job.group(name) if job and not job.stopped else None


def count_of(job: Job | None, name: str) -> int:
    group = running_group(job, name)
    return group.count if group else 0
