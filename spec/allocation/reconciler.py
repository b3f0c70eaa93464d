"""The service and batch reconciler: from a job and its allocations to what should change."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from allocheck.spec.allocation.slots import Slot, fills_slot, is_held, is_stale_canary
from allocheck.spec.model import Alloc, Cluster, Group, Job
from allocheck.spec.rescheduling.backoff import is_due
from allocheck.spec.rescheduling.disconnects import is_lost
from allocheck.spec.rollouts.updates import is_destructive


@dataclass(frozen=True)
class Outcome:
    """Each allocation is in exactly one of the last four."""

    place: list[Slot] = field(default_factory=list)
    update: list[Alloc] = field(default_factory=list)
    stop: list[Alloc] = field(default_factory=list)
    lost: list[Alloc] = field(default_factory=list)
    ignore: list[Alloc] = field(default_factory=list)


def reconcile(cluster: Cluster, job_id: str, allocs: Sequence[Alloc], now_s: int) -> Outcome:
    """A deployment may then hold some of it back: see rollouts.py."""
    job, deployment, outcome = cluster.jobs.get(job_id), cluster.deployment_of(job_id), Outcome()
    filling: dict[str, list[Alloc]] = {}
    for alloc in allocs:
        group = job.group(alloc.group) if job and not job.stopped else None
        if is_lost(alloc, cluster.nodes[alloc.node], now_s):
            outcome.lost.append(alloc)
        elif job is None or job.stopped:
            (outcome.stop if alloc.live else outcome.ignore).append(alloc)
        elif (
            alloc.desired == "run"
            and (
                ((group is None or not group.count) and (alloc.live or fills_slot(alloc, job)))
                or is_stale_canary(alloc, deployment)
            )
        ) or (alloc.migration == "retire" and alloc.live and not fills_slot(alloc, job)):
            outcome.stop.append(alloc)
        elif group and fills_slot(alloc, job):
            filling.setdefault(alloc.group, []).append(alloc)
        else:
            outcome.ignore.append(alloc)
    for group in job.groups if job and not job.stopped else ():
        if job:
            _reconcile_group(cluster, job, group, filling.get(group.name, []), now_s, outcome)
    return outcome


def _reconcile_group(
    cluster: Cluster, job: Job, group: Group, filling: list[Alloc], now_s: int, outcome: Outcome
) -> None:
    # Canaries come on top of the count, and what is unknown cannot be told to stop.
    known = [alloc for alloc in filling if not alloc.canary and alloc.client != "unknown"]
    surplus = _by_worth(known)[group.count :]
    for alloc in surplus:
        (outcome.stop if alloc.desired == "run" else outcome.ignore).append(alloc)
    kept = sorted((alloc for alloc in filling if alloc not in surplus), key=lambda it: it.index)
    due = [alloc for alloc in kept if _is_replaced_now(cluster, alloc, now_s)]
    silent = [alloc for alloc in due if alloc.client == "unknown" and not alloc.canary]
    needless = silent[max(0, group.count - len(known)) :]  # the count was lowered meanwhile
    for alloc in kept:
        if alloc.live and alloc.migration != "none" and alloc.client != "unknown":
            outcome.stop.append(alloc)  # whether or not its replacement fits
            if alloc.migration == "replace" and not alloc.canary:
                outcome.place.append(Slot(group, alloc.index, alloc))
        elif alloc in due and alloc not in needless:
            slot = Slot(group, alloc.index, alloc, rescheduled=True, canary=alloc.canary)
            outcome.place.append(slot)
            outcome.ignore.append(alloc)  # it is stopped only if its replacement is placed
        elif alloc.job.version == job.version or alloc.client == "unknown":
            outcome.ignore.append(alloc)
        else:
            (
                outcome.update if alloc.live or is_destructive(alloc, group) else outcome.ignore
            ).append(alloc)

    # A lost allocation passes its name on at once, outside the reschedule policy.
    regular = [alloc for alloc in kept if not alloc.canary]
    lost = [it for it in outcome.lost if it.group == group.name and not it.canary]
    lost = [it for it in lost if fills_slot(it, job)]
    regular += [it for it in lost if it.migration == "retire"]
    lost = sorted((it for it in lost if it.migration != "retire"), key=lambda it: it.index)
    room = max(0, group.count - len(regular))
    outcome.place.extend(Slot(group, alloc.index, alloc) for alloc in lost[:room])
    used = {alloc.index for alloc in (*regular, *lost[:room])}
    free = [index for index in range(group.count) if index not in used]
    outcome.place.extend(Slot(group, index) for index in free[: max(0, room - len(lost))])


def _by_worth(allocs: list[Alloc]) -> list[Alloc]:
    """A surplus costs the failed ones first, then those with a newer namesake, then those that
    are leaving anyway, then the highest indexes. `allocs` come oldest first."""
    newest = {alloc.index: alloc for alloc in sorted(allocs, key=lambda it: it.job.version)}
    return sorted(
        allocs,
        key=lambda it: (
            it.client == "failed", newest[it.index] is not it, it.migration != "none", it.index
        ),
    )  # fmt: skip


def _is_replaced_now(cluster: Cluster, alloc: Alloc, now_s: int) -> bool:
    if alloc.desired != "run" or is_held(alloc, cluster.deployment_of(alloc.job.id)):
        return False
    if alloc.client == "unknown" and not cluster.release.disconnect_awaits_delay:
        return alloc.ask.disconnect.replace
    return is_due(alloc, now_s)


def free_index(wanted: int, used: Collection[int]) -> int:
    """A name is kept unless another allocation has it."""
    return wanted if wanted not in used else min(set(range(len(used) + 1)).difference(used))
