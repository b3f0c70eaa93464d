"""An update restarts what it must, no more, and no faster than its job allows."""

from dataclasses import replace

import pytest

from allocheck.checks.rules.step import Step
from allocheck.spec.model import Constraint, Device, DeviceAsk, Disconnect, Update
from allocheck.spec.model import events as ev
from tests.builders import (
    ALWAYS,
    HOUR,
    ONE_A_RACK,
    burst,
    fail,
    having,
    job,
    last_step,
    node,
    oldest,
    release,
    touch,
    unanswered,
    verdict,
    verdicts,
)

TOUCH_AGAIN = ev.UpdateTask("web", "app", kill_timeout_s=10)
RACKED = [node(meta={"rack": "a"}), job(constraints=ONE_A_RACK)]
TWO_MODELS = node(devices=(Device(("a", "b")), Device(("c", "d"), model="m2")))
ANY_GPU, ONE_MODEL = DeviceAsk(count=2), DeviceAsk("acme/gpu/m2")
RUNNING = ev.Report(("web.app[0]",), "running")
FLAP = (ev.NodeDown("n1"), ev.NodeUp("n1"))


def replacing(*events, count=1):
    """The last event is answered by replacing the oldest allocations with the newest version."""
    step = unanswered(*events)
    after, commit = step.after, step.after.commits
    for old in after.allocs_of("web")[:count]:
        replacement = {
            "id": f"replacement of {old.id}",
            "previous": old.id,
            "job": after.jobs["web"],
        }
        after = having(after, old, desired="stop", stopped_in=commit)
        after = having(after, old, **replacement, client="pending", placed_in=commit)
    return replace(step, after=after)


IN_PLACE_CASES = {
    "plain": ([node(), job(), touch()], ["breach"]),
    "needs-a-restart": ([node(), job(), release()], []),
    "system": ([node(), job(type="system"), touch()], ["breach"]),
    "ineligible-node": ([node(), job(), ev.SetEligible("n1", False), touch()], ["breach"]),
    "system-on-a-node-ineligible-for-a-time": (
        [
            node(),
            job(type="system"),
            burst(ev.SetEligible("n1", False), touch(), ev.SetEligible("n1", True)),
        ],
        ["changed-in-burst"],
    ),
    "distinct-property-moved": (
        [*RACKED, burst(touch(), ev.SetMeta("n1", "rack", "b"))],
        ["changed-in-burst"],
    ),
    "other-property-moved": ([*RACKED, burst(touch(), ev.SetMeta("n1", "row", "b"))], ["breach"]),
    "sysbatch-on-a-node-that-came-back": (
        [node(), job(type="sysbatch"), burst(touch(), *FLAP)],
        ["reconnecting-node"],
    ),
    "sysbatch-on-a-steady-node": (
        [node(), job(type="sysbatch"), burst(touch(), node("n2"))],
        ["breach"],
    ),
    "rival-device-asks": (
        [TWO_MODELS, job(devices=(ANY_GPU, ONE_MODEL)), touch()],
        ["device-order"],
    ),
    "one-device-ask": ([TWO_MODELS, job(devices=(ANY_GPU,)), touch()], ["breach"]),
}
in_place_cases = pytest.mark.parametrize(
    ("events", "said"), IN_PLACE_CASES.values(), ids=IN_PLACE_CASES
)


@in_place_cases
def test_a_change_that_needs_no_restart_replaces_nothing(events, said):
    assert verdicts("disruption.in-place", replacing(*events)) == said


@in_place_cases
def test_a_change_that_needs_no_restart_is_taken_at_once(events, said):
    assert verdicts("progress.updated", unanswered(*events)) == said


def test_a_node_that_comes_back_excuses_a_replacement_but_not_an_outdated_service():
    events = [node(), job(disconnect=Disconnect(9 * HOUR)), RUNNING, FLAP[0], touch(), FLAP[1]]
    assert verdicts("disruption.in-place", replacing(*events)) == ["reconnecting-node"]
    assert verdicts("progress.updated", unanswered(*events)) == ["breach"]


