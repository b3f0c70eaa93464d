"""Small clusters for a user's jobs: `made_for` invents nodes, and `picked_for` takes real ones."""

import re
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any, get_args

from allocheck.errors import InputError
from allocheck.fuzz.user_jobs import MOST_COUNT
from allocheck.fuzz.user_jobs.values import meeting
from allocheck.spec.allocation.csi import asked
from allocheck.spec.allocation.devices import asks_of
from allocheck.spec.allocation.distinct import limits
from allocheck.spec.allocation.feasibility import constraints_of, resolve, unsuitable
from allocheck.spec.allocation.scoring import affinities_of
from allocheck.spec.allocation.volumes import why_unmountable
from allocheck.spec.model import (
    AccessMode,
    Constraint,
    CsiAccessMode,
    CsiVolumeSpec,
    Device,
    DeviceAsk,
    Group,
    HostNetwork,
    HostVolume,
    JobSpec,
    Node,
    NodeSpec,
    replace,
    split_id,
)

_Subject = tuple[JobSpec, Group]
_LEAST_NODES = 3
_TIGHTNESS = (2, 1, 4)  # how many of the largest group's allocations a node holds
_FIELDS = {
    "${node.unique.name}": "name", "${node.datacenter}": "datacenter",
    "${node.class}": "node_class", "${node.pool}": "pool",
}  # fmt: skip


def made_for(jobs: Sequence[JobSpec]) -> tuple[tuple[NodeSpec, ...], ...]:
    """A cluster of each tightness. Groups share nodes wherever their constraints allow."""
    kinds: list[list[_Subject]] = []  # of node, each with the groups that it suits
    for job, group in _subjects(jobs):
        if kind := next((it for it in kinds if _nodes([*it, (job, group)], 1, 0)), None):
            kind.append((job, group))
        elif _nodes([(job, group)], 1, 0):
            kinds.append([(job, group)])
        else:
            raise InputError(
                f"no node could be made to meet the constraints of {job.id}.{group.name}; "
                "give --snapshot, so that real ones are used"
            )
    clusters = []
    for room in _TIGHTNESS:
        nodes: dict[str, NodeSpec] = {}
        for kind in kinds:
            nodes |= {node.name: node for node in _nodes(kind, room, len(nodes))}
        clusters.append(tuple(nodes.values()))
    return tuple(clusters)


def _subjects(jobs: Sequence[JobSpec]) -> list[_Subject]:
    return [(job, group) for job in jobs for group in job.groups]


def _nodes(subjects: Sequence[_Subject], room: int, first: int) -> list[NodeSpec]:
    """Nodes that suit all these groups, numbered after `first`. There may be none."""
    constraints = [it for job, group in subjects for it in constraints_of(job, group)]
    wanted = max(_LEAST_NODES, *(_spread_over(job, group) for job, group in subjects))
    for job, _ in subjects:
        patterns = (re.escape(it).replace(r"\*", ".*") for it in job.datacenters)
        constraints.append(Constraint("${node.datacenter}", "regexp", f"^({'|'.join(patterns)})$"))
        constraints += [Constraint("${node.pool}", "=", job.pool)] * (job.pool != "all")
    hints = _hints(subjects)
    varied = {it.attribute for it in constraints if it.operator == "distinct_property"}
    varied |= {it.attribute for job, group in subjects for it in job.spreads + group.spreads}
    values = {}
    tested = {it.attribute for it in constraints if "${" in it.attribute}
    for attribute in sorted(tested | set(hints)):
        tests = [it for it in constraints if it.attribute == attribute and "${" not in it.value]
        tests = [it for it in tests if not it.operator.startswith("distinct_")]
        if attribute == "${node.datacenter}":
            tests = _among(tests, hints[attribute])
        several = attribute in varied or attribute == "${node.unique.name}"
        values[attribute] = meeting(tests, hints.get(attribute, []), wanted if several else 1)
        if not values[attribute]:
            return []
    size = min(MOST_COUNT, max(wanted, *(len(values[it]) for it in varied), 0))
    model = replace(_sized([group for _, group in subjects], room), host_volumes=_volumes(subjects))
    nodes = (_with(replace(model, name=f"n{first + n + 1}"), values, n) for n in range(size))
    return [it for it in nodes if not any(unsuitable(job, group, it) for job, group in subjects)]


