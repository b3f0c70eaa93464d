"""Each allocation holds exactly the ports that it asked for, alone."""

from collections.abc import Iterator

from allocheck.checks.rules.base import Breach, node_rule, step_rule
from allocheck.checks.rules.exclusive import held_twice
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.resources import exclusive_ports, reserved_ports
from allocheck.spec.model import Alloc, Node


@node_rule(
    "ports.as-asked",
    "A live allocation holds the ports that it asks for: on the right network, static ones by "
    "number, dynamic ones in the node's range, and none that the node reserves.",
    rank=3060,
    evidence="Docs, network block: `port`.",
)
def as_asked(step: Step) -> Iterator[Breach]:
    for name, allocs in step.live_by_node.items():
        for alloc in allocs:
            labels = sorted(port.label for port in alloc.ask.ports)
            if labels != sorted(port.label for port in alloc.grant.ports):
                asked = ", ".join(labels) or "none"
                yield Breach(f"{alloc.address} asks for ports: {asked}", _holds(alloc))
            elif labels:
                yield from _misplaced(step.after.nodes[name], alloc)


def _misplaced(node: Node, alloc: Alloc) -> Iterator[Breach]:
    granted = {port.label: port for port in alloc.grant.ports}
    for port in alloc.ask.ports:
        given = granted[port.label]
        low, high = (port.static, port.static) if port.static else node.dynamic_ports
        subject = f"port {port.label} of {alloc.address}"
        if all((net.name, net.address) != (port.network, given.address) for net in node.networks):
            yield Breach(f"{subject} is on network {port.network}", _holds(alloc))
        elif not low <= given.number <= high:
            yield Breach(f"{subject} is within {low}-{high}", _holds(alloc))
        elif (given.address, given.number) in reserved_ports(node) and not port.ignore_collision:
            yield Breach(f"{subject} is not one that {node.name} reserves", _holds(alloc))


@node_rule(
    "ports.exclusive",
    "No port of an address is held twice by live allocations, except with `ignore_collision`.",
    rank=3110,
    evidence="Docs, network block: `static` and `ignore_collision`.",
    severity="critical",
)
def exclusive(step: Step) -> Iterator[Breach]:
    return held_twice(step, exclusive_ports, lambda port: f"port {port[0]}:{port[1]}")


@step_rule(
    "ports.kept-in-place",
    "An allocation keeps its ports for as long as it lives.",
    rank=3030,
    only_if="changed",
    evidence="Source: `genericAllocUpdateFn` keeps the ports of what it updates in place.",
    severity="critical",
)
def kept_in_place(step: Step) -> Iterator[Breach]:
    for old, new in step.changed:
        if new.live and set(old.grant.ports) != set(new.grant.ports):
            yield Breach(f"{old.address} keeps {_listed(old)}", _holds(new))


@node_rule(
    "ports.node-record",
    "Scheduling adds no port to a node's own network record.",
    rank=3020,
    evidence="Source: the state store's `StateStore` forbids changing what it hands out.",
    harmless=True,
)
def node_record(step: Step) -> Iterator[Breach]:
    for node in step.after.nodes.values():
        if node.recorded_ports:
            yield Breach(
                f"the record of {node.name} lists no port, as when it registered",
                f"it lists {len(node.recorded_ports)}: {', '.join(map(str, node.recorded_ports))}",
            )


def _listed(alloc: Alloc) -> str:
    return ", ".join(f"{p.label}={p.address}:{p.number}" for p in alloc.grant.ports) or "none"


def _holds(alloc: Alloc) -> str:
    return f"it holds {_listed(alloc)}"
