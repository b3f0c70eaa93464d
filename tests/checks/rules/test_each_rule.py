"""Every rule fires: the reference plays a scenario, and its last answer is then made wrong."""

from dataclasses import replace

import pytest

from allocheck.checks.judge import violations_in
from allocheck.checks.rules import RULES, RULES_BY_ID
from allocheck.checks.witnesses import WITNESSES
from allocheck.spec.model import (
    Account,
    Affinity,
    Attempt,
    Constraint,
    CsiPlugin,
    CsiVolume,
    Deployment,
    Device,
    DeviceAsk,
    DeviceGrant,
    Disconnect,
    Draining,
    HostVolume,
    Incident,
    Periodic,
    Port,
    PortGrant,
    Rejection,
    Reschedule,
    Reserved,
    Rollout,
    Update,
    VolumeAsk,
)
from allocheck.spec.model import events as ev
from allocheck.spec.model.metrics import Blocked, Failure, Metrics, Planned
from allocheck.spec.model.releases import release_of
from tests.builders import (
    ALWAYS,
    CSI_NODE,
    HOUR,
    ONE_A_RACK,
    PREEMPT,
    csi_ask,
    csi_volume,
    fail,
    having,
    job,
    last_step,
    newest,
    node,
    oldest,
    play,
    release,
    running,
    touch,
    verdict,
    without,
)

DYNAMIC = (Port("http"),)
RACKS = [node(meta={"rack": "a"}), node("n2", meta={"rack": "b"})]
EVICTION = [node(), PREEMPT, job("low", priority=10, memory_mb=800), job(memory_mb=800)]
VM = ev.AddWorkload("n1", "vm", 400, 800)
SCALE_DOWN = [node(), job(count=2), ev.DryRun(job())]
NEW = {"": "create", "main": "create"}
FILTERED = {"filtered": 1, "filter_reasons": 1, "exhausted": 0, "exhaustion_reasons": 0}
NOT_N1 = (Constraint("${node.unique.name}", "!=", "n1"),)
DATA = HostVolume("data", access_modes=("single-node-writer", "single-node-single-writer"))
VOLUMES = [node(name, host_volumes=(DATA,)) for name in ("n1", "n2")]
SINGLE = VolumeAsk("data", access_mode="single-node-single-writer")
STICKY = VolumeAsk("data", sticky=True)
DONE = ev.Report(("web.app[0]",), "complete")
CUT_OFF = [*RACKS, job(disconnect=Disconnect(stop_on_client_after_s=60)), ev.NodeDown("n1")]
MODELS = (Device(("a",)), Device(("b",), model="m2"))
PICKY = DeviceAsk(affinities=(Affinity("${device.model}", "=", "m2"),))
OLD = {"nomad.version": "1.10.5"}
RESCHEDULE = [node(), job(reschedule=ALWAYS), fail()]


def change_newest(**changes):
    return lambda after: having(after, newest(after), **changes)


def change_grant(**changes):
    return lambda c: having(c, newest(c), grant=replace(newest(c).grant, **changes))


def change_task(**changes):
    return lambda c: change_grant(tasks=(replace(newest(c).grant.tasks[0], **changes),))(c)


def change_node(**changes):
    return lambda c: replace(c, nodes={**c.nodes, "n1": replace(c.nodes["n1"], **changes)})


def with_port(number, address="127.0.0.1"):
    return change_grant(ports=(PortGrant("http", address, number),))


def with_copy(**changes):
    """A new allocation like the newest."""
    fresh = {"id": "copy", "desired": "run", "client": "pending", "failed_at_s": None}
    fresh |= {"follow_up_at_s": None, "stopped_in": None}
    return lambda c: having(c, newest(c), **{**fresh, "placed_in": c.commits, **changes})


def replaced_anyway(after):
    failed = newest(after)
    history = (*failed.attempts, Attempt(after.now_s, 3600, "n1"))
    after = with_copy(previous=failed.id, attempts=history)(after)
    return having(after, failed, desired="stop", stopped_in=after.commits)


def unplaced(*, blocked):
    return lambda c: replace(without(c, newest(c)), blocked=frozenset(["web"] * blocked))


def revived(after, **more):
    return having(after, oldest(after), desired="run", stopped_in=None, **more)


def with_incident(kind):
    return lambda after: replace(after, incidents=(Incident(kind, "somewhere", "detail"),))


