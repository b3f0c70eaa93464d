"""Classes of nodes that no job can tell apart, so that a few of each can stand in for the rest."""

from bisect import insort
from collections.abc import Collection, Hashable, Iterator, Set
from itertools import filterfalse, islice

from allocheck.spec.allocation.resources import Amounts, left_over
from allocheck.spec.model import Alloc, Group, Node, replace


class StandIns:
    def __init__(self) -> None:
        self._class_of: dict[str, Hashable] = {}
        # What each member has left beside its live allocations, and their names in order.
        self._classes: dict[Hashable, tuple[Amounts, list[str]]] = {}

    def update(self, node: Node, allocs: Collection[Alloc]) -> None:
        self.remove(node.name)
        if node.takes_work:
            key = self._class_of[node.name] = _class(node, [it for it in allocs if it.holds])
            if key not in self._classes:
                self._classes[key] = left_over(node, (it.grant for it in allocs if it.live)), []
            insort(self._classes[key][1], node.name)

    def remove(self, name: str) -> None:
        if (key := self._class_of.pop(name, None)) is not None:
            self._classes[key][1].remove(name)
            if not self._classes[key][1]:
                del self._classes[key]

    def pick(self, each: int, besides: Set[str], groups: Collection[Group] = ()) -> Iterator[str]:
        """So many of each class: the first by name, since those win a tie. With `groups`, a class
        is left out if it surely has room for none of them."""
        cpu, memory, disk = map(min, zip(*map(_least, groups or [Group("")]), strict=True))
        for left, names in self._classes.values():
            if not groups or (left.memory >= memory and left.cpu >= cpu and left.disk >= disk):
                yield from islice(filterfalse(besides.__contains__, names), each)


def _class(node: Node, holders: list[Alloc]) -> Hashable:
    if any(it.ask.volumes for it in holders):  # what those claim depends on whose they are
        return node.name
    held = tuple((it.grant, it.live, it.ask.ports) for it in holders)
    return repr(replace(node, name="", id="")), held


def _least(group: Group) -> Amounts:
    main = [it for it in group.tasks if it.lifecycle == "main"]
    cpu_mhz = sum(it.cpu_mhz for it in main if not it.cores)
    return Amounts(cpu_mhz, sum(it.memory_mb for it in main), group.disk_mb)
