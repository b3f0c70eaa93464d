"""Which of a job's missing allocations the scheduler had to try to place in a step.

`missing.py` counts from the cluster alone. Here the step's history excuses some: an allocation
that ends without causing an evaluation leaves a gap that need not be filled yet.
"""

from collections.abc import Iterable, Iterator

from allocheck.checks.rules.base import Exemption
from allocheck.checks.rules.exemptions import TIMER_LATE
from allocheck.checks.rules.missing import is_update, missing
from allocheck.checks.rules.seen import has_changed_since, last_seen
from allocheck.checks.rules.step import Step, once_a_step
from allocheck.spec.allocation.distinct import limits
from allocheck.spec.allocation.slots import Slot, fills_slot
from allocheck.spec.model import Alloc, Cluster, Job, replace, with_allocs
from allocheck.spec.model.constants import TIMER_LATE_S
from allocheck.spec.rescheduling.backoff import is_due
from allocheck.spec.rollouts.limits import deploys
from allocheck.spec.rollouts.updates import is_destructive

COMPLETED = Exemption(
    "service-completed",
    "The place is that of a service allocation that completed, or failed for good and was "
    "collected, and nothing has evaluated the job since.",
    "Source: `UpdateAlloc` makes an evaluation for a failure, and none for a completion; nor does "
    "`evalGC`.",
)
SYSTEM_ENDED = Exemption(
    "system-allocation-ended",
    "The place is that of a system allocation that ended or was stopped alone, or such an "
    "allocation held its distinct property, and nothing has evaluated the job since.",
    "Docs, reschedule block and `alloc stop`: system jobs are not rescheduled, and a stopped "
    "allocation of one is not placed again.",
)
NODE_CHANGED_LAST = Exemption(
    "node-changed-last",
    "A burst changed the node after the last event that evaluates this system or sysbatch job.",
    "Source: `createNodeEvals` leaves sysbatch jobs out, and `UpdateEligibility` evaluates nothing "
    "for a node that turns ineligible.",
)
UNHEALTHY_MEMBER = Exemption(
    "unhealthy-member",
    "The place is an update's, in the step that replaced an unhealthy member of the group.",
    "Source: `computeUnderProvisionedBy` allows no update beside an unhealthy member.",
)
GROUP_WAITS = Exemption(
    "group-waits-for-client",
    "This step lost another allocation of the group, whose client has yet to stop it.",
    "Source: `computeGroup` says that `stop_on_client_after` delays the whole group.",
)
COLLECTED_FIRST = Exemption(
    "collected-before-its-update",
    "The job's last evaluation tried first to update an ended allocation of the group, which has "
    "been collected since.",
    "Source: `computePlacements` gives up on a group at its first failure, and `evalGC` makes no "
    "evaluation.",
)
DRAINED_OUTDATED = Exemption(
    "drained-before-its-update",
    "The place is that of an older version's batch allocation, which a drain stopped in this step.",
    "Docs, `node drain`: batch allocations that a drain stops are not replaced. Source: "
    "`computeMigrations` places none, whatever its version; only a later evaluation sees the gap.",
)
OF_OWED = (
    GROUP_WAITS,
    COMPLETED,
    COLLECTED_FIRST,
    DRAINED_OUTDATED,
    SYSTEM_ENDED,
    NODE_CHANGED_LAST,
    UNHEALTHY_MEMBER,
    TIMER_LATE,
)


@once_a_step
def owed(step: Step, job_id: str) -> Iterable[Slot | Exemption]:
    """Each allocation that is missing after the step, or the reason why it need not be tried."""
    if (job := step.after.jobs.get(job_id)) is None:
        return []
    # In the order of trying, since a group's first failure ends its turn.
    first = _updates_left_out(step, job)
    rest = [it for it in missing(step.after, job_id, _departed(step, job)) if it not in first]
    late = [TIMER_LATE for it in step.after.allocs_of(job_id) if _is_just_due(it, step.after.now_s)]
    return [*_excused(step, job, first + rest), *late]


def _departed(step: Step, job: Job) -> list[Alloc]:
    """The allocations that the step lost or moved, and did not replace."""
    return [
        new
        for old, new in step.changed
        if (new.job.id, new.desired, new.canary) == (job.id, "stop", False)
        and (new.client == "lost" or new.migration == "replace")
        and new.migration != "retire"
        and new.id not in step.replacements
        and old.holds
        and fills_slot(old, job)
    ]


