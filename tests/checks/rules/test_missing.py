"""What a job is missing, counted on clusters that have not been scheduled yet."""

from dataclasses import replace

import pytest

from allocheck.checks.rules.missing import missing
from allocheck.spec.model import Disconnect, Update
from allocheck.spec.model import events as ev
from tests.builders import (
    ALWAYS,
    fail,
    having,
    job,
    newest,
    node,
    oldest,
    play,
    release,
    unanswered,
)


def told(slot):
    kind = "canary" if slot.canary else "retry" if slot.rescheduled else "new"
    kind = "replace" if kind == "new" and slot.previous else kind
    return f"{kind} {slot.index}" + f" on {slot.node}" * bool(slot.node) + " old" * bool(slot.older)


def lacks(cluster, departed=()):
    return [told(it) for it in missing(cluster, "web", departed)]


def after(*events):
    return unanswered(node(), *events).after


ROLLING, CANARY = Update(2), Update(1, canary=2)


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([job(count=2)], ["new 0", "new 1"]),
        # Scaling makes a new version, which those within the count have yet to take.
        ([job(), ev.Scale("web", "app", 2)], ["replace 0", "new 1"]),
        ([job(count=2), ev.Scale("web", "app", 1)], ["replace 0"]),
        ([job(), ev.StopJob("web")], []),
        ([job(count=2), ev.NodeDown("n1")], ["replace 0", "replace 1"]),
        ([job(), ev.StopAlloc("web.app[0]")], ["replace 0"]),
        ([job(), fail()], []),
        ([job(reschedule=ALWAYS), fail()], ["retry 0"]),
        ([job(reschedule=ALWAYS), fail(ago_s=0)], []),
        ([job(count=3), release()], ["replace 0", "replace 1", "replace 2"]),
        ([job(count=3, update=ROLLING), release()], ["replace 0", "replace 1"]),
        ([job(count=3, update=CANARY), release()], ["canary 0", "canary 1"]),
        (
            [job(count=2, update=ROLLING), job(count=3, update=ROLLING, config="v2")],
            ["replace 0", "new 2"],
        ),
        ([job(count=3, update=CANARY), release(), ev.StopAlloc("web.app[2]")], ["replace 2 old"]),
        ([job(type="system"), node("n2")], ["new 0 on n2"]),
        ([job(type="system"), fail()], ["replace 0 on n1"]),
        ([job(type="sysbatch"), fail()], []),
        ([job(type="sysbatch"), fail(), release()], ["replace 0 on n1"]),
    ],
)
def test_an_event_leaves_missing(events, expected):
    assert lacks(after(*events)) == expected


def test_a_paused_deployment_adds_nothing_but_replaces_what_departed():
    cluster = play(node(), job(count=2, update=ROLLING), ev.Pause("web", True))
    cluster = having(cluster, newest(cluster), desired="stop", client="lost")
    assert lacks(cluster) == []
    assert lacks(cluster, [newest(cluster)]) == ["replace 1"]


@pytest.mark.parametrize(("count", "expected"), [(1, []), (2, ["retry 0"])])
def test_a_failure_beyond_the_count_is_not_retried(count, expected):
    cluster = after(job(count=3, reschedule=ALWAYS), fail("web.app[0]", "web.app[1]"))
    scaled = job(count=count, reschedule=ALWAYS).job.groups
    cluster = replace(cluster, jobs={"web": replace(cluster.jobs["web"], groups=scaled)})
    assert lacks(cluster) == expected


def test_an_unknown_allocation_is_replaced_only_while_the_known_fall_short():
    silent = job(reschedule=ALWAYS, disconnect=Disconnect(lost_after_s=86400))
    cluster = play(node(), silent)
    known = replace(oldest(cluster), id="other", index=1)
    cluster = having(cluster, oldest(cluster), client="unknown", failed_at_s=-7200)
    assert lacks(cluster) == ["retry 0"]
    assert lacks(having(cluster, known)) == []


def test_a_job_that_is_not_there_misses_nothing():
    assert lacks(play(node())) == []
