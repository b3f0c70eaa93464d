"""Devices: GPUs and the like, which a task gets for itself.

A node lists the instances of each model that it has. A task asks for a number of them by type,
vendor or model, perhaps with constraints. One ask is met from one model, by healthy instances that
nobody holds. Of the models that have enough, it gets the one that its affinities favour most.

>>> from allocheck.spec.reference.examples import job, node, play
>>> gpus = Device(("a", "b", "c"), unhealthy=("a",))
>>> cluster = play(node("n1", devices=(gpus,)), job("train", count=3, devices=(DeviceAsk("gpu"),)))
>>> [list(instances_of(alloc)) for alloc in cluster.allocs.values()], set(cluster.blocked)
([[('acme/gpu/m1', 'b')], [('acme/gpu/m1', 'c')]], {'train'})
"""

from collections.abc import Iterable, Iterator

from allocheck.spec.allocation.operators import holds
from allocheck.spec.model import Alloc, Device, DeviceAsk, DeviceGrant, Group, NodeSpec
from allocheck.spec.model.choices import Choose, canonical

IDS = "${device.ids}"


def _resolve(side: str, device: Device) -> str | None:
    if not side.startswith("${"):
        return side
    if side.startswith("${device.attr."):
        return dict(device.attributes).get(side.removeprefix("${device.attr.").removesuffix("}"))
    return {
        IDS: ",".join(device.instances),
        "${device.vendor}": device.vendor,
        "${device.type}": device.type,
        "${device.model}": device.model,
    }.get(side)


def matching(ask: DeviceAsk, device: Device) -> list[str]:
    """The healthy instances that would do. A constraint on IDs lists those that would."""
    if ask.name not in (device.type, f"{device.vendor}/{device.type}", device.name):
        return []
    instances = [each for each in device.instances if each not in device.unhealthy]
    for each in ask.constraints:
        if not holds(each.operator, _resolve(each.attribute, device), _resolve(each.value, device)):
            return []
        if each.attribute == IDS:
            instances = [it for it in instances if holds(each.operator, each.value, it)]
    return instances


def favour(ask: DeviceAsk, device: Device) -> int:
    """The sum of the weights of the ask's affinities that the model matches."""
    return sum(
        it.weight
        for it in ask.affinities
        if holds(it.operator, _resolve(it.attribute, device), _resolve(it.value, device))
    )


def asks_of(group: Group) -> list[DeviceAsk]:
    return [ask for task in group.tasks for ask in task.devices]


def instances_of(alloc: Alloc) -> Iterator[tuple[str, str]]:
    for task in alloc.grant.tasks:
        yield from ((each.device, it) for each in task.devices for it in each.instances)


def offer_devices(
    node: NodeSpec, group: Group, holders: Iterable[Alloc], choose: Choose
) -> list[DeviceGrant] | None:
    """Each ask in turn, from a single model. With several asks, one choice could starve the
    next, so the choices are canonical."""
    asks = asks_of(group)
    taken = {each for holder in holders for each in instances_of(holder)} if asks else set()
    choose, granted = choose if len(asks) == 1 else canonical, []
    for ask in asks:
        for device in sorted(node.devices, key=lambda it: -favour(ask, it)):
            free = [each for each in matching(ask, device) if (device.name, each) not in taken]
            if len(free) >= ask.count:
                picked = [free.pop(free.index(choose("device", free))) for _ in range(ask.count)]
                taken.update((device.name, each) for each in picked)
                granted.append(DeviceGrant(device.name, tuple(sorted(picked))))
                break
        else:
            return None
    return granted


def _pool(ask: DeviceAsk, node: NodeSpec) -> frozenset[tuple[str, str]]:
    return frozenset((each.name, it) for each in node.devices for it in matching(ask, each))


def unmet_ask(node: NodeSpec, group: Group) -> DeviceAsk | None:
    """An ask that the node could not meet even if it were empty: no model has enough instances, or
    the group's other asks need the same ones."""
    asks = [(ask, _pool(ask, node)) for task in group.tasks for ask in task.devices]
    for ask, pool in asks:
        no_model = all(len(matching(ask, device)) < ask.count for device in node.devices)
        if no_model or sum(other.count for other, its in asks if its <= pool) > len(pool):
            return ask
    return None


def order_matters(node: NodeSpec, group: Group) -> bool:
    """For the checks: whether one way of meeting an ask could starve another. Then Nomad may refuse
    a node on which all the asks could be met."""
    pools = {_pool(ask, node) for ask in asks_of(group)}
    overlapping = sum(map(len, pools)) > len(frozenset().union(*pools))
    mixed = any(len({model for model, _ in pool}) > 1 for pool in pools)
    return overlapping or (mixed and len(asks_of(group)) > 1)
