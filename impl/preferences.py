"""Affinities and spreads, prepared for scoring."""

from collections.abc import Iterable, Mapping

from allocheck.impl.predicates import compile_constraint, compile_side
from allocheck.spec.model import Group, Job, Node, Spread
from allocheck.spec.model.constants import SCORE_ONE


class Preferences:
    __slots__ = ("_affinities", "_count", "_spreads", "_weight", "getters")

    def __init__(self, job: Job, group: Group) -> None:
        of_tasks = (each for task in group.tasks for each in task.affinities)
        self._affinities = [
            (compile_constraint(it), it.weight)
            for it in (*job.affinities, *group.affinities, *of_tasks)
        ]
        self._spreads, self._count = job.spreads + group.spreads, group.count
        self._weight = sum(spread.weight for spread in self._spreads)
        self.getters = [compile_side(spread.attribute) for spread in self._spreads]

    def affinity(self, node: Node) -> int | None:
        if not self._affinities:
            return None
        matched = sum(weight for test, weight in self._affinities if test(node))
        return SCORE_ONE * matched // sum(abs(weight) for _, weight in self._affinities)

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
            if here == most != 0 and fewest == most:
                return -SCORE_ONE
            gap = most - fewest if here == fewest else fewest - here
            return SCORE_ONE * gap // fewest if fewest else 0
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
