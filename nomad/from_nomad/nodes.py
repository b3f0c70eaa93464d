"""Node records."""

from allocheck.nomad.from_nomad.common import Clock, ports_of, unix_time
from allocheck.nomad.wire import Json
from allocheck.spec.model import Device, Draining, HostNetwork, Node, Reserved

_LONG_AGO_S = 3600


def read_node(record: Json, clock: Clock) -> Node:
    resources, reserved = record["NodeResources"], record["ReservedResources"]
    reserved_cores = tuple(reserved["Cpu"].get("ReservedCpuCores") or ())
    topology = (resources.get("Processors") or {}).get("Topology")
    if topology and topology["Cores"]:
        cores = tuple(core["ID"] for core in topology["Cores"])
        speeds = tuple(
            it["BaseSpeed"] or it["MaxSpeed"] or it["GuessSpeed"] for it in topology["Cores"]
        )
        core_mhz, sockets = speeds[0], len({core["SocketID"] for core in topology["Cores"]})
        total_mhz = topology["OverrideTotalCompute"]
        disabled = [it["ID"] for it in topology["Cores"] if it["Disable"]]
        reserved_cores += tuple(core for core in disabled if core not in reserved_cores)
    else:  # before 1.7, when not all of a node's cores need be reservable
        cpu = resources["Cpu"]
        cores = tuple(sorted({*(cpu["ReservableCpuCores"] or ()), *reserved_cores}))
        core_mhz, speeds, sockets = cpu["CpuShares"] // (cpu["TotalCpuCores"] or 1), (), 1
        total_mhz = cpu["CpuShares"] * (cpu["CpuShares"] != core_mhz * len(cores))
    attributes, states = record["Attributes"] or {}, record["Drivers"] or {}
    drivers = sorted(name for name, it in states.items() if it["Detected"] and it["Healthy"])
    implied = {f"driver.{name}" for name in drivers}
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
        dynamic_ports=(resources["MinDynamicPort"] or 20000, resources["MaxDynamicPort"] or 32000),
        networks=tuple(
            HostNetwork(each["Alias"], each["Address"], _port_list(each["ReservedPorts"]))
            for network in resources["NodeNetworks"]
            for each in network["Addresses"] or ()
        ),
        drivers=tuple(drivers),
        attributes={key: it for key, it in attributes.items() if key not in implied},
        meta=record["Meta"] or {},
        status=record["Status"] if record["Status"] in ("ready", "down") else "disconnected",
        eligible=record["SchedulingEligibility"] == "eligible",
        drain=_drain(record["DrainStrategy"], clock) if record.get("DrainStrategy") else None,
        pool=record.get("NodePool") or "default",
        core_speeds=speeds if len(set(speeds)) > 1 else (),
        total_mhz=total_mhz,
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
    """Such as "22,8000-8100"."""
    ranges = [[int(it) for it in part.split("-")] for part in text.split(",") if part.strip()]
    return tuple(it for ends in ranges for it in range(ends[0], min(ends[-1], 65535) + 1))
