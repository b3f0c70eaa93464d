"""Deployments count truly, and end only as documented."""

from collections import Counter
from collections.abc import Iterator

from allocheck.checks.rules.base import Breach, Step, state_rule, step_rule
from allocheck.checks.rules.missing import missing
from allocheck.spec import deployments
from allocheck.spec.cluster import Cluster, Deployment
from allocheck.spec.constants import TIMER_SLACK_S
from allocheck.spec.events import FailDeployment, JobChange, Pause, Promote, StopJob, job_id_of
from allocheck.spec.reconciler import fills_slot, is_stale_canary
from allocheck.spec.records import replace


def _active(cluster: Cluster) -> Iterator[Deployment]:
    return filter(None, (it for it in map(cluster.deployment_of, cluster.jobs) if it and it.active))


def _kind(cluster: Cluster, job_id: str) -> str:
    """A cause tag: system jobs deploy by code of their own."""
    job = cluster.jobs.get(job_id)
    return "system" if job and job.per_node else "service"


def ended(step: Step, status: str) -> Iterator[tuple[Deployment, Deployment]]:
    """Each deployment that took this status in the step, as it was and as it is."""
    for new in step.after.deployments.values():
        old = step.before.deployments.get(new.id)
        if new.status == status and (old is None or old.status != status):
            yield old or new, new


@state_rule(
    "deployment.counters",
    "An active deployment's counts of placed, healthy and unhealthy allocations are true.",
    harmless=True,
)
def counters(cluster: Cluster) -> Iterator[Breach]:
    for deployment in _active(cluster):
        for name, said in deployment.groups.items():
            true = deployments.counted(said, deployments.members(cluster, deployment, name))
            if said != true:
                words = "{0.placed} placed, {0.healthy} healthy and {0.unhealthy} unhealthy".format
                yield Breach(
                    f"the deployment of {deployment.job}.{name} counts {words(true)}",
                    f"it counts {words(said)}",
                    (_kind(cluster, deployment.job),),
                )


@state_rule(
    "deployment.current",
    "At rest, only the present version of a running job has an active deployment.",
    at_rest=True,
    harmless=True,
)
def current(cluster: Cluster) -> Iterator[Breach]:
    for deployment in cluster.deployments.values():
        job = cluster.jobs.get(deployment.job)
        if deployment.active and job and job.version != deployment.version:
            expected = f"the deployment of an older version of {job.id} is cancelled"
            yield Breach(expected, f"it is {deployment.status}", (_kind(cluster, job.id),))


@state_rule(
    "deployment.canaries",
    "At rest, a service has no more live canaries than it asks for, and none of a deployment that "
    "has failed or been superseded.",
    at_rest=True,
)
def canaries(cluster: Cluster) -> Iterator[Breach]:
    live = [it for it in cluster.allocs.values() if it.canary and it.live and not it.job.per_node]
    live = [alloc for alloc in live if alloc.client != "unknown"]
    counts = Counter((alloc.job.id, alloc.group) for alloc in live)
    for alloc in live:
        if is_stale_canary(alloc, cluster.deployment_of(alloc.job.id)):
            expected = f"canary {alloc.address} is stopped, since its deployment is over"
            yield Breach(expected, "it is live", ("stale",))
        elif (count := counts[alloc.job.id, alloc.group]) > alloc.ask.update.canary:
            expected = f"{alloc.job.id}.{alloc.group} has {alloc.ask.update.canary} canaries"
            yield Breach(expected, f"it has {count}", ("too-many",))


@step_rule(
    "deployment.earned",
    "Canaries are promoted only by an operator, or by `auto_promote` once all are healthy; a "
    "deployment succeeds only with all promoted, and enough allocations healthy.",
)
def earned(step: Step) -> Iterator[Breach]:
    after = step.after
    for _, new in ended(step, "successful"):
        # A system group may be left with no node to run on.
        running = {it.group for it in after.allocs_of(new.job) if it.live}
        groups = {
            name: it
            for name, it in new.groups.items()
            if name in running or _kind(after, new.job) == "service"
        }
        if not deployments.has_earned_success(replace(new, groups=groups)):
            counts = (f"{name}: {it.healthy} of {it.wanted}" for name, it in new.groups.items())
            yield Breach(
                f"the deployment of {new.job} waits for health and promotion",
                f"it succeeded, with {', '.join(counts)} healthy",
                (_kind(after, new.job), "success"),
            )
    for old in step.before.deployments.values():
        new, job = after.deployments.get(old.id, old), step.before.jobs.get(old.job)
        for name, rollout in new.groups.items():
            was_waiting = name in old.groups and old.groups[name].canarying
            if job and was_waiting and rollout.promoted and step.event != Promote(job.id):
                automatic = deployments.policy(job, name).auto_promote
                if not automatic or rollout.healthy < rollout.canaries:
                    expected = f"the canaries of {job.id}.{name} await promotion"
                    yield Breach(expected, "they are promoted", (_kind(after, job.id), "promotion"))


