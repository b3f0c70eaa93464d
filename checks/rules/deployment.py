"""Deployments begin, count, promote their canaries and end as documented."""

from collections import Counter
from collections.abc import Iterator

from allocheck.checks.rules.base import Breach, Exemption, Verdict, rest_rule, state_rule, step_rule
from allocheck.checks.rules.exemptions import TIMER_EARLY, TIMER_LATE
from allocheck.checks.rules.missing import missing
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.slots import fills_slot, is_stale_canary
from allocheck.spec.model import Alloc, Cluster, Deployment, Job, Rollout, replace
from allocheck.spec.model.constants import TIMER_EARLY_S, TIMER_LATE_S
from allocheck.spec.model.events import FailDeployment, Pause, Promote
from allocheck.spec.rescheduling.backoff import due_at_s
from allocheck.spec.rollouts import deployments
from allocheck.spec.rollouts.limits import deploys, old_clients
from allocheck.spec.rollouts.updates import is_destructive

NO_NODE = Exemption(
    "system-group-without-node",
    "The group that is short of healthy allocations is a system one that runs on no node, or only "
    "on nodes that a later plan of the same burst took.",
    "Source: the system scheduler's `isDeploymentComplete` asks only for nodes that are feasible.",
)
TOTAL_RAISED = Exemption(
    "total-raised-after-success",
    "A system deployment is short only by further nodes, on which a plan of the same burst placed "
    "outside any deployment.",
    "Source: `computeJobAllocs` rewrites the total even of a deployment that is over, and "
    "`computePlacements` makes members only for one that is active.",
)
SUBMITTED_MEANWHILE = Exemption(
    "submitted-meanwhile",
    "An event changed the job in the step in which its deployment failed.",
    "Either may have come first, and the later one sets the version.",
)
REVERT_AWAITS_CANARIES = Exemption(
    "revert-awaits-canaries",
    "The version that `auto_revert` brought back asks for canaries, so the bad allocations run on "
    "until those are promoted.",
    "Source: the watcher submits the stable job as any other version. Docs, update block: `canary` "
    "holds for every destructive update. Issue 10882 asks for otherwise.",
)
WORK_LEFT = Exemption(
    "work-left",
    "The deployment has earned its success, but its job has something to place, update, move or "
    "reschedule, or has just done so.",
    "Source: `isDeploymentComplete` asks for a plan with none of those.",
)
MOVED_FIRST = Exemption(
    "moved-first",
    "What the new version first has to place may all replace allocations that are migrating.",
    "Source: `computeGroup` leaves migrations out of a deployment's total.",
)


def _active(cluster: Cluster) -> Iterator[Deployment]:
    return (it for it in map(cluster.deployment_of, cluster.jobs) if it and it.active)


@state_rule(
    "deployment.counters",
    "An active deployment's counts of placed, healthy and unhealthy allocations are true.",
    rank=8010,
    only_if="has_deployments",
    evidence="Docs, `deployment status`.",
    harmless=True,
    severity="minor",
)
def counters(step: Step) -> Iterator[Verdict]:
    for deployment in _active(step.after):
        for name, said in deployment.groups.items():
            true = deployments.counted(said, deployments.members(step.after, deployment, name))
            if said != true:
                words = "{0.placed} placed, {0.healthy} healthy and {0.unhealthy} unhealthy".format
                expected = f"the deployment of {deployment.job}.{name} counts {words(true)}"
                yield Breach(expected, f"it counts {words(said)}")


@step_rule(
    "deployment.described",
    "A new deployment's description says whether its canaries await an operator, or promote "
    "themselves.",
    rank=8012,
    only_if="has_deployments",
    evidence="Docs, `deployment status`: the description of a deployment with canaries.",
    harmless=True,
    severity="minor",
)
def described(step: Step) -> Iterator[Verdict]:
    for deployment in (it for it in _active(step.after) if it.id not in step.before.deployments):
        job = step.after.jobs[deployment.job]
        waiting = [name for name, it in deployment.groups.items() if it.canarying]
        is_automatic = all(deployments.policy(job, name).auto_promote for name in waiting)
        true = "none" if not waiting else "automatic" if is_automatic else "manual"
        if deployment.awaits not in (None, true):
            expected = f"the deployment of {job.id} says that its promotion is {true}"
            yield Breach(expected, f"it says {deployment.awaits}")


