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
from allocheck.nomad.records import csi
from allocheck.nomad.records.base import NANOSECONDS, namespace_of
from allocheck.nomad.records.jobs import job_payload
from allocheck.nomad.records.nodes import node_payload, volume_alias, volume_payload
from allocheck.nomad.records.settings import SETTINGS_PATH, settings_payload
from allocheck.nomad.wire import Json, segment
from allocheck.spec.allocation.csi_claims import wanted_claims
from allocheck.spec.allocation.job_events import submitted
from allocheck.spec.history.children import child_id
from allocheck.spec.history.versions import enforced_index
from allocheck.spec.intake import recorded
from allocheck.spec.model import Alloc, Cluster, NodeSpec, replace, split_id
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


@dataclass(frozen=True)
class Enforced:
    """A write that enforces an index of the job, which a script must look up too."""

    job: str
    index: int
    is_present: bool  # whether that is the job's index before the step
    request: Callable[[int], HttpCall]


@dataclass(frozen=True)
class RegisterHostVolume:
    """A request that the server passes on to a node, which must be there to answer it."""

    request: HttpCall
    greeting: RpcCall  # which makes a connection the node's
    alias: str  # what later calls say in place of the volume's generated ID


@dataclass(frozen=True)
class Claim:
    """A client claims or releases a CSI volume. The server may refuse, as the volume then shows."""

    alloc: Alloc
    token: str
    arguments: Json  # but for the allocation's ID, which a script must look up


@dataclass(frozen=True)
class Spawn:
    """A request that may launch a child, which is known from then on by a stable ID."""

    request: Callable[[str], HttpCall]  # from a schedule that is due in a moment
    is_timed: bool
    child: str


@dataclass(frozen=True)
class Flush:
    """Wait until the server's own housekeeping, which leaves no evaluation to watch, has run."""


@dataclass(frozen=True)
class Restart:
    pass


Call = (
    HttpCall | RpcCall | CallById | ClientReport | Reconnect | Sleep | Burst | Enforced
    | RegisterHostVolume | Claim | Spawn | Flush | Restart
)  # fmt: skip


def calls_for(
    cluster: Cluster, event: ev.Event, base: str, version: Version, start: Cluster | None = None
) -> list[Call]:
    """`cluster` is the state before the event, and `start` that before its burst. See
    `namespace_of` for `base`."""
    require(version, event)
    to = _Calls(cluster, base, version)
    *opening, last = [*to.claims(event), *(_plain_calls(to, event) or [Sleep(0)])]
    index = enforced_index(start or cluster, event)
    if index is None or not (isinstance(last, HttpCall) and isinstance(event, ev.JobChange)):
        return [*opening, last]

    def request(index: int) -> HttpCall:
        terms = {"EnforceIndex": True, "JobModifyIndex": index}
        return HttpCall(last.method, last.path, {**(last.body or {}), **terms})

    job = (start or cluster).jobs.get(job_id := ev.job_id_of(event))
    # No job has the index 1: the first commits are the server's own.
    return [*opening, Enforced(job_id, abs(index), bool(job and job.version == index), request)]


def _plain_calls(to: "_Calls", event: ev.Event) -> list[Call]:
    cluster, base, version = to.cluster, to.base, to.version
    match event:
        case ev.AddNode():
            return to.join(event.node, to.volumes(event.node))
        case ev.NodeUp() if cluster.nodes[event.node].collected:
            return to.join(cluster.nodes[event.node], [])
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
        case ev.RegisterVolume():
            path, body = volume_path(event.volume.id, base), csi.volume_payload(event.volume, base)
            return [*to.namespace(namespace_of(event.volume.id, base)), HttpCall("PUT", path, body)]
        # Before 1.9.4 a system job may refuse to scale, so it is submitted with its new count.
        case ev.Scale() if version >= (1, 9, 4) or cluster.jobs[event.job].type != "system":
            target = {"Count": event.count, "Target": {"Group": event.group}}
            return [HttpCall("POST", job_path(event.job, base, "/scale"), target)]
        case ev.RunJob() | ev.Scale() | ev.UpdateJob() | ev.UpdateGroup() | ev.UpdateTask():
            return to.submit(event)
        case ev.AddGroup() | ev.RemoveGroup() | ev.StartJob():
            return to.submit(event)
        case ev.Revert():
            revert = {"JobID": split_id(event.job)[1], "JobVersion": event.version}
            return [HttpCall("POST", job_path(event.job, base, "/revert"), revert)]
        case ev.Dispatch() | ev.Launch():
            return to.launch(event)
        case ev.GarbageCollect():
            return [HttpCall("PUT", "system/gc"), Flush()]
        case ev.RestartServer():
            return [Restart()]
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


