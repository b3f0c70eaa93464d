"""Each task holds exactly the device instances that it asked for, alone."""

from collections.abc import Iterator

from allocheck.checks.rules.base import Breach, live_by_node, names, state_rule, step_rule
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.devices import instances_of, matching
from allocheck.spec.model import Alloc, Cluster, DeviceAsk, DeviceGrant, Node


@state_rule(
    "devices.as-asked",
    "For each of its asks, a live task holds that many healthy instances of one model, which "
    "meet the ask's constraints.",
    evidence="Docs, device block.",
)
def as_asked(cluster: Cluster) -> Iterator[Breach]:
    for name, allocs in live_by_node(cluster).items():
        for alloc in allocs:
            given = {task.name: task.devices for task in alloc.grant.tasks}
            for task in alloc.ask.tasks:
                grants = given.get(task.name, ())
                pairs = list(zip(task.devices, grants, strict=False))
                wrong = [ask for ask, grant in pairs if not _meets(ask, grant, cluster.nodes[name])]
                if wrong or len(grants) != len(task.devices):
                    asks = ", ".join(map(_in_words, task.devices)) or "no device"
                    yield Breach(
                        f"task {task.name} of {alloc.address} holds {asks}",
                        f"it holds {_listed(alloc)}",
                    )


def _meets(ask: DeviceAsk, grant: DeviceGrant, node: Node) -> bool:
    able = {it for each in node.devices if each.name == grant.device for it in matching(ask, each)}
    return len(grant.instances) == ask.count and able.issuperset(grant.instances)


@state_rule(
    "devices.exclusive",
    "No device instance is held by two live tasks.",
    evidence="Source: `AllocsFit` refuses a device that is oversubscribed.",
    severity="critical",
)
def exclusive(cluster: Cluster) -> Iterator[Breach]:
    for name, allocs in live_by_node(cluster).items():
        holders: dict[tuple[str, str], list[Alloc]] = {}
        for alloc in allocs if cluster.nodes[name].devices else ():
            for instance in instances_of(alloc):
                holders.setdefault(instance, []).append(alloc)
        for (device, instance_id), sharing in holders.items():
            if len(sharing) > 1:
                yield Breach(
                    f"{device} {instance_id} of {name} has one holder",
                    f"it has {len(sharing)}: {names(sharing)}",
                )


@step_rule(
    "devices.kept-in-place",
    "A task keeps its devices for as long as it lives.",
    evidence="Source: `genericAllocUpdateFn` keeps the devices of what it updates in place.",
    severity="critical",
)
def kept_in_place(step: Step) -> Iterator[Breach]:
    for old, new in step.changed:
        if new.live and set(instances_of(old)) != set(instances_of(new)):
            yield Breach(f"{old.address} keeps {_listed(old)}", f"it holds {_listed(new)}")


def _in_words(ask: DeviceAsk) -> str:
    terms = (f" with {it.attribute} {it.operator} {it.value}" for it in ask.constraints)
    return f"{ask.count} {ask.name}{''.join(terms)}"


def _listed(alloc: Alloc) -> str:
    return ", ".join(" ".join(each) for each in instances_of(alloc)) or "none"
