"""What it does to run, change, stop or evaluate a job.

Each of these gets the job evaluated. A job that is submitted with any change gets a new version.
Submitted unchanged, it is only evaluated. A stop is a version too, in which nothing should run:

>>> from allocheck.spec.reference.examples import ev, job, listing, node, play
>>> cluster = play(node("n1"), job("web"))
>>> play(job("web"), start=cluster).jobs["web"] == cluster.jobs["web"]
True
>>> print(listing(play(ev.StopJob("web"), start=cluster)))
web.app[0]@n1 stop pending
"""

from allocheck.spec.history.versions import reverted_to
from allocheck.spec.model import (
    Alloc,
    Cluster,
    Effect,
    Job,
    JobSpec,
    replace,
    with_allocs,
    with_version,
)
from allocheck.spec.model import events as ev
from allocheck.spec.model.validity import job_problem

_PARENT = "a periodic or parameterized job is not scheduled"


def why_no_op(cluster: Cluster, event: ev.JobEvent) -> str | None:
    if isinstance(event, ev.DryRun):
        reason = why_no_op(cluster, event.change)
        return reason or _PARENT * submitted(cluster, event.change).is_parent or None
    job = cluster.jobs.get(event.job.id if isinstance(event, ev.RunJob) else event.job)
    if job and job.parent and isinstance(event, ev.JobChange):
        return "a child is changed only through its parent"
    if isinstance(event, ev.RunJob):
        # A purged job's allocations would be taken for the new job's, so they count too.
        earlier = [alloc.job for alloc in cluster.allocs_of(event.job.id)] + [job] * bool(job)
        same_kind = all(it and _kind(it) == _kind(event.job) for it in earlier)
        return None if same_kind else "a job cannot change its type"
    if isinstance(event, ev.JobEdit):
        return _why_edit_no_op(cluster, event)
    if job is None:
        return f"there is no job {event.job}"
    match event:
        case ev.StartJob():
            return None if job.stopped else "it is not stopped"
        case ev.Revert():
            return None if reverted_to(cluster, event) else "it has no such earlier version"
        case ev.Evaluate():
            return _PARENT if job.is_parent else None
        case ev.StopJob():
            return None


def _kind(job: JobSpec) -> tuple[object, ...]:
    return job.type, job.periodic is None, job.parameterized is None


def effect(cluster: Cluster, event: ev.JobEvent) -> Effect:
    if isinstance(event, ev.JobChange):
        after = with_job(cluster, event)
        return Effect(after, evaluates=_unless_parent(after.jobs[ev.job_id_of(event)]))
    match event:
        case ev.StopJob() if event.purge:
            return _purged(cluster, event.job)
        case ev.StopJob():
            job = replace(cluster.jobs[event.job], stopped=True)
            return Effect(with_version(cluster, job), evaluates=_unless_parent(job))
        case ev.Evaluate():
            failed = _forcible(cluster, event.job) if event.force_reschedule else []
            forced = [replace(alloc, forced=True) for alloc in failed]
            return Effect(with_allocs(cluster, forced), evaluates={event.job})
        case ev.DryRun():
            return Effect(cluster)


def _unless_parent(job: Job) -> set[str]:
    return set() if job.is_parent else {job.id}


def submitted(cluster: Cluster, change: ev.JobChange) -> JobSpec:
    """The job that a change submits."""
    if isinstance(change, ev.RunJob):
        return change.job
    if isinstance(change, ev.JobEdit):
        return ev.edited(cluster.jobs[change.job].spec, change)
    earlier = reverted_to(cluster, change) if isinstance(change, ev.Revert) else None
    return (earlier or cluster.jobs[change.job]).spec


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


def with_job(cluster: Cluster, change: ev.JobChange) -> Cluster:
    """The cluster with the version that a change submits."""
    spec = submitted(cluster, change)
    old = cluster.jobs.get(spec.id)
    if old and not old.stopped and old.spec == spec and not isinstance(change, ev.Scale):
        return cluster
    created = old.created if old else cluster.commits
    return with_version(cluster, Job(**vars(spec), created=created))


def _forcible(cluster: Cluster, job_id: str) -> list[Alloc]:
    """Forcing overrides delays and spent attempts, but not a policy that is off."""
    job = cluster.jobs[job_id]
    return [
        alloc
        for alloc in cluster.allocs_of(job_id)
        if (alloc.desired, alloc.client, alloc.collected) == ("run", "failed", False)
        and (group := job.group(alloc.group))
        and group.reschedule.enabled
    ]


def _purged(cluster: Cluster, job_id: str) -> Effect:
    """A purge forgets the job. Older releases keep its allocations, and tell them to stop."""
    deletes = cluster.release.purge_deletes_allocs
    frees = {alloc.node for alloc in cluster.allocs_of(job_id) if alloc.holds and deletes}
    after = without_job(cluster, job_id, and_allocs=deletes)
    return Effect(after, evaluates=_unless_parent(cluster.jobs[job_id]), frees=frees)


def without_job(cluster: Cluster, job_id: str, *, and_allocs: bool) -> Cluster:
    deleted = {alloc.id for alloc in cluster.allocs_of(job_id) if and_allocs}
    return replace(
        cluster,
        jobs={key: it for key, it in cluster.jobs.items() if key != job_id},
        stable={key: it for key, it in cluster.stable.items() if key != job_id},
        history={key: it for key, it in cluster.history.items() if key != job_id},
        allocs={key: it for key, it in cluster.allocs.items() if key not in deleted},
        deployments={key: it for key, it in cluster.deployments.items() if it.job != job_id},
    )
