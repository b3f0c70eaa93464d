"""What clients' reports do, and an operator's stop of one allocation.

A report that an allocation has ended frees what it held, which wakes the blocked jobs. So work that
waits for a stopped allocation's room is placed only when its client confirms the stop:

>>> from allocheck.spec.reference.examples import ev, job, listing, node, play
>>> big = [job(name, memory_mb=1000) for name in ("old", "new")]
>>> cluster = play(node("n1"), *big, ev.StopJob("old"))
>>> print(listing(cluster))
old.app[0]@n1 stop pending
>>> print(listing(play(ev.ConfirmStop(), start=cluster)))
old.app[0]@n1 stop complete
new.app[0]@n1 run pending

The allocation's own job is evaluated only for a failure that may be rescheduled, or for a verdict
that a deployment awaits. So a service allocation that completes, or a system allocation that fails,
is not replaced until something else gets its job evaluated.
"""

from allocheck.spec.model import Alloc, Cluster, Effect, replace, with_allocs
from allocheck.spec.model import events as ev
from allocheck.spec.rescheduling.backoff import has_attempts_left
from allocheck.spec.rollouts.limits import is_old_client


def why_no_op(cluster: Cluster, event: ev.AllocEvent) -> str | None:
    match event:
        case ev.Report() | ev.ConfirmStop() | ev.ReportHealth():
            return None if reported(cluster, event) else "no such allocation can report that"
        case ev.StopAlloc():
            return None if to_stop(cluster, event) else "no such allocation is live"


def effect(cluster: Cluster, event: ev.AllocEvent) -> Effect:
    match event:
        case ev.Report():
            allocs = [_told(cluster, alloc, event) for alloc in reported(cluster, event)]
            failed = [alloc for alloc in allocs if alloc.client == "failed"]
            return Effect(
                with_allocs(cluster, allocs),
                evaluates={it.job.id for it in failed if _may_be_rescheduled(cluster, it)},
                frees={alloc.node for alloc in allocs if not alloc.holds},
            )
        case ev.ReportHealth():
            allocs = reported(cluster, event)
            allocs = [replace(alloc, client="running", healthy=event.healthy) for alloc in allocs]
            watched = {alloc.job.id for alloc in allocs if _is_watched(cluster, alloc)}
            return Effect(with_allocs(cluster, allocs), evaluates=watched)
        case ev.ConfirmStop():
            allocs = [replace(alloc, client="complete") for alloc in reported(cluster, event)]
            return Effect(with_allocs(cluster, allocs), frees={alloc.node for alloc in allocs})
        case ev.StopAlloc():  # it is marked, as by a drain, and the reconciler acts on the mark
            found = to_stop(cluster, event)
            allocs = [replace(found, migration="replace")] if found else []
            return Effect(with_allocs(cluster, allocs), evaluates={it.job.id for it in allocs})


def reported(cluster: Cluster, event: ev.ClientEvent) -> list[Alloc]:
    """The allocations that a report is about. A node that is silent reports nothing."""
    names, reporting = set(event.allocs), []
    for alloc in cluster.allocs.values():
        if isinstance(event, ev.ConfirmStop):
            applies = alloc.stopping
        elif isinstance(event, ev.ReportHealth):
            is_unwatched = alloc.job.per_node and is_old_client(cluster.nodes[alloc.node])
            applies = alloc.live and awaits_verdict(alloc) and not is_unwatched
        else:
            applies = alloc.live and alloc.client != event.status
        if (
            applies
            and (not names or not names.isdisjoint(alloc.aliases))
            and cluster.nodes[alloc.node].status == "ready"
        ):
            reporting.append(alloc)
    return reporting


def awaits_verdict(alloc: Alloc) -> bool:
    """A client watches health for a rollout; and outside one, for a service's drains."""
    watched = alloc.ask.update.max_parallel if alloc.deployment else alloc.job.type == "service"
    return bool(watched) and alloc.healthy is None


def to_stop(cluster: Cluster, event: ev.StopAlloc) -> Alloc | None:
    named = (it for it in cluster.allocs.values() if it.live and event.alloc in it.aliases)
    return next((it for it in named if cluster.nodes[it.node].status == "ready"), None)


def _told(cluster: Cluster, alloc: Alloc, report: ev.Report) -> Alloc:
    if report.status != "failed":
        return replace(alloc, client=report.status)
    # To its client, a deployment's member that fails before its verdict is unhealthy.
    healthy = False if alloc.deployment and alloc.healthy is None else alloc.healthy
    return replace(
        alloc, client="failed", failed_at_s=cluster.now_s - report.ago_s, healthy=healthy
    )


def _is_watched(cluster: Cluster, alloc: Alloc) -> bool:
    deployment = cluster.deployments.get(alloc.deployment or "")
    return deployment is not None and deployment.active


def _may_be_rescheduled(cluster: Cluster, alloc: Alloc) -> bool:
    """Asked of the current version's policy, at the time of the report."""
    job = cluster.jobs.get(alloc.job.id)
    group = job.group(alloc.group) if job else None
    return group is not None and has_attempts_left(group.reschedule, alloc.attempts, cluster.now_s)
