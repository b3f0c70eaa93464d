"""Nomad's records, as the spec's data. Only the fields named here are ever taken."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime

from allocheck.nomad.to_nomad import CONFIG_KEY, NANOSECONDS
from allocheck.nomad.wire import Json
from allocheck.spec.cluster import (
    Alloc,
    Attempt,
    Deployment,
    DeviceGrant,
    Grant,
    JobStatus,
    PortGrant,
    Rollout,
    TaskGrant,
)
from allocheck.spec.constants import SCORE_ONE
from allocheck.spec.jobs import (
    Affinity,
    Constraint,
    DeviceAsk,
    Disconnect,
    Group,
    Job,
    Lifecycle,
    Port,
    Reschedule,
    Share,
    Spread,
    Task,
    Update,
)
from allocheck.spec.nodes import Device, Draining, HostNetwork, Node, Reserved

Clock = Callable[[float], int]  # from Unix time to the cluster's seconds
_LONG_AGO_S = 3600
_SUMMARY_COLUMNS = {
    "Starting": "pending", "Running": "running", "Complete": "complete", "Failed": "failed",
    "Lost": "lost", "Unknown": "unknown",
}  # fmt: skip
_DIMENSIONS = {"port": "ports", "network": "ports", "device": "devices", "core": "cores"}


def read_node(record: Json, clock: Clock) -> Node:
    resources, reserved = record["NodeResources"], record["ReservedResources"]
    reserved_cores = tuple(reserved["Cpu"].get("ReservedCpuCores") or ())
    if topology := (resources.get("Processors") or {}).get("Topology"):
        cores = tuple(core["ID"] for core in topology["Cores"])
        speeds = tuple(
            it["BaseSpeed"] or it["MaxSpeed"] or it["GuessSpeed"] for it in topology["Cores"]
        )
        core_mhz, sockets = speeds[0], len({core["SocketID"] for core in topology["Cores"]})
    else:  # before 1.7
        cpu = resources["Cpu"]
        cores = tuple(sorted({*(cpu["ReservableCpuCores"] or ()), *reserved_cores}))
        core_mhz, speeds, sockets = cpu["CpuShares"] // cpu["TotalCpuCores"], (), 1
    attributes = record["Attributes"] or {}
    return Node(
        name=record["Name"],
        datacenter=record["Datacenter"],
        node_class=record["NodeClass"],
        cores=cores,
        core_mhz=core_mhz,
        memory_mb=resources["Memory"]["MemoryMB"],
        disk_mb=resources["Disk"]["DiskMB"],
        reserved=Reserved(
            cpu_mhz=reserved["Cpu"]["CpuShares"],
            memory_mb=reserved["Memory"]["MemoryMB"],
            disk_mb=reserved["Disk"]["DiskMB"],
            cores=reserved_cores,
            ports=_port_list(reserved["Networks"]["ReservedHostPorts"]),
        ),
        dynamic_ports=(resources["MinDynamicPort"], resources["MaxDynamicPort"]),
        networks=tuple(
            HostNetwork(each["Alias"], each["Address"], _port_list(each["ReservedPorts"]))
            for network in resources["NodeNetworks"]
            for each in network["Addresses"] or ()
        ),
        drivers=tuple(sorted(record["Drivers"] or ())),
        attributes={key: it for key, it in attributes.items() if not key.startswith("driver.")},
        meta=record["Meta"] or {},
        status=record["Status"],
        eligible=record["SchedulingEligibility"] == "eligible",
        drain=_drain(record["DrainStrategy"], clock) if record.get("DrainStrategy") else None,
        pool=record.get("NodePool") or "default",
        core_speeds=speeds if len(set(speeds)) > 1 else (),
        total_mhz=topology["OverrideTotalCompute"] if topology else 0,
        sockets=sockets,
        devices=tuple(map(_device, resources.get("Devices") or ())),
        recorded_ports=tuple(it["Value"] for net in resources["Networks"] for it in _ports(net)),
    )


def _drain(record: Json, clock: Clock) -> Draining:
    """A deadline of 0 is none, and a negative one is past from the start."""
    terms = record.get("DrainSpec") or record
    at_s = clock(unix_time(record["ForceDeadline"])) if terms["Deadline"] > 0 else -_LONG_AGO_S
    return Draining(at_s if terms["Deadline"] else None, terms["IgnoreSystemJobs"])


def _device(record: Json) -> Device:
    instances = record["Instances"] or ()
    attributes = {
        key: next(
            (it[kind] for kind in ("Int", "Float", "String", "Bool") if it.get(kind) is not None),
            "",
        )
        for key, it in (record["Attributes"] or {}).items()
    }
    return Device(
        tuple(each["ID"] for each in instances),
        record["Type"],
        record["Vendor"],
        record["Name"],
        tuple(each["ID"] for each in instances if not each["Healthy"]),
        tuple((key, f"{value}") for key, value in attributes.items()),
    )


def read_job(record: Json, job_id: str) -> Job:
    per_node = record["Type"] in ("system", "sysbatch")
    return Job(
        id=job_id,
        groups=tuple(_group(group, per_node) for group in record["TaskGroups"]),
        type=record["Type"],
        priority=record["Priority"],
        datacenters=tuple(record["Datacenters"]),
        constraints=_constraints(record),
        version=record["JobModifyIndex"],
        stopped=record["Stop"],
        created=record["CreateIndex"],
        pool=record.get("NodePool") or "default",
        affinities=_affinities(record),
        spreads=_spreads(record),
        all_at_once=record["AllAtOnce"],
    )


def read_deployment(record: Json, job_id: str, clock: Clock) -> Deployment:
    rollouts = {
        name: Rollout(
            wanted=it["DesiredTotal"],
            canaries=it["DesiredCanaries"],
            promoted=it["Promoted"],
            placed=it["PlacedAllocs"],
            healthy=it["HealthyAllocs"],
            unhealthy=it["UnhealthyAllocs"],
            deadline_at_s=clock(unix_time(by))
            if (by := it["RequireProgressBy"]) and by[:4] != "0001"
            else None,
        )
        for name, it in (record["TaskGroups"] or {}).items()
        if it
    }
    return Deployment(
        record["ID"], job_id, record["JobSpecModifyIndex"], rollouts, record["Status"]
    )


def read_status(stub: Json, waiting: bool) -> JobStatus:
    groups = (stub.get("JobSummary") or {}).get("Summary") or {}
    summary = {
        f"{group}/{status}": counts[column]
        for group, counts in groups.items()
        for column, status in _SUMMARY_COLUMNS.items()
        if counts.get(column)
    }
    return JobStatus(stub["Status"], summary, waiting)


def read_refusal(evaluation: Json) -> dict[str, frozenset[str]]:
    """By group, the resources that it names."""
    return {
        group: frozenset(
            next((word for text, word in _DIMENSIONS.items() if text in dimension), dimension)
            for dimension in metrics.get("DimensionExhausted") or ()
        )
        for group, metrics in (evaluation.get("FailedTGAllocs") or {}).items()
    }


def read_alloc(record: Json, job: Job, node_names: Mapping[str, str], clock: Clock) -> Alloc:
    finished = [state["FinishedAt"] for state in (record.get("TaskStates") or {}).values()]
    failed_at = max((unix_time(it) for it in finished if it), default=record["ModifyTime"] / 1e9)
    events = (record.get("RescheduleTracker") or {}).get("Events") or ()
    stopped = record["DesiredStatus"] != "run"
    wishes, health = record.get("DesiredTransition") or {}, record.get("DeploymentStatus") or {}
    silences = [it["Time"] for it in record.get("AllocStates") or () if it["Value"] == "unknown"]
    unknown = record["ClientStatus"] == "unknown"
    if unknown and silences:
        failed_at = unix_time(silences[-1])
    scores = (record.get("Metrics") or {}).get("ScoreMetaData") or ()
    retired = wishes.get("MigrateDisablePlacement")
    return Alloc(
        id=record["ID"],
        job=job,
        group=record["TaskGroup"],
        index=int(record["Name"].rpartition("[")[2].rstrip("]")),
        node=node_names[record["NodeID"]],
        grant=_grant(record["AllocatedResources"]),
        desired=record["DesiredStatus"],
        client=record["ClientStatus"],
        placed_in=record["CreateIndex"],
        stopped_in=record["AllocModifyIndex"] if stopped else None,
        previous=record.get("PreviousAllocation") or None,
        victims=tuple(sorted(set(record.get("PreemptedAllocations") or ()))),
        attempts=tuple(
            Attempt(
                clock(event["RescheduleTime"] / NANOSECONDS),
                event["Delay"] // NANOSECONDS,
                node_names.get(event["PrevNodeID"], ""),
            )
            for event in events
        ),
        failed_at_s=clock(failed_at) if unknown or record["ClientStatus"] == "failed" else None,
        forced=bool(wishes.get("ForceReschedule")),
        deployment=record.get("DeploymentID") or None,
        canary=bool(health.get("Canary")),
        healthy=health.get("Healthy"),
        migration="none" if not wishes.get("Migrate") else "retire" if retired else "replace",
        was_unknown=bool(silences),
        score=round(SCORE_ONE * max((it["NormScore"] for it in scores), default=0)),
    )


def awaits_room(record: Json) -> bool:
    """Whether it failed, and its replacement could not be placed."""
    note = (record.get("RescheduleTracker") or {}).get("LastReschedule")
    return note == "no placement" and not record.get("NextAllocation")


def unix_time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def _grant(resources: Json) -> Grant:
    tasks = tuple(
        TaskGrant(
            name,
            task["Cpu"]["CpuShares"],
            task["Memory"]["MemoryMB"],
            tuple(task["Cpu"].get("ReservedCores") or ()),
            _lifecycle((resources.get("TaskLifecycles") or {}).get(name)),
            tuple(
                DeviceGrant("{Vendor}/{Type}/{Name}".format_map(it), tuple(sorted(it["DeviceIDs"])))
                for it in task.get("Devices") or ()
            ),
            task["Memory"].get("MemoryMaxMB", 0),
        )
        for name, task in resources["Tasks"].items()
    )
    shared = resources["Shared"]
    ports = tuple(PortGrant(it["Label"], it["HostIP"], it["Value"]) for it in shared["Ports"] or ())
    return Grant(tasks, shared["DiskMB"], ports)


def _group(record: Json, per_node: bool) -> Group:
    ports = _ports((record["Networks"] or [{}])[0])
    return Group(
        name=record["Name"],
        count=record["Count"],
        tasks=tuple(_task(task) for task in record["Tasks"]),
        disk_mb=record["EphemeralDisk"]["SizeMB"],
        ports=tuple(
            Port(
                it["Label"], it.get("Value", 0), it["HostNetwork"], it.get("IgnoreCollision", False)
            )
            for it in ports
        ),
        constraints=_constraints(record),
        reschedule=Reschedule() if per_node else _reschedule(record["ReschedulePolicy"]),
        update=_update(record.get("Update") or {}),
        migrate_parallel=(record.get("Migrate") or {}).get("MaxParallel", 1),
        disconnect=_disconnect(record),
        sticky=record["EphemeralDisk"]["Sticky"] or record["EphemeralDisk"]["Migrate"],
        affinities=_affinities(record),
        spreads=_spreads(record),
    )


def _task(record: Json) -> Task:
    resources = record["Resources"]
    return Task(
        name=record["Name"],
        cpu_mhz=Task.cpu_mhz if resources["Cores"] else resources["CPU"],
        cores=resources["Cores"],
        memory_mb=resources["MemoryMB"],
        driver=record["Driver"],
        constraints=_constraints(record),
        config=record["Config"][CONFIG_KEY],
        kill_timeout_s=record["KillTimeout"] // NANOSECONDS,
        lifecycle=_lifecycle(record["Lifecycle"]),
        memory_max_mb=resources.get("MemoryMaxMB") or 0,
        devices=tuple(
            DeviceAsk(it["Name"], it["Count"], _constraints(it))
            for it in resources["Devices"] or ()
        ),
        affinities=_affinities(record),
    )


def _update(record: Json) -> Update:
    if not record.get("MaxParallel"):
        return Update()
    terms = (record[key] for key in ("MaxParallel", "Canary", "AutoPromote", "AutoRevert"))
    return replace(Update(*terms), progress_deadline_s=record["ProgressDeadline"] // NANOSECONDS)


def _disconnect(group: Json) -> Disconnect:
    block = group.get("Disconnect") or {}
    lost_after_s = (block.get("LostAfter") or group.get("MaxClientDisconnect") or 0) // NANOSECONDS
    if not lost_after_s:
        return Disconnect()
    return Disconnect(
        lost_after_s, block.get("Replace") is not False, block.get("Reconcile") or "best_score"
    )


def _affinities(record: Json) -> tuple[Affinity, ...]:
    listed = record["Affinities"] or ()
    return tuple(
        Affinity(it["LTarget"], it["Operand"], it["RTarget"], it["Weight"]) for it in listed
    )


def _spreads(record: Json) -> tuple[Spread, ...]:
    return tuple(
        Spread(
            each["Attribute"],
            each["Weight"],
            tuple(Share(it["Value"], it["Percent"]) for it in each["SpreadTarget"] or ()),
        )
        for each in record["Spreads"] or ()
    )


def _lifecycle(record: Json | None) -> Lifecycle:
    """After the start, a sidecar is charged as any other task is."""
    hook: Lifecycle = record["Hook"] if record else "main"
    return "prestart-sidecar" if record and hook == "prestart" and record["Sidecar"] else hook


def _reschedule(record: Json) -> Reschedule:
    return Reschedule(
        attempts=record["Attempts"],
        unlimited=record["Unlimited"],
        interval_s=record["Interval"] // NANOSECONDS,
        delay_s=record["Delay"] // NANOSECONDS,
        delay_function=record["DelayFunction"],
        max_delay_s=record["MaxDelay"] // NANOSECONDS,
    )


def _constraints(record: Json) -> tuple[Constraint, ...]:
    listed = record["Constraints"] or ()
    return tuple(Constraint(each["LTarget"], each["Operand"], each["RTarget"]) for each in listed)


def _ports(network: Json) -> list[Json]:
    return [*(network.get("ReservedPorts") or ()), *(network.get("DynamicPorts") or ())]


def _port_list(text: str) -> tuple[int, ...]:
    return tuple(int(number) for number in text.split(",") if number)
