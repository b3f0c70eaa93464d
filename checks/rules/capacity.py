"""Live allocations fit their nodes."""

from collections.abc import Iterator, Mapping

from allocheck.checks.rules.allocs import names
from allocheck.checks.rules.base import Breach, Exemption, Verdict, node_rule, step_rule
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.resources import Amounts, capacity, cpu_charge, usage
from allocheck.spec.model import Task

RESERVED_CORES = Exemption(
    "reserved-cores-still-offered",
    "The allocations fit only because the MHz of the cores that the node reserves are on offer.",
    "Source: a node's `Comparable` resources leave out its reserved cores, but not their MHz. "
    "Pull request 26768 proposes to, and no release has it.",
)


@node_rule(
    "capacity.fits",
    "The live allocations on a node fit its cpu, memory and disk, net of what it reserves, "
    "counting each one's busiest lifecycle phase.",
    rank=3140,
    evidence="Docs, resources and lifecycle blocks. Source: `AllocsFit`.",
    exemptions=(RESERVED_CORES,),
    severity="critical",
)
def fits(step: Step) -> Iterator[Verdict]:
    for name, allocs in step.live_by_node.items():
        node = step.after.nodes[name]
        used, most = usage(alloc.grant for alloc in allocs), capacity(node)
        if kept := node.reserved.cores:
            kept_mhz = cpu_charge(Task(cores=len(kept)), node, kept)
            yield from [RESERVED_CORES] * (0 <= most.cpu - used.cpu < kept_mhz)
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
            has_no_disks = "disk" not in step.features and not alloc.grant.disk_mb
            if asked != given or not (has_no_disks or alloc.ask.disk_mb == alloc.grant.disk_mb):
                expected = f"{alloc.address} asks for {_in_words(asked, alloc.ask.disk_mb)}"
                yield Breach(expected, f"it is charged {_in_words(given, alloc.grant.disk_mb)}")


@step_rule(
    "capacity.memory-max",
    "A new allocation is granted its `memory_max` exactly when oversubscription is on.",
    rank=3100,
    only_if="placed",
    evidence="Docs, resources block: memory oversubscription.",
)
def memory_max(step: Step) -> Iterator[Breach]:
    for alloc in step.placed:
        given = {task.name: task.memory_max_mb for task in alloc.grant.tasks}
        for task in alloc.ask.tasks:
            *earlier, due_mb = (task.memory_max_mb * it.oversubscription for it in step.snapshots)
            if given.get(task.name) not in (*earlier, due_mb):
                expected = f"task {task.name} of {alloc.address} has a memory_max of {due_mb} MB"
                yield Breach(expected, f"it has {given.get(task.name)} MB")


def _in_words(tasks: Mapping[str, tuple[int, int, str]], disk_mb: int) -> str:
    each = (f"{it[0]} MHz and {it[1]} MB for {it[2]} task {name}" for name, it in tasks.items())
    return f"{', '.join(each)}, and {disk_mb} MB of disk"
