"""What a job is missing at rest, and where that could go. The liveness rules share this.

A refusal is judged on the cluster at rest, counting everything that still holds its grant. That
is at least what the scheduler had to count when it refused, so room found here was room then.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from allocheck.checks.rules.base import Exemption
from allocheck.checks.rules.exemptions import DEVICE_ORDER, RANKING_FEATURES, TIMER_LATE
from allocheck.checks.rules.starvation import may_starve
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.distinct import admits, limits
from allocheck.spec.allocation.feasibility import covers, unsuitable
from allocheck.spec.allocation.node_reconciler import reconcile_nodes
from allocheck.spec.allocation.reconciler import reconcile
from allocheck.spec.allocation.resources import exclusive_ports, fits, left_over
from allocheck.spec.allocation.slots import Slot, fills_slot
from allocheck.spec.model import Alloc, Cluster, Group, Job, Node, replace, with_allocs
from allocheck.spec.model.constants import TIMER_LATE_S
from allocheck.spec.model.events import NodeUp, Wait
from allocheck.spec.rescheduling.backoff import is_due
from allocheck.spec.rollouts.limits import deploys
from allocheck.spec.rollouts.pacing import paced
from allocheck.spec.rollouts.updates import is_destructive, still_fits, updated_in_place

COMPLETED = Exemption(
    "service-completed",
    "The place is that of a service allocation that completed, and nothing has evaluated the job "
    "since.",
    "Source: `UpdateAlloc` makes an evaluation for a failure, and none for a completion.",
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
TURN_IS_OVER = Exemption(
    "turn-is-over",
    "Another placement of the same group, which may be tried first, fits nowhere.",
    "Source: `computePlacements` gives up on a group at its first failure.",
)
OLDER_VERSION = Exemption(
    "older-version-unknown",
    "Canaries hold the newest version back, and a version between that and the predecessor's may "
    "stand in.",
    "Source: `downgradedJobForPlacement` takes the last version that was promoted.",
)
PROPERTY_STILL_TAKEN = Exemption(
    "property-still-taken",
    "The node's distinct property was used by an allocation of the job that is still stopping, and "
    "that may have been live when this placement was last tried.",
    "Source: `computePlacements` stops an outdated allocation only when its turn comes, and the "
    "blocked evaluation wakes when its client is done.",
)
SYSBATCH_OVERLOOKED = Exemption(
    "sysbatch-on-silent-node",
    "The allocation is sysbatch work, and this step did not evaluate its job with its node silent.",
    "Source: `createNodeEvals` leaves sysbatch jobs out, and says that it means to.",
)
OF_PLACES = (COMPLETED, SYSTEM_ENDED, NODE_CHANGED_LAST, UNHEALTHY_MEMBER, TIMER_LATE)
OF_OPENINGS = (*OF_PLACES, TURN_IS_OVER, OLDER_VERSION, PROPERTY_STILL_TAKEN, DEVICE_ORDER)


@dataclass(frozen=True)
class Opening:
    """A node that the constraints allow for a missing allocation, and who holds what there."""

    job: Job
    slot: Slot
    node: Node
    holders: list[Alloc]

    @property
    def name(self) -> str:
        return f"{self.job.id}.{self.slot.group.name}[{self.slot.index}]"

    @cached_property
    def has_room(self) -> bool:
        return fits(self.node, self.slot.group, self.holders)

    @property
    def order_matters(self) -> bool:
        return may_starve(self.node, self.slot.group, self.holders)

    @property
    def room(self) -> str:
        left = left_over(self.node, (each.grant for each in self.holders))
        return f"{left.cpu} MHz and {left.memory} MB free"


def missing(cluster: Cluster, job_id: str, leavers: Sequence[Alloc] = ()) -> list[Slot]:
    """All that the job's next evaluation must try to place; within a group, updates come first.
    `leavers` have just been lost or moved, and are replaced even when a deployment adds nothing."""
    job, allocs = cluster.jobs.get(job_id), cluster.allocs_of(job_id)
    if job is None or job.stopped:
        return []
    if job.per_node:
        return reconcile_nodes(job, cluster.nodes, allocs, cluster.release).place
    outcome = reconcile(cluster, job_id, allocs, cluster.now_s - TIMER_LATE_S)
    slots = []
    for group in job.groups:
        own = [alloc for alloc in allocs if alloc.group == group.name]
        outdated = [Slot(group, a.index, a) for a in outcome.update if a.group == group.name]
        left = [Slot(group, it.index, it) for it in leavers if it.group == group.name]
        new = [
            left.pop() if left and slot.previous is None else slot
            for slot in outcome.place
            if slot.group is group
        ]
        replacing, new = paced(cluster, job, group, own, outdated, new)
        slots += replacing + new
    return slots


def places(step: Step, job_id: str) -> list[Slot | Exemption]:
    """What is missing after the step, or why that need not have been tried."""
    if (key := ("places", job_id)) not in step.notes:
        job = step.after.jobs.get(job_id)
        slots = missing(step.after, job_id, _leavers(step, job)) if job else []
        # In the order of trying, since a group's first failure ends its turn.
        first = _updates_left_out(step, job) if job else []
        slots = first + [it for it in slots if it not in first]
        late = [
            TIMER_LATE for it in step.after.allocs_of(job_id) if is_just_due(it, step.after.now_s)
        ]
        step.notes[key] = [*_excused(step, job, slots), *late] if job else []
    found: list[Slot | Exemption] = step.notes[key]
    return found


def _leavers(step: Step, job: Job) -> list[Alloc]:
    return [
        new
        for old, new in step.changed
        if (new.job.id, new.desired, new.canary) == (job.id, "stop", False)
        and (new.client == "lost" or new.migration == "replace")
        and new.migration != "retire"
        and new.id not in step.heirs
        and old.holds
        and fills_slot(old, job)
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
    completed = [it for it in unseen if it.client == "complete" and job.type == "service"]
    vacancies = [(it.group, it.canary) for it in completed if latest[it.name, it.canary] is it]
    for slot in slots:
        name = slot.group.name
        if slot.previous is None and (name, slot.canary) in vacancies:
            vacancies.remove((name, slot.canary))
            yield COMPLETED
        elif not is_update(slot):
            yield slot
        elif any(it.group == name and it.deployment and not it.healthy for it in completed):
            yield COMPLETED  # whose share of the budget this update would take
        elif any(
            (it.job, it.group, it.healthy) == (job, name, False) and it.deployment
            for it in step.stopped
        ):
            yield UNHEALTHY_MEMBER
        else:
            # A reschedule that has only just come due may have taken the update's turn.
            is_late = any(it.group == name and is_just_due(it, step.after.now_s) for it in allocs)
            yield TIMER_LATE if is_late else slot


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


def is_update(slot: Slot) -> bool:
    previous = slot.previous
    return previous is not None and previous.desired == "run" and not slot.rescheduled


def is_just_due(alloc: Alloc, now_s: int) -> bool:
    is_waiting = alloc.desired == "run" and not (alloc.superseded or alloc.job.per_node)
    return is_waiting and is_due(alloc, now_s) and not is_due(alloc, now_s - TIMER_LATE_S)


def last_seen(step: Step, job: Job) -> Cluster | None:
    """How things stood, at least, when the step last evaluated the job. None if it need not."""
    seen = step.before if job.id in step.scheduled else None
    if seen and not step.is_burst:
        return step.sent
    is_blocked = job.id in step.before.blocked
    may_be_released = step.is_burst and any(
        it.job.id == job.id and it.desired == "evict" for it in step.stopped
    )
    for _, _, after, evaluates, frees in step.arrivals:
        freed = [after.nodes[name] for name in frees]
        # One that a burst has released may have been released before this room came.
        may_be_released |= step.is_burst and len(freed) > 1
        waits = is_blocked and (job.id in step.after.blocked or not may_be_released)
        may_be_released |= bool(freed) or job.id in evaluates
        freed = [node for node in freed if node.status == "ready"]
        # A blocked job need wake only for a node that suits whichever group it is blocked for.
        suits = [not any(unsuitable(job, group, node) for group in job.groups) for node in freed]
        # Each node's report may have come last.
        wakes = waits and bool(suits) and (all(suits) if step.is_burst else any(suits))
        if after is step.obliged.get(job.id) or wakes:
            seen = after
    return seen


def _ended_unseen(alloc: Alloc, seen: Cluster | None) -> bool:
    has_ended = alloc.desired == "run" and not alloc.holds
    return has_ended and (seen is None or seen.allocs.get(alloc.id, alloc).holds)


def _why_not_on_node(
    step: Step, job: Job, slot: Slot, seen: Cluster | None, unseen: list[Alloc]
) -> Exemption | None:
    last = slot.previous
    # Had the evaluation of a new version found it running, it would have updated or stopped it.
    is_seen = bool(
        last
        and seen
        and step.obliged.get(job.id)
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


def is_overlooked(step: Step, alloc: Alloc) -> bool:
    if alloc.job.type != "sysbatch":
        return False
    seen = last_seen(step, alloc.job)
    return seen is None or seen.nodes[alloc.node].status != step.after.nodes[alloc.node].status


def has_changed_since(step: Step, node: str, seen: Cluster) -> bool:
    return seen.nodes.get(node) != step.sent.nodes.get(node)


def openings(step: Step, job_id: str) -> list[Opening | Exemption]:
    """Where those could go, or why the scheduler need not have found that."""
    if (key := ("openings", job_id)) not in step.notes:
        step.notes[key] = list(_openings(step, job_id))
    found: list[Opening | Exemption] = step.notes[key]
    return found


def _openings(step: Step, job_id: str) -> Iterator[Opening | Exemption]:
    kinds: dict[object, Slot] = {}  # of placements that are alike, one stands for all
    for slot in places(step, job_id):
        if isinstance(slot, Exemption):
            yield slot
        else:
            leaving = slot.previous.id if slot.previous and _frees_room(slot) else None
            version = slot.older.version if slot.older else None
            kinds.setdefault((slot.group.name, slot.node, leaving, version), slot)
    found = [(slot, list(_openings_for(step, job_id, slot))) for slot in kinds.values()]
    ahead = [(it, list(_openings_for(step, job_id, it))) for it in _unknown_updates(step, job_id)]
    for number, (slot, own) in enumerate(found):
        rivals = [
            its
            for position, (other, its) in enumerate(found + ahead)
            if other.group.name == slot.group.name
            and slot.node is None
            and (position < number or other.older != slot.older or _is_for_unknown(other))
            and other is not slot
        ]
        for opening in own:
            if opening.has_room and opening.order_matters:
                yield DEVICE_ORDER
            elif slot.older and _has_version_between(step.after, slot.older):
                yield from [OLDER_VERSION] * opening.has_room
            elif any(not any(it.has_room for it in its) for its in rivals):
                yield from [TURN_IS_OVER] * opening.has_room
            elif _was_property_taken(step, opening):
                yield from [PROPERTY_STILL_TAKEN] * opening.has_room
            else:
                yield opening


def _was_property_taken(step: Step, opening: Opening) -> bool:
    job, slot = step.after.jobs[opening.job.id], opening.slot
    own = list(limits(opening.job, slot.group))
    if not own:
        return False
    seen = last_seen(step, job)
    gone = _given_up(step, job, slot)
    gone |= {it.id for it in seen.allocs_of(job.id) if not it.live} if seen else set()
    crowd = [it for it in step.after.allocs_of(job.id) if it.holds and it.id not in gone]
    return not all(admits(limit, opening.node, crowd, step.after.nodes) for limit in own)


def _unknown_updates(step: Step, job_id: str) -> Iterator[Slot]:
    """Updates that are not owed while a node is silent, but that Nomad may try all the same."""
    job = step.after.jobs.get(job_id)
    for alloc in step.after.allocs_of(job_id) if job and not job.per_node else ():
        group = job.group(alloc.group) if job and alloc.client == "unknown" else None
        if group and fills_slot(alloc, alloc.job) and is_destructive(alloc, group):
            yield Slot(group, alloc.index, alloc)


def _is_for_unknown(slot: Slot) -> bool:
    """Nomad may take such a replacement for an update, and so try it first."""
    return slot.previous is not None and slot.previous.client == "unknown"


def _frees_room(slot: Slot) -> bool:
    """The stop of a live predecessor is part of the same plan. An unknown one is not stopped."""
    return slot.previous is not None and slot.previous.live and slot.previous.client != "unknown"


def _has_version_between(cluster: Cluster, older: Job) -> bool:
    versions = (it.version for it in cluster.deployments.values() if it.job == older.id)
    return any(older.version < it < cluster.jobs[older.id].version for it in versions)


def _openings_for(step: Step, job_id: str, slot: Slot) -> Iterator[Opening]:
    cluster, job = step.after, step.after.jobs[job_id]
    gone = _given_up(step, job, slot)
    holders = [each for each in cluster.allocs.values() if each.holds and each.id not in gone]
    found = openings_among(cluster, slot.older or job, slot, holders, is_exact=_is_exact(step))
    return (it for it in found if covers(job, it.node))


def _is_exact(step: Step) -> bool:
    """A target that ranks in its own way may also wait for a stop before it reuses what it held."""
    return not step.features.isdisjoint(RANKING_FEATURES)


def _given_up(step: Step, job: Job, slot: Slot) -> set[str]:
    """The allocations whose grants the plan could reuse for this place."""
    gone = {it.id for it in _stopped_first(step, job, slot)} if _is_exact(step) else set()
    return gone | ({slot.previous.id} if slot.previous and _frees_room(slot) else set())


def _stopped_first(step: Step, job: Job, slot: Slot) -> list[Alloc]:
    """What the plan that left this place empty had stopped by then, and so could reuse. That is
    known only if the job had one plan, made on what the event sent."""
    stopped = [it for it in step.stopped if it.job.id == job.id]
    commits = {it.stopped_in for it in stopped}
    commits |= {it.placed_in for it in step.placed if it.job.id == job.id}
    old = step.before.deployment_of(job.id)
    new = step.after.deployments.get(old.id, old) if old else None
    has_moved_on = old and new and old.status != new.status in ("successful", "failed")
    is_evicted = any(it.desired == "evict" for it in stopped)
    # A burst that only gives the job one new version leaves nothing to a later evaluation.
    is_plain = not step.is_burst or (
        len(step.versions(job.id)) == 2
        and not step.freed
        and step.sent.nodes == step.before.nodes
        and all(it.job != job for it in stopped)
    )
    has_raced = not is_plain or isinstance(step.event, Wait | NodeUp) or has_moved_on or is_evicted
    if len(commits) > 1 or has_raced:
        return []
    # A service's update stops its predecessor only when its group's turn comes.
    return [
        it
        for it in stopped
        if job.per_node
        or it.group == slot.group.name
        or it.id not in step.heirs
        or it.migration != "none"
    ]


def openings_among(
    cluster: Cluster, job: Job, slot: Slot, holders: list[Alloc], *, is_exact: bool = False
) -> Iterator[Opening]:
    """With `is_exact`, one that is stopping occupies its host, but no distinct property."""
    siblings = [each for each in holders if each.job.id == job.id]
    crowds = [
        (
            it,
            [
                each
                for each in siblings
                if each.live or not is_exact or it.operator == "distinct_hosts"
            ],
        )
        for it in limits(job, slot.group)
    ]
    for node in [cluster.nodes[slot.node]] if slot.node else cluster.nodes.values():
        if (
            node.takes_work
            and not unsuitable(job, slot.group, node)
            and all(admits(limit, node, crowd, cluster.nodes) for limit, crowd in crowds)
        ):
            yield Opening(job, slot, node, [each for each in holders if each.node == node.name])


def trial_in_place(step: Step, alloc: Alloc, job: Job, group: Group) -> Opening | None:
    """Its own node under the new version, if that had room for it all through the step. It keeps
    its grant, so the node need not be eligible, and what was stopping already is no bar."""
    kept, side = updated_in_place(alloc, job), step.before if step.earlier(alloc) else step.after
    holders = [it for it in side.allocs.values() if it.live and it.id != alloc.id]
    if kept.grant != alloc.grant or exclusive_ports(kept) != exclusive_ports(alloc):
        # It asks for more, which whatever else the step placed or updated may have taken first.
        holders += [it for it in step.placed if alloc.id not in (it.id, it.previous)]
        holders += [
            new for old, new in step.updated if new.id != alloc.id and new.grant != old.grant
        ]
    cluster, node = step.after, step.after.nodes[alloc.node]
    if not job.per_node:
        cluster = replace(cluster, nodes={**cluster.nodes, node.name: replace(node, eligible=True)})
    slot = Slot(group, alloc.index, node=node.name)
    found = openings_among(cluster, job, slot, holders)
    return next(
        (it for it in found if it.has_room and still_fits(alloc, kept, node, it.holders)), None
    )
