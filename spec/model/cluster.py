"""The cluster: all that the scheduler knows at one moment.

Nothing is changed in place. An event or a plan makes a new cluster, in a numbered **commit**.
Besides nodes, jobs and allocations, a cluster has the scheduler's settings and its two lists of
work: the `queue` of jobs to evaluate now, and the jobs that are `blocked`, because something of
theirs found no node. A blocked job is evaluated again when a node may have more to offer.

>>> from allocheck.spec.reference.examples import job, listing, node, play
>>> cluster = play(job("web"))
>>> cluster.blocked, cluster.allocs
(frozenset({'web'}), {})
>>> print(listing(play(node("n1"), start=cluster)))
web.app[0]@n1 run pending
"""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from allocheck.spec.model.allocs import Alloc
from allocheck.spec.model.constants import EARLIER_VERSIONS_KEPT
from allocheck.spec.model.deployments import Deployment
from allocheck.spec.model.jobs import Job, JobType
from allocheck.spec.model.metrics import Metrics, Planned
from allocheck.spec.model.nodes import Node
from allocheck.spec.model.records import replace
from allocheck.spec.model.releases import USUAL, Release
from allocheck.spec.model.volumes import CsiVolume

Algorithm = Literal["binpack", "spread"]
# For the checks. In order: an exception, a Go panic, evaluations without end, one that hangs, a
# plan refused too often, the wrong kind of scheduler, a stale index, a reference to nothing.
IncidentKind = Literal[
    "crash", "panic", "restless", "stalled", "plan-attempts", "wrong-scheduler", "stale-index",
    "dangling",
]  # fmt: skip


@dataclass(frozen=True)
class JobStatus:
    """What a scheduler derives about a job."""

    status: Literal["pending", "running", "dead"]
    summary: Mapping[str, int] = field(default_factory=dict)  # by "group/client status"
    waiting: bool = False  # an evaluation of it is blocked, or waits for a timer
    children: Mapping[str, int] = field(default_factory=dict)  # of a parent, by their status


@dataclass(frozen=True)
class Account:
    """A node's ledger for one resource."""

    budget: int
    reserved: int
    buffer: int = 0
    pressure: int = 0
    pressure_accounted_for: int = 0  # what migrations under way will free


@dataclass(frozen=True)
class Incident:
    """For the checks: something that went wrong in a scheduler itself."""

    kind: IncidentKind
    where: str  # a stable word or function name, which tells causes apart
    detail: str
    traceback: tuple[str, ...] = ()  # of an exception in Python


@dataclass(frozen=True)
class Rejection:
    """An event that was answered with an error."""

    position: int  # among the events of a `Together`, or 0
    reason: str


@dataclass(frozen=True)
class Cluster:
    nodes: Mapping[str, Node] = field(default_factory=dict)
    jobs: Mapping[str, Job] = field(default_factory=dict)
    allocs: Mapping[str, Alloc] = field(default_factory=dict)  # by ID, oldest first
    preemption: frozenset[JobType] = frozenset({"system"})  # the types of job that may evict
    blocked: frozenset[str] = frozenset()  # jobs that freed capacity will wake
    queue: tuple[str, ...] = ()  # jobs awaiting evaluation, oldest first; none at rest
    now_s: int = 0
    commits: int = 0
    release: Release = USUAL
    choice_seed: int = 0  # see choices.py
    # By "node/resource", wherever a workload reserves that resource.
    accounts: Mapping[str, Account] = field(default_factory=dict)
    # Of the last event alone: the groups that a dry run could not place, and what went wrong.
    forecast: frozenset[str] = frozenset()
    incidents: tuple[Incident, ...] = ()
    # Also of the last event alone: by job and group, what the nodes were said to be short of.
    refusals: Mapping[str, Mapping[str, frozenset[str]]] = field(default_factory=dict)
    deployments: Mapping[str, Deployment] = field(default_factory=dict)  # by ID, oldest first
    stable: Mapping[str, Job] = field(default_factory=dict)  # the last version to deploy well
    statuses: Mapping[str, JobStatus] = field(default_factory=dict)
    algorithm: Algorithm = "binpack"
    oversubscription: bool = False  # whether `memory_max_mb` is granted
    # For the checks: whether a real server may have evaluated several jobs at once, and what of the
    # last event it rejected.
    concurrent: bool = False
    rejected: tuple[Rejection, ...] = ()
    # Likewise: by job, the metrics of the event's last evaluation; by group, a dry run's counts.
    metrics: Mapping[str, Metrics] = field(default_factory=dict)
    planned: Mapping[str, Planned] = field(default_factory=dict)
    node_limit: int = 0  # how many nodes a group with preferences compares; 0 is the usual number
    history: Mapping[str, tuple[Job, ...]] = field(default_factory=dict)  # earlier versions
    csi_volumes: Mapping[str, CsiVolume] = field(default_factory=dict)

    def allocs_of(self, job_id: str) -> list[Alloc]:
        """All of a job's allocations, oldest first. On releases where they outlive a purge, that
        includes those of an earlier job with this ID."""
        return [alloc for alloc in self.allocs.values() if alloc.job.id == job_id]

    def allocs_on(self, node: str) -> list[Alloc]:
        return [alloc for alloc in self.allocs.values() if alloc.node == node]

    def deployment_of(self, job_id: str) -> Deployment | None:
        """The deployment of the job's present version, while it governs that version: that is,
        until it succeeds."""
        if (job := self.jobs.get(job_id)) is None:
            return None
        for each in reversed(list(self.deployments.values())):
            if (each.job, each.version) == (job.id, job.version):
                return each if each.status not in ("successful", "cancelled") else None
        return None


def with_allocs(cluster: Cluster, allocs: Iterable[Alloc]) -> Cluster:
    return replace(cluster, allocs={**cluster.allocs, **{alloc.id: alloc for alloc in allocs}})


def with_version(cluster: Cluster, job: Job) -> Cluster:
    """The cluster with this as the job's next version, stored by the present commit."""
    old, history = cluster.jobs.get(job.id), cluster.history
    job = replace(job, version=cluster.commits, number=old.number + 1 if old else 0)
    if old:
        history = {**history, job.id: (*history.get(job.id, ()), old)[-EARLIER_VERSIONS_KEPT:]}
    return replace(cluster, jobs={**cluster.jobs, job.id: job}, history=history)


def with_node(cluster: Cluster, node: Node) -> Cluster:
    return replace(cluster, nodes={**cluster.nodes, node.name: node})


def with_deployment(cluster: Cluster, deployment: Deployment) -> Cluster:
    return replace(cluster, deployments={**cluster.deployments, deployment.id: deployment})


class Effect(NamedTuple):
    """What an event does by itself, before any scheduling."""

    cluster: Cluster
    evaluates: Set[str] = frozenset()  # the jobs that the scheduler must now look at
    frees: Set[str] = frozenset()  # the nodes that may have more to offer: they wake blocked jobs
