"""Events as calls to a server. Plain data, so that a stand-alone script can make it too."""

import uuid
from dataclasses import dataclass, replace
from urllib.parse import quote

from allocheck.nomad.abilities import Version, require
from allocheck.nomad.to_nomad import (
    NANOSECONDS,
    for_release,
    job_payload,
    namespace_of,
    node_payload,
)
from allocheck.nomad.wire import Json
from allocheck.spec.allocation.job_events import submitted
from allocheck.spec.model import Cluster, JobType, split_id
from allocheck.spec.model import events as ev
from allocheck.spec.rescheduling.disconnects import status_when_silent

# Those that need no generated ID.
PlainEvent = (
    ev.AddNode | ev.NodeChange | ev.JobChange | ev.DryRun | ev.StopJob | ev.Evaluate
    | ev.SetPreemption | ev.Configure
)  # fmt: skip
PREEMPTION_SWITCHES: dict[JobType, str] = {
    "service": "ServiceSchedulerEnabled",
    "batch": "BatchSchedulerEnabled",
    "system": "SystemSchedulerEnabled",
    "sysbatch": "SysBatchSchedulerEnabled",
}


@dataclass(frozen=True)
class HttpCall:
    method: str
    path: str
    body: Json | None = None


@dataclass(frozen=True)
class RpcCall:
    method: str
    token: str
    arguments: Json


def node_id(namespace: str, node: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"id/{namespace}/{node}"))


def node_secret(namespace: str, node: str) -> str:
    """It guards nothing: the server has no ACLs, and lives for minutes on loopback."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"secret/{namespace}/{node}"))


def job_path(job_id: str, base: str, action: str = "") -> str:
    """Dots are escaped too, so that no ID reads as a step in the path."""
    name = quote(split_id(job_id)[1], safe="").replace(".", "%2E")
    return f"job/{name}{action}?namespace={namespace_of(job_id, base)}"


def settings_call(cluster: Cluster) -> HttpCall:
    switches = {switch: kind in cluster.preemption for kind, switch in PREEMPTION_SWITCHES.items()}
    settings = {
        "PreemptionConfig": switches,
        "SchedulerAlgorithm": cluster.algorithm,
        "MemoryOversubscriptionEnabled": cluster.oversubscription,
    }
    return HttpCall("POST", "operator/scheduler/configuration", settings)


def schedulers_call(count: int) -> HttpCall:
    kinds = [*PREEMPTION_SWITCHES, "_core"]
    body = {"num_schedulers": count, "enabled_schedulers": kinds}
    return HttpCall("PUT", "agent/schedulers/config", body)


def configured(cluster: Cluster, event: ev.Event) -> Cluster:
    if isinstance(event, ev.SetPreemption):
        return replace(cluster, preemption=frozenset(event.types))
    return replace(cluster, **vars(event)) if isinstance(event, ev.Configure) else cluster


def deployment_call(event: ev.DeploymentEvent, deployment_id: str, base: str) -> HttpCall:
    verb = {ev.Promote: "promote", ev.Pause: "pause", ev.FailDeployment: "fail"}[type(event)]
    terms = {"Pause": event.paused} if isinstance(event, ev.Pause) else {"All": True}
    path = f"deployment/{verb}/{deployment_id}?namespace={namespace_of(event.job, base)}"
    return HttpCall("POST", path, {"DeploymentID": deployment_id, **terms})


def calls_for(
    cluster: Cluster, event: PlainEvent, base: str, version: Version
) -> list[HttpCall | RpcCall]:
    """The event itself is the last."""
    if isinstance(event, ev.AddNode):
        # A client's first registration has no token, and its first heartbeat makes it ready.
        node = event.node
        require(version, node)
        identity, secret = node_id(base, node.name), node_secret(base, node.name)
        record = node_payload(node, identity, secret, "initializing")
        heartbeat = _node_call(cluster, ev.NodeUp(node.name), base, version)
        return [RpcCall("Node.Register", "", {"Node": record}), heartbeat]
    if isinstance(event, ev.NodeChange):
        return [_node_call(cluster, event, base, version)]
    match event:
        case ev.SetPreemption() | ev.Configure():
            return [settings_call(configured(cluster, event))]
        # Before 1.9.4 a system job may refuse to scale, so it is submitted with its new count.
        case ev.Scale() if version >= (1, 9, 4) or cluster.jobs[event.job].type != "system":
            target = {"Count": event.count, "Target": {"Group": event.group}}
            return [HttpCall("POST", job_path(event.job, base, "/scale"), target)]
        case ev.StopJob():
            purge = str(event.purge).lower()
            return [HttpCall("DELETE", f"{job_path(event.job, base)}&purge={purge}")]
        case ev.Evaluate():
            options = {"ForceReschedule": event.force_reschedule}
            body = {"JobID": split_id(event.job)[1], "EvalOptions": options}
            return [HttpCall("POST", job_path(event.job, base, "/evaluate"), body)]
        case _:
            pass
    job = submitted(cluster, event.change if isinstance(event, ev.DryRun) else event)
    require(version, job)
    namespace, calls = namespace_of(job.id, base), list[HttpCall | RpcCall]()
    if namespace != base:
        calls.append(HttpCall("POST", "namespace", {"Name": namespace}))
    if job.pool not in ("default", "all"):
        calls.append(HttpCall("POST", "node/pools", {"Name": job.pool}))
    path = (
        job_path(job.id, base, "/plan")
        if isinstance(event, ev.DryRun)
        else f"jobs?namespace={namespace}"
    )
    return [*calls, HttpCall("POST", path, {"Job": for_release(job_payload(job, base), version)})]


def _node_call(
    cluster: Cluster, event: ev.NodeChange, base: str, version: Version
) -> HttpCall | RpcCall:
    name = event.node
    identity, secret = node_id(base, name), node_secret(base, name)
    match event:
        case ev.SetMeta() | ev.UpdateNode():
            node = ev.registered_again(cluster.nodes[name], event)
            require(version, node)
            return RpcCall("Node.Register", secret, {"Node": node_payload(node, identity, secret)})
        case ev.SetEligible():
            word = "eligible" if event.eligible else "ineligible"
            body = {"NodeID": identity, "Eligibility": word}
            return HttpCall("POST", f"node/{identity}/eligibility", body)
        case ev.Drain():
            deadline = 0 if event.deadline_s is None else event.deadline_s * NANOSECONDS or -1
            terms = {"Deadline": deadline, "IgnoreSystemJobs": event.ignore_system}
            return HttpCall("POST", f"node/{identity}/drain", {"DrainSpec": terms})
        case ev.CancelDrain():
            return HttpCall("POST", f"node/{identity}/drain", {"MarkEligible": True})
        case _:
            status = (
                status_when_silent(cluster, name) if isinstance(event, ev.NodeDown) else "ready"
            )
            return RpcCall("Node.UpdateStatus", secret, {"NodeID": identity, "Status": status})