@rest_rule(
    "deployment.current",
    "At rest, only the present version of a running job has an active deployment.",
    rank=8000,
    only_if="has_deployments",
    evidence="Source: `cancelUnneededServiceDeployments`.",
    harmless=True,
    severity="minor",
)
def current(step: Step) -> Iterator[Verdict]:
    for deployment in step.after.deployments.values():
        job = step.after.jobs.get(deployment.job)
        if deployment.active and job and job.version != deployment.version:
            expected = f"the deployment of an older version of {job.id} is cancelled"
            yield Breach(expected, f"it is {deployment.status}")


@rest_rule(
    "deployment.canaries",
    "At rest, a service has no more live canaries than it asks for, and none of a deployment that "
    "has failed or been superseded.",
    rank=5100,
    evidence="Docs, update block: `canary`. Source: `cancelUnneededCanaries`.",
)
def canaries(step: Step) -> Iterator[Verdict]:
    live = [it for it in step.own_allocs if it.canary and it.live and not it.job.per_node]
    counts = Counter((it.job.id, it.group) for it in live if it.client != "unknown")
    for alloc in live:
        if is_stale_canary(alloc, step.after.deployment_of(alloc.job.id)):
            expected = f"canary {alloc.address} is stopped, since its deployment is over"
            yield Breach(expected, "it is live")
        elif (count := counts[alloc.job.id, alloc.group]) > alloc.ask.update.canary:
            expected = f"{alloc.job.id}.{alloc.group} has {alloc.ask.update.canary} canaries"
            yield Breach(expected, f"it has {count}")


@step_rule(
    "deployment.begins",
    "The first allocations of a version of a group with an `update` policy begin a deployment, and "
    "those that are placed or updated while it is active are its members.",
    rank=6110,
    evidence="Docs, update block. Source: `createDeployment`.",
    exemptions=(MOVED_FIRST,),
)
def begins(step: Step) -> Iterator[Verdict]:
    after = step.after
    for alloc in step.placed_or_updated:
        job = alloc.job
        if job != after.jobs.get(job.id) or not deploys(after, job, alloc.ask):
            continue
        own, is_first = _deployments_of(after, job), _is_first(step, job, alloc.group)
        was_active = any(it.active and it.id in step.before.deployments for it in own)
        if any(it.id == alloc.deployment for it in own) or not (
            was_active or (is_first and all(it.active for it in own))
        ):
            continue
        if not (own or step.earlier(alloc)) and _was_moved(step, job, alloc.group):
            yield MOVED_FIRST
        else:
            observed = "it is in none" if own else "the version has no deployment"
            yield Breach(f"{alloc.address} is in a deployment of its version", observed)
    for job_id in sorted(step.triggered.keys() & after.blocked & after.jobs.keys()):
        job = after.jobs[job_id]
        if job.per_node or _deployments_of(after, job):
            continue
        for slot in missing(after, job_id):
            name = slot.group.name
            if deploys(after, job, slot.group) and _is_first(step, job, name):
                expected = f"a deployment of {job_id} waits for {name} to be placed"
                breach = Breach(expected, "the version has none")
                yield MOVED_FIRST if _was_moved(step, job, name) else breach


@step_rule(
    "deployment.old-clients",
    "A system job begins no deployment while it covers a client that is too old to report health.",
    rank=6105,
    only_if="has_deployments",
    evidence="Changelog 1.11.3: system deployments did not complete with nodes before 1.11.0.",
)
def spares_old_clients(step: Step) -> Iterator[Verdict]:
    for deployment in (it for it in _active(step.after) if it.id not in step.before.deployments):
        job = step.after.jobs[deployment.job]
        if job.per_node and all(old_clients(it, job) for it in step.snapshots):
            name = old_clients(step.after, job)[0].name
            expected = f"{job.id} begins no deployment, since {name} reports no health for it"
            yield Breach(expected, "it has begun one")


def _deployments_of(cluster: Cluster, job: Job) -> list[Deployment]:
    return [
        it for it in cluster.deployments.values() if (it.job, it.version) == (job.id, job.version)
    ]


def _is_first(step: Step, job: Job, group: str) -> bool:
    """Whether the group has not run in this version before."""
    versions = {it.job.version for it in step.before.allocs_of(job.id) if it.group == group}
    return job.version not in versions and step.before.stable.get(job.id) != job


def _was_moved(step: Step, job: Job, group: str) -> bool:
    return any(it.migration != "none" for it in step.stopped_of(job.id, group))