def with_victim_priority(after):
    return having(after, oldest(after), job=replace(oldest(after).job, priority=41))


def change_deployment(**changes):
    def tamper(cluster):
        changed = replace(list(cluster.deployments.values())[-1], **changes)
        return replace(cluster, deployments={**cluster.deployments, changed.id: changed})

    return tamper


def stopped(pick):
    return lambda c: having(c, pick(c), desired="stop", stopped_in=c.commits)


def with_deployment(cluster):
    begun = Deployment("d", "web", cluster.jobs["web"].version, {"app": Rollout(1, placed=1)})
    return replace(change_newest(deployment="d")(cluster), deployments={"d": begun})


def with_gpu(instance):
    return change_task(devices=(DeviceGrant("acme/gpu/m1", (instance,)),))


def with_status(**changes):
    return lambda c: replace(
        c, statuses={**c.statuses, "web": replace(c.statuses["web"], **changes)}
    )


def with_metrics(**said):
    return lambda c: replace(c, metrics={"web": Metrics(**said)})


def with_terms(**terms):
    return lambda c: with_metrics(terms={newest(c).id: terms})(c)


def with_no_node_counted(cluster):
    return with_metrics(available={newest(cluster).id: {}})(cluster)


def with_blocked(changes=(), **said):
    waiting = {"queued": {"app": 1}, "names_blocked": True, "blocked": Blocked(**said)}
    return with_metrics(failures={"app": replace(FULL, **dict(changes))}, **waiting)


def with_failure(**changes):
    failure = replace(FULL, **changes)
    return with_metrics(failures={"app": failure}, queued={"app": 1}, names_blocked=True)


def with_plan(**said):
    return lambda c: replace(c, planned={"app": Planned(**said)})


FULL = Failure({"dc1": 1}, evaluated=1, exhausted=1, exhaustion_reasons=1)
TOO_BIG = [node(), job(memory_mb=2000)]
RESTART = [node(), job(), ev.DryRun(release())]
GPUS = node(devices=(Device(("a", "b", "c"), unhealthy=("c",)),))
GPU = (DeviceAsk(),)
ROLLING = job(count=2, update=Update(1))
CANARY = [node(), job(update=Update(1, canary=1, auto_revert=True)), verdict(0), release()]
SILENT = [
    node(),
    job(disconnect=Disconnect(9 * HOUR), reschedule=ALWAYS),
    ev.Report(("web.app[0]",), "running"),
    node("n2"),
    ev.NodeDown("n1"),
]
SHY = (Affinity("${meta.rack}", "=", "a", -50),)


def other_update(**changes):
    """As if the job had asked for these, though it is read as it was submitted."""

    def tamper(after):
        wrong = play(node(), job(count=2, update=Update(**changes)), release())
        jobs = {it.job.version: it.job for it in after.allocs.values()}
        allocs = {key: replace(it, job=jobs[it.job.version]) for key, it in wrong.allocs.items()}
        return replace(wrong, jobs=after.jobs, allocs=allocs)

    return tamper


def as_before(*events):
    return lambda after: play(*events)


def with_victims(*job_ids):
    """The newest allocation of `top` evicts these jobs' allocations, and no others."""

    def tamper(cluster):
        [top] = cluster.allocs_of("top")
        for it in (each for each in cluster.allocs.values() if each is not top):
            evicted = it.job.id in job_ids
            desired, stopped_in = ("evict", top.placed_in) if evicted else ("run", None)
            cluster = having(cluster, it, desired=desired, stopped_in=stopped_in)
        victims = tuple(it.id for it in cluster.allocs.values() if it.job.id in job_ids)
        return replace(having(cluster, top, victims=victims), blocked=frozenset(job_ids))

    return tamper


def unpublished(after):
    cleared = having(after, newest(after), deployment=None)
    return replace(cleared, deployments={})


FULL_NODE = [
    node(),
    PREEMPT,
    job("low", priority=10, memory_mb=400),
    job("mid", priority=20, memory_mb=400),
]
PAUSED = [node(memory_mb=100), ROLLING, ev.Pause("web"), node("n2")]

