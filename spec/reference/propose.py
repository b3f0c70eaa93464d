"""The first move: evaluate one job against a snapshot, and give a plan.

1. Reconcile, and plan the stops. They free room for what follows.
2. Update in place whatever can be.
3. Let the deployment pace the rest.
4. Place each slot that is left. What finds no node is noted, and the rest of the plan stands.
5. Set timers for what is due later, and begin or extend the deployment.

>>> from allocheck.spec.reference.examples import job, node, play
>>> from allocheck.spec.intake import recorded
>>> from allocheck.spec.model.choices import canonical
>>> snapshot = recorded(play(node("n1")), job("web", count=3, memory_mb=400))
>>> plan = propose(snapshot, "web", canonical)
>>> [alloc.name for alloc in plan.allocs.values()], plan.unplaced
(['web.app[0]', 'web.app[1]'], {'app': frozenset({'memory'})})
"""

from collections.abc import Iterator

from allocheck.spec.allocation.node_reconciler import reconcile_nodes
from allocheck.spec.allocation.reconciler import Outcome, reconcile
from allocheck.spec.allocation.slots import Slot, fills_slot, is_held
from allocheck.spec.model import Alloc, Cluster, Group, Job, replace
from allocheck.spec.model.choices import Choose
from allocheck.spec.reference.deploy import Work, enrolled
from allocheck.spec.reference.ordering import place_count, place_on_every_node
from allocheck.spec.reference.placement import allows
from allocheck.spec.reference.plan import Plan
from allocheck.spec.rescheduling.backoff import due_at_s
from allocheck.spec.rescheduling.disconnects import (
    expires_at_s,
    reconnections,
    stops_within_s,
    turns_unknown,
)
from allocheck.spec.rollouts.pacing import paced
from allocheck.spec.rollouts.updates import is_destructive, still_fits, updated_in_place


def propose(snapshot: Cluster, job_id: str, choose: Choose) -> Plan:
    job = snapshot.jobs.get(job_id)
    plan, outcome = _reconciled(snapshot, job_id)
    if job is None or job.stopped:
        return plan

    staying = [alloc for alloc in plan.allocs_of_job(snapshot) if alloc.desired == "run"]
    replacing, new, work = list[Slot](), list[Slot](), dict[str, Work]()
    for group in job.groups:
        outdated = [alloc for alloc in outcome.update if alloc.group == group.name]
        plan, destructive = _updated_in_place(snapshot, job, group, outdated, plan)
        wanted = [slot for slot in outcome.place if slot.group is group]
        work[group.name] = Work(len(destructive), len(outdated) - len(destructive), len(wanted))
        allocs = [alloc for alloc in staying if alloc.group == group.name]
        allowed, added = paced(snapshot, job, group, allocs, destructive, wanted)
        replacing, new = replacing + allowed, new + added

    if job.per_node:
        plan = place_on_every_node(snapshot, job, replacing, new, plan, choose)
    else:
        plan = place_count(snapshot, job, replacing, new, plan, choose)
        plan = plan.having(*_follow_ups(snapshot, job, plan))
    return enrolled(snapshot, job, work, plan)


def _reconciled(snapshot: Cluster, job_id: str) -> tuple[Plan, Outcome]:
    """The reconciler's outcome, and a plan with all that needs no room: reconnects settled,
    silent allocations marked unknown, and the stops."""
    job, now_s = snapshot.jobs.get(job_id), snapshot.now_s
    plan = Plan(job_id).having(*reconnections(snapshot.allocs_of(job_id)))
    allocs = plan.allocs_of_job(snapshot)
    for alloc in allocs:
        if turns_unknown(alloc, snapshot.nodes[alloc.node]):
            unknown = replace(alloc, client="unknown", failed_at_s=now_s, was_unknown=True)
            plan = plan.having(unknown)
    if job is not None and job.per_node:
        # It is given the allocations from before that mark, so none expires in the same evaluation.
        outcome = reconcile_nodes(job, snapshot.nodes, allocs, snapshot.release, now_s)
    else:
        outcome = reconcile(snapshot, job_id, plan.allocs_of_job(snapshot), now_s)
    plan = plan.stopping(*(plan.allocs.get(alloc.id, alloc) for alloc in outcome.stop))
    return plan.stopping(*(_lost(snapshot, alloc) for alloc in outcome.lost)), outcome


def _lost(snapshot: Cluster, alloc: Alloc) -> Alloc:
    """If its slot must stay empty for a while, a timer says for how long."""
    job, wait_s = snapshot.jobs.get(alloc.job.id), stops_within_s(alloc)
    is_wanted = job and not job.stopped and job.group(alloc.group) and alloc.desired == "run"
    at_s = snapshot.now_s + wait_s if wait_s and is_wanted else None
    return replace(alloc, client="lost", follow_up_at_s=at_s)


def _updated_in_place(
    snapshot: Cluster, job: Job, group: Group, outdated: list[Alloc], plan: Plan
) -> tuple[Plan, list[Slot]]:
    """The plan with every update that can be made in place, and a slot for each that cannot."""
    destructive = []
    for alloc in sorted(outdated, key=lambda alloc: (alloc.index, alloc.node)):
        if _can_stay(snapshot, job, group, alloc, plan):
            plan = plan.having(updated_in_place(alloc, job))
        else:
            node = alloc.node if job.per_node else None
            destructive.append(Slot(group, alloc.index, alloc, node=node))
    return plan, destructive


def _can_stay(snapshot: Cluster, job: Job, group: Group, alloc: Alloc, plan: Plan) -> bool:
    """It keeps its grant, so the node need not be eligible, and what is stopping is no bar."""
    if is_destructive(alloc, group):
        return False
    node = snapshot.nodes[alloc.node]
    others = [each for each in plan.holders(snapshot) if each.live and each.id != alloc.id]
    neighbours = [each for each in others if each.node == node.name]
    return allows(snapshot, job, Slot(group, alloc.index), node, others) and still_fits(
        alloc, updated_in_place(alloc, job), node, neighbours
    )


def _follow_ups(snapshot: Cluster, job: Job, plan: Plan) -> Iterator[Alloc]:
    """A timer for each delay that is still running, and for the expiry of what is unknown."""
    for alloc in plan.allocs_of_job(snapshot):
        waits = fills_slot(alloc, job) and not is_held(alloc, snapshot.deployment_of(job.id))
        times = [due_at_s(alloc) if waits and not alloc.forced else None, expires_at_s(alloc)]
        ahead = [at_s for at_s in times if at_s is not None and at_s > snapshot.now_s]
        if ahead and alloc.desired == "run":
            yield replace(alloc, follow_up_at_s=min(ahead))
