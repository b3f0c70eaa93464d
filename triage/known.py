"""Whether a baseline knows one hit, for a search that stops at the first that it does not."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from allocheck.checks.findings import Finding
from allocheck.checks.judge import Judge
from allocheck.triage.baseline import Baseline
from allocheck.triage.examine import Examine
from allocheck.triage.hits import Hit
from allocheck.triage.identity import rules_of

_SHRINKING_S = 300


def unless_known(judge: Judge, hit: Hit, baseline: Baseline) -> Finding | None:
    """The shrunk finding. None if it is known, or only follows from an earlier breach."""
    causes = tuple(baseline.causes)
    unit = Examine(hit, _SHRINKING_S, listed=causes, settled=frozenset(causes))
    finding = unit.run(judge, lambda: False).finding
    return None if finding is None or baseline.reason_for(finding) else finding


def is_known(
    hit: Hit, baseline: Baseline, opened: Callable[[], AbstractContextManager[Judge]]
) -> bool:
    """It experiments, on a target of its own, only if the baseline has the hit's rule."""
    rules = {it.rule for it in (*baseline.causes, *baseline.intended)}
    rules.update(baseline.rules, *map(rules_of, baseline.reasons))
    if hit.finding.violation.rule not in rules and not hit.after:
        return False
    with opened() as judge:
        return unless_known(judge, hit, baseline) is None
