"""What is wrong with a node."""

import ipaddress
import re
from collections.abc import Iterator

from allocheck.spec.allocation.resources import capacity
from allocheck.spec.model.nodes import NodeSpec
from allocheck.spec.model.ranges import between, out_of_range, unique, unmodelled, within


def node_problems(node: NodeSpec) -> Iterator[str]:
    yield from unique("name", [node.name])
    yield from unique("datacenter", [node.datacenter])
    yield from unmodelled(unique("pool", [node.pool]))
    if not re.fullmatch("[A-Za-z0-9_-]{1,128}", node.pool) or node.pool == "all":
        yield f"pool: {node.pool!r} cannot be the name of a node's pool"
    yield from unmodelled(_oddities(node))


def _oddities(node: NodeSpec) -> Iterator[str]:
    """A server believes whatever a node says. These are what no client would say."""
    yield from unique("cores", node.cores)
    yield from out_of_range(node)
    yield from within("reserved", out_of_range(node.reserved))
    if node.core_speeds and len(node.core_speeds) != len(node.cores):
        yield "core_speeds: one is needed for each of `cores`"
    yield from between("sockets", [node.sockets], 1, min(255, len(node.cores)))
    yield from unique("devices", [device.name for device in node.devices], required=False)
    for device in node.devices:
        yield from unique("devices.instances", device.instances)
        if device.name.count("/") != 2 or not (device.vendor and device.type and device.model):
            yield f"devices: {device.name!r} is not a vendor, a type and a model"
        if not set(device.unhealthy) <= set(device.instances):
            yield "devices.unhealthy: the device has no such instance"
    yield from unique("host_volumes", [it.name for it in node.host_volumes], required=False)
    for volume in node.host_volumes:
        yield from unique("host_volumes.access_modes", volume.access_modes, required=False)
        if volume.read_only if volume.access_modes else volume.namespace != "default":
            yield "host_volumes: `read_only` is for a static one, and `namespace` for a dynamic one"
    yield from unique("csi_plugins", [it.name for it in node.csi_plugins], required=False)
    for plugin in node.csi_plugins:
        yield from within("csi_plugins", out_of_range(plugin))
    if min(capacity(node)) < 1:
        yield "reserved: it leaves nothing to schedule"
    if not set(node.reserved.cores) <= set(node.cores):
        yield "reserved.cores: the node has no such core"
    yield from between("dynamic_ports", node.dynamic_ports[:1], 1, 65535)
    yield from between("dynamic_ports", node.dynamic_ports[1:], node.dynamic_ports[0], 65535)
    yield from unique("drivers", node.drivers, required=False)
    yield from unique("networks", [f"{it.name} {it.address}" for it in node.networks])
    yield from unique("networks.name", list({it.name for it in node.networks}))
    if all(network.name != "default" for network in node.networks):
        yield 'networks: every client has one named "default"'
    for network in node.networks:
        yield from between("networks.reserved_ports", network.reserved_ports, 1, 65535)
        try:
            ipaddress.IPv4Address(network.address)
        except ValueError:
            yield f"networks.address: {network.address!r} is not an IPv4 address"
    if any(
        re.fullmatch(r"driver\.[^.]*", key) and it != "1" for key, it in node.attributes.items()
    ):
        yield 'attributes: that of a detected driver is "1"'