CASES = [
    ("intake.job", [node(), job()], as_before(node())),
    ("intake.node", [node(), ev.NodeDown("n1")], as_before(node())),
    ("intake.report", RESCHEDULE, as_before(*RESCHEDULE[:2])),
    ("intake.order", [node(), PREEMPT], as_before(node())),
    ("intake.refusal", [node()], lambda c: replace(c, rejected=(Rejection(0, "not today"),))),
    ("intake.unchanged", [node(), job()], change_node(memory_mb=2000)),
    ("intake.allocations", [node(), job()], change_newest(healthy=True)),
    (
        "preemption.minimal",
        [*FULL_NODE[:3], job("mid", priority=10, memory_mb=400), job("top", memory_mb=500)],
        with_victims("low", "mid"),
    ),
    ("preemption.lowest-first", [*FULL_NODE, job("top", memory_mb=500)], with_victims("mid")),
    (
        "disruption.restarts",
        [node(), job(), release()],
        lambda c: having(
            replace(play(node(), job()), jobs=c.jobs),
            oldest(play(node(), job())),
            job=c.jobs["web"],
        ),
    ),
    (
        "count.version",
        [node(), job(priority=60)],
        lambda c: change_newest(job=replace(c.jobs["web"], priority=50))(c),
    ),
    ("deployment.begins", [node(), job(update=Update(1))], unpublished),
    (
        "deployment.holds-back",
        PAUSED,
        lambda c: change_deployment(groups={"app": Rollout(2, placed=2)})(
            with_copy(index=1, node="n2")(c)
        ),
    ),
    (
        "progress.updated",
        [node(), ROLLING, touch()],
        lambda c: change_newest(job=play(node(), ROLLING).jobs["web"])(c),
    ),
    ("reconnect.timer", SILENT, change_newest(follow_up_at_s=None)),
    (
        "status.forecast",
        [node(), ev.DryRun(job(memory_mb=2000))],
        lambda c: replace(c, forecast=frozenset()),
    ),
    ("capacity.memory-max", [node(), job(memory_max_mb=500)], change_task(memory_max_mb=500)),
    ("devices.as-asked", [GPUS, job(devices=GPU)], with_gpu("c")),
    ("devices.as-asked", [GPUS, job(devices=GPU)], change_task(devices=())),
    ("devices.exclusive", [GPUS, job(count=2, devices=GPU)], with_gpu("a")),
    ("devices.kept-in-place", [GPUS, job(devices=GPU), touch()], with_gpu("b")),
    ("deployment.counters", [node(), ROLLING], change_deployment(groups={"app": Rollout(2)})),
    (
        "deployment.current",
        [node(), ROLLING, ev.StopJob("web")],
        change_deployment(status="running"),
    ),
    (
        "deployment.canaries",
        [*CANARY[:1], job(update=Update(1, 1)), release(), ev.FailDeployment("web")],
        change_newest(desired="run", stopped_in=None),
    ),
    ("deployment.earned", [node(), ROLLING, verdict(0)], change_deployment(status="successful")),
    (
        "deployment.earned",
        [*CANARY, verdict(0, kind=":canary")],
        change_deployment(groups={"app": Rollout(1, 1, True, 1, 1)}),
    ),
    (
        "deployment.fails-for-cause",
        [node(), ROLLING, verdict(0)],
        change_deployment(status="failed"),
    ),
    (
        "deployment.reverts",
        [*CANARY, ev.FailDeployment("web")],
        lambda c: replace(c, jobs=play(*CANARY).jobs),
    ),
    ("deployment.goes-on", [node(), ROLLING, verdict(0, 1)], change_deployment(status="running")),
    (
        "deployment.goes-on",
        [node(), ROLLING, verdict(0, healthy=False)],
        change_deployment(status="running"),
    ),
    ("disruption.justified", [node(), job(count=2), ev.Evaluate("web")], stopped(oldest)),
    ("disruption.justified", [node(), job(type="system"), ev.Evaluate("web")], stopped(oldest)),
    (
        "disruption.in-place",
        [node(), job(), touch()],
        lambda c: having(
            with_copy(previous=oldest(c).id)(c),
            oldest(play(node(), job())),
            desired="stop",
            stopped_in=c.commits,
        ),
    ),
    ("disruption.max-parallel", [node(), ROLLING, release()], other_update(max_parallel=2)),
    (
        "disruption.drain",
        [node(), job(count=2), ev.Drain("n1")],
        change_newest(migration="replace"),
    ),
    ("disruption.drain", [node(), job(), ev.Evaluate("web")], change_newest(migration="replace")),
    (
        "status.drain",
        [node(), job(), ev.ReportHealth(("web.app[0]",)), ev.Drain("n1")],
        change_node(drain=None),
    ),
    ("progress.drains", [node(), ev.Drain("n1")], change_node(drain=Draining())),
    ("reconnect.unknown", SILENT, change_newest(client="running", failed_at_s=None)),
    (
        "reconnect.replaced-by-policy",
        SILENT,
        lambda c: with_copy(node="n2", previous=newest(c).id)(c),
    ),
    (
        "reconnect.one-survives",
        [*SILENT, ev.Wait(HOUR), ev.NodeUp("n1")],
        change_newest(desired="run", stopped_in=None),
    ),
    ("score.not-worse", [*RACKS, job(affinities=SHY)], change_newest(node="n1")),
    ("score.sticky", [*RACKS, job(sticky=True), release()], change_newest(node="n2")),
    ("score.reported", [node(), job()], with_metrics()),
    ("score.reported", [node(), job(disconnect=Disconnect(HOUR))], with_terms(penalty=-1_000_000)),
    ("status.metrics", TOO_BIG, with_failure(exhaustion_reasons=0)),
    ("status.metrics", TOO_BIG, with_failure(evaluated=2)),
    ("status.metrics", TOO_BIG, with_failure(by_class={"big": 1})),
    ("status.metrics", [node(node_class="big"), TOO_BIG[1]], with_failure()),
    ("status.metrics", TOO_BIG, with_failure(shortfall={"memory": 0})),
    ("status.metrics", [node(), job(type="system", memory_mb=2000)], with_failure(available={})),
    ("status.metrics", [node(), job(type="system")], with_no_node_counted),
    (
        "score.reported",
        [node(), PREEMPT, job("db", memory_mb=1000), job(priority=90)],
        with_terms(fit=1_000_000),
    ),
    ("status.metrics", TOO_BIG, with_failure(available={"dc1": 2})),
    ("status.metrics", TOO_BIG, with_failure(**FILTERED)),
    ("status.metrics", [node(), job(driver="java")], with_failure()),
    ("status.blocked", TOO_BIG, with_blocked(escaped=True)),
    ("status.blocked", TOO_BIG, with_blocked(eligible={"n1": False})),
    ("status.blocked", [node(), job(driver="java")], with_blocked(FILTERED)),
    ("status.blocked", [node(), job(constraints=NOT_N1)], with_blocked(FILTERED)),
    ("status.queued", TOO_BIG, with_failure(unplaced=2)),
    ("status.queued", TOO_BIG, with_metrics(failures={"app": FULL}, queued={"app": 1})),
    ("status.plan", [node(), ev.DryRun(job(count=2))], with_plan(create=1, forces=NEW)),
    ("status.plan", [node(), ev.DryRun(job())], with_plan(create=1, forces={"": "create"})),
    ("status.plan", [node(), job(count=2), ev.DryRun(job())], with_plan(in_place=1, destroy=1)),
    ("status.plan", SCALE_DOWN, with_plan(in_place=1, forces={"": "destroy"})),
    ("status.victims", [*EVICTION[:-1], ev.DryRun(EVICTION[-1])], with_plan(create=1, forces=NEW)),
    ("status.victims", [node(), ev.DryRun(job())], with_plan(create=1, forces=NEW, preemptions=1)),
    (
        "status.victims",
        [node(), job("db"), ev.DryRun(job())],
        with_plan(create=1, forces=NEW, preemptions=1, victims=("db.app[0]@n1#0",)),
    ),
    ("status.plan", [node(), job(), ev.DryRun(job())], with_plan(in_place=1)),
    ("status.plan", RESTART, with_plan(in_place=1, restarts={"main": True})),
    ("status.plan", RESTART, with_plan(destructive=1, restarts={"main": False})),
    ("deployment.described", [node(), job(update=Update(1))], change_deployment(awaits="manual")),
    ("evaluation.finishes", [node()], with_incident("stalled")),
    (
        "volumes.on-node",
        [node(host_volumes=(DATA,)), job(volumes=(VolumeAsk("data"),))],
        change_node(host_volumes=()),
    ),
    (
        "volumes.single-writer",
        [*VOLUMES, job(count=2, volumes=(SINGLE,))],
        change_newest(node="n1"),
    ),
    (
        "volumes.claims",
        [CSI_NODE, csi_volume(), job(volumes=(csi_ask(),)), running()],
        lambda c: replace(c, csi_volumes={"disk": CsiVolume("disk")}),
    ),
    (
        "volumes.reachable",
        [CSI_NODE, csi_volume(), job(volumes=(csi_ask(),))],
        change_node(csi_plugins=()),
    ),
    (
        "volumes.node-limit",
        [CSI_NODE, csi_volume(), csi_volume("b"), job(volumes=(csi_ask(), csi_ask(source="b")))],
        change_node(csi_plugins=(CsiPlugin(max_volumes=1),)),
    ),
    ("volumes.sticky", [*VOLUMES, job(volumes=(STICKY,)), release()], change_newest(node="n2")),
    ("intake.enforced", [job(), ev.Scale("web", "app", 2, 1)], lambda c: replace(c, rejected=())),
    ("intake.collected", [node(), job(), touch()], change_newest(collected=True)),
    ("intake.collected", [node(), job(), ev.GarbageCollect()], change_node(collected=True)),
    (
        "intake.collected",
        [node(), job(count=0), ev.GarbageCollect()],
        lambda c: replace(c, jobs={}, statuses={}),
    ),
    (
        "intake.collected",
        [node(), job(type="batch", count=2), DONE, ev.GarbageCollect()],
        lambda c: having(c, oldest(c), collected=True),
    ),
    (
        "status.children",
        [job(type="batch", periodic=Periodic()), ev.Launch("web")],
        with_status(children={"pending": 1, "running": -1}),
    ),
    ("reconnect.client-stops-first", CUT_OFF, change_newest(follow_up_at_s=None)),
    ("reconnect.client-stops-first", [*CUT_OFF, ev.Evaluate("web")], with_copy(node="n2")),
    ("devices.preferred", [node(devices=MODELS), job(devices=(PICKY,))], with_gpu("a")),
    (
        "deployment.old-clients",
        [node(attributes=OLD), job(type="system", update=Update(1))],
        with_deployment,
    ),
    ("status.job", [node(), job()], with_status(status="pending")),
    ("status.summary", [node(), job()], with_status(summary={"app/running": 1})),
    ("status.references", [node()], with_incident("dangling")),
    (
        "status.refusal",
        [node(), job(memory_mb=2000)],
        lambda c: replace(c, refusals={"web": {"app": frozenset()}}),
    ),
    ("capacity.fits", [node(), job(memory_mb=1000)], change_node(reserved=Reserved(memory_mb=1))),
    ("capacity.fits", [node(), job(cpu_mhz=4000)], change_node(core_mhz=999)),
    ("capacity.fits", [node(), job(disk_mb=2000)], change_node(disk_mb=1999)),
    ("capacity.as-asked", [node(), job()], change_task(memory_mb=99)),
    ("ports.as-asked", [node(), job(ports=DYNAMIC)], change_grant(ports=())),
    ("ports.as-asked", [node(), job(ports=DYNAMIC)], with_port(19999)),
    ("ports.as-asked", [node(), job(ports=DYNAMIC)], with_port(20000, "127.0.0.9")),
    (
        "ports.as-asked",
        [node(reserved=Reserved(ports=(20005,))), job(ports=DYNAMIC)],
        with_port(20005),
    ),
    ("ports.exclusive", [node(), job(count=2, ports=DYNAMIC)], with_port(20000)),
    ("ports.kept-in-place", [node(), job(ports=DYNAMIC), touch()], with_port(20001)),
    ("ports.node-record", [node()], change_node(recorded_ports=(8080,))),
    ("cores.as-asked", [node(), job(cores=2)], change_task(cores=(0,))),
    ("cores.as-asked", [node(cores=(0, 2)), job(cores=1)], change_task(cores=(1,))),
    ("cores.exclusive", [node(), job(count=2, cores=1)], change_task(cores=(0,))),
    ("cores.kept-in-place", [node(), job(cores=1), touch()], change_task(cores=(3,))),
    ("constraints.ready-node", [node(), job()], change_node(eligible=False)),
    ("constraints.suitable-node", [node(), job()], change_node(datacenter="dc2")),
    ("constraints.suitable-node", [node(), job(), touch()], change_node(drivers=())),
    (
        "constraints.distinct-hosts",
        [*RACKS, job(count=2, constraints=(Constraint(operator="distinct_hosts"),))],
        change_newest(node="n1"),
    ),
    (
        "constraints.distinct-property",
        [*RACKS, job(count=2, constraints=ONE_A_RACK)],
        change_newest(node="n1"),
    ),
    ("constraints.distinct-property", [*RACKS, job(constraints=ONE_A_RACK)], change_node(meta={})),
    ("count.at-most", [node(), job(), ev.StopJob("web")], revived),
    (
        "count.at-most",
        [node(), job(count=2), ev.Scale("web", "app", 1)],
        change_newest(desired="run", stopped_in=None),
    ),
    ("count.justified", [node(), job(), fail()], with_copy()),
    ("count.names", [node(), job(count=2)], change_newest(index=0)),
    ("count.names", [node(), job()], change_newest(index=1)),
    ("count.names", RESCHEDULE, change_newest(index=1)),
    (
        "count.finished-stays-finished",
        [node(), job(type="batch"), ev.Report(("web.app[0]",), "complete")],
        with_copy(),
    ),
    ("count.finished-stays-finished", [node(), job(type="sysbatch"), fail(), touch()], with_copy()),
    ("progress.placed", [node(), job()], unplaced(blocked=True)),
    ("progress.wakes", [node(), job()], unplaced(blocked=False)),
    ("progress.lost", [node(), job(), ev.NodeDown("n1")], lambda c: revived(c, client="running")),
    ("preemption.outranked", EVICTION, with_victim_priority),
    ("preemption.outranked", EVICTION, change_newest(victims=())),
    ("preemption.outranked", EVICTION, lambda c: replace(c, preemption=frozenset())),
    ("preemption.needed", EVICTION, change_node(memory_mb=1600)),
    ("preemption.placed", EVICTION, lambda c: unplaced(blocked=True)(revived(c))),
    (
        "reschedule.attempts",
        [node(), job(reschedule=Reschedule(attempts=1)), fail(), fail()],
        replaced_anyway,
    ),
    ("reschedule.delay", [node(), job(reschedule=ALWAYS), fail(ago_s=3500)], replaced_anyway),
    ("reschedule.history", RESCHEDULE, change_newest(attempts=())),
    ("reschedule.chain", RESCHEDULE, unplaced(blocked=True)),
    (
        "reschedule.follow-up",
        [node(), job(reschedule=ALWAYS), fail(ago_s=0)],
        change_newest(follow_up_at_s=None),
    ),
    (
        "reschedule.follow-up",
        [node(), job(reschedule=ALWAYS), fail(ago_s=0)],
        change_newest(follow_up_at_s=60),
    ),
    ("system.once-a-node", [node(), job(type="system")], with_copy()),
    ("system.every-node", [node(), job(type="system"), node("n2")], unplaced(blocked=False)),
    ("system.nowhere-else", [node(), job(type="system"), ev.Scale("web", "app", 0)], revived),
    (
        "system.nowhere-else",
        [node(), job(type="system"), touch()],
        lambda c: change_newest(job=replace(c.jobs["web"], version=1))(c),
    ),
    ("evaluation.no-crash", [node()], with_incident("crash")),
    ("evaluation.right-scheduler", [node()], with_incident("wrong-scheduler")),
    ("evaluation.no-panic", [node()], with_incident("panic")),
    ("evaluation.comes-to-rest", [node()], with_incident("restless")),
    ("evaluation.plan-attempts", [node()], with_incident("plan-attempts")),
    ("purity.dry-run", [node(), job(), ev.DryRun(ev.Scale("web", "app", 2))], with_copy(index=1)),
    (
        "elastic.sums",
        [node(), VM],
        lambda c: replace(c, accounts={"n1/memory": Account(1000, 399)}),
    ),
    ("elastic.grant", [node(), VM], change_node(workloads={})),
    ("agreement.indexes", [node()], with_incident("stale-index")),
    ("agreement.same-cluster", [node(), job(ports=DYNAMIC)], with_port(20001)),
]


