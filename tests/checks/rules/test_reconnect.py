"""While a node is silent its allocations are unknown; afterwards one of each survives."""

from dataclasses import replace

import pytest

from allocheck.spec.model import Disconnect, Group, Update
from allocheck.spec.model import events as ev
from allocheck.spec.model.constants import TIMER_EARLY_S, TIMER_LATE_S
from tests.builders import (
    ALWAYS,
    HOUR,
    altered,
    having,
    job,
    last_step,
    newest,
    node,
    oldest,
    release,
    stopping,
    touch,
    unanswered,
    verdict,
    verdicts,
)

LOST_AFTER_S = 9 * HOUR
WAITS = Disconnect(LOST_AFTER_S)
KEEPS = Disconnect(LOST_AFTER_S, replace=False)
RUNNING = ev.Report(("web.app[0]",), "running")
EVALUATE = ev.Evaluate("web")
DOWN, UP = ev.NodeDown("n1"), ev.NodeUp("n1")
SURVIVES = "reconnect.one-survives"


def silent(disconnect=WAITS, **settings):
    return [node(), job(disconnect=disconnect, **settings), RUNNING, DOWN]


def replaced(reconcile="keep_original", **settings):
    """The original is unknown on n1, and its replacement is on n2."""
    policy = replace(WAITS, reconcile=reconcile)
    return [*silent(policy, reschedule=ALWAYS, **settings), node("n2"), ev.Wait(HOUR)]


def ending_at(now_s, *events):
    """A real server's clock runs on, so an allocation can expire in the middle of a step."""
    step = unanswered(*events)
    return replace(step, after=replace(step.after, now_s=now_s))


def replacing(step):
    replacement = {
        "id": "replacement",
        "node": "n2",
        "client": "pending",
        "placed_in": step.after.commits,
    }
    return altered(step, **replacement, previous=oldest(step.after).id)


@pytest.mark.parametrize(
    ("kind", "then", "said"),
    [
        ("service", [], ["breach"]),
        ("system", [], ["breach"]),
        ("sysbatch", [], ["sysbatch-on-silent-node"]),
        ("sysbatch", [EVALUATE], ["breach"]),
    ],
)
def test_what_ran_on_a_silent_node_turns_unknown_once_its_job_is_evaluated(kind, then, said):
    assert verdicts("reconnect.unknown", unanswered(*silent(type=kind), *then)) == said


@pytest.mark.parametrize(
    ("kind", "said"),
    [
        ("service", ["breach"]),
        ("system", ["system-on-disconnected-node"]),
        ("sysbatch", ["system-on-disconnected-node"]),
    ],
)
def test_what_had_not_started_on_a_silent_node_is_lost_unless_it_is_system_work(kind, said):
    step = unanswered(node(), job(type=kind, disconnect=KEEPS), DOWN)
    assert verdicts("reconnect.unknown", step) == said


@pytest.mark.parametrize(
    ("disconnect", "late_s", "said"),
    [
        (WAITS, -1, []),
        (WAITS, 0, ["timer-late"]),
        (WAITS, TIMER_LATE_S - 1, ["timer-late"]),
        (WAITS, TIMER_LATE_S, ["breach"]),
        (KEEPS, TIMER_LATE_S, ["kept-unknown"]),
    ],
)
def test_an_unknown_allocation_is_lost_on_time_unless_its_group_keeps_it(disconnect, late_s, said):
    step = unanswered(*silent(disconnect), ev.Wait(LOST_AFTER_S + late_s))
    assert verdicts("reconnect.unknown", step) == said


@pytest.mark.parametrize("disconnect", [WAITS, KEEPS], ids=["replace", "keep"])
@pytest.mark.parametrize(
    ("event", "said"), [(ev.Wait(1), ["system-on-disconnected-node"]), (EVALUATE, ["breach"])]
)
def test_an_expired_system_allocation_is_lost_once_its_job_is_evaluated(disconnect, event, said):
    step = unanswered(*silent(disconnect, type="system"), ev.Wait(LOST_AFTER_S + HOUR), event)
    assert verdicts("reconnect.unknown", step) == said


@pytest.mark.parametrize(("late_s", "said"), [(TIMER_LATE_S, []), (TIMER_LATE_S + 1, ["breach"])])
@pytest.mark.parametrize(
    ("settings", "due_s"),
    [({}, LOST_AFTER_S), ({"reschedule": ALWAYS}, HOUR)],
    ids=["expiry", "replacement"],
)
def test_an_unknown_allocation_has_a_timer_for_whatever_comes_first(settings, due_s, late_s, said):
    step = altered(last_step(*silent(**settings)), follow_up_at_s=due_s + late_s)
    assert verdicts("reconnect.timer", step) == said


@pytest.mark.parametrize(("left_s", "said"), [(1, ["breach"]), (0, [])])
def test_an_unknown_allocation_needs_its_timer_until_it_expires(left_s, said):
    step = ending_at(LOST_AFTER_S - left_s, *silent(), ev.Wait(LOST_AFTER_S - 1), EVALUATE)
    assert verdicts("reconnect.timer", altered(step, follow_up_at_s=None)) == said


