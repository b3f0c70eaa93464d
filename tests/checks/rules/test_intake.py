"""The target holds what the events sent, and nothing else."""

from dataclasses import replace

import pytest

from allocheck.checks.rules import RULES_BY_ID
from allocheck.spec.model import Attempt, Disconnect, Draining, Rejection, Update, Workload
from allocheck.spec.model import events as ev
from allocheck.target import ALL_FEATURES
from tests.builders import (
    ALWAYS,
    HOUR,
    PREEMPT,
    fail,
    having,
    job,
    last_step,
    node,
    oldest,
    play,
    release,
    touch,
    verdict,
    verdicts,
    without,
)

BREACH = ["breach"]
NO_CLIENTS = ALL_FEATURES - {"deployments", "drains", "disconnects"}
WEB = [node(), job()]
ROLLING = [node(), job(update=Update(1))]
PATIENT = [node(), job(disconnect=Disconnect(9 * HOUR))]
RUNS = ev.Report(("web.app[0]",), "running")
IDLE = ev.Evaluate("web")
STOP, PURGE = ev.StopJob("web"), ev.StopJob("web", purge=True)
DOWN = ev.NodeDown("n1")


def tampered(events, *tampers, features=ALL_FEATURES):
    step = last_step(*events)
    for tamper in tampers:
        step = replace(step, after=tamper(step.after))
    return replace(step, features=features)


def ignored(events):
    step = last_step(*events)
    return replace(step, after=step.before)


def words(rule_id, step):
    return [(it.expected, it.observed) for it in RULES_BY_ID[rule_id].check(step)]


def cluster_has(**changes):
    return lambda c: replace(c, **changes)


def node_has(**changes):
    return lambda c: replace(c, nodes={**c.nodes, "n1": replace(c.nodes["n1"], **changes)})


def job_has(**changes):
    return lambda c: replace(c, jobs={**c.jobs, "web": replace(c.jobs["web"], **changes)})


def alloc_has(**changes):
    return lambda c: having(c, oldest(c), **changes)


def deployment_has(**changes):
    def tamper(cluster):
        changed = replace(next(iter(cluster.deployments.values())), **changes)
        return replace(cluster, deployments={**cluster.deployments, changed.id: changed})

    return tamper


def forgotten(cluster):
    return without(cluster, oldest(cluster))


# Jobs


@pytest.mark.parametrize("event", [job("db"), ev.Scale("web", "app", 2), release(), STOP, PURGE])
def test_a_change_to_a_job_may_not_be_dropped(event):
    assert verdicts("intake.job", last_step(*WEB, event)) == []
    assert verdicts("intake.job", ignored([*WEB, event])) == BREACH


def test_a_target_numbers_versions_as_it_likes():
    assert verdicts("intake.job", tampered(WEB, job_has(version=99))) == []


@pytest.mark.parametrize(
    ("auto_revert", "status", "said"),
    [(True, "failed", ["reverted-meanwhile"]), (False, "failed", BREACH), (True, "paused", BREACH)],
)
def test_only_a_revert_may_replace_the_job_that_was_sent(auto_revert, status, said):
    events = [node(), job(update=Update(1, auto_revert=auto_revert))]
    old = cluster_has(jobs=play(*events).jobs)
    step = tampered([*events, release()], old, deployment_has(status=status))
    assert verdicts("intake.job", step) == said


@pytest.mark.parametrize(
    ("sent", "taken", "features", "said"),
    [
        (PURGE, STOP, NO_CLIENTS, ["purge-is-stop"]),
        (STOP, PURGE, NO_CLIENTS, ["purge-is-stop"]),
        (PURGE, IDLE, NO_CLIENTS, BREACH),
        (PURGE, STOP, NO_CLIENTS | {"deployments"}, BREACH),
        (PURGE, STOP, NO_CLIENTS | {"drains"}, BREACH),
        (PURGE, STOP, NO_CLIENTS | {"disconnects"}, BREACH),
    ],
)
def test_only_a_target_without_clients_may_confuse_purge_and_stop(sent, taken, features, said):
    step = tampered([*WEB, sent], lambda _: play(*WEB, taken), features=features)
    assert verdicts("intake.job", step) == said


