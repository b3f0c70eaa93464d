"""The nodes that could have taken what a job is owed, by which its refusals are judged.

A refusal is judged on the cluster at rest, counting everything that still holds its grant. That
is at least what the scheduler had to count when it refused, so room found here was room then.
"""

from collections.abc import Collection, Iterable, Iterator

from allocheck.checks.rules.allocs import is_known_live
from allocheck.checks.rules.base import Exemption
from allocheck.checks.rules.candidates import Candidate, candidates_among
from allocheck.checks.rules.exemptions import DEVICE_ORDER
from allocheck.checks.rules.missing import missing
from allocheck.checks.rules.owed import OF_OWED, owed
from allocheck.checks.rules.seen import last_seen
from allocheck.checks.rules.step import Step, once_a_step
from allocheck.spec.allocation.distinct import admits, limits
from allocheck.spec.allocation.feasibility import covers
from allocheck.spec.allocation.slots import Slot, fills_slot
from allocheck.spec.allocation.volumes import unmet_claims
from allocheck.spec.model import Alloc, Cluster, Job, replace
from allocheck.spec.model.events import NodeUp, Wait
from allocheck.spec.rollouts.updates import is_destructive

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
CLAIM_STILL_OPEN = Exemption(
    "claim-still-open",
    "A system or sysbatch group had a sticky volume on another node, which may have been unused "
    "when this node was last tried.",
    "Source: `computePlacements` tries each node once, in no set order.",
)
OF_REFUSALS = (
    *OF_OWED, TURN_IS_OVER, OLDER_VERSION, PROPERTY_STILL_TAKEN, CLAIM_STILL_OPEN, DEVICE_ORDER,
)  # fmt: skip


@once_a_step
def refused_nodes(step: Step, job_id: str) -> Iterable[Candidate | Exemption]:
    """Each node that the constraints allow for an owed allocation, with room or without. Where
    the scheduler need not have found the room, the reason comes in its place."""
    kinds: dict[object, Slot] = {}  # of placements that are alike, one stands for all
    for slot in owed(step, job_id):
        if isinstance(slot, Exemption):
            yield slot
        else:
            leaving = slot.previous.id if slot.previous and _frees_room(slot) else None
            version = slot.older.version if slot.older else None
            index = slot.index if _has_own_volume(slot) else None
            kinds.setdefault((slot.group.name, slot.node, leaving, version, index), slot)
    found = [(slot, list(_candidates_for(step, job_id, slot))) for slot in kinds.values()]
    unowed = (*_unknown_updates(step, job_id), *_excused_places(step, job_id, kinds.values()))
    ahead = [(it, list(_candidates_for(step, job_id, it))) for it in unowed]
    for number, (slot, own) in enumerate(found):
        as_tried = _as_last_tried(step, job_id, slot)
        tried_first = [
            nodes
            for position, (other, nodes) in enumerate(found + ahead)
            if other.group.name == slot.group.name
            and slot.node is None
            and (position < number or _may_come_first(other, as_tried))
            and other is not slot
        ]
        for candidate in own:
            if candidate.has_room and candidate.order_matters:
                yield DEVICE_ORDER
            elif slot.older and _has_version_between(step.after, slot.older):
                yield from [OLDER_VERSION] * candidate.has_room
            elif any(not any(it.has_room for it in nodes) for nodes in tried_first):
                yield from [TURN_IS_OVER] * candidate.has_room
            elif _was_property_taken(step, candidate):
                yield from [PROPERTY_STILL_TAKEN] * candidate.has_room
            elif _was_claim_open(step, candidate):
                yield CLAIM_STILL_OPEN
            else:
                yield candidate


def _candidates_for(step: Step, job_id: str, slot: Slot) -> Iterator[Candidate]:
    cluster, job = step.after, step.after.jobs[job_id]
    gone = _given_up(step, job, slot)
    holders = [each for each in cluster.allocs.values() if each.holds and each.id not in gone]
    found = candidates_among(
        cluster, slot.older or job, slot, holders, is_exact=step.ranks_like_nomad
    )
    return (it for it in found if covers(job, it.node))


