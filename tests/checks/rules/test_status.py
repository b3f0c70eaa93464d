"""What a scheduler says about a job is true."""

from dataclasses import replace

import pytest

from allocheck.checks.rules.step import RANKING_FEATURES
from allocheck.spec.allocation.devices import IDS
from allocheck.spec.model import Constraint, Device, DeviceAsk, Group, Incident, Task, Update
from allocheck.spec.model import events as ev
from allocheck.spec.model.metrics import Blocked, Failure, Metrics
from allocheck.target import ALL_FEATURES
from tests.builders import PREEMPT, csi_ask, having, job, last_step, newest, node, verdicts

BREACH = ["breach"]
IDLE = ev.Evaluate("web")
TOO_BIG = job(memory_mb=2000)


def saying(step, **changes):
    return replace(step, after=replace(step.after, **changes))


def with_status(step, **changes):
    return saying(step, statuses={"web": replace(step.after.statuses["web"], **changes)})


def failing(step, *short_of):
    return saying(step, refusals={"web": {"app": frozenset(short_of)}})


@pytest.mark.parametrize("claimed", ["pending", "running", "dead"])
@pytest.mark.parametrize(
    ("events", "true"),
    [
        ([node(), job()], "running"),
        ([node(), TOO_BIG], "pending"),
        ([node(), job(), ev.StopJob("web")], "dead"),
        ([job(type="system")], "running"),
    ],
)
def test_a_job_has_one_true_status(events, true, claimed):
    step = with_status(last_step(*events), status=claimed)
    assert verdicts("status.job", step) == ([] if claimed == true else BREACH)


@pytest.mark.parametrize(("pending", "said"), [(1, BREACH), (2, []), (3, BREACH)])
def test_a_summary_counts_each_allocation_once(pending, said):
    step = with_status(last_step(node(), job(count=2)), summary={"app/pending": pending})
    assert verdicts("status.summary", step) == said


@pytest.mark.parametrize(("kind", "said"), [("dangling", BREACH), ("crash", [])])
def test_a_dangling_reference_is_told_from_other_incidents(kind, said):
    step = saying(last_step(node()), incidents=(Incident(kind, "deployment", "it does not"),))
    assert verdicts("status.references", step) == said


# Reports of failed placements


@pytest.mark.parametrize(("short_of", "said"), [((), BREACH), (("memory",), [])])
def test_a_failure_for_lack_of_room_names_a_resource(short_of, said):
    assert verdicts("status.refusal", failing(last_step(node(), TOO_BIG), *short_of)) == said


def test_a_group_that_no_node_suits_names_no_resource_whatever_its_siblings_lack():
    unsuited = Group("app", tasks=(Task(driver="docker"),))
    big = Group("db", tasks=(Task(memory_mb=2000),))
    assert verdicts("status.refusal", failing(last_step(node(), job(groups=(unsuited, big))))) == []


@pytest.mark.parametrize("event", [IDLE, job("db")])
def test_a_system_group_that_runs_everywhere_has_no_failure_whatever_else_was_placed(event):
    step = last_step(node(), job(type="system"), event)
    assert verdicts("status.refusal", step) == []
    assert verdicts("status.refusal", failing(step)) == BREACH


@pytest.mark.parametrize(
    ("event", "concurrent", "said"),
    [
        (ev.Together((TOO_BIG, IDLE)), False, ["stale-snapshot"]),
        (TOO_BIG, True, ["stale-snapshot"]),
        (TOO_BIG, False, BREACH),
    ],
)
def test_a_report_is_not_judged_where_schedulers_raced(event, concurrent, said):
    step = saying(last_step(node(), event), concurrent=concurrent)
    assert verdicts("status.refusal", failing(step)) == said


@pytest.mark.parametrize(("later", "said"), [(0, BREACH), (1, ["report-outdated"])])
def test_a_report_is_judged_only_if_its_plan_was_the_last(later, said):
    step = last_step(node(), job(count=3, memory_mb=400))
    last = newest(step.after)
    step = replace(step, after=having(step.after, last, placed_in=last.placed_in + later))
    assert verdicts("status.refusal", failing(step)) == said


def test_a_plan_of_another_job_outdates_a_report():
    step = last_step(node(), TOO_BIG, job("db"))
    assert verdicts("status.refusal", failing(step)) == ["report-outdated"]


