"""What a job is missing, counted from the cluster alone.

The reference's reconciler is never asked, so that a mistake in it cannot be made by the judge too.
A service or batch group is missing:

- as many allocations as its `count` exceeds those that are there;
- a replacement for each allocation that must move, or whose reschedule is due;
- an update for each outdated allocation, as far as its deployment allows;
- as many canaries as its deployment awaits, less those that are there.

A system or sysbatch job is missing each of its names on each node where that name is not running.
"""

from collections.abc import Iterator, Sequence
from itertools import product

from allocheck.checks.rules.allocs import grouped, is_known_live
from allocheck.spec.allocation.feasibility import covers
from allocheck.spec.allocation.slots import Slot, fills_slot, is_held, is_stale_canary
from allocheck.spec.model import Alloc, Cluster, Group, Job, replace
from allocheck.spec.model.constants import TIMER_LATE_S
from allocheck.spec.rescheduling.backoff import is_due
from allocheck.spec.rescheduling.disconnects import is_lost
from allocheck.spec.rollouts.limits import budget, canaries_wanted, deploys
from allocheck.spec.rollouts.updates import is_destructive


def missing(cluster: Cluster, job_id: str, departed: Sequence[Alloc] = ()) -> list[Slot]:
    """All that the job's next evaluation must try to place, each group's in the order of trying.
    `departed` have just been lost or moved: they are replaced even if a deployment adds nothing."""
    job = cluster.jobs.get(job_id)
    if job is None or job.stopped or job.is_parent:
        return []
    allocs, slots = cluster.allocs_of(job_id), []
    if job.per_node:
        return list(_missing_from_nodes(cluster, job, allocs))
    for group in (it for it in job.groups if it.count):
        own, gone = ([it for it in each if it.group == group.name] for each in (allocs, departed))
        slots += _missing_from_group(cluster, job, group, own, gone)
    return slots


def is_update(slot: Slot) -> bool:
    previous = slot.previous
    return previous is not None and previous.desired == "run" and not slot.rescheduled


def _missing_from_nodes(cluster: Cluster, job: Job, allocs: list[Alloc]) -> Iterator[Slot]:
    history = grouped(allocs, lambda it: (it.node, it.group, it.index))
    nodes = [name for name, it in cluster.nodes.items() if it.takes_work and covers(job, it)]
    for node, group in product(sorted(nodes), job.groups):
        for index in range(group.count):
            earlier = history.get((node, group.name, index), [])
            last = earlier[-1] if earlier else None
            has_run = job.type == "sysbatch" and last and not is_destructive(last, group)
            if not (has_run or any(it.live for it in earlier)):
                yield Slot(group, index, last, node=node)


def _missing_from_group(
    cluster: Cluster, job: Job, group: Group, allocs: list[Alloc], departed: list[Alloc]
) -> list[Slot]:
    counted = sorted((it for it in allocs if fills_slot(it, job)), key=lambda it: it.index)
    lost = [it for it in counted if is_lost(it, cluster.nodes[it.node], _due_by_s(cluster))]
    there = _entitled(cluster, group, [it for it in counted if it not in lost])
    outdated = [it for it in there if _is_outdated(cluster, job, group, it)]
    new = [slot for it in there if (slot := _replacement(cluster, group, it))]
    new += _vacancies(group, counted, lost, departed)

    awaited = awaited_canaries(cluster, job, group, len(outdated))
    if not awaited and not is_halted(cluster, job):
        room = len(outdated)
        if deploys(cluster, job, group):  # whatever else is placed takes its share first
            room = max(0, budget(group, cluster.deployment_of(job.id), allocs) - len(new))
        return [Slot(group, it.index, it) for it in outdated[:room]] + new
    # The group may neither grow nor be updated. What fails or leaves is still replaced.
    new = [_at_older_version(job, it) if awaited else it for it in new if it.previous]
    if is_halted(cluster, job):
        return new
    canaries = [it for it in counted if it.canary and it.job.version == job.version]
    return new + _missing_canaries(group, awaited, canaries, outdated)


def _vacancies(
    group: Group, counted: list[Alloc], lost: list[Alloc], departed: list[Alloc]
) -> list[Slot]:
    """One for each allocation that the group is short of. It bears the name of one that was lost
    or has departed, or else a name that is free. Retired batch work stays counted, even if lost."""
    regular = [it for it in counted if not it.canary]
    lost = [it for it in lost if not it.canary and it.migration != "retire"]
    short = group.count - (len(regular) - len(lost))
    if short <= 0:
        return []
    free = sorted(set(range(group.count)).difference(it.index for it in regular))
    inherited = [Slot(group, it.index, it) for it in (*lost, *reversed(departed))]
    return (inherited + [Slot(group, index) for index in free[len(departed) :]])[:short]


