"""Jobs, as a server stores them and as a job file gives them.

A job file may leave out much that a stored job has. Fixed defaults are here. Where a field may be
None, its default depends on other fields, and `inputs/defaults.py` fills it in.

A field of type `Any` is only looked at for its presence, or for a task's digest. It is never kept.
"""

from collections.abc import Iterator
from typing import Any, cast

from msgspec import field

from allocheck.errors import InputError
from allocheck.nomad.binaries import Version
from allocheck.nomad.records.base import (
    NANOSECONDS,
    Needed,
    Record,
    namespace_of,
    to_nomad,
    to_spec,
)
from allocheck.nomad.records.csi import ATTACHMENT_MODE
from allocheck.nomad.wire import Json
from allocheck.spec import model
from allocheck.spec.allocation.feasibility import constraints_of
from allocheck.spec.allocation.scoring import affinities_of

CONFIG_KEY = "allocheck"  # the key of a task's `Config` that holds the spec's `config`
_CRON: Json = {"Enabled": True, "SpecType": "cron"}
_NEVER = "0 0 0 1 1 * 2099"  # so that only events launch children
_NODE_ID = "${node.unique.id}"
# Only clients use these, but they must lie below the progress deadline.
_HEALTH = {"HealthyDeadline": NANOSECONDS // 2, "MinHealthyTime": 0}
_NO_UPDATE = {"MaxParallel": 0, "ProgressDeadline": model.Update.progress_deadline_s * NANOSECONDS}


class Constraint(Record, kw_only=True):
    attribute: str = field(name="LTarget")
    operator: str = field(name="Operand", default="=")
    value: str = field(name="RTarget")


class Affinity(Constraint, kw_only=True):
    weight: int = 50


class SpreadTarget(Record):
    value: str
    percent: int


class Spread(Record, kw_only=True):
    attribute: Needed[str]
    weight: int = 50
    targets: list[SpreadTarget] = field(name="SpreadTarget")


class Port(Record):
    label: str
    static: int = field(name="Value", default=0)
    network: str = field(name="HostNetwork", default="default")
    ignore_collision: bool = False


class Network(Record, kw_only=True):
    """Nodes and allocations describe their networks in the same way."""

    mode: str = "host"
    ip: str
    mbits: int = field(name="MBits")
    reserved_ports: list[Port]
    dynamic_ports: list[Port]

    @property
    def ports(self) -> list[Port]:
        return self.reserved_ports + self.dynamic_ports


class Device(Record, kw_only=True):
    name: Needed[str]
    count: int = 1
    constraints: list[Constraint]
    affinities: list[Affinity]


class Resources(Record, kw_only=True):
    cpu_mhz: int | None = field(name="CPU")
    cores: int | None
    memory_mb: int | None
    memory_max_mb: int
    secrets_mb: int
    networks: list[Network]
    numa_affinity: str = field(name="NUMA.Affinity", default="none")
    devices: list[Device]


class Lifecycle(Record):
    hook: str = "main"
    sidecar: bool = False

    def read(self) -> model.Lifecycle:
        """After the start, a sidecar is charged as any other task is."""
        is_sidecar = self.hook == "prestart" and self.sidecar
        return "prestart-sidecar" if is_sidecar else cast(model.Lifecycle, self.hook)


class Check(Record):
    type: str
    expose: bool
    port_label: str


class SidecarService(Record):
    port: str
    transparent_proxy: Any = field(name="Proxy.TransparentProxy")


class SidecarTask(Record):
    """What a job overrides in the task that a server adds for a proxy."""

    name: str
    driver: str
    resources: Resources | None
    kill_timeout_ns: int | None
    config: dict[str, Any]
    env: dict[str, Any]


class Gateway(Record):
    ingress: Any
    terminating: Any
    mesh: Any


class Service(Record, kw_only=True):
    name: str
    provider: str = "consul"
    cluster: str
    port_label: str
    checks: list[Check]
    sidecar: SidecarService | None = field(name="Connect.SidecarService")
    sidecar_task: SidecarTask = field(name="Connect.SidecarTask")
    gateway: Gateway = field(name="Connect.Gateway")


class OnChange(Record, kw_only=True):
    """What a client does to a task when its Vault token or a template changes."""

    change_mode: str
    change_signal: str = "SIGHUP"


class Vault(OnChange, kw_only=True):
    cluster: str


class Consul(Record):
    cluster: str
    partition: str


class Template(OnChange):
    embedded_tmpl: str
    source_path: str
    dest_path: str


class Artifact(Record):
    getter_source: str


class Secret(Record):
    provider: str


class _Level(Record):
    """What a job, a group and a task all have."""

    constraints: list[Constraint]
    affinities: list[Affinity]
    meta: dict[str, Any]


class Task(_Level, kw_only=True):
    name: Needed[str]
    driver: Needed[str]
    kind: str
    resources: Resources
    lifecycle: Lifecycle
    kill_timeout_ns: int = 5 * NANOSECONDS
    kill_signal: str
    services: list[Service]
    vault: Vault | None
    consul: Consul
    schedule: Any
    secrets: list[Secret]
    config: dict[str, Any]
    env: dict[str, Any]
    user: str
    templates: list[Template]
    artifacts: list[Artifact]


class Update(Record):
    max_parallel: int | None = None
    canary: int | None = None
    auto_promote: bool | None = None
    auto_revert: bool | None = None
    progress_deadline_ns: int | None = None
    # These only show whether a job's block is all zeros.
    stagger_ns: int | None = None
    min_healthy_time_ns: int | None = None
    healthy_deadline_ns: int | None = None
    health_check: str | None = None


class Reschedule(Record):
    attempts: int | None = None
    unlimited: bool | None = None
    interval_ns: int | None = None
    delay_ns: int | None = None
    delay_function: str | None = None
    max_delay_ns: int | None = None


class Disconnect(Record, kw_only=True):
    lost_after_ns: int
    replace: bool = True
    reconcile: str = "best_score"
    stop_on_client_after_ns: int


class Volume(Record, kw_only=True):
    source: str
    type: str
    read_only: bool
    per_alloc: bool
    access_mode: str
    attachment_mode: str
    sticky: bool


class Group(_Level, kw_only=True):
    name: Needed[str]
    count: int | None
    scaling_min: int = field(name="Scaling.Min", default=1)
    tasks: list[Task]
    spreads: list[Spread]
    disk_mb: int = field(name="EphemeralDisk.SizeMB", default=300)
    sticky: bool = field(name="EphemeralDisk.Sticky")
    migrates_disk: bool = field(name="EphemeralDisk.Migrate")
    networks: list[Network]
    services: list[Service]
    consul: Consul
    volumes: dict[str, Volume]
    max_run_duration_ns: int
    reschedule: Reschedule = field(name="ReschedulePolicy")
    update: Update | None
    migrate_parallel: int | None = field(name="Migrate.MaxParallel")
    disconnect: Disconnect
    # What releases before 1.8 have in place of `disconnect`.
    max_client_disconnect_ns: int
    stop_after_client_disconnect_ns: int
    prevent_reschedule_on_lost: bool


class Periodic(Record):
    enabled: bool = True
    prohibit_overlap: bool = False


class Job(_Level, kw_only=True):
    id: str
    name: str
    namespace: str
    type: str = "service"
    priority: int
    all_at_once: bool
    datacenters: list[str]
    pool: str = field(name="NodePool", default="default")
    spreads: list[Spread]
    groups: Needed[list[Group]] = field(name="TaskGroups")
    # A group takes from these what its own policies leave out.
    reschedule: Reschedule
    update: Update | None
    migrate_parallel: int | None = field(name="Migrate.MaxParallel")
    periodic: Periodic | None
    parameterized_job: Any
    dispatched: bool
    region: str
    multiregion: Any
    status: str
    stopped: bool = field(name="Stop")
    created: int = field(name="CreateIndex")
    version: int = field(name="JobModifyIndex")
    number: int = field(name="Version")
    parent: str = field(name="ParentID")


def read_job(record: Job, job_id: str) -> model.Job:
    per_node = record.type in ("system", "sysbatch")
    groups = tuple(_read_group(group, per_node) for group in record.groups)
    periodic = record.periodic  # one that is switched off runs nothing itself either
    is_parameterized = record.parameterized_job is not None and not record.dispatched
    return to_spec(
        model.Job,
        record,
        id=job_id,
        groups=groups,
        periodic=to_spec(model.Periodic, periodic) if periodic else None,
        parameterized=model.Parameterized() if is_parameterized else None,
        parent=record.parent and model.join_id(model.split_id(job_id)[0], record.parent),
    )


def _read_group(record: Group, per_node: bool) -> model.Group:
    ports = [to_spec(model.Port, it) for network in record.networks[:1] for it in network.ports]
    ports += [
        to_spec(model.Port, it, label=f"{task.name}.{it.label}")
        for task in record.tasks
        for network in task.resources.networks
        for it in network.ports
    ]
    delay_function = record.reschedule.delay_function or "constant"
    reschedule = to_spec(model.Reschedule, record.reschedule, delay_function=delay_function)
    update = record.update
    lost_after_s = (record.disconnect.lost_after_ns or record.max_client_disconnect_ns) // 10**9
    disconnect = to_spec(model.Disconnect, record.disconnect, lost_after_s=lost_after_s)
    stop_ns = record.disconnect.stop_on_client_after_ns or record.stop_after_client_disconnect_ns
    stopping = model.Disconnect(stop_on_client_after_s=stop_ns // NANOSECONDS)
    volumes = (it for _, it in sorted(record.volumes.items()))
    return to_spec(
        model.Group,
        record,
        tasks=tuple(map(_read_task, record.tasks)),
        ports=tuple(ports),
        reschedule=model.Reschedule() if per_node else reschedule,
        update=to_spec(model.Update, update) if update and update.max_parallel else model.Update(),
        migrate_parallel=1 if record.migrate_parallel is None else record.migrate_parallel,
        disconnect=disconnect if lost_after_s else stopping,
        volumes=tuple(
            to_spec(model.VolumeAsk, it, access_mode=it.access_mode or None) for it in volumes
        ),
        sticky=record.sticky or record.migrates_disk,
    )


def _read_task(record: Task) -> model.Task:
    resources = record.resources
    values = {"config": record.config[CONFIG_KEY], "lifecycle": record.lifecycle.read()}
    if resources.cores:
        values["cpu_mhz"] = model.Task.cpu_mhz
    return to_spec(model.Task, record, resources, **values)


def job_payload(job: model.JobSpec, base: str, version: Version, schedule: str = _NEVER) -> Json:
    """As that release takes it. See `namespace_of` for `base`. `schedule` is a periodic job's."""
    for each in (it for group in job.groups for it in every_constraint(job, group)):
        if _NODE_ID in (each.attribute, each.value) and each.operator != "distinct_property":
            raise InputError(f"{_NODE_ID}: a real server's IDs are generated; use the node's name")
    name = model.split_id(job.id)[1]
    more = {
        "ID": name,
        "Name": name,
        "Namespace": namespace_of(job.id, base),
        "TaskGroups": [_group_payload(job, group, version) for group in job.groups],
        "Periodic": job.periodic and to_nomad(Periodic, job.periodic, _CRON | {"Spec": schedule}),
        "ParameterizedJob": job.parameterized and {"Payload": "optional"},
        # Unless a group says otherwise there is no deployment, and all is replaced at once.
        "Update": _NO_UPDATE if job.type in ("service", "system") else None,
    }
    return to_nomad(Job, job, more)


def _group_payload(job: model.JobSpec, group: model.Group, version: Version) -> Json:
    network = {
        "Mode": "host",
        "ReservedPorts": [to_nomad(Port, port) for port in group.ports if port.static],
        "DynamicPorts": [to_nomad(Port, port) for port in group.ports if not port.static],
    }
    more = {
        "Tasks": [_task_payload(task) for task in group.tasks],
        "Networks": [network] if group.ports else None,
        "ReschedulePolicy": None
        if job.per_node and group.reschedule == model.Reschedule()
        else to_nomad(Reschedule, group.reschedule),
        "Update": to_nomad(Update, group.update, _HEALTH)
        if group.update != model.Update()
        else None,
        "Migrate.MaxParallel": group.migrate_parallel
        if job.type == "service" or group.migrate_parallel != 1
        else None,
        "Disconnect": None,
        "Volumes": {
            f"v{n:03}": to_nomad(
                Volume,
                it,
                {
                    "Name": f"v{n:03}",
                    "AttachmentMode": ATTACHMENT_MODE if it.type == "csi" else None,
                },
            )
            for n, it in enumerate(group.volumes)
        }
        or None,
        "MaxRunDuration": group.max_run_duration_s * NANOSECONDS or None,
    }
    stop_ns = group.disconnect.stop_on_client_after_s * NANOSECONDS or None
    if (group.disconnect.lost_after_s or stop_ns) and version >= (1, 8, 0):
        more["Disconnect"] = to_nomad(Disconnect, group.disconnect, {"StopOnClientAfter": stop_ns})
    elif stop_ns:
        more["StopAfterClientDisconnect"] = stop_ns
    elif group.disconnect.lost_after_s:
        more["MaxClientDisconnect"] = group.disconnect.lost_after_s * NANOSECONDS
    return to_nomad(Group, group, more)


def _task_payload(task: model.Task) -> Json:
    is_plain = task.cpu_mhz == model.Task.cpu_mhz
    unsaid: Json = {"CPU": None} if task.cores and is_plain else {"Cores": task.cores or None}
    hook, _, sidecar = task.lifecycle.partition("-")
    more = {
        "Resources": to_nomad(Resources, task, unsaid),
        "Config": {CONFIG_KEY: task.config},
        "Lifecycle": None if hook == "main" else {"Hook": hook, "Sidecar": bool(sidecar)},
        "LogConfig": {"MaxFiles": 1, "MaxFileSizeMB": 1},  # logs must fit the group's disk
    }
    return to_nomad(Task, task, more)


def every_constraint(job: model.JobSpec, group: model.Group) -> Iterator[model.Constraint]:
    """Those that bear on a group, with its affinities and its constraints on devices."""
    yield from constraints_of(job, group)
    yield from affinities_of(job, group)
    for ask in (it for task in group.tasks for it in task.devices):
        yield from (*ask.constraints, *ask.affinities)
