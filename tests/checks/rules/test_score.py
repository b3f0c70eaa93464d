"""A placement takes the best node that it must have seen, or stays with its sticky disk."""

from dataclasses import replace

import pytest

from allocheck.checks.rules.step import Step
from allocheck.spec.intake import recorded
from allocheck.spec.model import (
    Affinity,
    CsiPlugin,
    Device,
    DeviceAsk,
    DeviceGrant,
    Disconnect,
    Group,
    HostVolume,
    Share,
    Spread,
    Task,
    VolumeAsk,
)
from allocheck.spec.model import events as ev
from allocheck.spec.model.metrics import Metrics
from allocheck.target import ALL_FEATURES
from tests.builders import (
    HOUR,
    PREEMPT,
    csi_ask,
    csi_volume,
    having,
    job,
    last_step,
    node,
    play,
    release,
    verdicts,
)

WORSE, BETTER = node(meta={"rack": "a"}), node("n2", meta={"rack": "b"})
SHY = (Affinity("${meta.rack}", "=", "a", -50),)
EVENLY = Spread("${meta.rack}")
BY_HALVES = replace(EVENLY, targets=(Share("a", 50), Share("b", 50)))
ANY_GPU, RARE_GPU = DeviceAsk(), DeviceAsk("acme/gpu/rare")


def shy(job_id="web", **settings):
    return job(job_id, affinities=SHY, **settings)


def sent_to(step, *nodes):
    """The last placements go to these nodes instead."""
    after = step.after
    for alloc, name in zip(step.placed[-len(nodes) :], nodes, strict=True):
        after = having(after, alloc, node=name)
    return replace(step, after=after)


@pytest.mark.parametrize(
    ("memory_mb", "filler_mhz", "filler_mb", "said"),
    [(730, 22, 13, []), (280, 10, 10, ["breach"])],
    ids=["by-0.010000", "by-0.010001"],
)
def test_a_node_may_be_worse_by_a_hundredth_and_no_more(memory_mb, filler_mhz, filler_mb, said):
    filler = job("filler", cpu_mhz=filler_mhz, memory_mb=filler_mb)
    step = last_step(node(), filler, node("n2"), job(memory_mb=memory_mb))
    assert verdicts("score.not-worse", sent_to(step, "n2")) == said


@pytest.mark.parametrize(
    ("settings", "nodes", "worst_allowed"),
    [({}, 4, 2), ({}, 5, 2), ({}, 9, 5), ({"type": "batch"}, 9, 7), ({"affinities": SHY}, 9, 0)],
)
def test_only_as_many_better_nodes_are_missed_as_go_uncompared(settings, nodes, worst_allowed):
    # The smaller a node, the fuller the allocation makes it, so they are numbered best first.
    ranked = [node(f"n{it}", memory_mb=100 + 20 * it) for it in range(nodes)]
    step = last_step(*ranked, job(**settings))
    assert verdicts("score.not-worse", sent_to(step, f"n{worst_allowed}")) == []
    assert verdicts("score.not-worse", sent_to(step, f"n{worst_allowed + 1}")) == ["breach"]


@pytest.mark.parametrize(
    ("nodes", "said"), [(("n1", "n2"), []), (("n2", "n1"), []), (("n1", "n1"), ["breach"])]
)
def test_a_placement_is_scored_beside_its_siblings_of_the_same_plan(nodes, said):
    step = last_step(node(), node("n2"), job(count=2))
    assert verdicts("score.not-worse", sent_to(step, *nodes)) == said


@pytest.mark.parametrize("nodes", [("n1", "n2"), ("n2", "n1")])
@pytest.mark.parametrize(("memory_mb", "said"), [(600, []), (500, ["breach"])])
def test_either_group_may_take_the_last_room_on_the_better_node(nodes, memory_mb, said):
    groups = tuple(Group(name, tasks=(Task(memory_mb=memory_mb),)) for name in ("app", "side"))
    step = last_step(WORSE, BETTER, shy(groups=groups))
    assert verdicts("score.not-worse", sent_to(step, *nodes)) == said


@pytest.mark.parametrize(("others", "said"), [(7, "breach"), (8, "too-many-orders")])
def test_a_choice_is_judged_only_where_every_order_of_the_plan_can_be_tried(others, said):
    groups = tuple(Group(f"g{it}") for it in range(others + 1))
    step = last_step(WORSE, BETTER, shy(groups=groups))
    assert verdicts("score.not-worse", sent_to(step, "n1")) == [said]


