"""One scenario's namespaces and virtual nodes on a server."""

import random
import time
from typing import Any

from allocheck.errors import InputError
from allocheck.nomad.abilities import Version, require
from allocheck.nomad.calls import (
    HttpCall,
    PlainEvent,
    RpcCall,
    calls_for,
    deployment_call,
    job_path,
    node_id,
    node_secret,
    schedulers_call,
    settings_call,
)
from allocheck.nomad.clients import Clients, client_report
from allocheck.nomad.server import cores
from allocheck.nomad.to_nomad import namespace_of
from allocheck.nomad.wire import Http, Json, Refused, Rpc
from allocheck.spec.intake import recorded, why_no_op
from allocheck.spec.model import Alloc, Cluster, Rejection, join_id
from allocheck.spec.model import events as ev
from allocheck.spec.rescheduling.alloc_events import reported, to_stop

_LONGEST_WAIT_S = 120
_MOST_SCHEDULERS = 4
_LONGEST_GAP_S = 0.002
# A scheduler that is told to end may still take one evaluation from a poll of up to 500 ms.
_SCHEDULERS_END_S = 0.6


class Stage:
    def __init__(self, http: Http, rpc: Rpc, base: str, version: Version) -> None:
        self._http, self._rpc, self._base, self._version = http, rpc, base, version
        self.node_ids: dict[str, str] = {}
        self.namespaces = [base]
        self.forecast: frozenset[str] = frozenset()
        self.concurrent = False
        # Of the last event: what the server refused, and whether it split the clients' reports.
        self.rejected: tuple[Rejection, ...] = ()
        self.raced = False
        self._clients = Clients(rpc.port)
        http.call("POST", "namespace", {"Name": base})
        self._make(settings_call(Cluster()))

    def send(self, cluster: Cluster, event: ev.Event) -> None:
        self.forecast, self.rejected, self.raced = frozenset(), (), False
        self._send(cluster, event)

    def evaluate(self, cluster: Cluster, job_id: str) -> None:
        """As part of the last event."""
        self._send(cluster, ev.Evaluate(job_id))

    def reject(self, position: int, error: Refused) -> None:
        self.rejected += (Rejection(position, f"{error}".partition(": ")[2]),)

    def _send(self, cluster: Cluster, event: ev.Event) -> None:
        require(self._version, event)
        if isinstance(event, ev.ClientEvent):
            said = client_report(event)
            self._report([(it, self._clients.update(it, *said)) for it in reported(cluster, event)])
        elif isinstance(event, ev.Wait):
            _wait(event.seconds)
        elif isinstance(event, ev.Together):
            self._send_together(cluster, event)
        elif isinstance(event, ev.StopAlloc) and (alloc := to_stop(cluster, event)):
            namespace = namespace_of(alloc.job.id, self._base)
            self._http.call("POST", f"allocation/{alloc.id}/stop", namespace=namespace)
        elif isinstance(event, ev.DeploymentEvent) and (found := cluster.deployment_of(event.job)):
            self._make(deployment_call(event, found.id, self._base))
        elif isinstance(event, PlainEvent):
            self._send_plain(cluster, event)

    def _send_plain(self, cluster: Cluster, event: PlainEvent) -> None:
        calls = calls_for(cluster, event, self._base, self._version)
        answer = [self._make(call) for call in calls][-1]
        if isinstance(event, ev.AddNode):
            self.node_ids[event.node.name] = node_id(self._base, event.node.name)
        elif isinstance(event, ev.DryRun):
            self.forecast = frozenset(answer["FailedTGAllocs"] or ())
        elif isinstance(event, ev.RunJob):
            namespace = namespace_of(event.job.id, self._base)
            self.namespaces += [namespace] * (namespace not in self.namespaces)
        elif isinstance(event, ev.NodeUp) and _owes_a_report(cluster, event.node):
            # The node is let back in only once it has said what became of its allocations.
            self._report(
                [
                    (it, self._clients.update(it, it.client.replace("unknown", "running")))
                    for it in cluster.allocs_on(event.node)
                    if it.holds
                ]
            )
            self._make(calls[-1])

    def _send_together(self, cluster: Cluster, burst: ev.Together) -> None:
        if not self.concurrent:
            self.concurrent = True
            self._make(schedulers_call(min(_MOST_SCHEDULERS, cores())))  # it allows one a core
        for position, event in enumerate(burst.events):
            if why_no_op(cluster, event):  # since one before it was refused
                continue
            try:
                self._send(cluster, event)
                cluster = recorded(cluster, event)
            except Refused as error:  # which the intake rules judge
                self.reject(position, error)
            # Each event lands at another point of the work that the last one caused.
            time.sleep(random.uniform(0, _LONGEST_GAP_S))

    def purge_jobs(self) -> None:
        for namespace in self.namespaces:
            for stub in self._http.get("jobs", namespace=namespace):
                self._make(
                    HttpCall(
                        "DELETE",
                        f"{job_path(join_id('default', stub['ID']), namespace)}&purge=true",
                    )
                )

    def has_deployments(self) -> bool:
        return any(self._http.get("deployments", namespace=it) for it in self.namespaces)

    def purge_nodes(self) -> None:
        for identity in self.node_ids.values():
            self._http.call("POST", f"node/{identity}/purge")

    def end_concurrency(self) -> None:
        if self.concurrent:
            self._make(schedulers_call(1))
            time.sleep(_SCHEDULERS_END_S)

    def _make(self, call: HttpCall | RpcCall) -> Any:
        if isinstance(call, RpcCall):
            return self._rpc.call(call.method, call.token, call.arguments)
        return self._http.call(call.method, call.path, call.body)

    def _report(self, updates: list[tuple[Alloc, Json]]) -> None:
        by_secret: dict[str, list[Json]] = {}
        for alloc, update in updates:
            # A verdict is repeated in each later report, unless an update may just have voided it.
            if (
                update["DeploymentStatus"] is None
                and alloc.healthy is not None
                and not self.concurrent
            ):
                update["DeploymentStatus"] = {"Healthy": alloc.healthy}
            own = by_secret.setdefault(node_secret(self._base, alloc.node), [])
            own.append(update | {"NodeID": self.node_ids[alloc.node]})
        self.raced |= self._clients.report(by_secret) > 1


def _owes_a_report(cluster: Cluster, node: str) -> bool:
    """A node that went on from disconnected to down can still have unknown allocations."""
    is_unknown = any(it.client == "unknown" for it in cluster.allocs_on(node))
    return is_unknown or cluster.nodes[node].status == "disconnected"


def _wait(seconds: int) -> None:
    if seconds > _LONGEST_WAIT_S:
        raise InputError(
            f"wait: real Nomad runs on the wall clock, so at most {_LONGEST_WAIT_S} seconds; "
            "to skip a reschedule delay, give the report an `ago_s`"
        )
    time.sleep(seconds)
