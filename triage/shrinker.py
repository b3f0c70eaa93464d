"""Shrinking a hit to a minimal scenario that breaks the same rule, and confirming it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from allocheck.checks.findings import Finding, recorded
from allocheck.checks.judge import Judge
from allocheck.spec.model import events as ev
from allocheck.triage.compensation import compensated
from allocheck.triage.experiment import Experiment
from allocheck.triage.ingredients import Scenario, dropping, parts_of
from allocheck.triage.simplify import folded, plainer, shorter, without_features, without_pairs
from allocheck.triage.substitutes import plainer_events, plainer_values

CONFIRMING_REPLAYS = 5
_MOST_REPLAYS = 40  # a fault that shows one time in twenty is then seen seven times in eight
# Candidates made from the best scenario so far, and the test that one must pass.
_Pass = tuple[Callable[[Finding], Iterator[Scenario]], Callable[[Scenario], bool]]


def prune(experiment: Experiment) -> None:
    """The cheap part: drop the jobs that the breach does not name, and then all else at once."""
    events, named = experiment.best.events, experiment.best.violation.jobs
    parts = [each for event in events for each in parts_of(event)]
    others = [it for it in parts if isinstance(it, ev.RunJob) and it.job.id not in named]
    if named:
        experiment.accepts(dropping(events, others))
    *earlier, last = experiment.best.events
    scene = ev.AddNode | ev.RunJob | ev.SetPreemption
    experiment.accepts((*(it for it in earlier if isinstance(it, scene)), last))


def shrink(experiment: Experiment, *, substitutes: bool = True) -> Iterator[None]:
    """It pauses after each pass that gained anything, so that a caller may stop early."""

    def without_each(best: Finding) -> Iterator[Scenario]:
        yield from without_features(best.events)
        yield from (experiment.without([it]) for it in sorted(experiment.ingredients))

    accepts = experiment.accepts
    alike = partial(accepts, same_symptom=True)
    deletions: list[_Pass] = [
        (lambda best: shorter(best.events), accepts),
        (without_each, accepts),
        (lambda best: folded(best.events), accepts),
    ]
    substitutions: list[_Pass] = [
        (lambda best: plainer_events(best.events, best.clusters), partial(alike, is_part=True)),
        (lambda best: plainer_values(best.events, best.clusters), alike),
        (lambda best: compensated(best.events, best.clusters, best.summary), alike),
    ]
    polish: list[_Pass] = [
        (lambda best: without_pairs(best.events), accepts),
        (lambda best: plainer(best.events), accepts),
    ]
    is_done = False
    while not is_done:
        start = experiment.best.events
        for each in (*deletions, *substitutions * substitutes, *polish):
            if _exhaust(experiment, each):
                yield
        if not (is_done := experiment.best.events == start):
            experiment.calibrate()


def _exhaust(experiment: Experiment, one_pass: _Pass) -> bool:
    """After a success, go on from the same position: what came before has just failed."""
    (candidates, accepts), position, start = one_pass, 0, experiment.best
    while True:
        for candidate in islice(candidates(experiment.best), position, None):
            if accepts(candidate):
                break
            position += 1
        else:
            return experiment.best is not start


def isolate(experiment: Experiment) -> bool:
    """For a breach that came after another: find a scenario in which it comes alone. If there is
    none, it is a consequence of the other."""
    prune(experiment)
    for ingredient in sorted(experiment.ingredients):
        if not experiment.is_alone:
            experiment.accepts(experiment.without([ingredient]))
    for index in reversed(range(len(experiment.best.events))):
        if not experiment.is_alone:
            events = experiment.best.events
            experiment.accepts(events[:index] + events[index + 1 :])
    return experiment.is_alone


def confirm(judge: Judge, finding: Finding, has_time: Callable[[], bool]) -> Finding:
    """Replay it alone on a fresh target. One that misses is replayed more, to learn its rate. The
    first replay that shows it gives the record, with the scheduler's own account."""
    judge.close()
    judge.target.explain(True)
    hits = replays = 0
    try:
        while has_time() and replays < _MOST_REPLAYS:
            run = judge.play(finding.events)
            replays += 1
            if violation := run.violation(finding.violation.rule):
                hits += 1
                if not finding.account and violation.step == len(finding.events) - 1:
                    fields = recorded(run, violation, judge.target)
                    finding = replace(finding, **fields, account=judge.target.account())
            if replays >= CONFIRMING_REPLAYS and (hits >= 3 or judge.target.deterministic):
                break
    finally:
        judge.close()
        judge.target.explain(False)
    return replace(finding, reproduced=hits, replays=replays)