@step_rule(
    "deployment.holds-back",
    "While its deployment is paused or failed, or its canaries await promotion, a service group "
    "gets no allocation but canaries and replacements. Until promotion, a replacement does not "
    "take a version that needs a restart.",
    rank=6100,
    only_if="placed",
    evidence="Docs, update block: `canary`; `deployment pause`. Source: `placeAllocs`.",
)
def holds_back(step: Step) -> Iterator[Verdict]:
    after = step.after
    for alloc in (it for it in step.placed if not it.job.per_node):
        deployment = after.deployment_of(alloc.job.id)
        if deployment is None or deployment.version != alloc.job.version:
            continue
        old = step.before.deployments.get(deployment.id)
        rollout = deployment.groups.get(alloc.group)
        is_halted = old is not None and old.status == deployment.status != "running"
        is_canarying = rollout is not None and rollout.canarying and not alloc.canary
        previous = step.previous(alloc)
        if previous is None and (is_halted or is_canarying):
            waits_for = f"is {deployment.status}" if is_halted else "awaits promotion"
            expected = f"{alloc.job.id}.{alloc.group} gets no more while its deployment {waits_for}"
            yield Breach(expected, f"{alloc.address} is placed")
        elif previous and is_canarying and is_destructive(previous, alloc.ask):
            expected = f"{alloc.address} runs the old version until the canaries are promoted"
            yield Breach(expected, "it runs the new one")


@step_rule(
    "deployment.earned",
    "Canaries are promoted only by an operator, or by `auto_promote` once all are healthy; a "
    "deployment succeeds only with all promoted, and enough allocations healthy.",
    rank=5020,
    only_if="has_deployments",
    evidence="Docs, update block: `canary` and `auto_promote`; `deployment promote`.",
    exemptions=(NO_NODE, TOTAL_RAISED),
)
def earned(step: Step) -> Iterator[Verdict]:
    after = step.after
    for _, new in step.deployments_turned("successful"):
        # In a burst, a later plan may have placed on a node that came after the success.
        later = [it for it in step.placed if step.is_burst and it.deployment != new.id]
        running = {it.group for it in after.allocs_of(new.job) if it.live and it not in later}
        is_system = new.job in after.jobs and after.jobs[new.job].per_node
        groups = {name: it for name, it in new.groups.items() if name in running or not is_system}
        if deployments.has_earned_success(replace(new, groups=groups)):
            yield from [NO_NODE] * (not deployments.has_earned_success(new))
        elif is_system and deployments.has_earned_success(
            _without_further_nodes(step, replace(new, groups=groups), later)
        ):
            yield TOTAL_RAISED
        else:
            counts = (f"{name}: {it.healthy} of {it.wanted}" for name, it in new.groups.items())
            expected = f"the deployment of {new.job} waits for health and promotion"
            yield Breach(expected, f"it succeeded, with {', '.join(counts)} healthy")
    for old in step.before.deployments.values():
        job = step.before.jobs.get(old.job)
        for name, rollout in promoted_groups(step, old).items():
            if job and Promote(job.id) not in step.events:
                automatic = deployments.policy(job, name).auto_promote
                if not automatic or rollout.healthy < rollout.canaries:
                    expected = f"the canaries of {job.id}.{name} await promotion"
                    yield Breach(expected, "they are promoted")


def _without_further_nodes(step: Step, deployment: Deployment, later: list[Alloc]) -> Deployment:
    """With its totals as they were before later plans took nodes that it had not waited for."""
    awaited = [it for it in step.before.allocs_of(deployment.job) if it.live]
    awaited += [it for it in step.after.allocs_of(deployment.job) if it.deployment == deployment.id]
    further = {
        (it.group, it.node)
        for it in later
        if (it.job.id, it.job.version, it.deployment) == (deployment.job, deployment.version, None)
    } - {(it.group, it.node) for it in awaited}
    added = Counter(group for group, _ in further)
    groups = deployment.groups.items()
    lowered = {name: replace(it, wanted=it.wanted - added[name]) for name, it in groups}
    return replace(deployment, groups=lowered)


def promoted_groups(step: Step, old: Deployment) -> dict[str, Rollout]:
    """The groups of an older deployment whose canaries the step promoted, as they are after it."""
    waiting = [name for name, it in old.groups.items() if it.canarying]
    groups = step.after.deployments.get(old.id, old).groups
    return {name: it for name, it in groups.items() if it.promoted and name in waiting}


