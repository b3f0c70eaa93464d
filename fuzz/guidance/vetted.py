"""The vetted corpus: scenarios that reach much of Nomad's scheduler, and break no rule there.

A fresh search keeps finding further ways to faults that Nomad already has, so it would fail a pull
request that is not to blame. These scenarios passed on an unchanged build, so a breach in one is
likely the change's doing.

`benchmarks/vet_corpus/` writes the file, the most valuable scenario first. A line has the harmless
rules that the unchanged build did break on it, a tab, and the scenario. Were those scenarios left
out, one wrong counter of Nomad's would keep the gate away from a whole feature.
"""

import lzma
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from allocheck.checks.judge import Run
from allocheck.fuzz.guidance.corpus import Text

FILE = Path(__file__).with_name("vetted.jsonl.xz")
_IN_A_ROW, _MORE_AFTER_A_MISS = 5, 2  # runs that must break a rule
_CRASH = "evaluation.no-crash"


def vetted_scenarios() -> list[Text]:
    lines = lzma.decompress(FILE.read_bytes()).decode().splitlines()
    return [
        Text(f"{FILE.name}: line {number}", text, frozenset(breaks.split()))
        for number, (breaks, _, text) in enumerate((it.rpartition("\t") for it in lines), 1)
    ]


def steady_run(first: Run, play_again: Callable[[], Run]) -> Run:
    """The first run, with only the breaches that its scenario nearly always has: of a rule that
    breaks in five runs of five, or in seven of eight.

    Nomad chooses at random, and vetting is a few replays. So the unchanged build too may break a
    rule on a vetted scenario, in as many as half of the runs. A crash needs no second run.
    """
    misses = {it.rule: 0 for it in first.violations}
    hits = dict.fromkeys(misses, 1)

    def is_steady(rule: str) -> bool:
        return rule == _CRASH or hits[rule] >= _IN_A_ROW + _MORE_AFTER_A_MISS * misses[rule]

    while undecided := [it for it in hits if misses[it] < 2 and not is_steady(it)]:
        run = play_again()
        for rule in undecided:
            (hits if run.violation(rule) else misses)[rule] += 1
    steady = [it for it in first.violations if is_steady(it.rule)]
    return replace(first, violations=steady, later=[])
