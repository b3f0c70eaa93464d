"""What each event asks of a server, as plain calls.

This is the only place in `nomad/` that must know every event. The driver makes the calls
(`driver/sender.py`), and a finding's stand-alone script is written from the same ones
(`reports/standalone.py`). Both know only the few kinds of call.
"""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from allocheck.nomad.binaries import Version
from allocheck.nomad.features import ONLY_SIMULATED, Unsupported, require
from allocheck.nomad.records.base import NANOSECONDS, namespace_of
from allocheck.nomad.records.jobs import job_payload
from allocheck.nomad.records.nodes import node_payload
from allocheck.nomad.records.settings import SETTINGS_PATH, settings_payload
from allocheck.nomad.wire import Json, segment
from allocheck.spec.allocation.job_events import submitted
from allocheck.spec.intake import recorded
from allocheck.spec.model import Alloc, Cluster, NodeSpec, split_id
from allocheck.spec.model import events as ev
from allocheck.spec.rescheduling.alloc_events import reported, to_stop
from allocheck.spec.rescheduling.disconnects import status_when_silent


@dataclass(frozen=True)
class HttpCall:
    """An operator's request."""

    method: str
    path: str
    body: Json | None = None


@dataclass(frozen=True)
class RpcCall:
    """A node's request."""

    method: str
    token: str
    arguments: Json


@dataclass(frozen=True)
class CallById:
    """An operator's request about something whose ID the server generated. A script runs on
    another server, where it must look the ID up by name."""

    kind: Literal["allocation", "deployment"]
    name: str  # of the allocation, or of the deployment's job
    id: str
    request: Callable[[str], HttpCall]  # from an ID


@dataclass(frozen=True)
class ClientReport:
    """Clients report on `allocs`. A script finds those by `names` and `live`."""

    allocs: Sequence[Alloc]
    names: tuple[str, ...]
    status: str
    ago_s: int = 0  # how long ago the tasks ended
    healthy: bool | None = None
    live: bool = True  # else they are stopping


@dataclass(frozen=True)
class Reconnect:
    """A node reports that its allocations, the unknown ones too, are as it left them."""

    node: str


@dataclass(frozen=True)
class Sleep:
    seconds: int


@dataclass(frozen=True)
class Burst:
    """The server gets several schedulers, and then the calls of these events with no rest."""

    events: Sequence[ev.Event]


Call = HttpCall | RpcCall | CallById | ClientReport | Reconnect | Sleep | Burst


def calls_for(cluster: Cluster, event: ev.Event, base: str, version: Version) -> list[Call]:
    """`cluster` is the state before the event. See `namespace_of` for `base`."""
    to = _Calls(cluster, base, version)
    match event:
        case ev.AddNode():
            # A client's first heartbeat makes it ready.
            return [to.register(event.node, first=True), to.status(event.node.name, "ready")]
        case ev.SetMeta() | ev.UpdateNode():
            return [to.register(ev.registered_again(cluster.nodes[event.node], event))]
        case ev.NodeDown():
            return [to.status(event.node, status_when_silent(cluster, event.node))]
        case ev.NodeUp():
            ready = to.status(event.node, "ready")
            # A node is let back in only once it has said what became of its allocations. One that
            # went on from disconnected to down can still have unknown ones.
            has_unknown = any(it.client == "unknown" for it in cluster.allocs_on(event.node))
            if has_unknown or cluster.nodes[event.node].status == "disconnected":
                return [ready, Reconnect(event.node), ready]
            return [ready]
        case ev.SetEligible():
            word = "eligible" if event.eligible else "ineligible"
            body = {"NodeID": node_id(base, event.node), "Eligibility": word}
            return [to.node(event.node, "eligibility", body)]
        case ev.Drain():
            deadline = 0 if event.deadline_s is None else event.deadline_s * NANOSECONDS or -1
            terms = {"Deadline": deadline, "IgnoreSystemJobs": event.ignore_system}
            return [to.node(event.node, "drain", {"DrainSpec": terms})]
        case ev.CancelDrain():
            return [to.node(event.node, "drain", {"MarkEligible": True})]
        # Before 1.9.4 a system job may refuse to scale, so it is submitted with its new count.
        case ev.Scale() if version >= (1, 9, 4) or cluster.jobs[event.job].type != "system":
            target = {"Count": event.count, "Target": {"Group": event.group}}
            return [HttpCall("POST", job_path(event.job, base, "/scale"), target)]
        case ev.RunJob() | ev.Scale() | ev.UpdateJob() | ev.UpdateGroup() | ev.UpdateTask():
            return to.submit(event)
        case ev.AddGroup() | ev.RemoveGroup():
            return to.submit(event)
        case ev.DryRun():
            return to.submit(event.change, dry_run=True)
        case ev.StopJob():
            purge = str(event.purge).lower()
            return [HttpCall("DELETE", f"{job_path(event.job, base)}&purge={purge}")]
        case ev.Evaluate():
            options = {"ForceReschedule": event.force_reschedule}
            evaluate = {"JobID": split_id(event.job)[1], "EvalOptions": options}
            return [HttpCall("POST", job_path(event.job, base, "/evaluate"), evaluate)]
        case ev.Report():
            return [ClientReport(reported(cluster, event), event.allocs, event.status, event.ago_s)]
        case ev.ReportHealth():
            allocs = reported(cluster, event)
            return [ClientReport(allocs, event.allocs, "running", healthy=event.healthy)]
        case ev.ConfirmStop():
            return [ClientReport(reported(cluster, event), event.allocs, "complete", live=False)]
        case ev.StopAlloc():
            return to.alloc(to_stop(cluster, event), event.alloc, "stop")
        case ev.Promote():
            return to.deployment(event.job, "promote", {"All": True})
        case ev.Pause():
            return to.deployment(event.job, "pause", {"Pause": event.paused})
        case ev.FailDeployment():
            return to.deployment(event.job, "fail", {"All": True})
        case ev.SetPreemption() | ev.Configure():
            return [HttpCall("POST", SETTINGS_PATH, settings_payload(recorded(cluster, event)))]
        case ev.Wait():
            return [Sleep(event.seconds)]
        case ev.Together():
            return [Burst(event.events)]
        case (
            ev.Vary() | ev.AddWorkload() | ev.Request() | ev.StartMigration() | ev.RemoveWorkload()
        ):
            raise Unsupported(ONLY_SIMULATED)


