"""What can be placed is placed, what cannot is waiting, and each excuse has an edge."""

from dataclasses import replace

import pytest

from allocheck.checks.rules.step import Step
from allocheck.spec.intake import recorded
from allocheck.spec.model import (
    Constraint,
    CsiPlugin,
    CsiVolumeSpec,
    Device,
    DeviceAsk,
    Disconnect,
    Group,
    HostVolume,
    Update,
    VolumeAsk,
)
from allocheck.spec.model import events as ev
from tests.builders import (
    ALWAYS,
    HOUR,
    burst,
    fail,
    having,
    job,
    last_step,
    newest,
    node,
    oldest,
    play,
    release,
    touch,
    verdict,
    verdicts,
    without,
)

COMPLETE = ev.Report(("web.app[0]",), "complete")
ANY_GPU, RARE_GPU = DeviceAsk(), DeviceAsk("acme/gpu/rare")


def ignored(*events, start=None, blocked=False):
    """The last event is taken in, and nothing is scheduled."""
    before = play(*events[:-1], start=start)
    step = Step(before, events[-1], before)
    return replace(step, after=replace(step.sent, blocked=frozenset(["web"] * blocked)))


def unblocked(step):
    return replace(step, after=replace(step.after, blocked=frozenset()))


def gpus(instances):
    """The rare model comes last, so that an ask for any model leaves it free."""
    common = Device(tuple(map(str, range(instances - 1))))
    return node(devices=(common, Device(("last",), model="rare")))


def test_a_completed_service_allocation_is_missed_only_once_its_job_is_evaluated():
    events = [node(), job(), COMPLETE]
    assert verdicts("progress.wakes", last_step(*events)) == ["service-completed"]
    assert verdicts("progress.wakes", ignored(*events, ev.Evaluate("web"))) == ["breach"]


def test_a_completion_does_not_excuse_the_reschedule_of_a_sibling():
    burst = ev.Together((fail("web.app[1]"), COMPLETE))
    step = ignored(node(), job(count=2, reschedule=ALWAYS), burst)
    assert verdicts("progress.wakes", step) == ["breach", "service-completed"]


@pytest.mark.parametrize(("healthy", "said"), [(False, "service-completed"), (True, "breach")])
def test_a_completed_member_excuses_an_update_only_if_it_held_the_budget(healthy, said):
    rolling = play(node(), job(count=3, reschedule=ALWAYS, update=Update(2)), release())
    judged = recorded(recorded(rolling, verdict(0, healthy=healthy)), verdict(1))
    step = ignored(COMPLETE, start=judged, blocked=True)
    assert verdicts("progress.placed", step) == ["service-completed", said]


@pytest.mark.parametrize(
    ("changes", "said"),
    [({}, "unhealthy-member"), ({"healthy": True}, "breach"), ({"deployment": None}, "breach")],
)
def test_an_update_may_wait_in_the_step_that_replaces_an_unhealthy_member(changes, said):
    events = [node(), job(count=3, reschedule=ALWAYS, update=Update(2)), release()]
    step = last_step(*events, ev.ConfirmStop(), verdict(0, healthy=False), verdict(1), fail())
    [member] = step.stopped
    step = replace(step, after=having(step.after, member, **changes))
    assert verdicts("progress.wakes", step) == [said]


@pytest.mark.parametrize(
    ("overdue_s", "said"),
    [
        (-1, ["breach"]),
        (0, ["breach", "timer-late"]),
        (2, ["breach", "timer-late"]),
        (3, ["breach", "breach"]),
    ],
)
def test_a_reschedule_may_be_a_moment_late_but_a_new_allocation_may_not(overdue_s, said):
    failure = fail(ago_s=HOUR + overdue_s)
    step = ignored(node(memory_mb=100), job(count=2, reschedule=ALWAYS), failure)
    assert verdicts("progress.wakes", step) == said


def test_an_update_may_yield_its_turn_only_to_a_reschedule_of_its_own_group():
    groups = (Group("app", reschedule=ALWAYS), Group("side"))
    step = ignored(node(), job(groups=groups), ev.Together((fail(ago_s=HOUR), release())))
    # In order: the update of `app`, the update of `side`, and the reschedule itself.
    assert verdicts("progress.wakes", step) == ["timer-late", "breach", "timer-late"]


def test_an_overdue_reschedule_does_not_wait_for_one_that_has_just_come_due():
    burst = ev.Together((fail(ago_s=HOUR), fail("web.app[1]")))
    step = ignored(node(), job(count=2, reschedule=ALWAYS), burst)
    assert verdicts("progress.wakes", step) == ["breach", "timer-late"]


