"""Nodes, as a server stores them and as a client registers them."""

import re
import uuid
from collections.abc import Callable

from msgspec import field
from msgspec.structs import astuple

from allocheck.nomad.records.base import Clock, Needed, Record, to_nomad, to_spec, unix_time
from allocheck.nomad.records.csi import (
    ATTACHMENT_MODE,
    Capability,
    Plugin,
    plugin_payload,
    read_plugin,
)
from allocheck.nomad.records.jobs import Network
from allocheck.nomad.wire import Json
from allocheck.spec import model
from allocheck.spec.allocation.resources import usable_cores

_LONG_AGO_S = 3600
_FILLER = "unique.none"  # a server refuses a node without any attribute


class Core(Record):
    id: int
    socket_id: int
    base_speed: int
    max_speed: int
    guess_speed: int
    disable: bool


class Address(Record):
    name: str = field(name="Alias")
    address: str
    reserved_ports: str


class NodeNetwork(Record):
    addresses: list[Address]


class Instance(Record):
    id: str
    healthy: bool


class Attribute(Record):
    """Of a device. One of these is set."""

    whole: int | None = field(name="Int")
    number: float | None = field(name="Float")
    string: str | None
    flag: bool | None = field(name="Bool")


class Device(Record):
    vendor: str
    type: str
    model: str = field(name="Name")
    instances: list[Instance]
    attributes: dict[str, Attribute]


class Resources(Record):
    # Releases before 1.7 have only `Cpu`. Later ones go by `Processors`.
    cpu_shares: int = field(name="Cpu.CpuShares")
    core_count: int = field(name="Cpu.TotalCpuCores")
    reservable_cores: list[int] = field(name="Cpu.ReservableCpuCores")
    topology: list[Core] = field(name="Processors.Topology.Cores")
    total_mhz: int = field(name="Processors.Topology.OverrideTotalCompute")
    memory_mb: int = field(name="Memory.MemoryMB")
    disk_mb: int = field(name="Disk.DiskMB")
    min_dynamic_port: int
    max_dynamic_port: int
    networks: list[Network]
    node_networks: list[NodeNetwork]
    devices: list[Device]


class Reserved(Record):
    cpu_mhz: int = field(name="Cpu.CpuShares")
    cores: list[int] = field(name="Cpu.ReservedCpuCores")
    memory_mb: int = field(name="Memory.MemoryMB")
    disk_mb: int = field(name="Disk.DiskMB")
    ports: str = field(name="Networks.ReservedHostPorts")


class Driver(Record):
    detected: bool
    healthy: bool


class HostVolume(Record):
    id: str  # only a dynamic one has it
    read_only: bool


class DynamicVolume(Record):
    """The record that a server keeps apart from the node's."""

    id: str
    namespace: str
    requested_capabilities: list[Capability]
    state: str = "ready"


class DrainSpec(Record):
    deadline_ns: int
    ignore_system_jobs: bool


class DrainStrategy(DrainSpec):
    drain_spec: DrainSpec | None  # some encodings nest the terms
    force_deadline: str


class Node(Record, kw_only=True):
    id: Needed[str]
    name: str
    datacenter: str
    node_class: str
    pool: str = field(name="NodePool", default="default")
    status: str = "ready"
    scheduling_eligibility: str = "eligible"
    drain_strategy: DrainStrategy | None
    attributes: dict[str, str]
    meta: dict[str, str]
    drivers: dict[str, Driver]
    host_volumes: dict[str, HostVolume]
    csi_plugins: dict[str, Plugin] = field(name="CSINodePlugins")
    resources: Needed[Resources] = field(name="NodeResources")
    reserved: Reserved = field(name="ReservedResources")
    node_max_allocs: int
    computed_class: str
    modify_index: int


def network_attribute(mode: str) -> str:
    """A group needs a node with a network of its mode. That is put as a constraint on this
    attribute, which Nomad itself does not have."""
    return f"network.mode.{mode}"


