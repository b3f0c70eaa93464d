"""What a scheduler says about a job is true."""

from collections import Counter
from collections.abc import Iterator, Mapping

from allocheck.checks.rules.allocs import is_known_live
from allocheck.checks.rules.base import Breach, Exemption, Verdict, rest_rule, state_rule, step_rule
from allocheck.checks.rules.candidates import Candidate, candidates_among, may_starve
from allocheck.checks.rules.evaluation import incidents
from allocheck.checks.rules.exemptions import DEVICE_ORDER, STALE_SNAPSHOT
from allocheck.checks.rules.missing import missing
from allocheck.checks.rules.refusals import refused_nodes
from allocheck.checks.rules.step import Step, once_a_step
from allocheck.spec.allocation.job_events import with_job
from allocheck.spec.allocation.resources import shortage
from allocheck.spec.allocation.status import status_of
from allocheck.spec.model import Cluster, Job, JobStatus, replace, with_allocs
from allocheck.spec.model.events import DryRun, job_id_of
from allocheck.spec.preemption.priorities import may_evict
from allocheck.spec.rollouts.updates import is_destructive, updated_in_place

REPORT_OUTDATED = Exemption(
    "report-outdated",
    "Another plan or a timer may have changed the nodes since the failure was reported.",
    "Source: `AllocMetric` records what one evaluation saw.",
)
NO_FORECAST = Exemption(
    "no-forecast",
    "The target ranks in its own way, and need not forecast.",
    "An adapter that claims `dry-run` promises only that a dry run changes nothing.",
)


@rest_rule(
    "status.job",
    "A job is running while it has a live allocation, pending while an evaluation of it waits, and "
    "otherwise dead. A system, periodic or parameterized job is running until it is stopped. "
    "From 2.0.1, so is a job with an active deployment.",
    rank=8040,
    evidence="Docs, job concepts: job status. Source: `getJobStatus`.",
    harmless=True,
    severity="minor",
)
def job_status(step: Step) -> Iterator[Verdict]:
    for job_id, said in step.after.statuses.items():
        [true] = _true_status(step, job_id)
        if said.status != true.status:
            yield Breach(f"{job_id} is {true.status}", f"it reads {said.status}")


@state_rule(
    "status.summary",
    "A job's summary counts its allocations by client status.",
    rank=8050,
    evidence="Source: `ReconcileJobSummaries` rebuilds a summary in just this way.",
    harmless=True,
    severity="minor",
)
def summary(step: Step) -> Iterator[Verdict]:
    for job_id, said in step.after.statuses.items():
        [true] = _true_status(step, job_id)
        if said.summary != true.summary:
            expected = f"the summary of {job_id} counts {_in_words(true.summary)}"
            yield Breach(expected, f"it counts {_in_words(said.summary)}")


@rest_rule(
    "status.children",
    "A periodic or parameterized job counts its pending and running children, and no fewer dead "
    "ones than there are.",
    rank=8052,
    evidence="Docs, `job status`: the summary of a job's children.",
    harmless=True,
    severity="minor",
)
def children(step: Step) -> Iterator[Verdict]:
    jobs, statuses = step.after.jobs, step.after.statuses
    for parent in (jobs[it] for it in statuses if jobs[it].is_parent):
        own = (it for it in jobs.values() if it.parent == parent.id and it.created > parent.created)
        true, said = (
            Counter[str](statuses[it.id].status for it in own),
            statuses[parent.id].children,
        )
        # A child that is purged or collected stays counted as dead.
        if Counter({**said, "dead": min(said.get("dead", 0), true["dead"])}) != true:
            expected = f"{parent.id} counts as its children {_in_words(true)}"
            yield Breach(expected, f"it counts {_in_words(said)}")


@once_a_step
def _true_status(step: Step, job_id: str) -> Iterator[JobStatus]:
    yield status_of(step.after, step.after.jobs[job_id], step.after.statuses[job_id].waiting)


