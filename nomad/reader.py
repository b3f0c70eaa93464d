"""Reading one scenario's part of a server back as a cluster, fetching only what changed."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import msgspec

from allocheck.nomad.calls import job_path
from allocheck.nomad.from_nomad import (
    awaits_room,
    is_blocked,
    read_alloc,
    read_deployment,
    read_job,
    read_node,
    read_refusal,
    read_status,
    unix_time,
    with_promotion,
    with_succession,
)
from allocheck.nomad.wire import Http, Json
from allocheck.spec.model import Alloc, Cluster, Deployment, Incident, Job, Node, join_id

_EXPIRY = "max-disconnect-timeout"


class Reader:
    def __init__(self, http: Http, namespaces: list[str]) -> None:
        """The first namespace stands for the default one. The list may grow."""
        self._http, self._namespaces = http, namespaces
        self._started = time.time()
        self._nodes: dict[bytes, Node] = {}
        self._jobs: dict[tuple[str, int], Job] = {}
        # By ID: the index it was read at, the allocation, its follow-up and its own evaluation.
        self._allocs: dict[str, tuple[int, Alloc, str, str]] = {}

    def read(
        self, before: Cluster, node_ids: Mapping[str, str], evaluations: Sequence[Json]
    ) -> Cluster:
        """`before` is the cluster before the event."""
        # Every node is read again: a record can change in memory with no new index.
        nodes = {name: self._node(it) for name, it in node_ids.items()}
        stubs = {self.job_id(it, "ID"): it for it in self._list("jobs")}
        jobs = {job_id: self._job(job_id, stub) for job_id, stub in stubs.items()}
        deployments = self._deployments(jobs)
        allocs = self._read_allocs(
            {it: name for name, it in node_ids.items()}, evaluations, before, deployments
        )
        by_job: dict[str, list[Json]] = {}
        for each in sorted(evaluations, key=lambda it: it["ModifyIndex"]):
            by_job.setdefault(self.job_id(each), []).append(each)
        stable = {
            key: it
            for key, it in before.stable.items()
            if key in jobs and jobs[key].created == it.created
        }
        for it in deployments.values():
            if it.status == "successful" and (job := self._jobs.get((it.job, it.version))):
                stable[it.job] = job
        after = replace(
            before,
            nodes=nodes,
            jobs=jobs,
            allocs=allocs,
            deployments=deployments,
            stable=stable,
            blocked=frozenset(key for key, it in by_job.items() if is_blocked(it)),
            statuses={
                key: read_status(it, _waits(by_job.get(key, ()))) for key, it in stubs.items()
            },
            refusals={
                key: refusal
                for key, it in by_job.items()
                # One that is blocked again keeps its first report.
                if it[-1]["ModifyIndex"] > before.commits
                and it[-1]["Status"] == "complete"
                and (refusal := read_refusal(it[-1]))
            },
            now_s=self._clock(time.time()),
            commits=max(
                [before.commits, self._http.index, *(it["ModifyIndex"] for it in evaluations)]
            ),
        )
        return replace(after, incidents=tuple(self._incidents(before, after, evaluations)))

    def _list(self, what: str, **query: object) -> list[Json]:
        return [
            it for each in self._namespaces for it in self._http.get(what, namespace=each, **query)
        ]

    def job_id(self, record: Json, key: str = "JobID") -> str:
        namespace = record["Namespace"].removeprefix(self._namespaces[0]).removeprefix("-")
        return join_id(namespace or "default", record[key])

    def _clock(self, unix_s: float) -> int:
        return round(unix_s - self._started)

    def _node(self, node_id: str) -> Node:
        data = self._http.fetch("GET", f"node/{node_id}")
        if data not in self._nodes:
            self._nodes[data] = read_node(msgspec.json.decode(data), self._clock)
        return self._nodes[data]

    def _job(self, job_id: str, record: Json) -> Job:
        if job := self._jobs.get((job_id, record["JobModifyIndex"])):
            return job
        if "TaskGroups" not in record:  # a list's stub
            record = self._http.get(job_path(job_id, self._namespaces[0]))
        job = read_job(record, job_id)
        return self._jobs.setdefault((job_id, job.version), job)

    def _deployments(self, jobs: Mapping[str, Job]) -> dict[str, Deployment]:
        """Of the jobs as they are: older releases keep those of a purged job."""
        if not any(it.update.max_parallel for job in self._jobs.values() for it in job.groups):
            return {}
        return {
            record["ID"]: read_deployment(record, job.id, self._clock)
            for record in sorted(self._list("deployments"), key=lambda it: it["CreateIndex"])
            if (job := jobs.get(self.job_id(record))) and job.created == record["JobCreateIndex"]
        }

    def _incidents(
        self, before: Cluster, after: Cluster, evaluations: Sequence[Json]
    ) -> Iterator[Incident]:
        for each in (it for it in evaluations if it["ModifyIndex"] > before.commits):
            job = after.jobs.get(self.job_id(each))
            named = each.get("DeploymentID") if job and each["CreateIndex"] >= job.created else None
            if job and named and named not in after.deployments:
                detail = f"a {each['Status']} evaluation of {job.id} names one that does not"
                yield Incident("dangling", "deployment", detail)
            placed = (after.allocs[key] for key in after.allocs.keys() - before.allocs.keys())
            served = [it.job for it in placed if self._allocs[it.id][3] == each["ID"]]
            # That of a stop is always a service's, and the job may be back when it runs.
            if job and not job.stopped and each["TriggeredBy"] == "job-deregister":
                served += [job] * (job.per_node and each.get("SnapshotIndex", 0) >= job.version)
            elif job and not job.stopped and each["CreateIndex"] > max(before.commits, job.created):
                served.append(job)
            if wrong := next((it for it in served if it.type != each["Type"]), None):
                detail = f"the {each['Type']} scheduler evaluated {wrong.id}, a {wrong.type} job"
                yield Incident("wrong-scheduler", each["TriggeredBy"], detail)

    def _read_allocs(
        self,
        node_names: Mapping[str, str],
        evaluations: Sequence[Json],
        before: Cluster,
        deployments: Mapping[str, Deployment],
    ) -> dict[str, Alloc]:
        waiting = [it for it in evaluations if it["Status"] == "pending" and it.get("WaitUntil")]
        timers = {each["ID"]: self._clock(unix_time(each["WaitUntil"])) for each in waiting}
        stubs = self._list("allocations", task_states="false")
        allocs = {}
        for stub in sorted(stubs, key=lambda it: (it["CreateIndex"], it["Name"], it["NodeName"])):
            known = self._allocs.get(stub["ID"])
            if known is None or known[0] != stub["ModifyIndex"]:
                record = self._http.get(f"allocation/{stub['ID']}", namespace=stub["Namespace"])
                job = self._job(self.job_id(record), record["Job"])
                alloc = read_alloc(record, job, node_names, self._clock)
                if before.release.unplaced_failure_reads_stop and awaits_room(record):
                    alloc = replace(alloc, desired="run", stopped_in=None)
                if alloc.stopped_in and (alloc.was_unknown or alloc.canary):
                    # Every plan stops these again, so the index is only a bound.
                    alloc = replace(alloc, stopped_in=min(alloc.stopped_in, before.commits + 1))
                if known and known[1].stopped_in and alloc.stopped_in:  # later plans touch it too
                    alloc = replace(alloc, stopped_in=known[1].stopped_in)
                known = (
                    record["ModifyIndex"],
                    alloc,
                    record.get("FollowupEvalID", ""),
                    record["EvalID"],
                )
                self._allocs[alloc.id] = known
            _, alloc, follow_up, _ = known
            own = [follow_up] * (follow_up in timers)
            # An allocation names one follow-up, and one that is unknown may have two.
            if alloc.live and alloc.client == "unknown":
                own += [
                    it["ID"]
                    for it in waiting
                    if (it["TriggeredBy"], self.job_id(it)) == (_EXPIRY, alloc.job.id)
                ]
            if own:
                alloc = replace(alloc, follow_up_at_s=min(timers[it] for it in own))
            allocs[alloc.id] = with_promotion(alloc, deployments)
        return with_succession(allocs, before.release)


def _waits(evaluations: Sequence[Json]) -> bool:
    return any(each["Status"] in ("pending", "blocked") for each in evaluations)
