"""Drawing events: a function for each kind.

Each function looks at the cluster, so that the event's subject exists. Where there is no subject,
it raises `Inapplicable`, through `assume` or `subject`, and the scenario skips that turn.

For a new kind of event, write its function and add a row to the table in actions.py.
"""

from collections.abc import Callable, Iterable
from typing import TypeVar

from allocheck.fuzz.generator import volumes
from allocheck.fuzz.generator.edges import at_an_edge
from allocheck.fuzz.generator.features import Draw
from allocheck.fuzz.generator.jobs import HOUR_S, SHORT_S, JobDraw
from allocheck.fuzz.generator.nodes import draw_node
from allocheck.fuzz.generator.properties import META
from allocheck.spec.allocation.csi import asked
from allocheck.spec.allocation.feasibility import unsuitable
from allocheck.spec.allocation.job_events import submitted
from allocheck.spec.intake import why_no_op
from allocheck.spec.model import Algorithm, Alloc, Cluster, Deployment, Group, Job, JobSpec, replace
from allocheck.spec.model import events as ev
from allocheck.spec.model.constants import PRIORITY_GAP, TIMER_LATE_S
from allocheck.spec.reference.intake import effective
from allocheck.spec.rescheduling.alloc_events import awaits_verdict
from allocheck.spec.rescheduling.backoff import next_delay_s
from allocheck.spec.rollouts.deployments import promotable
from allocheck.target import Feature

_T = TypeVar("_T")
DrawEvent = Callable[[JobDraw, Cluster], ev.Event]
_MOST_NODES, _MOST_CHILDREN = 5, 3
_JOB_IDS = ("web", "db", "log", "etl")
# A wait ends this long after a timer, so that the rules demand what follows it. The extra second
# is for a real server, whose clock is read in whole seconds.
_PAST_S = TIMER_LATE_S + 1


class Inapplicable(Exception):
    """The cluster has no subject for this kind of event."""


def assume(condition: object) -> None:
    if not condition:
        raise Inapplicable


def subject(draw: Draw, candidates: Iterable[_T]) -> _T:
    assume(options := list(candidates))
    return draw.pick(options)


def attempt(draw_event: DrawEvent, draw: JobDraw, cluster: Cluster) -> ev.Event | None:
    """None where there is no subject, or where the event would be a no-op."""
    try:
        event = draw_event(draw, cluster)
    except Inapplicable:
        return None
    return None if why_no_op(cluster, event) else event


# Nodes


def add_node(draw: Draw, cluster: Cluster) -> ev.Event:
    assume(len(cluster.nodes) < _MOST_NODES)
    return ev.AddNode(at_an_edge(draw, draw_node(draw, f"n{len(cluster.nodes) + 1}")))


def node_status(draw: Draw, cluster: Cluster) -> ev.Event:
    down = [node.name for node in cluster.nodes.values() if node.status != "ready"]
    if down and not draw.one_in(3):
        return ev.NodeUp(draw.pick(down))
    return ev.NodeDown(_some_node(draw, cluster))


def eligibility(draw: Draw, cluster: Cluster) -> ev.Event:
    ineligible = [node.name for node in cluster.nodes.values() if not node.eligible]
    if ineligible and not draw.one_in(3):
        return ev.SetEligible(draw.pick(ineligible), True)
    return ev.SetEligible(subject(draw, cluster.nodes), False)


def set_meta(draw: Draw, cluster: Cluster) -> ev.Event:
    key = draw.pick(("rack", *META))
    value = draw.pick((*META[key], None))
    return ev.SetMeta(subject(draw, cluster.nodes), key, value)


def update_node(draw: Draw, cluster: Cluster) -> ev.Event:
    node = cluster.nodes[_some_node(draw, cluster)]
    event, drivers = ev.UpdateNode(node.name), (("docker", "exec"), ("exec",), ("docker",))
    changes: list[tuple[Feature | None, ev.UpdateNode]] = [
        (None, replace(event, memory_mb=node.memory_mb + 500)),
        (None, replace(event, node_class="" if node.node_class else "big")),
        ("datacenters", replace(event, datacenter="dc2" if node.datacenter == "dc1" else "dc1")),
        ("pools", replace(event, pool="blue" if node.pool == "default" else "default")),
        ("drivers", replace(event, drivers=draw.pick(drivers))),
    ]
    return draw.pick_allowed(changes)


def change_plugin(draw: Draw, cluster: Cluster) -> ev.Event:
    return ev.UpdateNode(_some_node(draw, cluster), csi_plugins=volumes.csi_plugins(draw))


