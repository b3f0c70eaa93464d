"""Allocations: one copy of a group, on one node, with what it was granted there.

An allocation never moves. To move work, the scheduler stops one allocation and places another,
usually under the same name, such as `web.api[0]`. It has two statuses, because two parties speak of
it. The scheduler says what is **desired** (run, stop or evict), and the node's **client** says what
is so (pending, running, complete or failed). When the node is silent, the scheduler writes `lost`
or `unknown` in the client's stead.

The two disagree for a while after every stop, so there are two ways to count what a node holds:

    desired       client                     holds   live   stopping
    run           pending, running, unknown  yes     yes    no
    stop, evict   pending, running, unknown  yes     no     yes
    any           complete, failed, lost     no      no     no

The **live** allocations of a node always fit on it. A **stopping** one still **holds** its
resources: other work must wait until its client confirms that it has ended. (The plan that stops it
need not wait, nor one that may preempt it. A purge of its job deletes it outright.)

>>> from allocheck.spec.reference.examples import ev, job, node, play
>>> cluster = play(node(), job("web"), ev.StopJob("web"))
>>> [alloc] = cluster.allocs.values()
>>> alloc.desired, alloc.client, alloc.live, alloc.stopping
('stop', 'pending', False, True)
"""

from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote

from allocheck.spec.model.jobs import Group, Job, Lifecycle

DesiredStatus = Literal["run", "stop", "evict"]


ClientStatus = Literal["pending", "running", "complete", "failed", "lost", "unknown"]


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
    previous: str | None = None  # the allocation that it replaces
    victims: tuple[str, ...] = ()  # those that were evicted to make room for it
    attempts: tuple[Attempt, ...] = ()  # the reschedules that led to it, oldest first
    failed_at_s: int | None = None  # or when it turned unknown
    follow_up_at_s: int | None = None  # when a timer will evaluate its job
    forced: bool = False  # an operator asked for it to be rescheduled, whatever the policy
    deployment: str | None = None
    canary: bool = False  # until it is promoted
    healthy: bool | None = None  # its client's verdict on its health, once there is one
    # A mark, by a drain or an operator, that it is to stop: with a replacement, or without.
    migration: Literal["none", "replace", "retire"] = "none"
    was_unknown: bool = False  # at any time
    superseded: bool = False  # it is unknown and has a replacement, but may yet come back
    score: int = 0  # its node's when it was placed; kept only for `best_score` reconnects
    collected: bool = False  # the server has forgotten it: see history/garbage.py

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
        """Whether its tasks may still run, so that its grant is not free for others."""
        return self.client in ("pending", "running", "unknown") and not self.collected

    @property
    def live(self) -> bool:
        """Whether it holds its grant and is meant to."""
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
