"""Candidates: the nodes that the constraints allow for one allocation, and the room on each."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from itertools import combinations

from allocheck.checks.rules.caching import cached_property
from allocheck.spec.allocation.devices import asks_of, favour, instances_of, matching, order_matters
from allocheck.spec.allocation.distinct import admits, limits
from allocheck.spec.allocation.feasibility import unsuitable
from allocheck.spec.allocation.resources import fits, left_over
from allocheck.spec.allocation.slots import Slot
from allocheck.spec.allocation.volumes import why_refused
from allocheck.spec.model import Alloc, Cluster, DeviceAsk, Group, Job, Node, NodeSpec

_MOST_TRIED = 8  # device instances; with more, starvation is taken to be possible


@dataclass(frozen=True)
class Candidate:
    """A node that the constraints allow for a missing allocation, and who holds what there."""

    job: Job
    slot: Slot
    node: Node
    holders: list[Alloc]

    @property
    def name(self) -> str:
        return f"{self.job.id}.{self.slot.group.name}[{self.slot.index}]"

    @cached_property
    def has_room(self) -> bool:
        return fits(self.node, self.slot.group, self.holders)

    def fits_without(self, ids: Set[str]) -> bool:
        return fits(self.node, self.slot.group, [it for it in self.holders if it.id not in ids])

    @property
    def waits_for_stops(self) -> bool:
        """Whether some holders are stopping, and it fits once they have ended."""
        stopping = {it.id for it in self.holders if it.stopping}
        return bool(stopping) and self.fits_without(stopping)

    @property
    def order_matters(self) -> bool:
        return may_starve(self.node, self.slot.group, self.holders)

    @property
    def device_score_varies(self) -> bool:
        """Whether a tie between models for one ask decides what a later ask's affinities get."""
        asks = asks_of(self.slot.group)
        if not (any(it.affinities for it in asks[1:]) and len(self.node.devices) > 1):
            return False
        taken = frozenset(each for holder in self.holders for each in instances_of(holder))
        return len(_favours(self.node, asks, taken)) > 1

    @property
    def room(self) -> str:
        left = left_over(self.node, (each.grant for each in self.holders))
        return f"{left.cpu} MHz and {left.memory} MB free"

    @property
    def placement(self) -> str:
        """In words, what is expected of a candidate with room."""
        return f"{self.name} is placed: it fits {self.node.name} ({self.room})"


def candidates_among(
    cluster: Cluster, job: Job, slot: Slot, holders: list[Alloc], *, is_exact: bool = False
) -> Iterator[Candidate]:
    """All of `holders` count against the job's distinct limits. With `is_exact`, one that is
    stopping counts only as it does in Nomad: it occupies its host, but no distinct property."""
    siblings = [it for it in holders if it.job.id == job.id]
    live = [it for it in siblings if it.live or not is_exact]
    counted = {
        it: siblings if it.operator == "distinct_hosts" else live for it in limits(job, slot.group)
    }
    for node in [cluster.nodes[slot.node]] if slot.node else cluster.nodes.values():
        if (
            node.takes_work
            and not unsuitable(job, slot.group, node)
            and not why_refused(cluster, job, slot.group, slot.index, node, holders)
            and all(admits(limit, node, allocs, cluster.nodes) for limit, allocs in counted.items())
        ):
            yield Candidate(job, slot, node, [it for it in holders if it.node == node.name])


def may_starve(node: NodeSpec, group: Group, holders: Iterable[Alloc]) -> bool:
    """Whether meeting the group's device asks one at a time can leave a later one unmet: beside
    the holders, or on the empty node, which is what a feasibility check looks at."""
    if not order_matters(node, group):
        return False
    if sum(len(device.instances) for device in node.devices) > _MOST_TRIED:
        return True
    taken = frozenset(each for holder in holders for each in instances_of(holder))
    return any(_has_dead_end(node, asks_of(group), it) for it in {taken, frozenset()})


def _has_dead_end(node: NodeSpec, asks: list[DeviceAsk], taken: frozenset[tuple[str, str]]) -> bool:
    if not asks:
        return False
    pools = ({(it.name, each) for each in matching(asks[0], it)} - taken for it in node.devices)
    picks = [pick for pool in pools for pick in combinations(pool, asks[0].count)]
    return not picks or any(_has_dead_end(node, asks[1:], taken.union(pick)) for pick in picks)


def _favours(node: NodeSpec, asks: list[DeviceAsk], taken: frozenset[tuple[str, str]]) -> set[int]:
    """The sums of matched weights that the asks can come to, if each takes a best model."""
    if not asks:
        return {0}
    ask, options = asks[0], []
    for device in node.devices:
        free = [(device.name, it) for it in matching(ask, device) if (device.name, it) not in taken]
        if len(free) >= ask.count:
            options.append((favour(ask, device), taken.union(free[: ask.count])))
    best = max((weight for weight, _ in options), default=0)
    ties = (then for weight, then in options if weight == best)
    return {best + rest for then in ties for rest in _favours(node, asks[1:], then)}
