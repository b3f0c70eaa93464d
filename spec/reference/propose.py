"""The first move: evaluate one job against a snapshot, and give a plan."""

from collections.abc import Iterator
from dataclasses import replace

from allocheck.spec.choices import Choose
from allocheck.spec.cluster import Alloc, Cluster
from allocheck.spec.jobs import Group, Job
from allocheck.spec.node_reconciler import reconcile_nodes
from allocheck.spec.reconciler import Outcome, Slot, fills_slot, reconcile
from allocheck.spec.reference.placement import allows, place
from allocheck.spec.reference.plan import Plan
from allocheck.spec.rescheduling import due_at_s, is_due
from allocheck.spec.resources import charge, fits
from allocheck.spec.updates import is_destructive, updated_in_place


def propose(snapshot: Cluster, job_id: str, choose: Choose) -> Plan:
    job, allocs = snapshot.jobs.get(job_id), snapshot.allocs_of(job_id)
    if job is not None and job.per_node:
        outcome = reconcile_nodes(job, snapshot.nodes, allocs, snapshot.release)
    else:
        outcome = reconcile(job, snapshot.nodes, allocs, snapshot.now_s)
    plan = Plan(job_id).stopping(*outcome.stop)
    plan = plan.stopping(*(replace(alloc, client="lost") for alloc in outcome.lost))
    if job is None or job.stopped:
        return plan

    replacing = []
    for group in job.groups:
        for alloc in sorted(outcome.update, key=lambda alloc: (alloc.index, alloc.node)):
            if alloc.group != group.name:
                continue
            if _updates_in_place(snapshot, job, group, alloc, plan):
                plan = plan.having(updated_in_place(alloc, job))
            else:
                node = alloc.node if job.per_node else None
                replacing.append(Slot(group, alloc.index, alloc, node=node))
    if job.per_node:
        return _place_on_every_node(snapshot, job, replacing, outcome.place, plan, choose)
    plan = plan.having(*_follow_ups(outcome, job, snapshot.now_s))
    return _place_count(snapshot, job, replacing, outcome.place, plan, choose)


def _updates_in_place(snapshot: Cluster, job: Job, group: Group, alloc: Alloc, plan: Plan) -> bool:
    """It keeps its grant, so the node need not be eligible, and what is stopping is no bar."""
    if is_destructive(alloc, group):
        return False
    node = snapshot.nodes[alloc.node]
    others = [each for each in plan.holders(snapshot) if each.live and each.id != alloc.id]
    changed_ports = tuple(port for port in group.ports if port not in alloc.ask.ports)
    neighbours = [each for each in others if each.node == node.name]
    if charge(updated_in_place(alloc, job).grant) == charge(alloc.grant):
        node = replace(node, workloads={})  # which may be over budget, by their own right
    return allows(snapshot, job, group, node, others) and fits(
        node, replace(group, ports=changed_ports), neighbours
    )


def _follow_ups(outcome: Outcome, job: Job, now_s: int) -> Iterator[Alloc]:
    """A timer for each failed allocation whose delay is still running."""
    for alloc in (*outcome.ignore, *outcome.update):
        due_s = due_at_s(alloc)
        if due_s is not None and fills_slot(alloc, job) and not is_due(alloc, now_s):
            yield replace(alloc, follow_up_at_s=due_s)


def _place_count(
    snapshot: Cluster, job: Job, replacing: list[Slot], new: list[Slot], plan: Plan, choose: Choose
) -> Plan:
    """Greedy: replacements first, and a group's first failure ends its turn. An allocation is
    stopped only if its replacement is placed."""
    for slots in (replacing, new):
        for slot in _group_by_group(slots, choose):
            if slot.group.name in plan.unplaced:
                continue
            previous = slot.previous
            stops = previous is not None and previous.id not in _stopped(plan)
            trial = plan.stopping(previous) if previous and stops else plan
            plan = place(snapshot, job, slot, trial, choose) or plan.lacking(slot.group.name)
    return plan


def _place_on_every_node(
    snapshot: Cluster, job: Job, replacing: list[Slot], new: list[Slot], plan: Plan, choose: Choose
) -> Plan:
    """An outdated allocation is stopped whether or not its replacement fits. A node that the
    constraints rule out is skipped in silence; one that lacks room blocks the job."""
    plan = plan.stopping(*(slot.previous for slot in replacing if slot.previous))
    slots = sorted(replacing + new, key=lambda slot: (slot.node, slot.index))
    for slot in _group_by_group(slots, choose):
        node = snapshot.nodes[slot.node or ""]
        if allows(snapshot, job, slot.group, node, plan.holders(snapshot)):
            plan = place(snapshot, job, slot, plan, choose) or plan.lacking(slot.group.name)
    return plan


def _stopped(plan: Plan) -> set[str]:
    return {alloc.id for alloc in plan.allocs.values() if alloc.desired != "run"}


def _group_by_group(slots: list[Slot], choose: Choose) -> Iterator[Slot]:
    names = sorted({slot.group.name for slot in slots})
    while names:
        name = choose("group", names)
        names = [other for other in names if other != name]
        yield from (slot for slot in slots if slot.group.name == name)
