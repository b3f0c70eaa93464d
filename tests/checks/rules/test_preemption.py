"""Victims are outranked, needed, lowest and few; and where victims would do, they are taken."""

from dataclasses import replace

import pytest

from allocheck.spec.model import Device, DeviceAsk, Group, Task, Update
from allocheck.spec.model import events as ev
from allocheck.target import ALL_FEATURES
from tests.builders import PREEMPT, having, job, last_step, node, oldest, touch, verdicts

OWN_RANKING = ALL_FEATURES - {"affinity", "spread", "algorithms"}
LOW, TOP = job("low", priority=10, memory_mb=800), job("top", memory_mb=800)
PASSING = (job("brief", priority=90), ev.StopJob("brief", purge=True))
GPUS = {"devices": (Device(("a",)), Device(("b",), model="rare"))}
RIVAL_ASKS = {"devices": (DeviceAsk(), DeviceAsk("acme/gpu/rare"))}
SPEEDS = {"core_speeds": (1000, 1000, 2000, 2000)}
# What the node has, what the job asks for, and the excuse that the two make.
HARDWARE = [
    (GPUS, RIVAL_ASKS, "device-order"),
    (GPUS, {"devices": (DeviceAsk(),)}, "breach"),
    (SPEEDS, {"cores": 1}, "mixed-core-speeds"),
    (SPEEDS, {}, "breach"),
    ({}, {"cores": 1}, "breach"),
]


def full_node(low_mb=400, mid_mb=400, mid_priority=20, **of_node):
    low = job("low", priority=10, memory_mb=low_mb)
    return [node(**of_node), PREEMPT, low, job("mid", priority=mid_priority, memory_mb=mid_mb)]


def evicting(step, *job_ids, on="n1", **of_step):
    """The last placement of `top.app` goes to this node, and evicts these jobs and no others."""
    top = [it for it in step.placed if (it.job.id, it.group) == ("top", "app")][-1]
    after, victims = step.after, []
    for old in step.before.allocs.values():
        new = after.allocs[old.id]
        if old.job.id in job_ids:
            after = having(after, new, desired="evict", stopped_in=top.placed_in)
            victims.append(old.id)
        elif new.desired == "evict":
            after = having(after, new, desired=old.desired, stopped_in=old.stopped_in)
    return replace(step, after=having(after, top, node=on, victims=tuple(victims)), **of_step)


def never_preempting(*events):
    """The reference plays with preemption off, and is judged as if it were on."""
    step, on = last_step(*events), frozenset(PREEMPT.types)
    before, after = (replace(it, preemption=on) for it in (step.before, step.after))
    return replace(step, before=before, after=after)


def test_a_victim_is_on_the_node_of_what_evicts_it():
    step = last_step(node(), PREEMPT, LOW, node("n2"), TOP)
    assert verdicts("preemption.outranked", evicting(step, "low", on="n1")) == []
    assert verdicts("preemption.outranked", evicting(step, "low", on="n2")) == ["breach"]


def test_a_job_does_not_evict_its_own_older_version():
    step = last_step(node(), PREEMPT, job("top", priority=10), job("top", config="v2"))
    assert verdicts("preemption.outranked", evicting(step, "top")) == ["breach"]


@pytest.mark.parametrize(("purge", "said"), [(True, "purged-in-burst"), (False, "breach")])
def test_a_victim_goes_unclaimed_only_if_a_purge_may_have_taken_its_evictor(purge, said):
    step = last_step(node(), PREEMPT, LOW, ev.Together((TOP, ev.StopJob("top", purge))))
    after = having(step.after, oldest(step.after), desired="evict", stopped_in=step.after.commits)
    assert verdicts("preemption.outranked", replace(step, after=after)) == [said]


def test_a_purge_does_not_excuse_an_evictor_that_is_there_to_be_judged():
    step = last_step(node(), PREEMPT, job("peer"), ev.Together((job("top"), *PASSING)))
    assert verdicts("preemption.outranked", evicting(step, "peer")) == ["breach"]


@pytest.mark.parametrize(
    ("others", "said"),
    [
        ((ev.Evaluate("low"),), "breach"),
        ((ev.SetMeta("n2", "rack", "b"),), "changed-in-burst"),
        ((touch("top"),), "changed-in-burst"),
        (PASSING, "purged-in-burst"),
    ],
)
def test_room_on_another_node_is_used_first_unless_a_burst_hides_it(others, said):
    step = last_step(node(), PREEMPT, LOW, node("n2"), ev.Together((TOP, *others)))
    assert verdicts("preemption.needed", evicting(step, "low")) == [said]


@pytest.mark.parametrize(
    ("earlier", "event", "said"),
    [
        ([], node("n2"), "breach"),
        ([node("n2"), ev.NodeDown("n2")], ev.NodeUp("n2"), "reconnecting-node"),
    ],
)
def test_a_new_node_is_used_first_but_one_that_comes_back_may_be_missed(earlier, event, said):
    step = last_step(node(), LOW, *earlier, TOP, PREEMPT, event)
    assert verdicts("preemption.needed", evicting(step, "low")) == [said]


def test_a_node_that_comes_back_was_seen_by_what_is_placed_on_it():
    low = job("low", type="sysbatch", priority=10)
    step = last_step(
        node(), PREEMPT, low, ev.NodeDown("n1"), job("top", type="system"), ev.NodeUp("n1")
    )
    assert verdicts("preemption.needed", evicting(step, "low")) == ["breach"]


@pytest.mark.parametrize(("has", "asks", "said"), HARDWARE[:2])
def test_an_eviction_beside_free_room_is_excused_only_by_rival_device_asks(has, asks, said):
    step = last_step(node(**has), PREEMPT, LOW, job("top", type="system", **asks))
    assert verdicts("preemption.needed", evicting(step, "low")) == [said]


