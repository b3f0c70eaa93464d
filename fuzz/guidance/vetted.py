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
from pathlib import Path

from allocheck.checks.judge import Run
from allocheck.fuzz.guidance.corpus import Text

FILE = Path(__file__).with_name("vetted.jsonl.xz")
VETTED_FROM = (2, 0, 5)  # an older release has faults that these were not chosen to avoid
_MAJORITY = 3  # of five runs
_PANICS = ("evaluation.no-crash", "evaluation.no-panic")


def vetted_scenarios() -> list[Text]:
    lines = lzma.decompress(FILE.read_bytes()).decode().splitlines()
    return [
        Text(f"{FILE.name}: line {number}", text, frozenset(breaks.split()))
        for number, (breaks, _, text) in enumerate((it.rpartition("\t") for it in lines), 1)
    ]


def usual_run(first: Run, play_again: Callable[[], Run]) -> Run:
    """A run that went as most runs of its scenario go: with a breach, or without.

    Nomad chooses at random, and vetting is a few replays. So the unchanged build too may break a
    rule on a vetted scenario now and then, and only a usual breach speaks against a change. A panic
    is never outvoted.
    """
    if not first.violations or any(it.rule in _PANICS for it in first.violations):
        return first
    broken, clean = [first], list[Run]()
    while max(len(broken), len(clean)) < _MAJORITY:
        run = play_again()
        (broken if run.violations else clean).append(run)
    return max(broken, clean, key=len)[0]
