"""A deployment begins, holds back, is promoted, fails and succeeds only as documented."""

from dataclasses import replace

import pytest

from allocheck.spec.model import Group, Rollout, Update
from allocheck.spec.model import events as ev
from tests.builders import (
    ALWAYS,
    altered,
    burst,
    fail,
    job,
    last_step,
    newest,
    node,
    oldest,
    release,
    touch,
    verdict,
    verdicts,
)

ROLLING = Update(1)
HURRIED = [node(), job(update=Update(1, progress_deadline_s=100))]
CANARY = [node(), job(reschedule=ALWAYS, update=Update(1, canary=1)), verdict(0), release()]
EVALUATE = ev.Evaluate("web")


def deployed(step, position=-1, **changes):
    changed = replace(list(step.after.deployments.values())[position], **changes)
    deployments = {**step.after.deployments, changed.id: changed}
    return replace(step, after=replace(step.after, deployments=deployments))


def undeployed(step):
    """As if the step had begun no deployment."""
    return replace(step, after=replace(step.after, deployments=step.before.deployments))


def still_running(*events):
    """The newest deployment reads as running on both sides of the last event."""
    step = deployed(last_step(*events), status="running")
    return replace(step, before=replace(step.before, deployments=step.after.deployments))


def test_not_even_one_canary_more_runs_than_is_asked_for():
    step = last_step(*CANARY)
    assert verdicts("deployment.canaries", step) == []
    extra = altered(step, newest, id="extra", index=1)
    assert verdicts("deployment.canaries", extra) == ["breach"] * 2


def test_a_new_version_does_not_join_the_deployment_of_the_last():
    step = undeployed(last_step(node(), job(update=ROLLING), release()))
    step = altered(step, newest, deployment=oldest(step.before).deployment)
    assert verdicts("deployment.begins", step) == ["breach"]


def test_a_later_placement_joins_the_active_deployment():
    step = last_step(node(), job(count=2, update=ROLLING), release(), verdict(0))
    assert verdicts("deployment.begins", altered(step, newest, deployment=None)) == ["breach"]


def test_a_deployment_begins_even_if_nothing_fits():
    step = last_step(node(), job(memory_mb=2000, update=ROLLING))
    assert verdicts("deployment.begins", step) == []
    assert verdicts("deployment.begins", undeployed(step)) == ["breach"]


@pytest.mark.parametrize(
    ("owner", "migration", "said"),
    [("web", "replace", "moved-first"), ("web", "none", "breach"), ("db", "replace", "breach")],
)
@pytest.mark.parametrize("memory_mb", [200, 2000], ids=["placed", "blocked"])
def test_only_a_migration_of_its_own_group_may_precede_a_deployment(
    memory_mb, owner, migration, said
):
    update = ev.UpdateTask("web", "app", memory_mb=memory_mb)
    step = undeployed(last_step(node(), job("db"), job(update=ROLLING), update))
    step = altered(step, lambda it: it.allocs_of(owner)[0], desired="stop", migration=migration)
    assert verdicts("deployment.begins", step) == [said]


def test_a_migration_does_not_keep_a_placement_out_of_a_deployment_that_has_begun():
    step = altered(last_step(node(), job(update=ROLLING), release()), oldest, migration="replace")
    assert verdicts("deployment.begins", altered(step, newest, deployment=None)) == ["breach"]


def test_nothing_but_canaries_is_added_before_promotion():
    step = last_step(*CANARY)
    assert verdicts("deployment.holds-back", step) == []
    assert verdicts("deployment.holds-back", altered(step, newest, canary=False)) == ["breach"]


def test_a_replacement_keeps_the_old_version_until_promotion():
    step = last_step(*CANARY, fail("web.app[0]:regular"))
    assert verdicts("deployment.holds-back", step) == []
    too_soon = altered(step, newest, job=step.after.jobs["web"])
    assert verdicts("deployment.holds-back", too_soon) == ["breach"]


@pytest.mark.parametrize(
    ("healthy", "promoted", "earned", "goes_on"),
    [
        ((0,), False, [], []),
        ((0,), True, ["breach"], []),
        ((0, 1), False, [], ["breach"]),
        ((0, 1), True, [], []),
    ],
)
def test_canaries_promote_themselves_exactly_when_all_are_healthy(
    healthy, promoted, earned, goes_on
):
    web = job(count=3, update=Update(1, canary=2, auto_promote=True))
    step = last_step(node(), web, verdict(0, 1, 2), release(), verdict(*healthy, kind=":canary"))
    step = replace(step, after=step.sent)
    step = deployed(step, groups={"app": Rollout(3, 2, promoted, 2, len(healthy))})
    assert verdicts("deployment.earned", step) == earned
    assert verdicts("deployment.goes-on", step) == goes_on


@pytest.mark.parametrize(
    ("kind", "short", "said"),
    [
        ("system", "idle", "system-group-without-node"),
        ("system", "app", "breach"),
        ("service", "idle", "breach"),
    ],
)
def test_success_waits_for_every_group_but_a_system_one_that_runs_nowhere(kind, short, said):
    step = last_step(node(), job(type=kind, update=ROLLING), verdict(0))
    groups = {"app": Rollout(1, placed=1, healthy=1), short: Rollout(1)}
    step = deployed(step, status="successful", groups=groups)
    assert verdicts("deployment.earned", step) == [said]


