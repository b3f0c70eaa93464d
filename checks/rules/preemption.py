"""Victims are outranked and needed; and where victims would do, the job is placed."""

from collections.abc import Iterator

from allocheck.checks.rules.base import Breach, Exemption, Verdict, names, step_rule
from allocheck.checks.rules.exemptions import (
    CHANGED_IN_BURST,
    DEVICE_ORDER,
    MIXED_CORE_SPEEDS,
    PURGED_IN_BURST,
    RECONNECTING_NODE,
)
from allocheck.checks.rules.missing import OF_OPENINGS, Opening, openings, openings_among
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.devices import order_matters
from allocheck.spec.allocation.slots import Slot
from allocheck.spec.model import Alloc, Group, Node
from allocheck.spec.model.constants import PRIORITY_GAP
from allocheck.spec.preemption.priorities import could_make_room, may_evict, outranks

VICTIM_UPDATED = Exemption(
    "victim-updated",
    "An update in the same step changed the priority of an allocation on the node, before or after "
    "the plan was made.",
    "Source: `filterAndGroupPreemptibleAllocs` reads the priority of the version that each "
    "allocation runs.",
)


@step_rule(
    "preemption.outranked",
    f"An allocation is evicted only by one of another job on its node, {PRIORITY_GAP} or more "
    "priorities higher, whose type of job has preemption switched on.",
    evidence="Docs, preemption.",
    exemptions=(PURGED_IN_BURST,),
    severity="critical",
)
def outranked(step: Step) -> Iterator[Verdict]:
    evictor = {victim: alloc for alloc in step.placed for victim in alloc.victims}
    for victim in (it for it in step.stopped if it.desired == "evict"):
        alloc = evictor.get(victim.id)
        if alloc is None and step.may_hide_placements:
            yield PURGED_IN_BURST
        elif alloc is None or alloc.node != victim.node:
            expected = f"{victim.address} is evicted only to make room on its node"
            yield Breach(expected, "nothing took its place")
        elif alloc.job.id == victim.job.id or not outranks(
            max(priorities(step, alloc)), min(priorities(step, victim))
        ):
            yield Breach(
                f"{alloc.name}, at priority {alloc.job.priority}, evicts only other jobs of "
                f"priority {alloc.job.priority - PRIORITY_GAP} or less",
                f"it evicted {victim.address}, at priority {victim.job.priority}",
            )
        elif alloc.job.type not in step.after.preemption:
            expected = f"{alloc.job.type} jobs do not preempt"
            yield Breach(expected, f"{alloc.name} evicted {victim.address}")


def priorities(step: Step, alloc: Alloc) -> set[int]:
    """Those that it may have had when the plan was made."""
    old = (step.earlier(alloc) or alloc).job
    versions = [alloc.job, *[old] * (old.version != alloc.job.version)]
    if step.is_burst:
        versions += filter(None, step.versions(alloc.job.id))
    return {it.priority for it in versions}


def evictions(step: Step) -> Iterator[tuple[Alloc, list[Alloc]]]:
    for alloc in step.placed:
        if evicted := [
            it for it in step.stopped if it.id in alloc.victims and it.desired == "evict"
        ]:
            yield alloc, evicted


@step_rule(
    "preemption.needed",
    "An allocation evicts nothing if it fits without eviction: on its node or, for a service or "
    "batch job, on any other.",
    evidence="Docs, preemption. Source: `selectNextOption` preempts only when no node has room.",
    exemptions=(PURGED_IN_BURST, CHANGED_IN_BURST, RECONNECTING_NODE, DEVICE_ORDER),
    severity="critical",
)
def needed(step: Step) -> Iterator[Verdict]:
    for alloc, evicted in evictions(step):
        # All else that the same plan placed counts, since its order within the plan is free.
        holders = [it for it in step.placed if it.placed_in <= alloc.placed_in and it is not alloc]
        holders += [it for it in step.first_seen(alloc.job.id, alloc).allocs.values() if it.holds]
        slot = Slot(alloc.ask, alloc.index)
        here = [it for it in holders if it.node == alloc.node]
        found = [Opening(alloc.job, slot, step.after.nodes[alloc.node], here)]
        if not alloc.job.per_node:
            found += (
                it
                for it in openings_among(step.after, alloc.job, slot, holders)
                if it.node.name != alloc.node
            )
        for opening in (it for it in found if it.has_room):
            yield _why_it_may_be_full(step, alloc, opening) or Breach(
                f"{alloc.name} fits {opening.node.name} as it is ({opening.room})",
                f"it evicted {names(evicted)}",
            )


def _why_it_may_be_full(step: Step, alloc: Alloc, opening: Opening) -> Exemption | None:
    name = opening.node.name
    if step.may_hide_placements:
        return PURGED_IN_BURST
    if (
        name != alloc.node
        and step.is_burst
        and (step.sent.nodes != step.before.nodes or len(step.versions(alloc.job.id)) > 2)
    ):
        return CHANGED_IN_BURST
    if name != alloc.node and step.was_silent(name):
        return CHANGED_IN_BURST if step.is_burst else RECONNECTING_NODE
    return DEVICE_ORDER if opening.order_matters else None


def picks_among_speeds(node: Node, group: Group) -> bool:
    return bool(node.core_speeds) and any(task.cores for task in group.tasks)


@step_rule(
    "preemption.placed",
    "With preemption on, an evaluated job is not left missing an allocation for which outranked "
    "allocations could make room.",
    evidence="Docs, preemption.",
    exemptions=(*OF_OPENINGS, MIXED_CORE_SPEEDS, VICTIM_UPDATED),
)
def placed(step: Step) -> Iterator[Verdict]:
    after = step.after
    for job_id in sorted(step.scheduled | (step.before.blocked if step.freed else set())):
        if job_id not in after.jobs or after.jobs[job_id].type not in after.preemption:
            continue
        for opening in openings(step, job_id):
            if isinstance(opening, Exemption):
                yield opening
                continue
            job, group, node = opening.job, opening.slot.group, opening.node
            # A blocked job need wake only for a node that suits it.
            woken = node.name in step.freed and job_id in after.blocked
            if opening.has_room or not (woken or job_id in step.scheduled):
                continue
            if not could_make_room(job, group, node, opening.holders):
                continue
            victims = [each for each in opening.holders if may_evict(job, each)]
            if order_matters(node, group):
                yield DEVICE_ORDER
            elif picks_among_speeds(node, group):
                yield MIXED_CORE_SPEEDS
            elif _were_out_of_reach(step, opening, victims):
                yield VICTIM_UPDATED
            else:
                yield Breach(
                    f"{opening.name}, at priority {job.priority}, is placed on {node.name} by "
                    f"evicting from {names(victims)}",
                    "it is not placed",
                )


def _were_out_of_reach(step: Step, opening: Opening, victims: list[Alloc]) -> bool:
    """Whether an update lowered a victim's priority, which may have come after the job's turn."""
    held = (it for it in step.before.allocs_on(opening.node.name) if it.holds)
    outranking = {it.job.id for it in held if not may_evict(opening.job, it)}
    fresh = {it.id for it in step.placed} | {new.id for _, new in step.updated}
    return any(it.id in fresh and it.job.id in outranking for it in victims)
