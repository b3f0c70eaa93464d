"""Witnesses of what happens to running work: deployments, drains, disconnects and reschedules."""

from allocheck.checks.rules.deployment import promoted_groups
from allocheck.checks.rules.reconnect import returned
from allocheck.checks.rules.reschedule import reschedules
from allocheck.checks.rules.step import Step
from allocheck.checks.witnesses.base import NEW_VERSION, TIME, Among, Need, either
from allocheck.checks.witnesses.subjects import each_placement, predecessor, the_event
from allocheck.spec.model import Alloc, Deployment
from allocheck.spec.model import events as ev
from allocheck.spec.model.releases import Release
from allocheck.spec.rescheduling.backoff import due_at_s
from allocheck.spec.rollouts.limits import is_old_client

_CANARIES: tuple[Need, ...] = ("deployments", "canaries")
_FAILURES: tuple[Need, ...] = ("failures", "reschedule")
_Pair = tuple[Alloc, Alloc]

_each_deployment = Among(lambda step: step.before.deployments.values())  # as it was
_each_failure = Among(lambda step: [new for _, new in step.deployments_turned("failed")])
_each_stop = Among(lambda step: step.stopped)
_each_change = Among(lambda step: step.changed)
_each_mark = Among(lambda step: [b for a, b in step.changed if a.migration != b.migration])
_each_return = Among(lambda step: [original for original, others in returned(step) if others])
_each_reschedule = Among(reschedules)


@the_event("deployment.succeeded", "a deployment succeeded", "deployments")
def _succeeded(step: Step, event: ev.Event) -> object:
    return any(step.deployments_turned("successful"))


@each_placement("deployment.rolled", "a health report let an update go on", "deployments")
def _rolled(step: Step, alloc: Alloc) -> object:
    return isinstance(step.event, ev.ReportHealth) and _is_rolling_update(step, alloc)


def _is_rolling_update(step: Step, alloc: Alloc) -> object:
    previous = predecessor(step, alloc)
    return alloc.deployment and previous and previous.job.version != alloc.job.version


@the_event("deployment.cancelled", "a new version cancelled a deployment", "deployments")
def _cancelled(step: Step, event: ev.Event) -> object:
    return any(step.deployments_turned("cancelled"))


@_each_failure(
    "deployment.failed",
    "an unhealthy allocation failed a deployment",
    "deployments",
    # Older releases wait for the deadline, if there is one.
    release_needs=lambda it: () if it.deployments_fail_early else (TIME | {"no-deadline"},),
)
def _failed(step: Step, deployment: Deployment) -> object:
    is_unhealthy = any(it.unhealthy for it in deployment.groups.values())
    return is_unhealthy and not isinstance(step.event, ev.FailDeployment)


@_each_failure("deployment.overdue", "a deployment missed its deadline", "deployments", TIME)
def _overdue(step: Step, deployment: Deployment) -> object:
    is_unhealthy = any(it.unhealthy for it in deployment.groups.values())
    return not is_unhealthy and not isinstance(step.event, ev.FailDeployment)


@_each_deployment(
    "deployment.paused-past-deadline", "a pause outlasted a deadline", "deployments", TIME
)
def _paused_past_deadline(step: Step, old: Deployment) -> object:
    now_s, groups = step.after.now_s, step.after.deployments.get(old.id, old).groups.values()
    return old.status == "paused" and any((it.deadline_at_s or now_s) < now_s for it in groups)


@_each_failure("deployment.reverted", "a failed deployment brought a version back", "deployments")
def _reverted(step: Step, deployment: Deployment) -> object:
    return step.after.jobs[deployment.job].version != deployment.version


@each_placement("deployment.canary", "a canary was placed", *_CANARIES)
def _canary(step: Step, alloc: Alloc) -> object:
    return alloc.canary


@_each_stop(
    "deployment.canary-moved",
    "a canary was migrated or lost",
    *_CANARIES,
    either("drains", "alloc-stop", "node-down"),
)
def _canary_moved(step: Step, alloc: Alloc) -> object:
    return alloc.canary and (alloc.migration != "none" or alloc.client == "lost")


@_each_deployment("deployment.promoted", "an operator promoted canaries", *_CANARIES)
def _promoted(step: Step, old: Deployment) -> object:
    return isinstance(step.event, ev.Promote) and promoted_groups(step, old)


@_each_deployment("deployment.auto-promoted", "canaries promoted themselves", *_CANARIES)
def _auto_promoted(step: Step, old: Deployment) -> object:
    return not isinstance(step.event, ev.Promote) and promoted_groups(step, old)


@each_placement(
    "deployment.system",
    "a system job was updated in a deployment",
    "system",
    "system-deployments",
    NEW_VERSION,
)
def _system(step: Step, alloc: Alloc) -> object:
    return alloc.job.per_node and _is_rolling_update(step, alloc)


