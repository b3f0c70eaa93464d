"""The random engine: a seed and a number give one scenario.

A target outside the process is slow. So for such a target the scenarios are first played on the
implementation, and only the most promising third of them go to the target.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from itertools import combinations, pairwise

from allocheck.checks.judge import Judge, Run
from allocheck.checks.witnesses import witnessed
from allocheck.errors import TargetError
from allocheck.fuzz.engines.play import play_generated, unjudged_steps
from allocheck.fuzz.generator import generate
from allocheck.fuzz.generator.source import RandomSource
from allocheck.fuzz.user_jobs import UserJobs
from allocheck.spec.model.events import Wait
from allocheck.target import Feature

_CANDIDATES_A_SCENARIO = 3
# Costs are in steps. Waiting is cheap, since other servers use the cores meanwhile.
_COST_OF_STARTING, _COST_A_SECOND_OF_WAITING = 5, 2


def run_random(
    judge: Judge,
    seed: int,
    numbers: Iterable[int],
    own: UserJobs | None,
    on_result: Callable[[Run | TargetError], bool],
) -> None:
    """`on_result` gets each run, or an external target's failure, and says whether to go on."""
    if judge.target.external and not own:
        numbers = most_promising(seed, numbers, judge.target.features)
    generator = own.generate if own else generate
    for number in numbers:
        try:
            goes_on = on_result(play_generated(judge, RandomSource(seed, number), generator))
        except TargetError as error:
            if not judge.target.external:
                raise
            judge.close()  # a server that hangs, or dies with no panic, is replaced: no finding
            goes_on = on_result(error)
        if not goes_on:
            return


def most_promising(seed: int, numbers: Iterable[int], features: frozenset[Feature]) -> list[int]:
    """Greedily, the scenarios that add the most of what is rare among them, for their cost.

    The choice depends on nothing but the arguments, so a seed still fixes the scenarios.
    """
    previews = {number: _preview(RandomSource(seed, number), features) for number in numbers}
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


def _preview(source: RandomSource, features: frozenset[Feature]) -> tuple[set[Hashable], int]:
    """What a scenario reaches: witnesses, two in one step, and one after another. And its cost."""
    steps = list(unjudged_steps(source, features))
    reached = [sorted(seen) for seen in map(witnessed, steps) if seen]
    marks: set[Hashable] = {each for step in reached for each in step}
    marks.update(pair for step in reached for pair in combinations(step, 2))
    marks.update((one, "then", two) for a, b in pairwise(reached) for one in a for two in b)
    waiting_s = sum(step.event.seconds for step in steps if isinstance(step.event, Wait))
    return marks, _COST_OF_STARTING + len(steps) + waiting_s * _COST_A_SECOND_OF_WAITING
