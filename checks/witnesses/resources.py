"""Witnesses of capacity, ports, cores and devices, and of preemption for them."""

from collections.abc import Iterator
from operator import eq

from allocheck.checks.rules.candidates import Candidate
from allocheck.checks.rules.step import Step
from allocheck.checks.witnesses.base import Among, Need, either
from allocheck.checks.witnesses.subjects import each_full_node, each_placement
from allocheck.spec.allocation.csi import volumes_of, why_no_writer
from allocheck.spec.allocation.devices import IDS, asks_of, favour, matching
from allocheck.spec.allocation.resources import capacity, charge, cores_of, offer, usage
from allocheck.spec.allocation.volumes import rival_writers
from allocheck.spec.model import Alloc

_PORTS = either("static-ports", "dynamic-ports")
_IN_PLACE = either("updates", "scaling")
_each_update = Among(lambda step: [new for _, new in step.updated])


def _neighbours(step: Step, alloc: Alloc) -> list[Alloc]:
    """The allocations that were live on its node once it was placed, itself included."""
    return [it for it in step.live_in(alloc.placed_in) if it.node == alloc.node]


def _victims(step: Step, alloc: Alloc) -> list[Alloc]:
    return [step.after.allocs[it] for it in alloc.victims if it in step.after.allocs]


@Among
def _each_preemption(step: Step) -> Iterator[object]:
    """What each node would have been short of, with the victims on it."""
    for alloc in (it for it in step.placed if _victims(step, it)):
        others = [it for it in _neighbours(step, alloc) if it is not alloc]
        yield offer(step.after.nodes[alloc.node], alloc.ask, others + _victims(step, alloc))


def _shortage(family: str, resource: str, in_words: str, *needs: Need) -> None:
    """Declares two witnesses: a job blocked for a resource, and a preemption freed it."""

    @each_full_node(f"{family}.short-of-{resource}", f"a job blocked for {in_words}", *needs)
    def _blocked(step: Step, full: tuple[Candidate, str]) -> object:
        return full[1] == resource

    @_each_preemption(
        f"preemption.freed-{resource}",
        f"a preemption made room for {in_words if resource == 'devices' else resource}",
        "preemption",
        *needs,
        # See no-preemption-for-cores and no-preemption-for-dynamic-ports in the catalogue.
        never_on=("nomad",) if resource in ("cores", "dynamic-port") else (),
    )
    def _freed(step: Step, short_of: object) -> object:
        return short_of == resource


@each_placement("capacity.exact-fit", "a placement used a node's last MHz or MB")
def _exact_fit(step: Step, alloc: Alloc) -> object:
    used = usage(it.grant for it in _neighbours(step, alloc))
    return any(map(eq, used, capacity(step.after.nodes[alloc.node])))


_shortage("capacity", "cpu", "cpu")
_shortage("capacity", "memory", "memory")
_shortage("capacity", "disk", "disk", "disk")
_shortage("cores", "cores", "cores", "cores")
_shortage("ports", "static-port", "a static port", "static-ports")
_shortage("ports", "dynamic-port", "a dynamic port", "dynamic-ports")
_shortage("devices", "devices", "a device", "devices")


@each_placement(
    "capacity.phases", "lifecycle phases lowered an allocation's charge", "tasks", "lifecycle"
)
def _phases(step: Step, alloc: Alloc) -> object:
    return charge(alloc.grant).memory < sum(task.memory_mb for task in alloc.grant.tasks)


@each_placement("capacity.memory-max", "a `memory_max` was granted", "memory-max")
def _memory_max(step: Step, alloc: Alloc) -> object:
    return any(task.memory_max_mb for task in alloc.grant.tasks)


@_each_update("ports.in-place", "an allocation with ports was updated in place", _PORTS, _IN_PLACE)
def _ports_in_place(step: Step, alloc: Alloc) -> object:
    return alloc.grant.ports


@each_placement(
    "ports.shared", "`ignore_collision` shared a port", "static-ports", "ignore-collision"
)
def _shared(step: Step, alloc: Alloc) -> object:
    own = {(port.address, port.number) for port in alloc.grant.ports}
    others = [it for it in _neighbours(step, alloc) if it is not alloc] if own else []
    return any((port.address, port.number) in own for it in others for port in it.grant.ports)


@each_placement(
    "ports.host-network", "a port was taken from a named host network", _PORTS, "host-networks"
)
def _host_network(step: Step, alloc: Alloc) -> object:
    return any(port.network != "default" for port in alloc.ask.ports)