def test_a_stopped_job_that_is_kept_is_kept_as_it_was():
    step = tampered([*WEB, STOP], job_has(priority=1), features=NO_CLIENTS)
    assert verdicts("intake.job", step) == BREACH


# Nodes


@pytest.mark.parametrize(
    "event", [node("n2"), DOWN, ev.SetEligible("n1", False), ev.SetMeta("n1", "rack", "a")]
)
def test_a_change_to_a_node_may_not_be_dropped(event):
    assert verdicts("intake.node", last_step(node(), event)) == []
    assert verdicts("intake.node", ignored([node(), event])) == BREACH


def test_a_node_registers_with_no_workload_and_no_drain():
    workloads = {"vm": Workload("memory", 0, 800, 400)}
    assert verdicts("intake.node", tampered([node()], node_has(workloads=workloads))) == BREACH
    assert verdicts("intake.node", tampered([node()], node_has(drain=Draining()))) == BREACH


@pytest.mark.parametrize(
    ("deadline_s", "held", "said"),
    [
        (None, Draining(ignore_system=True), BREACH),
        (None, Draining(60), BREACH),
        (60, Draining(), BREACH),
        (60, Draining(60, ignore_system=True), BREACH),
        (60, Draining(58), BREACH),
        (60, Draining(59), []),
        (60, Draining(61), []),
        (60, Draining(62), BREACH),
        (0, Draining(-HOUR), []),
    ],
)
def test_a_drain_is_held_as_sent_to_within_a_second(deadline_s, held, said):
    step = tampered([*WEB, ev.Drain("n1", deadline_s)], node_has(drain=held))
    assert verdicts("intake.node", step) == said


@pytest.mark.parametrize(("deadline_at_s", "said"), [(71, []), (72, BREACH)])
def test_a_deadline_may_be_later_by_the_time_that_the_step_took(deadline_at_s, said):
    late = node_has(drain=Draining(deadline_at_s))
    step = tampered([*WEB, ev.Drain("n1", 60)], late, cluster_has(now_s=10))
    assert verdicts("intake.node", step) == said


# How a difference is worded


@pytest.mark.parametrize(
    ("rule", "events", "tamper", "said"),
    [
        ("intake.job", WEB, cluster_has(jobs={}), [("job web is present", "it is absent")]),
        (
            "intake.job",
            [*WEB, PURGE],
            lambda _: play(*WEB),
            [("job web is absent", "it is present")],
        ),
        (
            "intake.job",
            WEB,
            lambda _: play(node(), job(priority=60, memory_mb=99)),
            [
                ("job web.groups[app].tasks[main].memory_mb is 100", "it is 99"),
                ("job web.priority is 50", "it is 60"),
            ],
        ),
        (
            "intake.job",
            WEB,
            job_has(datacenters=("dc1", "dc2")),
            [("job web.datacenters is ('dc1',)", "it is ('dc1', 'dc2')")],
        ),
        (
            "intake.node",
            [node(meta={"rack": "a", "row": "1", "same": "x"})],
            node_has(meta={"rack": "b", "same": "x", "zone": "z"}),
            [
                ("node n1.meta[rack] is 'a'", "it is 'b'"),
                ("node n1.meta[row] is present", "it is absent"),
                ("node n1.meta[zone] is absent", "it is present"),
            ],
        ),
        (
            "intake.order",
            [ev.SetPreemption(("service", "batch"))],
            cluster_has(preemption=frozenset()),
            [("preemption is ['batch', 'service']", "it is []")],
        ),
    ],
)
def test_each_difference_is_reported_at_its_own_place(rule, events, tamper, said):
    assert words(rule, tampered(events, tamper)) == said


# Reports


@pytest.mark.parametrize("features", [ALL_FEATURES, NO_CLIENTS])
@pytest.mark.parametrize("client", ["pending", "complete", "failed", "lost"])
def test_an_allocation_has_the_status_that_its_client_reported(client, features):
    step = tampered([*WEB, RUNS], alloc_has(client=client), features=features)
    assert verdicts("intake.report", step) == BREACH


