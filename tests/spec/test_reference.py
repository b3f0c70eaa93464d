"""What the reference scheduler does, case by case."""

from dataclasses import replace

import pytest

from allocheck.spec.allocation.resources import cores_of
from allocheck.spec.intake import why_no_op
from allocheck.spec.model import Cluster, Disconnect, HostNetwork, Port, Reschedule, Reserved
from allocheck.spec.model import events as ev
from allocheck.spec.model.choices import canonical
from allocheck.spec.model.releases import RELEASES, release_of
from allocheck.spec.reference.commit import commit
from allocheck.spec.reference.intake import take_in
from allocheck.spec.reference.propose import propose
from tests.builders import (
    ALWAYS,
    HOUR,
    ONE_A_RACK,
    PREEMPT,
    fail,
    job,
    live,
    newest,
    node,
    oldest,
    play,
    touch,
)


def test_it_packs_the_fuller_node_but_spreads_a_group():
    cluster = play(node(), node("n2", memory_mb=500), job(count=2))
    assert live(cluster) == ["web.app[0]@n2", "web.app[1]@n1"]


def test_cores_skip_gaps_and_reservations():
    cluster = play(node(cores=(1, 3, 4, 8), reserved=Reserved(cores=(3,))), job(cores=3))
    assert cores_of(newest(cluster)) == [1, 4, 8]


def test_two_names_of_one_address_share_its_ports():
    ports = (Port("a", 80), Port("b", 80, "private"))
    for address, placed in (("127.0.0.1", 0), ("127.0.0.2", 1)):
        networks = (HostNetwork(), HostNetwork("private", address))
        assert len(live(play(node(networks=networks), job(ports=ports)))) == placed


def test_a_withheld_stop_keeps_a_job_blocked_until_it_is_confirmed():
    cluster = play(node(), job("old", memory_mb=800), job(memory_mb=800), ev.StopJob("old"))
    assert (live(cluster), cluster.blocked) == ([], {"web"})
    cluster = play(ev.ConfirmStop(), start=cluster)
    assert (live(cluster), cluster.blocked) == (["web.app[0]@n1"], set())


def test_a_destructive_update_that_cannot_be_placed_leaves_the_old_one_running():
    cluster = play(node(), job(), ev.UpdateTask("web", "app", memory_mb=5000))
    assert oldest(cluster).live and cluster.blocked == {"web"}


def test_but_not_for_a_system_job():
    assert live(play(node(), job(type="system"), ev.UpdateTask("web", "app", memory_mb=5000))) == []


def test_a_reschedule_respects_distinct_property():
    limited = job(count=2, constraints=ONE_A_RACK, reschedule=ALWAYS)
    assert live(play(node(meta={"rack": "a"}), limited, fail())) == ["web.app[0]@n1"]


def test_scaling_down_takes_the_failed_one_first():
    cluster = play(node(), job(count=2), fail("web.app[0]"), ev.Scale("web", "app", 1))
    assert live(cluster) == ["web.app[1]@n1"]


@pytest.mark.parametrize(
    ("function", "hours"),
    [("constant", [1] * 6), ("exponential", [1, 2, 4, 6, 6, 6]), ("fibonacci", [1, 1, 2, 3, 5, 6])],
)
def test_delays(function, hours):
    policy = Reschedule(unlimited=True, delay_function=function, max_delay_s=6 * HOUR)
    cluster = play(node(), job(reschedule=policy), *[fail(ago_s=9 * HOUR)] * 6)
    assert [attempt.delay_s // HOUR for attempt in newest(cluster).attempts] == hours


def test_a_timer_reschedules_when_the_delay_is_over():
    cluster = play(node(), job(reschedule=ALWAYS), fail(ago_s=0), ev.Wait(HOUR - 1))
    assert live(cluster) == []
    assert live(play(ev.Wait(1), start=cluster)) == ["web.app[0]@n1"]


def test_attempts_return_only_for_a_failure_after_the_interval():
    start = play(node(), job(reschedule=Reschedule(attempts=1, interval_s=8 * HOUR)), fail())
    assert live(play(fail(), ev.Wait(99 * HOUR), ev.Evaluate("web"), start=start)) == []
    assert live(play(ev.Wait(11 * HOUR), fail(), start=start)) == ["web.app[0]@n1"]


@pytest.mark.parametrize(("priority", "placed"), [(59, False), (60, True)])
def test_the_priority_gap(priority, placed):
    cluster = play(
        node(), PREEMPT, job("low", memory_mb=800), job(priority=priority, memory_mb=800)
    )
    assert ("web.app[0]@n1" in live(cluster)) is placed


def test_preemption_for_a_core_spares_who_is_not_in_the_way():
    others = job("idle", priority=10), job("low", priority=20, cores=2)
    cluster = play(node(reserved=Reserved(cores=(0, 1))), PREEMPT, *others, job(cores=1))
    assert live(cluster) == ["idle.app[0]@n1", "web.app[0]@n1"]
    assert cluster.blocked == {"low"}


def test_releases_differ_on_outdated_system_allocations_of_ineligible_nodes():
    events = node(), job(type="system"), ev.SetEligible("n1", False), touch()
    assert live(play(*events, start=Cluster(release=release_of((1, 9, 7))))) == ["web.app[0]@n1"]
    assert live(play(*events, start=Cluster(release=release_of((1, 11, 3))))) == []


def test_a_version_outside_the_table_takes_the_nearest_row():
    assert (release_of((0, 1, 0)), release_of((9, 0, 0))) == (RELEASES[0], RELEASES[-1])


def test_the_applier_refuses_a_stale_plan_and_asks_for_another():
    snapshot = take_in(take_in(play(node()), job("a", cores=1)), job("b", cores=1))
    snapshot = replace(snapshot, queue=())
    first, second = (propose(snapshot, job_id, canonical) for job_id in "ab")
    cluster = commit(commit(snapshot, first), second)
    assert (live(cluster), cluster.queue) == (["a.app[0]@n1"], ("b",))


@pytest.mark.parametrize(
    "event",
    [
        node(),
        job(type="batch"),
        ev.NodeUp("n1"),
        ev.NodeDown("n9"),
        ev.Scale("web", "other", 1),
        ev.UpdateTask("web", "app", "other"),
        ev.RemoveGroup("web", "app"),
        ev.DryRun(ev.Scale("db", "app", 1)),
        ev.Evaluate("db"),
        ev.ConfirmStop(),
        fail("web.app[0]@n2"),
    ],
)
def test_an_event_without_a_subject_is_a_no_op(event):
    assert why_no_op(play(node(), job()), event)


@pytest.mark.parametrize(
    ("events", "status"),
    [
        ([], "disconnected"),
        ([ev.Report(("web.app[0]",), "complete")], "disconnected"),
        ([ev.StopJob("web")], "down"),
    ],
)
def test_a_node_is_waited_for_while_an_allocation_there_is_meant_to_run(events, status):
    cluster = play(node(), job(disconnect=Disconnect(HOUR)), *events, ev.NodeDown("n1"))
    assert cluster.nodes["n1"].status == status