def read_node(
    record: Node, clock: Clock, dynamic: Callable[[str], DynamicVolume | None] = lambda key: None
) -> model.Node:
    """`dynamic` gives a volume by its ID. One that it does not know is taken to be static."""
    resources, reserved = record.resources, record.reserved
    drivers = sorted(name for name, it in record.drivers.items() if it.detected and it.healthy)
    implied = {_FILLER, *(f"driver.{name}" for name in drivers)}
    disabled = [it.id for it in resources.topology if it.disable and it.id not in reserved.cores]
    return to_spec(
        model.Node,
        record,
        resources,
        **_read_cpu(resources, reserved),
        reserved=to_spec(
            model.Reserved,
            reserved,
            cores=(*reserved.cores, *disabled),
            ports=_read_ports(reserved.ports),
        ),
        dynamic_ports=(resources.min_dynamic_port or 20000, resources.max_dynamic_port or 32000),
        networks=tuple(
            model.HostNetwork(it.name, it.address, _read_ports(it.reserved_ports))
            for network in resources.node_networks
            for it in network.addresses
        ),
        drivers=tuple(drivers),
        attributes={key: it for key, it in record.attributes.items() if key not in implied},
        status=record.status if record.status in ("ready", "down") else "disconnected",
        eligible=record.scheduling_eligibility == "eligible",
        drain=record.drain_strategy and _read_drain(record.drain_strategy, clock),
        host_volumes=tuple(
            _read_volume(name, it, dynamic(it.id) if it.id else None)
            for name, it in sorted(record.host_volumes.items())
        ),
        csi_plugins=tuple(read_plugin(*it) for it in sorted(record.csi_plugins.items())),
        devices=tuple(map(_read_device, resources.devices)),
        recorded_ports=tuple(it.static for network in resources.networks for it in network.ports),
    )


def _read_volume(name: str, record: HostVolume, dynamic: DynamicVolume | None) -> model.HostVolume:
    if dynamic is None:
        return model.HostVolume(name, record.read_only)
    modes = dict.fromkeys(it.access_mode for it in dynamic.requested_capabilities)
    return to_spec(model.HostVolume, dynamic, name=name, access_modes=tuple(modes))


def _read_cpu(resources: Resources, reserved: Reserved) -> Json:
    if topology := resources.topology:
        speeds = tuple(it.base_speed or it.max_speed or it.guess_speed for it in topology)
        return {
            "cores": tuple(it.id for it in topology),
            "core_mhz": speeds[0],
            "core_speeds": speeds if len(set(speeds)) > 1 else (),
            "sockets": len({it.socket_id for it in topology}),
        }
    # Before 1.7, not all of a node's cores need be reservable.
    cores = tuple(sorted({*resources.reservable_cores, *reserved.cores}))
    core_mhz = resources.cpu_shares // (resources.core_count or 1)
    total_mhz = 0 if resources.cpu_shares == core_mhz * len(cores) else resources.cpu_shares
    return {"cores": cores, "core_mhz": core_mhz, "total_mhz": total_mhz}


def _read_drain(record: DrainStrategy, clock: Clock) -> model.Draining:
    """A deadline of 0 is none, and a negative one is past from the start."""
    terms = record.drain_spec or record
    at_s = clock(unix_time(record.force_deadline)) if terms.deadline_ns > 0 else -_LONG_AGO_S
    return model.Draining(at_s if terms.deadline_ns else None, terms.ignore_system_jobs)


def _read_device(record: Device) -> model.Device:
    return to_spec(
        model.Device,
        record,
        instances=tuple(it.id for it in record.instances),
        unhealthy=tuple(it.id for it in record.instances if not it.healthy),
        attributes=tuple(
            (key, next((f"{it}" for it in astuple(attribute) if it is not None), ""))
            for key, attribute in record.attributes.items()
        ),
    )


def _read_ports(text: str) -> tuple[int, ...]:
    """Such as "22,8000-8100"."""
    ranges = [[int(it) for it in part.split("-")] for part in text.split(",") if part.strip()]
    return tuple(it for ends in ranges for it in range(ends[0], min(ends[-1], 65535) + 1))