@pytest.mark.parametrize(
    ("report", "features", "said"),
    [
        (fail(), NO_CLIENTS, ["without-clients"]),
        (fail(), ALL_FEATURES, BREACH),
        (RUNS, NO_CLIENTS, BREACH),
    ],
)
def test_only_a_target_without_clients_may_forget_what_has_just_ended(report, features, said):
    step = tampered([*WEB, report], forgotten, features=features)
    assert verdicts("intake.report", step) == said
    assert verdicts("intake.unchanged", step) == []


def test_a_new_allocation_under_the_same_id_is_not_the_one_that_was_reported():
    assert verdicts("intake.report", tampered([*WEB, RUNS], alloc_has(placed_in=99))) == BREACH


def test_a_failure_is_not_turned_into_a_completion_by_a_stop():
    ended = alloc_has(desired="stop", client="complete")
    step = tampered([*WEB, fail()], ended, features=NO_CLIENTS)
    assert verdicts("intake.report", step) == BREACH


@pytest.mark.parametrize(("sent", "held"), [(True, None), (True, False), (False, True)])
def test_an_allocation_has_the_verdict_that_its_client_gave(sent, held):
    step = tampered([*ROLLING, verdict(0, healthy=sent)], alloc_has(healthy=held))
    assert verdicts("intake.report", step) == BREACH


@pytest.mark.parametrize(
    ("failed_at_s", "said"), [(None, BREACH), (-62, BREACH), (-61, []), (-59, []), (-58, BREACH)]
)
def test_a_failure_has_the_time_that_its_client_gave_to_within_a_second(failed_at_s, said):
    events = [node(), job(reschedule=ALWAYS), fail(ago_s=60)]
    assert verdicts("intake.report", tampered(events, alloc_has(failed_at_s=failed_at_s))) == said


def test_the_time_of_a_failure_is_free_where_no_delay_runs_from_it():
    assert verdicts("intake.report", tampered([*WEB, fail()], alloc_has(failed_at_s=None))) == []


def test_an_allocation_that_nobody_reported_on_is_judged_once():
    events = [node(), job(count=2), ev.Report(("web.app[1]",), "running")]
    step = tampered(events, alloc_has(client="failed"))
    assert verdicts("intake.report", step) == []
    assert verdicts("intake.allocations", step) == BREACH


# Orders

CANARY = [node(), job(update=Update(1, canary=1)), verdict(0), release()]


@pytest.mark.parametrize(
    "events",
    [
        [*WEB, ev.StopAlloc("web.app[0]")],
        [node(), job(reschedule=ALWAYS), fail(ago_s=0), ev.Evaluate("web", force_reschedule=True)],
        [*CANARY, verdict(0, kind=":canary"), ev.Promote("web")],
        [*ROLLING, ev.Pause("web")],
        [*ROLLING, ev.Pause("web"), ev.Pause("web", paused=False)],
        [*ROLLING, ev.FailDeployment("web")],
        [node(), PREEMPT],
        [node(), ev.Configure("spread")],
        [node(), ev.Configure(oversubscription=True)],
        [node(), ev.Vary(seed=1)],
    ],
    ids=lambda events: repr(events[-1]),
)
def test_an_order_may_not_be_ignored(events):
    assert verdicts("intake.order", last_step(*events)) == []
    assert verdicts("intake.order", ignored(events)) == BREACH


def test_an_order_to_fail_a_deployment_is_not_met_by_ending_it_otherwise():
    step = tampered([*ROLLING, ev.FailDeployment("web")], deployment_has(status="cancelled"))
    assert verdicts("intake.order", step) == BREACH


@pytest.mark.parametrize(("now_s", "said"), [(59, []), (58, BREACH)])
def test_a_wait_moves_the_clock_to_within_a_second(now_s, said):
    assert verdicts("intake.order", tampered([ev.Wait(60)], cluster_has(now_s=now_s))) == said


# Refusals

SCALE = ev.Scale("web", "app", 2)


