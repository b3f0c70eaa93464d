"""Each allocation holds exactly the ports that it asked for, alone."""

from collections.abc import Iterator

from allocheck.checks.rules.base import Breach, live_by_node, names, state_rule, step_rule
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.resources import exclusive_ports, reserved_ports
from allocheck.spec.model import Alloc, Cluster


@state_rule(
    "ports.as-asked",
    "A live allocation holds the ports that it asks for: on the right network, static ones by "
    "number, dynamic ones in the node's range, and none that the node reserves.",
    evidence="Docs, network block: `port`.",
)
def as_asked(cluster: Cluster) -> Iterator[Breach]:
    for name, allocs in live_by_node(cluster).items():
        for alloc in allocs:
            labels = sorted(port.label for port in alloc.ask.ports)
            if labels != sorted(port.label for port in alloc.grant.ports):
                asked = ", ".join(labels) or "none"
                yield Breach(f"{alloc.address} asks for ports: {asked}", _holds(alloc))
            elif labels:
                yield from _misplaced(cluster, name, alloc)


def _misplaced(cluster: Cluster, name: str, alloc: Alloc) -> Iterator[Breach]:
    node, granted = cluster.nodes[name], {port.label: port for port in alloc.grant.ports}
    for port in alloc.ask.ports:
        given = granted[port.label]
        low, high = (port.static, port.static) if port.static else node.dynamic_ports
        subject = f"port {port.label} of {alloc.address}"
        if all((net.name, net.address) != (port.network, given.address) for net in node.networks):
            yield Breach(f"{subject} is on network {port.network}", _holds(alloc))
        elif not low <= given.number <= high:
            yield Breach(f"{subject} is within {low}-{high}", _holds(alloc))
        elif (given.address, given.number) in reserved_ports(node) and not port.ignore_collision:
            yield Breach(f"{subject} is not one that {name} reserves", _holds(alloc))


@state_rule(
    "ports.exclusive",
    "No port of an address is held twice by live allocations, except with `ignore_collision`.",
    evidence="Docs, network block: `static` and `ignore_collision`.",
    severity="critical",
)
def exclusive(cluster: Cluster) -> Iterator[Breach]:
    for name, allocs in live_by_node(cluster).items():
        holders: dict[tuple[str, int], list[Alloc]] = {}
        for alloc in allocs:
            for port in exclusive_ports(alloc):
                holders.setdefault(port, []).append(alloc)
        for (address, number), sharing in holders.items():
            if len(sharing) > 1:
                yield Breach(
                    f"port {address}:{number} of {name} has one holder",
                    f"it has {len(sharing)}: {names(sharing)}",
                )


@step_rule(
    "ports.kept-in-place",
    "An allocation keeps its ports for as long as it lives.",
    evidence="Source: `genericAllocUpdateFn` keeps the ports of what it updates in place.",
    severity="critical",
)
def kept_in_place(step: Step) -> Iterator[Breach]:
    for old, new in step.changed:
        if new.live and set(old.grant.ports) != set(new.grant.ports):
            yield Breach(f"{old.address} keeps {_listed(old)}", _holds(new))


@state_rule(
    "ports.node-record",
    "Scheduling adds no port to a node's own network record.",
    evidence="Source: the state store's `StateStore` forbids changing what it hands out.",
    harmless=True,
)
def node_record(cluster: Cluster) -> Iterator[Breach]:
    for node in cluster.nodes.values():
        if node.recorded_ports:
            yield Breach(
                f"the record of {node.name} lists no port, as when it registered",
                f"it lists {len(node.recorded_ports)}: {', '.join(map(str, node.recorded_ports))}",
            )


def _listed(alloc: Alloc) -> str:
    return ", ".join(f"{p.label}={p.address}:{p.number}" for p in alloc.grant.ports) or "none"


def _holds(alloc: Alloc) -> str:
    return f"it holds {_listed(alloc)}"
