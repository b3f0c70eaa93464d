"""What a server does late, with no evaluation pending meanwhile.

The deployment watcher and the drainer act after a second or more, and timers when they are due.
This only says how long to keep looking: the rules judge what has happened by then.
"""

from collections.abc import Sequence

from allocheck.nomad.records.evaluations import Evaluation
from allocheck.spec.model import Cluster, Deployment, replace
from allocheck.spec.rescheduling import drains
from allocheck.spec.rollouts import deployments

_SOON_S = 10


def may_act_late(cluster: Cluster) -> bool:
    return (
        bool(cluster.deployments)
        or any(node.drain for node in cluster.nodes.values())
        or any(
            (it.follow_up_at_s or 10**9) < cluster.now_s + _SOON_S for it in cluster.allocs.values()
        )
    )


def is_about_to_act(before: Cluster, after: Cluster, evaluations: Sequence[Evaluation]) -> bool:
    """Times are rounded, so what is due within a second counts."""
    soon_s = after.now_s + 1
    if drains.has_work(after, soon_s):
        return True
    if any((it.follow_up_at_s or 10**9) <= soon_s for it in after.allocs.values()):
        return True
    for deployment in filter(None, map(after.deployment_of, after.jobs)):
        # A release may let the deadline of a paused one run on.
        due = replace(deployment, status="running")
        if deployment.active and (
            deployments.overdue(due, soon_s) != deployments.overdue(due, after.now_s - 2)
            or deployments.hopeless(after, deployment)
            or deployments.promotes_itself(after, deployment)
            or _awaits_watcher(before, after, deployment, evaluations)
        ):
            return True
    return False


def may_drain_on(before: Cluster, after: Cluster) -> bool:
    """A drainer that has just marked allocations looks again at once, and any further marks come
    with its next batch. The spec expects none, but a faulty one must not go unseen, nor spill into
    the next scenario."""
    allocs = after.allocs.values()
    has_marked = any(
        it.migration != "none" == before.allocs.get(it.id, it).migration for it in allocs
    )
    return has_marked and any(
        it.live and it.migration == "none" and after.nodes[it.node].drain for it in allocs
    )


def _awaits_watcher(
    before: Cluster, after: Cluster, deployment: Deployment, evaluations: Sequence[Evaluation]
) -> bool:
    """It answers each verdict on health with an evaluation."""
    has_news = any(
        alloc.healthy is not None and before.allocs.get(alloc.id, alloc).healthy is None
        for alloc in after.allocs.values()
        if alloc.deployment == deployment.id and alloc.group in deployment.groups
    )
    return has_news and not any(
        (each.triggered_by, each.deployment_id) == ("deployment-watcher", deployment.id)
        and each.create_index > before.commits
        for each in evaluations
    )
