"""Preemption: making room for a job by evicting work of lower priority."""

from collections.abc import Sequence

from allocheck.spec.allocation.resources import fits
from allocheck.spec.model import Alloc, Group, JobSpec, Node
from allocheck.spec.model.choices import Choose, canonical
from allocheck.spec.preemption.priorities import may_evict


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
