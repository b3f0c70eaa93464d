"""What operators do to jobs."""

from collections.abc import Callable
from dataclasses import replace

from allocheck.fuzz.parts import Parts
from allocheck.spec.allocation.feasibility import unsuitable
from allocheck.spec.intake import why_no_op
from allocheck.spec.model import Cluster, Group, Job, JobSpec
from allocheck.spec.model import events as ev
from allocheck.spec.model.constants import PRIORITY_GAP
from allocheck.spec.rollouts.deployments import promotable
from allocheck.target import Feature

_JOB_IDS = ("web", "db", "log", "etl")


def run_job(parts: Parts, cluster: Cluster) -> ev.JobChange | None:
    """A new job, or one that was stopped or purged: as it was, or made anew."""
    source = parts.source
    known = {alloc.job.id: alloc.job for alloc in cluster.allocs.values()} | dict(cluster.jobs)
    unused = [job_id for job_id in _JOB_IDS if job_id not in known][:1]
    ended = [it for it in known if it not in cluster.jobs or cluster.jobs[it].stopped]
    # IDs that are alike: in another namespace, or one the beginning of the other.
    if known and parts.maybe("namespaces", 2):
        unused = [f"team::{it}" for it in known if "::" not in it and f"team::{it}" not in known][
            :1
        ]
    elif known and parts.maybe("prefixes", 2):
        unused = [
            it for each in known if (it := source.pick((f"{each}-2", each[:-1]))) not in known
        ][:1]
    unused = [it for it in unused if it[-1:].isalnum() and len(known) < len(_JOB_IDS)]
    if not unused + ended:
        return None
    job_id = source.pick(unused + ended)
    if job_id not in known:
        return ev.RunJob(placeable(parts, cluster, job_id))
    old = known[job_id]
    return ev.RunJob(parts.job(job_id, old.type) if source.one_in(2) else old.spec)


def placeable(parts: Parts, cluster: Cluster, job_id: str) -> JobSpec:
    """Mostly one that some node suits. With many features on, few would be."""
    for _ in range(parts.source.pick((4, 4, 4, 1))):
        job = parts.job(job_id)
        if all(
            any(not unsuitable(job, it, node) for node in cluster.nodes.values())
            for it in job.groups
        ):
            break
    # Victims are chosen among several only where each job has outranked those before it.
    if parts.maybe("preemption", 2):
        highest = max((it.priority for it in cluster.jobs.values()), default=0)
        job = replace(job, priority=min(100, highest + PRIORITY_GAP))
    return job


def release(parts: Parts, cluster: Cluster) -> ev.JobChange | None:
    """A new version to roll out, at times with another change."""
    if (subject := some_group(parts, cluster)) is None:
        return None
    job, group = subject
    change = ev.UpdateTask(job.id, group.name, config=f"v{cluster.commits}")
    other = parts.source.pick((scale, update))(parts, cluster) if parts.source.one_in(3) else None
    if isinstance(other, ev.JobEdit) and other.job == job.id and not why_no_op(cluster, other):
        return ev.RunJob(ev.edited(ev.edited(job.spec, other), change))
    return change


def some_group(parts: Parts, cluster: Cluster) -> tuple[Job, Group] | None:
    groups = [(job, it) for job in cluster.jobs.values() if not job.stopped for it in job.groups]
    return parts.source.pick(groups) if groups else None


def scale(parts: Parts, cluster: Cluster, most: int = 5) -> ev.JobChange | None:
    if (subject := some_group(parts, cluster)) is None:
        return None
    job, group = subject
    count = max(0, min(group.count + parts.source.pick((1, -1, 1, -1, 2, -2)), most))
    event = ev.Scale(job.id, group.name, 1 - group.count if job.type == "system" else count)
    # During a deployment, only a new version of the job can change a count.
    return (
        ev.UpdateGroup(job.id, group.name, count=event.count)
        if why_no_op(cluster, event)
        else event
    )


def update(parts: Parts, cluster: Cluster) -> ev.JobChange | None:
    """Change one thing, so that a breach has one cause."""
    if (subject := some_group(parts, cluster)) is None:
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
        ("deployments", lambda: replace(of_group, update=parts.update(job.type))),
        ("disconnects", lambda: replace(of_group, disconnect=parts.disconnect(job.type))),
        ("sticky", lambda: replace(of_group, sticky=not group.sticky)),
        ("affinity", lambda: replace(of_group, affinities=parts.affinities(job.type))),
        ("spread", lambda: replace(of_job, spreads=parts.spreads(job.type))),
        ("pools", lambda: replace(of_job, pool=parts.pool())),
        ("memory-max", lambda: replace(of_task, memory_max_mb=pick((1000, 0, 2000)))),
        ("devices", lambda: replace(of_task, devices=parts.devices())),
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


def steer_deployment(parts: Parts, cluster: Cluster) -> ev.Event | None:
    active = [each for each in cluster.deployments.values() if each.active]
    if not active:
        return None
    deployment = parts.source.pick(active)
    if promotable(cluster, deployment) and not parts.source.one_in(4):
        return ev.Promote(deployment.job)
    if parts.source.one_in(3):
        return ev.FailDeployment(deployment.job)
    return ev.Pause(deployment.job, deployment.status != "paused")