def _updates_left_out(step: Step, job: Job) -> list[Slot]:
    """The plan that begins a deployment spends its budget before its updates in place join."""
    deployment = step.after.deployment_of(job.id)
    if step.is_burst or job.per_node or not deployment or deployment.id in step.before.deployments:
        return []
    joined = [replace(new, deployment=None) for _, new in step.updated if new.job == job]
    slots = missing(with_allocs(step.after, joined), job.id) if joined else []
    return [
        it
        for it in slots
        if is_update(it) and it.previous and is_destructive(it.previous, it.group)
    ]


def _excused(step: Step, job: Job, slots: list[Slot]) -> Iterator[Slot | Exemption]:
    if not slots:
        return
    allocs, seen = step.after.allocs_of(job.id), last_seen(step, job)
    unseen = [it for it in allocs if _ended_unseen(it, seen)]
    if job.per_node:
        yield from (_why_not_on_node(step, job, slot, seen, unseen) or slot for slot in slots)
        return
    latest = {(it.name, it.canary): it for it in allocs}
    completed = [
        it for it in unseen if job.type == "service" and (it.client == "complete" or it.collected)
    ]
    # One that was stopping already is waited for too, though this step did not stop it.
    lost = [new for old, new in step.changed if old.holds and new.client == "lost"]
    lost = [it for it in lost if it.ask.disconnect.stop_on_client_after_s]
    waiting = {
        it.group
        for it in step.stopped + lost
        if it.job.id == job.id and it.follow_up_at_s is not None
    }
    vacancies = [(it.group, it.canary) for it in completed if latest[it.name, it.canary] is it]
    drained = [
        it.group
        for it in step.stopped
        if (it.job.id, it.migration) == (job.id, "retire") and not fills_slot(it, job)
    ]
    for slot in slots:
        name = slot.group.name
        if slot.previous is None and (name, slot.canary) in vacancies:
            vacancies.remove((name, slot.canary))
            yield COMPLETED
        elif slot.previous is None and name in drained:
            drained.remove(name)
            yield DRAINED_OUTDATED
        elif not is_update(slot):
            yield GROUP_WAITS if name in waiting else slot
        elif any(it.group == name and it.deployment and not it.healthy for it in completed):
            yield COMPLETED  # whose share of the budget this update would take
        elif any(it.collected and _had_its_turn_first(it, job, slot) for it in completed):
            yield COLLECTED_FIRST
        elif any(
            (it.job, it.group, it.healthy) == (job, name, False) and it.deployment
            for it in step.stopped
        ):
            yield UNHEALTHY_MEMBER
        else:
            # A reschedule that has only just come due may have taken the update's turn.
            is_late = any(it.group == name and _is_just_due(it, step.after.now_s) for it in allocs)
            yield TIMER_LATE if is_late else slot


def _had_its_turn_first(alloc: Alloc, job: Job, slot: Slot) -> bool:
    is_outdated = alloc.job.version != job.version and is_destructive(alloc, slot.group)
    return is_outdated and alloc.group == slot.group.name and alloc.index < slot.index


def _why_not_on_node(
    step: Step, job: Job, slot: Slot, seen: Cluster | None, unseen: list[Alloc]
) -> Exemption | None:
    """Why a system or sysbatch job need not have tried this node."""
    last = slot.previous
    # Had the evaluation of a new version found it running, it would have updated or stopped it.
    is_seen = bool(
        last
        and seen
        and job.id in step.triggered
        and last.job != job
        and not deploys(step.after, job, slot.group)
        and not step.has_come_back(last.node)
    )
    if (last in unseen and not is_seen) or (
        last and last.migration != "none" and (not seen or last in step.stopped)
    ):
        return SYSTEM_ENDED
    if seen and slot.node and has_changed_since(step, slot.node, seen):
        return NODE_CHANGED_LAST
    is_recent = any(it.holds for it in filter(None, map(step.earlier, unseen)))
    return SYSTEM_ENDED if seen and is_recent and any(limits(job, slot.group)) else None


def _ended_unseen(alloc: Alloc, seen: Cluster | None) -> bool:
    has_ended = alloc.desired == "run" and not alloc.holds
    then = seen.allocs.get(alloc.id, alloc) if seen else None
    return has_ended and (then is None or then.holds or then.collected != alloc.collected)


def _is_just_due(alloc: Alloc, now_s: int) -> bool:
    is_waiting = alloc.desired == "run" and not (alloc.superseded or alloc.job.per_node)
    return is_waiting and is_due(alloc, now_s) and not is_due(alloc, now_s - TIMER_LATE_S)
