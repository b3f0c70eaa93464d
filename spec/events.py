"""Events: all that can happen to a cluster from outside. A scenario is a list of them.

They name things stably, never by generated ID. `web.api[0]` is every allocation of that name
which the event can apply to; `web.api[0]@n1` is the one on that node.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar, assert_never

from allocheck.spec.jobs import (
    Constraint,
    Group,
    JobSpec,
    JobType,
    Lifecycle,
    Port,
    Reschedule,
    Task,
)
from allocheck.spec.nodes import NodeSpec, Resource


@dataclass(frozen=True)
class AddNode:
    node: NodeSpec


@dataclass(frozen=True)
class NodeDown:
    node: str


@dataclass(frozen=True)
class NodeUp:
    node: str


@dataclass(frozen=True)
class SetEligible:
    node: str
    eligible: bool


@dataclass(frozen=True)
class SetMeta:
    node: str
    key: str
    value: str | None = None  # None removes the key


@dataclass(frozen=True)
class RunJob:
    """Register a job, or a whole new version of one."""

    job: JobSpec


@dataclass(frozen=True)
class Scale:
    """Set a count. Unlike an update, this makes a new version even when nothing changes."""

    job: str
    group: str
    count: int


@dataclass(frozen=True)
class UpdateJob:
    """Like the other updates: submit the job again, with the given fields changed."""

    job: str
    priority: int | None = None
    datacenters: tuple[str, ...] | None = None
    constraints: tuple[Constraint, ...] | None = None


@dataclass(frozen=True)
class UpdateGroup:
    job: str
    group: str
    disk_mb: int | None = None
    ports: tuple[Port, ...] | None = None
    constraints: tuple[Constraint, ...] | None = None
    reschedule: Reschedule | None = None


@dataclass(frozen=True)
class UpdateTask:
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


@dataclass(frozen=True)
class AddGroup:
    job: str
    group: Group


@dataclass(frozen=True)
class RemoveGroup:
    job: str
    group: str


JobEdit = Scale | UpdateJob | UpdateGroup | UpdateTask | AddGroup | RemoveGroup
JobChange = RunJob | JobEdit


@dataclass(frozen=True)
class DryRun:
    """Ask what a change would do, as `nomad job plan` does."""

    change: JobChange


@dataclass(frozen=True)
class StopJob:
    job: str
    purge: bool = False


@dataclass(frozen=True)
class Evaluate:
    job: str
    force_reschedule: bool = False


@dataclass(frozen=True)
class Report:
    """Clients report on live allocations, all in one commit."""

    allocs: tuple[str, ...]
    status: Literal["running", "complete", "failed"]
    ago_s: int = 0  # how long ago they failed: a reschedule delay runs from then


@dataclass(frozen=True)
class ConfirmStop:
    """Clients report that stopping allocations have ended; with no names, all of them."""

    allocs: tuple[str, ...] = ()


@dataclass(frozen=True)
class SetPreemption:
    types: tuple[JobType, ...] = ()


@dataclass(frozen=True)
class Wait:
    seconds: int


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
    most: int
    least: int = 0
    resource: Resource = "memory"
    running: bool = False  # found already running, so it cannot be refused
    trial: bool = False  # only ask whether it fits


@dataclass(frozen=True)
class Request:
    """A workload asks to hold `amount` in all."""

    node: str
    workload: str
    amount: int
    factor: int = 1  # room is handed out in multiples of this
    forced_minimum: int = 0
    starting_migration: bool = False


@dataclass(frozen=True)
class StartMigration:
    node: str
    workload: str


@dataclass(frozen=True)
class RemoveWorkload:
    node: str
    workload: str


LedgerEvent = AddWorkload | Request | StartMigration | RemoveWorkload
NodeChange = NodeDown | NodeUp | SetEligible | SetMeta
Event = (
    AddNode | NodeChange | JobChange | DryRun | StopJob | Evaluate
    | Report | ConfirmStop | SetPreemption | Wait | Vary | LedgerEvent
)  # fmt: skip


def job_id_of(change: JobChange) -> str:
    return change.job.id if isinstance(change, RunJob) else change.job


_Node = TypeVar("_Node", bound=NodeSpec)


def with_meta(node: _Node, event: SetMeta) -> _Node:
    meta = {**node.meta, event.key: event.value}
    return replace(node, meta={key: value for key, value in meta.items() if value is not None})


def new_values(update: UpdateJob | UpdateGroup | UpdateTask) -> dict[str, Any]:
    """The fields that an update sets."""
    return {
        name: value
        for name, value in vars(update).items()
        if value is not None and name not in ("job", "group", "task")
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
