"""Events: all that can happen to a cluster from outside. A scenario is a list of them.

Events name things as a person would, never by generated ID, so one scenario can be played on any
scheduler. `web.api[0]` is every allocation of that name which the event can apply to;
`web.api[0]@n1` is the one on that node, and `web.api[0]:canary` and `web.api[0]:regular` tell a
canary from its namesake. An update names only what changes:

>>> web = JobSpec("web", (Group("api"),))
>>> edited(web, UpdateTask("web", "api", memory_mb=300)).groups[0].tasks[0].memory_mb
300

This file only says what the events are. Each chapter has a file `*_events.py` that says what its
events do, and intake.py joins those.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar, assert_never

from allocheck.spec.model.cluster import Algorithm
from allocheck.spec.model.jobs import (
    Affinity,
    Constraint,
    DeviceAsk,
    Disconnect,
    Group,
    JobSpec,
    JobType,
    Lifecycle,
    Port,
    Reschedule,
    Spread,
    Task,
    Update,
)
from allocheck.spec.model.nodes import NodeSpec, Resource
from allocheck.spec.model.ranges import MAX_SECONDS, Amount, Between, Count, Positive, Seconds
from allocheck.spec.model.records import replace
from allocheck.spec.model.volumes import CsiPlugin, CsiVolumeSpec, VolumeAsk


@dataclass(frozen=True)
class AddNode:
    """A node registers, ready and eligible."""

    node: NodeSpec


@dataclass(frozen=True)
class NodeDown:
    """A node misses its heartbeat. It is down, or disconnected if an allocation waits for it."""

    node: str


@dataclass(frozen=True)
class NodeUp:
    """A node that was down or disconnected is heard from again."""

    node: str


@dataclass(frozen=True)
class SetEligible:
    """An operator lets a node take new work, or not. What runs there stays."""

    node: str
    eligible: bool


@dataclass(frozen=True)
class SetMeta:
    """A node registers again, with one key of its meta set or removed."""

    node: str
    key: str
    value: str | None = None  # None removes the key


@dataclass(frozen=True)
class UpdateNode:
    """A node registers again, with the given fields changed."""

    node: str
    datacenter: str | None = None
    node_class: str | None = None
    pool: str | None = None
    drivers: tuple[str, ...] | None = None
    memory_mb: int | None = None  # it may only grow
    csi_plugins: tuple[CsiPlugin, ...] | None = None


@dataclass(frozen=True)
class Drain:
    """An operator has all work moved off a node, which becomes ineligible."""

    node: str
    # 0 forces it; None waits for ever.
    deadline_s: Annotated[int | None, Between(0, MAX_SECONDS)] = None
    ignore_system: bool = False


@dataclass(frozen=True)
class CancelDrain:
    """An operator ends a drain, and the node becomes eligible again."""

    node: str


@dataclass(frozen=True)
class RegisterVolume:
    """An operator registers a CSI volume. Some node must run its plugin."""

    volume: CsiVolumeSpec


@dataclass(frozen=True)
class RunJob:
    """Register a job, or a whole new version of one."""

    job: JobSpec
    enforce_index: Annotated[int | None, Between(0, 5)] = None  # see history/versions.py


@dataclass(frozen=True)
class StartJob:
    """Run a stopped job again as it was, as `nomad job start` does."""

    job: str


@dataclass(frozen=True)
class Revert:
    """Submit an earlier version of a job again. Its first is version 0."""

    job: str
    version: Count = 0


@dataclass(frozen=True)
class Scale:
    """Set a count. Unlike an update, this makes a new version even when nothing changes."""

    job: str
    group: str
    count: Count
    enforce_index: Annotated[int | None, Between(0, 5)] = None


@dataclass(frozen=True)
class UpdateJob:
    """Submit a job again, with the given fields changed."""

    job: str
    priority: int | None = None
    datacenters: tuple[str, ...] | None = None
    constraints: tuple[Constraint, ...] | None = None
    pool: str | None = None
    affinities: tuple[Affinity, ...] | None = None
    spreads: tuple[Spread, ...] | None = None


@dataclass(frozen=True)
class UpdateGroup:
    """Submit a job again, with the given fields of one group changed."""

    job: str
    group: str
    disk_mb: int | None = None
    ports: tuple[Port, ...] | None = None
    constraints: tuple[Constraint, ...] | None = None
    reschedule: Reschedule | None = None
    count: int | None = None
    update: Update | None = None
    migrate_parallel: int | None = None
    disconnect: Disconnect | None = None
    sticky: bool | None = None
    affinities: tuple[Affinity, ...] | None = None
    spreads: tuple[Spread, ...] | None = None
    volumes: tuple[VolumeAsk, ...] | None = None
    max_run_duration_s: int | None = None


@dataclass(frozen=True)
class UpdateTask:
    """Submit a job again, with the given fields of one task changed."""

    job: str
    group: str
    task: str = "main"
    cpu_mhz: int | None = None
    cores: int | None = None
    memory_mb: int | None = None
    driver: str | None = None
    constraints: tuple[Constraint, ...] | None = None
    config: str | None = None
    kill_timeout_s: int | None = None
    lifecycle: Lifecycle | None = None
    memory_max_mb: int | None = None
    devices: tuple[DeviceAsk, ...] | None = None


@dataclass(frozen=True)
class AddGroup:
    """Submit a job again, with one more group."""

    job: str
    group: Group


@dataclass(frozen=True)
class RemoveGroup:
    """Submit a job again, without one of its groups."""

    job: str
    group: str


JobEdit = Scale | UpdateJob | UpdateGroup | UpdateTask | AddGroup | RemoveGroup
JobChange = RunJob | JobEdit | StartJob | Revert


@dataclass(frozen=True)
class DryRun:
    """Ask what a change would do, as `nomad job plan` does."""

    change: JobChange


@dataclass(frozen=True)
class StopJob:
    """Stop all of a job. A purge also makes the server forget it."""

    job: str
    purge: bool = False


@dataclass(frozen=True)
class Evaluate:
    """Have a job evaluated, as `nomad job eval` does."""

    job: str
    force_reschedule: bool = False


@dataclass(frozen=True)
class Dispatch:
    """A parameterized job launches a child, such as `work/dispatch-1`."""

    job: str


@dataclass(frozen=True)
class Launch:
    """A periodic job launches a child, such as `work/periodic-1`: by force, or on schedule."""

    job: str
    on_schedule: bool = False


@dataclass(frozen=True)
class Report:
    """Clients report on live allocations, all in one commit."""

    allocs: tuple[str, ...]
    status: Literal["running", "complete", "failed"]
    ago_s: Seconds = 0  # how long ago they failed: a reschedule delay runs from then


@dataclass(frozen=True)
class ConfirmStop:
    """Clients report that stopping allocations have ended; with no names, all of them."""

    allocs: tuple[str, ...] = ()


@dataclass(frozen=True)
class ReportHealth:
    """Clients report allocations running, and give the verdict that a rollout or drain awaits."""

    allocs: tuple[str, ...]
    healthy: bool = True


@dataclass(frozen=True)
class StopAlloc:
    """An operator stops the oldest live allocation of this name."""

    alloc: str


@dataclass(frozen=True)
class Promote:
    """Accept the healthy canaries of a job's deployment, so that the rest may follow."""

    job: str


