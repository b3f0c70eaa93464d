"""The nodes that take work, sorted into classes whose members score alike for a new allocation.

This is Nomad's computed node class, split further by how much of the node is in use. A placement
looks at one member of each class, so its cost grows with the kinds of nodes and the levels of use,
not with the number of nodes.
"""

from bisect import bisect_left, insort
from collections.abc import Hashable, Mapping

from allocheck.impl.journal import Journal
from allocheck.impl.node_state import NodeState
from allocheck.spec.model import Node

UNIQUE = "unique."  # as in Nomad, it marks the properties that tell one node from its kind


class NodeClasses:
    def __init__(self, journal: Journal, nodes: Mapping[str, NodeState]) -> None:
        self._journal, self._nodes = journal, nodes
        self._kinds: dict[Hashable, int] = {}
        self._kind_of: dict[str, tuple[Node, int]] = {}
        self._members: dict[Hashable, list[str]] = {}
        self.key_of: dict[str, Hashable] = {}
        self.stale: set[str] = set()  # the nodes that may have changed since the last refresh

    def members(self) -> list[list[str]]:
        """Of each class, in order of name, as of the last refresh."""
        return list(self._members.values())

    def refresh(self) -> None:
        for name in self.stale:
            host = self._nodes.get(name)
            key = self._key(host) if host and host.node.takes_work else None
            if key == (old := self.key_of.get(name)):
                continue
            if old is not None:
                del self.key_of[name]
                members = self._members[old]
                del members[bisect_left(members, name)]
                if not members:
                    del self._members[old]
            if key is not None:
                self.key_of[name] = key
                insort(self._members.setdefault(key, []), name)
        if not self._journal.depth:  # else a rollback may change them back
            self.stale.clear()

    def _key(self, host: NodeState) -> Hashable:
        node, known = host.node, self._kind_of.get(host.node.name)
        if known is None or known[0] is not node:
            kind = self._kinds.setdefault(_kind(host), len(self._kinds))
            known = self._kind_of[node.name] = node, kind
        cpu, memory, disk = host.cpu.reserved, host.memory.reserved, host.disk.reserved
        return known[1], cpu, memory, disk, host.cores.free


def _kind(host: NodeState) -> Hashable:
    """All that a job can tell about an empty node, short of its unique properties and devices."""
    node = host.node
    return (
        (node.datacenter, node.node_class, node.pool, node.drivers),
        (host.cpu.budget, host.memory.budget, host.disk.budget, tuple(host.speeds.items())),
        frozenset(network.name for network in node.networks),
        frozenset(it for it in node.meta.items() if not it[0].startswith(UNIQUE)),
        frozenset(it for it in node.attributes.items() if not it[0].startswith(UNIQUE)),
    )
