"""The scheduler's state store, with its indexes. An evaluation writes to it only through the
journal, so that a transaction can take the writes back."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import TypeVar

from allocheck.impl.alloc_table import AllocTable
from allocheck.impl.journal import Journal
from allocheck.impl.node_classes import NodeClasses
from allocheck.impl.node_state import NodeState
from allocheck.impl.task_group import TaskGroup
from allocheck.spec.model import (
    Alloc,
    Cluster,
    CsiVolume,
    Deployment,
    Job,
    JobStatus,
    Node,
    Rejection,
    replace,
)
from allocheck.spec.model.constants import EARLIER_VERSIONS_KEPT
from allocheck.spec.model.releases import Release

_Record = TypeVar("_Record")


class JobState:
    """All that is known under one job ID. It can outlive a purge, as the allocations can."""

    def __init__(self) -> None:
        self.job: Job | None = None
        self.history: tuple[Job, ...] = ()  # its earlier versions, oldest first
        self.groups: dict[str, TaskGroup] = {}  # none while the job is stopped
        self.allocs = AllocTable()
        # Counts by (scope, node), where a scope is a group's name or None for the whole job.
        self.held: dict[tuple[str | None, str], int] = {}
        self.live: dict[tuple[str | None, str], int] = {}
        # By (node, group, index): the IDs of all that were placed there, oldest first.
        self.placed: dict[tuple[str, str, int], tuple[str, ...]] = {}
        self.deployment: Deployment | None = None  # the latest
        self.stable: Job | None = None  # the last version that deployed well
        # Counts by (the job's creation, group, client status).
        self.summary: dict[tuple[int, str, str], int] = {}
        self.timed = 0  # how many have a timer

    @property
    def current_deployment(self) -> Deployment | None:
        """The deployment of the job's version, while it is active or has failed."""
        deployment, job = self.deployment, self.job
        if not (deployment and job and deployment.version == job.version):
            return None
        return deployment if deployment.active or deployment.status == "failed" else None

    def live_count(self, group: str) -> int:
        return (self.allocs.live & self.allocs.group[group]).bit_count()

    def status(self, job: Job, blocked: bool) -> JobStatus:
        waiting = blocked or self.timed > 0
        summary = {
            f"{group}/{client}": count
            for (created, group, client), count in self.summary.items()
            if created == job.created
        }
        if job.type == "system" or job.is_parent:
            return JobStatus("dead" if job.stopped else "running", summary, waiting)
        if self.live:
            return JobStatus("running", summary, waiting)
        return JobStatus("pending" if waiting else "dead", summary, waiting)