def volume_path(volume_id: str, base: str) -> str:
    name, namespace = segment(split_id(volume_id)[1]), namespace_of(volume_id, base)
    return f"volume/csi/{name}?namespace={namespace}"


@dataclass(frozen=True)
class _Calls:
    """Builds the calls that several events share."""

    cluster: Cluster
    base: str
    version: Version

    def register(self, node: NodeSpec, *, first: bool = False, is_known: bool = False) -> RpcCall:
        """At `first` a client is not ready yet, and has no token unless it `is_known`."""
        require(self.version, node)
        identity, secret = node_id(self.base, node.name), node_secret(self.base, node.name)
        record = node_payload(node, identity, secret, "initializing" if first else "ready")
        return RpcCall("Node.Register", "" if first and not is_known else secret, {"Node": record})

    def join(self, node: NodeSpec, volumes: list[Call]) -> list[Call]:
        """A client's first heartbeat makes it ready."""
        ready = self.status(node.name, "ready")
        if not volumes:
            return [self.register(node, first=True), ready]
        # A server passes nothing on to a client of unknown version.
        bare = replace(node, attributes={"nomad.version": "1.10.0"})
        return [
            self.register(bare, first=True),
            *volumes,
            self.register(node, first=True, is_known=True),
            ready,
        ]

    def volumes(self, node: NodeSpec) -> list[Call]:
        require(self.version, node)
        identity, secret = node_id(self.base, node.name), node_secret(self.base, node.name)
        greeting = RpcCall("Node.GetClientAllocs", secret, {"NodeID": identity, "SecretID": secret})
        calls: list[Call] = []
        for volume in (it for it in node.host_volumes if it.access_modes):
            namespace = namespace_of(f"{volume.namespace}::", self.base)
            body = volume_payload(volume, identity, namespace)
            request = HttpCall("PUT", f"volume/host/register?namespace={namespace}", body)
            calls += self.namespace(namespace)
            calls.append(RegisterHostVolume(request, greeting, volume_alias(identity, volume.name)))
        return calls

    def claims(self, event: ev.Event) -> list[Call]:
        """What clients release and claim for an event. They do it first, so that the scheduler
        cannot meet a volume halfway."""
        cluster, calls = self.cluster, list[Call]()
        if not cluster.csi_volumes or isinstance(event, ev.Together):
            return calls
        after = recorded(cluster, event)
        for key, volume in cluster.csi_volumes.items():
            held = volume.readers | volume.writers
            wanted = {alloc.id: ask for alloc, ask in wanted_claims(after, volume)}
            changed = (*sorted(held - wanted.keys()), *(it for it in wanted if it not in held))
            for alloc in (cluster.allocs[it] for it in changed if it in cluster.allocs):
                identity, secret = (
                    node_id(self.base, alloc.node),
                    node_secret(self.base, alloc.node),
                )
                terms = csi.claim_payload(key, wanted.get(alloc.id), identity, self.base)
                calls.append(Claim(alloc, secret, terms))
        return calls

    def namespace(self, name: str) -> list[Call]:
        return [] if name == self.base else [HttpCall("POST", "namespace", {"Name": name})]

    def launch(self, event: ev.ChildEvent) -> list[Call]:
        job, child = self.cluster.jobs[event.job], child_id(self.cluster, event)
        if isinstance(event, ev.Launch) and event.on_schedule:

            def scheduled(schedule: str) -> HttpCall:
                body = {"Job": job_payload(job, self.base, self.version, schedule)}
                return HttpCall("POST", f"jobs?namespace={namespace_of(job.id, self.base)}", body)

            # Put back, or a new leader would make up for a launch that was skipped.
            return [Spawn(scheduled, True, child), *self.submit(ev.RunJob(job.spec))]
        path = job_path(job.id, self.base, "/periodic/force" if job.periodic else "/dispatch")
        request = HttpCall("POST", path, {"JobID": split_id(job.id)[1]})
        return [Spawn(lambda _: request, False, child)]

    def status(self, node: str, status: str) -> RpcCall:
        arguments = {"NodeID": node_id(self.base, node), "Status": status}
        return RpcCall("Node.UpdateStatus", node_secret(self.base, node), arguments)

    def node(self, node: str, action: str, body: Json) -> HttpCall:
        return HttpCall("POST", f"node/{node_id(self.base, node)}/{action}", body)

    def submit(self, change: ev.JobChange, *, dry_run: bool = False) -> list[Call]:
        job = submitted(self.cluster, change)
        require(self.version, job)
        calls = self.namespace(namespace := namespace_of(job.id, self.base))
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