def register_volume(draw: Draw, cluster: Cluster) -> ev.Event:
    """Mostly one that a job asks for."""
    jobs = cluster.jobs.values()
    wanted = [key for job in jobs for it in job.groups for key, _ in asked(job.id, it, 0)]
    absent = (it for it in wanted + volumes.csi_volume_ids(draw) if it not in cluster.csi_volumes)
    return ev.RegisterVolume(volumes.csi_volume(draw, subject(draw, absent)))


def drain(draw: Draw, cluster: Cluster) -> ev.Event:
    drained = [node for node in cluster.nodes.values() if not node.eligible]
    if drained and draw.one_in(2):
        node = draw.pick(drained)
        return ev.CancelDrain(node.name) if node.drain else ev.SetEligible(node.name, True)
    deadline_s = SHORT_S if draw.maybe("timers", 3) else draw.pick((None, 0, HOUR_S))
    return ev.Drain(_some_node(draw, cluster), deadline_s, ignore_system=draw.one_in(4))


def _some_node(draw: Draw, cluster: Cluster) -> str:
    """Mostly one that runs something."""
    assume(cluster.nodes)
    busy = [alloc.node for alloc in live(cluster)]
    return subject(draw, busy if busy and not draw.one_in(3) else cluster.nodes)


# Jobs


def run_job(draw: JobDraw, cluster: Cluster) -> ev.JobChange:
    """A new job, or one that was stopped or purged: as it was, or drawn afresh."""
    known = {alloc.job.id: alloc.job for alloc in cluster.allocs.values()} | dict(cluster.jobs)
    known = {key: it for key, it in known.items() if not it.parent}
    ended = [it for it in known if it not in cluster.jobs or cluster.jobs[it].stopped]
    # Some IDs are alike: in another namespace, or one the beginning of the other.
    if known and draw.maybe("namespaces", 2):
        names = [f"team::{it}" for it in known if "::" not in it]
    elif known and draw.maybe("prefixes", 2):
        names = [draw.pick((f"{it}-2", it[:-1])) for it in known]
    else:
        names = list(_JOB_IDS)
    unused = next((it for it in names if it not in known), "")
    may_add = unused[-1:].isalnum() and len(known) < len(_JOB_IDS)
    job_id = subject(draw, [unused, *ended] if may_add else ended)
    if old := known.get(job_id):
        return ev.RunJob(draw.job(job_id, old.type) if draw.one_in(2) else old.spec)
    job = at_an_edge(draw, placeable(draw, cluster, job_id))
    assume(job.id not in known)  # Atheris may have renamed it
    return ev.RunJob(job)


def placeable(draw: JobDraw, cluster: Cluster, job_id: str) -> JobSpec:
    """Mostly a job that some node suits. With many features on, few would be by chance."""
    nodes = cluster.nodes.values()
    for _ in range(draw.pick((4, 4, 4, 1))):
        job = draw.job(job_id)
        if all(any(not unsuitable(job, group, it) for it in nodes) for group in job.groups):
            break
    # Victims are chosen among several only where each job has outranked those before it.
    if draw.maybe("preemption", 2):
        highest = max((it.priority for it in cluster.jobs.values()), default=0)
        job = replace(job, priority=min(100, highest + PRIORITY_GAP))
    return job


def scale(draw: Draw, cluster: Cluster, most: int = 5) -> ev.JobChange:
    job, group = some_group(draw, cluster)
    count = max(0, min(group.count + draw.pick((1, -1, 1, -1, 2, -2)), most))
    event = ev.Scale(job.id, group.name, 1 - group.count if job.type == "system" else count)
    if why_no_op(cluster, event):  # during a deployment, only a new version can change a count
        return ev.UpdateGroup(job.id, group.name, count=event.count)
    return event


def update(draw: JobDraw, cluster: Cluster) -> ev.JobChange:
    return draw.edit(*some_group(draw, cluster), new_config=f"v{cluster.commits}")


def release(draw: JobDraw, cluster: Cluster) -> ev.JobChange:
    """A new version to roll out, at times with another change."""
    job, group = some_group(draw, cluster)
    change = ev.UpdateTask(job.id, group.name, config=f"v{cluster.commits}")
    other = attempt(draw.pick((scale, update)), draw, cluster) if draw.one_in(3) else None
    if isinstance(other, ev.JobEdit) and other.job == job.id:
        return ev.RunJob(ev.edited(ev.edited(job.spec, other), change))
    return change


def enforced(draw: JobDraw, cluster: Cluster) -> ev.RunJob | ev.Scale:
    """A change that enforces the job's index, or now and then an outdated one."""
    change = draw.pick((scale, scale, update))(draw, cluster)
    assume(not why_no_op(cluster, change))
    write = change if isinstance(change, ev.Scale) else ev.RunJob(submitted(cluster, change))
    return replace(write, enforce_index=draw.pick((0, 0, 1)))