@lru_cache
def node_id(base: str, node: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"id/{base}/{node}"))


@lru_cache
def node_secret(base: str, node: str) -> str:
    """It guards nothing: the server has no ACLs, and lives for minutes on loopback."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"secret/{base}/{node}"))


def job_path(job_id: str, base: str, action: str = "") -> str:
    return f"job/{segment(split_id(job_id)[1])}{action}?namespace={namespace_of(job_id, base)}"


@dataclass(frozen=True)
class _Calls:
    """Builds the calls that several events share."""

    cluster: Cluster
    base: str
    version: Version

    def register(self, node: NodeSpec, *, first: bool = False) -> RpcCall:
        """A client's first registration has no token."""
        require(self.version, node)
        identity, secret = node_id(self.base, node.name), node_secret(self.base, node.name)
        record = node_payload(node, identity, secret, "initializing" if first else "ready")
        return RpcCall("Node.Register", "" if first else secret, {"Node": record})

    def status(self, node: str, status: str) -> RpcCall:
        arguments = {"NodeID": node_id(self.base, node), "Status": status}
        return RpcCall("Node.UpdateStatus", node_secret(self.base, node), arguments)

    def node(self, node: str, action: str, body: Json) -> HttpCall:
        return HttpCall("POST", f"node/{node_id(self.base, node)}/{action}", body)

    def submit(self, change: ev.JobChange, *, dry_run: bool = False) -> list[Call]:
        job = submitted(self.cluster, change)
        require(self.version, job)
        namespace, calls = namespace_of(job.id, self.base), list[Call]()
        if namespace != self.base:
            calls.append(HttpCall("POST", "namespace", {"Name": namespace}))
        if job.pool not in ("default", "all"):
            calls.append(HttpCall("POST", "node/pools", {"Name": job.pool}))
        path = job_path(job.id, self.base, "/plan") if dry_run else f"jobs?namespace={namespace}"
        body = {"Job": job_payload(job, self.base, self.version)} | (
            {"Diff": True} if dry_run else {}
        )
        return [*calls, HttpCall("POST", path, body)]

    def alloc(self, alloc: Alloc | None, name: str, action: str) -> list[Call]:
        if alloc is None:
            return []
        ending = f"{action}?namespace={namespace_of(alloc.job.id, self.base)}"

        def request(key: str) -> HttpCall:
            return HttpCall("POST", f"allocation/{key}/{ending}")

        return [CallById("allocation", name, alloc.id, request)]

    def deployment(self, job_id: str, action: str, terms: Json) -> list[Call]:
        def request(key: str) -> HttpCall:
            path = f"deployment/{action}/{key}?namespace={namespace_of(job_id, self.base)}"
            return HttpCall("POST", path, {"DeploymentID": key, **terms})

        found = self.cluster.deployment_of(job_id)
        return [CallById("deployment", job_id, found.id, request)] if found else []
