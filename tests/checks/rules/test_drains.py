"""A drain moves what it may, when it may."""

from dataclasses import replace

import pytest

from allocheck.spec.model import events as ev
from allocheck.spec.model.constants import TIMER_EARLY_S
from tests.builders import (
    HOUR,
    altered,
    having,
    job,
    last_step,
    newest,
    node,
    oldest,
    touch,
    verdict,
    verdicts,
)

RULE = "disruption.drain"


def marking(step, *allocs):
    """The events are recorded, and these allocations alone are marked to migrate."""
    after = step.sent
    for alloc in allocs:
        after = having(after, after.allocs[alloc.id], migration="replace")
    return replace(step, after=after)


def ended(step):
    """The drain is over, and has moved nothing."""
    nodes = {"n1": replace(step.sent.nodes["n1"], drain=None)}
    return replace(step, after=replace(step.sent, nodes=nodes))


def test_only_an_operator_or_a_drain_marks_an_allocation():
    assert verdicts(RULE, last_step(node(), job(), ev.StopAlloc("web.app[0]"))) == []
    step = last_step(node(), job(), ev.Evaluate("web"))
    assert verdicts(RULE, marking(step, oldest(step.before))) == ["breach"]


@pytest.mark.parametrize(
    ("deadline_s", "said"),
    [
        (0, []),
        (1, ["timer-early"]),
        (TIMER_EARLY_S, ["timer-early"]),
        (TIMER_EARLY_S + 1, ["breach"]),
        (None, ["breach"]),
    ],
)
def test_batch_work_runs_until_the_deadline(deadline_s, said):
    step = last_step(node(), job(type="batch", migrate_parallel=2), ev.Drain("n1", deadline_s))
    assert verdicts(RULE, marking(step, oldest(step.before))) == said


@pytest.mark.parametrize(("others", "said"), [([], []), ([job("db", type="batch")], ["breach"])])
def test_a_system_allocation_goes_last(others, said):
    step = last_step(node(), job(type="system"), *others, ev.Drain("n1", HOUR))
    assert verdicts(RULE, marking(step, oldest(step.before))) == said


@pytest.mark.parametrize(("ignore_system", "said"), [(False, []), (True, ["breach"])])
def test_even_a_forced_drain_spares_system_jobs_when_told_to(ignore_system, said):
    step = last_step(node(), job(type="system"), ev.Drain("n1", 0, ignore_system))
    assert verdicts(RULE, marking(step, oldest(step.before))) == said


@pytest.mark.parametrize(
    ("parallel", "moved", "said"),
    [(1, 1, []), (1, 2, ["breach"] * 2), (2, 2, []), (2, 3, ["breach"] * 3)],
)
def test_a_drain_moves_no_more_of_a_service_at_once_than_it_allows(parallel, moved, said):
    service = job(count=3, migrate_parallel=parallel)
    step = last_step(node(), service, verdict(0, 1, 2), ev.Drain("n1"))
    assert verdicts(RULE, marking(step, *step.before.allocs_of("web")[:moved])) == said


@pytest.mark.parametrize(
    ("event", "said"), [(touch(), ["changed-in-burst"]), (ev.Evaluate("web"), ["breach"])]
)
def test_a_burst_excuses_an_early_move_only_if_it_changed_the_job(event, said):
    step = last_step(node(), job(count=2), ev.Drain("n1"), ev.Together((event, node("n2"))))
    assert verdicts(RULE, marking(step, newest(step.before))) == said


@pytest.mark.parametrize(
    ("kind", "ignore_system", "said"),
    [
        ("service", False, ["breach"]),
        ("service", True, ["breach"]),
        ("system", False, ["breach"]),
        ("system", True, []),
    ],
)
def test_a_drain_ends_with_nothing_left_but_what_it_spares(kind, ignore_system, said):
    step = last_step(node(), job(type=kind), ev.Drain("n1", 0, ignore_system))
    assert verdicts(RULE, step) == []
    assert verdicts(RULE, ended(step)) == said


@pytest.mark.parametrize(
    ("kind", "said"), [("service", "marked-while-unknown"), ("system", "breach")]
)
def test_only_service_or_batch_work_may_stay_marked_while_it_is_unknown(kind, said):
    step = altered(last_step(node(), job(type=kind)), client="unknown", migration="replace")
    assert verdicts("progress.drains", step) == [said]