def _entitled(cluster: Cluster, group: Group, there: list[Alloc]) -> list[Alloc]:
    """Those that the group has to keep going: the canaries of its active deployment, and `count`
    of the others. An unknown allocation competes for a place only once its replacement is due."""
    there = [
        it
        for it in there
        if (it.client != "unknown" or _is_due(cluster, it))
        and not (it.canary and is_stale_canary(it, cluster.deployment_of(it.job.id)))
    ]
    regular = [it for it in there if not it.canary]
    if len(regular) <= group.count:
        return there
    known = sorted((it for it in regular if it.client != "unknown"), key=lambda it: it.job.version)
    namesakes = grouped(known, lambda it: it.index)

    def weakness(alloc: Alloc) -> tuple[bool, ...]:
        if alloc.client == "unknown":
            return (True,)
        has_newer_namesake = namesakes[alloc.index][-1] is not alloc
        return (
            False,
            alloc.client in ("failed", "lost"),
            has_newer_namesake,
            alloc.migration != "none",
        )

    surplus = {it.id for it in sorted(regular, key=weakness)[group.count :]}
    return [it for it in there if it.id not in surplus]


def _replacement(cluster: Cluster, group: Group, alloc: Alloc) -> Slot | None:
    """What is owed for an allocation that must move, or whose reschedule is due."""
    if _is_moving(alloc):
        is_replaced = alloc.migration == "replace" and not alloc.canary
        return Slot(group, alloc.index, alloc) if is_replaced else None
    if _is_due(cluster, alloc):
        return Slot(group, alloc.index, alloc, rescheduled=True, canary=alloc.canary)
    return None


def _is_outdated(cluster: Cluster, job: Job, group: Group, alloc: Alloc) -> bool:
    """One that has ended is brought up to date only by a change that needs a restart."""
    if alloc.job.version == job.version or _is_moving(alloc) or _is_due(cluster, alloc):
        return False
    return alloc.live or (alloc.client != "lost" and is_destructive(alloc, group))


def _is_moving(alloc: Alloc) -> bool:
    return alloc.migration != "none" and is_known_live(alloc)


def _is_due(cluster: Cluster, alloc: Alloc) -> bool:
    if alloc.client == "unknown" and not cluster.release.disconnect_awaits_delay:
        has_come_due = alloc.ask.disconnect.replace
    else:
        has_come_due = is_due(alloc, _due_by_s(cluster))
    return (
        has_come_due
        and alloc.desired == "run"
        and not is_held(alloc, cluster.deployment_of(alloc.job.id))
    )


def _due_by_s(cluster: Cluster) -> int:
    """A timer may ring late, so only what came due by this time can be demanded."""
    return cluster.now_s - TIMER_LATE_S


def _at_older_version(job: Job, slot: Slot) -> Slot:
    """Until the canaries are promoted, a replacement runs the version of its predecessor."""
    if slot.previous and slot.previous.job.version != job.version:
        return replace(slot, group=slot.previous.ask, older=slot.previous.job)
    return slot


def _missing_canaries(
    group: Group, awaited: int, canaries: list[Alloc], outdated: list[Alloc]
) -> list[Slot]:
    """Each is named after an allocation that it will replace, while there are such."""
    indexes = dict.fromkeys([*(it.index for it in outdated), *range(awaited + len(canaries))])
    taken = {it.index for it in canaries}
    slots = [Slot(group, index, canary=True) for index in indexes if index not in taken]
    return slots[: max(0, awaited - len(canaries))]


def awaited_canaries(cluster: Cluster, job: Job, group: Group, outdated: int) -> int:
    """How many canaries must be promoted before so many outdated allocations may be updated."""
    deployment = cluster.deployment_of(job.id)
    rollout = deployment.groups.get(group.name) if deployment else None
    if not deploys(cluster, job, group) or (rollout and rollout.promoted):
        return 0
    return canaries_wanted(job, group, outdated, rollout)


def is_halted(cluster: Cluster, job: Job) -> bool:
    """Whether the job's deployment is paused or has failed."""
    deployment = cluster.deployment_of(job.id)
    return deployment is not None and deployment.status != "running"
