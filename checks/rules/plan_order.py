"""What held a grant at the moment when an allocation was placed, for scores and victims.

Commits order the plans of a step, but nothing records the order within a plan. So a choice is
wrong only if it is wrong in every order that the scheduler may have taken.
"""

from collections.abc import Iterator

from allocheck.checks.rules.base import Exemption
from allocheck.checks.rules.seen import first_seen
from allocheck.checks.rules.step import Step
from allocheck.spec.model import Alloc, replace

_MOST_FREE = 7
NO_ORDER_FITS = Exemption(
    "no-order-fits",
    "In no order did the chosen node have room beside what was stopping there.",
    "Source: `ProposedAllocs` leaves out what the plan stops, and a plan may stop an allocation "
    "once more without trace. Before 1.4.0 it left out all that was stopping.",
)
TOO_MANY_ORDERS = Exemption(
    "too-many-orders",
    f"More than {_MOST_FREE} other placements of the plan may have come before or after this one, "
    "and the orders that were tried do not bear it out.",
    "Source: the reconciler's `computeGroup` and `computePlacements` go through maps, whose order "
    "is random.",
)


class PlanOrders:
    """The orders in which a plan may have made its other placements, before or after this one.
    With `node`, only those that bear on that node are varied."""

    def __init__(self, step: Step, alloc: Alloc, node: str | None = None) -> None:
        self._step, self._alloc = step, alloc
        self._plan = [
            it for it in step.placed if (it.job.id, it.placed_in) == (alloc.job.id, alloc.placed_in)
        ]
        self._before: list[Alloc] = []
        # New allocations of one group are placed one after another, by index.
        free: dict[object, list[Alloc]] = {}
        for it in self._plan:
            previous = step.previous(it)
            if it is alloc or node not in (None, it.node, previous and previous.node):
                continue
            if not _is_fresh(it):
                free[it.id] = [it]
            elif not _is_fresh(alloc) or it.group != alloc.group:
                free.setdefault((it.group,), []).append(it)
            elif it.index < alloc.index:
                self._before.append(it)
        self._free = list(free.values())
        self.is_complete = len(self._free) <= _MOST_FREE

    def holders(self) -> Iterator[list[Alloc]]:
        """The holders in each order, the likeliest first. Its own victims are among them."""
        likely = [_turn(part[0]) < _turn(self._alloc) for part in self._free]
        for flips in range(2 ** min(len(self._free), _MOST_FREE)):
            earlier = [
                alloc
                for number, part in enumerate(self._free)
                if likely[number] != bool(flips >> number & 1)
                for alloc in part
            ]
            yield list(self._holders_after(self._before + earlier))

    def _holders_after(self, earlier: list[Alloc]) -> Iterator[Alloc]:
        step, alloc = self._step, self._alloc
        later = [it for it in self._plan if it is not alloc and it not in earlier]
        absent = {alloc.id, *(it.id for it in later)}
        evicted = {key for it in earlier for key in it.victims}
        # A target that ranks in its own way may wait for any stop before it reuses what it held.
        reuses = step.ranks_like_nomad
        # A service's update stops its predecessor only when its own turn comes.
        waiting = {it.previous for it in later if not it.job.per_node}
        stopped = {it.id for it in step.stopped}
        seen = first_seen(step, alloc.job.id, alloc).allocs
        yield from (it for it in seen.values() if it.holds and it.id not in step.after.allocs)
        for it in step.after.allocs.values():
            old = step.earlier(it)
            then = seen.get(it.id, it)
            is_later = old is None and it.placed_in > alloc.placed_in
            if it.id in absent or is_later or not (old is None or then.holds):
                continue
            is_own = it.job.id == alloc.job.id and it.stopped_in in (None, alloc.placed_in)
            if it.id in evicted or (it.id in stopped and is_own and not reuses):
                yield from [] if reuses else [replace(it, client="running")]
                continue
            if it.id not in stopped or (it.stopped_in or alloc.placed_in) < alloc.placed_in:
                yield it if it.holds else replace(it, client="running")
                continue
            is_put_off = it.id in waiting and it.migration == "none" and it.client != "lost"
            if not is_own or is_put_off:
                yield replace(it, desired="run", client="running")


def _is_fresh(alloc: Alloc) -> bool:
    return alloc.previous is None and not alloc.canary


def _turn(alloc: Alloc) -> tuple[bool, str, bool, int]:
    """The likeliest order: updates first, and within a group replacements before the rest."""
    is_update = alloc.previous is not None and not alloc.attempts
    return not is_update, alloc.group, alloc.previous is None, alloc.index