def _in_words(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {key}" for key, count in sorted(counts.items())) or "nothing"


@state_rule(
    "status.references",
    "What an evaluation or allocation refers to exists.",
    rank=1000,
    only_if="has_incidents",
    evidence="Docs, HTTP API: an evaluation's `DeploymentID` can be read back.",
    harmless=True,
    severity="minor",
)
def references(step: Step) -> Iterator[Verdict]:
    return incidents(step, "dangling", "the {where} exists")


@step_rule(
    "status.refusal",
    "A failed placement is reported only for a group that lacks something; if a suitable node "
    "lacks room, the report names a resource.",
    rank=8020,
    evidence="Docs, `job status`: placement failures, and the dimensions that were exhausted.",
    exemptions=(STALE_SNAPSHOT, REPORT_OUTDATED, DEVICE_ORDER),
    harmless=True,
    severity="minor",
)
def refusal(step: Step) -> Iterator[Verdict]:
    after = step.after
    for job_id, groups in after.refusals.items():
        for name in (it for it in groups if _is_whole(after, job_id, it)):
            untrue = Breach(f"{job_id}.{name} lacks nothing", "its evaluation reports a failure")
            yield STALE_SNAPSHOT if step.is_racing else untrue
        for name in (it for it in groups if not groups[it] and job_id in after.jobs):
            for breach in _unexplained_failure(step, after.jobs[job_id], name):
                yield STALE_SNAPSHOT if step.is_racing and breach is not DEVICE_ORDER else breach


def _with_updates_in_place(cluster: Cluster, job: Job) -> Cluster:
    """The cluster with every update made that needs no restart: they need no new allocation."""
    kept = (
        updated_in_place(it, job)
        for it in cluster.allocs_of(job.id)
        if it.live and (group := job.group(it.group)) and not is_destructive(it, group)
    )
    return with_allocs(cluster, kept)


def _is_whole(cluster: Cluster, job_id: str, name: str) -> bool:
    """Whether a service or batch group runs its count of the present version, and nothing else."""
    job = cluster.jobs.get(job_id)
    group = job.group(name) if job and not job.per_node else None
    own = [it for it in cluster.allocs_of(job_id) if it.group == name and it.desired == "run"]
    is_sound = all(is_known_live(it) and it.job == job and not it.canary for it in own)
    is_complete = group is not None and len(own) == group.count
    return is_complete and is_sound and not missing(cluster, job_id)


def _unexplained_failure(step: Step, job: Job, name: str) -> Iterator[Verdict]:
    """What is wrong with a reported failure that names no resource."""
    after, found = step.after, refused_nodes(step, job.id)
    own = [it for it in found if isinstance(it, Candidate) and it.slot.group.name == name]
    touched = any(it.job.id == job.id for it in (*step.placed, *step.stopped))
    runs = any(is_known_live(it) and it.group == name for it in after.allocs_of(job.id))
    may_lack = own or touched or any(isinstance(it, Exemption) for it in found)
    if job.per_node and runs and not may_lack:
        expected = f"{job.id}.{name} runs wherever it may, and no failure is reported"
        yield Breach(expected, "its evaluation reports one")
    elif any(may_starve(it.node, it.slot.group, []) for it in own):
        yield DEVICE_ORDER
    elif full := next((it for it in own if not it.has_room), None):
        reason = shortage(full.node, full.slot.group, full.holders)
        expected = f"the failure of {job.id}.{name} says that a node is short of {reason}"
        breach = Breach(expected, "it names no resource")
        yield breach if _is_report_current(step, job.id) else REPORT_OUTDATED


def _is_report_current(step: Step, job_id: str) -> bool:
    """Whether the nodes are as its evaluation left them."""
    changed = (*step.placed, *step.stopped)
    plans = {it.placed_in for it in step.placed}
    return not step.has_timer_due and len(plans) < 2 and all(it.job.id == job_id for it in changed)


@step_rule(
    "status.forecast",
    "A dry run of a service or batch job reports a group whose next allocation fits nowhere, and "
    "no group that lacks nothing.",
    rank=8030,
    only_if="is_dry_run",
    evidence="Docs, `job plan`: the scheduler's dry run warns of what it could not place.",
    exemptions=(NO_FORECAST,),
    harmless=True,
    severity="minor",
)
def forecast(step: Step) -> Iterator[Verdict]:
    if not isinstance(step.event, DryRun):
        return
    if not step.ranks_like_nomad:
        yield NO_FORECAST
        return
    trial = with_job(replace(step.after, commits=step.after.commits + 1), step.event.change)
    job = trial.jobs[job_id_of(step.event.change)]
    # The least that can be in its way: neither its own allocations nor its possible victims.
    others = (it for it in trial.allocs.values() if it.live and it.job.id != job.id)
    holders = [it for it in others if not (job.type in trial.preemption and may_evict(job, it))]
    slots = [] if job.per_node else missing(_with_updates_in_place(trial, job), job.id)
    for slot in (it for it in slots if it.previous is None):
        found = candidates_among(trial, job, slot, holders)
        has_hope = any(it.has_room or it.order_matters or it.node.core_speeds for it in found)
        if not has_hope and slot.group.name not in step.after.forecast:
            expected = f"the dry run reports that {job.id}.{slot.group.name} fits nowhere"
            yield Breach(expected, "it does not")
    for name in sorted(step.after.forecast):
        if (group := job.group(name)) is None or not group.count or _is_whole(trial, job.id, name):
            yield Breach(f"{job.id}.{name} lacks nothing", "the dry run reports it")
