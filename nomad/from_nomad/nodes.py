"""Node records."""

from allocheck.nomad.from_nomad.common import Clock, ports_of, unix_time
from allocheck.nomad.wire import Json
from allocheck.spec.nodes import Device, Draining, HostNetwork, Node, Reserved

_LONG_AGO_S = 3600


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
        recorded_ports=tuple(it["Value"] for net in resources["Networks"] for it in ports_of(net)),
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


def _port_list(text: str) -> tuple[int, ...]:
    return tuple(int(number) for number in text.split(",") if number)