@pytest.mark.parametrize(("rule", "events", "tamper"), CASES, ids=[case[0] for case in CASES])
def test_a_wrong_answer_is_reported_under_its_own_rule(rule, events, tamper):
    step = last_step(*events)
    step = replace(step, reference=step.after)
    assert list(violations_in(step, 0)) == []
    # A case may change a node or a setting, to stand for a scheduler that has misread it.
    others = [it for it in RULES if it.family != "intake" or rule.startswith("intake.")]
    wrong = replace(step, after=tamper(step.after))
    first = next(violations_in(wrong, 0, others))
    assert (needed := RULES_BY_ID[rule].only_if) is None or getattr(wrong, needed)
    assert first.rule == rule
    assert first.expected != first.observed


@pytest.mark.parametrize(
    ("events", "report"),
    [
        (TOO_BIG, with_failure()),
        ([node(), ev.DryRun(job(count=2))], with_plan(create=2, forces=NEW)),
        (SCALE_DOWN, with_plan(destroy=1, in_place=1, forces={"": "destroy"})),
        (TOO_BIG, with_blocked(eligible={"n1": True})),
        ([node(), job(driver="java")], with_blocked(FILTERED, eligible={"n1": False})),
        ([node(), job(constraints=NOT_N1)], with_blocked(FILTERED, escaped=True)),
        ([node(), job(), ev.DryRun(job())], with_plan(ignore=1)),
        (RESTART, with_plan(destructive=1, restarts={"main": True})),
    ],
)
def test_a_servers_true_counts_break_no_rule(events, report):
    step = last_step(*events)
    assert list(violations_in(replace(step, after=report(step.after)), 0)) == []


