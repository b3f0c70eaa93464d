"""Victims are outranked and needed; and where victims would do, the job is placed."""

from collections.abc import Callable, Iterator

from allocheck.checks.rules.base import Breach, Exemption, Verdict, names, step_rule
from allocheck.checks.rules.causes import complication, refusal, unwoken_by
from allocheck.checks.rules.exemptions import (
    CHANGED_IN_BURST,
    DEVICE_ORDER,
    MIXED_CORE_SPEEDS,
    PURGED_IN_BURST,
    RANKING_FEATURES,
    RECONNECTING_NODE,
)
from allocheck.checks.rules.missing import OF_OPENINGS, Opening, openings, openings_among
from allocheck.checks.rules.placements import NO_ORDER_FITS, TOO_MANY_ORDERS, Orders
from allocheck.checks.rules.step import Step
from allocheck.spec.cluster import Alloc
from allocheck.spec.constants import PRIORITY_GAP
from allocheck.spec.devices import asks_of, order_matters
from allocheck.spec.jobs import Group
from allocheck.spec.nodes import Node
from allocheck.spec.preemption import could_make_room, may_evict, outranks
from allocheck.spec.reconciler import Slot
from allocheck.spec.records import replace
from allocheck.spec.resources import fits, offer

GREEDY = Exemption(
    "greedy-victims",
    "A target that ranks in its own way took victims from the lowest priority up until the group "
    "fitted, and did not go back to spare an earlier one.",
    "Docs, preemption: that order is all that is documented. Going back is Nomad's refinement.",
)
STOPPING_NOT_TAKEN = Exemption(
    "stopping-not-taken",
    "A target that ranks in its own way would have needed the room of a lower priority's "
    "allocation that is stopping already.",
    "Docs, preemption: they speak of evicting what runs. Taking what is stopping is Nomad's own.",
)
VICTIM_UPDATED = Exemption(
    "victim-updated",
    "An update in the same step changed the priority of an allocation on the node, before or after "
    "the plan was made.",
    "Source: `filterAndGroupPreemptibleAllocs` reads the priority of the version that each "
    "allocation runs.",
)
_OF_VICTIMS = (
    PURGED_IN_BURST,
    DEVICE_ORDER,
    MIXED_CORE_SPEEDS,
    VICTIM_UPDATED,
    TOO_MANY_ORDERS,
    NO_ORDER_FITS,
)


@step_rule(
    "preemption.outranked",
    f"An allocation is evicted only by one of another job on its node, {PRIORITY_GAP} or more "
    "priorities higher, whose type of job has preemption switched on.",
    evidence="Docs, preemption.",
    exemptions=(PURGED_IN_BURST,),
)
def outranked(step: Step) -> Iterator[Verdict]:
    evictor = {victim: alloc for alloc in step.placed for victim in alloc.victims}
    for victim in (it for it in step.stopped if it.desired == "evict"):
        alloc = evictor.get(victim.id)
        if alloc is None and step.may_hide_placements:
            yield PURGED_IN_BURST
        elif alloc is None or alloc.node != victim.node:
            expected = f"{victim.address} is evicted only to make room on its node"
            yield Breach(expected, "nothing took its place", ("unclaimed",))
        elif alloc.job.id == victim.job.id or not outranks(
            max(_priorities(step, alloc)), min(_priorities(step, victim))
        ):
            yield Breach(
                f"{alloc.name}, at priority {alloc.job.priority}, evicts only other jobs of "
                f"priority {alloc.job.priority - PRIORITY_GAP} or less",
                f"it evicted {victim.address}, at priority {victim.job.priority}",
                ("priority",),
            )
        elif alloc.job.type not in step.after.preemption:
            expected = f"{alloc.job.type} jobs do not preempt"
            yield Breach(expected, f"{alloc.name} evicted {victim.address}", ("switched-off",))


def _priorities(step: Step, alloc: Alloc) -> set[int]:
    """Those that it may have had when the plan was made."""
    versions = [alloc.job]
    if step.is_burst:
        versions += [(step.earlier(alloc) or alloc).job, *filter(None, step.versions(alloc.job.id))]
    return {it.priority for it in versions}


def _evictions(step: Step) -> Iterator[tuple[Alloc, list[Alloc]]]:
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
)
def needed(step: Step) -> Iterator[Verdict]:
    for alloc, evicted in _evictions(step):
        # All else that the same plan placed counts, since its order within the plan is free.
        holders = [it for it in step.placed if it.placed_in <= alloc.placed_in and it is not alloc]
        holders += [it for it in step.first_seen(alloc.job.id).allocs.values() if it.holds]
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
                (complication(step.after, opening),),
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


@step_rule(
    "preemption.lowest-first",
    "An allocation evicts none of a higher priority while those of lower ones on the node would "
    "make room.",
    evidence="Docs, preemption: victims are selected starting from the lowest priority.",
    exemptions=(STOPPING_NOT_TAKEN, *_OF_VICTIMS),
    harmless=True,
)
def lowest_first(step: Step) -> Iterator[Verdict]:
    return _in_every_order(step, _passed_over)


