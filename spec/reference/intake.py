"""Taking an event in: it is recorded, and the jobs that it concerns are queued."""

from functools import reduce

from allocheck.spec import events as ev
from allocheck.spec.cluster import Cluster
from allocheck.spec.intake import recorded
from allocheck.spec.records import replace
from allocheck.spec.reference.commit import enqueue
from allocheck.spec.reference.watchers import failed, promoted, with_deployment, with_more_time
from allocheck.spec.triggers import evaluated_jobs, freed_nodes


def take_in(cluster: Cluster, event: ev.Event) -> Cluster:
    if isinstance(event, ev.Together):
        return reduce(take_in, event.events, cluster)
    woken = cluster.blocked if freed_nodes(cluster, event) else frozenset()
    after = recorded(replace(cluster, forecast=frozenset(), refusals={}), event)
    if isinstance(event, ev.DeploymentEvent):
        after = _with_deployment_changed(after, event)
    return enqueue(after, woken | evaluated_jobs(cluster, event))


def _with_deployment_changed(cluster: Cluster, event: ev.DeploymentEvent) -> Cluster:
    deployment = cluster.deployment_of(event.job)
    if deployment is None:
        return cluster
    match event:
        case ev.Promote():
            return promoted(cluster, deployment)
        case ev.FailDeployment():
            return failed(cluster, deployment, list(deployment.groups))
        case ev.Pause(paused=True):
            return with_deployment(cluster, replace(deployment, status="paused"))
        case _:
            resumed = with_more_time(cluster, replace(deployment, status="running"))
            return with_deployment(cluster, resumed)
