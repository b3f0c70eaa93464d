"""What can be placed is placed, and what cannot is waiting to be woken."""

from collections.abc import Iterator

from allocheck.checks.rules.base import Breach, Exemption, Verdict, rest_rule, step_rule
from allocheck.checks.rules.candidates import Candidate
from allocheck.checks.rules.exemptions import TIMER_LATE
from allocheck.checks.rules.missing import missing
from allocheck.checks.rules.owed import (
    COMPLETED,
    DRAINED_OUTDATED,
    GROUP_WAITS,
    UNHEALTHY_MEMBER,
    owed,
)
from allocheck.checks.rules.refusals import OF_REFUSALS, refused_nodes
from allocheck.checks.rules.seen import SYSBATCH_OVERLOOKED, is_overlooked
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.slots import Slot
from allocheck.spec.model.constants import TIMER_LATE_S
from allocheck.spec.rescheduling.drains import has_work, is_over

STOPPING = Exemption(
    "still-stopping",
    "The node would have room, but for allocations that were told to stop and have not ended.",
    "Source: `ProposedAllocs` frees a grant only when its client is done.",
)
MARKED_WHILE_UNKNOWN = Exemption(
    "marked-while-unknown",
    "The service or batch allocation that is marked to migrate is unknown, and moves when its "
    "node is back.",
    "Source: `filterByTainted` looks at a disconnected node before it looks at the mark.",
)
HELD_BACK = Exemption(
    "held-back-by-deployment",
    "The replacement of what was just lost or moved fits nowhere, or only in room that the same "
    "burst made, and its deployment lets no later evaluation try again.",
    "Source: `placeAllocs` replaces it once, and adds nothing while a deployment is not ready.",
)


@rest_rule(
    "progress.placed",
    "At rest, no job that has been evaluated is left waiting for an allocation that a node could "
    "take.",
    rank=6040,
    evidence="Docs, how scheduling works: a blocked evaluation runs again when resources come "
    "free.",
    exemptions=(*OF_REFUSALS, STOPPING),
)
def placed(step: Step) -> Iterator[Verdict]:
    for job_id in sorted(step.after.blocked):
        for candidate in refused_nodes(step, job_id):
            if isinstance(candidate, Exemption):
                yield candidate
            elif candidate.has_room:
                yield Breach(candidate.placement, f"{job_id} is blocked")
            elif job_id in step.scheduled and candidate.waits_for_stops:
                yield STOPPING


@step_rule(
    "progress.wakes",
    "A service or batch job that was evaluated and is still missing an allocation is blocked, "
    "so that freed capacity will wake it.",
    rank=6050,
    evidence="Docs, how scheduling works: what cannot be placed leaves a blocked evaluation.",
    exemptions=(GROUP_WAITS, COMPLETED, DRAINED_OUTDATED, UNHEALTHY_MEMBER, TIMER_LATE, HELD_BACK),
)
def wakes(step: Step) -> Iterator[Verdict]:
    ended = {new.job.id for old, new in step.changed if old.holds and not new.holds}
    for job_id in sorted((step.scheduled | step.before.blocked | ended) - step.after.blocked):
        if job_id not in step.after.jobs or step.after.jobs[job_id].per_node:
            continue
        for slot in owed(step, job_id):
            if isinstance(slot, Exemption):
                yield slot
            elif slot.previous in step.stopped and _is_held_back(step, job_id, slot):
                yield HELD_BACK
            # A blocked job may be released by a complete evaluation, and fall short only later.
            elif job_id in step.scheduled or (
                job_id in step.before.blocked and missing(step.before, job_id)
            ):
                yield Breach(
                    f"{job_id}.{slot.group.name}[{slot.index}] is placed, or {job_id} is blocked",
                    "it is missing, and nothing will wake the job",
                )


def _is_held_back(step: Step, job_id: str, slot: Slot) -> bool:
    """Whether the group fits nowhere, and no later evaluation will ask for it again. Room that a
    burst made may have come too late."""
    name = slot.group.name
    later = (it for it in missing(step.after, job_id) if not it.canary)
    found = (it for it in refused_nodes(step, job_id) if isinstance(it, Candidate))
    with_room = (it for it in found if it.has_room and it.slot.group.name == name)
    usable = (it for it in with_room if not (step.is_burst and it.node.name in step.freed))
    return all(it.group.name != name for it in later) and all(it.slot.canary for it in usable)


@rest_rule(
    "progress.drains",
    "At rest, a drain has moved all that it may, and has ended if nothing remains but system jobs "
    "or its deadline is past.",
    rank=6010,
    evidence="Docs, migrate block and `node drain`.",
    exemptions=(TIMER_LATE, MARKED_WHILE_UNKNOWN),
)
def drains(step: Step) -> Iterator[Verdict]:
    cluster = step.after
    earlier_s = cluster.now_s - TIMER_LATE_S
    draining = [node for node in cluster.nodes.values() if node.drain]
    if over := [node.name for node in draining if is_over(cluster, node, earlier_s)]:
        yield Breach(f"the drain of {over[0]} is over", "it goes on")
    elif has_work(cluster, earlier_s):
        expected = f"another allocation leaves {' or '.join(node.name for node in draining)}"
        yield Breach(expected, "none is told to")
    elif has_work(cluster, cluster.now_s):
        yield TIMER_LATE
    for alloc in (it for it in cluster.allocs.values() if it.migration != "none" and it.live):
        if alloc.client == "unknown" and not alloc.job.per_node:
            yield MARKED_WHILE_UNKNOWN
        else:
            yield Breach(f"{alloc.address} is stopped, since it is marked to migrate", "it is live")


@rest_rule(
    "progress.lost",
    "At rest, no allocation is live on a node that is down.",
    rank=6000,
    evidence="Docs, disconnect block: without it, a node's allocations are lost when it goes down.",
    exemptions=(SYSBATCH_OVERLOOKED,),
)
def lost(step: Step) -> Iterator[Verdict]:
    cluster = step.after
    for alloc in cluster.allocs.values():
        if alloc.live and cluster.nodes[alloc.node].status == "down":
            expected = f"{alloc.name} is lost, since {alloc.node} is down"
            breach = Breach(expected, f"it is {alloc.client}")
            yield SYSBATCH_OVERLOOKED if is_overlooked(step, alloc) else breach
