"""The target holds what the event sent, and nothing that no event sent.

Every other rule reads the jobs, nodes and reports that the target shows. These tie them to the
events, so that a scheduler cannot pass by dropping what it was asked.
"""

from collections.abc import Iterator

from allocheck.checks.rules import normal_form
from allocheck.checks.rules.base import Breach, Exemption, Verdict, step_rule
from allocheck.checks.rules.client_reports import WITHOUT_CLIENTS, is_same_time, unreported_changes
from allocheck.checks.rules.differences import mismatches
from allocheck.checks.rules.step import Step
from allocheck.spec.history.versions import is_stale
from allocheck.spec.intake import why_no_op
from allocheck.spec.model import Alloc, Cluster, Deployment, Draining
from allocheck.spec.model import events as ev

_SETTINGS = ("preemption", "algorithm", "oversubscription", "node_limit", "choice_seed", "release")
_API = "Docs, HTTP API: a write that is answered without an error has been committed."

REVERTED = Exemption(
    "reverted-meanwhile",
    "A deployment of the job failed in the same step, and `auto_revert` replaced what was sent.",
    "Docs, update block: `auto_revert`.",
)
SCALED_IN_DEPLOYMENT = Exemption(
    "scaled-during-deployment",
    "A burst scaled a job whose deployment had begun meanwhile.",
    "Source: the job endpoint's `Scale` refuses while a deployment is active.",
)
SUBJECT_GONE = Exemption(
    "subject-gone",
    "A deadline, a watcher or a plan of the same burst may have taken the event's subject away "
    "just before it arrived.",
    "Source: the deployment endpoint's `Promote`, `Pause` and `Fail` refuse one that has ended.",
)
PURGE_IS_STOP = Exemption(
    "purge-is-stop",
    "Such a target keeps a purged job as stopped, or drops a stopped one.",
    "Docs, `job stop`: the two differ only in whether the job can still be read.",
)
OWN_SETTINGS = Exemption(
    "own-default-settings",
    "A target's first answer shows scheduler settings of its own.",
    "An adapter's `reset` returns a bare `Cluster()`, which has Nomad's defaults.",
)
COLLECTED = Exemption(
    "deployment-collected",
    "A deployment that had ended, and that has no live allocation, is gone.",
    "Docs, server block: `deployment_gc_threshold`. Source: `deploymentGC`.",
)


@step_rule(
    "intake.job",
    "After a job is submitted, scaled, reverted, launched, stopped or purged, the target holds "
    "what was sent.",
    rank=2010,
    evidence=_API,
    exemptions=(REVERTED, PURGE_IS_STOP),
)
def job(step: Step) -> Iterator[Verdict]:
    for job_id in sorted(_jobs_sent(step) - step.collected):
        for verdict in _job_differences(step, job_id):
            yield REVERTED if _has_reverted(step, job_id) else verdict


def _jobs_sent(step: Step) -> set[str]:
    events = [each.event for each in step.accepted]
    changed = {ev.job_id_of(it) for it in events if isinstance(it, ev.JobChange)}
    changed |= {
        key for it in step.accepted if isinstance(it.event, ev.ChildEvent) for key in it.evaluates
    }
    # To bring a launch's time, the driver submits the parent with another schedule, and back.
    return changed | {it.job for it in events if isinstance(it, ev.StopJob | ev.Launch)}


def _has_reverted(step: Step, job_id: str) -> bool:
    failed = any(new.job == job_id for _, new in step.deployments_turned("failed"))
    versions = filter(None, (step.before.jobs.get(job_id), step.sent.jobs.get(job_id)))
    return failed and any(group.update.auto_revert for it in versions for group in it.groups)


def _job_differences(step: Step, job_id: str) -> Iterator[Verdict]:
    sent, held = step.sent.jobs.get(job_id), step.after.jobs.get(job_id)
    if sent == held:
        return
    is_over = all(it is None or it.stopped for it in (sent, held))
    if is_over and not (sent and held) and not step.has_clients:
        yield PURGE_IS_STOP
    else:
        pair = (it and normal_form.of_job(it) for it in (sent, held))
        yield from mismatches(f"job {job_id}", *pair)


