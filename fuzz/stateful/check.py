"""`allocheck.check`: search in this process until a promise is broken, and shrink that."""

from collections import Counter
from contextlib import closing

import hypothesis
from hypothesis import Phase

from allocheck.checks.findings import Finding, provenance_of
from allocheck.checks.judge import Run
from allocheck.checks.targets.choice import TargetChoice
from allocheck.errors import AllocheckError
from allocheck.fuzz.stateful.machine import useful_phases
from allocheck.fuzz.stateful.search import drive
from allocheck.fuzz.stats import Stats
from allocheck.triage.baseline import Baseline
from allocheck.triage.hits import Bucket, hits_in
from allocheck.triage.known import unless_known


class _Found(Exception):
    """Fails the example, so that Hypothesis keeps it in its database, and tries it first."""


def first_finding(
    choice: TargetChoice, baseline: Baseline, examples: int | None, seed: int | None
) -> Finding | None:
    # The default seed gives way to `--hypothesis-seed`.
    seed = None if not seed and hypothesis.core.global_force_seed is not None else seed
    provenance, stats = provenance_of(choice, "hypothesis", seed or 0), Stats()
    found, seen = list[Finding](), Counter[Bucket]()

    def on_run(run: Run) -> None:
        stats.steps += run.steps
        stats.placements += run.placements
        for hit in [] if found else list(hits_in(run, judge.target, provenance)):
            seen[bucket := hit.bucket(baseline.causes)] += 1
            # Hits that look alike are examined ever less often, or a known fault would use it up.
            if seen[bucket].bit_count() <= 2 and (finding := unless_known(judge, hit, baseline)):
                found.append(finding)
                break
        if found:
            raise _Found

    profile = hypothesis.settings(max_examples=examples or hypothesis.settings().max_examples)
    settings = hypothesis.settings(
        profile,
        phases=[it for it in useful_phases(profile) if it is not Phase.shrink],
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    with closing(choice.open()) as judge:
        try:
            drive(judge, on_run, settings, seed, name=choice.label)
        except (_Found, hypothesis.errors.Flaky):
            if not found:
                raise
    if not found and stats.doubt:
        raise AllocheckError(f"could not decide: {stats.doubt}")
    return found[0] if found else None
