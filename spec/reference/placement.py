"""Placing one allocation: find the nodes that could take it, and choose one."""

from collections.abc import Sequence
from dataclasses import replace

from allocheck.spec.choices import Choose, canonical
from allocheck.spec.cluster import Alloc, Cluster, Grant, alloc_id
from allocheck.spec.distinct import admits, limits
from allocheck.spec.feasibility import unsuitable
from allocheck.spec.jobs import Group, Job
from allocheck.spec.nodes import Node
from allocheck.spec.preemption import could_make_room, pick_victims
from allocheck.spec.reconciler import Slot
from allocheck.spec.reference.plan import Plan
from allocheck.spec.rescheduling import inherited_attempts
from allocheck.spec.resources import fits, offer
from allocheck.spec.scoring import score


def allows(snapshot: Cluster, job: Job, group: Group, node: Node, holders: Sequence[Alloc]) -> bool:
    """Constraints and distinctness, which preemption never solves."""
    if unsuitable(job, group, node):
        return False
    siblings = [alloc for alloc in holders if alloc.job.id == job.id]
    live = [alloc for alloc in siblings if alloc.live]
    # A stopping allocation still occupies its host, but no longer counts toward a property.
    return all(
        admits(
            limit, node, siblings if limit.operator == "distinct_hosts" else live, snapshot.nodes
        )
        for limit in limits(job, group)
    )


def place(snapshot: Cluster, job: Job, slot: Slot, plan: Plan, choose: Choose) -> Plan | None:
    """The plan with the slot filled, or None if no node can take it."""
    group, holders = slot.group, plan.holders(snapshot)
    nodes = [
        node
        for node in snapshot.nodes.values()
        if node.takes_work
        and slot.node in (None, node.name)
        and allows(snapshot, job, group, node, holders)
    ]
    held = {node.name: [alloc for alloc in holders if alloc.node == node.name] for node in nodes}
    able = [node for node in nodes if fits(node, group, held[node.name])]
    if not able and job.type in snapshot.preemption:
        able = [node for node in nodes if could_make_room(job, group, node, held[node.name])]
    if not able:
        return None

    def rank(node: Node) -> tuple[int, str]:
        grant, _, staying = _take(job, group, node, held[node.name], canonical)
        return -score(job, group, node, grant, staying, _failed_on(slot)), node.name

    name = choose("node", [node.name for node in sorted(able, key=rank)])
    grant, victims, _ = _take(job, group, snapshot.nodes[name], held[name], choose)
    alloc = Alloc("", job, group.name, slot.index, name, grant)
    namesakes = sum(other.address == alloc.address for other in snapshot.allocs_of(job.id))
    previous = slot.previous
    alloc = replace(
        alloc,
        id=alloc_id(job.id, group.name, slot.index, name, namesakes),
        previous=previous.id if previous else None,
        victims=tuple(sorted(victim.id for victim in victims)),
        attempts=inherited_attempts(previous, snapshot.now_s)
        if previous and slot.rescheduled
        else (),
    )
    # A victim that is stopping already gives up its room, and is otherwise left as it is.
    evicted = [replace(each, desired="evict") if each.live else each for each in victims]
    return plan.having(*evicted, alloc)


def _take(
    job: Job, group: Group, node: Node, holders: list[Alloc], choose: Choose
) -> tuple[Grant, list[Alloc], list[Alloc]]:
    """The grant on a node that is able to give one, the victims, and who stays."""
    victims = pick_victims(job, group, node, holders, choose)
    staying = [alloc for alloc in holders if all(alloc is not victim for victim in victims)]
    grant = offer(node, group, staying, choose)
    if isinstance(grant, str):
        raise AssertionError(f"{node.name} is still short of {grant}")
    return grant, victims, staying


def _failed_on(slot: Slot) -> set[str]:
    previous = slot.previous
    if previous is None:
        return set()
    earlier = {attempt.failed_on for attempt in previous.attempts}
    return earlier | {previous.node} if previous.client == "failed" else earlier
