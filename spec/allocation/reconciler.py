"""The reconciler of service and batch jobs: from a job and its allocations to what should change.

The scheduler does not act on events. Whatever happened, it compares the job as it is now with the
allocations as they are now, so one evaluation can serve for many events. Each allocation is:

    lost       if its node is down, or disconnected and not waited for. It is replaced at once.
    stopped    if its job or group is gone, the group has too many, or it is marked to migrate.
    updated    if it runs an older version: in place or by a replacement, see rollouts/updates.py.
    ignored    otherwise. A failed one gets a replacement when that is due: see rescheduling/.

Then a placement is asked for each slot that is empty.

A group that has too many stops first its failed allocations, then those that have a newer namesake
(as after a canary's promotion), then those marked to migrate, and only then the highest indexes:

>>> from allocheck.spec.reference.examples import ev, job, listing, node, play
>>> fail = ev.Report(("web.app[0]",), "failed")
>>> print(listing(play(node("n1"), job("web", count=4), fail, ev.Scale("web", "app", 2))))
web.app[0]@n1 stop failed
web.app[1]@n1 run pending
web.app[2]@n1 run pending
web.app[3]@n1 stop pending
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from allocheck.spec.allocation.slots import Slot, fills_slot, is_held, is_stale_canary
from allocheck.spec.model import Alloc, Cluster, Deployment, Group, Job
from allocheck.spec.rescheduling.backoff import is_due
from allocheck.spec.rescheduling.disconnects import is_lost, stops_within_s
from allocheck.spec.rollouts.updates import is_destructive


@dataclass(frozen=True)
class Outcome:
    """The slots to place, and each allocation in exactly one of the other four lists."""

    place: list[Slot] = field(default_factory=list)
    update: list[Alloc] = field(default_factory=list)
    stop: list[Alloc] = field(default_factory=list)
    lost: list[Alloc] = field(default_factory=list)
    ignore: list[Alloc] = field(default_factory=list)


def reconcile(cluster: Cluster, job_id: str, allocs: Sequence[Alloc], now_s: int) -> Outcome:
    """Set aside what no longer counts, then bring each group to its count. A deployment may hold
    some of the outcome back: see rollouts/pacing.py."""
    job, deployment, outcome = cluster.jobs.get(job_id), cluster.deployment_of(job_id), Outcome()
    filling: dict[str, list[Alloc]] = {}
    for alloc in allocs:
        if is_lost(alloc, cluster.nodes[alloc.node], now_s):
            outcome.lost.append(alloc)
        elif _is_unwanted(alloc, job, deployment):
            outcome.stop.append(alloc)
        elif job and not job.stopped and job.group(alloc.group) and fills_slot(alloc, job):
            filling.setdefault(alloc.group, []).append(alloc)
        else:
            outcome.ignore.append(alloc)
    if job and not job.stopped:
        for group in job.groups:
            _reconcile_group(cluster, job, group, filling.get(group.name, []), now_s, outcome)
    return outcome


def _is_unwanted(alloc: Alloc, job: Job | None, deployment: Deployment | None) -> bool:
    """Whether it is to be stopped, however many others there are."""
    if job is None or job.stopped:
        return alloc.live
    if alloc.desired != "run":
        return False
    if is_stale_canary(alloc, deployment):
        return True
    group = job.group(alloc.group)
    if group is None or not group.count:
        return alloc.live or fills_slot(alloc, job)
    # Batch work that a drain retired, of a version that has since been replaced.
    return alloc.live and alloc.migration == "retire" and not fills_slot(alloc, job)


def _reconcile_group(
    cluster: Cluster, job: Job, group: Group, filling: list[Alloc], now_s: int, outcome: Outcome
) -> None:
    """Stop the surplus, decide on each allocation that is kept, and fill the empty slots."""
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
        is_outdated = alloc.job.version != job.version and alloc.client not in ("unknown", "lost")
        if alloc.live and alloc.migration != "none" and alloc.client != "unknown":
            outcome.stop.append(alloc)  # whether or not its replacement fits
            if alloc.migration == "replace" and not alloc.canary:
                outcome.place.append(Slot(group, alloc.index, alloc))
        elif alloc in due and alloc not in needless:
            slot = Slot(group, alloc.index, alloc, rescheduled=True, canary=alloc.canary)
            outcome.place.append(slot)
            outcome.ignore.append(alloc)  # it is stopped only if its replacement is placed
        elif is_outdated and (alloc.live or is_destructive(alloc, group)):
            outcome.update.append(alloc)
        else:
            outcome.ignore.append(alloc)

    lost = [it for it in outcome.lost if it.group == group.name and fills_slot(it, job)]
    outcome.place.extend(_empty_slots(group, kept, lost))


def _empty_slots(group: Group, kept: list[Alloc], lost: list[Alloc]) -> list[Slot]:
    """A lost allocation passes its name on at once, outside the reschedule policy, unless it is
    retired or its client has yet to stop it. If the group is still short, it gets the lowest
    indexes that are free."""
    retired = [alloc for alloc in lost if alloc.migration == "retire" or stops_within_s(alloc)]
    taken = [alloc.index for alloc in kept + retired if not alloc.canary]
    short = max(0, group.count - len(taken))
    to_replace = [alloc for alloc in lost if alloc not in retired and not alloc.canary]
    slots = [Slot(group, it.index, it) for it in sorted(to_replace, key=lambda it: it.index)]
    used = {*taken, *(slot.index for slot in slots)}
    slots += [Slot(group, index) for index in range(group.count) if index not in used]
    return slots[:short]


def _by_worth(allocs: list[Alloc]) -> list[Alloc]:
    """The most worth keeping first. So a surplus costs the failed ones first, then those with a
    newer namesake, then those that are leaving anyway, then the highest indexes. `allocs` come
    oldest first.
    """
    newest = {alloc.index: alloc for alloc in sorted(allocs, key=lambda it: it.job.version)}
    return sorted(
        allocs,
        key=lambda it: (
            it.client in ("failed", "lost"), newest[it.index] is not it, it.migration != "none",
            it.index,
        ),
    )  # fmt: skip


def _is_replaced_now(cluster: Cluster, alloc: Alloc, now_s: int) -> bool:
    """Whether a failed or unknown allocation is to be rescheduled by this evaluation."""
    if alloc.desired != "run" or is_held(alloc, cluster.deployment_of(alloc.job.id)):
        return False
    if alloc.client == "unknown" and not cluster.release.disconnect_awaits_delay:
        return alloc.ask.disconnect.replace
    return is_due(alloc, now_s)


def free_index(wanted: int, used: Collection[int]) -> int:
    """A name is kept unless another allocation has it."""
    return wanted if wanted not in used else min(set(range(len(used) + 1)).difference(used))