@each_placement(
    "ports.second-address", "a port came from a network's later address", "addresses", _PORTS
)
def _second_address(step: Step, alloc: Alloc) -> object:
    first = {it.name: it.address for it in reversed(step.after.nodes[alloc.node].networks)}
    return any(port.address not in first.values() for port in alloc.grant.ports)


@_each_update("cores.in-place", "an allocation with cores was updated in place", "cores", _IN_PLACE)
def _cores_in_place(step: Step, alloc: Alloc) -> object:
    return cores_of(alloc)


@each_placement("cores.across-a-gap", "a task's cores were not consecutive", "cores", "core-gaps")
def _across_a_gap(step: Step, alloc: Alloc) -> object:
    return any(t.cores and max(t.cores) - min(t.cores) >= len(t.cores) for t in alloc.grant.tasks)


@each_placement(
    "cores.mixed-speeds", "cores were taken on a node with mixed speeds", "cores", "topology"
)
def _mixed_speeds(step: Step, alloc: Alloc) -> object:
    return step.after.nodes[alloc.node].core_speeds and cores_of(alloc)


@_each_update(
    "devices.in-place", "an allocation with devices was updated in place", "devices", _IN_PLACE
)
def _devices_in_place(step: Step, alloc: Alloc) -> object:
    return asks_of(alloc.ask)


@each_placement("devices.several", "one allocation took devices for several asks", "devices")
def _several_asks(step: Step, alloc: Alloc) -> object:
    return len(asks_of(alloc.ask)) > 1


@each_placement("devices.by-id", "a device was chosen by its ID", "devices", "device-ids")
def _by_id(step: Step, alloc: Alloc) -> object:
    return any(it.attribute == IDS for ask in asks_of(alloc.ask) for it in ask.constraints)


@each_placement("preemption.several", "one placement evicted several allocations", "preemption")
def _several_victims(step: Step, alloc: Alloc) -> object:
    return len(_victims(step, alloc)) > 1


@each_placement("preemption.follow-up", "a victim's job was placed again at once", "preemption")
def _follow_up(step: Step, alloc: Alloc) -> object:
    return any(it.desired == "evict" and it.job.id == alloc.job.id for it in step.stopped)


@each_placement("volumes.mounted", "an allocation with a volume was placed", "volumes")
def _mounted(step: Step, alloc: Alloc) -> object:
    return alloc.ask.volumes


@each_placement("volumes.own", "an allocation got a volume of its own", "volumes", "per-alloc")
def _own_volume(step: Step, alloc: Alloc) -> object:
    return alloc.index and any(it.per_alloc for it in alloc.ask.volumes)


@each_placement(
    "volumes.reclaimed", "a sticky volume was taken over", "volumes", "dynamic-volumes", "updates"
)
def _reclaimed(step: Step, alloc: Alloc) -> object:
    return alloc.previous and any(it.sticky for it in alloc.ask.volumes)


@each_placement(
    "volumes.writer-waits", "a single writer kept another out", "volumes", "dynamic-volumes"
)
def _writer_waits(step: Step, alloc: Alloc) -> object:
    node = step.after.nodes[alloc.node]
    return alloc.job.id in step.after.blocked and rival_writers(
        alloc.ask, alloc.index, node, [alloc]
    )


@each_placement("volumes.attached", "an allocation was placed in a CSI volume's topology", "csi")
def _attached(step: Step, alloc: Alloc) -> object:
    return any(step.after.csi_volumes[it].topologies for it in _csi_volumes(step, alloc))


@each_placement("volumes.at-limit", "a node reached its limit of CSI volumes", "csi")
def _at_limit(step: Step, alloc: Alloc) -> object:
    held = _csi_volumes(step, alloc)
    return held and any(
        it.max_volumes == len(held) for it in step.after.nodes[alloc.node].csi_plugins
    )


@each_placement("volumes.released", "a writer got a CSI volume that another job let go", "csi")
def _released(step: Step, alloc: Alloc) -> object:
    before = step.before
    volumes = (before.csi_volumes.get(it) for it in _csi_volumes(step, alloc))
    return any(it and why_no_writer(alloc.job.id, it, before.allocs) for it in volumes)


def _csi_volumes(step: Step, alloc: Alloc) -> set[str]:
    return step.after.csi_volumes.keys() & volumes_of([alloc])


@each_placement("devices.favoured", "affinities chose among models", "devices", "device-affinity")
def _favoured(step: Step, alloc: Alloc) -> object:
    models = step.after.nodes[alloc.node].devices
    return any(
        len({favour(ask, it) for it in models if matching(ask, it)}) > 1
        for ask in asks_of(alloc.ask)
    )