def test_a_lost_allocation_does_not_wait_for_a_reschedule_that_has_just_come_due():
    events = [node(memory_mb=100), job(count=2, reschedule=ALWAYS), node("n2", memory_mb=100)]
    step = ignored(*events, ev.Together((fail(ago_s=HOUR), ev.NodeDown("n2"))))
    lost = having(step.after, newest(step.after), desired="stop", client="lost")
    assert verdicts("progress.wakes", replace(step, after=lost)) == ["breach", "timer-late"]


@pytest.mark.parametrize(
    "replaced",
    [
        [fail(ago_s=HOUR)],
        [ev.Report(("web.app[0]",), "running"), ev.NodeDown("n1"), ev.Wait(HOUR)],
    ],
    ids=["failed", "unknown"],
)
def test_an_update_does_not_wait_for_a_reschedule_that_is_done(replaced):
    web = job(reschedule=ALWAYS, disconnect=Disconnect(9 * HOUR))
    step = ignored(node(), web, node("n2"), *replaced, release())
    assert verdicts("progress.wakes", step) == ["breach"]


@pytest.mark.parametrize(
    ("sizes", "said"), [((600, 1000), "turn-is-over"), ((1000, 600), "breach")]
)
def test_an_update_that_fits_may_wait_only_behind_one_that_does_not(sizes, said):
    events = [node(memory_mb=sizes[0]), job(count=2, memory_mb=600), node("n2", memory_mb=sizes[1])]
    step = ignored(*events, ev.UpdateTask("web", "app", memory_mb=700), blocked=True)
    assert verdicts("progress.placed", step) == [said]


def test_the_updates_of_a_deployments_first_plan_keep_their_order():
    nodes = [node(memory_mb=100), node("n2", memory_mb=100)]
    web = job(count=5, update=Update(4))
    step = last_step(*nodes, web, verdict(1), fail("web.app[1]"), release(), touch())
    assert verdicts("progress.placed", step).count("turn-is-over") == 1
    assert "breach" not in verdicts("progress.placed", step)


def test_a_property_that_a_later_group_gives_up_is_owed_only_at_the_next_evaluation():
    one_a_node = (Constraint("${node.unique.name}", "distinct_property"),)
    web = ev.RunJob(replace(job().job, groups=(*job(memory_mb=800).job.groups, Group("aux"))))
    events = [node(memory_mb=600), node("n2"), web, ev.UpdateJob("web", constraints=one_a_node)]
    step = last_step(*events)
    assert "web" in step.after.blocked
    assert verdicts("progress.placed", step) == ["property-still-taken"]
    for event, said in [(ev.Wait(1), "property-still-taken"), (ev.Evaluate("web"), "breach")]:
        assert verdicts("progress.placed", Step(step.after, event, step.after)) == [said]


def test_the_update_of_an_unknown_allocation_may_take_the_turn():
    web = job(count=2, memory_mb=600, disconnect=Disconnect(9 * HOUR))
    events = [node(), node("n2"), web, ev.Report(("web.app[0]",), "running"), ev.NodeDown("n1")]
    assert verdicts("progress.placed", ignored(*events, release(), blocked=True)) == [
        "turn-is-over"
    ]
    roomy = ignored(*events, node("n3"), release(), blocked=True)
    assert "breach" in verdicts("progress.placed", roomy)


@pytest.mark.parametrize(
    ("configs", "said"), [(["v2"], "breach"), (["v2", "v3"], "older-version-unknown")]
)
def test_a_replacement_beside_canaries_is_owed_where_its_version_is_certain(configs, said):
    events = [node(), job(reschedule=ALWAYS, update=Update(1, canary=1)), verdict(0)]
    events += [release(config=it) for it in configs]
    step = ignored(*events, fail("web.app[0]:regular"), blocked=True)
    assert verdicts("progress.placed", step) == [said]


@pytest.mark.parametrize(
    ("instances", "asks", "said"),
    [
        (2, (ANY_GPU, RARE_GPU), "device-order"),
        (2, (RARE_GPU, ANY_GPU), "breach"),
        (8, (RARE_GPU, ANY_GPU), "breach"),
        (9, (RARE_GPU, ANY_GPU), "device-order"),
        (9, (ANY_GPU,), "breach"),
    ],
)
def test_devices_excuse_a_refusal_only_if_one_ask_may_starve_another(instances, asks, said):
    step = ignored(gpus(instances), job(devices=asks), blocked=True)
    assert verdicts("progress.placed", step) == [said]


