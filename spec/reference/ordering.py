"""The order in which a job's slots are tried, and what follows when one finds no node.

Placement is greedy: one slot at a time, with no going back. So a job can be left short although
some other arrangement would have held all of it. The order of the groups is a free choice. Here `a`
goes first and takes the only node that is large enough for `b`:

>>> from allocheck.spec.reference.examples import job, listing, node, play
>>> from allocheck.spec.model import Group, Task
>>> a, b = Group("a"), Group("b", tasks=(Task(memory_mb=1000),))
>>> nodes = node("n1", memory_mb=1000, cores=(0,), core_mhz=200), node("n2", memory_mb=500)
>>> cluster = play(*nodes, job("web", groups=(a, b)))
>>> print(listing(cluster), set(cluster.blocked))
web.a[0]@n1 run pending {'web'}
"""

from collections.abc import Iterator

from allocheck.spec.allocation.reconciler import free_index
from allocheck.spec.allocation.slots import Slot, fills_slot
from allocheck.spec.model import Cluster, Job, replace
from allocheck.spec.model.choices import Choose
from allocheck.spec.reference.placement import allows, place, refused
from allocheck.spec.reference.plan import Plan


def place_count(
    snapshot: Cluster, job: Job, replacing: list[Slot], new: list[Slot], plan: Plan, choose: Choose
) -> Plan:
    """For service and batch jobs. Destructive updates go first. Once a slot finds no node, the
    group's other slots are not tried, unless that slot was for an older version. An outdated or
    failed allocation is stopped only if its replacement is placed, and an unknown one not even
    then.
    """
    over = set[str]()
    for slots in (replacing, new):
        for slot in _group_by_group(slots, choose):
            if slot.group.name in over:
                continue
            trial = plan
            previous = slot.previous and plan.allocs.get(slot.previous.id, slot.previous)
            if previous and previous.desired == "run" and previous.client == "unknown":
                trial = plan.having(replace(previous, superseded=True))
            elif previous and previous.desired == "run":
                trial = plan.stopping(previous)
            used = [
                alloc.index
                for alloc in trial.allocs_of_job(snapshot)
                if (alloc.group, alloc.canary) == (slot.group.name, slot.canary)
                and fills_slot(alloc, job)
            ]
            named = replace(slot, index=free_index(slot.index, used))
            placed = place(snapshot, job, named, trial, choose)
            plan = placed or plan.lacking(slot.group.name, refused(snapshot, job, named, trial))
            if not (placed or slot.older):
                over.add(slot.group.name)
    return plan


def place_on_every_node(
    snapshot: Cluster, job: Job, replacing: list[Slot], new: list[Slot], plan: Plan, choose: Choose
) -> Plan:
    """For system and sysbatch jobs. An outdated allocation is stopped whether or not its
    replacement fits. A node that the constraints rule out is skipped in silence; one that lacks
    room blocks the job.
    """
    plan = plan.stopping(*(slot.previous for slot in replacing if slot.previous))
    slots = sorted(replacing + new, key=lambda slot: (slot.node, slot.index))
    for slot in _group_by_group(slots, choose):
        node = snapshot.nodes[slot.node or ""]
        if allows(snapshot, job, slot, node, plan.holders(snapshot)):
            plan = place(snapshot, job, slot, plan, choose) or plan.lacking(
                slot.group.name, refused(snapshot, job, slot, plan)
            )
    return plan


def _group_by_group(slots: list[Slot], choose: Choose) -> Iterator[Slot]:
    names = sorted({slot.group.name for slot in slots})
    while names:
        name = choose("group", names)
        names = [other for other in names if other != name]
        yield from (slot for slot in slots if slot.group.name == name)