@dataclass(frozen=True)
class Pause:
    """Pause a job's deployment, or resume it."""

    job: str
    paused: bool = True


@dataclass(frozen=True)
class FailDeployment:
    """An operator fails a job's deployment."""

    job: str


@dataclass(frozen=True)
class Configure:
    """Set the scoring algorithm, whether `memory_max_mb` is granted, and how many nodes a group
    with affinities or spreads compares."""

    algorithm: Algorithm = "binpack"
    oversubscription: bool = False
    node_limit: Count = 0


@dataclass(frozen=True)
class GarbageCollect:
    """The server forgets all that is over, as after `nomad system gc`."""


@dataclass(frozen=True)
class RestartServer:
    """The server is killed and comes back, so a new leader takes over."""


@dataclass(frozen=True)
class SetPreemption:
    """Set which types of job may evict others."""

    types: tuple[JobType, ...] = ()


@dataclass(frozen=True)
class Wait:
    """Time jumps ahead. The timers that have come due all ring at the end of the wait."""

    seconds: Seconds


@dataclass(frozen=True)
class Vary:
    """From here on, make free choices by a seed (0 is canonical), and behave as some release."""

    seed: int = 0
    release: tuple[int, int, int] | None = None


@dataclass(frozen=True)
class AddWorkload:
    """Reserve for an elastic workload, which may later ask for between `least` and `most`."""

    node: str
    workload: str
    size: int
    most: Amount
    least: int = 0
    resource: Resource = "memory"
    running: bool = False  # found already running, so it cannot be refused
    trial: bool = False  # only ask whether it fits


