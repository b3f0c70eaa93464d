"""What the reference does in deployments, drains and disconnects, and how it scores."""

import pytest

from allocheck.spec.intake import why_no_op
from allocheck.spec.model import (
    Affinity,
    Constraint,
    Device,
    DeviceAsk,
    Disconnect,
    Share,
    Spread,
    Update,
)
from allocheck.spec.model import events as ev
from tests.builders import ALWAYS, HOUR, PREEMPT, job, live, newest, node, play, release, verdict

RACKS = [node(f"n{number}", meta={"rack": rack}) for number, rack in enumerate("aab", 1)]


def configs(cluster):
    return sorted(it.ask.tasks[0].config for it in cluster.allocs.values() if it.live)


def statuses(cluster):
    return [each.status for each in cluster.deployments.values()]


def test_a_rolling_update_waits_for_health():
    cluster = play(node(), job(count=3, update=Update(2)), verdict(0, 1, 2), release())
    assert configs(cluster) == ["", "v2", "v2"]
    cluster = play(verdict(0), start=cluster)
    assert configs(cluster) == ["v2"] * 3
    assert statuses(play(verdict(1, 2), start=cluster)) == ["successful"] * 2


def test_canaries_come_on_top_and_displace_their_namesakes():
    cluster = play(node(), job(count=2, update=Update(1, canary=1)), release())
    assert configs(cluster) == ["", "", "v2"]
    assert why_no_op(cluster, ev.Promote("web"))
    cluster = play(verdict(0, kind=":canary"), ev.Promote("web"), start=cluster)
    assert (configs(cluster), live(cluster)) == (["v2"] * 2, ["web.app[0]@n1", "web.app[1]@n1"])


def test_a_deadline_stands_still_during_a_pause_and_then_reverts():
    policy = Update(1, auto_revert=True, progress_deadline_s=HOUR)
    events = node(), job(update=policy), verdict(0), release(), ev.Pause("web"), ev.Wait(2 * HOUR)
    cluster = play(*events, ev.Pause("web", False), ev.Wait(HOUR - 1))
    assert statuses(cluster) == ["successful", "running"]
    cluster = play(ev.Wait(1), start=cluster)
    assert (statuses(cluster)[1], configs(cluster)) == ("failed", [""])


def test_system_canaries_are_a_share_of_the_nodes():
    cluster = play(*RACKS, job(type="system", update=Update(3, canary=50)), release())
    assert configs(cluster) == ["", "v2", "v2"]


def test_a_drain_moves_services_in_turn_and_system_jobs_last():
    events = node(), job(count=2), job("log", type="system"), verdict(0, 1), node("n2")
    cluster = play(*events, ev.Drain("n1"))
    assert live(cluster) == ["log.app[0]@n1", "log.app[0]@n2", "web.app[0]@n2", "web.app[1]@n1"]
    cluster = play(verdict(0), start=cluster)
    assert "log.app[0]@n1" in live(cluster)
    cluster = play(ev.ConfirmStop(), start=cluster)
    assert (cluster.nodes["n1"].drain, {it[-2:] for it in live(cluster)}) == (None, {"n2"})


@pytest.mark.parametrize(("version", "left"), [((1, 9, 7), 1), ((1, 11, 3), 0)])
def test_drained_batch_work_runs_again_only_in_older_releases(version, left):
    events = ev.Vary(0, version), node(), job(type="batch"), node("n2"), ev.Drain("n1", 0)
    assert len(live(play(*events, ev.Evaluate("web")))) == left


@pytest.mark.parametrize(
    ("strategy", "survivor"),
    [
        ("keep_original", "n1"),
        ("keep_replacement", "n2"),
        ("longest_running", "n1"),
        ("best_score", "n2"),
    ],
)
def test_a_reconnect_keeps_the_one_that_the_strategy_names(strategy, survivor):
    running = ev.Report(("web.app[0]",), "running")
    web = job(disconnect=Disconnect(9 * HOUR, reconcile=strategy), reschedule=ALWAYS)
    cluster = play(
        node(), web, running, node("n2", memory_mb=200), ev.NodeDown("n1"), ev.Wait(HOUR)
    )
    assert len(live(cluster)) == 2
    assert live(play(running, ev.NodeUp("n1"), start=cluster)) == [f"web.app[0]@{survivor}"]


def test_preemption_frees_the_instance_that_is_asked_for():
    by_id = DeviceAsk(constraints=(Constraint("${device.ids}", "set_contains", "b"),))
    low = job("low", priority=10, count=2, devices=(DeviceAsk(),))
    cluster = play(node(devices=(Device(("a", "b")),)), PREEMPT, low, job(devices=(by_id,)))
    assert live(cluster) == ["low.app[0]@n1", "web.app[0]@n1"]


@pytest.mark.parametrize(
    ("settings", "nodes"),
    [
        ({"affinities": (Affinity("${meta.rack}", "=", "b", 10),), "count": 1}, ["n3"]),
        ({"spreads": (Spread("${meta.rack}"),), "count": 2}, ["n1", "n3"]),
        ({"spreads": (Spread("${meta.rack}", 50, (Share("a", 100),)),), "count": 2}, ["n1", "n2"]),
        ({"datacenters": ("d*1",), "pool": "all", "count": 1}, ["n1"]),
        ({"pool": "blue"}, []),
    ],
)
def test_preferences_and_scope_choose_the_nodes(settings, nodes):
    assert sorted(it[-2:] for it in live(play(*RACKS, job(**settings)))) == nodes


def test_the_spread_algorithm_takes_the_emptier_node():
    events = node(), job("db"), node("n2")
    assert newest(play(*events, job())).node == "n1"
    assert newest(play(*events, ev.Configure("spread"), job())).node == "n2"


def test_a_refusal_names_what_ran_short():
    cluster = play(node(), node("n2", cores=(0,), memory_mb=5000), job(cores=2, memory_mb=2000))
    assert cluster.refusals == {"web": {"app": {"cores", "memory"}}}
    assert cluster.statuses["web"].status == "pending"
