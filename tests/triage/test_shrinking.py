"""The search finds a fault and shrinks it well, also when it shows only now and then."""

import random
from contextlib import closing
from dataclasses import replace

import pytest

from allocheck.checks.findings import finding_of, provenance_of, runs_to_rule_out
from allocheck.checks.judge import Judge
from allocheck.checks.targets.choice import TargetChoice
from allocheck.checks.targets.reference import Reference
from allocheck.errors import TargetError
from allocheck.fuzz.engines.play import play_generated
from allocheck.fuzz.generator.source import RandomSource
from allocheck.spec.model import NodeSpec, Reserved
from allocheck.spec.model import events as ev
from allocheck.triage.examine import Examine
from allocheck.triage.experiment import Experiment
from allocheck.triage.hits import Hit
from allocheck.triage.shrinker import prune
from allocheck.triage.slicing import slices
from tests.builders import job, node


class Forgetful(Reference):
    """Some of the time, a replacement loses its history."""

    def __init__(self, rate):
        super().__init__()
        self.deterministic, self._rate, self._random = rate == 1, rate, random.Random(0)

    def apply(self, event):
        cluster = super().apply(event)
        if self._random.random() < self._rate:
            allocs = {key: replace(it, attempts=()) for key, it in cluster.allocs.items()}
            return replace(cluster, allocs=allocs)
        return cluster


def first_long_hit(judge):
    for number in range(2000):
        run = play_generated(judge, RandomSource(1, number))
        for violation in run.violations:
            if violation.rule == "reschedule.history" and violation.step > 10:
                provenance = provenance_of(TargetChoice(), "random", 1)
                return finding_of(run, violation, judge.target, provenance)
    raise AssertionError("the search missed it")


@pytest.mark.parametrize("rate", [1, 0.3])
def test_a_hit_shrinks_to_its_essence(rate):
    judge = Judge(Forgetful(rate))
    hit = first_long_hit(judge)
    finding = Examine(Hit.of(hit), 3600).run(judge, lambda: False).finding
    assert [type(event) for event in finding.events] == [ev.AddNode, ev.RunJob, ev.Report]
    assert finding.events[0].node == NodeSpec(finding.events[0].node.name)
    assert (finding.shrunk, finding.original_events) == (True, len(hit.events))
    assert {"report.status=failed", "group.reschedule.unlimited"} <= set(finding.trigger)
    assert finding.reproduced >= 3
    assert (finding.reproduced == finding.replays) is (rate == 1)


def test_without_time_a_hit_is_kept_and_labelled():
    judge = Judge(Forgetful(1))
    hit = first_long_hit(judge)
    finding = Examine(Hit.of(hit), 0).run(judge, lambda: False).finding
    assert (finding.events, finding.shrunk, finding.replays) == (hit.events, False, 0)
    assert finding.trigger is None


def test_a_fault_that_seldom_shows_needs_more_runs_to_rule_out():
    assert [runs_to_rule_out(*record) for record in ((5, 5), (3, 11), (1, 19))] == [3, 17, 90]


class Raising(Reference):
    def __init__(self, error):
        super().__init__()
        self._error = error

    def apply(self, event):
        raise self._error


def test_a_schedulers_exception_is_a_finding():
    [violation] = Judge(Raising(KeyError("n1"))).play([node()]).violations
    assert violation.rule == "evaluation.no-crash" and "KeyError in apply" in violation.observed


def test_a_failure_of_the_tool_is_not():
    with pytest.raises(TargetError):
        Judge(Raising(TargetError("disk full"))).play([node()])


def test_the_reference_suggests_the_part_that_a_last_step_needs():
    placed, drain = (node(), job("web")), ev.Drain("n1", 0)
    neighbour = job("db")
    events = (*placed, ev.SetMeta("n1", "rack", "b"), neighbour, ev.Evaluate("web"), drain)
    assert list(slices(events, ["web"])) == [(*placed, drain), (*placed, neighbour, drain)]


def test_a_suggestion_is_not_taken_if_its_breach_comes_at_another_kind_of_event(monkeypatch):
    small, large = job(memory_mb=100), job(memory_mb=800)
    start = node(memory_mb=1000, reserved=Reserved(memory_mb=500))
    events = (start, small, ev.UpdateTask("web", "app", memory_mb=800))
    monkeypatch.setattr("allocheck.triage.shrinker.slices", lambda *_: [(start, large, events[-1])])
    target = TargetChoice(faults=("reserved-memory-ignored",))
    with closing(target.open()) as judge:
        judge.target.external = True
        run, earlier = judge.play(events), judge.play([start, large])
        assert run.violations[0].symptom == earlier.violations[0].symptom
        hit = finding_of(run, run.violations[0], judge.target, provenance_of(target, "random", 1))
        prune(experiment := Experiment(judge, hit, lambda: True, is_alone=True))
    assert experiment.best.events == events
