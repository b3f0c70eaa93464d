"""Making one scenario's calls on a server, and removing what they made afterwards."""

import random
import time
from collections.abc import Sequence
from typing import Any, assert_never

from allocheck.errors import InputError
from allocheck.nomad import calls
from allocheck.nomad.binaries import Version
from allocheck.nomad.driver.clients import Clients
from allocheck.nomad.driver.queries import SOURCE, listed
from allocheck.nomad.records.base import Stored, namespace_of
from allocheck.nomad.records.parsing import parse
from allocheck.nomad.records.plans import Plan
from allocheck.nomad.records.settings import SETTINGS_PATH, settings_payload
from allocheck.nomad.server import cores
from allocheck.nomad.wire import Http, Json, Refused, Rpc, segment
from allocheck.spec.intake import recorded, why_no_op
from allocheck.spec.model import Alloc, Cluster, Rejection
from allocheck.spec.model import events as ev

_NO_PLAN = Plan({}, [], {}, [])
_LONGEST_WAIT_S = 120
_MOST_SCHEDULERS = 4
_SCHEDULER_KINDS = ("service", "batch", "system", "sysbatch", "_core")
_LONGEST_GAP_S = 0.002
# A scheduler that is told to end may still take one evaluation from a poll of up to 500 ms.
_SCHEDULERS_END_S = 0.6


class Sender:
    def __init__(self, http: Http, rpc: Rpc, base: str, version: Version) -> None:
        """`base` is the scenario's own namespace, which is made here."""
        self._http, self._rpc, self._base, self._version = http, rpc, base, version
        self.node_ids: dict[str, str] = {}  # by name
        self.namespaces = [base]
        self.concurrent = False  # whether the server has several schedulers
        # Of the last event: the answer to a dry run, what the server refused, and whether it split
        # the clients' reports into several commits.
        self.plan = _NO_PLAN
        self.rejected: tuple[Rejection, ...] = ()
        self.raced = False
        self._clients = Clients(rpc.port)
        http.call("POST", "namespace", {"Name": base})
        http.call("POST", SETTINGS_PATH, settings_payload(Cluster()))

    def send(self, cluster: Cluster, event: ev.Event) -> None:
        self.plan, self.rejected, self.raced = _NO_PLAN, (), False
        self.send_more(cluster, event)

    def send_more(self, cluster: Cluster, event: ev.Event) -> None:
        """As part of the last event."""
        wanted = calls.calls_for(cluster, event, self._base, self._version)
        answers = [self._make(cluster, call) for call in wanted]
        if isinstance(event, ev.AddNode):
            self.node_ids[event.node.name] = calls.node_id(self._base, event.node.name)
        elif isinstance(event, ev.DryRun):
            self.plan = parse(Plan, answers[-1], SOURCE)
        elif isinstance(event, ev.RunJob):
            namespace = namespace_of(event.job.id, self._base)
            if namespace not in self.namespaces:
                self.namespaces.append(namespace)

    def reject(self, position: int, error: Refused) -> None:
        self.rejected += (Rejection(position, f"{error}".partition(": ")[2]),)

    def _make(self, cluster: Cluster, call: calls.Call) -> Any:
        """Gives the answer to an HTTP request."""
        match call:
            case calls.HttpCall():
                return self._http.call(call.method, call.path, call.body)
            case calls.CallById():
                return self._make(cluster, call.request(call.id))
            case calls.RpcCall():
                self._rpc.call(call.method, call.token, call.arguments)
            case calls.ClientReport():
                self._report(call.allocs, call.status, call.ago_s, call.healthy)
            case calls.Reconnect():
                self._report([it for it in cluster.allocs_on(call.node) if it.holds])
            case calls.Sleep():
                _wait(call.seconds)
            case calls.Burst():
                self._send_burst(cluster, call.events)
            case _:
                assert_never(call)
        return None

    def _send_burst(self, cluster: Cluster, events: Sequence[ev.Event]) -> None:
        if not self.concurrent:
            self.concurrent = True
            self._set_schedulers(min(_MOST_SCHEDULERS, cores()))  # it allows one a core
        for position, event in enumerate(events):
            if why_no_op(cluster, event):  # since one before it was refused
                continue
            try:
                self.send_more(cluster, event)
                cluster = recorded(cluster, event)
            except Refused as error:  # which the intake rules judge
                self.reject(position, error)
            # Each event lands at another point of the work that the last one caused.
            time.sleep(random.uniform(0, _LONGEST_GAP_S))

    def _set_schedulers(self, count: int) -> None:
        body = {"num_schedulers": count, "enabled_schedulers": _SCHEDULER_KINDS}
        self._http.call("PUT", "agent/schedulers/config", body)

    def _report(
        self, allocs: Sequence[Alloc], status: str = "", ago_s: int = 0, healthy: bool | None = None
    ) -> None:
        """With no status, each is as its client left it."""
        by_secret: dict[str, list[Json]] = {}
        for alloc in allocs:
            said = status or alloc.client.replace("unknown", "running")
            update = self._clients.update(alloc, said, ago_s, healthy)
            # A verdict is repeated in each later report, unless an update may just have voided it.
            if not (update["DeploymentStatus"] or alloc.healthy is None or self.concurrent):
                update["DeploymentStatus"] = {"Healthy": alloc.healthy}
            own = by_secret.setdefault(calls.node_secret(self._base, alloc.node), [])
            own.append(update | {"NodeID": self.node_ids[alloc.node]})
        self.raced |= self._clients.report(by_secret) > 1

    def purge_jobs(self) -> None:
        for job in listed(self._http, Stored, "jobs", self.namespaces):
            self._http.call("DELETE", f"job/{segment(job.id)}?namespace={job.namespace}&purge=true")

    def has_deployments(self) -> bool:
        return bool(listed(self._http, Stored, "deployments", self.namespaces))

    def purge_nodes(self) -> None:
        for identity in self.node_ids.values():
            self._http.call("POST", f"node/{identity}/purge")

    def end_concurrency(self) -> None:
        if self.concurrent:
            self._set_schedulers(1)
            time.sleep(_SCHEDULERS_END_S)


def _wait(seconds: int) -> None:
    if seconds > _LONGEST_WAIT_S:
        raise InputError(
            f"wait: real Nomad runs on the wall clock, so at most {_LONGEST_WAIT_S} seconds; "
            "to skip a reschedule delay, give the report an `ago_s`"
        )
    time.sleep(seconds)
