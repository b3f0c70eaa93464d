"""Moves: for each kind of event, how to draw one whose subject exists on a cluster."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from allocheck.fuzz import vocabulary
from allocheck.fuzz.parts import HOUR_S, Parts
from allocheck.spec import events as ev
from allocheck.spec.cluster import Alloc, Cluster
from allocheck.spec.jobs import Group, Job
from allocheck.spec.nodes import Resource
from allocheck.spec.rescheduling import next_delay_s
from allocheck.spec.target import Feature

_JOB_IDS = ("web", "db", "log", "etl")
_MOST_NODES = 5
_RESOURCES: tuple[Resource, ...] = ("memory", "memory", "cpu")


def add_node(parts: Parts, cluster: Cluster) -> ev.Event | None:
    if len(cluster.nodes) >= _MOST_NODES:
        return None
    return ev.AddNode(parts.node(f"n{len(cluster.nodes) + 1}"))


def node_status(parts: Parts, cluster: Cluster) -> ev.Event | None:
    nodes = list(cluster.nodes.values())
    down = [node for node in nodes if node.status == "down"]
    if down and not parts.source.one_in(3):
        return ev.NodeUp(parts.source.pick(down).name)
    return ev.NodeDown(parts.source.pick(nodes).name) if nodes else None


def eligibility(parts: Parts, cluster: Cluster) -> ev.Event | None:
    nodes = list(cluster.nodes.values())
    ineligible = [node for node in nodes if not node.eligible]
    if ineligible and not parts.source.one_in(3):
        return ev.SetEligible(parts.source.pick(ineligible).name, True)
    return ev.SetEligible(parts.source.pick(nodes).name, False) if nodes else None


def set_meta(parts: Parts, cluster: Cluster) -> ev.Event | None:
    pick = parts.source.pick
    key = pick(("rack", *vocabulary.META))
    value = pick((*vocabulary.META[key], None))
    return ev.SetMeta(pick(list(cluster.nodes)), key, value) if cluster.nodes else None


def run_job(parts: Parts, cluster: Cluster) -> ev.JobChange | None:
    """A new job, or one that was stopped or purged: as it was, or made anew."""
    source = parts.source
    known = {alloc.job.id: alloc.job for alloc in cluster.allocs.values()} | dict(cluster.jobs)
    unused = [job_id for job_id in _JOB_IDS if job_id not in known][:1]
    ended = [it for it in known if it not in cluster.jobs or cluster.jobs[it].stopped]
    if not unused + ended:
        return None
    job_id = source.pick(unused + ended)
    if job_id not in known:
        return ev.RunJob(parts.job(job_id))
    old = known[job_id]
    return ev.RunJob(parts.job(job_id, old.type) if source.one_in(2) else old.spec)


def _some_group(parts: Parts, cluster: Cluster) -> tuple[Job, Group] | None:
    groups = [(job, it) for job in cluster.jobs.values() if not job.stopped for it in job.groups]
    return parts.source.pick(groups) if groups else None


def scale(parts: Parts, cluster: Cluster) -> ev.JobChange | None:
    if (subject := _some_group(parts, cluster)) is None:
        return None
    job, group = subject
    if job.type == "system":
        return ev.Scale(job.id, group.name, 1 - group.count)
    count = group.count + parts.source.pick((1, -1, 1, -1, 2, -2))
    return ev.Scale(job.id, group.name, max(0, min(count, 5)))


def update(parts: Parts, cluster: Cluster) -> ev.JobChange | None:
    """Change one thing, so that a breach has one cause."""
    if (subject := _some_group(parts, cluster)) is None:
        return None
    job, group = subject
    pick, task = parts.source.pick, parts.source.pick(group.tasks)
    of_job, of_group = ev.UpdateJob(job.id), ev.UpdateGroup(job.id, group.name)
    of_task = ev.UpdateTask(job.id, group.name, task.name)
    toggled = tuple(
        replace(port, ignore_collision=bool(port.static) and not port.ignore_collision)
        for port in group.ports
    )
    changes: list[tuple[Feature | None, Callable[[], ev.JobChange]]] = [
        (None, lambda: replace(of_task, kill_timeout_s=task.kill_timeout_s % 60 + 1)),
        (None, lambda: replace(of_task, config=f"v{cluster.commits}")),
        (None, lambda: replace(of_task, memory_mb=parts.memory_mb())),
        (None, lambda: replace(of_task, cpu_mhz=parts.cpu_mhz())),
        (None, lambda: replace(of_job, priority=parts.priority() + pick((1, 0)))),
        (None, lambda: ev.RunJob(job.spec)),
        (None, lambda: replace(of_job, constraints=parts.constraints())),
        (None, lambda: replace(of_group, constraints=parts.constraints())),
        ("constraints", lambda: replace(of_task, constraints=parts.task_constraints())),
        ("cores", lambda: replace(of_task, cores=pick((1, 2)))),
        ("lifecycle", lambda: replace(of_task, lifecycle=parts.lifecycle())),
        ("drivers", lambda: replace(of_task, driver=pick(("docker", "exec")))),
        ("disk", lambda: replace(of_group, disk_mb=parts.disk_mb())),
        ("static-ports", lambda: replace(of_group, ports=parts.ports())),
        ("dynamic-ports", lambda: replace(of_group, ports=parts.ports())),
        ("ignore-collision", lambda: replace(of_group, ports=toggled)),
        ("reschedule", lambda: replace(of_group, reschedule=parts.reschedule())),
        ("datacenters", lambda: replace(of_job, datacenters=parts.datacenters())),
        ("groups", lambda: ev.AddGroup(job.id, parts.group(pick(("aux", "app")), job.type))),
        ("groups", lambda: ev.RemoveGroup(job.id, group.name)),
    ]
    return pick([draw for needs, draw in changes if needs in (None, *parts.features)])()


def dry_run(parts: Parts, cluster: Cluster) -> ev.Event | None:
    change = parts.source.pick((run_job, scale, update))(parts, cluster)
    return change and ev.DryRun(change)


def stop_job(parts: Parts, cluster: Cluster) -> ev.Event | None:
    if not cluster.jobs:
        return None
    return ev.StopJob(parts.source.pick(list(cluster.jobs)), purge=parts.source.one_in(2))


def evaluate(parts: Parts, cluster: Cluster) -> ev.Event | None:
    if not cluster.jobs:
        return None
    return ev.Evaluate(parts.source.pick(list(cluster.jobs)), parts.maybe("reschedule", 2))


def _some_allocs(parts: Parts, allocs: list[Alloc]) -> tuple[Alloc, ...]:
    """One, several of one job, or now and then several of any."""
    if not allocs:
        return ()
    first = parts.source.pick(allocs)
    if parts.source.one_in(10):
        return parts.source.some(allocs)
    if parts.source.one_in(2):
        return parts.source.some([alloc for alloc in allocs if alloc.job.id == first.job.id])
    return (first,)


def _names(allocs: tuple[Alloc, ...]) -> tuple[str, ...]:
    """With a node only where it is needed: another target may have placed them elsewhere."""
    return tuple(dict.fromkeys(it.address if it.job.per_node else it.name for it in allocs))


def report_running(parts: Parts, cluster: Cluster) -> ev.Event | None:
    pending = [each for each in cluster.allocs.values() if each.live and each.client == "pending"]
    return ev.Report(_names(tuple(pending)), "running") if pending else None


def report_complete(parts: Parts, cluster: Cluster) -> ev.Event | None:
    live = [alloc for alloc in cluster.allocs.values() if alloc.live]
    finite = [alloc for alloc in live if alloc.job.type in ("batch", "sysbatch")]
    allocs = _some_allocs(parts, live if parts.source.one_in(3) else finite)
    return ev.Report(_names(allocs), "complete") if allocs else None


def report_failed(parts: Parts, cluster: Cluster) -> ev.Event | None:
    live = [alloc for alloc in cluster.allocs.values() if alloc.live]
    retried = [alloc for alloc in live if alloc.attempts]  # what failed once tends to fail again
    allocs = _some_allocs(parts, retried if retried and parts.source.one_in(2) else live)
    if not allocs:
        return None
    # Long ago, just now, or minutes to either side of the end of its delay.
    delay_s = next_delay_s(allocs[0].ask.reschedule, allocs[0].attempts, cluster.now_s)
    ago_s = parts.source.pick((48 * HOUR_S, 48 * HOUR_S, delay_s + 600, delay_s - 600, 0))
    return ev.Report(_names(allocs), "failed", ago_s)


def confirm_stop(parts: Parts, cluster: Cluster) -> ev.Event | None:
    if parts.source.one_in(3):
        stopping = [alloc for alloc in cluster.allocs.values() if alloc.stopping]
        return ev.ConfirmStop(_names(_some_allocs(parts, stopping)))
    return ev.ConfirmStop()


def set_preemption(parts: Parts, cluster: Cluster) -> ev.Event | None:
    types = tuple(kind for kind in parts.job_types if not parts.source.one_in(3))
    return ev.SetPreemption(types) if frozenset(types) != cluster.preemption else None


def wait(parts: Parts, cluster: Cluster) -> ev.Event | None:
    return ev.Wait(parts.source.pick((HOUR_S, 600, 2 * HOUR_S, 4 * HOUR_S, 9 * HOUR_S)))


def add_workload(parts: Parts, cluster: Cluster) -> ev.Event | None:
    if not cluster.nodes:
        return None
    source, pick = parts.source, parts.source.pick
    size = pick((400, 100, 0, 250, 700, 1001))
    return ev.AddWorkload(
        pick(list(cluster.nodes)),
        pick(("vm1", "vm2", "vm3")),
        size,
        most=size + pick((800, 4000, 4000, 300, 0)),
        least=pick((0, size // 2)),
        resource=pick(_RESOURCES),
        running=source.one_in(3),
        trial=source.one_in(6),
    )


def _some_workload(parts: Parts, cluster: Cluster) -> tuple[str, str] | None:
    places = [(node.name, name) for node in cluster.nodes.values() for name in node.workloads]
    return parts.source.pick(places) if places else None


def request(parts: Parts, cluster: Cluster) -> ev.Event | None:
    if (place := _some_workload(parts, cluster)) is None:
        return None
    pick, workload = parts.source.pick, cluster.nodes[place[0]].workloads[place[1]]
    held = workload.reserved
    nearby = workload.least, held, held + 150, held + 1, held // 2
    return ev.Request(
        *place,
        amount=workload.most if parts.source.one_in(3) else pick(nearby),
        factor=pick((1, 100, 250, 2)),
        forced_minimum=pick((0, held, held + 1, held + 200, held // 2)),
        starting_migration=parts.source.one_in(6),
    )


def start_migration(parts: Parts, cluster: Cluster) -> ev.Event | None:
    place = _some_workload(parts, cluster)
    return place and ev.StartMigration(*place)


def remove_workload(parts: Parts, cluster: Cluster) -> ev.Event | None:
    place = _some_workload(parts, cluster)
    return place and ev.RemoveWorkload(*place)


@dataclass(frozen=True)
class Move:
    """One kind of event. `draw` gives None where the cluster has no subject for it."""

    draw: Callable[[Parts, Cluster], ev.Event | None]
    weight: int
    needs: Feature | None = None


MOVES = (
    Move(run_job, 8),
    Move(confirm_stop, 8),
    Move(add_node, 1),
    Move(report_running, 1),
    Move(report_complete, 3),
    Move(report_failed, 9, "failures"),
    Move(scale, 7, "scaling"),
    Move(update, 12, "updates"),
    Move(stop_job, 3, "stopping"),
    Move(evaluate, 3, "evaluate"),
    Move(dry_run, 3, "dry-run"),
    Move(node_status, 5, "node-down"),
    Move(eligibility, 5, "eligibility"),
    Move(set_meta, 3, "meta-changes"),
    Move(set_preemption, 1, "preemption"),
    Move(wait, 5, "clock"),
    Move(add_workload, 6, "elastic"),
    Move(request, 9, "elastic"),
    Move(start_migration, 2, "elastic"),
    Move(remove_workload, 2, "elastic"),
)
