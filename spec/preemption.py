"""Preemption: making room for a job by evicting work of lower priority."""

from collections.abc import Sequence

from allocheck.spec.choices import Choose, canonical
from allocheck.spec.cluster import Alloc
from allocheck.spec.constants import PRIORITY_GAP
from allocheck.spec.jobs import Group, JobSpec
from allocheck.spec.nodes import Node
from allocheck.spec.resources import fits


def outranks(priority: int, victim_priority: int) -> bool:
    return priority - victim_priority >= PRIORITY_GAP


def may_evict(job: JobSpec, alloc: Alloc) -> bool:
    """An allocation has the priority of the version that it runs."""
    return alloc.job.id != job.id and outranks(job.priority, alloc.job.priority)


def could_make_room(job: JobSpec, group: Group, node: Node, holders: Sequence[Alloc]) -> bool:
    return fits(node, group, [alloc for alloc in holders if not may_evict(job, alloc)])


def pick_victims(
    job: JobSpec, group: Group, node: Node, holders: Sequence[Alloc], choose: Choose = canonical
) -> list[Alloc]:
    """Given that room could be made: take the lowest priorities until the group fits, then
    spare, last taken first, each one that it fits without."""
    staying, taken = list(holders), []
    while not fits(node, group, staying):
        candidates = [alloc for alloc in staying if may_evict(job, alloc)]
        lowest = min(alloc.job.priority for alloc in candidates)
        tier = {alloc.id: alloc for alloc in candidates if alloc.job.priority == lowest}
        taken.append(tier[choose("victim", sorted(tier))])
        staying = [alloc for alloc in staying if alloc is not taken[-1]]
    victims = []
    for alloc in reversed(taken):
        if fits(node, group, [*staying, alloc]):
            staying.append(alloc)
        else:
            victims.append(alloc)
    return victims
