"""A system job runs on every node that suits it and nowhere else, with few excuses."""

from dataclasses import replace

import pytest

from allocheck.checks.rules.step import Step
from allocheck.spec.model import Device, DeviceAsk, Disconnect, HostVolume, Update, VolumeAsk
from allocheck.spec.model import events as ev
from tests.builders import (
    HOUR,
    ONE_A_RACK,
    fail,
    having,
    job,
    last_step,
    newest,
    node,
    oldest,
    play,
    release,
    verdict,
    verdicts,
    without,
)

EVALUATE = ev.Evaluate("web")
ANY_GPU, RARE_GPU = DeviceAsk(), DeviceAsk("acme/gpu/rare")


def system(**settings):
    return job(type="system", **settings)


def ignored(*events, start=None, blocked=False):
    """The last event is taken in, and nothing is scheduled."""
    before = play(*events[:-1], start=start)
    step = Step(before, events[-1], before)
    return replace(step, after=replace(step.sent, blocked=frozenset(["web"] * blocked)))


@pytest.mark.parametrize(
    ("burst", "said"),
    [((EVALUATE, fail()), "system-allocation-ended"), ((fail(), EVALUATE), "breach")],
)
def test_a_failed_allocation_is_placed_again_by_the_next_evaluation(burst, said):
    assert verdicts("system.every-node", ignored(node(), system(), ev.Together(burst))) == [said]


def test_an_allocation_that_is_stopped_alone_is_placed_again_by_the_next_evaluation():
    events = [node(), system(), ev.StopAlloc("web.app[0]")]
    assert verdicts("system.every-node", last_step(*events)) == ["system-allocation-ended"]
    assert verdicts("system.every-node", ignored(*events, ev.ConfirmStop(), EVALUATE)) == ["breach"]


def test_an_allocation_that_an_update_stops_is_replaced_at_once():
    step = last_step(node(), system(), release())
    step = replace(step, after=without(step.after, newest(step.after)))
    assert verdicts("system.every-node", step) == ["breach"]


@pytest.mark.parametrize(
    ("constraints", "said"), [(ONE_A_RACK, "system-allocation-ended"), ((), "breach")]
)
def test_a_late_failure_excuses_another_node_only_if_it_held_a_distinct_property(constraints, said):
    rack = {"rack": "a"}
    start = ignored(node(meta=rack), system(constraints=constraints), node("n2", meta=rack)).after
    step = ignored(ev.Together((EVALUATE, fail())), start=start)
    assert verdicts("system.every-node", step) == ["system-allocation-ended", said]


@pytest.mark.parametrize(("order", "said"), [(1, "node-changed-last"), (-1, "breach")])
def test_a_sysbatch_job_owes_an_allocation_only_to_nodes_that_came_before_it(order, said):
    burst = ev.Together((job(type="sysbatch"), node())[::order])
    assert verdicts("system.every-node", ignored(burst)) == [said]


@pytest.mark.parametrize(
    ("kind", "is_last", "said"),
    [
        ("sysbatch", False, "node-changed-last"),
        ("sysbatch", True, "breach"),
        ("system", False, "breach"),  # the node's return evaluates it again
    ],
)
def test_a_sysbatch_job_may_miss_a_node_that_was_ineligible_for_a_moment(kind, is_last, said):
    away, web = (ev.SetEligible("n1", False), ev.SetEligible("n1", True)), job(type=kind)
    burst = ev.Together((*away, web) if is_last else (web, *away))
    assert verdicts("system.every-node", ignored(node(), burst)) == [said]


@pytest.mark.parametrize(
    ("asks", "said"), [((ANY_GPU, RARE_GPU), "device-order"), ((RARE_GPU, ANY_GPU), "breach")]
)
def test_a_node_may_be_ruled_out_only_if_one_device_ask_may_starve_another(asks, said):
    gpus = node(devices=(Device(("a",), model="rare"), Device(("b",))))
    assert verdicts("system.every-node", ignored(gpus, system(devices=asks))) == [said]


def test_a_blocked_job_is_not_forgotten_while_a_node_is_too_full_for_it():
    step = ignored(node(), job("db", memory_mb=1000), system(), ev.Wait(1))
    assert verdicts("system.every-node", step) == ["breach"]


def test_a_blocked_job_is_owed_a_node_with_room_even_without_an_evaluation():
    start = ignored(node(), system(), blocked=True).after
    step = ignored(ev.Wait(1), start=start, blocked=True)
    assert verdicts("progress.placed", step) == ["breach"]