@step_rule(
    "intake.node",
    "After a node registers, falls silent, comes back, is drained or changes its eligibility, the "
    "target holds what was sent.",
    rank=2020,
    evidence=_API,
)
def node(step: Step) -> Iterator[Verdict]:
    for name in sorted(_nodes_sent(step)):
        yield from _node_differences(step, name)


def _nodes_sent(step: Step) -> set[str]:
    events = [each.event for each in step.accepted]
    added = {it.node.name for it in events if isinstance(it, ev.AddNode)}
    return added | {it.node for it in events if isinstance(it, ev.NodeChange)}


def _node_differences(step: Step, name: str) -> Iterator[Breach]:
    sent, held = step.sent.nodes.get(name), step.after.nodes.get(name)
    if sent is held or sent == held:
        return
    yield from mismatches(f"node {name}", *(it and normal_form.of_node(it) for it in (sent, held)))
    if sent is None or held is None:
        return
    if not isinstance(step.event, ev.LedgerEvent):  # which elastic.grant judges
        yield from mismatches(f"node {name}.workloads", sent.workloads, held.workloads)
    # Whether a drain may end is for disruption.drain to judge.
    if held.drain and not _is_same_drain(step, sent.drain, held.drain):
        yield from mismatches(f"node {name}.drain", sent.drain, held.drain)


def _is_same_drain(step: Step, sent: Draining | None, held: Draining) -> bool:
    if sent is None or sent.ignore_system != held.ignore_system:
        return False
    if sent.deadline_at_s is None or held.deadline_at_s is None:
        return sent == held
    # All times that are past mean the same.
    deadlines = (max(it, step.before.now_s) for it in (sent.deadline_at_s, held.deadline_at_s))
    return is_same_time(step, *deadlines)


@step_rule(
    "intake.order",
    "An operator's order takes effect: to stop an allocation, to force a reschedule, to promote, "
    "pause, resume or fail a deployment, or to change the scheduler's settings. So does a wait.",
    rank=2040,
    evidence=_API,
)
def order(step: Step) -> Iterator[Verdict]:
    after = step.after
    for before, event, sent, *_ in step.accepted:
        if isinstance(event, ev.StopAlloc | ev.Evaluate) and sent.allocs is not before.allocs:
            for alloc in (it for it in sent.allocs.values() if it != before.allocs[it.id]):
                held = after.allocs.get(alloc.id)
                if held and held.desired == "run" and held.client == alloc.client:
                    yield from _unmarked(alloc, held)
        elif isinstance(event, ev.DeploymentEvent) and (old := before.deployment_of(event.job)):
            # In a burst, a later order, version or purge may have overruled it.
            if len([it for it in step.accepted if _concerns(it.event, event.job)]) == 1:
                yield from _disobeyed(event, old, after.deployments.get(old.id, old))
        elif isinstance(event, ev.SetPreemption | ev.Configure | ev.Vary):
            yield from _settings_differences(step)
        elif isinstance(event, ev.Wait) and after.now_s < sent.now_s - 1:
            yield Breach(f"the clock reads {sent.now_s} s", f"it reads {after.now_s} s")


def _concerns(event: ev.Event, job_id: str) -> bool:
    if isinstance(event, ev.JobChange):
        return ev.job_id_of(event) == job_id
    return isinstance(event, ev.DeploymentEvent | ev.StopJob) and event.job == job_id


def _unmarked(sent: Alloc, held: Alloc) -> Iterator[Breach]:
    if sent.migration != "none" == held.migration:
        yield Breach(f"{sent.address} is told to stop", "it is live")
    if sent.forced and not held.forced:
        yield Breach(f"{sent.address} is to be rescheduled, by force", "it is not")


def _disobeyed(event: ev.DeploymentEvent, old: Deployment, new: Deployment) -> Iterator[Breach]:
    subject = f"the deployment of {new.job}"
    if isinstance(event, ev.Promote):
        if any(it.canarying and new.groups[name].canarying for name, it in old.groups.items()):
            yield Breach(f"{subject} is promoted", "its canaries wait")
    elif isinstance(event, ev.FailDeployment):
        if new.status != "failed":
            yield Breach(f"{subject} has failed", f"it is {new.status}")
    elif new.status == old.status:
        ordered = "paused" if event.paused else "resumed"
        yield Breach(f"{subject} is {ordered}", f"it is {new.status}")


