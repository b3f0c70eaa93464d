"""The terms that a group's affinities and spreads add to a node's score."""

from collections.abc import Iterable, Mapping

from allocheck.impl.predicates import compile_constraint, compile_side
from allocheck.spec.model import Group, Job, Node, Spread
from allocheck.spec.model.constants import SCORE_ONE


def even_spread(here: int, fewest: int, most: int) -> int:
    """The term for a value with `here` allocations, given the least and the most used values."""
    if fewest == here == most != 0:
        return -SCORE_ONE
    gap = most - fewest if here == fewest else fewest - here
    return SCORE_ONE * gap // fewest if fewest else 0


class Preferences:
    def __init__(self, job: Job, group: Group) -> None:
        of_tasks = (each for task in group.tasks for each in task.affinities)
        self.affinities = [
            (compile_constraint(it), it.weight)
            for it in (*job.affinities, *group.affinities, *of_tasks)
        ]
        self._spreads, self._count = job.spreads + group.spreads, group.count
        self._weight = sum(spread.weight for spread in self._spreads)
        self.getters = [compile_side(spread.attribute) for spread in self._spreads]

    def affinity(self, node: Node) -> int | None:
        if not self.affinities:
            return None
        total = sum(abs(weight) for _, weight in self.affinities)
        return SCORE_ONE * self.matched_weight(node) // total

    def matched_weight(self, node: Node) -> int:
        return sum(weight for test, weight in self.affinities if test(node))

    def extremes(self, usage: list[dict[str, int]]) -> list[tuple[int, int]]:
        """For each spread, all that a value's term depends on besides its own count."""
        return [
            (0, sum(used.values()))
            if spread.targets or not used
            else (min(used.values()), max(used.values()))
            for spread, used in zip(self._spreads, usage, strict=True)
        ]

    def spread(
        self,
        values: Iterable[str | None],
        usage: list[dict[str, int]],
        extremes: list[tuple[int, int]],
    ) -> int:
        """Each argument has one item for each spread. `values` are a node's."""
        total = 0
        for spread, value, used, ends in zip(self._spreads, values, usage, extremes, strict=True):
            total += -SCORE_ONE if value is None else self._boost(spread, value, used, *ends)
        return total

    def _boost(
        self, spread: Spread, value: str, used: Mapping[str, int], fewest: int, most: int
    ) -> int:
        here = used.get(value, 0)
        if not spread.targets:
            return even_spread(here, fewest, most)
        # Values without a target share what the targets leave.
        percent, elsewhere = 100, sum(used.values())
        for target in spread.targets:
            if target.value == value:
                percent = target.percent
                break
            percent, elsewhere = percent - target.percent, elsewhere - used.get(target.value, 0)
        else:
            here = elsewhere
        hundredths = percent * self._count
        if hundredths == 0:
            return -SCORE_ONE
        spare = hundredths - 100 * here - 100
        return SCORE_ONE * spread.weight * spare // (self._weight * hundredths)
