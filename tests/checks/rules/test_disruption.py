"""Nothing that runs is stopped without a reason."""

from dataclasses import replace

import pytest

from allocheck.spec.model import Disconnect, Group, Update
from allocheck.spec.model import events as ev
from allocheck.spec.model.constants import TIMER_EARLY_S
from tests.builders import (
    ALWAYS,
    HOUR,
    having,
    job,
    last_step,
    newest,
    node,
    oldest,
    release,
    stopping,
    unanswered,
    verdict,
    verdicts,
)

RULE = "disruption.justified"
WAITS = Disconnect(9 * HOUR)
RUNNING = ev.Report(("web.app[0]",), "running")
EVALUATE = ev.Evaluate("web")
SCALE_DOWN = ev.Scale("web", "app", 1)
DOWN, UP = ev.NodeDown("n1"), ev.NodeUp("n1")
SILENT = [node(), job(disconnect=WAITS), RUNNING, DOWN]
SILENT_SYSTEM = [node(), job(type="system", disconnect=WAITS), RUNNING, DOWN]


def test_a_scale_down_stops_the_surplus_and_no_more():
    step = last_step(node(), job(count=2), SCALE_DOWN)
    assert verdicts(RULE, step) == []
    assert verdicts(RULE, stopping(step, oldest)) == ["breach", "breach"]


def test_of_two_stops_in_turn_only_the_later_breaks_the_count():
    step = last_step(node(), job(count=2), SCALE_DOWN)
    assert verdicts(RULE, stopping(step, oldest, stopped_in=step.after.commits + 1)) == ["breach"]


@pytest.mark.parametrize("client", ["pending", "complete"])
def test_an_allocation_is_not_stopped_in_the_step_that_placed_it(client):
    assert verdicts(RULE, stopping(last_step(node(), job()), oldest, client=client)) == ["breach"]


def test_another_group_does_not_meet_the_count():
    step = last_step(node(), job(groups=(Group("app"), Group("db"))), EVALUATE)
    assert verdicts(RULE, stopping(step, oldest)) == ["breach"]


@pytest.mark.parametrize("pick", [oldest, newest], ids=["regular", "canary"])
def test_neither_a_canary_nor_its_namesake_makes_the_other_surplus(pick):
    step = last_step(node(), job(update=Update(1, canary=1)), verdict(0), release(), EVALUATE)
    assert verdicts(RULE, stopping(step, pick)) == ["breach"]


def test_an_unknown_allocation_is_never_the_surplus():
    events = [node(memory_mb=100), job(count=2, disconnect=WAITS), node("n2"), RUNNING, DOWN]
    assert verdicts(RULE, stopping(unanswered(*events, SCALE_DOWN), oldest)) == ["breach"]


@pytest.mark.parametrize("event", [EVALUATE, SCALE_DOWN], ids=["needed", "surplus"])
def test_an_allocation_is_not_swapped_for_one_of_the_same_version(event):
    step = stopping(unanswered(node(), job(count=2), event), newest)
    old = newest(step.before)
    after = having(step.after, old, id="replacement", previous=old.id, placed_in=step.after.commits)
    assert verdicts(RULE, replace(step, after=after)) == ["breach"]


def test_a_system_allocation_is_not_made_surplus_by_one_on_another_node():
    step = last_step(node(), node("n2"), job(type="system"), EVALUATE)
    assert verdicts(RULE, stopping(step, oldest)) == ["breach"]


def test_a_system_allocation_is_stopped_on_a_node_that_its_job_has_left():
    step = last_step(node(), job(type="system"), ev.UpdateJob("web", datacenters=("dc2",)))
    assert step.stopped
    assert verdicts(RULE, step) == []


@pytest.mark.parametrize(("version", "said"), [((1, 11, 0), []), ((1, 10, 5), ["breach"])])
def test_only_newer_releases_stop_an_outdated_system_allocation_on_an_ineligible_node(
    version, said
):
    events = [ev.Vary(release=version), node(), job(type="system"), ev.SetEligible("n1", False)]
    assert verdicts(RULE, stopping(unanswered(*events, release()), oldest)) == said