def test_a_node_without_room_needs_no_excuse_for_its_devices():
    step = last_step(gpus(2), job(devices=(ANY_GPU, RARE_GPU), memory_mb=2000))
    assert verdicts("progress.placed", step) == []


def test_room_that_is_being_given_up_is_owed_only_once_the_stop_is_confirmed():
    events = [node(), job("old", memory_mb=800), ev.StopJob("old"), job(memory_mb=800)]
    assert verdicts("progress.placed", last_step(*events)) == ["still-stopping"]
    assert verdicts("progress.placed", last_step(*events, ev.Wait(1))) == []
    freed = ignored(*events, ev.ConfirmStop(), blocked=True)
    assert verdicts("progress.placed", freed) == ["breach"]


def test_a_blocked_job_is_not_forgotten_while_it_misses_an_allocation():
    step = last_step(node(), job(memory_mb=2000), ev.Wait(1))
    assert verdicts("progress.wakes", step) == []
    assert verdicts("progress.wakes", unblocked(step)) == ["breach"]


@pytest.mark.parametrize(("paused", "said"), [(True, "held-back-by-deployment"), (False, "breach")])
def test_a_lost_allocation_that_fits_nowhere_is_given_up_only_in_a_halted_deployment(paused, said):
    step = last_step(node(), job(update=Update(1)), *[ev.Pause("web")] * paused, ev.NodeDown("n1"))
    assert verdicts("progress.wakes", unblocked(step)) == [said]


@pytest.mark.parametrize(
    ("last", "said"),
    [([], "drained-before-its-update"), ([ev.Evaluate("web")], "breach")],
)
def test_drained_batch_work_of_an_older_version_is_missed_only_by_a_later_evaluation(last, said):
    too_large = ev.UpdateTask("web", "app", memory_mb=10**6)
    step = last_step(node(), job(type="batch"), too_large, ev.Drain("n1", deadline_s=0), *last)
    assert verdicts("progress.wakes", unblocked(step)) == [said]


def test_drained_batch_work_excuses_no_place_but_its_own():
    too_large = ev.UpdateTask("web", "app", memory_mb=10**6)
    grown = [job(type="batch"), too_large, ev.Scale("web", "app", 2)]
    step = last_step(node(), *grown, ev.Drain("n1", deadline_s=0))
    assert verdicts("progress.wakes", unblocked(step)) == ["drained-before-its-update", "breach"]


def test_a_paused_deployment_replaces_a_lost_allocation_that_fits():
    step = last_step(node(), job(update=Update(1)), ev.Pause("web"), node("n2"), ev.NodeDown("n1"))
    step = replace(step, after=without(step.after, newest(step.after)))
    assert verdicts("progress.wakes", step) == ["breach"]


def test_a_node_that_joins_in_the_same_burst_may_come_too_late_for_a_paused_deployment():
    both = burst(ev.NodeDown("n1"), node("n2"))
    step = last_step(node(), job(update=Update(1)), ev.Pause("web"), both)
    step = replace(step, after=without(step.after, newest(step.after)))
    assert verdicts("progress.wakes", step) == ["held-back-by-deployment"]


def test_a_new_allocation_that_lacks_its_own_volume_may_end_the_turn_of_one_that_moves():
    web = job(count=2, volumes=(VolumeAsk("data", per_alloc=True),))
    step = last_step(node(host_volumes=(HostVolume("data[0]"),)), web, ev.StopAlloc("web.app[0]"))
    step = replace(step, after=without(step.after, newest(step.after)))
    assert verdicts("progress.placed", step) == ["turn-is-over"]


@pytest.mark.parametrize(
    ("event", "said"), [(ev.Wait(1), "turn-is-over"), (ev.Evaluate("web"), "breach")]
)
def test_one_that_moved_and_lost_its_turn_waits_until_the_next_evaluation(event, said):
    web = job(count=2, volumes=(VolumeAsk("data", per_alloc=True),))
    step = last_step(node(host_volumes=(HostVolume("data[0]"),)), web, ev.StopAlloc("web.app[0]"))
    left = without(step.after, newest(step.after))
    assert verdicts("progress.placed", Step(left, event, left)) == [said]


def test_the_place_of_one_that_completed_may_have_ended_the_turn_in_an_earlier_step():
    web = job(count=2, volumes=(VolumeAsk("data", per_alloc=True),))
    first, second = (node(f"n{it + 1}", host_volumes=(HostVolume(f"data[{it}]"),)) for it in (0, 1))
    done = ev.SetEligible("n1", False), ev.Report(("web.app[0]",), "complete")
    step = last_step(first, web, *done, second, ev.Wait(1))
    assert verdicts("progress.placed", step) == ["service-completed", "turn-is-over"]