@pytest.mark.parametrize(("first", "said"), [("a,b", ["device-order"]), ("a", BREACH)])
def test_a_report_need_name_no_resource_where_one_device_ask_may_starve_another(first, said):
    asks = tuple(
        DeviceAsk(constraints=(Constraint(IDS, "set_contains_any", ids),)) for ids in (first, "b")
    )
    step = last_step(node(devices=(Device(("a", "b")),)), job(memory_mb=2000, devices=asks))
    assert verdicts("status.refusal", failing(step)) == said


@pytest.mark.parametrize(("asks", "said"), [((csi_ask(),), ["csi-escapes"]), ((), BREACH)])
def test_only_a_csi_volume_lets_a_blocked_evaluation_escape_without_a_unique_constraint(asks, said):
    metrics = Metrics({"app": Failure()}, blocked=Blocked(escaped=True))
    step = saying(last_step(node(), job(memory_mb=2000, volumes=asks)), metrics={"web": metrics})
    assert verdicts("status.blocked", step) == said


@pytest.mark.parametrize(("memory_mb", "said"), [(6000, []), (2000, BREACH)])
def test_a_failure_lacks_the_memory_of_every_allocation_that_is_unplaced(memory_mb, said):
    full = Failure({"dc1": 1}, 1, 0, 0, 1, 1, 3, {"big": 1}, shortfall={"memory": memory_mb})
    step = last_step(node(node_class="big"), job(count=3, memory_mb=2000))
    assert verdicts("status.metrics", saying(step, metrics={"web": Metrics({"app": full})})) == said


# Dry runs


@pytest.mark.parametrize(("memory_mb", "said"), [(600, []), (601, BREACH)])
def test_a_dry_run_reports_a_group_that_fits_nowhere(memory_mb, said):
    step = last_step(node(), job("db", memory_mb=400), ev.DryRun(job(memory_mb=memory_mb)))
    assert verdicts("status.forecast", step) == []
    assert verdicts("status.forecast", saying(step, forecast=frozenset())) == said


@pytest.mark.parametrize(("changes", "said"), [({}, []), ({"config": "v2"}, BREACH)])
def test_a_dry_run_owes_a_canary_only_for_an_update_that_restarts(changes, said):
    trial = ev.DryRun(job(update=Update(1, canary=1), **changes))
    step = last_step(node(), job(), ev.SetEligible("n1", eligible=False), trial)
    assert verdicts("status.forecast", saying(step, forecast=frozenset())) == said


@pytest.mark.parametrize(("priority", "said"), [(40, []), (41, BREACH)])
def test_a_dry_run_may_count_on_evicting_what_it_outranks(priority, said):
    low = job("db", priority=priority, memory_mb=800)
    step = last_step(node(), PREEMPT, low, ev.DryRun(job(memory_mb=800)))
    assert verdicts("status.forecast", saying(step, forecast=frozenset())) == said


@pytest.mark.parametrize(
    ("count", "group", "said"), [(1, "app", []), (0, "app", BREACH), (1, "absent", BREACH)]
)
def test_a_dry_run_reports_no_group_that_wants_nothing(count, group, said):
    step = last_step(node(), ev.DryRun(job(count=count, memory_mb=2000)))
    forecast = step.after.forecast | {group}
    assert verdicts("status.forecast", saying(step, forecast=forecast)) == said


@pytest.mark.parametrize(
    ("claimed", "said"),
    [(set(), ["no-forecast"]), *[({it}, BREACH) for it in sorted(RANKING_FEATURES)]],
)
def test_only_a_target_that_ranks_in_its_own_way_need_not_forecast(claimed, said):
    step = saying(last_step(node(), ev.DryRun(TOO_BIG)), forecast=frozenset())
    features = (ALL_FEATURES - RANKING_FEATURES) | claimed
    assert verdicts("status.forecast", replace(step, features=features)) == said


def test_a_dry_run_reports_no_group_that_runs_in_full():
    step = saying(last_step(node(), job(), ev.DryRun(job())), forecast=frozenset({"app"}))
    assert verdicts("status.forecast", step) == BREACH


def test_a_service_that_runs_in_full_has_no_failure():
    assert verdicts("status.refusal", failing(last_step(node(), job(), IDLE), "memory")) == BREACH


@pytest.mark.parametrize(("tries", "big", "said"), [(2, 2, []), (4, 2, []), (4, 1, BREACH)])
def test_a_sysbatch_failure_counts_a_filtered_node_once_for_each_try(tries, big, said):
    work = job(type="sysbatch", count=2, driver="java")
    step = last_step(node(), node("n2", node_class="big"), work)
    failure = Failure(evaluated=tries, filtered=tries, filter_reasons=tries, by_class={"big": big})
    step = saying(step, metrics={"web": Metrics({"app": failure})})
    assert verdicts("status.metrics", step) == said
