"""What elastic workloads do."""

from allocheck.fuzz.parts import Parts
from allocheck.spec.model import Cluster, Resource
from allocheck.spec.model import events as ev

_RESOURCES: tuple[Resource, ...] = ("memory", "memory", "cpu")


def add_workload(parts: Parts, cluster: Cluster) -> ev.Event | None:
    if not cluster.nodes:
        return None
    source, pick = parts.source, parts.source.pick
    size = pick((400, 100, 0, 250, 700, 1001))
    return ev.AddWorkload(
        pick(list(cluster.nodes)),
        pick(("vm1", "vm2", "vm3")),
        size,
        most=size + pick((800, 4000, 4000, 300, 0)),
        least=pick((0, size // 2)),
        resource=pick(_RESOURCES),
        running=source.one_in(3),
        trial=source.one_in(6),
    )


def _some_workload(parts: Parts, cluster: Cluster) -> tuple[str, str] | None:
    places = [(node.name, name) for node in cluster.nodes.values() for name in node.workloads]
    return parts.source.pick(places) if places else None


def request(parts: Parts, cluster: Cluster) -> ev.Event | None:
    if (place := _some_workload(parts, cluster)) is None:
        return None
    pick, workload = parts.source.pick, cluster.nodes[place[0]].workloads[place[1]]
    held = workload.reserved
    nearby = workload.least, held, held + 150, held + 1, held // 2
    return ev.Request(
        *place,
        amount=workload.most if parts.source.one_in(3) else pick(nearby),
        factor=pick((1, 100, 250, 2)),
        forced_minimum=pick((0, held, held + 1, held + 200, held // 2)),
        starting_migration=parts.source.one_in(6),
    )


def start_migration(parts: Parts, cluster: Cluster) -> ev.Event | None:
    place = _some_workload(parts, cluster)
    return place and ev.StartMigration(*place)


def remove_workload(parts: Parts, cluster: Cluster) -> ev.Event | None:
    place = _some_workload(parts, cluster)
    return place and ev.RemoveWorkload(*place)