@step_rule(
    "deployment.fails-for-cause",
    "A deployment fails only on an operator's word, for an unhealthy allocation, or at a progress "
    "deadline that passes while it is not paused.",
    rank=5000,
    only_if="has_deployments",
    evidence="Docs, update block: `progress_deadline`; `deployment pause`.",
    exemptions=(TIMER_EARLY,),
)
def fails_for_cause(step: Step) -> Iterator[Verdict]:
    for old, new in step.deployments_turned("failed"):
        if FailDeployment(new.job) in step.events or any(
            it.unhealthy for it in new.groups.values()
        ):
            continue
        deadlines = [it.deadline_at_s for it in new.groups.values() if it.deadline_at_s is not None]
        if old.status == "paused" and Pause(new.job, False) not in step.events:
            yield Breach(f"the deployment of {new.job} stays paused", "it failed")
        elif all(at_s > step.after.now_s + TIMER_EARLY_S for at_s in deadlines):
            yield Breach(f"the deployment of {new.job} goes on", "it failed")
        elif all(at_s > step.after.now_s for at_s in deadlines):
            yield TIMER_EARLY


@step_rule(
    "deployment.reverts",
    "A failed deployment brings back the last version that deployed well, exactly if "
    "`auto_revert` says so.",
    rank=5010,
    only_if="has_deployments",
    evidence="Docs, update block: `auto_revert`.",
    exemptions=(SUBMITTED_MEANWHILE, REVERT_AWAITS_CANARIES),
)
def reverts(step: Step) -> Iterator[Verdict]:
    for old, new in step.deployments_turned("failed"):
        job, now = step.before.jobs.get(new.job), step.after.jobs.get(new.job)
        if job is None or now is None or job.version != old.version:
            continue
        if job is not step.sent.jobs.get(job.id):
            yield SUBMITTED_MEANWHILE
            continue
        # Where only some groups ask for it, it depends on which of them failed.
        outcomes = [deployments.reverts_to(step.before, job, [name]) or job for name in new.groups]
        if all((now.spec, now.stopped) != (each.spec, False) for each in outcomes):
            keeps = "keeps its version"
            goal = keeps if outcomes[0] is job else "reverts to its last stable version"
            found = keeps if now.version == job.version else "is at another version"
            yield Breach(f"{job.id} {goal}", f"it {'is stopped' if now.stopped else found}")
        elif now.version != job.version and (back := step.after.deployment_of(job.id)):
            yield from [REVERT_AWAITS_CANARIES] * any(it.canarying for it in back.groups.values())


@step_rule(
    "deployment.goes-on",
    "At rest, a deployment has failed if it must, has promoted itself if it may, "
    "and has succeeded if its job was evaluated with all up to date and healthy.",
    rank=6020,
    only_if="has_deployments",
    evidence="Docs, update block: `progress_deadline`, `auto_promote` and `health_check`.",
    exemptions=(TIMER_LATE, WORK_LEFT),
)
def goes_on(step: Step) -> Iterator[Verdict]:
    after = step.after
    for deployment in _active(after):
        subject = f"the deployment of {deployment.job}"
        late = deployments.overdue(deployment, after.now_s - TIMER_LATE_S)
        if failing := deployments.hopeless(after, deployment) or late:
            expected = f"{subject} fails, for group {failing[0]}"
            yield Breach(expected, f"it is {deployment.status}")
        elif deployments.promotes_itself(after, deployment):
            yield Breach(f"{subject} promotes its canaries", "they wait")
        elif deployments.overdue(deployment, after.now_s):
            yield TIMER_LATE
        elif deployment.job in step.evaluated and _is_done(deployment):
            breach = Breach(f"{subject} succeeds", "it is running")
            yield WORK_LEFT if _has_work(step, deployment) else breach


def _is_done(deployment: Deployment) -> bool:
    return deployment.status == "running" and deployments.has_earned_success(deployment)


def _has_work(step: Step, deployment: Deployment) -> bool:
    """Whether the job's plan in this step was not empty, or its next one will not be."""
    job = step.after.jobs[deployment.job]
    allocs = [it for it in step.after.allocs_of(job.id) if it.live or fills_slot(it, job)]
    return (
        job.id in step.after.blocked
        or any(it.job.id == job.id for it in step.placed_or_updated)
        or any(
            it.job.id == job.id and (it.migration != "none" or it.client == "lost")
            for it in step.stopped
        )
        or any(it.job.version != job.version or it.client == "unknown" for it in allocs if it.holds)
        or any(it.client == "failed" and due_at_s(it) is not None for it in allocs)
        # The counters keep a member that has ended, and a system deployment counts only the live.
        or (
            job.per_node
            and not all(it.healthy for it in allocs if it.live and it.group in deployment.groups)
        )
        or bool(missing(step.after, job.id))
    )