@pytest.mark.parametrize(
    ("first", "said"), [(release(), ["changed-in-burst"]), (node("n2"), ["breach"])]
)
def test_a_version_in_the_middle_of_a_burst_may_have_needed_a_restart(first, said):
    last = job(kill_timeout_s=9)
    assert verdicts("disruption.in-place", replacing(node(), job(), burst(first, last))) == said


@pytest.mark.parametrize(
    ("events", "said"),
    [
        ([fail(), touch()], ["breach"]),
        ([fail(), release()], []),
        ([ev.UpdateJob("web", datacenters=("dc2",)), fail()], ["breach"]),
        ([fail(), burst(touch(), node("n2"))], ["breach"]),
        ([fail(), burst(touch(), TOUCH_AGAIN)], ["changed-in-burst"]),
        ([burst(touch(), fail())], ["changed-in-burst"]),
    ],
)
def test_a_change_that_needs_no_restart_leaves_a_failed_allocation_to_its_policy(events, said):
    assert verdicts("disruption.in-place", replacing(node(), job(), *events)) == said


@pytest.mark.parametrize(("change", "said"), [(touch(), []), (release(), ["breach"])])
def test_a_change_that_needs_a_restart_is_not_taken_in_place(change, said):
    step = unanswered(node(), job(), change)
    after = having(step.after, oldest(step.after), job=step.after.jobs["web"])
    assert verdicts("disruption.restarts", replace(step, after=after)) == said


@pytest.mark.parametrize(("count", "said"), [(1, []), (2, ["breach"])])
@pytest.mark.parametrize("shape", [{"count": 3}, {"type": "system"}], ids=["service", "system"])
def test_a_rolling_update_keeps_to_max_parallel(shape, count, said):
    step = replacing(node(), node("n2"), job(update=Update(1), **shape), release(), count=count)
    assert verdicts("disruption.max-parallel", step) == said


def test_a_promotion_counts_in_the_step_in_which_its_deployment_succeeds():
    step = last_step(
        node(),
        job(count=3, update=Update(1, canary=1, auto_promote=True)),
        release(),
        verdict(0, kind=":canary"),
        ev.StopAlloc("web.app[0]"),
        ev.ConfirmStop(),
        verdict(0, 1),
    )
    assert [it.status for it in step.after.deployments.values()][-1] == "successful"
    assert [it.index for it in step.stopped] == [2]
    assert verdicts("disruption.max-parallel", step) == []


def test_the_promotion_of_an_earlier_version_does_not_count():
    web = job(count=2, update=Update(2, canary=1, auto_promote=True))
    step = unanswered(node(), web, release(), verdict(0, kind=":canary"), release(config="v3"))
    old = next(it for it in step.after.allocs.values() if it.live)
    after = having(step.after, old, desired="stop")
    replacement = {"id": "replacement", "previous": old.id, "job": after.jobs["web"]}
    step = replace(step, after=having(after, old, **replacement))
    assert verdicts("disruption.max-parallel", step) == ["breach"]


def test_nothing_is_replaced_before_the_canaries_are_promoted():
    step = replacing(node(), job(update=Update(1, canary=1)), verdict(0), release())
    assert verdicts("disruption.max-parallel", step) == ["breach"]


@pytest.mark.parametrize(
    ("event", "said"), [(release(config="v3"), ["changed-in-burst"]), (node("n2"), ["breach"])]
)
def test_a_burst_excuses_a_hasty_rollout_only_if_it_changed_the_job(event, said):
    events = [node(), job(count=3, update=Update(1)), verdict(0, 1, 2), release()]
    step = replacing(*events, burst(event, ev.Evaluate("web")), count=3)
    assert verdicts("disruption.max-parallel", step) == said


def test_a_stand_in_of_the_older_version_is_updated_only_by_a_later_evaluation():
    elsewhere = ev.UpdateGroup(
        "web", "app", constraints=(Constraint("${node.unique.name}", "!=", "n1"),)
    )
    web = job(count=2, reschedule=ALWAYS, update=Update(1, canary=1))
    step = last_step(node(), web, elsewhere, ev.SetEligible("n1", False), fail(), node("n2"))
    assert verdicts("progress.updated", step) == ["placed-at-older-version"]
    assert verdicts("progress.updated", Step(step.after, ev.Evaluate("web"), step.after)) == [
        "breach"
    ]