class State:
    def __init__(self, release: Release) -> None:
        self.release = release
        self.journal = Journal()
        self.nodes: dict[str, NodeState] = {}
        self.classes = NodeClasses(self.journal, self.nodes)
        self.jobs: dict[str, JobState] = {}
        self.system_jobs: dict[str, Job] = {}  # those that are not stopped
        self.allocs: dict[str, Alloc] = {}
        self.csi_volumes: dict[str, CsiVolume] = {}
        self.timers: dict[str, int] = {}  # by allocation: when its job is to be evaluated
        self.preemption = Cluster.preemption
        self.blocked: set[str] = set()
        self.now_s = 0
        self.commits = 0
        self.choice_seed = 0
        self.algorithm = Cluster.algorithm
        self.oversubscription = False
        self.node_limit = 0  # it compares all nodes anyway
        self.rejected: list[Rejection] = []
        self.deployments: dict[str, Deployment] = {}
        self.deploying: dict[str, None] = {}  # the IDs of the active ones, oldest first
        self.draining: set[str] = set()
        self.unreachable: set[str] = set()  # the nodes that are down or disconnected
        self.refusals: dict[str, dict[str, frozenset[str]]] = {}
        self.queue: list[str] = []  # the jobs that await evaluation
        self.unlisted: set[str] = set()  # the jobs that have changed since the last snapshot
        self._listed = Cluster(release=release)

    def enqueue(self, job_ids: Iterable[str]) -> None:
        self.queue += sorted(set(job_ids).difference(self.queue))

    def status(self, job: Job) -> JobStatus:
        job_state = self.jobs[job.id]
        status = job_state.status(job, job.id in self.blocked or job.id in self.queue)
        if job.is_parent:
            own = (it for it in self.children_of(job.id) if it.created > job.created)
            return replace(status, children=dict(Counter(self.status(it).status for it in own)))
        deployment = job_state.deployment if self.release.deployment_keeps_running else None
        if deployment and deployment.active and job.type != "system":
            return replace(status, status="running")
        return status

    def children_of(self, job_id: str) -> list[Job]:
        return [it.job for it in self.jobs.values() if it.job and it.job.parent == job_id]

    def snapshot(self, forecast: frozenset[str] = frozenset()) -> Cluster:
        """It shares with the last one each table that has not changed, and each job's status."""
        last, blocked = self._listed, frozenset(self.blocked)
        # A job that a dry run made up has left no state behind.
        stale = set(
            filter(self.jobs.__contains__, {*self.unlisted, *self.queue, *blocked ^ last.blocked})
        )
        stale.update(self.jobs if self.release is not last.release else ())
        known = (side for it in stale for side in (self.jobs[it].job, last.jobs.get(it)) if side)
        stale |= {it.parent for it in known if it.parent in self.jobs}
        states = {job_id: self.jobs[job_id] for job_id in sorted(stale)}
        statuses = {key: self.status(it.job) if it.job else None for key, it in states.items()}
        nodes = {name: host.node for name, host in self.nodes.items()}
        cluster = Cluster(
            nodes=last.nodes if nodes == last.nodes else nodes,
            jobs=_updated(last.jobs, {key: it.job for key, it in states.items()}),
            allocs=self.allocs.copy() if stale else last.allocs,
            preemption=self.preemption,
            blocked=blocked,
            now_s=self.now_s,
            commits=self.commits,
            release=self.release,
            choice_seed=self.choice_seed,
            accounts={
                f"{node.name}/{it.resource}": self.nodes[node.name].ledger(it.resource).account()
                for node in filter(attrgetter("workloads"), nodes.values())
                for it in node.workloads.values()
            },
            forecast=forecast,
            refusals=dict(self.refusals),
            deployments=dict(self.deployments) if stale else last.deployments,
            stable=_updated(last.stable, {key: it.stable for key, it in states.items()}),
            statuses=_updated(last.statuses, statuses),
            algorithm=self.algorithm,
            oversubscription=self.oversubscription,
            node_limit=self.node_limit,
            history=_updated(last.history, {key: it.history or None for key, it in states.items()}),
            rejected=tuple(self.rejected),
            csi_volumes=dict(self.csi_volumes),
        )
        if not self.journal.depth:  # else a rollback may yet undo what it lists
            self._listed, self.unlisted = cluster, set(self.queue)
        return cluster

    def store_node(self, node: Node) -> None:
        (self.draining.add if node.drain else self.draining.discard)(node.name)
        (self.unreachable.discard if node.status == "ready" else self.unreachable.add)(node.name)
        self.classes.stale.add(node.name)
        if node.name in self.nodes:
            self.nodes[node.name].register(node)
        else:
            self.journal.put(self.nodes, node.name, NodeState(self.journal, node))

    def store_version(self, job: Job) -> None:
        """As the job's next version, in the present commit."""
        job_state = self.jobs.get(job.id)
        old = job_state.job if job_state else None
        if job_state and old:
            kept = job_state.history[1 - EARLIER_VERSIONS_KEPT :]
            self.journal.assign(job_state, "history", (*kept, old))
        self.store_job(
            job.id, replace(job, version=self.commits, number=old.number + 1 if old else 0)
        )

    def store_job(self, job_id: str, job: Job | None) -> None:
        if job_id not in self.jobs:
            self.journal.put(self.jobs, job_id, JobState())
        job_state = self.jobs[job_id]
        self.unlisted.add(job_id)
        wanted = job is not None and not job.stopped
        groups = {it.name: TaskGroup(job, it) for it in job.groups} if job and wanted else {}
        self.journal.assign(job_state, "job", job)
        self.journal.assign(job_state, "groups", groups)
        if job and groups and job.type == "system":
            self.journal.put(self.system_jobs, job_id, job)
        elif job_id in self.system_jobs:
            self.journal.drop(self.system_jobs, job_id)

    def store_deployment(self, deployment: Deployment) -> None:
        journal, job_state = self.journal, self.jobs[deployment.job]
        self.unlisted.add(deployment.job)
        latest = job_state.deployment or deployment
        if deployment.id == latest.id or deployment.id not in self.deployments:
            journal.assign(job_state, "deployment", deployment)
        journal.put(self.deployments, deployment.id, deployment)
        if deployment.active:
            journal.put(self.deploying, deployment.id, None)
        elif deployment.id in self.deploying:
            journal.drop(self.deploying, deployment.id)

    def purge(self, job_id: str) -> None:
        self.store_job(job_id, None)
        job_state = self.jobs[job_id]
        for name, nothing in (("deployment", None), ("stable", None), ("history", ())):
            self.journal.assign(job_state, name, nothing)
        for key in [key for key, it in self.deployments.items() if it.job == job_id]:
            del self.deployments[key]
            self.deploying.pop(key, None)

    def delete_allocs(self, job_id: str) -> bool:
        """Delete a job's allocations, and say whether that freed anything."""
        allocs = self.jobs[job_id].allocs.values()
        self.unlisted.add(job_id)
        for alloc in allocs:
            if alloc.holds:
                self.vacate(alloc)
            if alloc.id in self.timers:
                self.journal.drop(self.timers, alloc.id)
            self.journal.drop(self.allocs, alloc.id)
        self.journal.put(self.jobs, job_id, JobState())
        return any(alloc.holds for alloc in allocs)

    def write(self, alloc: Alloc) -> None:
        """Store a record, and index it. Its resources are taken by `occupy`, freed by `vacate`."""
        journal, job_state = self.journal, self.jobs[alloc.job.id]
        old = self.allocs.get(alloc.id)
        self.unlisted.add(alloc.job.id)
        journal.put(self.allocs, alloc.id, alloc)
        job_state.allocs.store(journal, alloc)
        if old is None:
            place = alloc.node, alloc.group, alloc.index
            journal.put(job_state.placed, place, (*job_state.placed.get(place, ()), alloc.id))
        if change := alloc.live - (old is not None and old.live):
            self._tally(job_state.live, alloc, change)
        journal.count(job_state.summary, (alloc.job.created, alloc.group, alloc.client), 1)
        if old:
            journal.count(job_state.summary, (old.job.created, old.group, old.client), -1)
        holders = self.nodes[alloc.node].holders
        if alloc.id in holders:
            journal.put(holders, alloc.id, alloc)
        if change := (alloc.follow_up_at_s is not None) - (alloc.id in self.timers):
            journal.assign(job_state, "timed", job_state.timed + change)
        if alloc.follow_up_at_s is not None:
            journal.put(self.timers, alloc.id, alloc.follow_up_at_s)
        elif change:
            journal.drop(self.timers, alloc.id)

    def write_batch(self, batch: Sequence[Alloc]) -> None:
        """As `write`, for new and live ones of one group, which differ in nothing that is indexed
        but their names and nodes."""
        if not batch:
            return
        journal, job, group = self.journal, batch[0].job, batch[0].group
        job_state, placed = self.jobs[job.id], self.jobs[job.id].placed
        self.unlisted.add(job.id)
        journal.put_all(self.allocs, {it.id: it for it in batch})
        job_state.allocs.store_batch(journal, batch)
        places = {(it.node, group, it.index): it.id for it in batch}
        journal.put_all(placed, {key: (*placed.get(key, ()), it) for key, it in places.items()})
        counts, live = Counter([it.node for it in batch]).items(), job_state.live
        for scope in (None, group):
            journal.put_all(live, {(scope, it): live.get((scope, it), 0) + n for it, n in counts})
        journal.count(job_state.summary, (job.created, group, batch[0].client), len(batch))

    def occupy(self, alloc: Alloc, *, reserved: bool = False) -> None:
        """`reserved` says that its grant has just been taken, by `NodeState.reserve`."""
        host = self.nodes[alloc.node]
        if reserved:
            self.journal.put(host.holders, alloc.id, alloc)
        else:
            host.hold(alloc)
        self.classes.stale.add(alloc.node)
        self._tally(self.jobs[alloc.job.id].held, alloc, 1)

    def vacate(self, alloc: Alloc) -> None:
        self.nodes[alloc.node].release(alloc)
        self.classes.stale.add(alloc.node)
        self._tally(self.jobs[alloc.job.id].held, alloc, -1)

    def _tally(self, table: dict[tuple[str | None, str], int], alloc: Alloc, change: int) -> None:
        self.journal.count(table, (None, alloc.node), change)
        self.journal.count(table, (alloc.group, alloc.node), change)


def _updated(
    table: Mapping[str, _Record], news: Mapping[str, _Record | None]
) -> Mapping[str, _Record]:
    """A copy, if any of the news are new. None removes an entry."""
    if all(table.get(key) is it for key, it in news.items()):
        return table
    copy = dict(table)
    for key, it in news.items():
        if it is None:
            copy.pop(key, None)
        else:
            copy[key] = it
    return copy
