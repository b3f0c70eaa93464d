"""Units of work. Each is plain data with a `run` method, so any worker can take it."""

import re
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from typing import Protocol, TypeVar

from allocheck.checks.findings import Provenance
from allocheck.checks.judge import Judge, Run
from allocheck.checks.planted import FAULTS
from allocheck.checks.targets.choice import TargetChoice
from allocheck.errors import TargetError
from allocheck.fuzz.engine import play_generated
from allocheck.fuzz.generator import generate
from allocheck.fuzz.own import OwnJobs
from allocheck.fuzz.screening import most_promising
from allocheck.fuzz.source import RandomSource
from allocheck.fuzz.tally import Tally
from allocheck.triage.experiment import within
from allocheck.triage.identity import Cause

_Result_co = TypeVar("_Result_co", covariant=True)


class Unit(Protocol[_Result_co]):
    def run(self, judge: Judge, cancelled: Callable[[], bool]) -> _Result_co: ...


@dataclass(frozen=True)
class Search:
    """Play some of a seed's scenarios, drawn by `random` or by Hypothesis."""

    provenance: Provenance
    scenarios: range
    seconds: float
    stops: bool = False  # at the first broken promise
    settles: bool = False  # if so, at mere disagreement too
    own: OwnJobs | None = None
    causes: tuple[Cause, ...] = ()  # which the target is known to have

    def run(self, judge: Judge, cancelled: Callable[[], bool]) -> Tally:
        tally, has_time, seed = Tally(), within(self.seconds, cancelled), self.provenance.seed

        def goes_on_after(run: Run) -> bool:
            tally.count(run, judge, self.provenance, self.causes)
            if self.settles and tally.hits:
                return False
            return has_time() and not (self.stops and tally.has_news(()))

        if self.provenance.engine == "hypothesis":
            from allocheck.fuzz.stateful import run_machine

            run_machine(
                judge, seed << 32 | self.scenarios.start, len(self.scenarios), goes_on_after
            )
        else:
            numbers: Iterable[int] = self.scenarios
            generator = self.own.generate if self.own else generate
            if judge.target.external and not self.own:
                numbers = most_promising(seed, numbers, judge.target.features)
            for number in numbers:
                try:
                    if not goes_on_after(
                        play_generated(judge, RandomSource(seed, number), generator)
                    ):
                        break
                except TargetError as error:
                    if not judge.target.external:
                        raise
                    # A server that hangs or dies with no panic is replaced; it is no finding.
                    tally.mishaps[re.sub(r"scenario-\d+|[0-9a-f-]{36}", "*", f"{error}")] += 1
                    judge.close()
                    if not has_time():
                        break
        return tally


@dataclass(frozen=True)
class Canary:
    """Hunt a planted fault, to show that a silent search can speak. Gives whether it was found."""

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
                if any(each.rule == FAULTS[self.fault].rule for each in run.violations):
                    return True
                if cancelled():
                    return None
        return False