def _unknown_updates(step: Step, job_id: str) -> Iterator[Slot]:
    """Updates that are not owed while a node is silent, but that Nomad may try all the same."""
    job = step.after.jobs.get(job_id)
    for alloc in step.after.allocs_of(job_id) if job and not job.per_node else ():
        group = job.group(alloc.group) if job and alloc.client == "unknown" else None
        if group and fills_slot(alloc, alloc.job) and is_destructive(alloc, group):
            yield Slot(group, alloc.index, alloc)


def _excused_places(step: Step, job_id: str, slots: Collection[Slot]) -> list[Slot]:
    """Places with a volume of their own that this step does not owe, since what was there has
    completed. An earlier evaluation may have tried them all the same."""
    if not any(map(_has_own_volume, slots)):
        return []
    empty = (it for it in missing(step.after, job_id) if not (it.previous or it in slots))
    return list(filter(_has_own_volume, empty))


def _as_last_tried(step: Step, job_id: str, slot: Slot) -> Slot:
    """A place that was left by a move or a loss was tried as a replacement, and so after the new
    ones. It counts as new itself only from the job's next evaluation."""
    if slot.previous or not _has_own_volume(slot) or last_seen(step, step.after.jobs[job_id]):
        return slot
    place = (slot.group.name, slot.index)
    namesakes = [it for it in step.after.allocs_of(job_id) if (it.group, it.index) == place]
    last = namesakes[-1] if namesakes else None
    has_left = last is not None and (last.client == "lost" or last.migration == "replace")
    return replace(slot, previous=last) if has_left else slot


def _has_own_volume(slot: Slot) -> bool:
    return any(it.per_alloc for it in slot.group.volumes)


def _may_come_first(other: Slot, slot: Slot) -> bool:
    """Nomad may take the replacement of what is unknown for an update, and so try it first. And it
    tries new allocations before those that move, and replacements in any order, which matters
    where each has a volume of its own."""
    if other.older != slot.older:
        return True
    if _has_own_volume(other) and (other.previous or slot.previous or other.index < slot.index):
        return True
    return other.previous is not None and other.previous.client == "unknown"


def _has_version_between(cluster: Cluster, older: Job) -> bool:
    versions = (it.version for it in cluster.deployments.values() if it.job == older.id)
    return any(older.version < it < cluster.jobs[older.id].version for it in versions)


def _was_property_taken(step: Step, candidate: Candidate) -> bool:
    """Whether a sibling that is stopping may still have used up a distinct limit on this node."""
    job, slot = step.after.jobs[candidate.job.id], candidate.slot
    own = list(limits(candidate.job, slot.group))
    if not own:
        return False
    seen = last_seen(step, job)
    gone = _given_up(step, job, slot)
    gone |= {it.id for it in seen.allocs_of(job.id) if not it.live} if seen else set()
    sharers = [it for it in step.after.allocs_of(job.id) if it.holds and it.id not in gone]
    return not all(admits(limit, candidate.node, sharers, step.after.nodes) for limit in own)


def _was_claim_open(step: Step, candidate: Candidate) -> bool:
    job, group = candidate.job, candidate.slot.group
    if not (job.per_node and group.volumes):
        return False
    seen = last_seen(step, job)
    kept = [step.after.allocs.get(it.id, it) for it in seen.allocs_of(job.id)] if seen else []
    claims = unmet_claims(seen or step.after, job, group, kept)
    return bool(claims) and candidate.node.name not in claims


def _given_up(step: Step, job: Job, slot: Slot) -> set[str]:
    """The allocations whose grants the plan could reuse for this slot. A target that ranks in its
    own way may wait for a stop to end before it reuses what that held."""
    gone = {it.id for it in _stopped_first(step, job, slot)} if step.ranks_like_nomad else set()
    return gone | ({slot.previous.id} if slot.previous and _frees_room(slot) else set())


def _frees_room(slot: Slot) -> bool:
    """The stop of a live predecessor is part of the same plan. An unknown one is not stopped."""
    return slot.previous is not None and is_known_live(slot.previous)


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
        or it.id not in step.replacements
        or it.migration != "none"
    ]
