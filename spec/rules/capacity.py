"""Live allocations fit their nodes."""

from collections.abc import Iterator

from allocheck.spec.cluster import Cluster
from allocheck.spec.resources import Amounts, capacity, cpu_charge, usage
from allocheck.spec.rules.base import Breach, live_by_node, names, state_rule


@state_rule(
    "capacity.fits",
    "The live allocations on a node fit its cpu, memory and disk, net of what it reserves.",
)
def fits(cluster: Cluster) -> Iterator[Breach]:
    for name, allocs in live_by_node(cluster).items():
        used, most = usage(alloc.grant for alloc in allocs), capacity(cluster.nodes[name])
        for dimension, amount, limit in zip(Amounts._fields, used, most, strict=True):
            if amount > limit:
                unit = "MHz" if dimension == "cpu" else "MB"
                yield Breach(
                    f"{name} has {limit} {unit} of {dimension} to give",
                    f"{amount} {unit} are given, to {names(allocs)}",
                )


@state_rule(
    "capacity.as-asked", "A live allocation is charged the cpu, memory and disk that it asks for."
)
def as_asked(cluster: Cluster) -> Iterator[Breach]:
    for name, allocs in live_by_node(cluster).items():
        node = cluster.nodes[name]
        for alloc in allocs:
            asked = {t.name: (cpu_charge(t, node), t.memory_mb) for t in alloc.ask.tasks}
            given = {t.name: (t.cpu_mhz, t.memory_mb) for t in alloc.grant.tasks}
            if (asked, alloc.ask.disk_mb) != (given, alloc.grant.disk_mb):
                yield Breach(
                    f"{alloc.address} asks for {_in_words(asked, alloc.ask.disk_mb)}",
                    f"it is charged {_in_words(given, alloc.grant.disk_mb)}",
                )


def _in_words(tasks: dict[str, tuple[int, int]], disk_mb: int) -> str:
    each = (f"{cpu} MHz and {memory} MB for {name}" for name, (cpu, memory) in tasks.items())
    return f"{', '.join(each)}, and {disk_mb} MB of disk"
