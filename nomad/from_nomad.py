"""Nomad's records, as the spec's data. Only the fields named here are ever taken."""

from collections.abc import Callable, Mapping
from datetime import datetime

from allocheck.nomad.to_nomad import CONFIG_KEY, NANOSECONDS
from allocheck.nomad.wire import Json
from allocheck.spec.cluster import Alloc, Attempt, Grant, PortGrant, TaskGrant
from allocheck.spec.jobs import Constraint, Group, Job, Lifecycle, Port, Reschedule, Task
from allocheck.spec.nodes import HostNetwork, Node, Reserved


def read_node(record: Json) -> Node:
    resources, reserved = record["NodeResources"], record["ReservedResources"]
    reserved_cores = tuple(reserved["Cpu"].get("ReservedCpuCores") or ())
    if topology := (resources.get("Processors") or {}).get("Topology"):
        cores = tuple(core["ID"] for core in topology["Cores"])
        core_mhz = topology["Cores"][0]["BaseSpeed"]
    else:  # before 1.7
        cpu = resources["Cpu"]
        cores = tuple(sorted({*(cpu["ReservableCpuCores"] or ()), *reserved_cores}))
        core_mhz = cpu["CpuShares"] // cpu["TotalCpuCores"]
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
        draining=bool(record.get("DrainStrategy")),
        recorded_ports=tuple(it["Value"] for net in resources["Networks"] for it in _ports(net)),
    )


def read_job(record: Json) -> Job:
    per_node = record["Type"] in ("system", "sysbatch")
    return Job(
        id=record["ID"],
        groups=tuple(_group(group, per_node) for group in record["TaskGroups"]),
        type=record["Type"],
        priority=record["Priority"],
        datacenters=tuple(record["Datacenters"]),
        constraints=_constraints(record),
        version=record["JobModifyIndex"],
        stopped=record["Stop"],
    )


def read_alloc(
    record: Json, job: Job, node_names: Mapping[str, str], clock: Callable[[float], int]
) -> Alloc:
    """`clock` turns Unix time into the cluster's seconds."""
    finished = [state["FinishedAt"] for state in (record.get("TaskStates") or {}).values()]
    failed_at = max((unix_time(it) for it in finished if it), default=record["ModifyTime"] / 1e9)
    events = (record.get("RescheduleTracker") or {}).get("Events") or ()
    stopped = record["DesiredStatus"] != "run"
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
                node_names[event["PrevNodeID"]],
            )
            for event in events
        ),
        failed_at_s=clock(failed_at) if record["ClientStatus"] == "failed" else None,
        forced=bool((record.get("DesiredTransition") or {}).get("ForceReschedule")),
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
