"""Witnesses of how events are taken in and answered: intake, statuses, dry runs and the ledger."""

from allocheck.checks.rules.step import Step
from allocheck.checks.witnesses.base import NEW_VERSION, Among, either
from allocheck.checks.witnesses.subjects import the_event
from allocheck.spec.model import Cluster, Workload
from allocheck.spec.model import events as ev

_each_ledger_event = Among(lambda it: [it.event] if isinstance(it.event, ev.LedgerEvent) else [])


@the_event("intake.update", "a job that was running was submitted again", NEW_VERSION | {"scaling"})
def _update(step: Step, event: ev.Event) -> object:
    return isinstance(event, ev.JobEdit) and step.sent.jobs is not step.before.jobs


@the_event("intake.report", "a client's report changed an allocation")
def _report(step: Step, event: ev.Event) -> object:
    return isinstance(event, ev.ClientEvent)


@the_event("evaluation.several-plans", "one event led to placements by several plans")
def _several_plans(step: Step, event: ev.Event) -> object:
    return _plans_in(step) > 1


@the_event("evaluation.burst", "events in a burst led to several plans", "bursts")
def _burst(step: Step, event: ev.Event) -> object:
    return isinstance(event, ev.Together) and _plans_in(step) > 1


def _plans_in(step: Step) -> int:
    """An adapter need not number its commits, but each plan is for one job."""
    return len({(alloc.placed_in, alloc.job.id) for alloc in step.placed})


# An adapter is not asked for `refusals` or `statuses`.
@the_event("status.reason", "a failed placement named a resource", never_on=("adapter",))
def _reason(step: Step, event: ev.Event) -> object:
    return any(any(groups.values()) for groups in step.after.refusals.values())


@the_event(
    "status.prefix",
    "a job died while one whose ID begins alike waited",
    "prefixes",
    either("stopping", "batch"),
    never_on=("adapter",),
)
def _prefix(step: Step, event: ev.Event) -> object:
    dead = (job_id for job_id, it in step.after.statuses.items() if it.status == "dead")
    return any(other != it and other.startswith(it) for it in dead for other in step.after.blocked)


@the_event("purity.dry-run-refused", "a dry run could not place a group", "dry-run")
def _dry_run_refused(step: Step, event: ev.Event) -> object:
    return isinstance(event, ev.DryRun) and step.after.forecast


@the_event("purity.dry-run-preempting", "a dry run ran with preemption on", "dry-run", "preemption")
def _dry_run_preempting(step: Step, event: ev.Event) -> object:
    return isinstance(event, ev.DryRun) and {"service", "batch"} & step.after.preemption


@the_event("purity.dry-run-regroups", "a dry run added or removed a group", "dry-run", "groups")
def _dry_run_regroups(step: Step, event: ev.Event) -> object:
    return isinstance(event, ev.DryRun) and isinstance(event.change, ev.AddGroup | ev.RemoveGroup)


@the_event(
    "agreement.choice",
    "both sides placed an allocation on a cluster of several nodes",
    never_on=("nomad", "adapter"),
)
def _choice(step: Step, event: ev.Event) -> object:
    return step.reference is not None and step.placed and len(step.after.nodes) > 1


def _workload(cluster: Cluster, event: ev.LedgerEvent) -> Workload | None:
    return cluster.nodes[event.node].workloads.get(event.workload)


def _increased(step: Step, event: ev.LedgerEvent) -> Workload | None:
    old, new = _workload(step.before, event), _workload(step.after, event)
    return new if old and new and new.reserved > old.reserved else None


@_each_ledger_event("elastic.refused", "a workload was refused for the budget", "elastic")
def _refused(step: Step, event: ev.LedgerEvent) -> object:
    return isinstance(event, ev.AddWorkload) and not (event.trial or _workload(step.after, event))


@_each_ledger_event("elastic.partial", "an increase was granted in part", "elastic")
def _partial(step: Step, event: ev.LedgerEvent) -> object:
    return (workload := _increased(step, event)) and workload.pressure


@_each_ledger_event("elastic.forced", "a forced minimum took a node over budget", "elastic")
def _forced(step: Step, event: ev.LedgerEvent) -> object:
    workload = _increased(step, event)
    account = workload and step.after.accounts[f"{event.node}/{workload.resource}"]
    return account and account.reserved > account.budget


@_each_ledger_event("elastic.buffer", "a first request or a migration cleared a buffer", "elastic")
def _buffer(step: Step, event: ev.LedgerEvent) -> object:
    return (old := _workload(step.before, event)) and old.buffer and _workload(step.after, event)


@_each_ledger_event("elastic.woke", "a workload's shrinking let a blocked job in", "elastic")
def _woke(step: Step, event: ev.LedgerEvent) -> object:
    return step.placed