@pytest.mark.parametrize(
    ("left_s", "said"),
    [
        (0, []),
        (1, ["timer-early"]),
        (TIMER_EARLY_S, ["timer-early"]),
        (TIMER_EARLY_S + 1, ["breach"]),
    ],
)
def test_an_unknown_allocation_is_replaced_only_after_its_delay(left_s, said):
    step = unanswered(*silent(reschedule=ALWAYS), node("n2"), ev.Wait(HOUR - left_s))
    assert verdicts("reconnect.replaced-by-policy", replacing(step)) == said


@pytest.mark.parametrize(
    ("version", "disconnect", "said"),
    [
        ((1, 11, 1), WAITS, ["replaced-at-once"]),
        ((1, 11, 2), WAITS, ["breach"]),
        ((1, 11, 1), KEEPS, ["breach"]),
        ((1, 11, 2), KEEPS, ["breach"]),
    ],
)
def test_only_older_releases_replace_at_once_and_only_if_the_group_allows(
    version, disconnect, said
):
    step = unanswered(ev.Vary(release=version), *silent(disconnect, reschedule=ALWAYS), node("n2"))
    assert verdicts("reconnect.replaced-by-policy", replacing(step)) == said


@pytest.mark.parametrize(
    ("reconcile", "winner", "loser"),
    [("keep_original", oldest, newest), ("keep_replacement", newest, oldest)],
)
def test_the_strategy_names_the_one_that_survives_a_reconnect(reconcile, winner, loser):
    step = unanswered(*replaced(reconcile), UP)
    assert verdicts(SURVIVES, step) == ["breach"]
    assert verdicts(SURVIVES, stopping(step, winner)) == ["breach"]
    assert verdicts(SURVIVES, stopping(step, winner, client="complete")) == ["breach"]
    assert verdicts(SURVIVES, stopping(step, loser)) == []


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({}, ["winner-goes-anyway"]),
        ({"desired": "stop"}, ["breach"]),
        ({"client": "unknown"}, ["breach"]),
    ],
)
def test_a_replaced_original_that_is_back_counts_against_another_winner(changes, said):
    step = stopping(unanswered(*silent(), UP))
    other = replace(oldest(step.before), id="other", index=1, superseded=True)
    before = having(step.before, other)
    after = having(step.after, other, **{"client": "running", **changes})
    assert verdicts(SURVIVES, replace(step, before=before, after=after))[:1] == said


def test_an_outdated_winner_may_go():
    step = stopping(unanswered(*silent(), release(), UP))
    assert verdicts(SURVIVES, step) == ["winner-goes-anyway"]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"migration": "replace"}, ["winner-goes-anyway"]),
        ({"healthy": False}, ["winner-goes-anyway"]),
        ({"healthy": True}, ["breach"]),
        ({"healthy": False, "deployment": None}, ["breach"]),
    ],
)
def test_a_winner_may_go_if_it_migrates_or_its_deployment_found_it_unhealthy(changes, said):
    step = unanswered(*silent(update=Update(1)), UP)
    assert verdicts(SURVIVES, stopping(step, **changes)) == said


@pytest.mark.parametrize(("left_s", "said"), [(1, ["breach"]), (0, ["winner-goes-anyway"])])
def test_a_winner_may_go_once_it_has_expired(left_s, said):
    step = ending_at(LOST_AFTER_S - left_s, *silent(), ev.Wait(LOST_AFTER_S - 1), UP)
    assert verdicts(SURVIVES, stopping(step)) == said


def test_a_winner_is_not_taken_for_expired_when_the_start_of_its_silence_is_not_on_record():
    step = stopping(unanswered(*silent(), UP))
    before = having(step.before, oldest(step.before), failed_at_s=None)
    assert verdicts(SURVIVES, replace(step, before=before)) == ["breach"]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"group": "app"}, ["winner-goes-anyway"]),
        ({"group": "db"}, ["breach"]),
        ({"group": "app", "canary": True}, ["breach"]),
        ({"group": "app", "client": "complete"}, ["breach"]),
    ],
)
def test_a_winner_may_go_if_regular_members_of_its_group_meet_the_count(changes, said):
    groups = (Group("app", disconnect=WAITS), Group("db"))
    events = [node(memory_mb=100), job(groups=groups), node("n2"), RUNNING, DOWN]
    step = altered(stopping(unanswered(*events, UP)), newest, **changes)
    before = having(step.before, newest(step.before), **changes)
    assert verdicts(SURVIVES, replace(step, before=before)) == said


def test_a_canary_that_comes_back_is_not_beyond_the_count():
    canaried = job(update=Update(1, canary=1), disconnect=WAITS)
    events = [node("n2", memory_mb=100), canaried, verdict(0), node(), release(), RUNNING, DOWN]
    assert verdicts(SURVIVES, stopping(unanswered(*events, UP), newest)) == ["breach"]


@pytest.mark.parametrize(
    ("event", "said"),
    [
        (ev.NodeDown("n2"), ["changed-in-burst"]),
        (ev.Report(("web.app[0]@n2",), "complete"), ["changed-in-burst"]),
        (ev.NodeDown("n3"), ["breach"]),
        (touch("db"), ["breach"]),
    ],
)
def test_a_burst_excuses_the_wrong_survivor_only_if_it_bore_on_the_rivals(event, said):
    others = [node("n3"), job("db", count=0)]
    step = unanswered(*replaced(), *others, ev.Together((UP, event)))
    assert verdicts(SURVIVES, stopping(step)) == said


def test_a_system_allocation_that_is_unknown_in_good_time_needs_no_excuse():
    assert verdicts("reconnect.unknown", last_step(*silent(type="system"))) == []