def _passed_over(
    step: Step, opening: Opening, alloc: Alloc, evicted: list[Alloc]
) -> Verdict | None:
    top = max(evicted, key=lambda it: it.job.priority)
    lower = [it for it in opening.holders if it.job.priority < top.job.priority]
    lower = [it for it in lower if it.job.id != alloc.job.id]
    if not (lower and _fits_without(opening, {it.id for it in lower})):
        return None
    needs_stopping = not _fits_without(opening, {it.id for it in lower if it.live})
    if needs_stopping and step.features.isdisjoint(RANKING_FEATURES):
        return STOPPING_NOT_TAKEN
    return Breach(
        f"{alloc.name} makes room on {alloc.node} by evicting from {names(lower)}",
        f"it evicted {top.address}, at the higher priority {top.job.priority}",
        (_shortage(step, opening),),
    )


@step_rule(
    "preemption.minimal",
    "An allocation evicts no victim that it would fit beside, once its other victims are gone.",
    evidence="Source: `filterSuperset` is there to drop the victims that are not needed.",
    exemptions=(GREEDY, *_OF_VICTIMS),
    harmless=True,
)
def minimal(step: Step) -> Iterator[Verdict]:
    return _in_every_order(step, _too_many)


def _too_many(step: Step, opening: Opening, alloc: Alloc, evicted: list[Alloc]) -> Verdict | None:
    spare = [it for it in evicted if _fits_without(opening, set(alloc.victims) - {it.id})]
    if not spare:
        return None
    victims = [it for it in opening.holders if it.id in alloc.victims]  # those stopping too
    top = max(it.job.priority for it in victims)
    last_was_needed = any(
        it.job.priority == top and not _fits_without(opening, set(alloc.victims) - {it.id})
        for it in victims
    )
    if last_was_needed and step.features.isdisjoint(RANKING_FEATURES):
        return GREEDY
    return Breach(
        f"{alloc.name} spares {spare[0].address}, which it fits beside",
        f"it evicted {names(evicted)}",
        (_shortage(step, opening),),
    )


def _fits_without(opening: Opening, victims: set[str]) -> bool:
    staying = [it for it in opening.holders if it.id not in victims]
    return fits(opening.node, opening.slot.group, staying)


def _in_every_order(
    step: Step, judge: Callable[[Step, Opening, Alloc, list[Alloc]], Verdict | None]
) -> Iterator[Verdict]:
    for alloc, evicted in _evictions(step):
        orders, node = Orders(step, alloc, alloc.node), step.after.nodes[alloc.node]
        verdicts: list[Verdict | None] = []
        for holders in orders.holders():
            here = [it for it in holders if it.node == node.name]
            opening = Opening(alloc.job, Slot(alloc.ask, alloc.index), node, here)
            # In an order in which its victims were not enough, it cannot have gone there. Where
            # the holders are only an upper bound, nothing can be ruled out.
            if _fits_without(opening, set(alloc.victims)) or not _are_exact(step, alloc, here):
                # What an earlier placement of the plan has evicted is no victim of this one's.
                own = [it for it in evicted if any(each.id == it.id and each.live for each in here)]
                verdicts.append(judge(step, opening, alloc, own) if own else None)
        if not verdicts:
            yield NO_ORDER_FITS
        elif all(verdicts):
            excuse = _doubt_about_victims(step, alloc) or next(
                (it for it in verdicts if isinstance(it, Exemption)),
                None if orders.is_complete else TOO_MANY_ORDERS,
            )
            yield from filter(None, [excuse or verdicts[0]])


def _are_exact(step: Step, alloc: Alloc, holders: list[Alloc]) -> bool:
    """A plan may stop what is stopping once more, unseen."""
    is_known = not step.is_racing and not step.features.isdisjoint(RANKING_FEATURES)
    return is_known and not any(it.stopping and it.job.id == alloc.job.id for it in holders)


def _doubt_about_victims(step: Step, alloc: Alloc) -> Exemption | None:
    node = step.after.nodes[alloc.node]
    if step.may_hide_placements:
        return PURGED_IN_BURST
    if order_matters(node, alloc.ask):
        return DEVICE_ORDER
    if _picks_among_speeds(node, alloc.ask):
        return MIXED_CORE_SPEEDS
    others = (it for it in step.after.allocs_on(node.name) if it.job.id != alloc.job.id)
    for it in others:
        if len({(step.earlier(it) or it).job.priority, *_priorities(step, it)}) > 1:
            return VICTIM_UPDATED
    return None


def _picks_among_speeds(node: Node, group: Group) -> bool:
    return bool(node.core_speeds) and any(task.cores for task in group.tasks)


def _shortage(step: Step, opening: Opening) -> str:
    """A cause tag: Nomad picks victims for ports, for devices and for capacity in three ways."""
    if (tag := complication(step.after, opening)).endswith("held-twice"):
        return tag
    short_of = offer(opening.node, opening.slot.group, opening.holders)
    return short_of if short_of in ("static-port", "devices") else "capacity"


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
            elif _picks_among_speeds(node, group):
                yield MIXED_CORE_SPEEDS
            elif _were_out_of_reach(step, opening, victims):
                yield VICTIM_UPDATED
            else:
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
