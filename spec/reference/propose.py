"""The first move: evaluate one job against a snapshot, and give a plan."""

from collections.abc import Iterator

from allocheck.spec.allocation.node_reconciler import reconcile_nodes
from allocheck.spec.allocation.reconciler import free_index, reconcile
from allocheck.spec.allocation.slots import Slot, fills_slot, is_held
from allocheck.spec.model import Alloc, Cluster, Group, Job, replace
from allocheck.spec.model.choices import Choose
from allocheck.spec.reference.deploy import Work, enrolled
from allocheck.spec.reference.placement import allows, place, refused
from allocheck.spec.reference.plan import Plan
from allocheck.spec.rescheduling.backoff import due_at_s
from allocheck.spec.rescheduling.disconnects import expires_at_s, reconnections, turns_unknown
from allocheck.spec.rollouts.pacing import paced
from allocheck.spec.rollouts.updates import is_destructive, still_fits, updated_in_place


def propose(snapshot: Cluster, job_id: str, choose: Choose) -> Plan:
    job, now_s = snapshot.jobs.get(job_id), snapshot.now_s
    plan = Plan(job_id).having(*reconnections(snapshot.allocs_of(job_id)))
    allocs = plan.allocs_of_job(snapshot)
    silent = [alloc for alloc in allocs if turns_unknown(alloc, snapshot.nodes[alloc.node])]
    if job is not None and job.per_node:  # which finds them expired only the next time
        outcome = reconcile_nodes(job, snapshot.nodes, allocs, snapshot.release, now_s)
    plan = plan.having(
        *(replace(it, client="unknown", failed_at_s=now_s, was_unknown=True) for it in silent)
    )
    if job is None or not job.per_node:
        outcome = reconcile(snapshot, job_id, plan.allocs_of_job(snapshot), now_s)
    plan = plan.stopping(*(plan.allocs.get(alloc.id, alloc) for alloc in outcome.stop))
    plan = plan.stopping(*(replace(alloc, client="lost") for alloc in outcome.lost))
    if job is None or job.stopped:
        return plan

    staying = [alloc for alloc in plan.allocs_of_job(snapshot) if alloc.desired == "run"]
    replacing, new, work = list[Slot](), list[Slot](), dict[str, Work]()
    for group in job.groups:
        outdated, in_place = [], 0
        for alloc in sorted(outcome.update, key=lambda alloc: (alloc.index, alloc.node)):
            if alloc.group != group.name:
                continue
            if _updates_in_place(snapshot, job, group, alloc, plan):
                plan, in_place = plan.having(updated_in_place(alloc, job)), in_place + 1
            else:
                node = alloc.node if job.per_node else None
                outdated.append(Slot(group, alloc.index, alloc, node=node))
        wanted = [slot for slot in outcome.place if slot.group is group]
        work[group.name] = Work(len(outdated), in_place, len(wanted))
        allocs = [alloc for alloc in staying if alloc.group == group.name]
        allowed, added = paced(snapshot, job, group, allocs, outdated, wanted)
        replacing, new = replacing + allowed, new + added
    if job.per_node:
        plan = _place_on_every_node(snapshot, job, replacing, new, plan, choose)
    else:
        plan = _place_count(snapshot, job, replacing, new, plan, choose)
        plan = plan.having(*_follow_ups(snapshot, job, plan))
    return enrolled(snapshot, job, work, plan)


def _updates_in_place(snapshot: Cluster, job: Job, group: Group, alloc: Alloc, plan: Plan) -> bool:
    """It keeps its grant, so the node need not be eligible, and what is stopping is no bar."""
    if is_destructive(alloc, group):
        return False
    node = snapshot.nodes[alloc.node]
    others = [each for each in plan.holders(snapshot) if each.live and each.id != alloc.id]
    neighbours = [each for each in others if each.node == node.name]
    return allows(snapshot, job, group, node, others) and still_fits(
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


def _place_count(
    snapshot: Cluster, job: Job, replacing: list[Slot], new: list[Slot], plan: Plan, choose: Choose
) -> Plan:
    """Greedy: replacements first, and a group's first failure at the present version ends its
    turn. An allocation is stopped only if its replacement is placed; an unknown one not even then.
    """
    over = set[str]()
    for slots in (replacing, new):
        for slot in _group_by_group(slots, choose):
            if slot.group.name in over:
                continue
            trial = plan
            previous = slot.previous and plan.allocs.get(slot.previous.id, slot.previous)
            if previous and previous.desired == "run":
                unknown = previous.client == "unknown"
                trial = (
                    plan.having(replace(previous, superseded=True))
                    if unknown
                    else plan.stopping(previous)
                )
            used = [
                alloc.index
                for alloc in trial.allocs_of_job(snapshot)
                if (alloc.group, alloc.canary) == (slot.group.name, slot.canary)
                and fills_slot(alloc, job)
            ]
            named = replace(slot, index=free_index(slot.index, used))
            placed = place(snapshot, job, named, trial, choose)
            plan = placed or plan.lacking(slot.group.name, refused(snapshot, job, slot, trial))
            if not (placed or slot.older):
                over.add(slot.group.name)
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
            plan = place(snapshot, job, slot, plan, choose) or plan.lacking(
                slot.group.name, refused(snapshot, job, slot, plan)
            )
    return plan


def _group_by_group(slots: list[Slot], choose: Choose) -> Iterator[Slot]:
    names = sorted({slot.group.name for slot in slots})
    while names:
        name = choose("group", names)
        names = [other for other in names if other != name]
        yield from (slot for slot in slots if slot.group.name == name)
