"""Taking an event in: it is stored, and the jobs that it concerns join the queue.

The events of a burst are all taken in before any job is evaluated. A job is in the queue only once,
however many events concern it.

>>> from allocheck.spec.reference.examples import ev, job, node, play
>>> take_in(play(node("n1")), ev.Together((job("web"), ev.Evaluate("web"), job("db")))).queue
('web', 'db')
"""

from functools import reduce

from allocheck.spec.intake import effect
from allocheck.spec.model import Cluster, replace, with_deployment
from allocheck.spec.model import events as ev
from allocheck.spec.reference.commit import enqueue
from allocheck.spec.reference.watchers import failed, promoted, with_more_time


def take_in(cluster: Cluster, event: ev.Event) -> Cluster:
    if isinstance(event, ev.Together):
        return reduce(take_in, event.events, cluster)
    after, evaluates, frees = effect(replace(cluster, forecast=frozenset(), refusals={}), event)
    if isinstance(event, ev.DeploymentEvent):
        after = _with_deployment_changed(after, event)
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
