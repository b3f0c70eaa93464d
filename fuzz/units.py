"""Units of work. Each is plain data with a `run` method, so any worker can take it.

`Search` runs the random engine or Hypothesis for a while. Atheris needs a child process, so its
unit is with that engine.
"""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Protocol, TypeVar

from allocheck.checks.findings import Finding, Provenance
from allocheck.checks.judge import Judge, Run
from allocheck.checks.planted import FAULTS
from allocheck.checks.targets.choice import TargetChoice
from allocheck.errors import AllocheckError, TargetError
from allocheck.fuzz.engines.play import play_generated
from allocheck.fuzz.engines.screening import run_random
from allocheck.fuzz.generator.source import RandomSource
from allocheck.fuzz.stats import Stats
from allocheck.fuzz.user_jobs import UserJobs
from allocheck.triage.examine import Examine
from allocheck.triage.experiment import within
from allocheck.triage.identity import Cause

_Result_co = TypeVar("_Result_co", covariant=True)
_SHRINKING_S = 300


class Unit(Protocol[_Result_co]):
    def run(self, judge: Judge, cancelled: Callable[[], bool]) -> _Result_co: ...


@dataclass(frozen=True)
class Search:
    """Play some of a seed's scenarios, drawn by the engine that `provenance` names."""

    provenance: Provenance
    scenarios: range
    seconds: float
    stops: bool = False  # at the first broken promise
    settles: bool = False  # if so, at mere disagreement too
    own: UserJobs | None = None
    causes: tuple[Cause, ...] = ()  # which the target is known to have

    def run(self, judge: Judge, cancelled: Callable[[], bool]) -> Stats:
        stats, has_time, seed = Stats(), within(self.seconds, cancelled), self.provenance.seed

        def on_result(result: Run | TargetError) -> bool:
            if isinstance(result, TargetError):
                stats.count_mishap(result)
            else:
                stats.count(result, judge, self.provenance, self.causes)
            is_done = (self.settles and stats.hits) or (self.stops and stats.has_news(()))
            return has_time() and not is_done

        if self.provenance.engine == "hypothesis":
            from allocheck.fuzz.engines.stateful import run_machine  # Hypothesis is slow to import

            run_machine(judge, seed << 32 | self.scenarios.start, len(self.scenarios), on_result)
        else:
            run_random(judge, seed, self.scenarios, self.own, on_result)
        return stats


@dataclass(frozen=True)
class Canary:
    """Search for a planted fault, to show that the search is not blind. Gives whether it was found,
    or None if it was cancelled."""

    seed: int
    fault: str = "speculative-commit"
    scenarios: int = 200  # about one in three shows it
    seconds: float = 600

    def run(self, judge: Judge, cancelled: Callable[[], bool]) -> bool | None:
        if not judge.target.external:
            judge.close()  # which lifts the faults that are planted in it
        with closing(TargetChoice(faults=(self.fault,)).open()) as faulty:
            for number in range(self.scenarios):
                run = play_generated(faulty, RandomSource(self.seed, -1 - number))
                if run.violation(FAULTS[self.fault].rule):
                    return True
                if cancelled():
                    return None
        return False


def first_finding(judge: Judge, provenance: Provenance, examples: int) -> Finding | None:
    """For `allocheck.check`: search in this process until a promise is broken, and shrink that."""
    with closing(judge):
        stats = Search(provenance, range(examples), math.inf, stops=True).run(judge, lambda: False)
        if hit := stats.plainest_hit():
            return Examine(hit, _SHRINKING_S).run(judge, lambda: False).finding
    if stats.doubt:
        raise AllocheckError(f"could not decide: {stats.doubt}")
    return None
