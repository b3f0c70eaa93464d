"""Every new allocation is justified and rightly named."""

from dataclasses import replace

import pytest

from allocheck.checks.rules.step import Step
from allocheck.spec.model import Disconnect, Group, Update
from allocheck.spec.model import events as ev
from allocheck.spec.model.releases import release_of
from tests.builders import (
    ALWAYS,
    HOUR,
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
)

BREACH = ["breach"]
IDLE = ev.Evaluate("web")
RUNS = ev.Report(("web.app[0]",), "running")
DONE = ev.Report(("web.app[0]",), "complete")
STOP_ONE = ev.StopAlloc("web.app[0]")
DRAINED_BATCH = [node(), job(type="batch"), node("n2"), ev.Drain("n1", 0)]


def with_newest(step, **changes):
    return replace(step, after=having(step.after, newest(step.after), **changes))


def with_extra(step, **changes):
    """The step also places an allocation like the newest, in a later plan."""
    fresh = {"id": "extra", "desired": "run", "client": "pending", "migration": "none"}
    fresh |= {"job": step.after.jobs["web"], "placed_in": step.after.commits + 1}
    fresh |= {"stopped_in": None, "failed_at_s": None, "was_unknown": False}
    return with_newest(step, **fresh | changes)


def as_release(step, version):
    return replace(step, after=replace(step.after, release=release_of(version)))


def silent(**policy):
    patient = job(disconnect=Disconnect(9 * HOUR, **policy), reschedule=ALWAYS)
    return [node(), patient, RUNS, node("n2"), ev.NodeDown("n1")]


@pytest.mark.parametrize(
    ("extra", "said"),
    [({}, BREACH), ({"canary": True}, []), ({"client": "unknown"}, []), ({"desired": "stop"}, [])],
)
def test_a_group_runs_no_more_than_its_count_of_regular_known_allocations(extra, said):
    assert verdicts("count.at-most", with_extra(last_step(node(), job()), **extra)) == said


def test_a_stopped_job_runs_nothing():
    step = last_step(node(), job(), ev.StopJob("web"))
    assert verdicts("count.at-most", step) == []
    assert verdicts("count.at-most", with_extra(step)) == BREACH


# Whether a placement was called for


@pytest.mark.parametrize(
    "events",
    [
        [node(), job(groups=(Group("db"), Group("app")))],
        [node(), job(), DONE, IDLE],
        [node(), job(), ev.StopJob("web"), job()],
    ],
    ids=["another group", "completed service", "stopped"],
)
def test_a_place_is_filled_only_by_what_the_group_still_counts(events):
    step = last_step(*events)
    assert step.placed
    assert verdicts("count.justified", step) == []


def test_only_the_plan_that_went_over_the_count_is_blamed():
    assert verdicts("count.justified", with_extra(last_step(node(), job()))) == BREACH


@pytest.mark.parametrize(
    ("version", "said"), [((1, 10, 5), ["drained-batch-replaced"]), ((1, 11, 0), BREACH)]
)
@pytest.mark.parametrize(
    ("rule", "events"),
    [
        ("count.justified", DRAINED_BATCH),
        ("count.finished-stays-finished", [*DRAINED_BATCH, ev.ConfirmStop()]),
    ],
)
def test_only_an_old_release_may_place_drained_batch_work_again(rule, events, version, said):
    step = as_release(with_extra(last_step(*events), node="n2"), version)
    assert verdicts(rule, step) == said


@pytest.mark.parametrize(
    ("version", "said"), [((1, 10, 5), ["drained-batch-replaced"]), ((1, 11, 0), BREACH)]
)
def test_only_an_old_release_may_give_drained_batch_work_a_replacement(version, said):
    step = last_step(*DRAINED_BATCH)
    step = with_extra(step, node="n2", previous=next(iter(step.after.allocs)))
    assert verdicts("count.justified", as_release(step, version)) == said


@pytest.mark.parametrize("rule", ["count.justified", "count.finished-stays-finished"])
def test_no_release_may_place_batch_work_again_that_finished_by_itself(rule):
    step = with_extra(last_step(node(), job(type="batch"), DONE))
    assert verdicts(rule, as_release(step, (1, 10, 5))) == BREACH


@pytest.mark.parametrize(
    ("events", "version", "said"),
    [
        (silent(), (1, 11, 1), ["unknown-not-counted"]),
        (silent(), (1, 11, 2), BREACH),
        (silent(replace=False), (1, 11, 1), BREACH),
        (silent()[:-1], (1, 11, 1), BREACH),
    ],
)
def test_only_an_old_release_may_overlook_a_replaceable_unknown_allocation(events, version, said):
    step = as_release(with_extra(last_step(*events), node="n2"), version)
    assert verdicts("count.justified", step) == said


def test_a_live_predecessor_is_stopped_even_while_its_group_is_short():
    step = last_step(node(), job(count=2, memory_mb=600), release())
    assert verdicts("count.justified", step) == []
    both = having(step.after, oldest(step.after), desired="run", stopped_in=None)
    assert verdicts("count.justified", replace(step, after=both)) == BREACH


def test_an_unknown_predecessor_is_replaced_without_being_stopped():
    step = last_step(*silent(), ev.Wait(HOUR))
    assert newest(step.after).previous == oldest(step.after).id
    assert verdicts("count.justified", step) == []


def test_a_predecessor_has_one_replacement():
    step = last_step(node(), job(), release(), IDLE)
    assert verdicts("count.justified", with_extra(step)) == BREACH


# Versions


