"""What an event is about. One whose subject is absent is a no-op, so scenarios shrink freely."""

from typing import assert_never

from allocheck.spec import events as ev
from allocheck.spec.cluster import Alloc, Cluster
from allocheck.spec.deployments import promotable
from allocheck.spec.disconnects import status_when_silent
from allocheck.spec.jobs import JobSpec
from allocheck.spec.validity import job_problem


def reported(cluster: Cluster, event: ev.ClientEvent) -> list[Alloc]:
    """The allocations that a report is about. A node that is silent reports nothing."""
    names, reporting = set(event.allocs), []
    for alloc in cluster.allocs.values():
        if isinstance(event, ev.ConfirmStop):
            applies = alloc.stopping
        elif isinstance(event, ev.ReportHealth):
            applies = alloc.live and awaits_verdict(alloc)
        else:
            applies = alloc.live and alloc.client != event.status
        if (
            applies
            and (not names or not names.isdisjoint(alloc.aliases))
            and cluster.nodes[alloc.node].status == "ready"
        ):
            reporting.append(alloc)
    return reporting


def awaits_verdict(alloc: Alloc) -> bool:
    """A client watches health for a rollout; and outside one, for a service's drains."""
    watched = alloc.ask.update.max_parallel if alloc.deployment else alloc.job.type == "service"
    return bool(watched) and alloc.healthy is None


def to_stop(cluster: Cluster, event: ev.StopAlloc) -> Alloc | None:
    named = (it for it in cluster.allocs.values() if it.live and event.alloc in it.aliases)
    return next((it for it in named if cluster.nodes[it.node].status == "ready"), None)


def submitted(cluster: Cluster, change: ev.JobChange) -> JobSpec:
    """The job that a change submits."""
    if isinstance(change, ev.RunJob):
        return change.job
    return ev.edited(cluster.jobs[change.job].spec, change)


def why_no_op(cluster: Cluster, event: ev.Event) -> str | None:
    if isinstance(event, ev.NodeChange):
        return _why_node_no_op(cluster, event)
    match event:
        case ev.AddNode():
            return "the node exists" if event.node.name in cluster.nodes else None
        case ev.Report() | ev.ConfirmStop() | ev.ReportHealth():
            return None if reported(cluster, event) else "no such allocation can report that"
        case ev.StopAlloc():
            return None if to_stop(cluster, event) else "no such allocation is live"
        case ev.Promote() | ev.Pause() | ev.FailDeployment():
            return _why_deployment_no_op(cluster, event)
        case ev.Together():
            return None if event.events else "none of its events has a subject"
        case ev.StopJob() | ev.Evaluate():
            return None if event.job in cluster.jobs else f"there is no job {event.job}"
        case ev.DryRun():
            return why_no_op(cluster, event.change)
        case ev.AddWorkload() | ev.Request() | ev.StartMigration() | ev.RemoveWorkload():
            return _why_ledger_no_op(cluster, event)
        case ev.SetPreemption() | ev.Configure() | ev.Wait() | ev.Vary():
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
            already = node.status in ("down", status_when_silent(cluster, node.name))
        case ev.NodeUp():
            already = node.status == "ready"
        case ev.SetEligible():
            if node.drain:
                return "it is draining"
            already = node.eligible == event.eligible
        case ev.SetMeta() | ev.UpdateNode():
            changed = ev.registered_again(node, event)
            if changed.memory_mb < node.memory_mb:
                return "a node's memory may only grow"
            if node.status == "disconnected":
                return "it is disconnected"
            already = changed == node
        case ev.Drain():
            already = node.drain is not None and event.deadline_s is None
        case ev.CancelDrain():
            already = node.drain is None
        case _:
            assert_never(event)
    return "it is so already" if already else None


def _why_deployment_no_op(cluster: Cluster, event: ev.DeploymentEvent) -> str | None:
    deployment = cluster.deployment_of(event.job)
    if deployment is None or not deployment.active:
        return f"{event.job} has no active deployment"
    if isinstance(event, ev.Promote) and not promotable(cluster, deployment):
        return "it has no healthy canaries to promote"
    if isinstance(event, ev.Pause) and event.paused == (deployment.status == "paused"):
        return "it is so already"
    return None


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
    deployment = cluster.deployment_of(job.id)
    if isinstance(edit, ev.Scale) and deployment and deployment.active:
        return "a job cannot be scaled during a deployment"
    if not isinstance(edit, ev.UpdateJob | ev.AddGroup):
        group = job.group(edit.group)
        if group is None:
            return f"there is no group {edit.group}"
        if isinstance(edit, ev.UpdateTask) and all(task.name != edit.task for task in group.tasks):
            return f"there is no task {edit.task}"
    problem = job_problem(submitted(cluster, edit))
    return problem and f"the job would be invalid: {problem}"
