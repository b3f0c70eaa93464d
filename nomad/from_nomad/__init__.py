"""Nomad's records, as the spec's data. Only the fields named here are ever taken."""

from allocheck.nomad.from_nomad.allocs import (
    awaits_room,
    read_alloc,
    with_promotion,
    with_succession,
)
from allocheck.nomad.from_nomad.common import unix_time
from allocheck.nomad.from_nomad.jobs import read_job
from allocheck.nomad.from_nomad.nodes import read_node
from allocheck.nomad.from_nomad.status import (
    is_blocked,
    read_deployment,
    read_refusal,
    read_settings,
    read_status,
)

__all__ = [
    "awaits_room",
    "is_blocked",
    "read_alloc",
    "read_deployment",
    "read_job",
    "read_node",
    "read_refusal",
    "read_settings",
    "read_status",
    "unix_time",
    "with_promotion",
    "with_succession",
]