@pytest.mark.parametrize(("version", "broken"), [((1, 3, 14), []), ((1, 4, 0), ["score.reported"])])
def test_a_score_counts_what_is_stopping_from_1_4(version, broken):
    step = last_step(node(), job("old"), ev.StopJob("old"), job())
    after = replace(with_metrics()(step.after), release=release_of(version))
    rules = [it for it in RULES if it.family == "score"]
    assert [it.rule for it in violations_in(replace(step, after=after), 0, rules)] == broken


def test_every_rule_has_a_case():
    assert {case[0] for case in CASES} == {rule.id for rule in RULES}


def test_every_family_has_a_witness():
    assert {it.id.partition(".")[0] for it in WITNESSES} == {rule.family for rule in RULES}


def test_a_stopping_allocation_excuses_only_what_it_holds():
    stopping = [node(), job("old", ports=(Port("http", 80),)), ev.StopJob("old")]
    assert list(violations_in(last_step(*stopping, job(ports=(Port("http", 80),))), 0)) == []
    step = last_step(*stopping, job())
    refused = replace(step, after=unplaced(blocked=True)(step.after))
    assert [each.rule for each in violations_in(refused, 0)] == ["progress.placed"]


@pytest.mark.parametrize("waited_s", [4, 5, 6, 60])
def test_an_update_may_wait_for_a_reschedule_that_has_only_just_come_due(waited_s):
    one_a_node = (Constraint("${node.unique.name}", "distinct_property"),)
    policy = replace(ALWAYS, delay_s=5)
    rolling = job(count=3, constraints=one_a_node, reschedule=policy, update=Update(1))
    failure = ev.Report(("web.app[1]",), "failed")
    step = last_step(node(), node("n2"), rolling, failure, ev.Wait(waited_s), release())
    assert list(violations_in(step, 0)) == []


