"""Live allocations fit their nodes."""

from collections.abc import Iterator, Mapping

from allocheck.checks.rules.allocs import names
from allocheck.checks.rules.base import Breach, node_rule, step_rule
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.resources import Amounts, capacity, cpu_charge, usage


@node_rule(
    "capacity.fits",
    "The live allocations on a node fit its cpu, memory and disk, net of what it reserves, "
    "counting each one's busiest lifecycle phase.",
    rank=3140,
    evidence="Docs, resources and lifecycle blocks. Source: `AllocsFit`.",
    severity="critical",
)
def fits(step: Step) -> Iterator[Breach]:
    for name, allocs in step.live_by_node.items():
        used, most = usage(alloc.grant for alloc in allocs), capacity(step.after.nodes[name])
        for dimension, amount, limit in zip(Amounts._fields, used, most, strict=True):
            if amount > limit:
                unit = "MHz" if dimension == "cpu" else "MB"
                expected = f"{name} has {limit} {unit} of {dimension} to give"
                yield Breach(expected, f"{amount} {unit} are given, to {names(allocs)}")


@node_rule(
    "capacity.as-asked",
    "A live allocation is charged the cpu, memory and disk that it asks for.",
    rank=3090,
    evidence="Docs, resources and ephemeral_disk blocks.",
)
def as_asked(step: Step) -> Iterator[Breach]:
    for name, allocs in step.live_by_node.items():
        node = step.after.nodes[name]
        for alloc in allocs:
            cores = {task.name: task.cores for task in alloc.grant.tasks}
            asked = {
                t.name: (cpu_charge(t, node, cores.get(t.name, ())), t.memory_mb, t.lifecycle)
                for t in alloc.ask.tasks
            }
            given = {t.name: (t.cpu_mhz, t.memory_mb, t.lifecycle) for t in alloc.grant.tasks}
            if (asked, alloc.ask.disk_mb) != (given, alloc.grant.disk_mb):
                expected = f"{alloc.address} asks for {_in_words(asked, alloc.ask.disk_mb)}"
                yield Breach(expected, f"it is charged {_in_words(given, alloc.grant.disk_mb)}")


@step_rule(
    "capacity.memory-max",
    "A new allocation is granted its `memory_max` exactly when oversubscription is on.",
    rank=3100,
    evidence="Docs, resources block: memory oversubscription.",
)
def memory_max(step: Step) -> Iterator[Breach]:
    for alloc in step.placed:
        given = {task.name: task.memory_max_mb for task in alloc.grant.tasks}
        for task in alloc.ask.tasks:
            due_mb = task.memory_max_mb if step.after.oversubscription else 0
            if given.get(task.name) != due_mb:
                expected = f"task {task.name} of {alloc.address} has a memory_max of {due_mb} MB"
                yield Breach(expected, f"it has {given.get(task.name)} MB")


def _in_words(tasks: Mapping[str, tuple[int, int, str]], disk_mb: int) -> str:
    each = (f"{it[0]} MHz and {it[1]} MB for {it[2]} task {name}" for name, it in tasks.items())
    return f"{', '.join(each)}, and {disk_mb} MB of disk"