def test_a_system_deployment_may_have_succeeded_before_a_node_of_the_same_burst_joined():
    step = last_step(burst(job(type="system", update=ROLLING), node()))
    step = deployed(step, status="successful")
    assert verdicts("deployment.earned", step) == ["breach"]
    step = altered(step, deployment=None)
    assert verdicts("deployment.earned", step) == ["system-group-without-node"]


@pytest.mark.parametrize(
    ("kind", "wanted", "outsider", "said"),
    [
        ("system", 2, {"deployment": None}, "total-raised-after-success"),
        ("system", 3, {"deployment": None}, "breach"),
        ("system", 2, {"deployment": None, "node": "n1"}, "breach"),
        ("system", 2, {}, "breach"),
        ("service", 2, {"deployment": None}, "breach"),
    ],
)
def test_a_node_that_joins_after_a_system_deployment_has_succeeded_raises_its_total(
    kind, wanted, outsider, said
):
    count = 1 if kind == "system" else 2
    web = job(type=kind, count=count, memory_mb=600, update=ROLLING)
    step = altered(last_step(node(), web, burst(node("n2"), verdict(0))), newest, **outsider)
    groups = {"app": Rollout(wanted, placed=1, healthy=1)}
    step = deployed(step, status="successful", groups=groups)
    assert verdicts("deployment.earned", step) == [said]


def test_a_deployment_does_not_fail_as_it_begins():
    step = deployed(last_step(*HURRIED), status="failed")
    assert verdicts("deployment.fails-for-cause", step) == ["breach"]


@pytest.mark.parametrize(
    ("waited_s", "said"),
    [(92, ["breach"]), (93, ["timer-early"]), (99, ["timer-early"]), (100, [])],
)
def test_a_deployment_fails_at_most_a_moment_before_its_deadline(waited_s, said):
    step = deployed(last_step(*HURRIED, ev.Wait(waited_s)), status="failed")
    assert verdicts("deployment.fails-for-cause", step) == said


@pytest.mark.parametrize(
    ("waited_s", "said"),
    [(99, []), (100, ["timer-late"]), (102, ["timer-late"]), (103, ["breach"])],
)
def test_a_deployment_fails_at_most_a_moment_after_its_deadline(waited_s, said):
    step = deployed(last_step(*HURRIED, ev.Wait(waited_s)), status="running")
    assert verdicts("deployment.goes-on", step) == said


def test_a_paused_deployment_outlives_its_deadline():
    step = deployed(last_step(*HURRIED, ev.Pause("web"), ev.Wait(200)), status="failed")
    assert verdicts("deployment.fails-for-cause", step) == ["breach"]


@pytest.mark.parametrize(
    ("event", "said"), [(release(config="v3"), "submitted-meanwhile"), (EVALUATE, "breach")]
)
def test_a_failed_deployment_reverts_unless_its_job_is_submitted_meanwhile(event, said):
    events = [node(), job(update=Update(1, auto_revert=True)), verdict(0), release(), event]
    step = deployed(last_step(*events), 1, status="failed")
    assert verdicts("deployment.reverts", step) == [said]


@pytest.mark.parametrize(
    ("settings", "said"), [({"reschedule": ALWAYS}, "work-left"), ({}, "breach")]
)
def test_a_failure_delays_success_only_if_it_will_be_rescheduled(settings, said):
    web = job(count=2, update=ROLLING, **settings)
    step = still_running(node(), web, verdict(0), fail(ago_s=0), verdict(1))
    assert verdicts("deployment.goes-on", step) == [said]


def test_a_failure_of_an_older_version_does_not_delay_success():
    step = still_running(node(), job(count=2, update=ROLLING), fail(), touch(), verdict(1))
    step = deployed(step, groups={"app": Rollout(1, placed=1, healthy=1)})
    assert verdicts("deployment.goes-on", step) == ["breach"]


def test_the_stops_that_a_promotion_brings_do_not_delay_success():
    step = still_running(*CANARY, verdict(0, kind=":canary"), ev.Promote("web"))
    assert verdicts("deployment.goes-on", step) == ["breach"]


@pytest.mark.parametrize(("down", "said"), [("n1", "work-left"), ("n2", "breach")])
def test_a_lost_allocation_delays_only_the_success_of_its_own_job(down, said):
    events = [node("n2"), job("db", memory_mb=1000), node(), job(update=ROLLING), verdict(0)]
    step = still_running(*events, ev.Together((ev.NodeDown(down), EVALUATE)))
    assert verdicts("deployment.goes-on", step) == [said]


@pytest.mark.parametrize(("kind", "said"), [("system", "work-left"), ("service", "breach")])
def test_only_a_system_deployment_waits_for_the_replacement_of_a_healthy_member(kind, said):
    events = [node(), job(type=kind, update=ROLLING), verdict(0), ev.StopAlloc("web.app[0]")]
    step = still_running(*events, ev.ConfirmStop(), EVALUATE, EVALUATE)
    assert verdicts("deployment.goes-on", step) == [said]


@pytest.mark.parametrize(
    "events",
    [
        [job(type="system", groups=(Group("app", update=ROLLING), Group("side")))],
        [job(type="system", update=ROLLING), fail(), touch()],
    ],
    ids=["another-group", "ended"],
)
def test_a_system_deployment_waits_only_for_what_is_live_in_its_groups(events):
    step = still_running(node(), *events, verdict(0))
    assert verdicts("deployment.goes-on", step) == ["breach"]
