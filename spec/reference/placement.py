"""Placing one allocation: find the nodes that could take it, and choose one.

The candidates are the ready, eligible nodes that are feasible and distinct enough. Of those, the
best-scoring one with room is taken; but a group with a `sticky` disk goes back to its predecessor's
node if it fits there. Only if no candidate has room is preemption tried, so an empty node is taken
before anything is evicted:

>>> from allocheck.spec.reference.examples import ev, job, listing, node, play
>>> full = play(node("n1"), ev.SetPreemption(("service",)), job("low", memory_mb=1000))
>>> print(listing(play(node("n2"), job("high", priority=90), start=full)))
low.app[0]@n1 run pending
high.app[0]@n2 run pending
"""

from collections.abc import Sequence

from allocheck.spec.allocation.distinct import admits, limits
from allocheck.spec.allocation.feasibility import unsuitable
from allocheck.spec.allocation.resources import fits, offer, shortage
from allocheck.spec.allocation.scoring import failed_on, score, terms
from allocheck.spec.allocation.slots import Slot
from allocheck.spec.allocation.volumes import why_refused
from allocheck.spec.model import Alloc, Cluster, Grant, Group, Job, Node, alloc_id, replace
from allocheck.spec.model.choices import Choose, canonical
from allocheck.spec.preemption.priorities import could_make_room
from allocheck.spec.preemption.victims import pick_victims
from allocheck.spec.reference.plan import Plan
from allocheck.spec.rescheduling.backoff import inherited_attempts


def allows(snapshot: Cluster, job: Job, slot: Slot, node: Node, holders: Sequence[Alloc]) -> bool:
    """Constraints, volumes and distinctness, which preemption never solves."""
    group = slot.group
    if unsuitable(job, group, node) or why_refused(snapshot, job, group, slot.index, node, holders):
        return False
    siblings = [alloc for alloc in holders if alloc.job.id == job.id]
    live = [alloc for alloc in siblings if alloc.live]
    # A stopping allocation still occupies its host, but no longer counts toward a property.
    counted = {"distinct_hosts": siblings, "distinct_property": live}
    return all(admits(it, node, counted[it.operator], snapshot.nodes) for it in limits(job, group))


def candidates(snapshot: Cluster, job: Job, slot: Slot, holders: Sequence[Alloc]) -> list[Node]:
    return [
        node
        for node in snapshot.nodes.values()
        if node.takes_work
        and slot.node in (None, node.name)
        and allows(snapshot, job, slot, node, holders)
    ]


def refused(snapshot: Cluster, job: Job, slot: Slot, trial: Plan) -> frozenset[str]:
    """Why `place` gave nothing."""
    holders = trial.holders(snapshot)
    reasons = (
        shortage(node, slot.group, [alloc for alloc in holders if alloc.node == node.name])
        for node in candidates(snapshot, slot.older or job, slot, holders)
    )
    return frozenset(filter(None, reasons))


def place(snapshot: Cluster, job: Job, slot: Slot, plan: Plan, choose: Choose) -> Plan | None:
    """The plan with the slot filled, or None if no node can take it."""
    job, group, previous = slot.older or job, slot.group, slot.previous

    # 1. The nodes that could take it.
    holders = plan.holders(snapshot)
    nodes = candidates(snapshot, job, slot, holders)
    held = {node.name: [alloc for alloc in holders if alloc.node == node.name] for node in nodes}
    able = [node for node in nodes if fits(node, group, held[node.name])]
    if group.sticky and previous:
        able = [node for node in able if node.name == previous.node] or able
    if not able and job.type in snapshot.preemption:
        able = [node for node in nodes if could_make_room(job, group, node, held[node.name])]
    if not able:
        return None

    # 2. The best of them.
    def score_of(node: Node) -> int:
        grant, victims = _take(job, group, node, held[node.name], canonical)
        staying = [alloc for alloc in holders if all(alloc is not victim for victim in victims)]
        return score(terms(snapshot, job, group, node, grant, staying, failed_on(previous)))

    scores = {node.name: score_of(node) for node in able}
    name = choose("node", sorted(scores, key=lambda name: (-scores[name], name)))

    # 3. What it gets there, and who must go.
    grant, victims = _take(job, group, snapshot.nodes[name], held[name], choose)
    if snapshot.oversubscription:
        pairs = zip(grant.tasks, group.tasks, strict=True)
        tasks = tuple(replace(given, memory_max_mb=task.memory_max_mb) for given, task in pairs)
        grant = replace(grant, tasks=tasks)
    alloc = Alloc("", job, group.name, slot.index, name, grant, canary=slot.canary)
    namesakes = sum(other.address == alloc.address for other in plan.allocs_of_job(snapshot))
    attempts = inherited_attempts(previous, snapshot.now_s) if previous and slot.rescheduled else ()
    alloc = replace(
        alloc,
        id=alloc_id(job.id, group.name, slot.index, name, namesakes),
        previous=previous.id if previous else None,
        victims=tuple(sorted(victim.id for victim in victims)),
        attempts=attempts,
        score=scores[name] if group.disconnect.lost_after_s else 0,
    )
    # A victim that is stopping already gives up its room, and is otherwise left as it is.
    evicted = [replace(each, desired="evict") if each.live else each for each in victims]
    return plan.having(*evicted, alloc)


def _take(
    job: Job, group: Group, node: Node, holders: list[Alloc], choose: Choose
) -> tuple[Grant, list[Alloc]]:
    """The grant on a node that is able to give one, and the victims that it costs."""
    victims = pick_victims(job, group, node, holders, choose)
    staying = [alloc for alloc in holders if all(alloc is not victim for victim in victims)]
    grant = offer(node, group, staying, choose)
    if isinstance(grant, str):
        raise AssertionError(f"{node.name} is still short of {grant}")
    return grant, victims
