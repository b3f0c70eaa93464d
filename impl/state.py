"""The scheduler's state, with its indexes. All writes go through the journal."""

from collections.abc import Iterable

from allocheck.impl.books import Book
from allocheck.impl.cohorts import Cohorts
from allocheck.impl.compiled import CompiledGroup
from allocheck.impl.journal import Journal
from allocheck.spec.model import (
    Algorithm,
    Alloc,
    Cluster,
    Deployment,
    Job,
    JobStatus,
    JobType,
    Node,
)
from allocheck.spec.model.releases import Release


class Family:
    """All that is known under one job ID. It can outlive a purge, as the allocations can."""

    __slots__ = (
        "allocs",
        "deployment",
        "groups",
        "held",
        "job",
        "latest",
        "live",
        "serials",
        "stable",
        "summary",
        "timed",
        "verdicts",
    )

    def __init__(self) -> None:
        self.job: Job | None = None
        self.groups: dict[str, CompiledGroup] = {}
        self.allocs: dict[str, Alloc] = {}  # oldest first
        # Counts by (scope, node), where a scope is a group's name or None for the whole job.
        self.held: dict[tuple[str | None, str], int] = {}
        self.live: dict[tuple[str | None, str], int] = {}
        # By (node, group, index): how many there have been, and the ID of the last.
        self.serials: dict[tuple[str, str, int], int] = {}
        self.latest: dict[tuple[str, str, int], str] = {}
        self.deployment: Deployment | None = None  # the latest
        self.stable: Job | None = None
        # Counts by (the job's creation, group, client status), and by (deployment, group, health).
        self.summary: dict[tuple[int, str, str], int] = {}
        self.verdicts: dict[tuple[str | None, str, bool | None], int] = {}
        self.timed = 0  # how many have a timer

    @property
    def governing(self) -> Deployment | None:
        """The deployment that has a say in evaluations."""
        deployment, job = self.deployment, self.job
        if not (deployment and job and deployment.version == job.version):
            return None
        return deployment if deployment.active or deployment.status == "failed" else None

    def status(self, job: Job, blocked: bool) -> JobStatus:
        waiting = blocked or self.timed > 0
        summary = {
            f"{group}/{client}": count
            for (created, group, client), count in self.summary.items()
            if created == job.created
        }
        if not job.stopped if job.type == "system" else self.live:
            return JobStatus("running", summary, waiting)
        return JobStatus(
            "pending" if waiting and job.type != "system" else "dead", summary, waiting
        )


