"""What a job is missing at rest, and where that could go. The liveness rules share this.

A refusal is judged on the cluster at rest, counting everything that still holds its grant. That
is at least what the scheduler had to count when it refused, so room found here was room then.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from allocheck.spec.cluster import Alloc, Cluster
from allocheck.spec.constants import TIMER_SLACK_S
from allocheck.spec.distinct import admits, limits
from allocheck.spec.events import JobChange, StopJob
from allocheck.spec.feasibility import unsuitable
from allocheck.spec.jobs import Job
from allocheck.spec.node_reconciler import reconcile_nodes
from allocheck.spec.nodes import Node
from allocheck.spec.reconciler import Slot, reconcile
from allocheck.spec.resources import cores_of, fits, left_over
from allocheck.spec.rules.base import Step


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

    @property
    def has_room(self) -> bool:
        return fits(self.node, self.slot.group, self.holders)

    @property
    def room(self) -> str:
        left = left_over(self.node, (each.grant for each in self.holders))
        return f"{left.cpu} MHz and {left.memory} MB free"


def missing(cluster: Cluster, job_id: str) -> list[Slot]:
    """For service and batch, only each group's next placement: when that fails, the group's
    turn is over."""
    job, allocs = cluster.jobs.get(job_id), cluster.allocs_of(job_id)
    if job is None or job.stopped:
        return []
    if job.per_node:
        return reconcile_nodes(job, cluster.nodes, allocs, cluster.release).place
    outcome = reconcile(job, cluster.nodes, allocs, cluster.now_s - TIMER_SLACK_S)
    slots = []
    for group in job.groups:
        outdated = [Slot(group, a.index, a) for a in outcome.update if a.group == group.name]
        slots += (outdated + [slot for slot in outcome.place if slot.group is group])[:1]
    return slots


def openings(cluster: Cluster, job_id: str) -> Iterator[Opening]:
    for slot in missing(cluster, job_id):
        job = cluster.jobs[job_id]
        # The stop of a live predecessor is part of the same plan.
        leaving = slot.previous if slot.previous and slot.previous.live else None
        holders = [each for each in cluster.allocs.values() if each.holds and each is not leaving]
        siblings = [each for each in holders if each.job.id == job_id]
        for node in cluster.nodes.values():
            if (
                node.takes_work
                and slot.node in (None, node.name)
                and not unsuitable(job, slot.group, node)
                and all(admits(it, node, siblings, cluster.nodes) for it in limits(job, slot.group))
            ):
                yield Opening(job, slot, node, [each for each in holders if each.node == node.name])


def goes_unnoticed(step: Step, opening: Opening) -> bool:
    """A service allocation that completes is replaced at the job's next evaluation, and causes
    none (see triggers.py). Being blocked for another group does not change that."""
    if opening.job.type != "service" or opening.job.id in step.evaluated:
        return False
    namesakes = [each for each in step.after.allocs_of(opening.job.id) if each.name == opening.name]
    return any((each.desired, each.client) == ("run", "complete") for each in namesakes[-1:])


def unwoken_by(step: Step, job_id: str) -> str | None:
    """A cause tag, where room appeared with no word from any node or client."""
    by_operator = isinstance(step.event, JobChange | StopJob) and job_id not in step.evaluated
    return "room-from-another-job" if by_operator else None


def complication(cluster: Cluster, opening: Opening) -> str:
    """A cause tag: the first thing that makes this placement less than plain."""
    ports = [(p.address, p.number) for each in opening.holders for p in each.grant.ports]
    cores = [core for each in opening.holders for core in cores_of(each)]
    job, group = opening.job, opening.slot.group
    if len(set(ports)) < len(ports):
        return "port-held-twice"
    if len(set(cores)) < len(cores):
        return "core-held-twice"
    used = {port.network for port in group.ports}
    others = {port.network for each in job.groups for port in each.ports} - used
    if any(_lacks(node, name) for node in cluster.nodes.values() for name in others if not used):
        return "network-of-another-group"
    if any(_lacks(node, name) for node in cluster.nodes.values() for name in used):
        return "network-not-everywhere"
    if len({each.address for each in opening.node.networks if each.name in used}) > 1:
        return "several-addresses"
    if any(limit.operator == "distinct_property" for limit in limits(job, group)):
        return "distinct-property"
    return "plain"


def _lacks(node: Node, network: str) -> bool:
    return all(each.name != network for each in node.networks)