def rival_writes(draw: JobDraw, cluster: Cluster) -> ev.Event:
    """Writes that have all read the same cluster, and are sent at once."""
    assume(draw.allows("bursts"))
    writes = (enforced(draw, cluster) for _ in range(draw.pick((2, 3))))
    return effective(cluster, ev.Together(tuple(replace(it, enforce_index=0) for it in writes)))


def go_back(draw: Draw, cluster: Cluster) -> ev.Event:
    job = cluster.jobs[subject(draw, cluster.history)]
    if job.stopped and not draw.one_in(3):
        return ev.StartJob(job.id)
    return ev.Revert(job.id, draw.pick(cluster.history[job.id]).number)


def launch(draw: Draw, cluster: Cluster) -> ev.Event:
    parent = subject(draw, (it for it in cluster.jobs.values() if it.is_parent))
    assume(sum(it.parent == parent.id for it in cluster.jobs.values()) < _MOST_CHILDREN)
    return ev.Launch(parent.id, draw.one_in(3)) if parent.periodic else ev.Dispatch(parent.id)


def dry_run(draw: JobDraw, cluster: Cluster) -> ev.Event:
    return ev.DryRun(draw.pick((run_job, scale, update))(draw, cluster))


def stop_job(draw: Draw, cluster: Cluster) -> ev.Event:
    return ev.StopJob(subject(draw, cluster.jobs), purge=draw.one_in(2))


def evaluate(draw: Draw, cluster: Cluster) -> ev.Event:
    return ev.Evaluate(subject(draw, cluster.jobs), force_reschedule=draw.maybe("reschedule", 2))


def steer_deployment(draw: Draw, cluster: Cluster) -> ev.Event:
    deployment = subject(draw, active(cluster))
    if promotable(cluster, deployment) and not draw.one_in(4):
        return ev.Promote(deployment.job)
    if draw.one_in(3):
        return ev.FailDeployment(deployment.job)
    return ev.Pause(deployment.job, deployment.status != "paused")


def some_group(draw: Draw, cluster: Cluster) -> tuple[Job, Group]:
    running = (job for job in cluster.jobs.values() if not (job.stopped or job.parent))
    return subject(draw, ((job, group) for job in running for group in job.groups))


def active(cluster: Cluster) -> list[Deployment]:
    return [each for each in cluster.deployments.values() if each.active]


# Allocations


def report_running(draw: Draw, cluster: Cluster) -> ev.Event:
    assume(pending := [alloc for alloc in live(cluster) if alloc.client == "pending"])
    return ev.Report(_names(pending), "running")


def report_complete(draw: Draw, cluster: Cluster) -> ev.Event:
    assume("no-finish" not in draw.features)
    running = live(cluster)
    finite = [alloc for alloc in running if alloc.job.type in ("batch", "sysbatch")]
    return ev.Report(_names(_some_allocs(draw, running if draw.one_in(3) else finite)), "complete")


def report_failed(draw: Draw, cluster: Cluster) -> ev.Event:
    running = live(cluster)
    retried = [alloc for alloc in running if alloc.attempts]  # what failed once tends to fail again
    allocs = _some_allocs(draw, retried if retried and draw.one_in(2) else running)
    # Long ago, just now, or minutes to either side of the end of its delay.
    delay_s = next_delay_s(allocs[0].ask.reschedule, allocs[0].attempts, cluster.now_s)
    ago_s = draw.pick((48 * HOUR_S, 48 * HOUR_S, delay_s + 600, max(0, delay_s - 600), 0))
    return ev.Report(_names(allocs), "failed", ago_s)


def confirm_stop(draw: Draw, cluster: Cluster) -> ev.Event:
    stopping = [alloc for alloc in cluster.allocs.values() if alloc.stopping]
    return ev.ConfirmStop(_names(_some_allocs(draw, stopping)) if draw.one_in(3) else ())


def report_health(draw: Draw, cluster: Cluster) -> ev.Event:
    waiting = [alloc for alloc in live(cluster) if awaits_verdict(alloc)]
    assume(allocs := _some_allocs(draw, waiting) if draw.one_in(3) else waiting)
    return ev.ReportHealth(_names(allocs), healthy=not draw.one_in(6))


def stop_alloc(draw: Draw, cluster: Cluster) -> ev.Event:
    return ev.StopAlloc(_name(subject(draw, live(cluster))))


def live(cluster: Cluster) -> list[Alloc]:
    return [alloc for alloc in cluster.allocs.values() if alloc.live]


def _some_allocs(draw: Draw, allocs: list[Alloc]) -> tuple[Alloc, ...]:
    """One, several of one job, or now and then several of any."""
    first = subject(draw, allocs)
    if draw.one_in(10):
        return draw.source.some(allocs)
    if draw.one_in(2):
        return draw.source.some([alloc for alloc in allocs if alloc.job.id == first.job.id])
    return (first,)


