"""Taking an event in: it is stored, and the jobs that it concerns join the queue.

The events of a burst are all taken in before any job is evaluated. A job is in the queue only once,
however many events concern it.

>>> from allocheck.spec.reference.examples import ev, job, node, play
>>> take_in(play(node("n1")), ev.Together((job("web"), ev.Evaluate("web"), job("db")))).queue
('web', 'db')
"""

from allocheck.spec.history.garbage import collected
from allocheck.spec.history.versions import is_stale
from allocheck.spec.intake import effect, why_no_op
from allocheck.spec.model import Cluster, Rejection, replace, with_deployment
from allocheck.spec.model import events as ev
from allocheck.spec.model.constants import STALE_INDEX
from allocheck.spec.reference.commit import enqueue
from allocheck.spec.reference.watchers import failed, promoted, with_more_time


def take_in(cluster: Cluster, event: ev.Event) -> Cluster:
    start = cluster = replace(cluster, forecast=frozenset(), refusals={}, rejected=())
    for position, each in enumerate(event.events if isinstance(event, ev.Together) else [event]):
        cluster = taken(start, cluster, each, position)
    return cluster


def effective(cluster: Cluster, event: ev.Event) -> ev.Event:
    """A burst without those of its events that have no subject when their turn comes."""
    if not isinstance(event, ev.Together):
        return event
    start, kept = cluster, []
    for each in event.events:
        if not why_no_op(cluster, each):
            kept.append(each)
            cluster = taken(start, cluster, each)
    return ev.Together(tuple(kept))


def taken(start: Cluster, cluster: Cluster, event: ev.Event, position: int = 0) -> Cluster:
    """The cluster after one of a step's events. `start` is the cluster before the step."""
    if is_stale(start, cluster, event):
        return replace(cluster, rejected=(*cluster.rejected, Rejection(position, STALE_INDEX)))
    after, evaluates, frees = effect(cluster, event)
    if isinstance(event, ev.DeploymentEvent):
        after = _with_deployment_changed(after, event)
    elif isinstance(event, ev.GarbageCollect):
        after = collected(after)
    return enqueue(after, {*evaluates, *(cluster.blocked if frees else ())})


def _with_deployment_changed(cluster: Cluster, event: ev.DeploymentEvent) -> Cluster:
    deployment = cluster.deployment_of(event.job)
    if deployment is None:
        return cluster
    match event:
        case ev.Promote():
            return promoted(cluster, deployment)
        case ev.FailDeployment():
            return failed(cluster, deployment, list(deployment.groups))
        case ev.Pause() if event.paused:
            return with_deployment(cluster, replace(deployment, status="paused"))
        case ev.Pause():
            resumed = with_more_time(cluster, replace(deployment, status="running"))
            return with_deployment(cluster, resumed)
