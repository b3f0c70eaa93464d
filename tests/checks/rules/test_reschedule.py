"""Failed allocations are replaced when their policy says, and only then."""

from dataclasses import replace

import pytest

from allocheck.spec.model import Attempt, Disconnect, Group, Reschedule, Update
from allocheck.spec.model import events as ev
from allocheck.spec.model.constants import TIMER_EARLY_S, TIMER_LATE_S
from tests.builders import (
    ALWAYS,
    HOUR,
    altered,
    burst,
    fail,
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

CHAIN, FOLLOW_UP = "reschedule.chain", "reschedule.follow-up"
EVALUATE = ev.Evaluate("web")
RETRIED = [node(), job(reschedule=ALWAYS)]
RUNNING = ev.Report(("web.app[0]",), "running")
DOWN, UP = ev.NodeDown("n1"), ev.NodeUp("n1")


def due_in(seconds):
    return fail(ago_s=HOUR - seconds)


def placing(step, **changes):
    """A new allocation of the newest version, under the name of the newest allocation."""
    fresh = {"id": "new", "job": step.after.jobs["web"], "placed_in": step.after.commits}
    fresh |= {"desired": "run", "client": "pending", "stopped_in": None, "failed_at_s": None}
    return altered(step, newest, **fresh, **changes)


def rescheduling(step):
    failed = newest(step.after)
    history = (*failed.attempts, Attempt(step.after.now_s, HOUR, failed.node))
    return placing(stopping(step, newest), previous=failed.id, attempts=history)


@pytest.mark.parametrize(
    ("attempts", "force", "said"), [(2, False, []), (1, False, ["breach"]), (1, True, [])]
)
def test_a_replacement_needs_an_attempt_left_or_an_operator(attempts, force, said):
    events = [node(), job(reschedule=Reschedule(attempts)), fail(), fail(ago_s=0)]
    step = rescheduling(unanswered(*events, ev.Evaluate("web", force)))
    assert verdicts("reschedule.attempts", step) == said


@pytest.mark.parametrize(
    ("left_s", "said"),
    [
        (0, []),
        (1, ["timer-early"]),
        (TIMER_EARLY_S, ["timer-early"]),
        (TIMER_EARLY_S + 1, ["breach"]),
    ],
)
def test_a_replacement_waits_for_the_delay(left_s, said):
    assert verdicts("reschedule.delay", rescheduling(unanswered(*RETRIED, due_in(left_s)))) == said


def test_a_replacement_that_counts_an_attempt_waits_even_if_it_runs_a_new_version():
    step = rescheduling(unanswered(*RETRIED, due_in(HOUR), touch()))
    assert verdicts("reschedule.delay", step) == ["breach"]


@pytest.mark.parametrize(("delay_s", "said"), [(HOUR, []), (HOUR + 1, ["breach"])])
def test_a_replacement_records_the_delay_of_its_attempt(delay_s, said):
    step = altered(last_step(*RETRIED, fail()), newest, attempts=(Attempt(0, delay_s, "n1"),))
    assert verdicts("reschedule.history", step) == said


@pytest.mark.parametrize(
    ("kind", "event", "said"),
    [
        ("service", EVALUATE, ["breach"]),
        ("service", touch(), ["breach"]),
        ("batch", EVALUATE, ["breach"]),
        ("batch", touch(), []),
    ],
)
def test_a_failed_allocation_keeps_its_place_unless_it_is_outdated_batch_work(kind, event, said):
    assert verdicts(CHAIN, stopping(unanswered(node(), job(type=kind), fail(), event))) == said


@pytest.mark.parametrize(
    ("sibling", "said"),
    [
        ({}, []),
        ({"desired": "stop"}, ["breach"]),
        ({"desired": "evict"}, []),
        ({"desired": "stop", "migration": "replace"}, []),
        ({"desired": "stop", "migration": "replace", "client": "lost"}, ["breach"]),
    ],
)
def test_a_failed_allocation_is_surplus_only_beside_one_that_still_had_its_place(sibling, said):
    step = stopping(unanswered(node(), job(count=2), fail(), ev.Scale("web", "app", 1)))
    assert verdicts(CHAIN, altered(step, newest, **sibling)) == said


def test_another_group_does_not_make_a_failed_allocation_surplus():
    step = unanswered(node(), job(groups=(Group("app"), Group("db"))), fail())
    assert verdicts(CHAIN, stopping(step)) == ["breach"]


@pytest.mark.parametrize(("kind", "pick"), [("regular", oldest), ("canary", newest)])
def test_neither_a_canary_nor_its_namesake_takes_the_place_of_the_other(kind, pick):
    events = [node(), job(update=Update(1, canary=1)), verdict(0), release()]
    step = unanswered(*events, fail(f"web.app[0]:{kind}"))
    assert verdicts(CHAIN, stopping(step, pick)) == ["breach"]


def test_a_replacement_links_to_what_it_replaces():
    step = last_step(*RETRIED, fail())
    assert verdicts(CHAIN, step) == []
    assert verdicts(CHAIN, altered(step, newest, previous=None)) == ["breach"]


@pytest.mark.parametrize(
    ("events", "said"),
    [
        ((touch(),), ["changed-in-burst"]),
        ((DOWN, UP), ["changed-in-burst"]),
        ((node("n2"),), ["breach"]),
    ],
)
def test_a_burst_excuses_a_broken_chain_only_if_it_changed_the_job_or_node(events, said):
    assert verdicts(CHAIN, stopping(unanswered(node(), job(), burst(fail(), *events)))) == said


@pytest.mark.parametrize(
    ("events", "said"),
    [
        ((burst(fail(), node("n2")),), ["evicted-before-failing"]),
        ((fail(),), ["breach"]),
        ((fail(), burst(EVALUATE, node("n2"))), ["breach"]),
    ],
)
def test_an_eviction_may_come_before_a_failure_only_in_the_same_burst(events, said):
    assert verdicts(CHAIN, stopping(unanswered(node(), job(), *events), desired="evict")) == said


@pytest.mark.parametrize(
    ("events", "said"),
    [
        ((burst(ev.StopAlloc("web.app[0]"), fail()),), ["moved-before-failing"]),
        ((fail(),), ["breach"]),
        ((fail(), burst(EVALUATE, node("n2"))), ["breach"]),
    ],
)
def test_a_migration_may_come_before_a_failure_only_in_the_same_burst(events, said):
    step = stopping(unanswered(node(), job(), *events), migration="replace")
    assert verdicts(CHAIN, step) == said


@pytest.mark.parametrize(("event", "said"), [(UP, ["failed-in-reconnect"]), (EVALUATE, ["breach"])])
def test_a_failed_replacement_may_be_dropped_only_as_its_original_comes_back(event, said):
    silent = [node(), job(disconnect=Disconnect(9 * HOUR), reschedule=ALWAYS), RUNNING, DOWN]
    events = [*silent, node("n2"), ev.Wait(HOUR), fail("web.app[0]@n2", ago_s=0)]
    assert verdicts(CHAIN, stopping(unanswered(*events, event), newest)) == said


@pytest.mark.parametrize(
    ("off_s", "said"),
    [
        (-TIMER_EARLY_S - 1, ["breach"]),
        (-TIMER_EARLY_S, []),
        (TIMER_LATE_S, []),
        (TIMER_LATE_S + 1, ["breach"]),
    ],
)
def test_the_timer_is_set_for_the_end_of_the_delay(off_s, said):
    step = altered(last_step(*RETRIED, due_in(60)), follow_up_at_s=60 + off_s)
    assert verdicts(FOLLOW_UP, step) == said


@pytest.mark.parametrize(("left_s", "said"), [(0, []), (1, ["breach"])])
def test_a_timer_is_needed_while_any_of_the_delay_is_left(left_s, said):
    assert verdicts(FOLLOW_UP, unanswered(*RETRIED, due_in(left_s))) == said


@pytest.mark.parametrize(
    ("events", "said"),
    [
        ([due_in(2)], ["timer-early"]),
        ([due_in(3)], ["breach"]),
        ([due_in(TIMER_EARLY_S), EVALUATE], ["timer-early"]),
        ([due_in(TIMER_EARLY_S + 1), EVALUATE], ["breach"]),
    ],
)
def test_a_blocked_job_needs_no_timer_for_a_replacement_that_is_all_but_due(events, said):
    step = altered(unanswered(*RETRIED, *events), follow_up_at_s=None)
    blocked = replace(step.after, blocked=frozenset({"web"}))
    assert verdicts(FOLLOW_UP, replace(step, after=blocked)) == said


@pytest.mark.parametrize(
    ("fails_last", "said"), [(True, ["changed-in-burst"]), (False, ["breach"])]
)
def test_a_failure_after_the_last_evaluation_of_a_burst_needs_no_timer(fails_last, said):
    # With the new version's policy off, the failure itself evaluates nothing.
    events = [due_in(60), ev.UpdateGroup("web", "app", reschedule=Reschedule())]
    step = unanswered(*RETRIED, burst(*(reversed(events) if fails_last else events)))
    assert verdicts(FOLLOW_UP, step) == said
