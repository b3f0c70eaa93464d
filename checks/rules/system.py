"""System and sysbatch jobs run once on every node that suits them, and nowhere else."""

from collections.abc import Iterator

from allocheck.checks.rules.allocs import count_of, grouped, names
from allocheck.checks.rules.base import Breach, Exemption, Verdict, node_rule, step_rule
from allocheck.checks.rules.candidates import may_starve
from allocheck.checks.rules.exemptions import DEVICE_ORDER
from allocheck.checks.rules.missing import awaited_canaries, is_halted
from allocheck.checks.rules.owed import NODE_CHANGED_LAST, SYSTEM_ENDED
from allocheck.checks.rules.refusals import CLAIM_STILL_OPEN, refused_nodes
from allocheck.checks.rules.seen import has_changed_since, last_seen
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.feasibility import covers
from allocheck.spec.model import Alloc, Cluster, Job, with_node
from allocheck.spec.rescheduling.disconnects import is_lost
from allocheck.spec.rollouts.limits import budget, deploys

PACED = Exemption(
    "system-update-paced",
    "The outdated allocation's group has a deployment, which allows no more updates than the "
    "step has made.",
    "Docs, update block: `max_parallel` and `canary` apply to system jobs.",
)
DRAIN_ENDED_LAST = Exemption(
    "drain-ended-last",
    "The outdated allocation was spared by a drain that ended in this step, perhaps only after its "
    "job was evaluated.",
    "Source: `computeForNode` leaves what is unmarked on a draining node alone, and "
    "`NodesDrainComplete` evaluates nothing.",
)


@node_rule(
    "system.once-a-node",
    "A node runs at most one live allocation of a name of a system job.",
    rank=5190,
    evidence="Docs, schedulers: system and sysbatch.",
)
def once_a_node(step: Step) -> Iterator[Verdict]:
    live = (it for it in step.after.allocs.values() if it.live and it.job.per_node)
    for allocs in grouped(live, lambda it: (it.job.id, it.address)).values():
        if len(allocs) > 1:
            expected = f"{allocs[0].node} runs {allocs[0].name} once"
            yield Breach(expected, f"it runs {len(allocs)}: {names(allocs)}")


@step_rule(
    "system.every-node",
    "Once evaluated, a system or sysbatch job has an allocation on each ready, eligible node "
    "that suits it, or is blocked for lack of room there.",
    rank=6060,
    evidence="Docs, schedulers: system and sysbatch.",
    exemptions=(SYSTEM_ENDED, NODE_CHANGED_LAST, CLAIM_STILL_OPEN, DEVICE_ORDER),
)
def every_node(step: Step) -> Iterator[Verdict]:
    for job in _evaluated(step):
        for candidate in refused_nodes(step, job.id) if job.id not in step.after.blocked else ():
            if isinstance(candidate, Exemption):
                yield candidate
            elif may_starve(candidate.node, candidate.slot.group, []):
                yield DEVICE_ORDER
            else:
                yield Breach(
                    f"{candidate.name} is placed on {candidate.node.name}, or {job.id} is blocked",
                    "it is missing, and nothing will wake the job",
                )


@step_rule(
    "system.nowhere-else",
    "Once evaluated, a system or sysbatch job has no live allocation that it does not want, and "
    "none of an older version on an eligible node unless a deployment holds it back.",
    rank=5200,
    evidence="Docs, schedulers: system and sysbatch; update block.",
    exemptions=(PACED, NODE_CHANGED_LAST, DRAIN_ENDED_LAST),
)
def nowhere_else(step: Step) -> Iterator[Verdict]:
    nodes = step.after.nodes
    for job in _evaluated(step):
        # What is lost is for progress.lost and reconnect.unknown, which also judge its expiry.
        own = step.after.allocs_of(job.id)
        live = [it for it in own if it.live and not is_lost(it, nodes[it.node], 0)]
        unwanted = [it for it in live if _is_unwanted(step.after, job, it)]
        outdated = [it for it in live if _is_outdated(step.after, job, it) and it not in unwanted]
        seen = last_seen(step, job) or step.before
        for alloc in unwanted + outdated:
            if has_changed_since(step, alloc.node, seen):
                yield NODE_CHANGED_LAST
            elif alloc in unwanted and _was_spared(step, job, alloc):
                yield DRAIN_ENDED_LAST
            elif alloc in unwanted:
                yield Breach(f"{alloc.address} is stopped", "it is live")
            elif _is_paced(step, job, alloc):
                yield PACED
            else:
                yield Breach(f"{alloc.address} is updated or stopped", "it runs the old version")


def _is_unwanted(cluster: Cluster, job: Job, alloc: Alloc) -> bool:
    """On a node that is draining or silent, only the job or a mark can make it so."""
    node = cluster.nodes[alloc.node]
    if alloc.index >= count_of(job, alloc.group) or alloc.migration != "none":
        return True
    if node.status != "ready" or node.drain:
        return False
    if node.eligible:
        return not covers(job, node)
    return cluster.release.stops_outdated_on_ineligible and alloc.job.version != job.version


def _was_spared(step: Step, job: Job, alloc: Alloc) -> bool:
    """Whether it would be wanted if its node's drain had not ended by itself in the step."""
    node = step.sent.nodes[alloc.node]
    is_spared = job.type == "system" and node.drain is not None and node.drain.ignore_system
    return is_spared and not _is_unwanted(with_node(step.after, node), job, alloc)


def _is_outdated(cluster: Cluster, job: Job, alloc: Alloc) -> bool:
    node = cluster.nodes[alloc.node]
    return alloc.job.version != job.version and node.takes_work and not node.drain


def _evaluated(step: Step) -> Iterator[Job]:
    """A blocked job that is woken or released has been evaluated too."""
    for job_id in sorted((step.scheduled | step.before.blocked) & step.after.jobs.keys()):
        job = step.after.jobs[job_id]
        if job.per_node and (job_id not in step.after.blocked or last_seen(step, job)):
            yield job


def _is_paced(step: Step, job: Job, alloc: Alloc) -> bool:
    """Whether the step has replaced as many of the group as its deployment allows."""
    after, group = step.after, job.group(alloc.group)
    if group is None or not deploys(after, job, group):
        return False
    if is_halted(after, job):
        return True
    replaced = len(step.stopped_of(job.id, group.name))
    # What a burst ended after the evaluation still took its share.
    own = [
        it if it.holds else step.earlier(it) or it
        for it in after.allocs_of(job.id)
        if it.group == group.name and it.desired == "run" and (step.earlier(it) or step.is_burst)
    ]
    if awaited := awaited_canaries(after, job, group, replaced + 1):
        canaries = sum(it.canary and it.live and it.job.version == job.version for it in own)
        return canaries + replaced >= awaited
    return replaced >= budget(group, after.deployment_of(job.id), own)