@pytest.mark.parametrize("features", [ALL_FEATURES, OWN_RANKING], ids=["nomad", "own"])
@pytest.mark.parametrize(("priority", "said"), [(10, []), (11, ["breach"])])
def test_a_victim_even_one_priority_lower_is_taken_first(features, priority, said):
    step = last_step(*full_node(mid_priority=priority), job("top", memory_mb=500))
    assert verdicts("preemption.lowest-first", evicting(step, "mid", features=features)) == said


@pytest.mark.parametrize(
    ("features", "said"), [(ALL_FEATURES, ["breach"]), (OWN_RANKING, ["stopping-not-taken"])]
)
def test_a_target_that_ranks_as_nomad_does_takes_what_is_stopping_first(features, said):
    step = last_step(*full_node(), ev.StopJob("low"), job("top", memory_mb=500))
    assert verdicts("preemption.lowest-first", evicting(step, "mid", features=features)) == said


@pytest.mark.parametrize(("has", "asks", "said"), HARDWARE)
def test_the_choice_of_victims_is_judged_unless_a_pick_of_hardware_decides(has, asks, said):
    step = last_step(*full_node(**has), job("top", memory_mb=500, **asks))
    assert verdicts("preemption.lowest-first", evicting(step, "mid")) == [said]


@pytest.mark.parametrize(
    ("others", "said"),
    [
        ((ev.UpdateJob("mid", priority=5),), "victim-updated"),
        ((touch("mid"),), "breach"),
        (PASSING, "purged-in-burst"),
    ],
)
def test_the_choice_of_victims_is_judged_unless_a_burst_hides_what_was_there(others, said):
    step = last_step(*full_node(), ev.Together((job("top", memory_mb=500), *others)))
    assert verdicts("preemption.lowest-first", evicting(step, "low", "mid")) == [said]


def test_a_change_of_the_evictors_own_priority_excuses_no_victim():
    grown = job("top", priority=60, count=2, memory_mb=300)
    step = last_step(*full_node(300, 300), job("top", memory_mb=300), grown)
    assert verdicts("preemption.lowest-first", evicting(step, "mid")) == ["breach"]


@pytest.mark.parametrize(("others", "said"), [(7, "breach"), (8, "too-many-orders")])
def test_victims_are_judged_only_where_every_order_of_the_plan_can_be_tried(others, said):
    small = [Group(f"side{it}", tasks=(Task(memory_mb=10),)) for it in range(others)]
    top = job("top", groups=(Group("app", tasks=(Task(memory_mb=500),)), *small))
    step = last_step(*full_node(), top)
    assert verdicts("preemption.lowest-first", evicting(step, "mid")) == [said]


@pytest.mark.parametrize(
    ("features", "low_mb", "mid_mb", "said"),
    [
        (OWN_RANKING, 200, 600, "greedy-victims"),
        (OWN_RANKING, 600, 200, "breach"),
        (ALL_FEATURES, 200, 600, "breach"),
    ],
)
def test_a_spare_victim_is_excused_only_on_the_way_up_to_a_needed_one(
    features, low_mb, mid_mb, said
):
    step = last_step(*full_node(low_mb, mid_mb), job("top", memory_mb=700))
    assert verdicts("preemption.minimal", evicting(step, "low", "mid", features=features)) == [said]


@pytest.mark.parametrize(("has", "asks", "said"), HARDWARE)
def test_victims_are_taken_unless_a_pick_of_hardware_decides(has, asks, said):
    step = never_preempting(node(**has), LOW, job("top", memory_mb=800, **asks))
    assert verdicts("preemption.placed", step) == [said]


@pytest.mark.parametrize(("freed", "said"), [("n1", ["breach"]), ("n2", [])])
def test_a_blocked_job_preempts_on_the_node_that_wakes_it(freed, said):
    events = [node(), LOW, node("n2", memory_mb=100), TOP]
    step = never_preempting(*events, ev.UpdateNode(freed, memory_mb=1100 if freed == "n1" else 200))
    assert verdicts("preemption.placed", step) == said


def test_nothing_is_evicted_for_a_place_that_no_evaluation_has_seen_empty():
    burst = ev.Together((ev.Evaluate("top"), ev.Report(("top.app[0]",), "complete")))
    step = never_preempting(node(), TOP, burst)
    after = replace(step.after, allocs=step.sent.allocs)
    assert verdicts("preemption.placed", replace(step, after=after)) == ["service-completed"]


@pytest.mark.parametrize(("was", "said"), [(50, "victim-updated"), (20, "breach")])
def test_a_victim_may_be_missed_only_if_it_has_just_come_within_reach(was, said):
    burst = ev.Together((TOP, ev.UpdateJob("low", priority=10)))
    step = never_preempting(node(), job("low", priority=was, memory_mb=800), burst)
    assert verdicts("preemption.placed", step) == [said]


def test_a_victim_is_within_reach_though_a_sibling_of_an_older_version_is_not():
    rolling = {"count": 2, "memory_mb": 300, "update": Update(1)}
    events = [job("low", **rolling), job("low", priority=10, config="v2", **rolling)]
    step = never_preempting(node(), *events, ev.ConfirmStop(), job("top", memory_mb=600))
    assert verdicts("preemption.placed", step) == ["breach"]


def test_a_purge_hides_nothing_unless_the_burst_may_have_scheduled_its_job_first():
    purge = ev.Together((ev.StopJob("other", purge=True), ev.Evaluate("low")))
    step = last_step(node(), PREEMPT, LOW, job("other"), purge)
    after = having(step.after, oldest(step.after), desired="evict", stopped_in=step.after.commits)
    assert verdicts("preemption.outranked", replace(step, after=after)) == ["breach"]
