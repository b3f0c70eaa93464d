"""Nodes: the machines that allocations run on.

A node registers with what it has (cpu, memory, disk, cores, addresses, devices and task drivers)
and with what describes it (datacenter, pool, class, attributes and meta). The scheduler adds a
status, which says whether it hears from the node, and eligibility, by which an operator keeps new
work off a node without moving what runs there. Only a ready, eligible node is given work.

>>> Node("n1").takes_work, Node("n1", eligible=False).takes_work
(True, False)
"""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Annotated, Literal

from allocheck.spec.model.ranges import Amount, Between, Positive
from allocheck.spec.model.volumes import CsiPlugin, HostVolume

# A node that misses its heartbeat is `down`, or `disconnected` if an allocation waits for it. It
# keeps that status until the next `NodeDown` or `NodeUp`: see rescheduling/disconnects.py.
NodeStatus = Literal["ready", "down", "disconnected"]
Resource = Literal["cpu", "memory"]


@dataclass(frozen=True)
class HostNetwork:
    """An address that ports are taken from. Two names of one address share its ports, and one
    name may stand for several addresses."""

    name: str = "default"
    address: str = "127.0.0.1"
    reserved_ports: tuple[int, ...] = ()


@dataclass(frozen=True)
class Device:
    """The instances of one model."""

    instances: tuple[str, ...]
    type: str = "gpu"
    vendor: str = "acme"
    model: str = "m1"
    unhealthy: tuple[str, ...] = ()
    attributes: tuple[tuple[str, str], ...] = ()

    @property
    def name(self) -> str:
        return f"{self.vendor}/{self.type}/{self.model}"


@dataclass(frozen=True)
class Draining:
    """A drain under way: see rescheduling/drains.py."""

    deadline_at_s: int | None = None  # when all that remains is stopped
    ignore_system: bool = False


@dataclass(frozen=True)
class Reserved:
    """What a node keeps for itself. Reserving a core does not lower the MHz on offer."""

    cpu_mhz: Amount = 0
    memory_mb: Amount = 0
    disk_mb: Amount = 0
    cores: tuple[int, ...] = ()
    ports: Annotated[tuple[int, ...], Between(1, 65535)] = ()


@dataclass(frozen=True)
class Workload:
    """An elastic reservation of one resource: see preemption/elastic.py."""

    resource: Resource
    least: int
    most: int
    reserved: int
    buffer: int = 0  # the part of `reserved` that it may not be using
    pressure: int = 0  # what it last asked for and did not get
    migrating: bool = False


@dataclass(frozen=True)
class NodeSpec:
    """A node as it registers."""

    name: str
    datacenter: str = "dc1"
    node_class: str = ""
    cores: Annotated[tuple[int, ...], Between(0, 65535)] = (0, 1, 2, 3)
    core_mhz: Positive = 1000
    memory_mb: Positive = 1000
    disk_mb: Positive = 2000
    reserved: Reserved = Reserved()
    dynamic_ports: tuple[int, int] = (20000, 32000)  # both ends included
    networks: tuple[HostNetwork, ...] = (HostNetwork(),)
    # The healthy ones. One that is only detected is an attribute, such as `driver.docker`.
    drivers: tuple[str, ...] = ("exec",)
    attributes: Mapping[str, str] = field(default_factory=dict)
    meta: Mapping[str, str] = field(default_factory=dict)
    # Of cpu and memory, as numerator and denominator.
    overcommit: Annotated[tuple[int, int], Between(1, 1000)] = (1, 1)
    pool: str = "default"
    # The MHz of each of `cores`, in place of core_mhz.
    core_speeds: Annotated[tuple[int, ...], Between(1)] = ()
    total_mhz: Amount = 0  # overrides the sum of the speeds, but not what a core costs
    sockets: int = 1  # the cores are dealt to them in turn
    devices: tuple[Device, ...] = ()
    id: str = ""  # Nomad's ID for it; if that is not known, the name serves
    _: KW_ONLY  # so that the fields of `Node` keep their positions
    host_volumes: tuple[HostVolume, ...] = ()
    csi_plugins: tuple[CsiPlugin, ...] = ()


@dataclass(frozen=True)
class Node(NodeSpec):
    """A node as the scheduler knows it."""

    status: NodeStatus = "ready"
    eligible: bool = True
    drain: Draining | None = None  # while it lasts, the node is ineligible too
    # For the checks: ports listed on the node's own network record. Scheduling must add none.
    recorded_ports: tuple[int, ...] = ()
    workloads: Mapping[str, Workload] = field(default_factory=dict)
    collected: bool = False  # the server has forgotten it: see history/garbage.py

    @property
    def takes_work(self) -> bool:
        return self.status == "ready" and self.eligible
