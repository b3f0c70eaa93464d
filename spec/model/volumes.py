"""Volumes: storage that outlives the allocations which mount it.

A **host volume** is a folder of one node. A **CSI volume** belongs to a storage provider, and a
node reaches it through that provider's **plugin**. A group asks for either kind by name:

>>> ask = VolumeAsk("data", per_alloc=True)
>>> ask.source_for(0), ask.source_for(1)
('data[0]', 'data[1]')
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from allocheck.spec.model.ranges import Amount

VolumeType = Literal["host", "csi"]
AccessMode = Literal[
    "single-node-reader-only", "single-node-writer", "single-node-single-writer",
    "single-node-multi-writer",
]  # fmt: skip
CsiAccessMode = Literal[
    "single-node-reader-only", "single-node-writer", "multi-node-reader-only",
    "multi-node-single-writer", "multi-node-multi-writer",
]  # fmt: skip


@dataclass(frozen=True)
class VolumeAsk:
    """A volume that a group mounts."""

    source: str
    type: VolumeType = "host"
    read_only: bool = False
    per_alloc: bool = False  # each allocation mounts its own
    # A CSI volume needs it. For a dynamic host volume it may follow from `read_only`.
    access_mode: Literal[AccessMode, CsiAccessMode] | None = None
    sticky: bool = False  # a replacement must get the same dynamic host volume

    def source_for(self, index: int) -> str:
        return f"{self.source}[{index}]" if self.per_alloc else self.source


@dataclass(frozen=True)
class HostVolume:
    """A folder that a node offers. With access modes it is dynamic, and without them static."""

    name: str
    read_only: bool = False  # of a static one
    access_modes: tuple[AccessMode, ...] = ()
    namespace: str = "default"  # of a dynamic one: only its jobs may use it


@dataclass(frozen=True)
class CsiPlugin:
    """A storage provider's plugin, as one node runs it."""

    name: str = "disks"
    healthy: bool = True
    max_volumes: Amount = 0  # how many of its volumes the node can attach; 0 is any number
    topology: Mapping[str, str] = field(default_factory=dict)  # where the node is, such as a zone


@dataclass(frozen=True)
class CsiVolumeSpec:
    """A CSI volume as it is registered. Outside the default namespace its ID is `namespace::id`."""

    id: str
    plugin: str = "disks"
    access_modes: tuple[CsiAccessMode, ...] = ("single-node-writer",)
    topologies: tuple[Mapping[str, str], ...] = ()  # where it can be reached; with none, anywhere


@dataclass(frozen=True)
class CsiVolume(CsiVolumeSpec):
    """A CSI volume as the scheduler knows it, with the allocations that have claimed it."""

    readers: frozenset[str] = frozenset()
    writers: frozenset[str] = frozenset()
    mode: str = ""  # the access mode of the first claim, for as long as any claim lasts
    controller_healthy: bool = True  # on a real cluster, a plugin may have a central part too
