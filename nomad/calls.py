"""Each event as one call to a server. Plain data, so that a stand-alone script can make it too."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import quote

from allocheck.nomad.to_nomad import job_payload, node_payload
from allocheck.nomad.wire import Json
from allocheck.spec import events as ev
from allocheck.spec.cluster import Cluster
from allocheck.spec.jobs import JobType
from allocheck.spec.subjects import submitted

_PREEMPTION_SWITCHES: dict[JobType, str] = {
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


def job_path(job_id: str) -> str:
    return f"job/{quote(job_id, safe='')}"


def preemption_call(types: Collection[JobType]) -> HttpCall:
    switches = {switch: kind in types for kind, switch in _PREEMPTION_SWITCHES.items()}
    return HttpCall("POST", "operator/scheduler/configuration", {"PreemptionConfig": switches})


def call_for(
    cluster: Cluster,
    event: ev.AddNode
    | ev.NodeChange
    | ev.JobChange
    | ev.DryRun
    | ev.StopJob
    | ev.Evaluate
    | ev.SetPreemption,
    namespace: str,
) -> HttpCall | RpcCall:
    """Reports are not here, since they need generated IDs."""
    match event:
        case ev.AddNode() | ev.NodeDown() | ev.NodeUp() | ev.SetEligible() | ev.SetMeta():
            return _node_call(cluster, event, namespace)
        case ev.SetPreemption():
            return preemption_call(event.types)
        case ev.Scale():
            target = {"Count": event.count, "Target": {"Group": event.group}}
            return HttpCall("POST", f"{job_path(event.job)}/scale", target)
        case ev.StopJob():
            return HttpCall("DELETE", f"{job_path(event.job)}?purge={str(event.purge).lower()}")
        case ev.Evaluate():
            body = {"JobID": event.job, "EvalOptions": {"ForceReschedule": event.force_reschedule}}
            return HttpCall("POST", f"{job_path(event.job)}/evaluate", body)
        case ev.DryRun():
            job = submitted(cluster, event.change)
            return HttpCall(
                "POST", f"{job_path(job.id)}/plan", {"Job": job_payload(job, namespace)}
            )
        case _:
            return HttpCall(
                "POST", "jobs", {"Job": job_payload(submitted(cluster, event), namespace)}
            )


def _node_call(
    cluster: Cluster, event: ev.AddNode | ev.NodeChange, namespace: str
) -> HttpCall | RpcCall:
    name = event.node.name if isinstance(event, ev.AddNode) else event.node
    identity, secret = node_id(namespace, name), node_secret(namespace, name)
    match event:
        case ev.AddNode():  # a first registration has no token
            return RpcCall(
                "Node.Register", "", {"Node": node_payload(event.node, identity, secret)}
            )
        case ev.SetMeta():
            node = ev.with_meta(cluster.nodes[name], event)
            return RpcCall("Node.Register", secret, {"Node": node_payload(node, identity, secret)})
        case ev.SetEligible():
            word = "eligible" if event.eligible else "ineligible"
            body = {"NodeID": identity, "Eligibility": word}
            return HttpCall("POST", f"node/{identity}/eligibility", body)
        case _:
            status = "down" if isinstance(event, ev.NodeDown) else "ready"
            return RpcCall("Node.UpdateStatus", secret, {"NodeID": identity, "Status": status})
