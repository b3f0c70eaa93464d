"""What an event changes by itself, before any scheduling."""

from collections.abc import Iterable

from allocheck.spec import events as ev
from allocheck.spec.cluster import Alloc, Cluster
from allocheck.spec.disconnects import status_when_silent
from allocheck.spec.elastic import workload_after
from allocheck.spec.jobs import Job
from allocheck.spec.nodes import Draining, Node
from allocheck.spec.records import replace
from allocheck.spec.releases import release_of
from allocheck.spec.subjects import reported, submitted, to_stop, why_no_op
from allocheck.spec.triggers import timers_by


def recorded(cluster: Cluster, event: ev.Event) -> Cluster:
    """In a commit of its own. What an order to a deployment sets off is the scheduler's to say."""
    return _changed(replace(cluster, commits=cluster.commits + 1), event)


def effective(cluster: Cluster, event: ev.Event) -> ev.Event:
    """A burst without those of its events that have no subject when their turn comes."""
    if not isinstance(event, ev.Together):
        return event
    kept = []
    for each in event.events:
        if not why_no_op(cluster, each):
            kept.append(each)
            cluster = recorded(cluster, each)
    return ev.Together(tuple(kept))


def _changed(cluster: Cluster, event: ev.Event) -> Cluster:
    if isinstance(event, ev.NodeChange):
        return _with_node_changed(cluster, cluster.nodes[event.node], event)
    match event:
        case ev.AddNode():
            return _with_node(cluster, Node(**vars(event.node)))
        case ev.StopJob(purge=True):
            gone = event.job if cluster.release.purge_deletes_allocs else None
            return replace(
                cluster,
                jobs={key: it for key, it in cluster.jobs.items() if key != event.job},
                stable={key: it for key, it in cluster.stable.items() if key != event.job},
                allocs={key: it for key, it in cluster.allocs.items() if it.job.id != gone},
                deployments={
                    key: it for key, it in cluster.deployments.items() if it.job != event.job
                },
            )
        case ev.StopJob():
            job = replace(cluster.jobs[event.job], stopped=True, version=cluster.commits)
            return replace(cluster, jobs={**cluster.jobs, job.id: job})
        case ev.Evaluate():
            forced = _forcible(cluster, event.job) if event.force_reschedule else []
            return with_allocs(cluster, [replace(alloc, forced=True) for alloc in forced])
        case ev.Report():
            return with_allocs(
                cluster, (_told(cluster, it, event) for it in reported(cluster, event))
            )
        case ev.ReportHealth():
            allocs = reported(cluster, event)
            allocs = [replace(alloc, client="running", healthy=event.healthy) for alloc in allocs]
            return with_allocs(cluster, allocs)
        case ev.ConfirmStop():
            allocs = [replace(alloc, client="complete") for alloc in reported(cluster, event)]
            return with_allocs(cluster, allocs)
        case ev.StopAlloc():
            stopped = filter(None, [to_stop(cluster, event)])
            return with_allocs(cluster, (replace(it, migration="replace") for it in stopped))
        case ev.Configure():
            return replace(cluster, **vars(event))
        case ev.SetPreemption():
            return replace(cluster, preemption=frozenset(event.types))
        case ev.Wait():
            now_s = cluster.now_s + event.seconds
            rung = [replace(alloc, follow_up_at_s=None) for alloc in timers_by(cluster, now_s)]
            return with_allocs(replace(cluster, now_s=now_s), rung)
        case ev.AddWorkload() | ev.Request() | ev.StartMigration() | ev.RemoveWorkload():
            node = cluster.nodes[event.node]
            workloads = {**node.workloads, event.workload: workload_after(cluster, event)}
            kept = {name: each for name, each in workloads.items() if each}
            return _with_node(cluster, replace(node, workloads=kept))
        case ev.Vary():
            release = release_of(event.release) if event.release else cluster.release
            return replace(cluster, choice_seed=event.seed, release=release)
        case ev.DryRun() | ev.Together() | ev.Promote() | ev.Pause() | ev.FailDeployment():
            return cluster
        case _:
            return with_job(cluster, event)


def _told(cluster: Cluster, alloc: Alloc, report: ev.Report) -> Alloc:
    if report.status != "failed":
        return replace(alloc, client=report.status)
    # To its client, a deployment's member that fails before its verdict is unhealthy.
    healthy = False if alloc.deployment and alloc.healthy is None else alloc.healthy
    return replace(
        alloc, client="failed", failed_at_s=cluster.now_s - report.ago_s, healthy=healthy
    )


def _with_node_changed(cluster: Cluster, node: Node, event: ev.NodeChange) -> Cluster:
    match event:
        case ev.NodeDown():
            node = replace(node, status=status_when_silent(cluster, node.name))
        case ev.NodeUp():
            node = replace(node, status="ready")
            back = (
                replace(alloc, client="running", failed_at_s=None, follow_up_at_s=None)
                for alloc in cluster.allocs_on(node.name)
                if alloc.client == "unknown"
            )
            cluster = with_allocs(cluster, back)
        case ev.SetEligible():
            node = replace(node, eligible=event.eligible)
        case ev.SetMeta() | ev.UpdateNode():
            node = ev.registered_again(node, event)
        case ev.Drain():
            at_s = None if event.deadline_s is None else cluster.now_s + event.deadline_s
            node = replace(node, eligible=False, drain=Draining(at_s, event.ignore_system))
        case ev.CancelDrain():
            node = replace(node, eligible=True, drain=None)
    return _with_node(cluster, node)


def with_job(cluster: Cluster, change: ev.JobChange) -> Cluster:
    spec = submitted(cluster, change)
    old = cluster.jobs.get(spec.id)
    if old and not old.stopped and old.spec == spec and not isinstance(change, ev.Scale):
        return cluster
    created = old.created if old else cluster.commits
    job = Job(**vars(spec), version=cluster.commits, created=created)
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


def with_allocs(cluster: Cluster, allocs: Iterable[Alloc]) -> Cluster:
    return replace(cluster, allocs={**cluster.allocs, **{alloc.id: alloc for alloc in allocs}})
