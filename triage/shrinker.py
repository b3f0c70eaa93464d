"""Shrinking a hit to a minimal scenario that breaks the same rule, and confirming it.

Shrinking goes in passes. A pass makes candidates from the best scenario so far, and the experiment
keeps each that still shows the breach. The passes repeat until a whole round changes nothing.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from allocheck.checks.findings import Finding, recorded
from allocheck.checks.judge import Judge
from allocheck.spec.model import events as ev
from allocheck.triage.compensation import compensated
from allocheck.triage.experiment import Experiment
from allocheck.triage.simplify import folded, plainer, shorter, without_features, without_pairs
from allocheck.triage.slicing import slices
from allocheck.triage.substitutes import plainer_events, plainer_values
from allocheck.triage.walk import Scenario, dropping

CONFIRMING_REPLAYS = 5
_MOST_REPLAYS = 40  # a fault that shows one time in twenty is then seen seven times in eight


def prune(experiment: Experiment) -> None:
    """The cheap part: drop the jobs that the breach does not name, and then all else at once. For a
    slow target, first try what the reference suggests."""
    named = experiment.best.violation.jobs
    if experiment.judge.target.external:
        for candidate in slices(experiment.best.events, named):
            # A slice only keeps the last step as it was. An earlier breach may be another fault's.
            if experiment.accepts(candidate, same_symptom=True, same_event=True):
                break
    if named:
        events = experiment.best.events
        experiment.accepts(dropping(events, ev.RunJob, lambda it: it.job.id not in named))
    *earlier, last = experiment.best.events
    setup = ev.AddNode | ev.RunJob | ev.SetPreemption
    experiment.accepts((*(it for it in earlier if isinstance(it, setup)), last))


def shrink(experiment: Experiment, *, substitutes: bool = True) -> Iterator[None]:
    """It yields after each pass that gained anything, so that a caller may stop early."""
    while True:
        start = experiment.best.events
        for gained in _one_round(experiment, substitutes):
            if gained:
                yield
        if experiment.best.events == start:
            return
        experiment.calibrate()


def _one_round(experiment: Experiment, substitutes: bool) -> Iterator[bool]:
    """Run each pass in turn, and say whether it gained anything."""

    def without_each(best: Finding) -> Iterator[Scenario]:
        yield from without_features(best.events)
        yield from (experiment.without([it]) for it in sorted(experiment.ingredients))

    run = partial(_run_pass, experiment)
    yield run(lambda best: shorter(best.events))
    yield run(without_each)
    yield run(lambda best: folded(best.events))
    if substitutes:  # which could slide into another fault, so the wording must stay the same too
        swap = partial(run, same_symptom=True)
        yield swap(lambda best: plainer_events(best.events, best.clusters), is_part=True)
        yield swap(lambda best: plainer_values(best.events, best.clusters))
        yield swap(lambda best: compensated(best.events, best.clusters, best.summary))
    yield run(lambda best: without_pairs(best.events))
    yield run(lambda best: plainer(best.events))


def _run_pass(
    experiment: Experiment, candidates: Callable[[Finding], Iterator[Scenario]], **terms: bool
) -> bool:
    """After a success, go on from the same position: what came before it has just failed."""
    position, start = 0, experiment.best
    while True:
        for candidate in islice(candidates(experiment.best), position, None):
            if experiment.accepts(candidate, **terms):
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
