"""What an operator can do to a deployment: promote, pause, resume or fail it.

These are orders, which the deployment's watcher carries out: see reference/intake.py. This file
says when an order can be given. Each gets the job evaluated, except a pause.

>>> from allocheck.spec.reference.examples import ev, job, node, play
>>> from allocheck.spec.model import Update
>>> cluster = play(node("n1"), job("web", update=Update(max_parallel=1)))
>>> why_no_op(cluster, ev.Promote("web"))
'it has no healthy canaries to promote'
"""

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