@_each_mark("disruption.drain-paced", "a drain moved one allocation and kept another", "drains")
def _drain_paced(step: Step, alloc: Alloc) -> object:
    is_kept = any(it.job.id == alloc.job.id for it in step.live_by_node.get(alloc.node, ()))
    return is_kept and alloc.job.type != "batch" and not isinstance(step.event, ev.StopAlloc)


@_each_mark("disruption.drain-forced", "a drain's deadline stopped batch work", "drains", "batch")
def _drain_forced(step: Step, alloc: Alloc) -> object:
    return alloc.job.type == "batch" and not isinstance(step.event, ev.StopAlloc)


@the_event("disruption.drain-finished", "a drain ended when its last allocation did", "drains")
def _drain_finished(step: Step, event: ev.Event) -> object:
    return isinstance(event, ev.ConfirmStop) and any(
        it.drain and not step.after.nodes[it.name].drain for it in step.before.nodes.values()
    )


@the_event("disruption.drain-cancelled", "a drain was cancelled", "drains")
def _drain_cancelled(step: Step, event: ev.Event) -> object:
    return isinstance(event, ev.CancelDrain)


@_each_mark("disruption.stopped-alone", "an operator stopped one allocation", "alloc-stop")
def _stopped_alone(step: Step, alloc: Alloc) -> object:
    return isinstance(step.event, ev.StopAlloc)


@_each_change("reconnect.unknown", "an allocation turned unknown", "disconnects")
def _unknown(step: Step, change: _Pair) -> object:
    return change[0].client != "unknown" and change[1].client == "unknown"


@_each_change("reconnect.expired", "an unknown allocation was lost", "disconnects", TIME)
def _expired(step: Step, change: _Pair) -> object:
    return change[0].client == "unknown" and change[1].client == "lost"


@_each_change("reconnect.returned", "an unknown allocation came back", "disconnects")
def _returned(step: Step, change: _Pair) -> object:
    return change[0].client == "unknown" and change[1].client not in ("unknown", "lost")


def _to_replace_unknown(release: Release) -> tuple[Need, ...]:
    return ("reschedule", TIME) if release.disconnect_awaits_delay else ()


@_each_return(
    "reconnect.original-won",
    "an original outlived its replacement",
    "disconnects",
    release_needs=_to_replace_unknown,
)
def _original_won(step: Step, original: Alloc) -> object:
    return original.live


@_each_return(
    "reconnect.replacement-won",
    "a replacement outlived its original",
    "disconnects",
    "reconnect-strategies",
    release_needs=_to_replace_unknown,
)
def _replacement_won(step: Step, original: Alloc) -> object:
    return not original.live


@the_event("reschedule.several", "one plan rescheduled several allocations", *_FAILURES)
def _several(step: Step, event: ev.Event) -> object:
    plans = [alloc.placed_in for _, alloc in reschedules(step)]
    return len(set(plans)) < len(plans)


@_each_change("reschedule.exhausted", "an allocation failed with its attempts spent", *_FAILURES)
def _exhausted(step: Step, change: _Pair) -> object:
    old, new = change
    return old.holds and new.client == "failed" and new.attempts and due_at_s(new) is None


@_each_change("reschedule.timer-set", "a delay set a timer", *_FAILURES)
def _timer_set(step: Step, change: _Pair) -> object:
    """One that turns unknown gets a timer too, but not for a delay."""
    old, new = change
    return new.client == "failed" and old.follow_up_at_s is None and new.follow_up_at_s is not None


@_each_reschedule("reschedule.timer-rang", "a timer rescheduled an allocation", *_FAILURES, TIME)
def _timer_rang(step: Step, pair: _Pair) -> object:
    return isinstance(step.event, ev.Wait)


@_each_reschedule("reschedule.forced", "an operator forced a reschedule", *_FAILURES, "evaluate")
def _forced(step: Step, pair: _Pair) -> object:
    return pair[0].forced


@_each_reschedule("reschedule.exponential", "an exponential delay grew", *_FAILURES)
def _exponential(step: Step, pair: _Pair) -> object:
    return _has_grown("exponential", *pair)


@_each_reschedule("reschedule.fibonacci", "a fibonacci delay grew", *_FAILURES)
def _fibonacci(step: Step, pair: _Pair) -> object:
    return _has_grown("fibonacci", *pair)


def _has_grown(function: str, failed: Alloc, alloc: Alloc) -> object:
    policy, last = failed.ask.reschedule, alloc.attempts[-1:]
    return policy.delay_function == function and any(it.delay_s > policy.delay_s for it in last)


@_each_stop(
    "reconnect.client-stopping",
    "a lost allocation's client was given time to stop it",
    "node-down",
    "stop-on-client",
)
def _client_stopping(step: Step, alloc: Alloc) -> object:
    return alloc.client == "lost" and alloc.follow_up_at_s is not None


@each_placement(
    "deployment.old-client",
    "a system job with an update policy met an old client",
    "system",
    "old-clients",
    "system-deployments",
)
def _old_client(step: Step, alloc: Alloc) -> object:
    is_paced = alloc.job.per_node and alloc.ask.update.max_parallel
    return is_paced and is_old_client(step.after.nodes[alloc.node])
