"""The `status` rules for what a real server's dry run says that it would do."""

from collections.abc import Iterator

from allocheck.checks.rules.allocs import is_known_live
from allocheck.checks.rules.base import Breach, Exemption, Verdict, step_rule
from allocheck.checks.rules.candidates import candidates_among
from allocheck.checks.rules.missing import missing
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.feasibility import covers
from allocheck.spec.allocation.job_events import with_job
from allocheck.spec.allocation.slots import Slot, fills_slot
from allocheck.spec.model import Alloc, Cluster, Group, Job, replace
from allocheck.spec.model.events import DryRun, job_id_of
from allocheck.spec.model.metrics import Planned
from allocheck.spec.preemption.priorities import may_evict
from allocheck.spec.rollouts.limits import deploys
from allocheck.spec.rollouts.updates import needs_restart

UNSETTLED = Exemption(
    "group-unsettled",
    "The group of a dry run has an allocation that is failed, finished, unknown, outdated, a "
    "canary or on a node that takes no work, or its deployment is halted.",
    "Docs, `job plan`: they define the counts only for creating, updating and destroying.",
)


@step_rule(
    "status.plan",
    "A dry run counts rightly the allocations that it would create, destroy, update and leave "
    "alone, and says of each changed count and task what it forces.",
    rank=8032,
    only_if="is_dry_run",
    evidence="Docs, `job plan`: the annotations of its diff.",
    exemptions=(UNSETTLED,),
    harmless=True,
    severity="minor",
)
def plan(step: Step) -> Iterator[Verdict]:
    if not (isinstance(step.event, DryRun) and step.after.planned):
        return
    cluster, job_id = step.after, job_id_of(step.event.change)
    trial = _trial(cluster, step.event)
    old, job = cluster.jobs.get(job_id), trial.jobs[job_id]
    for name, said in cluster.planned.items():
        was = old.group(name) if old else None
        yield from _wrong_forces(f"{job_id}.{name}", was, job.group(name), said)
    for group in job.groups:
        said, subject = cluster.planned.get(group.name, Planned()), f"{job_id}.{group.name}"
        if old and (was := old.group(group.name)):
            yield from _wrong_restarts(subject, was, group, said)
        own = [it for it in cluster.allocs_of(job_id) if it.group == group.name]
        if not _is_settled(cluster, job, own):
            yield UNSETTLED
            continue
        live = [it for it in own if it.live]
        for words, counted, allowed in _bounds(trial, job, group, live, said):
            if counted not in allowed:
                amount = allowed[0] if len(allowed) == 1 else f"{allowed[0]} to {allowed[-1]}"
                expected = f"the dry run of {subject} would {words} {amount}"
                yield Breach(expected, f"it counts {counted}")
                break


def _wrong_forces(
    subject: str, old: Group | None, new: Group | None, said: Planned
) -> Iterator[Breach]:
    gain = (new.count if new else 0) - (old.count if old else 0)
    true = {"": "create" if gain > 0 else "destroy"} if gain else {}
    if (group := old or new) and not (old and new):
        true |= {it.name: "create" if new else "destroy" for it in group.tasks}
    for key in sorted(true.keys() | said.forces.keys()):
        if (forced := true.get(key, "nothing")) != said.forces.get(key, "nothing"):
            part = f"task {key}" if key else "the count"
            expected = f"the dry run says that {part} of {subject} forces {forced}"
            yield Breach(expected, f"it says {said.forces.get(key, 'nothing')}")


def _wrong_restarts(subject: str, old: Group, new: Group, said: Planned) -> Iterator[Breach]:
    for was, task in ((a, b) for a in old.tasks for b in new.tasks if a.name == b.name):
        restarts = needs_restart(replace(old, tasks=(was,)), replace(old, tasks=(task,)))
        if said.restarts.get(task.name, False) != restarts:
            words = ("changes in place", "restarts")
            expected = f"the dry run says that task {task.name} of {subject} {words[restarts]}"
            yield Breach(expected, f"it says that it {words[not restarts]}")


