"""An update restarts what it must, no more, and no faster than its job allows."""

from collections.abc import Iterator

from allocheck.checks.rules.allocs import is_known_live, names
from allocheck.checks.rules.base import Breach, Exemption, Verdict, step_rule
from allocheck.checks.rules.candidates import Candidate, candidates_among
from allocheck.checks.rules.constraints import has_changed_value
from allocheck.checks.rules.disruption import updates
from allocheck.checks.rules.exemptions import CHANGED_IN_BURST, DEVICE_ORDER, RECONNECTING_NODE
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.distinct import limits
from allocheck.spec.allocation.feasibility import unsuitable
from allocheck.spec.allocation.resources import exclusive_ports
from allocheck.spec.allocation.slots import Slot
from allocheck.spec.model import Alloc, Deployment, Group, Job, replace, with_node
from allocheck.spec.rollouts.limits import deploys
from allocheck.spec.rollouts.updates import is_destructive, still_fits, updated_in_place

_KINDS_OF_UPDATE = (
    "Docs, `job plan`: in-place and destructive updates. Source: `tasksUpdated` lists what needs a "
    "restart."
)
STAND_IN = Exemption(
    "placed-at-older-version",
    "This step placed the allocation, as a replacement at the version that canaries keep in force.",
    "Source: `downgradedJobForPlacement`. Only a later evaluation can update it.",
)


@step_rule(
    "disruption.in-place",
    "A change that needs no restart replaces no allocation whose node still suits it.",
    rank=5080,
    evidence=_KINDS_OF_UPDATE,
    exemptions=(CHANGED_IN_BURST, RECONNECTING_NODE, DEVICE_ORDER),
    severity="critical",
)
def in_place(step: Step) -> Iterator[Verdict]:
    for new in (it for it in step.placed if not it.attempts and not it.job.per_node):
        old = step.previous(new)
        outdated = old is not None and old.client == "failed" and old.job.version != new.job.version
        if old and outdated and not is_destructive(old, new.ask):
            expected = f"{old.address} has failed, and is left to its reschedule policy"
            breach = Breach(expected, "an update replaced it")
            failed_first = not step.is_burst or not (step.earlier(old) or old).holds
            is_clear = failed_first and len(step.versions(new.job.id)) < 3
            yield breach if is_clear else CHANGED_IN_BURST
    for alloc, job, group in updates(step):
        candidate = (
            None if is_destructive(alloc, group) else _trial_in_place(step, alloc, job, group)
        )
        if candidate is None:
            continue
        # A version in between may have needed a restart.
        doubt = CHANGED_IN_BURST if len(step.versions(job.id)) > 2 else None
        breach = Breach(f"{alloc.address} takes the new version in place", "it was stopped")
        yield doubt or _doubt_about_trial(step, alloc, candidate) or breach