def test_an_original_that_is_preempted_as_it_comes_back_need_not_survive():
    silent = job(priority=10, memory_mb=800, disconnect=Disconnect(9 * HOUR))
    running = ev.Report(("web.app[0]",), "running")
    rival = job("db", priority=90, memory_mb=800)
    step = last_step(node(), PREEMPT, silent, running, ev.NodeDown("n1"), rival, ev.NodeUp("n1"))
    victim = oldest(step.after)
    assert newest(step.after).victims == (victim.id,)
    stopped = having(step.after, victim, desired="stop")
    assert list(violations_in(replace(step, after=stopped), 0)) == []
    for_nobody = having(stopped, newest(stopped), victims=())
    broken = {it.rule for it in violations_in(replace(step, after=for_nobody), 0)}
    assert "reconnect.one-survives" in broken


@pytest.mark.parametrize(("confirmed", "broken"), [(False, []), (True, ["score.not-worse"])])
def test_a_score_is_unknown_where_the_job_has_something_stopping(confirmed, broken):
    events = [*RACKS, job(affinities=SHY, update=Update(1, canary=1)), release()]
    events += [ev.FailDeployment("web"), *[ev.ConfirmStop()] * confirmed]
    step = last_step(*events, ev.UpdateTask("web", "app", config="v3"))
    canary = newest(step.after)
    moved = having(step.after, canary, node="n1" if canary.node == "n2" else "n2")
    assert [it.rule for it in violations_in(replace(step, after=moved), 0)] == broken
