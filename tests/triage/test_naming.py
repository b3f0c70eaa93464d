"""A catalogued fault is named at once and shrunk later, and shrinking has the last word."""

from contextlib import closing
from dataclasses import replace
from functools import partial

import pytest

from allocheck.checks.findings import provenance_of
from allocheck.checks.targets.choice import TargetChoice
from allocheck.spec.model import Port, Reserved
from allocheck.spec.model import events as ev
from allocheck.triage.backlog import Backlog, Urgency
from allocheck.triage.baseline import Baseline
from allocheck.triage.examine import Examined
from allocheck.triage.grouping import Groups, Merged
from allocheck.triage.hits import Hit, hits_in
from allocheck.triage.identity import Cause, identified
from tests.builders import job, node

TARGET = TargetChoice(faults=("reserved-memory-ignored",))
CAUSE = Cause.parse("capacity.fits: add_node node.reserved.memory_mb run_job")
EVENTS = (
    node(reserved=Reserved(memory_mb=500)),
    job(memory_mb=100, ports=(Port("http"),)),
    ev.Evaluate("web"),
    ev.UpdateTask("web", "app", memory_mb=800),
)


@pytest.fixture
def judge():
    with closing(TARGET.open()) as opened:
        yield opened


@pytest.fixture
def hit(judge):
    [first, *_] = hits_in(judge.play(EVENTS), judge.target, provenance_of(TARGET, "random", 0))
    return replace(first, at_s=3)


def examine(groups, judge, hit):
    result = groups.unit(hit, 3600, names_first=True).run(judge, lambda: False)
    return list(groups.record(hit, result))


def named(groups):
    return replace(Hit.of(groups.findings[CAUSE.id]), naming="done", at_s=9)


def test_it_is_named_then_shrunk_and_keeps_its_id_and_its_first_sighting(judge, hit):
    groups = Groups(Baseline(), {CAUSE: CAUSE.id})
    assert groups.unseen == [CAUSE]
    [first] = examine(groups, judge, hit)
    assert groups.is_only_named(first.finding) and not first.finding.shrunk and not groups.unseen
    [second] = examine(groups, judge, named(groups))
    assert second.finding.id == first.finding.id == CAUSE.id
    assert (second.finding.shrunk, len(second.finding.events)) == (True, 2)
    assert groups.found_after_s == {CAUSE.id: 3}


def test_a_name_that_shrinking_refutes_is_withdrawn(judge, hit):
    groups = Groups(Baseline(), {CAUSE: CAUSE.id})
    examine(groups, judge, hit)
    other, again = Cause.parse("capacity.fits: add_node port run_job"), named(groups)
    shrunk = identified(replace(again.finding, shrunk=True), other.trigger)
    assert Merged(CAUSE.id, other.id) in groups.record(again, Examined(shrunk, other))
    assert list(groups.findings) == list(groups.found_after_s) == [other.id]
    assert (groups.findings[other.id].variants, groups.unseen) == ((), [CAUSE])


def test_shrinking_waits_for_a_hit_that_may_be_news_but_not_for_a_sample(hit):
    backlog = Backlog()
    backlog.explain_by([CAUSE])
    backlog.add([hit, hit], 2)
    backlog.shrink_later(hit)
    taken = [backlog.take(Urgency.FOLLOWER, []) for _ in range(3)]
    assert [it.is_named for it in taken] == [False, True, False]


def test_a_hit_that_is_none_of_its_suspects_is_not_shrunk_by_its_naming(judge, hit):
    other = Cause.parse("capacity.fits: add_node port run_job")
    groups = Groups(Baseline(), {other: other.id})
    unit = groups.unit(replace(hit, naming="due"), 3600, names_first=True)
    result = unit.run(judge, lambda: False)
    assert result.is_unmatched and not (result.cause or result.has_vanished)
    # It keeps the port, so that the next experiment finds out again to keep that out.
    again = replace(Hit.of(result.finding), naming="failed")
    assert "port" in again.used and not again.bucket([other]).suspects
    [found] = examine(groups, judge, again)
    assert found.finding.shrunk and "port" not in found.finding.trigger


def test_an_unseen_fault_is_tried_though_a_found_one_could_explain_its_hits(hit):
    hidden = Cause.parse("capacity.fits: add_node port run_job")
    for unseen, owed in (([], 1), ([hidden], 2)):
        backlog = Backlog()
        backlog.explain_by([CAUSE, hidden], unseen)
        backlog.add([hit] * 4, 4)
        assert len(list(iter(partial(backlog.take, Urgency.DISAGREEMENT, []), None))) == owed


def test_naming_goes_before_the_dearer_examinations_but_leaves_them_some(hit):
    unexplained = replace(hit, used=frozenset({"add_node", "run_job"}))
    due = replace(hit, naming="due")
    for busy, first in (([], due), ([unexplained], due), ([due], unexplained)):
        backlog = Backlog()
        backlog.explain_by([CAUSE], [CAUSE])
        backlog.add([unexplained], 1)
        backlog.add([hit], 1)
        assert backlog.take(Urgency.DISAGREEMENT, busy) == first


def test_a_rule_that_broke_only_after_another_is_tried_a_few_times_and_is_never_left_over(hit):
    follower = replace(hit, after="count.at-most", may_follow=True)
    backlog = Backlog()
    backlog.explain_by([CAUSE], [CAUSE])
    backlog.add([follower] * 4, 4)
    assert not list(backlog.left_over())
    taken = [backlog.take(Urgency.DISAGREEMENT, []) for _ in range(4)]
    assert taken == [replace(follower, naming="due")] * 3 + [None]


def test_one_that_follows_another_can_wait_once_its_rule_has_a_finding(hit):
    backlog = Backlog()
    backlog.explain_by([CAUSE], [CAUSE])
    backlog.add([replace(hit, after="count.at-most", may_follow=True)], 1)
    backlog.answered(hit)
    assert backlog.take(Urgency.DISAGREEMENT, []) is None
    assert backlog.take(Urgency.FOLLOWER, [])
