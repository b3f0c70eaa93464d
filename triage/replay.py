"""Replaying one scenario as often as the target's randomness needs, and naming what it shows."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from allocheck.checks.findings import (
    Finding,
    Provenance,
    finding_of,
    provenance_of,
    recorded,
    runs_to_rule_out,
)
from allocheck.checks.judge import Judge, Run
from allocheck.checks.targets.choice import TargetChoice
from allocheck.errors import InputError
from allocheck.spec.model.events import Event
from allocheck.triage.baseline import Baseline
from allocheck.triage.catalogue import causes_in, faults_of
from allocheck.triage.examine import Examine
from allocheck.triage.experiment import within
from allocheck.triage.hits import Hit, hits_in
from allocheck.triage.identity import Cause, causes_of, recurrence, rules_of
from allocheck.triage.labels import with_trigger
from allocheck.triage.scenario_file import read_scenario

USUAL_RUNS = 5
OWN = "own"  # the key of a stored finding's own breach, among the hits of a replay
NAMING_S = 300  # for the experiments on one breach
_REPLAYS_IF_UNCONFIRMED = 10


@dataclass(frozen=True)
class Replay:
    findings: list[Finding]
    runs: int
    last: Run  # the last of the runs


def replay(
    events: Sequence[Event],
    target: TargetChoice,
    runs: int | None = None,
    least: int = USUAL_RUNS,
    *,
    stored: Finding | None = None,
    baseline: Baseline | None = None,
) -> Replay:
    """Play a scenario, and give a finding for each breach, named but not shrunk.

    Unless `runs` is given, it is played once on a deterministic target, and `least` times on any
    other. If the events are those of a `stored` finding, its breach keeps its ID.
    """
    provenance, baseline = provenance_of(target, "replay", 0), baseline or Baseline()
    choices = stored.choices if stored and stored.provenance.engine == "explore" else None
    hits: dict[object, Hit] = {}
    counts: Counter[object] = Counter()
    findings: dict[str, Finding] = {}
    with closing(target.open(choices)) as judge:
        runs = runs or (1 if judge.target.deterministic else least)
        for _ in range(runs):
            for key, hit in played(judge, events, provenance, stored).items():
                counts[key] += 1
                if key not in hits or (hits[key].after and not hit.after):
                    hits[key] = hit
        last = judge.run
        migrate(judge, baseline, {it.finding.violation.rule for it in hits.values()})
        for key, hit in hits.items():
            if stored and key == OWN:
                finding: Finding | None = _as_stored(judge, hit, stored, baseline)
            else:
                finding = _named(judge, hit, baseline.causes)
            if finding and finding.id not in findings:
                findings[finding.id] = replace(finding, reproduced=counts[key], replays=runs)
    return Replay(list(findings.values()), runs, last)


def played(
    judge: Judge, events: Sequence[Event], provenance: Provenance, stored: Finding | None
) -> dict[object, Hit]:
    """The hits of one run, by rule and jobs, which stay the same from run to run. The key of the
    stored finding's own breach is `OWN`."""
    run, hits = judge.play(events, to_the_end=True), dict[object, Hit]()
    own = recurrence(stored, run) if stored else None
    for hit in hits_in(run, judge.target, provenance):
        key = hit.finding.violation.rule, hit.finding.violation.jobs
        is_own = own and own.rule == key[0] and own.shares_a_job(hit.finding.violation)
        hits.setdefault(OWN if is_own else key, hit)
    if own and OWN not in hits:  # it still shows, though a search would report another for it
        hits[OWN] = Hit.of(finding_of(run, own, judge.target, provenance))
    return hits


def _as_stored(judge: Judge, hit: Hit, stored: Finding, baseline: Baseline) -> Finding:
    """The hit under the stored finding's ID and trigger. If it has no trigger, one is sought."""
    if stored.trigger is None and not stored.choices:
        stored = replace(_named(judge, hit, baseline.causes) or stored, id=stored.id)
    return replace(hit.finding, id=stored.id, trigger=stored.trigger, variants=stored.variants)


def _named(judge: Judge, hit: Hit, listed: Iterable[Cause] = ()) -> Finding | None:
    """The hit as it stands, with the ID and the trigger that experiments find for it. None if it
    is only a consequence of an earlier breach."""
    finding, version = hit.finding, hit.finding.provenance.nomad_version
    for fault in faults_of(version):  # the triggers of their own scenarios need no experiment
        for path, own in fault.scenarios.items():
            if own.rule == finding.violation.rule and finding.events == read_scenario(path):
                return with_trigger(finding, own.trigger)
    listed = (*listed, *causes_in(version))
    unit = Examine(hit, NAMING_S, (), listed, frozenset(listed), confirms=False, is_wary=True)
    result = unit.run(judge, lambda: False)
    if result.finding and result.cause:
        return with_trigger(finding, result.cause.trigger)
    return finding if result.finding else None


def named_on(
    target: TargetChoice, findings: Sequence[Finding], baseline: Baseline
) -> list[Finding]:
    """The model checker's findings, with their triggers. One that needs recorded choices keeps the
    ID of its symptom, since a changed scenario would not follow them."""
    with closing(target.open()) as judge:
        migrate(judge, baseline, {it.violation.rule for it in findings})
        return [
            (_named(judge, Hit.of(it)) if it.reproduced and not it.choices else None) or it
            for it in findings
        ]


def migrate(judge: Judge, baseline: Baseline, rules: Iterable[str]) -> None:
    """Find the triggers of the baseline's entries that have only a stored scenario."""
    for stored in [it for it in baseline.unmigrated if set(rules_of(it.id)) & set(rules)]:
        baseline.unmigrated.remove(stored)
        result = Recheck(stored, NAMING_S).run(judge, lambda: False)
        if result.shows and (finding := _named(judge, Hit.of(result.seen))):
            baseline.add(causes_of(finding), baseline.reasons[stored.id])


@dataclass(frozen=True)
class Rechecked:
    finding: Finding  # as it was stored
    shows: bool | None  # None if time ran out first
    seen: Finding  # as it showed this time


@dataclass(frozen=True)
class Recheck:
    """A unit of work: replay a finding until it shows, or a miss is under 1% likely."""

    finding: Finding
    seconds: float

    def run(self, judge: Judge, cancelled: Callable[[], bool]) -> Rechecked:
        finding, has_time = self.finding, within(self.seconds, cancelled)
        most = runs_to_rule_out(finding.reproduced, finding.replays or _REPLAYS_IF_UNCONFIRMED)
        for runs in range(1, 2 if judge.target.deterministic else most + 1):
            if not has_time():
                return Rechecked(finding, None, finding)
            try:
                run = judge.play(finding.events, to_the_end=True)
            except InputError:  # this target lacks a feature that the scenario uses
                break
            if violation := recurrence(finding, run):
                seen = replace(finding, **recorded(run, violation, judge.target))
                return Rechecked(finding, True, replace(seen, reproduced=1, replays=runs))
        return Rechecked(finding, False, finding)
