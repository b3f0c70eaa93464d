"""What a job is missing at rest, and where that could go. The liveness rules share this.

A refusal is judged on the cluster at rest, counting everything that still holds its grant. That
is at least what the scheduler had to count when it refused, so room found here was room then.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from allocheck.checks.rules.base import Step
from allocheck.spec.cluster import Alloc, Cluster
from allocheck.spec.constants import TIMER_SLACK_S
from allocheck.spec.devices import order_matters
from allocheck.spec.distinct import admits, limits
from allocheck.spec.feasibility import unsuitable
from allocheck.spec.jobs import Job
from allocheck.spec.node_reconciler import reconcile_nodes
from allocheck.spec.nodes import Node
from allocheck.spec.reconciler import Slot, reconcile
from allocheck.spec.rescheduling import is_due
from allocheck.spec.resources import fits, left_over
from allocheck.spec.rollouts import paced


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
    def room(self) -> str:
        left = left_over(self.node, (each.grant for each in self.holders))
        return f"{left.cpu} MHz and {left.memory} MB free"


def missing(cluster: Cluster, job_id: str) -> list[Slot]:
    """For service and batch, only each group's next placement: when that fails, the group's
    turn is over. Nothing is asked of a group while one of its allocations is unknown."""
    job, allocs = cluster.jobs.get(job_id), cluster.allocs_of(job_id)
    if job is None or job.stopped:
        return []
    if job.per_node:
        return reconcile_nodes(job, cluster.nodes, allocs, cluster.release).place
    outcome = reconcile(cluster, job_id, allocs, cluster.now_s - TIMER_SLACK_S)
    slots = []
    for group in job.groups:
        own = [alloc for alloc in allocs if alloc.group == group.name]
        if any(alloc.live and alloc.client == "unknown" for alloc in own):
            continue
        outdated = [Slot(group, a.index, a) for a in outcome.update if a.group == group.name]
        new = [slot for slot in outcome.place if slot.group is group]
        replacing, new = paced(cluster, job, group, own, outdated, new)
        # A reschedule that has only just come due may or may not have taken the update's turn.
        if not (replacing and any(_is_just_due(alloc, cluster.now_s) for alloc in own)):
            slots += (replacing + new)[:1]
    return slots


def _is_just_due(alloc: Alloc, now_s: int) -> bool:
    return (
        alloc.desired == "run" and is_due(alloc, now_s) and not is_due(alloc, now_s - TIMER_SLACK_S)
    )


def openings(step: Step, job_id: str) -> list[Opening]:
    """After the step. Several rules ask."""
    if job_id not in step.notes:
        step.notes[job_id] = list(openings_in(step.after, job_id))
    found: list[Opening] = step.notes[job_id]
    return found


def openings_in(cluster: Cluster, job_id: str) -> Iterator[Opening]:
    # Which older version stands in while there are canaries is the scheduler's choice.
    for slot in (each for each in missing(cluster, job_id) if each.older is None):
        job = cluster.jobs[job_id]
        # The stop of a live predecessor is part of the same plan.
        leaving = slot.previous if slot.previous and slot.previous.live else None
        holders = [each for each in cluster.allocs.values() if each.holds and each is not leaving]
        yield from openings_among(cluster, job, slot, holders)


def openings_among(
    cluster: Cluster, job: Job, slot: Slot, holders: list[Alloc]
) -> Iterator[Opening]:
    siblings = [each for each in holders if each.job.id == job.id]
    for node in cluster.nodes.values():
        if (
            node.takes_work
            and slot.node in (None, node.name)
            and not unsuitable(job, slot.group, node)
            and all(admits(it, node, siblings, cluster.nodes) for it in limits(job, slot.group))
            and not order_matters(node, slot.group)
        ):
            yield Opening(job, slot, node, [each for each in holders if each.node == node.name])


def goes_unnoticed(step: Step, opening: Opening) -> bool:
    """A service allocation that completes, and a system one that ends or is stopped alone, are
    replaced at the job's next evaluation, and cause none (see triggers.py). Being blocked for
    something else does not change that."""
    job, slot = opening.job, opening.slot
    if job.per_node:
        last = slot.previous
        has_ended = last is not None and last.desired == "run" and job.id not in step.evaluated
        return has_ended or (last is not None and last.migration != "none")
    if job.type != "service" or job.id in step.evaluated:
        return False
    allocs = [each for each in step.after.allocs_of(job.id) if each.group == slot.group.name]
    return any((each.desired, each.client) == ("run", "complete") for each in allocs)
