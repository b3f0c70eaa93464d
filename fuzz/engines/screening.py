"""Choosing the scenarios that are worth a slow target's time.

For a target outside the process, scenarios are first played on the implementation, and only the
most promising third of them go to the target.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from itertools import combinations, pairwise

from allocheck.checks.rules.step import Step
from allocheck.checks.witnesses import witnessed
from allocheck.fuzz.engines.play import unjudged_steps
from allocheck.fuzz.generator import Generator
from allocheck.fuzz.generator.source import RandomSource
from allocheck.spec.model.events import Wait
from allocheck.target import Feature

_CANDIDATES_A_SCENARIO = 3
# Costs are in steps. Waiting is cheap, since other servers use the cores meanwhile.
_COST_OF_STARTING, _COST_A_SECOND_OF_WAITING = 5, 2


def most_promising(
    seed: int, numbers: Iterable[int], features: frozenset[Feature], generator: Generator
) -> list[int]:
    """Greedily, the scenarios that add the most of what is rare among them, for their cost.

    The choice depends on nothing but the arguments, so a seed still fixes the scenarios.
    """
    previews = {
        number: _preview(list(unjudged_steps(RandomSource(seed, number), features, generator)))
        for number in numbers
    }
    frequency = Counter(mark for marks, _ in previews.values() for mark in marks)
    covered: set[Hashable] = set()

    def promise(number: int) -> int:
        marks, cost = previews[number]
        # Combinations are many, so one witness is worth several of them.
        worth = ((8000 if isinstance(it, str) else 1000) // frequency[it] for it in marks - covered)
        return sum(worth) // cost

    chosen = []
    for _ in range(max(1, len(previews) // _CANDIDATES_A_SCENARIO)):
        chosen.append(max(previews, key=promise))
        covered |= previews.pop(chosen[-1])[0]
    return chosen


def _preview(steps: list[Step]) -> tuple[set[Hashable], int]:
    """What a scenario reaches: witnesses, two in one step, and one after another. And its cost."""
    reached = [sorted(seen) for seen in map(witnessed, steps) if seen]
    marks: set[Hashable] = {each for step in reached for each in step}
    marks.update(pair for step in reached for pair in combinations(step, 2))
    marks.update((one, "then", two) for a, b in pairwise(reached) for one in a for two in b)
    waiting_s = sum(step.event.seconds for step in steps if isinstance(step.event, Wait))
    return marks, _COST_OF_STARTING + len(steps) + waiting_s * _COST_A_SECOND_OF_WAITING
