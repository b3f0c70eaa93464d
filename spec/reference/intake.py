"""What an event changes by itself, before any scheduling."""

from dataclasses import replace

from allocheck.spec import events as ev
from allocheck.spec.cluster import Alloc, Cluster
from allocheck.spec.elastic import workload_after
from allocheck.spec.jobs import Job
from allocheck.spec.nodes import Node
from allocheck.spec.reference.commit import enqueue
from allocheck.spec.releases import release_of
from allocheck.spec.subjects import reported, submitted
from allocheck.spec.triggers import evaluated_jobs, freed_nodes, timers_by


def take_in(cluster: Cluster, event: ev.Event) -> Cluster:
    """Record the event, and queue the jobs that it concerns."""
    woken = cluster.blocked if freed_nodes(cluster, event) else frozenset()
    after = _recorded(replace(cluster, commits=cluster.commits + 1, forecast=frozenset()), event)
    return enqueue(after, woken | evaluated_jobs(cluster, event))


def _recorded(cluster: Cluster, event: ev.Event) -> Cluster:
    match event:
        case ev.AddNode():
            return _with_node(cluster, Node(**vars(event.node)))
        case ev.NodeDown():
            return _with_node(cluster, replace(cluster.nodes[event.node], status="down"))
        case ev.NodeUp():
            return _with_node(cluster, replace(cluster.nodes[event.node], status="ready"))
        case ev.SetEligible():
            return _with_node(cluster, replace(cluster.nodes[event.node], eligible=event.eligible))
        case ev.SetMeta():
            return _with_node(cluster, ev.with_meta(cluster.nodes[event.node], event))
        case ev.StopJob(purge=True):
            jobs = {job.id: job for job in cluster.jobs.values() if job.id != event.job}
            gone = event.job if cluster.release.purge_deletes_allocs else None
            allocs_left = {key: it for key, it in cluster.allocs.items() if it.job.id != gone}
            return replace(cluster, jobs=jobs, allocs=allocs_left)
        case ev.StopJob():
            job = replace(cluster.jobs[event.job], stopped=True, version=cluster.commits)
            return replace(cluster, jobs={**cluster.jobs, job.id: job})
        case ev.Evaluate():
            failed = _forcible(cluster, event.job) if event.force_reschedule else []
            return _with_allocs(cluster, [replace(alloc, forced=True) for alloc in failed])
        case ev.Report():
            failed_at_s = cluster.now_s - event.ago_s if event.status == "failed" else None
            allocs = reported(cluster, event)
            allocs = [replace(a, client=event.status, failed_at_s=failed_at_s) for a in allocs]
            return _with_allocs(cluster, allocs)
        case ev.ConfirmStop():
            allocs = [replace(alloc, client="complete") for alloc in reported(cluster, event)]
            return _with_allocs(cluster, allocs)
        case ev.SetPreemption():
            return replace(cluster, preemption=frozenset(event.types))
        case ev.Wait():
            now_s = cluster.now_s + event.seconds
            rung = [replace(alloc, follow_up_at_s=None) for alloc in timers_by(cluster, now_s)]
            return _with_allocs(replace(cluster, now_s=now_s), rung)
        case ev.AddWorkload() | ev.Request() | ev.StartMigration() | ev.RemoveWorkload():
            node = cluster.nodes[event.node]
            workloads = {**node.workloads, event.workload: workload_after(cluster, event)}
            kept = {name: each for name, each in workloads.items() if each}
            return _with_node(cluster, replace(node, workloads=kept))
        case ev.Vary():
            release = release_of(event.release) if event.release else cluster.release
            return replace(cluster, choice_seed=event.seed, release=release)
        case ev.DryRun():
            return cluster
        case _:
            return with_job(cluster, event)


def with_job(cluster: Cluster, change: ev.JobChange) -> Cluster:
    spec = submitted(cluster, change)
    old = cluster.jobs.get(spec.id)
    if old and not old.stopped and old.spec == spec and not isinstance(change, ev.Scale):
        return cluster
    job = Job(**vars(spec), version=cluster.commits)
    return replace(cluster, jobs={**cluster.jobs, job.id: job})


def _forcible(cluster: Cluster, job_id: str) -> list[Alloc]:
    """Forcing overrides delays and spent attempts, but not a policy that is off."""
    job = cluster.jobs[job_id]
    return [
        alloc
        for alloc in cluster.allocs_of(job_id)
        if (alloc.desired, alloc.client) == ("run", "failed")
        and (group := job.group(alloc.group))
        and group.reschedule.enabled
    ]


def _with_node(cluster: Cluster, node: Node) -> Cluster:
    return replace(cluster, nodes={**cluster.nodes, node.name: node})


def _with_allocs(cluster: Cluster, allocs: list[Alloc]) -> Cluster:
    return replace(cluster, allocs={**cluster.allocs, **{alloc.id: alloc for alloc in allocs}})
