"""Collecting the records of an operator's cluster, from its API or a snapshot, into a capture."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from typing import Any, get_args

import msgspec

from allocheck.errors import InputError
from allocheck.nomad.binaries import Version
from allocheck.nomad.inputs.capture import (
    MOST_ALLOCS,
    MOST_NODES,
    NO_SETTINGS,
    UNREAD_VOLUMES,
    Capture,
)
from allocheck.nomad.inputs.evaluations import Evaluations
from allocheck.nomad.inputs.jobs import OwnJob, stored_job, unread_volumes
from allocheck.nomad.records import csi
from allocheck.nomad.records.allocs import Alloc, decode_alloc, embedded_job, read_alloc
from allocheck.nomad.records.assembly import assemble
from allocheck.nomad.records.base import NANOSECONDS
from allocheck.nomad.records.evaluations import Evaluation, by_job
from allocheck.nomad.records.nodes import DynamicVolume, Node, network_attribute, read_node
from allocheck.nomad.records.parsing import parse
from allocheck.nomad.records.settings import Settings, with_settings
from allocheck.nomad.records.status import Deployment, JobSummary
from allocheck.spec import model
from allocheck.spec.model import ClientStatus, Cluster, DesiredStatus, replace
from allocheck.spec.model.releases import LAST_KNOWN, Release, release_of

_DESIRED, _CLIENT = get_args(DesiredStatus), get_args(ClientStatus)


class Collector:
    """A record is reduced as it is added, so no secret stays in memory for long."""

    def __init__(self, source: str, now_s: int | None = None) -> None:
        """Without `now_s`, the time is that of the last change."""
        self._source, self._now_s = source, now_s
        self.nodes: dict[str, tuple[model.Node, int]] = {}  # by ID, with its index
        self.jobs: dict[str, OwnJob] = {}
        self.allocs: dict[str, tuple[Alloc, int | None]] = {}  # by ID, with its job's version
        self._versions: dict[tuple[str, int], OwnJob] = {}
        self._csi_volumes: dict[str, model.CsiVolume] = {}
        self.caveats: set[str] = set()
        self._dynamic: dict[str, DynamicVolume] = {}  # by ID
        self._unread_volumes: set[str] = set()
        self._unread_holders: set[str] = set()
        self._limits: dict[str, tuple[int, int]] = {}  # by a node's ID: Mbit/s, and allocations

    def add_dynamic_volume(self, value: Any, place: str) -> None:
        """Before its node."""
        with self._reading(place) as at:
            volume = parse(DynamicVolume, value, at)
        self._dynamic[volume.id] = volume

    def add_node(self, value: Any, place: str) -> None:
        with self._reading(place) as at:
            record = parse(Node, value, at)
            networks = record.resources.networks
            modes = (it.mode for it in networks if it.mode != "host")
            record.attributes |= {network_attribute(it): "1" for it in modes}
            for name, volume in [it for it in record.host_volumes.items() if it[1].id]:
                if volume.id not in self._dynamic:
                    self._unread_volumes.add(name.partition("[")[0])
                elif self._dynamic[volume.id].state != "ready":
                    del record.host_volumes[name]
            self.nodes[record.id] = read_node(record, round, self._dynamic.get), record.modify_index
        mbits = min((it.mbits for it in networks if it.mode == "host"), default=0)
        self._limits[record.id] = mbits, record.node_max_allocs
        if self._unread_volumes:
            self.caveats.add(f"not read: {UNREAD_VOLUMES}, which are taken to be static")
        self._limit(self.nodes, MOST_NODES, "nodes")

    def add_csi_volume(self, value: Any, place: str) -> None:
        with self._reading(place) as at:
            volume = csi.read_volume(parse(csi.Volume, value, at))
        self._csi_volumes[volume.id] = volume

    def add_job(self, value: Any, place: str) -> None:
        own = stored_job(value, f"{self._source}: {place}")
        self.jobs[own.job.id] = self._versions[own.job.id, own.job.version] = own

    def add_alloc(self, data: msgspec.Raw, place: str) -> None:
        with self._reading(place) as at:
            record, version = decode_alloc(Alloc, data, at)
            if version is not None and (key := (record.job(), version)) not in self._versions:
                self._versions[key] = stored_job(embedded_job(data), f"{at}.Job")
        self.allocs[record.id] = record, version
        self._limit(self.allocs, MOST_ALLOCS, "allocations")

    @contextmanager
    def _reading(self, place: str) -> Iterator[str]:
        try:
            yield f"{self._source}: {place}"
        except (ValueError, OverflowError) as error:  # a time, a name, or a list of ports
            raise InputError(f"{self._source}: {place}: {error}") from None

    def _limit(self, table: Sized, most: int, what: str) -> None:
        if len(table) > most:
            raise InputError(f"{self._source}: more than the limit of {most:,} {what}")

    def finish(
        self,
        evaluations: Sequence[Evaluation],
        deployments: Iterable[Deployment],
        summaries: Iterable[JobSummary],
        settings: Settings | None,
        version: Version | None,
        moving: Iterable[str] = (),
    ) -> Capture:
        """`moving` names the jobs that changed during the read."""
        allocs = [record for record, _ in self.allocs.values()]
        changes: list[Evaluation | Alloc] = [*evaluations, *allocs]
        now_s = self._now_s or max((it.modify_time_ns for it in changes), default=0) // NANOSECONDS
        indexes = [*(it.modify_index for it in changes), *(index for _, index in self._versions)]
        names, release = self._node_names(), release_of(version or LAST_KNOWN)
        nodes = {names[key]: replace(it, name=names[key]) for key, (it, _) in self.nodes.items()}
        with self._reading("a record"):
            progress = Evaluations(evaluations, allocs, now_s)
            cluster = Cluster(
                nodes=nodes,
                jobs={key: it.job for key, it in self.jobs.items()},
                allocs={it.id: it for it in self._read_allocs(names, release, progress.timers)},
                now_s=now_s,
                commits=max([0, *indexes]),
                release=release,
                csi_volumes=self._csi_volumes,
            )
            of_jobs = by_job(it for it in evaluations if it.job() in self.jobs)
            cluster = assemble(cluster, deployments, of_jobs)
        limits = {names[key]: self._limits[key] for key in self.nodes}
        capture = Capture(
            with_settings(cluster, settings) if settings else cluster,
            version,
            busy=frozenset({*moving, *progress.busy}),
            pruned=self._pruned(summaries, cluster.allocs.values()),
            changed_in={names[key]: index for key, (_, index) in self.nodes.items()},
            caveats=tuple(sorted(self.caveats if settings else {*self.caveats, NO_SETTINGS})),
            failed={key: it for key, it in progress.failed.items() if key in self.jobs},
            caught_up=frozenset(progress.caught_up & self.jobs.keys()),
            knows_volumes=True,
            knows_networks=True,
            unread_volumes=frozenset(self._unread_volumes),
            node_mbits={name: mbits for name, (mbits, _) in limits.items() if mbits},
            group_mbits={key: it.mbits for key, it in self.jobs.items() if it.mbits},
            max_allocs={name: most for name, (_, most) in limits.items() if most},
            region=next((it.region for it in self.jobs.values()), ""),
            unread_holders=frozenset(names[it] for it in self._unread_holders if it in names),
        )
        gaps = {
            key: it.not_modelled + unread_volumes(it.job, capture) for key, it in self.jobs.items()
        }
        return replace(capture, not_modelled={key: it for key, it in gaps.items() if it})

    def _node_names(self) -> dict[str, str]:
        """By ID. A machine that was installed again leaves a namesake behind, which is down."""
        names, taken = {}, set()
        for key, (node, _) in sorted(self.nodes.items(), key=lambda it: it[1][0].status != "ready"):
            names[key] = node.name if node.name and node.name not in taken else f"{node.name}~{key}"
            taken.add(node.name)
        return names

    def _read_allocs(
        self, names: Mapping[str, str], release: Release, timers: Mapping[str, int]
    ) -> Iterator[model.Alloc]:
        for record, version in sorted(self.allocs.values(), key=_oldest_first):
            job_id, desired, client = record.job(), record.desired, record.client
            own = self.jobs.get(job_id) if version is None else self._versions[job_id, version]
            if desired not in _DESIRED or client not in _CLIENT:
                raise ValueError(f"allocation {record.id} has an unknown status")
            if own and own.job.group(record.group) and record.node_id in names and record.resources:
                alloc = read_alloc(record, own.job, names, round, release)
                at_s = timers.get(record.followup_eval_id)
                yield alloc if at_s is None else replace(alloc, follow_up_at_s=at_s)
            elif client in ("pending", "running"):
                self.caveats.add(f"left out: {record.name}, whose job or node is gone")
                self._unread_holders.add(record.node_id)

    def _pruned(
        self, summaries: Iterable[JobSummary], allocs: Iterable[model.Alloc]
    ) -> frozenset[str]:
        """A summary goes on counting what has been collected."""
        ended = Counter(it.job.id for it in allocs if it.client in ("complete", "failed"))
        for each in summaries:
            ended[each.job()] -= sum(it.complete + it.failed for it in each.summary.values())
        over = {key for key, it in self.jobs.items() if it.dead and "batch" in it.job.type}
        return frozenset(key for key in self.jobs if key in over or ended[key] < 0)


def _oldest_first(entry: tuple[Alloc, int | None]) -> tuple[int, str]:
    return entry[0].create_index, entry[0].id
