"""Victims are outranked and needed; and where victims would do, the job is placed."""

from collections.abc import Iterator

from allocheck.checks.rules.base import Breach, Step, names, step_rule
from allocheck.checks.rules.causes import complication, refusal, unwoken_by
from allocheck.checks.rules.missing import Opening, goes_unnoticed, openings
from allocheck.spec.cluster import Alloc
from allocheck.spec.constants import PRIORITY_GAP
from allocheck.spec.devices import asks_of, order_matters
from allocheck.spec.preemption import could_make_room, may_evict
from allocheck.spec.reconciler import Slot
from allocheck.spec.records import replace
from allocheck.spec.resources import offer


@step_rule(
    "preemption.outranked",
    f"An allocation is evicted only by one of another job on its node, {PRIORITY_GAP} or more "
    "priorities higher, whose type of job has preemption switched on.",
)
def outranked(step: Step) -> Iterator[Breach]:
    evictor = {victim: alloc for alloc in step.placed for victim in alloc.victims}
    for victim in step.stopped:
        if victim.desired != "evict":
            continue
        alloc = evictor.get(victim.id)
        if alloc is None or alloc.node != victim.node:
            expected = f"{victim.address} is evicted only to make room on its node"
            yield Breach(expected, "nothing took its place", ("unclaimed",))
        elif not may_evict(alloc.job, victim):
            yield Breach(
                f"{alloc.name}, at priority {alloc.job.priority}, evicts only other jobs of "
                f"priority {alloc.job.priority - PRIORITY_GAP} or less",
                f"it evicted {victim.address}, at priority {victim.job.priority}",
                ("priority",),
            )
        elif alloc.job.type not in step.after.preemption:
            expected = f"{alloc.job.type} jobs do not preempt"
            yield Breach(expected, f"{alloc.name} evicted {victim.address}", ("switched-off",))


@step_rule(
    "preemption.needed", "An allocation evicts nothing on a node where it fits without eviction."
)
def needed(step: Step) -> Iterator[Breach]:
    for alloc in step.placed:
        evicted = [a for a in step.stopped if a.id in alloc.victims and a.desired == "evict"]
        if not evicted:
            continue
        # All else that the same plan put there counts, since its order within the plan is free.
        holders = [
            each
            for each in step.after.allocs_on(alloc.node)
            if each.holds and each.placed_in <= alloc.placed_in and each is not alloc
        ]
        slot = Slot(alloc.ask, alloc.index)
        opening = Opening(alloc.job, slot, step.after.nodes[alloc.node], holders)
        if opening.has_room and not order_matters(opening.node, alloc.ask):
            yield Breach(
                f"{alloc.name} fits {alloc.node} as it is ({opening.room})",
                f"it evicted {names(evicted)}",
                (complication(step.after, opening),),
            )


@step_rule(
    "preemption.placed",
    "With preemption on, an evaluated job is not left missing an allocation for which outranked "
    "allocations could make room.",
)
def placed(step: Step) -> Iterator[Breach]:
    after = step.after
    for job_id in sorted(step.evaluated | (step.before.blocked if step.freed else set())):
        if job_id not in after.jobs or after.jobs[job_id].type not in after.preemption:
            continue
        for opening in openings(step, job_id):
            job, group, node = opening.job, opening.slot.group, opening.node
            # A blocked job need wake only for a node that suits it.
            woken = node.name in step.freed and job_id in after.blocked
            asked = (woken or job_id in step.evaluated) and not goes_unnoticed(step, opening)
            if opening.has_room or not asked:
                continue
            # Cores are picked before victims are, and with mixed speeds the pick decides the fit.
            if node.core_speeds and any(task.cores for task in group.tasks):
                continue
            if could_make_room(job, group, node, opening.holders):
                victims = [each for each in opening.holders if may_evict(job, each)]
                if _were_out_of_reach(step, opening, victims):
                    continue
                yield refusal(
                    f"{opening.name}, at priority {job.priority}, is placed on {node.name} by "
                    f"evicting from {names(victims)}",
                    "it is not placed",
                    unwoken_by(step, job_id) or _hardest_shortage(step, opening, victims),
                )


def _were_out_of_reach(step: Step, opening: Opening, victims: list[Alloc]) -> bool:
    """Whether an update lowered a victim's priority, which may have come after the job's turn."""
    held = (it for it in step.before.allocs_on(opening.node.name) if it.holds)
    outranking = {it.job.id for it in held if not may_evict(opening.job, it)}
    fresh = {it.id for it in step.placed} | {new.id for _, new in step.updated}
    return any(it.id in fresh and it.job.id in outranking for it in victims)


def _hardest_shortage(step: Step, opening: Opening, victims: list[Alloc]) -> str:
    """A cause tag: what the victims had to give up."""
    node, group, holders = opening.node, opening.slot.group, opening.holders
    bare = replace(group, ports=(), tasks=tuple(replace(it, devices=()) for it in group.tasks))
    if offer(node, bare, holders) == "cores":
        return "cores"
    static = {port.static for port in group.ports}
    drawn = {  # the numbers that victims hold as dynamic ports
        port.number
        for victim in victims
        for port in victim.grant.ports
        if all(port.number != asked.static for asked in victim.ask.ports)
    }
    dynamic_only = replace(group, ports=tuple(port for port in group.ports if not port.static))
    if static & drawn or "dynamic-port" in (
        offer(node, it, holders) for it in (group, dynamic_only)
    ):
        return "dynamic-port"
    tag = complication(step.after, opening)
    several = len(asks_of(group)) > 1
    is_device_matter = tag in ("plain", "devices-differ") or (several and tag == "other-namespace")
    if is_device_matter and offer(node, replace(group, ports=()), holders) == "devices":
        if offer(node, group, holders) != "devices":
            return "port-and-device"
        return "several-devices" if several else "device"
    return "static-port" if tag == "plain" and offer(node, group, holders) == "static-port" else tag
