"""Reading one scenario's part of a server back as a cluster, fetching only what changed."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

import msgspec

from allocheck.nomad.calls import job_path
from allocheck.nomad.from_nomad import awaits_room, read_alloc, read_job, read_node, unix_time
from allocheck.nomad.wire import Http, Json
from allocheck.spec.cluster import Alloc, Cluster, Incident
from allocheck.spec.jobs import Job
from allocheck.spec.nodes import Node
from allocheck.spec.releases import Release


class Reader:
    def __init__(self, http: Http, namespace: str) -> None:
        self._http, self._namespace = http, namespace
        self._started = time.time()
        self._nodes: dict[bytes, Node] = {}
        self._incidents: list[Incident] = []
        self._jobs: dict[tuple[str, int], Job] = {}
        # By ID: the index it was read at, the allocation, and its follow-up evaluation.
        self._allocs: dict[str, tuple[int, Alloc, str]] = {}

    def read(
        self, last: Cluster, node_ids: Mapping[str, str], evaluations: Sequence[Json]
    ) -> Cluster:
        self._incidents = list(last.incidents)
        # Every node is read again: a record can change in memory with no new index.
        nodes = {name: self._node(it) for name, it in node_ids.items()}
        stubs = self._http.get("jobs", namespace=self._namespace)
        jobs = {stub["ID"]: self._job(stub) for stub in stubs}
        allocs = self._read_allocs(
            {it: name for name, it in node_ids.items()}, evaluations, last.release
        )
        return replace(
            last,
            nodes=nodes,
            jobs=jobs,
            allocs=allocs,
            blocked=blocked_jobs(evaluations),
            now_s=self._clock(time.time()),
            incidents=tuple(self._incidents),
            commits=self._http.index,
        )

    def _clock(self, unix_s: float) -> int:
        return round(unix_s - self._started)

    def _node(self, node_id: str) -> Node:
        data = self._http.fetch("GET", f"node/{node_id}")
        if data not in self._nodes:
            self._nodes[data] = read_node(msgspec.json.decode(data))
        return self._nodes[data]

    def _job(self, record: Json) -> Job:
        key = record["ID"], record["JobModifyIndex"]
        if key not in self._jobs:
            if "TaskGroups" not in record:  # a list's stub
                record = self._http.get(job_path(record["ID"]), namespace=self._namespace)
            self._jobs[key] = read_job(record)
        return self._jobs[key]

    def _check_author(self, alloc: Alloc, evaluation_id: str, evaluations: Sequence[Json]) -> None:
        for each in evaluations:
            if each["ID"] == evaluation_id and each["Type"] != alloc.job.type:
                detail = (
                    f"the {each['Type']} scheduler placed {alloc.name}, of a {alloc.job.type} job"
                )
                self._incidents.append(Incident("wrong-scheduler", each["TriggeredBy"], detail))

    def _read_allocs(
        self, node_names: Mapping[str, str], evaluations: Sequence[Json], release: Release
    ) -> dict[str, Alloc]:
        timers = {
            each["ID"]: self._clock(unix_time(each["WaitUntil"]))
            for each in evaluations
            if each["Status"] == "pending" and each.get("WaitUntil")
        }
        stubs = self._http.get("allocations", namespace=self._namespace, task_states="false")
        allocs = {}
        for stub in sorted(stubs, key=lambda it: (it["CreateIndex"], it["Name"], it["NodeName"])):
            known = self._allocs.get(stub["ID"])
            if known is None or known[0] != stub["ModifyIndex"]:
                record = self._http.get(f"allocation/{stub['ID']}", namespace=self._namespace)
                alloc = read_alloc(record, self._job(record["Job"]), node_names, self._clock)
                if known is None:
                    self._check_author(alloc, record["EvalID"], evaluations)
                if release.unplaced_failure_reads_stop and awaits_room(record):
                    alloc = replace(alloc, desired="run", stopped_in=None)
                if known and known[1].stopped_in and alloc.stopped_in:  # later plans touch it too
                    alloc = replace(alloc, stopped_in=known[1].stopped_in)
                known = record["ModifyIndex"], alloc, record.get("FollowupEvalID", "")
                self._allocs[alloc.id] = known
            _, alloc, follow_up = known
            timer_s = timers.get(follow_up)
            allocs[alloc.id] = alloc if timer_s is None else replace(alloc, follow_up_at_s=timer_s)
        return allocs


def blocked_jobs(evaluations: Sequence[Json]) -> frozenset[str]:
    """A job's later success ends the tracking of its blocked evaluation, but not the status."""
    succeeded_at: dict[str, int] = {}
    for each in evaluations:
        if each["Status"] == "complete" and not each.get("FailedTGAllocs"):
            job_id = each["JobID"]
            succeeded_at[job_id] = max(succeeded_at.get(job_id, 0), each["ModifyIndex"])
    return frozenset(
        each["JobID"]
        for each in evaluations
        if each["Status"] == "blocked" and each["CreateIndex"] > succeeded_at.get(each["JobID"], 0)
    )