def _settings_differences(step: Step) -> Iterator[Breach]:
    for name in _SETTINGS:
        yield from mismatches(name, getattr(step.sent, name), getattr(step.after, name))


@step_rule(
    "intake.refusal",
    "An event is refused only for a valid reason.",
    rank=2000,
    evidence="Every event is valid, and has a subject, on the cluster as it was before the step.",
    exemptions=(SCALED_IN_DEPLOYMENT, SUBJECT_GONE),
)
def refusal(step: Step) -> Iterator[Verdict]:
    for each in step.after.rejected:
        event = step.events[each.position]
        if any(is_stale(step.before, it, event) for it in (step.before, *step.snapshots)):
            continue
        if isinstance(event, ev.Scale) and step.is_burst and _may_deploy(step, event.job):
            yield SCALED_IN_DEPLOYMENT
        elif (step.is_burst and isinstance(event, ev.DeploymentEvent)) or (
            step.has_timer_due and not step.is_burst and why_no_op(step.after, event)
        ):
            yield SUBJECT_GONE
        else:
            yield Breach("the event is taken", f"it is refused: {each.reason}")


def _may_deploy(step: Step, job_id: str) -> bool:
    versions = filter(None, step.versions(job_id))
    return any(group.update.max_parallel for it in versions for group in it.groups)


@step_rule(
    "intake.unchanged",
    "What only an event may change stays as it was without one: jobs, nodes, settings and a "
    "deployment's pause. No record is lost, and a deployment that has ended stays so.",
    rank=2050,
    evidence="Source: a `PlanResult`, all that a scheduler writes, holds only allocations and "
    "deployments.",
    exemptions=(WITHOUT_CLIENTS, PURGE_IS_STOP, OWN_SETTINGS, COLLECTED),
)
def unchanged(step: Step) -> Iterator[Verdict]:
    before, after = step.before, step.after
    for name in sorted((before.nodes.keys() | after.nodes.keys()) - _nodes_sent(step)):
        yield from _node_differences(step, name)
    for job_id in sorted(
        (before.jobs.keys() | after.jobs.keys()) - _jobs_sent(step) - step.collected
    ):
        old, new = before.jobs.get(job_id), after.jobs.get(job_id)
        if old is not new and not _has_reverted(step, job_id):  # which deployment.reverts judges
            yield from _job_differences(step, job_id)
            if old and new:
                yield from mismatches(f"the version of {job_id}", old.version, new.version)
    for breach in _settings_differences(step):
        yield OWN_SETTINGS if before == Cluster() else breach
    if after.now_s < before.now_s:
        yield Breach(f"the clock reads {before.now_s} s or more", f"it reads {after.now_s} s")
    for alloc in (it for it in before.allocs.values() if it.id not in after.allocs):
        yield from unreported_changes(step, alloc)
    for deployment in before.deployments.values():
        if deployment.job not in step.purged:
            yield from _unsent_to_deployment(step, deployment, after.deployments.get(deployment.id))


def _unsent_to_deployment(step: Step, old: Deployment, new: Deployment | None) -> Iterator[Verdict]:
    subject, job = f"the deployment of {old.job}", step.after.jobs.get(old.job)
    if new is None:
        is_in_use = any(it.live and it.deployment == old.id for it in step.after.allocs.values())
        is_kept = old.active or is_in_use
        yield Breach(f"{subject} stays on record", "it is gone") if is_kept else COLLECTED
        return
    is_ordered = ev.Pause(old.job, new.status == "paused") in step.events
    is_superseded = job is None or job.version != old.version
    if new.status != old.status and (
        not old.active
        or (new.active and not is_ordered)
        or (new.status == "cancelled" and not is_superseded)
    ):
        yield Breach(f"{subject} stays {old.status}", f"it is {new.status}")
