"""Both sides give a task the same instances of a device."""

from allocheck.checks.contracts.base import contract
from allocheck.checks.contracts.inputs import members, offers_agree
from allocheck.impl.node_state import free_instances, models_in_order
from allocheck.impl.predicates import eligible_instances
from allocheck.spec.allocation.devices import IDS, matching
from allocheck.spec.model import (
    Affinity,
    Constraint,
    Device,
    DeviceAsk,
    DeviceGrant,
    Grant,
    Group,
    Node,
    Task,
    TaskGrant,
)

_IDS = ("a", "b", "c", "d")
_NAMES = ("gpu", "fpga", "acme/gpu", "else/gpu", "acme/gpu/m1", "acme/gpu/m2", "m1", "gpu/m1")


def _asking(*asks: DeviceAsk) -> Group:
    return Group("app", tasks=(Task(devices=asks),))


def _holding(instances: tuple[str, ...]) -> Grant:
    return Grant((TaskGrant("t", 0, 0, devices=(DeviceGrant("acme/gpu/m1", instances),)),), 0)


@contract("agreement.same-cluster", free_instances, exhaustive=True)
def device_offers_agree(unhealthy: int, held: int, first: int, second: int, spare: int) -> bool:
    """Both sides meet two asks alike, whichever of a model's four instances are unhealthy or held,
    with a second model to fall back on.

    pre: 0 <= unhealthy < 16 and 0 <= held < 16 and 1 <= first < 5 and 1 <= second < 3
    pre: 0 <= spare < 3
    post: _
    """
    models = Device(_IDS, unhealthy=members(unhealthy, _IDS)), Device(_IDS[:spare], model="m2")
    group = _asking(DeviceAsk(count=first), DeviceAsk(count=second))
    return offers_agree(Node("n1", devices=models), group, _holding(members(held, _IDS)))


@contract("agreement.same-cluster", eligible_instances, exhaustive=True)
def device_matches_agree(name: int, ids: int, memory: int, unhealthy: int) -> bool:
    """Both sides match the same instances, by each form of a name, by attribute and by ID.

    pre: 0 <= name < 8 and 0 <= ids < 16 and 8 <= memory < 13 and 0 <= unhealthy < 16
    post: _
    """
    by_id = [Constraint(IDS, "set_contains", ",".join(members(ids, _IDS)))] * bool(ids)
    ask = DeviceAsk(_NAMES[name], 1, (Constraint("${device.attr.memory}", ">=", "10"), *by_id))
    device = Device(_IDS, unhealthy=members(unhealthy, _IDS), attributes=(("memory", str(memory)),))
    return list(eligible_instances(ask, device)) == matching(ask, device)


@contract("agreement.same-cluster", models_in_order)
def device_preferences_agree(first: int, second: int, third: int, count: int) -> bool:
    """Both sides take the same of three models, whatever the weights of the affinities.

    pre: 1 <= count <= 2
    post: _
    """
    models = tuple(Device(_IDS[: 1 + it % 2], model=f"m{it}") for it in (1, 2, 3))
    weights = zip(models, (first, second, third), strict=True)
    liked = tuple(Affinity("${device.model}", "=", it.model, weight) for it, weight in weights)
    group = _asking(DeviceAsk(count=1 if count == 1 else 2, affinities=liked))
    return offers_agree(Node("n1", devices=models), group, Grant((), 0))
