"""For the checks: what a real server says of its own work. The scheduler decides nothing by these.

`nomad job status` explains a failed placement by counting the nodes that it looked at, and `nomad
job plan` counts what a change would do. Operators act on both, so both must be true.

Here three nodes were looked at: one broke a constraint, and two were full.

>>> failure = Failure(available={"dc1": 3}, evaluated=3, filtered=1, exhausted=2)
>>> failure.filtered + failure.exhausted == failure.evaluated
True
"""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Failure:
    """How the search for one group's node went, where it found none."""

    available: Mapping[str, int] = field(default_factory=dict)  # ready nodes, by datacenter
    evaluated: int = 0
    filtered: int = 0  # as unsuitable
    filter_reasons: int = 0  # the sum over each reason's own count
    exhausted: int = 0  # as full
    exhaustion_reasons: int = 0
    unplaced: int = 1  # allocations
    by_class: Mapping[str, int] = field(default_factory=dict)  # of those nodes that have a class
    # The "cpu" or "memory" of all that is unplaced, if a node lacked it. Autoscalers read this.
    shortfall: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Blocked:
    """What a blocked evaluation waits for. Nodes that are described alike form a class, and it
    sleeps through changes to a class that is not eligible."""

    escaped: bool = False  # a constraint names what is unique to a node, so classes tell nothing
    eligible: Mapping[str, bool] = field(default_factory=dict)  # by node, the verdict on its class


@dataclass(frozen=True)
class Metrics:
    """Of an evaluation that has run. The first two tables are by group."""

    failures: Mapping[str, Failure] = field(default_factory=dict)
    queued: Mapping[str, int] = field(default_factory=dict)  # allocations that it left waiting
    names_blocked: bool = False  # whether it names the blocked evaluation that follows it
    blocked: Blocked | None = None  # that one
    # By each allocation that it placed: the ready nodes by datacenter, and its node's score.
    available: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    terms: Mapping[str, Mapping[str, int]] = field(default_factory=dict)


@dataclass(frozen=True)
class Planned:
    """What a dry run says that it would do to one group's allocations."""

    create: int = 0
    destroy: int = 0
    ignore: int = 0
    in_place: int = 0
    destructive: int = 0
    canary: int = 0
    restarts: Mapping[str, bool] = field(default_factory=dict)  # by changed task
    # "create" or "destroy", by task that comes or goes with its group. "" stands for the count.
    forces: Mapping[str, str] = field(default_factory=dict)
    preemptions: int = 0
    victims: tuple[str, ...] = ()  # of the whole job's plan
