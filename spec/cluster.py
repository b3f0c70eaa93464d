"""Allocations, and the cluster as every target reports it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import quote

from allocheck.spec.jobs import Group, Job, JobType, Lifecycle
from allocheck.spec.nodes import Node
from allocheck.spec.releases import NEWEST, Release

DesiredStatus = Literal["run", "stop", "evict"]
ClientStatus = Literal["pending", "running", "complete", "failed", "lost"]
IncidentKind = Literal[
    "crash", "panic", "restless", "plan-attempts", "wrong-scheduler", "stale-index"
]


@dataclass(frozen=True)
class TaskGrant:
    name: str
    cpu_mhz: int
    memory_mb: int
    cores: tuple[int, ...] = ()
    lifecycle: Lifecycle = "main"


@dataclass(frozen=True)
class PortGrant:
    label: str
    address: str
    number: int


@dataclass(frozen=True)
class Grant:
    """What an allocation was given. Tasks are in the job's order; static ports come first."""

    tasks: tuple[TaskGrant, ...]
    disk_mb: int
    ports: tuple[PortGrant, ...] = ()


@dataclass(frozen=True)
class Attempt:
    """One reschedule in an allocation's ancestry."""

    at_s: int
    delay_s: int
    failed_on: str


@dataclass(frozen=True)
class Alloc:
    """One instance of a group on one node."""

    id: str
    job: Job  # the version that it runs
    group: str
    index: int
    node: str
    grant: Grant
    desired: DesiredStatus = "run"
    client: ClientStatus = "pending"
    # Commits order all that a scheduler does. Allocations of one plan share theirs.
    placed_in: int = 0
    stopped_in: int | None = None
    previous: str | None = None
    victims: tuple[str, ...] = ()
    attempts: tuple[Attempt, ...] = ()
    failed_at_s: int | None = None
    follow_up_at_s: int | None = None  # when a timer will evaluate its job
    forced: bool = False  # an operator asked for it to be rescheduled, whatever the policy

    @property
    def name(self) -> str:
        return f"{self.job.id}.{self.group}[{self.index}]"

    @property
    def address(self) -> str:
        """The name, made exact for jobs that use one name on every node."""
        return f"{self.name}@{self.node}"

    @property
    def holds(self) -> bool:
        """Whether its tasks may still run. Then it holds its grant, and excuses a refusal."""
        return self.client == "pending" or self.client == "running"

    @property
    def live(self) -> bool:
        """Whether it holds its grant and is meant to. Safety rules count only these."""
        return self.desired == "run" and self.holds

    @property
    def stopping(self) -> bool:
        return self.desired != "run" and self.holds

    @property
    def ask(self) -> Group:
        """Its group, in the version that it runs."""
        group = self.job.group(self.group)
        if group is None:
            raise LookupError(f"{self.name} runs a version of {self.job.id} without its group")
        return group


def alloc_id(job_id: str, group: str, index: int, node: str, serial: int) -> str:
    """Readable, and escaped so that no two allocations share one, whatever their names hold."""
    group, node = (quote(name, safe="").replace(".", "%2E") for name in (group, node))
    return f"{job_id}.{group}[{index}]@{node}#{serial}"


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
    """Something that went wrong in the scheduler itself."""

    kind: IncidentKind
    where: str  # a stable word or function name, which tells causes apart
    detail: str


@dataclass(frozen=True)
class Cluster:
    nodes: Mapping[str, Node] = field(default_factory=dict)
    jobs: Mapping[str, Job] = field(default_factory=dict)
    allocs: Mapping[str, Alloc] = field(default_factory=dict)  # by ID, oldest first
    preemption: frozenset[JobType] = frozenset({"system"})
    blocked: frozenset[str] = frozenset()  # jobs that freed capacity will wake
    queue: tuple[str, ...] = ()  # jobs awaiting evaluation, oldest first; none at rest
    now_s: int = 0
    commits: int = 0
    release: Release = NEWEST
    choice_seed: int = 0
    # By "node/resource", wherever a workload reserves that resource.
    accounts: Mapping[str, Account] = field(default_factory=dict)
    # Of the last event alone: the groups that a dry run could not place, and what went wrong.
    forecast: frozenset[str] = frozenset()
    incidents: tuple[Incident, ...] = ()

    def allocs_of(self, job_id: str) -> list[Alloc]:
        """Where allocations outlive a purge, they count again when the ID is reused."""
        return [alloc for alloc in self.allocs.values() if alloc.job.id == job_id]

    def allocs_on(self, node: str) -> list[Alloc]:
        return [alloc for alloc in self.allocs.values() if alloc.node == node]
