"""Reading a live cluster. The read is not atomic, so it is checked against fresh lists, and what
moved is read again."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import msgspec

from allocheck.nomad.inputs.access import EVERY_JOB, require_whole_view
from allocheck.nomad.inputs.api import MOST_AT_ONCE, Absent, Api, segment
from allocheck.nomad.inputs.assembly import Assembly, Version
from allocheck.nomad.inputs.capture import Capture
from allocheck.nomad.inputs.evaluations import job_id_of
from allocheck.nomad.inputs.shapes import OPAQUE, Each, shaped
from allocheck.nomad.wire import Json
from allocheck.spec.model import split_id

_MOST_LOOKS = 4
_BATCH = 64  # nodes whose answers may wait in memory
_NODES, _OPERATOR = 'node { policy = "read" }', 'operator { policy = "read" }'
_STUB = {
    "ID": "", "Namespace": "", "JobID": "", "NodeID": "", "ModifyIndex": 0, "JobModifyIndex": 0,
    "JobSummary": OPAQUE,
}  # fmt: skip


def read_cluster(api: Api) -> Capture:
    version = _version(api)
    require_whole_view(api)
    settings = api.get("operator/scheduler/configuration", _OPERATOR)
    settings = shaped({"SchedulerConfig": Each(OPAQUE)}, settings, api.address)["SchedulerConfig"]
    reading = _Reading(api)
    with ThreadPoolExecutor(MOST_AT_ONCE) as pool:
        for look in range(_MOST_LOOKS):
            # Evaluations first: whatever one that had ended did is in the lists that follow.
            before = reading.list_all("evaluations")
            nodes, jobs, moving = reading.stale()
            if not (nodes or jobs) or look == _MOST_LOOKS - 1:
                break
            reading.read(pool, nodes, jobs)
    lists = {
        "Deployments": reading.list_all("deployments"),
        "Evals": reading.list_all("evaluations"),
        "JobSummaries": reading.summaries,
    }
    earlier, later = (
        {(job_id_of(it), it["ID"], it["ModifyIndex"]) for it in shaped([_STUB], each, api.address)}
        for each in (before, lists["Evals"])
    )
    moving.update(job_id for job_id, _, _ in later - earlier)
    return reading.assembly.finish(lists, settings, version, moving)


def _version(api: Api) -> Version | None:
    """The oldest server's."""
    answer = api.get("agent/members", _NODES)
    members = shaped({"Members": [{"Tags": {"build": ""}}]}, answer, api.address)["Members"]
    builds = (re.match(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})", it["Tags"]["build"]) for it in members)
    return min(((int(it[1]), int(it[2]), int(it[3])) for it in builds if it), default=None)


class _Reading:
    def __init__(self, api: Api) -> None:
        self._api, self.assembly = api, Assembly(api.address, round(time.time()))
        self.summaries: list[Any] = []

    def list_all(self, path: str, **query: object) -> list[Any]:
        return self._api.listing(path, EVERY_JOB, namespace="*", **query)

    def _stubs(self, listed: list[Any]) -> list[Json]:
        stubs: list[Json] = shaped([_STUB], listed, self._api.address)
        return stubs

    def stale(self) -> tuple[set[str], set[str], set[str]]:
        """Forget what is gone. Gives the nodes and the jobs to read, and the jobs that moved."""
        held = self.assembly
        allocs = {
            it["ID"]: it for it in self._stubs(self.list_all("allocations", task_states="false"))
        }
        jobs = {job_id_of(it, "ID"): it for it in self._stubs(self.list_all("jobs"))}
        nodes = {
            it["ID"]: it["ModifyIndex"] for it in self._stubs(self._api.listing("nodes", _NODES))
        }
        self.summaries = [stub["JobSummary"] for stub in jobs.values()]
        held.nodes = {key: it for key, it in held.nodes.items() if key in nodes}
        held.jobs = {key: it for key, it in held.jobs.items() if key in jobs}
        held.allocs = {key: it for key, it in held.allocs.items() if key in allocs}
        moved = [
            stub
            for key, stub in allocs.items()
            if stub["NodeID"] in nodes
            and (
                key not in held.allocs or held.allocs[key][0]["ModifyIndex"] != stub["ModifyIndex"]
            )
        ]
        stale_nodes = {
            key
            for key, index in nodes.items()
            if key not in held.nodes or held.nodes[key][1] != index
        }
        stale_jobs = {
            key
            for key, stub in jobs.items()
            if key not in held.jobs or held.jobs[key].job.version != stub["JobModifyIndex"]
        }
        moving = set(jobs) if stale_nodes else stale_jobs.union(map(job_id_of, moved))
        return stale_nodes.union(stub["NodeID"] for stub in moved), stale_jobs, moving

    def read(self, pool: ThreadPoolExecutor, nodes: set[str], jobs: set[str]) -> None:
        for job_id, record in zip(sorted(jobs), pool.map(self._job, sorted(jobs)), strict=True):
            if record:
                self.assembly.add_job(record, f"job {job_id}")
        ordered = sorted(nodes)
        for start in range(0, len(ordered), _BATCH):
            batch = ordered[start : start + _BATCH]
            for node_id, (record, allocs) in zip(batch, pool.map(self._node, batch), strict=True):
                if record:
                    self.assembly.add_node(record, f"node {node_id}")
                for alloc in allocs:
                    self.assembly.add_alloc(alloc, f"an allocation of node {node_id}")

    def _job(self, job_id: str) -> Any:
        namespace, name = split_id(job_id)
        with suppress(Absent):
            return self._api.get(f"job/{segment(name)}", EVERY_JOB, namespace=namespace)

    def _node(self, node_id: str) -> tuple[Any, list[msgspec.Raw]]:
        """Its allocations come in one answer, so what they hold together is never torn."""
        path = f"node/{segment(node_id)}"
        with suppress(Absent):
            return self._api.get(path, _NODES), self._api.raw_listing(f"{path}/allocations", _NODES)
        return None, []
