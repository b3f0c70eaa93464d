"""Priorities: who may evict whom.

On a full cluster, an urgent job should not wait for one that matters less. It may evict the
allocations of other jobs whose priority is lower by 10 or more. Preemption is a last resort, tried
only when no node has room; for a system job, which wants every node, on each one that has none. It
is switched on by the type of the job that is being placed, and by default only for system jobs. It
makes room, but never helps with a constraint.

>>> from allocheck.spec.reference.examples import ev, job, listing, node, play
>>> full = play(node("n1"), ev.SetPreemption(("service",)), job("low", memory_mb=1000))
>>> print(listing(play(job("high", priority=59), start=full)))  # against 50
low.app[0]@n1 run pending
>>> print(listing(play(job("high", priority=60), start=full)))
low.app[0]@n1 evict pending
high.app[0]@n1 run pending

The newcomer is placed at once, in the plan that evicts. The victim's job is then evaluated, and
gets a replacement wherever there is room, with no delay and no reschedule attempt spent.
"""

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