def _names(allocs: Iterable[Alloc]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(_name, allocs)))


def _name(alloc: Alloc) -> str:
    """With a node only where it is needed: another target may have placed it elsewhere."""
    plain, on_its_node, of_its_kind = alloc.aliases
    return on_its_node if alloc.job.per_node else of_its_kind if alloc.canary else plain


# Elastic workloads


def add_workload(draw: Draw, cluster: Cluster) -> ev.Event:
    size = draw.pick((400, 100, 0, 250, 700, 1001))
    return ev.AddWorkload(
        subject(draw, cluster.nodes),
        draw.pick(("vm1", "vm2", "vm3")),
        size,
        most=size + draw.pick((800, 4000, 4000, 300, 0)),
        least=draw.pick((0, size // 2)),
        resource=draw.pick(("memory", "memory", "cpu")),
        running=draw.one_in(3),
        trial=draw.one_in(6),
    )


def request(draw: Draw, cluster: Cluster) -> ev.Event:
    node, name = _some_workload(draw, cluster)
    workload = cluster.nodes[node].workloads[name]
    held = workload.reserved
    nearby = workload.least, held, held + 150, held + 1, held // 2
    amount = workload.most if draw.one_in(3) else draw.pick(nearby)
    factor = draw.pick((1, 100, 250, 2))
    forced_minimum = draw.pick((0, held, held + 1, held + 200, held // 2))
    return ev.Request(node, name, amount, factor, forced_minimum, starting_migration=draw.one_in(6))


def start_migration(draw: Draw, cluster: Cluster) -> ev.Event:
    return ev.StartMigration(*_some_workload(draw, cluster))


def remove_workload(draw: Draw, cluster: Cluster) -> ev.Event:
    return ev.RemoveWorkload(*_some_workload(draw, cluster))


def _some_workload(draw: Draw, cluster: Cluster) -> tuple[str, str]:
    """The names of its node and of itself."""
    return subject(
        draw, ((it.name, name) for it in cluster.nodes.values() for name in it.workloads)
    )


# Settings and time


def set_preemption(draw: JobDraw, cluster: Cluster) -> ev.Event:
    types = tuple(kind for kind in draw.job_types if not draw.one_in(3))
    assume(frozenset(types) != cluster.preemption)
    return ev.SetPreemption(types)


def configure(draw: Draw, cluster: Cluster) -> ev.Event:
    algorithm: Algorithm = "spread" if draw.maybe("algorithms", 2) else "binpack"
    limit = draw.pick_with("node-limit", (0, 1, 2, 3))
    event = ev.Configure(algorithm, draw.maybe("memory-max", 2), limit)
    assume(event != ev.Configure(cluster.algorithm, cluster.oversubscription, cluster.node_limit))
    return event


def garbage_collect(draw: Draw, cluster: Cluster) -> ev.Event:
    assume(any(not (it.live or it.collected) for it in cluster.allocs.values()) or draw.one_in(4))
    return ev.GarbageCollect()


def restart_server(draw: Draw, cluster: Cluster) -> ev.Event:
    """Mostly with something under way, since a real server takes seconds over it."""
    has_timer = any(it.follow_up_at_s is not None for it in cluster.allocs.values())
    is_draining = any(it.drain for it in cluster.nodes.values())
    assume(cluster.blocked or has_timer or is_draining or active(cluster) or draw.one_in(8))
    return ev.RestartServer()


def wait(draw: Draw, cluster: Cluster) -> ev.Event:
    return ev.Wait(draw.pick((HOUR_S, 600, 2 * HOUR_S, 4 * HOUR_S, 9 * HOUR_S)) + _PAST_S)


def wait_seconds(draw: Draw, cluster: Cluster) -> ev.Event:
    """Until the next short timer must have rung. With none, a server's time would be wasted."""
    timers = [alloc.follow_up_at_s for alloc in cluster.allocs.values()]
    timers += [node.drain.deadline_at_s for node in cluster.nodes.values() if node.drain]
    assume(ahead := due_soon(cluster, timers + deadlines(active(cluster))))
    return ev.Wait(min(ahead) + _PAST_S)


def deadlines(deployments: Iterable[Deployment]) -> list[int | None]:
    return [rollout.deadline_at_s for each in deployments for rollout in each.groups.values()]


def due_soon(cluster: Cluster, timers: Iterable[int | None]) -> list[int]:
    """The seconds until each of the timers that are short enough to wait for."""
    return [it - cluster.now_s for it in timers if it and 0 < it - cluster.now_s <= 2 * SHORT_S]