@pytest.mark.parametrize(
    "events",
    [SILENT_SYSTEM, [node(), job(type="system"), job("db", type="batch"), ev.Drain("n1")]],
    ids=["silent", "draining"],
)
def test_an_outdated_system_allocation_runs_on_where_its_node_is_silent_or_draining(events):
    assert verdicts(RULE, stopping(unanswered(*events, release()), oldest)) == ["breach"]


@pytest.mark.parametrize(("left_s", "said"), [(1, ["breach"]), (0, ["expired-on-return"])])
def test_a_system_allocation_that_comes_back_is_written_off_only_once_expired(left_s, said):
    step = unanswered(*SILENT_SYSTEM, ev.Wait(WAITS.lost_after_s - 1), UP)
    step = replace(step, after=replace(step.after, now_s=WAITS.lost_after_s - left_s))
    assert verdicts(RULE, stopping(step, oldest)) == said


@pytest.mark.parametrize(
    ("others", "said"), [((DOWN, UP), ["changed-in-burst"]), ((node("n2"),), ["breach"])]
)
def test_a_burst_excuses_a_stop_only_on_a_node_that_came_back_in_it(others, said):
    step = unanswered(node(), job(), ev.Together((*others, EVALUATE)))
    assert verdicts(RULE, stopping(step, oldest)) == said


@pytest.mark.parametrize(
    ("change", "all_at_once", "rival", "said"),
    [
        (release(), False, {}, "plan-partly-refused"),
        (release(), True, {}, "breach"),
        (release(), False, {"node": "n1"}, "breach"),
        (release(), False, {"placed_in": 1000}, "breach"),
        (EVALUATE, False, {}, "breach"),
    ],
    ids=["raced", "all-at-once", "same-node", "rival-came-later", "no-restart"],
)
def test_an_update_that_loses_a_race_may_stop_without_replacing(change, all_at_once, rival, said):
    web = ev.RunJob(replace(job().job, all_at_once=all_at_once))
    step = unanswered(node(), web, node("n2"), ev.Together((job("db"), change)))
    placed = replace(oldest(step.before), id="rival", job=step.after.jobs["db"], node="n2")
    step = stopping(step, stopped_in=step.after.commits + 1)
    assert verdicts(RULE, replace(step, after=having(step.after, placed, **rival))) == [said]


def test_an_original_whose_job_changed_meanwhile_may_be_stopped_as_it_comes_back():
    step = unanswered(*SILENT, release(), UP)
    assert verdicts(RULE, stopping(step, oldest)) == []
    assert verdicts("reconnect.one-survives", stopping(step, oldest)) == ["winner-goes-anyway"]


def test_an_original_needs_no_excuse_when_something_else_is_stopped():
    step = unanswered(*SILENT, release(), node("n2"), job("db"), UP)
    assert verdicts(RULE, stopping(step, newest)) == ["breach"]


def test_stopping_an_up_to_date_original_is_a_breach_of_the_reconnect_rule():
    step = stopping(last_step(*SILENT, UP), oldest)
    assert verdicts(RULE, step) == []
    assert verdicts("reconnect.one-survives", step) == ["breach"]


def test_an_outdated_original_that_loses_to_its_replacement_needs_no_excuse():
    events = [node(), job(disconnect=WAITS, reschedule=ALWAYS), RUNNING, node("n2"), DOWN]
    step = last_step(*events, ev.Wait(HOUR), release(), UP)
    assert oldest(step.after) in step.stopped
    assert verdicts(RULE, step) == []


@pytest.mark.parametrize(
    ("left_s", "said"),
    [
        (0, []),
        (1, ["timer-early"]),
        (TIMER_EARLY_S, ["timer-early"]),
        (TIMER_EARLY_S + 1, ["breach"]),
    ],
)
def test_an_unknown_allocation_is_not_lost_before_its_time(left_s, said):
    step = unanswered(*SILENT, ev.Wait(WAITS.lost_after_s - left_s))
    assert verdicts(RULE, stopping(step, oldest, client="lost")) == said
