"""What the model checker explores: small worlds, each with every kind of event that bears on it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from allocheck.spec.intake import why_no_op
from allocheck.spec.model import (
    Cluster,
    Constraint,
    Group,
    JobSpec,
    NodeSpec,
    Port,
    Reschedule,
    Reserved,
    Task,
    Update,
)
from allocheck.spec.model import events as ev
from allocheck.target import ALL_FEATURES, Feature

_Report = tuple[Literal["running", "complete", "failed"], int]  # with `ago_s`
_COMPLETE: _Report = ("complete", 0)
_FAILED: _Report = ("failed", 0)


@dataclass(frozen=True)
class Profile:
    """It starts from `nodes` registered copies of `node`. Events are written for node n1 and
    offered for each node. Running, stopping, purging and evaluating each job, confirming stops
    and ringing timers are always on offer."""

    name: str
    node: NodeSpec
    jobs: tuple[JobSpec, ...]
    events: tuple[ev.Event, ...]
    reports: tuple[_Report, ...]
    nodes: int
    depth: int
    interleaved: bool = False  # two schedulers, on stale snapshots
    features: frozenset[Feature] = ALL_FEATURES  # without which some of those are not on offer

    def setup(self) -> list[ev.Event]:
        return [ev.AddNode(replace(self.node, name=f"n{n + 1}")) for n in range(self.nodes)]

    def events_on(self, cluster: Cluster, *, outside: bool) -> Iterator[tuple[ev.Event, bool]]:
        """What can happen next, and whether it is inevitable. Without `outside`, it always is."""
        offered = [(event, True) for event in _inevitable_events(cluster)]
        if outside:
            offered += [(event, False) for event in self._outside_events(cluster)]
        return (it for it in offered if not why_no_op(cluster, it[0]))

    def _outside_events(self, cluster: Cluster) -> Iterator[ev.Event]:
        for job in self.jobs:
            known = cluster.jobs.get(job.id)
            if not known or known.stopped:
                yield ev.RunJob(job)
            elif "stopping" in self.features:
                yield ev.StopJob(job.id)
            yield from [ev.StopJob(job.id, purge=True)] * ("stopping" in self.features)
            yield from [ev.Evaluate(job.id)] * ("evaluate" in self.features)
            live = [alloc.address for alloc in cluster.allocs_of(job.id) if alloc.live]
            # Each alone, and all in one report.
            for names in dict.fromkeys([*((name,) for name in live), tuple(live)] if live else []):
                yield from (ev.Report(names, *report) for report in self.reports)
        for event in self.events:
            if isinstance(event, ev.NodeChange | ev.LedgerEvent):
                yield from (replace(event, node=name) for name in cluster.nodes)
            else:
                yield event


def _inevitable_events(cluster: Cluster) -> Iterator[ev.Event]:
    """What happens by itself, given time: a stop is confirmed, or the next timer rings."""
    names = dict.fromkeys(alloc.address for alloc in cluster.allocs.values() if alloc.stopping)
    yield from (ev.ConfirmStop((name,)) for name in names)
    timers = [it.follow_up_at_s for it in cluster.allocs.values() if it.follow_up_at_s is not None]
    if timers:
        yield ev.Wait(min(timers) - cluster.now_s)


def _job(job_id: str, group: Group, **settings: Any) -> JobSpec:
    return JobSpec(job_id, (group,), **settings)


def _updates(job_id: str) -> tuple[ev.Event, ...]:
    """One in place, and one destructive."""
    return ev.UpdateTask(job_id, "app", kill_timeout_s=9), ev.UpdateTask(job_id, "app", config="v2")


_LONG_AGO_S = 86400
_OUTAGE = (ev.NodeDown("n1"), ev.NodeUp("n1"))
_ELIGIBILITY = (ev.SetEligible("n1", False), ev.SetEligible("n1", True))
_PREEMPTION = ev.SetPreemption(("service", "batch", "system"))
_DYNAMIC = (Port("http"),)
_NOT_RACK_C = Constraint("${meta.rack}", "!=", "c")
_ONE_A_RACK = Constraint("${meta.rack}", "distinct_property")
_TWICE = Reschedule(attempts=2, delay_function="exponential")
_SMALL = NodeSpec("n1", cores=(0, 2), dynamic_ports=(20000, 20001), meta={"rack": "a"})
_ONE_A_NODE = Group("app", tasks=(Task(memory_mb=600),))
_OF_EVERYTHING = Group("app", 1, (Task(memory_mb=400, cores=1),), ports=_DYNAMIC)
_LOW = _job("low", Group("app", 2, (Task(memory_mb=400),), ports=_DYNAMIC), priority=41)
_HIGH = _job("high", Group("app", 1, (Task(memory_mb=700, cores=1),)), priority=51)

PROFILES = (
    Profile(
        "ports",
        replace(_SMALL, dynamic_ports=(20000, 20002), reserved=Reserved(ports=(20002,))),
        (
            _job("web", Group("app", 2, ports=_DYNAMIC)),
            _job("db", Group("app", ports=(Port("sql", 20000),))),
        ),
        (
            *_updates("web"), *_OUTAGE, ev.Scale("web", "app", 1), ev.Scale("db", "app", 2),
            ev.UpdateGroup("db", "app", ports=(Port("sql", 20000, ignore_collision=True),)),
            ev.UpdateGroup("db", "app", ports=(Port("sql", 20002),)),
            ev.DryRun(ev.Scale("db", "app", 2)),
        ),
        reports=(("complete", 0),), nodes=1, depth=5,
    ),
    Profile(
        "cores",
        replace(_SMALL, cores=(0, 1, 3), reserved=Reserved(cores=(1,), memory_mb=700)),
        (
            _job("web", Group("app", 2, (Task(cores=1),))),
            _job("etl", Group("app", 1, (Task(cores=2),)), type="batch"),
        ),
        (
            *_updates("web"), *_OUTAGE, ev.Scale("web", "app", 1), ev.Scale("etl", "app", 0),
            ev.UpdateTask("web", "app", memory_mb=200), ev.DryRun(ev.Scale("web", "app", 3)),
        ),
        reports=(("complete", 0),), nodes=2, depth=3,
    ),
    Profile(
        "constraints",
        _SMALL,
        (
            _job("web", Group("app", 2, constraints=(_ONE_A_RACK, _NOT_RACK_C), reschedule=_TWICE)),
            _job("db", Group("app", 2), constraints=(Constraint(operator="distinct_hosts"),)),
        ),
        (
            *_updates("web"), *_OUTAGE, *_ELIGIBILITY, ev.Scale("web", "app", 1),
            ev.SetMeta("n1", "rack", "b"), ev.SetMeta("n1", "rack", "c"),
            ev.AddGroup("db", Group("aux")), ev.Evaluate("web", force_reschedule=True),
        ),
        reports=(("failed", 0), ("failed", _LONG_AGO_S)), nodes=2, depth=4,
    ),
    Profile(
        "preemption",
        _SMALL,
        (_LOW, _HIGH),
        (
            _PREEMPTION, *_OUTAGE, ev.Scale("high", "app", 2), ev.UpdateJob("high", priority=50),
            ev.UpdateJob("low", priority=51), ev.UpdateTask("high", "app", config="v2"),
            ev.DryRun(ev.RunJob(_HIGH)),
        ),
        reports=(("complete", 0),), nodes=2, depth=4,
    ),
    Profile(
        "system",
        _SMALL,
        (
            _job("log", _ONE_A_NODE, type="system", priority=60, constraints=(_NOT_RACK_C,)),
            _job("fix", _ONE_A_NODE, type="sysbatch"),
        ),
        (
            *_updates("log"), *_updates("fix"), *_OUTAGE, *_ELIGIBILITY,
            ev.Scale("log", "app", 0), ev.SetMeta("n1", "rack", "c"),
        ),
        reports=(("running", 0), ("complete", 0), ("failed", 0)), nodes=2, depth=4,
    ),
    Profile(
        "ledger",
        replace(_SMALL, memory_mb=700, overcommit=(3, 2)),
        (_job("web", Group("app", 2, (Task(memory_mb=300),))),),
        (
            ev.AddWorkload("n1", "vm1", 400, 1200),
            ev.AddWorkload("n1", "vm1", 400, 1200, trial=True),
            ev.AddWorkload("n1", "vm2", 300, 700, running=True),
            ev.Request("n1", "vm1", 800, factor=200, forced_minimum=400),
            ev.Request("n1", "vm1", 1200, forced_minimum=900), ev.Request("n1", "vm1", 100),
            ev.Request("n1", "vm1", 800, starting_migration=True), ev.Request("n1", "vm2", 400),
            ev.StartMigration("n1", "vm1"), ev.StartMigration("n1", "vm2"),
            ev.RemoveWorkload("n1", "vm1"), ev.RemoveWorkload("n1", "vm2"),
        ),
        reports=(("complete", 0),), nodes=1, depth=7,
    ),
    Profile(
        "rivals",  # more work than room, so that any cycle of evictions or reschedules would show
        _SMALL,
        tuple(_job(name, replace(_ONE_A_NODE, reschedule=_TWICE)) for name in ("web", "db", "etl")),
        (
            _PREEMPTION, *_OUTAGE, ev.UpdateTask("web", "app", config="v2"),
            ev.UpdateJob("web", priority=60), ev.UpdateJob("db", priority=59),
            ev.UpdateJob("etl", priority=70),
        ),
        reports=(("failed", 0), ("complete", 0)), nodes=1, depth=5,
    ),
    Profile(
        "rollout",
        _SMALL,
        (_job("web", Group("app", 1, (Task(memory_mb=400),), update=Update(1, 1, False, True))),),
        (
            *_updates("web"), ev.UpdateGroup("web", "app", count=2), *_OUTAGE,
            ev.ReportHealth(("web.app[0]", "web.app[1]")), ev.ReportHealth(("web.app[0]",), False),
            ev.Promote("web"), ev.Pause("web"), ev.Pause("web", False), ev.FailDeployment("web"),
            ev.Drain("n1"), ev.Drain("n1", 0), ev.CancelDrain("n1"), ev.StopAlloc("web.app[0]"),
        ),
        reports=(("failed", 0),), nodes=2, depth=4,
    ),
    Profile(
        "interleaving",
        _SMALL,
        (_job("low", _OF_EVERYTHING, priority=41, constraints=(_NOT_RACK_C,)), _HIGH),
        (_PREEMPTION, *_OUTAGE, ev.SetMeta("n1", "rack", "c"), ev.UpdateJob("low", priority=51)),
        reports=(("complete", 0),), nodes=2, depth=4, interleaved=True,
    ),
)  # fmt: skip
DEEP = Profile(
    "deep",
    _SMALL,
    (replace(_LOW, groups=(replace(_LOW.groups[0], ports=(), reschedule=_TWICE),)), _HIGH),
    (_PREEMPTION, *_updates("low"), *_OUTAGE, *_ELIGIBILITY, ev.Scale("high", "app", 2)),
    reports=(("complete", 0), ("failed", _LONG_AGO_S)), nodes=3, depth=4,
)  # fmt: skip
PROFILES_BY_NAME = {profile.name: profile for profile in (*PROFILES, DEEP)}


def profile_for(features: frozenset[Feature]) -> Profile:
    """For a user's own scheduler: two nodes, more work than room, and the events that it takes."""
    kind = "batch" if "no-services" in features else "service"
    ports = (Port("sql", 8080),) * ("static-ports" in features)
    on_n1 = (Constraint("${node.unique.name}", "=", "n1"),)
    is_picky = not features.isdisjoint({"constraints", "selectors"})
    jobs = (
        _job("web", replace(_ONE_A_NODE, count=2), type=kind),
        _job("db", replace(_ONE_A_NODE, ports=ports), type=kind, constraints=on_n1 * is_picky),
    )
    by_feature: dict[Feature, tuple[ev.Event, ...]] = {
        "scaling": (ev.Scale("web", "app", 1), ev.Scale("web", "app", 3)),
        "node-down": _OUTAGE,
        "eligibility": _ELIGIBILITY,
        "updates": _updates("web"),
    }
    events = tuple(it for feature, its in by_feature.items() if feature in features for it in its)
    reports = [_COMPLETE] * ("no-finish" not in features) + [_FAILED] * ("failures" in features)
    return Profile("target", NodeSpec("n1"), jobs, events, tuple(reports), 2, 4, features=features)
