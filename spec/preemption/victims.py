"""Victims: which allocations are evicted, of those that may be.

Eviction stops healthy work, so it takes the lowest priorities first, and none that it does not
need. Here `small` has the lowest priority and is taken first, but `big` must go as well, and that
alone makes enough room. So `small` is spared:

>>> from allocheck.spec.reference.examples import ev, job, listing, node, play
>>> small, big = job("small", priority=10, memory_mb=200), job("big", priority=20, memory_mb=800)
>>> urgent = job("urgent", priority=90, memory_mb=500)
>>> print(listing(play(node("n1"), ev.SetPreemption(("service",)), small, big, urgent)))
small.app[0]@n1 run pending
big.app[0]@n1 evict pending
urgent.app[0]@n1 run pending

Among allocations of one priority the choice is free. Nomad prefers those whose size is nearest to
what it needs.
"""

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
