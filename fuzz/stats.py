"""The statistics of a stretch of search: how much it played, what it reached, and what it hit."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from allocheck.checks.findings import Finding, Provenance
from allocheck.checks.judge import Judge, Run
from allocheck.fuzz.guidance.marks import Entry
from allocheck.triage.backlog import keep
from allocheck.triage.hits import Bucket, Hit, hits_in
from allocheck.triage.identity import Cause
from allocheck.triage.situations import Situations
from allocheck.triage.walk import Scenario


def plainness(finding: Finding) -> tuple[bool, int]:
    """A sort key: a broken promise before mere disagreement, and then the shorter scenario."""
    return finding.violation.is_disagreement, len(finding.events)


@dataclass
class Stats:
    steps: int = 0
    scenarios: int = 0
    placements: int = 0
    edges: int = 0  # of Python code, which Atheris sees
    blocks: set[int] = field(default_factory=set)  # of a server's code, where it counts them
    witnesses: Counter[str] = field(default_factory=Counter)  # scenarios that reached each
    excused: Counter[str] = field(default_factory=Counter)  # how often each exemption fired
    hit_counts: Counter[Bucket] = field(default_factory=Counter)
    engines: Counter[str] = field(default_factory=Counter)  # the steps of each
    mishaps: Counter[str] = field(default_factory=Counter)  # failures of the tool or the machine
    hits: dict[Bucket, list[Hit]] = field(default_factory=dict)  # the shortest few
    entries: list[Entry] = field(default_factory=list)  # scenarios that reached something new
    played: list[str] = field(default_factory=list)  # the sources of the given scenarios
    reaching: list[str] = field(default_factory=list)  # and of those that reached a changed line
    # Vetted scenarios that broke a rule in only some runs, each after that rule.
    rare: list[tuple[str, Scenario]] = field(default_factory=list)
    met: Situations = field(default_factory=dict)  # by a series of scenarios that look ahead

    def count(
        self, run: Run, judge: Judge, provenance: Provenance, causes: Collection[Cause]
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

    def count_mishap(self, error: Exception) -> None:
        """Without generated IDs, so that failures of one kind are counted together."""
        self.mishaps[re.sub(r"scenario-\d+|[0-9a-f-]{36}", "*", str(error))] += 1

    def add(self, other: "Stats") -> None:
        """Sum every count. Hits go to the campaign's backlog instead, and entries to its corpus."""
        self.edges = max(self.edges, other.edges)
        self.blocks |= other.blocks
        not_summed = {"edges", "blocks", "hits", "entries", "played", "reaching", "met"}
        for name in vars(self).keys() - not_summed:
            vars(self)[name] += vars(other)[name]

    @property
    def doubt(self) -> str:
        """Why finding nothing would prove nothing. Empty if it would prove something."""
        if not self.steps:
            return "no step was judged"
        if not self.placements:
            return "nothing was ever placed, so few rules had anything to judge"
        return ""

    def has_news(self, met: Collection[str]) -> bool:
        """Whether a promise was broken that no known cause may explain, and with none of the
        symptoms `met`. Mere disagreement can wait."""
        return any(
            not (it.suspects or it.after or it.symptom in met)
            and not hits[0].finding.violation.is_disagreement
            for it, hits in self.hits.items()
        )

    def plainest_hit(self) -> Hit | None:
        """Of those that followed no earlier breach."""
        alone = (hits[0] for bucket, hits in self.hits.items() if not bucket.after)
        return min(alone, key=lambda hit: plainness(hit.finding), default=None)
