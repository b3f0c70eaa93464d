"""One scenario's namespace and virtual nodes on a server."""

import time
from typing import Any

from allocheck.nomad.calls import (
    HttpCall,
    RpcCall,
    call_for,
    job_path,
    node_id,
    node_secret,
    preemption_call,
)
from allocheck.nomad.wire import Http, Json, Rpc, go_time
from allocheck.spec import events as ev
from allocheck.spec.cluster import Alloc, Cluster
from allocheck.spec.errors import InputError
from allocheck.spec.nodes import NodeSpec
from allocheck.spec.subjects import reported

_LONGEST_WAIT_S = 120


class Stage:
    def __init__(self, http: Http, rpc: Rpc, namespace: str) -> None:
        self._http, self._rpc, self._namespace = http, rpc, namespace
        self.node_ids: dict[str, str] = {}
        self.forecast: frozenset[str] = frozenset()
        http.call("POST", "namespace", {"Name": namespace})
        self._make(preemption_call(Cluster.preemption))

    def send(self, cluster: Cluster, event: ev.Event) -> None:
        self.forecast = frozenset()
        if isinstance(event, ev.Report):
            self._report(reported(cluster, event), event.status, event.ago_s)
        elif isinstance(event, ev.ConfirmStop):
            self._report(reported(cluster, event), "complete", 0)
        elif isinstance(event, ev.LedgerEvent | ev.Vary) or (
            isinstance(event, ev.AddNode) and event.node.overcommit != NodeSpec.overcommit
        ):
            raise InputError("real Nomad takes no elastic workload, overcommit ratio or `vary`")
        elif isinstance(event, ev.Wait):
            _wait(event.seconds)
        else:
            answer = self._make(call_for(cluster, event, self._namespace))
            if isinstance(event, ev.AddNode):
                self.node_ids[event.node.name] = node_id(self._namespace, event.node.name)
            elif isinstance(event, ev.DryRun):
                self.forecast = frozenset(answer["FailedTGAllocs"] or ())

    def purge_jobs(self) -> None:
        for stub in self._http.get("jobs", namespace=self._namespace):
            self._make(HttpCall("DELETE", f"{job_path(stub['ID'])}?purge=true"))

    def purge_nodes(self) -> None:
        for identity in self.node_ids.values():
            self._http.call("POST", f"node/{identity}/purge")

    def _make(self, call: HttpCall | RpcCall) -> Any:
        if isinstance(call, RpcCall):
            return self._rpc.call(call.method, call.token, call.arguments)
        return self._http.call(call.method, call.path, call.body, namespace=self._namespace)

    def _report(self, allocs: list[Alloc], status: str, ago_s: int) -> None:
        """One call for all nodes. The server merges calls within 50 ms in just this way."""
        state: Json = {"State": "running"}
        if status != "running":
            finished = go_time(time.time() - ago_s)
            state = {"State": "dead", "Failed": status == "failed", "FinishedAt": finished}
        updates = [
            {
                "ID": alloc.id,
                "NodeID": self.node_ids[alloc.node],
                "ClientStatus": status,
                "TaskStates": {task.name: state for task in alloc.grant.tasks},
            }
            for alloc in allocs
        ]
        token = node_secret(self._namespace, allocs[0].node)
        self._rpc.call("Node.UpdateAlloc", token, {"Alloc": updates})


def _wait(seconds: int) -> None:
    if seconds > _LONGEST_WAIT_S:
        raise InputError(
            f"wait: real Nomad runs on the wall clock, so at most {_LONGEST_WAIT_S} seconds; "
            "to skip a reschedule delay, give the report an `ago_s`"
        )
    time.sleep(seconds)
