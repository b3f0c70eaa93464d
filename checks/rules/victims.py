"""An eviction is no larger than it needs to be."""

from collections.abc import Callable, Iterator

from allocheck.checks.rules.allocs import names
from allocheck.checks.rules.base import Breach, Exemption, Verdict, step_rule
from allocheck.checks.rules.candidates import Candidate
from allocheck.checks.rules.exemptions import DEVICE_ORDER, MIXED_CORE_SPEEDS, PURGED_IN_BURST
from allocheck.checks.rules.plan_order import NO_ORDER_FITS, TOO_MANY_ORDERS, PlanOrders
from allocheck.checks.rules.preemption import (
    VICTIM_UPDATED,
    doubt_about_pick,
    evictions,
    priorities,
)
from allocheck.checks.rules.seen import may_hide_placements
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.devices import instances_of
from allocheck.spec.allocation.resources import cores_of, left_over
from allocheck.spec.allocation.slots import Slot
from allocheck.spec.model import Alloc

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
_OF_VICTIMS = (PURGED_IN_BURST, DEVICE_ORDER, MIXED_CORE_SPEEDS, TOO_MANY_ORDERS, NO_ORDER_FITS)


@step_rule(
    "preemption.lowest-first",
    "An allocation evicts none of a higher priority while those of lower ones on the node would "
    "make room.",
    rank=4060,
    only_if="placed",
    evidence="Docs, preemption: victims are selected starting from the lowest priority.",
    exemptions=(STOPPING_NOT_TAKEN, VICTIM_UPDATED, *_OF_VICTIMS),
    harmless=True,
    severity="critical",
)
def lowest_first(step: Step) -> Iterator[Verdict]:
    return _in_every_order(step, _passed_over)


def _passed_over(step: Step, host: Candidate, alloc: Alloc, evicted: list[Alloc]) -> Verdict | None:
    top = max(evicted, key=lambda it: it.job.priority)
    lower = [it for it in host.holders if it.job.priority < top.job.priority]
    lower = [it for it in lower if it.job.id != alloc.job.id]
    if not (lower and host.fits_without({it.id for it in lower})):
        return None
    needs_stopping = not host.fits_without({it.id for it in lower if it.live})
    if needs_stopping and not step.ranks_like_nomad:
        return STOPPING_NOT_TAKEN
    least = max(min(priorities(step, it)) for it in evicted)
    if not host.fits_without({it.id for it in lower if max(priorities(step, it)) < least}):
        return VICTIM_UPDATED
    return doubt_about_pick(host) or Breach(
        f"{alloc.name} makes room on {alloc.node} by evicting from {names(lower)}",
        f"it evicted {top.address}, at the higher priority {top.job.priority}",
    )


@step_rule(
    "preemption.minimal",
    "An allocation evicts no victim that it would fit beside, once its other victims are gone.",
    rank=4070,
    only_if="placed",
    evidence="Source: `filterSuperset` is there to drop the victims that are not needed.",
    exemptions=(GREEDY, *_OF_VICTIMS),
    harmless=True,
    severity="critical",
)
def minimal(step: Step) -> Iterator[Verdict]:
    return _in_every_order(step, _too_many)


def _too_many(step: Step, host: Candidate, alloc: Alloc, evicted: list[Alloc]) -> Verdict | None:
    spare = [it for it in evicted if host.fits_without(set(alloc.victims) - {it.id})]
    if not spare:
        return None
    victims = [it for it in host.holders if it.id in alloc.victims]  # those stopping too
    top = max(it.job.priority for it in victims)
    last_was_needed = any(
        it.job.priority == top and not host.fits_without(set(alloc.victims) - {it.id})
        for it in victims
    )
    if last_was_needed and not step.ranks_like_nomad:
        return GREEDY
    # What it was in fact given settles any doubt about what it could have been given.
    certain = [it for it in spare if _is_grant_free(host, alloc, set(alloc.victims) - {it.id})]
    return (not certain and doubt_about_pick(host)) or Breach(
        f"{alloc.name} spares {(certain or spare)[0].address}, which it fits beside",
        f"it evicted {names(evicted)}",
    )


def _is_grant_free(host: Candidate, alloc: Alloc, victims: set[str]) -> bool:
    staying = [it for it in host.holders if it.id not in victims]
    taken = {each for it in staying for each in (*cores_of(it), *instances_of(it))}
    left = left_over(host.node, [it.grant for it in (alloc, *staying)])
    return min(left) >= 0 and taken.isdisjoint((*cores_of(alloc), *instances_of(alloc)))


def _in_every_order(
    step: Step, judge: Callable[[Step, Candidate, Alloc, list[Alloc]], Verdict | None]
) -> Iterator[Verdict]:
    """An eviction is a breach only if `judge` objects in every order that its plan allows."""
    for alloc, evicted in evictions(step):
        orders, node = PlanOrders(step, alloc, alloc.node), step.after.nodes[alloc.node]
        verdicts: list[Verdict | None] = []
        for holders in orders.holders():
            here = [it for it in holders if it.node == node.name]
            host = Candidate(alloc.job, Slot(alloc.ask, alloc.index), node, here)
            # In an order in which its victims were not enough, it cannot have gone there. Where
            # the holders are only an upper bound, nothing can be ruled out.
            if host.fits_without(set(alloc.victims)) or not _are_exact(step, alloc, here):
                # What an earlier placement of the plan has evicted is no victim of this one's.
                own = [it for it in evicted if any(each.id == it.id and each.live for each in here)]
                verdicts.append(judge(step, host, alloc, own) if own else None)
        if not verdicts:
            yield NO_ORDER_FITS
        elif all(verdicts):
            excuses: list[Verdict | None] = [PURGED_IN_BURST] * may_hide_placements(step)
            excuses += [it for it in verdicts if isinstance(it, Exemption)]
            excuses += [TOO_MANY_ORDERS] * (not orders.is_complete)
            yield from filter(None, (excuses + verdicts)[:1])


def _are_exact(step: Step, alloc: Alloc, holders: list[Alloc]) -> bool:
    """Whether the scheduler counted just these. A plan may stop what is stopping once more, unseen,
    and then reuse its room."""
    is_known = not step.is_racing and step.ranks_like_nomad
    return is_known and not any(it.stopping and it.job.id == alloc.job.id for it in holders)
