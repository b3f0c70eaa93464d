"""Each task holds exactly the cores that it asked for, alone."""

from collections.abc import Iterable, Iterator

from allocheck.checks.rules.base import Breach, live_by_node, names, state_rule, step_rule
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.resources import cores_of, usable_cores
from allocheck.spec.model import Alloc, Cluster


@state_rule(
    "cores.as-asked",
    "A live task holds as many cores as it asks for, all of them usable cores of its node.",
    evidence="Docs, resources block: `cores`.",
)
def as_asked(cluster: Cluster) -> Iterator[Breach]:
    for name, allocs in live_by_node(cluster).items():
        usable = usable_cores(cluster.nodes[name])
        for alloc in allocs:
            given = {task.name: task.cores for task in alloc.grant.tasks}
            for task in alloc.ask.tasks:
                cores = given.get(task.name, ())
                if len(cores) != task.cores or not usable.issuperset(cores):
                    yield Breach(
                        f"task {task.name} of {alloc.address} holds {task.cores} of "
                        f"{_listed(usable)}",
                        f"it holds {_listed(cores)}",
                    )


@state_rule(
    "cores.exclusive",
    "No core is held by two live tasks.",
    evidence="Docs, resources block: `cores` are reserved for the task alone.",
    severity="critical",
)
def exclusive(cluster: Cluster) -> Iterator[Breach]:
    for name, allocs in live_by_node(cluster).items():
        holders: dict[int, list[Alloc]] = {}
        for alloc in allocs:
            for core in cores_of(alloc):
                holders.setdefault(core, []).append(alloc)
        for core, sharing in holders.items():
            if len(sharing) > 1:
                yield Breach(
                    f"core {core} of {name} has one holder",
                    f"it has {len(sharing)}: {names(sharing)}",
                )


@step_rule(
    "cores.kept-in-place",
    "A task keeps its cores for as long as it lives.",
    evidence="Changelog 1.10.1 lists an update in place that changed them as a bug (25705).",
    severity="critical",
)
def kept_in_place(step: Step) -> Iterator[Breach]:
    for old, new in step.changed:
        now = {task.name: task.cores for task in new.grant.tasks}
        for task in old.grant.tasks:
            if new.live and set(task.cores) != set(now.get(task.name, ())):
                yield Breach(
                    f"task {task.name} of {old.address} keeps {_listed(task.cores)}",
                    f"it now records {_listed(now.get(task.name, ()))}",
                )


def _listed(cores: Iterable[int]) -> str:
    numbers = [str(core) for core in sorted(cores)]
    return f"core{'s' * (len(numbers) > 1)} {', '.join(numbers)}" if numbers else "no core"