@pytest.mark.parametrize(
    ("changes", "said"), [({}, []), ({"previous": None}, BREACH), ({"canary": True}, BREACH)]
)
def test_beside_canaries_only_a_regular_replacement_runs_the_old_version(changes, said):
    careful = job(update=Update(1, canary=1), reschedule=ALWAYS)
    step = last_step(node(), careful, verdict(0), release(), fail("web.app[0]:regular"))
    assert [it.job for it in step.placed] == [oldest(step.before).job]
    assert verdicts("count.version", with_newest(step, **changes)) == said


def rescheduled_in_a_failed_deployment(event, canary=1):
    """The new version arrives while nothing can take it, so its deployment has no canaries."""
    policy = {"reschedule": ALWAYS, "disconnect": Disconnect(9 * HOUR)}
    web = job(count=2, update=Update(1, canary=canary), **policy)
    events = [node(), web, verdict(0), fail(), ev.Report(("web.app[1]",), "running")]
    return last_step(*events, ev.NodeDown("n1"), release(), ev.FailDeployment("web"), event)


@pytest.mark.parametrize(
    ("status", "said"),
    [("failed", ["canaries-unrecorded"]), ("paused", ["canaries-unrecorded"]), ("running", BREACH)],
)
def test_only_a_halted_deployment_may_need_canaries_that_it_does_not_record(status, said):
    step = rescheduled_in_a_failed_deployment(ev.NodeUp("n1"))
    deployment = replace(step.after.deployment_of("web"), status=status)
    after = replace(step.after, deployments={deployment.id: deployment})
    assert verdicts("count.version", replace(step, after=after)) == said


@pytest.mark.parametrize(("event", "canary"), [(ev.NodeUp("n1"), 0), (node("n2"), 1)])
def test_a_halted_deployment_that_needs_no_canaries_replaces_by_its_own_version(event, canary):
    step = rescheduled_in_a_failed_deployment(event, canary)
    assert verdicts("count.version", with_newest(step, job=oldest(step.before).job)) == BREACH


def test_without_canaries_a_replacement_runs_the_present_version():
    step = last_step(node(), job(), release())
    assert verdicts("count.version", with_newest(step, job=step.before.jobs["web"])) == BREACH


@pytest.mark.parametrize(("config", "said"), [("v1", []), ("v2", []), ("v3", BREACH)])
def test_a_burst_may_place_any_version_that_it_sent_and_no_other(config, said):
    step = last_step(node(), ev.Together((job(config="v1"), release())))
    version = play(job(config=config)).jobs["web"]
    assert verdicts("count.version", with_newest(step, job=version)) == said


# Names


@pytest.mark.parametrize(("index", "said"), [(0, BREACH), (1, ["name-taken"]), (2, BREACH)])
def test_the_replacement_of_one_of_two_namesakes_takes_the_next_free_name(index, said):
    sound = last_step(node(), job(count=2), STOP_ONE)
    twin = list(sound.before.allocs.values())[1]
    step = Step(having(sound.before, twin, index=0), STOP_ONE, having(sound.after, twin, index=0))
    assert verdicts("count.names", with_newest(step, index=index)) == said


@pytest.mark.parametrize(("index", "said"), [(0, []), (1, BREACH)])
def test_a_replacement_keeps_a_name_that_nothing_else_has(index, said):
    room_for_one = [node(), job(count=2, memory_mb=600), release()]
    assert verdicts("count.names", with_newest(last_step(*room_for_one), index=index)) == said


@pytest.mark.parametrize(("index", "said"), [(0, BREACH), (1, []), (2, BREACH)])
def test_a_new_allocation_takes_a_free_index_below_the_count(index, said):
    step = last_step(node(), job(), ev.Scale("web", "app", 2))
    assert verdicts("count.names", with_newest(step, index=index)) == said


# Finished work

FINISHED = "count.finished-stays-finished"


@pytest.mark.parametrize(
    ("last", "index", "said"), [(DONE, 0, BREACH), (DONE, 1, []), (fail(), 0, [])]
)
def test_only_batch_work_that_completed_counts_as_finished(last, index, said):
    step = with_extra(last_step(node(), job(type="batch"), last), index=index)
    assert verdicts(FINISHED, step) == said


@pytest.mark.parametrize(("kind", "change"), [("batch", touch()), ("sysbatch", release())])
def test_finished_work_runs_again_once_it_has_changed(kind, change):
    step = last_step(node(), job(type=kind), DONE, change)
    assert step.placed
    assert verdicts(FINISHED, step) == []


@pytest.mark.parametrize(
    ("earlier", "said"),
    [
        ([ev.StopJob("web"), ev.ConfirmStop()], ["sysbatch-stopped-halfway"]),
        ([DONE], BREACH),
        ([RUNS], []),
    ],
)
def test_unchanged_sysbatch_work_runs_again_only_if_it_had_not_finished(earlier, said):
    step = last_step(node(), job(type="sysbatch"), *earlier, job(type="sysbatch"))
    assert verdicts(FINISHED, step if step.placed else with_extra(step)) == said


@pytest.mark.parametrize(
    ("burst", "said"),
    [
        ((touch(), DONE), ["changed-in-burst"]),
        ((ev.NodeDown("n1"), ev.NodeUp("n1"), DONE), ["changed-in-burst"]),
        ((IDLE, DONE), BREACH),
        ((touch(), IDLE), []),
    ],
)
def test_work_may_be_replaced_as_it_ends_if_the_burst_changed_its_job_or_node(burst, said):
    step = last_step(node(), job(type="sysbatch"), ev.Together(burst))
    assert verdicts(FINISHED, with_extra(step)) == said