def _among(constraints: list[Constraint], hints: list[str]) -> list[Constraint]:
    """So that a wildcard gives no odd names where plain ones would do."""
    allowed = [it for it in hints if it in meeting(constraints, hints, 1)]
    return [Constraint("", "set_contains_any", ",".join(allowed))] if allowed else constraints


def _spread_over(job: JobSpec, group: Group) -> int:
    """How many nodes a group needs."""
    exclusive = any(port.static for port in group.ports) or any(limits(job, group))
    return group.count if exclusive else -(-group.count // 2)


def _hints(subjects: Sequence[_Subject]) -> dict[str, list[str]]:
    """By property, the values that the jobs mention outside their constraints."""
    hints: dict[str, list[str]] = {"${node.datacenter}": []}
    for job, group in subjects:
        hints["${node.datacenter}"] += [it.replace("*", "dc1") for it in job.datacenters]
        for spread in job.spreads + group.spreads:
            hints.setdefault(spread.attribute, []).extend(it.value for it in spread.targets)
        for affinity in affinities_of(job, group):
            liked = [it for it in meeting([affinity], [], 1) if it]
            hints.setdefault(affinity.attribute, []).extend([*liked, "other"])
    return {key: values for key, values in hints.items() if key.startswith("${")}


def _sized(groups: Sequence[Group], room: int) -> NodeSpec:
    """A node with the resources, networks, drivers and devices that these groups ask for."""

    def need(field: str) -> int:
        """Room for one of each group, and for more of the largest."""
        each = [sum(getattr(task, field) for task in group.tasks) for group in groups]
        return int(sum(each) + (room - 1) * max(each))

    disks, networks = [it.disk_mb for it in groups], {p.network for it in groups for p in it.ports}
    asks = {ask.name: ask for group in groups for ask in asks_of(group)}
    wanted = room * sum(ask.count for group in groups for ask in asks_of(group))
    return NodeSpec(
        "",
        cores=tuple(range(min(256, need("cores") + -(-need("cpu_mhz") // 1000)))),
        core_mhz=max(1000, need("cpu_mhz") // 128),
        memory_mb=need("memory_mb") * 5 // 4,
        disk_mb=sum(disks) + 4 * max(disks),
        networks=tuple(
            HostNetwork(name, f"127.0.0.{number + 1}")
            for number, name in enumerate(["default", *sorted(networks - {"default"})])
        ),
        drivers=tuple(sorted({task.driver for group in groups for task in group.tasks})),
        devices=tuple({(it := _device(ask, wanted)).name: it for ask in asks.values()}.values()),
    )


def _volumes(subjects: Sequence[_Subject]) -> tuple[HostVolume, ...]:
    """One for each ask, dynamic if the ask names an access mode."""
    made = {}
    for job, group in subjects:
        for ask, index in product(group.mounts("host"), range(MOST_COUNT + 2)):
            volume = HostVolume(ask.source_for(index))
            if ask.access_mode:
                volume = HostVolume(volume.name, False, get_args(AccessMode), split_id(job.id)[0])
            made[volume.name] = volume
    return tuple(made.values())


def csi_volumes_for(jobs: Sequence[JobSpec]) -> tuple[CsiVolumeSpec, ...]:
    """One for each ask, which any node with the usual plugin can attach in any mode."""
    ids = {
        key
        for job, group in _subjects(jobs)
        for index in range(group.count + 2)
        for key, _ in asked(job.id, group, index)
    }
    return tuple(CsiVolumeSpec(it, access_modes=get_args(CsiAccessMode)) for it in sorted(ids))


def _device(ask: DeviceAsk, count: int) -> Device:
    """One that has the name that is asked for, and meets the constraints."""
    parts = ask.name.split("/")
    names = dict(zip(("vendor", "type", "model") if parts[1:] else ("type",), parts, strict=False))
    for attribute in {it.attribute for it in ask.constraints}:
        if values := meeting([it for it in ask.constraints if it.attribute == attribute], [], 1):
            names[attribute.removeprefix("${device.").removesuffix("}")] = values[0] or ""
    instances = [*filter(None, [names.pop("ids", "")]), *(f"{parts[-1]}-{n}" for n in range(count))]
    facts = tuple((key[5:], it) for key, it in sorted(names.items()) if key.startswith("attr."))
    fields: dict[str, Any] = {key: it for key, it in names.items() if not key.startswith("attr.")}
    return Device(tuple(instances[:256]), attributes=facts, **fields)


def _with(node: NodeSpec, values: dict[str, list[str | None]], turn: int) -> NodeSpec:
    """Nodes take each property's values in turn."""
    for attribute, options in values.items():
        scope, _, key = attribute[2:-1].partition(".")
        if (value := options[turn % len(options)]) is None:
            continue
        if attribute in _FIELDS:
            vars(node := replace(node))[_FIELDS[attribute]] = value
        elif scope == "meta":
            node = replace(node, meta={**node.meta, key: value})
        elif re.fullmatch(r"driver\.[^.]*", key):
            node = replace(node, drivers=tuple(sorted({*node.drivers, key[7:]})))
        else:
            node = replace(node, attributes={**node.attributes, key: value})
    return node


def picked_for(jobs: Sequence[JobSpec], nodes: Iterable[Node]) -> tuple[tuple[NodeSpec, ...], ...]:
    """For each group, real nodes that suit it, with as many different values as may be."""
    picked: dict[str, Node] = {}
    ready = sorted((node for node in nodes if node.takes_work), key=lambda it: it.name)
    read: set[str] = set()
    for job, group in _subjects(jobs):
        conditions = (*constraints_of(job, group), *affinities_of(job, group))
        tested = {it.attribute for it in conditions} | {"${node.datacenter}"}
        tested |= {it.attribute for it in job.spreads + group.spreads}
        read |= tested | {it.value for it in conditions}
        alike: dict[object, list[Node]] = {}
        suited = (it for it in ready if not unsuitable(job, group, it))
        for node in (it for it in suited if _has_volumes(job, group, it)):
            alike.setdefault(tuple(resolve(it, node) for it in sorted(tested)), []).append(node)
        if not alike:
            raise InputError(f"no ready node of the snapshot suits {job.id}.{group.name}")
        ranked = sorted(
            ((rank, node) for kind in alike.values() for rank, node in enumerate(kind)),
            key=lambda it: (it[0], it[1].name not in picked),
        )
        size = min(MOST_COUNT, max(_LEAST_NODES, _spread_over(job, group), len(alike)))
        picked |= {node.name: node for _, node in ranked[:size]}
    return (tuple(_virtual(node, read) for node in picked.values()),)


def _has_volumes(job: JobSpec, group: Group, node: Node) -> bool:
    return not all(why_unmountable(job.id, group, it, node) for it in range(max(1, group.count)))


def _virtual(node: Node, read: set[str]) -> NodeSpec:
    """With only the properties that the jobs read, and addresses on loopback."""
    addresses = list(dict.fromkeys(network.address for network in node.networks))
    networks = [
        replace(it, address=f"127.0.0.{addresses.index(it.address) + 1}") for it in node.networks
    ]
    cores = node.cores or tuple(range(max(1, node.total_mhz // max(1, node.core_mhz))))
    return NodeSpec(
        node.name,
        node.datacenter,
        node.node_class,
        cores,
        max(1, (node.total_mhz or sum(node.core_speeds)) // len(cores) or node.core_mhz),
        node.memory_mb,
        node.disk_mb,
        node.reserved,
        node.dynamic_ports,
        tuple(dict.fromkeys(networks)),
        node.drivers,
        {
            key: value
            for key, value in node.attributes.items()
            if f"${{attr.{key}}}" in read and not re.fullmatch(r"driver\.[^.]*", key)
        },
        {key: value for key, value in node.meta.items() if f"${{meta.{key}}}" in read},
        pool=node.pool,
        devices=node.devices,
        host_volumes=node.host_volumes,
    )
