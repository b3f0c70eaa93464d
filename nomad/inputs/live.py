"""Reading a live cluster. The read is not atomic, so it is checked against fresh lists, and what
moved is read again."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import msgspec

from allocheck.nomad.binaries import Version, version_from
from allocheck.nomad.inputs.access import EVERY_JOB, namespaces_of, require_whole_view
from allocheck.nomad.inputs.api import MOST_AT_ONCE, Absent, Api, Denied
from allocheck.nomad.inputs.capture import Capture
from allocheck.nomad.inputs.collector import Collector
from allocheck.nomad.inputs.paging import Lists
from allocheck.nomad.records.allocs import AllocStub
from allocheck.nomad.records.base import Record, Stored
from allocheck.nomad.records.evaluations import Evaluation
from allocheck.nomad.records.settings import SETTINGS_PATH, Settings
from allocheck.nomad.records.status import Deployment, JobStub, JobSummary
from allocheck.nomad.wire import segment
from allocheck.spec.model import replace, split_id

_MOST_LOOKS = 4
_BATCH = 64  # nodes whose answers may wait in memory
_NODES, _OPERATOR = 'node { policy = "read" }', 'operator { policy = "read" }'
_DYNAMIC_VOLUMES_FROM = (1, 10, 0)
_MIXED = "the servers run several releases, and the cluster is judged as the oldest is"
_CSI_VOLUMES = 'the capabilities csi-list-volume and csi-read-volume in namespace "*"'


class _Server(Record):
    build: str = msgspec.field(name="Tags.build")
    region: str = msgspec.field(name="Tags.region")
    status: str = "alive"


class _Servers(Record):
    server_region: str
    members: list[_Server]


def read_cluster(api: Api) -> Capture:
    region, versions = _region_and_versions(api)
    require_whole_view(api)
    settings = api.get(Settings, SETTINGS_PATH, _OPERATOR)
    held = Collector(api.address, round(time.time()))
    if len(versions) > 1:
        held.caveats.add(_MIXED)
    with ThreadPoolExecutor(MOST_AT_ONCE) as pool:
        lists = Lists(api, pool)
        reading = _Reading(lists, held)
        if versions and versions[0] >= _DYNAMIC_VOLUMES_FROM:
            reading.read_dynamic_volumes()
        for look in range(_MOST_LOOKS):
            # Evaluations first: whatever one that had ended did is in the lists that follow.
            before = lists.by_prefix(Stored, "evaluations", EVERY_JOB)
            nodes, jobs, moving = reading.stale()
            if not (nodes or jobs) or look == _MOST_LOOKS - 1:
                break
            reading.read(nodes, jobs)
        reading.read_csi_volumes()
        deployments = lists.by_prefix(Deployment, "deployments", EVERY_JOB)
        evaluations = lists.by_prefix(Evaluation, "evaluations", EVERY_JOB)
    seen = {(it.id, it.modify_index) for it in before}
    moving.update(it.job() for it in evaluations if (it.id, it.modify_index) not in seen)
    oldest = min(versions, default=None)
    capture = held.finish(evaluations, deployments, reading.summaries, settings, oldest, moving)
    return replace(capture, region=region)


def _region_and_versions(api: Api) -> tuple[str, list[Version]]:
    """Of the servers that schedule in this region, the oldest first. The members are those of all
    regions, and stay listed for days after they have left."""
    answer = api.get(_Servers, "agent/members", _NODES)
    region = api.region or answer.server_region
    ours = (it for it in answer.members if it.status == "alive" and it.region in (region, ""))
    return region, sorted({version for it in ours if (version := version_from(it.build))})


class _Reading:
    def __init__(self, lists: Lists, held: Collector) -> None:
        self._lists, self._api, self._pool, self._held = lists, lists.api, lists.pool, held
        self.summaries: list[JobSummary] = []

    def stale(self) -> tuple[set[str], set[str], set[str]]:
        """Forget what is gone. Gives the nodes and the jobs to read, and the jobs that moved."""
        lists, held = self._lists, self._held
        stubs = lists.by_prefix(AllocStub, "allocations", EVERY_JOB, task_states="false")
        listed = lists.by_namespace(JobStub, "jobs", EVERY_JOB, namespaces_of(self._api))
        jobs = {it.job(): it for it in listed}
        nodes = {it.id: it.modify_index for it in lists.of_cluster(Stored, "nodes", _NODES)}
        allocs = {it.id: it for it in stubs}
        self.summaries = [stub.job_summary for stub in jobs.values()]
        held.nodes = {key: it for key, it in held.nodes.items() if key in nodes}
        held.jobs = {key: it for key, it in held.jobs.items() if key in jobs}
        held.allocs = {key: it for key, it in held.allocs.items() if key in allocs}
        # Each of these maps an ID to the index at which its record was read.
        of_nodes = {key: index for key, (_, index) in held.nodes.items()}
        of_jobs = {key: it.job.version for key, it in held.jobs.items()}
        of_allocs = {key: it.modify_index for key, (it, _) in held.allocs.items()}
        stale_nodes = {key for key, index in nodes.items() if of_nodes.get(key) != index}
        stale_jobs = {key for key, it in jobs.items() if of_jobs.get(key) != it.job_modify_index}
        changed = (it for it in allocs.values() if of_allocs.get(it.id) != it.modify_index)
        moved = [it for it in changed if it.node_id in nodes]
        moving = set(jobs) if stale_nodes else stale_jobs.union(it.job() for it in moved)
        return stale_nodes.union(it.node_id for it in moved), stale_jobs, moving

    def read(self, nodes: set[str], jobs: set[str]) -> None:
        pool = self._pool
        for job_id, record in zip(sorted(jobs), pool.map(self._job, sorted(jobs)), strict=True):
            if record:
                self._held.add_job(record, f"job {job_id}")
        ordered = sorted(nodes)
        for start in range(0, len(ordered), _BATCH):
            batch = ordered[start : start + _BATCH]
            for node_id, (record, allocs) in zip(batch, pool.map(self._node, batch), strict=True):
                if record:
                    self._held.add_node(record, f"node {node_id}")
                for alloc in allocs:
                    self._held.add_alloc(alloc, f"an allocation of node {node_id}")

    def read_csi_volumes(self) -> None:
        """A cluster without plugins is not asked, so its token needs no right to volumes."""
        if any(node.csi_plugins for node, _ in self._held.nodes.values()):
            for stub, record in self._volumes("csi", _CSI_VOLUMES):
                self._held.add_csi_volume(record, f"volume {stub.id}")

    def read_dynamic_volumes(self) -> None:
        """Those that the token may not read stay unread, and an answer that needs one says so."""
        with suppress(Denied, Absent):
            for stub, record in self._volumes("host", "the capability host-volume-read"):
                self._held.add_dynamic_volume(record, f"volume {stub.id}")

    def _volumes(self, kind: str, needs: str) -> list[tuple[Stored, object]]:
        def whole(stub: Stored) -> object:
            path = f"volume/{kind}/{segment(stub.id)}"
            with suppress(Absent):
                return self._api.get(object, path, needs, namespace=stub.namespace)
            return None

        namespaces = namespaces_of(self._api)
        stubs = self._lists.by_namespace(Stored, "volumes", needs, namespaces, type=kind)
        return [it for it in zip(stubs, self._pool.map(whole, stubs), strict=True) if it[1]]

    def _job(self, job_id: str) -> object:
        namespace, name = split_id(job_id)
        with suppress(Absent):
            return self._api.get(object, f"job/{segment(name)}", EVERY_JOB, namespace=namespace)
        return None

    def _node(self, node_id: str) -> tuple[object, list[msgspec.Raw]]:
        """Its allocations come in one answer, so what they hold together is never torn."""
        api, path = self._api, f"node/{segment(node_id)}"
        with suppress(Absent):
            return api.get(object, path, _NODES), api.raw_listing(f"{path}/allocations", _NODES)
        return None, []