def _is_settled(cluster: Cluster, job: Job, allocs: list[Alloc]) -> bool:
    deployment = cluster.deployment_of(job.id)
    if deployment and (
        deployment.status != "running" or any(it.canaries for it in deployment.groups.values())
    ):
        return False
    return all(
        is_known_live(it)
        and (it.job, it.canary, it.migration) == (cluster.jobs.get(job.id), False, "none")
        and cluster.nodes[it.node].takes_work
        and covers(job, cluster.nodes[it.node])
        for it in allocs
        if it.desired == "run"
        or fills_slot(it, job)
        or job.type in ("batch", "sysbatch")  # whose ended allocations count as left alone
        or it.client == "unknown"
    )


def _bounds(
    trial: Cluster, job: Job, group: Group, live: list[Alloc], said: Planned
) -> Iterator[tuple[str, int, range]]:
    """Each count in words, what the dry run gives for it, and what it may be."""

    def exactly(count: int) -> range:
        return range(count, count + 1)

    kept = (
        sum(it.index < group.count for it in live) if job.per_node else min(len(live), group.count)
    )
    restarts = bool(kept) and needs_restart(live[0].ask, group)
    is_paced = deploys(trial, job, group)
    yield "destroy", said.destroy, exactly(len(live) - kept)
    yield "keep or update", said.ignore + said.in_place + said.destructive, exactly(kept)
    if restarts:
        yield "update in place", said.in_place, exactly(0)
    if kept and live[0].job.spec != job.spec and not is_paced:
        yield "leave as they are", said.ignore, exactly(0)
    if kept and live[0].job.version == job.version:
        yield "leave as they are", said.ignore, exactly(kept)
    if job.per_node:
        vacant = sum(it.group.name == group.name for it in missing(trial, job.id))
        yield "create", said.create, range(vacant + 1)
        return
    canaries = group.update.canary if is_paced and kept else 0
    # An update in place that no longer fits needs a restart too, and so canaries.
    yield "place as canaries", said.canary, exactly(canaries) if restarts else range(canaries + 1)
    create = 0 if said.canary else group.count - kept
    yield "create", said.create, exactly(create)
    if restarts and is_paced:
        budget = 0 if canaries else max(0, group.update.max_parallel - create)
        yield "replace", said.destructive, exactly(min(kept, budget))


@step_rule(
    "status.victims",
    "A dry run lists what it would evict, and counts it. It lists only what the job may evict, and "
    "something if a group that it places has no room otherwise.",
    rank=8034,
    only_if="is_dry_run",
    evidence="Docs, preemption: `job plan` shows the allocations that would be preempted.",
    harmless=True,
    severity="minor",
)
def victims(step: Step) -> Iterator[Verdict]:
    if not (isinstance(step.event, DryRun) and step.after.planned):
        return
    cluster, job = step.after, _trial(step.after, step.event).jobs[job_id_of(step.event.change)]
    listed = next(iter(cluster.planned.values())).victims
    if (counted := sum(it.preemptions for it in cluster.planned.values())) != len(listed):
        yield Breach(
            f"the dry run of {job.id} counts its {len(listed)} victims", f"it counts {counted}"
        )
    for victim in (cluster.allocs[it] for it in listed if it in cluster.allocs):
        if not (job.type in cluster.preemption and may_evict(job, victim)):
            yield Breach(f"the dry run of {job.id} spares {victim.address}", "it lists it")
    others = [it for it in cluster.allocs.values() if it.live and it.job.id != job.id]
    for group in () if listed else job.groups:
        is_placed = cluster.planned.get(group.name, Planned()).create
        if is_placed and group.name not in cluster.forecast and not cluster.allocs_of(job.id):
            found = list(candidates_among(cluster, job, Slot(group, 0), others))
            if found and not any(
                it.has_room or it.order_matters or it.node.core_speeds for it in found
            ):
                expected = f"the dry run lists the victims that make room for {job.id}.{group.name}"
                yield Breach(expected, "it lists none")


def _trial(cluster: Cluster, event: DryRun) -> Cluster:
    return with_job(replace(cluster, commits=cluster.commits + 1), event.change)
