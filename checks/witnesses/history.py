"""Witnesses of versions, children, garbage collection and restarts."""

from allocheck.checks.rules.step import Step
from allocheck.checks.witnesses.base import either
from allocheck.checks.witnesses.subjects import the_event
from allocheck.spec.model import events as ev


@the_event("intake.reverted", "a revert replaced an allocation", "reverts", "updates")
def _reverted(step: Step, event: ev.Event) -> object:
    return isinstance(event, ev.Revert) and step.replacements


@the_event("intake.started", "a stopped job was started again", "reverts", "stopping")
def _started(step: Step, event: ev.Event) -> object:
    return isinstance(event, ev.StartJob) and step.placed


@the_event("intake.stale", "a write with an outdated index was refused", "enforced-writes")
def _stale(step: Step, event: ev.Event) -> object:
    return step.after.rejected


@the_event(
    "intake.index-race", "two writes of a burst enforced one index", "enforced-writes", "bursts"
)
def _index_race(step: Step, event: ev.Event) -> object:
    return step.is_burst and sum(getattr(it, "enforce_index", None) == 0 for it in step.events) > 1


@the_event("intake.job-collected", "a job was collected", "gc", "stopping")
def _job_collected(step: Step, event: ev.Event) -> object:
    return step.collected


@the_event("intake.node-collected", "a node was collected", "gc", "node-down")
def _node_collected(step: Step, event: ev.Event) -> object:
    return isinstance(event, ev.GarbageCollect) and any(
        it.collected for it in step.after.nodes.values()
    )


@the_event("intake.finished-kept", "a collection kept finished batch work", "gc", "batch")
def _finished_kept(step: Step, event: ev.Event) -> object:
    allocs = step.after.allocs.values() if isinstance(event, ev.GarbageCollect) else ()
    return any(
        (it.job.type, it.client, it.collected) == ("batch", "complete", False) for it in allocs
    )


@the_event("progress.restarted", "the server restarted while a job was blocked", "restart")
def _restarted(step: Step, event: ev.Event) -> object:
    return isinstance(event, ev.RestartServer) and step.before.blocked


@the_event(
    "status.child-ended", "a launched job died", either("periodic", "parameterized"), "batch"
)
def _child_ended(step: Step, event: ev.Event) -> object:
    statuses = step.after.statuses
    return any(
        it.children.get("dead", 0) > step.before.statuses.get(key, it).children.get("dead", 0)
        for key, it in statuses.items()
        if it.children
    )


@the_event("intake.overlap", "a launch was skipped, so as not to overlap", "periodic", "batch")
def _overlap(step: Step, event: ev.Event) -> object:
    return isinstance(event, ev.Launch) and not step.triggered