def test_a_canary_that_fits_nowhere_blocks_its_job():
    step = last_step(node(memory_mb=100), job(update=Update(1, canary=1)), verdict(0), release())
    assert verdicts("progress.wakes", unblocked(step)) == ["breach"]


@pytest.mark.parametrize(
    ("waited_s", "said"), [(59, []), (60, ["timer-late"]), (62, ["timer-late"]), (63, ["breach"])]
)
def test_a_drain_ends_within_a_moment_of_its_deadline(waited_s, said):
    step = ignored(node(), job(type="batch"), ev.Drain("n1", 60), ev.Wait(waited_s))
    assert verdicts("progress.drains", step) == said


def test_a_drain_moves_a_service_without_waiting_for_its_deadline():
    step = ignored(node(), job(update=Update(1)), verdict(0), ev.Drain("n1"))
    assert verdicts("progress.drains", step) == ["breach"]


def test_an_allocation_that_is_marked_to_migrate_is_stopped():
    step = last_step(node(), job(), ev.StopAlloc("web.app[0]"))
    kept = having(step.after, oldest(step.after), desired="run", stopped_in=None)
    assert verdicts("progress.drains", step) == []
    assert verdicts("progress.drains", replace(step, after=kept)) == ["breach"]


@pytest.mark.parametrize(
    ("kind", "later", "said"),
    [
        ("sysbatch", ev.Wait(1), "sysbatch-on-silent-node"),
        ("sysbatch", ev.Evaluate("web"), "breach"),
        ("system", ev.Wait(1), "breach"),
        ("service", ev.Wait(1), "breach"),
    ],
)
def test_only_sysbatch_work_outlives_its_node_and_only_until_evaluated(kind, later, said):
    down = ignored(node(), job(type=kind), ev.NodeDown("n1")).after
    assert verdicts("progress.lost", ignored(later, start=down)) == [said]


def test_a_sysbatch_job_that_wakes_for_a_silent_nodes_claim_may_still_find_it_ready():
    ask = VolumeAsk("data", "csi", read_only=True, access_mode="multi-node-reader-only")
    start = play(
        node(csi_plugins=(CsiPlugin(),)),
        node("n2", memory_mb=50, csi_plugins=(CsiPlugin(),)),
        ev.RegisterVolume(CsiVolumeSpec("data")),
        job(type="sysbatch", count=2, volumes=(ask,)),
        ev.Report(("web.app[0]",), "running"),
    )
    step = ignored(ev.NodeDown("n1"), start=start, blocked=True)
    assert verdicts("progress.lost", step) == ["sysbatch-on-silent-node"] * 2
    half = having(step.after, oldest(step.after), desired="stop", client="lost")
    assert verdicts("progress.lost", replace(step, after=half)) == ["breach"]


def test_a_scheduler_that_marks_some_sysbatch_work_lost_marks_it_all():
    step = last_step(node(), job(type="sysbatch", count=2), ev.NodeDown("n1"))
    half = having(step.after, oldest(step.after), desired="stop", client="lost")
    assert verdicts("progress.lost", step) == ["sysbatch-on-silent-node"] * 2
    assert verdicts("progress.lost", replace(step, after=half)) == ["breach"]


@pytest.mark.parametrize(("failed", "is_excused"), [(0, True), (1, False)])
def test_an_update_may_wait_behind_one_of_an_allocation_that_was_collected(failed, is_excused):
    start = node(memory_mb=200), job(count=2), ev.Report((f"web.app[{failed}]",), "failed")
    update = ev.UpdateTask("web", "app", memory_mb=900)
    step = last_step(*start, update, ev.GarbageCollect())
    assert ("collected-before-its-update" in verdicts("progress.placed", step)) == is_excused


@pytest.mark.parametrize(("timer_s", "said"), [(HOUR, "group-waits-for-client"), (None, "breach")])
def test_a_group_may_wait_for_the_client_of_one_that_was_stopping_already(timer_s, said):
    step = last_step(
        node(),
        job(count=2, disconnect=Disconnect(stop_on_client_after_s=HOUR)),
        ev.StopAlloc("web.app[0]"),
        ev.UpdateGroup("web", "app", disconnect=Disconnect()),
        ev.NodeDown("n1"),
    )
    after = having(step.after, oldest(step.after), follow_up_at_s=timer_s)
    after = replace(after, blocked=frozenset())
    assert set(verdicts("progress.wakes", replace(step, after=after))) == {said}
