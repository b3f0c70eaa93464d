"""Units of work. Each is plain data with a `run` method, so any worker can take it."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from allocheck.checks.findings import Finding, Provenance, finding_of
from allocheck.checks.judge import Judge, Run
from allocheck.fuzz.engine import play_generated
from allocheck.fuzz.shrinker import Shrinker, confirm
from allocheck.fuzz.source import RandomSource

_Result_co = TypeVar("_Result_co", covariant=True)
HITS_KEPT = 3  # the shortest of each cause, for the shrinker to start from
_CONFIRMING_SHARE = 0.3  # of the time given to refine a finding


class Unit(Protocol[_Result_co]):
    def run(self, judge: Judge, cancelled: Callable[[], bool]) -> _Result_co: ...


@dataclass
class Tally:
    """What a stretch of search covered and hit."""

    steps: int = 0
    scenarios: int = 0
    witnesses: Counter[str] = field(default_factory=Counter)  # scenarios that reached each
    hit_counts: Counter[str] = field(default_factory=Counter)
    hits: dict[str, list[Finding]] = field(default_factory=dict)

    def count(self, run: Run, judge: Judge, provenance: Provenance) -> None:
        self.steps += run.steps
        self.scenarios += 1
        self.witnesses.update(run.witnesses)
        for violation in run.violations:
            self.hit_counts[violation.id] += 1
            self._keep(finding_of(run, violation, judge.target, provenance))

    def add(self, other: "Tally") -> None:
        self.steps += other.steps
        self.scenarios += other.scenarios
        self.witnesses += other.witnesses
        self.hit_counts += other.hit_counts
        for hits in other.hits.values():
            for hit in hits:
                self._keep(hit)

    def _keep(self, hit: Finding) -> None:
        hits = sorted([*self.hits.get(hit.id, ()), hit], key=lambda each: len(each.events))
        self.hits[hit.id] = hits[:HITS_KEPT]


def within(seconds: float, cancelled: Callable[[], bool]) -> Callable[[], bool]:
    """A function that says whether there is still time."""
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() < deadline and not cancelled()


@dataclass(frozen=True)
class Search:
    """Play some of a seed's scenarios."""

    provenance: Provenance
    scenarios: range
    seconds: float

    def run(self, judge: Judge, cancelled: Callable[[], bool]) -> Tally:
        tally, has_time = Tally(), within(self.seconds, cancelled)
        for number in self.scenarios:
            run = play_generated(judge, RandomSource(self.provenance.seed, number))
            tally.count(run, judge, self.provenance)
            if not has_time():
                break
        return tally


@dataclass(frozen=True)
class Refine:
    """Shrink the hits of one cause, and confirm the result."""

    hits: tuple[Finding, ...]
    seconds: float

    def run(self, judge: Judge, cancelled: Callable[[], bool]) -> Finding:
        has_time = within(self.seconds, cancelled)
        shrinking = within(self.seconds * (1 - _CONFIRMING_SHARE), cancelled)
        shrunk = Shrinker(judge, self.hits[0], shrinking).shrink(self.hits[1:])
        return confirm(judge, shrunk, has_time)
