"""Victims are outranked and needed; and where victims would do, the job is placed."""

from collections.abc import Iterator

from allocheck.checks.rules.allocs import names
from allocheck.checks.rules.base import Breach, Exemption, Verdict, step_rule
from allocheck.checks.rules.candidates import Candidate, candidates_among
from allocheck.checks.rules.exemptions import (
    CHANGED_IN_BURST,
    DEVICE_ORDER,
    MIXED_CORE_SPEEDS,
    PURGED_IN_BURST,
    RECONNECTING_NODE,
)
from allocheck.checks.rules.refusals import OF_REFUSALS, refused_nodes
from allocheck.checks.rules.seen import first_seen, may_hide_placements
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.devices import order_matters
from allocheck.spec.allocation.slots import Slot
from allocheck.spec.model import Alloc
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
    rank=4040,
    only_if="stopped",
    evidence="Docs, preemption.",
    exemptions=(PURGED_IN_BURST,),
    severity="critical",
)
def outranked(step: Step) -> Iterator[Verdict]:
    evictor = {victim: alloc for alloc in step.placed for victim in alloc.victims}
    for victim in (it for it in step.stopped if it.desired == "evict"):
        alloc = evictor.get(victim.id)
        if alloc is None and may_hide_placements(step):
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
        elif all(alloc.job.type not in it.preemption for it in step.snapshots):
            expected = f"{alloc.job.type} jobs do not preempt"
            yield Breach(expected, f"{alloc.name} evicted {victim.address}")


def priorities(step: Step, alloc: Alloc) -> set[int]:
    """The priorities that an allocation may have had when the plan was made."""
    old = (step.earlier(alloc) or alloc).job
    versions = [alloc.job, *[old] * (old.version != alloc.job.version)]
    if step.is_burst:
        versions += filter(None, step.versions(alloc.job.id))
    return {it.priority for it in versions}


def evictions(step: Step) -> Iterator[tuple[Alloc, list[Alloc]]]:
    for alloc in step.placed:
        victims = (it for it in step.stopped if it.id in alloc.victims)
        if evicted := [it for it in victims if it.desired == "evict"]:
            yield alloc, evicted


@step_rule(
    "preemption.needed",
    "An allocation evicts nothing if it fits without eviction: on its node or, for a service or "
    "batch job, on any other.",
    rank=4050,
    only_if="placed",
    evidence="Docs, preemption. Source: `selectNextOption` preempts only when no node has room.",
    exemptions=(PURGED_IN_BURST, CHANGED_IN_BURST, RECONNECTING_NODE, DEVICE_ORDER),
    severity="critical",
)
def needed(step: Step) -> Iterator[Verdict]:
    for alloc, evicted in evictions(step):
        # All else that the same plan placed counts, since its order within the plan is free.
        holders = [it for it in step.placed if it.placed_in <= alloc.placed_in and it is not alloc]
        holders += [it for it in first_seen(step, alloc.job.id, alloc).allocs.values() if it.holds]
        slot = Slot(alloc.ask, alloc.index)
        here = [it for it in holders if it.node == alloc.node]
        found = [Candidate(alloc.job, slot, step.after.nodes[alloc.node], here)]
        if not alloc.job.per_node:
            anywhere = candidates_among(step.after, alloc.job, slot, holders)
            found += (it for it in anywhere if it.node.name != alloc.node)
        for candidate in (it for it in found if it.has_room):
            yield _why_it_may_be_full(step, alloc, candidate) or Breach(
                f"{alloc.name} fits {candidate.node.name} as it is ({candidate.room})",
                f"it evicted {names(evicted)}",
            )


def _why_it_may_be_full(step: Step, alloc: Alloc, candidate: Candidate) -> Exemption | None:
    name = candidate.node.name
    if may_hide_placements(step):
        return PURGED_IN_BURST
    if name != alloc.node:
        has_changed = step.sent.nodes != step.before.nodes or len(step.versions(alloc.job.id)) > 2
        if step.is_burst and has_changed:
            return CHANGED_IN_BURST
        if step.was_silent(name):
            return CHANGED_IN_BURST if step.is_burst else RECONNECTING_NODE
    return DEVICE_ORDER if candidate.order_matters else None


def doubt_about_pick(candidate: Candidate) -> Exemption | None:
    """Why the fit may depend on which devices or cores the scheduler picks."""
    node, group = candidate.node, candidate.slot.group
    if order_matters(node, group):
        return DEVICE_ORDER
    return MIXED_CORE_SPEEDS if node.core_speeds and any(it.cores for it in group.tasks) else None


@step_rule(
    "preemption.placed",
    "With preemption on, an evaluated job is not left missing an allocation for which outranked "
    "allocations could make room.",
    rank=6070,
    evidence="Docs, preemption.",
    exemptions=(*OF_REFUSALS, MIXED_CORE_SPEEDS, VICTIM_UPDATED),
)
def placed(step: Step) -> Iterator[Verdict]:
    after = step.after
    for job_id in sorted(step.scheduled | (step.before.blocked if step.freed else set())):
        if job_id not in after.jobs or after.jobs[job_id].type not in after.preemption:
            continue
        for candidate in refused_nodes(step, job_id):
            if isinstance(candidate, Exemption):
                yield candidate
                continue
            job, group, node = candidate.job, candidate.slot.group, candidate.node
            # A blocked job need wake only for a node that suits it.
            woken = node.name in step.freed and job_id in after.blocked
            if candidate.has_room or not (woken or job_id in step.scheduled):
                continue
            if not could_make_room(job, group, node, candidate.holders):
                continue
            victims = [each for each in candidate.holders if may_evict(job, each)]
            if doubt := doubt_about_pick(candidate):
                yield doubt
            elif _were_out_of_reach(step, candidate, victims):
                yield VICTIM_UPDATED
            else:
                yield Breach(
                    f"{candidate.name}, at priority {job.priority}, is placed on {node.name} by "
                    f"evicting from {names(victims)}",
                    "it is not placed",
                )


def _were_out_of_reach(step: Step, candidate: Candidate, victims: list[Alloc]) -> bool:
    """Whether an update lowered a victim's priority, which may have come after the job's turn."""
    held = (it for it in step.before.allocs_on(candidate.node.name) if it.holds)
    outranking = {it.job.id for it in held if not may_evict(candidate.job, it)}
    fresh = {it.id for it in step.placed_or_updated}
    return any(it.id in fresh and it.job.id in outranking for it in victims)
