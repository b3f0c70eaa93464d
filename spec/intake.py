"""Intake: what an event does by itself, before any scheduling.

An event never places or stops anything. It is stored, and it has up to two more effects: it gets
some jobs **evaluated**, and it **frees** some nodes, which wakes the blocked jobs. The scheduler
does nothing of its own accord, so what no event gets evaluated stays as it is. Switching preemption
on, for one, does not wake a job that is already blocked.

>>> from allocheck.spec.reference.examples import ev, job, listing, node, play
>>> cluster = play(node("n1"), job("web"))
>>> after, evaluates, frees = effect(cluster, ev.NodeDown("n1"))
>>> after.nodes["n1"].status, evaluates, listing(after)
('down', {'web'}, 'web.app[0]@n1 run pending')

An event whose subject is absent is a **no-op**, and is skipped. So any event can be deleted from a
scenario, and the rest can still be played.

>>> why_no_op(cluster, ev.NodeDown("n9"))
'there is no node n9'

Each family of events has these two functions in its own chapter. The events that concern the whole
cluster are here.
"""

from allocheck.spec.allocation import csi_claims, job_events
from allocheck.spec.history import children
from allocheck.spec.model import Cluster, Effect, replace, with_allocs
from allocheck.spec.model import events as ev
from allocheck.spec.model.releases import release_of
from allocheck.spec.preemption import ledger_events
from allocheck.spec.rescheduling import alloc_events, node_events
from allocheck.spec.rescheduling.backoff import timers_by
from allocheck.spec.rollouts import deployment_events


def why_no_op(cluster: Cluster, event: ev.Event) -> str | None:
    if isinstance(event, ev.NodeEvent):
        return node_events.why_no_op(cluster, event)
    if isinstance(event, ev.JobEvent):
        return job_events.why_no_op(cluster, event)
    if isinstance(event, ev.ChildEvent):
        return children.why_no_op(cluster, event)
    if isinstance(event, ev.AllocEvent):
        return alloc_events.why_no_op(cluster, event)
    if isinstance(event, ev.DeploymentEvent):
        return deployment_events.why_no_op(cluster, event)
    if isinstance(event, ev.LedgerEvent):
        return ledger_events.why_no_op(cluster, event)
    if isinstance(event, ev.RegisterVolume):
        return csi_claims.why_no_op(cluster, event)
    is_empty = isinstance(event, ev.Together) and not event.events
    return "none of its events has a subject" if is_empty else None


def effect(cluster: Cluster, event: ev.Event) -> Effect:
    """Each event is stored in a commit of its own."""
    found = _own_effect(replace(cluster, commits=cluster.commits + 1), event)
    return csi_claims.with_claims(found) if cluster.csi_volumes else found


def _own_effect(cluster: Cluster, event: ev.Event) -> Effect:
    if isinstance(event, ev.RegisterVolume):
        return csi_claims.effect(cluster, event)
    if isinstance(event, ev.NodeEvent):
        return node_events.effect(cluster, event)
    if isinstance(event, ev.JobEvent):
        return job_events.effect(cluster, event)
    if isinstance(event, ev.ChildEvent):
        return children.effect(cluster, event)
    if isinstance(event, ev.AllocEvent):
        return alloc_events.effect(cluster, event)
    if isinstance(event, ev.DeploymentEvent):
        return deployment_events.effect(cluster, event)
    if isinstance(event, ev.LedgerEvent):
        return ledger_events.effect(cluster, event)
    match event:
        case ev.SetPreemption():
            return Effect(replace(cluster, preemption=frozenset(event.types)))
        case ev.Configure():
            return Effect(replace(cluster, **vars(event)))
        case ev.Wait():
            now_s = cluster.now_s + event.seconds
            rung = [replace(alloc, follow_up_at_s=None) for alloc in timers_by(cluster, now_s)]
            after = with_allocs(replace(cluster, now_s=now_s), rung)
            return Effect(after, evaluates={alloc.job.id for alloc in rung})
        case ev.Vary():
            release = release_of(event.release) if event.release else cluster.release
            return Effect(replace(cluster, choice_seed=event.seed, release=release))
        # A burst's events have their effects one by one. What is collected is a server's choice.
        case ev.Together() | ev.GarbageCollect() | ev.RestartServer():
            return Effect(cluster)


def recorded(cluster: Cluster, event: ev.Event) -> Cluster:
    """The cluster with the event stored, and nothing scheduled yet."""
    return effect(cluster, event).cluster