@pytest.mark.parametrize(
    ("seed", "dropped", "said"),
    [
        (1, set(), "own-ranking"),
        (0, {"affinity", "spread", "algorithms"}, "own-ranking"),
        (0, {"spread", "algorithms"}, "breach"),
    ],
)
def test_only_a_target_that_promises_an_order_is_held_to_it(seed, dropped, said):
    step = sent_to(last_step(ev.Vary(seed), WORSE, BETTER, shy()), "n1")
    assert verdicts("score.not-worse", replace(step, features=ALL_FEATURES - dropped)) == [said]


@pytest.mark.parametrize("rule", ["score.not-worse", "score.sticky"])
@pytest.mark.parametrize(("concurrent", "said"), [(True, "stale-snapshot"), (False, "breach")])
def test_a_choice_is_judged_only_where_one_scheduler_was_at_work(rule, concurrent, said):
    step = sent_to(last_step(WORSE, BETTER, shy(sticky=True), release()), "n1")
    step = replace(step, after=replace(step.after, concurrent=concurrent))
    assert verdicts(rule, step) == [said]


@pytest.mark.parametrize(("memory_mb", "said"), [(500, "preempting"), (400, "breach")])
def test_a_placement_is_scored_unless_it_has_victims(memory_mb, said):
    low = job("low", priority=10, count=2, memory_mb=600)
    step = last_step(WORSE, BETTER, PREEMPT, low, shy(memory_mb=memory_mb))
    assert verdicts("score.not-worse", sent_to(step, "n1")) == [said]


@pytest.mark.parametrize(
    ("events", "said"),
    [
        ([WORSE, shy(sticky=True), BETTER, release()], "stayed-with-disk"),
        ([WORSE, shy(), BETTER, release()], "breach"),
        ([WORSE, BETTER, shy(sticky=True), release()], "breach"),
        ([WORSE, BETTER, shy(sticky=True)], "breach"),
    ],
    ids=["disk-here", "not-sticky", "disk-elsewhere", "no-disk-yet"],
)
def test_the_worse_node_may_be_taken_only_for_a_sticky_disk_on_it(events, said):
    assert verdicts("score.not-worse", sent_to(last_step(*events), "n1")) == [said]


@pytest.mark.parametrize(
    ("spread", "later", "said"),
    [
        (EVENLY, [release()], "even-spread-with-stop"),
        (EVENLY, [], "breach"),
        (BY_HALVES, [release()], "breach"),
    ],
)
def test_a_spread_is_scored_unless_it_is_even_and_the_plan_has_a_stop(spread, later, said):
    step = last_step(WORSE, BETTER, shy(spreads=(spread,)), *later)
    assert verdicts("score.not-worse", sent_to(step, "n1")) == [said]


@pytest.mark.parametrize(("owner", "said"), [("web", "own-allocation-stopping"), ("old", "breach")])
def test_only_the_jobs_own_stopping_allocation_puts_a_score_in_doubt(owner, said):
    step = last_step(WORSE, shy(owner), ev.StopJob(owner), BETTER, shy())
    assert verdicts("score.not-worse", sent_to(step, "n1")) == [said]


@pytest.mark.parametrize(
    ("lost_after_s", "event", "said"),
    [
        (HOUR, ev.NodeUp("n2"), "reconnecting-node"),
        (0, ev.NodeUp("n2"), "breach"),
        (HOUR, node("n3"), "breach"),
    ],
    ids=["disconnected", "down", "new"],
)
def test_a_better_node_that_has_just_come_is_missed_only_if_it_reconnects(
    lost_after_s, event, said
):
    db = job("db", disconnect=Disconnect(lost_after_s, replace=False))
    silent = play(BETTER, db, ev.Report(("db.app[0]",), "running"), WORSE, ev.NodeDown("n2"))
    before = replace(recorded(silent, shy()), blocked=frozenset({"web"}))
    step = Step(before, event, play(event, start=before))
    assert verdicts("score.not-worse", sent_to(step, "n1")) == [said]


