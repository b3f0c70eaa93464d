"""Allocations, and the cluster as every target reports it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import quote

from allocheck.spec.jobs import Group, Job, JobType, Lifecycle
from allocheck.spec.nodes import Node
from allocheck.spec.releases import NEWEST, Release

DesiredStatus = Literal["run", "stop", "evict"]
ClientStatus = Literal["pending", "running", "complete", "failed", "lost", "unknown"]
DeploymentStatus = Literal["running", "paused", "failed", "successful", "cancelled"]
Algorithm = Literal["binpack", "spread"]
IncidentKind = Literal[
    "crash", "panic", "restless", "plan-attempts", "wrong-scheduler", "stale-index", "dangling"
]


@dataclass(frozen=True)
class DeviceGrant:
    device: str  # vendor/type/model
    instances: tuple[str, ...]


@dataclass(frozen=True)
class TaskGrant:
    name: str
    cpu_mhz: int
    memory_mb: int
    cores: tuple[int, ...] = ()
    lifecycle: Lifecycle = "main"
    devices: tuple[DeviceGrant, ...] = ()  # one for each of the task's asks
    memory_max_mb: int = 0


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
    failed_at_s: int | None = None  # or when it turned unknown
    follow_up_at_s: int | None = None  # when a timer will evaluate its job
    forced: bool = False  # an operator asked for it to be rescheduled, whatever the policy
    deployment: str | None = None
    canary: bool = False  # until it is promoted
    healthy: bool | None = None  # its client's verdict
    # Set by a drain or an operator. Drained batch work is retired rather than replaced.
    migration: Literal["none", "replace", "retire"] = "none"
    was_unknown: bool = False  # at any time
    superseded: bool = False  # it was replaced with no stop: an unknown one may yet come back
    score: int = 0  # of its placement, where a reconnect may ask for it

    @property
    def name(self) -> str:
        return f"{self.job.id}.{self.group}[{self.index}]"

    @property
    def address(self) -> str:
        """The name, made exact for jobs that use one name on every node."""
        return f"{self.name}@{self.node}"

    @property
    def aliases(self) -> tuple[str, ...]:
        """All that an event may call it. A canary shares its name with what it will replace."""
        name = self.name
        return name, f"{name}@{self.node}", f"{name}:{'canary' if self.canary else 'regular'}"

    @property
    def holds(self) -> bool:
        """Whether its tasks may still run. Then it holds its grant, and excuses a refusal."""
        return self.client in ("pending", "running", "unknown")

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
    return f"{job_id}.{_escaped(group)}[{index}]@{_escaped(node)}#{serial}"


def _escaped(name: str) -> str:
    plain = name.isascii() and name.replace("-", "").isalnum()
    return name if plain else quote(name, safe="").replace(".", "%2E")


@dataclass(frozen=True)
class Rollout:
    """One group's part of a deployment."""

    wanted: int
    canaries: int = 0  # wanted
    promoted: bool = False
    placed: int = 0
    healthy: int = 0
    unhealthy: int = 0
    deadline_at_s: int | None = None

    @property
    def canarying(self) -> bool:
        return self.canaries > 0 and not self.promoted


@dataclass(frozen=True)
class Deployment:
    id: str
    job: str
    version: int
    groups: Mapping[str, Rollout]
    status: DeploymentStatus = "running"

    @property
    def active(self) -> bool:
        return self.status in ("running", "paused")


@dataclass(frozen=True)
class JobStatus:
    """What a scheduler derives about a job."""

    status: Literal["pending", "running", "dead"]
    summary: Mapping[str, int] = field(default_factory=dict)  # by "group/client status"
    waiting: bool = False  # an evaluation of it is blocked, or waits for a timer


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
class Rejection:
    """An event that the target answered with an error."""

    position: int  # within its burst, or 0
    reason: str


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
    # Also of the last event alone: by job and group, what the nodes were said to be short of.
    refusals: Mapping[str, Mapping[str, frozenset[str]]] = field(default_factory=dict)
    deployments: Mapping[str, Deployment] = field(default_factory=dict)  # by ID, oldest first
    stable: Mapping[str, Job] = field(default_factory=dict)  # each job's last to deploy well
    statuses: Mapping[str, JobStatus] = field(default_factory=dict)
    algorithm: Algorithm = "binpack"
    oversubscription: bool = False  # whether `memory_max_mb` is granted
    concurrent: bool = False  # several schedulers may have been at work at once
    rejected: tuple[Rejection, ...] = ()  # of the last event alone

    def allocs_of(self, job_id: str) -> list[Alloc]:
        """Where allocations outlive a purge, they count again when the ID is reused."""
        return [alloc for alloc in self.allocs.values() if alloc.job.id == job_id]

    def allocs_on(self, node: str) -> list[Alloc]:
        return [alloc for alloc in self.allocs.values() if alloc.node == node]

    def deployment_of(self, job_id: str) -> Deployment | None:
        """The deployment of the job's present version, while it governs that version: that is,
        until it succeeds."""
        job = self.jobs.get(job_id)
        for each in reversed(list(self.deployments.values())) if job else ():
            if job and (each.job, each.version) == (job.id, job.version):
                return each if each.status not in ("successful", "cancelled") else None
        return None