def node_payload(node: model.NodeSpec, node_id: str, secret: str, status: str = "ready") -> Json:
    """Shaped as a Linux client's, with the forms of both older and newer releases."""
    reserved_ports = {"Networks.ReservedHostPorts": _ports_text(node.reserved.ports)}
    # A driver that has turned unhealthy is still among the attributes.
    named = (key.partition(".") for key in node.attributes)
    detected = [name for scope, _, name in named if scope == "driver" and "." not in name]
    more = {
        "ID": node_id,
        "SecretID": secret,
        "Status": status,
        # A client lists its drivers among its attributes too, which puts them in its class.
        "Attributes": {**node.attributes, **{f"driver.{name}": "1" for name in node.drivers}}
        or {_FILLER: ""},
        "Meta": dict(node.meta),
        "Drivers": {
            name: {"Detected": True, "Healthy": name in node.drivers}
            for name in (*node.drivers, *detected)
        },
        "HostVolumes": {
            it.name: {
                "Name": it.name,
                "Path": f"/srv/{it.name}",
                "ReadOnly": it.read_only,
                "ID": volume_alias(node_id, it.name) if it.access_modes else "",
            }
            for it in node.host_volumes
        },
        "CSINodePlugins": {it.name: plugin_payload(it, node_id) for it in node.csi_plugins},
        "NodeResources": _resources_payload(node),
        "ReservedResources": to_nomad(Reserved, node.reserved, reserved_ports),
    }
    return to_nomad(Node, node, more)


def volume_alias(node_id: str, name: str) -> str:
    """Stands for the ID that a server generates for a dynamic volume."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"volume/{node_id}/{name}"))


def volume_payload(volume: model.HostVolume, node_id: str, namespace: str) -> Json:
    modes = [{"AccessMode": it, "AttachmentMode": ATTACHMENT_MODE} for it in volume.access_modes]
    place = {"Namespace": namespace, "NodeID": node_id, "HostPath": f"/srv/{volume.name}"}
    return {"Volume": {"Name": volume.name, "RequestedCapabilities": modes, **place}}


def _resources_payload(node: model.NodeSpec) -> Json:
    speeds = node.core_speeds or (node.core_mhz,) * len(node.cores)
    ip, prefix = node.networks[0].address, network_attribute("")
    modes = {it.removeprefix(prefix) for it in node.attributes if it.startswith(prefix)}
    more = {
        "Cpu.CpuShares": node.total_mhz or sum(speeds),
        "Cpu.TotalCpuCores": len(node.cores),
        "Cpu.ReservableCpuCores": sorted(usable_cores(node)),
        # Bytes, which the server takes as text too.
        "Processors.Topology.Nodes": "".join(map(chr, range(min(node.sockets, 128)))),
        "Processors.Topology.OverrideWitholdCompute": node.reserved.cpu_mhz,  # sic
        "Processors.Topology.Cores": [
            {
                "ID": core,
                "SocketID": index % node.sockets,
                "NodeID": index % node.sockets,
                "Grade": mhz == max(speeds),  # true for a performance core
                "BaseSpeed": mhz,
                "Disable": core in node.reserved.cores,
            }
            for index, (core, mhz) in enumerate(zip(node.cores, speeds, strict=True))
        ],
        "Devices": [_device_payload(device) for device in node.devices],
        "MinDynamicPort": node.dynamic_ports[0],
        "MaxDynamicPort": node.dynamic_ports[1],
        "Networks": [
            *({"Mode": it} for it in sorted({"bridge", *modes})),
            {"Mode": "host", "Device": "eth0", "IP": ip, "CIDR": f"{ip}/32", "MBits": 1000},
        ],
        "NodeNetworks": [
            {"Mode": "host", "Device": f"eth{index}", "Addresses": [_address_payload(network)]}
            for index, network in enumerate(node.networks)
        ],
    }
    return to_nomad(Resources, node, more)


def _address_payload(network: model.HostNetwork) -> Json:
    more = {"Family": "ipv4", "ReservedPorts": _ports_text(network.reserved_ports)}
    return to_nomad(Address, network, more)


def _device_payload(device: model.Device) -> Json:
    more = {
        "Instances": [{"ID": it, "Healthy": it not in device.unhealthy} for it in device.instances],
        "Attributes": {
            key: {"Int": int(value)} if re.fullmatch("[0-9]{1,18}", value) else {"String": value}
            for key, value in device.attributes
        },
    }
    return to_nomad(Device, device, more)


def _ports_text(ports: tuple[int, ...]) -> str:
    return ",".join(map(str, ports))
