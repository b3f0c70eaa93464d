"""Each task holds exactly the device instances that it asked for, alone."""

from collections.abc import Iterable, Iterator

from allocheck.checks.rules.base import Breach, Verdict, node_rule, step_rule
from allocheck.checks.rules.exclusive import held_twice
from allocheck.checks.rules.exemptions import DEVICE_ORDER, STALE_SNAPSHOT
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.devices import asks_of, favour, instances_of, matching
from allocheck.spec.model import Alloc, DeviceAsk, DeviceGrant, Node


@node_rule(
    "devices.as-asked",
    "For each of its asks, a live task holds that many healthy instances of one model, which "
    "meet the ask's constraints.",
    rank=3080,
    evidence="Docs, device block.",
)
def as_asked(step: Step) -> Iterator[Breach]:
    for name, allocs in step.live_by_node.items():
        for alloc in allocs:
            given = {task.name: task.devices for task in alloc.grant.tasks}
            for task in alloc.ask.tasks:
                grants = given.get(task.name, ())
                pairs = list(zip(task.devices, grants, strict=False))
                wrong = [
                    ask for ask, grant in pairs if not _meets(ask, grant, step.after.nodes[name])
                ]
                if wrong or len(grants) != len(task.devices):
                    asks = ", ".join(map(_in_words, task.devices)) or "no device"
                    expected = f"task {task.name} of {alloc.address} holds {asks}"
                    yield Breach(expected, f"it holds {_listed(alloc)}")


def _meets(ask: DeviceAsk, grant: DeviceGrant, node: Node) -> bool:
    able = {it for each in node.devices if each.name == grant.device for it in matching(ask, each)}
    return len(grant.instances) == ask.count and able.issuperset(grant.instances)


@node_rule(
    "devices.exclusive",
    "No device instance is held by two live tasks.",
    rank=3130,
    evidence="Source: `AllocsFit` refuses a device that is oversubscribed.",
    severity="critical",
)
def exclusive(step: Step) -> Iterator[Breach]:
    def held(alloc: Alloc) -> Iterable[tuple[str, str]]:
        return instances_of(alloc) if step.after.nodes[alloc.node].devices else ()

    return held_twice(step, held, " ".join)


@step_rule(
    "devices.kept-in-place",
    "A task keeps its devices for as long as it lives.",
    rank=3050,
    only_if="changed",
    evidence="Source: `genericAllocUpdateFn` keeps the devices of what it updates in place.",
    severity="critical",
)
def kept_in_place(step: Step) -> Iterator[Breach]:
    for old, new in step.changed:
        if new.live and set(instances_of(old)) != set(instances_of(new)):
            yield Breach(f"{old.address} keeps {_listed(old)}", f"it holds {_listed(new)}")


@step_rule(
    "devices.preferred",
    "Of the models on its node with enough free instances, a task gets one that its affinities "
    "favour most.",
    rank=7030,
    only_if="placed",
    evidence="Docs, device block: `affinity`.",
    exemptions=(STALE_SNAPSHOT, DEVICE_ORDER),
    harmless=True,
    severity="minor",
)
def preferred(step: Step) -> Iterator[Verdict]:
    for alloc in step.placed:
        asks, node = asks_of(alloc.ask), step.after.nodes[alloc.node]
        if not any(it.affinities for it in asks):
            continue
        others = (*step.before.allocs_on(node.name), *step.after.allocs_on(node.name))
        taken = {
            each for it in others if it.holds and it.id != alloc.id for each in instances_of(it)
        }
        given = {model for model, _ in instances_of(alloc)}
        bar = max((favour(asks[0], it) for it in node.devices if it.name in given), default=0)
        for device in (it for it in node.devices if favour(asks[0], it) > bar):
            if (
                sum((device.name, it) not in taken for it in matching(asks[0], device))
                >= asks[0].count
            ):
                breach = Breach(f"{alloc.address} gets {device.name}", f"it holds {_listed(alloc)}")
                yield STALE_SNAPSHOT if step.is_racing else DEVICE_ORDER if asks[1:] else breach


def _in_words(ask: DeviceAsk) -> str:
    terms = (f" with {it.attribute} {it.operator} {it.value}" for it in ask.constraints)
    return f"{ask.count} {ask.name}{''.join(terms)}"


def _listed(alloc: Alloc) -> str:
    return ", ".join(" ".join(each) for each in instances_of(alloc)) or "none"