def refused(position=0):
    return cluster_has(rejected=(Rejection(position, "no"),))


@pytest.mark.parametrize(
    ("update", "event", "position", "said"),
    [
        (Update(1), ev.Together((release(), SCALE)), 1, ["scaled-during-deployment"]),
        (Update(), ev.Together((release(), SCALE)), 1, BREACH),
        (Update(1), ev.Together((release(), IDLE)), 1, BREACH),
        (Update(1), SCALE, 0, BREACH),
    ],
)
def test_only_a_scale_that_races_a_deployment_may_be_refused(update, event, position, said):
    step = tampered([node(), job(update=update), verdict(0), event], refused(position))
    assert verdicts("intake.refusal", step) == said


def near_a_deadline(left_s, event):
    return [node(), job(update=Update(1, progress_deadline_s=600)), ev.Wait(600 - left_s), event]


@pytest.mark.parametrize(
    ("left_s", "status", "said"),
    [(7, "failed", ["subject-gone"]), (8, "failed", BREACH), (7, "running", BREACH)],
)
def test_an_order_may_be_refused_once_a_deadline_has_taken_its_subject(left_s, status, said):
    events = near_a_deadline(left_s, ev.Pause("web"))
    step = tampered(events, lambda _: play(*events[:-1]), deployment_has(status=status), refused())
    assert verdicts("intake.refusal", step) == said


def test_a_deadline_excuses_no_refusal_within_a_burst():
    step = tampered(near_a_deadline(7, ev.Together((IDLE, PURGE))), refused())
    assert verdicts("intake.refusal", step) == BREACH


# What no event touched


@pytest.mark.parametrize(
    "tamper",
    [
        node_has(eligible=False),
        job_has(priority=1),
        job_has(version=99),
        cluster_has(now_s=-1),
        cluster_has(deployments={}),
        forgotten,
    ],
    ids=["node", "job", "version", "clock", "deployment", "allocation"],
)
def test_nothing_changes_or_vanishes_without_an_event(tamper):
    assert verdicts("intake.unchanged", tampered([*ROLLING, IDLE])) == []
    assert verdicts("intake.unchanged", tampered([*ROLLING, IDLE], tamper)) == BREACH


def test_a_purge_takes_the_records_of_its_job_with_it():
    assert verdicts("intake.unchanged", last_step(*ROLLING, PURGE)) == []


@pytest.mark.parametrize(
    ("earlier", "said"), [([], ["own-default-settings"]), ([node()], BREACH), ([job()], BREACH)]
)
def test_settings_of_its_own_may_show_only_while_the_target_is_empty(earlier, said):
    step = tampered([*earlier, node("n2")], cluster_has(algorithm="spread"))
    assert verdicts("intake.unchanged", step) == said


@pytest.mark.parametrize(
    ("earlier", "features", "said"),
    [
        (fail(), NO_CLIENTS, ["without-clients"]),
        (fail(), ALL_FEATURES, BREACH),
        (RUNS, NO_CLIENTS, BREACH),
    ],
)
def test_only_a_target_without_clients_may_forget_what_ended_earlier(earlier, features, said):
    step = tampered([*WEB, earlier, node("n2")], forgotten, features=features)
    assert verdicts("intake.unchanged", step) == said


@pytest.mark.parametrize(
    ("features", "first"), [(NO_CLIENTS, "purge-is-stop"), (ALL_FEATURES, "breach")]
)
def test_dropping_a_stopped_job_is_read_as_a_purge_only_without_clients(features, first):
    step = tampered([*WEB, STOP, node("n2")], cluster_has(jobs={}), features=features)
    assert verdicts("intake.unchanged", step) == [first]


@pytest.mark.parametrize(
    ("events", "status", "said"),
    [
        ([IDLE], "paused", BREACH),
        ([ev.Pause("web")], "paused", []),
        ([ev.Pause("web"), IDLE], "running", BREACH),
        ([IDLE], "cancelled", BREACH),
        ([release()], "cancelled", []),
        ([ev.FailDeployment("web"), IDLE], "successful", BREACH),
        ([verdict(0), IDLE], "failed", BREACH),
    ],
)
def test_a_deployment_pauses_by_order_yields_to_a_new_version_and_ends_once(events, status, said):
    step = tampered([*ROLLING, *events], deployment_has(status=status))
    assert verdicts("intake.unchanged", step) == said