@pytest.mark.parametrize("rule", ["score.not-worse", "score.sticky"])
@pytest.mark.parametrize(
    ("asks", "said"), [((ANY_GPU, RARE_GPU), "device-order"), ((RARE_GPU, ANY_GPU), "breach")]
)
def test_a_node_may_be_passed_over_only_if_one_device_ask_may_starve_another(rule, asks, said):
    gpus = (Device(("a",)), Device(("b",), model="rare"))
    nodes = [ev.AddNode(replace(it.node, devices=gpus)) for it in (WORSE, BETTER)]
    step = last_step(*nodes, shy(sticky=True, devices=asks), release())
    assert verdicts(rule, sent_to(step, "n1")) == [said]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"datacenters": ("dc1", "dc2")}, "datacenters-changed"),
        ({"pool": "all"}, "datacenters-changed"),
        ({"priority": 60}, "breach"),
    ],
)
def test_a_sticky_disk_is_left_behind_only_by_a_job_that_has_moved(change, said):
    step = last_step(node(), job(sticky=True), node("n2"), job(sticky=True, config="v2", **change))
    assert verdicts("score.sticky", sent_to(step, "n2")) == [said]


def test_a_stopping_sibling_is_no_reason_to_leave_a_sticky_disk():
    events = [node(), job(sticky=True, count=2), ev.Scale("web", "app", 1), node("n2"), release()]
    assert verdicts("score.sticky", sent_to(last_step(*events), "n2")) == ["breach"]


def test_a_later_placement_of_the_plan_has_claimed_no_sticky_volume_yet():
    offered = (HostVolume("data", access_modes=("single-node-writer",)),)
    web = job(count=2, volumes=(VolumeAsk("data", sticky=True),))
    ended = ev.Report(("web.app[0]", "web.app[1]"), "complete")
    smaller = node("n2", memory_mb=600, host_volumes=offered)
    step = last_step(node(host_volumes=offered), web, ended, smaller, ev.Evaluate("web"))
    assert [it.node for it in step.placed] == ["n1", "n2"]
    assert verdicts("score.not-worse", step) == []


def test_a_grant_may_list_its_tasks_in_any_order():
    picky = DeviceAsk(affinities=(Affinity("${device.model}", "=", "m2"),))
    tasks = Task(devices=(picky,)), Task("side", devices=(ANY_GPU,))
    group = Group("app", tasks=tasks, disconnect=Disconnect(HOUR))  # so that its score is recorded
    models = Device(("a",)), Device(("b",), model="m2")
    step = last_step(node(devices=models), job(groups=(group,)))
    [alloc] = step.placed
    turned = replace(alloc.grant, tasks=alloc.grant.tasks[::-1])
    after = replace(having(step.after, alloc, grant=turned), metrics={"web": Metrics()})
    assert verdicts("score.reported", replace(step, after=after)) == []


@pytest.mark.parametrize(("limit", "said"), [(1, ["volume-limit-reached-in-plan"]), (2, [])])
def test_a_plan_may_share_the_last_volume_that_a_node_takes(limit, said):
    shared = {"volumes": (csi_ask("multi-node-multi-writer"),), "disconnect": Disconnect(HOUR)}
    web = job(groups=(Group("app", **shared), Group("aux", **shared)))
    step = last_step(node(csi_plugins=(CsiPlugin(),)), csi_volume(), web)
    limited = replace(step.after.nodes["n1"], csi_plugins=(CsiPlugin(max_volumes=limit),))
    after = replace(step.after, nodes={"n1": limited}, metrics={"web": Metrics()})
    assert verdicts("score.reported", replace(step, after=after)) == said


def two_asks(*devices, model):
    """n1 has two models and n2 has `devices`. The second of two asks favours `model`."""
    picky = DeviceAsk(affinities=(Affinity("${device.model}", "=", model),))
    tasks = Task(devices=(ANY_GPU,)), Task("side", devices=(picky,))
    nodes = node(devices=(Device(("a",)), Device(("b",), model="m2"))), node("n2", devices=devices)
    return last_step(*nodes, job(groups=(Group("app", tasks=tasks),)))


@pytest.mark.parametrize(("models", "said"), [(("m2", "m1"), []), (("m1", "m2"), ["breach"])])
def test_a_node_scores_by_the_devices_that_it_granted(models, said):
    step = two_asks(Device(("a", "b")), model="m1")
    [alloc] = step.placed
    given = {"m1": DeviceGrant("acme/gpu/m1", ("a",)), "m2": DeviceGrant("acme/gpu/m2", ("b",))}
    pairs = zip(alloc.grant.tasks, models, strict=True)
    grant = replace(alloc.grant, tasks=tuple(replace(it, devices=(given[m],)) for it, m in pairs))
    after = having(step.after, alloc, node="n1", grant=grant)
    assert verdicts("score.not-worse", replace(step, after=after)) == said


def test_a_node_may_lose_by_a_tie_between_device_models():
    step = two_asks(Device(("a", "b")), model="m2")
    assert verdicts("score.not-worse", sent_to(step, "n2")) == ["device-tie"]
