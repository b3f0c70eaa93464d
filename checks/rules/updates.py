"""An update restarts what it must, no more, and no faster than its job allows."""

from collections.abc import Iterator

from allocheck.checks.rules.base import Breach, Exemption, Verdict, names, step_rule
from allocheck.checks.rules.disruption import updates
from allocheck.checks.rules.exemptions import CHANGED_IN_BURST, DEVICE_ORDER, RECONNECTING_NODE
from allocheck.checks.rules.missing import Opening, trial_in_place
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.distinct import limits
from allocheck.spec.allocation.feasibility import resolve, unsuitable
from allocheck.spec.model import Alloc, Deployment, Group, Job
from allocheck.spec.rollouts.limits import deploys
from allocheck.spec.rollouts.updates import is_destructive

STAND_IN = Exemption(
    "placed-at-older-version",
    "This step placed the allocation, as a replacement at the version that canaries keep in force.",
    "Source: `downgradedJobForPlacement`. Only a later evaluation can update it.",
)


@step_rule(
    "disruption.in-place",
    "A change that needs no restart replaces no allocation whose node still suits it.",
    evidence="Docs, `job plan`: in-place and destructive updates. Source: `tasksUpdated` lists "
    "what "
    "needs a restart.",
    exemptions=(CHANGED_IN_BURST, RECONNECTING_NODE, DEVICE_ORDER),
    severity="critical",
)
def in_place(step: Step) -> Iterator[Verdict]:
    after = step.after
    for new in (it for it in step.placed if not it.attempts and not it.job.per_node):
        old = after.allocs.get(new.previous or "")
        outdated = old is not None and old.client == "failed" and old.job.version != new.job.version
        if old and outdated and not is_destructive(old, new.ask):
            expected = f"{old.address} has failed, and is left to its reschedule policy"
            breach = Breach(expected, "an update replaced it")
            failed_first = not step.is_burst or not (step.earlier(old) or old).holds
            yield (
                breach if failed_first and len(step.versions(new.job.id)) < 3 else CHANGED_IN_BURST
            )
    for alloc, job, group in updates(step):
        opening = None if is_destructive(alloc, group) else trial_in_place(step, alloc, job, group)
        if opening is None:
            continue
        # A version in between may have needed a restart.
        doubt = CHANGED_IN_BURST if len(step.versions(job.id)) > 2 else None
        yield (
            doubt
            or _doubt_about_trial(step, alloc, opening)
            or Breach(f"{alloc.address} takes the new version in place", "it was stopped")
        )


@step_rule(
    "progress.updated",
    "Once its job is evaluated, an allocation that can take the new version in place has taken it.",
    evidence="Source: `computeUpdates` makes every update in place at once, whatever the "
    "deployment.",
    exemptions=(STAND_IN, CHANGED_IN_BURST, RECONNECTING_NODE, DEVICE_ORDER),
)
def updated(step: Step) -> Iterator[Verdict]:
    for alloc in step.after.allocs.values():
        job = step.after.jobs.get(alloc.job.id)
        if not (job and job.version != alloc.job.version and job.id in step.scheduled):
            continue
        group = job.group(alloc.group)
        if not (group and alloc.live and alloc.client != "unknown") or is_destructive(alloc, group):
            continue
        opening = trial_in_place(step, alloc, job, group)
        if opening and alloc.previous and group.update.canary and not step.earlier(alloc):
            yield STAND_IN
        elif opening:
            yield _doubt_about_trial(step, alloc, opening) or Breach(
                f"{alloc.address} takes the new version in place", "it runs the old one"
            )


def _doubt_about_trial(step: Step, alloc: Alloc, opening: Opening) -> Exemption | None:
    """Why an update in place may have been tried on something else than the cluster shows."""
    job, group = opening.job, opening.slot.group
    was_unfit = any(
        unsuitable(job, group, it) or (job.per_node and not it.eligible)
        for it in step.states(alloc.node)
    )
    has_moved = any(
        len({resolve(limit.attribute, it) for it in step.states(name)}) > 1
        for limit in limits(job, group)
        for name in step.after.nodes
    )
    if was_unfit or has_moved:
        return CHANGED_IN_BURST
    if step.was_silent(alloc.node) and (not alloc.live or job.type == "sysbatch"):
        return RECONNECTING_NODE
    return DEVICE_ORDER if opening.order_matters else None


@step_rule(
    "disruption.restarts",
    "A change that needs a restart is not taken in place.",
    evidence="Docs, `job plan`: in-place and destructive updates. Source: `tasksUpdated` lists "
    "what "
    "needs a restart.",
)
def restarts(step: Step) -> Iterator[Verdict]:
    for old, new in step.updated:
        if is_destructive(old, new.ask):
            yield Breach(
                f"{old.address} is replaced, since its tasks have changed",
                "it runs on, and is on record as the new version",
            )


@step_rule(
    "disruption.max-parallel",
    "A rolling update replaces no more than `max_parallel` allocations until they are healthy, and "
    "none while its deployment is paused or failed, or its canaries await promotion.",
    evidence="Docs, update block: `max_parallel` and `canary`; `deployment pause`.",
    exemptions=(CHANGED_IN_BURST,),
    severity="critical",
)
def max_parallel(step: Step) -> Iterator[Verdict]:
    plans: dict[tuple[str, Group, int | None], list[Alloc]] = {}
    for alloc, job, group in updates(step):
        plans.setdefault((job.id, group, alloc.stopped_in), []).append(alloc)
    for (job_id, group, _), stopped in plans.items():
        job, deployment = step.after.jobs[job_id], _governing(step, job_id)
        most = _budget(step, job, group, deployment)
        if not deploys(step.after, job, group) or len(stopped) <= most:
            continue
        if len(step.versions(job_id)) > 1:
            yield CHANGED_IN_BURST
            continue
        state = f" in a deployment that is {deployment.status}" if deployment else ""
        yield Breach(
            f"at most {most} of {job_id}.{group.name} may be replaced now{state}",
            f"{len(stopped)} were: {names(stopped)}",
        )


def _governing(step: Step, job_id: str) -> Deployment | None:
    """The deployment that the step's plans were made under. It can succeed in the step of its last
    replacement, since a healthy member still counts after it was evicted or stopped."""
    old = step.before.deployment_of(job_id)
    is_current = old is not None and old.version == step.after.jobs[job_id].version
    ended = step.after.deployments.get(old.id) if old and is_current else None
    return step.after.deployment_of(job_id) or ended


def _budget(step: Step, job: Job, group: Group, deployment: Deployment | None) -> int:
    """How many may be replaced in one plan."""
    after = step.after
    rollout = deployment.groups.get(group.name) if deployment else None
    old = step.before.deployments.get(deployment.id) if deployment else None
    if old and deployment and old.status == deployment.status != "running":
        return 0
    if job.per_node and rollout and rollout.canarying:
        own = (
            it for it in step.before.allocs_of(job.id) if (it.job, it.group) == (job, group.name)
        )
        placed = sum(it.canary and after.allocs.get(it.id, it).live for it in own)
        return max(0, rollout.canaries - placed)
    if not job.per_node and group.update.canary and not (rollout and rollout.promoted):
        return 0
    waiting = sum(
        (it.deployment, it.group, it.live) == (deployment.id, group.name, True)
        and not after.allocs.get(it.id, it).healthy
        and after.allocs.get(it.id, it).live
        for it in step.before.allocs.values()
        if deployment
    )
    return max(0, group.update.max_parallel - waiting)
