"""Which jobs an event obliges the scheduler to look at.

Some changes oblige it to nothing: a service allocation that completes, a system allocation that
fails, preemption being switched on, and a node becoming ineligible.
"""

from allocheck.spec import events as ev
from allocheck.spec.cluster import Alloc, Cluster
from allocheck.spec.elastic import workload_after
from allocheck.spec.feasibility import covers
from allocheck.spec.nodes import NodeSpec
from allocheck.spec.rescheduling import has_attempts_left
from allocheck.spec.subjects import reported, to_stop


def evaluated_jobs(before: Cluster, event: ev.Event) -> set[str]:
    match event:
        case ev.AddNode():
            return _jobs_concerned(before, event.node)
        case ev.SetEligible(eligible=False) | ev.Drain() | ev.Pause(paused=True):
            return set()
        case ev.DryRun() | ev.ConfirmStop() | ev.SetPreemption() | ev.Configure() | ev.Together():
            return set()
        case ev.NodeDown():  # a system job may have left one behind on a node that it has dropped
            held = [it for it in before.allocs_on(event.node) if it.holds]
            systems = {alloc.job.id for alloc in held if alloc.job.type == "system"}
            return systems | _jobs_concerned(before, before.nodes[event.node])
        case ev.NodeUp() | ev.SetEligible() | ev.CancelDrain():
            return _jobs_concerned(before, before.nodes[event.node])
        case ev.UpdateNode() if ev.new_values(event).keys() == {"memory_mb"}:
            return set()  # it suits the same jobs as before
        case ev.SetMeta() | ev.UpdateNode():
            return _jobs_concerned(before, ev.registered_again(before.nodes[event.node], event))
        case ev.StopAlloc():
            return {alloc.job.id for alloc in filter(None, [to_stop(before, event)])}
        case ev.ReportHealth():
            return {it.job.id for it in reported(before, event) if _is_watched(before, it)}
        case ev.Report():
            failed = reported(before, event) if event.status == "failed" else []
            return {alloc.job.id for alloc in failed if _may_be_rescheduled(before, alloc)}
        case ev.Wait():
            return {alloc.job.id for alloc in timers_by(before, before.now_s + event.seconds)}
        case ev.Vary():
            return set()
        case ev.RunJob():
            return {event.job.id}
        case ev.AddWorkload() | ev.Request() | ev.StartMigration() | ev.RemoveWorkload():
            return set()
        case _:
            return {event.job}


def freed_nodes(before: Cluster, event: ev.Event) -> set[str]:
    """The nodes that may have more to offer. Any such node wakes the blocked jobs."""
    match event:
        case ev.AddNode():
            return {event.node.name}
        case ev.NodeUp() | ev.SetEligible(eligible=True) | ev.CancelDrain():
            return {event.node}
        case ev.SetMeta() | ev.UpdateNode():
            return {event.node}
        case ev.Report(status="complete" | "failed") | ev.ConfirmStop():
            return {alloc.node for alloc in reported(before, event)}
        case ev.Request() | ev.StartMigration() | ev.RemoveWorkload():
            old, new = (
                before.nodes[event.node].workloads[event.workload],
                workload_after(before, event),
            )
            return {event.node} if (new.reserved if new else 0) < old.reserved else set()
        case ev.StopJob(purge=True) if before.release.purge_deletes_allocs:
            return {alloc.node for alloc in before.allocs_of(event.job) if alloc.holds}
        case _:
            return set()


def timers_by(cluster: Cluster, time_s: int) -> list[Alloc]:
    return [
        alloc
        for alloc in cluster.allocs.values()
        if alloc.follow_up_at_s is not None and alloc.follow_up_at_s <= time_s
    ]


def _jobs_concerned(cluster: Cluster, node: NodeSpec) -> set[str]:
    """No change of a node reaches a sysbatch job, not even its going down. That is on purpose:
    see the comment in `createNodeEvals`, in Nomad's node_endpoint.go."""
    present = {
        alloc.job.id
        for alloc in cluster.allocs_on(node.name)
        if alloc.holds and not alloc.job.per_node
    }
    return present | {
        job.id
        for job in cluster.jobs.values()
        if job.type == "system" and not job.stopped and covers(job, node)
    }


def _is_watched(cluster: Cluster, alloc: Alloc) -> bool:
    deployment = cluster.deployments.get(alloc.deployment or "")
    return deployment is not None and deployment.active


def _may_be_rescheduled(cluster: Cluster, alloc: Alloc) -> bool:
    """Asked of the current version's policy, at the time of the report."""
    job = cluster.jobs.get(alloc.job.id)
    group = job.group(alloc.group) if job else None
    return group is not None and has_attempts_left(group.reschedule, alloc.attempts, cluster.now_s)
