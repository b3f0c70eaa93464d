"""System and sysbatch jobs run once on every node that suits them, and nowhere else."""

from collections.abc import Iterator

from allocheck.checks.rules.base import Breach, Exemption, Verdict, names, state_rule, step_rule
from allocheck.checks.rules.exemptions import DEVICE_ORDER
from allocheck.checks.rules.missing import (
    NODE_CHANGED_LAST,
    SYSTEM_ENDED,
    has_changed_since,
    last_seen,
    openings,
)
from allocheck.checks.rules.starvation import may_starve
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.node_reconciler import reconcile_nodes
from allocheck.spec.allocation.slots import Slot
from allocheck.spec.model import Alloc, Cluster, Job
from allocheck.spec.rollouts.limits import deploys
from allocheck.spec.rollouts.pacing import paced

PACED = Exemption(
    "system-update-paced",
    "The outdated allocation's group has a deployment, which allows no more updates than the "
    "step has made.",
    "Docs, update block: `max_parallel` and `canary` apply to system jobs.",
)


@state_rule(
    "system.once-a-node",
    "A node runs at most one live allocation of a name of a system job.",
    evidence="Docs, schedulers: system and sysbatch.",
)
def once_a_node(cluster: Cluster) -> Iterator[Verdict]:
    namesakes: dict[tuple[str, str], list[Alloc]] = {}
    for alloc in cluster.allocs.values():
        if alloc.live and alloc.job.per_node:
            namesakes.setdefault((alloc.job.id, alloc.address), []).append(alloc)
    for allocs in namesakes.values():
        if len(allocs) > 1:
            expected = f"{allocs[0].node} runs {allocs[0].name} once"
            yield Breach(expected, f"it runs {len(allocs)}: {names(allocs)}")


@step_rule(
    "system.every-node",
    "Once evaluated, a system or sysbatch job has an allocation on each ready, eligible node "
    "that suits it, or is blocked for lack of room there.",
    evidence="Docs, schedulers: system and sysbatch.",
    exemptions=(SYSTEM_ENDED, NODE_CHANGED_LAST, DEVICE_ORDER),
)
def every_node(step: Step) -> Iterator[Verdict]:
    for job in _evaluated(step):
        job_id = job.id
        for opening in openings(step, job_id) if job_id not in step.after.blocked else ():
            if isinstance(opening, Exemption):
                yield opening
            elif may_starve(opening.node, opening.slot.group, []):
                yield DEVICE_ORDER
            else:
                yield Breach(
                    f"{opening.name} is placed on {opening.node.name}, or {job_id} is blocked",
                    "it is missing, and nothing will wake the job",
                )


@step_rule(
    "system.nowhere-else",
    "Once evaluated, a system or sysbatch job has no live allocation that it does not want, and "
    "none of an older version on an eligible node unless a deployment holds it back.",
    evidence="Docs, schedulers: system and sysbatch; update block.",
    exemptions=(PACED, NODE_CHANGED_LAST),
)
def nowhere_else(step: Step) -> Iterator[Verdict]:
    after = step.after
    for job in _evaluated(step):
        outcome = reconcile_nodes(job, after.nodes, after.allocs_of(job.id), after.release)
        seen = last_seen(step, job) or step.before
        for alloc in outcome.stop + outcome.update:
            if has_changed_since(step, alloc.node, seen):
                yield NODE_CHANGED_LAST
            elif alloc in outcome.stop:
                yield Breach(f"{alloc.address} is stopped", "it is live")
            elif _is_paced(step, job, alloc):
                yield PACED
            else:
                expected = f"{alloc.address} is updated or stopped"
                yield Breach(expected, "it runs the old version")


def _evaluated(step: Step) -> Iterator[Job]:
    """A blocked job that is woken or released has been evaluated too."""
    for job_id in sorted((step.scheduled | step.before.blocked) & step.after.jobs.keys()):
        job = step.after.jobs[job_id]
        if job.per_node and (job_id not in step.after.blocked or last_seen(step, job)):
            yield job


def _is_paced(step: Step, job: Job, alloc: Alloc) -> bool:
    group = job.group(alloc.group)
    if group is None or not deploys(step.after, job, group):
        return False
    stopped = [it for it in step.stopped if (it.job.id, it.group) == (job.id, group.name)]
    # What a burst ended after the evaluation still took its share.
    own = [
        it if it.holds else step.earlier(it) or it
        for it in step.after.allocs_of(job.id)
        if it.group == group.name and it.desired == "run" and (step.earlier(it) or step.is_burst)
    ]
    outdated = [Slot(group, it.index, it) for it in (alloc, *stopped)]
    allowed, _ = paced(step.after, job, group, own, outdated, [])
    return len(allowed) <= len(stopped)
