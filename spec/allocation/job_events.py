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

from allocheck.spec.model import Alloc, Cluster, Effect, Job, JobSpec, replace, with_allocs
from allocheck.spec.model import events as ev
from allocheck.spec.model.validity import job_problem


def why_no_op(cluster: Cluster, event: ev.JobEvent) -> str | None:
    if isinstance(event, ev.JobEdit):
        return _why_edit_no_op(cluster, event)
    match event:
        case ev.RunJob():
            # A purged job's allocations would be taken for the new job's, so they count too.
            earlier = [alloc.job for alloc in cluster.allocs_of(event.job.id)]
            earlier += [job for job in cluster.jobs.values() if job.id == event.job.id]
            same_type = all(job.type == event.job.type for job in earlier)
            return None if same_type else "a job cannot change its type"
        case ev.StopJob() | ev.Evaluate():
            return None if event.job in cluster.jobs else f"there is no job {event.job}"
        case ev.DryRun():
            return why_no_op(cluster, event.change)


def effect(cluster: Cluster, event: ev.JobEvent) -> Effect:
    if isinstance(event, ev.JobChange):
        return Effect(with_job(cluster, event), evaluates={ev.job_id_of(event)})
    match event:
        case ev.StopJob() if event.purge:
            return _purged(cluster, event.job)
        case ev.StopJob():
            job = replace(cluster.jobs[event.job], stopped=True, version=cluster.commits)
            return Effect(replace(cluster, jobs={**cluster.jobs, job.id: job}), evaluates={job.id})
        case ev.Evaluate():
            failed = _forcible(cluster, event.job) if event.force_reschedule else []
            forced = [replace(alloc, forced=True) for alloc in failed]
            return Effect(with_allocs(cluster, forced), evaluates={event.job})
        case ev.DryRun():
            return Effect(cluster)


def submitted(cluster: Cluster, change: ev.JobChange) -> JobSpec:
    """The job that a change submits."""
    if isinstance(change, ev.RunJob):
        return change.job
    return ev.edited(cluster.jobs[change.job].spec, change)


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


def _purged(cluster: Cluster, job_id: str) -> Effect:
    """A purge forgets the job. Older releases keep its allocations, and tell them to stop."""
    deleted = cluster.allocs_of(job_id) if cluster.release.purge_deletes_allocs else []
    deleted_ids = {alloc.id for alloc in deleted}
    after = replace(
        cluster,
        jobs={key: it for key, it in cluster.jobs.items() if key != job_id},
        stable={key: it for key, it in cluster.stable.items() if key != job_id},
        allocs={key: it for key, it in cluster.allocs.items() if key not in deleted_ids},
        deployments={key: it for key, it in cluster.deployments.items() if it.job != job_id},
    )
    return Effect(after, evaluates={job_id}, frees={alloc.node for alloc in deleted if alloc.holds})
