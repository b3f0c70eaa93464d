"""Playing one scenario on a target, as often as its answer needs."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from allocheck.checks.findings import Finding, finding_of, provenance_of
from allocheck.checks.judge import Run
from allocheck.checks.targets import TargetChoice
from allocheck.spec.events import Event

USUAL_RUNS = 5


@dataclass(frozen=True)
class Replay:
    findings: list[Finding]
    runs: int
    last: Run


def replay(
    events: Sequence[Event],
    target: TargetChoice,
    runs: int | None = None,
    least: int = USUAL_RUNS,
    choices: Sequence[str] | None = None,
) -> Replay:
    """Unless `runs` is given: once on a deterministic target, and `least` times on any other."""
    provenance = provenance_of(target, "replay", 0)
    findings: dict[str, Finding] = {}
    hits: Counter[str] = Counter()
    with closing(target.open(choices)) as judge:
        runs = runs or (1 if judge.target.deterministic else least)
        for _ in range(runs):
            run = judge.play(events)
            for violation in run.violations:
                hits[violation.id] += 1
                findings.setdefault(
                    violation.id, finding_of(run, violation, judge.target, provenance)
                )
    counted = [replace(it, reproduced=hits[it.id], replays=runs) for it in findings.values()]
    return Replay(counted, runs, run)
