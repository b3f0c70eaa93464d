"""The `status` rules for a real server's own counts: an evaluation's metrics, and a dry run's."""

from collections import Counter
from collections.abc import Iterator

from allocheck.checks.rules.allocs import is_known_live
from allocheck.checks.rules.base import Breach, Exemption, Verdict, step_rule
from allocheck.checks.rules.exemptions import RECONNECTING_NODE, STALE_SNAPSHOT
from allocheck.checks.rules.missing import missing
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.feasibility import covers
from allocheck.spec.allocation.job_events import with_job
from allocheck.spec.allocation.slots import fills_slot
from allocheck.spec.model import Alloc, Cluster, Group, Job, replace
from allocheck.spec.model.events import DryRun, NodeUp, job_id_of
from allocheck.spec.model.metrics import Failure, Metrics, Planned
from allocheck.spec.rollouts.limits import deploys
from allocheck.spec.rollouts.updates import needs_restart

OLDER_REACH = Exemption(
    "older-version-searched",
    "The job has allocations of a version with other datacenters or another pool, whose "
    "replacements are sought there.",
    "Source: `computePlacements` changes its nodes for a downgraded job.",
)
UNSETTLED = Exemption(
    "group-unsettled",
    "The group of a dry run has an allocation that is failed, finished, unknown, outdated, a "
    "canary or on a node that takes no work, or its deployment is halted.",
    "Docs, `job plan`: they define the counts only for creating, updating and destroying.",
)
_DOCS = "Docs, `job status` and `eval status`: placement failures, and queued allocations."


@step_rule(
    "status.metrics",
    "The report of a failed placement adds up: it has looked at each ready node in the job's "
    "reach, and gives one reason for each.",
    rank=8022,
    evidence=_DOCS,
    exemptions=(STALE_SNAPSHOT, RECONNECTING_NODE, OLDER_REACH),
    harmless=True,
    severity="minor",
)
def metrics(step: Step) -> Iterator[Verdict]:
    for job, said in _reports(step):
        for name, it in said.failures.items():
            subject = f"the failure of {job.id}.{name}"
            if (it.filtered, it.exhausted) != (it.filter_reasons, it.exhaustion_reasons):
                expected = f"{subject} has reasons for {it.filtered + it.exhausted} nodes"
                yield Breach(expected, f"it has {it.filter_reasons + it.exhaustion_reasons}")
            elif it.filtered + it.exhausted != it.evaluated:
                expected = f"{subject} accounts for the {it.evaluated} nodes that it evaluated"
                yield Breach(expected, f"{it.filtered} are filtered, and {it.exhausted} exhausted")
            elif not job.per_node:  # whose nodes are searched one at a time
                yield from _wrong_nodes(step, job, subject, it)


def _reports(step: Step) -> Iterator[tuple[Job, Metrics]]:
    jobs = step.after.jobs
    return ((jobs[key], it) for key, it in step.after.metrics.items() if key in jobs)


def _wrong_nodes(step: Step, job: Job, subject: str, said: Failure) -> Iterator[Verdict]:
    nodes = (it for it in step.after.nodes.values() if it.takes_work and covers(job, it))
    ready = Counter(it.datacenter for it in nodes)
    if (ready, ready.total()) == (said.available, said.evaluated):
        return
    reaches = {(it.job.datacenters, it.job.pool) for it in step.after.allocs_of(job.id)}
    if step.is_racing:
        yield STALE_SNAPSHOT
    elif isinstance(step.event, NodeUp):
        yield RECONNECTING_NODE
    elif reaches - {(job.datacenters, job.pool)} and step.after.deployment_of(job.id):
        yield OLDER_REACH
    else:
        observed = f"it evaluated {said.evaluated}, of {sum(said.available.values())} available"
        yield Breach(f"{subject} has looked at {ready.total()} nodes", observed)


@step_rule(
    "status.queued",
    "An evaluation of a service or batch job counts as queued just the allocations that it failed "
    "to place, and names the blocked evaluation that will try them again.",
    rank=8024,
    evidence=_DOCS,
    harmless=True,
    severity="minor",
)
def queued(step: Step) -> Iterator[Verdict]:
    for job, said in _reports(step):
        if job.per_node:
            continue
        for name in sorted(said.failures.keys() | said.queued.keys()):
            unplaced = said.failures[name].unplaced if name in said.failures else 0
            if unplaced != (counted := said.queued.get(name, 0)):
                expected = f"{job.id}.{name} has {unplaced} queued, as its failure says"
                yield Breach(expected, f"its evaluation counts {counted}")
        if said.failures and not said.names_blocked:
            yield Breach(f"the evaluation of {job.id} names its blocked one", "it names none")


@step_rule(
    "status.plan",
    "A dry run counts rightly the allocations that it would create, destroy, update and leave "
    "alone, and says of each changed task whether it would restart.",
    rank=8032,
    evidence="Docs, `job plan`: the annotations of its diff.",
    exemptions=(UNSETTLED,),
    harmless=True,
    severity="minor",
)
def plan(step: Step) -> Iterator[Verdict]:
    if not (isinstance(step.event, DryRun) and step.after.planned):
        return
    cluster, job_id = step.after, job_id_of(step.event.change)
    trial = with_job(replace(cluster, commits=cluster.commits + 1), step.event.change)
    old, job = cluster.jobs.get(job_id), trial.jobs[job_id]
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
