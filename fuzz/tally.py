"""What a stretch of search covered and hit."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from allocheck.checks.findings import Finding, Provenance, finding_of
from allocheck.checks.judge import Judge, Run

HITS_KEPT = 3  # the shortest of each cause, for the shrinker to start from


@dataclass
class Tally:
    steps: int = 0
    scenarios: int = 0
    placements: int = 0
    coverage: int = 0  # edges, where the engine sees them
    witnesses: Counter[str] = field(default_factory=Counter)  # scenarios that reached each
    excused: Counter[str] = field(default_factory=Counter)  # how often each exemption fired
    hit_counts: Counter[str] = field(default_factory=Counter)
    engines: Counter[str] = field(default_factory=Counter)  # the steps of each
    mishaps: Counter[str] = field(default_factory=Counter)  # of the tool or the machine
    hits: dict[str, list[Finding]] = field(default_factory=dict)

    def count(self, run: Run, judge: Judge, provenance: Provenance) -> None:
        self.steps += run.steps
        self.scenarios += 1
        self.engines[provenance.engine] += run.steps
        self.placements += run.placements
        self.witnesses.update(run.witnesses)
        self.excused.update(run.excused)
        for violation in run.violations:
            self.hit_counts[violation.id] += 1
            self._keep(finding_of(run, violation, judge.target, provenance))

    def add(self, other: "Tally") -> None:
        self.steps += other.steps
        self.scenarios += other.scenarios
        self.coverage = max(self.coverage, other.coverage)
        self.witnesses += other.witnesses
        self.placements += other.placements
        self.excused += other.excused
        self.engines += other.engines
        self.mishaps += other.mishaps
        self.hit_counts += other.hit_counts
        for hits in other.hits.values():
            for hit in hits:
                self._keep(hit)

    @property
    def doubt(self) -> str:
        """Why silence would prove nothing."""
        if not self.steps:
            return "no step was judged"
        return (
            "" if self.placements else "nothing was ever placed, so few rules had anything to judge"
        )

    def has_news(self, known: frozenset[str]) -> bool:
        """Whether a new cause has broken a promise. Mere disagreement can wait."""
        return any(
            finding_id not in known and not hits[0].violation.is_disagreement
            for finding_id, hits in self.hits.items()
        )

    def _keep(self, hit: Finding) -> None:
        hits = sorted([*self.hits.get(hit.id, ()), hit], key=lambda each: len(each.events))
        self.hits[hit.id] = hits[:HITS_KEPT]


def within(seconds: float, cancelled: Callable[[], bool]) -> Callable[[], bool]:
    """A function that says whether there is still time."""
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() < deadline and not cancelled()