@dataclass(frozen=True)
class Request:
    """A workload asks to hold `amount` in all."""

    node: str
    workload: str
    amount: Amount
    factor: Positive = 1  # room is handed out in multiples of this
    forced_minimum: Amount = 0
    starting_migration: bool = False


@dataclass(frozen=True)
class StartMigration:
    """A workload starts to leave its node, and asks for no more."""

    node: str
    workload: str


@dataclass(frozen=True)
class RemoveWorkload:
    """A workload is gone, and what it reserved is free."""

    node: str
    workload: str


LedgerEvent = AddWorkload | Request | StartMigration | RemoveWorkload
NodeChange = NodeDown | NodeUp | SetEligible | SetMeta | UpdateNode | Drain | CancelDrain
ClientEvent = Report | ConfirmStop | ReportHealth
DeploymentEvent = Promote | Pause | FailDeployment
# Every event is in one family, and one file of the spec says what that family's events do.
NodeEvent = AddNode | NodeChange
JobEvent = JobChange | DryRun | StopJob | Evaluate
ChildEvent = Dispatch | Launch
AllocEvent = ClientEvent | StopAlloc
ClusterEvent = SetPreemption | Configure | Wait | Vary | GarbageCollect | RestartServer
BurstEvent = (
    NodeEvent | JobEvent | ChildEvent | AllocEvent | DeploymentEvent | ClusterEvent | LedgerEvent
    | RegisterVolume
)  # fmt: skip
Hasty = BurstEvent  # the name under which `allocheck.model.events` first offered it


@dataclass(frozen=True)
class Together:
    """A burst: events sent without waiting for rest, while jobs are evaluated in parallel."""

    events: tuple[BurstEvent, ...]


Event = BurstEvent | Together


def job_id_of(change: JobChange) -> str:
    return change.job.id if isinstance(change, RunJob) else change.job


_Node = TypeVar("_Node", bound=NodeSpec)


def with_meta(node: _Node, event: SetMeta) -> _Node:
    meta = {**node.meta, event.key: event.value}
    return replace(node, meta={key: value for key, value in meta.items() if value is not None})


def registered_again(node: _Node, event: SetMeta | UpdateNode) -> _Node:
    if isinstance(event, SetMeta):
        return with_meta(node, event)
    return replace(node, **new_values(event))


def new_values(update: UpdateJob | UpdateGroup | UpdateTask | UpdateNode) -> dict[str, Any]:
    """The fields that an update sets."""
    return {
        name: value
        for name, value in vars(update).items()
        if value is not None and name not in ("job", "group", "task", "node")
    }


def edited(job: JobSpec, edit: JobEdit) -> JobSpec:
    """The job that an edit submits."""
    match edit:
        case UpdateJob():
            return replace(job, **new_values(edit))
        case AddGroup():
            groups = (*job.groups, edit.group)
        case RemoveGroup():
            groups = tuple(group for group in job.groups if group.name != edit.group)
        case Scale():
            groups = _changed(job.groups, edit.group, {"count": edit.count})
        case UpdateGroup():
            groups = _changed(job.groups, edit.group, new_values(edit))
        case UpdateTask():
            values = new_values(edit)
            if edit.cpu_mhz is not None or edit.cores is not None:  # one displaces the other
                values = {"cpu_mhz": Task.cpu_mhz, "cores": 0} | values
            groups = tuple(
                replace(group, tasks=_changed(group.tasks, edit.task, values))
                if group.name == edit.group
                else group
                for group in job.groups
            )
        case _:
            assert_never(edit)
    return replace(job, groups=groups)


_Named = TypeVar("_Named", Group, Task)


def _changed(items: tuple[_Named, ...], name: str, values: dict[str, Any]) -> tuple[_Named, ...]:
    return tuple(replace(item, **values) if item.name == name else item for item in items)
