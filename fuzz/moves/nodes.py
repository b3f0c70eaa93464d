"""What happens to nodes."""

from dataclasses import replace

from allocheck.fuzz import vocabulary
from allocheck.fuzz.nodes import draw_node
from allocheck.fuzz.parts import HOUR_S, SHORT_S, Parts
from allocheck.spec.model import Cluster
from allocheck.spec.model import events as ev
from allocheck.target import Feature

_MOST_NODES = 5


def add_node(parts: Parts, cluster: Cluster) -> ev.Event | None:
    if len(cluster.nodes) >= _MOST_NODES:
        return None
    return ev.AddNode(draw_node(parts, f"n{len(cluster.nodes) + 1}"))


def node_status(parts: Parts, cluster: Cluster) -> ev.Event | None:
    nodes = list(cluster.nodes.values())
    down = [node for node in nodes if node.status != "ready"]
    if down and not parts.source.one_in(3):
        return ev.NodeUp(parts.source.pick(down).name)
    return ev.NodeDown(_some_node(parts, cluster)) if nodes else None


def eligibility(parts: Parts, cluster: Cluster) -> ev.Event | None:
    nodes = list(cluster.nodes.values())
    ineligible = [node for node in nodes if not node.eligible]
    if ineligible and not parts.source.one_in(3):
        return ev.SetEligible(parts.source.pick(ineligible).name, True)
    return ev.SetEligible(parts.source.pick(nodes).name, False) if nodes else None


def set_meta(parts: Parts, cluster: Cluster) -> ev.Event | None:
    pick = parts.source.pick
    key = pick(("rack", *vocabulary.META))
    value = pick((*vocabulary.META[key], None))
    return ev.SetMeta(pick(list(cluster.nodes)), key, value) if cluster.nodes else None


def update_node(parts: Parts, cluster: Cluster) -> ev.Event | None:
    if not cluster.nodes:
        return None
    pick, node = parts.source.pick, cluster.nodes[_some_node(parts, cluster)]
    event = ev.UpdateNode(node.name)
    changes: list[tuple[Feature | None, ev.UpdateNode]] = [
        (None, replace(event, memory_mb=node.memory_mb + 500)),
        (None, replace(event, node_class="" if node.node_class else "big")),
        ("datacenters", replace(event, datacenter="dc2" if node.datacenter == "dc1" else "dc1")),
        ("pools", replace(event, pool="blue" if node.pool == "default" else "default")),
        ("drivers", replace(event, drivers=pick((("docker", "exec"), ("exec",), ("docker",))))),
    ]
    return pick([change for needs, change in changes if needs in (None, *parts.features)])


def drain(parts: Parts, cluster: Cluster) -> ev.Event | None:
    source = parts.source
    drained = [node for node in cluster.nodes.values() if not node.eligible]
    if drained and source.one_in(2):
        node = source.pick(drained)
        return ev.CancelDrain(node.name) if node.drain else ev.SetEligible(node.name, True)
    deadline_s = SHORT_S if parts.maybe("timers", 3) else source.pick((None, 0, HOUR_S))
    return (
        ev.Drain(_some_node(parts, cluster), deadline_s, source.one_in(4))
        if cluster.nodes
        else None
    )


def _some_node(parts: Parts, cluster: Cluster) -> str:
    """Mostly one that runs something."""
    busy = [alloc.node for alloc in cluster.allocs.values() if alloc.live]
    return parts.source.pick(busy if busy and not parts.source.one_in(3) else list(cluster.nodes))
