"""The scheduler's state, with its indexes. All writes go through the journal."""

from allocheck.impl.books import Book
from allocheck.impl.compiled import CompiledGroup
from allocheck.impl.journal import Journal
from allocheck.spec.cluster import Alloc, Cluster
from allocheck.spec.jobs import Job, JobType
from allocheck.spec.nodes import Node
from allocheck.spec.releases import Release


class Family:
    """All that is known under one job ID. It can outlive a purge, as the allocations can."""

    __slots__ = ("allocs", "groups", "held", "job", "latest", "live", "serials")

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


class State:
    def __init__(self, release: Release) -> None:
        self.release = release
        self.journal = Journal()
        self.books: dict[str, Book] = {}
        self.families: dict[str, Family] = {}
        self.allocs: dict[str, Alloc] = {}
        self.timers: dict[str, int] = {}
        self.preemption: frozenset[JobType] = Cluster.preemption
        self.blocked: set[str] = set()
        self.now_s = 0
        self.commits = 0
        self.choice_seed = 0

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
        )

    def store_node(self, node: Node) -> None:
        if node.name in self.books:
            self.journal.assign(self.books[node.name], "node", node)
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
        self._tally(self.families[alloc.job.id].held, alloc, 1)

    def vacate(self, alloc: Alloc) -> None:
        self.books[alloc.node].release(alloc)
        self._tally(self.families[alloc.job.id].held, alloc, -1)

    def _tally(self, table: dict[tuple[str | None, str], int], alloc: Alloc, change: int) -> None:
        self.journal.count(table, (None, alloc.node), change)
        self.journal.count(table, (alloc.group, alloc.node), change)
