"""System and sysbatch jobs run once on every node that suits them, and nowhere else."""

from collections.abc import Iterator

from allocheck.checks.rules.base import Breach, Step, names, state_rule, step_rule
from allocheck.checks.rules.causes import complication, refusal
from allocheck.checks.rules.missing import goes_unnoticed, openings
from allocheck.spec.cluster import Alloc, Cluster
from allocheck.spec.events import NodeChange, UpdateNode
from allocheck.spec.node_reconciler import reconcile_nodes
from allocheck.spec.records import replace


@state_rule(
    "system.once-a-node", "A node runs at most one live allocation of a name of a system job."
)
def once_a_node(cluster: Cluster) -> Iterator[Breach]:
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
)
def every_node(step: Step) -> Iterator[Breach]:
    for job_id in sorted(step.evaluated - step.after.blocked):
        for opening in openings(step, job_id):
            if opening.job.per_node and not goes_unnoticed(step, opening):
                # A crowded node would have blocked it, so the node was ruled out for less.
                tag = complication(step.after, replace(opening, holders=[]))
                if tag == "plain" and isinstance(step.event, NodeChange):
                    tag = "node-changed" if isinstance(step.event, UpdateNode) else "node-event"
                yield refusal(
                    f"{opening.name} is placed on {opening.node.name}, or {job_id} is blocked",
                    "it is missing, and nothing will wake the job",
                    tag,
                )


@step_rule(
    "system.nowhere-else",
    "Once evaluated, a system or sysbatch job has no live allocation that it does not want, and "
    "none of an older version on an eligible node unless a deployment holds it back.",
)
def nowhere_else(step: Step) -> Iterator[Breach]:
    after = step.after
    for job_id in sorted(step.evaluated & after.jobs.keys()):
        job = after.jobs[job_id]
        if job.per_node:
            outcome = reconcile_nodes(job, after.nodes, after.allocs_of(job_id), after.release)
            for alloc in (each for each in outcome.stop if each.client != "unknown"):
                yield Breach(f"{alloc.address} is stopped", "it is live", ("unwanted",))
            for alloc in outcome.update:
                if any(group.update.max_parallel for group in job.groups):
                    continue
                expected = f"{alloc.address} is updated or stopped"
                yield Breach(expected, "it runs the old version", ("outdated",))
