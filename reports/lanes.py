"""The picture of a finding: a lane a node, allocations as bars over the steps, and gauges."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from allocheck.checks.findings import Finding
from allocheck.reports.effects import holdings
from allocheck.reports.words import label
from allocheck.spec.allocation.devices import instances_of
from allocheck.spec.allocation.resources import Amounts, capacity, cores_of, usage
from allocheck.spec.model import Alloc, Cluster, Node

_MOST_CORES_SHOWN = 32


@dataclass(frozen=True)
class Cell:
    """An allocation after one step."""

    state: str  # absent, ended, live, stopping, unknown, failed, complete or lost
    text: str = ""  # only what differs from the step before
    opens: bool = False  # whether the bar may begin here


@dataclass(frozen=True)
class Bar:
    """An allocation over all the steps."""

    name: str
    cells: list[Cell]
    in_breach: bool


@dataclass(frozen=True)
class Gauge:
    """How full a node is of one resource."""

    name: str
    used: int  # by live allocations
    stopping: int
    most: int

    def percent(self, amount: int) -> float:
        return round(100 * amount / max(self.most, self.used + self.stopping, 1), 1)


@dataclass(frozen=True)
class Unit:
    """A core, port or device instance."""

    label: str
    holders: list[str]
    state: str  # free, reserved, held, or shared among live allocations


@dataclass(frozen=True)
class Panel:
    """A node after one step."""

    status: str
    gauges: list[Gauge]
    units: dict[str, list[Unit]]


@dataclass(frozen=True)
class Lane:
    """A node over all the steps."""

    node: str
    bars: list[Bar]
    panels: list[Panel | None]  # None before it has joined
    in_breach: bool


def lanes_of(finding: Finding) -> list[Lane]:
    clusters, said = finding.clusters[1:], finding.summary
    allocs = {alloc.id: alloc for cluster in clusters for alloc in cluster.allocs.values()}
    final = clusters[-1].allocs if clusters else {}
    # Where the breach names an allocation, it means one that was there at the time.
    named = {key for key, it in final.items() if _is_named(it, said)}
    named = {key for key in named if allocs[key].live} or named
    canaries = {it.id for cluster in clusters for it in cluster.allocs.values() if it.canary}
    lanes = []
    for name in dict.fromkeys(name for cluster in clusters for name in cluster.nodes):
        bars = [
            Bar(label(it, canary=key in canaries), list(_cells(key, clusters)), key in named)
            for key, it in allocs.items()
            if it.node == name
        ]
        panels = [_panel(it, it.nodes[name]) if name in it.nodes else None for it in clusters]
        is_named = re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", said) is not None
        lanes.append(Lane(name, bars, panels, is_named or any(bar.in_breach for bar in bars)))
    return lanes


def _is_named(alloc: Alloc, text: str) -> bool:
    """A name without `:canary` may mean a canary too, since older findings lack the mark."""
    mark = "(?::canary)?" * alloc.canary
    place = f"(?:@{re.escape(alloc.node)}(?![\\w-])|(?!@|:canary))"
    return re.search(re.escape(alloc.name) + mark + place, text) is not None


def _cells(key: str, clusters: tuple[Cluster, ...]) -> Iterator[Cell]:
    last, held, was_canary = "absent", "", False
    for alloc in (cluster.allocs.get(key) for cluster in clusters):
        state, text = "absent", ""
        if alloc and alloc.holds:
            state = "unknown" if alloc.client == "unknown" else "live"
            state = "stopping" if alloc.stopping else state
            text = state if state not in (last, "live") else ""
            if held != (held := " ".join(holdings(alloc, ":")) or "placed"):
                text = f"{text} {held}".strip()
            if was_canary and not alloc.canary:
                text = f"{text} promoted".strip()
            was_canary = alloc.canary
        elif alloc:
            state = alloc.client if last in ("absent", "live", "stopping", "unknown") else "ended"
            text = state if state != "ended" else ""
        yield Cell(state, text, opens=last == "absent")
        last = state


def _panel(cluster: Cluster, node: Node) -> Panel:
    held = [alloc for alloc in cluster.allocs_on(node.name) if alloc.holds]
    live = usage(it.grant for it in held if it.live)
    stopping = usage(it.grant for it in held if not it.live)
    gauges = list(map(Gauge, Amounts._fields, live, stopping, capacity(node)))
    if node.status != "ready":
        return Panel(node.status, gauges, _units(node, held))
    status = "draining" if node.drain else "ready" if node.eligible else "ineligible"
    return Panel(status, gauges, _units(node, held))


def _units(node: Node, held: list[Alloc]) -> dict[str, list[Unit]]:
    """By the title of each row that is not empty."""
    # By core number, by address and port number, and by device and instance.
    holders: dict[object, list[Alloc]] = defaultdict(list)
    for alloc in held:
        ports = ((it.address, it.number) for it in alloc.grant.ports)
        for key in {*cores_of(alloc), *ports, *instances_of(alloc)}:
            holders[key].append(alloc)
    cores = node.cores[:_MOST_CORES_SHOWN]
    taken = sorted({(port.address, port.number) for it in held for port in it.grant.ports})
    instances = [(device, it) for device in node.devices for it in device.instances]
    rows = {
        "cores": [_unit(it, holders[it], it in node.reserved.cores) for it in cores],
        "ports": [_unit(number, holders[address, number]) for address, number in taken],
        "devices": [_unit(it, holders[of.name, it], it in of.unhealthy) for of, it in instances],
        "on record": [Unit(f"{number}", [], "shared") for number in node.recorded_ports],
    }
    return {title: units for title, units in rows.items() if units}


def _unit(name: int | str, holders: list[Alloc], reserved: bool = False) -> Unit:
    state = "held" if holders else "reserved" if reserved else "free"
    is_shared = sum(it.live for it in holders) > 1
    names = [label(it, canary=it.canary) for it in holders]
    return Unit(f"{name}", names, "shared" if is_shared else state)