@pytest.mark.parametrize("blocked", [False, True])
def test_an_outdated_allocation_is_updated_whether_or_not_its_job_is_blocked(blocked):
    step = ignored(node(), system(), release(), blocked=blocked)
    assert verdicts("system.nowhere-else", step) == ["breach"]


@pytest.mark.parametrize(
    ("version", "said"), [((1, 11, 0), "system-update-paced"), ((1, 9, 7), "breach")]
)
def test_an_update_goes_node_by_node_only_where_system_jobs_have_deployments(version, said):
    events = [ev.Vary(release=version), node(), node("n2"), system(update=Update(1))]
    step = last_step(*events, release())
    kept = next(it for it in step.before.allocs.values() if it.node == "n2")
    halfway = having(step.after, kept)
    for replacement in (it for it in step.placed if it.node == "n2"):
        halfway = without(halfway, replacement)
    assert verdicts("system.nowhere-else", replace(step, after=halfway)) == [said]


@pytest.mark.parametrize(
    ("event", "said"), [(EVALUATE, "system-update-paced"), (verdict(0, kind="@n1"), "breach")]
)
def test_a_deployment_holds_the_next_node_back_only_until_the_last_is_healthy(event, said):
    step = ignored(node(), node("n2"), system(update=Update(1)), release(), event)
    assert verdicts("system.nowhere-else", step) == [said]


def test_a_deployment_does_not_pace_the_stop_of_a_job():
    step = last_step(node(), node("n2"), system(update=Update(1)), ev.StopJob("web"))
    kept = having(step.after, oldest(step.before))
    assert verdicts("system.nowhere-else", replace(step, after=kept)) == ["breach"]


@pytest.mark.parametrize("silent", [True, False])
def test_a_stopped_job_leaves_nothing_behind_even_on_a_silent_node(silent):
    events = [node(), system(disconnect=Disconnect(HOUR)), ev.Report(("web.app[0]",), "running")]
    step = ignored(*events, *[ev.NodeDown("n1")] * silent, ev.StopJob("web"))
    assert verdicts("system.nowhere-else", step) == ["breach"]


@pytest.mark.parametrize(("order", "said"), [(1, "node-changed-last"), (-1, "breach")])
def test_an_outdated_allocation_is_judged_on_the_node_that_its_evaluation_saw(order, said):
    burst = ev.Together((release(), ev.SetEligible("n1", False))[::order])
    assert verdicts("system.nowhere-else", ignored(node(), system(), burst)) == [said]


@pytest.mark.parametrize(
    ("earlier", "event", "said"),
    [
        ((), release(), "drain-ended-last"),
        ((), ev.StopJob("web"), "breach"),
        ((ev.Report(("db.app[0]",), "complete"),), release(), "breach"),
    ],
)
def test_an_outdated_allocation_outlasts_a_drain_only_if_that_ended_last(earlier, event, said):
    events = [node(), system(), job("db", type="batch"), ev.Drain("n1", ignore_system=True)]
    step = ignored(*events, *earlier, event)
    drained = replace(step.after, nodes={"n1": replace(step.after.nodes["n1"], drain=None)})
    assert verdicts("system.nowhere-else", replace(step, after=drained)) == [said]


@pytest.mark.parametrize(("percent", "said"), [(50, "system-update-paced"), (100, "breach")])
def test_canaries_hold_the_next_node_back_only_once_all_are_placed(percent, said):
    step = last_step(node(), node("n2"), system(update=Update(2, canary=percent)), release())
    halfway = having(step.after, next(it for it in step.before.allocs.values() if it.node == "n2"))
    for replacement in (it for it in step.placed if it.node == "n2"):
        halfway = without(halfway, replacement)
    assert verdicts("system.nowhere-else", replace(step, after=halfway)) == [said]


@pytest.mark.parametrize(("has_run", "said"), [(True, "claim-still-open"), (False, "breach")])
def test_a_node_may_be_tried_before_the_one_whose_sticky_volume_is_unused(has_run, said):
    volumes = (HostVolume("data", access_modes=("single-node-writer",)),)
    web = job(type="system", volumes=(VolumeAsk("data", sticky=True),))
    earlier = [web, ev.StopJob("web")] * has_run
    step = last_step(node("n2", host_volumes=volumes), *earlier, node(host_volumes=volumes), web)
    allocs = {key: it for key, it in step.after.allocs.items() if it.node != "n1"}
    step = replace(step, after=replace(step.after, allocs=allocs))
    assert verdicts("system.every-node", step) == [said]
