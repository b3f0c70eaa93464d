"""An operator's cluster at one moment."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from allocheck.nomad.binaries import Version
from allocheck.spec.model import Cluster

MOST_NODES, MOST_ALLOCS = 50_000, 1_000_000
UNREAD_VOLUMES = "the terms of dynamic host volumes"
UNREAD_HOLDER = "what an allocation holds whose job or node is gone"
NO_SETTINGS = (
    "a snapshot lacks the scheduler's settings, so the defaults are assumed: binpack, "
    "and preemption by system jobs only"
)


@dataclass(frozen=True)
class Capture:
    cluster: Cluster  # its clock is Unix time
    version: Version | None = None  # of the servers, if it is known
    busy: frozenset[str] = frozenset()  # jobs that were being scheduled, or moved during the read
    # Jobs that are over, or some of whose ended allocations have been collected as garbage.
    pruned: frozenset[str] = frozenset()
    changed_in: Mapping[str, int] = field(default_factory=dict)  # by node: its record's last commit
    not_modelled: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by job
    caveats: tuple[str, ...] = ()  # what else was left out or assumed
    failed: Mapping[str, str] = field(default_factory=dict)  # by job: why its last evaluation did
    # Jobs whose last evaluation began after the last of their allocations had ended.
    caught_up: frozenset[str] = frozenset()
    knows_volumes: bool = False  # a capture of the first release has no host volumes
    knows_networks: bool = False  # nor the modes of a node's networks
    unread_volumes: frozenset[str] = frozenset()  # dynamic ones, by name, that are taken as static
    # What the spec does not count. An answer is certain only where it cannot have run short.
    node_mbits: Mapping[str, int] = field(default_factory=dict)
    group_mbits: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # by job and group
    max_allocs: Mapping[str, int] = field(default_factory=dict)  # by node, if it has a limit
    unread_holders: frozenset[str] = frozenset()  # nodes with an allocation that was left out
    region: str = ""  # if it is known: a snapshot tells only by its jobs
