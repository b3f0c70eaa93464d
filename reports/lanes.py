"""The picture of a finding: a lane a node, allocations as bars over the steps, and gauges."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from allocheck.checks.findings import Finding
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
    opens: bool = False


@dataclass(frozen=True)
class Bar:
    name: str
    cells: list[Cell]
    in_breach: bool


@dataclass(frozen=True)
class Gauge:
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
    node: str
    bars: list[Bar]
    panels: list[Panel | None]
    in_breach: bool


def lanes_of(finding: Finding) -> list[Lane]:
    clusters, said = finding.clusters[1:], finding.summary
    allocs = {alloc.id: alloc for cluster in clusters for alloc in cluster.allocs.values()}
    final = clusters[-1].allocs if clusters else {}
    # Where the breach names an allocation, it means one that was there at the time.
    named = {key for key, it in final.items() if _is_named(it, said)}
    canaries = {it.id for cluster in clusters for it in cluster.allocs.values() if it.canary}
    named = {key for key in named if allocs[key].live} or named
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
    """A name without the mark may be a canary's too: stored findings have none."""
    mark = "(?::canary)?" * alloc.canary
    place = f"(?:@{re.escape(alloc.node)}(?![\\w-])|(?!@|:canary))"
    return re.search(re.escape(alloc.name) + mark + place, text) is not None


def _cells(key: str, clusters: tuple[Cluster, ...]) -> Iterator[Cell]:
    last, held, was_canary = "absent", "", False
    for alloc in (cluster.allocs.get(key) for cluster in clusters):
        state, text = "absent", ""
        if alloc and alloc.holds:
            state = (
                "stopping" if alloc.stopping else "unknown" if alloc.client == "unknown" else "live"
            )
            text = state if state not in (last, "live") else ""
            if held != (held := _holdings(alloc)):
                text = f"{text} {held}".strip()
            if was_canary and not alloc.canary:
                text = f"{text} promoted".strip()
            was_canary = alloc.canary
        elif alloc:
            state = alloc.client if last in ("absent", "live", "stopping", "unknown") else "ended"
            text = state if state != "ended" else ""
        yield Cell(state, text, opens=last == "absent")
        last = state


def _holdings(alloc: Alloc) -> str:
    parts = [f"core {core}" for core in cores_of(alloc)]
    parts += [f":{port.number}" for port in alloc.grant.ports]
    return " ".join(parts + [instance for _, instance in instances_of(alloc)]) or "placed"


def _panel(cluster: Cluster, node: Node) -> Panel:
    held = [alloc for alloc in cluster.allocs_on(node.name) if alloc.holds]
    live, stopping = (
        usage(it.grant for it in held if it.live == wanted) for wanted in (True, False)
    )
    gauges = list(map(Gauge, Amounts._fields, live, stopping, capacity(node)))
    cores = [
        _unit(f"{core}", [it for it in held if core in cores_of(it)], core in node.reserved.cores)
        for core in node.cores[:_MOST_CORES_SHOWN]
    ]
    ports = [
        _unit(
            f"{number}",
            [
                it
                for it in held
                if any((p.address, p.number) == (address, number) for p in it.grant.ports)
            ],
        )
        for address, number in sorted(
            {(p.address, p.number) for it in held for p in it.grant.ports}
        )
    ]
    devices = [
        _unit(
            each,
            [it for it in held if (device.name, each) in instances_of(it)],
            each in device.unhealthy,
        )
        for device in node.devices
        for each in device.instances
    ]
    recorded = [Unit(f"{number}", [], "shared") for number in node.recorded_ports]
    units = {"cores": cores, "ports": ports, "devices": devices, "on record": recorded}
    status = (
        node.status
        if node.status != "ready"
        else "draining"
        if node.drain
        else "ready"
        if node.eligible
        else "ineligible"
    )
    return Panel(status, gauges, {name: each for name, each in units.items() if each})


def _unit(text: str, holders: list[Alloc], reserved: bool = False) -> Unit:
    state = "held" if holders else "reserved" if reserved else "free"
    is_shared = sum(each.live for each in holders) > 1
    names = [label(each, canary=each.canary) for each in holders]
    return Unit(text, names, "shared" if is_shared else state)
