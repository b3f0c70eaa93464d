"""Allocations, as a server stores them."""

from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import field
from msgspec.structs import asdict, fields

from allocheck.nomad.records.base import (
    NANOSECONDS,
    Clock,
    Needed,
    Record,
    Stored,
    to_spec,
    unix_time,
)
from allocheck.nomad.records.evaluations import Metrics
from allocheck.nomad.records.jobs import Lifecycle, Network
from allocheck.nomad.records.parsing import parse
from allocheck.nomad.wire import decode_json
from allocheck.spec import model
from allocheck.spec.model.constants import SCORE_ONE
from allocheck.spec.model.releases import Release


class Device(Record):
    vendor: str
    type: str
    name: str
    instances: list[str] = field(name="DeviceIDs")


class TaskResources(Record):
    cpu_mhz: int = field(name="Cpu.CpuShares")
    cores: list[int] = field(name="Cpu.ReservedCores")
    memory_mb: int = field(name="Memory.MemoryMB")
    memory_max_mb: int = field(name="Memory.MemoryMaxMB")
    networks: list[Network]
    devices: list[Device]


class Port(Record):
    label: str
    address: str = field(name="HostIP")
    number: int = field(name="Value")


class Resources(Record):
    tasks: dict[str, TaskResources]
    task_lifecycles: dict[str, Lifecycle]
    disk_mb: int = field(name="Shared.DiskMB")
    ports: list[Port] = field(name="Shared.Ports")


class TaskState(Record):
    finished_at: str


class AllocState(Record):
    value: str
    time: str


class RescheduleEvent(Record):
    reschedule_time_ns: int
    delay_ns: int
    prev_node_id: str


class AllocStub(Stored, kw_only=True):
    """A row of the list of allocations."""

    id: Needed[str]
    name: str
    node_id: str
    node_name: str
    eval_id: str
    desired: str = field(name="DesiredStatus", default="run")
    desired_description: str
    canary: bool = field(name="DeploymentStatus.Canary")


class Alloc(AllocStub, kw_only=True):
    name: Needed[str]
    job_id: Needed[str]
    group: Needed[str] = field(name="TaskGroup")
    resources: Resources | None = field(name="AllocatedResources")
    client: str = field(name="ClientStatus", default="pending")
    alloc_modify_index: int
    modify_time_ns: int
    previous_allocation: str
    next_allocation: str
    followup_eval_id: str
    deployment_id: str
    healthy: bool | None = field(name="DeploymentStatus.Healthy")
    task_states: dict[str, TaskState]
    alloc_states: list[AllocState]
    migrate: bool = field(name="DesiredTransition.Migrate")
    retire: bool = field(name="DesiredTransition.MigrateDisablePlacement")
    forced: bool = field(name="DesiredTransition.ForceReschedule")
    reschedules: list[RescheduleEvent] = field(name="RescheduleTracker.Events")
    last_reschedule: str = field(name="RescheduleTracker.LastReschedule")


class Placement(Alloc):
    """An allocation, and how it came to be placed. Only the rules on a step need that, so it is
    not taken from an operator's cluster."""

    preempted_allocations: list[str]
    metrics: Metrics


class _JobVersion(msgspec.Struct):
    index: int = field(name="JobModifyIndex", default=0)


class _Embedding(msgspec.Struct):
    job: Any = field(name="Job")


_Alloc = TypeVar("_Alloc", bound=Alloc)


def decode_alloc(
    kind: type[_Alloc], data: bytes | msgspec.Raw, place: str
) -> tuple[_Alloc, int | None]:
    """The record, and the version of the job that it embeds. Embedded jobs are most of a snapshot,
    so the caller asks `embedded_job` only for the versions that it has not met."""
    parts = asdict(decode_json(data, _outline(kind)))
    version = parts.pop("Job")
    return parse(kind, parts, place), version.index if version else None


def embedded_job(data: bytes | msgspec.Raw) -> Any:
    return decode_json(data, _Embedding).job


@cache
def _outline(kind: type[Alloc]) -> type[msgspec.Struct]:
    """The schema's outermost keys, with values of any type. msgspec skips all others."""
    keys = {it.encode_name.partition(".")[0] for it in fields(kind)}
    job = "Job", _JobVersion | None, None
    return msgspec.defstruct("Outline", [job, *((key, Any, None) for key in keys)])


def read_alloc(
    record: Alloc, job: model.Job, node_names: Mapping[str, str], clock: Clock, release: Release
) -> model.Alloc:
    finished = [unix_time(it.finished_at) for it in record.task_states.values() if it.finished_at]
    failed_at = max(finished, default=record.modify_time_ns / 1e9)
    silences = [it.time for it in record.alloc_states if it.value == "unknown"]
    if record.client == "unknown" and silences:
        failed_at = unix_time(silences[-1])
    # Some releases mark a failure `stop` when its replacement finds no room. It keeps its place.
    awaits_room = record.last_reschedule == "no placement" and not record.next_allocation
    desired = "run" if awaits_room and release.unplaced_failure_reads_stop else record.desired
    alloc = to_spec(
        model.Alloc,
        record,
        job=job,
        index=int(record.name.rpartition("[")[2].rstrip("]")),
        node=node_names[record.node_id],
        grant=_read_grant(record.resources) if record.resources else model.Grant((), 0),
        desired=desired,
        placed_in=record.create_index,
        stopped_in=None if desired == "run" else record.alloc_modify_index,
        previous=record.previous_allocation or None,
        attempts=tuple(
            model.Attempt(
                clock(it.reschedule_time_ns / NANOSECONDS),
                it.delay_ns // NANOSECONDS,
                node_names.get(it.prev_node_id, ""),
            )
            for it in record.reschedules
        ),
        failed_at_s=clock(failed_at) if record.client in ("failed", "unknown") else None,
        deployment=record.deployment_id or None,
        migration="none" if not record.migrate else "retire" if record.retire else "replace",
        was_unknown=bool(silences),
    )
    if not isinstance(record, Placement):
        return alloc
    score = round(SCORE_ONE * max((it.norm_score for it in record.metrics.scores), default=0))
    victims = tuple(sorted(set(record.preempted_allocations)))
    return model.replace(alloc, score=score, victims=victims)


def _read_grant(record: Resources) -> model.Grant:
    tasks = tuple(
        to_spec(
            model.TaskGrant,
            task,
            name=name,
            lifecycle=record.task_lifecycles.get(name, Lifecycle()).read(),
            devices=tuple(
                model.DeviceGrant(f"{it.vendor}/{it.type}/{it.name}", tuple(sorted(it.instances)))
                for it in task.devices
            ),
        )
        for name, task in record.tasks.items()
    )
    of_tasks = [
        model.PortGrant(f"{name}.{port.label}", network.ip, port.static)
        for name, task in record.tasks.items()
        for network in task.networks
        for port in network.ports
    ]
    # A server lists the ports of task networks among the group's too.
    twice = {(port.address, port.number) for port in of_tasks}
    of_group = [it for it in record.ports if (it.address, it.number) not in twice]
    ports = (*(to_spec(model.PortGrant, it) for it in of_group), *of_tasks)
    return model.Grant(tasks, record.disk_mb, ports)