@step_rule(
    "progress.updated",
    "Once its job is evaluated, an allocation that can take the new version in place has taken it.",
    rank=6120,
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
        if not (group and is_known_live(alloc)) or is_destructive(alloc, group):
            continue
        candidate = _trial_in_place(step, alloc, job, group)
        if candidate and alloc.previous and group.update.canary and not step.earlier(alloc):
            yield STAND_IN
        elif candidate:
            yield _doubt_about_trial(step, alloc, candidate) or Breach(
                f"{alloc.address} takes the new version in place", "it runs the old one"
            )


def _trial_in_place(step: Step, alloc: Alloc, job: Job, group: Group) -> Candidate | None:
    """Its own node under the new version, if that had room for it all through the step. It keeps
    its grant, so the node need not be eligible, and what was stopping already is no bar."""
    kept, side = updated_in_place(alloc, job), step.before if step.earlier(alloc) else step.after
    holders = [it for it in side.allocs.values() if it.live and it.id != alloc.id]
    if kept.grant != alloc.grant or exclusive_ports(kept) != exclusive_ports(alloc):
        # It asks for more, which whatever else the step placed or updated may have taken first.
        holders += [it for it in step.placed if alloc.id not in (it.id, it.previous)]
        holders += [
            new for old, new in step.updated if new.id != alloc.id and new.grant != old.grant
        ]
    cluster, node = step.after, step.after.nodes[alloc.node]
    if not job.per_node:
        cluster = with_node(cluster, replace(node, eligible=True))
    slot = Slot(group, alloc.index, node=node.name)
    found = (it for it in candidates_among(cluster, job, slot, holders) if it.has_room)
    return next((it for it in found if still_fits(alloc, kept, node, it.holders)), None)


def _doubt_about_trial(step: Step, alloc: Alloc, candidate: Candidate) -> Exemption | None:
    """Why an update in place may have been tried on another state than the cluster shows."""
    job, group = candidate.job, candidate.slot.group
    was_unfit = any(
        unsuitable(job, group, it) or (job.per_node and not it.eligible)
        for it in step.states(alloc.node)
    )
    has_moved = any(has_changed_value(step, it, step.after.nodes) for it in limits(job, group))
    if was_unfit or has_moved:
        return CHANGED_IN_BURST
    if step.was_silent(alloc.node) and (not alloc.live or job.type == "sysbatch"):
        return RECONNECTING_NODE
    return DEVICE_ORDER if candidate.order_matters else None


@step_rule(
    "disruption.restarts",
    "A change that needs a restart is not taken in place.",
    rank=6080,
    only_if="changed",
    evidence=_KINDS_OF_UPDATE,
)
def restarts(step: Step) -> Iterator[Verdict]:
    for old, new in step.updated:
        if is_destructive(old, new.ask):
            expected = f"{old.address} is replaced, since its tasks have changed"
            yield Breach(expected, "it runs on, and is on record as the new version")


@step_rule(
    "disruption.max-parallel",
    "A rolling update replaces no more than `max_parallel` allocations until they are healthy, and "
    "none while its deployment is paused or failed, or its canaries await promotion.",
    rank=5090,
    only_if="stopped",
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
        if step.has_changed_job(job_id):
            yield CHANGED_IN_BURST
            continue
        state = f" in a deployment that is {deployment.status}" if deployment else ""
        expected = f"at most {most} of {job_id}.{group.name} may be replaced now{state}"
        yield Breach(expected, f"{len(stopped)} were: {names(stopped)}")


def _governing(step: Step, job_id: str) -> Deployment | None:
    """The deployment that the step's plans were made under. It can succeed in the step of its last
    replacement, since a healthy member still counts after it was evicted or stopped."""
    old = step.before.deployment_of(job_id)
    is_current = old is not None and old.version == step.after.jobs[job_id].version
    ended = step.after.deployments.get(old.id) if old and is_current else None
    return step.after.deployment_of(job_id) or ended


def _budget(step: Step, job: Job, group: Group, deployment: Deployment | None) -> int:
    """How many may be replaced in one plan."""
    after, name = step.after, group.name
    rollout = deployment.groups.get(name) if deployment else None
    old = step.before.deployments.get(deployment.id) if deployment else None
    if old and deployment and old.status == deployment.status != "running":
        return 0
    if job.per_node and rollout and rollout.canarying:
        own = (it for it in step.before.allocs_of(job.id) if it.job == job and it.group == name)
        placed = sum(it.canary and after.allocs.get(it.id, it).live for it in own)
        return max(0, rollout.canaries - placed)
    if not job.per_node and group.update.canary and not (rollout and rollout.promoted):
        return 0
    waiting = sum(
        (it.deployment, it.group, it.live) == (deployment.id, name, True)
        and not after.allocs.get(it.id, it).healthy
        and after.allocs.get(it.id, it).live
        for it in step.before.allocs.values()
        if deployment
    )
    return max(0, group.update.max_parallel - waiting)