class State:
    def __init__(self, release: Release) -> None:
        self.release = release
        self.journal = Journal()
        self.books: dict[str, Book] = {}
        self.cohorts = Cohorts(self.journal, self.books)
        self.families: dict[str, Family] = {}
        self.system_jobs: dict[str, Job] = {}  # those that are not stopped
        self.allocs: dict[str, Alloc] = {}
        self.timers: dict[str, int] = {}
        self.preemption: frozenset[JobType] = Cluster.preemption
        self.blocked: set[str] = set()
        self.now_s = 0
        self.commits = 0
        self.choice_seed = 0
        self.offers_every_node = True  # to a `choose`; or else one of each cohort
        self.algorithm: Algorithm = Cluster.algorithm
        self.oversubscription = False
        self.deployments: dict[str, Deployment] = {}
        self.deploying: dict[str, None] = {}  # the IDs of the active ones, oldest first
        self.draining: set[str] = set()
        self.refusals: dict[str, dict[str, frozenset[str]]] = {}
        self.queue: list[str] = []

    def enqueue(self, job_ids: Iterable[str]) -> None:
        self.queue += sorted(set(job_ids).difference(self.queue))

    def snapshot(self, forecast: frozenset[str] = frozenset()) -> Cluster:
        return Cluster(
            nodes={name: book.node for name, book in self.books.items()},
            jobs={name: family.job for name, family in self.families.items() if family.job},
            allocs=dict(self.allocs),
            preemption=self.preemption,
            blocked=frozenset(self.blocked),
            now_s=self.now_s,
            commits=self.commits,
            release=self.release,
            choice_seed=self.choice_seed,
            accounts={
                f"{name}/{workload.resource}": book.ledger(workload.resource).account()
                for name, book in self.books.items()
                for workload in book.node.workloads.values()
            },
            forecast=forecast,
            refusals=dict(self.refusals),
            deployments=dict(self.deployments),
            stable={name: it.stable for name, it in self.families.items() if it.stable},
            statuses={
                name: family.status(family.job, name in self.blocked)
                for name, family in self.families.items()
                if family.job
            },
            algorithm=self.algorithm,
            oversubscription=self.oversubscription,
        )

    def store_node(self, node: Node) -> None:
        (self.draining.add if node.drain else self.draining.discard)(node.name)
        self.cohorts.stale.add(node.name)
        if node.name in self.books:
            self.books[node.name].register(node)
        else:
            self.journal.put(self.books, node.name, Book(self.journal, node))

    def store_job(self, job_id: str, job: Job | None) -> None:
        if job_id not in self.families:
            self.journal.put(self.families, job_id, Family())
        family = self.families[job_id]
        wanted = job is not None and not job.stopped
        groups = {it.name: CompiledGroup(job, it) for it in job.groups} if job and wanted else {}
        self.journal.assign(family, "job", job)
        self.journal.assign(family, "groups", groups)
        if job and groups and job.type == "system":
            self.journal.put(self.system_jobs, job_id, job)
        elif job_id in self.system_jobs:
            self.journal.drop(self.system_jobs, job_id)

    def store_deployment(self, deployment: Deployment) -> None:
        journal, family = self.journal, self.families[deployment.job]
        if (
            deployment.id not in self.deployments
            or (family.deployment or deployment).id == deployment.id
        ):
            journal.assign(family, "deployment", deployment)
        journal.put(self.deployments, deployment.id, deployment)
        if deployment.active:
            journal.put(self.deploying, deployment.id, None)
        elif deployment.id in self.deploying:
            journal.drop(self.deploying, deployment.id)

    def purge(self, job_id: str) -> None:
        self.store_job(job_id, None)
        family = self.families[job_id]
        family.deployment = family.stable = None
        for key in [key for key, it in self.deployments.items() if it.job == job_id]:
            del self.deployments[key]
            self.deploying.pop(key, None)

    def forget(self, job_id: str) -> bool:
        """Delete a job's allocations, and say whether that freed anything."""
        allocs = self.families[job_id].allocs.values()
        for alloc in allocs:
            if alloc.holds:
                self.vacate(alloc)
            if alloc.id in self.timers:
                self.journal.drop(self.timers, alloc.id)
            self.journal.drop(self.allocs, alloc.id)
        self.journal.put(self.families, job_id, Family())
        return any(alloc.holds for alloc in allocs)

    def write(self, alloc: Alloc) -> None:
        """Store a record. Whether it occupies its node is `occupy` and `vacate`'s business."""
        journal, family = self.journal, self.families[alloc.job.id]
        old = self.allocs.get(alloc.id)
        journal.put(self.allocs, alloc.id, alloc)
        journal.put(family.allocs, alloc.id, alloc)
        if old is None:
            place = alloc.node, alloc.group, alloc.index
            journal.count(family.serials, place, 1)
            journal.put(family.latest, place, alloc.id)
        if change := alloc.live - (old is not None and old.live):
            self._tally(family.live, alloc, change)
        for record, change in ((alloc, 1), (old, -1)):
            if record:
                journal.count(
                    family.summary, (record.job.created, record.group, record.client), change
                )
                journal.count(
                    family.verdicts, (record.deployment, record.group, record.healthy), change
                )
                if record.follow_up_at_s is not None:
                    journal.assign(family, "timed", family.timed + change)
        holders = self.books[alloc.node].holders
        if alloc.id in holders:
            journal.put(holders, alloc.id, alloc)
        if alloc.follow_up_at_s is not None:
            journal.put(self.timers, alloc.id, alloc.follow_up_at_s)
        elif alloc.id in self.timers:
            journal.drop(self.timers, alloc.id)

    def occupy(self, alloc: Alloc, *, reserved: bool = False) -> None:
        """`reserved` says that its grant was only just taken from the node's book."""
        book = self.books[alloc.node]
        if reserved:
            self.journal.put(book.holders, alloc.id, alloc)
        else:
            book.hold(alloc)
        self.cohorts.stale.add(alloc.node)
        self._tally(self.families[alloc.job.id].held, alloc, 1)

    def vacate(self, alloc: Alloc) -> None:
        self.books[alloc.node].release(alloc)
        self.cohorts.stale.add(alloc.node)
        self._tally(self.families[alloc.job.id].held, alloc, -1)

    def _tally(self, table: dict[tuple[str | None, str], int], alloc: Alloc, change: int) -> None:
        self.journal.count(table, (None, alloc.node), change)
        self.journal.count(table, (alloc.group, alloc.node), change)
