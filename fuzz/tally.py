"""What a stretch of search covered and hit."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from allocheck.checks.findings import Provenance
from allocheck.checks.judge import Judge, Run
from allocheck.triage.backlog import keep
from allocheck.triage.hits import Bucket, Hit, hits_in
from allocheck.triage.identity import Cause


@dataclass
class Tally:
    steps: int = 0
    scenarios: int = 0
    placements: int = 0
    coverage: int = 0  # edges, where the engine sees them
    witnesses: Counter[str] = field(default_factory=Counter)  # scenarios that reached each
    excused: Counter[str] = field(default_factory=Counter)  # how often each exemption fired
    hit_counts: Counter[Bucket] = field(default_factory=Counter)
    engines: Counter[str] = field(default_factory=Counter)  # the steps of each
    mishaps: Counter[str] = field(default_factory=Counter)  # of the tool or the machine
    hits: dict[Bucket, list[Hit]] = field(default_factory=dict)  # the shortest few

    def count(
        self, run: Run, judge: Judge, provenance: Provenance, causes: Collection[Cause] = ()
    ) -> None:
        self.steps += run.steps
        self.scenarios += 1
        self.engines[provenance.engine] += run.steps
        self.placements += run.placements
        self.witnesses.update(run.witnesses)
        self.excused.update(run.excused)
        for hit in hits_in(run, judge.target, provenance):
            self.hit_counts[bucket := hit.bucket(causes)] += 1
            keep(self.hits, bucket, hit)

    def add(self, other: "Tally") -> None:
        """All but its hits."""
        self.steps += other.steps
        self.scenarios += other.scenarios
        self.coverage = max(self.coverage, other.coverage)
        self.witnesses += other.witnesses
        self.placements += other.placements
        self.excused += other.excused
        self.engines += other.engines
        self.mishaps += other.mishaps
        self.hit_counts += other.hit_counts

    @property
    def doubt(self) -> str:
        """Why silence would prove nothing."""
        if not self.steps:
            return "no step was judged"
        return (
            "" if self.placements else "nothing was ever placed, so few rules had anything to judge"
        )

    def has_news(self, met: Collection[str]) -> bool:
        """Whether a promise was broken with no suspect, and with none of the symptoms `met`. Mere
        disagreement can wait."""
        return any(
            not (it.suspects or it.after or it.symptom in met)
            and not hits[0].finding.violation.is_disagreement
            for it, hits in self.hits.items()
        )

    def plainest_hit(self) -> Hit | None:
        """A broken promise, if there is one."""
        alone = (hits[0] for bucket, hits in self.hits.items() if not bucket.after)
        return min(
            alone,
            key=lambda it: (it.finding.violation.is_disagreement, len(it.finding.events)),
            default=None,
        )
