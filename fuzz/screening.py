"""Choosing which scenarios deserve a slow target's time, by playing them on the implementation."""

from collections import Counter
from collections.abc import Hashable, Iterable
from itertools import combinations, pairwise

from allocheck.checks.rules.step import Step
from allocheck.checks.witnesses import witnessed
from allocheck.fuzz.generator import generate
from allocheck.fuzz.source import RandomSource
from allocheck.impl.scheduler import Implementation
from allocheck.spec.model import events as ev
from allocheck.target import Feature

CANDIDATES_A_SCENARIO = 3
_STEPS_A_SECOND_OF_WAITING = 2  # waiting is cheap, since other servers use the cores meanwhile


def _preview(seed: int, number: int, features: frozenset[Feature]) -> tuple[set[Hashable], int]:
    """What a scenario reaches: witnesses, two in one step, and one after another. And its cost."""
    guide = Implementation()
    clusters, reached, cost = [guide.reset()], list[list[str]](), 5
    for event in generate(RandomSource(seed, number), features, lambda: clusters[-1]):
        clusters.append(guide.apply(event))
        if seen := witnessed(Step(clusters[-2], event, clusters[-1])):
            reached.append(sorted(seen))
        cost += 1 + (
            event.seconds * _STEPS_A_SECOND_OF_WAITING if isinstance(event, ev.Wait) else 0
        )
    marks: set[Hashable] = {each for step in reached for each in step}
    marks.update(pair for step in reached for pair in combinations(step, 2))
    marks.update((one, "then", two) for a, b in pairwise(reached) for one in a for two in b)
    return marks, cost


def most_promising(seed: int, numbers: Iterable[int], features: frozenset[Feature]) -> list[int]:
    """A share of the scenarios: greedily, those that add the most of what is rare among them, for
    their cost. It depends on nothing but its arguments, so a seed still fixes the scenarios."""
    previews = {number: _preview(seed, number, features) for number in numbers}
    frequency = Counter(mark for marks, _ in previews.values() for mark in marks)
    covered: set[Hashable] = set()

    def promise(number: int) -> int:
        marks, cost = previews[number]
        # Combinations are many, so one witness is worth several of them.
        return (
            sum((8000 if isinstance(it, str) else 1000) // frequency[it] for it in marks - covered)
            // cost
        )

    chosen = []
    for _ in range(max(1, len(previews) // CANDIDATES_A_SCENARIO)):
        chosen.append(max(previews, key=promise))
        covered |= previews.pop(chosen[-1])[0]
    return chosen