@step_rule(
    "deployment.fails-for-cause",
    "A deployment fails only on an operator's word, for an unhealthy allocation, or at a progress "
    "deadline that passes while it is not paused.",
)
def fails_for_cause(step: Step) -> Iterator[Breach]:
    for old, new in ended(step, "failed"):
        if step.event == FailDeployment(new.job) or any(it.unhealthy for it in new.groups.values()):
            continue
        deadlines = [it.deadline_at_s for it in new.groups.values() if it.deadline_at_s is not None]
        if old.status == "paused" and step.event != Pause(new.job, False):
            yield Breach(f"the deployment of {new.job} stays paused", "it failed", ("paused",))
        elif all(at_s > step.after.now_s + TIMER_SLACK_S for at_s in deadlines):
            yield Breach(f"the deployment of {new.job} goes on", "it failed", ("early",))


@step_rule(
    "deployment.reverts",
    "A failed deployment brings back the last version that deployed well, exactly if "
    "`auto_revert` says so.",
)
def reverts(step: Step) -> Iterator[Breach]:
    for old, new in ended(step, "failed"):
        job, now = step.before.jobs.get(new.job), step.after.jobs.get(new.job)
        if (
            job is None
            or now is None
            or job.version != old.version
            or not _leaves_alone(step, job.id)
        ):
            continue
        # Where only some groups ask for it, it depends on which of them failed.
        outcomes = [deployments.reverts_to(step.before, job, [name]) or job for name in new.groups]
        if all((now.spec, now.stopped) != (each.spec, False) for each in outcomes):
            goal = (
                "keeps its version" if outcomes[0] is job else "reverts to its last stable version"
            )
            found = "keeps its version" if now.version == job.version else "is at another version"
            yield Breach(f"{job.id} {goal}", f"it {'is stopped' if now.stopped else found}")


def _leaves_alone(step: Step, job_id: str) -> bool:
    """Whether the event itself leaves the job's version alone."""
    if isinstance(step.event, JobChange):
        return job_id_of(step.event) != job_id
    return not (isinstance(step.event, StopJob) and step.event.job == job_id)


@step_rule(
    "deployment.goes-on",
    "At rest, a deployment has failed if it must, has promoted itself if it may, "
    "and has succeeded if all is up to date and healthy.",
)
def goes_on(step: Step) -> Iterator[Breach]:
    after = step.after
    for deployment in _active(after):
        kind, subject = _kind(after, deployment.job), f"the deployment of {deployment.job}"
        late = deployments.overdue(deployment, after.now_s - TIMER_SLACK_S)
        if failing := deployments.hopeless(after, deployment) or late:
            expected = f"{subject} fails, for group {failing[0]}"
            yield Breach(
                expected, f"it is {deployment.status}", ("overdue" if late else "hopeless",)
            )
        elif deployments.promotes_itself(after, deployment):
            yield Breach(
                f"{subject} promotes its canaries",
                "they wait",
                ("resumed",) if isinstance(step.event, Pause) else (kind, "promotion"),
            )
        elif deployment.job in step.evaluated and _is_done(step, deployment):
            yield Breach(f"{subject} succeeds", "it is running", (kind, "success"))


def _is_done(step: Step, deployment: Deployment) -> bool:
    job = step.after.jobs[deployment.job]
    allocs = [it for it in step.after.allocs_of(job.id) if it.live or fills_slot(it, job)]
    touched = (*step.placed, *step.stopped, *(new for _, new in step.updated))
    return (
        deployment.status == "running"
        and job.id not in step.after.blocked
        and all(each.job.id != job.id for each in touched)
        and all(it.live and it.job.version == job.version and not it.was_unknown for it in allocs)
        and all(not rollout.canarying for rollout in deployment.groups.values())
        and all(it.healthy for it in allocs if it.group in deployment.groups)
        and all(any(it.group == name for it in allocs) for name in deployment.groups)
        and not missing(step.after, job.id)
        and deployments.has_earned_success(deployment)
    )
