"""What an event is about. One whose subject is absent is a no-op, so scenarios shrink freely."""

from typing import assert_never

from allocheck.spec import events as ev
from allocheck.spec.cluster import Alloc, Cluster
from allocheck.spec.jobs import JobSpec
from allocheck.spec.validity import job_problem


def reported(cluster: Cluster, event: ev.Report | ev.ConfirmStop) -> list[Alloc]:
    """The allocations that a report is about. A node that is down reports nothing."""
    reporting = []
    for alloc in cluster.allocs.values():
        if isinstance(event, ev.ConfirmStop):
            applies, everything = alloc.stopping, not event.allocs
        else:
            applies, everything = alloc.live and alloc.client != event.status, False
        if (
            applies
            and (everything or alloc.name in event.allocs or alloc.address in event.allocs)
            and cluster.nodes[alloc.node].status == "ready"
        ):
            reporting.append(alloc)
    return reporting


def submitted(cluster: Cluster, change: ev.JobChange) -> JobSpec:
    """The job that a change submits."""
    if isinstance(change, ev.RunJob):
        return change.job
    return ev.edited(cluster.jobs[change.job].spec, change)


def why_no_op(cluster: Cluster, event: ev.Event) -> str | None:
    match event:
        case ev.AddNode():
            return "the node exists" if event.node.name in cluster.nodes else None
        case ev.NodeDown() | ev.NodeUp() | ev.SetEligible() | ev.SetMeta():
            return _why_node_no_op(cluster, event)
        case ev.Report() | ev.ConfirmStop():
            return None if reported(cluster, event) else "no such allocation can report that"
        case ev.StopJob() | ev.Evaluate():
            return None if event.job in cluster.jobs else f"there is no job {event.job}"
        case ev.DryRun():
            return why_no_op(cluster, event.change)
        case ev.AddWorkload() | ev.Request() | ev.StartMigration() | ev.RemoveWorkload():
            return _why_ledger_no_op(cluster, event)
        case ev.SetPreemption() | ev.Wait() | ev.Vary():
            return None
        case ev.RunJob():
            # A purged job's allocations would be taken for the new job's, so they count too.
            earlier = [alloc.job for alloc in cluster.allocs_of(event.job.id)]
            earlier += [job for job in cluster.jobs.values() if job.id == event.job.id]
            same_type = all(job.type == event.job.type for job in earlier)
            return None if same_type else "a job cannot change its type"
        case _:
            return _why_edit_no_op(cluster, event)


def _why_node_no_op(cluster: Cluster, event: ev.NodeChange) -> str | None:
    node = cluster.nodes.get(event.node)
    if node is None:
        return f"there is no node {event.node}"
    match event:
        case ev.NodeDown():
            already = node.status == "down"
        case ev.NodeUp():
            already = node.status == "ready"
        case ev.SetEligible():
            already = node.eligible == event.eligible
        case ev.SetMeta():
            already = node.meta.get(event.key) == event.value
        case _:
            assert_never(event)
    return "it is so already" if already else None


def _why_ledger_no_op(cluster: Cluster, event: ev.LedgerEvent) -> str | None:
    if event.node not in cluster.nodes:
        return f"there is no node {event.node}"
    workload = cluster.nodes[event.node].workloads.get(event.workload)
    if isinstance(event, ev.AddWorkload):
        return "the workload exists" if workload else None
    if workload is None:
        return f"there is no workload {event.workload}"
    if workload.migrating and not isinstance(event, ev.RemoveWorkload):
        return "it is migrating"
    if isinstance(event, ev.Request) and not workload.least <= event.amount <= workload.most:
        return f"it may ask for {workload.least} to {workload.most}"
    return None


def _why_edit_no_op(cluster: Cluster, edit: ev.JobEdit) -> str | None:
    job = cluster.jobs.get(edit.job)
    if job is None or job.stopped:
        return f"there is no running job {edit.job}"
    if not isinstance(edit, ev.UpdateJob | ev.AddGroup):
        group = job.group(edit.group)
        if group is None:
            return f"there is no group {edit.group}"
        if isinstance(edit, ev.UpdateTask) and all(task.name != edit.task for task in group.tasks):
            return f"there is no task {edit.task}"
    problem = job_problem(submitted(cluster, edit))
    return problem and f"the job would be invalid: {problem}"