@pytest.mark.parametrize(
    ("events", "said"),
    [
        ([IDLE], BREACH),
        ([verdict(0), IDLE], BREACH),
        ([ev.StopJob("web"), IDLE], ["deployment-collected"]),
    ],
    ids=["active", "in-use", "ended"],
)
def test_only_a_deployment_that_nothing_needs_may_be_collected(events, said):
    step = tampered([*ROLLING, *events], cluster_has(deployments={}))
    assert verdicts("intake.unchanged", step) == said


# Allocations


@pytest.mark.parametrize(
    "changes",
    [
        {"index": 1},
        {"node": "n2"},
        {"previous": "another"},
        {"attempts": (Attempt(0, 5, "n1"),)},
        {"forced": True},
        {"healthy": True},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_a_scheduler_may_not_rewrite_an_allocation(changes):
    step = tampered([*WEB, node("n2")], alloc_has(**changes))
    assert verdicts("intake.allocations", step) == BREACH


def test_a_stop_is_never_taken_back():
    step = tampered([*WEB, STOP, job()], alloc_has(desired="run"))
    assert verdicts("intake.allocations", step) == BREACH


@pytest.mark.parametrize(("healthy", "said"), [(None, []), (True, BREACH)])
def test_a_new_deployment_inherits_no_verdict(healthy, said):
    step = tampered([*ROLLING, verdict(0), touch()], alloc_has(healthy=healthy))
    assert verdicts("intake.allocations", step) == said


@pytest.mark.parametrize("events", [WEB, [*WEB, IDLE]], ids=["new", "older"])
@pytest.mark.parametrize(
    ("desired", "client", "features", "said"),
    [
        ("run", "running", NO_CLIENTS, ["without-clients"]),
        ("stop", "complete", NO_CLIENTS, ["without-clients"]),
        ("run", "running", ALL_FEATURES, BREACH),
        ("stop", "complete", ALL_FEATURES, BREACH),
        ("run", "complete", NO_CLIENTS, BREACH),
        ("stop", "failed", NO_CLIENTS, BREACH),
    ],
)
def test_only_a_target_without_clients_starts_or_ends_work(events, desired, client, features, said):
    step = tampered(events, alloc_has(desired=desired, client=client), features=features)
    assert verdicts("intake.allocations", step) == said


@pytest.mark.parametrize(
    ("events", "client", "said"),
    [
        ([*WEB, DOWN], "lost", []),
        ([*WEB, DOWN], "unknown", BREACH),
        ([*WEB, IDLE], "lost", BREACH),
        ([*WEB, fail(), DOWN], "lost", BREACH),
        ([*PATIENT, RUNS, DOWN], "unknown", []),
        ([*WEB, ev.Together((DOWN, ev.NodeUp("n1")))], "lost", []),
        ([*WEB, ev.Together((DOWN, IDLE))], "failed", BREACH),
        ([*WEB, ev.Together((IDLE, IDLE))], "lost", BREACH),
        ([*WEB, fail(), ev.Together((DOWN, IDLE))], "lost", BREACH),
    ],
)
def test_only_unfinished_work_on_a_silent_node_is_written_off(events, client, said):
    assert verdicts("intake.allocations", tampered(events, alloc_has(client=client))) == said


@pytest.mark.parametrize(
    ("event", "status", "said"),
    [
        (ev.Together((job(), DOWN)), "down", []),
        (ev.Together((job(), IDLE)), "ready", BREACH),
        (job(), "down", BREACH),
    ],
)
def test_a_new_allocation_is_already_lost_only_if_a_burst_silenced_its_node(event, status, said):
    lost = [lambda _: play(*WEB), alloc_has(client="lost"), node_has(status=status)]
    assert verdicts("intake.allocations", tampered([node(), event], *lost)) == said
