"""Putting a cluster's records together, whether they come from its API or from a snapshot."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, TypedDict, TypeVar, get_args

import msgspec

from allocheck.errors import InputError
from allocheck.nomad.from_nomad import (
    awaits_room,
    read_alloc,
    read_deployment,
    read_node,
    read_settings,
    with_promotion,
    with_succession,
)
from allocheck.nomad.inputs import fields
from allocheck.nomad.inputs.capture import MOST_ALLOCS, MOST_NODES, Capture
from allocheck.nomad.inputs.evaluations import Evaluations, job_id_of
from allocheck.nomad.inputs.jobs import OwnJob, stored_job
from allocheck.nomad.inputs.shapes import shaped
from allocheck.nomad.wire import Json
from allocheck.spec.model import (
    Alloc,
    ClientStatus,
    Cluster,
    Deployment,
    DesiredStatus,
    Job,
    Node,
    replace,
)
from allocheck.spec.model.releases import LAST_KNOWN, release_of

_T = TypeVar("_T")
Version = tuple[int, int, int]
# Each allocation embeds its job, which is most of a snapshot. Those are left as bytes.
_FIELDS = {**dict.fromkeys(fields.ALLOC, Any), "Job": msgspec.Raw}
_ALLOC = msgspec.json.Decoder(TypedDict("_Alloc", _FIELDS, total=False))  # type: ignore[operator]


class _JobVersion(msgspec.Struct):
    JobModifyIndex: int = 0


class Assembly:
    """A record is reduced as it is added, so no secret stays in memory for long."""

    def __init__(self, source: str, now_s: int | None = None) -> None:
        """Without `now_s`, the time is that of the last change."""
        self._source, self._now_s = source, now_s
        self.nodes: dict[str, tuple[Node, int]] = {}  # by ID, with its index
        self.jobs: dict[str, OwnJob] = {}
        self.allocs: dict[str, tuple[Json, int | None]] = {}  # by ID, with its job's version
        self._versions: dict[tuple[str, int], OwnJob] = {}
        self._caveats: set[str] = set()

    def add_node(self, record: Any, place: str) -> None:
        record = shaped(fields.NODE, record, f"{self._source}: {place}")
        node = self._read(place, lambda: read_node(record, round))
        self.nodes[record["ID"]] = replace(node, id=record["ID"]), record["ModifyIndex"]
        if record["NodeMaxAllocs"]:
            self._caveats.add("not modelled: node_max_allocs")
        self._limit(self.nodes, MOST_NODES, "nodes")

    def add_job(self, record: Any, place: str) -> None:
        own = stored_job(record, f"{self._source}: {place}")
        self.jobs[own.job.id] = self._versions[own.job.id, own.job.version] = own

    def add_alloc(self, data: msgspec.Raw, place: str) -> None:
        given = self._read(place, lambda: _ALLOC.decode(data))
        record = shaped(fields.ALLOC, given, f"{self._source}: {place}")
        embedded = given.get("Job", b"null")
        stub = self._read(place, lambda: msgspec.json.decode(embedded, type=_JobVersion | None))
        if stub and (key := (job_id_of(record), stub.JobModifyIndex)) not in self._versions:
            job = msgspec.json.decode(embedded)
            self._versions[key] = stored_job(job, f"{self._source}: {place}.Job")
        self.allocs[record["ID"]] = record, stub.JobModifyIndex if stub else None
        self._limit(self.allocs, MOST_ALLOCS, "allocations")

    def _read(self, place: str, read: Callable[[], _T]) -> _T:
        try:
            return read()
        except (ValueError, OverflowError) as error:  # a time, a name, or a list of ports
            raise InputError(f"{self._source}: {place}: {error}") from None

    def _limit(self, table: dict[str, Any], most: int, what: str) -> None:
        if len(table) > most:
            raise InputError(f"{self._source}: more than the limit of {most:,} {what}")

    def finish(
        self,
        lists: dict[str, Any],
        settings: Json | None,
        version: Version | None,
        moving: Iterable[str] = (),
    ) -> Capture:
        """`lists` has the Evals, Deployments and JobSummaries. `moving` names jobs."""
        shape = {
            "Evals": [fields.EVALUATION],
            "Deployments": [fields.DEPLOYMENT],
            "JobSummaries": [fields.SUMMARY],
        }
        lists = shaped(shape, lists, self._source)
        return self._read("a record", lambda: self._capture(lists, settings, version, set(moving)))

    def _capture(
        self, lists: Json, settings: Json | None, version: Version | None, busy: set[str]
    ) -> Capture:
        changes = (*lists["Evals"], *(record for record, _ in self.allocs.values()))
        now_s = self._now_s or max((it["ModifyTime"] for it in changes), default=0) // 10**9
        evaluations = Evaluations(lists["Evals"], (it for it, _ in self.allocs.values()), now_s)
        names = self._names()
        cluster = Cluster(
            nodes={names[key]: replace(it, name=names[key]) for key, (it, _) in self.nodes.items()},
            jobs={key: it.job for key, it in self.jobs.items()},
            blocked=frozenset(filter(evaluations.is_blocked, self.jobs)),
            now_s=now_s,
            commits=max(
                [0, *(it["ModifyIndex"] for it in changes), *(it[1] for it in self._versions)]
            ),
            release=release_of(version or LAST_KNOWN),
            deployments=self._deployments(lists["Deployments"]),
            **self._settings(settings),
        )
        allocs = dict(self._allocs(cluster, names, evaluations.timers))
        not_modelled = {key: it.not_modelled for key, it in self.jobs.items() if it.not_modelled}
        return Capture(
            replace(cluster, allocs=with_succession(allocs, cluster.release)),
            version,
            frozenset(busy | evaluations.busy),
            self._pruned(lists["JobSummaries"], allocs.values()),
            {names[key]: index for key, (_, index) in self.nodes.items()},
            not_modelled,
            tuple(sorted(self._caveats)),
            {key: it for key, it in evaluations.failed.items() if key in self.jobs},
            frozenset(evaluations.caught_up & self.jobs.keys()),
        )

    def _names(self) -> dict[str, str]:
        """By ID. A machine that was installed again leaves a namesake behind, which is down."""
        names, taken = {}, set()
        for key, (node, _) in sorted(self.nodes.items(), key=lambda it: it[1][0].status != "ready"):
            names[key] = node.name if node.name and node.name not in taken else f"{node.name}~{key}"
            taken.add(node.name)
        return names

    def _settings(self, record: Json | None) -> dict[str, Any]:
        if record is None:
            self._caveats.add(
                "a snapshot lacks the scheduler's settings, so the defaults are assumed: binpack, "
                "and preemption by system jobs only"
            )
            return {}
        place = f"{self._source}: the scheduler's settings"
        return read_settings(shaped(fields.SETTINGS, record, place))

    def _deployments(self, records: list[Json]) -> dict[str, Deployment]:
        found = {}
        for record in sorted(records, key=lambda it: it["CreateIndex"]):
            own = self.jobs.get(job_id_of(record))
            if own and own.job.created == record["JobCreateIndex"]:
                if record["Status"] not in ("running", "failed", "successful", "cancelled"):
                    record["Status"] = "paused"  # or waiting for another region
                found[record["ID"]] = read_deployment(record, own.job.id, round)
        return found

    def _allocs(
        self, cluster: Cluster, names: dict[str, str], timers: dict[str, int]
    ) -> Iterable[tuple[str, Alloc]]:
        for record, version in sorted(self.allocs.values(), key=lambda it: it[0]["CreateIndex"]):
            job = self._job_of(record, version)
            states = record["DesiredStatus"], record["ClientStatus"]
            if states[0] not in get_args(DesiredStatus) or states[1] not in get_args(ClientStatus):
                raise ValueError(f"allocation {record['ID']} has an unknown status")
            if not (job and record["NodeID"] in names and record["AllocatedResources"]):
                if states[1] in ("pending", "running"):
                    self._caveats.add(f"left out: {record['Name']}, whose job or node is gone")
                continue
            alloc = with_promotion(read_alloc(record, job, names, round), cluster.deployments)
            if cluster.release.unplaced_failure_reads_stop and awaits_room(record):
                alloc = replace(alloc, desired="run", stopped_in=None)
            if at_s := timers.get(record["FollowupEvalID"]):
                alloc = replace(alloc, follow_up_at_s=at_s)
            yield alloc.id, alloc

    def _job_of(self, record: Json, version: int | None) -> Job | None:
        job_id = job_id_of(record)
        own = self.jobs.get(job_id) if version is None else self._versions[job_id, version]
        return own.job if own and own.job.group(record["TaskGroup"]) else None

    def _pruned(self, summaries: list[Json], allocs: Iterable[Alloc]) -> frozenset[str]:
        """A summary goes on counting what has been collected."""
        ended = Counter(it.job.id for it in allocs if it.client in ("complete", "failed"))
        for summary in summaries:
            counts = summary["Summary"].values()
            ended[job_id_of(summary)] -= sum(it["Complete"] + it["Failed"] for it in counts)
        over = {key for key, it in self.jobs.items() if it.dead and "batch" in it.job.type}
        return frozenset(key for key in self.jobs if key in over or ended[key] < 0)
