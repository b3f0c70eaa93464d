"""Events of deployments."""

from allocheck.spec.model import Cluster, Effect
from allocheck.spec.model import events as ev
from allocheck.spec.rollouts.deployments import promotable


def why_no_op(cluster: Cluster, event: ev.DeploymentEvent) -> str | None:
    deployment = cluster.deployment_of(event.job)
    if deployment is None or not deployment.active:
        return f"{event.job} has no active deployment"
    match event:
        case ev.Promote():
            is_ready = promotable(cluster, deployment)
            return None if is_ready else "it has no healthy canaries to promote"
        case ev.Pause():
            return "it is so already" if event.paused == (deployment.status == "paused") else None
        case ev.FailDeployment():
            return None


def effect(cluster: Cluster, event: ev.DeploymentEvent) -> Effect:
    is_pause = isinstance(event, ev.Pause) and event.paused
    return Effect(cluster, evaluates=set() if is_pause else {event.job})
