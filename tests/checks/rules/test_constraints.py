"""An allocation goes only where its constraints allow, and holds the devices that it asked for."""

from dataclasses import replace

import pytest

from allocheck.checks.rules.step import Step
from allocheck.spec.model import Constraint, Device, DeviceAsk, DeviceGrant
from allocheck.spec.model import events as ev
from tests.builders import ONE_A_RACK, having, job, last_step, newest, node, play, touch, verdicts

BREACH = ["breach"]
RACKS = [node(meta={"rack": "a"}), node("n2", meta={"rack": "b"})]
GPUS = node(devices=(Device(("a", "b", "c", "d"), unhealthy=("d",)),))


def placed_on(name, step):
    return replace(step, after=having(step.after, newest(step.after), node=name))


def in_turn(earlier, *burst):
    """A burst whose scheduler came to rest after each event."""
    before = play(*earlier)
    return Step(before, ev.Together(burst), play(*burst, start=before))


def holding(instances, step, model="m1"):
    alloc = newest(step.after)
    task = replace(alloc.grant.tasks[0], devices=(DeviceGrant(f"acme/gpu/{model}", instances),))
    return replace(step, after=having(step.after, alloc, grant=replace(alloc.grant, tasks=(task,))))


@pytest.mark.parametrize(
    ("rule", "change"),
    [
        ("constraints.ready-node", ev.NodeDown("n1")),
        ("constraints.ready-node", ev.SetEligible("n1", False)),
        ("constraints.suitable-node", ev.SetMeta("n1", "rack")),
    ],
)
def test_a_node_is_judged_as_it_may_have_been_when_the_work_was_placed(rule, change):
    racked = job(constraints=(Constraint("${meta.rack}", "is_set"),))
    assert verdicts(rule, placed_on("n1", last_step(*RACKS, change, racked))) == BREACH
    assert verdicts(rule, placed_on("n1", in_turn(RACKS, racked, change))) == []


@pytest.mark.parametrize(("value", "said"), [("", BREACH), ("false", [])])
def test_distinct_hosts_keeps_allocations_apart_unless_it_is_off(value, said):
    apart = job(constraints=(Constraint("", "distinct_hosts", value),))
    step = last_step(*RACKS, apart, ev.Scale("web", "app", 2))
    beside = placed_on(newest(step.before).node, step)
    assert verdicts("constraints.distinct-hosts", beside) == said * 2  # one was updated in place


@pytest.mark.parametrize(("count", "said"), [(2, []), (3, BREACH * 3)])
def test_a_value_of_a_distinct_property_holds_no_more_than_its_limit(count, said):
    two_a_rack = (Constraint("${meta.rack}", "distinct_property", "2"),)
    step = last_step(*RACKS, job(count=count, constraints=two_a_rack))
    allocs = {key: replace(it, node="n1") for key, it in step.after.allocs.items()}
    over_limit = replace(step, after=replace(step.after, allocs=allocs))
    assert verdicts("constraints.distinct-property", over_limit) == said


@pytest.mark.parametrize(
    ("rack", "said"), [(None, ["changed-in-burst"]), ("b", ["changed-in-burst"] * 2), ("c", [])]
)
def test_a_burst_that_changes_a_distinct_property_excuses_only_what_looks_wrong(rack, said):
    step = in_turn(RACKS, job(count=2, constraints=ONE_A_RACK), ev.SetMeta("n1", "rack", rack))
    assert verdicts("constraints.distinct-property", step) == said


@pytest.mark.parametrize(("name", "said"), [("n1", BREACH * 2), ("bare", BREACH)])
def test_a_burst_that_changes_another_property_excuses_nothing(name, said):
    burst = job(count=2, constraints=ONE_A_RACK), ev.SetMeta(name, "row", "1")
    step = placed_on(name, in_turn([*RACKS, node("bare")], *burst))
    assert verdicts("constraints.distinct-property", step) == said


@pytest.mark.parametrize(
    ("instances", "model", "said"),
    [
        (("b", "c"), "m1", []),
        (("a",), "m1", BREACH),
        (("a", "b", "c"), "m1", BREACH),
        (("a", "d"), "m1", BREACH),
        (("a", "b"), "m2", BREACH),
    ],
)
def test_a_task_holds_just_as_many_healthy_devices_as_it_asked_for(instances, model, said):
    step = last_step(GPUS, job(devices=(DeviceAsk(count=2),)))
    assert verdicts("devices.as-asked", holding(instances, step, model)) == said


@pytest.mark.parametrize(("earlier", "said"), [([], BREACH), ([ev.StopJob("old")], [])])
def test_a_device_has_one_live_holder(earlier, said):
    gpu = (DeviceAsk(),)
    step = last_step(GPUS, job("old", devices=gpu), *earlier, job(devices=gpu))
    assert verdicts("devices.exclusive", holding(("a",), step)) == said


@pytest.mark.parametrize(("instances", "said"), [(("b", "a"), []), (("a", "c"), BREACH)])
def test_an_update_in_place_keeps_the_same_devices_in_any_order(instances, said):
    step = last_step(GPUS, job(devices=(DeviceAsk(count=2),)), touch())
    assert verdicts("devices.kept-in-place", holding(instances, step)) == said
