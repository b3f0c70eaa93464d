"""Priorities."""

from collections.abc import Sequence

from allocheck.spec.allocation.resources import fits
from allocheck.spec.model import Alloc, Group, JobSpec, Node
from allocheck.spec.model.constants import PRIORITY_GAP


def outranks(priority: int, victim_priority: int) -> bool:
    return priority - victim_priority >= PRIORITY_GAP


def may_evict(job: JobSpec, alloc: Alloc) -> bool:
    """An allocation has the priority of the version that it runs."""
    return alloc.job.id != job.id and outranks(job.priority, alloc.job.priority)


def could_make_room(job: JobSpec, group: Group, node: Node, holders: Sequence[Alloc]) -> bool:
    return fits(node, group, [alloc for alloc in holders if not may_evict(job, alloc)])
