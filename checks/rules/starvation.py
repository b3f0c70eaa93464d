"""Whether a scheduler that meets device asks one at a time may paint itself into a corner."""

from collections.abc import Iterable
from itertools import combinations

from allocheck.spec.allocation.devices import asks_of, instances_of, matching, order_matters
from allocheck.spec.model import Alloc, DeviceAsk, Group, NodeSpec

_MOST_TRIED = 8  # instances; with more, it is taken to be possible


def may_starve(node: NodeSpec, group: Group, holders: Iterable[Alloc]) -> bool:
    """Beside the holders, or on the empty node, which is what a feasibility check looks at."""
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
